/* One process's part of a job: every component, wired together. startup.c and wiring.c build it,
 * router.c feeds it messages, and stopping.c or job.c ends it. life.c runs the three in turn: for
 * main.c, which takes over a program, and for embedded.c and attach.c, which live inside one. */
#ifndef GDRT_RUNTIME_RUNTIME_H
#define GDRT_RUNTIME_RUNTIME_H

#include "base/settings.h"
#include "client/client.h"
#include "exchange/hub.h"
#include "place/chart.h"
#include "place/openmp.h"
#include "runtime/charter.h"
#include "runtime/drain.h"
#include "runtime/observing.h"
#include "runtime/resources.h"
#include "runtime/roster.h"
#include "runtime/supervision.h"
#include "sched/sched.h"
#include "worker/worker.h"

struct scheduler_file;

#define JOB_IS_LOST "the job is lost"
#define NO_MPI_IF_SUPERVISED                                                                       \
    "under `gdrt run` the ranks have no MPI, since it would end them all with the first death; "   \
    "launch the job without `gdrt run`"

/* A gang that some of its members have left too early. */
typedef struct gang_watch {
    uint64_t id;
    uint64_t due; /* on the job's `awake` clock */
} gang_watch_t;

typedef struct job {
    uint32_t n_heard, n_stopped, n_parted; /* of the other peers that are present */
    uint32_t n_awaited, n_inquiries;
    uint64_t liveness_timeout;
    /* Advances only while this process runs, so that suspending a whole job is no failure. */
    uint64_t awake;
    uint64_t last_tick, last_heartbeat, idle_due;
    bool has_sent_stop, has_got_stop;
    bool is_leaving, is_dismissed;
    ending_t parting; /* what its leaving will be to a supervisor */
    ending_t ending;
    bool stopping; /* no new work is accepted */
    bool stopped;  /* this worker has said so */
    bool over;     /* the scheduler has had the last word, or never will */
    bool lost;
    bool has_verdict;     /* the scheduler has said that the job is lost */
    bool is_outcast;      /* or only to this process */
    bool has_silent_rank; /* which will not end by itself */
    uint64_t lost_at;
    int status; /* the driver's, once that has returned */
    fault_t cause;
    gang_watch_t gangs[2]; /* that was cancelled, and that has failed */
} job_t;

/* What a rank has said about memory. */
typedef struct remarks {
    uint64_t next_check, checked_own;
    uint64_t recycle_above; /* bytes of its own; 0 for never */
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
    uint32_t self; /* its peer id; NET_NO_ID for a newcomer that has yet to be admitted */
    standing_t standing;
    charter_t charter;
    bool survives;      /* the job is supervised or open to guests, so it can lose peers */
    bool lacks_driver;  /* which only rank 0 of a job of its own needs */
    bool is_too_late;   /* the job that it was to join is ending */
    char *published_at; /* the scheduler file, on rank 0 */
    settings_t settings;
    kinds_t kinds;
    writer_t kind_list; /* its own; in a client, the job's */
    roster_t roster;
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
    struct ledger *ledger;        /* likewise, with a checkpoint folder */

    uint64_t now; /* when the loop's present turn began */
    uint64_t next_trim;
    bool dispatch_due;
    job_t job;
    drain_t drain;
    reporting_t reporting;
    observing_t observing; /* on rank 0 only */
    remarks_t remarks;
    struct runtime *older; /* among the clients whose jobs were lost */
} runtime_t;

static inline bool runtime_schedules(const runtime_t *runtime)
{
    return runtime->self == SCHEDULER_PEER;
}

static inline bool runtime_is_guest(const runtime_t *runtime)
{
    return runtime->standing == STANDING_GUEST;
}

/* It is no rank, and its program goes on whatever becomes of the job. */
static inline bool runtime_is_attached(const runtime_t *runtime)
{
    return runtime->standing >= STANDING_CLIENT;
}

static inline bool runtime_has_drained(const runtime_t *runtime)
{
    return runtime->drain.stage == DRAIN_DONE;
}

static inline bool runtime_may_grow(const runtime_t *runtime)
{
    return runtime->charter.is_published && !runtime->embedding.is_on;
}

/* NULL for a peer that it has not heard of. In a job that survives, these two need the lock. */
static inline const member_t *runtime_member(const runtime_t *runtime, uint32_t peer)
{
    const roster_entry_t *entry = roster_find(&runtime->roster, peer);
    return entry ? &entry->member : NULL;
}

static inline const member_t *runtime_me(const runtime_t *runtime)
{
    return &runtime->roster.entries[runtime->self].member;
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

/* publishing.c. Removes the scheduler file, if this rank has written one. */
void publishing_withdraw(runtime_t *runtime);

/* attach.c. For a supervisor whose worker will get no heir: waits for the job that the papers name
 * to end, and tells how. */
ending_t runtime_keep_vigil(const void *papers, size_t size);

/* The same for a process that only asks a job how it is: see knocking_ask_status. */
letter_t *runtime_ask_status(const struct scheduler_file *file, fault_t *fault);

/* wiring.c */
bool runtime_wire(runtime_t *runtime, fault_t *fault);
/* Frees whatever runtime_start made, but for the folder and the binding. */
void runtime_dismantle(runtime_t *runtime);

/* router.c */
loop_hooks_t router_hooks(runtime_t *runtime);

/* With the lock. Acts on the messages of a batch. */
void router_deliver(runtime_t *runtime, uint32_t from, reader_t *messages);

/* From here on, all need the lock once the loop runs. */

/* members.c */
typedef struct member_news {
    uint32_t peer;
    const member_t *member;
    const void *address; /* of one that is new */
    uint64_t address_size;
} member_news_t;

rank_label_t runtime_label(const runtime_t *runtime, uint32_t peer);
/* `address` may be NULL. */
void members_write(writer_t *writer, uint32_t peer, const member_t *member, const void *address);
bool members_read(reader_t *reader, member_news_t *news);
bool members_learn(runtime_t *runtime, const member_news_t *news, fault_t *fault);
bool members_on_news(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault);
/* On rank 0: changes the roster everywhere. False if that has lost the job. */
bool members_announce(runtime_t *runtime, uint32_t peer, member_t member, const void *address);
/* False when out of memory. */
bool members_show_client(runtime_t *runtime, uint32_t peer);
/* `inherits`: its worker number is not new. */
bool members_show_scheduler(runtime_t *runtime, uint32_t peer, bool inherits, fault_t *fault);

/* liveness.c */
void liveness_init(runtime_t *runtime);
void liveness_watch_newcomer(runtime_t *runtime, uint32_t peer);
void liveness_heard_from(runtime_t *runtime, uint32_t peer);
/* In each turn of the loop. */
void liveness_tick(runtime_t *runtime);

/* job.c */
/* `text` may be NULL. */
void job_tell(runtime_t *runtime, uint32_t peer, message_type_t type, const char *text);
/* From the scheduler to every other peer, or from any other to the scheduler. */
void job_tell_all(runtime_t *runtime, message_type_t type, const char *text);
/* The scheduler waits here until every worker has left MPI and been heard over UCX. */
void job_begin(runtime_t *runtime);
void job_tick(runtime_t *runtime);
void job_on_peer_failure(runtime_t *runtime, uint32_t peer, const fault_t *fault);
void job_on_silence(runtime_t *runtime, uint32_t peer, uint64_t timeout);
/* `is_harmless`: the message has changed nothing. */
void job_on_bad_message(runtime_t *runtime, uint32_t from, uint32_t type, const fault_t *fault,
                        bool is_harmless);
void job_on_lost(runtime_t *runtime, uint32_t from, const char *reason);
void job_on_expelled(runtime_t *runtime, const char *reason);
/* This process cannot go on, for a reason found here. Nor can the job, unless it can spare it. */
__attribute__((format(printf, 2, 3))) void job_lose(runtime_t *runtime, const char *format, ...);
void job_refuse_work(runtime_t *runtime, const fault_t *reason);
/* Unless that has been done, here or by the scheduler. */
void job_log_cause(runtime_t *runtime);
/* The first counts. A supervisor hears of it. */
void job_say_ending(runtime_t *runtime, ending_t ending);
/* For a process that is about to exit from a lost job. It needs no lock, and may not return. */
void job_take_silent_ranks_along(const runtime_t *runtime);

/* stopping.c */
bool job_on_message(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                    fault_t *fault);
/* This rank takes no more work. */
void job_begin_stop(runtime_t *runtime);
/* Answers the scheduler's word to stop, if the time has come. */
void job_stop_if_quiet(runtime_t *runtime);
/* That peer has heard that the job is over, or never will. */
void job_note_parting(runtime_t *runtime, uint32_t peer);
/* Take this rank through the end of the job; false if it was lost. With `finishes_work`, the
 * scheduler first lets every submitted task run. */
bool job_end_as_scheduler(runtime_t *runtime, bool finishes_work);
bool job_end_as_worker(runtime_t *runtime);

/* losses.c. All but the first two are for rank 0. */
bool losses_can_spare(const runtime_t *runtime, uint32_t peer);
/* "rank 3 (node2) WHAT while it had task 'fit' (DETAIL)" */
void losses_describe(const runtime_t *runtime, uint32_t peer, const char *what, const char *detail,
                     char text[FAULT_TEXT_MAX]);
/* For a peer that can be spared. It may have gone already. */
void losses_expel(runtime_t *runtime, uint32_t peer, const char *what, const char *detail,
                  bool is_blameless);
/* For one that has been dismissed, and has stopped. */
void losses_see_off(runtime_t *runtime, uint32_t peer);
/* Before and after the admission of a worker's heir, or of its supervisor. */
void losses_make_way(runtime_t *runtime, uint32_t peer, const member_t *successor);
void losses_stop_waiting(runtime_t *runtime, uint32_t peer);
bool losses_on_suspect(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault);
bool losses_on_alive(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault);
/* True if the message has been dropped, or is held for later. */
bool losses_screen_mail(runtime_t *runtime, uint32_t from, uint32_t type, const reader_t *body);
void losses_follow_inquiries(runtime_t *runtime);
void losses_tick(runtime_t *runtime);
void losses_free(runtime_t *runtime);

/* leaving.c */
/* This peer hands its work and its data over, and stops. Under a supervisor, an heir follows the
 * first. They do nothing on a rank that the job cannot spare, and may be repeated. */
void runtime_leave(runtime_t *runtime, const char *why);
void runtime_leave_for_good(runtime_t *runtime, const char *why);
bool leaving_on_notice(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault);
void leaving_tick(runtime_t *runtime);
/* For a guest, without the lock. A handler of the application's is left alone. */
void leaving_catch_sigterm(void);
void leaving_release_sigterm(void);

/* stats.c */
kind_t stats_kind(runtime_t *runtime);

#endif
