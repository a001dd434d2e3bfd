/* Running the tasks that the scheduler sends. Everything here needs the loop's lock. */
#ifndef GDRT_WORKER_WORKER_H
#define GDRT_WORKER_WORKER_H

#include "client/client.h"
#include "client/task.h"
#include "shuffle/shuffler.h"
#include "transfer/replicas.h"
#include "wire/events.h"
#include "worker/growth.h"

typedef struct worker worker_t;

/* The size of a task's OpenMP regions, and the calling thread's setting of it, if there is one. */
typedef struct worker_team {
    uint32_t threads;
    int (*get)(void);
    void (*set)(int threads);
    int (*is_in_region)(void);
    bool is_callers; /* the application's own setting counts, and not `threads` */
} worker_team_t;

/* Makes and frees the communicator of a gang, on each of its members' threads, without the lock. */
typedef struct gang_hooks {
    void *owner;
    struct gang_comm *(*open)(void *owner, const int *peers, uint32_t size);
    void (*close)(void *owner, struct gang_comm *comm, bool has_failed);
} gang_hooks_t;

/* All borrowed. */
typedef struct worker_config {
    loop_t *loop;
    store_t *store;
    transfer_t *transfer;
    replicas_t *replicas;
    shuffler_t *shuffler;
    client_t *client;
    const kinds_t *kinds;
    workplace_t place;
    uint32_t n_streams, n_peers;
    gang_hooks_t gangs;
    const char *gpu_bus_id;
    const char *label; /* "rank 3 (node2)" */
} worker_config_t;

worker_t *worker_new(const worker_config_t *config);
/* Accepts NULL. */
void worker_free(worker_t *worker);

/* Before any task runs. */
void worker_set_team(worker_t *worker, worker_team_t team);
/* Tasks are to run on the application's threads while they wait. The caller's may call MPI. */
void worker_borrow_threads(worker_t *worker);
/* Runs tasks on the calling thread, without the lock meanwhile, until worker_stop, and then tears
 * their kinds down. */
void worker_run(worker_t *worker);
/* No further task starts. In a job that is lost, nothing is torn down. */
void worker_stop(worker_t *worker, bool is_lost);
/* Tells the tasks that have started that they are cancelled. */
void worker_cancel_running(worker_t *worker);
/* worker_run has ended. */
bool worker_has_retired(const worker_t *worker);
/* Its GPU has failed for good. */
bool worker_is_quarantined(const worker_t *worker);
/* The kind of the innermost task whose function is running, or NULL. */
const char *worker_current_kind(const worker_t *worker);
/* Fills in its tasks: which runs, how many are queued, and what it has done. */
void worker_read_gauge(worker_t *worker, event_gauge_t *gauge);
/* Both borrowed. */
growth_t *worker_growth(const worker_t *worker);
int worker_footprint_file(const worker_t *worker);

bool worker_on_run(worker_t *worker, reader_t *body, fault_t *fault);
bool worker_on_recall(worker_t *worker, reader_t *body, fault_t *fault);
bool worker_on_abandon(worker_t *worker, reader_t *body, fault_t *fault);
bool worker_on_go(worker_t *worker, reader_t *body, fault_t *fault);

/* Tells the scheduler when borrowed threads come and go. */
activity_t worker_poll_presence(worker_t *worker, uint64_t now);
/* Finishes the tasks whose stream has drained, and notices if the GPU has failed. */
activity_t worker_poll(worker_t *worker);

#endif
