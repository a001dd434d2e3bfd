/* Taking futures in the order in which they end. */
#include "blends.h"
#include "holds.h"

#include <math.h>

static gdrt_queue_t *new_queue(void)
{
    gdrt_queue_t *queue = gdrt_queue_new(rt);
    assert_non_null(queue);
    return queue;
}

/* Kept. */
static gdrt_future_t *take(gdrt_queue_t *queue, uint64_t *tag)
{
    gdrt_future_t *future;
    assert_ok(gdrt_queue_next(queue, PATIENCE_SECONDS, &future, tag));
    return keep(future);
}

static void assert_empty_and_free(gdrt_queue_t *queue)
{
    gdrt_future_t *future = keep(gdrt_put(rt, "x", 1));
    assert_ok(gdrt_queue_next(queue, GDRT_FOREVER, &future, NULL));
    assert_null(future);
    gdrt_queue_free(queue);
}

TEST(each_future_comes_back_once_with_its_tag_and_outcome)
{
    enum { COUNT = 2000 };
    bool seen[COUNT] = {0};
    gdrt_queue_t *queue = new_queue();
    for (uint64_t i = 0; i < COUNT; i++)
        assert_ok(gdrt_queue_add(
            queue, submit_flaky(rt, ANY_WORKER, (flaky_t){i, i % 9 == 0}, 0, NULL), ~i));
    for (size_t taken = 0; taken < COUNT; taken++) {
        uint64_t tag;
        gdrt_future_t *future = take(queue, &tag);
        const uint64_t i = ~tag;
        assert_true(i < COUNT && !seen[i]);
        seen[i] = true;
        assert_int_equal(gdrt_wait(future, 0), i % 9 ? GDRT_OK : GDRT_ERR_TASK);
        if (i % 9)
            assert_int_equal(value_of(future), blend_of(i));
    }
    assert_empty_and_free(queue);
}

TEST(futures_come_in_the_order_of_their_ends_and_not_of_their_adding)
{
    gdrt_future_t *links[50], *last = hold_worker(FIRST_WORKER);
    for (uint64_t i = 0; i < COUNT_OF(links); i++)
        last = links[i] = submit_blend(rt, GDRT_ON_WORKER(i / 5 % gdrt_worker_count(rt)), i, last);
    gdrt_queue_t *queue = new_queue();
    for (uint64_t i = COUNT_OF(links); i-- > 0;)
        assert_ok(gdrt_queue_add(queue, links[i], i));
    end_holds();
    for (uint64_t i = 0, tag; i < COUNT_OF(links); i++) {
        assert_ptr_equal(take(queue, &tag), links[i]);
        assert_int_equal(tag, i);
    }
    assert_empty_and_free(queue);
}

TEST(a_timeout_gives_no_future_and_loses_none)
{
    gdrt_queue_t *queue = new_queue();
    gdrt_future_t *gate = hold_worker(FIRST_WORKER);
    assert_ok(gdrt_queue_add(queue, submit_blend(rt, ANY_WORKER, 1, gate), 0));
    const double timeouts[] = {0, NAN, 0.02}, start = seconds_now();
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        gdrt_future_t *future = gate;
        assert_int_equal(gdrt_queue_next(queue, timeouts[i], &future, NULL), GDRT_ERR_TIMEOUT);
        assert_null(future);
    }
    assert_true(seconds_now() - start >= 0.02);
    end_holds();
    assert_int_equal(value_of(take(queue, NULL)), blend_of(1));
    assert_empty_and_free(queue);
}

TEST(futures_that_have_ended_pass_one_that_has_not)
{
    gdrt_future_t *ended[] = {submit_blend(rt, ANY_WORKER, 1, NULL), gdrt_put(rt, "x", 1),
                              gdrt_call(rt, "no_such_kind", NULL, 0),
                              gdrt_call(NULL, "blend", NULL, 0)};
    assert_int_equal(gdrt_wait_all(ended, COUNT_OF(ended), PATIENCE_SECONDS), GDRT_ERR_INVALID);
    gdrt_queue_t *queue = new_queue();
    assert_ok(gdrt_queue_add(queue, submit_blend(rt, ANY_WORKER, 2, hold_worker(FIRST_WORKER)), 9));
    for (uint64_t i = 0, tag; i < COUNT_OF(ended); i++) {
        assert_ok(gdrt_queue_add(queue, ended[i], i));
        assert_ptr_equal(take(queue, &tag), ended[i]);
        assert_int_equal(tag, i);
    }
    gdrt_queue_free(queue);
}

TEST(a_window_of_tasks_is_refilled_as_they_end)
{
    enum { WINDOW = 8, TOTAL = 500 };
    gdrt_queue_t *queue = new_queue();
    for (uint64_t step = 0, tag; step < TOTAL + WINDOW; step++) {
        if (step >= WINDOW) {
            const uint64_t value = value_of(take(queue, &tag));
            assert_int_equal(value, blend_of(tag));
        }
        if (step < TOTAL)
            assert_ok(gdrt_queue_add(queue, submit_blend(rt, ANY_WORKER, step, NULL), step));
    }
    assert_empty_and_free(queue);
}

TEST(a_future_may_move_from_one_queue_to_another)
{
    gdrt_queue_t *first = new_queue(), *second = new_queue();
    gdrt_future_t *future;
    assert_ok(gdrt_queue_add(first, submit_blend(rt, ANY_WORKER, 1, NULL), 1));
    assert_ok(gdrt_queue_next(first, PATIENCE_SECONDS, &future, NULL));
    assert_ok(gdrt_queue_add(second, future, 2));
    assert_empty_and_free(first);
    uint64_t tag;
    assert_int_equal(value_of(take(second, &tag)), blend_of(1));
    assert_int_equal(tag, 2);
    assert_empty_and_free(second);
}

TEST(the_failed_outputs_of_one_call_are_queued_one_by_one)
{
    gdrt_future_t *outputs[3];
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "no_such_kind", .n_outputs = 3), outputs);
    gdrt_queue_t *queue = new_queue();
    for (uint64_t i = 0; i < 3; i++)
        assert_ok(gdrt_queue_add(queue, outputs[i], 1U << i));
    uint64_t tags = 0;
    for (uint64_t i = 0, tag; i < 3; i++) {
        assert_fails(gdrt_wait(take(queue, &tag), 0), GDRT_ERR_INVALID, "no_such_kind");
        tags |= tag;
    }
    assert_int_equal(tags, 7);
    assert_empty_and_free(queue);
}

TEST(freeing_a_queue_releases_its_futures_and_cancels_nothing)
{
    gdrt_queue_t *queue = new_queue();
    gdrt_future_t *made = submit_make(rt, ANY_WORKER, pattern_of(1, 100 * KIB), GDRT_MEMORY_HOST);
    assert_ok(gdrt_wait(made, PATIENCE_SECONDS));
    assert_ok(gdrt_queue_add(queue, made, 0));
    gdrt_future_t *gate = hold_worker(FIRST_WORKER);
    assert_ok(gdrt_queue_add(
        queue, submit_make(rt, FIRST_WORKER, pattern_of(2, 100 * KIB), GDRT_MEMORY_HOST), 1));
    assert_ok(gdrt_queue_add(queue, submit_raise(rt, ANY_WORKER, gate, "outlived-its-queue"), 2));
    gdrt_queue_free(queue);
    end_holds();
    assert_true(flag_await("outlived-its-queue"));
}

static const struct CMUnitTest tests[] = {
    ENTRY(each_future_comes_back_once_with_its_tag_and_outcome),
    ENTRY(futures_come_in_the_order_of_their_ends_and_not_of_their_adding),
    ENTRY(a_timeout_gives_no_future_and_loses_none),
    ENTRY(futures_that_have_ended_pass_one_that_has_not),
    ENTRY(a_window_of_tasks_is_refilled_as_they_end),
    ENTRY(a_future_may_move_from_one_queue_to_another),
    ENTRY(the_failed_outputs_of_one_call_are_queued_one_by_one),
    ENTRY(freeing_a_queue_releases_its_futures_and_cancels_nothing),
};

const suite_t queue_suite = {"queues", tests, COUNT_OF(tests), NULL};
