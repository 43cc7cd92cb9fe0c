#include "core/stages/chain.h"

#include "core/stages/device-front.h"

#include <string.h>

/* Values that go through the front at a time: few enough for the device to start soon, and for each
 * stage to find them in the first cache. */
#define PIECE 2048

/* The versions of a normalising stage and of the matrix that a product with the reference is for.
 */
typedef struct {
  guint64 stage, matrix;
} Generations;

struct GmmChain {
  GmmChainLink *links;
  guint count, first;
  GmmFused *fused;
  gsize columns;
  GmmLinearStep step; /* for the middle to describe itself in */
  Generations referenced;
  gboolean has_reference;
  gboolean in_slices;
  GmmDeviceFront *device; /* NULL if the front is always the host's work */

  /* The frame in hand. The product's input is `blocks` equal runs, with `sent` of each sent. */
  gsize arrived;
  guint blocks;
  gsize sent;
  gboolean announced, started; /* its last request */
  gboolean diverged;
  gboolean from_pixels;     /* the device does its front */
  const GmmFrontPart *part; /* then the latest that is announced, or NULL */
  gsize pixels_sent;
};

static GmmProduct *product_at(const GmmChain *self, guint index) {
  return (GmmProduct *)self->links[index].stage;
}

static GmmAlphaBeta gains_of(const GmmProduct *product) {
  return (GmmAlphaBeta){product->alpha, product->beta};
}

static gboolean has_second(const GmmChain *self) {
  return self->first + 1 < self->count;
}

/* The last stage of the front, if it normalises. */
static GmmStage *normalising_stage(const GmmChain *self) {
  GmmStage *stage = self->first > 0 ? self->links[self->first - 1].stage : NULL;
  return stage && stage->tables && stage->type->reference && stage->type->reference(stage) ? stage
                                                                                           : NULL;
}

GmmChain *gmm_chain_new(GmmChainLink *links, guint count, guint first, guint slices,
                        GError **error) {
  GmmChain chain = {
      .links = links, .count = count, .first = first, .in_slices = slices > 1, .blocks = 1};
  GmmEngine *engine = product_at(&chain, first)->engine;
  GmmFrontSize front = gmm_device_front_size(links, first);
  if (!gmm_fused_takes_front(engine, front, slices))
    front = (GmmFrontSize){0};
  chain.fused = gmm_fused_new(
      engine, has_second(&chain) ? product_at(&chain, count - 1)->engine : NULL, front, error);
  if (!chain.fused)
    return NULL;
  if (front.pixels > 0)
    chain.device = gmm_device_front_new(links, first, slices, chain.fused);
  chain.columns = links[first].inputs;
  gsize modes = links[first].outputs;
  float *tables = g_new0(float, 3 * modes);
  chain.step = (GmmLinearStep){tables, tables + modes, tables + 2 * modes};
  return g_memdup2(&chain, sizeof chain);
}

static void forget_progress(GmmChain *self, guint from) {
  for (guint i = from; i < self->first; i++)
    self->links[i].stage->progress = (GmmProgress){0};
}

void gmm_chain_free(GmmChain *self) {
  forget_progress(self, 0);
  gmm_fused_free(self->fused);
  g_free(self->device);
  g_free(self->step.scale);
  g_free(self);
}

/* The reference */

static Generations generations_now(const GmmChain *self, const GmmStage *stage) {
  /* From 1, so that a new chain's zeros match nothing. */
  return (Generations){stage->swaps + 1, self->links[self->first].stage->swaps};
}

static gboolean knows_reference(const GmmChain *self, const GmmStage *stage) {
  Generations now = generations_now(self, stage);
  return now.stage == self->referenced.stage && now.matrix == self->referenced.matrix;
}

static gboolean update_reference(GmmChain *self, GError **error) {
  GmmStage *stage = normalising_stage(self);
  if (G_LIKELY(!stage || knows_reference(self, stage)))
    return TRUE;
  self->referenced = generations_now(self, stage);
  self->has_reference = gmm_fused_set_reference(self->fused, stage->type->reference(stage), error);
  return !*error;
}

/* Requests */

/* The columns from `from` up to `to` in each block. Runs that touch are one. */
static GmmColumns find_columns(const GmmChain *self, guint blocks, gsize from, gsize to) {
  gsize length = self->columns / blocks;
  if (blocks > 1 && to - from < length)
    return (GmmColumns){.runs = {{from, to - from}, {length + from, to - from}}};
  return (GmmColumns){.runs = {{from, (to - from) * blocks}}};
}

static void forecast(GmmChain *self) {
  if (!has_second(self))
    return;
  for (guint i = self->first + 1; i + 1 < self->count; i++) {
    if (!self->links[i].stage->tables)
      return;
  }
  const GmmForecast *ahead =
      gmm_fused_forecast(self->fused, gains_of(product_at(self, self->first)));
  for (guint i = self->first + 1; i + 1 < self->count; i++) {
    GmmStage *stage = self->links[i].stage;
    stage->type->describe(stage, &self->step);
    gmm_forecast_add(ahead, &self->step);
  }
}

static GmmColumns columns_not_sent(const GmmChain *self) {
  return find_columns(self, self->blocks, self->sent, self->columns / self->blocks);
}

/* A frame's last request with its forecast, unless that has been done ahead of time. */
static gboolean announce_last(GmmChain *self, const GmmColumns *columns, gboolean ahead_of_time,
                              GError **error) {
  if (!ahead_of_time && gmm_fused_expects(self->fused, columns))
    return TRUE;
  forecast(self); /* while the device works on the part before */
  if (!gmm_fused_add_part(self->fused, error))
    return FALSE;
  gmm_fused_announce_last(self->fused, columns, ahead_of_time);
  return TRUE;
}

/* Only where no part is under way, so nothing is waited for and nothing can fail. */
static void announce_rest(GmmChain *self, gboolean ahead_of_time) {
  GmmColumns columns = columns_not_sent(self);
  announce_last(self, &columns, ahead_of_time, NULL);
}

static gboolean announce_part(GmmChain *self, const GmmColumns *columns, GError **error) {
  if (!gmm_fused_add_part(self->fused, error))
    return FALSE;
  gmm_fused_announce_part(self->fused, columns);
  return TRUE;
}

static gboolean has_open_part(const GmmChain *self) {
  return self->part && self->pixels_sent < self->part->end_pixel;
}

static gboolean is_last_part(const GmmChain *self) {
  return self->part->end_pixel == self->links[0].inputs;
}

/* The next request of a frame whose front the device does. */
static gboolean announce_pixels(GmmChain *self, gboolean ahead_of_time, GError **error) {
  const GmmFrontPart *part = self->part = gmm_device_front_next(self->device);
  gsize step = part->front.has_sensor ? part->front.step : 1;
  GmmColumns columns = find_columns(self, part->front.has_sensor && step == 1 ? 2 : 1,
                                    step * part->first_point, step * part->end_point);
  columns.part = part;
  /* With slices, the last part is always announced before the last slice comes. */
  return is_last_part(self) ? announce_last(self, &columns, ahead_of_time || self->in_slices, error)
                            : announce_part(self, &columns, error);
}

/* `values` lacks the first `absent` of the product's inputs. */
static void send_up_to(GmmChain *self, gsize ready, const GmmValues *values, gsize absent) {
  for (guint block = 0; block < self->blocks && ready > self->sent; block++) {
    gsize first = block * (self->columns / self->blocks) + self->sent;
    gmm_fused_send(self->fused, (GmmBand){first, ready - self->sent}, values, first - absent);
  }
  self->sent = ready;
}

/* The front */

/* Gives how much of each block of the product's input is ready, and moves `values` on to that. */
static gsize advance_front(GmmChain *self, GmmValues *values, gsize available) {
  gsize ready = available;
  for (guint i = 0; i < self->first; i++) {
    const GmmChainLink *link = &self->links[i];
    const GmmProgress *progress = &link->stage->progress;
    link->stage->type->advance(link->stage, values, available, link->output);
    *values = gmm_values_of(GMM_FLOAT32, link->output, link->outputs);
    ready = progress->ready;
    available = ready * progress->blocks == link->outputs ? link->outputs : ready;
    self->blocks = MAX(1, progress->blocks);
  }
  return ready;
}

/* Each piece is sent at once if `sends`. Gives the product's input, and how much of it is ready. */
static gsize advance_in_pieces(GmmChain *self, GmmValues *values, gsize available, gboolean sends) {
  const GmmValues frame = *values;
  gsize absent = self->first == 0 ? available - frame.count : 0;
  gsize ready;
  do {
    *values = frame;
    self->arrived = available - self->arrived < PIECE * 3 / 2 ? available : self->arrived + PIECE;
    ready = advance_front(self, values, self->arrived);
    if (sends)
      send_up_to(self, ready, values, absent);
  } while (self->arrived < available);
  return ready;
}

static void forget_frame(GmmChain *self) {
  self->arrived = self->sent = 0;
  self->blocks = 1;
  self->announced = self->started = self->diverged = self->from_pixels = FALSE;
  self->part = NULL;
  self->pixels_sent = 0;
}

/* Settles where the coming frame's front is done. */
static void plan_frame(GmmChain *self, const GmmEncoding *encoding) {
  GmmStage *stage = normalising_stage(self);
  if (stage)
    stage->progress.may_guess = self->has_reference && knows_reference(self, stage);
  self->from_pixels = self->device && gmm_device_front_begin(self->device, encoding);
}

gboolean gmm_chain_begin(GmmChain *self, const GmmEncoding *encoding, GError **error) {
  forget_frame(self);
  forget_progress(self, 0);
  /* A whole frame cannot wait for a product with a new reference, and goes without. */
  if (!gmm_fused_end(self->fused, error) || (self->in_slices && !update_reference(self, error)))
    return FALSE;
  gmm_fused_set_busy(self->fused, !self->in_slices);
  plan_frame(self, encoding);
  return TRUE;
}

gboolean gmm_chain_send_slice(GmmChain *self, const GmmValues *slice, GError **error) {
  if (!self->from_pixels || self->diverged)
    return TRUE;
  if (!has_open_part(self) && !announce_pixels(self, FALSE, error))
    return FALSE;
  self->diverged = !gmm_fused_send_pixels(self->fused, self->pixels_sent, slice);
  self->pixels_sent += slice->count;
  if (self->diverged || has_open_part(self))
    return TRUE;
  if (!is_last_part(self))
    return gmm_fused_start_part(self->fused, error);
  /* If the ratio is not known yet, the start waits for the host's own calibration. */
  const GmmStage *stage = normalising_stage(self);
  float ratio = !stage ? 1 : self->in_slices ? 0 : stage->type->front->foresee_ratio(stage, slice);
  self->started = ratio != 0;
  if (self->started)
    gmm_fused_start(self->fused, ratio);
  return TRUE;
}

gboolean gmm_chain_has_slopes_on_device(const GmmChain *self) {
  return self->part && self->part->front.has_sensor && !self->diverged;
}

gboolean gmm_chain_conclude(GmmChain *self, guint index, GError **error) {
  GmmStage *stage = self->links[index].stage;
  const GmmFrontSummary *summary = gmm_fused_take_summary(self->fused, error);
  self->diverged = !summary || !stage->type->front->conclude(stage, summary);
  return !self->diverged;
}

void gmm_chain_give_concluded(const GmmChain *self, guint index, float *output) {
  const GmmChainLink *link = &self->links[index];
  if (link->stage->type->front->is_sensor) {
    memcpy(output, gmm_fused_slopes(self->fused), link->outputs * sizeof *output);
    return;
  }
  GmmValues pixels = gmm_values_of(gmm_device_front_type(self->device),
                                   gmm_fused_pixels(self->fused), link->inputs);
  link->stage->type->front->recompute(link->stage, &pixels, output);
}

static gboolean send_part(GmmChain *self, const GmmValues *input, gsize ready, gsize absent,
                          GError **error) {
  /* The last request is never empty, since the second product follows from it. */
  ready = MIN(ready, self->columns / self->blocks - 1);
  if (ready <= self->sent)
    return TRUE;
  GmmColumns columns = find_columns(self, self->blocks, self->sent, ready);
  if (!announce_part(self, &columns, error))
    return FALSE;
  send_up_to(self, ready, input, absent);
  return gmm_fused_start_part(self->fused, error);
}

gboolean gmm_chain_advance(GmmChain *self, const GmmValues *values, gsize available,
                           gboolean next_is_last, GError **error) {
  if (self->diverged)
    return TRUE;
  if (!gmm_chain_has_slopes_on_device(self)) {
    GmmValues input = *values;
    gsize ready = advance_in_pieces(self, &input, available, FALSE);
    if (!self->from_pixels &&
        !send_part(self, &input, ready, self->first == 0 ? available - input.count : 0, error))
      return FALSE;
  }
  if (!next_is_last)
    return TRUE;
  /* Slices leave no gap between frames, but other work among the early ones delays no result. */
  gmm_fused_set_busy(self->fused, TRUE);
  if (self->from_pixels)
    return has_open_part(self) || announce_pixels(self, TRUE, error);
  GmmColumns columns = columns_not_sent(self);
  return announce_last(self, &columns, TRUE, error);
}

void gmm_chain_run_ahead(GmmChain *self, const GmmValues *values) {
  if (self->diverged || self->started)
    return;
  if (!self->from_pixels) {
    announce_rest(self, FALSE);
    self->announced = TRUE;
  }
  GmmValues input = *values;
  gsize ready = advance_in_pieces(self, &input, self->first == 0 ? self->columns : values->count,
                                  !self->from_pixels);
  if (ready * self->blocks < self->columns)
    return;
  const GmmStage *stage = normalising_stage(self);
  float ratio = stage ? stage->progress.ratio : 1;
  self->started = ratio != 0;
  self->diverged = !self->started;
  if (self->started)
    gmm_fused_start(self->fused, ratio);
}

void gmm_chain_diverge(GmmChain *self, guint index) {
  forget_progress(self, index);
  self->diverged = TRUE;
}

/* The products */

gboolean gmm_chain_is_under_way(const GmmChain *self) {
  return self->started && !self->diverged;
}

gboolean gmm_chain_start_first(GmmChain *self, const GmmValues *input, GError **error) {
  if (G_LIKELY(gmm_chain_is_under_way(self)))
    return TRUE;
  /* Values that were sent on a guess at the flux cannot be completed with true ones. */
  if (self->diverged || !self->announced || (self->sent > 0 && normalising_stage(self))) {
    forget_frame(self);
    if (!gmm_fused_end(self->fused, error))
      return FALSE;
    gmm_fused_set_busy(self->fused, TRUE);
    announce_rest(self, FALSE);
  }
  send_up_to(self, self->columns / self->blocks, input, 0);
  gmm_fused_start(self->fused, 1);
  self->started = TRUE;
  return TRUE;
}

gboolean gmm_chain_take_first(GmmChain *self, float *output, GError **error) {
  GmmProduct *first = product_at(self, self->first);
  if (self->from_pixels)
    first->from_pixels++;
  return gmm_fused_take_first(self->fused, gains_of(first), output, error);
}

gboolean gmm_chain_take_second(GmmChain *self, const GmmValues *input, float *output,
                               GError **error) {
  GmmProduct *second = product_at(self, self->count - 1);
  gboolean ran_ahead;
  if (!gmm_fused_take_second(self->fused, input, gains_of(second), output, &ran_ahead, error))
    return FALSE;
  if (G_UNLIKELY(!ran_ahead))
    second->recomputed++;
  return TRUE;
}

gboolean gmm_chain_end(GmmChain *self, GError **error) {
  forget_frame(self);
  forget_progress(self, 0);
  if (!gmm_fused_end(self->fused, error) || !update_reference(self, error) ||
      (self->device && !gmm_device_front_load(self->device, error)))
    return FALSE;
  if (self->in_slices)
    return TRUE;
  plan_frame(self, NULL);
  if (self->from_pixels)
    return announce_pixels(self, TRUE, error);
  announce_rest(self, TRUE);
  return TRUE;
}
