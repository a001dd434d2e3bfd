#include "device/cuda/relation.h"

#include <stdlib.h>

/* The tables go in one block, to save copies. The slabs are at its start. */
typedef struct offsets {
    size_t arrays, types, keys, end;
} offsets_t;

static gpu_relation_t measure(const relation_t *relation)
{
    gpu_relation_t counts = {.n_columns = relation->n_columns, .n_keys = relation->n_keys};
    for (uint32_t i = 0; i < relation->n_slabs; i++) {
        uint64_t rows = relation->slabs[i].rows;
        counts.rows += rows;
        counts.n_slabs += rows > 0;
        counts.n_tiles += (uint32_t)divide_up(rows, RELATION_TILE_ROWS);
    }
    return counts;
}

static offsets_t lay_out(const gpu_relation_t *counts)
{
    offsets_t at = {.arrays = counts->n_slabs * sizeof(gpu_slab_t)};
    at.types = at.arrays + (size_t)counts->n_slabs * counts->n_columns * sizeof(array_t);
    at.keys = at.types + counts->n_columns * sizeof(value_type_t);
    at.end = at.keys + counts->n_keys * sizeof(uint32_t);
    return at;
}

static void list_slabs(const relation_t *relation, gpu_slab_t *slabs, array_t *arrays)
{
    gpu_slab_t next = {0};
    for (uint32_t i = 0; i < relation->n_slabs; i++) {
        const slab_t *slab = &relation->slabs[i];
        if (slab->rows == 0)
            continue;
        next.rows = slab->rows;
        *slabs++ = next;
        for (uint32_t column = 0; column < relation->n_columns; column++)
            *arrays++ = slab->columns[column];
        next.first_row += slab->rows;
        next.first_tile += (uint32_t)divide_up(slab->rows, RELATION_TILE_ROWS);
    }
}

bool relation_upload(operation_t *op, const relation_t *relation, gpu_relation_t *uploaded)
{
    *uploaded = measure(relation);
    if (uploaded->n_slabs == 0)
        return true;
    offsets_t at = lay_out(uploaded);
    char *tables = calloc(1, at.end);
    if (!tables)
        return FAIL_NO_HEAP(op->fault);
    list_slabs(relation, (gpu_slab_t *)tables, (array_t *)(tables + at.arrays));
    if (relation->n_columns > 0)
        memcpy(tables + at.types, relation->types, at.keys - at.types);
    if (relation->n_keys > 0)
        memcpy(tables + at.keys, relation->keys, at.end - at.keys);
    const char *block = operation_upload(op, tables, at.end);
    free(tables);
    if (!block)
        return false;
    uploaded->slabs = (const gpu_slab_t *)block;
    uploaded->arrays = (const array_t *)(block + at.arrays);
    uploaded->types = (const value_type_t *)(block + at.types);
    uploaded->keys = (const uint32_t *)(block + at.keys);
    return true;
}

bool relation_is_plain(const relation_t *relation)
{
    for (uint32_t column = 0; column < relation->n_columns; column++)
        if (!type_is_plain(relation->types[column]) || relation_has_validity(relation, column))
            return false;
    return true;
}
