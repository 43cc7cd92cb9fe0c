/* Shared by engine.c, which sets things up, and batch.c, which is the frame path. */
#pragma once

#include "core/engine.h"
#include "core/finish.h"

#define GMM_BATCH_JOBS 16

typedef struct {
  GmmPart *part;
  GmmBand rows, columns;
} GmmEnginePart;

/* What gmm_engine_prepare() makes. */
typedef struct {
  GmmPairing pairing;
  gboolean complex_frames;
  gsize input_frames;
  gsize frame_vectors; /* 2 where frames are split, else 1 */
  gsize batch_frames;  /* that each batch has room for */
  gsize job_frames;
  /* One allocation, pinned if the back end can. */
  char *memory;
  gsize memory_bytes;
  GmmAddress *addresses;
  char *staging;
  char *results;
  guint n_batches;
  GmmBatch *batches[GMM_MAX_BATCHES];
} GmmWorkspace;

struct GmmEngine {
  GmmEngineSettings settings;
  GmmType type;
  gsize rows, columns;
  guint n_parts;
  GmmEnginePart parts[GMM_MAX_PARTS];
  guint slot;
  GmmArray *bias;
  GmmArray *typed_bias, *previous; /* of the output's type */
  GmmFinish finish;
  GmmWorkspace work;
  GMutex starting; /* batches on several threads share each part's streams */
};

GmmBatch *gmm_batch_new(GmmEngine *engine, guint index);
void gmm_batch_free(GmmBatch *batch);

/* Runs one full job on the zeros of a fresh workspace. */
gboolean gmm_batch_warm_up(GmmBatch *batch, GError **error);
