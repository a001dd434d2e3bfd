/* A pool of host, device or pinned memory. It takes large arenas from the system and keeps them, so
 * a repeated workload finds its pages mapped and registered. Thread-safe. */
#ifndef GDRT_STORE_POOL_H
#define GDRT_STORE_POOL_H

#include "device/device.h"
#include "store/allocator.h"

typedef struct pool pool_t;

typedef enum pool_space { POOL_HOST, POOL_DEVICE, POOL_PINNED } pool_space_t;

typedef struct pool_config {
    pool_space_t space;
    device_t *device; /* for the two spaces that a GPU provides */
    uint64_t limit;   /* on the bytes in use; 0 for none. A device pool takes it all at once. */
    bool unpooled;    /* one system allocation for each block, so that memory checkers see each */
    allocator_t allocator; /* if there is one, each block comes from it */
} pool_config_t;

typedef struct pool_usage {
    uint64_t used, peak;
} pool_usage_t;

pool_t *pool_new(const pool_config_t *config, fault_t *fault);
/* Returns the arenas to the system, even those in use. From then on a block that is given back is
 * only forgotten. These accept NULL. */
void pool_close(pool_t *pool);
void pool_free(pool_t *pool);

/* `size` is above 0. The block is aligned, and padded, to KERNEL_ALIGNMENT. */
void *pool_take(pool_t *pool, size_t size, fault_t *fault);
/* The same, for a block that ends with its task. */
void *pool_take_scratch(pool_t *pool, size_t size, fault_t *fault);
/* With the size that it was taken with. */
void pool_give(pool_t *pool, void *block, size_t size);

/* Counts memory from elsewhere against the limit. False if it does not fit. */
bool pool_charge(pool_t *pool, size_t size);
void pool_refund(pool_t *pool, size_t size);

pool_usage_t pool_usage(pool_t *pool);

#endif
