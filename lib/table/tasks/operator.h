/* What the tasks of table operations share: their inputs as piles, and where their outputs go. */
#ifndef GDRT_TABLE_TASKS_OPERATOR_H
#define GDRT_TABLE_TASKS_OPERATOR_H

#include "client/task.h"
#include "table/operation.h"
#include "table/pile.h"

/* One run of a task. */
typedef struct operator_call {
    gdrt_task_t *task;
    store_t *store;
    device_t *device;
    const operation_t *operation;
    const terms_t *terms;
    fault_t *fault;

    uint64_t step_bytes;
    uint64_t n_effects; /* what has had one cannot be tried again */
    uint64_t n_results;
    pile_t inputs[SIDES];
} operator_call_t;

typedef bool (*operator_fn)(operator_call_t *call);

/* The function of every kind whose state is an operator_fn. */
gdrt_status_t operator_run(gdrt_task_t *task);

/* Makes `inputs[side]` of the task's inputs from `first` to `end`. Pieces that no split has made
 * are left out. `keys` may be NULL. */
const pile_t *operator_pile(operator_call_t *call, size_t side, const schema_t *schema,
                            const keys_t *keys, uint32_t first, uint32_t end);

/* Adds a frame to the task's one output, and takes it over. NULL is a failure that has been noted.
 */
bool operator_add_result(operator_call_t *call, object_t *frame);
/* Gives the output its columns, if it has no rows. */
bool operator_end_results(operator_call_t *call);
/* Of a split: takes over a part of each piece, or NULL, and leaves them all NULL. */
bool operator_send_parts(operator_call_t *call, object_t **parts, bool are_last);

/* Whether a column of the result has the type that a kernel will write there. */
bool operator_result_has(const operator_call_t *call, uint32_t column, value_type_t type);

/* Whether some partitions of this operation may come from one run, and others from a later one. */
bool operator_may_rerun(const operator_call_t *call);
/* Makes a copy of `object` the output, which travels inline whatever its size. It is then never
 * lost, so the task never runs again. */
bool operator_return_for_good(const operator_call_t *call, const object_t *object);

/* moves.c */
gdrt_status_t upload_task(gdrt_task_t *task);
bool select_operator(operator_call_t *call);
bool split_operator(operator_call_t *call);
bool concat_operator(operator_call_t *call);
/* Warns if a shuffle has brought this partition far more than its share of a table. */
void report_skew(const operator_call_t *call, size_t side, uint32_t n_sources);

/* join.c */
gdrt_status_t measure_task(gdrt_task_t *task);
bool choose_operator(operator_call_t *call);
bool join_operator(operator_call_t *call);

/* group.c */
bool group_operator(operator_call_t *call);
bool group_part_operator(operator_call_t *call);
bool group_merge_operator(operator_call_t *call);

/* ranges.c */
bool sample_operator(operator_call_t *call);
bool ranges_operator(operator_call_t *call);
bool cut_operator(operator_call_t *call);

/* verify.c */
bool digest_operator(operator_call_t *call);
bool verify_operator(operator_call_t *call);

/* sort.c */
bool sort_operator(operator_call_t *call);

#endif
