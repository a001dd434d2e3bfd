/* When a published buffer is the caller's again. One rank, hybrid or a client, runs these. */
#include "gpu.h"

#include "api/holds.h"

#include <pthread.h>

enum { SIZE = 24 * KIB, READERS_PER_WORKER = 3 };

static gdrt_status_t forward_all(gdrt_task_t *task)
{
    return gdrt_task_forward(task, 0, 0, 0, *(const uint64_t *)gdrt_task_args(task));
}

/* On a GPU it is the stream that lingers, and on the host the function. */
static gdrt_status_t linger(gdrt_task_t *task)
{
    const char *resume = gdrt_task_args(task);
    const void *from;
    void *to;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_DEVICE, &from, NULL));
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, SIZE, &to));
    stall_stream(task, resume);
    flag_raise(flag("lingering", 0));
    REQUIRE(task, gdrt_task_stream(task) || flag_await(resume));
    copy_memory(task, to, from, SIZE, GDRT_MEMORY_DEVICE);
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("forward_all", forward_all);
    gdrt_register("linger", linger);
}

static gdrt_future_t *submit_gated(gdrt_future_t *input, gdrt_future_t *gate, pattern_t pattern)
{
    return submit_kept(GDRT_TASK_DESC(.kind = "verify", .args = &pattern,
                                      .args_size = sizeof pattern,
                                      .inputs = (gdrt_future_t *[]){input, gate}, .n_inputs = 2));
}

TEST(a_buffer_comes_back_only_when_its_readers_have_ended)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    for (EACH_OWN_MEMORY(memory)) {
        const buffer_t buffer = buffer_new(pattern, memory);
        gdrt_future_t *gate = hold_worker(elsewhere()), *published = publish(buffer, NULL);
        gdrt_future_t *readers[] = {submit_gated(published, gate, pattern),
                                    keep(submit_verify(rt, elsewhere(), published, pattern))};
        gdrt_future_t *returned = gdrt_withdraw(published);
        assert_int_equal(gdrt_wait(returned, A_MOMENT), GDRT_ERR_TIMEOUT);
        end_holds();
        assert_finishes(returned);
        buffer_write(buffer, pattern_of(2, SIZE));
        buffer_free(buffer);
        assert_ok(gdrt_wait_all(readers, COUNT_OF(readers), PATIENCE_SECONDS));
    }
}

TEST(another_reference_keeps_a_buffer_lent_and_readable)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    const buffer_t buffer = buffer_new(pattern, has_gpu());
    gdrt_future_t *published = publish(buffer, NULL);
    gdrt_future_t *first = gdrt_withdraw(gdrt_retain(published));
    gdrt_future_t *second = gdrt_withdraw(gdrt_retain(published));
    assert_finishes(submit_verify(rt, elsewhere(), published, pattern));
    assert_int_equal(gdrt_wait(first, A_MOMENT), GDRT_ERR_TIMEOUT);
    gdrt_release(published);
    assert_finishes(first);
    assert_finishes(second);
    buffer_free(buffer);
}

static void overwrite_after_reading(buffer_t buffer, pattern_t pattern)
{
    const size_t count = READERS_PER_WORKER * gdrt_worker_count(rt);
    gdrt_future_t **results = new_futures(count);
    buffer_write(buffer, pattern);
    gdrt_future_t *published = publish(buffer, NULL);
    for (size_t i = 0; i < count; i++) {
        const uint32_t where = GDRT_ON_WORKER(i / READERS_PER_WORKER);
        results[i] = i % READERS_PER_WORKER
                         ? submit_one(rt, "forward_all", where, published, &pattern.size,
                                      sizeof pattern.size)
                         : submit_copy(rt, where, published, pattern.size <= SIZE);
    }
    assert_finishes(gdrt_withdraw(published));
    buffer_write(buffer, pattern_of(0, pattern.size));
    for (size_t i = 0; i < count; i++)
        assert_pattern(results[i], pattern);
}

/* The second round would show a copy that some worker has kept of the first. */
TEST(overwriting_a_widely_read_buffer_changes_no_result_even_a_forwarded_one)
{
    const uint64_t sizes[] = {8, SIZE, MIB + 1};
    for (EACH_OWN_MEMORY(memory)) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            const buffer_t buffer = buffer_new(pattern_of(0, sizes[i]), memory);
            overwrite_after_reading(buffer, pattern_of(1, sizes[i]));
            overwrite_after_reading(buffer, pattern_of(2, sizes[i]));
            buffer_free(buffer);
        }
    }
}

TEST(a_reader_that_is_cancelled_or_fails_lets_go)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    for (EACH_OWN_MEMORY(memory)) {
        const buffer_t buffer = buffer_new(pattern, memory);
        gdrt_future_t *gate = hold_worker(elsewhere()), *published = publish(buffer, NULL);
        gdrt_future_t *doomed = keep(submit_fail(rt, ANY_WORKER, "on purpose"));
        assert_ok(gdrt_cancel(submit_gated(published, gate, pattern)));
        assert_ok(gdrt_cancel(keep(submit_verify(rt, elsewhere(), published, pattern))));
        submit_gated(published, doomed, pattern);
        assert_finishes(gdrt_withdraw(published));
        buffer_free(buffer);
        end_holds();
    }
}

static void *cancel_when_it_lingers(void *argument)
{
    gdrt_future_t **futures = argument, *reader = futures[0], *returned = futures[1];
    assert_true(flag_await(flag("lingering", 0)));
    assert_ok(gdrt_cancel(reader));
    assert_int_equal(gdrt_wait(returned, A_MOMENT), GDRT_ERR_TIMEOUT);
    flag_raise(flag("resume", 0));
    return NULL;
}

TEST(a_cancelled_reader_on_the_same_rank_keeps_the_buffer_while_it_runs)
{
    SKIP_IF(here() == ANY_WORKER, "a client runs no task");
    const char *resume = flag("resume", 0);
    const buffer_t buffer = buffer_new(pattern_of(1, SIZE), has_gpu());
    gdrt_future_t *published = publish(buffer, NULL), *futures[2];
    futures[0] = keep(submit_one(rt, "linger", here(), published, resume, strlen(resume) + 1));
    futures[1] = gdrt_withdraw(published);
    pthread_t canceller;
    assert_int_equal(pthread_create(&canceller, NULL, cancel_when_it_lingers, futures), 0);
    assert_ok(gdrt_wait(futures[1], PATIENCE_SECONDS));
    assert_true(flag_is_up(resume));
    pthread_join(canceller, NULL);
    gdrt_release(futures[1]);
    buffer_free(buffer);
}

/* The buffer is freed at once, so a transfer that was still reading it would be caught. */
TEST(cancelling_readers_at_any_moment_leaves_no_transfer_behind)
{
    const pattern_t pattern = pattern_of(1, 256 * KIB);
    for (uint32_t round = 0; round < rounds(10); round++) {
        const buffer_t buffer = buffer_new(pattern, has_gpu() && round % 2);
        gdrt_future_t *published = publish(buffer, NULL);
        gdrt_future_t *reader = keep(submit_verify(rt, elsewhere(), published, pattern));
        gdrt_wait(reader, 1e-6 * (double)draw(1, round, 500));
        assert_ok(gdrt_cancel(reader));
        assert_finishes(gdrt_withdraw(published));
        buffer_free(buffer);
        const gdrt_status_t status = gdrt_wait(reader, PATIENCE_SECONDS);
        assert_true(status == GDRT_OK || status == GDRT_ERR_CANCELLED);
    }
}

TEST(a_withdrawal_is_empty_and_is_no_input)
{
    const uint8_t *bytes = bytes_of(pattern_of(1, SIZE));
    gdrt_future_t *returned =
        keep(gdrt_withdraw(gdrt_publish(rt, bytes, SIZE, GDRT_MEMORY_HOST, NULL)));
    assert_pattern(returned, pattern_of(0, 0));
    assert_fails(outcome(submit_copy(rt, ANY_WORKER, returned, GDRT_MEMORY_HOST)), GDRT_ERR_INVALID,
                 "gdrt_withdraw");
}

TEST(only_a_published_buffer_can_be_withdrawn)
{
    assert_int_equal(outcome(gdrt_withdraw(NULL)), GDRT_ERR_INVALID);
    assert_fails(outcome(gdrt_withdraw(gdrt_put(rt, "put", 3))), GDRT_ERR_INVALID, "gdrt_publish");
    assert_fails(outcome(gdrt_withdraw(submit_identify(rt, ANY_WORKER))), GDRT_ERR_INVALID,
                 "gdrt_publish");
    assert_fails(outcome(gdrt_withdraw(gdrt_publish(rt, NULL, 1, GDRT_MEMORY_HOST, NULL))),
                 GDRT_ERR_INVALID, "NULL");
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_buffer_comes_back_only_when_its_readers_have_ended),
    ENTRY(another_reference_keeps_a_buffer_lent_and_readable),
    ENTRY(overwriting_a_widely_read_buffer_changes_no_result_even_a_forwarded_one),
    ENTRY(a_reader_that_is_cancelled_or_fails_lets_go),
    ENTRY(a_cancelled_reader_on_the_same_rank_keeps_the_buffer_while_it_runs),
    ENTRY(cancelling_readers_at_any_moment_leaves_no_transfer_behind),
    ENTRY(a_withdrawal_is_empty_and_is_no_input),
    ENTRY(only_a_published_buffer_can_be_withdrawn),
};

const suite_t withdrawal_suite = {"withdrawals", tests, COUNT_OF(tests), register_kinds};
