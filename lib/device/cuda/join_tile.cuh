/* How the join's kernels find their rows among a side's slabs. */
#ifndef GDRT_DEVICE_CUDA_JOIN_TILE_CUH
#define GDRT_DEVICE_CUDA_JOIN_TILE_CUH

#include "device/cuda/join_kernels.h"
#include "device/cuda/kernel.cuh"

constexpr uint32_t THREADS = 256;
constexpr uint32_t TILE_ROWS = JOIN_TILE_ROWS;
constexpr uint32_t ITEMS = TILE_ROWS / THREADS;

struct Position {
    uint32_t slab;
    uint64_t row; /* within the slab */
};

struct Tile {
    Position start;
    uint64_t first_row; /* within the side */
    uint32_t rows;
};

DEVICE_FUNCTION Tile find_tile(const join_side_t &side, uint32_t index)
{
    uint32_t which = last_index_where(
        side.n_slabs, [&](uint32_t slab) { return side.slabs[slab].first_tile <= index; });
    join_slab_t slab = side.slabs[which];
    uint64_t row = uint64_t{index - slab.first_tile} * TILE_ROWS;
    uint64_t rows = min(slab.rows - row, uint64_t{TILE_ROWS});
    return {{which, row}, slab.first_row + row, static_cast<uint32_t>(rows)};
}

DEVICE_FUNCTION Position find_row(const join_side_t &side, uint64_t row)
{
    uint32_t which = last_index_where(
        side.n_slabs, [&](uint32_t slab) { return __ldg(&side.slabs[slab].first_row) <= row; });
    return {which, row - __ldg(&side.slabs[which].first_row)};
}

DEVICE_FUNCTION const void *slab_column(const join_side_t &side, uint32_t slab, uint32_t column)
{
    return side.columns[uint64_t{column} * side.n_slabs + slab];
}

#endif
