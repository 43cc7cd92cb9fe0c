#include "elements/matrix/matrixsettings.h"

#include "core/base/error.h"
#include "core/engine/placement.h"

static GmmArray *load_planes(const GmmMatrixSettings *settings, const GmmArraySource *real_source,
                             const GmmArraySource *imaginary_source, gpointer element,
                             GError **error) {
  g_autoptr(GmmArray) real = NULL;
  if (gmm_array_source_is_set(real_source)) {
    real = gmm_array_source_load(real_source, element, settings->precision, GMM_ORDER_ROW_MAJOR,
                                 error);
    if (!real)
      return NULL;
  }
  g_autoptr(GmmArray) imaginary = gmm_array_source_load(
      imaginary_source, element, settings->precision, GMM_ORDER_ROW_MAJOR, error);
  if (!imaginary)
    return NULL;
  return gmm_array_from_planes(real, gmm_array_source_name(real_source), imaginary,
                               gmm_array_source_name(imaginary_source), error);
}

gboolean gmm_matrix_settings_place(const GmmMatrixSettings *settings, GmmEngineSettings *placement,
                                   char **passed_over, GError **error) {
  *placement = (GmmEngineSettings){.partition = settings->partition,
                                   .memory_limit = settings->memory_limit,
                                   .batch = settings->batch,
                                   .precision = settings->precision,
                                   .slices = settings->slices,
                                   .resident = settings->resident,
                                   .fuse = settings->fuse};
  GmmPlacementWish wish = {.backend = settings->backend, .devices = settings->devices};
  return gmm_placement_choose(placement, &wish, passed_over, error);
}

gboolean gmm_matrix_settings_name_matrix(const GmmSettings *sources) {
  return gmm_array_source_is_set(gmm_settings_source(sources, GMM_ARRAY_MATRIX)) ||
         gmm_array_source_is_set(gmm_settings_source(sources, GMM_ARRAY_IMAGINARY));
}

GmmMatrix *gmm_matrix_settings_zeros(const GmmMatrixSettings *settings, const GmmShape *frame,
                                     GError **error) {
  const char *name = "the matrix of zeros";
  GmmShape shape = {2, {settings->outputs, gmm_shape_count(frame)}};
  if (!gmm_matrix_check_sides(&shape, name, error))
    return NULL;
  g_autoptr(GmmArray) array =
      gmm_array_new(gmm_working_type(settings->precision, FALSE), &shape, error);
  GmmMatrix *matrix = array ? gmm_matrix_new(array, name, &(GmmMatrixOptions){0}, error) : NULL;
  if (matrix)
    matrix->input = *frame;
  return matrix;
}

GmmMatrix *gmm_matrix_settings_load(const GmmMatrixSettings *settings, const GmmSettings *sources,
                                    gpointer element, GError **error) {
  const GmmArraySource *real_source = gmm_settings_source(sources, GMM_ARRAY_MATRIX);
  const GmmArraySource *imaginary_source = gmm_settings_source(sources, GMM_ARRAY_IMAGINARY);
  gboolean has_real = gmm_array_source_is_set(real_source);
  gboolean has_imaginary = gmm_array_source_is_set(imaginary_source);
  if (!has_real && !has_imaginary) {
    gmm_set_error(error, GMM_ERROR_SETTINGS,
                  "there is no matrix; set location, matrix or matrix-sample");
    return NULL;
  }
  g_autoptr(GmmArray) array =
      has_imaginary ? load_planes(settings, real_source, imaginary_source, element, error)
                    : gmm_array_source_load(real_source, element, settings->precision,
                                            GMM_ORDER_AS_STORED, error);
  const char *real_name = gmm_array_source_name(real_source);
  const char *imaginary_name = gmm_array_source_name(imaginary_source);
  g_autofree char *name = has_real && has_imaginary
                              ? g_strdup_printf("%s with %s", real_name, imaginary_name)
                              : g_strdup(has_real ? real_name : imaginary_name);
  return array ? gmm_matrix_new(array, name, &settings->reading, error) : NULL;
}

gboolean gmm_matrix_settings_load_bias(const GmmMatrixSettings *settings,
                                       const GmmSettings *sources, gpointer element,
                                       const GmmProduct *product, GmmArray **bias, GError **error) {
  const GmmArraySource *source = gmm_settings_source(sources, GMM_ARRAY_BIAS);
  if (!gmm_array_source_is_set(source))
    return TRUE;
  g_autoptr(GmmArray) array =
      gmm_array_source_load(source, element, settings->precision, GMM_ORDER_ROW_MAJOR, error);
  if (!array || !gmm_product_check_bias(product, array, gmm_array_source_name(source), error))
    return FALSE;
  *bias = g_steal_pointer(&array);
  return TRUE;
}
