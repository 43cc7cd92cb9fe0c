/* A block that multiplies segments of rows.
 *
 * In each round, the warps take neighbouring columns of tiles and go down the segment's rows. So
 * together they read long runs of memory, and each keeps its part of x in registers and starts as
 * soon as that part has arrived. Its tiles pass through a ring in shared memory, which is filled
 * before the frame comes and refilled as it is read. Each lane copies just what it reads itself, so
 * the ring needs no barrier. A warp whose tiles all fit never loads them again. */
#pragma once

#include "core/backends/cuda/kernels/mailbox.h"
#include "core/backends/cuda/resident/common.cuh"

static constexpr unsigned TILE_WORDS = RESIDENT_TILE_BYTES / sizeof(uint4);
static constexpr unsigned LANE_WORDS = TILE_WORDS / WARP;

/* The rows that a request asks for. */
struct Task {
  const char *data;
  unsigned segment_rows;
  bool gives_output; /* it is the last slice, the one that is waited for */

  __device__ Task(const ResidentGroup &group, unsigned slot, unsigned slice, unsigned rows)
      : data((slot == 0 ? group.matrix.data : group.other_slot) + slice * group.matrix.slice_bytes),
        segment_rows(rows), gives_output(slice + 1 == group.matrix.slices) {}
};

/* One warp's way through its tiles of one segment. Columns count tiles. */
struct Run {
  unsigned rows;        /* 0 past the last segment */
  unsigned row, column; /* of the next tile */
  unsigned left;
  unsigned rest; /* of the tiles, those after the whole rounds */

  /* The columns that make no whole round are dealt out in equal runs of tiles. */
  __device__ unsigned start_of_rest(const CudaRows &matrix, unsigned of_warp) const {
    return rows * (resident_tiles_in_row(&matrix) % RESIDENT_WARPS) * of_warp / RESIDENT_WARPS;
  }

  __device__ void go_to_rest(const CudaRows &matrix) {
    unsigned first = start_of_rest(matrix, warp());
    row = first % max(rows, 1U);
    column =
        resident_tiles_in_row(&matrix) / RESIDENT_WARPS * RESIDENT_WARPS + first / max(rows, 1U);
  }

  __device__ Run(const CudaRows &matrix, const Task &task, unsigned segment)
      : row(0), column(warp()) {
    unsigned first_row = segment * task.segment_rows;
    rows = first_row < matrix.rows ? min(task.segment_rows, matrix.rows - first_row) : 0;
    rest = start_of_rest(matrix, warp() + 1) - start_of_rest(matrix, warp());
    left = resident_tiles_in_row(&matrix) / RESIDENT_WARPS * rows + rest;
    if (left == rest)
      go_to_rest(matrix);
  }

  /* True if the column has changed. */
  __device__ bool advance(const CudaRows &matrix) {
    left--;
    if (++row < rows)
      return false;
    row = 0;
    if (left == rest)
      go_to_rest(matrix);
    else
      column += left > rest ? RESIDENT_WARPS : 1;
    return true;
  }
};

/* Runs ahead of the multiplication, through all of a warp's tiles. */
struct Loader {
  Task task;
  unsigned segment;
  Run run;

  __device__ Loader(const ResidentGroup &group, const Task &next, unsigned first_segment)
      : task(next), segment(first_segment), run(group.matrix, next, first_segment) {
    skip_empty_runs(group);
  }

  __device__ void skip_empty_runs(const ResidentGroup &group) {
    while (run.left == 0 && run.rows > 0) {
      segment += group.workers;
      run = Run(group.matrix, task, segment);
    }
  }

  __device__ bool finished() const {
    return run.left == 0;
  }

  /* Gives the next tile, and how many of its words belong to the row. */
  __device__ const uint4 *take(const ResidentGroup &group, unsigned row_words, unsigned &words) {
    const char *row = task.data + (segment * task.segment_rows + run.row) * group.matrix.row_bytes;
    unsigned first = run.column * TILE_WORDS;
    words = min(TILE_WORDS, row_words - first);
    run.advance(group.matrix);
    skip_empty_runs(group);
    return reinterpret_cast<const uint4 *>(row) + first;
  }
};

template <typename Stored> class Worker {
  static constexpr unsigned WORD_VALUES = sizeof(uint4) / sizeof(Stored);
  static constexpr unsigned WORD_QUADS = WORD_VALUES / 4; /* float4s of x that a word meets */
  static constexpr unsigned TILE_PIECES = TILE_WORDS * WORD_VALUES / RESIDENT_PIECE_VALUES;

  const ResidentLaunch &launch;
  const ResidentGroup &group;
  const unsigned index;     /* among the group's workers */
  const unsigned row_words; /* that hold values */
  const guint64 deadline;
  uint4 *const ring; /* this lane's first word */
  Loader loader;
  bool intact; /* the ring holds all of the task's tiles, and keeps them */
  unsigned position;
  unsigned cache_share, cache_credit = 0;
  float4 x[LANE_WORDS][WORD_QUADS];

  /* Some tiles, spread evenly over the run, stay in the L2 cache from frame to frame. The others
   * are first to be evicted from it. */
  __device__ bool next_stays_cached() {
    cache_credit += cache_share;
    bool stays = cache_credit >= RESIDENT_WHOLE_SHARE;
    cache_credit %= RESIDENT_WHOLE_SHARE;
    return stays;
  }

  /* One group of copies for each place in the ring, even if it is empty, keeps the count simple. */
  __device__ void load_into(unsigned place) {
    if (!loader.finished()) {
      unsigned words;
      const uint4 *tile = loader.take(group, row_words, words);
      guint64 policy = cache_policy(next_stays_cached());
#pragma unroll
      for (unsigned i = 0; i < LANE_WORDS; i++) {
        if (i * WARP + lane() < words)
          copy_word(ring + place * TILE_WORDS + i * WARP, tile + i * WARP + lane(), policy);
      }
    }
    __pipeline_commit();
  }

  __device__ bool holds(const Task &task) const {
    return loader.task.data == task.data && loader.task.segment_rows == task.segment_rows;
  }

  __device__ void fill_ring(const Task &task) {
    __pipeline_wait_prior(0);
    loader = Loader(group, task, index);
    cache_share = 0;
    for (unsigned place = 0; place < launch.depth; place++)
      load_into(place);
    intact = loader.finished();
    cache_share = task.gives_output ? group.cached_share : 0;
    cache_credit = threadIdx.x / WARP * (RESIDENT_WHOLE_SHARE / RESIDENT_WARPS);
  }

  /* Whether the input block has taken the request back, or is not there. */
  __device__ bool is_withdrawn(ResidentRequest request) const {
    return request_in(command_of(group)).number != request.number || now_ns() > deadline;
  }

  __device__ bool await_pieces(unsigned piece, ResidentRequest request) const {
    for (unsigned spins = 1;; spins++) {
      guint32 number;
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                   : "=r"(number)
                   : "l"(flag_of(group, piece))
                   : "memory");
      if (__all_sync(WHOLE_WARP, number == request.number)) {
        __syncwarp(); /* each lane goes on to read pieces that others have acquired */
        return true;
      }
      if (spins % 256 == 0 && __any_sync(WHOLE_WARP, is_withdrawn(request)))
        return false;
    }
  }

  __device__ bool load_x(unsigned column, ResidentRequest request) {
    /* The lanes share out the tile's pieces. */
    unsigned last = resident_pieces(group.matrix.columns) - 1;
    if (!await_pieces(min(last, column * TILE_PIECES + lane() % TILE_PIECES), request))
      return false;
#pragma unroll
    for (unsigned i = 0; i < LANE_WORDS; i++) {
      unsigned word = column * TILE_WORDS + i * WARP + lane();
#pragma unroll
      for (unsigned quad = 0; quad < WORD_QUADS; quad++)
        x[i][quad] =
            word < row_words
                ? __ldcg(frame_of(group) + place_of_quad(word * WORD_QUADS + quad, WORD_QUADS == 2))
                : float4{};
    }
    return true;
  }

  __device__ float multiply_tile(unsigned column) {
    __pipeline_wait_prior(launch.depth - 1);
    float sums[2] = {};
#pragma unroll
    for (unsigned i = 0; i < LANE_WORDS; i++) {
      bool in_row = column * TILE_WORDS + i * WARP + lane() < row_words;
      uint4 word = in_row ? ring[position * TILE_WORDS + i * WARP] : uint4{};
      sums[i % 2] = dot<Stored>(word, x[i], sums[i % 2]);
    }
    load_into(position);
    position = position + 1 == launch.depth ? 0 : position + 1;
    return warp_total(sums[0] + sums[1]);
  }

  /* Lane r adds up row r. False if the request was withdrawn. */
  __device__ bool multiply_run(Run &run, ResidentRequest request, float &sum) {
    for (bool new_column = true; run.left > 0; new_column = run.advance(group.matrix)) {
      if (new_column && !load_x(run.column, request))
        return false;
      float total = multiply_tile(run.column);
      if (lane() == run.row)
        sum += total;
    }
    return true;
  }

  __device__ bool serve(ResidentRequest request, float (&sums)[RESIDENT_WARPS][WARP]) {
    position = 0;
    for (unsigned segment = index;; segment += group.workers) {
      Run run(group.matrix, loader.task, segment);
      if (run.rows == 0)
        return true;
      float sum = 0;
      bool done = multiply_run(run, request, sum);
      if (segment != index)
        __syncthreads(); /* the sums of the segment before have been read */
      sums[warp()][lane()] = sum;
      if (__syncthreads_or(!done))
        return false;
      /* Whole cache lines only: the host takes a partial write much more slowly. */
      if (warp() == 0 && lane() < (run.rows + 15) / 16 * 16) {
        float total = 0;
#pragma unroll
        for (unsigned i = 0; i < RESIDENT_WARPS; i++)
          total += sums[i][lane()];
        static_cast<volatile guint32 *>(
            group.mailbox)[size_t{segment} * RESIDENT_SEGMENT_ROWS + lane()] =
            lane() < run.rows ? gmm_mailbox_word(__float_as_uint(total)) : GMM_MAILBOX_EMPTY;
      }
    }
  }

  __device__ Task task_after(ResidentRequest request, unsigned segment_rows) const {
    return Task(group, request.slot, (request.slice + 1) % group.matrix.slices, segment_rows);
  }

public:
  __device__ Worker(const ResidentLaunch &of, const ResidentGroup &at, uint4 *rings,
                    ResidentRequest served)
      : launch(of), group(at), index(blockIdx.x - at.first_block - 1),
        row_words((at.matrix.columns + WORD_VALUES - 1) / WORD_VALUES),
        deadline(now_ns() + of.lifetime + GRACE_NS),
        ring(rings + warp() * of.depth * TILE_WORDS + lane()),
        loader(at, task_after(served, at.segment_rows), index) {}

  __device__ void run(ResidentRequest served, float (&sums)[RESIDENT_WARPS][WARP],
                      volatile guint32 &shared_request) {
    fill_ring(loader.task);
    for (;;) {
      bool called = false;
      if (threadIdx.x == 0) {
        guint64 command;
        do {
          command = command_of(group);
          called = request_in(command).number != served.number;
        } while (!called && upper_half(command) != launch.id && now_ns() <= deadline);
        shared_request = request_in(command).bits;
        if (request_in(command).reloaded)
          __threadfence();
      }
      if (!__syncthreads_or(called))
        break;
      served = request_in(shared_request);
      Task task(group, served.slot, served.slice, served.segment_rows);
      if (served.reloaded || !holds(task))
        fill_ring(task);
      if (!serve(served, sums))
        break;
      Task next = task_after(served, served.segment_rows);
      __syncthreads(); /* the results go out before the bus to memory fills up again */
      if (!intact || !holds(next))
        fill_ring(next);
    }
    __pipeline_wait_prior(0);
  }
};
