/* The two tables of the merge, and what their join must give. C is the rows in a chunk, B and M the
 * chunks of the build and the other table, and f the matching fraction.
 *
 * Build chunk i has each key from iC to (i+1)C - 1, and a permutation of 0 .. C-1 as its payload.
 * These rows are then redistributed at random over the chunks.
 *
 * Other chunk j, with s = floor(C/M) and u = max(trunc(sf), 1), has for each i < M u distinct
 * random keys of the s that start at iC + js. Its other C - Mu keys are consecutive from (M+j)C.
 * Its rows are in random order, and its payload is a permutation too. An f of 0 makes u 0.
 *
 * Every row is a closed-form function of its position. A chunk is therefore made where it is
 * needed, already redistributed, and a key's partner is known without a join. */
#ifndef GDRT_BENCH_MERGE_DATA_H
#define GDRT_BENCH_MERGE_DATA_H

#include "harness/digest.h"
#include "harness/rows.h"

#include <stdbool.h>
#include <stdint.h>

/* `chunk_rows` is at least `other_chunks`. */
typedef struct merge_shape {
    uint64_t chunk_rows, build_chunks, other_chunks;
    double match_fraction;
    uint64_t seed;
    bool redistribute;  /* the build rows */
    bool scramble_keys; /* through a 64-bit bijection, so that they are not dense */
    bool string_keys;   /* the tables hold the text of each key, and digests the key itself */
} merge_shape_t;

/* These take a merge_shape_t. The values are the payloads. */
void merge_fill_build(const void *given, rows_t rows);
void merge_fill_other(const void *given, rows_t rows);

uint64_t merge_input_bytes(const merge_shape_t *shape);
/* How many rows the join has, by formula. */
uint64_t merge_result_rows(const merge_shape_t *shape);
/* The joined rows that come from one chunk of the other table. */
digest_t merge_expected_digest(const merge_shape_t *shape, uint64_t other_chunk);

#endif
