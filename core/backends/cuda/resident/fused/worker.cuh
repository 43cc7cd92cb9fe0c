/* A block that multiplies segments of the first matrix's rows, and then of the second's.
 *
 * Each thread takes every 512th word of the runs, and goes down the segment's rows. So x is read
 * once for each block, straight into registers, and the first words of the matrix are in registers
 * before x comes. Shared memory keeps the last words of the worker's first segments from frame to
 * frame, the second matrix's first of all. Each thread copies just what it reads itself. */
#pragma once

#include "core/backends/cuda/resident/fused/sensor.cuh"

static __device__ inline uint4 load_matrix_word(const char *address, guint64 policy) {
  uint4 word;
#if __CUDA_ARCH__ >= 800
  asm volatile("ld.global.cg.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
               : "l"(address), "l"(policy)
               : "memory");
#else
  word = __ldcg(reinterpret_cast<const uint4 *>(address));
#endif
  return word;
}

/* Adds up each of 16 values over the warp. Lanes 2 i and 2 i + 1 get the total of value i. A loop
 * in place of the recursion would put the values in local memory. */
template <unsigned COUNT>
static __device__ inline float transposed_total(const float (&values)[COUNT]) {
  if constexpr (COUNT == 1) {
    return values[0] + __shfl_xor_sync(WHOLE_WARP, values[0], 1);
  } else {
    bool upper = lane() & COUNT;
    float halves[COUNT / 2];
#pragma unroll
    for (unsigned i = 0; i < COUNT / 2; i++) {
      float low = values[i], high = values[i + COUNT / 2];
      halves[i] = (upper ? high : low) + __shfl_xor_sync(WHOLE_WARP, upper ? low : high, COUNT);
    }
    return transposed_total(halves);
  }
}

/* Some rows of a matrix, with the words that a request asks for numbered from 0. */
struct Segment {
  const char *data; /* of the first row */
  size_t row_bytes;
  unsigned first_row, rows;
  unsigned words, first_words; /* of both runs, and of the first */
  unsigned first, second_first;
  unsigned on_chip; /* the first word that shared memory holds: a multiple of 32 */
  uint4 *chip;

  __device__ Segment(const FusedPlan &plan, const FusedRequest &request, unsigned of_product,
                     unsigned index) {
    const FusedProduct &product = plan.products[of_product];
    const auto &head = request.head.head;
    unsigned most = of_product == 0 ? head.first_rows : head.second_rows;
    bool other = of_product == 0 ? head.first_slot : head.second_slot;
    row_bytes = product.matrix.row_bytes;
    first_row = index * most;
    rows = first_row < product.matrix.rows ? min(most, product.matrix.rows - first_row) : 0;
    data = (other ? product.other_slot : product.matrix.data) + first_row * row_bytes;
    words = of_product == 0 ? request.words() : words_in_row(product.matrix);
    first_words = of_product == 0 ? request.run.run.words : words;
    first = of_product == 0 ? request.run.run.first : 0;
    second_first = request.second_run.run.first;
    on_chip = words;
    chip = nullptr;
  }

  /* Gives it as much of the shared memory as it can use, and moves `start` past that. */
  __device__ void place_on_chip(uint4 *&start, const uint4 *end) {
    unsigned room = static_cast<unsigned>(end - start) / max(rows, 1U);
    on_chip = min(words, (words - min(words, room) + WARP - 1) / WARP * WARP);
    chip = start;
    start += rows * (words - on_chip);
  }

  __device__ const char *in_memory(unsigned row, unsigned word) const {
    unsigned stored = word < first_words ? first + word : second_first + word - first_words;
    return data + row * row_bytes + size_t{stored} * FUSED_WORD_BYTES;
  }

  __device__ uint4 *in_chip(unsigned row, unsigned word) const {
    return chip + row * (words - on_chip) + word - on_chip;
  }
};

class FusedWorker : FusedSensor {
  static constexpr unsigned ROWS_AT_ONCE = 16;

  struct Sums {
    float of_warp[RESIDENT_WARPS][FUSED_SEGMENT_ROWS];
    float handover[GMM_HANDOVER_TABLES * FUSED_SEGMENT_ROWS];
  };
  static_assert(2 * sizeof(Sums) == FUSED_SUMS_BYTES);

  uint4 *const memory;
  unsigned turn = 0; /* of the two sets of sums, which spares a barrier */

  template <unsigned QUADS>
  __device__ bool await_x(const float *from, bool wanted, float4 (&x)[QUADS]) const {
    for (unsigned spins = 1;; spins++) {
      guint64 news = is_watcher() ? read_news(plan) : 0;
      bool come = true;
#pragma unroll
      for (unsigned i = 0; i < QUADS; i++) {
        uint4 quad = wanted ? peek_quad(from + 4 * i) : uint4{};
        come &= has_come(quad);
        x[i] = floats_in(quad);
      }
      if (__all_sync(WHOLE_WARP, come))
        return true;
      if (gives_up(news, spins))
        return false;
    }
  }

  /* Of the words that are read in every frame, a share stays in the L2 cache. */
  __device__ guint64 policy_for(unsigned word) const {
    constexpr unsigned SPREAD = 37; /* shares no factor with the whole */
    unsigned lot = (word / WARP + index()) * SPREAD % RESIDENT_WHOLE_SHARE;
    return cache_policy(common.request.head.head.recurs && lot < group.cached_share);
  }

  /* Leaves this warp's share of each row in `sums`. False if the request was withdrawn. */
  template <typename Stored>
  __device__ bool multiply(const Segment &segment, const float *vector, float *sums) const {
    constexpr unsigned QUADS = sizeof(float) / sizeof(Stored);
    unsigned passes = (segment.rows + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;
    unsigned step = (segment.rows + passes - 1) / passes;
    for (unsigned row = lane(); row < segment.rows; row += WARP)
      sums[row] = 0;
    __syncwarp();
    for (unsigned word = threadIdx.x; word - lane() < segment.words; word += THREADS) {
      bool in_run = word < segment.words;
      float4 x[QUADS];
      for (unsigned row = 0; row < segment.rows; row += step) {
        unsigned count = min(step, segment.rows - row);
        unsigned own = in_run ? count : 0;
        uint4 words[ROWS_AT_ONCE];
        if (word - lane() >= segment.on_chip) {
          const uint4 *from = segment.in_chip(row, word);
#pragma unroll
          for (unsigned i = 0; i < ROWS_AT_ONCE; i++, from += segment.words - segment.on_chip)
            words[i] = i < own ? *from : uint4{};
        } else {
          const char *from = segment.in_memory(row, word);
          guint64 policy = policy_for(word);
#pragma unroll
          for (unsigned i = 0; i < ROWS_AT_ONCE; i++, from += segment.row_bytes)
            words[i] = i < own ? load_matrix_word(from, policy) : uint4{};
        }
        if (row == 0 && !await_x(vector + size_t{word} * 4 * QUADS, in_run, x))
          return false;
        float products[ROWS_AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < ROWS_AT_ONCE; i++)
          products[i] = dot<Stored>(words[i], x, 0);
        float total = transposed_total(products);
        if (lane() % 2 == 0 && lane() / 2 < count)
          sums[row + lane() / 2] += total;
      }
    }
    return true;
  }

  /* For the segment of the first product that is served next. */
  __device__ void fetch_handover(unsigned number) const {
    const auto head = common.request.head.head;
    const unsigned rows = plan.products[0].matrix.rows;
    const unsigned table = threadIdx.x / FUSED_SEGMENT_ROWS, row = threadIdx.x % FUSED_SEGMENT_ROWS;
    const unsigned first = number * head.first_rows;
    if (head.hands_over && table < GMM_HANDOVER_TABLES && row < head.first_rows &&
        first + row < rows)
      reinterpret_cast<Sums *>(memory)[turn ^ 1].handover[threadIdx.x] =
          __ldcv(plan.handover + size_t{table} * rows + first + row);
  }

  __device__ bool serve(unsigned of_product, unsigned number, const Segment &segment) {
    const FusedProduct &product = plan.products[of_product];
    Sums &sums = reinterpret_cast<Sums *>(memory)[turn ^= 1];
    bool done = product.matrix.half ? multiply<__half>(segment, product.x, sums.of_warp[warp()])
                                    : multiply<float>(segment, product.x, sums.of_warp[warp()]);
    if (done && is_watcher())
      done = await_start();
    if (__syncthreads_or(!done))
      return false;
    started = true;

    /* Whole cache lines only: the host takes a partial write much more slowly. */
    const auto head = common.request.head.head;
    unsigned places =
        ((of_product == 0 ? head.first_rows : head.second_rows) + FUSED_LINE_WORDS - 1) /
        FUSED_LINE_WORDS * FUSED_LINE_WORDS;
    if (threadIdx.x >= places)
      return true;
    float sum = 0;
#pragma unroll
    for (unsigned i = 0; i < RESIDENT_WARPS; i++)
      sum += threadIdx.x < segment.rows ? sums.of_warp[i][threadIdx.x] : 0;
    if (of_product == 0 && head.hands_over && threadIdx.x < segment.rows) {
      const GmmHandover with = gmm_handover_in(sums.handover + threadIdx.x, FUSED_SEGMENT_ROWS);
      float total = gmm_handover_total(sum, *with.earlier, *with.reference, common.ratio);
      static_cast<volatile float *>(plan.products[1].x)[segment.first_row + threadIdx.x] =
          fmaxf(fminf(*with.gain * total + *with.offset, *with.most), *with.least);
    }
    static_cast<volatile guint32 *>(product.mailbox)[size_t{number} * places + threadIdx.x] =
        gmm_mailbox_word(__float_as_uint(sum));
    return true;
  }

  /* The segment, with its place on the chip if `kept` has put it there. */
  __device__ Segment segment_of(unsigned of_product, unsigned number) const {
    const FusedRequest &request = common.request;
    Segment second(plan, request, 1, number);
    uint4 *start = memory + FUSED_SUMS_BYTES / sizeof(uint4);
    const uint4 *end = memory + launch.depth * RESIDENT_WARPS * RESIDENT_TILE_BYTES / sizeof(uint4);
    if (number == index() && holds_matrices())
      second.place_on_chip(start, end);
    if (of_product == 1)
      return second;
    Segment first(plan, request, 0, number);
    if (number == index() && holds_matrices() && holds_runs())
      first.place_on_chip(start, end);
    return first;
  }

  __device__ bool holds_matrices() const {
    return upper_half(common.request.head.bits) == upper_half(common.kept.head.bits);
  }

  __device__ bool holds_runs() const {
    return ((common.request.run.bits ^ common.kept.run.bits) |
            (common.request.second_run.bits ^ common.kept.second_run.bits)) >>
               16 ==
           0;
  }

  __device__ void fill_chip() const {
    __syncthreads();
    if (threadIdx.x == 0)
      common.kept = common.request;
    __syncthreads();
#pragma unroll 1
    for (unsigned of_product = 0; of_product < 2; of_product++) {
      Segment segment = segment_of(of_product, index());
      for (unsigned word = threadIdx.x; word < segment.words; word += THREADS) {
        if (word < segment.on_chip)
          continue;
        for (unsigned row = 0; row < segment.rows; row++)
          copy_word(segment.in_chip(row, word),
                    reinterpret_cast<const uint4 *>(segment.in_memory(row, word)),
                    cache_policy(false));
      }
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
  }

  __device__ void serve_request() {
    const auto head = common.request.head.head;
    if (head.recurs && head.product == 0 && !(holds_matrices() && holds_runs()))
      fill_chip();
    started = false;
    fetch_handover(index());
    if (head.kind == FUSED_TABLE || (head.kind == FUSED_SLOPES && !find_slopes()))
      return;
#pragma unroll 1
    for (unsigned of_product = head.product, number = index();;) {
      Segment segment = segment_of(of_product, number);
      if (segment.rows > 0) {
        if (!serve(of_product, number, segment))
          return;
        number += group.workers;
        if (of_product == 0)
          fetch_handover(number);
      } else if (of_product == 0 && common.request.head.head.hands_over) {
        of_product = 1;
        number = index();
      } else {
        return;
      }
    }
  }

public:
  __device__ FusedWorker(const ResidentLaunch &of, const ResidentGroup &at, uint4 *shared,
                         unsigned served)
      : FusedSensor(of, at, served), memory(shared) {}

  __device__ void run() {
    for (;;) {
      if (__syncthreads_or(warp() == 0 && !await_request()))
        return;
      serve_request();
      __syncthreads(); /* all have done with the request */
    }
  }
};
