/* A matrix spread over devices. */
#pragma once

#include "core/backends/backend.h"
#include "core/partition.h"

typedef struct GmmEngine GmmEngine;
typedef struct GmmBatch GmmBatch;

typedef struct {
  const GmmBackend *backend;
  GmmDevices devices;
  GmmPartition partition;
  guint64 memory_limit; /* bytes of matrix on each device; 0 for what is free */
  guint batch;          /* the most inputs that one batch gathers */
} GmmEngineSettings;

/* Cuts the matrix and uploads the parts. `bias` may be NULL; it is row-major, in the matrix's
 * precision, and has one value for each output. */
GmmEngine *gmm_engine_new(const GmmEngineSettings *settings, const GmmMatrix *matrix,
                          GmmArray *bias, GError **error);
void gmm_engine_free(GmmEngine *engine);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GmmEngine, gmm_engine_free)

/* Gets ready for real or complex frames, about `input_frames` of them to an input, and runs once
 * so that the first frame is as fast as the rest. No batch may be under way. */
gboolean gmm_engine_prepare(GmmEngine *engine, gboolean complex_frames, gsize input_frames,
                            GError **error);

#define GMM_MAX_BATCHES 4

/* Once prepared. With more than one batch, each may be in the hands of another thread, so that one
 * is copied while another is multiplied. Their results must be taken in the order of starting. */
guint gmm_engine_count_batches(const GmmEngine *engine);
GmmBatch *gmm_engine_batch(GmmEngine *engine, guint index);
const char *gmm_engine_runner(const GmmEngine *engine);

/* Sets the y that beta feeds back to zero. */
void gmm_engine_forget(GmmEngine *engine);

/* How much of the matrix crosses the bus again for each product. */
guint64 gmm_engine_streamed_bytes(const GmmEngine *engine);
