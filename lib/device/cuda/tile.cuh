/* How the kernels that join and gather divide their work.
 *
 * A tile of a relation gives any amount of output, in rows or bytes. That output is cut wherever a
 * tile or a window begins, and a block writes one share between two cuts. However the output is
 * spread, a block thus reads one tile and writes at most one window. */
#ifndef GDRT_DEVICE_CUDA_TILE_CUH
#define GDRT_DEVICE_CUDA_TILE_CUH

#include "device/cuda/relation.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

constexpr uint32_t THREADS = 256;
constexpr uint32_t TILE_ROWS = RELATION_TILE_ROWS;
constexpr uint32_t ITEMS = TILE_ROWS / THREADS;

struct Share {
    uint32_t tile;
    uint32_t size;
    uint64_t first;   /* in the output */
    uint64_t skipped; /* the tile's output in earlier shares; 0 in just one, even if it has none */
};

/* The output is in memory, so this is far below the limit of a grid. */
static inline uint32_t count_shares(uint32_t n_tiles, uint64_t total, uint64_t window)
{
    return static_cast<uint32_t>(n_tiles + total / window);
}

/* A share's number is the number of cuts before it: its tile's number plus its window's. */
DEVICE_FUNCTION Share find_share(const uint64_t *tile_starts, uint32_t n_tiles, uint64_t window)
{
    uint32_t tile = last_index_where(n_tiles, [&](uint32_t candidate) {
        return candidate + tile_starts[candidate] / window <= blockIdx.x;
    });
    uint64_t window_start = (blockIdx.x - tile) * window;
    uint64_t first = max(tile_starts[tile], window_start);
    uint64_t end = min(tile_starts[tile + 1], window_start + window);
    return {tile, static_cast<uint32_t>(end - first), first, first - tile_starts[tile]};
}

/* Each of these is for the whole block to call, once. */

DEVICE_FUNCTION void store_block_sum(uint64_t value, uint64_t *sum)
{
    using Reduce = cub::BlockReduce<uint64_t, THREADS>;
    __shared__ Reduce::TempStorage reduce;
    value = Reduce(reduce).Sum(value);
    if (threadIdx.x == 0)
        *sum = value;
}

DEVICE_FUNCTION uint64_t sum_of_earlier_threads(uint64_t value)
{
    using Scan = cub::BlockScan<uint64_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage scan;
    uint64_t before;
    Scan(scan).ExclusiveSum(value, before);
    return before;
}

#endif
