/* The scheduler's records, shared by its parts: graph.c follows dependencies, shuffles.c makes the
 * tasks of a shuffle, and dispatch.c chooses workers. */
#ifndef GDRT_SCHED_STATE_H
#define GDRT_SCHED_STATE_H

#include "base/list.h"
#include "base/map.h"
#include "sched/sched.h"

/* Shared by everything that failed for one cause. */
typedef struct cause {
    size_t refs;
    gdrt_status_t status;
    char text[];
} cause_t;

/* An object, which is pending until it has a value or a cause. */
typedef struct node {
    uint64_t id;
    size_t refs; /* its client, the task that makes it, and each task that reads it */
    wire_object_t *value;
    cause_t *cause;
    list_t readers;     /* edges that wait for it */
    uint64_t *replicas; /* a bit for each other worker that was told to fetch it */
    size_t replica_words;
    bool client_holds;
} node_t;

typedef struct edge {
    list_t link;
    node_t *node;
    struct task *task;
} edge_t;

typedef struct shuffle {
    list_t link;
    wire_open_t open;
    uint32_t splits_left;
    size_t tasks_left;
    list_t combines; /* held back until every split is done */
    cause_t *cause;
    uint32_t *receivers;
    void *args;
} shuffle_t;

typedef struct task {
    list_t link; /* in whichever queue holds it */
    wire_run_t run;
    uint32_t missing;  /* inputs that are still pending */
    uint32_t pinned;   /* a worker, or ANY_WORKER */
    uint32_t worker;   /* the one it was sent to, or ANY_WORKER */
    bool recalled;     /* that worker was asked for it */
    uint64_t expected; /* what it added to the worker's backlog */
    cause_t *cause;
    shuffle_t *shuffle;
    const void *args;
    node_t **outputs;
    edge_t inputs[];
} task_t;

typedef struct worker_state {
    uint32_t index, peer;
    list_t pinned, nearby; /* ready, and not sent yet: must run here, or had better */
    size_t n_nearby;
    list_t sent;
    size_t n_sent;
    uint64_t backlog;     /* the expected time of the sent tasks */
    uint64_t last_change; /* when it last finished a task or stopped being idle */
    bool recalling;
    uint64_t tally;      /* scratch space for choosing a task's worker */
    list_t room_link;    /* in `idle`, `open` or `due` */
    list_t surplus_link; /* in `overloaded` */
} worker_state_t;

struct sched {
    mailbag_t *actions;
    uint64_t now;
    map_t nodes, tasks;
    list_t doomed; /* tasks that have a cause, and whose readers have yet to hear */

    list_t shuffles;
    uint64_t last_attempt;

    worker_state_t **workers, **worker_of_peer;
    size_t n_workers, workers_capacity, peers_capacity;
    list_t ready;      /* tasks that may run anywhere */
    list_t idle;       /* workers with nothing to do */
    list_t open;       /* busy workers with room for more */
    list_t due;        /* workers with room, and with tasks of their own to fill it */
    list_t overloaded; /* workers with tasks that an idle one might take */
    uint32_t n_kinds;
    uint64_t *mean_time; /* by kind; 0 until one has run */
};

/* graph.c */
task_t *task_new(sched_t *sched, const wire_run_t *run, const uint64_t *input_ids,
                 const void *args_to_copy, fault_t *fault);
void task_admit(sched_t *sched, task_t *task);
void task_doom(sched_t *sched, task_t *task, cause_t *cause);
cause_t *cause_hold(cause_t *cause);
void cause_release(cause_t *cause);
bool graph_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_put(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_release(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_done(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool graph_failed(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
void graph_end_doomed(sched_t *sched);
void graph_free(sched_t *sched);

/* shuffles.c */
bool shuffles_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
void shuffles_task_ended(sched_t *sched, const task_t *task);
void shuffles_tell_newcomer(sched_t *sched, uint32_t peer);
void shuffles_free(sched_t *sched);

/* dispatch.c */
bool dispatch_add_worker(sched_t *sched, uint32_t peer, fault_t *fault);
worker_state_t *dispatch_worker_of(const sched_t *sched, uint32_t peer);
void dispatch_enqueue(sched_t *sched, task_t *task, bool first);
/* The task that `peer` was sent, taken off its queue; NULL if it was sent no such task. */
task_t *dispatch_take_back(sched_t *sched, uint32_t peer, uint64_t id);
void dispatch_learn(sched_t *sched, uint32_t kind, uint64_t nanoseconds);
bool dispatch_recalled(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool dispatch_run(sched_t *sched, fault_t *fault);
void dispatch_free(sched_t *sched);

#endif
