/* The cost of tasks that do next to nothing. The programs in peers/ measure the same.
 * Each function returns false once it has printed why. */
#ifndef GDRT_BENCH_TASKS_OVERHEAD_H
#define GDRT_BENCH_TASKS_OVERHEAD_H

#include <gdrt/types.h>
#include <stdbool.h>

enum { ROUND_TRIPS = 1000 };

typedef enum submission { ONE_BY_ONE, AS_ONE_MAP } submission_t;

void overhead_register_tasks(void);

/* Submits empty tasks, holds every future until all have ended, and releases them. */
bool overhead_run_empty(gdrt_t *rt, uint32_t count, submission_t submission);

/* Whether the workers have run exactly `count` empty tasks since they were last asked. */
bool overhead_check_empty(gdrt_t *rt, uint64_t count);

/* The two above, with only the first on the clock. */
bool overhead_time_empty(gdrt_t *rt, uint32_t count, submission_t submission, double *seconds);

/* The median time to submit one task, get its result and release it. */
bool overhead_time_round_trip(gdrt_t *rt, double *seconds);

/* The time for each task of a chain in which each adds one to the result of the one before. */
bool overhead_time_chain(gdrt_t *rt, uint32_t length, double *seconds);

#endif
