/* Kernels such as a task might launch. */
#ifndef GDRT_TESTS_DEVICE_CUDA_TASK_KERNELS_H
#define GDRT_TESTS_DEVICE_CUDA_TASK_KERNELS_H

#include "device/cuda/launch.h"

/* One block, in which each thread writes its index. */
LAUNCHER launch_iota(uint32_t *values, uint32_t threads, cudaStream_t stream);

#endif
