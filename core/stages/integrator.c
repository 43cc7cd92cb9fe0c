#include "core/stages/integrator.h"

#include "core/array/convert.h"
#include "core/base/bits.h"
#include "core/base/vectorise.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* In pseudo-open loop, a command that would settle at more times the disturbance is held. */
#define MOST_RATIO 2

typedef GmmIntegratorStep Step;

typedef struct {
  GmmArray *gains, *leaks, *limits; /* floats: all or none */
  gboolean has_leaks, has_limits;
  GmmPredictor *predictor; /* or NULL */
} Tables;

static void free_tables(gpointer data) {
  Tables *tables = data;
  g_clear_pointer(&tables->gains, gmm_array_unref);
  g_clear_pointer(&tables->leaks, gmm_array_unref);
  g_clear_pointer(&tables->limits, gmm_array_unref);
  g_clear_pointer(&tables->predictor, gmm_predictor_free);
  g_free(tables);
}

static gpointer new_tables(gconstpointer data, const GmmShape *frame, GmmShape *output,
                           GPtrArray *warnings, GError **error) {
  const GmmIntegratorSettings *settings = data;
  if (!gmm_predictor_check_delay(&settings->predictor, error))
    return NULL;
  gboolean predicts = gmm_predictor_is_wanted(&settings->predictor);
  Tables *tables = g_new0(Tables, 1);
  tables->has_leaks = settings->leaks.array != NULL;
  tables->has_limits = settings->limits.array != NULL;
  if (!settings->gains.array && !tables->has_leaks && !tables->has_limits && !predicts)
    return tables;
  tables->gains = gmm_float_table_new(&settings->gains, 1, FALSE, frame, error);
  if (tables->gains)
    tables->leaks = gmm_float_table_new(&settings->leaks, 0, FALSE, frame, error);
  if (tables->leaks)
    tables->limits = gmm_float_table_new(&settings->limits, FLT_MAX, TRUE, frame, error);
  if (tables->limits && predicts)
    tables->predictor = gmm_predictor_new(&settings->predictor, frame, error);
  if (!tables->limits || (predicts && !tables->predictor))
    g_clear_pointer(&tables, free_tables);
  return tables;
}

static void clear_integral(GmmIntegrator *self) {
  memset(self->integral->data, 0, self->command.count * sizeof(double));
  self->has_moved = FALSE;
}

static gboolean open_state(GmmStage *stage, const GmmShape *frame, GError **error) {
  GmmIntegrator *self = (GmmIntegrator *)stage;
  self->integral = gmm_array_new(GMM_FLOAT64, frame, error);
  if (!self->integral || !gmm_command_open(&self->command, frame, error))
    return FALSE;
  clear_integral(self); /* which touches the pages before the first frame does */
  return TRUE;
}

static void close_state(GmmStage *stage) {
  GmmIntegrator *self = (GmmIntegrator *)stage;
  g_clear_pointer(&self->integral, gmm_array_unref);
  gmm_command_close(&self->command);
  gmm_history_hand_over(&self->history, NULL, NULL);
  self->history = (GmmHistory){0};
  self->runaway = (GmmRunaway){0};
  self->followed = NULL;
  self->step_pending = FALSE;
}

/* The step, value by value */

/* Which parts of the step a loop has to heed. */
typedef struct {
  gboolean moves, tabled, predicts;
} Kind;

INLINE double gain_of(Step step, gboolean tabled, gsize i) {
  return step.gain * (tabled ? step.gains[i] : 1);
}

INLINE double kept_of(Step step, gboolean tabled, gsize i) {
  return 1 - step.leak - (tabled ? step.leaks[i] : 0);
}

/* No product of five floats overflows a double, so there is no infinity to make a NaN of. */
INLINE double integrate(Step step, Kind kind, double state, gsize i) {
  if (!kind.moves)
    return state;
  double x = step.x[i];
  if (kind.predicts)
    x = step.prediction.lead[i] * x + step.prediction.past[i];
  return kept_of(step, kind.tabled, i) * state - gain_of(step, kind.tabled, i) * x;
}

/* Limits are floats, so clamping gives the same before rounding as after it. */
INLINE float limit_of(Step step, gboolean tabled, gsize i) {
  return tabled ? MIN(step.limits[i], (float)step.limit) : (float)step.limit;
}

typedef struct {
  gboolean finite;
  gsize clamped;
} Outcome;

INLINE Outcome give_as(Step step, Kind kind, const double *state, float *restrict draft,
                       float *restrict command, gsize count) {
  guint32 carries = 0;
  guint32 clamped = 0;
  for (gsize i = 0; i < count; i++) {
    carries |= kind.moves ? gmm_carry_unless_finite(step.x[i]) : 0;
    if (kind.moves)
      draft[i] = step.x[i];
    float wanted = (float)integrate(step, kind, state[i], i);
    float limit = limit_of(step, kind.tabled, i);
    float c = gmm_clamp(wanted, -limit, limit);
    clamped += c != wanted;
    command[i] = gmm_zero_unless(c, fabsf(c) >= FLT_MIN);
  }
  return (Outcome){carries >> 31 == 0, clamped};
}

INLINE void keep_as(Step step, Kind kind, double *restrict state, gsize count) {
  for (gsize i = 0; i < count; i++) {
    double limit = limit_of(step, kind.tabled, i);
    double c = integrate(step, kind, state[i], i);
    c = c < limit ? c : limit;
    c = c > -limit ? c : -limit;
    /* A command that leaks away must end at 0, not among the slow subnormal numbers. */
    guint64 bits;
    memcpy(&bits, &c, sizeof bits);
    bits &= -(guint64)(fabs(c) >= FLT_MIN);
    memcpy(&state[i], &bits, sizeof bits);
  }
}

/* Each call is inlined as a loop of its own, without the tests that it does not need. */
#define AS_FITS(loop, step, ...)                                                                   \
  ((step).x && (step).prediction.lead ? loop(step, (Kind){TRUE, TRUE, TRUE}, __VA_ARGS__)          \
   : (step).x && (step).gains         ? loop(step, (Kind){TRUE, TRUE, FALSE}, __VA_ARGS__)         \
   : (step).x                         ? loop(step, (Kind){TRUE, FALSE, FALSE}, __VA_ARGS__)        \
   : (step).gains                     ? loop(step, (Kind){FALSE, TRUE, FALSE}, __VA_ARGS__)        \
                                      : loop(step, (Kind){FALSE, FALSE, FALSE}, __VA_ARGS__))

GMM_VECTORISED static Outcome give(GmmIntegrator *self, const float *x, float *output) {
  self->step.x = x;
  return AS_FITS(give_as, self->step, self->integral->data, self->command.draft->data, output,
                 self->command.count);
}

GMM_VECTORISED static void keep(GmmIntegrator *self, const float *x) {
  self->step.x = x;
  AS_FITS(keep_as, self->step, self->integral->data, self->command.count);
}

/* Before the push */

static GmmPredictor *predictor_of(const GmmIntegrator *self) {
  return ((const Tables *)self->command.stage.tables)->predictor;
}

/* Due with each frame, since later tables may come to lie where these did. */
static void follow_tables(GmmIntegrator *self) {
  if (G_LIKELY(self->followed == self->command.stage.tables))
    return;
  self->followed = self->command.stage.tables;
  self->runaway = (GmmRunaway){.gain = NAN};
  gmm_history_hand_over(&self->history, predictor_of(self),
                        self->has_moved ? self->integral->data : NULL);
}

static void look_for_runaway(GmmIntegrator *self, Step step, const double *returns) {
  if (G_LIKELY(self->runaway.gain == step.gain && self->runaway.leak == step.leak))
    return;
  self->runaway = (GmmRunaway){.gain = step.gain, .leak = step.leak};
  for (gsize i = 0; returns && i < self->command.count && self->runaway.ratio == 0; i++) {
    double growth = gain_of(step, TRUE, i) * returns[i];
    double leak = step.leak + step.leaks[i];
    self->runaway.index = i;
    if (growth > MOST_RATIO * leak * (1 + FLT_EPSILON))
      self->runaway.ratio = growth / leak;
  }
}

static Step next_step(GmmIntegrator *self) {
  const Tables *tables = self->command.stage.tables;
  Step step = {.gain = self->gain,
               .leak = tables->has_leaks ? 0 : self->leak,
               .limit = tables->has_limits ? FLT_MAX : gmm_float_at_most(self->limit),
               .gains = tables->gains ? tables->gains->data : NULL,
               .leaks = tables->gains ? tables->leaks->data : NULL,
               .limits = tables->gains ? tables->limits->data : NULL};
  if (tables->predictor && tables->gains) {
    step.prediction = gmm_predictor_get(tables->predictor, &self->history);
    look_for_runaway(self, step, gmm_predictor_returns(tables->predictor));
  }
  return step;
}

static gboolean is_open(const GmmIntegrator *self) {
  return self->command.closed == 0 || self->runaway.ratio > 0;
}

static void tell_mirror(GmmIntegrator *self, gboolean blind) {
  GmmLoop *loop = self->link.loop;
  atomic_store_explicit(&loop->driver_open, is_open(self), memory_order_relaxed);
  atomic_store_explicit(&loop->driver_blind, blind, memory_order_relaxed);
  atomic_store_explicit(&loop->receipt.kind, GMM_RECEIPT_NONE, memory_order_relaxed);
}

/* The predictor goes on learning from frames that the command does not follow. */
static gboolean copy_if_finite(GmmCommand *command, const GmmValues *frame) {
  const float *x = frame ? gmm_command_read(command, frame) : NULL;
  if (!x || gmm_find_not_finite(GMM_FLOAT32, x, command->count) < command->count)
    return FALSE;
  memcpy(command->draft->data, x, command->count * sizeof *x);
  return TRUE;
}

/* It only gives the command, so that this can leave sooner. */
static gboolean process(GmmStage *stage, const GmmValues *frame, float *output) {
  GmmIntegrator *self = (GmmIntegrator *)stage;
  GmmCommand *command = &self->command;
  follow_tables(self);
  gboolean resets = gmm_command_take_reset(command);
  if (gmm_link_take_reset(&self->link) || resets) {
    clear_integral(self);
    if (predictor_of(self))
      gmm_predictor_clear(predictor_of(self), &self->history);
  }
  self->step = next_step(self);
  self->step_pending = TRUE;
  gboolean holds = is_open(self) || gmm_link_mirror_holds(&self->link);
  Outcome outcome = give(self, frame && !holds ? gmm_command_read(command, frame) : NULL, output);
  /* A frame that turns out not to be finite has changed nothing yet, and is done again as none. */
  if (G_UNLIKELY(!outcome.finite))
    outcome = give(self, NULL, output);
  self->observed = self->step.x || (holds && predictor_of(self) && copy_if_finite(command, frame));
  if (!self->step.x)
    command->held++;
  if (outcome.clamped > 0)
    command->clamped += outcome.clamped;
  if (self->drives)
    tell_mirror(self, !holds && !self->step.x);
  return TRUE;
}

static void warm_up(const GmmStage *stage) {
  const GmmIntegrator *self = (const GmmIntegrator *)stage;
  gmm_array_warm_up(self->integral);
  gmm_array_warm_up(self->command.draft);
}

INLINE void describe_as(Step step, Kind kind, const double *state, double weight,
                        const GmmLinearStep *linear, gsize count) {
  float *restrict scale = linear->scale;
  float *restrict offset = linear->offset;
  float *restrict limit = linear->limit;
  for (gsize i = 0; i < count; i++) {
    double gain = kind.moves ? gain_of(step, kind.tabled, i) : 0;
    double kept = kind.moves ? kept_of(step, kind.tabled, i) : 1;
    double past = kind.predicts ? step.prediction.past[i] : 0;
    scale[i] = (float)(-gain * (kind.predicts ? step.prediction.lead[i] : 1));
    offset[i] = (float)(weight * (kept * state[i] - gain * past));
    limit[i] = limit_of(step, kind.tabled, i);
  }
}

GMM_VECTORISED static void describe(GmmStage *stage, const GmmLinearStep *linear) {
  static const float any_frame;
  GmmIntegrator *self = (GmmIntegrator *)stage;
  follow_tables(self);
  Step step = next_step(self);
  gboolean resets = self->command.reset_wanted || gmm_link_reset_is_due(&self->link);
  if (resets && step.prediction.lead)
    step.prediction.lead = gmm_predictor_first_taps(predictor_of(self));
  step.x = is_open(self) || gmm_link_mirror_holds(&self->link) ? NULL : &any_frame;
  AS_FITS(describe_as, step, self->integral->data, resets ? 0 : 1, linear, self->command.count);
}

/* After the push */

/* c += M⁺ · excess. A frame may hold several vectors, each of which M has multiplied. */
static void take_back_through(GmmIntegrator *self, const float *excess, gsize actuators) {
  const GmmArray *inverse = self->route.inverse;
  gsize rows = inverse->shape.axes[0];
  gsize columns = inverse->shape.axes[1];
  if (actuators % rows != 0 || actuators / rows * columns != self->command.count)
    return;
  for (gsize i = 0; i < actuators; i++) {
    if (excess[i] != 0)
      gmm_add_row((double *)self->integral->data + i / rows * columns,
                  excess[i] / self->route.alpha, (const float *)inverse->data + i % rows * columns,
                  columns);
  }
}

static void take_back(GmmIntegrator *self, const GmmReceipt *receipt) {
  const float *excess = receipt->excess->data;
  gsize actuators = gmm_shape_count(&receipt->excess->shape);
  if (self->route.kind == GMM_ROUTE_MATRIX) {
    take_back_through(self, excess, actuators);
    return;
  }
  /* Adding the excess would leave the rounding error of a huge command behind. */
  for (gsize i = 0; i < MIN(actuators, self->command.count); i++) {
    if (excess[i] != 0)
      ((double *)self->integral->data)[i] = ((const float *)receipt->reachable->data)[i];
  }
}

/* Keeps as much of the step as the mirror could follow. */
static void keep_what_was_sent(GmmIntegrator *self, const float *x) {
  GmmReceipt *receipt = &self->link.loop->receipt;
  g_mutex_lock(&receipt->lock);
  gboolean cut = receipt->kind == GMM_RECEIPT_CUT;
  gboolean wild = cut && receipt->wild && self->route.kind == GMM_ROUTE_MATRIX;
  if (cut && !wild && (self->route.kind == GMM_ROUTE_DIRECT || self->route.inverse)) {
    keep(self, x);
    take_back(self, receipt);
  }
  /* A wild step is dropped. If the next is wild too, the cause may lie in the integral. */
  if (wild && self->was_wild)
    clear_integral(self);
  self->was_wild = wild;
  g_mutex_unlock(&receipt->lock);
  keep(self, NULL); /* which clamps */
}

static void after_push(GmmStage *stage) {
  GmmIntegrator *self = (GmmIntegrator *)stage;
  if (!self->step_pending)
    return;
  const float *frame = self->observed ? self->command.draft->data : NULL;
  gboolean moves = self->step.x != NULL;
  if (moves && self->route.kind != GMM_ROUTE_UNKNOWN &&
      self->link.loop->receipt.kind != GMM_RECEIPT_NONE) {
    keep_what_was_sent(self, frame);
  } else {
    keep(self, moves ? frame : NULL);
    self->was_wild = FALSE;
  }
  self->has_moved |= moves;
  if (predictor_of(self))
    gmm_predictor_record(predictor_of(self), &self->history, frame, self->integral->data);
  self->step_pending = FALSE;
}

static const GmmStageCount counts[] = {{"held", offsetof(GmmCommand, held), FALSE},
                                       {"clamped", offsetof(GmmCommand, clamped), FALSE},
                                       {0}};

const GmmStageType gmm_integrator_stage = {.size = sizeof(GmmIntegrator),
                                           .settings_size = sizeof(GmmIntegratorSettings),
                                           .counts = counts,
                                           .new_tables = new_tables,
                                           .free_tables = free_tables,
                                           .open = open_state,
                                           .close = close_state,
                                           .process = process,
                                           .after_push = after_push,
                                           .warm_up = warm_up,
                                           .describe = describe};
