#include "core/backends/cuda/resident/supervisor.h"

#include "core/backends/cuda/device/device.h"
#include "core/backends/cuda/resident/block-allocation.h"
#include "core/base/error.h"
#include "core/base/spin.h"

#include <stdatomic.h>

/* The kernel is restarted at the first age. It ends unasked at the second, should the host stop. */
#define RESTART_AGE (800 * G_TIME_SPAN_MILLISECOND)
#define LIFETIME_NS 950000000U

/* A restart waits this long for the idle gap after a frame. An idle gap begins when no part has
 * been busy for a moment: in a chain, the next matrix gets its frame right away. */
#define IDLE_GAP_PATIENCE (3 * G_TIME_SPAN_MILLISECOND)
#define IDLE_GAP_MOMENT 15

typedef struct {
  int device;
  guint n_parts;
  CudaRegistration *parts[RESIDENT_MAX_GROUPS]; /* they change only while paused */
  /* While there are parts. */
  GThread *thread;
  cudaStream_t stream;
  cudaEvent_t replaced; /* follows a launch that has a successor */
  int multiprocessors, cache_bytes;
  ResidentLaunch launch;
} Supervisor;

/* Its lock also guards the supervisors. */
static CudaPauses *const pauses = &gmm_cuda_pauses;

static Supervisor *supervisors[CUDA_MOST_DEVICES]; /* they are small, and stay */

static Supervisor *supervisor_of(int device) {
  if (!supervisors[device])
    supervisors[device] = g_memdup2(&(Supervisor){.device = device}, sizeof(Supervisor));
  return supervisors[device];
}

static void point_at_matrix(FusedProduct *product, const CudaRegistration *part) {
  product->matrix = part->group.matrix;
  product->other_slot = part->group.other_slot;
}

/* With the lock. */
static void arrange(Supervisor *self) {
  ResidentLaunch *launch = &self->launch;
  CudaRegistration *owners[RESIDENT_MAX_GROUPS];
  guint groups = 0;
  for (guint i = 0; i < self->n_parts; i++) {
    CudaRegistration *part = self->parts[i];
    if (part->is_second)
      continue;
    if (part->group.fused)
      point_at_matrix(&part->group.fused->products[0], part);
    if (part->group.fused && part->second)
      point_at_matrix(&part->group.fused->products[1], part->second);
    owners[groups] = part;
    launch->groups[groups++] = part->group;
  }
  launch->n_groups = groups;
  gmm_cuda_assign_blocks(launch,
                         self->multiprocessors / (pauses->parts[self->device][FALSE] > 0 ? 2 : 1),
                         self->cache_bytes);
  for (guint i = 0; i < groups; i++) {
    const ResidentGroup *group = &launch->groups[i];
    owners[i]->segment_rows = group->fused ? group->fused->segment_rows[0] : group->segment_rows;
    if (group->fused && owners[i]->second)
      owners[i]->second->segment_rows = group->fused->segment_rows[1];
  }
}

static cudaError_t begin_launch(Supervisor *self) {
  ResidentLaunch *launch = &self->launch;
  launch->id = launch->id % G_MAXINT32 + 1;
  launch->lifetime = LIFETIME_NS;
  return gmm_cuda_launch_resident(launch, self->stream);
}

static gboolean any_busy(const Supervisor *self) {
  for (guint i = 0; i < self->n_parts; i++) {
    if (atomic_load_explicit(self->parts[i]->busy, memory_order_relaxed))
      return TRUE;
  }
  return FALSE;
}

static void await_idle_gap(const Supervisor *self) {
  gint64 began = g_get_monotonic_time();
  gint64 last_busy = G_MAXINT64;
  for (gint64 now = began; now - began < IDLE_GAP_PATIENCE && pauses->wanted == 0;
       now = g_get_monotonic_time()) {
    if (any_busy(self))
      last_busy = now;
    else if (now - last_busy > IDLE_GAP_MOMENT)
      return;
    gmm_spin_pause();
  }
}

static void set_stop(const Supervisor *self, guint32 stop) {
  for (guint i = 0; i < self->n_parts; i++)
    __atomic_store_n(&self->parts[i]->group.doorbell->stop, stop, __ATOMIC_RELEASE);
}

static void stop_kernels(void) {
  for (int device = 0; device < CUDA_MOST_DEVICES; device++) {
    if (supervisors[device])
      set_stop(supervisors[device], RESIDENT_STOP_ALL);
  }
}

/* These three are called with the lock, and let it go while they work. */

/* The next launch is queued first, so the device goes on to it without waiting for the host. */
static cudaError_t restart(Supervisor *self) {
  guint32 old = self->launch.id;
  g_mutex_unlock(&pauses->lock);
  cudaError_t status = cudaEventRecord(self->replaced, self->stream);
  if (status == cudaSuccess)
    status = begin_launch(self);
  if (status == cudaSuccess)
    await_idle_gap(self);
  g_mutex_lock(&pauses->lock);
  if (status != cudaSuccess || pauses->wanted > 0)
    return status;
  set_stop(self, old);
  g_mutex_unlock(&pauses->lock);
  status = gmm_cuda_await_event(self->replaced, self->stream);
  g_mutex_lock(&pauses->lock);
  return status;
}

static cudaError_t end_launches(Supervisor *self) {
  set_stop(self, RESIDENT_STOP_ALL);
  g_mutex_unlock(&pauses->lock);
  cudaError_t status = gmm_cuda_await(self->stream);
  g_mutex_lock(&pauses->lock);
  return status;
}

/* Until the kernel is paused. */
static cudaError_t keep_running(Supervisor *self) {
  set_stop(self, 0);
  g_mutex_unlock(&pauses->lock);
  /* Counted from before the launch: one that blocks returns only when the next is due. */
  gint64 due = g_get_monotonic_time() + RESTART_AGE;
  cudaError_t status = begin_launch(self);
  g_mutex_lock(&pauses->lock);
  while (status == cudaSuccess && pauses->wanted == 0) {
    if (g_get_monotonic_time() < due) {
      g_cond_wait_until(&pauses->changed, &pauses->lock, due);
    } else {
      due = g_get_monotonic_time() + RESTART_AGE;
      status = restart(self);
    }
  }
  cudaError_t ending = end_launches(self);
  return status != cudaSuccess ? status : ending;
}

static gpointer supervise(gpointer data) {
  Supervisor *self = data;
  g_auto(CudaDeviceScope) scope = {0};
  cudaError_t status =
      gmm_cuda_enter(&scope, self->device, NULL) ? cudaSuccess : cudaErrorDevicesUnavailable;
  g_mutex_lock(&pauses->lock);
  while (self->thread == g_thread_self()) {
    for (guint i = 0; i < self->n_parts; i++)
      self->parts[i]->failure = status;
    if (pauses->wanted > 0 || status != cudaSuccess) {
      g_cond_wait(&pauses->changed, &pauses->lock);
      continue;
    }
    arrange(self);
    pauses->running++;
    status = keep_running(self);
    pauses->running--;
    g_cond_broadcast(&pauses->changed);
  }
  g_mutex_unlock(&pauses->lock);
  return NULL;
}

static gboolean set_up(Supervisor *self, GError **error) {
  const char *doing = "loading the resident kernel";
  int lowest;
  int highest;
  /* Streams of one priority share hardware queues, where a plain part's work might line up behind
   * the kernel. */
  if (!gmm_cuda_check(cudaDeviceGetAttribute(&self->multiprocessors, cudaDevAttrMultiProcessorCount,
                                             self->device),
                      doing, error) ||
      !gmm_cuda_check(
          cudaDeviceGetAttribute(&self->cache_bytes, cudaDevAttrL2CacheSize, self->device), doing,
          error) ||
      !gmm_cuda_check(gmm_cuda_set_up_resident(self->device, &self->launch.depth), doing, error) ||
      !gmm_cuda_check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), doing, error) ||
      !gmm_cuda_check(cudaStreamCreateWithPriority(&self->stream, cudaStreamNonBlocking, highest),
                      doing, error))
    return FALSE;
  /* All blocks must run at once, and MPS may limit the context to a share of the device. */
  CUexecAffinityParam share;
  if (cuCtxGetExecAffinity(&share, CU_EXEC_AFFINITY_TYPE_SM_COUNT) == CUDA_SUCCESS &&
      share.param.smCount.val > 0)
    self->multiprocessors = MIN(self->multiprocessors, (int)share.param.smCount.val);
  pauses->stop_kernels = stop_kernels;
  if (gmm_cuda_new_event(&self->replaced, error))
    self->thread = g_thread_try_new("gpumatmul-gpu", supervise, self, error);
  if (!self->thread) {
    gmm_cuda_free_event(g_steal_pointer(&self->replaced));
    gmm_cuda_free_stream(g_steal_pointer(&self->stream));
  }
  return self->thread != NULL;
}

gboolean gmm_cuda_register(int device, CudaRegistration *registration, GError **error) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pauses->lock);
  Supervisor *self = supervisor_of(device);
  if (self->n_parts == 0 && !set_up(self, error))
    return FALSE;
  /* Two blocks each, on half of the device. */
  guint most = CLAMP((guint)self->multiprocessors / 4, 1, RESIDENT_MAX_GROUPS);
  if (self->n_parts == most)
    return gmm_fail(error, GMM_ERROR_SETTINGS,
                    "CUDA device %d has room for %u resident parts, and all are taken", device,
                    most);
  self->parts[self->n_parts++] = registration;
  arrange(self);
  g_cond_broadcast(&pauses->changed);
  return TRUE;
}

void gmm_cuda_fuse(int device, CudaRegistration *first, CudaRegistration *second, FusedPlan *plan) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pauses->lock);
  if (first->second)
    first->second->is_second = FALSE;
  if (second)
    second->is_second = TRUE;
  first->second = second;
  first->group.fused = plan;
  memset(first->group.doorbell->fused, 0, sizeof first->group.doorbell->fused);
  first->group.doorbell->fused_served = 0;
  arrange(supervisor_of(device));
}

void gmm_cuda_unregister(int device, CudaRegistration *registration) {
  g_mutex_lock(&pauses->lock);
  Supervisor *self = supervisor_of(device);
  GThread *thread = NULL;
  cudaStream_t stream = NULL;
  cudaEvent_t replaced = NULL;
  for (guint i = 0; i < self->n_parts; i++) {
    if (self->parts[i] != registration)
      continue;
    self->parts[i] = self->parts[--self->n_parts];
    if (self->n_parts == 0) {
      thread = g_steal_pointer(&self->thread);
      stream = g_steal_pointer(&self->stream);
      replaced = g_steal_pointer(&self->replaced);
    }
  }
  g_cond_broadcast(&pauses->changed);
  g_mutex_unlock(&pauses->lock);
  if (thread)
    g_thread_join(thread);
  gmm_cuda_free_event(replaced);
  gmm_cuda_free_stream(stream);
}
