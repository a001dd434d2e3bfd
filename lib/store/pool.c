/* First fit in address order, which keeps the touched part of each arena compact. The free list is
 * held apart from the memory, since the host cannot write to a GPU's. */
#include "store/pool.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)
#define LARGEST_BLOCK ((size_t)1 << 56)

enum {
    HEAP_BLOCK_MAX = 64 << 10, /* smaller host blocks are not worth a huge page */
    SMALL_SCRATCH_MAX = 4 << 20,
    CLASS_BITS = 6, /* large sizes are rounded up by at most 1/64 */
};

typedef struct extent {
    char *start;
    size_t size;
} extent_t;

typedef struct arena {
    extent_t whole;
    extent_t *gaps; /* in address order; there is always room for one more than `n_blocks` */
    size_t n_gaps, gaps_capacity, n_blocks;
} arena_t;

struct pool {
    pthread_mutex_t lock;
    pool_config_t config;
    pool_usage_t usage;
    arena_t *arenas;
    size_t n_arenas, arenas_capacity;
    bool is_closed;
};

static const struct {
    const char *name, *setting;
    size_t arena_size; /* host arenas cost nothing until they are touched */
} spaces[] = {
    [POOL_HOST] = {"host", "GDRT_HOST_MEMORY", (size_t)2 << 30},
    [POOL_DEVICE] = {"device", "GDRT_DEVICE_MEMORY", (size_t)256 << 20},
    [POOL_PINNED] = {"pinned host", "`ulimit -l`", (size_t)16 << 20},
};

/* Blocks of nearly the same size then fit each other's gaps. */
static size_t block_size(const pool_t *pool, size_t size)
{
    const size_t step = ((size_t)1 << (63 - __builtin_clzll(size))) >> CLASS_BITS;
    return round_up(size,
                    pool->config.unpooled ? KERNEL_ALIGNMENT : max_u64(step, KERNEL_ALIGNMENT));
}

static void *map_huge_pages(size_t size, fault_t *fault)
{
    void *mapped = map_aligned(size, HUGE_PAGE);
    if (mapped)
        madvise(mapped, size, MADV_HUGEPAGE);
    else
        FAIL(fault, GDRT_ERR_MEMORY, "mmap: %s", strerror(errno));
    return mapped;
}

static gpu_space_t gpu_space(const pool_t *pool)
{
    return pool->config.space == POOL_DEVICE ? GPU_SPACE_DEVICE : GPU_SPACE_PINNED;
}

static bool is_lone_block(const pool_t *pool, size_t size)
{
    return pool->config.unpooled || (pool->config.space == POOL_HOST && size <= HEAP_BLOCK_MAX);
}

static device_t *allocators_gpu(const pool_t *pool)
{
    return pool->config.space == POOL_HOST ? NULL : pool->config.device;
}

static void *system_take(const pool_t *pool, size_t size, fault_t *fault)
{
    device_t *device = pool->config.device;
    if (pool->config.allocator.allocate)
        return allocator_take(&pool->config.allocator, allocators_gpu(pool), size, fault);
    if (pool->config.space != POOL_HOST)
        return device->gpu->allocate(device, gpu_space(pool), size, fault);
    if (!is_lone_block(pool, size))
        return map_huge_pages(size, fault);
    void *block = aligned_alloc(KERNEL_ALIGNMENT, size);
    if (!block)
        FAIL_NO_HEAP(fault);
    return block;
}

static void system_give(const pool_t *pool, void *block, size_t size)
{
    device_t *device = pool->config.device;
    if (pool->config.allocator.allocate)
        allocator_give(&pool->config.allocator, allocators_gpu(pool), block, size);
    else if (pool->config.space != POOL_HOST)
        device->gpu->release(device, gpu_space(pool), block);
    else if (is_lone_block(pool, size))
        free(block);
    else
        munmap(block, size);
}

static arena_t *add_arena(pool_t *pool, size_t size, fault_t *fault)
{
    arena_t arena = {.whole.size = round_up(size, HUGE_PAGE), .n_gaps = 1};
    if (!ARRAY_RESERVE(pool->arenas, pool->arenas_capacity, pool->n_arenas + 1) ||
        !ARRAY_RESERVE(arena.gaps, arena.gaps_capacity, 2)) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    arena.whole.start = system_take(pool, arena.whole.size, fault);
    if (!arena.whole.start) {
        free(arena.gaps);
        return NULL;
    }
    arena.gaps[0] = arena.whole;
    pool->arenas[pool->n_arenas] = arena;
    return &pool->arenas[pool->n_arenas++];
}

static void drop_arenas(pool_t *pool, bool only_unused)
{
    size_t kept = 0;
    for (size_t i = 0; i < pool->n_arenas; i++) {
        const arena_t arena = pool->arenas[i];
        if (only_unused && arena.n_blocks) {
            pool->arenas[kept++] = arena;
        } else {
            system_give(pool, arena.whole.start, arena.whole.size);
            free(arena.gaps);
        }
    }
    pool->n_arenas = kept;
}

static arena_t *grow(pool_t *pool, size_t size, fault_t *fault)
{
    arena_t *arena = add_arena(pool, max_u64(size, spaces[pool->config.space].arena_size), fault);
    if (arena || fault->status != GDRT_ERR_MEMORY)
        return arena;
    drop_arenas(pool, true);
    return add_arena(pool, size, fault);
}

static void *carve(arena_t *arena, size_t size, bool from_top)
{
    for (size_t step = 0; step < arena->n_gaps; step++) {
        const size_t i = from_top ? arena->n_gaps - 1 - step : step;
        if (arena->gaps[i].size < size)
            continue;
        if (!ARRAY_RESERVE(arena->gaps, arena->gaps_capacity, arena->n_blocks + 2))
            return NULL;
        extent_t *gap = &arena->gaps[i];
        gap->size -= size;
        char *block = gap->start + (from_top ? gap->size : 0);
        gap->start += from_top ? 0 : size;
        if (!gap->size)
            memmove(gap, gap + 1, (--arena->n_gaps - i) * sizeof *gap);
        arena->n_blocks++;
        return block;
    }
    return NULL;
}

static void put_back(arena_t *arena, extent_t freed)
{
    size_t at = 0; /* the first gap after the block */
    for (size_t end = arena->n_gaps; at < end;) {
        const size_t middle = (at + end) / 2;
        if (arena->gaps[middle].start < freed.start)
            at = middle + 1;
        else
            end = middle;
    }
    size_t after = at;
    if (after < arena->n_gaps && freed.start + freed.size == arena->gaps[after].start)
        freed.size += arena->gaps[after++].size;
    if (at && arena->gaps[at - 1].start + arena->gaps[at - 1].size == freed.start) {
        freed.start = arena->gaps[--at].start;
        freed.size += arena->gaps[at].size;
    }
    memmove(arena->gaps + at + 1, arena->gaps + after, (arena->n_gaps - after) * sizeof freed);
    arena->gaps[at] = freed;
    arena->n_gaps = arena->n_gaps - (after - at) + 1;
    arena->n_blocks--;
}

static void *find_block(pool_t *pool, size_t size, bool from_top, fault_t *fault)
{
    if (is_lone_block(pool, size))
        return system_take(pool, size, fault);
    for (size_t i = 0; i < pool->n_arenas; i++) {
        void *block = carve(&pool->arenas[i], size, from_top);
        if (block)
            return block;
    }
    arena_t *arena = grow(pool, size, fault);
    return arena ? carve(arena, size, from_top) : NULL;
}

static bool is_within_limit(const pool_t *pool, size_t size)
{
    return !pool->config.limit || size <= pool->config.limit - pool->usage.used;
}

static void count_use(pool_t *pool, size_t size)
{
    pool->usage.used += size;
    pool->usage.peak = max_u64(pool->usage.peak, pool->usage.used);
}

static void *take(pool_t *pool, size_t size, bool from_top, fault_t *fault)
{
    const char *name = spaces[pool->config.space].name;
    const uint64_t limit = pool->config.limit;
    void *block = NULL;
    pthread_mutex_lock(&pool->lock);
    const uint64_t used = pool->usage.used;
    if (!is_within_limit(pool, size)) {
        FAIL(fault, GDRT_ERR_MEMORY,
             "out of %s memory: %s requested, %s in use, limit %s; raise %s or use more workers",
             name, size_text(size).text, size_text(used).text, size_text(limit).text,
             spaces[pool->config.space].setting);
    } else if (size > LARGEST_BLOCK) {
        FAIL(fault, GDRT_ERR_MEMORY, "out of %s memory: %s requested; is the size negative?", name,
             size_text(size).text);
    } else if ((block = find_block(pool, block_size(pool, size), from_top, fault))) {
        count_use(pool, size);
    } else if (fault->status == GDRT_ERR_MEMORY) {
        fault_prefix(fault, "out of %s memory: %s requested, %s in use", name, size_text(size).text,
                     size_text(used).text);
    }
    pthread_mutex_unlock(&pool->lock);
    return block;
}

void *pool_take(pool_t *pool, size_t size, fault_t *fault)
{
    return take(pool, size, false, fault);
}

/* At the bottom, a small block would spoil a gap that a task's output is about to need. */
void *pool_take_scratch(pool_t *pool, size_t size, fault_t *fault)
{
    return take(pool, size, size <= SMALL_SCRATCH_MAX, fault);
}

static void give(pool_t *pool, extent_t freed)
{
    if (is_lone_block(pool, freed.size)) {
        system_give(pool, freed.start, freed.size);
        return;
    }
    arena_t *arena = pool->arenas;
    while ((uintptr_t)freed.start - (uintptr_t)arena->whole.start >= arena->whole.size)
        arena++;
    put_back(arena, freed);
}

void pool_give(pool_t *pool, void *block, size_t size)
{
    const extent_t freed = {block, block_size(pool, size)};
    pthread_mutex_lock(&pool->lock);
    pool->usage.used -= size;
    if (!pool->is_closed)
        give(pool, freed);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_charge(pool_t *pool, size_t size)
{
    pthread_mutex_lock(&pool->lock);
    const bool fits = size <= LARGEST_BLOCK && is_within_limit(pool, size);
    if (fits)
        count_use(pool, size);
    pthread_mutex_unlock(&pool->lock);
    return fits;
}

void pool_refund(pool_t *pool, size_t size)
{
    pthread_mutex_lock(&pool->lock);
    pool->usage.used -= size;
    pthread_mutex_unlock(&pool->lock);
}

pool_usage_t pool_usage(pool_t *pool)
{
    pthread_mutex_lock(&pool->lock);
    const pool_usage_t usage = pool->usage;
    pthread_mutex_unlock(&pool->lock);
    return usage;
}

pool_t *pool_new(const pool_config_t *config, fault_t *fault)
{
    pool_t *pool = calloc(1, sizeof *pool);
    if (!pool) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    pool->config = *config;
    pool->config.unpooled |= config->allocator.allocate != NULL;
    pthread_mutex_init(&pool->lock, NULL);
    if (config->space == POOL_DEVICE && config->limit && !pool->config.unpooled &&
        !add_arena(pool, config->limit, fault)) {
        pool_free(pool);
        return NULL;
    }
    return pool;
}

void pool_close(pool_t *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    drop_arenas(pool, false);
    pool->is_closed = true;
    pthread_mutex_unlock(&pool->lock);
}

void pool_free(pool_t *pool)
{
    if (!pool)
        return;
    drop_arenas(pool, false);
    pthread_mutex_destroy(&pool->lock);
    free(pool->arenas);
    free(pool);
}
