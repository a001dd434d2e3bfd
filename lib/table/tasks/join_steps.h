/* Joining piles of any size. What does not fit is divided so that equal keys stay together: by the
 * buckets that it has, or else by a new hash. What that cannot part, such as one key's rows, is
 * joined block against block. */
#ifndef GDRT_TABLE_TASKS_JOIN_STEPS_H
#define GDRT_TABLE_TASKS_JOIN_STEPS_H

#include "table/tasks/operator.h"

/* Adds to the task's results. */
bool join_piles(operator_call_t *call, const pile_t sides[SIDES], join_type_t type);

#endif
