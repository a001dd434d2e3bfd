/* What the parts of the simulation share: sim.c keeps time and carries messages, clients.c submits,
 * workers.c runs tasks, gangs.c stands in for MPI, presence.c lends threads, objects.c moves data,
 * quarantine.c breaks GPUs, meetings.c checks the ends of phases, and audit*.c read the scheduler's
 * records. */
#ifndef GDRT_TESTS_SIMULATION_MODEL_H
#define GDRT_TESTS_SIMULATION_MODEL_H

#include "base/list.h"
#include "base/map.h"
#include "sim.h"

#define CHECK(condition) ((condition) ? (void)0 : sim_fail(#condition, __FILE__, __LINE__))
_Noreturn void sim_fail(const char *condition, const char *file, int line);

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
    JOB_COMPUTES
} job_stage_t;

/* A task at a worker. */
typedef struct job {
    list_t link;
    wire_run_t run;
    sim_task_t *task;
    uint64_t missing[SIM_MAX_INPUTS]; /* ids; 0 once there */
    bool is_chained[SIM_MAX_INPUTS];
    bool has_bad_input;
    job_stage_t stage;
    uint32_t n_calls; /* of MPI */
    sim_task_t **awaited;
    uint32_t n_awaited;
} job_t;

/* Peer 0 is the driver, and worker i is peer i + 1. */
typedef struct peer {
    uint32_t id, host;
    bool has_gpu, is_paused, is_broken;
    uint64_t broke_at;
    presence_t presence, next_presence, reported_presence;
    uint64_t back_at;
    meeting_t meeting;
    bool has_stopped;
    uint32_t n_arrivals; /* at the ends of phases */
    uint64_t next_id;
    uint64_t inbound_at, outbound_at; /* when its last batch arrives, which keeps them in order */
    list_t queue;                     /* by rank */
    list_t stack;
    uint64_t height;      /* of the stack */
    uint64_t last_output; /* an inline one, which a follower can still have */
    map_t objects;
    uint64_t bytes;
} peer_t;

typedef enum event_kind {
    TO_SCHEDULER,
    TO_PEER,
    TASK_ENDS,
    FETCH_ENDS,
    PROMISE_IS_DUE,
    PRESENCE_IS_POLLED,
    PEER_WAKES
} event_kind_t;

typedef struct event {
    uint64_t at, order;
    event_kind_t kind;
    uint32_t peer;
    uint64_t id;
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
    map_t tasks;
    sim_totals_t totals;
};

/* sim.c */
void sim_schedule(sim_t *sim, event_t event);
writer_t *sim_mail(sim_t *sim, const peer_t *from);
sim_task_t *sim_find(const sim_t *sim, uint64_t id);
uint32_t plan_input_count(const sim_plan_t *plan);

/* clients.c */
sim_task_t *client_submit(sim_t *sim, peer_t *peer, sim_plan_t plan, const sim_task_t *parent);
void client_settle_promise(sim_t *sim, uint64_t id);
void client_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body);
void client_check_outcome(const sim_t *sim, const sim_task_t *task);

/* workers.c */
void worker_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body);
void worker_on_input(peer_t *peer, uint64_t id, bool is_good);
void worker_end_task(sim_t *sim, peer_t *peer);
void worker_return_unwelcome(sim_t *sim, peer_t *peer);
void worker_advance(sim_t *sim, peer_t *peer);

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
bool meetings_include(const sim_t *sim, const peer_t *peer);
void meetings_on_met(sim_t *sim, peer_t *peer, uint64_t deserter);

/* objects.c */
bool objects_has(const peer_t *peer, uint64_t id);
void objects_add(sim_t *sim, peer_t *peer, const sim_task_t *maker);
/* `source` is NULL for an object that was promised. */
void objects_want(sim_t *sim, peer_t *peer, uint64_t id, const wire_object_t *source);
void objects_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body);
void objects_end_fetch(sim_t *sim, peer_t *peer, uint64_t id);

/* audit.c */
void audit(const sched_t *sched, bool has_dispatched);

/* audit_mpi.c */
void audit_mpi(const sched_t *sched, size_t n_members, bool has_dispatched);
/* Before a step. */
void audit_absences(const sched_t *sched, uint64_t silence);

#endif
