/* The scheduler's records, shared by its parts:
 *
 *   graph.c       links tasks and objects
 *   outcomes.c    ends tasks, and follows their dependencies
 *   shuffles.c    makes the tasks of a shuffle
 *   attempts.c    deals a shuffle's partitions to workers, and again after a loss
 *   gangs.c       starts the members of a multi-rank task together
 *   meetings.c    ends phases
 *   accounts.c    pauses whoever submits too much
 *   workers.c     keeps each worker's load, and files the workers by it
 *   dispatch.c    chooses a worker for each task, and sends it
 *   balance.c     takes tasks back, for an idle worker or for more urgent ones
 *   nesting.c     serves tasks that wait for tasks
 *   quarantine.c  does without workers whose GPU has failed, or that are gone for good
 *   losses.c      does without a peer that is lost
 *   lineage.c     remembers how objects were made, and makes them again
 *   departures.c  lets a peer go, once its data is elsewhere
 *   waits.c       says in words what tasks wait for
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
    MAX_SENT = 2048,           /* tasks queued on a worker */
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

/* Why an object that has no recipe cannot be made again. */
typedef enum origin { ORIGIN_FORGOTTEN, ORIGIN_PUT, ORIGIN_LENT, ORIGIN_GANG } origin_t;

/* An object, which is pending until it has a value or a cause. Where peers can be lost, its value
 * can go again; it is then *absent* until somebody needs it. */
typedef struct node {
    uint64_t id;
    size_t refs; /* its client, its maker, each task that reads it, and each copy under way */
    wire_object_t *value;
    cause_t *cause;
    struct task *maker;    /* while it is pending, unless its client has promised it */
    list_t readers;        /* edges that wait for it */
    struct copies *copies; /* NULL while only its owner has it */
    struct task *recipe;   /* that has made it, and can again */
    uint64_t measure;      /* of its last value, or 0 */
    uint32_t kept_by;      /* resting tasks that have read it; they keep the node, not its data */
    bool client_holds, is_promised;
    uint8_t origin; /* an origin_t */
} node_t;

static inline bool node_is_absent(const node_t *node)
{
    return !node->value && !node->cause && !node->maker && !node->is_promised;
}

typedef struct edge {
    list_t link;
    node_t *node;
    struct task *task;
} edge_t;

typedef enum shuffle_phase {
    SHUFFLE_CLOSED,
    SHUFFLE_OPEN,
    SHUFFLE_RECALLED, /* its attempt is given up, and closes when no worker has a task of it */
} shuffle_phase_t;

typedef struct shuffle {
    list_t link;       /* in `shuffles`, or while it is closed in `closed_shuffles` */
    list_t stall_link; /* in `stalled_shuffles` */
    shuffle_phase_t phase;
    uint64_t first_split; /* an id */
    uint32_t combine_kind;
    void *args;
    cause_t *cause; /* once it has failed */

    /* Its tasks that have not ended: splits, and the combines of this attempt and of the next. */
    uint32_t splits_left, combines_left, n_later;
    uint32_t n_sent, n_recipes;
    list_t combines;      /* held back until every split is done */
    list_t parked, later; /* splits, and combines, that wait for an attempt */
    list_t done_splits;   /* resting */

    /* The rest are of its attempt. */
    wire_open_t open;
    uint32_t *receivers;
    uint64_t *wanted; /* a bit for each partition; NULL if all are */
    bool *involves;   /* by worker, if peers can be lost */
    size_t involves_capacity;
    bool has_begun;
    /* 1 more than that which its splits, and all its tasks, were last awaited with. */
    uint32_t awaited_depths[2];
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
    uint32_t n_products; /* nodes whose recipe it is */
    uint16_t retries;
    uint16_t misses;     /* how often its inputs were not where it was told */
    uint8_t deaths;      /* of workers that it was taken to be running on */
    bool is_resting : 1; /* it has ended, and is kept as a recipe */
    bool is_rerun : 1;
    bool runs_alone : 1; /* a worker has died with it, and the next death is to tell why */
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
    account_t *account; /* NULL once it has ended, and so in a rerun */
    struct task *next;  /* on a stack of tasks to visit */
    edge_t inputs[];    /* and then the outputs, and the arguments unless a shuffle has them */
} task_t;

typedef enum closure {
    CLOSURE_NONE,
    CLOSURE_LEAVING, /* it takes only what its waiting tasks need */
    CLOSURE_FULL,
} closure_t;

/* It outlives its peer, since a number stands for it, and an heir takes it over. */
typedef struct worker_state {
    uint32_t index, peer, host;
    uint32_t least_sent; /* tasks that it is sent however long they are */
    bool has_gpu, joins_gangs;
    bool is_gone;
    closure_t closure;
    const quarantine_t *quarantine; /* once its GPU has failed, or no heir is to come */
    presence_t presence;
    gang_t *gang; /* whose member it has been sent */
    struct worker_state *next_on_host;

    /* Not sent yet. These must run here, had better, or can follow their last input's maker. */
    queue_t pinned, nearby, followers;
    list_t sent; /* the one that is taken to be running, and then the rest by rank */
    size_t n_sent, n_movable, n_alone;
    uint64_t backlog, backlog_bytes;
    list_t suspended; /* innermost last */
    int64_t floor;    /* the lowest rank that may run on top of those, or NO_FLOOR */

    uint64_t last_change;       /* when it last finished a task or stopped being idle */
    uint32_t n_recalls;         /* that it has yet to answer */
    struct worker_state *thief; /* that wants the tasks being stolen from it, or NULL for any */
    bool has_stored;            /* its last task left data there */
    uint64_t tally;             /* scratch space for choosing a task's worker */
    list_t room_link;           /* in `takers` or `due`, if it has room */
    list_t surplus_link;        /* in `overloaded` */
    list_t urgent_link;         /* in `outranked` */
} worker_state_t;

typedef enum departure {
    DEPARTURE_NONE,
    DEPARTURE_WISHED,
    DEPARTURE_WINDING_UP,
    DEPARTURE_HANDING_OVER,
    DEPARTURE_DISMISSED,
} departure_t;

typedef struct peer_state {
    worker_state_t *worker; /* NULL for one that only submits, or is lost */
    uint32_t host;
    bool has_joined, is_lost, joins_phases;
    meeting_t meeting; /* that it waits at */
    departure_t departure;
    uint32_t n_giving, n_taking; /* objects that are being adopted */
} peer_state_t;

typedef struct kind_state {
    uint64_t mean_time;  /* 0 until one has run */
    uint64_t mean_bytes; /* of outputs that stay on the worker */
    sched_tally_t tally;
    const char *name;
    bool needs_gpu;
    bool waits; /* one has waited for other tasks */
} kind_state_t;

/* Workers with room for a task, in the order in which they are offered one. */
typedef enum tier { TIER_IDLE, TIER_WAITING, TIER_BUSY, TIER_COUNT } tier_t;

struct sched {
    mailbag_t *actions;
    uint64_t now;
    bool out_of_memory, is_draining;
    bool has_taken_values; /* that tasks in the queues may count on */
    uint32_t n_kinds;
    records_t records; /* tasks, nodes and their values */
    idmap_t nodes, tasks;
    task_t *doomed; /* tasks that have a cause, and whose readers have yet to hear */
    kind_state_t *kinds;

    map_t accounts; /* those that are open */
    list_t all_accounts;

    list_t shuffles, closed_shuffles; /* the former in the order of their attempts */
    list_t stalled_shuffles;          /* that need a new attempt */
    uint64_t last_attempt;

    sched_config_t config; /* without its arrays */
    list_t recipes;        /* oldest first */
    list_t forgotten;      /* recipes that are about to be freed */
    uint64_t lineage_bytes;
    list_t to_admit; /* tasks whose inputs are to be looked at afresh */
    cause_t *last_loss;
    uint64_t last_serial;
    map_t adoptions; /* by object */
    uint32_t *leavers;
    size_t n_leavers, leavers_capacity;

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
    quarantine_t *last_quarantine; /* which leads to the earlier ones */
    size_t next_stand_in;          /* a worker */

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
    return worker->presence != PRESENCE_AWAY && !worker->n_alone &&
           (worker->floor == NO_FLOOR ? !worker->gang && worker->closure == CLOSURE_NONE
                                      : worker->closure != CLOSURE_FULL);
}

static inline bool worker_is_free_for_gang(const worker_state_t *worker, bool needs_gpu)
{
    return worker->presence == PRESENCE_FULL && !worker->gang && !worker->quarantine &&
           worker->closure == CLOSURE_NONE && (worker->has_gpu || !needs_gpu);
}

static inline bool worker_may_run(const sched_t *sched, const worker_state_t *worker,
                                  const task_t *task)
{
    return worker_suits(sched, worker, task->run.kind) && worker_is_open(worker) &&
           (!worker->quarantine || task->pin == PIN_DEVICELESS) &&
           (!task->runs_alone || !worker->n_sent) &&
           (worker->floor == NO_FLOOR || task_rank(task) >= worker->floor) &&
           (sched->bar == NO_BAR || task_rank(task) >= sched->bar ||
            !worker_is_free_for_gang(worker, sched->bars_only_gpus));
}

/* graph.c */
/* With `args`, which are copied, unless the task is to be a shuffle's. */
task_t *task_new(sched_t *sched, const wire_run_t *run, const uint64_t *input_ids, const void *args,
                 fault_t *fault);
/* The same, but linked to nothing; NULL when out of memory. */
task_t *task_allocate(sched_t *sched, const wire_run_t *run, const void *args);
size_t task_size(const wire_run_t *run);
/* For a task that is in no queue, and on no worker: makes it wait for each input that has no
 * value, or for none. */
void task_link_inputs(task_t *task);
void task_unlink_inputs(task_t *task);
void task_admit(sched_t *sched, task_t *task);
void task_free(sched_t *sched, task_t *task);
bool node_set_value(sched_t *sched, node_t *node, const wire_object_t *value, uint32_t owner,
                    fault_t *fault);
/* With no reference; NULL when out of memory. */
node_t *node_allocate(sched_t *sched, uint64_t id);
void node_release(sched_t *sched, node_t *node);
/* For one that nothing refers to or keeps. */
void node_end(sched_t *sched, node_t *node);
/* What follows a wire_submit_t, of which there are to be `copies`. */
typedef struct submission {
    wire_run_t run;
    const uint64_t *input_ids;
    const void *args;
} submission_t;
bool graph_read_submission(const wire_submit_t *submit, uint64_t copies, uint32_t client,
                           reader_t *body, submission_t *submission);
bool graph_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_map(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_put(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_promise(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool graph_release(sched_t *sched, uint32_t client, reader_t *body, bool was_lent, fault_t *fault);
void graph_free(sched_t *sched);

/* outcomes.c */
/* NULL when out of memory. */
cause_t *cause_new(gdrt_status_t status, const char *text);
cause_t *cause_hold(cause_t *cause);
void cause_release(cause_t *cause);
void task_doom(sched_t *sched, task_t *task, cause_t *cause);
/* The same for a new cause, of which a lack of memory is noted in `sched`. */
void task_doom_for(sched_t *sched, task_t *task, gdrt_status_t status, const char *text);
/* For a task that has left its worker without a result: it ends, or is queued again. */
void task_take_back(sched_t *sched, task_t *task, worker_state_t *thief);
/* Fails a node that is pending or absent, and its readers. */
void node_fail(sched_t *sched, node_t *node, cause_t *cause);
/* Tells its client of its value or cause, if it has one. */
void node_tell_client(sched_t *sched, const node_t *node);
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
/* Keeps a task, which is on no worker, for the next attempt. */
void shuffles_park(sched_t *sched, task_t *task);
/* Frees a shuffle that has neither tasks nor recipes left. */
void shuffles_review(sched_t *sched, shuffle_t *shuffle);
void shuffles_free(sched_t *sched);

/* attempts.c */
/* Does nothing if no worker can receive it. */
void attempts_open(sched_t *sched, shuffle_t *shuffle);
void attempts_close(sched_t *sched, shuffle_t *shuffle);
void attempts_note_sent(sched_t *sched, shuffle_t *shuffle, const worker_state_t *worker);
/* Gives up an attempt that is open, for a new one. */
void attempts_restart(sched_t *sched, shuffle_t *shuffle);
/* Does that for each that a worker has a part in. */
void attempts_do_without(sched_t *sched, const worker_state_t *worker);
/* Whether that would waste work. */
bool attempts_need(const sched_t *sched, const worker_state_t *worker);
void attempts_tell_newcomer(sched_t *sched, uint32_t peer);
/* Opens the attempts that are due. */
void attempts_advance(sched_t *sched);

/* lineage.c */
/* For a task that has ended, before it lets go of its nodes. False unless it is now resting. */
bool lineage_keep(sched_t *sched, task_t *task);
/* For a node that is kept, and whose last reference has gone. */
void lineage_shelve(sched_t *sched, node_t *node);
/* For a node that is ending, or gets another recipe. */
void lineage_drop_recipe(sched_t *sched, node_t *node);
/* A new reference to any node, kept ones too. */
void lineage_hold(sched_t *sched, node_t *node);
/* Makes absent a node that has a reference, and whose value is not inline. */
void lineage_take_value(sched_t *sched, node_t *node);
/* Gives an absent node a maker, or else a cause. */
void lineage_demand(sched_t *sched, node_t *node);
/* Makes a resting task pending again, but does not admit it. False when out of memory. */
bool lineage_wake(sched_t *sched, task_t *task);
/* Whether a rerun's outputs, as in MSG_DONE, could be those of its first run. */
bool lineage_agrees(const sched_t *sched, const task_t *task, reader_t outputs);
bool lineage_locate(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
bool lineage_saved(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);
/* Frees what is forgotten, and forgets what is over the limit. */
void lineage_trim(sched_t *sched);
void lineage_free(sched_t *sched);

/* losses.c */
bool losses_on_lost(sched_t *sched, uint32_t peer, const sched_loss_t *loss, fault_t *fault);
bool losses_on_no_heir(sched_t *sched, uint32_t peer, const sched_loss_t *loss, fault_t *fault);
/* For a task that has left its worker. True if a loss has changed what it waits for, and it has
 * been seen to. */
bool losses_intercept(sched_t *sched, task_t *task);
/* Follows up all that has been doomed, woken or taken away in this step. */
void losses_settle(sched_t *sched);

/* departures.c */
bool departures_on_leave(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool departures_on_adopted(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
/* Calls off the adoption of a node that has another reference, if any is under way. */
void departures_call_off(sched_t *sched, node_t *node);
/* The same, if this lost peer was to adopt it. */
void departures_lose_adopter(sched_t *sched, node_t *node, uint32_t peer);
void departures_advance(sched_t *sched);
void departures_free(sched_t *sched);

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
/* Whether any that a peer has submitted outside a task is pending. */
bool accounts_has_tasks(const sched_t *sched, uint32_t peer);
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
/* NULL lifts it. */
void worker_set_quarantine(sched_t *sched, worker_state_t *worker, const quarantine_t *quarantine);
/* Sends elsewhere the tasks that wait for a worker, and need not run there. */
void worker_empty_queues(sched_t *sched, worker_state_t *worker);
/* Does that too, and asks for the tasks that it has not started. It never opens a worker again. */
void worker_close(sched_t *sched, worker_state_t *worker, closure_t closure);
/* Its peer is lost. It keeps the tasks that were sent. */
void worker_set_gone(sched_t *sched, worker_state_t *worker);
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
/* Asks for the tasks of one shuffle, or with NULL for all. */
void balance_recall(sched_t *sched, worker_state_t *worker, const shuffle_t *shuffle);
bool balance_recalled(sched_t *sched, uint32_t peer, fault_t *fault);
void balance_run(sched_t *sched);

/* nesting.c */
/* A task of depth `depth - 1` waits for this one, and so for all that it needs. */
void nesting_await(sched_t *sched, task_t *task, uint32_t depth);
bool nesting_waiting(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
bool nesting_resumed(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);

/* quarantine.c */
bool quarantine_begin(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);
/* For a worker that is gone for good. */
bool quarantine_close(sched_t *sched, worker_state_t *worker, const char *reason, fault_t *fault);
/* For a task that is new or has come back. It may be pinned elsewhere instead. */
bool quarantine_dooms(sched_t *sched, task_t *task);
bool quarantine_allows_retry(sched_t *sched, task_t *task, const worker_state_t *failed_on);
void quarantine_free(sched_t *sched);

/* copies.c; all but the last two are for objects that have a value. */
/* The worker that a reader had better run on, or NULL. */
worker_state_t *copies_home(const sched_t *sched, const node_t *node);
/* What a worker would have to fetch to read an object; 0 for one that has lost its value. */
uint64_t copies_distance(const sched_t *sched, const node_t *node, const worker_state_t *worker);
/* Arranges for a worker to get an object, before the message that copies_write_input goes into. */
void copies_prepare(sched_t *sched, node_t *node, const worker_state_t *worker);
void copies_write_input(const node_t *node, const worker_state_t *worker, writer_t *message);
/* Tells all who hold an object to free it. */
void copies_drop(sched_t *sched, node_t *node);
/* The same, but for its owner and one other peer, or NO_INDEX. Both end the copies under way, so
 * the node needs another reference if there are any. */
void copies_recall(sched_t *sched, node_t *node, uint32_t spared);
/* For a worker that is gone, and was not its owner. The node needs a reference. */
void copies_do_without(sched_t *sched, node_t *node, const worker_state_t *worker);
void copies_free(sched_t *sched, node_t *node);
bool copies_broadcast(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault);

/* spread.c */
bool spread_kept(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault);

#endif
