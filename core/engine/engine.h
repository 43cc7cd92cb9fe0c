/* A matrix spread over devices. */
#pragma once

#include "core/array/partition.h"
#include "core/backends/backend.h"

typedef struct GmmEngine GmmEngine;
typedef struct GmmBatch GmmBatch;

typedef struct {
  const GmmBackend *backend;
  GmmDevices devices;
  GmmPartition partition;
  GmmPrecision precision;
  guint64 memory_limit; /* bytes of matrix on each device; 0 for what is free */
  guint batch;          /* the most inputs that one batch gathers */
  guint slices;         /* inputs that make one frame; 0 counts as 1 */
  gboolean resident;
  gboolean fuse; /* is why it is resident; for messages */
} GmmEngineSettings;

/* Cuts the matrix and uploads the parts. `bias` may be NULL; it is row-major, in the matrix's
 * precision, and has one value for each output. Where no devices were named, a product takes
 * every MPI worker that it has work for, and `settings` then lists them. */
GmmEngine *gmm_engine_new(GmmEngineSettings *settings, const GmmMatrix *matrix, GmmArray *bias,
                          GError **error);
void gmm_engine_free(GmmEngine *engine);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GmmEngine, gmm_engine_free)

/* The two steps of gmm_engine_new(), of which the first needs no values. With half precision, a
 * block that is row-major float16 already is stored as it is. */
GmmEngine *gmm_engine_open(const GmmEngineSettings *settings, const GmmMatrix *matrix,
                           GError **error);
gboolean gmm_engine_load(GmmEngine *engine, const GmmMatrix *matrix, GmmArray *bias,
                         GError **error);

/* Whether a device has not answered, and so may still use the inputs that it was given. */
gboolean gmm_engine_is_unresponsive(const GmmEngine *engine);

/* For a back end that can fail while no frames flow. The error callback is kept until the engine is
 * freed.
 */
void gmm_engine_watch(GmmEngine *engine, const GmmErrorCallback *on_error);

/* Gets ready for real or complex frames, about `input_frames` of them to an input, and runs once
 * so that the first frame is as fast as the rest. No batch may be under way. */
gboolean gmm_engine_prepare(GmmEngine *engine, gboolean complex_frames, gsize input_frames,
                            GError **error);

#define GMM_MAX_BATCHES 4

/* Once prepared. With more than one batch, each may be in the hands of another thread, so that one
 * is copied while another is multiplied. Their results must be taken in the order of starting. */
guint gmm_engine_count_batches(const GmmEngine *engine);
GmmBatch *gmm_engine_batch(GmmEngine *engine, guint index);

/* Sets the y that beta feeds back to zero. */
void gmm_engine_forget(GmmEngine *engine);

/* How much of the matrix crosses the bus again for each product. */
guint64 gmm_engine_streamed_bytes(const GmmEngine *engine);

/* A matrix on the devices and its bias: what a swap replaces. */
typedef struct GmmMatrixVersion GmmMatrixVersion;

GmmMatrixVersion *gmm_engine_version(GmmEngine *engine);
const char *gmm_matrix_version_runner(const GmmMatrixVersion *version);
double gmm_matrix_version_rounding_error(const GmmMatrixVersion *version);

/* Refuses, without touching anything, a update that cannot be. Due before each. */
gboolean gmm_engine_check_update(const GmmEngine *engine, const GmmMatrixVersion *base,
                                 gboolean new_matrix, const GmmArray *bias, GError **error);

/* Makes the version to follow `base`, while frames go on on another thread. With a NULL `matrix`
 * only the bias changes. A new matrix takes the slot that `base` does not, so then `base` must be
 * the version in use, and the only one. */
GmmMatrixVersion *gmm_engine_update(GmmEngine *engine, const GmmMatrixVersion *base,
                                    const GmmMatrix *matrix, GmmArray *bias, GError **error);

/* Between two frames, with no batch under way. The version that was in use is now the caller's. */
void gmm_engine_use(GmmEngine *engine, GmmMatrixVersion *version);
void gmm_matrix_version_free(GmmMatrixVersion *version);
