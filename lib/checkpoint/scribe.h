/* Writes objects to this process's log, on threads of its own, so that neither the loop nor a task
 * waits for the file system. Everything here needs the loop's lock, unless it says otherwise. */
#ifndef GDRT_CHECKPOINT_SCRIBE_H
#define GDRT_CHECKPOINT_SCRIBE_H

#include "checkpoint/saved.h"
#include "net/loop.h"

typedef struct scribe scribe_t;

typedef struct scribe_order {
    object_t *object; /* borrowed; NULL to sync only, and then the named state too */
    ledger_type_t type;
    ledger_key_t key;
    saved_home_t home;
    bool syncs; /* before it counts as done, so that other nodes can read it */
    /* From a later poll, with one of the last two; never once the scribe is being freed. */
    void (*done)(const struct scribe_order *order, const saved_t *saved, const fault_t *fault);
    void *owner; /* these three are for that call */
    uint32_t peer;
    uint64_t id;
} scribe_order_t;

/* `ledger` is borrowed, and NULL except on rank 0. */
scribe_t *scribe_new(loop_t *loop, store_t *store, const char *folder, ledger_run_t run,
                     ledger_t *ledger, fault_t *fault);
/* Without the lock, once the loop has closed. Syncs what was written. Accepts NULL. */
void scribe_free(scribe_t *scribe);

bool scribe_post(scribe_t *scribe, const scribe_order_t *order, fault_t *fault);
activity_t scribe_poll(scribe_t *scribe);

#endif
