/* What the planner needs to know about a node, copied out of hwloc's tree. */
#ifndef GDRT_PLACE_TOPOLOGY_H
#define GDRT_PLACE_TOPOLOGY_H

#include "place/place.h"

#include <hwloc.h>

typedef struct place_core {
    place_cpus_t cpus; /* its hardware threads */
    uint32_t numa;     /* the OS index of its nearest memory */
} place_core_t;

struct place_topology {
    hwloc_topology_t hwloc;
    place_cpus_t cpus;
    uint32_t n_cores;
    place_core_t *cores; /* in hwloc's order, so that neighbours share caches and memory */
};

/* The CPUs next to a PCI device. False if the topology does not have the device. */
bool place_topology_near(const place_topology_t *topology, const char *bus_id, place_cpus_t *near);

#endif
