#include "tests/check/elements/fusing/simulated-front.h"

#include "core/backends/cuda/kernels/mailbox.h"
#include "core/base/bits.h"
#include "core/base/error.h"
#include "core/engine/backend-registry.h"
#include "tests/support/cases.h"

#include <dlfcn.h>
#include <math.h>

typedef struct {
  GmmFusedParts base;
  GmmFusedParts *real;
  GmmFrontSize size;
  guint32 *tables[GMM_FRONT_TABLES];
  float *frame, *calibrated, *x;
  GmmRequest request;
  gboolean must_start, has_summary;
  GmmFrontSummary summary;
} Parts;

static const char *wanted; /* the back end's name */
static const GmmFusedBackend *real;

static float entry(const Parts *self, GmmFrontTable table, gsize index) {
  float value;
  memcpy(&value, &self->tables[table][index], sizeof value);
  return value;
}

/* The arithmetic */

static float weigh(const Parts *self, gsize i) {
  const GmmFront *front = &self->request.part.front;
  GmmValues frame = gmm_values_of(front->type, self->frame, self->size.pixels);
  float pixel;
  gmm_values_read(&frame, i, 1, GMM_FLOAT32, &pixel);
  float dark = front->calibrates ? entry(self, GMM_TABLE_DARK, i) : 0;
  return isnan(dark) ? 0
                     : (pixel - dark) * (front->has_gains ? entry(self, GMM_TABLE_GAINS, i) : 1);
}

/* Gives the brightest pixel. */
static float calibrate(Parts *self) {
  const GmmFrontPart *part = &self->request.part;
  double flux = 0;
  for (gsize i = part->first_pixel; i < part->end_pixel; i++)
    flux += weigh(self, i);
  float scale =
      part->front.normalizes && part->front.has_sensor ? (float)(1 / flux) : part->front.guess;
  float peak = -INFINITY;
  for (gsize i = part->first_pixel; i < part->end_pixel; i++) {
    self->calibrated[i] = weigh(self, i) * scale -
                          (part->front.has_reference ? entry(self, GMM_TABLE_REFERENCE, i) : 0);
    flux += self->calibrated[i] * 0;
    peak = fmaxf(peak, self->calibrated[i]);
  }
  self->summary = (GmmFrontSummary){.pixel_flux = flux};
  return peak;
}

typedef struct {
  double x, y, flux;
} Moments;

static Moments measure(const Parts *self, gsize point, float frame_peak) {
  const GmmFront *front = &self->request.part.front;
  gboolean is_pyramid = front->sensor == GMM_SENSOR_PYRAMID;
  gsize side = is_pyramid ? 2 : front->size;
  const guint32 *places = self->tables[GMM_TABLE_PLACES];
  gsize *pixels = g_new(gsize, (side * side));
  float peak = -INFINITY;
  for (gsize i = 0; i < side * side; i++) {
    pixels[i] = is_pyramid ? places[GMM_PUPILS * point + i]
                           : places[point] + i / side * front->width + i % side;
    gmm_check(pixels[i] < self->request.part.end_pixel, "a point needs a pixel that has not come");
    peak = fmaxf(peak, self->calibrated[pixels[i]]);
  }
  float threshold = front->threshold * (front->threshold_of == GMM_OF_FRAME         ? frame_peak
                                        : front->threshold_of == GMM_OF_SUBAPERTURE ? peak
                                                                                    : 1);
  Moments sums = {.flux = threshold * 0};
  for (gsize i = 0; i < side * side; i++) {
    float pixel = self->calibrated[pixels[i]];
    double value = pixel <= threshold ? 0 : front->zeroes ? pixel : pixel - threshold;
    if (front->weighting != GMM_UNWEIGHTED)
      value *=
          entry(self, GMM_TABLE_WEIGHTS, front->weighting == GMM_WEIGHTS_OF_FRAME ? pixels[i] : i);
    gsize row = i / side;
    sums.x += value * ((double)(i % side) - (double)(side - 1) / 2) * (is_pyramid ? -2 : 1);
    sums.y += value * ((double)row - (double)(side - 1) / 2) * (is_pyramid ? -2 : 1);
    sums.flux += value;
  }
  g_free(pixels);
  return sums;
}

static void find_slopes(Parts *self, float peak) {
  const GmmFrontPart *part = &self->request.part;
  const GmmFront *front = &part->front;
  double flux = 0;
  for (gsize point = part->first_point; point < part->end_point; point++)
    flux += measure(self, point, peak).flux;
  self->summary.point_flux = flux;
  for (gsize point = part->first_point; point < part->end_point; point++) {
    Moments sums = measure(self, point, peak);
    double divisor = front->sensor != GMM_SENSOR_PYRAMID || front->divisor == GMM_BY_LOCAL
                         ? sums.flux
                         : flux / (front->divisor == GMM_BY_MEAN ? front->points : 1);
    gboolean lit = divisor > front->min_flux;
    self->summary.dark += !lit;
    for (guint axis = 0; axis < 2; axis++) {
      gsize column = (axis ? front->y : front->x) + front->step * point;
      self->x[column] = lit ? (float)((axis ? sums.y : sums.x) / divisor * front->scale) -
                                  entry(self, GMM_TABLE_SLOPES, column)
                            : 0;
      self->summary.point_flux += self->x[column] * 0;
    }
  }
}

/* The back end */

static GmmFusedParts *open_parts(GmmPart *first, GmmPart *second, GmmFrontSize size,
                                 GError **error) {
  GmmFusedParts *parts = real->open(first, second, size, error);
  if (!parts)
    return NULL;
  Parts self = {.real = parts,
                .size = size,
                .frame = g_new0(float, size.pixels),
                .calibrated = g_new0(float, size.pixels),
                .x = g_new0(float, 2 * size.points)};
  self.base = (GmmFusedParts){parts->handover, self.frame, self.x};
  for (GmmFrontTable table = 0; table < GMM_FRONT_TABLES; table++)
    self.tables[table] = g_new0(guint32, gmm_front_table_words(size, table));
  return g_memdup2(&self, sizeof self);
}

static Parts *idle(GmmFusedParts *base) {
  Parts *self = (Parts *)base;
  gmm_check(!self->must_start && !self->has_summary, "a sensor's request is dropped");
  return self;
}

static void close_parts(GmmFusedParts *base) {
  Parts *self = idle(base);
  real->close(self->real);
  for (GmmFrontTable table = 0; table < GMM_FRONT_TABLES; table++)
    g_free(self->tables[table]);
  g_free(self->frame);
  g_free(self->calibrated);
  g_free(self->x);
  g_free(self);
}

static void announce(GmmFusedParts *base, const GmmRequest *request) {
  idle(base)->request = *request;
  real->announce(((Parts *)base)->real, request);
}

static void send_values(GmmFusedParts *base, GmmBand columns, const float *x) {
  gmm_check(!((Parts *)base)->request.from_pixels, "values are sent in place of pixels");
  real->send(((Parts *)base)->real, columns, x);
}

static void start(GmmFusedParts *base, float ratio) {
  Parts *self = (Parts *)base;
  const GmmRequest *request = &self->request;
  if (request->from_pixels) {
    float peak = calibrate(self);
    self->must_start = FALSE;
    self->has_summary = request->part.front.has_sensor;
    if (self->has_summary)
      find_slopes(self, peak);
    for (guint i = 0; i < GMM_RUNS; i++)
      real->send(self->real, request->runs[i],
                 (self->has_summary ? self->x : self->calibrated) + request->runs[i].first);
  }
  real->start(self->real, ratio);
}

static gboolean wait_for(GmmFusedParts *base, guint product, float *y, gint64 deadline,
                         GError **error) {
  return real->wait(((Parts *)base)->real, product, y, deadline, error);
}

static gboolean load_table(GmmFusedParts *base, GmmFrontTable table, GmmBand piece,
                           const void *words, gint64 deadline, GError **error) {
  Parts *self = idle(base);
  gmm_check(piece.first % GMM_TABLE_PIECE == 0 && piece.count <= GMM_TABLE_PIECE &&
                piece.first + piece.count <= gmm_front_table_words(self->size, table),
            "a piece lies outside its table");
  memcpy(self->tables[table] + piece.first, words, piece.count * sizeof(guint32));
  self->request = (GmmRequest){0};
  return TRUE;
}

static gboolean send_pixels(GmmFusedParts *base, gsize first, const GmmValues *values) {
  Parts *self = (Parts *)base;
  const GmmFrontPart *part = &self->request.part;
  gmm_check(self->request.from_pixels && first >= part->first_pixel &&
                first + values->count <= part->end_pixel,
            "pixels are sent that were not announced");
  self->must_start = part->front.has_sensor;
  gmm_values_read(values, 0, values->count, part->front.type,
                  (char *)self->frame + first * gmm_type_size(part->front.type));
  /* As on a GPU's wire, where a word of pixels may look like none. */
  gsize size = gmm_type_size(part->front.type);
  for (gsize word = first * size / 4; word < (first + values->count) * size / 4; word++) {
    if (gmm_bits_of(self->frame[word]) == GMM_MAILBOX_EMPTY)
      return self->must_start;
  }
  return TRUE;
}

static gboolean wait_for_summary(GmmFusedParts *base, GmmFrontSummary *summary, gint64 deadline,
                                 GError **error) {
  Parts *self = (Parts *)base;
  gmm_check(self->has_summary, "a summary is waited for that will not come");
  self->has_summary = FALSE;
  *summary = self->summary;
  return TRUE;
}

static __typeof__(wait_for_summary) *wait_unless_failing;
static gboolean fails;

static gboolean wait_or_fail(GmmFusedParts *parts, GmmFrontSummary *summary, gint64 deadline,
                             GError **error) {
  gboolean failing = fails;
  fails = FALSE;
  return wait_unless_failing(parts, summary, deadline, error) &&
         (!failing || gmm_fail(error, GMM_ERROR_DEVICE, GMM_SUMMARY_FAILURE));
}

void gmm_fail_next_summary(void) {
  fails = TRUE;
}

static void wrap(GmmBackend *backend) {
  static GmmFrontBackend front;
  static GmmFusedBackend fused;
  front = (GmmFrontBackend){0, load_table, send_pixels, wait_for_summary};
  fused = (GmmFusedBackend){.works_alone = TRUE,
                            .open = open_parts,
                            .close = close_parts,
                            .announce = announce,
                            .send = send_values,
                            .start = start,
                            .wait = wait_for};
  real = backend->fused;
  if (real->front) {
    fused = *real;
    front = *real->front;
    front.least_sensor_pixels = 0;
  }
  wait_unless_failing = front.wait_for_summary;
  front.wait_for_summary = wait_or_fail;
  fused.front = &front;
  backend->fused = &fused;
}

const GmmBackend *gmm_backend_get(GmmBackendChoice choice, char **passed_over, GError **error) {
  static GmmBackend wrapped;
  __typeof__(gmm_backend_get) *get_real = dlsym(RTLD_NEXT, "gmm_backend_get");
  const GmmBackend *backend = get_real(choice, passed_over, error);
  if (!backend || g_strcmp0(backend->name, wanted) != 0)
    return backend;
  if (wrapped.name != backend->name) {
    wrapped = *backend;
    wrap(&wrapped);
  }
  return &wrapped;
}

void gmm_simulate_front(gboolean simulates) {
  wanted = simulates ? gmm_test_backend()->name : NULL;
}
