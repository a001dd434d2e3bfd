/* Prefix sums over the counts that other kernels make per tile or per block. */
#include "device/cuda/launch.h"

#include <cub/block/block_scan.cuh>

constexpr uint32_t THREADS = 512;
constexpr uint32_t ITEMS = 4;

static __global__ void __launch_bounds__(THREADS)
    scan_arrays(const uint64_t *values, uint64_t *sums, uint64_t *totals, uint64_t length)
{
    using Scan = cub::BlockScan<uint64_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage scan;
    values += blockIdx.x * length;
    sums += blockIdx.x * length;

    uint64_t carried = 0;
    for (uint64_t step = 0; step < length; step += THREADS * ITEMS) {
        uint64_t first = step + threadIdx.x * ITEMS;
        uint64_t items[ITEMS];
        for (uint32_t i = 0; i < ITEMS; i++)
            items[i] = first + i < length ? values[first + i] : 0;
        uint64_t step_total;
        Scan(scan).ExclusiveSum(items, items, step_total);
        for (uint32_t i = 0; i < ITEMS; i++)
            if (first + i < length)
                sums[first + i] = carried + items[i];
        carried += step_total;
        __syncthreads();
    }
    if (totals && threadIdx.x == 0)
        totals[blockIdx.x] = carried;
}

void launch_scan(const uint64_t *values, uint64_t *sums, uint64_t *totals, uint64_t length,
                 uint32_t n_arrays, cudaStream_t stream)
{
    scan_arrays<<<n_arrays, THREADS, 0, stream>>>(values, sums, totals, length);
}
