/* Moves matrices and vectors to and from the device. */
#include "core/backends/cuda/kernels.h"
#include "core/backends/cuda/part.h"

#define UPLOAD_CHUNK_BYTES ((gsize)8 << 20)

static GmmBlock lines_of(const GmmBlock *block, gboolean columns, gsize first, gsize count) {
  return (columns ? gmm_block_columns : gmm_block_rows)(block, first, count);
}

gboolean gmm_cuda_copy(const GmmBlock *target, const GmmBlock *source, cudaStream_t stream,
                       GError **error) {
  gsize size = gmm_type_size(source->type);
  gsize lines = gmm_block_lines(source);
  gsize length = gmm_block_line_length(source);
  cudaError_t status;
  if (lines == 1 || (source->stride == length && target->stride == length))
    status = cudaMemcpyAsync(target->data, source->data, lines * length * size, cudaMemcpyDefault,
                             stream);
  else
    status =
        cudaMemcpy2DAsync(target->data, target->stride * size, source->data, source->stride * size,
                          length * size, lines, cudaMemcpyDefault, stream);
  return gmm_cuda_check(status, "copying", error);
}

gboolean gmm_cuda_upload(CudaPart *part, const GmmBlock *target, const GmmBlock *source,
                         GError **error) {
  gboolean by_columns = target->column_major;
  gsize lines = gmm_block_lines(target);
  gsize line_bytes = gmm_block_line_length(target) * gmm_type_size(target->type);
  gsize chunk = MIN(lines, MAX(1, UPLOAD_CHUNK_BYTES / line_bytes));
  void *pinned = gmm_cuda_allocate_pinned(chunk * line_bytes, error);
  gboolean sent = pinned != NULL;
  for (gsize first = 0; sent && first < lines; first += chunk) {
    gsize count = MIN(chunk, lines - first);
    GmmBlock from = lines_of(source, by_columns, first, count);
    GmmBlock to = lines_of(target, by_columns, first, count);
    GmmBlock staged = gmm_block_dense(to.type, pinned, to.rows, to.columns, by_columns);
    gmm_block_copy(&staged, &from);
    sent = gmm_cuda_copy(&to, &staged, part->stream, error) &&
           gmm_cuda_settle(part, "uploading the matrix", error);
  }
  gmm_cuda_free_pinned(pinned);
  return sent;
}

gboolean gmm_cuda_unpack(const CudaPart *part, const GmmJob *job, const GmmBlock *x,
                         cudaStream_t stream, GError **error) {
  gsize components = gmm_type_components(x->type);
  CudaUnpacking unpacking = {.job = *job,
                             .target = x->data,
                             .to_double = gmm_type_component(x->type) == GMM_FLOAT64,
                             .first = part->plan.first_column * components,
                             .length = x->rows * components};
  return gmm_cuda_check(gmm_cuda_launch_unpack(&unpacking, stream), "converting frames", error);
}
