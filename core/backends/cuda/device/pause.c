#include "core/backends/cuda/device/pause.h"

CudaPauses gmm_cuda_pauses;
static CudaPauses *const pauses = &gmm_cuda_pauses;

CudaPause gmm_cuda_pause(void) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pauses->lock);
  pauses->wanted++;
  if (pauses->running > 0)
    pauses->stop_kernels();
  g_cond_broadcast(&pauses->changed);
  while (pauses->running > 0)
    g_cond_wait(&pauses->changed, &pauses->lock);
  return (CudaPause){TRUE};
}

void gmm_cuda_resume(CudaPause *pause) {
  if (!pause->held)
    return;
  pause->held = FALSE;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pauses->lock);
  if (--pauses->wanted == 0)
    g_cond_broadcast(&pauses->changed);
}

void gmm_cuda_count_part(int device, gboolean resident, int change) {
  g_auto(CudaPause) pause = gmm_cuda_pause();
  pauses->parts[device][!!resident] += change;
}
