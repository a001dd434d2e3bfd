/* Finding the sound records of a log, without reading its large payloads. */
#ifndef GDRT_CHECKPOINT_LEDGER_SCAN_H
#define GDRT_CHECKPOINT_LEDGER_SCAN_H

#include "checkpoint/ledger_format.h"

/* What was passed over: an unfinished record cannot be told from a damaged one. */
typedef struct ledger_damage {
    uint64_t bytes, first_at;
} ledger_damage_t;

/* What `entry` points to lasts only for the call. */
typedef bool (*ledger_entry_fn)(void *context, const ledger_entry_t *entry, fault_t *fault);

/* `label` is what the log's own should be: that one is not needed. */
bool ledger_scan(const char *folder, ledger_label_t label, ledger_entry_fn visit, void *context,
                 ledger_damage_t *damage, fault_t *fault);

#endif
