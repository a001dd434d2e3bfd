/* Named state. An older value of one name beside newer values of others is a state that the driver
 * was never in. So each save records a digest of which save is current for every name, and a run
 * starts from the latest save whose digest it can reproduce from intact records. Not thread-safe.
 */
#ifndef GDRT_CHECKPOINT_LEDGER_STATE_H
#define GDRT_CHECKPOINT_LEDGER_STATE_H

#include "base/map.h"
#include "checkpoint/ledger.h"

/* Names a save. Zero is the time before any. */
typedef struct ledger_moment {
    uint64_t run, log, serial;
} ledger_moment_t;

/* A zeroed one is empty. */
typedef struct ledger_state {
    struct ledger_save *saves; /* those that were found, until it has settled */
    size_t n_saves, capacity;
    map_t names;
    ledger_moment_t base; /* which this run started from */
    uint64_t digest, serial;
} ledger_state_t;

/* For each record of state, oldest run first, and in the order of its log. */
bool ledger_state_note(ledger_state_t *state, const ledger_entry_t *entry, fault_t *fault);
bool ledger_state_settle(ledger_state_t *state, const char *folder, fault_t *fault);

bool ledger_state_save(ledger_state_t *state, ledger_writer_t *writer, ledger_key_t key,
                       const void *data, size_t size, fault_t *fault);
bool ledger_state_find(const ledger_state_t *state, ledger_key_t key, ledger_place_t *place);
size_t ledger_state_count(const ledger_state_t *state);
void ledger_state_free(ledger_state_t *state);

#endif
