#include "core/backends/cuda/device/health.h"

#include "core/base/spin.h"

/* In µs. Each question takes a lock that frames on other threads need too. */
#define POLL_INTERVAL 2
#define SPINNING 3000
#define NAP 100

typedef struct {
  int device;
  cudaEvent_t recovery; /* NULL if CUDA would not make one, and then the device stays stuck */
} Stall;

static GMutex lock;
static GSList *_Atomic stalls;

void gmm_cuda_give_up(cudaStream_t stream) {
  Stall *stall = g_new0(Stall, 1);
  stall->device = gmm_cuda_entered_device();
  if (cudaEventCreateWithFlags(&stall->recovery, cudaEventDisableTiming) != cudaSuccess)
    cudaGetLastError();
  else if (cudaEventRecord(stall->recovery, stream) != cudaSuccess)
    cudaEventDestroy(g_steal_pointer(&stall->recovery));
  g_mutex_lock(&lock);
  stalls = g_slist_prepend(stalls, stall);
  g_mutex_unlock(&lock);
}

static gboolean is_over(const Stall *stall) {
  g_auto(CudaDeviceScope) scope = {0};
  if (!stall->recovery || !gmm_cuda_enter(&scope, stall->device, NULL) ||
      cudaEventQuery(stall->recovery) == cudaErrorNotReady)
    return FALSE;
  cudaEventDestroy(stall->recovery);
  return TRUE;
}

gboolean gmm_cuda_is_stuck(int device) {
  if (!stalls)
    return FALSE;
  gboolean stuck = FALSE;
  g_mutex_lock(&lock);
  for (GSList *link = stalls, *next; link; link = next) {
    Stall *stall = link->data;
    next = link->next;
    if (is_over(stall)) {
      stalls = g_slist_delete_link(stalls, link);
      g_free(stall);
    } else {
      stuck |= device == CUDA_ANY_DEVICE || device == stall->device;
    }
  }
  g_mutex_unlock(&lock);
  return stuck;
}

cudaError_t gmm_cuda_await_event(cudaEvent_t event, cudaStream_t stream) {
  gint64 began = g_get_monotonic_time();
  /* The clock is read before each poll, so that a process that was suspended looks once more. */
  for (gint64 now = began;; now = g_get_monotonic_time()) {
    cudaError_t status = event ? cudaEventQuery(event) : cudaStreamQuery(stream);
    if (status != cudaErrorNotReady)
      return status;
    if (now - began > CUDA_PATIENCE || gmm_cuda_is_stuck(gmm_cuda_entered_device()))
      break;
    if (now - began > SPINNING)
      g_usleep(NAP);
    while (g_get_monotonic_time() < now + POLL_INTERVAL)
      gmm_spin_pause();
  }
  gmm_cuda_give_up(stream);
  return cudaErrorTimeout;
}

cudaError_t gmm_cuda_await(cudaStream_t stream) {
  return gmm_cuda_await_event(NULL, stream);
}
