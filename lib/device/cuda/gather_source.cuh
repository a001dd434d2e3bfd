/* Where a gathered value comes from. */
#ifndef GDRT_DEVICE_CUDA_GATHER_SOURCE_CUH
#define GDRT_DEVICE_CUDA_GATHER_SOURCE_CUH

#include "device/cuda/gather_kernels.h"
#include "device/cuda/tile.cuh"

DEVICE_FUNCTION uint64_t source_row(const gather_source_t &source, uint64_t output_row)
{
    return source.relation.rows > 0 ? listed_row(source.rows, output_row) : NO_ROW;
}

/* Calls `use` with the source of an output row and the position there, if it has one.
 * `row` is its source_row in `column.from`, which the caller can thus load ahead. */
template <typename Use>
DEVICE_FUNCTION void with_source(const gather_column_t &column, uint64_t output_row, uint64_t row,
                                 Use use)
{
    if (row != NO_ROW) {
        use(column.from, find_row(column.from.relation, row));
        return;
    }
    row = source_row(column.fallback, output_row);
    if (row != NO_ROW)
        use(column.fallback, find_row(column.fallback.relation, row));
}

DEVICE_FUNCTION const array_t *source_array(const gather_source_t &source, Position at)
{
    return slab_arrays(source.relation, at.slab) + source.column;
}

#endif
