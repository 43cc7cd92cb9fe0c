#include "core/stages/calibration-private.h"

#include "core/base/error.h"

#include <float.h>
#include <math.h>

/* How far a reference's sum may be from 1, or from 0, and still be meant as that. */
#define SUM_TOLERANCE 0.02
/* A sum under this part of the largest value is what rounding left of 0. */
#define CANCELLED 1e-3

typedef GmmCalibrationSettings Settings;

static GmmArray *new_table(GmmType type, gsize count, GError **error) {
  return gmm_array_new(type, &(GmmShape){1, {count}}, error);
}

static gboolean is_inside(const Settings *settings, gsize pixel) {
  return gmm_operand_at(&settings->mask, pixel, 1) != 0;
}

static gsize count_inside(const Settings *settings, gsize pixels) {
  gsize inside = 0;
  for (gsize i = 0; i < pixels; i++)
    inside += is_inside(settings, i);
  return inside;
}

/* Under order=column, nothing tells whether a vector lists a frame by rows or by columns. */
static gboolean check_whole_frame(const Settings *settings, const GmmOperand *operand,
                                  const GmmShape *frame, GError **error) {
  if (!gmm_operand_check_shape(operand, frame, error))
    return FALSE;
  if (!operand->array || !settings->by_column || gmm_shape_alike(&operand->array->shape, frame))
    return TRUE;
  g_autofree char *axes = gmm_shape_describe(frame);
  return gmm_fail(error, GMM_ERROR_FRAME,
                  "with order=column it is unclear in which order %s lists the pixels; save it "
                  "with the frames' axes, %s",
                  operand->name, axes);
}

static gboolean make_weights(GmmCalibrationTables *self, const Settings *settings, GError **error) {
  self->dark = new_table(GMM_FLOAT32, self->pixels, error);
  self->weights = self->dark ? new_table(GMM_FLOAT32, self->pixels, error) : NULL;
  if (!self->weights)
    return FALSE;
  if (count_inside(settings, self->pixels) == 0)
    return gmm_fail(error, GMM_ERROR_SETTINGS, "%s is 0 everywhere, which leaves no pixel",
                    settings->mask.name);
  float *dark = self->dark->data;
  float *weights = self->weights->data;
  gboolean all_ones = TRUE;
  for (gsize i = 0; i < self->pixels; i++) {
    double weight = gmm_operand_at(&settings->gains, i, 1) * gmm_operand_at(&settings->mask, i, 1);
    if (fabs(weight) > FLT_MAX)
      return gmm_operand_refuse_value(&settings->gains, i,
                                      "which times the mask is too large for float32", error);
    dark[i] = is_inside(settings, i) ? (float)gmm_operand_at(&settings->dark, i, 0) : NAN;
    weights[i] = (float)weight;
    all_ones &= weight == 1 || !is_inside(settings, i);
  }
  if (all_ones)
    g_clear_pointer(&self->weights, gmm_array_unref);
  return TRUE;
}

/* Which pixels to give */

/* The pixel that comes at `position` when the first axis runs fastest. */
static gsize pixel_by_column(const GmmShape *frame, gsize position) {
  gsize pixel = 0;
  for (guint axis = 0; axis < frame->rank; axis++) {
    pixel = pixel * frame->axes[axis] + position % frame->axes[axis];
    position /= frame->axes[axis];
  }
  return pixel;
}

static gboolean check_indices(const GmmOperand *indices, gsize pixels, GPtrArray *warnings,
                              GError **error) {
  gboolean has_zero = FALSE;
  for (gsize i = 0; i < gmm_shape_count(&indices->array->shape); i++) {
    double index = gmm_operand_at(indices, i, 0);
    has_zero |= index == 0;
    if (index >= 0 && index < (double)pixels && index == floor(index))
      continue;
    g_autofree char *why = g_strdup_printf(
        "but the pixels are numbered with whole numbers from 0 to %zu%s", pixels - 1,
        index == (double)pixels ? "; if these count from 1, subtract 1" : "");
    return gmm_operand_refuse_value(indices, i, why, error);
  }
  if (indices->array->from_matlab && !has_zero)
    g_ptr_array_add(warnings,
                    g_strdup_printf("%s comes from MATLAB, which counts from 1, but pixels "
                                    "are counted from 0 here; subtract 1 if you have not",
                                    indices->name));
  return TRUE;
}

static gboolean make_gather(GmmCalibrationTables *self, const Settings *settings,
                            const GmmShape *frame, GPtrArray *warnings, GError **error) {
  const GmmOperand *listed = &settings->indices;
  self->output = listed->array ? gmm_shape_squeeze(&listed->array->shape) : *frame;
  if (!listed->array && !settings->compact && !settings->by_column)
    return TRUE;
  if (listed->array && !check_indices(listed, self->pixels, warnings, error))
    return FALSE;
  GmmGather *gather = &self->gather;
  gsize candidates = gmm_shape_count(&self->output);
  gather->indices = new_table(GMM_UINT32, candidates, error);
  if (!gather->indices)
    return FALSE;
  for (gsize i = 0; i < candidates; i++) {
    gsize position = (gsize)gmm_operand_at(listed, i, (double)i);
    gsize pixel = settings->by_column ? pixel_by_column(frame, position) : position;
    if (!settings->compact || is_inside(settings, pixel))
      ((guint32 *)gather->indices->data)[gather->count++] = (guint32)pixel;
  }
  const guint32 *picked = gather->indices->data;
  self->in_order = TRUE;
  for (gsize i = 1; i < gather->count; i++)
    self->in_order &= picked[i] >= picked[i - 1];
  if (gather->count == 0)
    return gmm_fail(error, GMM_ERROR_SETTINGS, "none of the pixels in %s lies inside %s",
                    listed->name, settings->mask.name);
  if (settings->compact || settings->by_column || self->output.rank == 0)
    self->output = (GmmShape){1, {gather->count}};
  self->scratch = new_table(GMM_FLOAT32, self->pixels + GMM_GATHER_BLOCK, error);
  return self->scratch && gmm_gather_prepare(gather, error);
}

static gsize pixel_of_output(const GmmCalibrationTables *self, gsize output) {
  return self->gather.indices ? ((const guint32 *)self->gather.indices->data)[output] : output;
}

/* The reference */

/* `gathered` is set if it has a value for each output, and not one for each pixel. */
static gboolean check_reference(const GmmCalibrationTables *self, const Settings *settings,
                                const GmmShape *frame, gboolean *gathered, GError **error) {
  const GmmOperand *reference = &settings->reference;
  const GmmShape *shape = &reference->array->shape;
  *gathered = !gmm_shape_alike(shape, frame) && gmm_shape_fits(shape, &self->output) &&
              (gmm_shape_count(shape) != self->pixels || gmm_shape_alike(shape, &self->output));
  if (*gathered)
    return TRUE;
  if (!self->gather.indices || gmm_shape_count(shape) == self->pixels)
    return check_whole_frame(settings, reference, frame, error);
  g_autofree char *ours = gmm_shape_describe(shape);
  g_autofree char *whole = gmm_shape_describe(frame);
  g_autofree char *output = gmm_shape_describe(&self->output);
  return gmm_fail(error, GMM_ERROR_FRAME,
                  "%s has %s values, which is neither a whole frame (%s) nor the output (%s)",
                  reference->name, ours, whole, output);
}

/* Over the mask, as the flux is taken. NaN if a gathered reference leaves some of the mask out. */
static double sum_reference(GmmCalibrationTables *self, const Settings *settings,
                            gboolean gathered) {
  double sum = 0;
  gsize covered = 0;
  float *counted = gathered ? self->scratch->data : NULL;
  for (gsize i = 0; i < gmm_shape_count(&settings->reference.array->shape); i++) {
    gsize pixel = gathered ? pixel_of_output(self, i) : i;
    if (!is_inside(settings, pixel) || (counted && counted[pixel] != 0))
      continue;
    if (counted)
      counted[pixel] = 1;
    sum += gmm_operand_at(&settings->reference, i, 0);
    covered++;
  }
  return covered == count_inside(settings, self->pixels) ? sum : NAN;
}

static gboolean judge_sum(const Settings *settings, double sum, double largest, GPtrArray *warnings,
                          GError **error) {
  const char *name = settings->reference.name;
  char figure[G_ASCII_DTOSTR_BUF_SIZE];
  g_ascii_formatd(figure, sizeof figure, "%.4g", sum);
  if (settings->normalize_reference && isnan(sum))
    return gmm_fail(error, GMM_ERROR_SETTINGS,
                    "normalize-reference needs the sum of %s over the mask, but it holds only the "
                    "pixels that indices picks; give a whole frame",
                    name);
  if (settings->normalize_reference && sum <= largest * CANCELLED)
    return gmm_fail(error, GMM_ERROR_SETTINGS,
                    "%s sums to %s inside the mask, which is no flux to divide it by; set "
                    "normalize-reference=false",
                    name, figure);
  if (settings->normalize && !settings->normalize_reference && fabs(sum) > SUM_TOLERANCE &&
      fabs(sum - 1) > SUM_TOLERANCE)
    g_ptr_array_add(warnings,
                    g_strdup_printf("%s sums to %s inside the mask, but normalized frames sum to "
                                    "1; set normalize-reference=true to scale it alike",
                                    name, figure));
  return TRUE;
}

static gboolean make_reference(GmmCalibrationTables *self, const Settings *settings,
                               const GmmShape *frame, GPtrArray *warnings, GError **error) {
  const GmmOperand *reference = &settings->reference;
  gsize outputs = gmm_shape_count(&self->output);
  gboolean gathered;
  self->reference = new_table(GMM_FLOAT32, outputs, error);
  self->has_reference = reference->array != NULL;
  if (!self->reference || !reference->array)
    return self->reference != NULL;
  if (!check_reference(self, settings, frame, &gathered, error))
    return FALSE;
  gathered &= self->gather.indices != NULL;

  double largest = 0;
  for (gsize i = 0; i < gmm_shape_count(&reference->array->shape); i++) {
    if (is_inside(settings, gathered ? pixel_of_output(self, i) : i))
      largest = fmax(largest, fabs(gmm_operand_at(reference, i, 0)));
  }
  double sum = sum_reference(self, settings, gathered);
  if (!judge_sum(settings, sum, largest, warnings, error))
    return FALSE;
  float *table = self->reference->data;
  for (gsize i = 0; i < outputs; i++) {
    gsize pixel = pixel_of_output(self, i);
    double value =
        is_inside(settings, pixel) ? gmm_operand_at(reference, gathered ? i : pixel, 0) : 0;
    table[i] = (float)(settings->normalize_reference ? value / sum : value);
  }
  return TRUE;
}

static gboolean prepare_for_counts(GmmCalibrationTables *self, GError **error) {
  if (self->weights || self->scratch)
    return TRUE;
  self->inside = new_table(GMM_INT8, self->pixels, error);
  if (!self->inside)
    return FALSE;
  const float *dark = self->dark->data;
  const float *reference = self->reference->data;
  double largest_dark = 0;
  double largest_reference = 0;
  for (gsize i = 0; i < self->pixels; i++) {
    if (isnan(dark[i]))
      continue;
    ((gint8 *)self->inside->data)[i] = -1;
    self->dark_flux += dark[i];
    largest_dark = fmax(largest_dark, fabsf(dark[i]));
    largest_reference = fmax(largest_reference, fabsf(reference[i]));
  }
  self->most_scale = (FLT_MAX / 2 - largest_reference) / (G_MAXUINT16 + largest_dark);
  return TRUE;
}

static void free_tables(gpointer data) {
  GmmCalibrationTables *self = data;
  g_clear_pointer(&self->dark, gmm_array_unref);
  g_clear_pointer(&self->weights, gmm_array_unref);
  g_clear_pointer(&self->reference, gmm_array_unref);
  g_clear_pointer(&self->scratch, gmm_array_unref);
  g_clear_pointer(&self->inside, gmm_array_unref);
  gmm_gather_clear(&self->gather);
  g_free(self);
}

static gpointer new_tables(gconstpointer data, const GmmShape *frame, GmmShape *output,
                           GPtrArray *warnings, GError **error) {
  const Settings *settings = data;
  GmmCalibrationTables *self = g_new0(GmmCalibrationTables, 1);
  self->pixels = gmm_shape_count(frame);
  self->normalize = settings->normalize;
  if (!check_whole_frame(settings, &settings->dark, frame, error) ||
      !check_whole_frame(settings, &settings->gains, frame, error) ||
      !check_whole_frame(settings, &settings->mask, frame, error) ||
      !make_weights(self, settings, error) ||
      !make_gather(self, settings, frame, warnings, error) ||
      !make_reference(self, settings, frame, warnings, error) || !prepare_for_counts(self, error)) {
    free_tables(self);
    return NULL;
  }
  *output = self->output;
  return self;
}

static const float *reference_of(const GmmStage *stage) {
  const GmmCalibrationTables *self = stage->tables;
  return self->normalize ? self->reference->data : NULL;
}

static const GmmStageCount counts[] = {{"gaps", offsetof(GmmCalibration, gaps), FALSE},
                                       {"lost", offsetof(GmmCalibration, lost), FALSE},
                                       {"stale", offsetof(GmmCalibration, stale), FALSE},
                                       {"bad", offsetof(GmmCalibration, bad), FALSE},
                                       {"dark", offsetof(GmmCalibration, dark), FALSE},
                                       {"flux", offsetof(GmmCalibration, flux), TRUE},
                                       {0}};

const GmmStageType gmm_calibration_stage = {.size = sizeof(GmmCalibration),
                                            .settings_size = sizeof(Settings),
                                            .counts = counts,
                                            .new_tables = new_tables,
                                            .free_tables = free_tables,
                                            .process = gmm_calibration_process,
                                            .advance = gmm_calibration_advance,
                                            .front = &gmm_calibration_front,
                                            .reference = reference_of};
