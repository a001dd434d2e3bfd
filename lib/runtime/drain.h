/* Ending a job early and in order, on a signal or ahead of a deadline, so that it can be resumed.
 */
#ifndef GDRT_RUNTIME_DRAIN_H
#define GDRT_RUNTIME_DRAIN_H

#include "base/fault.h"
#include "wire/codec.h"

typedef enum drain_stage {
    DRAIN_NONE,
    DRAIN_ASKED,     /* this peer has had its signal, and has said so */
    DRAIN_FINISHING, /* no task starts */
    DRAIN_SAVING,    /* only rank 0 knows of this one */
    DRAIN_DONE,      /* waits fail, and however the job ends from here, it has drained */
} drain_stage_t;

/* Times are on the monotonic clock. */
typedef struct drain {
    _Atomic drain_stage_t stage;
    uint64_t deadline, begin_at; /* or NEVER */
    const char *deadline_source;
    uint64_t finish_by, save_by, exit_by;
    unsigned n_idle_ticks;
    char cause[FAULT_TEXT_MAX / 2];
} drain_t;

struct runtime;

/* At the start, once the process knows its part. Fails for a GDRT_DEADLINE that has passed. */
bool drain_init(struct runtime *runtime, fault_t *fault);

/* These three need the lock. */
void drain_tick(struct runtime *runtime);
bool drain_on_message(struct runtime *runtime, uint32_t from, reader_t *body, fault_t *fault);
/* When a process is ended, if its job is lost. */
uint64_t drain_last_moment(const struct runtime *runtime);

/* Of a process that cannot end in order: GDRT_EXIT_DRAINED if its latest job has drained. */
int drain_failure_status(void);

#endif
