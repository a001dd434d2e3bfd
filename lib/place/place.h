/* Which GPU, cores and memory each rank of one node gets. Planning is a pure function of the
 * topology and of what the ranks report; applying a plan is a separate step. */
#ifndef GDRT_PLACE_PLACE_H
#define GDRT_PLACE_PLACE_H

#include "base/fault.h"

enum { PLACE_MAX_CPUS = 4096, PLACE_MAX_NUMA = 1024, PLACE_MAX_GPUS = 64, PLACE_NO_GPU = -1 };

/* Bit sets of OS indexes. These structs hold no pointers, so ranks can exchange them as bytes. */
typedef struct place_cpus {
    uint64_t words[PLACE_MAX_CPUS / 64];
} place_cpus_t;

typedef struct place_numa {
    uint64_t words[PLACE_MAX_NUMA / 64];
} place_numa_t;

typedef struct place_gpu {
    char bus_id[16];  /* lower case: "0000:03:00.0" */
    uint8_t uuid[16]; /* tells apart the MIG slices of one bus id; all zero if not known */
} place_gpu_t;

/* What one rank finds when it starts. */
typedef struct place_request {
    uint32_t rank;
    bool works;                       /* false for a rank 0 that only schedules */
    bool default_binding;             /* `cpus` is mpirun's default binding, which may be widened */
    bool openmp_binds;                /* OpenMP pins its teams within `cpus`, whatever the seat */
    uint32_t cpus_granted;            /* Slurm's --cpus-per-task, or 0 */
    place_cpus_t cpus;                /* the mask that it was started with */
    place_cpus_t job_cpus;            /* what mpirun had to give; else the same as `cpus` */
    uint32_t n_gpus;                  /* 0 for a host worker */
    place_gpu_t gpus[PLACE_MAX_GPUS]; /* the ones that it can see, by ordinal */
} place_request_t;

typedef struct place_seat {
    int32_t gpu;       /* an index into the request's gpus, or PLACE_NO_GPU */
    uint32_t threads;  /* its physical cores, at most those granted; at least 1 */
    place_cpus_t cpus; /* never empty */
    place_numa_t numa; /* the memory next to those CPUs */
} place_seat_t;

typedef struct place_topology place_topology_t;

/* The topology of this machine, or of an hwloc XML file if `xml_path` is not NULL. */
place_topology_t *place_topology_load(const char *xml_path, fault_t *fault);
void place_topology_free(place_topology_t *topology);

/* Fills in the CPU fields of the calling thread's request, from its mask and environment. */
bool place_request_observe(place_request_t *request, fault_t *fault);

/* Gives a seat to each of a node's ranks. Every rank that calls it gets the same answer.
 * `warning` becomes one line for the user, or "". Fails if some worker can have no GPU of its own.
 */
bool place_plan(const place_topology_t *topology, const place_request_t *requests, uint32_t n_ranks,
                place_seat_t *seats, char warning[FAULT_TEXT_MAX], fault_t *fault);

/* What place_apply changed on a thread, so that it can be put back. */
typedef struct place_binding place_binding_t;

/* Binds the calling thread, and so the threads that it starts later, to a seat's CPUs, and makes it
 * prefer the seat's memory, unless the user chose a memory policy or the system forbids one.
 * The topology need not outlive the binding. */
place_binding_t *place_apply(const place_topology_t *topology, const place_seat_t *seat,
                             fault_t *fault);
/* On the same thread. Frees `binding`, which may be NULL. */
void place_restore(place_binding_t *binding);

/* Writes a set as a list, such as "0-3,8". One that does not fit ends in "...". */
void place_cpus_format(const place_cpus_t *cpus, char *text, size_t size);

#endif
