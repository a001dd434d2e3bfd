/* The inner loops of routing, each on one thread's share of the records. */
#ifndef GDRT_DEVICE_HOST_ROUTE_H
#define GDRT_DEVICE_HOST_ROUTE_H

#include "device/routing.h"

/* Sets each rank's count. Returns the index of the first bad destination, or ROUTING_ALL_VALID. */
uint64_t route_count(const routing_t *share, uint64_t *counts);

/* Writes rank r's records from `cursors[r]` on, and uses the cursors up. */
void route_pack(const routing_t *share, char **cursors, uint32_t far);

#endif
