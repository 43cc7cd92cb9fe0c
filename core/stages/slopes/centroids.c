#include "core/stages/slopes/centroids.h"

#include "core/base/spin.h"
#include "core/base/vectorise.h"

#include <float.h>

#define LANES GMM_STRIP_LANES
#define GROUP GMM_STRIP_GROUP

/* The compiler would not find the sums across a vector by itself. */
typedef float Floats __attribute__((vector_size(GROUP * sizeof(float))));
typedef gint32 Masks __attribute__((vector_size(GROUP * sizeof(float))));

/* A strip's pixels. */
typedef struct {
  const char *data;
  gsize stride; /* in bytes */
  GmmType type; /* uint8, uint16 or float32 */
} Rows;

/* Cameras' usual types are read where they lie. */
static Rows find_rows(GmmCentroids *self, const GmmStrip *strip, const GmmValues *frame) {
  const GmmEncoding *encoding = &frame->encoding;
  GmmType type = encoding->type;
  if ((type == GMM_UINT8 || type == GMM_UINT16 || type == GMM_FLOAT32) && !encoding->swapped &&
      encoding->scale == 1 && self->sensor.width >= LANES &&
      (encoding->row_values == 0 || encoding->row_values == self->sensor.width)) {
    gsize bytes = gmm_type_size(type);
    gsize stride = encoding->row_values ? encoding->row_stride : self->sensor.width * bytes;
    return (Rows){(const char *)frame->data + strip->row * stride + strip->column * bytes, stride,
                  type};
  }
  float *pixels = self->pixels->data;
  for (gsize row = 0; row < self->sensor.size; row++)
    gmm_values_read(frame, (strip->row + row) * self->sensor.width + strip->column,
                    MIN(strip->width, self->sensor.width), GMM_FLOAT32,
                    pixels + row * strip->width);
  return (Rows){(const char *)pixels, strip->width * sizeof(float), GMM_FLOAT32};
}

GMM_INLINE gsize bytes_of(GmmType type) {
  return type == GMM_FLOAT32 ? sizeof(float) : type == GMM_UINT16 ? sizeof(guint16) : 1;
}

GMM_INLINE float pixel_at(const char *row, GmmType type, gsize i) {
  guint16 counts;
  float value;
  if (type == GMM_UINT8)
    return ((const guint8 *)row)[i];
  if (type == GMM_UINT16) {
    memcpy(&counts, row + i * sizeof counts, sizeof counts);
    return counts;
  }
  memcpy(&value, row + i * sizeof value, sizeof value);
  return value;
}

/* The last step overlaps the one before it, so that none reads past the strip. */
GMM_INLINE gsize column_of_step(const GmmStrip *strip, gsize next) {
  return MIN(next, strip->width - LANES);
}

GMM_INLINE void find_thresholds_as(GmmCentroids *self, const GmmStrip *strip, Rows rows,
                                   GmmType type, float part) {
  float *thresholds = self->thresholds->data;
  for (gsize next = 0; next < strip->width; next += LANES) {
    gsize column = column_of_step(strip, next);
    float peaks[LANES];
    for (gsize lane = 0; lane < LANES; lane++)
      peaks[lane] = -FLT_MAX;
    for (gsize row = 0; row < self->sensor.size; row++) {
      const char *pixels = rows.data + row * rows.stride + column * bytes_of(type);
#pragma GCC unroll 1
      for (gsize lane = 0; lane < LANES; lane++)
        peaks[lane] = gmm_brighter(pixel_at(pixels, type, lane), peaks[lane]);
    }
    memcpy(thresholds + column, peaks, sizeof peaks);
  }
  for (gsize i = strip->first; i < strip->first + strip->count; i++) {
    float *own = thresholds + g_array_index(self->subapertures, GmmSubaperture, i).column;
    float peak = own[0];
    for (gsize column = 1; column < self->sensor.size; column++)
      peak = gmm_brighter(own[column], peak);
    for (gsize column = 0; column < self->sensor.size; column++)
      own[column] = gmm_part_of_peak(part, peak);
  }
}

/* Each column's sum, and its moment about the middle row. */
GMM_INLINE void sum_columns_as(GmmCentroids *self, const GmmStrip *strip, Rows rows, GmmType type,
                               gboolean weighted, const GmmReading *reading) {
  const float *positions = self->positions->data;
  const float *weights = weighted ? (const float *)self->weights->data + strip->weights : NULL;
  gsize size = self->sensor.size;
  gboolean zeroes = reading->zeroes;
  if (reading->relative)
    find_thresholds_as(self, strip, rows, type, reading->threshold);
  for (gsize next = 0; next < strip->width; next += LANES) {
    gsize column = column_of_step(strip, next);
    float thresholds[LANES];
    float sums[LANES];
    float moments[LANES];
    for (gsize lane = 0; lane < LANES; lane++) {
      thresholds[lane] = reading->threshold;
      sums[lane] = moments[lane] = 0;
    }
    if (reading->relative)
      memcpy(thresholds, (const float *)self->thresholds->data + column, sizeof thresholds);
    for (gsize row = 0; row < size; row++) {
      const char *pixels = rows.data + row * rows.stride + column * bytes_of(type);
      gmm_fetch(pixels, (ptrdiff_t)(size * rows.stride), LANES * bytes_of(type));
      for (gsize lane = 0; lane < LANES; lane++) {
        float value = gmm_above_threshold(pixel_at(pixels, type, lane), thresholds[lane], zeroes);
        if (weighted)
          value *= weights[row * strip->width + column + lane];
        sums[lane] += value;
        moments[lane] += positions[row] * value;
      }
    }
    memcpy((float *)self->sums->data + column, sums, sizeof sums);
    memcpy((float *)self->moments->data + column, moments, sizeof moments);
  }
}

#define AS_FITS(type)                                                                              \
  (self->weights ? sum_columns_as(self, strip, rows, type, TRUE, reading)                          \
                 : sum_columns_as(self, strip, rows, type, FALSE, reading))

/* Each call is inlined as a loop of its own. */
GMM_VECTORISED static void sum_columns(GmmCentroids *self, const GmmStrip *strip, Rows rows,
                                       const GmmReading *reading) {
  if (rows.type == GMM_UINT16)
    AS_FITS(GMM_UINT16);
  else if (rows.type == GMM_UINT8)
    AS_FITS(GMM_UINT8);
  else
    AS_FITS(GMM_FLOAT32);
}

#define PICK(a, b, i, j)                                                                           \
  ((Floats){(a)[i], (a)[j], (b)[i], (b)[j], (a)[4 + (i)], (a)[4 + (j)], (b)[4 + (i)], (b)[4 + (j)]})
#define ADD_NEIGHBOURS(a, b) (PICK(a, b, 0, 2) + PICK(a, b, 1, 3))
#define HALVES(a, b, i)                                                                            \
  ((Floats){(a)[i], (a)[(i) + 1], (a)[(i) + 2], (a)[(i) + 3], (b)[i], (b)[(i) + 1], (b)[(i) + 2],  \
            (b)[(i) + 3]})

/* Lane i of the total is the sum of vector i. */
GMM_INLINE void sum_each(Floats *total, const Floats vectors[GROUP]) {
  Floats pairs[GROUP / 2];
  for (gsize i = 0; i < GROUP / 2; i++)
    pairs[i] = ADD_NEIGHBOURS(vectors[2 * i], vectors[2 * i + 1]);
  Floats low = ADD_NEIGHBOURS(pairs[0], pairs[1]);
  Floats high = ADD_NEIGHBOURS(pairs[2], pairs[3]);
  *total = HALVES(low, high, 0) + HALVES(low, high, 4);
}

/* The flux and the two moments of `count` subapertures; the last stands in for any that lack. */
GMM_INLINE void sum_group(const GmmCentroids *self, const GmmSubaperture *subapertures, gsize count,
                          Floats *flux, Floats *x, Floats *y) {
  Floats fluxes[GROUP];
  Floats xs[GROUP];
  Floats ys[GROUP];
  gsize size = self->sensor.size;
  gsize last = (size - 1) / GROUP * GROUP;
  Masks inside = (Masks){0, 1, 2, 3, 4, 5, 6, 7} < (gint32)(size - last);
  const float *positions = self->positions->data;
#pragma GCC unroll 8
  for (gsize i = 0; i < GROUP; i++) {
    gsize left = subapertures[MIN(i, count - 1)].column;
    const float *sums = (const float *)self->sums->data + left;
    const float *moments = (const float *)self->moments->data + left;
    Floats sum;
    Floats moment;
    Floats position;
    memcpy(&sum, sums + last, sizeof sum);
    memcpy(&moment, moments + last, sizeof moment);
    memcpy(&position, positions + last, sizeof position);
    fluxes[i] = (Floats)((Masks)sum & inside);
    ys[i] = (Floats)((Masks)moment & inside);
    xs[i] = fluxes[i] * position;
    for (gsize column = 0; column < last; column += GROUP) {
      memcpy(&sum, sums + column, sizeof sum);
      memcpy(&moment, moments + column, sizeof moment);
      memcpy(&position, positions + column, sizeof position);
      fluxes[i] += sum;
      ys[i] += moment;
      xs[i] += sum * position;
    }
  }
  sum_each(flux, fluxes);
  sum_each(x, xs);
  sum_each(y, ys);
}

GMM_INLINE gboolean follow_each_other(const GmmSubaperture *subapertures) {
  guint32 differences = 0;
  for (guint32 i = 1; i < GROUP; i++)
    differences |= subapertures[i].point - subapertures[0].point - i;
  return differences == 0;
}

/* Writes one axis of a group. `probe` turns NaN if a slope is not finite. */
GMM_INLINE void write_slopes(const GmmReading *reading, const GmmSubaperture *subapertures,
                             gsize count, gboolean in_a_run, const Floats *slopes, const Masks *lit,
                             gsize axis, float *output, Floats *probe) {
  Floats reference = {0};
  if (in_a_run)
    memcpy(&reference, reading->reference + axis + subapertures->point, sizeof reference);
  for (gsize i = 0; !in_a_run && i < count; i++)
    reference[i] = reading->reference[axis + subapertures[i].point * reading->step];
  Floats result = (Floats)((Masks)(*slopes * reading->scale - reference) & *lit);
  *probe += result * 0;
  if (in_a_run)
    memcpy(output + axis + subapertures->point, &result, sizeof result);
  for (gsize i = 0; !in_a_run && i < count; i++)
    output[axis + subapertures[i].point * reading->step] = result[i];
}

GMM_VECTORISED static void give_slopes(const GmmCentroids *self, const GmmStrip *strip,
                                       GmmReading *reading, float *restrict output) {
  Floats total = {0};
  Floats probe = {0};
  Masks dark = {0};
  gsize count = MIN(GROUP, strip->count);
  for (gsize next = 0; next < strip->count; next += GROUP) {
    /* The last group overlaps the one before it. */
    gsize first = MIN(next, strip->count - count);
    const GmmSubaperture *subapertures =
        &g_array_index(self->subapertures, GmmSubaperture, strip->first + first);
    Floats flux;
    Floats x;
    Floats y;
    sum_group(self, subapertures, count, &flux, &x, &y);
    Masks lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    Masks is_new = (lanes >= (gint32)(next - first)) & (lanes < (gint32)count);
    Masks lit = flux > reading->min_flux;
    total += (Floats)((Masks)flux & is_new);
    dark -= ~lit & is_new;
    x /= flux;
    y /= flux;
    gboolean in_a_run = count == GROUP && reading->step == 1 && follow_each_other(subapertures);
    write_slopes(reading, subapertures, count, in_a_run, &x, &lit, reading->x, output, &probe);
    write_slopes(reading, subapertures, count, in_a_run, &y, &lit, reading->y, output, &probe);
  }
  float flux = 0;
  for (gsize lane = 0; lane < GROUP; lane++) {
    flux += total[lane] + probe[lane];
    reading->dark += (gsize)dark[lane];
  }
  reading->flux += flux;
  reading->carries |= gmm_carry_unless_finite(flux);
}

void gmm_centroids_read(GmmSensor *sensor, GmmReading *reading, const GmmValues *frame,
                        gsize available, float *output) {
  GmmCentroids *self = (GmmCentroids *)sensor;
  for (; reading->done < self->strips->len; reading->done++) {
    const GmmStrip *strip = &g_array_index(self->strips, GmmStrip, reading->done);
    if (strip->needed > available)
      return;
    sum_columns(self, strip, find_rows(self, strip, frame), reading);
    give_slopes(self, strip, reading, output);
    reading->ready = strip->ready;
  }
}
