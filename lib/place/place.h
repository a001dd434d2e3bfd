/* Which GPU, cores, memory and NIC each rank of one node gets. Planning is a pure function of the
 * topology and of what the ranks report; applying a plan is a separate step. */
#ifndef GDRT_PLACE_PLACE_H
#define GDRT_PLACE_PLACE_H

#include "base/settings.h"

enum { PLACE_MAX_CPUS = 4096, PLACE_MAX_NUMA = 1024, PLACE_MAX_GPUS = 64, PLACE_NO_GPU = -1 };
enum { PLACE_NAME_SIZE = 72, PLACE_LIST_SIZE = 512, PLACE_WARNING_SIZE = 448 };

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

bool place_gpu_has_uuid(const place_gpu_t *gpu);

/* What the user has asked for. All zero is the default. */
typedef struct place_wishes {
    uint32_t workers_per_gpu;
    bool host_workers; /* rather than an error, when the GPUs run out */
    bool unbound;
    bool follows_ucx;                 /* `interfaces` is UCX_NET_DEVICES */
    char interfaces[PLACE_LIST_SIZE]; /* to choose from: "ib0, mlx5_1:1", or "^eth0" for the rest */
} place_wishes_t;

/* What one rank finds when it starts. */
typedef struct place_request {
    uint32_t rank;
    bool works;                       /* false for a rank 0 that only schedules */
    bool default_binding;             /* `cpus` is mpirun's default binding, which may be widened */
    bool openmp_binds;                /* OpenMP pins its teams within `cpus`, whatever the seat */
    uint32_t cpus_granted;            /* Slurm's --cpus-per-task, or 0 */
    uint32_t gpus_granted;            /* how many the job has on this node, at least */
    place_cpus_t cpus;                /* the mask that it was started with */
    place_cpus_t job_cpus;            /* what mpirun had to give; else the same as `cpus` */
    place_numa_t numa;                /* the memory that it may use; empty for all */
    uint32_t n_gpus;                  /* 0 for a host worker */
    place_gpu_t gpus[PLACE_MAX_GPUS]; /* the ones that it can see, by ordinal */
    place_wishes_t wishes;
} place_request_t;

typedef enum place_memory {
    PLACE_MEMORY_KEPT,      /* whatever policy the rank has */
    PLACE_MEMORY_PREFERRED, /* the seat's one NUMA node, and others when that is full */
    PLACE_MEMORY_LOCAL,     /* the node of the CPU that first touches a page */
} place_memory_t;

typedef struct place_seat {
    int32_t gpu;        /* an index into the request's gpus, or PLACE_NO_GPU */
    bool gpu_is_apart;  /* another worker of the node has a GPU that this one cannot see */
    uint32_t gpu_users; /* the workers on its GPU, itself included */
    uint32_t threads;   /* its physical cores, at most those granted; at least 1 */
    place_cpus_t cpus;  /* never empty */
    place_numa_t numa;  /* the memory next to those CPUs */
    place_memory_t memory;
    char nic[PLACE_NAME_SIZE];       /* "mlx5_0", "hsn0", or "" if there is none */
    char interface[PLACE_NAME_SIZE]; /* the same, as GDRT_INTERFACE takes it: "mlx5_0:1", "ib0" */
} place_seat_t;

typedef enum place_concern {
    PLACE_UNUSED_NODES, /* these two are of the whole job */
    PLACE_TOO_FEW_WORKERS,
    PLACE_IDLE_CORES,
    PLACE_DISTANT_GPUS,
    PLACE_OPENMP_OVERLAP,
    PLACE_CARDS_DOWN,
    PLACE_NETWORK_LEFT, /* the runtime's to report, which sees the other nodes */
    PLACE_FOREIGN_TOPOLOGY,
    PLACE_BINDING_CHANGED,
    PLACE_CONCERN_COUNT,
} place_concern_t;

/* One line for the user on each concern, or "". */
typedef struct place_warnings {
    char lines[PLACE_CONCERN_COUNT][PLACE_WARNING_SIZE];
} place_warnings_t;

/* What a node's plan leaves to be said. chart.h sums these up for the job. */
typedef struct place_report {
    char host[PLACE_NAME_SIZE]; /* for the caller to fill in */
    uint32_t n_ranks, n_workers;
    uint32_t n_gpus, n_idle_gpus;
    uint32_t n_cores;
    uint32_t n_scheduler_cores; /* that the launcher set aside for a rank that only schedules */
    uint32_t n_scheduler_share; /* or else its equal share, if the workers gain nothing by that */
    place_warnings_t warnings;
} place_report_t;

typedef struct place_topology place_topology_t;

/* The topology in an hwloc XML file, or with NULL that of this machine, which HWLOC_XMLFILE may
 * supply. A file that is missing or broken is an error. A named one is tried in a child process. */
place_topology_t *place_topology_load(const char *xml_path, fault_t *fault);
/* This machine's without the slow scan of the PCI bus, for a job that needs no GPU or NIC. */
place_topology_t *place_topology_load_briefly(fault_t *fault);
void place_topology_free(place_topology_t *topology);

typedef struct place_inventory {
    place_cpus_t cpus;     /* that whoever read the topology was allowed, as by a cgroup */
    place_numa_t numa;     /* likewise */
    place_cpus_t withheld; /* the machine has them, but they are offline or the system's own */
    bool gpus_run_cuda;
    uint32_t n_gpus;
    place_gpu_t gpus[PLACE_MAX_GPUS]; /* of any vendor, each once, by the driver's ordinals */
} place_inventory_t;

const place_inventory_t *place_topology_inventory(const place_topology_t *topology);
/* Every CPU that it has, allowed or not. */
const place_cpus_t *place_topology_cpus(const place_topology_t *topology);
/* The physical cores that have any of these CPUs. */
uint32_t place_count_cores(const place_topology_t *topology, const place_cpus_t *cpus);
/* Whether a list in the form of place_wishes_t's leaves any of its NICs to choose from. */
bool place_topology_has_nic(const place_topology_t *topology, const char *interfaces);

/* The wishes of a rank in `settings`. `ucx_devices` is UCX_NET_DEVICES, which wins, or NULL. */
place_wishes_t place_wishes_from(const settings_t *settings, const char *ucx_devices, bool works,
                                 uint32_t rank);

/* Fills in the CPU and memory fields of the calling thread's request, from the thread and its
 * environment. */
bool place_request_observe(place_request_t *request, fault_t *fault);

/* Gives a seat to each of a node's ranks. Fails if what they ask for is impossible. */
bool place_plan(const place_topology_t *topology, const place_request_t *requests, uint32_t n_ranks,
                place_seat_t *seats, place_report_t *report, fault_t *fault);

/* What place_apply changed on a thread, so that it can be put back. */
typedef struct place_binding place_binding_t;

/* Binds the calling thread, and so the threads that it starts later, to a seat's CPUs, and makes it
 * prefer the seat's memory, unless the user chose a memory policy or the system forbids one. Then
 * reads both back into `seat`, and adds to `warnings` if the CPUs are not those asked for. */
place_binding_t *place_apply(place_seat_t *seat, place_warnings_t *warnings, fault_t *fault);
/* On the same thread. Frees `binding`, which may be NULL. */
void place_restore(place_binding_t *binding);

/* Writes a set as a list, such as "0-3,8". One that does not fit ends in "...". */
void place_cpus_format(const place_cpus_t *cpus, char *text, size_t size);

#endif
