/* Sums over a frame that all workers add to. Each posts its share to a set in device memory, which
 * starts as EMPTY. */
#pragma once

#include "core/backends/cuda/resident/fused/common.cuh"

#include <cfloat>

struct Totals {
  float flux = 0; /* NaN once any value was not finite */
  float peak = -FLT_MAX;
  unsigned dark = 0;

  __device__ void check(float value) {
    flux += value * 0;
  }

  __device__ void add(uint4 other) {
    flux += __uint_as_float(other.x);
    peak = fmaxf(peak, __uint_as_float(other.y));
    dark += other.z;
  }

  /* The first two have been through arithmetic, which gives no EMPTY. */
  __device__ uint4 words() const {
    return {__float_as_uint(flux), __float_as_uint(peak), dark, 0};
  }

  /* Every lane gets the same result. */
  __device__ void add_lanes() {
#pragma unroll
    for (unsigned distance = WARP / 2; distance > 0; distance /= 2) {
      uint4 own = words();
      add({__shfl_xor_sync(WHOLE_WARP, own.x, distance),
           __shfl_xor_sync(WHOLE_WARP, own.y, distance),
           __shfl_xor_sync(WHOLE_WARP, own.z, distance), 0});
    }
  }
};

static __device__ inline uint4 *set_of(const FusedPlan &plan, const ResidentGroup &group,
                                       FusedSet set) {
  return static_cast<uint4 *>(plan.sets) + set * group.workers;
}

/* For one warp. `gives_up` is asked after each look that finds a share missing. */
template <typename GivesUp>
static __device__ inline bool await_totals(const FusedPlan &plan, const ResidentGroup &group,
                                           FusedSet set, Totals &totals, GivesUp gives_up) {
  constexpr unsigned AT_ONCE = 5;
  const uint4 *shares = set_of(plan, group, set);
  for (unsigned first = lane(); first - lane() < group.workers; first += AT_ONCE * WARP) {
    for (unsigned spins = 1;; spins++) {
      uint4 seen[AT_ONCE];
#pragma unroll
      for (unsigned i = 0; i < AT_ONCE; i++)
        seen[i] = first + i * WARP < group.workers ? peek_quad(shares + first + i * WARP)
                                                   : Totals().words();
      bool come = true;
      Totals sum = totals;
#pragma unroll
      for (unsigned i = 0; i < AT_ONCE; i++) {
        come &= has_come(seen[i]);
        sum.add(seen[i]);
      }
      if (__all_sync(WHOLE_WARP, come)) {
        totals = sum;
        break;
      }
      if (gives_up(spins))
        return false;
    }
  }
  totals.add_lanes();
  return true;
}
