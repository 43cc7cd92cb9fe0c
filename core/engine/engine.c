#include "core/engine/engine-private.h"

#include "core/array/convert.h"
#include "core/array/half.h"
#include "core/base/error.h"

static guint count_parts_on(const GmmDevices *devices, int device) {
  guint count = 0;
  for (guint i = 0; i < devices->count; i++)
    count += devices->ids[i] == device;
  return count;
}

static gboolean open_part(GmmEngine *engine, GmmOperation operation, GError **error) {
  const GmmEngineSettings *settings = &engine->settings;
  const GmmDevices *devices = &settings->devices;
  guint index = engine->n_parts;
  int device = devices->ids[index];
  GmmEnginePart *entry = &engine->parts[index];
  entry->rows = (GmmBand){0, engine->rows};
  entry->columns = (GmmBand){0, engine->columns};
  GmmBand *cut = settings->partition == GMM_PARTITION_OUTPUTS ? &entry->rows : &entry->columns;
  *cut = gmm_band(cut->count, devices->count, index);

  GmmPartSpec spec = {.operation = operation,
                      .type = engine->type,
                      .half = engine->use.half,
                      .resident = settings->resident,
                      .rows = entry->rows.count,
                      .columns = entry->columns.count,
                      .slices = settings->slices,
                      .sharers = count_parts_on(devices, device)};
  if (settings->memory_limit > 0)
    spec.memory_limit = MAX(1, settings->memory_limit / MAX(1, spec.sharers));
  entry->part = settings->backend->open(device, &spec, error);
  if (!entry->part)
    return FALSE;
  engine->n_parts++;
  engine->use.does_not_fit |= entry->part->streamed_bytes > 0;
  return gmm_feature_set_check(&engine->use, error);
}

static void keep_values(GmmMatrixVersion *version, const GmmBlock *block) {
  if (block->owner && (block->type == GMM_FLOAT32 || block->type == GMM_FLOAT64) &&
      block->rows * block->columns <= GMM_KEPT_VALUES) {
    version->values = *block;
    gmm_array_ref(block->owner);
  }
}

static gboolean load_matrix(GmmEngine *engine, GmmMatrixVersion *version, const GmmMatrix *matrix,
                            GError **error) {
  GmmBlock whole = matrix->block;
  keep_values(version, &whole);
  g_auto(GmmHalfMatrix) half = {0};
  if (engine->use.half && whole.type != GMM_FLOAT16) {
    if (!gmm_half_matrix_init(&half, &whole, error))
      return FALSE;
    whole = gmm_block_of_array(half.values);
    version->scales = g_steal_pointer(&half.scales);
    version->rounding_error = half.rounding_error;
  }
  gboolean loaded = TRUE;
  g_mutex_lock(&engine->setup);
  for (guint i = 0; i < engine->n_parts && loaded; i++) {
    const GmmEnginePart *entry = &engine->parts[i];
    GmmBlock rows = gmm_block_rows(&whole, entry->rows.first, entry->rows.count);
    GmmBlock block = gmm_block_columns(&rows, entry->columns.first, entry->columns.count);
    loaded = engine->settings.backend->load(entry->part, version->slot, &block, error);
  }
  g_mutex_unlock(&engine->setup);
  return loaded;
}

static gboolean set_bias(GmmMatrixVersion *version, GmmArray *bias, GError **error) {
  if (!bias)
    return TRUE;
  if (gmm_type_is_complex(bias->type)) {
    version->complex_bias = gmm_array_ref(bias);
    return TRUE;
  }
  version->real_bias = gmm_array_ref(bias);
  GmmType type = gmm_working_type(gmm_type_precision(bias->type), TRUE);
  version->complex_bias = gmm_array_new(type, &bias->shape, error);
  if (version->complex_bias)
    gmm_convert(type, version->complex_bias->data, bias->type, bias->data, version->engine->rows,
                FALSE);
  return version->complex_bias != NULL;
}

void gmm_matrix_version_free(GmmMatrixVersion *version) {
  g_clear_pointer(&version->values.owner, gmm_array_unref);
  g_clear_pointer(&version->scales, gmm_array_unref);
  g_clear_pointer(&version->real_bias, gmm_array_unref);
  g_clear_pointer(&version->complex_bias, gmm_array_unref);
  g_free(version);
}

static GmmMatrixVersion *new_version(GmmEngine *engine, guint slot, const GmmMatrix *matrix,
                                     GmmArray *bias, GError **error) {
  GmmMatrixVersion *version = g_new0(GmmMatrixVersion, 1);
  version->engine = engine;
  version->slot = slot;
  if (set_bias(version, bias, error) && (!matrix || load_matrix(engine, version, matrix, error)))
    return version;
  gmm_matrix_version_free(version);
  return NULL;
}

static gboolean settle(GmmEngine *engine, const GmmMatrix *matrix, GError **error) {
  GmmEngineSettings *settings = &engine->settings;
  settings->slices = MAX(1, settings->slices);
  engine->vector_length = engine->columns / settings->slices;
  if (!gmm_partition_settle(&settings->partition, engine->rows, engine->columns,
                            settings->devices.count, error))
    return FALSE;
  engine->use =
      (GmmFeatureSet){.resident = settings->resident,
                      .fuse = settings->fuse,
                      .slices = settings->slices > 1,
                      .half = settings->precision == GMM_PRECISION_HALF,
                      .is_double = gmm_type_precision(engine->type) == GMM_PRECISION_DOUBLE,
                      .batch = settings->batch > 1,
                      .solve = matrix->operation != GMM_PRODUCT,
                      .complex_values = matrix->is_complex,
                      .by_inputs = settings->partition == GMM_PARTITION_INPUTS,
                      .several_parts = settings->devices.count > 1,
                      .mpi = settings->backend->remote};
  if (!gmm_feature_set_check(&engine->use, error))
    return FALSE;
  return engine->columns % settings->slices == 0 ||
         gmm_fail(error, GMM_ERROR_SETTINGS, "its %zu inputs do not make %u equal slices",
                  engine->columns, settings->slices);
}

GmmEngine *gmm_engine_open(const GmmEngineSettings *settings, const GmmMatrix *matrix,
                           GError **error) {
  g_autoptr(GmmEngine) engine = g_new0(GmmEngine, 1);
  g_mutex_init(&engine->starting);
  g_mutex_init(&engine->setup);
  engine->settings = *settings;
  engine->type = matrix->block.type == GMM_FLOAT16 ? GMM_FLOAT32 : matrix->block.type;
  engine->rows = matrix->block.rows;
  engine->columns = matrix->block.columns;
  gboolean ready = settle(engine, matrix, error);
  while (ready && engine->n_parts < settings->devices.count)
    ready = open_part(engine, matrix->operation, error);
  return ready ? g_steal_pointer(&engine) : NULL;
}

gboolean gmm_engine_load(GmmEngine *engine, const GmmMatrix *matrix, GmmArray *bias,
                         GError **error) {
  engine->version = new_version(engine, 0, matrix, bias, error);
  return engine->version != NULL;
}

static void claim_workers(GmmEngineSettings *settings, const GmmBlock *block) {
  GmmDevices *devices = &settings->devices;
  guint most = gmm_partition_most_parts(settings->partition, block->rows, block->columns);
  for (; devices->count < MIN((guint)devices->unclaimed, most); devices->count++)
    devices->ids[devices->count] = (int)devices->count;
}

GmmEngine *gmm_engine_new(GmmEngineSettings *settings, const GmmMatrix *matrix, GmmArray *bias,
                          GError **error) {
  if (settings->backend->remote && matrix->operation == GMM_PRODUCT)
    claim_workers(settings, &matrix->block);
  g_autoptr(GmmEngine) engine = gmm_engine_open(settings, matrix, error);
  if (engine && gmm_engine_load(engine, matrix, bias, error))
    return g_steal_pointer(&engine);
  g_prefix_error(error, "%s: ", matrix->name);
  return NULL;
}

gboolean gmm_engine_is_unresponsive(const GmmEngine *engine) {
  gboolean unresponsive = FALSE;
  for (guint i = 0; i < engine->n_parts; i++)
    unresponsive |= engine->parts[i].part->unresponsive;
  return unresponsive;
}

void gmm_engine_free(GmmEngine *engine) {
  /* Freeing waits for the device, so all that an unresponsive one may touch is abandoned. */
  gboolean abandon = gmm_engine_is_unresponsive(engine);
  for (guint i = 0; i < engine->n_parts && (!abandon || engine->use.mpi); i++)
    engine->settings.backend->close(engine->parts[i].part);
  if (abandon)
    engine->work.memory = NULL;
  gmm_engine_clear_workspace(engine);
  g_clear_pointer(&engine->version, gmm_matrix_version_free);
  g_clear_pointer(&engine->memory, gmm_array_unref);
  g_mutex_clear(&engine->starting);
  g_mutex_clear(&engine->setup);
  g_free(engine);
}

void gmm_engine_watch(GmmEngine *engine, const GmmErrorCallback *on_error) {
  if (engine->settings.backend->set_error_callback)
    engine->settings.backend->set_error_callback(engine->parts[0].part, on_error);
}

guint64 gmm_engine_streamed_bytes(const GmmEngine *engine) {
  guint64 bytes = 0;
  for (guint i = 0; i < engine->n_parts; i++)
    bytes += engine->parts[i].part->streamed_bytes;
  return bytes;
}

GmmMatrixVersion *gmm_engine_version(GmmEngine *engine) {
  return engine->version;
}

const char *gmm_matrix_version_runner(const GmmMatrixVersion *version) {
  const char *runner = version->engine->parts[0].part->runners[version->slot];
  return runner ? runner : "none";
}

double gmm_matrix_version_rounding_error(const GmmMatrixVersion *version) {
  return version->rounding_error;
}

/* Whether `memory-limit` covers a second copy of every part. */
static gboolean has_room_for_two(const GmmEngine *engine) {
  const GmmEngineSettings *settings = &engine->settings;
  gsize size = gmm_type_size(engine->use.half ? GMM_FLOAT16 : engine->type);
  for (guint i = 0;
       i < engine->n_parts && settings->memory_limit > 0 && settings->backend->new_pinned; i++) {
    const GmmEnginePart *entry = &engine->parts[i];
    guint sharers = count_parts_on(&settings->devices, settings->devices.ids[i]);
    if (GMM_SLOTS * entry->rows.count * entry->columns.count * size * sharers >
        settings->memory_limit)
      return FALSE;
  }
  return TRUE;
}

gboolean gmm_engine_check_update(const GmmEngine *engine, const GmmMatrixVersion *base,
                                 gboolean new_matrix, const GmmArray *bias, GError **error) {
  GmmFeatureSet use = engine->use;
  use.swap = new_matrix;
  if (!gmm_feature_set_check(&use, error))
    return FALSE;
  if (new_matrix && !has_room_for_two(engine))
    return gmm_fail(
        error, GMM_ERROR_MEMORY,
        "memory-limit leaves no room for the second copy of the matrix that a swap needs");
  if (bias && gmm_type_is_complex(bias->type) && !use.complex_values &&
      !gmm_matrix_version_has_complex_bias(base))
    return gmm_fail(error, GMM_ERROR_SETTINGS, "the bias cannot become complex while playing");
  return TRUE;
}

GmmMatrixVersion *gmm_engine_update(GmmEngine *engine, const GmmMatrixVersion *base,
                                    const GmmMatrix *matrix, GmmArray *bias, GError **error) {
  GmmMatrixVersion *version =
      new_version(engine, matrix ? 1 - base->slot : base->slot, matrix, bias, error);
  if (version && !matrix) {
    version->scales = base->scales ? gmm_array_ref(base->scales) : NULL;
    version->rounding_error = base->rounding_error;
    keep_values(version, &base->values);
  }
  return version;
}

void gmm_engine_use(GmmEngine *engine, GmmMatrixVersion *version) {
  engine->version = version;
}
