/* Sends a fused group its requests, and collects the products. It makes no call into CUDA. */
#include "core/backends/cuda/kernels/mailbox.h"
#include "core/backends/cuda/resident/fused/parts.h"
#include "core/base/spin.h"
#include "core/base/vectorise.h"

#include <stdatomic.h>
#include <string.h>

/* Gives a run its place in the vector, after those before it, in whole words of the matrix. */
static FusedWord lay_out(FusedParts *self, FusedRun *run, const CudaRows *matrix, GmmBand columns) {
  gsize unit = gmm_cuda_values_in_word(matrix);
  gsize in_slice = columns.first % matrix->columns;
  gsize before = columns.count > 0 ? in_slice % unit : 0;
  gsize values = gmm_round_up(before + columns.count, unit);
  *run = (FusedRun){columns.first, columns.count, self->wire_values + before};
  self->wire_values += values;
  gsize slice = columns.first / matrix->columns;
  return (FusedWord){
      .run = {.first = slice * matrix->slice_bytes / FUSED_WORD_BYTES + in_slice / unit,
              .words = values / unit}};
}

/* The values that fill a run's first and last word up are zeros. */
static void empty_for_values(const FusedParts *self) {
  guint32 *wire = self->plan->wire;
  gsize done = 0;
  for (const FusedRun *run = self->details.runs; run < self->details.runs + GMM_RUNS; run++) {
    memset(wire + done, 0, (run->place - done) * sizeof *wire);
    gmm_mailbox_empty(wire + run->place, run->count);
    done = run->place + run->count;
  }
  memset(wire + done, 0, (self->wire_values - done) * sizeof *wire);
}

void gmm_cuda_announce_fused(FusedParts *self, FusedKind kind, const GmmRequest *request,
                             FusedWord runs[GMM_RUNS]) {
  guint16 number = self->head.head.number + 1;
  number += number == self->started;
  guint loads = 0;
  for (guint i = 0; i < 2 && self->parts[i]; i++) {
    FusedMailbox *mailbox = &self->mailboxes[i];
    gmm_mailbox_empty(mailbox->words, mailbox->used);
    mailbox->used = mailbox->collected = 0;
    mailbox->segment_rows = gmm_cuda_registration_of(self->parts[i])->segment_rows;
    loads += gmm_cuda_registration_of(self->parts[i])->loads;
  }
  self->head = (FusedWord){.head = {.number = number,
                                    .product = request->product,
                                    .recurs = request->recurs,
                                    .hands_over = request->hands_over,
                                    .kind = kind,
                                    .first_slot = request->slots[0],
                                    .second_slot = request->slots[1],
                                    .first_rows = self->mailboxes[0].segment_rows,
                                    .second_rows = self->mailboxes[1].segment_rows,
                                    .loads = loads}};
  if (kind != FUSED_VALUES) {
    *self->plan->details = self->details;
    gmm_mailbox_empty(self->plan->summary, FUSED_LINE_WORDS);
    gmm_cuda_fused_ring(self, FUSED_PROGRESS, (FusedWord){0});
  }
  for (guint i = 0; i < GMM_RUNS; i++) {
    runs[i].run.number = number;
    gmm_cuda_fused_ring(self, FUSED_RUN + i, runs[i]);
  }
  gmm_cuda_fused_ring(self, FUSED_HEAD, self->head);
}

static void announce(GmmFusedParts *base, const GmmRequest *request) {
  FusedParts *self = (FusedParts *)base;
  for (guint i = 0; i < 2 && self->parts[i]; i++)
    atomic_store_explicit(&self->parts[i]->live, &self->parts[i]->slots[request->slots[i]],
                          memory_order_relaxed);
  FusedWord runs[GMM_RUNS];
  self->wire_values = 0;
  for (guint i = 0; i < GMM_RUNS; i++)
    runs[i] = lay_out(self, &self->details.runs[i], gmm_cuda_fused_matrix(self, request->product),
                      request->runs[i]);
  const GmmFrontPart *part = &request->part;
  self->details.part = *part;
  FusedKind kind = !request->from_pixels    ? FUSED_VALUES
                   : part->front.has_sensor ? FUSED_SLOPES
                                            : FUSED_PIXELS;
  gsize size = gmm_type_size(part->front.type);
  if (kind == FUSED_VALUES)
    empty_for_values(self);
  else
    gmm_mailbox_empty(self->plan->wire, kind == FUSED_SLOPES
                                            ? self->wire_values
                                            : self->wire_values * size / sizeof(guint32));
  gmm_cuda_announce_fused(self, kind, request, runs);
  if (kind == FUSED_SLOPES)
    gmm_reclaim((char *)self->plan->frame + part->first_pixel * size,
                (part->end_pixel - part->first_pixel) * size);
}

static void send_values(GmmFusedParts *base, GmmBand columns, const float *x) {
  const FusedParts *self = (FusedParts *)base;
  const FusedRun *run = self->details.runs;
  run += columns.first - run->column >= run->count;
  gmm_mailbox_post(self->plan->wire + run->place + (columns.first - run->column), x, columns.count);
}

static void start(GmmFusedParts *base, float ratio) {
  FusedParts *self = (FusedParts *)base;
  guint32 bits;
  memcpy(&bits, &ratio, sizeof bits);
  self->started = self->head.head.number;
  gmm_cuda_fused_ring(self, FUSED_START,
                      (FusedWord){.start = {.number = self->started, .ratio = bits}});
}

/* Copies whole lines, so each segment's last ones are overwritten by the next. */
GMM_VECTORISED static gboolean collect(FusedMailbox *mailbox, float *sums) {
  const gsize rows = mailbox->segment_rows;
  const gsize places = gmm_round_up(rows, FUSED_LINE_WORDS);
  const gsize segments = (mailbox->rows + rows - 1) / rows;
  /* Segments arrive in any order, and far more of them can be fetched at once than read. */
  gmm_fetch_from_afar(mailbox->words + mailbox->collected * places, 0,
                      MIN(segments - mailbox->collected, 256) * places * sizeof(guint32));
  for (gsize segment = mailbox->collected; segment < segments; segment++) {
    guint32 missing = 0;
    for (gsize first = 0; first < places; first += FUSED_LINE_WORDS) {
      guint32 line[FUSED_LINE_WORDS];
      memcpy(line, mailbox->words + segment * places + first, sizeof line);
      for (gsize i = 0; i < FUSED_LINE_WORDS; i++)
        missing |= line[i] == GMM_MAILBOX_EMPTY;
      memcpy(sums + segment * rows + first, line, sizeof line);
    }
    if (missing) {
      mailbox->collected = segment;
      return FALSE;
    }
  }
  mailbox->used = segments * places;
  return TRUE;
}

typedef struct {
  FusedParts *self;
  FusedMailbox *mailbox;
} Awaited;

cudaError_t gmm_cuda_fused_not_ready(const FusedParts *self) {
  cudaError_t failure = self->registration->failure;
  return failure != cudaSuccess ? failure : cudaErrorNotReady;
}

static cudaError_t poll(gpointer data) {
  const Awaited *awaited = data;
  /* Also tells the compiler that the memory changes behind its back. */
  atomic_thread_fence(memory_order_acquire);
  return collect(awaited->mailbox, awaited->self->sums) ? cudaSuccess
                                                        : gmm_cuda_fused_not_ready(awaited->self);
}

static gboolean wait_for(GmmFusedParts *base, guint product, float *y, gint64 deadline,
                         GError **error) {
  FusedParts *self = (FusedParts *)base;
  Awaited awaited = {self, &self->mailboxes[product]};
  if (!gmm_cuda_await_job(self->parts[0], poll, &awaited, deadline, error))
    return FALSE;
  if (y)
    memcpy(y, self->sums, awaited.mailbox->rows * sizeof *y);
  return TRUE;
}

static void set_busy(GmmFusedParts *base, gboolean busy) {
  atomic_store_explicit(&((FusedParts *)base)->parts[0]->busy, busy, memory_order_relaxed);
}

const GmmFusedBackend gmm_cuda_fused = {.works_alone = TRUE,
                                        .front = &gmm_cuda_front,
                                        .open = gmm_cuda_open_fused,
                                        .close = gmm_cuda_close_fused,
                                        .announce = announce,
                                        .send = send_values,
                                        .start = start,
                                        .wait = wait_for,
                                        .set_busy = set_busy};
