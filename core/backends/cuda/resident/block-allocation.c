#include "core/backends/cuda/resident/block-allocation.h"

#include <math.h>

/* Fewer tiles than this do not pay for the mailbox line of one more segment. */
#define SEGMENT_TILES (2 * (guint64)RESIDENT_WARPS)

/* A segment may grow to this size to fill its first line of the mailbox, and to the second to fill
 * a later one. Both fit on the chip. */
#define FUSED_SEGMENT_BYTES ((gsize)128 << 10)
#define FUSED_ROUNDED_BYTES ((gsize)160 << 10)

/* How much of the L2 cache can hold the matrix. Its halves each keep a copy of what both read. */
#define USABLE_CACHE 0.5

static guint divide_up(guint64 dividend, guint64 divisor) {
  return (guint)((dividend + divisor - 1) / divisor);
}

/* Equal segments, as many for each worker, and as few as will do. */
static guint choose_segment_rows(const CudaRows *matrix, guint workers) {
  guint passes = divide_up(matrix->rows, (guint64)workers * RESIDENT_SEGMENT_ROWS);
  guint rows = divide_up(matrix->rows, (guint64)workers * passes);
  guint worthwhile = divide_up(SEGMENT_TILES, resident_tiles_in_row(matrix));
  return MIN(RESIDENT_SEGMENT_ROWS, MAX(rows, worthwhile));
}

/* A fused worker has little else to wait for than its share of the rows, but each segment costs the
 * host a line of the mailbox. */
static guint choose_fused_rows(const CudaRows *matrix, guint workers) {
  if (matrix->rows == 0)
    return 0;
  guint passes = divide_up(matrix->rows, (guint64)workers * FUSED_SEGMENT_ROWS);
  guint rows = divide_up(matrix->rows, (guint64)workers * passes);
  guint in_whole_lines = divide_up(rows, FUSED_LINE_WORDS) * FUSED_LINE_WORDS;
  if (rows > FUSED_LINE_WORDS && in_whole_lines * matrix->slice_bytes <= FUSED_ROUNDED_BYTES)
    return in_whole_lines;
  return MAX(rows, MIN(FUSED_LINE_WORDS, FUSED_SEGMENT_BYTES / matrix->slice_bytes));
}

static guint useful_workers(const ResidentGroup *group, guint workers) {
  if (!group->fused)
    return MIN(workers,
               divide_up(group->matrix.rows, choose_segment_rows(&group->matrix, workers)));
  guint most = MAX(1, divide_up(group->fused->sensor_pixels, FUSED_PIECE_PIXELS));
  for (guint i = 0; i < 2; i++) {
    const CudaRows *matrix = &group->fused->products[i].matrix;
    if (matrix->rows > 0)
      most = MAX(most, divide_up(matrix->rows, choose_fused_rows(matrix, workers)));
  }
  return MIN(workers, most);
}

static double bytes_in(const CudaRows *matrix) {
  return (double)matrix->rows * (double)matrix->slice_bytes;
}

static double bytes_of(const ResidentGroup *group) {
  return bytes_in(&group->matrix) +
         (group->fused ? bytes_in(&group->fused->products[1].matrix) : 0);
}

/* Shares go by the square root of the size: a few multiprocessors cannot read at full speed, so a
 * small matrix gains more from another one than a large matrix loses. */
static ResidentGroup *neediest(ResidentLaunch *launch, guint blocks) {
  ResidentGroup *chosen = NULL;
  for (guint i = 0; i < launch->n_groups; i++) {
    ResidentGroup *group = &launch->groups[i];
    if (group->workers < useful_workers(group, blocks) &&
        (!chosen ||
         sqrt(bytes_of(group)) * chosen->workers > sqrt(bytes_of(chosen)) * group->workers))
      chosen = group;
  }
  return chosen;
}

void gmm_cuda_assign_blocks(ResidentLaunch *launch, guint blocks, gsize cache_bytes) {
  for (guint i = 0; i < launch->n_groups; i++)
    launch->groups[i].workers = 1;
  for (guint taken = 2 * launch->n_groups; taken < blocks; taken++) {
    ResidentGroup *group = neediest(launch, blocks - 1);
    if (group)
      group->workers++;
  }

  guint first_block = 0;
  double streamed = 0;
  for (guint i = 0; i < launch->n_groups; i++) {
    ResidentGroup *group = &launch->groups[i];
    group->segment_rows = choose_segment_rows(&group->matrix, group->workers);
    for (guint k = 0; k < 2 && group->fused; k++)
      group->fused->segment_rows[k] =
          choose_fused_rows(&group->fused->products[k].matrix, group->workers);
    group->workers = useful_workers(group, group->workers);
    group->first_block = first_block;
    first_block += 1 + group->workers;
    streamed += fmax(0, bytes_of(group) - (double)group->workers * launch->depth * RESIDENT_WARPS *
                                              RESIDENT_TILE_BYTES);
  }
  double share = fmin(1, USABLE_CACHE * (double)cache_bytes / fmax(streamed, 1));
  for (guint i = 0; i < launch->n_groups; i++)
    launch->groups[i].cached_share = (guint8)(share * RESIDENT_WHOLE_SHARE);
}
