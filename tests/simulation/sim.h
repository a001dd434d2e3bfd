/* The real scheduler, with a pretend driver and workers on virtual time. Messages take seeded
 * random times, so they cross as they do in a job. A broken invariant aborts, naming the seed. */
#ifndef GDRT_TESTS_SIMULATION_SIM_H
#define GDRT_TESTS_SIMULATION_SIM_H

#include "base/clock.h"
#include "sched/sched.h"

enum { SIM_KINDS = 4, SIM_GPU_KIND = SIM_KINDS - 1, SIM_MAX_INPUTS = 3, SIM_MAX_GANG = 8 };

#define SIM_ALWAYS UINT32_MAX
#define SIM_LIVENESS (50 * MILLISECOND) /* after which a silent peer is expelled */

/* What follows when a worker has gone. */
typedef enum sim_succession { SIM_NO_HEIR, SIM_HEIR, SIM_HEIR_FAILS } sim_succession_t;

typedef struct sim_config {
    uint64_t seed;
    uint32_t n_workers;
    uint32_t workers_per_host; /* default 1; the driver has a host of its own */
    uint32_t gpu_every;        /* every so many workers, from the first, has a GPU; 0 for none */
    uint32_t n_hybrids;        /* so many workers, from the first, join the driver's phases */
    uint64_t latency;          /* the longest that a message takes */
    uint32_t fetch_faults;     /* one in so many fetches fails; 0 for none */
    uint64_t pending_limit;    /* default none */
    /* Members call MPI again after their children. No child is pinned then, since it might wait
     * for a member that waits for its parent. */
    bool members_meet_again;
    bool skips_audit; /* of the scheduler's records, which takes long in a large job */
    bool traces;      /* every message, on stderr */
    bool records;     /* what the scheduler is told, for sim_replay */

    bool survives, may_grow;
    bool spares_founders;        /* they run gangs, so only guests can be lost */
    uint64_t lineage_limit;      /* default none */
    uint32_t allowed_deaths;     /* default 3 */
    sim_succession_t succession; /* of each worker, until sim_set_succession */
    uint64_t heir_delay;         /* the longest that one takes to come, or to be given up */
} sim_config_t;

typedef struct sim_task sim_task_t;

/* What a task is to do. */
typedef struct sim_plan {
    uint32_t kind;
    uint32_t client; /* a peer */
    uint32_t where;  /* a worker plus 1, or 0 for any */
    pinning_t pin;
    int32_t priority;
    uint32_t retries, failures; /* it fails this many times */
    bool fails_in_setup;        /* a member does, before it is ready */
    uint32_t kills;             /* so many workers; with `nesting`, its deepest children do */
    bool is_fickle;             /* each run gives another result */
    uint32_t n_outputs;         /* default 1; each is an eighth of the one before */
    uint64_t duration, output_size;
    bool on_device;
    sim_task_t *inputs[SIM_MAX_INPUTS]; /* up to the first NULL */
    /* It first submits tasks like itself, down to `nesting` levels, and waits for them. */
    uint32_t nesting, n_children;
    bool varies_children; /* they are pinned, chained and left unawaited at random */
    bool reads_children;  /* when it has waited for them */
    sim_task_t *childrens_input;
    sim_task_t *shared;  /* by a shuffle's splits */
    uint64_t piece_size; /* of a shuffle */
} sim_plan_t;

/* A task and its first output, or one of its later outputs. */
struct sim_task {
    sim_plan_t plan;
    uint64_t id;
    sim_task_t *first; /* of its task's outputs */
    uint64_t value;    /* its first bytes, in a job without faults */
    uint32_t level;    /* of nesting */
    uint32_t phase;    /* in which it was submitted */
    uint32_t worker;   /* that ran it last */
    uint32_t n_runs, n_returns;
    uint64_t started_at, ended_at;
    bool succeeded, was_cancelled, lost_an_input, released;
    bool has_result, has_error; /* at its client */
    bool is_put, was_on_broken_gpu;
    const sim_task_t *parent;
    uint32_t n_transfers, n_from_owner; /* of its output */
    struct sim_shuffle *shuffle;
    bool is_split;
    struct sim_gang *gang;

    uint32_t n_failures, n_successes, n_restores, n_kills;
    uint32_t n_bounces;   /* for want of an input that was lost */
    uint32_t n_exposures; /* to deaths that it cannot be cleared of */
    bool has_met_killer, is_saved, is_lent, is_withdrawn, is_doubtful;
    /* At its client. */
    wire_object_t place;
    bool is_wanted, is_being_read, is_being_located, is_buried, was_read;
    uint32_t n_locates;
    gdrt_status_t status;
    char *error;
};

typedef struct sim_totals {
    uint64_t n_tasks;
    uint64_t most_pending;
    uint64_t most_bytes; /* on one worker */
    uint64_t highest_stack;
    uint64_t n_returned, n_chained;
    uint64_t n_gangs_started, n_turned_back; /* the latter are members that were ready */
    uint64_t n_phases, n_deserted;
    uint64_t n_broken; /* GPUs */
    uint64_t n_crashes, n_leaves, n_heirs, n_adoptions;
    uint64_t n_reruns, n_restores, n_bounces, n_locates, n_partial_shuffles;
    uint64_t n_results, n_errors;
} sim_totals_t;

typedef struct sim sim_t;

sim_t *sim_new(const sim_config_t *config);
/* Runs what is left, checks each outcome, releases everything, and checks that nothing remains. In
 * a job that survives, each result that is still held is read first. Returns the totals. */
sim_totals_t sim_free(sim_t *sim);

/* Peer 0 is the driver, and founding worker i is peer i + 1. These two return the new peer. */
uint32_t sim_add_worker(sim_t *sim);
uint32_t sim_attach(sim_t *sim);
/* The last peer to have been that worker. */
uint32_t sim_peer_of(const sim_t *sim, uint32_t worker);
uint32_t sim_peer_count(const sim_t *sim);
/* Neither dead, stopped nor leaving. */
bool sim_is_active(const sim_t *sim, uint32_t peer);
/* Whether a worker that can run such tasks is there or is to come. */
bool sim_has_workers(const sim_t *sim, bool need_gpu);
/* Harmless for a worker that has no GPU, or a broken one. */
void sim_break_gpu(sim_t *sim, uint32_t worker);
sim_task_t *sim_submit(sim_t *sim, sim_plan_t plan);
sim_task_t *sim_output(const sim_t *sim, const sim_task_t *task, uint32_t index);
sim_task_t *sim_put_from(sim_t *sim, uint32_t client, uint64_t size, bool broadcasts);
sim_task_t *sim_put(sim_t *sim, uint64_t size, bool broadcasts);
/* `plan` serves the splits and the combines alike; each of its inputs has a split. */
void sim_shuffle(sim_t *sim, sim_plan_t plan, uint32_t n_partitions, sim_task_t **partitions);
void sim_gang(sim_t *sim, sim_plan_t plan, uint32_t size, sim_task_t **members);
/* An object that is put after the plan's `duration`, unless it has `failures`. */
sim_task_t *sim_promise(sim_t *sim, sim_plan_t plan);
void sim_cancel(sim_t *sim, sim_task_t *task);
void sim_release(sim_t *sim, sim_task_t *task);
bool sim_is_paused(const sim_t *sim);
/* Its client fetches the result once there is one, wherever it has gone, and checks it. */
void sim_read(sim_t *sim, sim_task_t *task);
/* Runs what is left, and then does that for each result that is still held. */
void sim_read_all(sim_t *sim);
/* Harmless unless its client has results for all its outputs, and holds them. */
void sim_save(sim_t *sim, sim_task_t *task);
/* Releases what was put, as a buffer that was only lent. */
void sim_withdraw(sim_t *sim, sim_task_t *put);

/* Faults. Each is harmless for a peer that has gone, or that the job cannot spare. */
void sim_set_succession(sim_t *sim, uint32_t peer, sim_succession_t succession);
void sim_kill(sim_t *sim, uint32_t peer);
/* All on that peer's host die in silence. */
void sim_lose_host(sim_t *sim, uint32_t peer);
/* It is expelled if `duration` is above SIM_LIVENESS. */
void sim_stop(sim_t *sim, uint32_t peer, uint64_t duration);
void sim_cut(sim_t *sim, uint32_t peer, uint32_t other);
void sim_leave(sim_t *sim, uint32_t peer);
void sim_drain(sim_t *sim);

/* From the end of its present task until `duration` from now, and then it is fully there again. */
void sim_set_presence(sim_t *sim, uint32_t worker, presence_t presence, uint64_t duration);
void sim_arrive(sim_t *sim, uint32_t client, meeting_t meeting);
/* The one that it waits at. One that has stopped stays there. */
meeting_t sim_meeting(const sim_t *sim, uint32_t client);
uint64_t sim_now(const sim_t *sim);
/* As sched_broken_gang, for one that has failed, or else one that was cancelled. */
const char *sim_broken_gang(const sim_t *sim, uint64_t *id);

/* One event. False if there is none, and then no task may be left, unless the job has drained or
 * waits for workers. */
bool sim_step(sim_t *sim);
/* Returns the time at which the last task ended. */
uint64_t sim_run(sim_t *sim);
const sim_totals_t *sim_totals(const sim_t *sim);

/* Tells a new scheduler all that this one was told, with no pretend workers in the cache, and
 * returns the real time that it took. No worker may have been added since the start. */
uint64_t sim_replay(const sim_t *sim);

/* Advances `seed`. */
uint64_t sim_random(uint64_t *seed, uint64_t bound);

#endif
