/* The tables that calibration.c makes and calibration-apply.c reads. */
#pragma once

#include "core/calibration.h"
#include "core/gather.h"

struct GmmCalibration {
  gsize pixels;
  GmmShape output;
  gboolean normalize;
  GmmArray *dark;    /* a float for each pixel; NaN marks those outside the mask */
  GmmArray *weights; /* gain · mask; NULL if that is 1 all over the mask, which saves reading it */
  GmmArray *reference; /* a float for each output */
  gboolean has_reference;
  GmmGather gather;  /* without indices where the output is the whole frame in its own order */
  GmmArray *scratch; /* the whole frame, for the gather to pick from */
};
