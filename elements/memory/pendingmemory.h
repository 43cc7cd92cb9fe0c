/* Host memory that may be passed on before its values are computed. Whoever maps it gets them. */
#pragma once

#include <gst/gst.h>

typedef struct {
  GstMemory memory;
  void *values;
  _Atomic gboolean pending; /* mapping calls the allocator's function first */
  _Atomic gboolean failed;  /* it has no values, and cannot be mapped for reading */
  _Atomic gboolean written; /* it has been mapped for writing */
} GmmPendingMemory;

/* May be called on any thread, and returns once the memory is no longer pending. */
typedef void (*GmmComputeMemory)(gpointer data, const GmmPendingMemory *memory);

/* `data` lasts until the last memory has gone. */
GstAllocator *gmm_pending_allocator_new(GmmComputeMemory compute, gpointer data,
                                        GDestroyNotify free_data);
