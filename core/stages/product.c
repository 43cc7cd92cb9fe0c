#include "core/stages/product.h"

#include "core/base/error.h"

gboolean gmm_product_place(GmmProduct *product, GmmEngineSettings *settings, GmmArray *bias,
                           GError **error) {
  product->engine = gmm_engine_new(settings, product->matrix, bias, error);
  gmm_matrix_drop_values(product->matrix);
  product->stage.tables = product->engine ? gmm_engine_version(product->engine) : NULL;
  return product->engine != NULL;
}

static void close_state(GmmStage *stage) {
  GmmProduct *product = (GmmProduct *)stage;
  g_clear_pointer(&product->engine, gmm_engine_free);
  g_clear_pointer(&product->matrix, gmm_matrix_free);
}

/* Frames were matched to the old shape, so a new one may say less about them but not more. */
static gboolean stands_in_for(const GmmShape *fresh, const GmmShape *old) {
  if (gmm_shape_squeeze(fresh).rank < 2)
    return gmm_shape_count(fresh) == gmm_shape_count(old);
  return gmm_shape_alike(fresh, old);
}

static char *describe(const GmmMatrix *matrix) {
  g_autofree char *inputs = gmm_shape_describe(&matrix->input);
  g_autofree char *outputs = gmm_shape_describe(&matrix->output);
  return g_strdup_printf("%s with %s inputs and %s outputs",
                         matrix->is_complex ? "complex" : "real", inputs, outputs);
}

gboolean gmm_product_check_matrix(const GmmProduct *product, const GmmMatrix *matrix,
                                  GError **error) {
  const GmmMatrix *old = product->matrix;
  if (matrix->is_complex == old->is_complex && stands_in_for(&matrix->input, &old->input) &&
      stands_in_for(&matrix->output, &old->output))
    return TRUE;
  g_autofree char *is = describe(matrix);
  g_autofree char *was = describe(old);
  return gmm_fail(error, GMM_ERROR_SETTINGS, "%s is %s, but the one in use is %s", matrix->name, is,
                  was);
}

gboolean gmm_product_check_bias(const GmmProduct *product, const GmmArray *bias, const char *name,
                                GError **error) {
  if (!gmm_array_check_finite(bias, name, error))
    return FALSE;
  if (gmm_shape_fits(&bias->shape, &product->matrix->output))
    return TRUE;
  g_autofree char *values = gmm_shape_describe(&bias->shape);
  g_autofree char *outputs = gmm_shape_describe(&product->matrix->output);
  return gmm_fail(error, GMM_ERROR_SETTINGS, "%s has %s values but %s has %s outputs", name, values,
                  product->matrix->name, outputs);
}

static const GmmStageCount counts[] = {{"recomputed", offsetof(GmmProduct, recomputed), FALSE},
                                       {"from-pixels", offsetof(GmmProduct, from_pixels), FALSE},
                                       {0}};

const GmmStageType gmm_product_stage = {
    .size = sizeof(GmmProduct), .counts = counts, .close = close_state};
