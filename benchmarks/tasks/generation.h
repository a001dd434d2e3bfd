/* One generation of a swarm: a map of busy tasks over broadcast observations, and a gather. */
#ifndef GDRT_BENCH_TASKS_GENERATION_H
#define GDRT_BENCH_TASKS_GENERATION_H

#include <gdrt/types.h>
#include <stdbool.h>

/* Of the thread's CPU time, so that whatever takes the core from a task counts against us. */
#define GENERATION_TASK_SECONDS 0.01

/* For that long. */
void generation_keep_busy(void);

void generation_register_tasks(void);

/* The time of a generation over that of a worker's tasks end to end. The broadcast is off the
 * clock, since a swarm makes it once. Returns false once it has printed why. */
bool generation_time(gdrt_t *rt, uint32_t tasks_per_worker, uint64_t seed, double *ratio);

#endif
