/* Much of CUDA waits for every kernel to end: allocating, freeing, loading code. Such calls are
 * made while every resident kernel in the process is paused. Pauses nest. */
#pragma once

#include "core/backends/cuda/device/scope.h"

typedef struct {
  gboolean held;
} CudaPause;

CudaPause gmm_cuda_pause(void);
void gmm_cuda_resume(CudaPause *pause);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CudaPause, gmm_cuda_resume)

/* While a device has plain parts, its resident kernel leaves half of the multiprocessors free. */
void gmm_cuda_count_part(int device, gboolean resident, int change);

/* The supervisors' side: one starts its kernel only while `wanted` is 0, and counts it in
 * `running` until it has ended. */
typedef struct {
  GMutex lock;
  GCond changed;
  _Atomic guint wanted;
  guint running;
  /* Called with the lock. A supervisor cannot do this itself while it is in a launch that blocks,
   * as under CUDA_LAUNCH_BLOCKING. */
  void (*stop_kernels)(void);
  _Atomic int parts[CUDA_MOST_DEVICES][2]; /* the plain ones, and the resident ones */
} CudaPauses;

extern CudaPauses gmm_cuda_pauses;
