/* The resident kernel: one block on each multiprocessor, as a group's input block or worker. */
#include "core/backends/cuda/resident/fused/input.cuh"
#include "core/backends/cuda/resident/fused/worker.cuh"
#include "core/backends/cuda/resident/input.cuh"
#include "core/backends/cuda/resident/opening.cuh"
#include "core/backends/cuda/resident/product.cuh"

#include <initializer_list>

static constexpr unsigned THREADS = RESIDENT_WARPS * WARP;
static constexpr unsigned RING_BYTES_PER_DEPTH = RESIDENT_WARPS * RESIDENT_TILE_BYTES;
static constexpr unsigned OTHER_SHARED_BYTES = 3072;
static constexpr unsigned MAX_DEPTH = 8; /* the most groups of copies that a wait can leave open */

/* The fused code takes registers from the plain, which is then up to 3% slower. */
template <bool HAS_FUSED>
static __global__ void __launch_bounds__(THREADS, 1)
    resident(const __grid_constant__ ResidentLaunch launch) {
  /* Copies into it are much slower unless it starts on a cache line. */
  extern __shared__ __align__(128) uint4 rings[];
  __shared__ float sums[RESIDENT_WARPS][WARP];
  __shared__ guint32 request;
  unsigned index = 0;
  while (blockIdx.x > launch.groups[index].first_block + launch.groups[index].workers)
    index++;
  const ResidentGroup group = launch.groups[index];
  ResidentRequest served;
  if (!open_launch(launch, launch.groups[index], served))
    return;
  if (HAS_FUSED && group.fused && blockIdx.x == group.first_block)
    FusedInputBlock(launch, launch.groups[index], served.bits).run();
  else if (HAS_FUSED && group.fused)
    FusedWorker(launch, launch.groups[index], rings, served.bits).run();
  else if (blockIdx.x == group.first_block)
    run_input_block(launch, group, served);
  else if (group.matrix.half)
    Worker<__half>(launch, group, rings, served).run(served, sums, request);
  else
    Worker<float>(launch, group, rings, served).run(served, sums, request);
}

cudaError_t gmm_cuda_set_up_resident(int device, guint32 *depth) {
  int bytes = 0;
  cudaError_t status =
      cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  if (status != cudaSuccess)
    return status;
  *depth = MIN(MAX_DEPTH, (bytes - OTHER_SHARED_BYTES) / RING_BYTES_PER_DEPTH);
  for (auto kernel : {resident<false>, resident<true>}) {
    if (status == cudaSuccess)
      status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    *depth * RING_BYTES_PER_DEPTH);
  }
  return status;
}

cudaError_t gmm_cuda_launch_resident(const ResidentLaunch *launch, cudaStream_t stream) {
  const ResidentGroup &last = launch->groups[launch->n_groups - 1];
  void *arguments[] = {const_cast<ResidentLaunch *>(launch)};
  bool has_fused = false;
  for (unsigned i = 0; i < launch->n_groups; i++)
    has_fused |= launch->groups[i].fused != nullptr;
  return cudaLaunchKernel(has_fused ? resident<true> : resident<false>,
                          last.first_block + 1 + last.workers, THREADS, arguments,
                          launch->depth * RING_BYTES_PER_DEPTH, stream);
}
