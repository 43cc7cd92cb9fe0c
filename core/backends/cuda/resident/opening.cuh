/* A launch is queued before the last has ended, so it learns from the host's memory where that left
 * off. Only the input block looks there, and tells its workers: reads of one line over the bus take
 * turns, and those of all blocks would take over 100 µs. */
#pragma once

#include "core/backends/cuda/resident/common.cuh"

/* False if the input block never ran. */
static __device__ inline bool open_launch(const ResidentLaunch &launch, const ResidentGroup &group,
                                          ResidentRequest &served) {
  __shared__ guint64 opening;
  volatile guint64 &posted = group.input->opening;
  if (blockIdx.x == group.first_block) {
    guint32 last = 0;
    if (threadIdx.x == 0)
      last = __ldcv(group.fused ? &group.doorbell->fused_served : &group.doorbell->served);
    if (group.fused && threadIdx.x < sizeof(FusedPlan) / sizeof(guint64))
      reinterpret_cast<guint64 *>(&group.input->plan)[threadIdx.x] =
          __ldcv(reinterpret_cast<const guint64 *>(group.fused) + threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      posted = opening = guint64{launch.id} << 32 | last;
    }
  } else if (threadIdx.x == 0) {
    const guint64 deadline = now_ns() + GRACE_NS;
    do
      opening = posted;
    while (upper_half(opening) != launch.id && now_ns() <= deadline);
    __threadfence();
  }
  __syncthreads();
  served = request_in(opening);
  return upper_half(opening) == launch.id;
}
