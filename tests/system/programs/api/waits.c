/* Waiting for all of several futures, or for any. */
#include "blends.h"
#include "holds.h"

#include <math.h>

static const double SHORT_WAIT = 0.02;

static gdrt_future_t *succeeded(void)
{
    gdrt_future_t *future = submit_blend(rt, ANY_WORKER, 1, NULL);
    assert_ok(outcome(future));
    return future;
}

static gdrt_future_t *failed(const char *message)
{
    gdrt_future_t *future = submit_fail(rt, ANY_WORKER, message);
    assert_int_equal(outcome(future), GDRT_ERR_TASK);
    return future;
}

TEST(after_wait_all_every_future_is_ready)
{
    gdrt_future_t **futures = new_futures(1000);
    for (uint64_t i = 0; i < 1000; i++)
        futures[i] = submit_blend(rt, ANY_WORKER, i, i % 5 ? futures[i - 1] : NULL);
    assert_ok(gdrt_wait_all(futures, 1000, GDRT_FOREVER));
    for (uint64_t i = 0; i < 1000; i++)
        assert_ok(gdrt_wait(futures[i], 0));
    assert_ok(gdrt_wait_all(futures, 1000, 0));
}

TEST(wait_all_takes_one_future_twice_or_none)
{
    gdrt_future_t *future = keep(submit_blend(rt, ANY_WORKER, 1, NULL));
    assert_ok(gdrt_wait_all((gdrt_future_t *[]){future, future}, 2, PATIENCE_SECONDS));
    assert_ok(gdrt_wait_all(NULL, 0, GDRT_FOREVER));
}

TEST(wait_all_outwaits_a_failure_and_reports_the_first_in_the_array)
{
    gdrt_future_t *futures[] = {succeeded(), NULL, failed("sooner")};
    futures[1] =
        keep(submit_one(rt, "fail_on_request", ANY_WORKER, hold_worker(FIRST_WORKER), "first", 6));
    assert_int_equal(gdrt_wait_all(futures + 1, 2, 0), GDRT_ERR_TIMEOUT);
    assert_int_equal(gdrt_wait_all((gdrt_future_t *[]){futures[2], futures[1]}, 2, 0),
                     GDRT_ERR_TIMEOUT);
    end_holds();
    assert_fails(gdrt_wait_all(futures, 3, PATIENCE_SECONDS), GDRT_ERR_TASK, "first");
}

TEST(wait_all_has_one_timeout_for_all_its_futures)
{
    enum { COUNT = 10000 }; /* with a timeout each, they would outlast the hold */
    gdrt_future_t *gate = hold_worker(FIRST_WORKER), **futures = new_futures(COUNT);
    assert_ok(
        gdrt_map(rt,
                 &GDRT_TASK_DESC(.kind = "blend", .args = &(uint64_t){1},
                                 .args_size = sizeof(uint64_t), .inputs = &gate, .n_inputs = 1),
                 NULL, 0, COUNT, futures));
    const double start = seconds_now();
    assert_int_equal(gdrt_wait_all(futures, COUNT, SHORT_WAIT), GDRT_ERR_TIMEOUT);
    assert_true(seconds_now() - start >= SHORT_WAIT);
    assert_int_equal(gdrt_wait_all(futures, COUNT, NAN), GDRT_ERR_TIMEOUT);
    end_holds();
    assert_ok(gdrt_wait_all(futures, COUNT, INFINITY));
}

TEST(wait_any_gives_the_place_and_outcome_of_one_that_has_ended)
{
    gdrt_future_t *good = succeeded(), *bad = failed("ended badly");
    gdrt_future_t *held = hold_worker(FIRST_WORKER);
    size_t index;
    assert_ok(gdrt_wait_any((gdrt_future_t *[]){held, NULL, good, held}, 4, GDRT_FOREVER, &index));
    assert_int_equal(index, 2);
    assert_fails(gdrt_wait_any((gdrt_future_t *[]){held, bad}, 2, 0, &index), GDRT_ERR_TASK,
                 "ended badly");
    assert_int_equal(index, 1);
}

TEST(wait_any_runs_out_and_then_wakes_for_the_one_that_ends)
{
    gdrt_future_t *gate = hold_worker(FIRST_WORKER);
    gdrt_future_t *futures[] = {gate, NULL, keep(submit_blend(rt, ANY_WORKER, 1, gate))};
    const double timeouts[] = {0, NAN, SHORT_WAIT}, start = seconds_now();
    size_t index;
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        index = 0;
        assert_int_equal(gdrt_wait_any(futures, 3, timeouts[i], &index), GDRT_ERR_TIMEOUT);
        assert_int_equal(index, 3);
    }
    assert_true(seconds_now() - start >= SHORT_WAIT);
    assert_ok(gdrt_cancel(futures[2]));
    assert_int_equal(gdrt_wait_any(futures, 3, PATIENCE_SECONDS, &index), GDRT_ERR_CANCELLED);
    assert_int_equal(index, 2);
}

TEST(wait_any_returns_at_once_if_there_is_nothing_to_wait_for)
{
    size_t index = 9;
    gdrt_wait_any((gdrt_future_t *[]){NULL, NULL}, 2, GDRT_FOREVER, &index);
    assert_int_equal(index, 2);
    gdrt_wait_any(NULL, 0, GDRT_FOREVER, &index);
    assert_int_equal(index, 0);
}

static void drain_with_wait_any(double timeout)
{
    enum { COUNT = 300 };
    gdrt_future_t **futures = new_futures(COUNT);
    for (uint64_t i = 0; i < COUNT; i++)
        futures[i] = submit_flaky(rt, ANY_WORKER, (flaky_t){i, i % 4 == 0}, 0, NULL);
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    for (size_t left = COUNT, index; left;) {
        const gdrt_status_t status = gdrt_wait_any(futures, COUNT, timeout, &index);
        assert_true(seconds_now() < deadline);
        if (status == GDRT_ERR_TIMEOUT)
            continue;
        assert_true(index < COUNT);
        assert_int_equal(status, index % 4 ? GDRT_OK : GDRT_ERR_TASK);
        assert_int_equal(gdrt_wait(futures[index], 0), status);
        gdrt_release(futures[index]);
        futures[index] = NULL;
        left--;
    }
}

TEST(wait_any_hands_over_each_future_once_whether_it_waits_or_polls)
{
    drain_with_wait_any(PATIENCE_SECONDS);
    drain_with_wait_any(0);
}

TEST(futures_that_were_born_ready_or_failed_count_as_ended)
{
    gdrt_future_t *futures[] = {keep(gdrt_put(rt, "x", 1)),
                                keep(gdrt_call(rt, "no_such_kind", NULL, 0))};
    gdrt_future_t *held = hold_worker(FIRST_WORKER);
    size_t index;
    assert_fails(gdrt_wait_all(futures, 2, PATIENCE_SECONDS), GDRT_ERR_INVALID, "no_such_kind");
    assert_ok(gdrt_wait_any((gdrt_future_t *[]){held, futures[0]}, 2, PATIENCE_SECONDS, &index));
    assert_int_equal(index, 1);
    assert_fails(gdrt_wait_any((gdrt_future_t *[]){held, futures[1]}, 2, PATIENCE_SECONDS, &index),
                 GDRT_ERR_INVALID, "no_such_kind");
    assert_int_equal(index, 1);
    assert_int_equal(gdrt_wait_all((gdrt_future_t *[]){futures[1], held}, 2, 0), GDRT_ERR_TIMEOUT);
}

static const struct CMUnitTest tests[] = {
    ENTRY(after_wait_all_every_future_is_ready),
    ENTRY(wait_all_takes_one_future_twice_or_none),
    ENTRY(wait_all_outwaits_a_failure_and_reports_the_first_in_the_array),
    ENTRY(wait_all_has_one_timeout_for_all_its_futures),
    ENTRY(wait_any_gives_the_place_and_outcome_of_one_that_has_ended),
    ENTRY(wait_any_runs_out_and_then_wakes_for_the_one_that_ends),
    ENTRY(wait_any_returns_at_once_if_there_is_nothing_to_wait_for),
    ENTRY(wait_any_hands_over_each_future_once_whether_it_waits_or_polls),
    ENTRY(futures_that_were_born_ready_or_failed_count_as_ended),
};

const suite_t wait_suite = {"waits", tests, COUNT_OF(tests), NULL};
