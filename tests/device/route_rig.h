/* Runs a routing on the host's router or a GPU's. The inputs end where their allocations do, so
 * that AddressSanitizer and the GPU emulator see overruns, and the outputs lie between guard bytes.
 */
#ifndef GDRT_TESTS_DEVICE_ROUTE_RIG_H
#define GDRT_TESTS_DEVICE_ROUTE_RIG_H

#include "suite.h"

typedef struct route_rig {
    const char *label;
    host_router_t *host; /* or else */
    device_t *gpu;
    unsigned far_from_end; /* the host's far rank is n_ranks less this */
} route_rig_t;

typedef struct route_rigs {
    route_rig_t rigs[3];
    unsigned count;
    uint64_t many_records;
} route_rigs_t;

/* In host memory. */
typedef struct routed {
    uint64_t *counts; /* as host_router_count writes them */
    char *packed;     /* end to end, in rank order */
} routed_t;

route_rigs_t route_rigs_open(const suite_t *suite);
void route_rigs_close(route_rigs_t *rigs);

/* The records, and on the host the first target, start `misalignment` past an aligned address. */
routed_t route_rig_run(const route_rig_t *rig, const routing_t *routing, size_t misalignment);

routed_t routed_make(const routing_t *routing);
void routed_free(routed_t *routed);

#endif
