/* The state that the steps of place_plan share. Each step fills in one more part of the seats. */
#ifndef GDRT_PLACE_PLANNER_H
#define GDRT_PLACE_PLANNER_H

#include "place/cpus.h"
#include "place/topology.h"

typedef struct planner_rank {
    const place_request_t *request;
    place_seat_t *seat;
    place_cpus_t allowed; /* its seat stays inside these */
    place_cpus_t near;    /* the allowed CPUs next to its GPU; all of them if that is not known */
} planner_rank_t;

typedef struct planner {
    const place_topology_t *topology;
    planner_rank_t *ranks; /* the workers first, in the order of their requests */
    uint32_t n_ranks;
    uint32_t n_workers;
} planner_t;

/* Sets each seat's `gpu`, and narrows each GPU worker's `near`, which may leave it empty. */
bool planner_assign_gpus(planner_t *planner, fault_t *fault);

/* Sets each seat's `cpus`. */
bool planner_assign_cores(planner_t *planner, fault_t *fault);

#endif
