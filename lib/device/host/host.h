/* The host back end: radix partitioning and a cache-sized hash join, on a team of threads.
 * Results, row order included, do not depend on the team's size or the vector instructions. */
#ifndef GDRT_DEVICE_HOST_HOST_H
#define GDRT_DEVICE_HOST_HOST_H

#include "device/device.h"
#include "device/host/simd.h"
#include "device/host/team.h"

/* The most rows that a bucket should have, so that its hash table stays in a core's own cache. */
enum { HOST_BUCKET_ROWS = 32 * 1024 };

/* What an operator works with during one call. */
typedef struct host_call {
    const simd_t *simd;
    team_t *team;
    const kernel_env_t *env;
    fault_t *fault;
} host_call_t;

bool host_partition(const host_call_t *call, const relation_t *input, const partition_spec_t *spec);
bool host_join(const host_call_t *call, const relation_t *left, const relation_t *right,
               join_type_t type);
bool host_pick(const host_call_t *call, const relation_t *input, const uint64_t *rows,
               uint64_t n_rows);
bool host_group(const host_call_t *call, const relation_t *input, const group_spec_t *spec);
bool host_sort(const host_call_t *call, const relation_t *input, const key_order_t *orders);

static inline void *host_scratch(const host_call_t *call, size_t size)
{
    return call->env->scratch_alloc(call->env->owner, size, call->fault);
}

static inline void host_scratch_free(const host_call_t *call, void *block)
{
    call->env->scratch_free(call->env->owner, block);
}

/* For cutting one scratch block into several arrays. */
static inline size_t host_padded(size_t size)
{
    return (size + KERNEL_ALIGNMENT - 1) / KERNEL_ALIGNMENT * KERNEL_ALIGNMENT;
}

/* The fewest bits, up to `most`, that give buckets of at most HOST_BUCKET_ROWS on average. */
static inline uint32_t host_bucket_bits(uint64_t rows, uint32_t most)
{
    uint32_t bits = 0;
    while (bits < most && rows >> bits > HOST_BUCKET_ROWS)
        bits++;
    return bits;
}

#endif
