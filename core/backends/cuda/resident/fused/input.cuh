/* A fused group's input block. Its first warp watches the doorbell, and the others watch the wire.
 */
#pragma once

#include "core/backends/cuda/resident/fused/common.cuh"

class FusedInputBlock {
  static constexpr unsigned CARRIERS = (RESIDENT_WARPS - 1) * WARP;
  static constexpr unsigned QUADS_AT_ONCE = 2;

  enum Outcome { WAITING, STARTED, DROPPED, LEAVING };

  const ResidentLaunch &launch;
  const ResidentGroup &group;
  const FusedPlan &plan;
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
      if (called)
        return true;
    }
  }

  /* What lies past the last value meets the matrix's padding, and is zero. */
  static __device__ void empty(float *x, unsigned quads, unsigned values) {
    for (unsigned quad = threadIdx.x; quad < quads; quad += blockDim.x) {
      auto at = [&](unsigned i) { return 4 * quad + i < values ? GMM_MAILBOX_EMPTY : 0; };
      post_quad(x + 4 * quad, {at(0), at(1), at(2), at(3)});
    }
  }

  __device__ Outcome await_start(const FusedRequest &request) const {
    if (lane() == 0) {
      post_word(&plan.input->words[FUSED_RUN], request.run.bits);
      post_word(&plan.input->words[FUSED_SECOND_RUN], request.second_run.bits);
      post_word(&plan.input->words[FUSED_HEAD], request.head.bits);
    }
    for (;;) {
      guint64 bits = lane() <= FUSED_WORDS ? peek_word(own_word()) : 0;
      FusedWord start = word_of_lane(bits, FUSED_START);
      if (start.start.number == request.number()) {
        if (lane() == 0)
          post_word(&plan.input->words[FUSED_START], start.bits);
        return STARTED;
      }
      if (word_of_lane(bits, FUSED_HEAD).head.number != request.number())
        return DROPPED;
      if (must_leave(bits))
        return LEAVING;
    }
  }

  /* Carries the quads `first`, `first` + CARRIERS and so on, each as soon as it has come. */
  template <unsigned COUNT>
  __device__ bool carry(float *x, unsigned first, unsigned quads, volatile Outcome &outcome) const {
    unsigned missing = 0;
#pragma unroll
    for (unsigned i = 0; i < COUNT; i++)
      missing |= (first + i * CARRIERS < quads) << i;
    while (missing) {
      uint4 values[COUNT];
#pragma unroll
      for (unsigned i = 0; i < COUNT; i++) {
        if (missing >> i & 1)
          values[i] = peek_quad(plan.wire + 4 * size_t{first + i * CARRIERS});
      }
#pragma unroll
      for (unsigned i = 0; i < COUNT; i++) {
        if (missing >> i & 1 && has_come(values[i])) {
          post_quad(x + 4 * size_t{first + i * CARRIERS}, values[i]);
          missing &= ~(1U << i);
        }
      }
      if (outcome > STARTED)
        return false;
    }
    return true;
  }

  /* Only the first quads are watched while the host is idle, which keeps the bus free. */
  __device__ void carry_all(float *x, unsigned quads, volatile Outcome &outcome) const {
    unsigned first = threadIdx.x - WARP;
    bool wanted = carry<1>(x, first, quads, outcome);
    __syncwarp();
    for (first += CARRIERS; wanted && first < quads; first += QUADS_AT_ONCE * CARRIERS)
      wanted = carry<QUADS_AT_ONCE>(x, first, quads, outcome);
  }

public:
  __device__ FusedInputBlock(const ResidentLaunch &of, const ResidentGroup &at, unsigned last)
      : launch(of), group(at), plan(fetch_plan(at)), deadline(now_ns() + of.lifetime),
        served(last) {}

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
      empty(product.x, quads, 4 * quads);
      if (const FusedProduct &second = plan.products[1]; request.head.head.hands_over)
        empty(second.x, words_in_row(second.matrix) * quads_in_word(second.matrix),
              second.matrix.columns);
      __threadfence();
      __syncthreads();
      Outcome seen = WAITING;
      if (warp() == 0) {
        seen = await_start(request);
        if (lane() == 0)
          outcome = seen;
      } else {
        carry_all(product.x, quads, outcome);
      }
      if (__syncthreads_or(seen == LEAVING))
        break;
      if (seen == STARTED) {
        served = number;
        idle = false;
      }
    }
    /* A request that was not started is announced again by the next launch. */
    if (threadIdx.x == 0) {
      __threadfence();
      post_word(&plan.input->ended, launch.id);
      group.doorbell->fused_served[(launch.id + 1) % 2] = served;
    }
  }
};
