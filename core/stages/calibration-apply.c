/* A calibration's frame path: one pass up to the flux, and one after it. */
#include "core/stages/calibration-private.h"

#include "core/base/bits.h"
#include "core/base/spin.h"
#include "core/base/vectorise.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Sums that run side by side. The compiler may not reorder one sum, but it vectorises these. */
#define LANES 32
/* Pixels that are converted at a time, and summed in single precision. */
#define CHUNK 2048
/* How far ahead the tables are fetched, and the frame, which is new to this core. */
#define NEAR_BYTES 1024
#define FAR_BYTES 4096

#define INLINE static inline __attribute__((always_inline))

/* Some pixels of a frame, with their tables. */
typedef struct {
  const char *pixels;
  gboolean is_uint16; /* otherwise float */
  const float *dark, *weights;
  gsize count;
} Stretch;

/* Outside the mask it is 0 whatever the pixel holds, NaN too. */
INLINE float weigh_pixel(Stretch stretch, gboolean is_uint16, gboolean weighted, gsize i) {
  float x;
  if (is_uint16) {
    guint16 counts;
    memcpy(&counts, stretch.pixels + i * sizeof counts, sizeof counts);
    x = counts;
  } else {
    memcpy(&x, stretch.pixels + i * sizeof x, sizeof x);
  }
  x = (x - stretch.dark[i]) * (weighted ? stretch.weights[i] : 1);
  return gmm_zero_unless(x, !isnan(stretch.dark[i]));
}

INLINE double weigh_as(float *restrict target, Stretch stretch, gboolean is_uint16,
                       gboolean weighted) {
  float sums[LANES] = {0};
  gsize i = 0;
  for (; i + LANES <= stretch.count; i += LANES) {
    gsize size = is_uint16 ? sizeof(guint16) : sizeof(float);
    gmm_fetch_from_afar(stretch.pixels + i * size, FAR_BYTES, LANES * size);
    gmm_fetch(stretch.pixels + i * size, NEAR_BYTES, LANES * size);
    gmm_fetch(stretch.dark + i, NEAR_BYTES, LANES * sizeof(float));
    gmm_fetch(target + i, NEAR_BYTES, LANES * sizeof(float));
    for (gsize lane = 0; lane < LANES; lane++) {
      float s = weigh_pixel(stretch, is_uint16, weighted, i + lane);
      target[i + lane] = s;
      sums[lane] += s;
    }
  }
  double sum = 0;
  for (; i < stretch.count; i++) {
    target[i] = weigh_pixel(stretch, is_uint16, weighted, i);
    sum += target[i];
  }
  for (gsize lane = 0; lane < LANES / 4; lane++)
    sum += (sums[lane] + sums[lane + LANES / 4]) +
           (sums[lane + LANES / 2] + sums[lane + 3 * LANES / 4]);
  return sum;
}

/* Each call is inlined as a loop of its own. */
GMM_VECTORISED static double weigh(float *restrict target, Stretch stretch) {
  if (stretch.is_uint16)
    return stretch.weights ? weigh_as(target, stretch, TRUE, TRUE)
                           : weigh_as(target, stretch, TRUE, FALSE);
  return stretch.weights ? weigh_as(target, stretch, FALSE, TRUE)
                         : weigh_as(target, stretch, FALSE, FALSE);
}

/* Gives the flux of the pixels from `first` up to `end`. Cameras' usual types are read where they
 * lie. */
static double weigh_pixels(const GmmCalibrationTables *self, const GmmValues *frame, gsize first,
                           gsize end, float *target) {
  const GmmEncoding *encoding = &frame->encoding;
  gboolean in_place =
      gmm_values_are_plain(frame, GMM_UINT16) || gmm_values_are_plain(frame, GMM_FLOAT32);
  double flux = 0;
  if (first == 0)
    gmm_fetch_from_afar(frame->data, 0, MIN(FAR_BYTES, self->pixels));
  for (; first < end; first += CHUNK) {
    _Alignas(64) float converted[CHUNK];
    Stretch stretch = {.pixels = (const char *)converted,
                       .is_uint16 = in_place && encoding->type == GMM_UINT16,
                       .dark = (const float *)self->dark->data + first,
                       .weights = self->weights ? (const float *)self->weights->data + first : NULL,
                       .count = MIN(CHUNK, end - first)};
    if (in_place)
      stretch.pixels = (const char *)frame->data + first * gmm_type_size(encoding->type);
    else
      gmm_values_read(frame, first, stretch.count, GMM_FLOAT32, converted);
    flux += weigh(target + first, stretch);
  }
  return flux;
}

INLINE guint32 finish_value(float *restrict signal, float scale, const float *restrict reference,
                            float room, gsize i) {
  signal[i] = signal[i] * scale - reference[i];
  return gmm_carry_unless_finite((1 + room) * fabsf(signal[i]) + room * fabsf(reference[i]));
}

/* FALSE if a result is not finite, or might not be with `room` times itself and its reference
 * added. It goes from the end, which the first pass has left in the nearest cache. */
GMM_VECTORISED static gboolean finish(float *restrict signal, float scale,
                                      const float *restrict reference, float room, gsize count) {
  guint32 carries[LANES] = {0};
  gsize end = count;
  for (; end % LANES > 0; end--)
    carries[0] |= finish_value(signal, scale, reference, room, end - 1);
  for (; end > 0; end -= LANES) {
    gmm_fetch(signal + end, -NEAR_BYTES, LANES * sizeof(float));
    gmm_fetch(reference + end, -NEAR_BYTES, LANES * sizeof(float));
    for (gsize lane = 0; lane < LANES; lane++)
      carries[lane] |= finish_value(signal, scale, reference, room, end - LANES + lane);
  }
  guint32 all = 0;
  for (gsize lane = 0; lane < LANES; lane++)
    all |= carries[lane];
  return all >> 31 == 0;
}

/* Integer counts are cheap to sum, so the flux comes first and the signal is written once. */

/* Bound by the frame's arrival from memory, so it fetches twice as far ahead. */
GMM_VECTORISED static guint64 sum_counts(const guint16 *counts, const gint8 *inside, gsize pixels) {
  enum { STEP = 2 * LANES, AHEAD_BYTES = 2 * FAR_BYTES, MOST_IN_32_BITS = STEP << 16 };
  gmm_fetch_from_afar(counts, 0, MIN(AHEAD_BYTES, pixels * sizeof *counts));
  guint64 sum = 0;
  gsize i = 0;
  while (i + STEP <= pixels) {
    guint32 sums[STEP] = {0};
    for (gsize end = MIN(pixels, i + MOST_IN_32_BITS); i + STEP <= end; i += STEP) {
      if (i + AHEAD_BYTES / sizeof *counts < pixels)
        gmm_fetch_from_afar(counts + i, AHEAD_BYTES, STEP * sizeof *counts);
      gmm_fetch(counts + i, NEAR_BYTES, STEP * sizeof *counts);
      gmm_fetch(inside + i, NEAR_BYTES, STEP);
      for (gsize lane = 0; lane < STEP; lane++)
        sums[lane] += (guint16)(counts[i + lane] & inside[i + lane]);
    }
    for (gsize lane = 0; lane < STEP; lane++)
      sum += sums[lane];
  }
  for (; i < pixels; i++)
    sum += (guint16)(counts[i] & inside[i]);
  return sum;
}

GMM_VECTORISED static void scale_counts(float *restrict signal, const guint16 *counts, float scale,
                                        const GmmCalibrationTables *self) {
  const float *dark = self->dark->data;
  const float *reference = self->reference->data;
  /* Reading zeros would push as much of a matrix out of the cache. */
  if (!self->has_reference) {
    for (gsize i = 0; i < self->pixels; i++)
      signal[i] = gmm_zero_unless(((float)counts[i] - dark[i]) * scale, !isnan(dark[i]));
    return;
  }
  for (gsize i = 0; i < self->pixels; i++)
    signal[i] =
        gmm_zero_unless(((float)counts[i] - dark[i]) * scale - reference[i], !isnan(dark[i]));
}

static gboolean is_enough(const GmmCalibrationTables *self, double flux, double min_flux) {
  return isfinite(flux) && flux > min_flux &&
         (!self->normalize || (flux >= FLT_MIN && flux <= FLT_MAX));
}

static gboolean has_plain_counts(const GmmCalibrationTables *self, const GmmValues *frame) {
  return self->inside && gmm_values_are_plain(frame, GMM_UINT16) &&
         (guintptr)frame->data % sizeof(guint16) == 0;
}

static double flux_of_counts(const GmmCalibrationTables *self, const GmmValues *frame) {
  return (double)sum_counts(frame->data, self->inside->data, self->pixels) - self->dark_flux;
}

static gboolean calibrate(GmmCalibrationTables *self, const GmmValues *frame, double min_flux,
                          float *signal, double *flux) {
  if (has_plain_counts(self, frame)) {
    *flux = flux_of_counts(self, frame);
    if (!is_enough(self, *flux, min_flux))
      return FALSE;
    double scale = self->normalize ? 1 / *flux : 1;
    if (G_LIKELY(scale <= self->most_scale)) {
      scale_counts(signal, frame->data, (float)scale, self);
      return TRUE;
    }
  }
  *flux = weigh_pixels(self, frame, 0, self->pixels, self->scratch ? self->scratch->data : signal);
  if (!is_enough(self, *flux, min_flux))
    return FALSE;
  if (self->scratch)
    gmm_gather_run(&self->gather, signal, self->scratch->data);
  if (!self->normalize && !self->has_reference)
    return TRUE;
  return finish(signal, self->normalize ? (float)(1 / *flux) : 1, self->reference->data, 0,
                gmm_shape_count(&self->output));
}

/* A frame that is still arriving */

/* Beyond this factor between the guessed flux and the true one, the correction would cancel more
 * digits than the plain way does. */
#define GUESS_RANGE 2

/* What a frame is multiplied by before its flux is known; 0 if that cannot be told. */
static float guess_scale(const GmmCalibration *self) {
  if (!((const GmmCalibrationTables *)self->stage.tables)->normalize)
    return 1;
  return self->stage.progress.may_guess && self->good_flux >= FLT_MIN ? (float)(1 / self->good_flux)
                                                                      : 0;
}

/* 0 if the guess was too far off. */
static float ratio_for(float guess, double flux) {
  double ratio = 1 / (guess * flux);
  return ratio >= 1.0 / GUESS_RANGE && ratio <= GUESS_RANGE ? (float)ratio : 0;
}

static gboolean works_in_pieces(const GmmCalibration *self) {
  const GmmCalibrationTables *tables = self->stage.tables;
  return (!tables->scratch || tables->in_order) && guess_scale(self) > 0;
}

/* Picks the outputs from `ready` on whose pixels have come, and gives where they end. */
static gsize pick_arrived(const GmmCalibrationTables *self, gsize ready, gsize available,
                          float *restrict signal) {
  const guint32 *indices = self->gather.indices->data;
  const float *pixels = self->scratch->data;
  for (; ready < self->gather.count && indices[ready] < available; ready++)
    signal[ready] = pixels[indices[ready]];
  return ready;
}

void gmm_calibration_advance(GmmStage *stage, const GmmValues *frame, gsize available,
                             float *signal) {
  GmmCalibration *self = (GmmCalibration *)stage;
  const GmmCalibrationTables *tables = stage->tables;
  GmmProgress *progress = &stage->progress;
  if (!works_in_pieces(self))
    return;
  if (progress->blocks == 0) {
    progress->blocks = 1;
    self->so_far.pixels = 0;
    self->so_far.flux = 0;
    self->so_far.scale = guess_scale(self);
    self->so_far.finite = TRUE;
  }
  self->so_far.flux += weigh_pixels(tables, frame, self->so_far.pixels, available,
                                    tables->scratch ? tables->scratch->data : signal);
  self->so_far.pixels = available;
  gsize first = progress->ready;
  progress->ready = tables->scratch ? pick_arrived(tables, first, available, signal) : available;
  if (tables->normalize || tables->has_reference)
    self->so_far.finite &=
        finish(signal + first, self->so_far.scale, (const float *)tables->reference->data + first,
               tables->normalize ? GUESS_RANGE : 0, progress->ready - first);
  if (tables->normalize && available == tables->pixels && self->so_far.finite)
    progress->ratio = ratio_for(self->so_far.scale, self->so_far.flux);
}

static gboolean complete(GmmCalibration *self, const GmmValues *frame, float *signal,
                         double *flux) {
  GmmCalibrationTables *tables = self->stage.tables;
  const GmmProgress *progress = &self->stage.progress;
  if (self->so_far.pixels < tables->pixels)
    gmm_calibration_advance(&self->stage, frame, tables->pixels, signal);
  if (tables->normalize && progress->ratio == 0)
    return calibrate(tables, frame, self->min_flux, signal, flux);
  *flux = self->so_far.flux;
  return is_enough(tables, *flux, self->min_flux) && self->so_far.finite;
}

gboolean gmm_calibration_process(GmmStage *stage, const GmmValues *frame, float *signal) {
  GmmCalibration *self = (GmmCalibration *)stage;
  GmmCalibrationTables *tables = stage->tables;
  double flux = NAN;
  gboolean good = frame && (stage->progress.blocks > 0
                                ? complete(self, frame, signal, &flux)
                                : calibrate(tables, frame, self->min_flux, signal, &flux));
  self->flux = flux;
  self->good_flux = good ? flux : self->good_flux;
  if (G_LIKELY(good))
    return TRUE;
  self->gaps++;
  memset(signal, 0, gmm_shape_count(&tables->output) * sizeof(float));
  return FALSE;
}

/* On a device */

static gboolean describe(const GmmStage *stage, GmmFrontDescription *description) {
  const GmmCalibrationTables *tables = stage->tables;
  GmmFront *front = &description->front;
  front->calibrates = TRUE;
  front->has_gains = tables->weights != NULL;
  front->has_reference = tables->has_reference;
  front->normalizes = tables->normalize;
  front->guess = guess_scale((const GmmCalibration *)stage);
  description->tables[GMM_TABLE_DARK] = gmm_stage_source(stage, tables->dark);
  description->tables[GMM_TABLE_GAINS] = gmm_stage_source(stage, tables->weights);
  description->tables[GMM_TABLE_REFERENCE] =
      gmm_stage_source(stage, tables->has_reference ? tables->reference : NULL);
  description->needs_whole_frame = tables->normalize;
  return !tables->scratch;
}

static float foresee_ratio(const GmmStage *stage, const GmmValues *frame) {
  const GmmCalibrationTables *tables = stage->tables;
  float guess = guess_scale((const GmmCalibration *)stage);
  if (!has_plain_counts(tables, frame) || guess > tables->most_scale)
    return 0;
  return ratio_for(guess, flux_of_counts(tables, frame));
}

static gboolean conclude(GmmStage *stage, const GmmFrontSummary *summary) {
  GmmCalibration *self = (GmmCalibration *)stage;
  if (!is_enough(stage->tables, summary->pixel_flux, self->min_flux))
    return FALSE;
  self->flux = self->good_flux = summary->pixel_flux;
  return TRUE;
}

static void recompute(const GmmStage *stage, const GmmValues *frame, float *signal) {
  GmmCalibrationTables *tables = stage->tables;
  if (!calibrate(tables, frame, -INFINITY, signal, &(double){0}))
    memset(signal, 0, tables->pixels * sizeof *signal);
}

const GmmFrontStageType gmm_calibration_front = {.describe = describe,
                                                 .foresee_ratio = foresee_ratio,
                                                 .conclude = conclude,
                                                 .recompute = recompute};
