/* What the three generations of MAT files share. Classes have matio's numbers, which are also
 * those in the files. */
#pragma once

#include "core/formats/choice.h"

#include <matio.h>

/* Gives FALSE for a class that is not numeric. Complex integers become floats. */
gboolean gmm_mat_class_type(guint class, gboolean is_complex, GmmType *type);

/* For GmmEntry's `refusal`: NULL for a numeric class. */
char *gmm_mat_refusal(guint class, guint rank);

/* The type of stored values, which may be narrower than their class. */
gboolean gmm_mat_stored_type(guint code, GmmType *type);

/* 0 if the file has no header of 128 bytes, else MAT_FT_MAT5 or MAT_FT_MAT73. */
guint gmm_mat_version(const GmmHead *head, gboolean *swapped);

/* A sparse array, column by column. */
typedef struct {
  const guint32 *rows, *column_starts;
  gsize n_rows, n_column_starts;
} GmmSparseIndex;

/* Adds one plane of a sparse array, of `count` stored values, to the dense one. */
gboolean gmm_mat_add_sparse(GmmFill *fill, const GmmSparseIndex *index, GmmPart part, GmmType type,
                            const void *values, gsize count, GError **error);

#define gmm_mat_fail_damaged(cause, error)                                                         \
  gmm_fail(error, GMM_ERROR_READ, "is cut off or damaged: %s; copy or save it again", cause)
