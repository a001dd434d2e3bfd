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
    uint64_t limit;   /* on the bytes in use, and on those that are kept; 0 for none */
    bool is_sized;    /* it takes all that at once, as one arena */
    bool unpooled;    /* one system allocation for each block, so that memory checkers see each */
    allocator_t allocator; /* if there is one, each block comes from it */
    uint64_t reserve;      /* of the limit, for the pool that has this one as its `payer` */
    pool_t *payer;
} pool_config_t;

typedef struct pool_usage {
    uint64_t used, peak;
    uint64_t held; /* from the system: in use or kept, and on the host only what has been touched */
    uint64_t limit;
} pool_usage_t;

typedef enum pool_effort {
    POOL_AT_ONCE,  /* as the next, but never wait for a GPU to take back an arena */
    POOL_EASY,     /* fail if the room is there, but in gaps that are too small */
    POOL_INSIST,   /* give the gaps back to the system then, which is slow */
    POOL_OVERDRAW, /* even pass the limit */
} pool_effort_t;

typedef struct pool_request {
    size_t size;     /* above 0 */
    bool is_scratch; /* it ends with its task */
    pool_effort_t effort;
} pool_request_t;

pool_t *pool_new(const pool_config_t *config, fault_t *fault);
/* Returns the arenas to the system, even those in use. From then on a block that is given back is
 * only forgotten. These accept NULL. */
void pool_close(pool_t *pool);
void pool_free(pool_t *pool);

/* The block is aligned, and padded, to KERNEL_ALIGNMENT. */
void *pool_serve(pool_t *pool, pool_request_t request, fault_t *fault);
/* With POOL_INSIST. */
void *pool_take(pool_t *pool, size_t size, fault_t *fault);
/* With the size that it was taken with. */
void pool_give(pool_t *pool, void *block, size_t size);

/* A host block that must stay out of use, and whose bytes are not wanted, no longer counts. Its
 * pages go back to the system, unless they are pinned or an allocator's. NULL stands for a charge.
 */
void pool_write_off(pool_t *pool, void *block, size_t size);
/* It counts again, even beyond the limit, so that it can be given back. */
void pool_write_back(pool_t *pool, size_t size);

/* Counts memory from elsewhere against the limit. */
bool pool_charge(pool_t *pool, size_t size, fault_t *fault);
void pool_refund(pool_t *pool, size_t size);

/* The most that it can have handed out; UINT64_MAX if there is no limit. */
uint64_t pool_capacity(const pool_t *pool);
pool_usage_t pool_usage(pool_t *pool);

/* Its part of the process's anonymous memory. All zero except for POOL_HOST. */
typedef struct pool_residence {
    uint64_t in_arenas;     /* as the kernel tells it */
    uint64_t in_heaps;      /* malloc's */
    uint64_t left_in_heaps; /* the most that those can have kept of what it has freed */
    uint64_t elsewhere;     /* charged, or in large blocks of their own */
} pool_residence_t;

pool_residence_t pool_residence(pool_t *pool);

/* An arena, for registering with the network. */
typedef struct pool_region {
    void *start;
    size_t size;
    uint64_t number; /* never used again, and withdrawn once any of its pages has gone back */
} pool_region_t;

/* False if the block is in none, or in one whose number has been withdrawn. NULL stands for the
 * first arena. With `is_pinned`, all its pages count as touched from then on. */
bool pool_find_region(pool_t *pool, const void *block, bool is_pinned, pool_region_t *region);
/* Changes whenever a number may have been withdrawn. Accepts NULL. */
uint64_t pool_withdrawals(const pool_t *pool);
bool pool_has_region(pool_t *pool, uint64_t number);

#endif
