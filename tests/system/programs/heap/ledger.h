/* Which allocation fails next.
 *
 * Threads and ranks allocate in no fixed order, so an allocation is known by its call stack, and by
 * how many came from that stack before it in the same trial. In each trial, the victim is the first
 * that has never been one. The ledger is a file that all ranks map, so it outlives a lost job. */
#ifndef GDRT_TESTS_HEAP_LEDGER_H
#define GDRT_TESTS_HEAP_LEDGER_H

#include "stacks.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { LEDGER_SITES = 1 << 16, LEDGER_DIGESTS = 64 };

typedef struct ledger_rules {
    int depth;            /* -d: stacks that agree in this many frames are one */
    uint32_t repeats;     /* -r: how many of each stack's allocations get their turn */
    bool stays_exhausted; /* -e: after the victim, all of its rank's fail */
    bool spares_vital;    /* -s: none that would lose the job, to save restarts */
} ledger_rules_t;

typedef struct ledger {
    uint32_t workload;  /* how far the campaign has got */
    bool has_rehearsed; /* the workload has run once with nothing failing */
    bool is_broken;     /* it goes wrong even so */
    uint64_t digests[LEDGER_DIGESTS];
    atomic_bool is_armed, has_victim;
    atomic_uint n_errors, n_faults;
    struct site {
        _Atomic uint64_t hash;
        atomic_uint n_failed, n_made;
    } sites[LEDGER_SITES];
} ledger_t;

extern ledger_t *ledger;

void ledger_attach(const char *path, ledger_rules_t rules);

/* On every rank, while none allocates. */
void ledger_begin_trial(void);

bool ledger_refuses(const char *call, const call_stack_t *stack, bool is_vital);

#endif
