/* Packing records by their destinations, for an exchange. Records keep their order within a
 * destination. Neither they nor their targets need be aligned or padded, since they are the
 * application's: nothing outside them is read or written. */
#ifndef GDRT_DEVICE_ROUTING_H
#define GDRT_DEVICE_ROUTING_H

#include "base/fault.h"

#define ROUTING_ALL_VALID UINT64_MAX

typedef struct routing {
    const void *records;
    const int32_t *destinations;
    uint64_t n_records;
    size_t record_size; /* above 0 */
    uint32_t n_ranks;   /* 1 to 2^20 */
} routing_t;

/* The host's kernels, on a team of threads like a host device's. One thread uses it at a time. */
typedef struct host_router host_router_t;

/* NULL when out of memory. */
host_router_t *host_router_new(unsigned threads);
/* Accepts NULL. */
void host_router_free(host_router_t *router);

/* Writes how many records each rank gets, and then, as entry `n_ranks`, the index of the first
 * whose destination is no rank, or ROUTING_ALL_VALID; after such a one the other counts may hold
 * anything. False when out of memory. */
bool host_router_count(host_router_t *router, const routing_t *routing, uint64_t *counts);

/* Writes rank r's records from `targets[r]` on. It directly follows a count of the same valid
 * routing, whose result `counts` is. The target of rank `far`, if that is one, will not be read
 * soon. */
void host_router_pack(host_router_t *router, const routing_t *routing, const uint64_t *counts,
                      char *const *targets, uint32_t far);

/* A GPU's kernels, which any thread may queue at any time. Nothing here waits for the GPU. */
struct device;

typedef struct gpu_router {
    size_t (*scratch_size)(struct device *device, const routing_t *routing);
    /* Queues on the native `stream`: packing the records end to end, in rank order, and writing
     * `counts`, which is pinned, as host_router_count does. With a destination that is no rank,
     * `packed` and the other counts may hold anything. `packed` and `scratch` are aligned. */
    bool (*route)(struct device *device, void *stream, const routing_t *routing, void *packed,
                  void *scratch, uint64_t *counts, fault_t *fault);
} gpu_router_t;

#endif
