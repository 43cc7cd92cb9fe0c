/* What a fused group's input block and workers share. */
#pragma once

#include "core/backends/cuda/kernels/mailbox.h"
#include "core/backends/cuda/resident/common.cuh"

static __device__ inline FusedWord word_from(guint64 bits) {
  FusedWord word;
  word.bits = bits;
  return word;
}

static __device__ inline FusedWord word_of_lane(guint64 bits, unsigned of_lane) {
  return word_from(__shfl_sync(WHOLE_WARP, bits, of_lane));
}

struct FusedRequest {
  FusedWord head, run, second_run;

  /* From a warp whose first lanes have read a word each. */
  static __device__ FusedRequest from_lanes(guint64 bits) {
    return {word_of_lane(bits, FUSED_HEAD), word_of_lane(bits, FUSED_RUN),
            word_of_lane(bits, FUSED_SECOND_RUN)};
  }

  __device__ unsigned number() const {
    return head.head.number;
  }

  __device__ FusedKind kind() const {
    return static_cast<FusedKind>(head.head.kind);
  }

  __device__ bool is_whole() const {
    return run.run.number == number() && second_run.run.number == number();
  }

  __device__ unsigned words() const {
    return run.run.words + second_run.run.words;
  }
};

static __device__ inline unsigned quads_in_word(const CudaRows &matrix) {
  return matrix.half ? 2 : 1;
}

static __device__ inline unsigned words_in_row(const CudaRows &matrix) {
  return (matrix.columns + 4 * quads_in_word(matrix) - 1) / (4 * quads_in_word(matrix));
}

/* Past the first cache. Its four values are not read at one instant, and need not be. */
static __device__ inline uint4 peek_quad(const void *address) {
  uint4 quad;
  asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w)
               : "l"(address)
               : "memory");
  return quad;
}

static __device__ inline void post_quad(void *address, uint4 quad) {
  asm volatile("st.volatile.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(quad.x),
               "r"(quad.y), "r"(quad.z), "r"(quad.w)
               : "memory");
}

static __device__ inline bool has_come(uint4 quad) {
  return quad.x != GMM_MAILBOX_EMPTY && quad.y != GMM_MAILBOX_EMPTY &&
         quad.z != GMM_MAILBOX_EMPTY && quad.w != GMM_MAILBOX_EMPTY;
}

static __device__ inline float4 floats_in(uint4 quad) {
  return {__uint_as_float(quad.x), __uint_as_float(quad.y), __uint_as_float(quad.z),
          __uint_as_float(quad.w)};
}

static __device__ inline float value_in(float4 quad, unsigned i) {
  return i == 0 ? quad.x : i == 1 ? quad.y : i == 2 ? quad.z : quad.w;
}

static __device__ inline guint64 peek_word(const guint64 *address) {
  return *static_cast<const volatile guint64 *>(address);
}

static __device__ inline void post_word(guint64 *address, guint64 word) {
  *static_cast<volatile guint64 *>(address) = word;
}

/* The input block's words, and then `ended`, a lane for each. */
static __device__ inline guint64 read_news(const FusedPlan &plan) {
  return lane() <= FUSED_WORDS ? peek_word(reinterpret_cast<guint64 *>(plan.input) + lane()) : 0;
}

/* By one warp. */
static __device__ inline void copy_details(FusedDetails &to, const FusedDetails &from) {
  static_assert(sizeof to <= WARP * sizeof(guint32));
  if (lane() < sizeof to / sizeof(guint32))
    reinterpret_cast<volatile guint32 *>(&to)[lane()] =
        reinterpret_cast<const volatile guint32 *>(&from)[lane()];
  __syncwarp();
}

/* Copies the plan into the block's shared memory. */
static __device__ inline const FusedPlan &fetch_plan(const ResidentGroup &group) {
  __shared__ FusedPlan plan;
  if (threadIdx.x < sizeof plan / sizeof(guint64))
    reinterpret_cast<guint64 *>(&plan)[threadIdx.x] =
        peek_word(reinterpret_cast<const guint64 *>(&group.input->plan) + threadIdx.x);
  __syncthreads();
  return plan;
}
