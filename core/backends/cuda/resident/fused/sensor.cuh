/* A worker's share in turning a request's pixels into slopes, before it multiplies.
 *
 * It fetches pieces of the frame from the host as they are rung for, and calibrates them into
 * device memory. Once all workers have done so, it finds the slopes of some points, and posts them
 * to the first product's vector. */
#pragma once

#include "core/backends/cuda/resident/fused/pixels.cuh"
#include "core/backends/cuda/resident/fused/slopes.cuh"
#include "core/backends/cuda/resident/fused/watch.cuh"

class FusedSensor : public FusedWatch {
  static constexpr unsigned QUADS = FUSED_PIECE_PIXELS / 4 / THREADS; /* for each thread */

  /* A point's entries in the tables. */
  struct Point {
    uint4 places;
    float reference_x, reference_y;
  };

  __device__ const GmmFrontPart &part() const {
    return common.details.part;
  }

  __device__ const GmmFront &front() const {
    return part().front;
  }

  /* Posts the block's share of a set. A `scratch` of one quad for each warp is used for nothing
   * else. With `orders`, whoever reads the set may then read what the block has written. */
  __device__ void post(FusedSet set, Totals own, uint4 *scratch, bool orders) const {
    own.add_lanes();
    if (lane() == 0)
      scratch[warp()] = own.words();
    __syncthreads();
    if (warp() != RESIDENT_WARPS - 1)
      return;
    Totals all;
    if (lane() < RESIDENT_WARPS)
      all.add(scratch[lane()]);
    all.add_lanes();
    if (lane() == 0 && orders)
      __threadfence();
    if (lane() == 0)
      post_quad(set_of(plan, group, set) + index(), all.words());
  }

  /* Turns each thread's totals into those of all workers. */
  __device__ bool share(FusedSet set, Totals &totals, uint4 *scratch, bool orders) const {
    post(set, totals, scratch, orders);
    totals = {};
    bool come = true;
    if (is_watcher()) {
      come = await_totals(plan, group, set, totals,
                          [&](guint64 news, unsigned spins) { return gives_up(news, spins); });
      __threadfence();
      if (lane() == 0)
        scratch[RESIDENT_WARPS] = totals.words();
    }
    if (__syncthreads_or(!come))
      return false;
    totals = {};
    totals.add(scratch[RESIDENT_WARPS]);
    return true;
  }

  /* A quad at an end of the part is done whole, but only the part's own pixels are counted. */
  __device__ void calibrate_quad(unsigned quad, uint4 raw, const Calibration &calibration,
                                 float scale, Totals &totals) const {
    float values[4];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      float weighed = calibration.weigh(pixel_in(raw, front().type, i), i);
      values[i] = calibration.finish(weighed, scale, i);
      if (4 * quad + i >= part().first_pixel && 4 * quad + i < part().end_pixel) {
        totals.flux += weighed;
        totals.check(values[i]);
        totals.peak = fmaxf(totals.peak, values[i]);
      }
    }
    __stcg(reinterpret_cast<float4 *>(plan.calibrated) + quad,
           float4{values[0], values[1], values[2], values[3]});
  }

  /* A front that normalizes needs two passes. The first, with `keeps_raw`, leaves the pixels in
   * device memory as they came, for the second, `from_kept`. */
  __device__ bool calibrate(bool from_kept, float scale, Totals &totals) const {
    const bool keeps_raw = front().normalizes && !from_kept;
    const unsigned end = part().end_pixel;
    uint4 *kept = reinterpret_cast<uint4 *>(plan.calibrated);
    unsigned first = part().first_pixel / 4 * 4 + index() * FUSED_PIECE_PIXELS;
    /* Nothing may be written before a pixel has come, since until then the host may drop the
     * request. So a worker without a piece waits too. */
    if (first >= end)
      return !__syncthreads_or(is_watcher() && !await_pixels(1));
    for (; first < end; first += group.workers * FUSED_PIECE_PIXELS) {
      auto quad = [&](unsigned i) { return first / 4 + i * THREADS + threadIdx.x; };
      Calibration calibrations[QUADS];
#pragma unroll
      for (unsigned i = 0; i < QUADS; i++) {
        if (4 * quad(i) < end)
          calibrations[i].load(plan, front(), quad(i));
      }
      if (!from_kept &&
          __syncthreads_or(is_watcher() && !await_pixels(min(end, first + FUSED_PIECE_PIXELS))))
        return false;
      uint4 raw[QUADS];
#pragma unroll
      for (unsigned i = 0; i < QUADS; i++) {
        if (4 * quad(i) < end)
          raw[i] =
              from_kept ? __ldcg(kept + quad(i)) : peek_pixels(plan.frame, front().type, quad(i));
      }
#pragma unroll
      for (unsigned i = 0; i < QUADS; i++) {
        if (4 * quad(i) < end)
          calibrate_quad(quad(i), raw[i], calibrations[i], scale, totals);
        if (4 * quad(i) < end && keeps_raw)
          __stcg(kept + quad(i), raw[i]);
      }
    }
    return true;
  }

  __device__ bool is_pyramid() const {
    return front().sensor == GMM_SENSOR_PYRAMID;
  }

  /* A thread takes a pyramid's point, and a warp a subaperture. Neighbours go to different blocks.
   */
  __device__ unsigned first_point() const {
    unsigned place = warp() * group.workers + index();
    return part().first_point + (is_pyramid() ? place * WARP + lane() : place);
  }

  __device__ Point look_up(unsigned point) const {
    if (point >= part().end_point)
      return {};
    const guint32 *places = plan.tables[GMM_TABLE_PLACES];
    const float *reference = reinterpret_cast<const float *>(plan.tables[GMM_TABLE_SLOPES]);
    return {is_pyramid() ? __ldcg(reinterpret_cast<const uint4 *>(places) + point)
                         : make_uint4(__ldcg(places + point), 0, 0, 0),
            __ldcg(reference + front().x + front().step * point),
            __ldcg(reference + front().y + front().step * point)};
  }

  __device__ void give(unsigned column, float slope, Totals &totals) const {
    const FusedRun *run = common.details.runs;
    run += column - run->column >= run->count;
    static_cast<volatile float *>(plan.products[0].x)[run->place + column - run->column] = slope;
    totals.check(slope);
  }

  /* Gives the slopes, unless it is `only_flux`. `common_flux` is for the points that share it. */
  __device__ Totals measure(Point entries, float threshold, bool only_flux,
                            float common_flux) const {
    const unsigned stride = group.workers * (is_pyramid() ? THREADS : RESIDENT_WARPS);
    Totals totals;
    for (unsigned point = first_point(); point < part().end_point; point += stride) {
      Point next = look_up(point + stride);
      Moments moments = is_pyramid() ? compare_pupils(plan, front(), entries.places, threshold)
                                     : centroid(plan, front(), entries.places.x, threshold);
      if (is_pyramid() || lane() == 0) {
        totals.flux += moments.flux;
        float divisor = shares_flux() ? common_flux : moments.flux;
        bool lit = divisor > front().min_flux;
        totals.dark += !lit;
        if (!only_flux) {
          give(front().x + front().step * point,
               lit ? moments.x / divisor * front().scale - entries.reference_x : 0, totals);
          give(front().y + front().step * point,
               lit ? moments.y / divisor * front().scale - entries.reference_y : 0, totals);
        }
      }
      entries = next;
    }
    return totals;
  }

  __device__ bool shares_flux() const {
    return is_pyramid() && front().divisor != GMM_BY_LOCAL;
  }

protected:
  __device__ FusedSensor(const ResidentLaunch &of, const ResidentGroup &at, unsigned served)
      : FusedWatch(of, at, served) {}

  /* False if the request was withdrawn. */
  __device__ bool find_slopes() const {
    __shared__ uint4 scratch[RESIDENT_WARPS + 1];
    const Point entries = look_up(first_point());
    Totals pixels;
#pragma unroll 1
    for (unsigned pass = 0; pass < (front().normalizes ? 2 : 1); pass++) {
      float scale = pass == 0 ? 1 : 1 / pixels.flux;
      pixels = {};
      bool is_last = pass == 1 || !front().normalizes;
      if (!calibrate(pass == 1, scale, pixels) ||
          !share(is_last ? FUSED_SET_PIXELS : FUSED_SET_PIXEL_FLUX, pixels, scratch, true))
        return false;
    }
    const float threshold = front().threshold_of == GMM_OF_FRAME
                                ? part_of_peak(front().threshold, pixels.peak)
                                : front().threshold;
    float common_flux = 0;
#pragma unroll 1
    for (bool only_flux = shares_flux();; only_flux = false) {
      Totals points = measure(entries, threshold, only_flux, common_flux);
      if (!only_flux) {
        post(FUSED_SET_POINTS, points, scratch, false);
        return true;
      }
      if (!share(FUSED_SET_POINT_FLUX, points, scratch, false))
        return false;
      common_flux = points.flux / (front().divisor == GMM_BY_MEAN ? front().points : 1);
    }
  }
};
