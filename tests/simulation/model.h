/* What the parts of the simulation share:
 *
 *   sim.c         keeps time, and carries messages
 *   trace.c       prints them
 *   peers.c       admits peers, and lets them go
 *   faults.c      kills and stops peers, and cuts links
 *   clients.c     submits; reads.c takes the results, and verdicts.c judges them
 *   workers.c     accepts tasks, and runs.c runs them
 *   values.c      says what tasks compute
 *   objects.c     moves data, and shuffles.c pieces
 *   gangs.c       stands in for MPI
 *   presence.c    lends threads
 *   quarantine.c  breaks GPUs
 *   meetings.c    checks the ends of phases
 *   audit*.c      read the scheduler's records */
#ifndef GDRT_TESTS_SIMULATION_MODEL_H
#define GDRT_TESTS_SIMULATION_MODEL_H

#include "base/list.h"
#include "base/map.h"
#include "sim.h"

#define CHECK(condition) ((condition) ? (void)0 : sim_fail(#condition, __FILE__, __LINE__))
_Noreturn void sim_fail(const char *condition, const char *file, int line);

enum {
    SIM_RESTORE_KIND = SIM_KINDS,
    MOST_ROUNDS = 100, /* whatever is tried more often is going round in circles */
    /* These stand for what the runtime says beside the scheduler's mail. Each names a peer. */
    MSG_LINK_FAILED = 1000,
    MSG_PEER_GONE,
};

extern const char *const sim_kind_names[SIM_KINDS + 1];

typedef struct sim_shuffle {
    uint32_t n_splits;
    uint64_t opened_at;
    sim_task_t *splits[SIM_MAX_INPUTS];
} sim_shuffle_t;

typedef struct sim_gang {
    uint32_t size, n_started;
    uint32_t n_calls; /* of MPI, by all its members */
    sim_task_t *members[SIM_MAX_GANG];
} sim_gang_t;

typedef enum job_stage {
    JOB_QUEUED,
    JOB_AWAITS_GO,
    JOB_IN_MPI,
    JOB_AWAITS_CHILDREN,
    JOB_READS_CHILDREN,
    JOB_COMPUTES
} job_stage_t;

/* A task at a worker. */
typedef struct job {
    list_t link;
    wire_run_t run;
    sim_task_t *task;
    uint64_t args;
    uint64_t missing[SIM_MAX_INPUTS]; /* ids; 0 once there */
    uint64_t values[SIM_MAX_INPUTS];  /* of its inputs or pieces */
    bool is_chained[SIM_MAX_INPUTS];
    bool lacks_pieces, was_called;
    gdrt_status_t input_status; /* of the first that could not be had */
    job_stage_t stage;
    uint32_t n_calls; /* of MPI */
    sim_task_t **awaited;
    uint32_t n_awaited;
} job_t;

typedef struct peer {
    uint32_t id, host;
    uint32_t worker; /* NO_INDEX for one that only submits */
    bool has_gpu, is_paused, is_broken;
    uint64_t broke_at;
    presence_t presence, next_presence, reported_presence;
    uint64_t back_at;
    meeting_t meeting;
    bool joins_phases, has_stopped;
    uint32_t n_arrivals; /* at the ends of phases */
    uint64_t next_id;
    uint64_t inbound_at, outbound_at; /* when its last batch arrives, which keeps them in order */
    list_t queue;                     /* by rank */
    list_t stack;
    uint64_t height;      /* of the stack */
    uint64_t last_output; /* an inline one, which a follower can still have */
    uint64_t last_value;
    map_t objects, attempts;
    uint64_t bytes, last_attempt;

    bool is_guest, is_heir, is_leaving, is_dismissed;
    bool is_dead, is_silent; /* its links fail, unless it has died in silence */
    bool is_expelled;        /* the scheduler has been told */
    const sim_task_t *killer;
    uint64_t died_at, stopped_until;
    uint64_t heard_until; /* what it has sent is lost if it would arrive later */
    sim_succession_t succession;
    map_t cut, gone; /* by peer plus 1: those that it cannot reach, and has been told to shun */
} peer_t;

/* A worker's number, which peers hold in turn. */
typedef struct seat {
    peer_t *peer;
    bool was_unsound; /* some peer in it has gone, or broken its GPU */
    bool is_closed;
} seat_t;

typedef enum event_kind {
    TO_SCHEDULER,
    TO_PEER,
    TASK_ENDS,
    FETCH_ENDS,
    PROMISE_IS_DUE,
    PRESENCE_IS_POLLED,
    PEER_WAKES,
    READ_ENDS,
    PIECES_ARE_ANNOUNCED,
    PIECES_ARRIVE,
    LINK_FAILS,
    /* These happen at rank 0, whatever has become of their peer. */
    LOSS_IS_NOTICED,
    SUCCESSION_IS_DUE,
} event_kind_t;

typedef struct event {
    uint64_t at, order;
    event_kind_t kind;
    uint32_t peer;
    uint64_t id;
    uint32_t other, index; /* a peer, and the source of pieces */
    uint64_t value;        /* of that source, or a fetch's ticket */
    uint64_t size, began_at;
    writer_t batch;
} event_t;

struct sim {
    sim_config_t config;
    uint64_t random, now, last_end, last_event, last_news, last_break;
    uint64_t n_presences;     /* that workers have reported */
    uint32_t fewest_sound[2]; /* workers, since a GPU broke; of all, and of those with a GPU */
    sched_t *sched;
    mailbag_t actions, outbox;
    writer_t outgoing, recording;
    event_t *events; /* a heap */
    size_t n_events, events_capacity;
    uint64_t n_scheduled;
    peer_t **peers;
    size_t n_peers, peers_capacity;
    seat_t *seats;
    size_t n_seats, seats_capacity;
    bool has_run_out[2]; /* of workers, and of those with a GPU */
    bool has_drained;
    uint64_t drained_at;
    map_t tasks;
    sim_totals_t totals;
};

/* No peer has begun to go, so nothing is lost, moved or made twice. */
static inline bool sim_is_calm(const sim_t *sim)
{
    return !sim->totals.n_crashes && !sim->totals.n_leaves;
}

static inline bool sim_may_lose_data(const sim_t *sim)
{
    return sim->totals.n_crashes ||
           (sim->totals.n_leaves && (sim->config.fetch_faults || sim->totals.n_broken));
}

static inline job_t *job_of(list_t *link)
{
    return CONTAINER_OF(link, job_t, link);
}

/* sim.c */
void sim_schedule(sim_t *sim, event_t event);
/* A time of up to `longest` from now. */
uint64_t sim_soon(sim_t *sim, uint64_t longest);
void sim_tell(sim_t *sim, sched_event_t event);
writer_t *sim_mail(sim_t *sim, const peer_t *from);
sim_task_t *sim_find(const sim_t *sim, uint64_t id);
uint32_t plan_input_count(const sim_plan_t *plan);

/* trace.c */
void trace_event(const sim_t *sim, const sched_event_t *event);
/* What the scheduler still has, for a job that hangs. */
void trace_pending(const sched_t *sched);
void trace_mail(const sim_t *sim, uint32_t peer, reader_t messages);

/* peers.c */
void peers_found(sim_t *sim);
void peers_join(sim_t *sim, const peer_t *peer);
void peers_on_dismiss(sim_t *sim, peer_t *peer);
void peers_expel(sim_t *sim, peer_t *peer);
void peers_settle_succession(sim_t *sim, const peer_t *lost);
void peers_free(sim_t *sim);

/* faults.c */
typedef enum link_state { LINK_UP, LINK_DOWN, LINK_HANGS } link_state_t;
bool faults_may_strike(const sim_t *sim, const peer_t *peer);
void faults_end_process(sim_t *sim, peer_t *peer);
/* For the end of a transfer from `event->other`. One that hangs is scheduled again, and rank 0 is
 * told of a link that has failed. */
link_state_t faults_try_link(sim_t *sim, peer_t *peer, const event_t *event);
/* Whether a message from `event->other` arrives. If not, someone will notice. */
bool faults_let_through(sim_t *sim, const peer_t *peer, const event_t *event);
void faults_report_link(sim_t *sim, const peer_t *peer, uint32_t other);
void faults_judge_link(sim_t *sim, peer_t *reporter, peer_t *other);
void faults_on_gone(sim_t *sim, peer_t *peer, uint32_t gone);

/* clients.c */
sim_task_t *client_submit(sim_t *sim, peer_t *peer, sim_plan_t plan, const sim_task_t *parent);
void client_settle_promise(sim_t *sim, uint64_t id);

/* reads.c */
void client_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body);
/* Whether a wait for it would end. */
bool reads_is_settled(const sim_task_t *task);
void reads_end(sim_t *sim, peer_t *peer, const event_t *event);

/* verdicts.c */
void verdicts_check(sim_t *sim);

/* values.c */
/* What a task makes of its arguments and inputs; its outputs are shares of that. */
uint64_t value_compute(const wire_run_t *run, uint64_t args, const uint64_t *inputs);
uint64_t value_share(uint64_t whole, uint32_t index, uint64_t size);
void value_describe(writer_t *message, wire_object_t object, uint64_t value, uint64_t measure);
uint64_t value_read_inline(const wire_object_t *object);
uint64_t value_measure(void *owner, uint32_t kind, const wire_object_t *output);

/* workers.c */
void worker_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body);
void worker_on_fetched(peer_t *peer, uint64_t id, uint64_t value, gdrt_status_t status);
void worker_feed_followers(peer_t *peer, uint64_t id, uint64_t value);
void worker_return_followers(sim_t *sim, peer_t *peer, uint64_t id);
void worker_return_unwelcome(sim_t *sim, peer_t *peer);
void worker_free(peer_t *peer);

/* runs.c */
void worker_end_task(sim_t *sim, peer_t *peer);
void worker_advance(sim_t *sim, peer_t *peer);

/* shuffles.c */
void pieces_on_open(sim_t *sim, peer_t *peer, reader_t *body);
void pieces_on_close(peer_t *peer, uint64_t attempt);
/* Checks that a split or a combine belongs to an attempt that is open there. */
void pieces_expect(const peer_t *peer, const job_t *job);
void pieces_scatter(sim_t *sim, peer_t *peer, const job_t *split, uint64_t value);
void pieces_on_announced(sim_t *sim, peer_t *peer, const event_t *event);
void pieces_on_arrived(sim_t *sim, peer_t *peer, const event_t *event);
/* Gives a combine its pieces, if all have come. */
void pieces_collect(const peer_t *peer, job_t *combine);

/* gangs.c */
void member_get_ready(sim_t *sim, const peer_t *peer, job_t *job);
void member_on_go(sim_t *sim, job_t *job, reader_t *body);
void member_call_mpi(sim_t *sim, job_t *job);
bool member_is_blocked(const job_t *job);

/* presence.c */
void presence_update(sim_t *sim, peer_t *peer);
void presence_report(sim_t *sim, peer_t *peer);
bool presence_allows(const peer_t *peer, const job_t *job);

/* quarantine.c */
bool quarantine_admits_job(const peer_t *peer, const job_t *job);
bool quarantine_has_lost(const peer_t *holder, const sim_task_t *maker);
/* Whether broken GPUs give a task reason to fail. */
bool quarantine_excuses(const sim_t *sim, const sim_task_t *task);

/* meetings.c */
void meetings_on_met(sim_t *sim, peer_t *peer, uint64_t deserter);

/* objects.c */
bool objects_has(const peer_t *peer, uint64_t id);
uint64_t objects_value(const peer_t *peer, uint64_t id);
void objects_add(sim_t *sim, peer_t *peer, const sim_task_t *maker, uint64_t value);
/* `source` is NULL for an object that was promised. */
void objects_want(sim_t *sim, peer_t *peer, uint64_t id, const wire_object_t *source);
void objects_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body);
void objects_on_gone(sim_t *sim, peer_t *peer, uint32_t gone);
void objects_end_fetch(sim_t *sim, peer_t *peer, const event_t *event);

/* audit.c */
void audit(const sched_t *sched, bool has_dispatched);

/* audit_loss.c */
void audit_loss(const sched_t *sched);
/* Before the scheduler hears of it: notes each task that it could blame for that death. */
void audit_exposures(sim_t *sim, const peer_t *dead);

/* audit_mpi.c */
void audit_mpi(const sched_t *sched, size_t n_members, bool has_dispatched);
/* Before a step. */
void audit_absences(const sched_t *sched, uint64_t silence);

#endif
