/* Access to the values in a buffer, checked against its caps. */
#pragma once

#include "elements/caps.h"

typedef struct {
  GmmValues values;
  GstBuffer *buffer; /* not a reference: the caller keeps the buffer alive */
  GstMapInfo map;
} GmmMappedBuffer;

/* Fails if the buffer's size does not agree with the format. Device memory is copied to the host.
 */
gboolean gmm_buffer_map(GmmMappedBuffer *mapped, GstBuffer *buffer, const GmmFormat *format,
                        GError **error);
void gmm_buffer_unmap(GmmMappedBuffer *mapped);
