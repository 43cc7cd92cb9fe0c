#include "core/engine/fused.h"

#include "core/array/convert.h"
#include "core/base/spin.h"
#include "core/base/vectorise.h"
#include "core/engine/engine-private.h"

#include <string.h>

/* Values that are converted at a time. */
#define CHUNK 1024

typedef struct {
  GmmEngine *engine;
  GmmEpilogue epilogue; /* the engine's, for sums that are whole */
  GmmPendingFeedback feedback;
  float *results;
  gboolean awaited; /* it is started, and not yet waited for */
} Product;

struct GmmFused {
  const GmmFusedBackend *backend;
  GmmFusedParts *parts;
  Product products[2];
  GmmRequest request; /* the latest */
  GmmBand usual[GMM_RUNS];
  gboolean expected; /* it is a frame's last, and untouched */
  gboolean has_forecast;
  gboolean has_earlier; /* the table is not all zeros */
  gboolean failed;      /* the device may still be at work, and gets no more */
  gboolean must_start;  /* a sensor has had pixels of the request */
  gboolean summary_awaited;
  GmmFrontSummary summary; /* of the frame so far */
  float ratio;
  GmmForecast forecast;
  float *sums; /* of the first product's latest request */
};

const char *gmm_fused_objection(const GmmEngine *engine, const GmmEngine *first) {
  if (!engine->settings.backend->fused)
    return "its back end cannot fuse";
  if (engine->n_parts > 1)
    return "its matrix is cut into several parts";
  if (first && (first->settings.backend != engine->settings.backend ||
                first->settings.devices.ids[0] != engine->settings.devices.ids[0]))
    return "it is on another device than the first product";
  return NULL;
}

gboolean gmm_fused_takes_front(const GmmEngine *engine, GmmFrontSize front, guint slices) {
  const GmmFrontBackend *backend = engine->settings.backend->fused->front;
  return backend && front.pixels > 0 &&
         (front.points == 0 || front.pixels / slices >= backend->least_sensor_pixels);
}

GmmFused *gmm_fused_new(GmmEngine *first, GmmEngine *second, GmmFrontSize front, GError **error) {
  const GmmFusedBackend *backend = first->settings.backend->fused;
  GmmFusedParts *parts =
      backend->open(first->parts[0].part, second ? second->parts[0].part : NULL, front, error);
  if (!parts)
    return NULL;
  GmmFused *self = g_new0(GmmFused, 1);
  self->backend = backend;
  self->parts = parts;
  self->forecast = (GmmForecast){parts->handover, g_new0(float, first->rows), first->rows};
  self->sums = g_new0(float, first->rows);
  GmmEngine *engines[] = {first, second};
  for (guint i = 0; i < 2 && engines[i]; i++) {
    self->products[i] = (Product){.engine = engines[i],
                                  .epilogue = engines[i]->finish,
                                  .results = (float *)engines[i]->work.results};
    self->products[i].epilogue.slices = 1;
  }
  return self;
}

void gmm_fused_free(GmmFused *self) {
  gmm_fused_end(self, NULL);
  self->backend->close(self->parts);
  g_free(self->forecast.size);
  g_free(self->sums);
  g_free(self);
}

static gboolean check(GmmFused *self, gboolean done) {
  if (G_LIKELY(done))
    return TRUE;
  self->failed = TRUE;
  self->products[0].awaited = self->products[1].awaited = self->summary_awaited = FALSE;
  return FALSE;
}

static gint64 deadline_of(const GmmFused *self, guint product) {
  return gmm_engine_deadline(self->products[product].engine);
}

static gboolean add_summary(GmmFused *self, GError **error) {
  if (!self->summary_awaited)
    return TRUE;
  self->summary_awaited = FALSE;
  GmmFrontSummary part;
  if (!check(self, self->backend->front->wait_for_summary(self->parts, &part, deadline_of(self, 0),
                                                          error)))
    return FALSE;
  self->summary.pixel_flux += part.pixel_flux;
  self->summary.point_flux += part.point_flux;
  self->summary.dark += part.dark;
  return TRUE;
}

static gboolean await(GmmFused *self, guint index, float *y, GError **error) {
  self->products[index].awaited = FALSE;
  return add_summary(self, error) &&
         check(self, self->backend->wait(self->parts, index, y, deadline_of(self, index), error));
}

/* Lets a started request end whose results are not wanted. */
static gboolean drain(GmmFused *self, GError **error) {
  if (G_UNLIKELY(self->must_start))
    gmm_fused_start(self, 1);
  for (guint i = 0; i < 2; i++) {
    if (G_UNLIKELY(self->products[i].awaited) && !await(self, i, NULL, error))
      return FALSE;
  }
  return TRUE;
}

void gmm_fused_set_busy(GmmFused *self, gboolean busy) {
  if (self->backend->set_busy)
    self->backend->set_busy(self->parts, busy);
}

static void remember_outputs(GmmFused *self) {
  for (guint i = 0; i < 2; i++) {
    if (self->products[i].feedback.frames > 0)
      gmm_epilogue_remember(&self->products[i].epilogue, &self->products[i].feedback);
  }
}

gboolean gmm_fused_end(GmmFused *self, GError **error) {
  gboolean drained = drain(self, error);
  gmm_fused_set_busy(self, FALSE);
  remember_outputs(self);
  self->summary = (GmmFrontSummary){0};
  if (self->has_earlier && !self->failed) {
    memset(self->parts->handover.earlier, 0, self->forecast.count * sizeof(float));
    self->has_earlier = self->expected = FALSE;
  }
  return drained;
}

static guint slot_of(const GmmFused *self, guint product) {
  const GmmEngine *engine = self->products[product].engine;
  return engine ? engine->version->slot : 0;
}

static void announce(GmmFused *self, GmmRequest request, const GmmColumns *columns) {
  memcpy(request.runs, columns->runs, sizeof request.runs);
  request.from_pixels = columns->part != NULL;
  if (columns->part)
    request.part = *columns->part;
  for (guint i = 0; i < 2; i++)
    request.slots[i] = slot_of(self, i);
  self->request = request;
  self->expected = self->has_forecast = FALSE;
  self->backend->announce(self->parts, &request);
}

void gmm_fused_announce_part(GmmFused *self, const GmmColumns *columns) {
  announce(self, (GmmRequest){0}, columns);
}

const GmmForecast *gmm_fused_forecast(GmmFused *self, GmmAlphaBeta gains) {
  const Product *first = &self->products[0];
  GmmEpilogueParams params = gmm_engine_params(first->engine, gains, 0);
  gmm_forecast_begin(&self->forecast, &first->epilogue, &params);
  self->has_forecast = TRUE;
  return &self->forecast;
}

void gmm_fused_announce_last(GmmFused *self, const GmmColumns *columns, gboolean recurs) {
  const GmmBand *runs = columns->runs;
  if (recurs)
    memcpy(self->usual, runs, sizeof self->usual);
  announce(self,
           (GmmRequest){.recurs = memcmp(self->usual, runs, sizeof self->usual) == 0,
                        .hands_over = self->has_forecast},
           columns);
  self->expected = TRUE;
}

/* Equal numbers with other bits only cost a new announcement. */
static gboolean is_same_part(const GmmFrontPart *a, const GmmFrontPart *b) {
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
  return memcmp(a, b, sizeof *a) == 0;
}

gboolean gmm_fused_expects(const GmmFused *self, const GmmColumns *columns) {
  const GmmRequest *request = &self->request;
  return self->expected && request->slots[0] == slot_of(self, 0) &&
         memcmp(request->runs, columns->runs, sizeof request->runs) == 0 &&
         request->from_pixels == (columns->part != NULL) &&
         (!columns->part || is_same_part(&request->part, columns->part));
}

/* What the first product's sums meet. The device has read the tables since they were written. */
static void fetch_tables(const GmmFused *self) {
  gmm_fetch_from_afar(self->parts->handover.earlier, 0,
                      (self->products[1].engine ? GMM_HANDOVER_TABLES : 2) * self->forecast.count *
                          sizeof(float));
}

static gboolean are_floats(const GmmValues *values) {
  return gmm_values_are_plain(values, GMM_FLOAT32) && (guintptr)values->data % sizeof(float) == 0;
}

void gmm_fused_send(GmmFused *self, GmmBand columns, const GmmValues *values, gsize first) {
  self->expected = FALSE;
  if (are_floats(values)) {
    self->backend->send(self->parts, columns, (const float *)values->data + first);
    return;
  }
  for (gsize done = 0; done < columns.count; done += CHUNK) {
    _Alignas(64) float x[CHUNK];
    GmmBand piece = {columns.first + done, MIN(CHUNK, columns.count - done)};
    gmm_values_read(values, first + done, piece.count, GMM_FLOAT32, x);
    self->backend->send(self->parts, piece, x);
  }
}

static gboolean has_sensor(const GmmFused *self) {
  return self->request.from_pixels && self->request.part.front.has_sensor;
}

gboolean gmm_fused_send_pixels(GmmFused *self, gsize first, const GmmValues *values) {
  self->expected = FALSE;
  self->must_start = has_sensor(self);
  return self->backend->front->send_pixels(self->parts, first, values);
}

const float *gmm_fused_slopes(const GmmFused *self) {
  return self->parts->slopes;
}

const void *gmm_fused_pixels(const GmmFused *self) {
  return self->parts->frame;
}

const GmmFrontSummary *gmm_fused_take_summary(GmmFused *self, GError **error) {
  if (self->summary_awaited) {
    fetch_tables(self);
    gmm_reclaim(self->products[0].results, self->forecast.count * sizeof(float));
  }
  return add_summary(self, error) ? &self->summary : NULL;
}

gboolean gmm_fused_load_table(GmmFused *self, GmmFrontTable table, GmmBand piece, const void *words,
                              GError **error) {
  self->expected = FALSE;
  return check(self, self->backend->front->load_table(self->parts, table, piece, words,
                                                      deadline_of(self, 0), error));
}

void gmm_fused_start(GmmFused *self, float ratio) {
  self->backend->start(self->parts, ratio);
  self->ratio = ratio;
  self->expected = self->must_start = FALSE;
  self->summary_awaited = has_sensor(self);
  self->products[self->request.product].awaited = TRUE;
  self->products[1].awaited |= self->request.hands_over;
}

GMM_VECTORISED static void add_to(float *restrict totals, const float *restrict sums, gsize rows) {
  for (gsize i = 0; i < rows; i++)
    totals[i] += sums[i];
}

gboolean gmm_fused_add_part(GmmFused *self, GError **error) {
  if (!self->products[0].awaited)
    return TRUE;
  if (!await(self, 0, self->sums, error))
    return FALSE;
  add_to(self->parts->handover.earlier, self->sums, self->forecast.count);
  self->has_earlier = TRUE;
  return TRUE;
}

gboolean gmm_fused_start_part(GmmFused *self, GError **error) {
  gmm_fused_start(self, 1);
  return self->backend->works_alone || gmm_fused_add_part(self, error);
}

/* A request for all of a product's columns. */
static gboolean multiply(GmmFused *self, guint product, const GmmValues *x, float *y,
                         GError **error) {
  GmmColumns all = {.runs = {{0, x->count}}};
  announce(self, (GmmRequest){.product = product}, &all);
  gmm_fused_send(self, all.runs[0], x, 0);
  gmm_fused_start(self, 1);
  return await(self, product, y, error);
}

gboolean gmm_fused_set_reference(GmmFused *self, const float *reference, GError **error) {
  GmmValues x = gmm_values_of(GMM_FLOAT32, reference, self->products[0].engine->columns);
  gsize rows = self->forecast.count;
  if (!multiply(self, 0, &x, self->sums, error))
    return FALSE;
  gboolean finite = gmm_find_not_finite(GMM_FLOAT32, self->sums, rows) == rows;
  for (gsize i = 0; i < rows; i++)
    self->parts->handover.reference[i] = finite ? self->sums[i] : 0;
  return finite;
}

GMM_VECTORISED static void add_up(float *restrict y, const float *restrict sums, GmmHandover with,
                                  float ratio, gsize rows) {
  for (gsize i = 0; i < rows; i++)
    y[i] = gmm_handover_total(sums[i], with.earlier[i], with.reference[i], ratio);
}

static void finish(Product *product, GmmAlphaBeta gains, float *output) {
  GmmEpilogueParams params = gmm_engine_params(product->engine, gains, 0);
  gmm_epilogue(&product->epilogue, &product->feedback, &params, product->results, 1, output);
}

gboolean gmm_fused_take_first(GmmFused *self, GmmAlphaBeta gains, float *output, GError **error) {
  if (!has_sensor(self))
    fetch_tables(self);
  if (!await(self, 0, self->sums, error))
    return FALSE;
  add_up(self->products[0].results, self->sums, self->parts->handover, self->ratio,
         self->forecast.count);
  finish(&self->products[0], gains, output);
  return TRUE;
}

gboolean gmm_fused_take_second(GmmFused *self, const GmmValues *input, GmmAlphaBeta gains,
                               float *output, gboolean *ran_ahead, GError **error) {
  Product *second = &self->products[1];
  if (G_UNLIKELY(second->feedback.frames > 0))
    remember_outputs(self);
  *ran_ahead = second->awaited && !self->products[0].awaited &&
               self->request.slots[1] == slot_of(self, 1) && are_floats(input) &&
               gmm_forecast_holds(&self->forecast, self->sums, self->ratio, input->data);
  if (*ran_ahead ? !await(self, 1, second->results, error)
                 : !drain(self, error) || !multiply(self, 1, input, second->results, error))
    return FALSE;
  finish(second, gains, output);
  return TRUE;
}
