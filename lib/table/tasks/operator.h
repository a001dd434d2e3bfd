/* What the tasks of table operations share: their inputs as relations, and a kernel's caller. */
#ifndef GDRT_TABLE_TASKS_OPERATOR_H
#define GDRT_TABLE_TASKS_OPERATOR_H

#include "client/task.h"
#include "table/frame.h"
#include "table/operation.h"

/* One run of a task. */
typedef struct operator_call {
    gdrt_task_t *task;
    const operation_t *operation;
    const terms_t *terms;
    device_t *device;
    kernel_env_t env;
    fault_t *fault;

    /* To be set before a kernel makes outputs: their columns, and the notes that each one gets. */
    const schema_t *output;
    const uint64_t *notes;
    uint32_t n_notes;
} operator_call_t;

typedef bool (*operator_fn)(operator_call_t *call);

/* The function of every kind whose state is an operator_fn. */
gdrt_status_t operator_run(gdrt_task_t *task);

/* Host memory that lasts as long as the task. */
void *operator_array(const operator_call_t *call, size_t count, size_t item_size);

/* Some of a task's inputs. Pieces that no split has made are left out. */
typedef struct loaded {
    relation_t relation;
    frame_t *frames; /* for each slab */
    uint32_t n_sources;
} loaded_t;

typedef struct load_spec {
    const schema_t *schema;
    const keys_t *keys; /* may be NULL */
    uint32_t first, end;
    bool to_host;
} load_spec_t;

bool operator_load(const operator_call_t *call, load_spec_t spec, loaded_t *loaded);
/* For an input that must be there. */
bool operator_load_one(const operator_call_t *call, load_spec_t spec, loaded_t *loaded);

/* Whether a column of the result has the type that a kernel will write there. */
bool operator_result_has(const operator_call_t *call, uint32_t column, value_type_t type);

/* moves.c */
gdrt_status_t upload_task(gdrt_task_t *task);
bool select_operator(operator_call_t *call);
bool split_operator(operator_call_t *call);
bool concat_operator(operator_call_t *call);
/* Warns if a shuffle has brought this partition far more than its share of a table. */
void report_skew(const operator_call_t *call, size_t side, const loaded_t *pieces);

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
bool sort_operator(operator_call_t *call);

#endif
