/* Products of a few rows, single or half, with one single-precision vector. */
#pragma once

#include <glib.h>

#define GMM_DOT_ROWS 4

typedef void (*GmmDot)(const void *const rows[GMM_DOT_ROWS], const float *x, gsize count,
                       float sums[GMM_DOT_ROWS]);

typedef struct {
  const char *name;
  gboolean (*usable)(void); /* on this processor */
  GmmDot of_single, of_half;
} GmmDotKernels;

/* The fastest first. The last is plain C, and is followed by one with no name. */
extern const GmmDotKernels gmm_dot_kernels[];

/* The first that is usable. */
const GmmDotKernels *gmm_dot_best(void);
