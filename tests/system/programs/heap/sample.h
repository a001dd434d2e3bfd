#ifndef GDRT_TESTS_HEAP_SAMPLE_H
#define GDRT_TESTS_HEAP_SAMPLE_H

#include "workloads.h"

enum { FEW = 200, MANY = 80000 }; /* rows */

/* The columns "key", "name" (strings, some null), "value" and "flag". */
gdrt_batch_t sample_batch(uint64_t n_rows);
gdrt_table_t *sample_table(gdrt_t *rt, uint64_t n_rows, uint32_t n_partitions);

/* Compares a table's rows with the rehearsal's, and releases it. */
void expect_rows(gdrt_t *rt, gdrt_table_t *table, bool is_ordered);
/* In any order. */
void expect_table(gdrt_t *rt, gdrt_table_t *table);

#endif
