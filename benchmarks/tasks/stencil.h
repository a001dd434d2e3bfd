/* Task Bench's 1-D stencil: a graph of one column for each worker, in which a task reads the
 * results of its own column and its neighbours in the step before, and runs a compute kernel.
 * The scheduler places the tasks. Each function returns false once it has printed why. */
#ifndef GDRT_BENCH_TASKS_STENCIL_H
#define GDRT_BENCH_TASKS_STENCIL_H

#include <gdrt/types.h>
#include <stdbool.h>

typedef struct stencil {
    uint32_t steps;
    uint64_t iterations; /* of the kernel, in each task */
    uint64_t seed;
} stencil_t;

void stencil_register_tasks(void);

/* The time of one iteration of the kernel while every worker runs it. This is 100% efficiency, so
 * workers that share cores are measured against what those cores can do. */
bool stencil_calibrate(gdrt_t *rt, double *iteration_seconds);

/* The clock covers submitting the graph and gathering its last step, which is then checked. */
bool stencil_time(gdrt_t *rt, const stencil_t *stencil, double *seconds);

#endif
