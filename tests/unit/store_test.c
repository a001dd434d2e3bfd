#include "store/access.h"
#include "store/chain.h"
#include "store/shelf.h"
#include "unit.h"

#include <pthread.h>
#include <sched.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define BUDGET (8 * MIB)

static store_t *store;
static _Thread_local fault_t fault;

static int set_up(__attribute__((unused)) void **state)
{
    const char *folder = getenv("TMPDIR");
    store = store_new(&(store_config_t){.host_limit = BUDGET,
                                        .is_host_sized = true,
                                        .reach = SPILL_TO_DISK,
                                        .scratch = folder ? folder : "/tmp"},
                      &fault);
    return !store;
}

static int tear_down(__attribute__((unused)) void **state)
{
    const store_usage_t usage = store_usage(store);
    assert_int_equal(usage.host.used, 0);
    assert_int_equal(usage.disk.used, 0);
    assert_true(usage.host.peak <= BUDGET);
    store_free(store);
    return 0;
}

static uint8_t byte_at(uint64_t name, size_t offset)
{
    return (uint8_t)(name * 31 + offset + offset / 251);
}

/* Its name is its metadata. */
static object_t *shelved(uint64_t name, size_t size)
{
    object_t *object = object_new(store, size, false, &name, sizeof name, &fault);
    for (size_t i = 0; object && i < size; i++)
        ((uint8_t *)object->data)[i] = byte_at(name, i);
    return object_shelve(store, object);
}

static bool has_bytes(const void *data, uint64_t name, size_t offset, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const uint8_t *)data)[i] != byte_at(name, offset + i))
            return false;
    return true;
}

static bool is_in_memory(object_t *object)
{
    object_t *found = object_peek(object, 0, 1);
    object_release(found);
    return found;
}

static void release_all(object_t **objects, size_t count)
{
    for (size_t i = 0; i < count; i++)
        object_release(objects[i]);
}

TEST(the_object_used_longest_ago_goes_first_and_comes_back_whole)
{
    object_t *objects[4];
    for (size_t i = 0; i < 3; i++)
        objects[i] = shelved(i, 2 * MIB);
    object_release(object_open(store, objects[0], false, &fault));
    objects[3] = shelved(3, 2 * MIB);
    assert_false(is_in_memory(objects[1]));
    assert_int_equal(store_usage(store).disk.written, 2 * MIB);
    object_t *back = object_open(store, objects[1], false, &fault);
    assert_true(has_bytes(back->data, 1, 0, 2 * MIB));
    assert_int_equal(*(uint64_t *)back->meta, 1);
    object_release(back);
    release_all(objects, COUNT_OF(objects));
}

TEST(an_object_is_written_only_once)
{
    object_t *objects[] = {shelved(0, 5 * MIB), shelved(1, 5 * MIB)};
    for (size_t i = 0; i < 6; i++)
        object_release(object_open(store, objects[i % 2], false, &fault));
    assert_int_equal(store_usage(store).disk.written, 10 * MIB);
    assert_int_equal(store_usage(store).disk.read, 30 * MIB);
    release_all(objects, COUNT_OF(objects));
}

TEST(what_is_held_at_hand_stays_and_the_refusal_gives_the_figures)
{
    object_t *object = shelved(7, 5 * MIB), *range = object_peek(object, MIB, KIB);
    assert_null(object_new(store, 4 * MIB, false, NULL, 0, &fault));
    assert_contains(fault.text, "4 MiB requested, 5 MiB in use, limit 8 MiB");
    assert_true(has_bytes(range->data, 7, MIB, KIB));
    object_release(range);
    object_t *other = shelved(8, 4 * MIB);
    assert_non_null(other);
    object_release(other);
    object_release(object);
}

TEST(a_caller_that_cannot_wait_writes_nothing)
{
    object_t *object = shelved(0, 5 * MIB);
    assert_null(object_make(store, (object_spec_t){5 * MIB, .patience = PATIENCE_NONE}, &fault));
    assert_int_equal(store_usage(store).disk.written, 0);
    object_release(object);
}

TEST(a_chain_may_be_larger_than_the_budget_and_its_ranges_cross_links)
{
    object_t *parts[12];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = shelved(i, MIB + 3);
    object_t *chain = chain_of(parts, COUNT_OF(parts), &fault);
    release_all(parts, COUNT_OF(parts));
    assert_int_equal(((uint64_t *)chain->meta)[11], 11);
    assert_null(object_open(store, chain, false, &fault));
    object_t *range = chain_range(chain, MIB, 2 * KIB, &fault);
    object_release(chain);
    assert_int_equal(store_usage(store).disk.used + store_usage(store).host.used, 2 * (MIB + 3));
    uint8_t bytes[2 * KIB];
    assert_true(object_copy_out(store, range, 0, sizeof bytes, bytes, false, &fault));
    assert_true(has_bytes(bytes, 0, MIB, 3) && has_bytes(bytes + 3, 1, 0, sizeof bytes - 3));
    object_release(range);
}

TEST(a_small_range_does_not_keep_a_large_object_in_memory)
{
    object_t *large = shelved(1, 6 * MIB), *range = chain_range(large, 5, 64 * KIB, &fault);
    object_t *opened = object_open(store, range, false, &fault), *other = shelved(2, 4 * MIB);
    assert_non_null(other);
    assert_true(has_bytes(opened->data, 1, 5, 64 * KIB));
    release_all((object_t *[]){large, range, opened, other}, 4);
}

static void *let_go_once_awaited(void *object)
{
    while (!shelves_have_waiter(store->shelves, false))
        sched_yield();
    object_release(object);
    shelves_end_use(store->shelves);
    return NULL;
}

TEST(a_task_waits_for_memory_that_is_in_transit)
{
    pthread_t sender;
    shelves_begin_use(store->shelves);
    pthread_create(&sender, NULL, let_go_once_awaited,
                   object_new(store, 6 * MIB, false, NULL, 0, &fault));
    object_t *object = object_new(store, 6 * MIB, false, NULL, 0, &fault);
    pthread_join(sender, NULL);
    assert_non_null(object);
    object_release(object);
}

enum { N_COMMON = 48, N_THREADS = 4 };
static object_t *common[N_COMMON];

static bool read_some(uint64_t *seed)
{
    const size_t name = random_below(seed, N_COMMON), size = common[name]->size;
    const size_t offset = random_below(seed, size - 4 * KIB);
    uint8_t bytes[4 * KIB];
    if (random_below(seed, 2))
        return object_copy_out(store, common[name], offset, sizeof bytes, bytes, false, &fault) &&
               has_bytes(bytes, name, offset, sizeof bytes);
    object_t *opened = object_open(store, common[name], false, &fault);
    const bool ok = opened && has_bytes((char *)opened->data + offset, name, offset, 4 * KIB);
    object_release(opened);
    return ok;
}

static void *churn(void *seed)
{
    object_t *own[8] = {0};
    bool ok = true;
    for (size_t step = 0; ok && step < 1500; step++) {
        object_t **slot = &own[random_below(seed, COUNT_OF(own))];
        object_release(*slot);
        *slot = object_shelve(store, object_new(store, 2 * KIB + random_below(seed, 400 * KIB),
                                                false, NULL, 0, &fault));
        ok = *slot && read_some(seed);
    }
    release_all(own, COUNT_OF(own));
    return ok ? seed : NULL;
}

TEST(threads_that_spill_and_restore_at_once_all_see_the_right_bytes)
{
    uint64_t seeds[N_THREADS] = {1, 2, 3, 4}, seed = 5;
    for (size_t i = 0; i < N_COMMON; i++)
        common[i] = shelved(i, 8 * KIB + random_below(&seed, 500 * KIB));
    pthread_t threads[N_THREADS];
    for (size_t i = 0; i < N_THREADS; i++)
        pthread_create(&threads[i], NULL, churn, &seeds[i]);
    size_t n_right = 0;
    for (size_t i = 0; i < N_THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        n_right += result != NULL;
    }
    assert_int_equal(n_right, N_THREADS);
    assert_true(store_usage(store).disk.read > BUDGET);
    release_all(common, N_COMMON);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(the_object_used_longest_ago_goes_first_and_comes_back_whole),
        WITH_STORE(an_object_is_written_only_once),
        WITH_STORE(what_is_held_at_hand_stays_and_the_refusal_gives_the_figures),
        WITH_STORE(a_caller_that_cannot_wait_writes_nothing),
        WITH_STORE(a_chain_may_be_larger_than_the_budget_and_its_ranges_cross_links),
        WITH_STORE(a_small_range_does_not_keep_a_large_object_in_memory),
        WITH_STORE(a_task_waits_for_memory_that_is_in_transit),
        WITH_STORE(threads_that_spill_and_restore_at_once_all_see_the_right_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
