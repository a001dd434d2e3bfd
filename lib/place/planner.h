/* The state that the steps of place_plan share. Each step fills in one more part of the seats. */
#ifndef GDRT_PLACE_PLANNER_H
#define GDRT_PLACE_PLANNER_H

#include "place/cpus.h"
#include "place/topology.h"

typedef struct planner_rank {
    const place_request_t *request;
    place_seat_t *seat;
    place_cpus_t allowed;  /* its seat stays inside these */
    place_cpus_t near;     /* the allowed CPUs next to its GPU; all of them if that is not known */
    place_cpus_t favoured; /* `near`; failing that, those in its GPU's socket; or else `allowed` */
    place_cpus_t wanted;   /* those of which it takes a share: `favoured`, or a part of that */
    hwloc_obj_t gpu;       /* NULL if it has none, or the topology lacks it */
    uint32_t n_cores;      /* in a worker's seat */
    bool is_bound;         /* its mask is somebody's choice, and is kept whole */
} planner_rank_t;

typedef struct planner {
    const place_topology_t *topology;
    planner_rank_t *ranks; /* the workers first, in the order of their requests */
    uint32_t n_ranks;
    uint32_t n_workers;
    uint32_t n_gpus, n_gpus_used; /* of those that the workers see */
} planner_t;

/* Sets each seat's GPU, and narrows each GPU worker's `favoured` and `near`, which may be empty. */
bool planner_assign_gpus(planner_t *planner, fault_t *fault);

typedef enum home_size { HOME_NUMA, HOME_SOCKET, HOME_ANYWHERE } home_size_t;

/* Sets each worker's `wanted`, to lie within a home of that size. */
bool planner_assign_homes(planner_t *planner, home_size_t size, fault_t *fault);
/* Whether two workers could swap their cores. */
bool planner_are_alike(const planner_rank_t *a, const planner_rank_t *b);

/* Sets each worker's `cpus` and `n_cores`. */
bool planner_assign_cores(planner_t *planner, fault_t *fault);
/* Sets the `cpus` of a rank that only schedules, for which a worker may give up a core. */
void planner_seat_scheduler(const planner_t *planner, const planner_rank_t *scheduler);

/* Sets each seat's NIC. */
bool planner_assign_nics(planner_t *planner, fault_t *fault);
/* The CPUs next to any NIC that a rank may be given. */
place_cpus_t planner_cpus_near_nics(const planner_t *planner, const planner_rank_t *rank);

void planner_report(const planner_t *planner, place_report_t *report);

__attribute__((format(printf, 3, 4))) void
place_warn(place_warnings_t *warnings, place_concern_t concern, const char *format, ...);

#endif
