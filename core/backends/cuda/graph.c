/* The runner for one vector at a time: one graph fetches it and writes the result straight to host
 * memory. */
#include "core/backends/cuda/kernels.h"
#include "core/backends/cuda/part.h"

/* A copy node is a microsecond faster than a copy kernel for small vectors, and eight slower for
 * large ones. */
#define COPY_NODE_BYTES ((gsize)16 << 10)

typedef enum { FROM_STAGING, FROM_ADDRESS, N_ROUTES } Route;

typedef struct {
  GmmBlock x, y;
  const void **address; /* pinned: where FROM_ADDRESS finds the vector */
  cudaGraphExec_t graphs[GMM_SLOTS][N_ROUTES];
} Graphs;

static gboolean enqueue(CudaPart *part, guint slot, Route route, GError **error) {
  const Graphs *self = part->running;
  const void *source = route == FROM_STAGING ? gmm_cuda_own_columns(part, part->plan.staging)
                                             : (const void *)self->address;
  gsize bytes = self->x.rows * gmm_type_size(self->x.type);
  cudaError_t status;
  if (route == FROM_STAGING && bytes <= COPY_NODE_BYTES)
    status = cudaMemcpyAsync(self->x.data, source, bytes, cudaMemcpyHostToDevice, part->stream);
  else
    status = gmm_cuda_launch_copy(self->x.data, source, route == FROM_ADDRESS, bytes, part->stream);
  return gmm_cuda_check(status, "copying", error) &&
         part->store->enqueue(part, part->slots[slot], &self->x, &self->y, error);
}

static gboolean capture(CudaPart *part, guint slot, Route route, GError **error) {
  const char *doing = "building a graph";
  cudaGraphExec_t *ready = &((Graphs *)part->running)->graphs[slot][route];
  /* A plain run first: cuBLAS loads its kernels on first use. The relaxed mode lets the
   * application's other threads go on using CUDA. */
  if (!enqueue(part, slot, route, error) || !gmm_cuda_settle(part, doing, error) ||
      !gmm_cuda_check(cudaStreamBeginCapture(part->stream, cudaStreamCaptureModeRelaxed), doing,
                      error))
    return FALSE;
  cudaGraph_t graph = NULL;
  gboolean built = enqueue(part, slot, route, error);
  built &= gmm_cuda_check(cudaStreamEndCapture(part->stream, &graph), doing, built ? error : NULL);
  built = built && gmm_cuda_check(cudaGraphInstantiateWithFlags(ready, graph, 0), doing, error);
  if (graph)
    cudaGraphDestroy(graph);
  return built && gmm_cuda_check(cudaGraphLaunch(*ready, part->stream), doing, error) &&
         gmm_cuda_settle(part, doing, error);
}

static gboolean prepare(CudaPart *part, GError **error) {
  Graphs *self = part->running;
  const GmmPartSpec *spec = &part->spec;
  void *x = gmm_cuda_allocate(spec->columns * gmm_type_size(spec->type), "a frame", error);
  self->x = gmm_block_dense(spec->type, x, spec->columns, 1, TRUE);
  self->y = gmm_block_dense(spec->type, part->plan.y, spec->rows, 1, TRUE);
  self->address = x ? gmm_cuda_allocate_pinned(sizeof *self->address, error) : NULL;
  if (!self->address)
    return FALSE;
  *self->address = gmm_cuda_own_columns(part, part->plan.staging);
  for (guint slot = 0; slot < GMM_SLOTS; slot++) {
    if (!part->slots[slot])
      continue;
    if (!capture(part, slot, FROM_STAGING, error) || !capture(part, slot, FROM_ADDRESS, error))
      return FALSE;
    part->base.runner = part->store->graph_name(part->slots[slot]);
  }
  return TRUE;
}

static gboolean start(CudaPart *part, guint slot, const GmmJob *job, GError **error) {
  const Graphs *self = part->running;
  if (!job->plain)
    return gmm_cuda_unpack(part, job, &self->x, part->stream, error) &&
           part->store->enqueue(part, part->slots[slot], &self->x, &self->y, error);
  Route route = job->x[0].frame == part->plan.staging ? FROM_STAGING : FROM_ADDRESS;
  if (route == FROM_ADDRESS)
    *self->address = gmm_cuda_own_columns(part, job->x[0].frame);
  return gmm_cuda_check(cudaGraphLaunch(self->graphs[slot][route], part->stream),
                        "starting a product", error);
}

static cudaError_t poll(CudaPart *part, guint ticket) {
  return cudaStreamQuery(part->stream);
}

static void clear(CudaPart *part) {
  Graphs *self = part->running;
  for (guint slot = 0; slot < GMM_SLOTS; slot++) {
    for (guint route = 0; route < N_ROUTES; route++) {
      if (self->graphs[slot][route])
        cudaGraphExecDestroy(self->graphs[slot][route]);
    }
  }
  gmm_cuda_free(self->x.data);
  gmm_cuda_free_pinned((void *)self->address);
}

const CudaRunner gmm_cuda_graph = {sizeof(Graphs), prepare, start, poll, clear};
