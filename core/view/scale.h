/* The range of values that a picture shows, and the round numbers along it. */
#pragma once

#include <glib.h>

/* Values beyond this are drawn as this, so that no difference overflows. */
#define GMM_SCALE_LIMIT 1e300
#define GMM_MAX_TICKS 12
#define GMM_TICK_LETTERS 9

typedef struct {
  double low, high;
} GmmRange;

typedef struct {
  char text[G_ASCII_DTOSTR_BUF_SIZE];
} GmmLabel;

typedef struct {
  int count;
  double values[GMM_MAX_TICKS];
  GmmLabel labels[GMM_MAX_TICKS]; /* of up to GMM_TICK_LETTERS */
  GmmLabel offset;                /* empty, or what to add to labels that would be too long */
} GmmTicks;

/* Takes the finite ends of `wanted`, and the others from `data`, whose low is above its high if
 * there are no values. `centered` puts 0 in the middle where it can. The result has a width. */
GmmRange gmm_range_choose(GmmRange wanted, GmmRange data, gboolean centered);

/* From 0 at the low end, and below it, to 1. */
static inline double gmm_range_place(GmmRange range, double value) {
  return (CLAMP(value, range.low, range.high) - range.low) / (range.high - range.low);
}

/* A step of 1, 2 or 5 times a power of ten, at least `least`. */
double gmm_round_step(double least);

/* `most` is from 5 to GMM_MAX_TICKS - 1, and gives at least two ticks. */
GmmTicks gmm_ticks_choose(GmmRange range, int most);

/* As in "1.5e-7", whatever the locale. */
GmmLabel gmm_label_number(double value, int digits);
