/* How a worker follows its group's input block: which request is due, how far its pixels have come,
 * and whether it has been started or withdrawn. */
#pragma once

#include "core/backends/cuda/resident/fused/common.cuh"

class FusedWatch {
  static constexpr unsigned SPINS_PER_CLOCK = 1 << 14;

  /* The block's own, in shared memory, since the products need every register. */
  struct Common {
    FusedRequest request;
    FusedRequest kept; /* whose columns the chip holds; all zeros for none */
    FusedDetails details;
    guint64 deadline;
    float ratio;
    volatile bool withdrawn;
  };

  static __device__ Common &shared_part() {
    __shared__ Common part;
    return part;
  }

  __device__ bool input_block_has_left() const {
    guint64 ended;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];"
                 : "=l"(ended)
                 : "l"(&plan.input->ended)
                 : "memory");
    return ended == launch.id;
  }

  __device__ FusedWord input_word(unsigned which) const {
    return word_from(peek_word(&plan.input->words[which]));
  }

  __device__ bool is_withdrawn(guint64 news) const {
    unsigned number = common.request.number();
    return word_of_lane(news, FUSED_HEAD).head.number != number ||
           (word_of_lane(news, FUSED_WORDS).bits == launch.id &&
            __any_sync(WHOLE_WARP,
                       input_block_has_left() && input_word(FUSED_START).start.number != number));
  }

protected:
  static constexpr unsigned THREADS = RESIDENT_WARPS * WARP;

  const ResidentLaunch &launch;
  const ResidentGroup &group;
  const FusedPlan &plan;
  Common &common;
  bool started = false;

  __device__ FusedWatch(const ResidentLaunch &of, const ResidentGroup &at, unsigned served)
      : launch(of), group(at), plan(fetch_plan(at)), common(shared_part()) {
    if (threadIdx.x == 0) {
      common.request = common.kept = {};
      common.request.head.head.number = served;
      common.deadline = now_ns() + of.lifetime + GRACE_NS;
    }
    __syncthreads();
  }

  __device__ unsigned index() const {
    return blockIdx.x - group.first_block - 1;
  }

  /* Until the request has started, one warp watches the input block for all. The last has the least
   * to do. */
  __device__ bool is_watcher() const {
    return !started && warp() == RESIDENT_WARPS - 1;
  }

  __device__ bool gives_up(guint64 news, unsigned spins) const {
    if ((is_watcher() && is_withdrawn(news)) ||
        (spins % SPINS_PER_CLOCK == 0 && now_ns() > common.deadline))
      common.withdrawn = true;
    return __any_sync(WHOLE_WARP, common.withdrawn);
  }

  /* For a wait in which the watcher may take no part. */
  __device__ bool gives_up_unaided(unsigned spins) const {
    constexpr unsigned SPINS_PER_LOOK = 64;
    if (spins % SPINS_PER_LOOK == 0 &&
        (is_withdrawn(read_news(plan)) || now_ns() > common.deadline))
      common.withdrawn = true;
    return __any_sync(WHOLE_WARP, common.withdrawn);
  }

  /* For the first warp. A request that the input block has started is served, also after it has
   * left. */
  __device__ bool await_request() const {
    const unsigned last = common.request.number();
    for (;;) {
      bool left = __any_sync(WHOLE_WARP, input_block_has_left() || now_ns() > common.deadline);
      guint64 bits = lane() < FUSED_WORDS ? input_word(lane()).bits : 0;
      FusedRequest request = FusedRequest::from_lanes(bits);
      bool is_started = word_of_lane(bits, FUSED_START).start.number == request.number();
      if (request.is_whole() && request.number() != last && (is_started || !left)) {
        __threadfence(); /* the emptied vectors, the details, and any new matrix or table */
        if (request.kind() == FUSED_SLOPES)
          copy_details(common.details, plan.input->details);
        if (lane() == 0) {
          common.request = request;
          common.withdrawn = false;
        }
        return true;
      }
      if (left)
        return false;
    }
  }

  /* These two are for the watcher. */

  __device__ bool await_start() const {
    for (unsigned spins = 1;; spins++) {
      guint64 news = read_news(plan);
      FusedWord start = word_of_lane(news, FUSED_START);
      if (start.start.number == common.request.number()) {
        if (lane() == 0)
          common.ratio = __uint_as_float(start.start.ratio);
        return true;
      }
      if (gives_up(news, spins))
        return false;
    }
  }

  __device__ bool await_pixels(unsigned end) const {
    for (unsigned spins = 1;; spins++) {
      guint64 news = read_news(plan);
      FusedWord progress = word_of_lane(news, FUSED_PROGRESS);
      unsigned number = common.request.number();
      if (word_of_lane(news, FUSED_START).start.number == number ||
          (progress.progress.number == number && progress.progress.pixels >= end))
        return true;
      if (gives_up(news, spins))
        return false;
    }
  }
};
