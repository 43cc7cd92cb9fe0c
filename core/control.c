#include "core/control.h"

#include "core/convert.h"
#include "core/error.h"
#include "core/spin.h"
#include "core/vectorise.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define CHUNK 512
/* Values whose memory is asked for at once, before any is needed. */
#define FETCHED ((gsize)4096)

struct GmmControl {
  gsize count;
  /* The integrator's in doubles, so that a small gain or leak is not rounded away; the mirror's in
   * floats. */
  GmmArray *command;
  gboolean commanded; /* the mirror has had a good frame */
  GmmArray *x;        /* for frames that are not floats already */
};

struct GmmIntegrator {
  GmmArray *gains, *leaks, *limits; /* floats: all or none */
  gboolean has_leaks, has_limits;
};

GmmControl *gmm_control_new(gsize count, GError **error) {
  GmmControl *control = g_new0(GmmControl, 1);
  GmmShape shape = {1, {count}};
  control->count = count;
  control->command = gmm_array_new(GMM_FLOAT64, &shape, error);
  control->x = control->command ? gmm_array_new(GMM_FLOAT32, &shape, error) : NULL;
  if (control->x) {
    gmm_control_reset(control); /* which also touches the pages before the first frame does */
    return control;
  }
  gmm_control_free(control);
  return NULL;
}

void gmm_control_free(GmmControl *control) {
  g_clear_pointer(&control->command, gmm_array_unref);
  g_clear_pointer(&control->x, gmm_array_unref);
  g_free(control);
}

void gmm_control_reset(GmmControl *control) {
  memset(control->command->data, 0, control->count * sizeof(double));
  control->commanded = FALSE;
}

/* The largest finite float that is not above `value`; −infinity if there is none. */
static float float_at_most(double value) {
  if (fabs(value) > FLT_MAX)
    return value > 0 ? FLT_MAX : -INFINITY;
  float nearest = (float)value;
  return nearest > value ? nextafterf(nearest, -INFINITY) : nearest;
}

static float float_nearest(double value) {
  return (float)value;
}

static GmmArray *new_table(const GmmOperand *operand, double absent, float (*round_to)(double),
                           const GmmShape *frame, GError **error) {
  if (!gmm_operand_check_shape(operand, frame, error))
    return NULL;
  GmmArray *table = gmm_array_new(GMM_FLOAT32, frame, error);
  for (gsize i = 0, count = gmm_shape_count(frame); table && i < count; i++)
    ((float *)table->data)[i] = round_to(gmm_operand_at(operand, i, absent));
  return table;
}

/* Reading a frame */

GMM_VECTORISED static void saturate(float *restrict target, const double *restrict source,
                                    gsize count) {
  for (gsize i = 0; i < count; i++) {
    float value = (float)source[i];
    value = value < FLT_MAX ? value : FLT_MAX;
    target[i] = value > -FLT_MAX ? value : -FLT_MAX;
  }
}

/* A double that is too large for a float is still a good value, which the limits will clamp. */
static const float *read_doubles(GmmControl *control, const GmmValues *frame) {
  float *x = control->x->data;
  for (gsize first = 0; first < control->count; first += CHUNK) {
    double values[CHUNK];
    gsize count = MIN(CHUNK, control->count - first);
    gmm_values_read(frame, first, count, GMM_FLOAT64, values);
    if (gmm_find_not_finite(GMM_FLOAT64, values, count) < count)
      return NULL;
    saturate(x + first, values, count);
  }
  return x;
}

/* NULL unless every value is finite. */
static const float *read_frame(GmmControl *control, const GmmValues *frame) {
  if (!frame)
    return NULL;
  if (frame->encoding.type == GMM_FLOAT64)
    return read_doubles(control, frame);
  GmmEncoding floats = gmm_encoding_plain(GMM_FLOAT32);
  const void *x = frame->data;
  gmm_fetch_from_afar(x, 0, MIN(FETCHED, control->count) * sizeof(float));
  if (!gmm_encoding_equal(&frame->encoding, &floats) || (guintptr)x % sizeof(float) != 0) {
    gmm_values_read(frame, 0, control->count, GMM_FLOAT32, control->x->data);
    x = control->x->data;
  }
  return gmm_find_not_finite(GMM_FLOAT32, x, control->count) == control->count ? x : NULL;
}

/* The integrator */

GmmIntegrator *gmm_integrator_new(const GmmOperand *gains, const GmmOperand *leaks,
                                  const GmmOperand *limits, const GmmShape *frame, GError **error) {
  GmmIntegrator *self = g_new0(GmmIntegrator, 1);
  self->has_leaks = leaks->array != NULL;
  self->has_limits = limits->array != NULL;
  if (!gains->array && !leaks->array && !limits->array)
    return self;
  self->gains = new_table(gains, 1, float_nearest, frame, error);
  self->leaks = self->gains ? new_table(leaks, 0, float_nearest, frame, error) : NULL;
  self->limits = self->leaks ? new_table(limits, FLT_MAX, float_at_most, frame, error) : NULL;
  if (!self->limits)
    g_clear_pointer(&self, gmm_integrator_free);
  return self;
}

void gmm_integrator_free(GmmIntegrator *integrator) {
  g_clear_pointer(&integrator->gains, gmm_array_unref);
  g_clear_pointer(&integrator->leaks, gmm_array_unref);
  g_clear_pointer(&integrator->limits, gmm_array_unref);
  g_free(integrator);
}

/* A conditional expression here would keep the compiler from vectorising. */
static inline double zero_unless(double value, gboolean kept) {
  guint64 bits;
  memcpy(&bits, &value, sizeof bits);
  bits &= -(guint64)kept;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* No product of three floats overflows a double, so there is no infinity to make a NaN of. Limits
 * are floats, so rounding the command cannot carry it past them. */
static inline __attribute__((always_inline)) gsize
integrate(const GmmIntegrator *tables, GmmIntegratorNumbers numbers, const float *restrict x,
          double *restrict state, float *restrict command, gsize count) {
  const float *restrict gains = tables ? tables->gains->data : NULL;
  const float *restrict leaks = tables ? tables->leaks->data : NULL;
  const float *restrict limits = tables ? tables->limits->data : NULL;
  gsize clamped = 0;
  for (gsize i = 0; i < count; i++) {
    double limit = tables ? limits[i] : numbers.limit;
    limit = limit < numbers.limit ? limit : numbers.limit;
    double c = state[i];
    if (x)
      c = (1 - numbers.leak - (tables ? leaks[i] : 0)) * c -
          numbers.gain * (tables ? gains[i] : 1) * x[i];
    double wanted = c;
    c = c < limit ? c : limit;
    c = c > -limit ? c : -limit;
    clamped += c != wanted;
    /* A command that leaks away must end at 0, not among the slow subnormal numbers. */
    c = zero_unless(c, fabs(c) >= FLT_MIN);
    state[i] = c;
    command[i] = (float)c;
  }
  return clamped;
}

GMM_VECTORISED static gsize integrate_frame(const GmmIntegrator *self, GmmIntegratorNumbers numbers,
                                            const float *restrict x, double *restrict state,
                                            float *restrict command, gsize count) {
  /* Each call is inlined as a loop of its own, without the tests that it does not need. */
  if (x && self->gains)
    return integrate(self, numbers, x, state, command, count);
  if (x)
    return integrate(NULL, numbers, x, state, command, count);
  if (self->gains)
    return integrate(self, numbers, NULL, state, command, count);
  return integrate(NULL, numbers, NULL, state, command, count);
}

GmmControlOutcome gmm_integrator_step(const GmmIntegrator *integrator, GmmControl *control,
                                      GmmIntegratorNumbers numbers, const GmmValues *frame,
                                      float *command) {
  const float *x = read_frame(control, frame);
  numbers.leak = integrator->has_leaks ? 0 : numbers.leak;
  numbers.limit = integrator->has_limits ? FLT_MAX : float_at_most(numbers.limit);
  return (GmmControlOutcome){
      !x, integrate_frame(integrator, numbers, x, control->command->data, command, control->count)};
}

/* The mirror */

gboolean gmm_range_between(GmmRange *range, double min, double max, GError **error) {
  GmmRange floats = {-float_at_most(-min), float_at_most(max)};
  if (floats.min <= floats.max) {
    *range = floats;
    return TRUE;
  }
  char low[G_ASCII_DTOSTR_BUF_SIZE];
  char high[G_ASCII_DTOSTR_BUF_SIZE];
  g_ascii_formatd(low, sizeof low, "%.12g", min);
  g_ascii_formatd(high, sizeof high, "%.12g", max);
  if (min > max)
    return gmm_fail(error, GMM_ERROR_SETTINGS, "min=%s is above max=%s", low, high);
  return gmm_fail(error, GMM_ERROR_SETTINGS,
                  "no float32 value lies between min=%s and max=%s; widen the range", low, high);
}

GmmArray *gmm_mirror_offset_new(const GmmOperand *offset, const GmmShape *frame, GError **error) {
  return new_table(offset, 0, float_nearest, frame, error);
}

/* A sum that overflows is infinite, and clamped like any other. Without `x`, `last` is clamped. */
GMM_VECTORISED static gsize add_and_clamp(float *restrict command, float *restrict last,
                                          const float *restrict offset, const float *restrict x,
                                          GmmRange range, gsize count) {
  guint32 clamped = 0;
  for (gsize i = 0; i < count; i++) {
    float wanted = x ? offset[i] + x[i] : last[i];
    float c = wanted < range.max ? wanted : range.max;
    c = c > range.min ? c : range.min;
    clamped += c != wanted;
    command[i] = last[i] = c;
  }
  return clamped;
}

GmmControlOutcome gmm_mirror_step(const GmmArray *offset, GmmControl *control, GmmRange range,
                                  const GmmValues *frame, float *command) {
  const float *x = read_frame(control, frame);
  float *last = control->command->data;
  if (!x && !control->commanded)
    memcpy(last, offset->data, control->count * sizeof(float));
  gsize clamped = add_and_clamp(command, last, offset->data, x, range, control->count);
  control->commanded |= x != NULL;
  return (GmmControlOutcome){!x, clamped};
}
