/* The inner loops of routing, each on one thread's share of the records. */
#ifndef GDRT_DEVICE_HOST_ROUTE_H
#define GDRT_DEVICE_HOST_ROUTE_H

#include "device/routing.h"

/* The rank whose target will not be read soon. */
typedef struct route_far {
    uint32_t rank;
    uint64_t n_records; /* of this share; 0 if there is no such rank */
} route_far_t;

/* Sets each rank's count. Returns the index of the first bad destination, or ROUTING_ALL_VALID;
 * after a bad one, the counts may hold anything. */
uint64_t route_count(const routing_t *share, uint64_t *counts);

/* Writes rank r's records from `cursors[r]` on, and uses the cursors up. */
void route_pack(const routing_t *share, char **cursors, route_far_t far);

#endif
