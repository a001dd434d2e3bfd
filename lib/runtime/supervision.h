/* A process's end of the channel to the `gdrt run` that has started it. Without a supervisor the
 * questions give false, 0 or NULL, and the rest does nothing. Once the channel is open, no call
 * blocks or allocates, and the process is killed if its supervisor goes. */
#ifndef GDRT_RUNTIME_SUPERVISION_H
#define GDRT_RUNTIME_SUPERVISION_H

#include "base/fault.h"

enum { SUPERVISION_PAPERS_MAX = 1 << 20 };

typedef enum supervised_role {
    SUPERVISED_SCHEDULER = 1,
    SUPERVISED_FOUNDER, /* a worker that the scheduler's launcher has started, or its heir */
    SUPERVISED_GUEST,   /* a worker that another has */
} supervised_role_t;

typedef struct supervised_post {
    supervised_role_t role;
    bool is_on_schedulers_node;
    uint64_t liveness_timeout; /* the job's; 0 for ever */
    const char *label;         /* "rank 3 (node2)" */
    const char *schedulers_host;
    const char *scratch; /* where the job's folder is, to remove what a death leaves */
    const void *papers;  /* for its heir; copied */
    size_t papers_size;
} supervised_post_t;

typedef enum ending {
    ENDING_UNSAID,   /* a death: the worker is replaced, if restarts are left */
    ENDING_FINISHED, /* the job has ended by agreement, or has told an heir that it is stopping */
    ENDING_DRAINED,
    ENDING_LEFT,     /* for good, while the job goes on; or an heir was refused */
    ENDING_RECYCLED, /* it is replaced, and that is not counted */
    ENDING_EXPELLED, /* as a death */
    ENDING_JOB_LOST, /* the scheduler has said so */
    /* The link to the scheduler has broken or been refused, or else has been silent. A worker may
     * have been expelled unawares, so one heir tries. If that cannot join, there is no other. */
    ENDING_SCHEDULER_GONE,
    ENDING_SCHEDULER_SILENT,
} ending_t;

/* Before MPI starts; it may be repeated. A program that a task has started finds no supervisor.
 * It fails only if this process must not run, as when an heir cannot get its papers. */
bool supervision_open(fault_t *fault);

bool supervision_is_on(void);
/* An heir must not start MPI, whatever the environment says of ranks. */
bool supervision_is_heir(void);
/* How many more deaths will be followed by an heir. */
uint32_t supervision_restarts_left(void);
/* What the last process to enlist has left for this heir. Aligned for any type. */
const void *supervision_papers(size_t *size);

/* Once MPI is finalised, or the job has admitted this process, and before it runs a task. Until
 * then a death is passed on to the launcher, unless it is an heir's. An heir enlists too. Fails if
 * the papers are too large. */
bool supervision_enlist(const supervised_post_t *post, fault_t *fault);
/* At each tick of the loop. One that has enlisted and misses these for a liveness timeout is
 * killed, unless it has said how it ends. */
void supervision_pulse(void);
/* Any thread. The first to be said counts. After any but the first three, a worker that has not
 * exited within seconds is killed. */
void supervision_end(ending_t ending);

#endif
