/* Running a failed task again. */
#include "blends.h"
#include "holds.h"

#include <stdatomic.h>
#include <stdio.h>

/* Fails on the first worker that it meets, and only there. */
static gdrt_status_t shun_first_worker(gdrt_task_t *task)
{
    char flag[64];
    snprintf(flag, sizeof flag, "%s-%u", (const char *)gdrt_task_args(task),
             gdrt_task_worker(task));
    if (gdrt_task_attempt(task) == 0)
        flag_raise(flag);
    return flag_is_up(flag) ? gdrt_task_fail(task, "not on this worker") : GDRT_OK;
}

static gdrt_status_t count_attempts(gdrt_task_t *task)
{
    static atomic_uint n_runs; /* in this process */
    const uint64_t attempt = gdrt_task_attempt(task);
    if (attempt == 0)
        n_runs = 0;
    REQUIRE(task, n_runs++ == attempt);
    if (attempt < *(const uint64_t *)gdrt_task_args(task))
        return GDRT_ERR_SYSTEM;
    return gdrt_task_return(task, &attempt, sizeof attempt);
}

static gdrt_status_t squander(gdrt_task_t *task)
{
    const uint32_t attempt = gdrt_task_attempt(task);
    void *working;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, 100 * KIB, &working));
    TRY(output_pattern(task, 0, pattern_of(attempt, 20 * KIB + attempt), GDRT_MEMORY_DEVICE));
    if (attempt == 2)
        return GDRT_OK;
    TRY(output_pattern(task, 1, pattern_of(1, 20 * KIB), GDRT_MEMORY_HOST));
    return gdrt_task_alloc(task, GDRT_MEMORY_HOST, SIZE_MAX / 2, &working);
}

static void register_kinds(void)
{
    gdrt_register("shun_first_worker", shun_first_worker);
    gdrt_register("count_attempts", count_attempts);
    gdrt_register("squander", squander);
}

TEST(a_task_succeeds_if_it_has_as_many_retries_as_failures)
{
    for (uint32_t retries = 0; retries < 4; retries++) {
        for (uint64_t failures = 0; failures < 5; failures++) {
            gdrt_future_t *future =
                keep(submit_flaky(rt, ANY_WORKER, (flaky_t){1, failures}, retries, NULL));
            if (failures <= retries)
                assert_int_equal(value_of(future), blend_of(1));
            else
                assert_int_equal(gdrt_wait(future, PATIENCE_SECONDS), GDRT_ERR_TASK);
        }
    }
}

TEST(the_error_is_the_last_attempts_and_counts_them)
{
    gdrt_future_t *failed = submit_flaky(rt, ANY_WORKER, (flaky_t){1, 9}, 2, NULL);
    assert_fails(outcome(failed), GDRT_ERR_TASK, "flaky_blend", "attempt 2 went wrong",
                 "after 3 attempts");
    assert_fails(outcome(submit_blend(rt, ANY_WORKER, 1, failed)), GDRT_ERR_TASK,
                 "after 3 attempts");
    assert_int_equal(outcome(submit_flaky(rt, ANY_WORKER, (flaky_t){1, 9}, 0, NULL)),
                     GDRT_ERR_TASK);
    assert_null(strstr(gdrt_last_error(), "attempts"));
}

TEST(a_pinned_task_is_retried_where_it_was_and_no_more_often_than_needed)
{
    const uint64_t failures = 300;
    gdrt_future_t *future = submit_kept(GDRT_TASK_DESC(.kind = "count_attempts", .args = &failures,
                                                       .args_size = sizeof failures,
                                                       .where = LAST_WORKER, .retries = 65535));
    assert_int_equal(value_of(future), failures);
}

TEST(a_retry_goes_to_another_worker_even_away_from_its_input)
{
    gdrt_future_t *input =
        keep(submit_make(rt, LAST_WORKER, pattern_of(1, 500 * KIB), GDRT_MEMORY_HOST));
    for (uint32_t round = 0; round < 6; round++) {
        char flag[32];
        snprintf(flag, sizeof flag, "shunned-%u", round);
        gdrt_future_t *future = submit_kept(
            GDRT_TASK_DESC(.kind = "shun_first_worker", .args = flag, .args_size = strlen(flag) + 1,
                           .inputs = &input, .n_inputs = round % 2, .retries = 1));
        assert_int_equal(gdrt_wait(future, PATIENCE_SECONDS),
                         gdrt_worker_count(rt) > 1 ? GDRT_OK : GDRT_ERR_TASK);
    }
}

TEST(a_retry_does_not_wait_for_another_worker_to_be_free)
{
    for (uint32_t worker = 1; worker < gdrt_worker_count(rt); worker++)
        hold_worker(GDRT_ON_WORKER(worker));
    assert_int_equal(value_of(keep(submit_flaky(rt, ANY_WORKER, (flaky_t){1, 3}, 3, NULL))),
                     blend_of(1));
}

TEST(nothing_is_left_of_a_failed_attempt)
{
    gdrt_future_t **outputs = new_futures(2);
    assert_ok(gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "squander", .n_outputs = 2, .retries = 5),
                          outputs));
    assert_pattern(outputs[0], pattern_of(2, 20 * KIB + 2));
    assert_pattern(outputs[1], pattern_of(0, 0));
}

TEST(a_failed_input_is_not_retried)
{
    gdrt_future_t *failed = keep(submit_fail(rt, ANY_WORKER, "the input"));
    assert_fails(outcome(submit_flaky(rt, ANY_WORKER, (flaky_t){1, 0}, 5, failed)), GDRT_ERR_TASK,
                 "the input");
    assert_null(strstr(gdrt_last_error(), "attempts"));
}

TEST(a_task_that_keeps_failing_can_be_cancelled)
{
    gdrt_future_t *hopeless =
        keep(submit_flaky(rt, LAST_WORKER, (flaky_t){1, UINT64_MAX}, 65535, NULL));
    assert_ok(outcome(submit_identify(rt, LAST_WORKER)));
    assert_ok(gdrt_cancel(hopeless));
    assert_fails(gdrt_wait(hopeless, PATIENCE_SECONDS), GDRT_ERR_CANCELLED, "cancel");
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_task_succeeds_if_it_has_as_many_retries_as_failures),
    ENTRY(the_error_is_the_last_attempts_and_counts_them),
    ENTRY(a_pinned_task_is_retried_where_it_was_and_no_more_often_than_needed),
    ENTRY(a_retry_goes_to_another_worker_even_away_from_its_input),
    ENTRY(a_retry_does_not_wait_for_another_worker_to_be_free),
    ENTRY(nothing_is_left_of_a_failed_attempt),
    ENTRY(a_failed_input_is_not_retried),
    ENTRY(a_task_that_keeps_failing_can_be_cancelled),
};

const suite_t retry_suite = {"retries", tests, COUNT_OF(tests), register_kinds};
