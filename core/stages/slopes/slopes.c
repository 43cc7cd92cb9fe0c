#include "core/stages/slopes/slopes.h"

#include "core/base/error.h"
#include "core/base/vectorise.h"
#include "core/stages/slopes/pyramid.h"
#include "core/stages/slopes/shack-hartmann.h"

#include <float.h>

#define CHUNK 2048
#define LANES 32
/* A device gives each subaperture to one warp, which would take long over a larger one. */
#define LARGEST_ON_DEVICE 64

typedef struct {
  GmmSensor *sensor;
  GmmArray *reference;
  guint32 *needed; /* as GmmFrontDescription has it */
  GmmSensorKind kind;
  GmmPyramidDivisor divisor;
  GmmSlopesLayout layout;
  GmmThresholdOf threshold_of;
  gboolean zeroes;
  gsize pixels;
} Tables;

static void free_tables(gpointer data) {
  Tables *tables = data;
  if (tables->sensor)
    tables->sensor->free(tables->sensor);
  g_clear_pointer(&tables->reference, gmm_array_unref);
  g_free(tables->needed);
  g_free(tables);
}

static gboolean make_reference(Tables *tables, const GmmOperand *reference, GError **error) {
  gsize count = 2 * tables->sensor->points;
  gsize given = reference->array ? gmm_shape_count(&reference->array->shape) : count;
  if (given != count)
    return gmm_fail(error, GMM_ERROR_FRAME,
                    "there are %zu slopes but %s has %zu values; take the reference again with "
                    "this geometry",
                    count, reference->name, given);
  if (reference->array) {
    /* A column of x beside a column of y is read row by row, which only xyxy means. */
    GmmShape shape = gmm_shape_squeeze(&reference->array->shape);
    gboolean in_pairs = shape.rank == 2 && shape.axes[1] == 2 && shape.axes[0] != 2;
    gboolean in_blocks = shape.rank == 2 && shape.axes[0] == 2 && shape.axes[1] != 2;
    if (tables->layout == GMM_LAYOUT_XYXY ? in_blocks : in_pairs)
      return gmm_fail(error, GMM_ERROR_FRAME,
                      "%s has %zu×%zu values, which row by row is not the slopes' layout; "
                      "transpose it, or save it as a vector",
                      reference->name, shape.axes[0], shape.axes[1]);
  }
  tables->reference = gmm_floats_of(reference, count, error);
  return tables->reference != NULL;
}

static guint32 *list_needed(const GmmSensor *sensor) {
  guint32 *needed = g_new(guint32, sensor->points);
  gsize places = sensor->places->len / sensor->points;
  gsize reach = (sensor->size - 1) * sensor->width + sensor->size;
  gsize end = 0;
  for (gsize i = 0; i < sensor->places->len; i++) {
    end = MAX(end, g_array_index(sensor->places, guint32, i) + reach);
    needed[i / places] = (guint32)end;
  }
  return needed;
}

static void warn_of_other_sensor(const GmmSlopesSettings *settings, GPtrArray *warnings) {
  gboolean is_pyramid = settings->sensor == GMM_SENSOR_PYRAMID;
  const GmmOperand *unused[] = {is_pyramid ? &settings->valid : &settings->pupils,
                                &settings->corners, &settings->weights};
  for (gsize i = 0; i < (is_pyramid ? G_N_ELEMENTS(unused) : 1); i++) {
    if (unused[i]->array)
      g_ptr_array_add(warnings,
                      g_strdup_printf("%s is not used, since it is for sensor=%s", unused[i]->name,
                                      is_pyramid ? "shack-hartmann" : "pyramid"));
  }
}

static gpointer new_tables(gconstpointer data, const GmmShape *frame, GmmShape *output,
                           GPtrArray *warnings, GError **error) {
  const GmmSlopesSettings *settings = data;
  Tables *tables = g_new(Tables, 1);
  *tables = (Tables){.kind = settings->sensor,
                     .divisor = settings->divisor,
                     .layout = settings->layout,
                     .threshold_of = settings->threshold_of,
                     .zeroes = settings->zeroes,
                     .pixels = gmm_shape_count(frame)};
  GmmShape image = frame->rank > 2 ? gmm_shape_squeeze(frame) : *frame;
  tables->sensor = settings->sensor == GMM_SENSOR_PYRAMID
                       ? gmm_pyramid_new(settings, &image, warnings, error)
                       : gmm_shack_hartmann_new(settings, &image, warnings, error);
  if (!tables->sensor || !make_reference(tables, &settings->reference, error)) {
    free_tables(tables);
    return NULL;
  }
  tables->needed = list_needed(tables->sensor);
  warn_of_other_sensor(settings, warnings);
  *output = (GmmShape){1, {2 * tables->sensor->points}};
  return tables;
}

GMM_VECTORISED static float brightest_pixel(const GmmValues *frame, gsize pixels) {
  float peaks[LANES];
  for (gsize lane = 0; lane < LANES; lane++)
    peaks[lane] = -FLT_MAX;
  for (gsize first = 0; first < pixels; first += CHUNK) {
    _Alignas(64) float values[CHUNK];
    gsize count = MIN(CHUNK, pixels - first);
    gmm_values_read(frame, first, count, GMM_FLOAT32, values);
    for (; count % LANES > 0; count++)
      values[count] = -FLT_MAX;
    for (gsize i = 0; i < count; i += LANES) {
      for (gsize lane = 0; lane < LANES; lane++)
        peaks[lane] = gmm_brighter(values[i + lane], peaks[lane]);
    }
  }
  for (gsize lane = 1; lane < LANES; lane++)
    peaks[0] = gmm_brighter(peaks[lane], peaks[0]);
  return peaks[0];
}

static GmmReading new_reading(const GmmSlopes *self) {
  const Tables *tables = self->stage.tables;
  gsize points = tables->sensor->points;
  gboolean in_pairs = tables->layout == GMM_LAYOUT_XYXY;
  return (GmmReading){.threshold = (float)self->threshold,
                      .scale = (float)self->scale,
                      .min_flux = (float)self->min_flux,
                      .zeroes = tables->zeroes,
                      .relative = tables->threshold_of == GMM_OF_SUBAPERTURE,
                      .x = tables->layout == GMM_LAYOUT_YYXX ? points : 0,
                      .y = tables->layout == GMM_LAYOUT_XXYY ? points : (gsize)in_pairs,
                      .step = in_pairs ? 2 : 1,
                      .reference = tables->reference->data};
}

static void read_pixels(GmmSlopes *self, const GmmValues *frame, gsize available, float *output) {
  const Tables *tables = self->stage.tables;
  GmmReading *reading = &self->reading;
  if (self->stage.progress.blocks == 0)
    *reading = new_reading(self);
  if (reading->ready == tables->sensor->points)
    return;
  if (tables->threshold_of == GMM_OF_FRAME) {
    if (available < tables->pixels)
      return;
    reading->threshold =
        gmm_part_of_peak(reading->threshold, brightest_pixel(frame, tables->pixels));
  }
  tables->sensor->read(tables->sensor, reading, frame, available, output);
}

static void advance(GmmStage *stage, const GmmValues *frame, gsize available, float *output) {
  GmmSlopes *self = (GmmSlopes *)stage;
  read_pixels(self, frame, available, output);
  stage->progress = (GmmProgress){.blocks = self->reading.step == 1 ? 2 : 1,
                                  .ready = self->reading.ready * self->reading.step};
}

static gboolean process(GmmStage *stage, const GmmValues *frame, float *output) {
  GmmSlopes *self = (GmmSlopes *)stage;
  const Tables *tables = stage->tables;
  const GmmReading *reading = &self->reading;
  gsize points = tables->sensor->points;
  if (frame)
    read_pixels(self, frame, tables->pixels, output);
  gboolean finite = frame && reading->carries >> 31 == 0;
  self->flux = finite ? reading->flux / (double)points : NAN;
  if (finite && reading->dark > 0)
    self->dark += reading->dark;
  if (G_LIKELY(finite && reading->dark < points))
    return TRUE;
  self->gaps++;
  memset(output, 0, 2 * points * sizeof(float));
  return FALSE;
}

/* On a device */

static gboolean describe(const GmmStage *stage, GmmFrontDescription *description) {
  const Tables *tables = stage->tables;
  const GmmSensor *sensor = tables->sensor;
  GmmReading reading = new_reading((const GmmSlopes *)stage);
  GmmFront *front = &description->front;
  front->guess = 1;
  front->has_sensor = TRUE;
  front->sensor = tables->kind;
  front->points = (guint32)sensor->points;
  front->x = (guint32)reading.x;
  front->y = (guint32)reading.y;
  front->step = (guint32)reading.step;
  front->threshold_of = tables->threshold_of;
  front->zeroes = reading.zeroes;
  front->threshold = reading.threshold;
  front->scale = reading.scale;
  front->min_flux = reading.min_flux;
  front->width = (guint32)sensor->width;
  front->size = (guint32)sensor->size;
  front->weighting = sensor->weighting;
  front->divisor = tables->divisor;
  description->tables[GMM_TABLE_WEIGHTS] = gmm_stage_source(stage, sensor->weights);
  description->tables[GMM_TABLE_PLACES] =
      (GmmFrontSource){sensor->places->data, sensor->places->len, stage->swaps};
  description->tables[GMM_TABLE_SLOPES] = gmm_stage_source(stage, tables->reference);
  description->needed = tables->needed;
  description->needs_whole_frame |=
      tables->threshold_of == GMM_OF_FRAME ||
      (tables->kind == GMM_SENSOR_PYRAMID && tables->divisor != GMM_BY_LOCAL);
  return sensor->size <= LARGEST_ON_DEVICE;
}

static gboolean conclude(GmmStage *stage, const GmmFrontSummary *summary) {
  GmmSlopes *self = (GmmSlopes *)stage;
  gsize points = ((const Tables *)stage->tables)->sensor->points;
  if (!isfinite(summary->point_flux) || summary->dark == points)
    return FALSE;
  self->flux = summary->point_flux / (double)points;
  if (summary->dark > 0)
    self->dark += summary->dark;
  return TRUE;
}

static const GmmFrontStageType on_device = {
    .is_sensor = TRUE, .describe = describe, .conclude = conclude};

static const GmmStageCount counts[] = {{"gaps", offsetof(GmmSlopes, gaps), FALSE},
                                       {"dark", offsetof(GmmSlopes, dark), FALSE},
                                       {"flux", offsetof(GmmSlopes, flux), TRUE},
                                       {0}};

const GmmStageType gmm_slopes_stage = {.size = sizeof(GmmSlopes),
                                       .settings_size = sizeof(GmmSlopesSettings),
                                       .counts = counts,
                                       .new_tables = new_tables,
                                       .free_tables = free_tables,
                                       .process = process,
                                       .advance = advance,
                                       .front = &on_device};
