/* The store for a matrix that fits on the device. */
#include "core/backends/cuda/blas.h"

/* From this many rows on, cuBLAS reads a column-major matrix 3 to 4% faster on an H100, provided
 * that its columns are aligned. The choice is not made by timing, so that results repeat exactly.
 */
#define COLUMN_MAJOR_ROWS 4000
#define COLUMN_ALIGNMENT 32

static gboolean load(CudaPart *part, gpointer stored, const GmmBlock *block, GError **error) {
  GmmBlock *matrix = stored;
  gsize size = gmm_type_size(block->type);
  gsize padded = (block->rows + COLUMN_ALIGNMENT - 1) / COLUMN_ALIGNMENT * COLUMN_ALIGNMENT;
  gboolean column_major =
      block->rows >= COLUMN_MAJOR_ROWS && padded * block->columns * size <= part->spec.memory_limit;
  *matrix = gmm_block_dense(block->type, NULL, block->rows, block->columns, column_major);
  if (column_major)
    matrix->stride = padded;
  matrix->data =
      gmm_cuda_allocate(gmm_block_lines(matrix) * matrix->stride * size, "the matrix", error);
  return matrix->data && gmm_cuda_upload(part, matrix, block, error);
}

static const char *graph_name(gconstpointer stored) {
  return "graph-gemv";
}

static gboolean enqueue(CudaPart *part, gpointer stored, const GmmBlock *x, const GmmBlock *y,
                        GError **error) {
  return gmm_cuda_multiply(part, CUDA_ASSIGN, stored, x, y, error);
}

static void clear(gpointer stored) {
  gmm_cuda_free(((GmmBlock *)stored)->data);
}

const CudaStore gmm_cuda_dense = {sizeof(GmmBlock), load, graph_name, "gemm", enqueue, clear};
