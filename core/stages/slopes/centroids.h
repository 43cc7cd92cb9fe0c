/* The tables that shack-hartmann.c makes, and the frame path that reads them.
 *
 * Subapertures that lie side by side in the same rows form a strip. A strip's columns are summed
 * first, which keeps whole vectors busy whatever the size, and then each subaperture's columns. */
#pragma once

#include "core/stages/slopes/grid.h"

#define GMM_STRIP_LANES 32 /* columns that are summed at once, and the least that a strip has */
#define GMM_STRIP_GROUP 8  /* subapertures that are summed at once, and the columns of each */
#define GMM_STRIP_MOST 256 /* subapertures in a strip */

typedef struct {
  gsize row, column, width; /* it reaches past a frame that is narrower than the lanes */
  gsize first, count;       /* of the subapertures */
  gsize weights;            /* where its size × width factors begin */
  gsize needed;             /* pixels of the frame that must have come */
  gsize ready;              /* points at the head of the output that are known after it */
} GmmStrip;

typedef struct {
  GmmSensor sensor;
  GArray *subapertures; /* strip by strip, with columns counted from the strip's */
  GArray *strips;       /* from the top */
  GmmArray *weights;    /* NULL without any */
  GmmArray *positions;  /* of a subaperture's columns from its centre, in whole groups */

  /* Scratch for the widest strip. */
  GmmArray *sums, *moments, *thresholds; /* for each column */
  GmmArray *pixels;                      /* where the frame cannot be read as it lies */
} GmmCentroids;

void gmm_centroids_read(GmmSensor *sensor, GmmReading *reading, const GmmValues *frame,
                        gsize available, float *output);
