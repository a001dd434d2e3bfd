/* Where the workers are, what memory they have used, and what has moved between them. */
#ifndef GDRT_STATS_H
#define GDRT_STATS_H

#include <gdrt/types.h>

/* The library makes these structs and may append fields, so they are reached through pointers. */

/* The bulk data that one worker has received from one rank. */
typedef struct gdrt_link_stats {
    uint32_t from_rank;
    uint64_t bytes;
    uint64_t transfers;
    double rate_quartiles[3]; /* bytes a second of the 25, 50 and 75% transfers, within 5% */
    const char *transport; /* UCX's name for the lane: "cma", "rc_mlx5", "tcp"; "+" joins several */
} gdrt_link_stats_t;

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
} gdrt_worker_stats_t;

typedef struct gdrt_stats {
    uint32_t n_workers;
    const gdrt_worker_stats_t *const *workers;
} gdrt_stats_t;

/** Ask every worker for its figures, and wait; each answers between two tasks. Links and staged
 *  bytes count from the previous call. Any thread. Free with gdrt_stats_free. */
GDRT_API gdrt_status_t gdrt_stats_collect(gdrt_t *rt, gdrt_stats_t **stats);

/** Accepts NULL. */
GDRT_API void gdrt_stats_free(gdrt_stats_t *stats);

#endif
