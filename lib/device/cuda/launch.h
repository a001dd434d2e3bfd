/* Operators are C, and kernels are CUDA C++; launchers join the two. A launcher only queues work,
 * every pointer that it is given is to device memory, and its errors go to cudaGetLastError(). */
#ifndef GDRT_DEVICE_CUDA_LAUNCH_H
#define GDRT_DEVICE_CUDA_LAUNCH_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
#define LAUNCHER extern "C" void
#else
#define LAUNCHER void
#endif

/* Exclusive prefix sums of `n_arrays` arrays of `length` values that lie end to end, and each
 * array's total. `sums` may be `values`, and `totals` may be NULL. One block scans each array,
 * which suits counts per tile, not counts per row. */
LAUNCHER launch_scan(const uint64_t *values, uint64_t *sums, uint64_t *totals, uint64_t length,
                     uint32_t n_arrays, cudaStream_t stream);

#endif
