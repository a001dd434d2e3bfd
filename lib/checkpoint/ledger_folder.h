/* Which logs a checkpoint folder holds, and which folder it is. */
#ifndef GDRT_CHECKPOINT_LEDGER_FOLDER_H
#define GDRT_CHECKPOINT_LEDGER_FOLDER_H

#include "checkpoint/ledger_format.h"

typedef struct ledger_log {
    uint64_t run, id;     /* by its name */
    ledger_label_t label; /* zero if that is damaged */
} ledger_log_t;

typedef struct ledger_contents {
    uint64_t folder_id; /* 0 if the id file is missing or damaged */
    ledger_log_t *logs; /* oldest run first; the caller frees it, after a failure too */
    size_t n_logs, capacity;
} ledger_contents_t;

/* With its parents. `absolute` takes PATH_MAX bytes. */
bool ledger_make_folder(const char *folder, char *absolute, fault_t *fault);
/* Only reads. Fails if a file is of a newer format. */
bool ledger_read_contents(const char *folder, ledger_contents_t *contents, fault_t *fault);
/* With the lock. Gives a folder without an id the one that its logs agree on, or else a new one. */
bool ledger_settle_folder_id(const char *folder, ledger_contents_t *contents, fault_t *fault);
/* Whether this node sees the folder that was opened. */
bool ledger_check_folder_id(const char *folder, uint64_t folder_id, fault_t *fault);

#endif
