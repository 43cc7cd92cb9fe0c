/* The tables that calibration.c makes and calibration-apply.c reads. */
#pragma once

#include "core/stages/calibration.h"
#include "core/stages/gather.h"

typedef struct {
  gsize pixels;
  GmmShape output;
  gboolean normalize;
  GmmArray *dark;    /* a float for each pixel; NaN marks those outside the mask */
  GmmArray *weights; /* gain · mask; NULL if that is 1 all over the mask, which saves reading it */
  GmmArray *reference; /* a float for each output */
  gboolean has_reference;
  GmmGather gather;  /* without indices where the output is the whole frame in its own order */
  gboolean in_order; /* no pixel is picked after a later one */
  GmmArray *scratch; /* the whole frame, for the gather to pick from */

  /* For 16-bit counts, where there is neither a weight nor a gather; otherwise `inside` is NULL. */
  GmmArray *inside;  /* a byte for each pixel: −1 in the mask, 0 outside */
  double dark_flux;  /* the dark's sum over the mask */
  double most_scale; /* up to which no result can overflow */
} GmmCalibrationTables;

gboolean gmm_calibration_process(GmmStage *stage, const GmmValues *frame, float *signal);
void gmm_calibration_advance(GmmStage *stage, const GmmValues *frame, gsize available,
                             float *signal);

extern const GmmFrontStageType gmm_calibration_front;
