#include "core/stages/slopes/shack-hartmann.h"

#include "core/base/error.h"
#include "core/stages/slopes/centroids.h"

#define SUBAPERTURE(self, i) (&g_array_index((self)->subapertures, GmmSubaperture, i))
#define STRIP(self, i) (&g_array_index((self)->strips, GmmStrip, i))

static void free_sensor(GmmSensor *sensor) {
  GmmCentroids *self = (GmmCentroids *)sensor;
  g_clear_pointer(&self->subapertures, g_array_unref);
  g_clear_pointer(&self->strips, g_array_unref);
  g_clear_pointer(&sensor->places, g_array_unref);
  g_clear_pointer(&sensor->weights, gmm_array_unref);
  g_clear_pointer(&self->weights, gmm_array_unref);
  g_clear_pointer(&self->positions, gmm_array_unref);
  g_clear_pointer(&self->sums, gmm_array_unref);
  g_clear_pointer(&self->moments, gmm_array_unref);
  g_clear_pointer(&self->thresholds, gmm_array_unref);
  g_clear_pointer(&self->pixels, gmm_array_unref);
  g_free(self);
}

static int compare_places(gconstpointer a, gconstpointer b) {
  const GmmSubaperture *one = a;
  const GmmSubaperture *other = b;
  return one->row != other->row ? (int)one->row - (int)other->row
                                : (int)one->column - (int)other->column;
}

/* Those of a strip share no column, since each column has one threshold and one weight. */
static gboolean continues_strip(const GmmCentroids *self, gsize i) {
  const GmmSubaperture *last = SUBAPERTURE(self, i - 1);
  const GmmSubaperture *next = SUBAPERTURE(self, i);
  gsize end = last->column + self->sensor.size;
  return next->row == last->row && next->column >= end && next->column <= end + GMM_STRIP_LANES;
}

static GmmStrip strip_from(GmmCentroids *self, gsize first) {
  GmmStrip strip = {.row = SUBAPERTURE(self, first)->row, .first = first, .count = 1};
  while (first + strip.count < self->sensor.points && strip.count < GMM_STRIP_MOST &&
         continues_strip(self, first + strip.count))
    strip.count++;
  gsize left = SUBAPERTURE(self, first)->column;
  gsize right = SUBAPERTURE(self, first + strip.count - 1)->column + self->sensor.size;
  strip.width = MAX(right - left, GMM_STRIP_LANES);
  strip.column = MIN(left, self->sensor.width - MIN(strip.width, self->sensor.width));
  strip.needed = (strip.row + self->sensor.size - 1) * self->sensor.width +
                 MIN(strip.column + strip.width, self->sensor.width);
  for (gsize i = first; i < first + strip.count; i++)
    SUBAPERTURE(self, i)->column -= (guint32)strip.column;
  return strip;
}

/* While the subapertures are in the output's order. */
static void list_places(GmmCentroids *self) {
  GmmSensor *sensor = &self->sensor;
  sensor->places = g_array_sized_new(FALSE, FALSE, sizeof(guint32), (guint)sensor->points);
  for (gsize i = 0; i < sensor->points; i++) {
    guint32 place =
        (guint32)(SUBAPERTURE(self, i)->row * self->sensor.width) + SUBAPERTURE(self, i)->column;
    g_array_append_val(sensor->places, place);
  }
}

static void make_strips(GmmCentroids *self) {
  gsize points = self->sensor.points;
  guint8 *known = g_malloc0(points + 1);
  g_array_sort(self->subapertures, compare_places);
  self->strips = g_array_new(FALSE, FALSE, sizeof(GmmStrip));
  gsize ready = 0;
  gsize weights = 0;
  for (gsize next = 0; next < points;) {
    GmmStrip strip = strip_from(self, next);
    for (; next < strip.first + strip.count; next++)
      known[SUBAPERTURE(self, next)->point] = TRUE;
    while (known[ready])
      ready++;
    strip.ready = ready;
    strip.weights = weights;
    weights += self->sensor.size * strip.width;
    g_array_append_val(self->strips, strip);
  }
  g_free(known);
}

static void fill_weights(GmmCentroids *self, const GmmStrip *strip, const GmmOperand *weights,
                         gboolean whole_frame) {
  float *table = (float *)self->weights->data + strip->weights;
  for (gsize i = strip->first; i < strip->first + strip->count; i++) {
    for (gsize pixel = 0; pixel < self->sensor.size * self->sensor.size; pixel++) {
      gsize row = pixel / self->sensor.size;
      gsize column = SUBAPERTURE(self, i)->column + pixel % self->sensor.size;
      gsize in_frame = (strip->row + row) * self->sensor.width + strip->column + column;
      table[row * strip->width + column] =
          (float)gmm_operand_at(weights, whole_frame ? in_frame : pixel, 1);
    }
  }
}

static gboolean make_weights(GmmCentroids *self, const GmmOperand *weights, const GmmShape *frame,
                             GError **error) {
  if (!weights->array)
    return TRUE;
  const GmmShape *shape = &weights->array->shape;
  gboolean whole_frame = gmm_shape_fits(shape, frame);
  if (!whole_frame &&
      !gmm_shape_fits(shape, &(GmmShape){2, {self->sensor.size, self->sensor.size}})) {
    g_autofree char *axes = gmm_shape_describe(shape);
    return gmm_fail(error, GMM_ERROR_FRAME,
                    "%s has %s values; it needs a subaperture's %zu×%zu or a frame's %zu×%zu",
                    weights->name, axes, self->sensor.size, self->sensor.size, frame->axes[0],
                    frame->axes[1]);
  }
  self->sensor.weighting = whole_frame ? GMM_WEIGHTS_OF_FRAME : GMM_WEIGHTS_OF_SUBAPERTURE;
  self->sensor.weights = gmm_floats_of(weights, gmm_shape_count(shape), error);
  if (!self->sensor.weights)
    return FALSE;
  const GmmStrip *last = STRIP(self, self->strips->len - 1);
  self->weights = gmm_floats_new(last->weights + self->sensor.size * last->width, error);
  for (guint i = 0; self->weights && i < self->strips->len; i++)
    fill_weights(self, STRIP(self, i), weights, whole_frame);
  return self->weights != NULL;
}

static gboolean make_scratch(GmmCentroids *self, GError **error) {
  gsize widest = 0;
  for (guint i = 0; i < self->strips->len; i++)
    widest = MAX(widest, STRIP(self, i)->width);
  GmmArray **by_column[] = {&self->positions, &self->sums, &self->moments, &self->thresholds};
  for (gsize i = 0; i < G_N_ELEMENTS(by_column); i++) {
    *by_column[i] = gmm_floats_new(widest + GMM_STRIP_GROUP, error);
    if (!*by_column[i])
      return FALSE;
  }
  for (gsize i = 0; i < self->sensor.size; i++)
    ((float *)self->positions->data)[i] = (float)i - (float)(self->sensor.size - 1) / 2;
  self->pixels = gmm_floats_new(self->sensor.size * widest, error);
  return self->pixels != NULL;
}

GmmSensor *gmm_shack_hartmann_new(const GmmSlopesSettings *settings, const GmmShape *frame,
                                  GPtrArray *warnings, GError **error) {
  if (frame->rank != 2) {
    g_autofree char *axes = gmm_shape_describe(frame);
    gmm_set_error(error, GMM_ERROR_FRAME,
                  "frames have %s values, but subapertures need an image of rows × columns; %s",
                  axes, frame->rank == 1 ? GMM_ROWS_CURE : "send one gray image in each frame");
    return NULL;
  }
  GmmCentroids *self = g_new0(GmmCentroids, 1);
  self->sensor = (GmmSensor){.read = gmm_centroids_read, .free = free_sensor};
  self->sensor.width = frame->axes[1];
  self->subapertures = gmm_subapertures_new(settings, frame, &self->sensor.size, warnings, error);
  if (self->subapertures) {
    self->sensor.points = self->subapertures->len;
    list_places(self);
    make_strips(self);
    if (make_weights(self, &settings->weights, frame, error) && make_scratch(self, error))
      return &self->sensor;
  }
  free_sensor(&self->sensor);
  return NULL;
}
