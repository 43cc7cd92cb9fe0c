#include "core/engine-private.h"

#include "core/convert.h"
#include "core/error.h"
#include "core/memory.h"

#include <string.h>

/* A batch with more frames than this holds is done in several rounds. */
#define BATCH_BYTES ((gsize)64 << 20)

/* A buffer of many frames goes to a GPU in jobs of this size, or of this many vectors if that is
 * more, so that one is copied while another is multiplied. Fewer vectors waste much of a GEMM. */
#define JOB_BYTES ((gsize)1 << 20)
#define JOB_VECTORS 64

#define ALIGNMENT 256

static guint count_parts_on(const GmmDevices *devices, int device, guint from) {
  guint count = 0;
  for (guint i = from; i < devices->count; i++)
    count += devices->ids[i] == device;
  return count;
}

static gboolean add_part(GmmEngine *engine, const GmmMatrix *matrix, GError **error) {
  const GmmEngineSettings *settings = &engine->settings;
  const GmmDevices *devices = &settings->devices;
  guint index = engine->n_parts;
  int device = devices->ids[index];
  GmmEnginePart *entry = &engine->parts[index];
  entry->rows = (GmmBand){0, engine->rows};
  entry->columns = (GmmBand){0, engine->columns};
  GmmBand *cut = settings->partition == GMM_PARTITION_OUTPUTS ? &entry->rows : &entry->columns;
  *cut = gmm_band(cut->count, devices->count, index);

  GmmPartSpec spec = {.operation = matrix->operation,
                      .type = engine->type,
                      .rows = entry->rows.count,
                      .columns = entry->columns.count,
                      .sharers = count_parts_on(devices, device, index)};
  if (settings->memory_limit > 0)
    spec.memory_limit = MAX(1, settings->memory_limit / MAX(1, count_parts_on(devices, device, 0)));
  entry->part = settings->backend->open(device, &spec, error);
  if (!entry->part)
    return FALSE;
  engine->n_parts++;
  GmmBlock rows = gmm_block_rows(&matrix->block, entry->rows.first, entry->rows.count);
  GmmBlock block = gmm_block_columns(&rows, entry->columns.first, entry->columns.count);
  return settings->backend->load(entry->part, engine->slot, &block, error);
}

GmmEngine *gmm_engine_new(const GmmEngineSettings *settings, const GmmMatrix *matrix,
                          GmmArray *bias, GError **error) {
  g_autoptr(GmmEngine) engine = g_new0(GmmEngine, 1);
  g_mutex_init(&engine->starting);
  engine->settings = *settings;
  engine->type = matrix->block.type;
  engine->rows = matrix->block.rows;
  engine->columns = matrix->block.columns;
  engine->bias = bias ? gmm_array_ref(bias) : NULL;
  guint parts = settings->devices.count;
  if (matrix->operation != GMM_PRODUCT && parts > 1) {
    gmm_set_error(error, GMM_ERROR_SETTINGS, "a solve runs on one device, but devices names %u",
                  parts);
    return NULL;
  }
  gboolean ready = gmm_partition_settle(&engine->settings.partition, engine->rows, engine->columns,
                                        parts, error);
  while (ready && engine->n_parts < parts)
    ready = add_part(engine, matrix, error);
  if (ready)
    return g_steal_pointer(&engine);
  g_prefix_error(error, "%s: ", matrix->name);
  return NULL;
}

static void clear_workspace(GmmEngine *engine) {
  GmmWorkspace *work = &engine->work;
  const GmmEngineSettings *settings = &engine->settings;
  for (guint i = 0; i < work->n_batches; i++)
    gmm_batch_free(work->batches[i]);
  if (work->memory && settings->backend->free_pinned)
    settings->backend->free_pinned(settings->devices.ids[0], work->memory);
  else if (work->memory)
    gmm_memory_free(work->memory, work->memory_bytes);
  *work = (GmmWorkspace){0};
}

void gmm_engine_free(GmmEngine *engine) {
  /* Freeing waits for the device, so all that an unresponsive one may touch is abandoned. */
  gboolean abandon = FALSE;
  for (guint i = 0; i < engine->n_parts; i++)
    abandon |= engine->parts[i].part->unresponsive;
  for (guint i = 0; i < engine->n_parts && !abandon; i++)
    engine->settings.backend->close(engine->parts[i].part);
  if (abandon)
    engine->work.memory = NULL;
  clear_workspace(engine);
  g_clear_pointer(&engine->bias, gmm_array_unref);
  g_clear_pointer(&engine->typed_bias, gmm_array_unref);
  g_clear_pointer(&engine->previous, gmm_array_unref);
  g_mutex_clear(&engine->starting);
  g_free(engine);
}

/* The y that beta feeds back lasts as long as the output's type does. */
static gboolean set_output_type(GmmEngine *engine, GmmType type, GError **error) {
  if (engine->previous && engine->previous->type == type)
    return TRUE;
  if (engine->bias && gmm_type_is_complex(engine->bias->type) && !gmm_type_is_complex(type))
    return gmm_fail(error, GMM_ERROR_SETTINGS,
                    "the bias is complex, but the matrix and the frames are real");
  GmmShape shape = {1, {engine->rows}};
  g_clear_pointer(&engine->previous, gmm_array_unref);
  g_clear_pointer(&engine->typed_bias, gmm_array_unref);
  if (engine->bias) {
    engine->typed_bias = gmm_array_new(type, &shape, error);
    if (!engine->typed_bias)
      return FALSE;
    gmm_convert(type, engine->typed_bias->data, engine->bias->type, engine->bias->data,
                engine->rows, FALSE);
  }
  engine->previous = gmm_array_new(type, &shape, error);
  return engine->previous != NULL;
}

static void size_workspace(GmmEngine *engine, gboolean complex_frames, gsize input_frames) {
  GmmWorkspace *work = &engine->work;
  const GmmEngineSettings *settings = &engine->settings;
  work->complex_frames = complex_frames;
  work->input_frames = input_frames;
  if (complex_frames != gmm_type_is_complex(engine->type))
    work->pairing = complex_frames ? GMM_PAIRING_SPLIT : GMM_PAIRING_WIDEN;
  work->frame_vectors = work->pairing == GMM_PAIRING_SPLIT ? 2 : 1;

  gsize frame_bytes = work->frame_vectors * gmm_type_size(engine->type) *
                      MAX(engine->columns, engine->rows * engine->finish.summands);
  gsize room = MAX(1, BATCH_BYTES / MAX(frame_bytes, 2 * sizeof(GmmAddress)));
  work->batch_frames = MIN(MIN(input_frames, room) * settings->batch, room);
  work->job_frames = work->batch_frames;
  /* A streamed matrix crosses the bus once for each job, and gathered batches overlap each other.
   */
  if (settings->backend->wait && settings->batch == 1 && gmm_engine_streamed_bytes(engine) == 0)
    work->job_frames =
        MIN(work->batch_frames, MAX(JOB_VECTORS / work->frame_vectors, JOB_BYTES / frame_bytes));
}

static gsize aligned(gsize bytes) {
  return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static gboolean allocate_workspace(GmmEngine *engine, gsize vectors, GError **error) {
  GmmWorkspace *work = &engine->work;
  const GmmBackend *backend = engine->settings.backend;
  gsize size = gmm_type_size(engine->type);
  gsize address_bytes = aligned(vectors * sizeof(GmmAddress));
  gsize staging_bytes = aligned(vectors * engine->columns * size);
  engine->finish.summand_bytes = aligned(vectors * engine->rows * size);
  work->memory_bytes =
      address_bytes + staging_bytes + engine->finish.summands * engine->finish.summand_bytes;
  work->memory = backend->new_pinned ? backend->new_pinned(engine->settings.devices.ids[0],
                                                           work->memory_bytes, error)
                                     : gmm_memory_new(work->memory_bytes, error);
  if (!work->memory)
    return FALSE;
  memset(work->memory, 0, work->memory_bytes);
  work->addresses = (GmmAddress *)work->memory;
  work->staging = work->memory + address_bytes;
  work->results = work->staging + staging_bytes;
  return TRUE;
}

static gboolean prepare_parts(GmmEngine *engine, gsize vectors, guint batches, GError **error) {
  const GmmWorkspace *work = &engine->work;
  for (guint i = 0; i < engine->n_parts; i++) {
    const GmmEnginePart *entry = &engine->parts[i];
    gsize summand = engine->finish.summands > 1 ? i : 0;
    GmmPlan plan = {.vectors = vectors,
                    .job_vectors = work->job_frames * work->frame_vectors,
                    .tickets = batches * GMM_BATCH_JOBS,
                    .vector_length = engine->columns,
                    .first_column = entry->columns.first,
                    .staging = work->staging,
                    .y = work->results + summand * engine->finish.summand_bytes +
                         entry->rows.first * gmm_type_size(engine->type),
                    .y_stride = engine->rows};
    if (!engine->settings.backend->prepare(entry->part, &plan, error))
      return FALSE;
  }
  return TRUE;
}

gboolean gmm_engine_prepare(GmmEngine *engine, gboolean complex_frames, gsize input_frames,
                            GError **error) {
  GmmWorkspace *work = &engine->work;
  const GmmEngineSettings *settings = &engine->settings;
  if (work->n_batches > 0 && work->complex_frames == complex_frames &&
      work->input_frames == input_frames)
    return TRUE;
  clear_workspace(engine);
  GmmType output = gmm_working_type(gmm_type_precision(engine->type),
                                    complex_frames || gmm_type_is_complex(engine->type));
  if (!set_output_type(engine, output, error))
    return FALSE;
  engine->finish =
      (GmmFinish){.type = output,
                  .outputs = engine->rows,
                  .split = output != engine->type,
                  .summands = settings->partition == GMM_PARTITION_INPUTS ? engine->n_parts : 1,
                  .bias = engine->typed_bias ? engine->typed_bias->data : NULL,
                  .previous = engine->previous->data};
  size_workspace(engine, complex_frames, input_frames);

  guint batches = settings->backend->wait && settings->batch > 1 ? GMM_MAX_BATCHES : 1;
  gsize vectors = batches * work->batch_frames * work->frame_vectors;
  if (!allocate_workspace(engine, vectors, error) ||
      !prepare_parts(engine, vectors, batches, error))
    return FALSE;
  for (; work->n_batches < batches; work->n_batches++)
    work->batches[work->n_batches] = gmm_batch_new(engine, work->n_batches);
  if (gmm_batch_warm_up(work->batches[0], error))
    return TRUE;
  work->input_frames = 0; /* so that the next call tries again */
  return FALSE;
}

guint gmm_engine_count_batches(const GmmEngine *engine) {
  return engine->work.n_batches;
}

GmmBatch *gmm_engine_batch(GmmEngine *engine, guint index) {
  return engine->work.batches[index];
}

const char *gmm_engine_runner(const GmmEngine *engine) {
  return engine->parts[0].part->runner;
}

void gmm_engine_forget(GmmEngine *engine) {
  if (engine->previous)
    memset(engine->previous->data, 0, engine->rows * gmm_type_size(engine->previous->type));
}

guint64 gmm_engine_streamed_bytes(const GmmEngine *engine) {
  guint64 bytes = 0;
  for (guint i = 0; i < engine->n_parts; i++)
    bytes += engine->parts[i].part->streamed_bytes;
  return bytes;
}
