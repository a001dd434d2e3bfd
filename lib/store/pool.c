#include "store/pool.h"

#include "base/text.h"
#include "store/arena.h"
#include "store/supply.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_BLOCK ((size_t)1 << 56)
#define LARGEST_LAZY_ARENA ((size_t)2 << 30)

enum {
    SMALL_SCRATCH_MAX = 4 << 20,
    CLASS_BITS = 6,       /* large sizes are rounded up by at most 1/64 */
    HELD_SLACK = 8 << 20, /* beyond the limit, since pages that go back must be faulted in again */
    LAZY_ARENA = 256 << 20,
    TRANSIT_ARENA = 16 << 20,
};

struct pool {
    pthread_mutex_t lock;
    pool_config_t config;
    uint64_t used, peak;
    uint64_t lent;            /* of `used`, to the pool that this one pays for */
    uint64_t charged;         /* of `used`, for memory from elsewhere */
    uint64_t lone, lone_held; /* in blocks outside the arenas; and what the heap may have kept */
    uint64_t written_off;
    arena_t *arenas;
    size_t n_arenas, arenas_capacity;
    _Atomic uint64_t n_withdrawn; /* regions */
    bool is_closed;
};

static const struct {
    const char *name, *setting;
} spaces[] = {
    [POOL_HOST] = {"host", "GDRT_HOST_MEMORY"},
    [POOL_DEVICE] = {"device", "GDRT_DEVICE_MEMORY"},
    [POOL_PINNED] = {"pinned host", "`ulimit -l`"},
};

static _Atomic uint64_t last_number; /* of a region */

uint64_t pool_capacity(const pool_t *pool)
{
    return pool->config.limit ? pool->config.limit - pool->config.reserve : UINT64_MAX;
}

/* Blocks of nearly the same size then fit each other's gaps. */
static size_t block_size(const pool_t *pool, size_t size)
{
    const size_t step = ((size_t)1 << (63 - __builtin_clzll(size))) >> CLASS_BITS;
    const size_t classed = round_up(size, max_u64(step, KERNEL_ALIGNMENT));
    return pool->config.unpooled || classed > pool_capacity(pool) ? round_up(size, KERNEL_ALIGNMENT)
                                                                  : classed;
}

static arena_t *add_arena(pool_t *pool, size_t size, fault_t *fault)
{
    if (!ARRAY_RESERVE(pool->arenas, pool->arenas_capacity, pool->n_arenas + 1)) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    size = round_up(size, HUGE_PAGE);
    const extent_t whole = {supply_take(&pool->config, size, fault), size};
    arena_t *arena = &pool->arenas[pool->n_arenas];
    if (!whole.start)
        return NULL;
    if (!arena_init(arena, whole)) {
        supply_give(&pool->config, whole.start, size);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    arena->number = ++last_number;
    pool->n_arenas++;
    return arena;
}

/* The caller gives the extent back. */
static extent_t remove_arena(pool_t *pool, arena_t *arena)
{
    const extent_t whole = arena->whole;
    arena_clear(arena);
    memmove(arena, arena + 1, (size_t)(pool->arenas + --pool->n_arenas - arena) * sizeof *arena);
    pool->n_withdrawn++;
    return whole;
}

static void drop_arena(pool_t *pool, arena_t *arena)
{
    const extent_t whole = remove_arena(pool, arena);
    supply_give(&pool->config, whole.start, whole.size);
}

static void drop_arenas(pool_t *pool)
{
    while (pool->n_arenas)
        drop_arena(pool, &pool->arenas[pool->n_arenas - 1]);
}

/* Gives up the lock meanwhile, since the loop must not wait for a GPU's kernels. */
static void drop_unused_arenas(pool_t *pool, pool_effort_t effort)
{
    if (pool->config.is_sized || (effort == POOL_AT_ONCE && pool->config.space != POOL_HOST))
        return;
    for (size_t i = 0; i < pool->n_arenas;) {
        if (pool->arenas[i].n_blocks) {
            i++;
            continue;
        }
        const extent_t whole = remove_arena(pool, &pool->arenas[i]);
        pthread_mutex_unlock(&pool->lock);
        supply_give(&pool->config, whole.start, whole.size);
        pthread_mutex_lock(&pool->lock);
    }
}

static uint64_t arena_bytes(const pool_t *pool)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pool->n_arenas; i++)
        bytes += pool->arenas[i].is_extra ? 0 : pool->arenas[i].whole.size;
    return bytes;
}

static uint64_t held_bytes(const pool_t *pool)
{
    uint64_t held = pool->charged + pool->lone_held;
    for (const arena_t *arena = pool->arenas; arena && arena < pool->arenas + pool->n_arenas;
         arena++)
        held += pool->config.space == POOL_HOST ? arena->touched_bytes : arena->whole.size;
    return held - (pool->config.space == POOL_HOST ? pool->written_off : 0);
}

/* Host arenas cost nothing until they are touched, or pinned by an RDMA card. */
static uint64_t room_for_arenas(const pool_t *pool)
{
    if (!pool->config.limit)
        return UINT64_MAX;
    const bool counts_pages = pool->config.space == POOL_HOST && !pool->config.is_sized;
    const uint64_t most = round_up(pool_capacity(pool), HUGE_PAGE);
    return most - min_u64(most, counts_pages ? held_bytes(pool) : arena_bytes(pool));
}

static size_t next_arena_size(const pool_t *pool, size_t block)
{
    const pool_t *payer = pool->config.payer;
    if (payer)
        return payer->config.reserve ? min_u64(payer->config.reserve, TRANSIT_ARENA)
                                     : TRANSIT_ARENA;
    if (pool->config.space == POOL_HOST)
        return min_u64(LARGEST_LAZY_ARENA,
                       max_u64(max_u64(LAZY_ARENA, 8 * block), arena_bytes(pool)));
    /* More blocks like this one are likely, and should leave nothing over. */
    const uint64_t size = max_u64(LAZY_ARENA, arena_bytes(pool) / 8);
    return size - size % max_u64(block, KERNEL_ALIGNMENT);
}

static arena_t *grow(pool_t *pool, size_t size, pool_effort_t effort, fault_t *fault)
{
    if (room_for_arenas(pool) < size)
        drop_unused_arenas(pool, effort);
    const uint64_t room = room_for_arenas(pool), capacity = pool_capacity(pool);
    arena_t *arena = NULL;
    if (room >= size) {
        arena = add_arena(pool, min_u64(room, max_u64(size, next_arena_size(pool, size))), fault);
        if (arena || fault->status != GDRT_ERR_MEMORY)
            return arena;
        drop_unused_arenas(pool, effort);
        return add_arena(pool, size, fault);
    }
    /* With so much to spare, new pages are cheaper than spilling until a gap opens. */
    const bool is_roomy = pool->used + size <= capacity - capacity / 4;
    if (pool->config.space != POOL_HOST || (effort < POOL_INSIST && !is_roomy))
        FAIL(fault, GDRT_ERR_MEMORY, "limit %s, and the rest lies in smaller gaps; raise %s",
             size_text(pool->config.limit).text, spaces[pool->config.space].setting);
    else if ((arena = add_arena(pool, size, fault)))
        arena->is_extra = true;
    return arena;
}

static void *find_block(pool_t *pool, pool_request_t request, fault_t *fault)
{
    const size_t size = block_size(pool, request.size);
    /* At the bottom, a small block would spoil a gap that a task's output is about to need. */
    const bool from_top = request.is_scratch && size <= SMALL_SCRATCH_MAX;
    void *block = NULL;
    if (supply_is_lone(&pool->config, size)) {
        pool->lone += (block = supply_take(&pool->config, size, fault)) ? size : 0;
        pool->lone_held = max_u64(pool->lone_held, pool->lone);
        return block;
    }
    for (size_t i = 0; !block && i < pool->n_arenas; i++)
        if (!pool->arenas[i].is_extra)
            block = arena_carve(&pool->arenas[i], size, from_top);
    arena_t *arena = block ? NULL : grow(pool, size, request.effort, fault);
    return arena ? arena_carve(arena, size, from_top) : block;
}

/* What is kept for reuse counts against the limit too. */
static void shed_excess(pool_t *pool)
{
    const uint64_t capacity = pool_capacity(pool);
    if (pool->config.space != POOL_HOST || !pool->config.limit ||
        held_bytes(pool) <= capacity + HELD_SLACK)
        return;
    if (pool->lone_held - pool->lone > HELD_SLACK / 2) {
#ifdef __GLIBC__
        malloc_trim(0);
#endif
        pool->lone_held = pool->lone;
    }
    uint64_t held = held_bytes(pool);
    for (size_t i = pool->n_arenas; i-- && held > capacity;)
        held -= arena_trim(&pool->arenas[i], held - capacity);
    pool->n_withdrawn++;
}

static bool check_limit(const pool_t *pool, size_t size, fault_t *fault)
{
    const char *name = spaces[pool->config.space].name;
    const uint64_t used = pool->used - pool->lent, limit = pool->config.limit;
    if (size > LARGEST_BLOCK)
        return FAIL(fault, GDRT_ERR_MEMORY, "out of %s memory: %s requested; is the size negative?",
                    name, size_text(size).text);
    if (used + size <= pool_capacity(pool))
        return true;
    const double needed = (double)(used + size) * (double)limit / (double)pool_capacity(pool);
    return FAIL(fault, GDRT_ERR_MEMORY,
                "out of %s memory: %s requested, %s in use, limit %s; raise %s to at least %s, or "
                "use more workers",
                name, size_text(size).text, size_text(used).text, size_text(limit).text,
                spaces[pool->config.space].setting,
                size_text(round_up((size_t)needed + 1, 1 << 20)).text);
}

static void count_use(pool_t *pool, size_t size)
{
    pool->used += size;
    pool->peak = max_u64(pool->peak, pool->used);
}

/* A transfer must never wait for memory, so the payer cannot refuse. */
static void bill_payer(const pool_t *pool, size_t taken, size_t given)
{
    pool_t *payer = pool->config.payer;
    if (!payer)
        return;
    pthread_mutex_lock(&payer->lock);
    payer->lent += taken - given;
    payer->used -= given;
    count_use(payer, taken);
    pthread_mutex_unlock(&payer->lock);
}

void *pool_serve(pool_t *pool, pool_request_t request, fault_t *fault)
{
    void *block = NULL;
    pthread_mutex_lock(&pool->lock);
    if (request.effort == POOL_OVERDRAW || check_limit(pool, request.size, fault)) {
        if ((block = find_block(pool, request, fault))) {
            count_use(pool, request.size);
            shed_excess(pool);
        } else if (fault->status == GDRT_ERR_MEMORY) {
            fault_prefix(fault, "out of %s memory: %s requested, %s in use",
                         spaces[pool->config.space].name, size_text(request.size).text,
                         size_text(pool->used).text);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    if (block)
        bill_payer(pool, request.size, 0);
    return block;
}

void *pool_take(pool_t *pool, size_t size, fault_t *fault)
{
    return pool_serve(pool, (pool_request_t){size, .effort = POOL_INSIST}, fault);
}

static arena_t *find_arena(const pool_t *pool, const void *block)
{
    for (size_t i = 0; i < pool->n_arenas; i++)
        if (arena_holds(&pool->arenas[i], block))
            return &pool->arenas[i];
    return NULL;
}

static void give(pool_t *pool, extent_t freed)
{
    if (supply_is_lone(&pool->config, freed.size)) {
        supply_give(&pool->config, freed.start, freed.size);
        pool->lone -= freed.size;
        if (pool->config.unpooled &&
            (freed.size > HEAP_BLOCK_MAX || pool->config.space != POOL_HOST))
            pool->lone_held -= freed.size;
        return;
    }
    arena_t *arena = find_arena(pool, freed.start);
    if (arena->is_extra)
        drop_arena(pool, arena);
    else
        arena_put_back(arena, freed);
}

void pool_give(pool_t *pool, void *block, size_t size)
{
    const extent_t freed = {block, block_size(pool, size)};
    pthread_mutex_lock(&pool->lock);
    pool->used -= size;
    if (!pool->is_closed)
        give(pool, freed);
    pthread_mutex_unlock(&pool->lock);
    bill_payer(pool, 0, size);
}

static void drop_pages(pool_t *pool, char *block, size_t size)
{
    const size_t page = (size_t)getpagesize();
    const size_t lead = round_up((uintptr_t)block, page) - (uintptr_t)block;
    if (size < lead + page)
        return;
    madvise(block + lead, (size - lead) / page * page, MADV_DONTNEED);
    arena_t *arena = find_arena(pool, block);
    if (arena) {
        arena_note_dropped(arena, block, size);
        pool->n_withdrawn++;
    }
}

void pool_write_off(pool_t *pool, void *block, size_t size)
{
    pthread_mutex_lock(&pool->lock);
    pool->used -= size;
    pool->written_off += size;
    if (block && pool->config.space == POOL_HOST && !pool->config.allocator.allocate)
        drop_pages(pool, block, size);
    pthread_mutex_unlock(&pool->lock);
    bill_payer(pool, 0, size);
}

void pool_write_back(pool_t *pool, size_t size)
{
    pthread_mutex_lock(&pool->lock);
    pool->used += size;
    pool->written_off -= size;
    /* What a network card had pinned whole may be registered whole again. */
    for (arena_t *arena = pool->arenas; arena && arena < pool->arenas + pool->n_arenas; arena++)
        if (!pool->written_off && !arena->number && arena->touched_bytes == arena->whole.size)
            arena->number = ++last_number;
    pthread_mutex_unlock(&pool->lock);
    bill_payer(pool, size, 0);
}

bool pool_charge(pool_t *pool, size_t size, fault_t *fault)
{
    pthread_mutex_lock(&pool->lock);
    const bool fits = check_limit(pool, size, fault);
    if (fits) {
        count_use(pool, size);
        pool->charged += size;
        shed_excess(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return fits;
}

void pool_refund(pool_t *pool, size_t size)
{
    pthread_mutex_lock(&pool->lock);
    pool->used -= size;
    pool->charged -= size;
    pthread_mutex_unlock(&pool->lock);
}

pool_usage_t pool_usage(pool_t *pool)
{
    pthread_mutex_lock(&pool->lock);
    const pool_usage_t usage = {pool->used, pool->peak, held_bytes(pool), pool->config.limit};
    pthread_mutex_unlock(&pool->lock);
    return usage;
}

pool_residence_t pool_residence(pool_t *pool)
{
    pool_residence_t residence = {0};
    if (pool->config.space != POOL_HOST)
        return residence;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < pool->n_arenas; i++)
        residence.in_arenas += arena_resident(&pool->arenas[i]);
    residence.in_heaps = pool->config.unpooled ? 0 : pool->lone;
    residence.left_in_heaps = pool->lone_held - pool->lone;
    residence.elsewhere = pool->charged + pool->lone - residence.in_heaps;
    pthread_mutex_unlock(&pool->lock);
    return residence;
}

bool pool_find_region(pool_t *pool, const void *block, bool is_pinned, pool_region_t *region)
{
    pthread_mutex_lock(&pool->lock);
    arena_t *arena = block ? find_arena(pool, block) : pool->n_arenas ? pool->arenas : NULL;
    const bool is_found = arena && arena->number && !arena->is_extra;
    if (is_found)
        *region = (pool_region_t){arena->whole.start, arena->whole.size, arena->number};
    if (is_found && is_pinned && arena->touched_bytes < arena->whole.size)
        arena_touch(arena, arena->whole.start, arena->whole.size);
    pthread_mutex_unlock(&pool->lock);
    return is_found;
}

uint64_t pool_withdrawals(const pool_t *pool)
{
    return pool ? pool->n_withdrawn : 0;
}

bool pool_has_region(pool_t *pool, uint64_t number)
{
    bool is_found = false;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < pool->n_arenas; i++)
        is_found |= pool->arenas[i].number == number;
    pthread_mutex_unlock(&pool->lock);
    return is_found;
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
    if (config->is_sized && !pool->config.unpooled &&
        !add_arena(pool, pool_capacity(pool), fault)) {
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
    drop_arenas(pool);
    pool->is_closed = true;
    pthread_mutex_unlock(&pool->lock);
}

void pool_free(pool_t *pool)
{
    if (!pool)
        return;
    drop_arenas(pool);
    pthread_mutex_destroy(&pool->lock);
    free(pool->arenas);
    free(pool);
}
