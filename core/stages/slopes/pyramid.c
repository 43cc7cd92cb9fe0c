#include "core/stages/slopes/pyramid.h"

#include "core/base/error.h"
#include "core/base/vectorise.h"

#define LANES 16

/* Up to LANES points whose pixels follow one another in each pupil. */
typedef struct {
  guint32 pixels[GMM_PUPILS]; /* of the first */
  guint32 point, count;
  guint32 needed; /* pixels of the frame that must have come */
} Run;

/* Each array has LANES to spare, since a run is always read and written at full length. */
typedef struct {
  GmmSensor sensor;
  GmmPyramidDivisor divisor;
  GArray *runs;
  gsize first_pixel, end_pixel; /* of those that are used */
  GmmArray *pixels;             /* the frame as floats */
  GmmArray *x, *y, *sums;       /* for each point, before the division */
} Pyramid;

static void free_sensor(GmmSensor *sensor) {
  Pyramid *self = (Pyramid *)sensor;
  g_array_unref(self->runs);
  g_array_unref(sensor->places);
  g_clear_pointer(&self->pixels, gmm_array_unref);
  g_clear_pointer(&self->x, gmm_array_unref);
  g_clear_pointer(&self->y, gmm_array_unref);
  g_clear_pointer(&self->sums, gmm_array_unref);
  g_free(self);
}

/* The frame path */

GMM_INLINE void combine_run(const Run *run, const float *restrict pixels, float *restrict x,
                            float *restrict y, float *restrict sums, const GmmReading *reading,
                            gboolean relative) {
  float part = reading->threshold;
  gboolean zeroes = reading->zeroes;
#pragma GCC unroll 1
  for (gsize lane = 0; lane < LANES; lane++) {
    float a = pixels[run->pixels[0] + lane];
    float b = pixels[run->pixels[1] + lane];
    float c = pixels[run->pixels[2] + lane];
    float d = pixels[run->pixels[3] + lane];
    float peak = gmm_brighter(gmm_brighter(a, b), gmm_brighter(c, d));
    float threshold = relative ? gmm_part_of_peak(part, peak) : part;
    a = gmm_above_threshold(a, threshold, zeroes);
    b = gmm_above_threshold(b, threshold, zeroes);
    c = gmm_above_threshold(c, threshold, zeroes);
    d = gmm_above_threshold(d, threshold, zeroes);
    x[lane] = (a - b) + (c - d);
    y[lane] = (a - c) + (b - d);
    sums[lane] = (a + b) + (c + d);
  }
}

/* Gives the number of points that are combined by now. */
GMM_VECTORISED static gsize combine(Pyramid *self, GmmReading *reading, gsize available) {
  for (; reading->done < self->runs->len; reading->done++) {
    const Run *run = &g_array_index(self->runs, Run, reading->done);
    if (run->needed > available)
      return run->point;
    float *x = (float *)self->x->data + run->point;
    float *y = (float *)self->y->data + run->point;
    float *sums = (float *)self->sums->data + run->point;
    if (reading->relative)
      combine_run(run, self->pixels->data, x, y, sums, reading, TRUE);
    else
      combine_run(run, self->pixels->data, x, y, sums, reading, FALSE);
  }
  return self->sensor.points;
}

GMM_VECTORISED static double add_up(const float *values, gsize count) {
  double sums[LANES] = {0};
  gsize i = 0;
  for (; i + LANES <= count; i += LANES) {
    for (gsize lane = 0; lane < LANES; lane++)
      sums[lane] += values[i + lane];
  }
  for (; i < count; i++)
    sums[0] += values[i];
  for (gsize lane = 1; lane < LANES; lane++)
    sums[0] += sums[lane];
  return sums[0];
}

GMM_INLINE void divide_as(const Pyramid *self, GmmReading *reading, gsize end, gboolean local,
                          float common, gsize step, float *restrict output) {
  const GmmReading now = *reading;
  const float *xs = self->x->data;
  const float *ys = self->y->data;
  const float *sums = self->sums->data;
  gsize at_x = step == 1 ? now.x : 0;
  gsize at_y = step == 1 ? now.y : 1;
  guint32 carries = 0;
  guint32 dark = 0;
  for (gsize i = now.ready; i < end; i++) {
    float divisor = local ? sums[i] : common;
    gboolean lit = divisor > now.min_flux;
    float factor = now.scale / divisor;
    float x = gmm_zero_unless(xs[i] * factor - now.reference[at_x + step * i], lit);
    float y = gmm_zero_unless(ys[i] * factor - now.reference[at_y + step * i], lit);
    output[at_x + step * i] = x;
    output[at_y + step * i] = y;
    carries |= gmm_carry_unless_finite(x) | gmm_carry_unless_finite(y);
    dark += !lit;
  }
  reading->carries |= carries;
  reading->dark += dark;
}

/* Each call is inlined as a loop of its own. */
GMM_VECTORISED static void divide(const Pyramid *self, GmmReading *reading, gsize end, float common,
                                  float *restrict output) {
  gboolean local = self->divisor == GMM_BY_LOCAL;
  if (local && reading->step == 1)
    divide_as(self, reading, end, TRUE, common, 1, output);
  else if (local)
    divide_as(self, reading, end, TRUE, common, 2, output);
  else if (reading->step == 1)
    divide_as(self, reading, end, FALSE, common, 1, output);
  else
    divide_as(self, reading, end, FALSE, common, 2, output);
}

static void read_pupils(GmmSensor *sensor, GmmReading *reading, const GmmValues *frame,
                        gsize available, float *output) {
  Pyramid *self = (Pyramid *)sensor;
  gsize from = MAX(reading->taken, self->first_pixel);
  reading->taken = MIN(available, self->end_pixel);
  if (reading->taken > from)
    gmm_values_read(frame, from, reading->taken - from, GMM_FLOAT32,
                    (float *)self->pixels->data + from);
  gsize end = combine(self, reading, available);
  gboolean whole = end == sensor->points;
  if (whole) {
    reading->flux = add_up(self->sums->data, end);
    reading->carries |= gmm_carry_unless_finite((float)reading->flux);
  } else if (self->divisor != GMM_BY_LOCAL) {
    return;
  }
  double common = reading->flux / (self->divisor == GMM_BY_MEAN ? (double)sensor->points : 1);
  divide(self, reading, end, (float)common, output);
  reading->ready = end;
}

/* The tables */

static void add_point(Pyramid *self, const gsize pixels[GMM_PUPILS]) {
  Run *run = self->runs->len ? &g_array_index(self->runs, Run, self->runs->len - 1) : NULL;
  gboolean continues = run && run->count < LANES;
  for (gsize pupil = 0; pupil < GMM_PUPILS; pupil++)
    continues = continues && pixels[pupil] == run->pixels[pupil] + run->count;
  if (!continues) {
    Run fresh = {.point = (guint32)self->sensor.points};
    for (gsize pupil = 0; pupil < GMM_PUPILS; pupil++)
      fresh.pixels[pupil] = (guint32)pixels[pupil];
    g_array_append_val(self->runs, fresh);
    run = &g_array_index(self->runs, Run, self->runs->len - 1);
  }
  for (gsize pupil = 0; pupil < GMM_PUPILS; pupil++) {
    g_array_append_vals(self->sensor.places, &(guint32){(guint32)pixels[pupil]}, 1);
    self->first_pixel = MIN(self->first_pixel, pixels[pupil]);
    self->end_pixel = MAX(self->end_pixel, pixels[pupil] + 1);
  }
  run->needed = (guint32)self->end_pixel;
  run->count++;
  self->sensor.points++;
}

/* A bench has no list of pupils until it has run once. */
static gboolean list_quadrants(Pyramid *self, const GmmShape *frame, GError **error) {
  if (frame->rank != 2 || frame->axes[0] < 2 || frame->axes[1] < 2) {
    g_autofree char *axes = gmm_shape_describe(frame);
    return gmm_fail(error, GMM_ERROR_FRAME,
                    "frames have %s values, which is no image with four quadrants; set pupils",
                    axes);
  }
  gsize width = frame->axes[1];
  gsize right = width - width / 2;
  gsize down = (frame->axes[0] - frame->axes[0] / 2) * width;
  for (gsize row = 0; row < frame->axes[0] / 2; row++) {
    for (gsize a = row * width; a < row * width + width / 2; a++)
      add_point(self, (gsize[]){a, a + right, a + down, a + down + right});
  }
  return TRUE;
}

static gboolean list_pupils(Pyramid *self, const GmmOperand *pupils, gsize in_frame,
                            GPtrArray *warnings, GError **error) {
  GmmShape shape = gmm_shape_squeeze(&pupils->array->shape);
  if (shape.rank == 0 || shape.axes[0] != GMM_PUPILS) {
    g_autofree char *axes = gmm_shape_describe(&pupils->array->shape);
    return gmm_fail(error, GMM_ERROR_SETTINGS,
                    "%s has %s values; it needs 4×n, with a row of pixel indices for each pupil%s",
                    pupils->name, axes,
                    shape.rank == 2 && shape.axes[1] == GMM_PUPILS ? ", so transpose it" : "");
  }
  gsize points = gmm_shape_count(&shape) / GMM_PUPILS;
  for (gsize point = 0; point < points; point++) {
    gsize pixels[GMM_PUPILS];
    for (gsize pupil = 0; pupil < GMM_PUPILS; pupil++) {
      double index = gmm_operand_at(pupils, pupil * points + point, 0);
      if (index >= (double)in_frame || index != floor(index)) {
        g_autofree char *why = g_strdup_printf(
            "but the pixels are numbered row by row with whole numbers from 0 to %zu; make the "
            "list from a frame of this size",
            in_frame - 1);
        return gmm_operand_refuse_value(pupils, pupil * points + point, why, error);
      }
      pixels[pupil] = (gsize)index;
    }
    add_point(self, pixels);
  }
  if (pupils->array->from_matlab)
    g_ptr_array_add(warnings, g_strdup_printf("%s comes from MATLAB, which counts from 1 and by "
                                              "columns, but pixels are counted from 0 and by rows "
                                              "here; convert them if you have not",
                                              pupils->name));
  return TRUE;
}

GmmSensor *gmm_pyramid_new(const GmmSlopesSettings *settings, const GmmShape *frame,
                           GPtrArray *warnings, GError **error) {
  Pyramid *self = g_new(Pyramid, 1);
  *self = (Pyramid){.sensor = {.read = read_pupils,
                               .free = free_sensor,
                               .places = g_array_new(FALSE, FALSE, sizeof(guint32)),
                               .size = 1},
                    .divisor = settings->divisor,
                    .runs = g_array_new(FALSE, FALSE, sizeof(Run)),
                    .first_pixel = G_MAXSIZE};
  gboolean made = settings->pupils.array ? list_pupils(self, &settings->pupils,
                                                       gmm_shape_count(frame), warnings, error)
                                         : list_quadrants(self, frame, error);
  GmmArray **arrays[] = {&self->pixels, &self->x, &self->y, &self->sums};
  for (gsize i = 0; made && i < G_N_ELEMENTS(arrays); i++) {
    *arrays[i] = gmm_floats_new((i == 0 ? self->end_pixel : self->sensor.points) + LANES, error);
    made = *arrays[i] != NULL;
  }
  if (made)
    return &self->sensor;
  free_sensor(&self->sensor);
  return NULL;
}
