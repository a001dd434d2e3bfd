/* What the planner needs to know about a node, copied out of hwloc's tree. */
#ifndef GDRT_PLACE_TOPOLOGY_H
#define GDRT_PLACE_TOPOLOGY_H

#include "place/place.h"

#include <hwloc.h>

typedef struct place_core {
    place_cpus_t cpus; /* its hardware threads */
    uint32_t numa;     /* the OS index of its nearest memory */
    uint32_t socket;
} place_core_t;

/* The best comes last. The ranks of a node all use one kind, since kinds may not interconnect. */
typedef enum nic_kind {
    NIC_BY_NAME_ONLY, /* loopback, a bridge, or an interface that a card stands for */
    NIC_VIRTUAL,
    NIC_ETHERNET,
    NIC_ETHERNET_RDMA,
    NIC_FABRIC, /* a cluster's own network, by TCP */
    NIC_INFINIBAND,
} nic_kind_t;

/* A port of an RDMA card, or an IP interface. */
typedef struct place_nic {
    char name[PLACE_NAME_SIZE];
    uint32_t port; /* from 1; 0 for an interface */
    int32_t card;  /* the port that an interface runs over, as an index; or -1 */
    nic_kind_t kind;
    bool is_active;
    float speed;       /* GB/s; 0 if not known */
    hwloc_obj_t place; /* in the tree; the root if that is not known */
    place_cpus_t near; /* as in place_locality_t */
} place_nic_t;

struct place_topology {
    hwloc_topology_t hwloc;
    bool is_live;                 /* this machine's, and not a file that was named */
    const char *foreign_variable; /* that made hwloc read something else for this machine */
    place_cpus_t cpus;
    uint32_t n_cores;
    place_core_t *cores; /* in hwloc's order, so that neighbours share caches and memory */
    place_inventory_t inventory;
    size_t n_nics, nics_capacity;
    place_nic_t *nics;
};

/* The CPUs around a device, from the narrowest circle to the widest. */
typedef struct place_locality {
    place_cpus_t attached;
    place_cpus_t near; /* those that share their memory */
    place_cpus_t package;
} place_locality_t;

/* Those in one of hwloc's sets that the topology has. */
place_cpus_t topology_cpus_in(const place_topology_t *topology, hwloc_const_cpuset_t bitmap);
/* NULL if the topology does not have it. */
hwloc_obj_t topology_find_gpu(const place_topology_t *topology, const place_gpu_t *gpu);
/* Of the whole machine if `device` is NULL. */
place_locality_t topology_locality(const place_topology_t *topology, hwloc_obj_t device);
/* How deep in the tree the paths to two objects part. */
unsigned topology_shared_depth(hwloc_obj_t a, hwloc_obj_t b);

/* find_gpus.c and find_nics.c, for loading. */
void topology_list_gpus(place_topology_t *topology);
bool topology_list_nics(place_topology_t *topology, fault_t *fault);

#endif
