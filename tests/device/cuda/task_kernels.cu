#include "task_kernels.h"

static __global__ void iota(uint32_t *values)
{
    values[threadIdx.x] = threadIdx.x;
}

void launch_iota(uint32_t *values, uint32_t threads, cudaStream_t stream)
{
    iota<<<1, threads, 0, stream>>>(values);
}
