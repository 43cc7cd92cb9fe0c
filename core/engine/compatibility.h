/* The one place that refuses features that do not go together. Every other combination works. */
#pragma once

#include <glib.h>

/* What is not known yet stays FALSE; the check is made again as more is. */
typedef struct {
  gboolean resident, fuse, slices, half, is_double, batch, solve, swap;
  gboolean complex_values; /* in the matrix or the frames */
  gboolean many_frames;    /* in one buffer */
  gboolean by_inputs, several_parts, mpi;
  gboolean does_not_fit;
  gboolean device_input;
} GmmFeatureSet;

gboolean gmm_feature_set_check(const GmmFeatureSet *use, GError **error);
