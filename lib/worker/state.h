/* What the worker's parts share: intake.c gathers a task's inputs, worker.c starts it, execute.c
 * calls the application's code, and report.c passes on what came of it. gang.c starts a
 * multi-rank task's member, and presence.c follows threads that the application lends.
 * growth.c notes during which tasks the footprint grows, and quarantine.c winds up after a GPU has
 * failed. activity.c keeps the figures that rank 0 shows. */
#ifndef GDRT_WORKER_STATE_H
#define GDRT_WORKER_STATE_H

#include "worker/worker.h"

enum {
    RECENT_OUTPUTS = 16,
    LEAST_STACK = 256 << 10, /* for a task that runs on top of a wait */
};

/* One input of a run, while it is on its way. */
typedef struct awaited_input {
    claim_t claim;
    struct run *run; /* NULL if the input was there at once */
} awaited_input_t;

typedef struct run {
    list_t link;          /* in `ready`, `stack` or a stream's `draining`, or none */
    list_t accepted_link; /* in `accepted` */
    list_t followers;     /* claims on its output, of tasks that were sent behind it */
    worker_t *worker;
    size_t size; /* of its record */
    wire_run_t head;
    gdrt_task_t task;
    uint32_t missing;         /* inputs */
    awaited_input_t *awaited; /* by input */
    collector_t collector;
    outlet_t outlet;
    bool is_anticipated; /* its inputs are being brought back */
    bool has_started;
    uint32_t n_peers;    /* of its gang, once that may start */
    bool is_turned_back; /* its gang will not, or the GPU has failed */
    uint64_t started_at;
    uint64_t input_bytes; /* if there is a journal */
    growth_task_t growth;
    void *event;
    max_align_t args[]; /* and then the arrays of inputs and outputs */
} run_t;

typedef enum kind_phase { KIND_UNUSED, KIND_SETTING_UP, KIND_IN_USE } kind_phase_t;

/* A kind on this worker. */
typedef struct kind_use {
    kind_phase_t phase;
    void *state;
    blocks_t memory; /* that its set-up took */
    bool is_brief;   /* its last task was */
} kind_use_t;

typedef struct task_stream {
    list_t draining; /* returned, with work left on the stream; oldest first */
    size_t n_tasks;
} task_stream_t;

/* A small output is not stored, but a follower may have been sent before the scheduler saw it. */
typedef struct recent_output {
    wire_object_t description;
    uint64_t bytes[WIRE_MAX_INLINE / sizeof(uint64_t)];
} recent_output_t;

struct worker {
    worker_config_t config;
    records_t records; /* of its runs */
    worker_team_t team;
    kind_use_t *kinds;
    list_t accepted; /* every run, oldest first */
    list_t ready;    /* to start, by rank */
    list_t stack;    /* functions that have not returned, innermost last */
    task_stream_t streams[GPU_MAX_TASK_STREAMS];
    size_t n_draining;
    recent_output_t recent[RECENT_OUTPUTS];
    size_t n_outputs_seen;
    bool stopping, is_lost, has_retired;
    uint64_t n_tasks, busy_time, busy_until;
    growth_t *growth;
    int footprint_file;
    fault_t quarantine; /* how its GPU has failed; GDRT_OK until then */

    bool borrows_threads;
    pthread_t mpi_thread;
    uint32_t n_waiting[PRESENCE_AWAY]; /* threads, by what they are good for */
    presence_t presence;               /* as the scheduler knows it */
    uint64_t last_left;

    int gang_peers[]; /* a worker is in one gang at a time */
};

static inline run_t *run_of(list_t *link)
{
    return CONTAINER_OF(link, run_t, link);
}

/* intake.c */
void run_free(run_t *run);
/* While a task runs: starts to bring back what has been spilled of the next one's inputs. */
void worker_look_ahead(worker_t *worker);
/* NULL if it has ended or gone back. */
run_t *run_find(const worker_t *worker, uint64_t id);

/* execute.c. Without the lock. `outer` is the task that waits on this thread, if any. */
void run_execute(run_t *run, run_t *outer);
void kinds_tear_down(worker_t *worker);

/* activity.c */
void activity_begin(run_t *run);
void activity_end(run_t *run, uint64_t now);

/* gang.c. Without the lock. False if the function is not to run. */
bool gang_enter(run_t *run);
/* Without the lock. Returns the communicator if the member has failed or is cancelled. */
struct gang_comm *gang_leave(run_t *run);
/* With the lock, once that has been reported. */
void gang_close_spoilt(worker_t *worker, struct gang_comm *comm);

/* presence.c */
bool presence_may_call_mpi(const worker_t *worker);

/* quarantine.c */
/* Begins the quarantine, if the GPU has failed. */
void quarantine_check(worker_t *worker, gpu_inquiry_t inquiry);
bool quarantine_admits(const run_t *run);
/* For a task that has ended, before it is reported: fails it if the GPU has. */
void quarantine_judge(run_t *run);

/* report.c. A split's outlet; without the lock. */
bool run_send_parts(outlet_t *outlet, object_t *const *parts, fault_t *fault);
/* These free the run. */
void run_finish(run_t *run, uint64_t now);
/* It has not started. Its followers go back with it. */
void run_give_back(run_t *run);

#endif
