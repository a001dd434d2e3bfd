/* A sum of floats may be rounded differently when its partition is rebuilt. That is harmless until
 * it is a key: its row could then land in two partitions of a result, or in none. So in a job that
 * survives, tables note which columns come of such sums, and one that is used by those is checked.
 * A partition's future that is handed out passes the mark on, through tasks, to a table of futures.
 */
#ifndef GDRT_TABLE_PLANS_DRIFT_H
#define GDRT_TABLE_PLANS_DRIFT_H

#include "table/plans/plan.h"

/* Once that side's keys are known. If one drifts, `*table` becomes a table that the plan owns, with
 * the same rows, whose partitions fail if they are ever rebuilt with others. */
bool drift_guard(plan_t *plan, size_t side, const gdrt_table_t **table);

/* These mark the result's columns: of a selection or a group-by, and of a join. */
void drift_through_items(const plan_t *plan, const gdrt_table_t *table);
void drift_through_join(const plan_t *plan, const gdrt_table_t *const tables[SIDES]);

#endif
