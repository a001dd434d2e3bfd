/* A relation as kernels see it. */
#ifndef GDRT_DEVICE_CUDA_RELATION_LAYOUT_H
#define GDRT_DEVICE_CUDA_RELATION_LAYOUT_H

#include "device/values.h"

/* A tile is this many rows of one slab, or what is left of the slab. */
enum { RELATION_TILE_ROWS = 2048 };

/* Rows and tiles are numbered across the slabs. */
typedef struct gpu_slab {
    uint64_t first_row;
    uint64_t rows;
    uint32_t first_tile;
} gpu_slab_t;

/* Passed to kernels by value; it points to device memory. With no rows it has no slabs or tiles. */
typedef struct gpu_relation {
    const gpu_slab_t *slabs; /* none is empty */
    const array_t *arrays;   /* [slab][column] */
    const value_type_t *types;
    const uint32_t *keys;
    uint64_t rows;
    uint32_t n_slabs, n_tiles, n_columns, n_keys;
} gpu_relation_t;

#define NO_ROW UINT64_MAX

/* Numbers of a relation's rows, in device memory. One whose bits are all set is NO_ROW. */
typedef struct row_list {
    const void *numbers; /* NULL for 0, 1, 2 and so on */
    uint32_t width;      /* 4 or 8 */
} row_list_t;

/* The narrowest that can number so many rows. */
HASH_FUNCTION uint32_t row_list_width(uint64_t rows)
{
    return rows <= UINT32_MAX ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Whether one aligned load or store moves a value. */
HASH_FUNCTION bool type_is_plain(value_type_t type)
{
    return type_is_word(type) && type.kind != VALUE_BIT;
}

#endif
