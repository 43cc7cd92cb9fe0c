/* The CUDA back end's table: it picks a store and a runner for each part, and enters its device. */
#include "core/backends/cuda/part.h"

#include "core/error.h"

/* What cuBLAS's documentation recommends from Hopper on. Without a workspace of our own, it would
 * allocate inside the graphs. */
#define WORKSPACE_BYTES ((gsize)32 << 20)

/* Device memory that each part leaves for its frames, results and graphs. */
#define RESERVED_BYTES ((gsize)768 << 20)

/* A wait spins for this long. A job that takes longer does not notice a nap. */
#define SPINNING (20 * G_TIME_SPAN_MILLISECOND)
#define NAP 100

static void clear_runner(CudaPart *part) {
  if (part->running)
    part->runner->clear(part);
  g_clear_pointer(&part->running, g_free);
}

static void clear_slot(CudaPart *part, guint slot) {
  if (part->slots[slot])
    part->store->clear(part->slots[slot]);
  g_clear_pointer(&part->slots[slot], g_free);
}

static void close_part(GmmPart *base) {
  CudaPart *part = (CudaPart *)base;
  g_auto(CudaVisit) visit = {0};
  gmm_cuda_enter(&visit, part->device, NULL);
  if (part->stream)
    cudaStreamSynchronize(part->stream);
  clear_runner(part);
  for (guint slot = 0; slot < GMM_SLOTS; slot++)
    clear_slot(part, slot);
  if (part->blas)
    cublasDestroy(part->blas);
  gmm_cuda_free(part->workspace);
  gmm_cuda_free_stream(part->stream);
  g_free(part);
}

static gboolean start_cublas(CudaPart *part, GError **error) {
  const char *doing = "starting up";
  if (!gmm_cuda_new_stream(&part->stream, error) ||
      !gmm_cublas_check(cublasCreate(&part->blas), doing, error))
    return FALSE;
  part->workspace = gmm_cuda_allocate(WORKSPACE_BYTES, "cuBLAS", error);
  /* In this order, since setting the stream resets the workspace. The default math mode is kept: it
   * never rounds single precision to TF32. */
  return part->workspace &&
         gmm_cublas_check(cublasSetStream(part->blas, part->stream), doing, error) &&
         gmm_cublas_check(cublasSetWorkspace(part->blas, part->workspace, WORKSPACE_BYTES), doing,
                          error);
}

static gboolean pick_store(CudaPart *part, GError **error) {
  GmmPartSpec *spec = &part->spec;
  size_t spare = 0;
  size_t total = 0;
  if (!gmm_cuda_check(cudaMemGetInfo(&spare, &total), "starting up", error))
    return FALSE;
  gsize share = spare / spec->sharers;
  share -= MIN(RESERVED_BYTES, share / 2);
  spec->memory_limit = MIN(spec->memory_limit > 0 ? spec->memory_limit : share, share);

  gsize row_bytes = spec->columns * gmm_type_size(spec->type);
  if (spec->rows <= spec->memory_limit / row_bytes) {
    part->store = spec->operation == GMM_PRODUCT ? &gmm_cuda_dense : &gmm_cuda_triangle;
    return TRUE;
  }
  g_autofree char *room = g_format_size(spec->memory_limit);
  g_autofree char *row = g_format_size(row_bytes);
  if (spec->operation != GMM_PRODUCT)
    return gmm_fail(error, GMM_ERROR_MEMORY,
                    "a solve needs the whole matrix on the device, but CUDA device %d has room for "
                    "only %s",
                    part->device, room);
  if (spec->memory_limit < row_bytes)
    return gmm_fail(
        error, GMM_ERROR_MEMORY,
        "one row takes %s, but memory-limit and the free memory leave a part %s on CUDA "
        "device %d",
        row, room, part->device);
  part->store = &gmm_cuda_streamed;
  part->base.streamed_bytes = (spec->rows - spec->memory_limit / row_bytes) * row_bytes;
  return TRUE;
}

static GmmPart *open_part(int device, const GmmPartSpec *spec, GError **error) {
  CudaPart *part = g_new0(CudaPart, 1);
  part->device = device;
  part->spec = *spec;
  g_auto(CudaVisit) visit = {0};
  if (gmm_cuda_enter(&visit, device, error) && start_cublas(part, error) && pick_store(part, error))
    return &part->base;
  close_part(&part->base);
  return NULL;
}

static gboolean load(GmmPart *base, guint slot, const GmmBlock *block, GError **error) {
  CudaPart *part = (CudaPart *)base;
  g_auto(CudaVisit) visit = {0};
  if (!gmm_cuda_enter(&visit, part->device, error))
    return FALSE;
  clear_slot(part, slot);
  part->slots[slot] = g_malloc0(part->store->size);
  if (part->store->load(part, part->slots[slot], block, error))
    return TRUE;
  clear_slot(part, slot);
  return FALSE;
}

static gboolean prepare(GmmPart *base, const GmmPlan *plan, GError **error) {
  CudaPart *part = (CudaPart *)base;
  g_auto(CudaVisit) visit = {0};
  if (!gmm_cuda_enter(&visit, part->device, error))
    return FALSE;
  clear_runner(part);
  part->plan = *plan;
  part->runner = plan->vectors == 1 && part->store->graph_name ? &gmm_cuda_graph : &gmm_cuda_queue;
  part->running = g_malloc0(part->runner->size);
  return part->runner->prepare(part, error);
}

static gboolean start(GmmPart *base, guint slot, const GmmJob *job, GError **error) {
  CudaPart *part = (CudaPart *)base;
  g_auto(CudaVisit) visit = {0};
  return gmm_cuda_enter(&visit, part->device, error) && part->runner->start(part, slot, job, error);
}

/* Polling is as fast as cudaStreamSynchronize(), and can give up. */
static gboolean wait_for(GmmPart *base, guint ticket, gint64 deadline, GError **error) {
  CudaPart *part = (CudaPart *)base;
  g_auto(CudaVisit) visit = {0};
  if (!gmm_cuda_enter(&visit, part->device, error))
    return FALSE;
  gint64 began = g_get_monotonic_time();
  /* The clock is read before each poll, so that a process that was suspended looks once more. */
  for (gint64 now = began;; now = g_get_monotonic_time()) {
    cudaError_t status = part->runner->poll(part, ticket);
    if (status != cudaErrorNotReady)
      return gmm_cuda_check(status, "computing", error);
    if (now > deadline || base->unresponsive)
      break;
    if (now - began > SPINNING)
      g_usleep(NAP);
  }
  base->unresponsive = TRUE;
  return gmm_fail(error, GMM_ERROR_DEVICE, "CUDA device %d has not answered for %d seconds",
                  part->device, (int)((deadline - began) / G_TIME_SPAN_SECOND));
}

__attribute__((visibility("default"))) const GmmBackend *gmm_module_backend(void) {
  static const GmmBackend backend = {
      .name = "cuda",
      .version = GMM_VERSION,
      .count_devices = gmm_cuda_count_devices,
      .open = open_part,
      .load = load,
      .prepare = prepare,
      .start = start,
      .wait = wait_for,
      .close = close_part,
      .new_pinned = gmm_cuda_new_pinned_on,
      .free_pinned = gmm_cuda_free_pinned_on,
      .locate = gmm_cuda_locate,
      .download = gmm_cuda_download,
  };
  return &backend;
}
