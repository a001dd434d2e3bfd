/* The scheduler, as a pure state machine. Events go in, and the actions come out as messages in a
 * mailbag. There is no I/O, thread or clock inside, so a simulation can drive it. */
#ifndef GDRT_SCHED_SCHED_H
#define GDRT_SCHED_SCHED_H

#include "wire/mailbag.h"
#include "wire/messages.h"

typedef struct sched sched_t;

typedef struct sched_config {
    uint32_t n_kinds;
    const bool *needs_gpu;  /* by kind; copied. NULL if none does. */
    uint64_t pending_limit; /* bytes of one submitter's tasks, above which it is paused */

    /* The rest are for a job whose peers can be lost. */
    bool survives;
    bool may_grow;           /* so tasks that no worker can run wait for one, and do not fail */
    uint64_t lineage_limit;  /* bytes of records, and of data that was put, kept for rebuilding */
    uint32_t allowed_deaths; /* of workers while they run one task, before that task fails */
    const char *const *kind_names; /* copied, but not the names; may be NULL */
    /* A number on which two runs of a task must agree, or 0 where they need not. May be NULL. */
    uint64_t (*measure)(void *owner, uint32_t kind, const wire_object_t *output);
    void *owner;
} sched_config_t;

typedef enum sched_event_kind {
    SCHED_MESSAGE,
    SCHED_PEER_JOINED, /* workers are numbered in the order in which they join */
    SCHED_PEER_LOST,   /* nothing more may come from it, and mail to it can be dropped */
    SCHED_NO_HEIR,     /* nobody will come after all for the worker that the lost `peer` was */
    SCHED_DRAIN,       /* from now on no task starts */
    SCHED_DISPATCH,    /* hand out work: after a run of other events, and at sched_alarm */
} sched_event_kind_t;

typedef struct sched_peer {
    uint32_t host; /* peers of one host can share memory; hosts are numbered from 0 */
    bool works;
    uint32_t gpu_streams; /* 0 without a GPU */
    presence_t presence;  /* one that joins with PRESENCE_NO_MPI stays so */
    bool joins_phases;
    /* It takes this number, of a worker that was lost and that had a GPU just if this one has. */
    bool is_heir;
    uint32_t worker;
} sched_peer_t;

typedef struct sched_loss {
    const char *what;  /* for errors: "rank 3 (node2) has died" */
    bool expects_heir; /* tasks that are pinned to its worker wait, until SCHED_NO_HEIR */
    bool is_blameless; /* its task cannot have caused this */
} sched_loss_t;

typedef struct sched_event {
    sched_event_kind_t kind;
    uint64_t now; /* nanoseconds */
    uint32_t peer;
    uint32_t type;
    reader_t body;
    const sched_peer_t *joined;
    const sched_loss_t *loss;
} sched_event_t;

sched_t *sched_new(const sched_config_t *config);
void sched_free(sched_t *sched);

/* A failure, from a malformed message or a full heap, leaves it fit only to be freed. */
bool sched_step(sched_t *sched, const sched_event_t *event, mailbag_t *actions, fault_t *fault);

/* Every few seconds: gives the system back the memory of a burst of tasks that is over. */
void sched_trim(sched_t *sched);

/* Since the start. A task that is run again to rebuild a result counts again. */
typedef struct sched_tally {
    uint64_t n_submitted, n_done, n_failed, n_cancelled; /* the last are among the failed */
    uint64_t time, longest_time;                         /* of those that are done */
} sched_tally_t;

const sched_tally_t *sched_tally(const sched_t *sched, uint32_t kind);

/* Text for people, which is appended as far as there is room. It needs the kinds' names. */
typedef struct sched_story {
    char *text;
    size_t size;
    void (*name_peer)(const struct sched_story *story, uint32_t peer);
    const void *owner;
} sched_story_t;

/* "task 'sum', which needs task 'fit' at index 3, which is on rank 2 (node1)" */
void sched_explain_object(sched_t *sched, uint64_t id, const sched_story_t *story);
/* A line for each reason why tasks are not starting. It looks at every worker. */
void sched_explain_queues(const sched_t *sched, const sched_story_t *story);

/* When the passing of time alone may make a dispatch worth while, or NEVER. */
uint64_t sched_alarm(const sched_t *sched);
/* Whether a ready task of this kind would go to a worker that has nothing to do. */
bool sched_would_wake(const sched_t *sched, uint32_t kind);
/* Tasks that were submitted and have not ended. */
size_t sched_task_count(const sched_t *sched);
/* Whether some worker has a task that is not waiting for others. It looks at every worker. */
bool sched_is_busy(const sched_t *sched);
/* The kind of the task that a worker is taken to be running. False if it has none. */
bool sched_current_kind(const sched_t *sched, uint32_t peer, uint32_t *kind);
/* Of the gangs that have failed, or else only been cancelled, and that some members have left and
 * others not, the oldest: its cause, and the id of its first member. NULL if there is none. */
const char *sched_broken_gang(const sched_t *sched, bool has_failed, uint64_t *id);
/* Objects that a client or a task still needs, or that others may have to be rebuilt from. */
size_t sched_object_count(const sched_t *sched);
/* What counts against `lineage_limit`. */
uint64_t sched_lineage_bytes(const sched_t *sched);

#endif
