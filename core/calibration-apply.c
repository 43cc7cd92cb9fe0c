/* A calibration's frame path: one pass up to the flux, and one after it. */
#include "core/calibration-private.h"

#include "core/vectorise.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Sums that run side by side. The compiler may not reorder one sum, but it vectorises these. */
#define LANES 32
/* Pixels that are converted at a time, and summed in single precision. */
#define CHUNK 2048

#define INLINE static inline __attribute__((always_inline))

INLINE guint32 bits_of(float value) {
  guint32 bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* Outside the mask it is 0 whatever the pixel holds, NaN too. */
INLINE float weigh_pixel(const char *source, gboolean is_uint16, gsize i, float dark,
                         float weight) {
  float x;
  if (is_uint16) {
    guint16 counts;
    memcpy(&counts, source + i * sizeof counts, sizeof counts);
    x = counts;
  } else {
    memcpy(&x, source + i * sizeof x, sizeof x);
  }
  guint32 bits = bits_of((x - dark) * weight) & -(guint32)(bits_of(weight) != GMM_OUTSIDE_MASK);
  memcpy(&x, &bits, sizeof x);
  return x;
}

INLINE double weigh(float *restrict target, const char *restrict source, gboolean is_uint16,
                    const float *restrict dark, const float *restrict weights, gsize count) {
  float sums[LANES] = {0};
  gsize i = 0;
  for (; i + LANES <= count; i += LANES) {
    for (gsize lane = 0; lane < LANES; lane++) {
      float s = weigh_pixel(source, is_uint16, i + lane, dark[i + lane], weights[i + lane]);
      target[i + lane] = s;
      sums[lane] += s;
    }
  }
  double sum = 0;
  for (; i < count; i++) {
    target[i] = weigh_pixel(source, is_uint16, i, dark[i], weights[i]);
    sum += target[i];
  }
  for (gsize lane = 0; lane < LANES / 4; lane++)
    sum += (sums[lane] + sums[lane + LANES / 4]) +
           (sums[lane + LANES / 2] + sums[lane + 3 * LANES / 4]);
  return sum;
}

GMM_VECTORISED static double weigh_uint16(float *restrict target, const char *restrict source,
                                          const float *restrict dark, const float *restrict weights,
                                          gsize count) {
  return weigh(target, source, TRUE, dark, weights, count);
}

GMM_VECTORISED static double weigh_float(float *restrict target, const char *restrict source,
                                         const float *restrict dark, const float *restrict weights,
                                         gsize count) {
  return weigh(target, source, FALSE, dark, weights, count);
}

/* Gives the flux. Cameras' usual types are read where they lie. */
static double weigh_frame(const GmmCalibration *self, const GmmValues *frame, float *target) {
  const GmmEncoding *encoding = &frame->encoding;
  gboolean in_place = !encoding->swapped && encoding->scale == 1 && encoding->row_values == 0;
  double flux = 0;
  for (gsize first = 0; first < self->pixels; first += CHUNK) {
    _Alignas(64) float converted[CHUNK];
    gsize count = MIN(CHUNK, self->pixels - first);
    const float *dark = (const float *)self->dark->data + first;
    const float *weights = (const float *)self->weights->data + first;
    const char *data = frame->data;
    if (in_place && encoding->type == GMM_UINT16) {
      flux += weigh_uint16(target + first, data + first * sizeof(guint16), dark, weights, count);
    } else if (in_place && encoding->type == GMM_FLOAT32) {
      flux += weigh_float(target + first, data + first * sizeof(float), dark, weights, count);
    } else {
      gmm_values_read(frame, first, count, GMM_FLOAT32, converted);
      flux += weigh_float(target + first, (const char *)converted, dark, weights, count);
    }
  }
  return flux;
}

/* FALSE if a result is not finite: only an exponent of all ones carries into the sign bit. */
GMM_VECTORISED static gboolean finish(float *restrict signal, float scale,
                                      const float *restrict reference, gsize count) {
  guint32 carries = 0;
  for (gsize i = 0; i < count; i++) {
    signal[i] = signal[i] * scale - reference[i];
    carries |= (bits_of(signal[i]) & 0x7f800000U) + 0x00800000U;
  }
  return carries >> 31 == 0;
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
