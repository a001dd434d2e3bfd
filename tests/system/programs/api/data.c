/* Objects of every size and memory, on their way between workers and the driver. */
#include "suite.h"

/* Around the limit for inline results, and around the staging chunk. */
static const uint64_t sizes[] = {0,       1,        255,     256,         KIB - 1,    KIB,
                                 KIB + 1, 64 * KIB, 4 * MIB, 4 * MIB + 1, 9 * MIB + 5};

typedef struct span {
    size_t offset, size;
} span_t;

static gdrt_status_t slice(gdrt_task_t *task)
{
    const span_t *span = gdrt_task_args(task);
    return gdrt_task_forward(task, 0, 0, span->offset, span->size);
}

static gdrt_status_t locate(gdrt_task_t *task)
{
    const void *address;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_DEVICE, &address, NULL));
    return gdrt_task_return(task, &address, sizeof address);
}

static void register_kinds(void)
{
    gdrt_register("slice", slice);
    gdrt_register("locate", locate);
}

static gdrt_future_t *submit_slice(uint32_t where, gdrt_future_t *whole, span_t span)
{
    return submit_one(rt, "slice", where, whole, &span, sizeof span);
}

static uintptr_t address_on_first_worker(gdrt_future_t *future)
{
    uintptr_t address;
    gdrt_future_t *located = keep(submit_one(rt, "locate", FIRST_WORKER, future, NULL, 0));
    assert_ok(gdrt_get(located, &address, sizeof address));
    return address;
}

static void assert_seen_everywhere(gdrt_future_t *future, pattern_t pattern)
{
    gdrt_future_t *near = submit_verify(rt, FIRST_WORKER, future, pattern);
    gdrt_future_t *far = submit_verify(rt, LAST_WORKER, future, pattern);
    assert_pattern(future, pattern);
    assert_ok(outcome(near));
    assert_ok(outcome(far));
}

static void check_outputs_in(gdrt_memory_t memory)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(i, sizes[i]);
        assert_seen_everywhere(keep(submit_make(rt, FIRST_WORKER, pattern, memory)), pattern);
    }
}

TEST(host_outputs_reach_a_local_task_a_peer_and_the_driver)
{
    check_outputs_in(GDRT_MEMORY_HOST);
}

TEST(device_outputs_are_seen_only_once_their_stream_has_filled_them)
{
    check_outputs_in(GDRT_MEMORY_DEVICE);
}

TEST(a_put_is_a_copy_that_workers_and_the_driver_can_read)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(i, sizes[i]);
        uint8_t *bytes = keep_memory(allocate(pattern.size, 1));
        pattern_fill(pattern, bytes);
        gdrt_future_t *put = keep(gdrt_put(rt, bytes, pattern.size));
        memset(bytes, 0, pattern.size);
        assert_seen_everywhere(put, pattern);
    }
}

TEST(a_put_outlives_its_future_while_a_task_needs_it)
{
    const pattern_t pattern = pattern_of(1, MIB);
    uint8_t *bytes = keep_memory(allocate(pattern.size, 1));
    pattern_fill(pattern, bytes);
    keep(submit_hold(rt, LAST_WORKER, "put-released"));
    gdrt_future_t *put = gdrt_put(rt, bytes, pattern.size);
    gdrt_future_t *copy = keep(submit_copy(rt, LAST_WORKER, put, GDRT_MEMORY_DEVICE));
    gdrt_release(put);
    flag_raise("put-released");
    assert_pattern(copy, pattern);
}

TEST(get_writes_the_result_and_nothing_beyond_it)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(i, sizes[i]);
        uint8_t *bytes = keep_memory(allocate(pattern.size + 2, 1));
        gdrt_future_t *made = keep(submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE));
        assert_ok(gdrt_get(made, bytes + 1, pattern.size));
        assert_int_equal(pattern_match(pattern, bytes + 1), pattern.size);
        assert_int_equal(bytes[0] | bytes[pattern.size + 1], 0);
    }
}

TEST(a_view_stays_valid_while_other_results_come_and_go)
{
    const pattern_t pattern = pattern_of(0, MIB);
    gdrt_future_t *made = keep(submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE));
    const void *view;
    size_t size;
    assert_ok(gdrt_view(made, &view, &size));
    for (uint64_t seed = 1; seed < 4; seed++) {
        gdrt_future_t *other = submit_make(rt, ANY_WORKER, pattern_of(seed, MIB), GDRT_MEMORY_HOST);
        assert_pattern(other, pattern_of(seed, MIB));
        gdrt_release(other);
        assert_pattern(made, pattern);
    }
    assert_int_equal(pattern_match(pattern, view), pattern.size);
}

/* Nothing waits in between, so only stream order keeps a kernel from reading too early. */
static void relay(uint64_t seed, uint64_t size)
{
    const pattern_t pattern = pattern_of(seed, size);
    gdrt_future_t *last = submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE);
    for (uint64_t hop = 0; hop < 12; hop++) {
        const uint32_t where = draw(seed, 2 * hop, gdrt_worker_count(rt) + 1);
        const bool on_host = draw(seed, 2 * hop + 1, 4) == 0;
        gdrt_future_t *next =
            submit_copy(rt, where, last, on_host ? GDRT_MEMORY_HOST : GDRT_MEMORY_DEVICE);
        gdrt_release(last);
        last = next;
    }
    assert_pattern(keep(last), pattern);
}

TEST(bytes_survive_a_relay_through_workers_and_memories)
{
    static const uint64_t relayed[] = {0, 8, KIB, KIB + 1, 300 * KIB, 4 * MIB + 1};
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        relay(i, relayed[i]);
}

TEST(one_object_serves_many_tasks_on_every_worker)
{
    enum { READERS = 20 };
    const pattern_t pattern = pattern_of(1, MIB / 2);
    for (EACH_MEMORY(memory)) {
        gdrt_future_t *readers[READERS], *made = submit_make(rt, FIRST_WORKER, pattern, memory);
        for (uint32_t i = 0; i < READERS; i++)
            readers[i] =
                submit_verify(rt, GDRT_ON_WORKER(i % gdrt_worker_count(rt)), made, pattern);
        gdrt_release(made);
        for (uint32_t i = 0; i < READERS; i++)
            assert_ok(outcome(readers[i]));
    }
}

TEST(a_device_output_stays_where_it_was_made)
{
    const pattern_t pattern = pattern_of(1, MIB);
    const gdrt_stats_t *before = collect_stats();
    gdrt_future_t *made = keep(submit_make(rt, LAST_WORKER, pattern, GDRT_MEMORY_DEVICE));
    assert_ok(outcome(submit_copy(rt, ANY_WORKER, made, GDRT_MEMORY_DEVICE)));
    const gdrt_stats_t *stats = collect_stats();
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        const gdrt_worker_stats_t *worker = stats->workers[i], *earlier = before->workers[i];
        const uint64_t held = i == stats->n_workers - 1 ? 2 * pattern.size : 0;
        const bool has_gpu = strcmp(worker->device, "cuda") == 0;
        assert_int_equal(worker->device_used_bytes - earlier->device_used_bytes,
                         has_gpu ? held : 0);
        assert_int_equal(worker->host_used_bytes - earlier->host_used_bytes, has_gpu ? 0 : held);
        assert_true(worker->host_peak_bytes + worker->device_peak_bytes >= held);
        assert_int_equal(worker->staged_bytes, 0);
        assert_int_equal(worker->n_links, 0);
    }
}

TEST(forwarded_slices_have_the_right_bytes)
{
    enum { WHOLE = 5 * MIB };
    static const span_t spans[] = {{0, WHOLE},   {0, 0},         {WHOLE, 0},       {3, 5},
                                   {1, KIB + 1}, {WHOLE - 1, 1}, {7, 4 * MIB + 11}};
    const pattern_t pattern = pattern_of(1, WHOLE);
    for (EACH_MEMORY(memory)) {
        gdrt_future_t *whole = keep(submit_make(rt, FIRST_WORKER, pattern, memory));
        for (size_t i = 0; i < COUNT_OF(spans); i++)
            assert_seen_everywhere(
                keep(submit_slice(i % 2 ? LAST_WORKER : FIRST_WORKER, whole, spans[i])),
                pattern_slice(pattern, spans[i].offset, spans[i].size));
    }
}

TEST(a_slice_is_no_copy_and_outlives_its_source)
{
    const pattern_t pattern = pattern_of(1, MIB);
    gdrt_future_t *whole = submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_DEVICE);
    const uintptr_t start = address_on_first_worker(whole);
    gdrt_future_t *outer = submit_slice(FIRST_WORKER, whole, (span_t){4 * KIB, 100 * KIB});
    gdrt_future_t *inner = keep(submit_slice(FIRST_WORKER, outer, (span_t){KIB, 50 * KIB}));
    gdrt_release(whole);
    gdrt_release(outer);
    assert_int_equal(address_on_first_worker(inner), start + 5 * KIB);
    /* This would overwrite the slice if its memory had gone back to the pool. */
    assert_ok(outcome(submit_make(rt, FIRST_WORKER, pattern_of(2, MIB), GDRT_MEMORY_DEVICE)));
    assert_seen_everywhere(inner, pattern_slice(pattern, 5 * KIB, 50 * KIB));
}

TEST(a_busy_worker_still_serves_its_objects)
{
    const pattern_t pattern = pattern_of(1, 9 * MIB);
    gdrt_future_t *made = keep(submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_DEVICE));
    assert_ok(gdrt_wait(made, PATIENCE_SECONDS));
    gdrt_future_t *held = submit_hold(rt, FIRST_WORKER, "served");
    assert_true(await_holding("served"));
    assert_pattern(made, pattern);
    if (gdrt_worker_count(rt) > 1)
        assert_ok(outcome(submit_verify(rt, LAST_WORKER, made, pattern)));
    flag_raise("served");
    assert_ok(outcome(held));
}

static const struct CMUnitTest tests[] = {
    ENTRY(host_outputs_reach_a_local_task_a_peer_and_the_driver),
    ENTRY(device_outputs_are_seen_only_once_their_stream_has_filled_them),
    ENTRY(a_put_is_a_copy_that_workers_and_the_driver_can_read),
    ENTRY(a_put_outlives_its_future_while_a_task_needs_it),
    ENTRY(get_writes_the_result_and_nothing_beyond_it),
    ENTRY(a_view_stays_valid_while_other_results_come_and_go),
    ENTRY(bytes_survive_a_relay_through_workers_and_memories),
    ENTRY(one_object_serves_many_tasks_on_every_worker),
    ENTRY(a_device_output_stays_where_it_was_made),
    ENTRY(forwarded_slices_have_the_right_bytes),
    ENTRY(a_slice_is_no_copy_and_outlives_its_source),
    ENTRY(a_busy_worker_still_serves_its_objects),
};

const suite_t data_suite = {"data", tests, COUNT_OF(tests), register_kinds};
