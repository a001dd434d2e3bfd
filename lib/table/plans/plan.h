/* Submitting the tasks of a table operation. */
#ifndef GDRT_TABLE_PLANS_PLAN_H
#define GDRT_TABLE_PLANS_PLAN_H

#include "table/kinds.h"
#include "table/operation.h"
#include "table/table.h"

/* Its schemas are borrowed: the operands' from their tables, and the result's from `result`. */
typedef struct plan {
    gdrt_t *rt;
    operation_t operation;
    gdrt_table_t *result;
    gdrt_table_t *guarded[SIDES]; /* see drift_guard */
    ledger_key_t key;
    bool saves, is_restored;
    writer_t args;
    fault_t fault;
} plan_t;

/* Checks the first operand. Whatever comes of it, end with plan_finish. */
bool plan_begin(plan_t *plan, const gdrt_table_t *table);
/* Says what was asked for, beside the operation's keys, orders, items and result. `choice` is any
 * other number that matters. `right` may be NULL. */
typedef struct asked {
    const char *operation;
    const gdrt_table_t *left, *right;
    uint32_t n_partitions, choice;
    uint64_t flags;
} asked_t;

/* Before plan_result, for an operation that can be saved. Fails for bad flags. */
bool plan_ask(plan_t *plan, const asked_t *asked);
/* Makes the result, of a schema that it takes over and that may be NULL after a failure. It is also
 * false if an earlier run has saved the result, so that there is nothing more to submit. */
bool plan_result(plan_t *plan, schema_t *schema, uint32_t n_partitions, const char *description);
ledger_key_t plan_add_terms(const plan_t *plan, ledger_key_t key, const schema_t *result);
/* What the public call returns. */
gdrt_table_t *plan_finish(plan_t *plan, bool ok, const char *call);

/* These give the tasks the operation as it is then. */
bool plan_task(plan_t *plan, const char *kind, gdrt_future_t *const *inputs, uint32_t n_inputs,
               gdrt_future_t **output);
/* A task for each input. */
bool plan_each(plan_t *plan, const char *kind, gdrt_future_t *const *inputs, uint32_t count,
               gdrt_future_t **outputs);
/* Those, and then one task on all their outputs. */
bool plan_survey(plan_t *plan, const char *each, const char *conclusion,
                 gdrt_future_t *const *inputs, uint32_t count, gdrt_future_t **output);
/* Makes the result's partitions. `desc` has the kinds and inputs. */
bool plan_shuffle(plan_t *plan, gdrt_shuffle_desc_t desc);

/* `wanted`, or for 0 the workers. */
uint32_t plan_partitions(const plan_t *plan, uint32_t wanted);

/* The same partitioning, where its columns have other numbers; nothing if one is missing. */
partitioning_t partitioning_renumber(const partitioning_t *given, const uint32_t *old_columns,
                                     uint32_t n_columns);

#endif
