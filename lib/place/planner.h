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
    hwloc_obj_t gpu;      /* NULL if it has none, or the topology lacks it */
} planner_rank_t;

typedef struct planner {
    const place_topology_t *topology;
    planner_rank_t *ranks; /* the workers first, in the order of their requests */
    uint32_t n_ranks;
    uint32_t n_workers;
    uint32_t n_gpus, n_gpus_used; /* of those that the workers see */
} planner_t;

/* Sets each seat's GPU, and narrows each GPU worker's `near`, which may leave it empty. */
bool planner_assign_gpus(planner_t *planner, fault_t *fault);

/* Sets each seat's `cpus`. */
bool planner_assign_cores(planner_t *planner, fault_t *fault);
/* A mask that the rank has to itself, and that is less than the machine, was somebody's choice. */
bool planner_is_bound(const planner_t *planner, const planner_rank_t *rank);

/* Sets each seat's NIC. */
bool planner_assign_nics(planner_t *planner, fault_t *fault);
/* The CPUs next to any NIC that a rank may be given. */
place_cpus_t planner_cpus_near_nics(const planner_t *planner, const planner_rank_t *rank);

void planner_report(const planner_t *planner, place_report_t *report);

__attribute__((format(printf, 3, 4))) void
place_warn(place_warnings_t *warnings, place_concern_t concern, const char *format, ...);

#endif
