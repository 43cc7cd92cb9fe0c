/* The host's side of a fused group: what memory.c sets up, and runner.c and front.c work with. */
#pragma once

#include "core/backends/cuda/part.h"
#include "core/backends/cuda/resident/supervisor.h"

typedef struct {
  gsize rows, segment_rows;
  gsize collected; /* segments */
  gsize used;      /* words that are to be emptied */
  guint32 *words;
} FusedMailbox;

typedef struct {
  GmmFusedParts base;
  CudaPart *parts[2];
  CudaRegistration *registration; /* the first part's */
  FusedPlan *plan;                /* at the start of all that is pinned */
  FusedWord head;
  guint started;        /* the number of the last request that was */
  FusedDetails details; /* of the latest request */
  gsize wire_values;    /* that it has, with those that fill its words up */
  FusedMailbox mailboxes[2];
  float *sums; /* with room for a last segment's whole lines */
} FusedParts;

static inline gsize gmm_round_up(gsize value, gsize unit) {
  return (value + unit - 1) / unit * unit;
}

static inline const CudaRows *gmm_cuda_fused_matrix(const FusedParts *self, guint product) {
  return &gmm_cuda_registration_of(self->parts[product])->group.matrix;
}

static inline gsize gmm_cuda_values_in_word(const CudaRows *matrix) {
  return FUSED_WORD_BYTES / (matrix->half ? 2 : 4);
}

static inline void gmm_cuda_fused_ring(const FusedParts *self, guint which, FusedWord word) {
  __atomic_store_n(&self->registration->group.doorbell->fused[which], word.bits, __ATOMIC_RELEASE);
}

GmmFusedParts *gmm_cuda_open_fused(GmmPart *first, GmmPart *second, GmmFrontSize front,
                                   GError **error);
void gmm_cuda_close_fused(GmmFusedParts *base);

/* Empties what the request is answered in, and rings for it. `details` and the wire are ready. */
void gmm_cuda_announce_fused(FusedParts *self, FusedKind kind, const GmmRequest *request,
                             FusedWord runs[GMM_RUNS]);

/* What a poll gives that has found nothing. */
cudaError_t gmm_cuda_fused_not_ready(const FusedParts *self);

extern const GmmFrontBackend gmm_cuda_front;
