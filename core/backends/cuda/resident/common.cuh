/* What the resident kernel's input blocks and workers share. */
#pragma once

#include "core/backends/cuda/kernels/dot.cuh"
#include "core/backends/cuda/resident/protocol.h"

#include <cuda_pipeline_primitives.h>

static __device__ inline unsigned lane() {
  return threadIdx.x % WARP;
}

static __device__ inline unsigned warp() {
  return threadIdx.x / WARP;
}

static __device__ inline guint64 now_ns() {
  guint64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

static __device__ inline ResidentRequest request_in(guint64 word) {
  ResidentRequest request;
  request.bits = static_cast<guint32>(word);
  return request;
}

static __device__ inline guint32 upper_half(guint64 word) {
  return static_cast<guint32>(word >> 32);
}

static __device__ inline volatile guint64 &command_of(const ResidentGroup &group) {
  return *static_cast<volatile guint64 *>(&group.input->command);
}

/* Holds a request's number once that request's piece is in the device input. */
static __device__ inline guint32 *flag_of(const ResidentGroup &group, unsigned piece) {
  return reinterpret_cast<guint32 *>(group.input + 1) + size_t{piece} * RESIDENT_FLAG_WORDS;
}

static __device__ inline float4 *frame_of(const ResidentGroup &group) {
  return reinterpret_cast<float4 *>(flag_of(group, resident_pieces(group.matrix.columns)));
}

/* Where a quad (four floats) lies in the device input. A word of halves meets two quads, so the
 * even and the odd ones lie apart, and a warp's loads stay contiguous. */
static __device__ inline unsigned place_of_quad(unsigned quad, bool half) {
  return half ? quad / (2 * WARP) * (2 * WARP) + quad % 2 * WARP + quad / 2 % WARP : quad;
}

static __device__ inline bool is_told_to_stop(const ResidentLaunch &launch, guint32 stop) {
  return stop == launch.id || stop == RESIDENT_STOP_ALL;
}

/* A worker outlives its lifetime by this much only if its input block never ran. */
static constexpr guint64 GRACE_NS = 5'000'000'000;

static __device__ inline guint64 cache_policy(bool stays) {
  guint64 policy = 0;
#if __CUDA_ARCH__ >= 800
  if (stays)
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
  else
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#endif
  return policy;
}

/* From global to shared memory, without waiting where the device can do that. */
static __device__ inline void copy_word(uint4 *target, const uint4 *source, guint64 policy) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(
                   static_cast<unsigned>(__cvta_generic_to_shared(target))),
               "l"(source), "l"(policy)
               : "memory");
#else
  *target = __ldcg(source);
#endif
}
