/* What the CUDA back end's files share. A store is one way to keep and apply the matrix; a runner
 * is one way to move vectors to it and back. Both are called with the part's device current. */
#pragma once

#include "core/backends/backend.h"
#include "core/backends/cuda/device.h"

typedef struct CudaStore CudaStore;
typedef struct CudaRunner CudaRunner;

typedef struct {
  GmmPart base;
  int device;
  GmmPartSpec spec; /* `memory_limit` is settled: never 0 */
  cudaStream_t stream;
  cublasHandle_t blas; /* works on `stream` */
  void *workspace;
  const CudaStore *store;
  gpointer slots[GMM_SLOTS]; /* the store's own; NULL until loaded */
  GmmPlan plan;
  const CudaRunner *runner;
  gpointer running; /* the runner's own */
} CudaPart;

struct CudaStore {
  gsize size; /* of what it keeps in a slot, which starts as zeros */
  gboolean (*load)(CudaPart *part, gpointer stored, const GmmBlock *block, GError **error);
  /* The name of the way it treats one vector in a graph. NULL if that cannot be captured. */
  const char *(*graph_name)(gconstpointer stored);
  const char *queue_name;
  /* Queues the work on the part's stream. Vectors are dense columns. `x` is on the device, and may
   * be spoilt; `y` is on the device too, or one vector in pinned memory. */
  gboolean (*enqueue)(CudaPart *part, gpointer stored, const GmmBlock *x, const GmmBlock *y,
                      GError **error);
  void (*clear)(gpointer stored);
};

struct CudaRunner {
  gsize size; /* of `running`, which starts as zeros */
  gboolean (*prepare)(CudaPart *part, GError **error);
  gboolean (*start)(CudaPart *part, guint slot, const GmmJob *job, GError **error);
  cudaError_t (*poll)(CudaPart *part, guint ticket); /* cudaErrorNotReady until the job has ended */
  void (*clear)(CudaPart *part);
};

extern const CudaStore gmm_cuda_dense, gmm_cuda_streamed, gmm_cuda_triangle;
extern const CudaRunner gmm_cuda_graph, gmm_cuda_queue;

/* Copies a host block into a device block of the same size, in any two layouts, and waits. */
gboolean gmm_cuda_upload(CudaPart *part, const GmmBlock *target, const GmmBlock *source,
                         GError **error);

/* Queues a copy between two blocks of the same layout, in pinned or device memory. */
gboolean gmm_cuda_copy(const GmmBlock *target, const GmmBlock *source, cudaStream_t stream,
                       GError **error);

/* Queues the conversion of a job that is not plain into the dense columns of `x`. */
gboolean gmm_cuda_unpack(const CudaPart *part, const GmmJob *job, const GmmBlock *x,
                         cudaStream_t stream, GError **error);

static inline gboolean gmm_cuda_settle(CudaPart *part, const char *doing, GError **error) {
  return gmm_cuda_check(cudaStreamSynchronize(part->stream), doing, error);
}

/* Where the part's columns of a plain vector start. */
static inline void *gmm_cuda_own_columns(const CudaPart *part, const void *vector) {
  return (char *)vector + part->plan.first_column * gmm_type_size(part->spec.type);
}
