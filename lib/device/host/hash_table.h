/* A chained hash table of rows' words and references, small enough for a core's cache. The words
 * are its keys. Rows with a null key neither enter it nor are looked up. */
#ifndef GDRT_DEVICE_HOST_HASH_TABLE_H
#define GDRT_DEVICE_HOST_HASH_TABLE_H

#include "device/host/rows.h"
#include "device/host/simd.h"

enum { HASH_TABLE_MAX_ROWS = 1 << (32 - LINK_ROW_SHIFT) };

/* The keys and references of BATCH_ROWS rows, read in place where that is possible. */
typedef struct page {
    const uint64_t *keys;
    const uint64_t *offsets; /* from `origin` to each row's reference */
    uint64_t origin;
} page_t;

/* For a page that cannot be read in place. */
typedef struct page_copy {
    uint64_t keys[BATCH_ROWS];
    uint64_t references[BATCH_ROWS];
} page_copy_t;

typedef struct hash_table {
    const simd_t *simd;
    unsigned slot_shift; /* from a hash to its slot */
    uint32_t *heads;     /* for each slot, the first link of its chain */
    uint32_t *next;      /* for each row, the link after its own */
    page_t *pages;
} hash_table_t;

/* Pairs of rows with equal keys. */
typedef struct matches {
    uint64_t built[SIMD_MAX_LOOKUPS]; /* references to rows of the table */
    uint64_t probing[SIMD_MAX_LOOKUPS];
    size_t count;
} matches_t;

/* Returns false to stop the probe. It may change the matches. */
typedef bool matches_fn(void *context, matches_t *matches);
/* Says of each match whether its probing row needs no more. */
typedef void settle_fn(void *context, const matches_t *matches, bool *settles);

size_t hash_table_size(uint64_t rows);

/* `memory` is aligned scratch of hash_table_size(rows.rows) bytes, or more. */
hash_table_t hash_table_build(const simd_t *simd, row_range_t rows, void *memory);

bool hash_table_probe(const hash_table_t *table, row_range_t rows, matches_fn *take, void *context);
/* Gives each row's matches one at a time, and always in the same order, until it is settled. */
void hash_table_search(const hash_table_t *table, row_range_t rows, settle_fn *settle,
                       void *context);

#endif
