/* The scheduler, as a pure state machine. Events go in, and the actions come out as messages in a
 * mailbag. There is no I/O, thread or clock inside, so a simulation can drive it. */
#ifndef GDRT_SCHED_SCHED_H
#define GDRT_SCHED_SCHED_H

#include "wire/mailbag.h"
#include "wire/messages.h"

typedef struct sched sched_t;

typedef enum sched_event_kind {
    SCHED_WORKER_JOINED, /* workers are numbered in the order in which they join */
    SCHED_MESSAGE,
    SCHED_DISPATCH, /* hand out work: after a run of other events, and now and then */
} sched_event_kind_t;

typedef struct sched_event {
    sched_event_kind_t kind;
    uint64_t now; /* nanoseconds */
    uint32_t peer;
    uint32_t type;
    reader_t body;
} sched_event_t;

sched_t *sched_new(uint32_t n_kinds);
void sched_free(sched_t *sched);

/* A failure, from a malformed message or a full heap, leaves it fit only to be freed. */
bool sched_step(sched_t *sched, const sched_event_t *event, mailbag_t *actions, fault_t *fault);

/* Tasks that were submitted and have not ended. */
size_t sched_task_count(const sched_t *sched);
/* The kind of the task that a worker has had for longest. False if it has none. */
bool sched_current_kind(const sched_t *sched, uint32_t peer, uint32_t *kind);
/* Objects that a client or a task still needs. */
size_t sched_object_count(const sched_t *sched);

#endif
