/* Makes and frees a fused group's memory: one pinned block, and one on the device. */
#include "core/backends/cuda/resident/fused/parts.h"
#include "core/base/error.h"

#include <string.h>

#define ALIGNMENT 256

/* Hands out pieces of a block. Without a start it only counts. */
typedef struct {
  char *start;
  gsize used;
} Block;

static void *take(Block *block, gsize bytes) {
  void *piece = block->start ? block->start + block->used : NULL;
  block->used += gmm_round_up(bytes, ALIGNMENT);
  return piece;
}

/* Two runs may share a word, and each may start and end in the middle of one. */
static gsize vector_bytes(const CudaRows *matrix) {
  return (matrix->columns + 4 * gmm_cuda_values_in_word(matrix)) * sizeof(float);
}

/* No arrangement wastes more than a line on each row, or on each block and whole segment. */
static gsize mailbox_words(const CudaRows *matrix, gsize blocks) {
  return MIN(matrix->rows, blocks + matrix->rows / (FUSED_SEGMENT_ROWS / 2) + 1) *
         FUSED_SEGMENT_ROWS;
}

static void lay_out_front(FusedPlan *plan, GmmFrontSize front, gsize blocks, Block *pinned,
                          Block *device) {
  plan->sensor_pixels = front.points > 0 ? front.pixels : 0;
  plan->details = take(pinned, sizeof *plan->details);
  plan->summary = take(pinned, FUSED_LINE_WORDS * sizeof *plan->summary);
  plan->frame = take(pinned, plan->sensor_pixels * sizeof(float));
  plan->all_tables = take(device, 0);
  for (GmmFrontTable table = 0; table < GMM_FRONT_TABLES; table++)
    plan->tables[table] = take(device, gmm_front_table_words(front, table) * sizeof(guint32));
  plan->calibrated = take(device, plan->sensor_pixels * sizeof(float));
  plan->sets = take(device, FUSED_SETS * blocks * FUSED_WORD_BYTES);
}

static FusedPlan lay_out(FusedParts *self, GmmFrontSize front, gsize blocks, Block *pinned,
                         Block *device) {
  FusedPlan plan = {.input = take(device, sizeof *plan.input)};
  self->plan = take(pinned, sizeof plan);
  gsize rows = gmm_cuda_fused_matrix(self, 0)->rows;
  plan.handover = take(pinned, GMM_HANDOVER_TABLES * rows * sizeof(float));
  gsize wire_bytes = front.pixels > 0 ? GMM_TABLE_PIECE * sizeof(guint32) : 0;
  for (guint i = 0; i < 2 && self->parts[i]; i++) {
    const CudaRows *matrix = gmm_cuda_fused_matrix(self, i);
    gsize words = mailbox_words(matrix, blocks);
    plan.products[i] = (FusedProduct){.x = take(device, vector_bytes(matrix)),
                                      .mailbox = take(pinned, words * sizeof(guint32))};
    self->mailboxes[i] =
        (FusedMailbox){.rows = matrix->rows, .used = words, .words = plan.products[i].mailbox};
    wire_bytes = MAX(wire_bytes, vector_bytes(matrix));
  }
  plan.wire = take(pinned, wire_bytes);
  lay_out_front(&plan, front, blocks, pinned, device);
  return plan;
}

static gboolean allocate(FusedParts *self, GmmFrontSize front, GError **error) {
  gsize rows = 0;
  for (guint i = 0; i < 2 && self->parts[i]; i++) {
    const CudaRows *matrix = gmm_cuda_fused_matrix(self, i);
    if (matrix->row_bytes / FUSED_WORD_BYTES > FUSED_MOST_WORDS)
      return gmm_fail(error, GMM_ERROR_SETTINGS, "a row of the matrix is longer than 256 MiB");
    rows = MAX(rows, matrix->rows);
  }
  self->sums = g_new(float, rows + FUSED_SEGMENT_ROWS);
  int blocks = 0;
  if (!gmm_cuda_check(
          cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, self->parts[0]->device),
          "starting up", error))
    return FALSE;
  Block pinned = {0};
  Block device = {0};
  lay_out(self, front, blocks, &pinned, &device);
  self->plan = gmm_cuda_allocate_pinned(pinned.used, error);
  if (!self->plan)
    return FALSE;
  memset(self->plan, 0, pinned.used);
  device.start = gmm_cuda_allocate(device.used, "a frame", error);
  if (!device.start)
    return FALSE;
  FusedPlan plan = lay_out(self, front, blocks, &(Block){.start = (char *)self->plan},
                           &(Block){.start = device.start});
  *self->plan = plan;
  self->base = (GmmFusedParts){gmm_handover_in(plan.handover, self->mailboxes[0].rows), plan.frame,
                               g_new0(float, 2 * front.points)};
  return gmm_cuda_zero(device.start, device.used, self->parts[0]->live->stream, error);
}

void gmm_cuda_close_fused(GmmFusedParts *base) {
  FusedParts *self = (FusedParts *)base;
  g_auto(CudaDeviceScope) scope = {0};
  gmm_cuda_enter(&scope, self->parts[0]->device, NULL);
  g_auto(CudaPause) pause = gmm_cuda_pause();
  gmm_cuda_fuse(self->parts[0]->device, self->registration, NULL, NULL);
  self->parts[0]->busy = FALSE;
  if (self->plan)
    gmm_cuda_free(self->plan->input);
  gmm_cuda_free_pinned(self->plan);
  g_free(base->slopes);
  g_free(self->sums);
  g_free(self);
}

GmmFusedParts *gmm_cuda_open_fused(GmmPart *first, GmmPart *second, GmmFrontSize front,
                                   GError **error) {
  int device = ((CudaPart *)first)->device;
  g_auto(CudaDeviceScope) scope = {0};
  if (gmm_cuda_is_stuck(device)) {
    gmm_cuda_fail(device, cudaErrorTimeout, "doing earlier work", error);
    return NULL;
  }
  if (!gmm_cuda_enter(&scope, device, error))
    return NULL;
  g_auto(CudaPause) pause = gmm_cuda_pause();
  FusedParts *self = g_new0(FusedParts, 1);
  self->parts[0] = (CudaPart *)first;
  self->parts[1] = (CudaPart *)second;
  self->registration = gmm_cuda_registration_of(self->parts[0]);
  if (!allocate(self, front, error)) {
    gmm_cuda_close_fused(&self->base);
    return NULL;
  }
  gmm_cuda_fuse(device, self->registration,
                second ? gmm_cuda_registration_of(self->parts[1]) : NULL, self->plan);
  return &self->base;
}
