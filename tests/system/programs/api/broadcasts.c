/* Data that many tasks read: broadcasts, and large puts and outputs, which a node's workers share.
 */
#include "holds.h"

/* Around the limit for inline data, and the size from which puts and outputs are shared. */
static const uint64_t sizes[] = {0, 1, KIB, KIB + 1, 100 * KIB + 3, MIB, 5 * MIB + 1};

static gdrt_status_t forward_all_but_the_ends(gdrt_task_t *task)
{
    const void *bytes;
    size_t size;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &bytes, &size));
    return gdrt_task_forward(task, 0, 0, 1, size - 2);
}

static void register_kinds(void)
{
    gdrt_register("forward_all_but_the_ends", forward_all_but_the_ends);
}

/* Not kept. */
static gdrt_future_t *broadcast(pattern_t pattern)
{
    uint8_t *bytes = bytes_of(pattern);
    gdrt_future_t *future = gdrt_broadcast(rt, bytes, pattern.size);
    memset(bytes, 0, pattern.size);
    return future;
}

static gdrt_future_t *verify_everywhere(gdrt_future_t *input, pattern_t pattern)
{
    return gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "verify", .args = &pattern,
                                                   .args_size = sizeof pattern, .inputs = &input,
                                                   .n_inputs = 1));
}

static uint64_t bytes_received(void)
{
    const gdrt_stats_t *stats = collect_stats();
    uint64_t bytes = 0;
    for (uint32_t worker = 0; worker < stats->n_workers; worker++)
        for (uint32_t i = 0; i < stats->workers[worker]->n_links; i++)
            bytes += stats->workers[worker]->links[i]->bytes;
    return bytes;
}

TEST(a_broadcast_of_any_size_is_a_copy_that_every_worker_and_the_driver_can_read)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(i, sizes[i]);
        gdrt_future_t *shared = keep(broadcast(pattern));
        assert_ok(outcome(verify_everywhere(shared, pattern)));
        assert_pattern(shared, pattern);
    }
    assert_pattern(keep(gdrt_broadcast(rt, NULL, 0)), pattern_of(0, 0));
}

TEST(a_broadcast_can_be_read_in_device_memory)
{
    for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] < MIB; i++) {
        const pattern_t pattern = pattern_of(i, sizes[i]);
        gdrt_future_t *shared = keep(broadcast(pattern)),
                      **copies = new_futures(2 * gdrt_worker_count(rt));
        for (uint32_t j = 0; j < 2 * gdrt_worker_count(rt); j++)
            copies[j] = submit_copy(rt, GDRT_ON_WORKER(j / 2), shared, GDRT_MEMORY_DEVICE);
        for (uint32_t j = 0; j < 2 * gdrt_worker_count(rt); j++)
            assert_pattern(copies[j], pattern);
    }
}

TEST(a_forwarded_slice_outlives_its_broadcast)
{
    const pattern_t pattern = pattern_of(1, MIB), inner = pattern_slice(pattern, 1, MIB - 2);
    gdrt_future_t *shared = broadcast(pattern), **slices = new_futures(gdrt_worker_count(rt));
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++)
        slices[i] = submit_one(rt, "forward_all_but_the_ends", GDRT_ON_WORKER(i), shared, NULL, 0);
    gdrt_release(shared);
    assert_ok(gdrt_wait_all(slices, gdrt_worker_count(rt), PATIENCE_SECONDS));
    const pattern_t other = pattern_of(2, MIB); /* which could take the first one's place */
    assert_ok(outcome(verify_everywhere(keep(broadcast(other)), other)));
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++)
        assert_pattern(slices[i], inner);
    assert_ok(outcome(verify_everywhere(slices[gdrt_worker_count(rt) - 1], inner)));
}

TEST(a_broadcast_outlives_its_future_while_a_task_needs_it)
{
    const pattern_t pattern = pattern_of(1, MIB);
    hold_worker(LAST_WORKER);
    gdrt_future_t *shared = broadcast(pattern), *verified = verify_everywhere(shared, pattern);
    gdrt_release(shared);
    settle();
    end_holds();
    assert_ok(outcome(verified));
}

TEST(a_broadcast_may_be_released_while_it_travels)
{
    const pattern_t pattern = pattern_of(1, 2 * MIB);
    const uint8_t *bytes = bytes_of(pattern);
    for (uint64_t i = 0; i < 20; i++) {
        gdrt_future_t *shared = gdrt_broadcast(rt, bytes, pattern.size >> i % 10);
        if (i % 3)
            assert_ok(outcome(submit_identify(rt, ANY_WORKER)));
        gdrt_release(shared);
    }
    assert_ok(outcome(verify_everywhere(keep(broadcast(pattern)), pattern)));
}

TEST(many_broadcasts_at_once_stay_apart)
{
    gdrt_future_t **verified = new_futures(40);
    for (uint64_t i = 0; i < 40; i++) {
        const pattern_t pattern = pattern_of(i, 10 * KIB);
        verified[i] = verify_everywhere(keep(broadcast(pattern)), pattern);
    }
    assert_ok(gdrt_wait_all(verified, 40, PATIENCE_SECONDS));
}

/* The readers are all known before the first can start. */
static void assert_one_copy_for_each_node(gdrt_future_t *shared, uint64_t size)
{
    const uint64_t seed = 0, count = 60 * (uint64_t)gdrt_worker_count(rt);
    gdrt_future_t **readers = new_futures(count);
    for (uint64_t i = 0; i < count; i++)
        readers[i] = submit_one(rt, "blend", GDRT_ON_WORKER(i % gdrt_worker_count(rt)), shared,
                                &seed, sizeof seed);
    settle();
    end_holds();
    for (uint64_t i = 0; i < count; i++)
        assert_int_equal(value_of(readers[i]), value_of(readers[0]));
    assert_true(bytes_received() <= gdrt_node_count(rt) * size);
    assert_true(bytes_in_use() < gdrt_node_count(rt) * size + size / 2);
}

TEST(a_node_gets_one_copy_of_a_broadcast)
{
    bytes_received();
    hold_worker(FIRST_WORKER);
    assert_one_copy_for_each_node(keep(broadcast(pattern_of(1, 2 * MIB))), 2 * MIB);
}

TEST(a_node_gets_one_copy_of_a_large_put)
{
    bytes_received();
    hold_worker(FIRST_WORKER);
    assert_one_copy_for_each_node(keep(gdrt_put(rt, bytes_of(pattern_of(1, 2 * MIB)), 2 * MIB)),
                                  2 * MIB);
}

TEST(a_node_gets_one_copy_of_a_large_output_that_many_tasks_read)
{
    bytes_received();
    hold_worker(FIRST_WORKER);
    assert_one_copy_for_each_node(
        keep(submit_make(rt, FIRST_WORKER, pattern_of(1, 2 * MIB), GDRT_MEMORY_HOST)), 2 * MIB);
}

TEST(a_large_output_of_either_memory_reaches_every_worker_whole)
{
    for (EACH_MEMORY(memory)) {
        const pattern_t pattern = pattern_of(memory, MIB + 1);
        gdrt_future_t *made = submit_make(rt, LAST_WORKER, pattern, memory),
                      **verified = new_futures(4);
        for (size_t i = 0; i < 4; i++)
            verified[i] = verify_everywhere(made, pattern);
        gdrt_release(made);
        assert_ok(gdrt_wait_all(verified, 4, PATIENCE_SECONDS));
    }
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_broadcast_of_any_size_is_a_copy_that_every_worker_and_the_driver_can_read),
    ENTRY(a_broadcast_can_be_read_in_device_memory),
    ENTRY(a_forwarded_slice_outlives_its_broadcast),
    ENTRY(a_broadcast_outlives_its_future_while_a_task_needs_it),
    ENTRY(a_broadcast_may_be_released_while_it_travels),
    ENTRY(many_broadcasts_at_once_stay_apart),
    ENTRY(a_node_gets_one_copy_of_a_broadcast),
    ENTRY(a_node_gets_one_copy_of_a_large_put),
    ENTRY(a_node_gets_one_copy_of_a_large_output_that_many_tasks_read),
    ENTRY(a_large_output_of_either_memory_reaches_every_worker_whole),
};

const suite_t broadcast_suite = {"broadcasts", tests, COUNT_OF(tests), register_kinds};
