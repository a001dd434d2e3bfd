/* Where the workers are, what memory they have used, and what has moved between them. */
#ifndef GDRT_STATS_H
#define GDRT_STATS_H

#include <gdrt/types.h>

/* The library makes these structs and may append fields, so they are reached through pointers.
 * A later field will name its release: read it only if gdrt_version() is at least that. */

/* The bulk data that one worker has received from one rank. */
typedef struct gdrt_link_stats {
    uint32_t from_rank;
    uint64_t bytes;
    uint64_t transfers;
    double rate_quartiles[3]; /* bytes a second of the 25, 50 and 75% transfers, within 5% */
    const char *transport; /* UCX's name for the lane: "cma", "rc_mlx5", "tcp"; "+" joins several */
} gdrt_link_stats_t;

/* A kind of task during which a process's own memory has grown. */
typedef struct gdrt_growth_stats {
    const char *kind;
    uint64_t bytes; /* taken and not freed; for brief tasks, estimated from a sample */
    uint64_t tasks; /* that the worker has run */
} gdrt_growth_stats_t;

typedef struct gdrt_worker_stats {
    uint32_t rank;
    const char *host;
    const char *device;          /* "host" or "cuda" */
    const char *gpu;             /* a PCI bus id, or "" */
    const char *cpus;            /* as a list: "0-3,8" */
    uint64_t host_peak_bytes;    /* the most that the host pool has had in use */
    uint64_t device_peak_bytes;  /* likewise for the device pool */
    uint64_t host_used_bytes;    /* in use now */
    uint64_t device_used_bytes;  /* in use now */
    uint64_t process_peak_bytes; /* the process's peak resident size */
    uint64_t staged_bytes;       /* device data sent or received through pinned host buffers */
    uint32_t n_links;
    const gdrt_link_stats_t *const *links;

    uint64_t host_budget_bytes;
    uint64_t device_budget_bytes; /* 0 without a GPU */
    uint64_t host_held_bytes;     /* that the pool has from the system: in use, or kept for reuse */
    uint64_t device_held_bytes;   /* likewise */
    uint64_t disk_peak_bytes;     /* the most that the spill file has had in use */
    uint64_t disk_used_bytes;     /* in use now */
    uint64_t device_spilled_bytes; /* copied off the GPU to make room, since the start */
    uint64_t disk_written_bytes;   /* since the start */
    uint64_t disk_read_bytes;      /* since the start */

    uint64_t process_share_bytes; /* this rank's part of the node's or the job's memory limit */
    uint64_t process_bytes;       /* resident now */
    /* Of that, the process's own: all but the pools, shared memory and mapped files. It is what
     * tasks, their libraries and a driver allocate for themselves, and the runtime's records. */
    uint64_t own_bytes;
    uint64_t own_start_bytes; /* before the first task */
    uint32_t n_growths;
    const gdrt_growth_stats_t *const *growths; /* the largest few of 1 MiB or more, in order */

    uint32_t worker; /* its number, which is its index unless workers have gone */
} gdrt_worker_stats_t;

typedef struct gdrt_stats {
    uint32_t n_workers;
    const gdrt_worker_stats_t *const *workers;
} gdrt_stats_t;

/** Ask every worker for its figures, and wait; each answers between two tasks. Links and staged
 *  bytes count from the previous call, whoever in the job has made that. Workers that have gone are
 *  left out. Any thread. Its strings and arrays last until gdrt_stats_free. */
GDRT_API gdrt_status_t gdrt_stats_collect(gdrt_t *rt, gdrt_stats_t **stats);

/** Accepts NULL. */
GDRT_API void gdrt_stats_free(gdrt_stats_t *stats);

#endif
