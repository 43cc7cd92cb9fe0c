/* Raw pixels in the host's memory, four at a time, and their calibration. */
#pragma once

#include "core/backends/cuda/resident/fused/common.cuh"

/* Past every cache. The words that the type does not fill are zeros. */
static __device__ inline uint4 peek_pixels(const void *pixels, GmmType type, size_t quad) {
  uint4 words{};
  if (type == GMM_FLOAT32)
    words = peek_quad(static_cast<const uint4 *>(pixels) + quad);
  else if (type == GMM_UINT8)
    words.x = static_cast<const volatile guint32 *>(pixels)[quad];
  else
    asm volatile("ld.volatile.global.v2.u32 {%0, %1}, [%2];"
                 : "=r"(words.x), "=r"(words.y)
                 : "l"(static_cast<const uint2 *>(pixels) + quad)
                 : "memory");
  return words;
}

static __device__ inline float pixel_in(uint4 words, GmmType type, unsigned i) {
  if (type == GMM_FLOAT32)
    return value_in(floats_in(words), i);
  if (type == GMM_UINT8)
    return words.x >> 8 * i & 0xff;
  return (i < 2 ? words.x : words.y) >> 16 * (i % 2) & 0xffff;
}

/* The tables' entries for four pixels. They are loaded before the pixels are waited for. */
struct Calibration {
  float4 dark{}, gains{1, 1, 1, 1}, reference{};

  __device__ void load(const FusedPlan &plan, const GmmFront &front, size_t quad) {
    auto entries = [&](GmmFrontTable table) {
      return __ldcg(reinterpret_cast<const float4 *>(plan.tables[table]) + quad);
    };
    if (front.calibrates)
      dark = entries(GMM_TABLE_DARK);
    if (front.has_gains)
      gains = entries(GMM_TABLE_GAINS);
    if (front.has_reference)
      reference = entries(GMM_TABLE_REFERENCE);
  }

  /* Outside the mask it is 0 whatever the pixel holds, NaN too. */
  __device__ float weigh(float pixel, unsigned i) const {
    return isnan(value_in(dark, i)) ? 0 : (pixel - value_in(dark, i)) * value_in(gains, i);
  }

  __device__ float finish(float weighed, float scale, unsigned i) const {
    return weighed * scale - value_in(reference, i);
  }
};
