/* The tables that calibration.c makes and calibration-apply.c reads. */
#pragma once

#include "core/calibration.h"
#include "core/gather.h"

/* The weight of a pixel outside the mask, as bits: −0. A gain of 0 inside it is +0. */
#define GMM_OUTSIDE_MASK 0x80000000U

struct GmmCalibration {
  gsize pixels;
  GmmShape output;
  gboolean normalize;
  GmmArray *dark, *weights; /* a float for each pixel; a weight is gain · mask */
  GmmArray *reference;      /* a float for each output */
  gboolean has_reference;
  GmmGather gather;  /* without indices where the output is the whole frame in its own order */
  GmmArray *scratch; /* the whole frame, for the gather to pick from */
};
