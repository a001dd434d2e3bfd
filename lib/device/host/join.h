/* The join has two steps. The first reads only keys, and logs the rows of the output: the pairs
 * that match, and then the rows that stand alone. The second, knowing how many there are, makes
 * the output and gathers the columns into it. */
#ifndef GDRT_DEVICE_HOST_JOIN_H
#define GDRT_DEVICE_HOST_JOIN_H

#include "device/host/hash_table.h"
#include "device/host/match_log.h"

#include <stdatomic.h>

enum { JOIN_TASK_ROWS = 64 * 1024 };

/* What one member does at a time. The output has the tasks' matches in order. */
typedef struct join_task {
    row_range_t build; /* these two are valid until the task has run */
    row_range_t probe;
    unsigned probe_side;
    bool has_side[N_SIDES]; /* only the probing one, in a task that lists lone rows */
    match_run_t matches;
} join_task_t;

/* Which rows of a side have a match. */
typedef struct marks {
    uint64_t *first_rows; /* of each slab */
    uint8_t *rows;        /* NULL if the join does not ask */
} marks_t;

typedef struct matcher {
    _Alignas(KERNEL_ALIGNMENT) match_log_t log;
    const struct join *join;
    hash_table_t table;
    row_range_t table_rows; /* what is in the table, which the next task may want again */
    join_task_t *task;
    match_run_t matches; /* of that task, kept here because neighbouring tasks share cache lines */
} matcher_t;

typedef struct join {
    const host_call_t *call;
    join_type_t type;
    bool has_pairs; /* unlike a semi or anti join */
    source_t sides[N_SIDES];
    marks_t marks[N_SIDES];
    matcher_t *matchers; /* one for each member */
    unsigned n_matchers;

    join_task_t *tasks;
    size_t n_tasks;
    size_t n_done;
    size_t task_capacity;

    char *tables; /* the matchers' memory, while tasks run */
    size_t table_size;
    atomic_bool failed;
} join_t;

/* Gives whether the row was marked before. Members share a row's cache line if they only read. */
static inline bool marks_set(marks_t marks, const source_t *side, uint64_t reference)
{
    const uint64_t first_row = marks.first_rows[reference >> side->reference_shift];
    uint8_t *mark = &marks.rows[first_row + source_row(side, reference)];
    if (__atomic_load_n(mark, __ATOMIC_RELAXED))
        return true;
    __atomic_store_n(mark, 1, __ATOMIC_RELAXED);
    return false;
}

bool join_queue(join_t *join, join_task_t task);

/* Logs the pairs, if the join has any, and sets the marks. */
bool join_match(join_t *join);

/* The second step. */
bool join_gather(const join_t *join);

#endif
