/* System calls on a checkpoint's files, with errors that name the path and the fix. */
#ifndef GDRT_CHECKPOINT_LEDGER_FILE_H
#define GDRT_CHECKPOINT_LEDGER_FILE_H

#include "checkpoint/ledger_format.h"

#include <sys/uio.h>

typedef struct ledger_file {
    const char *folder; /* borrowed */
    ledger_name_t name;
    int fd;        /* -1 unless it is open */
    int error;     /* errno of the last failure */
    uint64_t size; /* when it was opened */
} ledger_file_t;

/* Anything but a plain file fails with ENOENT, as if it were not there. */
bool ledger_file_open(ledger_file_t *file, const char *folder, const char *name, int flags,
                      fault_t *fault);
void ledger_file_close(ledger_file_t *file);
void ledger_file_remove(const char *folder, const char *name);
/* Gets less than `size` only at the end of the file. */
bool ledger_file_read(ledger_file_t *file, uint64_t at, void *out, size_t size, size_t *got,
                      fault_t *fault);
/* These three are for any number of threads. The first changes `parts`. */
bool ledger_file_write_parts(const ledger_file_t *file, uint64_t at, struct iovec *parts,
                             int n_parts, fault_t *fault);
bool ledger_file_write(const ledger_file_t *file, uint64_t at, const void *data, size_t size,
                       fault_t *fault);
bool ledger_file_sync(const ledger_file_t *file, fault_t *fault);

/* Makes the names of new files last, where the file system offers to. */
void ledger_sync_folder(const char *folder);
typedef bool (*ledger_name_fn)(void *context, const char *name, fault_t *fault);
bool ledger_list_folder(const char *folder, ledger_name_fn visit, void *context, fault_t *fault);

/* "cannot <verb> <folder>/<name>: <why>; <fix>". Returns false. */
bool ledger_explain(fault_t *fault, const char *verb, const char *folder, const char *name,
                    int error);
/* Not 0. */
uint64_t ledger_random_id(void);

#endif
