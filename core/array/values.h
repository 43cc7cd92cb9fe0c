/* A run of values as a buffer holds them: any type and byte order, perhaps in padded rows. */
#pragma once

#include "core/array/type.h"

typedef struct {
  GmmType type;
  gboolean swapped; /* not in the host's byte order */
  double scale;     /* what a stored 1 stands for: 1 except for integer audio */
  gsize row_values; /* with padded rows, the values in each; otherwise 0 */
  gsize row_stride; /* with padded rows, the bytes from one to the next; otherwise 0 */
} GmmEncoding;

typedef enum {
  GMM_PLACE_HOST,
  GMM_PLACE_PINNED, /* host memory that a GPU can read */
  GMM_PLACE_DEVICE,
} GmmPlace;

typedef struct {
  const void *data;
  gsize count;
  GmmEncoding encoding;
  GmmPlace place;
  int device; /* for GMM_PLACE_DEVICE */
} GmmValues;

static inline GmmEncoding gmm_encoding_plain(GmmType type) {
  GmmEncoding encoding = {type, FALSE, 1, 0, 0};
  return encoding;
}

static inline gboolean gmm_encoding_equal(const GmmEncoding *a, const GmmEncoding *b) {
  return a->type == b->type && a->swapped == b->swapped && a->scale == b->scale &&
         a->row_values == b->row_values && a->row_stride == b->row_stride;
}

static inline gboolean gmm_values_are_plain(const GmmValues *values, GmmType type) {
  GmmEncoding plain = gmm_encoding_plain(type);
  return gmm_encoding_equal(&values->encoding, &plain);
}

static inline GmmValues gmm_values_of(GmmType type, const void *data, gsize count) {
  GmmValues values = {data, count, gmm_encoding_plain(type), GMM_PLACE_HOST, 0};
  return values;
}

/* The type that shows the values without loss: their own, or a float type if they are scaled. */
GmmType gmm_encoding_exact_type(const GmmEncoding *encoding);

/* Copies `count` values in host memory, from index `first`, into a plain run of type `to`: a
 * working type, or the exact type. */
void gmm_values_read(const GmmValues *values, gsize first, gsize count, GmmType to, void *target);
