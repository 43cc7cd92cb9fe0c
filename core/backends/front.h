/* The stages before a fused chain's first product, as a device does them on raw pixels: perhaps a
 * calibration, and then perhaps a sensor's slopes. Kernels read this too. */
#pragma once

#include "core/array/type.h"

typedef enum { GMM_SENSOR_SHACK_HARTMANN, GMM_SENSOR_PYRAMID } GmmSensorKind;
typedef enum { GMM_OF_COUNTS, GMM_OF_SUBAPERTURE, GMM_OF_FRAME } GmmThresholdOf;
typedef enum { GMM_BY_MEAN, GMM_BY_TOTAL, GMM_BY_LOCAL } GmmPyramidDivisor;
typedef enum { GMM_UNWEIGHTED, GMM_WEIGHTS_OF_SUBAPERTURE, GMM_WEIGHTS_OF_FRAME } GmmWeighting;

#define GMM_PUPILS 4

/* They are made of 32-bit words. */
typedef enum {
  GMM_TABLE_DARK,      /* for each pixel; NaN outside the mask */
  GMM_TABLE_GAINS,     /* for each pixel */
  GMM_TABLE_REFERENCE, /* for each pixel */
  GMM_TABLE_WEIGHTS,   /* for each pixel of a subaperture, or of the frame */
  GMM_TABLE_PLACES,    /* for each point: the index of its top left pixel, or one in each pupil */
  GMM_TABLE_SLOPES,    /* the reference, laid out like the slopes */
  GMM_FRONT_TABLES
} GmmFrontTable;

/* All that a frame needs besides the tables. It has no padding, so two can be compared whole. */
typedef struct {
  GmmType type; /* of the pixels: uint8, uint16 or float32 */

  gboolean calibrates, has_gains, has_reference, normalizes;
  float guess; /* at 1 / flux, if it normalizes and no sensor follows; otherwise 1 */

  gboolean has_sensor;
  GmmSensorKind sensor;
  guint32 points;
  guint32 x, y, step; /* point i has its slopes at x + step · i and y + step · i */
  GmmThresholdOf threshold_of;
  gboolean zeroes;
  float threshold, scale, min_flux;
  guint32 width, size; /* of the frame, and of a subaperture */
  GmmWeighting weighting;
  GmmPyramidDivisor divisor;
} GmmFront;

/* One request's share of a frame. Its points may also use the pixels of the frame's earlier
 * requests. Without a sensor, each pixel is a point. */
typedef struct {
  GmmFront front;
  guint32 first_pixel, end_pixel;
  guint32 first_point, end_point;
} GmmFrontPart;

/* What a front with a sensor has found. A flux is NaN if any value of its stage was not finite. */
typedef struct {
  double pixel_flux, point_flux;
  gsize dark; /* points */
} GmmFrontSummary;

/* The largest front that a chain will ask for. */
typedef struct {
  gsize pixels; /* 0 for none */
  gsize points; /* 0 without a sensor */
} GmmFrontSize;

static inline gsize gmm_front_table_words(GmmFrontSize size, GmmFrontTable table) {
  if (table == GMM_TABLE_PLACES || table == GMM_TABLE_SLOPES)
    return size.points * (table == GMM_TABLE_PLACES ? GMM_PUPILS : 2);
  return table == GMM_TABLE_WEIGHTS && size.points == 0 ? 0 : size.pixels;
}
