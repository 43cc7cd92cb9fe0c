/* Devices that have stopped answering. Much of CUDA, and all that frees memory, would wait for such
 * a device for ever, so those calls are left out until it answers again. */
#pragma once

#include "core/backends/cuda/device/scope.h"

#define CUDA_ANY_DEVICE (-1)

/* The current device counts as stuck until the stream's work so far has ended. */
void gmm_cuda_give_up(cudaStream_t stream);

gboolean gmm_cuda_is_stuck(int device);

/* Waits for a stream of the current device. Gives up after CUDA_PATIENCE, or at once if the device
 * is stuck already, with cudaErrorTimeout. */
cudaError_t gmm_cuda_await(cudaStream_t stream);

/* The same, but only up to an event in the stream, unless that is NULL. */
cudaError_t gmm_cuda_await_event(cudaEvent_t event, cudaStream_t stream);
