#include "core/engine/compatibility.h"

#include "core/base/error.h"

gboolean gmm_feature_set_check(const GmmFeatureSet *use, GError **error) {
  gboolean frame_by_frame = use->resident || use->slices;
  const char *resident = use->fuse ? "fuse=true" : "resident=true";
  const char *mode = use->resident ? resident : "slices";
  const char *too_large = "a matrix that does not fit in memory-limit or the free device memory";
  const char *device_input = "input in device memory";
  const struct {
    gboolean met;
    const char *one, *other;
  } refusals[] = {
      {frame_by_frame && use->is_double, mode, "precision=double"},
      {frame_by_frame && use->complex_values, mode, "complex values"},
      {frame_by_frame && use->batch, mode, "batch above 1"},
      {frame_by_frame && use->many_frames, mode, "buffers of many frames, such as audio"},
      {use->slices && use->by_inputs, "slices", "partition=inputs"},
      {use->slices && use->mpi, "slices", "backend=mpi"},
      {use->half && use->complex_values, "precision=half", "complex values"},
      {use->solve && use->several_parts, "a solve", "several parts in devices"},
      {use->does_not_fit && frame_by_frame, mode, too_large},
      {use->does_not_fit && use->half, "precision=half", too_large},
      {use->does_not_fit && use->solve, "a solve", too_large},
      {use->does_not_fit && use->swap, "a swap while playing", too_large},
      {use->device_input && use->mpi, device_input, "backend=mpi"},
      {use->device_input && use->several_parts, device_input, "several parts in devices"},
      {use->device_input && use->resident, device_input, resident},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++) {
    if (refusals[i].met)
      return gmm_fail(error, GMM_ERROR_SETTINGS, "%s cannot be combined with %s", refusals[i].one,
                      refusals[i].other);
  }
  return TRUE;
}
