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

/* Gives each lane its pixels of the calibrated frame, once all of the warp's have come. If the wait
 * is given up, they are NaN. */
template <typename GivesUp>
static __device__ inline float4 await_calibrated(const FusedPlan &plan, uint4 places,
                                                 GivesUp gives_up) {
  const volatile guint32 *frame = reinterpret_cast<guint32 *>(plan.calibrated);
  for (unsigned spins = 1;; spins++) {
    uint4 words = {frame[places.x], frame[places.y], frame[places.z], frame[places.w]};
    if (__all_sync(WHOLE_WARP, has_come(words)) || gives_up(spins))
      return floats_in(words);
  }
}

/* By a whole warp. `threshold` is in counts unless it is of the subaperture. */
template <typename GivesUp>
static __device__ inline Moments centroid(const FusedPlan &plan, const GmmFront &front,
                                          unsigned corner, float threshold, GivesUp gives_up) {
  const unsigned size = front.size, count = size * size;
  const float *weights = reinterpret_cast<const float *>(plan.tables[GMM_TABLE_WEIGHTS]);
  const float centre = (size - 1) / 2.0F;
  Moments sums{};
  float peak = -FLT_MAX;
#pragma unroll 1
  for (bool only_peak = front.threshold_of == GMM_OF_SUBAPERTURE;; only_peak = false) {
    for (unsigned first = lane(); first - lane() < count; first += 4 * WARP) {
      unsigned places[4];
      float factors[4], xs[4], ys[4];
#pragma unroll
      for (unsigned k = 0; k < 4; k++) {
        unsigned i = min(first + k * WARP, count - 1);
        places[k] = corner + i / size * front.width + i % size;
        xs[k] = i % size - centre;
        ys[k] = i / size - centre;
        factors[k] =
            front.weighting == GMM_UNWEIGHTED
                ? 1
                : __ldcg(weights + (front.weighting == GMM_WEIGHTS_OF_FRAME ? places[k] : i));
      }
      float4 pixels =
          await_calibrated(plan, make_uint4(places[0], places[1], places[2], places[3]), gives_up);
#pragma unroll
      for (unsigned k = 0; k < 4; k++) {
        float value = above_threshold(value_in(pixels, k), threshold, front.zeroes) * factors[k];
        value = first + k * WARP < count && !only_peak ? value : 0;
        peak = fmaxf(peak, value_in(pixels, k));
        sums = {sums.x + value * xs[k], sums.y + value * ys[k], sums.flux + value};
      }
    }
    if (!only_peak)
      return {warp_total(sums.x), warp_total(sums.y), warp_total(sums.flux)};
    for (unsigned distance = WARP / 2; distance > 0; distance /= 2)
      peak = fmaxf(peak, __shfl_xor_sync(WHOLE_WARP, peak, distance));
    threshold = part_of_peak(threshold, peak);
  }
}

/* By one thread, from the pixels of its point in the four pupils. */
static __device__ inline Moments compare_pupils(const GmmFront &front, float4 pixels,
                                                float threshold) {
  if (front.threshold_of == GMM_OF_SUBAPERTURE)
    threshold =
        part_of_peak(threshold, fmaxf(fmaxf(pixels.x, pixels.y), fmaxf(pixels.z, pixels.w)));
  float a = above_threshold(pixels.x, threshold, front.zeroes);
  float b = above_threshold(pixels.y, threshold, front.zeroes);
  float c = above_threshold(pixels.z, threshold, front.zeroes);
  float d = above_threshold(pixels.w, threshold, front.zeroes);
  return {(a - b) + (c - d), (a - c) + (b - d), (a + b) + (c + d)};
}
