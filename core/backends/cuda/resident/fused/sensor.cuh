/* A worker's share in turning a request's pixels into slopes, before it multiplies.
 *
 * It fetches pieces of the frame from the host as they are rung for, and calibrates them into
 * device memory, where each pixel is again its own signal. Then it finds the slopes of some points,
 * and posts them to the first product's vector. */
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

  /* A quad for each warp, and one for the totals of all workers. */
  static __device__ uint4 *scratch() {
    __shared__ uint4 quads[RESIDENT_WARPS + 1];
    return quads;
  }

  /* Posts the block's share of a set. False if the request was withdrawn. */
  __device__ bool post(FusedSet set, Totals own) const {
    own.add_lanes();
    __syncthreads(); /* the last share has been read */
    if (lane() == 0)
      scratch()[warp()] = own.words();
    if (__syncthreads_or(common.withdrawn))
      return false;
    if (is_watcher()) {
      Totals all;
      if (lane() < RESIDENT_WARPS)
        all.add(scratch()[lane()]);
      all.add_lanes();
      if (lane() == 0)
        post_quad(set_of(plan, group, set) + index(), all.words());
    }
    return true;
  }

  /* Once this block has posted its share: gives each thread the totals of all workers. */
  __device__ bool collect(FusedSet set, Totals &totals) const {
    totals = {};
    bool come = true;
    if (is_watcher()) {
      come = await_totals(plan, group, set, totals,
                          [&](unsigned spins) { return gives_up_unaided(spins); });
      if (lane() == 0)
        scratch()[RESIDENT_WARPS] = totals.words();
    }
    if (__syncthreads_or(!come))
      return false;
    totals = {};
    totals.add(scratch()[RESIDENT_WARPS]);
    return true;
  }

  __device__ bool await_together(unsigned pixels) const {
    return !__syncthreads_or(is_watcher() && !await_pixels(pixels));
  }

  /* A quad at an end of the part is done whole, but only the part's own pixels are counted. */
  __device__ uint4 calibrate_quad(unsigned quad, uint4 raw, const Calibration &calibration,
                                  float scale, Totals &totals) const {
    guint32 words[4];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      float weighed = calibration.weigh(pixel_in(raw, front().type, i), i);
      float value = calibration.finish(weighed, scale, i);
      words[i] = gmm_mailbox_word(__float_as_uint(value));
      if (4 * quad + i >= part().first_pixel && 4 * quad + i < part().end_pixel) {
        totals.flux += weighed;
        totals.check(value);
        totals.peak = fmaxf(totals.peak, value);
      }
    }
    return {words[0], words[1], words[2], words[3]};
  }

  __device__ bool calibrate(bool only_flux, float scale, Totals &totals) const {
    const unsigned end = part().end_pixel;
    for (unsigned first = part().first_pixel / 4 * 4 + index() * FUSED_PIECE_PIXELS; first < end;
         first += group.workers * FUSED_PIECE_PIXELS) {
      auto quad = [&](unsigned i) { return first / 4 + i * THREADS + threadIdx.x; };
      Calibration calibrations[QUADS];
#pragma unroll
      for (unsigned i = 0; i < QUADS; i++) {
        if (4 * quad(i) < end)
          calibrations[i].load(plan, front(), quad(i));
      }
      if (!await_together(min(end, first + FUSED_PIECE_PIXELS)))
        return false;
      uint4 raw[QUADS];
#pragma unroll
      for (unsigned i = 0; i < QUADS; i++) {
        if (4 * quad(i) < end)
          raw[i] = peek_pixels(plan.frame, front().type, quad(i));
      }
#pragma unroll
      for (unsigned i = 0; i < QUADS; i++) {
        if (4 * quad(i) >= end)
          continue;
        uint4 words = calibrate_quad(quad(i), raw[i], calibrations[i], scale, totals);
        if (!only_flux)
          post_quad(plan.calibrated + 4 * size_t{quad(i)}, words);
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
    point = min(point, part().end_point - 1); /* idle lanes wait for the last point's pixels */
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
    auto gives_up = [&](unsigned spins) { return gives_up_unaided(spins); };
    for (unsigned point = first_point(); __any_sync(WHOLE_WARP, point < part().end_point);
         point += stride) {
      Point next = look_up(point + stride);
      Moments moments =
          is_pyramid()
              ? compare_pupils(front(), await_calibrated(plan, entries.places, gives_up), threshold)
              : centroid(plan, front(), entries.places.x, threshold, gives_up);
      if (__any_sync(WHOLE_WARP, common.withdrawn))
        break;
      if (is_pyramid() ? point < part().end_point : lane() == 0) {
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
    /* Until a pixel has come the host may drop the request, so nothing is touched before. */
    if (!await_together(1))
      return false;
    const Point entries = look_up(first_point());
    Totals totals;
    float scale = 1;
#pragma unroll 1
    for (bool only_flux = front().normalizes;; only_flux = false) {
      FusedSet set = only_flux ? FUSED_SET_PIXEL_FLUX : FUSED_SET_PIXELS;
      totals = {};
      if (!calibrate(only_flux, scale, totals) || !post(set, totals) ||
          ((only_flux || front().threshold_of == GMM_OF_FRAME) && !collect(set, totals)))
        return false;
      if (!only_flux)
        break;
      scale = 1 / totals.flux;
    }
    /* All warps at once would keep the L2 cache busy, and slow the pixels down. */
    if (!await_together(part().end_pixel))
      return false;
    const float threshold = front().threshold_of == GMM_OF_FRAME
                                ? part_of_peak(front().threshold, totals.peak)
                                : front().threshold;
    float common_flux = 0;
#pragma unroll 1
    for (bool only_flux = shares_flux();; only_flux = false) {
      FusedSet set = only_flux ? FUSED_SET_POINT_FLUX : FUSED_SET_POINTS;
      if (!post(set, measure(entries, threshold, only_flux, common_flux)))
        return false;
      if (!only_flux)
        return true;
      if (!collect(set, totals))
        return false;
      common_flux = totals.flux / (front().divisor == GMM_BY_MEAN ? front().points : 1);
    }
  }
};
