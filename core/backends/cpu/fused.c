/* Fused products on the CPU, which works when it is waited for. */
#include "core/backends/cpu/part.h"
#include "core/base/vectorise.h"

#include <string.h>

typedef struct {
  GmmFusedParts base;
  CpuPart *parts[2];
  GmmRequest request;
  float ratio;
  GmmArray *memory;
  float *x[2]; /* each product's vector */
  float *sums; /* of the first product */
  float *second_run;
} Fused;

static GmmFusedParts *open_parts(GmmPart *first, GmmPart *second, GmmFrontSize front,
                                 GError **error) {
  const GmmPartSpec *spec = &((CpuPart *)first)->spec;
  gsize floats = (GMM_HANDOVER_TABLES + 3) * spec->rows + spec->columns;
  GmmArray *memory = gmm_array_new(GMM_FLOAT32, &(GmmShape){1, {floats}}, error);
  if (!memory)
    return NULL;
  float *x = memory->data;
  float *rows = x + spec->columns;
  Fused *self = g_new(Fused, 1);
  *self = (Fused){.base = {gmm_handover_in(rows + 3 * spec->rows, spec->rows)},
                  .parts = {(CpuPart *)first, (CpuPart *)second},
                  .memory = memory,
                  .x = {x, rows},
                  .sums = rows + spec->rows,
                  .second_run = rows + 2 * spec->rows};
  return &self->base;
}

static void close_parts(GmmFusedParts *base) {
  gmm_array_unref(((Fused *)base)->memory);
  g_free(base);
}

static void announce(GmmFusedParts *base, const GmmRequest *request) {
  ((Fused *)base)->request = *request;
}

static void send_values(GmmFusedParts *base, GmmBand columns, const float *x) {
  Fused *self = (Fused *)base;
  memcpy(self->x[self->request.product] + columns.first, x, columns.count * sizeof *x);
}

static void start(GmmFusedParts *base, float ratio) {
  ((Fused *)base)->ratio = ratio;
}

static void multiply(const Fused *self, guint product, GmmBand run, float *sums) {
  const CpuPart *part = self->parts[product];
  GmmBlock matrix =
      gmm_block_columns(&part->slots[self->request.slots[product]], run.first, run.count);
  GmmBlock x = gmm_block_dense(GMM_FLOAT32, self->x[product] + run.first, run.count, 1, TRUE);
  GmmBlock y = gmm_block_dense(GMM_FLOAT32, sums, part->spec.rows, 1, TRUE);
  part->runner->run(part, &matrix, &x, &y);
}

static void multiply_first(Fused *self, float *y) {
  const GmmBand *runs = self->request.runs;
  gsize rows = self->parts[0]->spec.rows;
  multiply(self, 0, runs[0], self->sums);
  if (runs[1].count > 0) {
    multiply(self, 0, runs[1], self->second_run);
    for (gsize i = 0; i < rows; i++)
      self->sums[i] += self->second_run[i];
  }
  memcpy(y, self->sums, rows * sizeof *y);
}

GMM_VECTORISED static void hand_over(float *restrict x, GmmHandover with, const float *sums,
                                     float ratio, gsize rows) {
  for (gsize i = 0; i < rows; i++) {
    float total = gmm_handover_total(sums[i], with.earlier[i], with.reference[i], ratio);
    float value = with.gain[i] * total + with.offset[i];
    x[i] = MAX(MIN(value, with.most[i]), with.least[i]);
  }
}

static gboolean wait_for(GmmFusedParts *base, guint product, float *y, gint64 deadline,
                         GError **error) {
  Fused *self = (Fused *)base;
  gsize modes = self->parts[0]->spec.rows;
  if (!y)
    return TRUE;
  if (product == 0) {
    multiply_first(self, y);
  } else {
    if (self->request.hands_over)
      hand_over(self->x[1], base->handover, self->sums, self->ratio, modes);
    multiply(self, 1, (GmmBand){0, modes}, y);
  }
  self->parts[product]->backwards ^= self->request.recurs;
  return TRUE;
}

const GmmFusedBackend gmm_cpu_fused = {.open = open_parts,
                                       .close = close_parts,
                                       .announce = announce,
                                       .send = send_values,
                                       .start = start,
                                       .wait = wait_for};
