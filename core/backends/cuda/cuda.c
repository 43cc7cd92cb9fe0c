/* The CUDA back end's table: it picks a store and a runner for each part, and enters its device. */
#include "core/backends/cuda/kernels/kernels.h"
#include "core/backends/cuda/part.h"
#include "core/base/error.h"

#include <stdatomic.h>

/* What cuBLAS's documentation recommends from Hopper on. Without a workspace of our own, it would
 * allocate inside the graphs. */
#define WORKSPACE_BYTES ((gsize)32 << 20)
#define PROBE_BYTES ((gsize)16)

/* Device memory that each part leaves for cuBLAS, frames, results and graphs. */
#define RESERVED_BYTES ((gsize)768 << 20)

/* A wait spins for this long. A job that takes longer does not notice a nap. */
#define SPINNING (20 * G_TIME_SPAN_MILLISECOND)
#define NAP 100

static void clear_runner(CudaSlot *slot) {
  if (slot->running) {
    gmm_cuda_await(slot->stream);
    slot->part->runner->clear(slot);
  }
  g_clear_pointer(&slot->running, g_free);
}

static void close_slot(CudaSlot *slot) {
  if (slot->stream)
    gmm_cuda_await(slot->stream);
  clear_runner(slot);
  if (slot->stored)
    slot->part->store->clear(slot);
  g_free(slot->stored);
  if (slot->blas && !gmm_cuda_is_stuck(slot->part->device)) {
    g_mutex_lock(&gmm_cuda_capturing);
    cublasDestroy(slot->blas);
    g_mutex_unlock(&gmm_cuda_capturing);
  }
  gmm_cuda_free(slot->workspace);
  gmm_cuda_free_pinned(slot->upload_memory);
  gmm_cuda_free_stream(slot->stream);
  *slot = (CudaSlot){.part = slot->part, .index = slot->index};
}

/* Runs a tiny kernel. An idle stream answers even if its device has fallen silent, and freeing
 * would then never end. */
static gboolean check_answers(CudaSlot *slot, GError **error) {
  char *memory = slot->workspace;
  return gmm_cuda_check(
             gmm_cuda_launch_copy(memory, memory + PROBE_BYTES, FALSE, PROBE_BYTES, slot->stream),
             "starting up", error) &&
         gmm_cuda_synchronize(slot, "starting up", error);
}

static void close_part(GmmPart *base) {
  CudaPart *part = (CudaPart *)base;
  g_auto(CudaDeviceScope) scope = {0};
  gmm_cuda_enter(&scope, part->device, NULL);
  g_auto(CudaPause) pause = gmm_cuda_pause();
  if (part->slots[0].workspace || part->slots[1].workspace)
    check_answers(&part->slots[part->slots[0].workspace ? 0 : 1], NULL);
  for (guint i = 0; i < GMM_SLOTS; i++)
    close_slot(&part->slots[i]);
  gmm_cuda_count_part(part->device, part->spec.resident, -1);
  g_free(part->kinds_met);
  g_free(part);
}

static gboolean enter_to_build(CudaDeviceScope *scope, int device, GError **error) {
  if (gmm_cuda_is_stuck(device))
    return gmm_cuda_fail(device, cudaErrorTimeout, "doing earlier work", error);
  return gmm_cuda_enter(scope, device, error);
}

static gboolean open_slot(CudaSlot *slot, GError **error) {
  const char *doing = "starting up";
  g_auto(CudaPause) pause = gmm_cuda_pause();
  slot->stored = g_malloc0(slot->part->store->size);
  if (!gmm_cuda_new_stream(&slot->stream, error))
    return FALSE;
  gboolean with_cublas = slot->part->store->uses_cublas;
  slot->workspace =
      gmm_cuda_allocate(with_cublas ? WORKSPACE_BYTES : 2 * PROBE_BYTES, "a workspace", error);
  /* This also loads the kernel, which a silent device would not allow. */
  if (!slot->workspace || !check_answers(slot, error))
    return FALSE;
  if (!with_cublas)
    return TRUE;
  /* In the default mode, NVIDIA_TF32_OVERRIDE=1 rounds single precision to 10 bits. */
  gboolean single = gmm_type_component(slot->part->spec.type) == GMM_FLOAT32;
  cublasMath_t mode = single ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
  /* In this order, since setting the stream resets the workspace. */
  return gmm_cublas_check(cublasCreate(&slot->blas), doing, error) &&
         gmm_cublas_check(cublasSetMathMode(slot->blas, mode), doing, error) &&
         gmm_cublas_check(cublasSetStream(slot->blas, slot->stream), doing, error) &&
         gmm_cublas_check(cublasSetWorkspace(slot->blas, slot->workspace, WORKSPACE_BYTES), doing,
                          error);
}

/* A matrix that does not fit gets the streamed store; the engine refuses what that cannot do. */
static gboolean pick_store(CudaPart *part, GError **error) {
  GmmPartSpec *spec = &part->spec;
  size_t spare = 0;
  size_t total = 0;
  if (!gmm_cuda_check(cudaMemGetInfo(&spare, &total), "starting up", error))
    return FALSE;
  gsize share = spare / spec->sharers;
  share -= MIN(RESERVED_BYTES, share / 2);
  spec->memory_limit = MAX(1, MIN(spec->memory_limit > 0 ? spec->memory_limit : share, share));

  gsize row_bytes = spec->columns * gmm_type_size(spec->half ? GMM_FLOAT16 : spec->type);
  gsize room = spec->memory_limit / row_bytes;
  if (room < spec->rows) {
    part->store = &gmm_cuda_streamed;
    part->base.streamed_bytes = (spec->rows - room) * row_bytes;
  } else if (spec->resident || spec->half) {
    part->store = &gmm_cuda_rows;
  } else {
    part->store = spec->operation == GMM_PRODUCT ? &gmm_cuda_dense : &gmm_cuda_triangle;
  }
  return TRUE;
}

static gboolean check_company(int device, gboolean resident, GError **error) {
  return gmm_cuda_pauses.parts[device][!resident] == 0 ||
         g_strcmp0(g_getenv("CUDA_LAUNCH_BLOCKING"), "1") ||
         gmm_fail(error, GMM_ERROR_SETTINGS,
                  "with CUDA_LAUNCH_BLOCKING=1, frames would wait for a resident kernel on CUDA "
                  "device %d; unset it, or make all elements there resident or none",
                  device);
}

static GmmPart *open_part(int device, const GmmPartSpec *spec, GError **error) {
  g_autofree CudaPart *part = g_new0(CudaPart, 1);
  part->base.reads_any_input = spec->resident;
  part->device = device;
  part->spec = *spec;
  for (guint i = 0; i < GMM_SLOTS; i++)
    part->slots[i] = (CudaSlot){.part = part, .index = i};
  g_auto(CudaDeviceScope) scope = {0};
  if (!enter_to_build(&scope, device, error) || !check_company(device, spec->resident, error) ||
      !pick_store(part, error))
    return NULL;
  gmm_cuda_count_part(device, spec->resident, 1);
  return &((CudaPart *)g_steal_pointer(&part))->base;
}

static gboolean prepare_slot(CudaSlot *slot, GError **error) {
  const CudaRunner *runner = slot->part->runner;
  g_auto(CudaPause) pause = gmm_cuda_pause();
  slot->running = g_malloc0(runner->size);
  if (runner->prepare(slot, error))
    return TRUE;
  clear_runner(slot);
  return FALSE;
}

static gboolean adopt(CudaSlot *slot, GError **error) {
  const CudaRunner *runner = slot->part->runner;
  if (!runner)
    return TRUE;
  if (!slot->running)
    return prepare_slot(slot, error);
  return !runner->reload || runner->reload(slot, error);
}

static gboolean load(GmmPart *base, guint index, const GmmBlock *block, GError **error) {
  CudaPart *part = (CudaPart *)base;
  CudaSlot *slot = &part->slots[index];
  g_auto(CudaDeviceScope) scope = {0};
  if (!enter_to_build(&scope, part->device, error))
    return FALSE;
  slot->loaded = (slot->stored || open_slot(slot, error)) &&
                 part->store->load(slot, block, error) && adopt(slot, error);
  if (slot->loaded)
    return TRUE;
  g_auto(CudaPause) pause = gmm_cuda_pause();
  close_slot(slot);
  return FALSE;
}

static gboolean prepare(GmmPart *base, const GmmJobMemory *plan, GError **error) {
  CudaPart *part = (CudaPart *)base;
  if (!plan && !part->runner)
    return TRUE;
  g_auto(CudaDeviceScope) scope = {0};
  if (!gmm_cuda_enter(&scope, part->device, error))
    return FALSE;
  g_auto(CudaPause) pause = gmm_cuda_pause();
  for (guint i = 0; i < GMM_SLOTS; i++)
    clear_runner(&part->slots[i]);
  part->runner = NULL;
  if (!plan)
    return TRUE;
  if (gmm_cuda_is_stuck(part->device))
    return gmm_cuda_check(cudaErrorTimeout, "doing earlier work", error);
  part->plan = *plan;
  g_free(part->kinds_met);
  part->kinds_met = g_new0(guint8, plan->job_vectors + 1);
  if (part->spec.resident)
    part->runner = &gmm_cuda_resident;
  else
    part->runner =
        plan->vectors == 1 && part->store->graph_name ? &gmm_cuda_graph : &gmm_cuda_queue;
  for (guint i = 0; i < GMM_SLOTS; i++) {
    if (part->slots[i].loaded && !prepare_slot(&part->slots[i], error))
      return FALSE;
  }
  return TRUE;
}

/* cuBLAS picks a kernel by the number of vectors and their alignment, and other frames than plain
 * ones take a kernel of ours too. CUDA loads each at its first launch. */
static gboolean may_load_code(CudaPart *part, const GmmJob *job) {
  guint8 kind = 1U << (job->first % 4 + (job->plain ? 4 : 0));
  gboolean met = (part->kinds_met[job->vectors] & kind) != 0;
  part->kinds_met[job->vectors] |= kind;
  return !met;
}

static gboolean start_in_cuda(CudaSlot *slot, const GmmJob *job, GError **error) {
  CudaPart *part = slot->part;
  g_auto(CudaDeviceScope) scope = {0};
  g_auto(CudaPause) pause = may_load_code(part, job) ? gmm_cuda_pause() : (CudaPause){FALSE};
  return gmm_cuda_enter(&scope, part->device, error) && part->runner->start(slot, job, error);
}

static gboolean start(GmmPart *base, guint index, const GmmJob *job, GError **error) {
  CudaPart *part = (CudaPart *)base;
  atomic_store_explicit(&part->live, &part->slots[index], memory_order_relaxed);
  atomic_store_explicit(&part->busy, TRUE, memory_order_relaxed);
  if ((part->runner->calls_cuda ? start_in_cuda : part->runner->start)(&part->slots[index], job,
                                                                       error))
    return TRUE;
  /* `live` stays: earlier jobs are still to be waited for, and may have failed too. */
  part->busy = FALSE;
  return FALSE;
}

gboolean gmm_cuda_await_job(CudaPart *part, cudaError_t (*poll)(gpointer job), gpointer job,
                            gint64 deadline, GError **error) {
  CudaSlot *slot = part->live;
  gint64 began = g_get_monotonic_time();
  cudaError_t status = cudaSuccess;
  /* The clock is read before each poll, so that a process that was suspended looks once more. */
  for (gint64 now = began; slot; now = g_get_monotonic_time()) {
    status = poll(job);
    if (status != cudaErrorNotReady || now > deadline || part->given_up)
      break;
    if (now - began > SPINNING)
      g_usleep(NAP);
  }
  if (G_LIKELY(status == cudaSuccess))
    return TRUE;
  if (status != cudaErrorNotReady)
    return gmm_cuda_fail(part->device, status, "computing", error);
  /* Closing the part is still safe: it frees only what the device has let go of. */
  g_auto(CudaDeviceScope) last_scope = {0};
  if (!atomic_exchange(&part->given_up, TRUE) && gmm_cuda_enter(&last_scope, part->device, NULL))
    gmm_cuda_give_up(slot->stream);
  return gmm_cuda_fail(part->device, cudaErrorTimeout, "computing", error);
}

typedef struct {
  CudaPart *part;
  guint ticket;
} Ticket;

static cudaError_t poll_ticket(gpointer data) {
  const Ticket *job = data;
  return job->part->runner->poll(job->part->live, job->ticket);
}

static gboolean wait_for(GmmPart *base, guint ticket, gint64 deadline, GError **error) {
  CudaPart *part = (CudaPart *)base;
  g_auto(CudaDeviceScope) scope = {0};
  if (part->runner->calls_cuda && !gmm_cuda_enter(&scope, part->device, error))
    return FALSE;
  gboolean done = gmm_cuda_await_job(part, poll_ticket, &(Ticket){part, ticket}, deadline, error);
  atomic_store_explicit(&part->busy, FALSE, memory_order_relaxed);
  return done;
}

static void after_push(GmmPart *base) {
  CudaPart *part = (CudaPart *)base;
  if (part->runner->after_push)
    part->runner->after_push(part);
}

__attribute__((visibility("default"))) const GmmBackend *gmm_module_backend(void) {
  static const GmmBackend backend = {
      .name = "cuda",
      .version = GMM_VERSION,
      .count_devices = gmm_cuda_count_devices,
      .check_device = gmm_cuda_check_device,
      .open = open_part,
      .load = load,
      .prepare = prepare,
      .start = start,
      .wait = wait_for,
      .after_push = after_push,
      .close = close_part,
      .fused = &gmm_cuda_fused,
      .new_pinned = gmm_cuda_new_pinned_on,
      .free_pinned = gmm_cuda_free_pinned_on,
      .locate = gmm_cuda_locate,
      .download = gmm_cuda_download,
      .get_context = gmm_cuda_context_of,
  };
  return &backend;
}
