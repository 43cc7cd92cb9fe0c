#include "elements/matrixswap.h"

#include "core/error.h"

void gmm_matrix_swap_request(GmmMatrixElement *self, guint array, const GmmArraySource *source) {
  gmm_reloader_set_location(self->reloader, array, source->location);
  self->changed_arrays |= 1U << array;
}

void gmm_matrix_swap_commit(GmmMatrixElement *self) {
  GST_OBJECT_LOCK(self);
  if (self->changed_arrays)
    gmm_reloader_request(self->reloader, self->changed_arrays);
  self->changed_arrays = 0;
  GST_OBJECT_UNLOCK(self);
}

void gmm_matrix_swap_describe(GmmMatrixElement *self, const GmmEdition *edition) {
  gmm_stats_set_facts(&self->stats, "runner", G_TYPE_STRING, gmm_edition_runner(edition),
                      "rounding-error", G_TYPE_DOUBLE, gmm_edition_rounding_error(edition), NULL);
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

static GmmMatrix *read_matrix(GmmMatrixElement *self, const GmmMatrixSettings *settings,
                              GError **error) {
  const GmmMatrix *old = self->matrix;
  g_autoptr(GmmMatrix) fresh = gmm_matrix_settings_load(settings, self, error);
  if (!fresh ||
      (fresh->is_complex == old->is_complex && stands_in_for(&fresh->input, &old->input) &&
       stands_in_for(&fresh->output, &old->output)))
    return g_steal_pointer(&fresh);
  g_autofree char *is = describe(fresh);
  g_autofree char *was = describe(old);
  gmm_set_error(error, GMM_ERROR_SETTINGS, "%s is %s, but the one in use is %s", fresh->name, is,
                was);
  return NULL;
}

/* The arrays as they are set now, read as they were when the element started. */
static GmmMatrixSettings current_settings(GmmMatrixElement *self) {
  GST_OBJECT_LOCK(self);
  GmmMatrixSettings settings = gmm_matrix_settings_copy(&self->settings);
  GST_OBJECT_UNLOCK(self);
  settings.reading = self->swap.reading;
  settings.precision = self->placement.precision;
  return settings;
}

static void warn(GmmMatrixElement *self, const GError *error, const char *array) {
  if (error)
    gmm_post_warning(self, "%s; the old %s stays", error->message, array);
}

static gboolean offer(GmmMatrixElement *self, const GmmMatrix *matrix, GmmArray *bias) {
  GmmMatrixSwap *swap = &self->swap;
  if (matrix)
    gmm_reloader_withdraw(self->reloader);
  g_autoptr(GError) error = NULL;
  GmmEdition *edition = gmm_engine_revise(
      self->engine, swap->offered ? swap->offered : swap->in_use, matrix, bias, &error);
  warn(self, error, matrix ? "matrix" : "bias");
  if (!edition)
    return FALSE;
  gmm_reloader_offer(self->reloader, edition);
  swap->offered = edition;
  swap->due = TRUE;
  return TRUE;
}

static void reload(gpointer element, guint changed) {
  GmmMatrixElement *self = element;
  g_auto(GmmMatrixSettings) settings = current_settings(self);
  g_autoptr(GError) matrix_error = NULL;
  g_autoptr(GError) bias_error = NULL;
  g_autoptr(GmmMatrix) matrix = NULL;
  g_autoptr(GmmArray) bias = NULL;
  if (changed & (1U << GMM_ARRAY_MATRIX | 1U << GMM_ARRAY_IMAGINARY))
    matrix = read_matrix(self, &settings, &matrix_error);
  gboolean new_bias =
      changed & 1U << GMM_ARRAY_BIAS &&
      gmm_matrix_settings_load_bias(&settings, self, self->matrix, &bias, &bias_error);
  if (gmm_reloader_read_was_torn(self->reloader) || gmm_reloader_is_stopping(self->reloader))
    return;
  warn(self, matrix_error, "matrix");
  warn(self, bias_error, "bias");
  if ((matrix || new_bias) && offer(self, matrix, new_bias ? bias : self->swap.bias) && new_bias) {
    g_clear_pointer(&self->swap.bias, gmm_array_unref);
    self->swap.bias = g_steal_pointer(&bias);
  }
}

/* Either the offer was withdrawn, or it was taken and this is the edition that it replaced. */
static void release(gpointer element, gpointer edition) {
  GmmMatrixElement *self = element;
  GmmMatrixSwap *swap = &self->swap;
  if (edition == swap->in_use) {
    swap->in_use = swap->offered;
    gmm_matrix_swap_describe(self, swap->in_use);
  }
  swap->offered = NULL;
  gmm_edition_free(edition);
}

GmmReloader *gmm_matrix_swap_new_reloader(GmmMatrixElement *self) {
  return gmm_reloader_new(&self->stats, reload, release);
}

void gmm_matrix_swap_take(GmmMatrixElement *self, GstBuffer *next) {
  self->swap.due = FALSE;
  gmm_engine_use(self->engine, gmm_reloader_take(self->reloader, gmm_engine_edition(self->engine),
                                                 GST_BUFFER_OFFSET(next), GST_BUFFER_PTS(next)));
}
