#include "core/stages/mirror.h"

#include "core/base/bits.h"
#include "core/base/error.h"
#include "core/base/vectorise.h"

#include <float.h>
#include <math.h>

#define INLINE static inline __attribute__((always_inline))
/* A float that is this many times a command has few of that command's digits left. */
#define WILD_RATIO 1e4F

static gboolean refuse_number(const char *name, double value, const char *why, GError **error) {
  char number[G_ASCII_DTOSTR_BUF_SIZE];
  return gmm_fail(error, GMM_ERROR_SETTINGS, "%s=%s %s", name,
                  g_ascii_formatd(number, sizeof number, "%.12g", value), why);
}

gboolean gmm_mirror_take_range(GmmMirror *mirror, const GmmMirrorSettings *settings,
                               GError **error) {
  GmmMirrorRange range;
  if (!gmm_mirror_find_range(mirror->min, mirror->max, settings, &range, error))
    return FALSE;
  mirror->range = range;
  return TRUE;
}

gboolean gmm_mirror_take_step(GmmMirror *mirror, GError **error) {
  double step = mirror->max_step;
  if (gmm_float_at_most(step) <= 0)
    return refuse_number("max-step", step, "is not above 0; for no limit, set inf", error);
  mirror->step = isinf(step) ? INFINITY : gmm_float_at_most(step);
  return TRUE;
}

gboolean gmm_mirror_take_timeout(GmmMirror *mirror, GError **error) {
  double timeout = mirror->timeout;
  if (timeout < 0)
    return refuse_number("timeout", timeout, "is negative; for no timeout, set 0", error);
  mirror->patience = timeout;
  return TRUE;
}

void gmm_mirror_reset(GmmMirror *mirror) {
  mirror->loop.resets++;
  mirror->command.reset_wanted = TRUE;
}

static gboolean open_state(GmmStage *stage, const GmmShape *frame, GError **error) {
  GmmMirror *self = (GmmMirror *)stage;
  GmmReceipt *receipt = &self->loop.receipt;
  self->has_last = self->commanded = self->unsure = FALSE;
  self->saturated = 0;
  self->playing = (GmmPerturbation){0};
  g_mutex_lock(&receipt->lock);
  receipt->excess = gmm_array_new(GMM_FLOAT32, frame, error);
  receipt->reachable = receipt->excess ? gmm_array_new(GMM_FLOAT32, frame, error) : NULL;
  g_mutex_unlock(&receipt->lock);
  if (receipt->reachable && gmm_command_open(&self->command, frame, error))
    self->last = gmm_array_new(GMM_FLOAT32, frame, error);
  return self->last != NULL;
}

static void close_state(GmmStage *stage) {
  GmmMirror *self = (GmmMirror *)stage;
  GmmReceipt *receipt = &self->loop.receipt;
  g_mutex_lock(&receipt->lock);
  receipt->kind = GMM_RECEIPT_NONE;
  g_clear_pointer(&receipt->excess, gmm_array_unref);
  g_clear_pointer(&receipt->reachable, gmm_array_unref);
  g_mutex_unlock(&receipt->lock);
  g_clear_pointer(&self->last, gmm_array_unref);
  gmm_command_close(&self->command);
}

/* One command */

/* What it is made of: it wants base + x. */
typedef struct {
  const float *x; /* NULL for a held command */
  const float *base, *last;
  const float *mins, *maxs; /* both or none */
  GmmMirrorRange range;
  float step;
  gsize count;
} Inputs;

typedef struct {
  gboolean finite;
  gsize clamped;
  gboolean far; /* some value may be past the step */
} Clamping;

INLINE float within_limits(Inputs in, gboolean tabled, gsize i, float value) {
  value = gmm_clamp(value, in.range.min, in.range.max);
  return tabled ? gmm_clamp(value, in.mins[i], in.maxs[i]) : value;
}

/* A sum that overflows is infinite, and clamped like any other. */
INLINE Clamping clamp_as(Inputs in, gboolean moves, gboolean tabled, gboolean stepped,
                         float *restrict draft, float *restrict output) {
  guint32 carries = 0;
  guint32 clamped = 0;
  guint32 farthest = 0;
  for (gsize i = 0; i < in.count; i++) {
    carries |= moves ? gmm_carry_unless_finite(in.x[i]) : 0;
    float wanted = moves ? in.base[i] + in.x[i] : in.base[i];
    float c = within_limits(in, tabled, i, wanted);
    clamped += c != wanted;
    /* The bits of floats that are not negative are ordered as the floats are. */
    guint32 distance = stepped ? gmm_bits_of(fabsf(c - in.last[i])) : 0;
    farthest = MAX(farthest, distance);
    output[i] = draft[i] = c;
  }
  return (Clamping){carries >> 31 == 0, clamped, stepped && farthest >= gmm_bits_of(in.step)};
}

/* Each call is inlined as a loop of its own, without the tests that it does not need. */
#define CLAMP_AS(in, moves, ...)                                                                   \
  ((in).mins           ? clamp_as(in, moves, TRUE, TRUE, __VA_ARGS__)                              \
   : !isinf((in).step) ? clamp_as(in, moves, FALSE, TRUE, __VA_ARGS__)                             \
                       : clamp_as(in, moves, FALSE, FALSE, __VA_ARGS__))

GMM_VECTORISED static Clamping clamp_all(Inputs in, float *draft, float *output) {
  return in.x ? CLAMP_AS(in, TRUE, draft, output) : CLAMP_AS(in, FALSE, draft, output);
}

/* from + step, rounded down. One of the two differences is exact. */
INLINE float reach(float from, float step) {
  float to = from + step;
  guint32 over = (to - from > step) | (to - step > from);
  guint32 bits = gmm_bits_of(to);
  bits += bits >> 31 ? over : -over;
  memcpy(&to, &bits, sizeof to);
  return to;
}

INLINE gsize slow_down_as(Inputs in, gboolean tabled, float *restrict draft,
                          float *restrict output) {
  guint32 slowed = 0;
  for (gsize i = 0; i < in.count; i++) {
    float near = gmm_clamp(draft[i], -reach(-in.last[i], in.step), reach(in.last[i], in.step));
    float c = within_limits(in, tabled, i, near) + 0.0F; /* which makes 0 of −0 */
    slowed += c != draft[i];
    output[i] = draft[i] = c;
  }
  return slowed;
}

/* Brings a clamped command within a step of the last. Gives the number of values that it changed.
 */
GMM_VECTORISED static gsize slow_down(Inputs in, float *draft, float *output) {
  return in.mins ? slow_down_as(in, TRUE, draft, output) : slow_down_as(in, FALSE, draft, output);
}

GMM_VECTORISED static gboolean describe_cut(Inputs in, const float *sent, float *restrict excess,
                                            float *restrict reachable) {
  guint32 most_cut = 0;
  guint32 most_sent = 0;
  for (gsize i = 0; i < in.count; i++) {
    excess[i] = sent[i] - (in.base[i] + in.x[i]);
    reachable[i] = sent[i] - in.base[i];
    guint32 cut = gmm_bits_of(fabsf(excess[i]));
    guint32 now = gmm_bits_of(fabsf(sent[i]));
    guint32 before = gmm_bits_of(fabsf(in.last[i]));
    most_cut = MAX(most_cut, cut);
    most_sent = MAX(most_sent, MAX(now, before));
  }
  float stroke;
  memcpy(&stroke, &most_sent, sizeof stroke);
  return most_cut >= gmm_bits_of(stroke > 0 ? stroke * WILD_RATIO : INFINITY);
}

static Inputs flat_inputs(GmmMirrorRange range, const GmmMirrorTables *tables) {
  return (Inputs){.base = tables->offset->data,
                  .last = tables->offset->data,
                  .mins = tables->mins ? tables->mins->data : NULL,
                  .maxs = tables->mins ? tables->maxs->data : NULL,
                  .range = gmm_mirror_tables_range(tables, range),
                  .step = INFINITY,
                  .count = gmm_shape_count(&tables->offset->shape)};
}

GmmArray *gmm_mirror_new_flat(const GmmMirrorSettings *settings, GError **error) {
  const GmmShape *shape = &settings->offset.array->shape;
  GmmMirrorSettings still = *settings;
  still.perturbation.array = NULL;
  GmmMirrorTables *tables = gmm_mirror_tables_new(&still, shape, NULL, NULL, error);
  if (!tables)
    return NULL;
  GmmArray *flat = gmm_array_new(GMM_FLOAT32, shape, error);
  Inputs in = flat_inputs(*settings->range, tables);
  for (gsize i = 0; flat && i < in.count; i++)
    ((float *)flat->data)[i] = within_limits(in, in.mins != NULL, i, in.base[i]);
  gmm_mirror_tables_free(tables);
  return flat;
}

static void count_saturation(GmmMirror *self, gsize clamped) {
  if ((double)clamped <= self->trip_fraction * (double)self->command.count) {
    self->saturated = 0;
  } else if ((double)++self->saturated >= self->trip_frames) {
    self->saturated = 0;
    self->tripped = TRUE;
  }
}

/* Wants `base` + `x`, or holds if `x` is NULL or not finite. */
static GmmReceiptKind give(GmmMirror *self, const float *x, const float *base, float *output) {
  GmmCommand *command = &self->command;
  Inputs in = flat_inputs(self->range, command->stage.tables);
  float *draft = command->draft->data;
  if (G_UNLIKELY(!self->has_last))
    clamp_all(in, self->last->data, output);
  self->has_last = TRUE;
  in.last = self->last->data;
  in.step = self->step;
  if (G_UNLIKELY(self->unsure) && !isinf(in.step))
    in.step = 0;
  const float *held = self->commanded ? in.last : in.base;

  in.x = x;
  in.base = x ? base : held;
  Clamping clamping = clamp_all(in, draft, output);
  if (G_UNLIKELY(!clamping.finite)) {
    in.x = NULL;
    in.base = held;
    clamping = clamp_all(in, draft, output);
  }
  gsize slowed = clamping.far && !isinf(in.step) ? slow_down(in, draft, output) : 0;

  self->commanded |= in.x != NULL;
  gboolean flat =
      !self->commanded &&
      (slowed == 0 || (in.step > 0 && !memcmp(draft, in.last, in.count * sizeof *draft)));
  atomic_store_explicit(&self->flat, flat, memory_order_relaxed);
  self->good = in.x && !self->loop.driver_blind;
  self->tripped = FALSE;
  if (self->good)
    count_saturation(self, clamping.clamped);
  if (clamping.clamped > 0)
    command->clamped += clamping.clamped;
  if (slowed > 0)
    self->slowed += slowed;
  gboolean cut = in.x && (clamping.clamped > 0 || slowed > 0);
  GmmReceipt *receipt = &self->loop.receipt;
  if (cut && self->loop.receipt_wanted)
    receipt->wild = describe_cut(in, draft, receipt->excess->data, receipt->reachable->data);

  GmmArray *former = self->last;
  self->last = command->draft;
  command->draft = former;
  return cut ? GMM_RECEIPT_CUT : in.x ? GMM_RECEIPT_NONE : GMM_RECEIPT_REFUSED;
}

/* Frames */

/* Due with each command, since a later perturbation may come to lie where this one did. */
static void follow_changes(GmmMirror *self) {
  const GmmPerturbation *fresh = &((GmmMirrorTables *)self->command.stage.tables)->perturbation;
  if (G_UNLIKELY(fresh->source != self->playing.source || fresh->hold != self->playing.hold ||
                 fresh->loop != self->playing.loop)) {
    self->playing = *fresh;
    self->perturbation_frames = 0;
  }
  if (gmm_command_take_reset(&self->command))
    self->commanded = FALSE;
}

/* The offset, with the perturbation's next shape. */
static const float *play_next(GmmMirror *self) {
  const GmmMirrorTables *tables = self->command.stage.tables;
  if (tables->n_shapes == 0)
    return tables->offset->data;
  guint64 played = self->perturbation_frames;
  guint64 index = played / self->playing.hold;
  if (index >= tables->n_shapes && !self->playing.loop)
    return tables->offset->data;
  if (played == 0) {
    self->perturbation_start = self->frame_number;
    self->perturbations++;
  }
  atomic_store_explicit(&self->perturbation_frames, played + 1, memory_order_release);
  return (const float *)tables->shapes->data + index % tables->n_shapes * self->command.count;
}

void gmm_mirror_give_held(GmmMirror *mirror, float *output) {
  follow_changes(mirror);
  mirror->saturated = 0;
  give(mirror, NULL, NULL, output);
}

static gboolean process(GmmStage *stage, const GmmValues *frame, float *output) {
  GmmMirror *self = (GmmMirror *)stage;
  follow_changes(self);
  gboolean closed = self->command.closed != 0;
  if (!closed)
    self->saturated = 0;
  const float *x = closed && frame ? gmm_command_read(&self->command, frame) : NULL;
  GmmReceiptKind kind = give(self, x, closed ? play_next(self) : NULL, output);
  if (kind == GMM_RECEIPT_REFUSED)
    self->command.held++;
  if (kind != GMM_RECEIPT_NONE && self->loop.receipt_wanted)
    self->loop.receipt.kind = kind;
  return TRUE;
}

static void warm_up(const GmmStage *stage) {
  gmm_array_warm_up(((const GmmMirrorTables *)stage->tables)->offset);
  gmm_array_warm_up(((const GmmMirror *)stage)->command.draft);
}

static const GmmStageCount counts[] = {
    {"held", offsetof(GmmCommand, held), FALSE},
    {"clamped", offsetof(GmmCommand, clamped), FALSE},
    {"slowed", offsetof(GmmMirror, slowed), FALSE},
    {"perturbations", offsetof(GmmMirror, perturbations), FALSE},
    {"perturbation-frames", offsetof(GmmMirror, perturbation_frames), FALSE},
    {"perturbation-start", offsetof(GmmMirror, perturbation_start), FALSE},
    {0}};

const GmmStageType gmm_mirror_stage = {.size = sizeof(GmmMirror),
                                       .settings_size = sizeof(GmmMirrorSettings),
                                       .counts = counts,
                                       .new_tables = gmm_mirror_tables_new,
                                       .free_tables = gmm_mirror_tables_free,
                                       .open = open_state,
                                       .close = close_state,
                                       .process = process,
                                       .warm_up = warm_up};
