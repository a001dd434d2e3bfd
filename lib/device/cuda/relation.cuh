/* How kernels find their rows among a relation's slabs. */
#ifndef GDRT_DEVICE_CUDA_RELATION_CUH
#define GDRT_DEVICE_CUDA_RELATION_CUH

#include "device/cuda/kernel.cuh"
#include "device/cuda/relation_layout.h"

struct Position {
    uint32_t slab;
    uint64_t row; /* within the slab */
};

struct Tile {
    Position start;
    uint64_t first_row; /* within the relation */
    uint32_t rows;

    __device__ Position at(uint32_t row) const
    {
        return {start.slab, start.row + row};
    }
};

DEVICE_FUNCTION Tile find_tile(const gpu_relation_t &relation, uint32_t index)
{
    uint32_t which = last_index_where(
        relation.n_slabs, [&](uint32_t slab) { return relation.slabs[slab].first_tile <= index; });
    gpu_slab_t slab = relation.slabs[which];
    uint64_t row = uint64_t{index - slab.first_tile} * RELATION_TILE_ROWS;
    uint64_t rows = min(slab.rows - row, uint64_t{RELATION_TILE_ROWS});
    return {{which, row}, slab.first_row + row, static_cast<uint32_t>(rows)};
}

DEVICE_FUNCTION Position find_row(const gpu_relation_t &relation, uint64_t row)
{
    const gpu_slab_t *slabs = relation.slabs;
    uint32_t which = last_index_where(
        relation.n_slabs, [&](uint32_t slab) { return __ldg(&slabs[slab].first_row) <= row; });
    return {which, row - __ldg(&slabs[which].first_row)};
}

/* Indexed by column, as the functions of values.h take them. */
DEVICE_FUNCTION const array_t *slab_arrays(const gpu_relation_t &relation, uint32_t slab)
{
    return relation.arrays + uint64_t{slab} * relation.n_columns;
}

DEVICE_FUNCTION uint64_t listed_row(row_list_t list, uint64_t index)
{
    if (!list.numbers)
        return index;
    if (list.width == sizeof(uint64_t))
        return __ldg(static_cast<const uint64_t *>(list.numbers) + index);
    uint32_t row = __ldg(static_cast<const uint32_t *>(list.numbers) + index);
    return row == UINT32_MAX ? NO_ROW : row;
}

#endif
