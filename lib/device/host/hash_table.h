/* A chained hash table of keys and row references, small enough for a core's cache. */
#ifndef GDRT_DEVICE_HOST_HASH_TABLE_H
#define GDRT_DEVICE_HOST_HASH_TABLE_H

#include "device/host/rows.h"
#include "device/host/simd.h"

enum { HASH_TABLE_MAX_ROWS = 1 << (32 - LINK_ROW_SHIFT) };

typedef struct hash_table {
    const simd_t *simd;
    unsigned slot_shift; /* from a hash to its slot */
    uint32_t *slots;     /* the first link of each chain */
    uint32_t *next;      /* for each row, the link after its own */
    uint64_t *keys;
    uint64_t *references;
} hash_table_t;

/* Pairs of rows with equal keys. */
typedef struct matches {
    uint64_t built[2 * SIMD_BATCH_ROWS]; /* references to rows of the table */
    uint64_t probing[2 * SIMD_BATCH_ROWS];
    size_t count;
} matches_t;

/* Returns false to stop the probe. */
typedef bool matches_fn(void *context, const matches_t *matches);

size_t hash_table_size(uint64_t rows);

/* `memory` is aligned scratch of hash_table_size(rows.rows) bytes, or more. */
hash_table_t hash_table_build(const simd_t *simd, row_range_t rows, void *memory);

bool hash_table_probe(const hash_table_t *table, row_range_t rows, matches_fn *take, void *context);

#endif
