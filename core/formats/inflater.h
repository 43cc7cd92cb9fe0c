/* Reads a stretch of a file from start to end, inflating it and checking its checksum. */
#pragma once

#include "core/formats/input.h"

typedef enum { GMM_DEFLATE_NONE, GMM_DEFLATE_ZLIB, GMM_DEFLATE_GZIP } GmmDeflate;

typedef struct GmmInflater GmmInflater;

GmmInflater *gmm_inflater_new(const GmmInput *input, guint64 offset, guint64 length,
                              GmmDeflate kind);
void gmm_inflater_free(GmmInflater *inflater);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GmmInflater, gmm_inflater_free)

/* Gives the number of bytes, which is less than `length` only at the end, or -1. */
gssize gmm_inflater_read(GmmInflater *inflater, void *target, guint length, GError **error);
