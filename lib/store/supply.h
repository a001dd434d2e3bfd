/* Where a pool's memory comes from: the heap, huge pages, a GPU, or the application's allocator. */
#ifndef GDRT_STORE_SUPPLY_H
#define GDRT_STORE_SUPPLY_H

#include "store/pool.h"

enum { HEAP_BLOCK_MAX = 64 << 10 }; /* smaller host blocks are not worth a huge page */

/* Whether a block of this size is taken by itself, and not cut from an arena. */
bool supply_is_lone(const pool_config_t *config, size_t size);
void *supply_take(const pool_config_t *config, size_t size, fault_t *fault);
/* For a GPU, this waits for its kernels. */
void supply_give(const pool_config_t *config, void *block, size_t size);

#endif
