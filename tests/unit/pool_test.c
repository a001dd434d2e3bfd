#include "store/pool.h"
#include "unit.h"

#define MIB ((size_t)1 << 20)

/* A GPU that only counts. Its addresses are never touched. */
static struct {
    size_t free_bytes, sizes[64];
    unsigned n_allocations;
} card;

static void *card_allocate(device_t *device, gpu_space_t space, size_t size, fault_t *fault)
{
    (void)device, (void)space;
    if (size > card.free_bytes) {
        FAIL(fault, GDRT_ERR_MEMORY, "the card is full");
        return NULL;
    }
    card.free_bytes -= size;
    card.sizes[++card.n_allocations] = size;
    return (void *)((uintptr_t)card.n_allocations << 40); // NOLINT(performance-no-int-to-ptr)
}

static void card_release(device_t *device, gpu_space_t space, void *block)
{
    (void)device, (void)space;
    card.free_bytes += card.sizes[(uintptr_t)block >> 40];
}

static const gpu_ops_t operations = {.allocate = card_allocate, .release = card_release};
static device_t gpu = {.gpu = &operations};

static pool_t *device_pool(size_t card_size, size_t limit)
{
    fault_t fault;
    card.free_bytes = card_size;
    card.n_allocations = 0;
    return pool_new(
        &(pool_config_t){.space = POOL_DEVICE, .device = &gpu, .limit = limit, .is_sized = limit},
        &fault);
}

static pool_t *host_pool(size_t limit)
{
    fault_t fault;
    return pool_new(&(pool_config_t){.space = POOL_HOST, .limit = limit}, &fault);
}

static void *take_scratch(pool_t *pool, size_t size, fault_t *fault)
{
    return pool_serve(pool, (pool_request_t){size, true, POOL_INSIST}, fault);
}

typedef struct block {
    char *start;
    size_t size;
} block_t;

static void churn(pool_t *pool, uint64_t seed)
{
    block_t blocks[40] = {0};
    fault_t fault;
    size_t used = 0;
    for (int step = 0; step < 20000; step++) {
        block_t *block = &blocks[random_below(&seed, COUNT_OF(blocks))];
        if (block->start)
            pool_give(pool, block->start, block->size);
        used -= block->size;
        block->size = 1 + random_below(&seed, (size_t)1 << random_below(&seed, 23));
        block->start = (step % 3 ? pool_take : take_scratch)(pool, block->size, &fault);
        assert_true(block->start && (uintptr_t)block->start % KERNEL_ALIGNMENT == 0);
        assert_int_equal(pool_usage(pool).used, used += block->size);
        for (const block_t *other = blocks; other < blocks + COUNT_OF(blocks); other++)
            assert_true(other == block || !other->start ||
                        (uintptr_t)other->start - (uintptr_t)block->start >= block->size);
        for (const block_t *other = blocks; other < blocks + COUNT_OF(blocks); other++)
            assert_true(other == block ||
                        (uintptr_t)block->start - (uintptr_t)other->start >= other->size);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        pool_give(pool, blocks[i].start, blocks[i].size);
}

TEST(host_blocks_never_overlap)
{
    pool_t *pool = host_pool(0);
    churn(pool, 1);
    assert_int_equal(pool_usage(pool).used, 0);
    pool_free(pool);
}

TEST(a_sized_device_pool_is_one_allocation_and_its_gaps_merge_again)
{
    pool_t *pool = device_pool(1024 * MIB, 256 * MIB);
    fault_t fault;
    churn(pool, 2);
    assert_non_null(pool_take(pool, 256 * MIB, &fault));
    assert_int_equal(card.n_allocations, 1);
    pool_free(pool);
    assert_int_equal(card.free_bytes, 1024 * MIB);
}

TEST(an_unsized_device_pool_gives_back_idle_arenas_to_fit_a_larger_block)
{
    pool_t *pool = device_pool(1024 * MIB, 0);
    fault_t fault;
    pool_give(pool, pool_take(pool, 600 * MIB, &fault), 600 * MIB);
    assert_non_null(pool_take(pool, 900 * MIB, &fault));
    assert_null(pool_take(pool, 900 * MIB, &fault));
    assert_contains(fault.text, "900 MiB requested, 900 MiB in use");
    assert_non_null(pool_take(pool, 100 * MIB, &fault));
    pool_free(pool);
}

TEST(a_limit_is_reported_with_its_setting)
{
    pool_t *pool = host_pool(8 * MIB);
    fault_t fault;
    assert_non_null(pool_take(pool, 5 * MIB, &fault));
    assert_null(pool_take(pool, 4 * MIB, &fault));
    assert_contains(fault.text, "4 MiB requested, 5 MiB in use, limit 8 MiB; raise GDRT_HOST_MEM");
    assert_int_equal(pool_usage(pool).peak, 5 * MIB);
    pool_free(pool);
}

TEST(a_large_host_block_starts_a_huge_page_and_is_reused_at_nearly_the_same_size)
{
    pool_t *pool = host_pool(0);
    fault_t fault;
    void *first = pool_take(pool, 100 * MIB + 1, &fault);
    assert_int_equal((uintptr_t)first % (2 * MIB), 0);
    assert_non_null(pool_take(pool, MIB, &fault));
    pool_give(pool, first, 100 * MIB + 1);
    assert_ptr_equal(pool_take(pool, 100 * MIB + 5000, &fault), first);
    pool_free(pool);
}

TEST(small_scratch_leaves_a_gap_whole)
{
    pool_t *pool = host_pool(0);
    fault_t fault;
    void *first = pool_take(pool, 64 * MIB, &fault);
    assert_non_null(pool_take(pool, 64 * MIB, &fault));
    pool_give(pool, first, 64 * MIB);
    assert_non_null(take_scratch(pool, MIB, &fault));
    assert_ptr_equal(pool_take(pool, 64 * MIB, &fault), first);
    pool_free(pool);
}

TEST(scattered_room_is_used_only_on_insistence_and_what_is_kept_stays_near_the_limit)
{
    pool_t *pool = host_pool(128 * MIB);
    fault_t fault;
    void *blocks[8];
    pool_region_t region;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = pool_take(pool, 16 * MIB, &fault);
    assert_true(pool_find_region(pool, blocks[1], false, &region));
    for (size_t i = 0; i < COUNT_OF(blocks); i += 2)
        pool_give(pool, blocks[i], 16 * MIB);
    assert_null(pool_serve(pool, (pool_request_t){60 * MIB, .effort = POOL_EASY}, &fault));
    assert_contains(fault.text, "smaller gaps");
    void *large = pool_take(pool, 60 * MIB, &fault);
    assert_non_null(large);
    assert_int_equal(pool_usage(pool).held, 128 * MIB);
    assert_false(pool_has_region(pool, region.number));
    pool_give(pool, large, 60 * MIB);
    assert_int_equal(pool_usage(pool).held, 68 * MIB);
    pool_free(pool);
}

TEST(a_full_pool_still_pays_for_transfers_from_its_reserve)
{
    fault_t fault;
    pool_t *host = pool_new(&(pool_config_t){POOL_HOST, .limit = 16 * MIB, .reserve = MIB}, &fault);
    pool_t *transit = pool_new(&(pool_config_t){POOL_HOST, .payer = host}, &fault);
    assert_null(pool_take(host, 16 * MIB, &fault));
    assert_contains(fault.text, "to at least 18 MiB");
    void *chunk = pool_take(transit, MIB, &fault);
    assert_non_null(pool_take(host, 15 * MIB, &fault));
    assert_int_equal(pool_usage(host).used, 16 * MIB);
    pool_give(transit, chunk, MIB);
    assert_int_equal(pool_usage(host).used, 15 * MIB);
    pool_free(transit);
    pool_free(host);
}

static size_t count_blocks_that_fit(pool_t *pool, size_t size)
{
    fault_t fault;
    size_t count = 0;
    while (pool_serve(pool, (pool_request_t){size, .effort = POOL_EASY}, &fault))
        count++;
    pool_free(pool);
    return count;
}

TEST(a_lazy_pool_can_be_filled_with_blocks_of_just_over_half_an_arena)
{
    assert_int_equal(count_blocks_that_fit(host_pool(8192 * MIB), 1120 * MIB), 7);
    pool_free(device_pool(4096 * MIB, 0));
    fault_t fault;
    const pool_config_t lazy = {POOL_DEVICE, &gpu, .limit = 4096 * MIB};
    assert_int_equal(count_blocks_that_fit(pool_new(&lazy, &fault), 130 * MIB), 31);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_blocks_never_overlap),
        cmocka_unit_test(a_sized_device_pool_is_one_allocation_and_its_gaps_merge_again),
        cmocka_unit_test(an_unsized_device_pool_gives_back_idle_arenas_to_fit_a_larger_block),
        cmocka_unit_test(small_scratch_leaves_a_gap_whole),
        cmocka_unit_test(a_limit_is_reported_with_its_setting),
        cmocka_unit_test(
            a_large_host_block_starts_a_huge_page_and_is_reused_at_nearly_the_same_size),
        cmocka_unit_test(
            scattered_room_is_used_only_on_insistence_and_what_is_kept_stays_near_the_limit),
        cmocka_unit_test(a_full_pool_still_pays_for_transfers_from_its_reserve),
        cmocka_unit_test(a_lazy_pool_can_be_filled_with_blocks_of_just_over_half_an_arena),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
