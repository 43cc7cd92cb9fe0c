/* What the kinds of wavefront sensor have in common. A sensor has n points, its subapertures or
 * the places in its pupil, and gives an x and a y slope for each. */
#pragma once

#include "core/base/bits.h"
#include "core/stages/stage.h"

#include <math.h>

typedef enum { GMM_LAYOUT_XXYY, GMM_LAYOUT_YYXX, GMM_LAYOUT_XYXY } GmmSlopesLayout;

typedef struct {
  GmmSensorKind sensor;
  GmmSlopesLayout layout;
  GmmThresholdOf threshold_of;
  gboolean zeroes; /* a pixel above the threshold counts in full */
  GmmOperand reference;
  guint slices; /* for the owner */

  const char *subapertures, *origin;
  guint size, pitch;
  gboolean by_column;
  GmmOperand valid, corners, weights;

  GmmOperand pupils;
  GmmPyramidDivisor divisor;
} GmmSlopesSettings;

/* One frame's numbers, which stay the same for all its slices, and what it has given so far. */
typedef struct {
  float threshold, scale, min_flux;
  gboolean zeroes;
  gboolean relative; /* `threshold` is a part of each point's brightest pixel */

  /* Point i has its slopes at x + step · i and y + step · i of the output and the reference. */
  gsize x, y, step;
  const float *reference;

  gsize done;  /* the sensor's own count of its work */
  gsize taken; /* pixels that it has copied */
  gsize ready; /* the points before this one are in the output */
  gsize dark;
  double flux;
  guint32 carries; /* the top bit is set once a value was not finite */
} GmmReading;

typedef struct GmmSensor GmmSensor;

struct GmmSensor {
  gsize points;
  gsize width, size; /* of the frame and of a subaperture; 0 and 1 for a pyramid */
  /* Writes the slopes that the first `available` pixels complete. */
  void (*read)(GmmSensor *self, GmmReading *reading, const GmmValues *frame, gsize available,
               float *output);
  void (*free)(GmmSensor *self);

  /* For a device, as GmmFront and its tables have them. */
  GArray *places;
  GmmArray *weights;
  GmmWeighting weighting;
};

#define GMM_INLINE static inline __attribute__((always_inline))

/* What a pixel counts as. A NaN stays one, so that the frame is found to be bad. */
GMM_INLINE float gmm_above_threshold(float pixel, float threshold, gboolean zeroes) {
  return gmm_zero_unless(pixel - gmm_zero_unless(threshold, !zeroes), !(pixel <= threshold));
}

/* An infinite peak gives NaN, since an infinite threshold would hide that pixel. */
GMM_INLINE float gmm_part_of_peak(float part, float peak) {
  return part * peak + (peak - peak);
}

GMM_INLINE float gmm_brighter(float a, float b) {
  return a > b ? a : b;
}

static inline GmmArray *gmm_floats_new(gsize count, GError **error) {
  return gmm_array_new(GMM_FLOAT32, &(GmmShape){1, {count}}, error);
}

/* Zeros where the operand has no array. */
static inline GmmArray *gmm_floats_of(const GmmOperand *operand, gsize count, GError **error) {
  GmmArray *floats = gmm_floats_new(count, error);
  for (gsize i = 0; floats && i < count; i++)
    ((float *)floats->data)[i] = (float)gmm_operand_at(operand, i, 0);
  return floats;
}
