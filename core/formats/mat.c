#include "core/formats/mat.h"

#include "core/convert.h"

gboolean gmm_mat_class_type(guint class, gboolean is_complex, GmmType *type) {
  static const GmmType types[] = {
      [MAT_C_SPARSE] = GMM_FLOAT64, [MAT_C_DOUBLE] = GMM_FLOAT64, [MAT_C_SINGLE] = GMM_FLOAT32,
      [MAT_C_INT8] = GMM_INT8,      [MAT_C_UINT8] = GMM_UINT8,    [MAT_C_INT16] = GMM_INT16,
      [MAT_C_UINT16] = GMM_UINT16,  [MAT_C_INT32] = GMM_INT32,    [MAT_C_UINT32] = GMM_UINT32,
      [MAT_C_INT64] = GMM_INT64,    [MAT_C_UINT64] = GMM_UINT64};
  if (class < MAT_C_SPARSE || class > MAT_C_UINT64)
    return FALSE;
  *type = is_complex ? gmm_working_type(gmm_type_precision(types[class]), TRUE) : types[class];
  return TRUE;
}

char *gmm_mat_refusal(guint class, guint rank) {
  GmmType type;
  if (gmm_mat_class_type(class, FALSE, &type))
    return rank > GMM_MAX_AXES ? g_strdup_printf("has more than %d axes", GMM_MAX_AXES) : NULL;
  return g_strdup(class == MAT_C_CHAR     ? "is text"
                  : class == MAT_C_STRUCT ? "is a struct; save its fields with save -struct"
                  : class == MAT_C_CELL   ? "is a cell array; save a cell as a variable of its own"
                                          : "is an object; save its numbers as a plain array");
}

gboolean gmm_mat_stored_type(guint code, GmmType *type) {
  static const guint codes[] = {
      [GMM_UINT8] = MAT_T_UINT8,   [GMM_INT8] = MAT_T_INT8,     [GMM_UINT16] = MAT_T_UINT16,
      [GMM_INT16] = MAT_T_INT16,   [GMM_UINT32] = MAT_T_UINT32, [GMM_INT32] = MAT_T_INT32,
      [GMM_UINT64] = MAT_T_UINT64, [GMM_INT64] = MAT_T_INT64,   [GMM_FLOAT32] = MAT_T_SINGLE,
      [GMM_FLOAT64] = MAT_T_DOUBLE};
  for (guint i = 0; code != MAT_T_UNKNOWN && i < G_N_ELEMENTS(codes); i++) {
    if (codes[i] == code) {
      *type = i;
      return TRUE;
    }
  }
  return FALSE;
}

guint gmm_mat_version(const GmmHead *head, gboolean *swapped) {
  gboolean little = gmm_head_has(head, 126, "IM");
  if (!little && !gmm_head_has(head, 126, "MI"))
    return 0;
  *swapped = little != (G_BYTE_ORDER == G_LITTLE_ENDIAN);
  guint version = (guint8)head->bytes[124 + little] << 8 | (guint8)head->bytes[125 - little];
  return version == MAT_FT_MAT5 || version == MAT_FT_MAT73 ? version : 0;
}

gboolean gmm_mat_add_sparse(GmmFill *fill, const GmmSparseIndex *index, GmmPart part, GmmType type,
                            const void *values, gsize count, GError **error) {
  const GmmShape *shape = &fill->array->shape;
  if (index->n_column_starts <= shape->axes[1] || index->column_starts[0] != 0)
    return gmm_mat_fail_damaged("a sparse array lacks columns", error);
  for (gsize column = 0; column < shape->axes[1]; column++) {
    gsize end = index->column_starts[column + 1];
    if (end < index->column_starts[column] || end > MIN(count, index->n_rows))
      return gmm_mat_fail_damaged("a sparse array lacks values", error);
    for (gsize i = index->column_starts[column]; i < end; i++) {
      if (index->rows[i] >= shape->axes[0])
        return gmm_mat_fail_damaged("a sparse array has a value outside its rows", error);
      double value;
      gmm_convert(GMM_FLOAT64, &value, type, (const char *)values + i * gmm_type_size(type), 1,
                  FALSE);
      gboolean imaginary = part == GMM_PART_IMAGINARY;
      gmm_fill_add(fill, index->rows[i], column, imaginary ? 0 : value, imaginary ? value : 0);
    }
  }
  return TRUE;
}
