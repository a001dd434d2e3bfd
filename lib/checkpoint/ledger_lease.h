/* What a lock file says about its holder. */
#ifndef GDRT_CHECKPOINT_LEDGER_LEASE_H
#define GDRT_CHECKPOINT_LEDGER_LEASE_H

#include "checkpoint/ledger_file.h"

typedef struct ledger_lease {
    uint64_t id; /* random; 0 in a file that is empty or damaged */
    uint64_t beat;
    uint64_t time;     /* of that beat, in seconds since 1970 */
    uint64_t kernel;   /* names the boot and mount on which it has an fcntl lock; or 0 */
    uint64_t job;      /* names its Slurm or PBS job; or 0 */
    uint64_t restarts; /* of that job */
    char holder[200];  /* for people */
} ledger_lease_t;

/* This process's, without the kernel. */
ledger_lease_t ledger_lease_new(void);
/* 0 if it cannot be told. */
uint64_t ledger_lease_kernel(const ledger_file_t *file);
bool ledger_lease_read(ledger_file_t *file, ledger_lease_t *lease, fault_t *fault);
bool ledger_lease_write(const ledger_file_t *file, const ledger_lease_t *lease, fault_t *fault);

#endif
