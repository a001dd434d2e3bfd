/* Running the tasks that the scheduler sends. Everything here needs the loop's lock. */
#ifndef GDRT_WORKER_WORKER_H
#define GDRT_WORKER_WORKER_H

#include "client/kinds.h"
#include "shuffle/exchange.h"

typedef struct worker worker_t;

/* All borrowed. */
typedef struct worker_config {
    loop_t *loop;
    store_t *store;
    transfer_t *transfer;
    exchange_t *exchange;
    const kinds_t *kinds;
    uint32_t index;
    const char *label; /* "rank 3 (node2)" */
} worker_config_t;

worker_t *worker_new(const worker_config_t *config);
/* No fetch may be under way. Accepts NULL. */
void worker_free(worker_t *worker);

/* Runs tasks on the calling thread, without the lock meanwhile, until worker_stop. */
void worker_run(worker_t *worker);
/* No further task starts. */
void worker_stop(worker_t *worker);
/* No task is running, and none has work left on the GPU. */
bool worker_is_quiet(const worker_t *worker);
/* The kind of the task whose function is running, or NULL. */
const char *worker_current_kind(const worker_t *worker);

bool worker_on_run(worker_t *worker, reader_t *body, fault_t *fault);
bool worker_on_recall(worker_t *worker, reader_t *body, fault_t *fault);
/* The object is no longer wanted, should it be on its way here. */
void worker_on_free(worker_t *worker, uint64_t id);

/* Finishes the tasks whose stream has drained. */
activity_t worker_poll(worker_t *worker);

#endif
