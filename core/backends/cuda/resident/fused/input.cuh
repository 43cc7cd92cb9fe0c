/* A fused group's input block. Its first warp watches the doorbell, and the others watch the wire.
 * For a sensor they work the other way, and tell the host what the workers have found. */
#pragma once

#include "core/backends/cuda/resident/fused/pixels.cuh"
#include "core/backends/cuda/resident/fused/totals.cuh"

class FusedInputBlock {
  static constexpr unsigned CARRIERS = (RESIDENT_WARPS - 1) * WARP;
  static constexpr unsigned QUADS_AT_ONCE = 2, PIXEL_QUADS_AT_ONCE = 3;

  enum Outcome { WAITING, STARTED, DROPPED, LEAVING };

  const ResidentLaunch &launch;
  const ResidentGroup &group;
  const FusedPlan &plan;
  FusedDetails &details; /* in shared memory */
  const guint64 deadline;
  unsigned served;
  bool idle = true; /* this launch has started no request yet */

  /* A word for each of the first lanes, and `stop` for the next. */
  __device__ const guint64 *own_word() const {
    return lane() < FUSED_WORDS ? &group.doorbell->fused[lane()] : &group.doorbell->stop;
  }

  __device__ bool must_leave(guint64 bits) const {
    return is_told_to_stop(launch, word_of_lane(bits, FUSED_WORDS).bits) ||
           __any_sync(WHOLE_WARP, now_ns() > deadline);
  }

  /* A launch that has served nothing takes a waiting request even if asked to stop, so that frames
   * get through however short the launches are. */
  __device__ bool await_request(FusedRequest &request) const {
    for (;;) {
      guint64 bits = 0;
      if (lane() <= FUSED_WORDS)
        asm volatile("ld.acquire.sys.global.u64 %0, [%1];"
                     : "=l"(bits)
                     : "l"(own_word())
                     : "memory");
      request = FusedRequest::from_lanes(bits);
      bool called = request.is_whole() && request.number() != served;
      if (must_leave(bits) && !(called && idle))
        return false;
      if (called && request.kind() != FUSED_VALUES)
        copy_details(details, *plan.details);
      if (called && request.kind() == FUSED_SLOPES)
        copy_details(plan.input->details, details);
      if (called)
        return true;
    }
  }

  /* The places that `is_value` denies meet columns that are not asked for, and are zeros. */
  template <typename IsValue>
  static __device__ void empty(void *x, unsigned quads, IsValue is_value) {
    for (unsigned quad = threadIdx.x; quad < quads; quad += blockDim.x) {
      auto at = [&](unsigned i) { return is_value(4 * quad + i) ? GMM_MAILBOX_EMPTY : 0; };
      post_quad(static_cast<uint4 *>(x) + quad, {at(0), at(1), at(2), at(3)});
    }
  }

  __device__ bool is_in_run(unsigned place, unsigned run) const {
    return place - details.runs[run].place < details.runs[run].count;
  }

  __device__ void empty_all(const FusedRequest &request, unsigned quads) const {
    auto always = [](unsigned) { return true; };
    if (request.kind() == FUSED_SLOPES) {
      empty(plan.products[0].x, quads,
            [&](unsigned place) { return is_in_run(place, 0) || is_in_run(place, 1); });
      unsigned first = details.part.first_pixel / 4, end = (details.part.end_pixel + 3) / 4;
      empty(plan.calibrated + 4 * size_t{first}, max(first, end) - first, always);
      empty(plan.sets, FUSED_SETS * group.workers, always);
    } else if (request.kind() != FUSED_TABLE) {
      empty(plan.products[request.head.head.product].x, quads, always);
    }
    if (const FusedProduct &second = plan.products[1]; request.head.head.hands_over)
      empty(second.x, words_in_row(second.matrix) * quads_in_word(second.matrix),
            [&](unsigned place) { return place < second.matrix.columns; });
  }

  __device__ Outcome await_start(const FusedRequest &request) const {
    if (lane() == 0) {
      post_word(&plan.input->words[FUSED_RUN], request.run.bits);
      post_word(&plan.input->words[FUSED_SECOND_RUN], request.second_run.bits);
      post_word(&plan.input->words[FUSED_HEAD], request.head.bits);
    }
    for (guint64 passed_on = 0;;) {
      guint64 bits = lane() <= FUSED_WORDS ? peek_word(own_word()) : 0;
      FusedWord start = word_of_lane(bits, FUSED_START);
      if (start.start.number == request.number()) {
        if (lane() == 0)
          post_word(&plan.input->words[FUSED_START], start.bits);
        return STARTED;
      }
      FusedWord progress = word_of_lane(bits, FUSED_PROGRESS);
      if (progress.progress.number == request.number() && progress.bits != passed_on && lane() == 0)
        post_word(&plan.input->words[FUSED_PROGRESS], passed_on = progress.bits);
      if (word_of_lane(bits, FUSED_HEAD).head.number != request.number())
        return DROPPED;
      if (must_leave(bits))
        return LEAVING;
    }
  }

  /* The deadline is for workers that never got to run. */
  __device__ bool gives_up(volatile Outcome &outcome, unsigned spins) const {
    constexpr unsigned SPINS_PER_CLOCK = 1 << 14;
    return outcome > STARTED || (spins % SPINS_PER_CLOCK == 0 && now_ns() > deadline + GRACE_NS);
  }

  /* Passes the quads `first`, `first` + CARRIERS and so on to `deliver`, each as soon as it has
   * come. */
  template <unsigned COUNT, typename Deliver>
  __device__ bool carry(const void *from, GmmType type, unsigned first, unsigned quads,
                        volatile Outcome &outcome, Deliver deliver) const {
    unsigned missing = 0;
#pragma unroll
    for (unsigned i = 0; i < COUNT; i++)
      missing |= (first + i * CARRIERS < quads) << i;
    for (unsigned spins = 1; missing; spins++) {
      uint4 values[COUNT];
#pragma unroll
      for (unsigned i = 0; i < COUNT; i++) {
        if (missing >> i & 1)
          values[i] = peek_pixels(from, type, first + i * CARRIERS);
      }
#pragma unroll
      for (unsigned i = 0; i < COUNT; i++) {
        if (missing >> i & 1 && has_come(values[i])) {
          deliver(i, first + i * CARRIERS, values[i]);
          missing &= ~(1U << i);
        }
      }
      if (gives_up(outcome, spins))
        return false;
    }
    return true;
  }

  /* Only the first quads are watched while the host is idle, which keeps the bus free. */
  __device__ void carry_all(const void *from, guint32 *to, unsigned quads,
                            volatile Outcome &outcome) const {
    auto deliver = [&](unsigned, size_t quad, uint4 words) { post_quad(to + 4 * quad, words); };
    unsigned first = threadIdx.x - WARP;
    bool wanted = carry<1>(from, GMM_FLOAT32, first, quads, outcome, deliver);
    __syncwarp();
    for (first += CARRIERS; wanted && first < quads; first += QUADS_AT_ONCE * CARRIERS)
      wanted = carry<QUADS_AT_ONCE>(from, GMM_FLOAT32, first, quads, outcome, deliver);
  }

  /* The wire's first quad is the frame's quad `origin`. */
  __device__ void calibrate_all(unsigned origin, unsigned quads, volatile Outcome &outcome) const {
    const GmmFront &front = details.part.front;
    const GmmType type = front.type;
    bool wanted = true;
    for (unsigned first = threadIdx.x - WARP; wanted && first - lane() < quads;
         first += PIXEL_QUADS_AT_ONCE * CARRIERS) {
      Calibration calibrations[PIXEL_QUADS_AT_ONCE];
#pragma unroll
      for (unsigned i = 0; i < PIXEL_QUADS_AT_ONCE; i++) {
        if (first + i * CARRIERS < quads)
          calibrations[i].load(plan, front, origin + first + i * CARRIERS);
      }
      auto deliver = [&](unsigned which, unsigned quad, uint4 words) {
        const Calibration &with = calibrations[which];
        auto at = [&](unsigned i) {
          float value = with.finish(with.weigh(pixel_in(words, type, i), i), front.guess, i);
          return is_in_run(4 * quad + i, 0) ? __float_as_uint(value) : 0;
        };
        post_quad(plan.products[0].x + 4 * size_t{quad}, {at(0), at(1), at(2), at(3)});
      };
      wanted = __all_sync(
          WHOLE_WARP, carry<PIXEL_QUADS_AT_ONCE>(plan.wire, type, first, quads, outcome, deliver));
    }
  }

  /* By one warp, with a word in each lane. */
  __device__ void post_summary(guint32 word) const {
    if (lane() < FUSED_LINE_WORDS)
      static_cast<volatile guint32 *>(plan.summary)[lane()] = word;
  }

  /* The slopes go back on the wire, and the second warp adds the totals. */
  __device__ void report(unsigned quads, volatile Outcome &outcome) const {
    while (__any_sync(WHOLE_WARP, outcome == WAITING)) {
    }
    if (outcome != STARTED)
      return;
    auto is_over = [&](unsigned spins) { return __any_sync(WHOLE_WARP, gives_up(outcome, spins)); };
    Totals pixels, points;
    bool reports = warp() == 1 && await_totals(plan, group, FUSED_SET_PIXELS, pixels, is_over);
    carry_all(plan.products[0].x, plan.wire, quads, outcome);
    __syncwarp();
    if (reports && await_totals(plan, group, FUSED_SET_POINTS, points, is_over))
      post_summary(lane() == FUSED_PIXEL_FLUX   ? __float_as_uint(pixels.flux)
                   : lane() == FUSED_POINT_FLUX ? __float_as_uint(points.flux)
                                                : points.dark);
  }

  static __device__ FusedDetails &shared_details() {
    __shared__ FusedDetails shared;
    return shared;
  }

public:
  __device__ FusedInputBlock(const ResidentLaunch &of, const ResidentGroup &at, unsigned last)
      : launch(of), group(at), plan(fetch_plan(at)), details(shared_details()),
        deadline(now_ns() + of.lifetime), served(last) {}

  __device__ void run() {
    __shared__ FusedRequest request;
    __shared__ volatile Outcome outcome;
    for (;;) {
      bool leaving = false;
      if (warp() == 0) {
        FusedRequest next;
        leaving = !await_request(next);
        if (lane() == 0) {
          request = next;
          outcome = WAITING;
        }
      }
      if (__syncthreads_or(leaving))
        break;
      const FusedProduct &product = plan.products[request.head.head.product];
      unsigned quads = request.words() * quads_in_word(product.matrix);
      unsigned number = request.number();
      FusedKind kind = request.kind();
      empty_all(request, quads);
      __threadfence();
      __syncthreads();
      Outcome seen = WAITING;
      if (warp() == 0) {
        seen = await_start(request);
        if (lane() == 0)
          outcome = seen;
      } else if (kind == FUSED_PIXELS) {
        calibrate_all(request.run.run.first * quads_in_word(product.matrix), quads, outcome);
      } else if (kind != FUSED_SLOPES) {
        carry_all(plan.wire,
                  kind == FUSED_TABLE ? plan.all_tables + details.table_word
                                      : reinterpret_cast<guint32 *>(product.x),
                  quads, outcome);
      } else {
        report(quads, outcome);
      }
      bool leaves = __syncthreads_or(seen == LEAVING);
      /* Or the next launch's workers would start before the vectors are emptied again. */
      if (kind == FUSED_SLOPES && threadIdx.x == 0)
        post_word(&plan.input->words[FUSED_PROGRESS], 0);
      if (leaves)
        break;
      if (kind == FUSED_TABLE && seen == STARTED)
        post_summary(0);
      if (seen == STARTED) {
        served = number;
        idle = false;
      }
    }
    /* A request that was not started is announced again by the next launch. */
    if (threadIdx.x == 0) {
      __threadfence();
      post_word(&plan.input->ended, launch.id);
      group.doorbell->fused_served = served;
    }
  }
};
