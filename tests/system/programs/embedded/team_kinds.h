/* Kinds that the tests of multi-rank tasks share. A team is the workers that run one such task. */
#ifndef GDRT_TESTS_SYSTEM_EMBEDDED_TEAM_KINDS_H
#define GDRT_TESTS_SYSTEM_EMBEDDED_TEAM_KINDS_H

#include "ranks.h"

void register_team_kinds(void);

/* How many workers can be in a team. */
uint32_t widest(void);

/* In a member. */
uint32_t member_of(const gdrt_task_t *task);
uint32_t width_of(const gdrt_task_t *task);

gdrt_status_t do_nothing(gdrt_task_t *task);
/* The members call each other by MPI, and each returns what it has heard. Also the kind
 * "roll_call". */
gdrt_status_t call_the_roll(gdrt_task_t *task);
gdrt_future_t *submit_roll_call(uint32_t width);
/* It ran on that many different workers, whose results are in rank order. */
void assert_roll_call(gdrt_future_t *future, uint32_t width);

/* Kept. `text` is the arguments, and may be NULL. */
gdrt_future_t *submit_team(const char *kind, uint32_t width, const char *text);

/* A binary tree of ordinary tasks that wait for their children. Gives its leaves, in 8 bytes. */
gdrt_future_t *submit_tree(gdrt_t *handle, uint32_t depth);

#endif
