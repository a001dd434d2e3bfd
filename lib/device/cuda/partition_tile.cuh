/* How the partitioning kernels divide and read their input. Counting and scattering must agree. */
#ifndef GDRT_DEVICE_CUDA_PARTITION_TILE_CUH
#define GDRT_DEVICE_CUDA_PARTITION_TILE_CUH

#include "device/cuda/kernel.cuh"
#include "device/cuda/partition_kernels.h"
#include "device/salt.h"

constexpr uint32_t THREADS = 256;
constexpr uint32_t TILE_ROWS = PARTITION_TILE_ROWS;
constexpr uint32_t ITEMS = TILE_ROWS / THREADS;
constexpr uint32_t MAX_DIGITS = 1 << PARTITION_MAX_DIGIT_BITS;

/* The rows that a block has still to do; its current tile is at their front. */
struct Run {
    uint64_t first, end;

    __device__ bool done() const
    {
        return first >= end;
    }

    __device__ uint32_t tile_rows() const
    {
        return static_cast<uint32_t>(min(end - first, uint64_t{TILE_ROWS}));
    }

    __device__ Run rest() const
    {
        return {first + TILE_ROWS, end};
    }
};

DEVICE_FUNCTION Run block_run(const partition_pass_t &pass)
{
    uint64_t tiles = (pass.rows + TILE_ROWS - 1) / TILE_ROWS;
    return {tiles * blockIdx.x / pass.n_blocks * TILE_ROWS,
            min(tiles * (blockIdx.x + 1) / pass.n_blocks * TILE_ROWS, pass.rows)};
}

/* A warp holds consecutive rows, 32 to an item. Loads coalesce, and ranking by warp, then item,
 * then lane keeps rows in order. */
DEVICE_FUNCTION uint32_t row_in_tile(uint32_t item)
{
    return threadIdx.x / WARP_LANES * WARP_LANES * ITEMS + item * WARP_LANES + lane_index();
}

DEVICE_FUNCTION void load_tile(partition_column_t column, Run run, uint64_t (&values)[ITEMS])
{
    uint32_t rows = run.tile_rows();
    with_type(column.width, [&](auto type) {
        auto mine = static_cast<const decltype(type) *>(column.values) + run.first + row_in_tile(0);
#pragma unroll
        for (uint32_t i = 0; i < ITEMS; i++)
            values[i] = row_in_tile(i) < rows ? __ldg(mine + i * WARP_LANES) : 0;
    });
}

/* HASHED is the opposite of the pass's `keys_are_partitions`. */
template <bool HASHED>
DEVICE_FUNCTION uint32_t partition_of(const partition_pass_t &pass, uint64_t key)
{
    return HASHED ? hash_range(hash_key_by(key, pass.multiplier), pass.n_partitions)
                  : min(static_cast<uint32_t>(key), pass.n_partitions - 1);
}

DEVICE_FUNCTION uint32_t last_digit(const partition_pass_t &pass)
{
    return (1U << pass.digit_bits) - 1;
}

DEVICE_FUNCTION uint32_t digit_of(const partition_pass_t &pass, uint32_t partition)
{
    return partition >> pass.digit_shift & last_digit(pass);
}

#endif
