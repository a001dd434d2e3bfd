/* One rank's part of a job: every component, wired together. startup.c and wiring.c build it,
 * router.c feeds it messages, and job.c ends it. life.c runs the three in turn, for main.c, which
 * takes over a program, and for embedded.c, which is a guest in one. */
#ifndef GDRT_RUNTIME_RUNTIME_H
#define GDRT_RUNTIME_RUNTIME_H

#include "base/settings.h"
#include "client/client.h"
#include "exchange/hub.h"
#include "place/chart.h"
#include "place/openmp.h"
#include "runtime/group.h"
#include "runtime/resources.h"
#include "sched/sched.h"
#include "worker/worker.h"

/* What each rank tells the others at the start. Its peer id is its rank. */
typedef struct member {
    char host[HOST_NAME_SIZE];
    uint32_t node_leader; /* the lowest rank on its node */
    uint32_t gpu_streams; /* 0 without a GPU */
    bool works;
    bool joins_phases;
    bool stages;         /* it has a GPU, and cannot hand its memory to UCX */
    uint32_t chunk_size; /* the largest that it can stage */
    uint32_t address_size;
} member_t;

/* A peer that this rank watches: every worker for the scheduler, and the scheduler for a worker. */
typedef struct watch {
    uint64_t heard_at; /* on the job's `awake` clock */
    bool heard, stopped;
} watch_t;

/* A gang that some of its members have left too early. */
typedef struct gang_watch {
    uint64_t id;
    uint64_t due; /* on the job's `awake` clock */
} gang_watch_t;

typedef struct job {
    watch_t *watches; /* by peer */
    uint32_t n_watches, n_heard, n_stopped;
    uint64_t liveness_timeout;
    /* Advances only while this process runs, so that suspending a whole job is no failure. */
    uint64_t awake;
    uint64_t last_tick, last_heartbeat;
    bool stopping; /* no new work is accepted */
    bool stopped;  /* this worker has said so */
    bool over;     /* the scheduler has had the last word, or never will */
    bool lost;
    bool has_silent_rank; /* which will not end by itself */
    uint64_t lost_at;
    fault_t cause;
    gang_watch_t gangs[2]; /* that was cancelled, and that has failed */
} job_t;

/* What a rank has said about memory. */
typedef struct remarks {
    uint64_t next_check, checked_own;
    bool has_warned, has_spilled;
    bool has_announced_spill; /* rank 0 does, for the job */
} remarks_t;

/* How a rank takes part inside an MPI program; all zero under gdrt_main. */
typedef struct embedding {
    bool is_on;
    bool works, joins_phases;
    bool adopts; /* the rank's GPU and CPUs */
    allocator_t host_allocator, device_allocator;
    pthread_t thread;           /* that started it */
    const gpu_plugin_t *plugin; /* if there are GPUs */
    uint32_t callers_gpu;       /* the ordinal that was current on that thread */
} embedding_t;

typedef struct runtime {
    group_t group;
    embedding_t embedding;
    uint64_t job_id; /* no secret: it is in the name of the job's folder */
    settings_t settings;
    kinds_t kinds;
    member_t *members; /* by rank */
    place_binding_t *binding;
    place_seat_t seat;
    place_chart_t *chart; /* on rank 0 only */
    bool has_own_core;
    openmp_team_t callers_team;
    char gpu_bus_id[16];
    uint64_t memory_share; /* of the host, for this whole process; the budget is a part of it */
    budget_t host_budget, device_budget; /* only a worker has them */

    device_t *device; /* NULL on a rank that has neither a worker nor a GPU */
    shuffler_t *shuffler;
    worker_t *worker; /* NULL, like the shuffler, on a rank that runs no tasks */
    store_t *store;
    net_t *net;
    loop_t *loop;
    transfer_t *transfer;
    replicas_t *replicas;
    folder_t *folder;
    client_t *client;
    host_router_t *host_router;
    hub_t *hub;
    _Atomic uint64_t n_exchanges; /* that were ever made here */
    sched_t *sched;               /* on rank 0 only */

    uint64_t now; /* when the loop's present turn began */
    uint64_t next_trim;
    bool dispatch_due;
    job_t job;
    remarks_t remarks;
} runtime_t;

static inline bool runtime_schedules(const runtime_t *runtime)
{
    return runtime->group.rank == SCHEDULER_PEER;
}

/* For a handle whose client has not closed. */
static inline runtime_t *runtime_of(const gdrt_t *rt)
{
    return rt->client->config.owner;
}

/* life.c */
/* Collective, and fails as group_agree does. Takes over the group, also on failure. */
runtime_t *runtime_new(group_t *group);
/* A process has one runtime at a time, and none after a loss. */
bool runtime_claim(fault_t *fault);
void runtime_unclaim(void);
bool runtime_was_lost(void);
/* After runtime_start. Starts the heartbeats, and returns with the lock. */
void runtime_launch(runtime_t *runtime);
/* With the lock, on the thread that is to run tasks. */
void runtime_take_team(runtime_t *runtime);
/* With the lock, which it gives up, once the job has ended, well or by a loss. */
void runtime_halt(runtime_t *runtime, bool ok);
/* Frees a runtime that has halted, or could not start. That of a lost job is kept, and its cause
 * published. */
void runtime_end(runtime_t *runtime);

/* communicators.c */
/* With the lock. The calling thread is to make MPI progress while it waits. */
void communicators_keep_mpi_moving(runtime_t *runtime);
gang_hooks_t communicators_gang_hooks(runtime_t *runtime);

/* startup.c. Collective; on failure the cause has been logged, and every rank fails. */
bool runtime_start(runtime_t *runtime);
/* Likewise, but no further than the chart, whose warnings it does not log. */
bool runtime_take_seats(runtime_t *runtime);

/* wiring.c */
bool runtime_wire(runtime_t *runtime, fault_t *fault);
/* Frees whatever runtime_start made, but for the folder and the binding. */
void runtime_dismantle(runtime_t *runtime);

/* router.c */
loop_hooks_t router_hooks(runtime_t *runtime);

/* job.c. All but the first need the loop's lock. */
bool job_init(runtime_t *runtime, uint64_t liveness_timeout, fault_t *fault);
/* The scheduler waits here until every worker has left MPI and been heard over UCX. */
void job_begin(runtime_t *runtime);
void job_heard_from(runtime_t *runtime, uint32_t peer);
void job_tick(runtime_t *runtime);
bool job_on_message(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                    fault_t *fault);
void job_on_peer_failure(runtime_t *runtime, uint32_t peer, const fault_t *fault);
/* Ends the job everywhere, for a reason found on this rank. */
__attribute__((format(printf, 2, 3))) void job_lose(runtime_t *runtime, const char *format, ...);
/* This rank takes no more work. */
void job_begin_stop(runtime_t *runtime);
/* Take this rank through the end of the job; false if it was lost. With `drain`, the scheduler
 * first lets every submitted task run. */
bool job_end_as_scheduler(runtime_t *runtime, bool drain);
bool job_end_as_worker(runtime_t *runtime);
/* For a process that is about to exit from a lost job. It needs no lock, and may not return. */
void job_take_silent_ranks_along(const runtime_t *runtime);

/* stats.c */
kind_t stats_kind(runtime_t *runtime);

#endif
