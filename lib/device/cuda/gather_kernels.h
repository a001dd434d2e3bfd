/* The kernels that gather columns. Their `output` is all the outputs, as the slabs of a relation.
 */
#ifndef GDRT_DEVICE_CUDA_GATHER_KERNELS_H
#define GDRT_DEVICE_CUDA_GATHER_KERNELS_H

#include "device/cuda/launch.h"
#include "device/cuda/relation_layout.h"

/* A block copies no more bytes than this, however long the values are. */
enum { GATHER_WINDOW_BYTES = 256 << 10 };

typedef struct gather_source {
    gpu_relation_t relation; /* one with no rows, as a zeroed one, gives only NO_ROW */
    row_list_t rows;         /* one for each output row */
    uint32_t column;
} gather_source_t;

typedef struct gather_column {
    value_type_t type;
    /* Where `from` has NO_ROW, `fallback` is used, and where that has too, the value is null. */
    gather_source_t from, fallback;
    bool has_validity; /* whether the output gets a bitmap, as it must if nulls can reach it */
    /* The caller writes these itself, afterwards. Not the values of VALUE_BYTES or VALUE_OPAQUE. */
    bool skips_values, skips_validity;
} gather_column_t;

/* Whether launch_gather_bytes writes its values. */
HASH_FUNCTION bool type_is_run(value_type_t type)
{
    return type.kind == VALUE_BYTES || type.kind == VALUE_OPAQUE;
}

HASH_FUNCTION bool gathers_values(const gather_column_t *column)
{
    return !column->skips_values && !type_is_run(column->type);
}

HASH_FUNCTION bool gathers_validity(const gather_column_t *column)
{
    return column->has_validity && !column->skips_validity;
}

/* Writes all the bitmaps, and the values that are no runs. */
LAUNCHER launch_gather_values(const gpu_relation_t *output, const gather_column_t *columns,
                              cudaStream_t stream);

/* For a column of runs, in host memory: writes where each tile's bytes start, counting through all
 * the slabs, and then the total; and the bytes of each slab. The output needs no arrays yet. */
LAUNCHER launch_measure_bytes(const gpu_relation_t *output, const gather_column_t *column,
                              uint64_t *tile_starts, uint64_t *slab_bytes, cudaStream_t stream);

/* Then writes its bytes and offsets, as column `index`. */
LAUNCHER launch_gather_bytes(const gpu_relation_t *output, const gather_column_t *column,
                             uint32_t index, const uint64_t *tile_starts, uint64_t total_bytes,
                             cudaStream_t stream);

#endif
