/* A worker's account of its memory, and what a job says about that unasked. All of it needs the
 * loop's lock, and the first two a rank that has a worker. */
#ifndef GDRT_RUNTIME_ACCOUNT_H
#define GDRT_RUNTIME_ACCOUNT_H

#include "runtime/runtime.h"

enum { ACCOUNT_KINDS = 4 };

typedef struct account {
    store_usage_t store;
    uint64_t share;
    uint64_t resident, resident_peak;
    uint64_t own, own_at_start;
    uint64_t n_growers;
    growth_share_t growers[ACCOUNT_KINDS];
} account_t;

account_t account_take(runtime_t *runtime);

/* In each turn of the loop. */
void account_poll(runtime_t *runtime);
/* Once its tasks and transfers have ended, while it can still reach the scheduler. */
void account_close(runtime_t *runtime);

bool account_on_spilled(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault);

#endif
