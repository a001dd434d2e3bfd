/* The few calls of the CUDA runtime that device buffers need. They are looked up at run time, so
 * that gdrt-bench builds and loads without CUDA. Those that fail complain. */
#ifndef GDRT_BENCH_EXCHANGE_GPU_H
#define GDRT_BENCH_EXCHANGE_GPU_H

#include "exchange/team.h"

/* Deals the node's GPUs to its ranks. Call it before the runtime starts, which adopts that one. */
bool gpu_choose(team_t *team);

bool gpu_is_known_to_mpi(void);

/* Device memory, and as much pinned host memory. Call gpu_free in any case. */
bool gpu_allocate(team_t *team, size_t size, void **device, void **host);
void gpu_free(void *device, void *host);

/* In either direction; it has finished on return. */
bool gpu_copy(team_t *team, void *to, const void *from, size_t size);

#endif
