/* The real scheduler, with a pretend client and workers on virtual time. At each step it checks
 * that a task runs at most once, where it was pinned, after its inputs, and while they exist. */
#ifndef GDRT_TESTS_UNIT_CLUSTER_H
#define GDRT_TESTS_UNIT_CLUSTER_H

#include "sched/sched.h"

enum { CLUSTER_KINDS = 3, CLUSTER_MAX_TASKS = 4096, CLUSTER_MAX_INPUTS = 3 };

/* Each has one output, which has its id. Ids count from 1. */
typedef struct model_task {
    uint32_t kind;
    uint32_t where; /* a worker plus 1, or 0 for any */
    uint64_t duration, output_size;
    uint64_t inputs[CLUSTER_MAX_INPUTS]; /* up to the first 0 */
    bool fails;

    uint32_t worker; /* that ran it */
    bool has_run, released, has_result, has_error, freed;
    uint64_t ended_at;
} model_task_t;

typedef struct cluster cluster_t;

cluster_t *cluster_new(uint32_t n_workers);
/* Runs what is left, releases everything, and checks that nothing remains anywhere. */
void cluster_free(cluster_t *cluster);

void cluster_add_worker(cluster_t *cluster);
uint64_t cluster_submit(cluster_t *cluster, model_task_t task);
void cluster_release(cluster_t *cluster, uint64_t id);
const model_task_t *cluster_task(const cluster_t *cluster, uint64_t id);

/* On to the next task's end, or the next tick. False if no task is left. */
bool cluster_step(cluster_t *cluster);
/* Returns the time when the last task has ended. */
uint64_t cluster_run(cluster_t *cluster);

#endif
