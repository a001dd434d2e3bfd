/* The scheduler's records, shared by its parts:
 *
 *   graph.c       links tasks and objects
 *   outcomes.c    ends tasks, and follows their dependencies
 *   shuffles.c    makes the tasks of a shuffle
 *   gangs.c       starts the members of a multi-rank task together
 *   meetings.c    ends phases
 *   accounts.c    pauses whoever submits too much
 *   workers.c     keeps each worker's load, and files the workers by it
 *   dispatch.c    chooses a worker for each task, and sends it
 *   balance.c     takes tasks back, for an idle worker or for more urgent ones
 *   nesting.c     serves tasks that wait for tasks
 *   quarantine.c  does without workers whose GPU has failed
 *   copies.c      knows who holds an object, and with spread.c, spreads those that many read */
#ifndef GDRT_SCHED_STATE_H
#define GDRT_SCHED_STATE_H

#include "base/clock.h"
#include "base/idmap.h"
#include "sched/queue.h"
#include "sched/sched.h"

#define HORIZON MILLISECOND /* of work queued on a worker; a byte counts as a nanosecond */
#define MOVE_TIME (200 * MICROSECOND) /* of a task to another worker, but for its inputs */
#define NO_BAR INT64_MIN

enum {
    MAX_SENT = 512,            /* tasks queued on a worker */
    LOCALITY_BYTES = 64 << 10, /* less input than this is not worth waiting for a worker */
    NO_FLOOR = 0,
};

/* Shared by everything that failed for one cause. */
typedef struct cause {
    size_t refs;
    gdrt_status_t status;
    char text[];
} cause_t;

typedef struct quarantine quarantine_t;

/* An object, which is pending until it has a value or a cause. */
typedef struct node {
    uint64_t id;
    size_t refs; /* its client, its maker, each task that reads it, and each copy under way */
    wire_object_t *value;
    cause_t *cause;
    struct task *maker;    /* while it is pending, unless its client has promised it */
    list_t readers;        /* edges that wait for it */
    struct copies *copies; /* NULL while only its owner has it */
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
    uint64_t first_split; /* an id */
    uint32_t splits_left, combines_left;
    uint32_t awaited_depth; /* 1 more than that which its splits were last awaited with */
    list_t combines;        /* held back until every split is done */
    bool has_failed;
    uint32_t *receivers;
    void *args;
} shuffle_t;

typedef struct gang {
    list_t link; /* in `gangs`, or once it has a cause, `broken_gangs` */
    uint64_t id;
    uint32_t size, n_left, n_sent, n_ready;
    bool is_recalled, is_doomed, has_started;
    bool has_failed;        /* on some worker, and was not only cancelled */
    cause_t *cause;         /* with which a member has left the others running */
    struct task *members[]; /* NULL once ended; the first stands for all in a queue */
} gang_t;

/* The pending tasks of one submitter: a process's own threads, or one task. */
typedef struct account {
    uint64_t key, parent;
    uint32_t peer;
    list_t link;
    uint64_t bytes;
    uint64_t first_unawaited; /* an id */
    bool paused;
    bool is_closed; /* its task has left its worker, and a retry gets a new one */
} account_t;

typedef struct task {
    ticket_t ticket;  /* outside a queue, its link is in a worker's or a shuffle's list, or none */
    wire_run_t run;   /* `depth` and `awaited` are as they were last sent */
    uint32_t missing; /* inputs that are still pending */
    uint32_t pinned;  /* a worker, or ANY_WORKER */
    uint32_t worker;  /* the one it was sent to, or ANY_WORKER */
    uint32_t depth;
    uint32_t failed_on;     /* the worker, if it has failed before */
    uint64_t expected_time; /* these two are its part of that worker's backlog */
    uint32_t expected_bytes;
    uint16_t retries;
    bool awaited : 1;
    bool recalled : 1;   /* its worker was asked for it */
    bool stolen : 1;     /* on behalf of an idle one */
    bool movable : 1;    /* sent, and may be stolen */
    bool suspended : 1;  /* started, and waiting */
    bool has_pulled : 1; /* the makers of its inputs have been moved up */
    bool was_first : 1;  /* when it was stolen once; twice, and it might never get its inputs */
    bool has_children : 1;
    bool is_suspect : 1; /* a GPU has failed while it ran */
    unsigned pin : 2;    /* a pinning_t */
    cause_t *cause; /* with which its outputs have failed, though its worker may still have it */
    shuffle_t *shuffle;
    gang_t *gang;
    account_t *account;
    struct task *next; /* on a stack of tasks to visit */
    edge_t inputs[];   /* and then the outputs, and the arguments unless a shuffle has them */
} task_t;

typedef struct worker_state {
    uint32_t index, peer, host;
    uint32_t least_sent; /* tasks that it is sent however long they are */
    bool has_gpu, joins_gangs;
    quarantine_t *quarantine; /* once its GPU has failed */
    presence_t presence;
    gang_t *gang; /* whose member it has been sent */
    struct worker_state *next_on_host;

    /* Not sent yet. These must run here, had better, or can follow their last input's maker. */
    queue_t pinned, nearby, followers;
    list_t sent; /* the one that is taken to be running, and then the rest by rank */
    size_t n_sent, n_movable;
    uint64_t backlog, backlog_bytes;
    list_t suspended; /* innermost last */
    int64_t floor;    /* the lowest rank that may run on top of those, or NO_FLOOR */

    uint64_t last_change;      /* when it last finished a task or stopped being idle */
    uint32_t n_recalls;        /* that it has yet to answer */
    struct worker_state *heir; /* that wants the tasks being stolen from it, or NULL for any */
    bool has_stored;           /* its last task left data there */
    uint64_t tally;            /* scratch space for choosing a task's worker */
    list_t room_link;          /* in `takers` or `due`, if it has room */
    list_t surplus_link;       /* in `overloaded` */
    list_t urgent_link;        /* in `outranked` */
} worker_state_t;

typedef struct peer_state {
    worker_state_t *worker; /* NULL for one that only submits */
    uint32_t host;
    bool has_joined, joins_phases;
    meeting_t meeting; /* that it waits at */
} peer_state_t;

typedef struct kind_state {
    uint64_t mean_time;  /* 0 until one has run */
    uint64_t mean_bytes; /* of outputs that stay on the worker */
    bool needs_gpu;
    bool waits; /* one has waited for other tasks */
} kind_state_t;

/* Workers with room for a task, in the order in which they are offered one. */
typedef enum tier { TIER_IDLE, TIER_WAITING, TIER_BUSY, TIER_COUNT } tier_t;

struct sched {
    mailbag_t *actions;
    uint64_t now;
    bool out_of_memory;
    records_t records; /* tasks, nodes and their values */
    idmap_t nodes, tasks;
    task_t *doomed; /* tasks that have a cause, and whose readers have yet to hear */
    kind_state_t *kinds;
    uint32_t n_kinds;

    map_t accounts; /* those that are open */
    list_t all_accounts;
    uint64_t pending_limit;

    list_t shuffles;
    uint64_t last_attempt;

    list_t gangs, broken_gangs;
    queue_t ready_gangs;
    size_t n_free_for_gangs[2]; /* workers that could join one; of all, and of those with a GPU */
    /* While a gang waits for such workers to fall idle, they are sent nothing that ranks lower. */
    int64_t bar;
    bool bars_only_gpus;

    size_t n_peers, n_stopping;
    size_t n_in_phases, n_ending_phase; /* peers that join phases, and have not come to stop */
    uint32_t deserter;                  /* one that has, or NO_INDEX */

    peer_state_t *peers;
    worker_state_t **workers, **first_on_host;
    size_t peers_capacity, n_workers, n_gpu_workers, workers_capacity, n_hosts, hosts_capacity;
    size_t n_spreads;

    /* Workers that are not in quarantine; of all, and of those with a GPU. */
    size_t n_sound[2], n_sound_for_gangs[2];
    const quarantine_t *last_quarantine;
    size_t next_stand_in; /* a worker */

    queue_t ready[2];             /* tasks for any worker, and for any that has a GPU */
    list_t takers[TIER_COUNT][2]; /* without and with a GPU */
    list_t due;                   /* workers with room, and with tasks of their own to fill it */
    list_t overloaded;       /* workers that have, or lately had, tasks for an idle one to take */
    list_t outranked;        /* full workers for which a more urgent task has just come */
    bool has_ranks;          /* some task has had a priority, or been awaited */
    size_t next_to_displace; /* a worker */
    worker_state_t *last_taker;
    worker_state_t *last_finisher; /* since the last dispatch */
    uint64_t alarm, last_news;
};

static inline task_t *task_of(list_t *link)
{
    return CONTAINER_OF(link, task_t, ticket.link);
}

static inline task_t *task_of_ticket(ticket_t *ticket)
{
    return (task_t *)ticket;
}

static inline node_t **task_outputs(const task_t *task)
{
    return (node_t **)(task->inputs + task->run.n_inputs);
}

static inline void task_prefetch_inputs(const task_t *task)
{
    const edge_t *end = task->inputs + min_u64(task->run.n_inputs, 8);
    for (const edge_t *input = task->inputs; input < end; input++)
        prefetch(input->node, sizeof(node_t));
    for (const edge_t *input = task->inputs; input < end; input++) {
        __builtin_prefetch(input->node->value);
        __builtin_prefetch(input->node->copies);
    }
}

static inline int64_t task_rank(const task_t *task)
{
    return rank_of(task->awaited, task->depth, task->run.priority);
}

/* Whether it has a task of lower rank that is not taken to be running. */
static inline bool worker_is_outranked(const worker_state_t *worker, const task_t *task)
{
    return worker->n_sent > 1 && wire_run_rank(&task_of(worker->sent.prev)->run) < task_rank(task);
}

static inline bool worker_suits(const sched_t *sched, const worker_state_t *worker, uint32_t kind)
{
    return worker->has_gpu || !sched->kinds[kind].needs_gpu;
}

/* 0 if there is no such kind. */
static inline size_t workers_count_suited(const sched_t *sched, uint32_t kind)
{
    if (kind >= sched->n_kinds)
        return 0;
    return sched->kinds[kind].needs_gpu ? sched->n_gpu_workers : sched->n_workers;
}

/* A gang's member may block in MPI, so nothing is queued behind one unless it waits for tasks. */
static inline bool worker_is_open(const worker_state_t *worker)
{
    return worker->presence != PRESENCE_AWAY && (!worker->gang || worker->floor != NO_FLOOR);
}

static inline bool worker_is_free_for_gang(const worker_state_t *worker, bool needs_gpu)
{
    return worker->presence == PRESENCE_FULL && !worker->gang && !worker->quarantine &&
           (worker->has_gpu || !needs_gpu);
}

static inline bool worker_may_run(const sched_t *sched, const worker_state_t *worker,
                                  const task_t *task)
{
    return worker_suits(sched, worker, task->run.kind) && worker_is_open(worker) &&
           (!worker->quarantine || task->pin == PIN_DEVICELESS) &&
           (worker->floor == NO_FLOOR || task_rank(task) >= worker->floor) &&
           (sched->bar == NO_BAR || task_rank(task) >= sched->bar ||
            !worker_is_free_for_gang(worker, sched->bars_only_gpus));
}

/* graph.c */
/* With `args`, which are copied, unless the task is to be a shuffle's. */
task_t *task_new(sched_t *sched, const wire_run_t *run, const uint64_t *input_ids, const void *args,
                 fault_t *fault);
void task_admit(sched_t *sched, task_t *task);
void task_free(sched_t *sched, task_t *task);
bool node_set_value(sched_t *sched, node_t *node, const wire_object_t *value, uint32_t owner,
                    fault_t *fault);
void node_release(sched_t *sched, node_t *node);
/* What follows a wire_submit_t, of which there are to be `copies`. */
typedef struct submission {
    wire_run_t run;
    const uint64_t *input_ids;
    const void *args;
} submission_t;
bool graph_read_submission(const wire_submit_t *submit, uint64_t copies, uint32_t client,
                           reader_t *body, submission_t *submission);
bool graph_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_put(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_promise(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_release(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
void graph_free(sched_t *sched);

/* outcomes.c */
/* NULL when out of memory. */
cause_t *cause_new(gdrt_status_t status, const char *text);
cause_t *cause_hold(cause_t *cause);
void cause_release(cause_t *cause);
void task_doom(sched_t *sched, task_t *task, cause_t *cause);
/* Asks its worker to return a task, or if that has started, to tell it that it is cancelled. */
void task_abandon(sched_t *sched, task_t *task);
/* These settle a node that was promised. */
bool outcomes_fulfil(sched_t *sched, node_t *node, const wire_object_t *value, fault_t *fault);
bool outcomes_renege(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
void outcomes_end_doomed(sched_t *sched);
bool outcomes_done(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool outcomes_failed(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool outcomes_returned(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool outcomes_cancel(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);

/* shuffles.c */
bool shuffles_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
void shuffles_task_ended(sched_t *sched, const task_t *task);
void shuffles_tell_newcomer(sched_t *sched, uint32_t peer);
void shuffles_free(sched_t *sched);

/* gangs.c */
bool gangs_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool gangs_ready(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
/* Takes a gang back from its workers, unless it has started. */
void gang_recall(sched_t *sched, gang_t *gang);
void gang_doom(sched_t *sched, gang_t *gang, cause_t *cause);
void gangs_member_returned(sched_t *sched, const task_t *member);
void gangs_member_ended(sched_t *sched, const task_t *member);
/* Before dispatch_run. */
void gangs_dispatch(sched_t *sched);
void gangs_free(sched_t *sched);

/* meetings.c */
bool meetings_arrive(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
void meetings_conclude(sched_t *sched);

/* accounts.c */
/* Gives a new task its depth too. */
bool accounts_charge(sched_t *sched, task_t *task, uint64_t parent, fault_t *fault);
void accounts_refund(sched_t *sched, const task_t *task);
/* For a task that has ended or failed on its worker. */
void accounts_close(sched_t *sched, const task_t *parent);
void accounts_free(sched_t *sched);

/* workers.c */
bool workers_add(sched_t *sched, uint32_t peer, const sched_peer_t *joined, fault_t *fault);
bool workers_on_presence(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
/* NULL for a peer that is no worker. */
worker_state_t *workers_find(const sched_t *sched, uint32_t peer);
/* NULL unless `peer` has that task. */
task_t *workers_find_task(sched_t *sched, uint32_t peer, uint64_t id);
/* The most urgent of the tasks that wait for this worker, if it may run that now. */
task_t *worker_own_task(const sched_t *sched, const worker_state_t *worker);
bool worker_has_room(const worker_state_t *worker);
/* Whether it would have room but for the tasks below `rank`, and has under twice its fill. */
bool worker_has_room_ahead(const worker_state_t *worker, int64_t rank);
bool worker_has_surplus(const worker_state_t *worker);
/* Moves a worker to the lists that its load now calls for. */
void worker_refile(sched_t *sched, worker_state_t *worker);
/* Refile it afterwards. */
void worker_set_gang(sched_t *sched, worker_state_t *worker, gang_t *gang);
void worker_set_quarantine(sched_t *sched, worker_state_t *worker, quarantine_t *quarantine);
void worker_add_sent(sched_t *sched, worker_state_t *worker, task_t *task);
void worker_set_movable(worker_state_t *worker, task_t *task, bool movable);
void worker_set_suspended(sched_t *sched, task_t *task, bool suspended);
/* The task has ended there, or has come back. */
void worker_drop_task(sched_t *sched, task_t *task);
void workers_free(sched_t *sched);

/* dispatch.c */
uint64_t dispatch_expected_time(const sched_t *sched, const task_t *task);
void dispatch_learn(sched_t *sched, uint32_t kind, uint64_t nanoseconds, uint64_t bytes);
/* For a task whose inputs are ready. */
void dispatch_enqueue(sched_t *sched, task_t *task, bool first);
/* The same, for the worker that is preferred, or with NULL for any. */
void dispatch_enqueue_near(sched_t *sched, task_t *task, worker_state_t *worker, bool first);
/* For a task that lacks one input, which may be sent ahead to the worker that makes it. */
void dispatch_offer_follower(sched_t *sched, task_t *task);
/* Harmless on a task that is in no queue. */
void dispatch_unqueue(sched_t *sched, task_t *task);
void dispatch_send(sched_t *sched, task_t *task, worker_state_t *worker);
/* The busy worker that should get a task of this kind even if others are idle, or NULL. */
worker_state_t *dispatch_batch_for(const sched_t *sched, uint32_t kind);
void dispatch_run(sched_t *sched);

/* balance.c */
/* Asks a worker for its tasks that rank below `rank`, and have not started. */
void balance_displace(sched_t *sched, worker_state_t *worker, int64_t rank);
/* Asks for all that a worker cannot run while its task waits. */
void balance_clear(sched_t *sched, worker_state_t *worker);
bool balance_recalled(sched_t *sched, uint32_t peer, fault_t *fault);
void balance_run(sched_t *sched);

/* nesting.c */
/* A task of depth `depth - 1` waits for this one, and so for all that it needs. */
void nesting_await(sched_t *sched, task_t *task, uint32_t depth);
bool nesting_waiting(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool nesting_resumed(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);

/* quarantine.c */
bool quarantine_begin(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
/* For a task that is new or has come back. It may be pinned elsewhere instead. */
bool quarantine_dooms(sched_t *sched, task_t *task);
bool quarantine_allows_retry(sched_t *sched, task_t *task, const worker_state_t *failed_on);
/* Accepts NULL. */
void quarantine_free(quarantine_t *quarantine);

/* copies.c; all but the last two are for objects that have a value. */
/* The worker that a reader had better run on, or NULL. */
worker_state_t *copies_home(const sched_t *sched, const node_t *node);
/* What a worker would have to fetch to read an object. */
uint64_t copies_distance(const sched_t *sched, const node_t *node, const worker_state_t *worker);
/* Arranges for a worker to get an object, before the message that copies_write_input goes into. */
void copies_prepare(sched_t *sched, node_t *node, const worker_state_t *worker);
void copies_write_input(const node_t *node, const worker_state_t *worker, writer_t *message);
/* Tells all who hold an object to free it. */
void copies_drop(sched_t *sched, const node_t *node);
void copies_free(sched_t *sched, node_t *node);
bool copies_broadcast(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);

/* spread.c */
bool spread_kept(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);

#endif
