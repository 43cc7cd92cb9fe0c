/* The slopes of one point of a sensor, from a calibrated frame in device memory. The formulas are
 * those of core/stages/slopes/. */
#pragma once

#include "core/backends/cuda/resident/fused/totals.cuh"

/* A NaN stays one, so that the frame is found to be bad. */
static __device__ inline float above_threshold(float pixel, float threshold, bool zeroes) {
  return pixel <= threshold ? 0 : zeroes ? pixel : pixel - threshold;
}

/* An infinite peak gives NaN, since an infinite threshold would hide that pixel. */
static __device__ inline float part_of_peak(float part, float peak) {
  return part * peak + peak * 0;
}

/* Before the division. */
struct Moments {
  float x, y, flux;
};

/* By a whole warp. `threshold` is in counts unless it is of the subaperture. */
static __device__ inline Moments centroid(const FusedPlan &plan, const GmmFront &front,
                                          unsigned corner, float threshold) {
  constexpr unsigned AT_ONCE = 4;
  const unsigned size = front.size, count = size * size;
  auto place_of = [&](unsigned i) { return corner + i / size * front.width + i % size; };
  if (front.threshold_of == GMM_OF_SUBAPERTURE) {
    float peak = -FLT_MAX;
    for (unsigned i = lane(); i < count; i += WARP)
      peak = fmaxf(peak, __ldcg(plan.calibrated + place_of(i)));
    for (unsigned distance = WARP / 2; distance > 0; distance /= 2)
      peak = fmaxf(peak, __shfl_xor_sync(WHOLE_WARP, peak, distance));
    threshold = part_of_peak(threshold, peak);
  }
  const float *weights = reinterpret_cast<const float *>(plan.tables[GMM_TABLE_WEIGHTS]);
  const float centre = (size - 1) / 2.0F;
  Moments sums{};
  for (unsigned first = lane(); first < count; first += AT_ONCE * WARP) {
    float pixels[AT_ONCE], factors[AT_ONCE];
#pragma unroll
    for (unsigned k = 0; k < AT_ONCE; k++) {
      unsigned i = min(first + k * WARP, count - 1);
      pixels[k] = __ldcg(plan.calibrated + place_of(i));
      factors[k] =
          front.weighting == GMM_UNWEIGHTED
              ? 1
              : __ldcg(weights + (front.weighting == GMM_WEIGHTS_OF_FRAME ? place_of(i) : i));
    }
#pragma unroll
    for (unsigned k = 0; k < AT_ONCE; k++) {
      unsigned i = first + k * WARP;
      float value =
          i < count ? above_threshold(pixels[k], threshold, front.zeroes) * factors[k] : 0;
      sums.x += value * (i % size - centre);
      sums.y += value * (i / size - centre);
      sums.flux += value;
    }
  }
  return {warp_total(sums.x), warp_total(sums.y), warp_total(sums.flux)};
}

/* By one thread. */
static __device__ inline Moments compare_pupils(const FusedPlan &plan, const GmmFront &front,
                                                uint4 places, float threshold) {
  float a = __ldcg(plan.calibrated + places.x), b = __ldcg(plan.calibrated + places.y);
  float c = __ldcg(plan.calibrated + places.z), d = __ldcg(plan.calibrated + places.w);
  if (front.threshold_of == GMM_OF_SUBAPERTURE)
    threshold = part_of_peak(threshold, fmaxf(fmaxf(a, b), fmaxf(c, d)));
  a = above_threshold(a, threshold, front.zeroes);
  b = above_threshold(b, threshold, front.zeroes);
  c = above_threshold(c, threshold, front.zeroes);
  d = above_threshold(d, threshold, front.zeroes);
  return {(a - b) + (c - d), (a - c) + (b - d), (a + b) + (c + d)};
}
