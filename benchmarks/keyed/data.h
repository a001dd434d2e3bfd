/* The table that is grouped or sorted, and what each must give. It has N rows and G groups.
 *
 * A random permutation of 0 .. N-1 gives each row a ticket, and the row's group is its ticket
 * modulo G. So every group occurs, they are equally large to within a row, and the rows of one are
 * known without grouping. The key is the group's number, or a 64-bit bijection of it.
 *
 * To be grouped, a row has a random signed value of 24 bits. To be sorted, it has its position in
 * the table, which shows whether equal keys keep their order. */
#ifndef GDRT_BENCH_KEYED_DATA_H
#define GDRT_BENCH_KEYED_DATA_H

#include "harness/digest.h"
#include "harness/rows.h"

#include <stdbool.h>

/* `groups` is from 1 to the number of rows. */
typedef struct keyed_shape {
    uint64_t chunk_rows, chunks, groups;
    uint64_t seed;
    bool scramble_keys;
} keyed_shape_t;

uint64_t keyed_rows(const keyed_shape_t *shape);

/* These take a keyed_shape_t. */
void keyed_fill_to_group(const void *given, rows_t rows);
void keyed_fill_to_sort(const void *given, rows_t rows);

/* Key, count and sum of the groups whose number is `share` modulo the number of chunks. */
digest_t keyed_expected_groups(const keyed_shape_t *shape, uint64_t share);
/* Key, value and 0 for each row of a chunk to be sorted. */
digest_t keyed_expected_rows(const keyed_shape_t *shape, uint64_t chunk);

#endif
