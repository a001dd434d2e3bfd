/* What the worker's parts share: intake.c gathers a task's inputs, and worker.c runs it. */
#ifndef GDRT_WORKER_STATE_H
#define GDRT_WORKER_STATE_H

#include "client/task.h"
#include "worker/worker.h"

/* One input of a run, while it is on its way. */
typedef struct claim {
    list_t link;
    struct run *run;
} claim_t;

typedef struct run {
    list_t link;
    worker_t *worker;
    wire_run_t head;
    gdrt_task_t task;
    uint32_t missing; /* inputs */
    claim_t *claims;  /* by input; NULL until one has to be fetched */
    collector_t collector;
    uint64_t started;
    void *event;
    max_align_t args[];
} run_t;

struct worker {
    worker_config_t config;
    list_t waiting;  /* for inputs */
    list_t ready;    /* to start */
    list_t draining; /* returned, with work left on the stream; oldest first */
    const run_t *running;
    map_t arrivals; /* inputs that are being fetched, by id */
    bool stopping;
};

void run_free(run_t *run);

#endif
