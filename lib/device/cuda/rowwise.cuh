/* For kernels in which a thread works on one row, or one group, at a time. */
#ifndef GDRT_DEVICE_CUDA_ROWWISE_CUH
#define GDRT_DEVICE_CUDA_ROWWISE_CUH

#include "device/cuda/relation.cuh"

constexpr uint32_t THREADS = 256;

/* Enough for a thread to each item. */
static inline uint32_t blocks_for(uint64_t items)
{
    return static_cast<uint32_t>((items + THREADS - 1) / THREADS);
}

/* For a kernel whose blocks each take many tiles: as many as can run at once. */
static inline uint32_t resident_blocks(const gpu_relation_t &relation, uint32_t multiprocessors)
{
    return min(relation.n_tiles, multiprocessors * (2048 / THREADS));
}

DEVICE_FUNCTION uint64_t thread_item()
{
    return uint64_t{blockIdx.x} * THREADS + threadIdx.x;
}

/* Calls visit(row, is_present) for a tile's rows. A warp's lanes call it together. */
template <typename Visit> DEVICE_FUNCTION void visit_rows(const Tile &tile, Visit visit)
{
#pragma unroll 1
    for (uint32_t row = threadIdx.x; row - lane_index() < tile.rows; row += THREADS)
        visit(row, row < tile.rows);
}

/* Calls visit(tile) for this block's equal share of the tiles, which are consecutive. */
template <typename Visit>
DEVICE_FUNCTION void visit_tiles(const gpu_relation_t &relation, Visit visit)
{
    auto start_of = [&](uint64_t block) -> uint32_t {
        return block * relation.n_tiles / gridDim.x;
    };
    uint32_t end = start_of(blockIdx.x + 1);
#pragma unroll 1
    for (uint32_t index = start_of(blockIdx.x); index < end; index++)
        visit(find_tile(relation, index));
}

/* Raises `greatest`, in device memory, to the greatest of a whole warp's values. */
DEVICE_FUNCTION void warp_raise(uint64_t *greatest, uint64_t value)
{
    for (uint32_t distance = WARP_LANES / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    if (lane_index() == 0 && value > 0)
        atomicMax(as_atomic(greatest), value);
}

#endif
