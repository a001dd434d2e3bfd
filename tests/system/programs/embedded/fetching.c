/* gdrt_get_into. One rank, hybrid or a client, runs these. */
#include "gpu.h"

enum { SIZE = 24 * KIB };

static gdrt_status_t get_into(gdrt_future_t *future, buffer_t buffer, void *stream)
{
    return gdrt_get_into(future, buffer.bytes, buffer.size, buffer.memory, stream);
}

static void assert_arrives(gdrt_future_t *future, pattern_t pattern, gdrt_memory_t memory)
{
    const buffer_t buffer = buffer_new(pattern_of(0, pattern.size), memory);
    assert_ok(get_into(future, buffer, NULL));
    assert_true(buffer_holds(buffer, pattern));
    buffer_free(buffer);
}

static gdrt_status_t fetch_from_a_child(gdrt_task_t *task)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    gdrt_t *own = gdrt_task_runtime(task);
    gdrt_future_t *child = submit_make(own, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE);
    for (EACH_OWN_MEMORY(memory))
        assert_arrives(child, pattern, memory);
    gdrt_release(child);
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("fetch_from_a_child", fetch_from_a_child);
}

/* The first buffer has been freed by the second fetch, so the future cannot have kept it. */
static void check_every_pairing(uint32_t where, pattern_t pattern)
{
    for (EACH_OWN_MEMORY(from)) {
        for (EACH_OWN_MEMORY(to)) {
            gdrt_future_t *result = submit_make(rt, where, pattern, from);
            assert_arrives(result, pattern, to);
            assert_arrives(result, pattern, has_gpu() && !to);
            assert_pattern(result, pattern);
            gdrt_release(result);
        }
    }
}

TEST(a_result_of_any_size_and_place_arrives_in_either_memory)
{
    const uint64_t sizes[] = {0, 1, KIB, KIB + 1, 100 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        check_every_pairing(here(), pattern_of(i + 1, sizes[i]));
        check_every_pairing(elsewhere(), pattern_of(i + 1, sizes[i]));
    }
}

TEST(a_result_of_several_chunks_arrives_whole)
{
    const pattern_t pattern = pattern_of(1, 4 * MIB + 3);
    assert_arrives(keep(submit_make(rt, elsewhere(), pattern, GDRT_MEMORY_HOST)), pattern,
                   has_gpu());
}

TEST(the_callers_own_data_and_joined_results_arrive_too)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    const uint32_t n_workers = gdrt_worker_count(rt);
    const buffer_t own = buffer_new(pattern, has_gpu());
    gdrt_future_t *published = publish(own, NULL);
    gdrt_future_t *each = keep(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "identify")));
    for (EACH_OWN_MEMORY(memory)) {
        assert_arrives(keep(gdrt_put(rt, bytes_of(pattern), SIZE)), pattern, memory);
        assert_arrives(keep(gdrt_broadcast(rt, bytes_of(pattern), SIZE)), pattern, memory);
        assert_arrives(published, pattern, memory);
    }
    assert_finishes(gdrt_withdraw(published));
    buffer_free(own);
    identity_t *identities = keep_memory(allocate(n_workers, sizeof *identities));
    assert_ok(
        gdrt_get_into(each, identities, n_workers * sizeof *identities, GDRT_MEMORY_HOST, NULL));
    assert_int_equal(identities[n_workers - 1].worker, n_workers - 1);
}

TEST(a_result_can_replace_the_published_buffer_that_it_was_made_from)
{
    const pattern_t pattern = pattern_of(1, SIZE), replacement = pattern_of(2, SIZE);
    for (EACH_OWN_MEMORY(memory)) {
        for (EACH_WORKER(where)) {
            const buffer_t buffer = buffer_new(pattern, memory);
            gdrt_future_t *published = publish(buffer, NULL);
            gdrt_future_t *copy = keep(submit_copy(rt, where, published, GDRT_MEMORY_DEVICE));
            gdrt_future_t *next = keep(submit_make(rt, where, replacement, GDRT_MEMORY_DEVICE));
            assert_ok(get_into(copy, buffer, NULL));
            assert_true(buffer_holds(buffer, pattern));
            assert_ok(get_into(next, buffer, NULL));
            assert_true(buffer_holds(buffer, replacement));
            assert_pattern(copy, pattern);
            assert_finishes(gdrt_withdraw(published));
            buffer_free(buffer);
        }
    }
}

/* A write that the fetch had not waited for would land on top of the result. */
static void check_stream_order(gdrt_memory_t memory, uint32_t where, pattern_t pattern,
                               void *stream)
{
    const buffer_t buffer = buffer_new(pattern_of(0, pattern.size), memory);
    stream_write(stream, buffer, pattern_of(9, pattern.size));
    assert_ok(get_into(keep(submit_make(rt, where, pattern, GDRT_MEMORY_HOST)), buffer, stream));
    stream_free(stream);
    assert_true(buffer_holds(buffer, pattern));
    buffer_free(buffer);
}

TEST(a_result_is_written_after_the_work_on_the_stream)
{
    SKIP_IF(!has_gpu(), "there are no streams");
    for (uint64_t size = 8; size <= SIZE; size += SIZE - 8) {
        for (EACH_WORKER(where)) {
            for (EACH_MEMORY(memory))
                check_stream_order(memory, where, pattern_of(1, size), stream_new());
            check_stream_order(GDRT_MEMORY_DEVICE, where, pattern_of(1, size), NULL);
        }
    }
}

TEST(a_task_can_fetch_into_memory_of_its_own)
{
    check_in_tasks("fetch_from_a_child");
}

TEST(a_failed_task_or_a_wrong_size_leaves_the_buffer_alone)
{
    const pattern_t old = pattern_of(0, SIZE);
    for (EACH_OWN_MEMORY(memory)) {
        const buffer_t buffer = buffer_new(old, memory);
        assert_fails(get_into(keep(submit_fail(rt, elsewhere(), "on purpose")), buffer, NULL),
                     GDRT_ERR_TASK, "on purpose");
        for (uint64_t size = SIZE - 1; size <= SIZE + 1; size += 2) {
            gdrt_future_t *misfit = keep(submit_make(rt, elsewhere(), pattern_of(1, size), memory));
            assert_fails(get_into(misfit, buffer, NULL), GDRT_ERR_INVALID, "bytes");
        }
        assert_true(buffer_holds(buffer, old));
        buffer_free(buffer);
    }
}

TEST(bad_arguments_and_mislabelled_memory_are_refused)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    uint8_t *on_host = bytes_of(pattern_of(0, SIZE));
    gdrt_future_t *result = keep(submit_make(rt, elsewhere(), pattern, GDRT_MEMORY_DEVICE));
    assert_int_equal(gdrt_get_into(NULL, on_host, SIZE, GDRT_MEMORY_HOST, NULL), GDRT_ERR_INVALID);
    assert_int_equal(gdrt_get_into(result, NULL, SIZE, GDRT_MEMORY_HOST, NULL), GDRT_ERR_INVALID);
    assert_int_equal(gdrt_get_into(result, on_host, SIZE, GDRT_MEMORY_DEVICE + 1, NULL),
                     GDRT_ERR_INVALID);
    assert_fails(gdrt_get_into(result, on_host, SIZE, GDRT_MEMORY_DEVICE, NULL), GDRT_ERR_INVALID,
                 "GDRT_MEMORY_DEVICE");
    if (has_gpu()) {
        void *on_gpu = memory_new(SIZE, GDRT_MEMORY_DEVICE);
        assert_fails(gdrt_get_into(result, on_gpu, SIZE, GDRT_MEMORY_HOST, NULL), GDRT_ERR_INVALID,
                     "GDRT_MEMORY_HOST");
        memory_free(on_gpu, GDRT_MEMORY_DEVICE);
    }
    assert_arrives(result, pattern, GDRT_MEMORY_HOST);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_result_of_any_size_and_place_arrives_in_either_memory),
    ENTRY(a_result_of_several_chunks_arrives_whole),
    ENTRY(the_callers_own_data_and_joined_results_arrive_too),
    ENTRY(a_result_can_replace_the_published_buffer_that_it_was_made_from),
    ENTRY(a_result_is_written_after_the_work_on_the_stream),
    ENTRY(a_task_can_fetch_into_memory_of_its_own),
    ENTRY(a_failed_task_or_a_wrong_size_leaves_the_buffer_alone),
    ENTRY(bad_arguments_and_mislabelled_memory_are_refused),
};

const suite_t fetching_suite = {"fetching", tests, COUNT_OF(tests), register_kinds};
