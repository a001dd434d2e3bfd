/* The kernels that are timed, on tables of an int64 key and value. */
#ifndef GDRT_BENCH_KERNELS_CASES_H
#define GDRT_BENCH_KERNELS_CASES_H

#include "kernels/arena.h"

enum { ROW_SIZE = 16 };

/* What does not depend on the order of the rows. */
typedef struct totals {
    uint64_t rows, sums[MOST_COLUMNS];
} totals_t;

typedef struct table {
    array_t columns[2];
    slab_t slab;
    relation_t relation;
} table_t;

typedef struct inputs {
    table_t build, other, grouped, splitters;
    int32_t *destinations;
    uint64_t *counts; /* pinned */
    totals_t of_build, of_join, of_groups;
} inputs_t;

typedef struct kernel_case {
    const char *name;
    size_t input_row_size;
    uint32_t n_tables, n_output_columns;
    bool (*queue)(arena_t *arena, const inputs_t *inputs, fault_t *fault);
    size_t expected; /* where in the inputs its totals are */
    bool is_ordered;
} kernel_case_t;

/* The first is the plain copy, and the last has no name. */
extern const kernel_case_t kernel_cases[];

void inputs_make(arena_t *arena, inputs_t *inputs, uint64_t rows);
/* The bytes of its outputs, or 0 if those are wrong. */
uint64_t case_check(const kernel_case_t *kernel, arena_t *arena, const inputs_t *inputs);

#endif
