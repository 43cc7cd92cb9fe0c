/* A calibration's frame path: one pass up to the flux, and one after it. */
#include "core/calibration-private.h"

#include "core/bits.h"
#include "core/spin.h"
#include "core/vectorise.h"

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
  guint32 bits = gmm_bits_of(x) & -(guint32)!isnan(stretch.dark[i]);
  memcpy(&x, &bits, sizeof x);
  return x;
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

/* Gives the flux. Cameras' usual types are read where they lie. */
static double weigh_frame(const GmmCalibration *self, const GmmValues *frame, float *target) {
  const GmmEncoding *encoding = &frame->encoding;
  gboolean in_place = (encoding->type == GMM_UINT16 || encoding->type == GMM_FLOAT32) &&
                      !encoding->swapped && encoding->scale == 1 && encoding->row_values == 0;
  double flux = 0;
  gmm_fetch_from_afar(frame->data, 0, MIN(FAR_BYTES, self->pixels));
  for (gsize first = 0; first < self->pixels; first += CHUNK) {
    _Alignas(64) float converted[CHUNK];
    Stretch stretch = {.pixels = (const char *)converted,
                       .is_uint16 = in_place && encoding->type == GMM_UINT16,
                       .dark = (const float *)self->dark->data + first,
                       .weights = self->weights ? (const float *)self->weights->data + first : NULL,
                       .count = MIN(CHUNK, self->pixels - first)};
    if (in_place)
      stretch.pixels = (const char *)frame->data + first * gmm_type_size(encoding->type);
    else
      gmm_values_read(frame, first, stretch.count, GMM_FLOAT32, converted);
    flux += weigh(target + first, stretch);
  }
  return flux;
}

/* Only an exponent of all ones carries into the sign bit of what it gives. */
INLINE guint32 finish_value(float *restrict signal, float scale, const float *restrict reference,
                            gsize i) {
  signal[i] = signal[i] * scale - reference[i];
  return (gmm_bits_of(signal[i]) & 0x7f800000U) + 0x00800000U;
}

/* FALSE if a result is not finite. It goes from the end, which the first pass has left in the
 * nearest cache. */
GMM_VECTORISED static gboolean finish(float *restrict signal, float scale,
                                      const float *restrict reference, gsize count) {
  guint32 carries[LANES] = {0};
  gsize end = count;
  for (; end % LANES > 0; end--)
    carries[0] |= finish_value(signal, scale, reference, end - 1);
  for (; end > 0; end -= LANES) {
    gmm_fetch(signal + end, -NEAR_BYTES, LANES * sizeof(float));
    gmm_fetch(reference + end, -NEAR_BYTES, LANES * sizeof(float));
    for (gsize lane = 0; lane < LANES; lane++)
      carries[lane] |= finish_value(signal, scale, reference, end - LANES + lane);
  }
  guint32 all = 0;
  for (gsize lane = 0; lane < LANES; lane++)
    all |= carries[lane];
  return all >> 31 == 0;
}

static gboolean calibrate(GmmCalibration *self, const GmmValues *frame, double min_flux,
                          float *signal, double *flux) {
  *flux = weigh_frame(self, frame, self->scratch ? self->scratch->data : signal);
  if (!isfinite(*flux) || *flux <= min_flux || (self->normalize && *flux < FLT_MIN))
    return FALSE;
  if (self->scratch)
    gmm_gather_run(&self->gather, signal, self->scratch->data);
  if (!self->normalize && !self->has_reference)
    return TRUE;
  return finish(signal, self->normalize ? (float)(1 / *flux) : 1, self->reference->data,
                gmm_shape_count(&self->output));
}

gboolean gmm_calibration_apply(GmmCalibration *calibration, const GmmValues *frame, double min_flux,
                               float *signal, double *flux) {
  *flux = NAN;
  if (frame && calibrate(calibration, frame, min_flux, signal, flux))
    return TRUE;
  memset(signal, 0, gmm_shape_count(&calibration->output) * sizeof(float));
  return FALSE;
}
