/* Cancelling a task at each stage of its life. */
#include "blends.h"
#include "holds.h"

#include "common/exchange.h"

#define assert_cancelled(future)                                                                   \
    assert_fails(gdrt_wait(future, PATIENCE_SECONDS), GDRT_ERR_CANCELLED, "cancel")

typedef struct vigil {
    char started[32], noticed[32]; /* flags */
    gdrt_status_t then;
} vigil_t;

static gdrt_status_t run_until_cancelled(gdrt_task_t *task)
{
    const vigil_t *vigil = gdrt_task_args(task);
    if (gdrt_task_attempt(task) > 0)
        flag_raise("cancelled-task-was-retried");
    REQUIRE(task, !gdrt_task_is_cancelled(task));
    TRY(output_pattern(task, 0, pattern_of(1, 50 * KIB), GDRT_MEMORY_DEVICE));
    flag_raise(vigil->started);
    for (const double deadline = seconds_now() + PATIENCE_SECONDS; !gdrt_task_is_cancelled(task);
         sleep_seconds(0.001))
        REQUIRE(task, seconds_now() < deadline);
    flag_raise(vigil->noticed);
    return vigil->then;
}

static gdrt_status_t expect_no_cancel(gdrt_task_t *task)
{
    REQUIRE(task, !gdrt_task_is_cancelled(task));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("run_until_cancelled", run_until_cancelled);
    gdrt_register("expect_no_cancel", expect_no_cancel);
}

/* Ends the holds, and lets every worker get through what it has. */
static void assert_never_raised(const char *flag)
{
    settle();
    end_holds();
    assert_ok(outcome(
        gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "expect_no_cancel", .priority = -1))));
    assert_false(flag_is_up(flag));
}

TEST(a_task_that_waits_for_an_input_never_runs_and_spares_that_input)
{
    gdrt_future_t *gate = hold_worker(FIRST_WORKER);
    gdrt_future_t *pending = keep(submit_raise(rt, ANY_WORKER, gate, "pending-ran"));
    gdrt_future_t *sibling = keep(submit_blend(rt, ANY_WORKER, 1, gate));
    assert_ok(gdrt_cancel(pending));
    assert_cancelled(pending);
    assert_never_raised("pending-ran");
    assert_int_equal(value_of(sibling), blend_of(1));
}

TEST(queued_tasks_never_run_and_their_neighbours_do)
{
    enum { COUNT = 600 };
    hold_every_worker();
    gdrt_future_t **futures = new_futures(COUNT);
    for (uint64_t i = 0; i < COUNT; i++) {
        const uint32_t where = draw(1, i, gdrt_worker_count(rt) + 1);
        futures[i] =
            i % 2 ? submit_blend(rt, where, i, NULL) : submit_raise(rt, where, NULL, "queued-ran");
    }
    for (uint64_t i = 0; i < COUNT; i += 2)
        assert_ok(gdrt_cancel(futures[i]));
    for (uint64_t i = 0; i < COUNT; i += 2)
        assert_cancelled(futures[i]);
    assert_never_raised("queued-ran");
    for (uint64_t i = 1; i < COUNT; i += 2)
        assert_int_equal(value_of(futures[i]), blend_of(i));
}

TEST(a_cancel_holds_though_the_future_is_released_at_once)
{
    hold_worker(LAST_WORKER);
    gdrt_future_t *queued = submit_raise(rt, LAST_WORKER, NULL, "released-ran");
    assert_ok(gdrt_cancel(queued));
    gdrt_release(queued);
    assert_never_raised("released-ran");
}

TEST(a_task_whose_input_is_on_its_way_gives_that_memory_back)
{
    const pattern_t pattern = pattern_of(1, 900 * KIB);
    gdrt_future_t *made = keep(submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_HOST));
    assert_ok(gdrt_wait(made, PATIENCE_SECONDS));
    hold_worker(LAST_WORKER);
    for (int i = 0; i < 10; i++) {
        gdrt_future_t *reader = keep(submit_raise(rt, LAST_WORKER, made, "reader-ran"));
        assert_ok(gdrt_cancel(reader));
        assert_cancelled(reader);
    }
    assert_never_raised("reader-ran");
    assert_ok(outcome(submit_verify(rt, LAST_WORKER, made, pattern)));
}

static void cancel_while_running(vigil_t vigil)
{
    gdrt_future_t *running =
        submit_kept(GDRT_TASK_DESC(.kind = "run_until_cancelled", .args = &vigil,
                                   .args_size = sizeof vigil, .where = LAST_WORKER, .retries = 3));
    gdrt_future_t *dependant = keep(submit_copy(rt, ANY_WORKER, running, GDRT_MEMORY_HOST));
    gdrt_future_t *next = submit_kept(
        GDRT_TASK_DESC(.kind = "expect_no_cancel", .where = LAST_WORKER, .priority = -1));
    assert_true(flag_await(vigil.started));
    assert_ok(gdrt_cancel(running));
    assert_true(flag_await(vigil.noticed));
    assert_cancelled(running);
    assert_cancelled(dependant);
    assert_ok(gdrt_wait(next, PATIENCE_SECONDS));
    assert_false(flag_is_up("cancelled-task-was-retried"));
}

TEST(a_running_task_is_told_and_its_outputs_are_dropped)
{
    cancel_while_running((vigil_t){"good-started", "good-noticed", GDRT_OK});
}

TEST(a_running_task_that_then_fails_is_not_retried)
{
    cancel_while_running((vigil_t){"bad-started", "bad-noticed", GDRT_ERR_TASK});
}

TEST(what_has_ended_keeps_its_outcome)
{
    const pattern_t pattern = pattern_of(1, 10 * KIB);
    gdrt_future_t *ended[] = {submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE),
                              gdrt_put(rt, bytes_of(pattern), pattern.size),
                              gdrt_broadcast(rt, bytes_of(pattern), pattern.size)};
    for (size_t i = 0; i < COUNT_OF(ended); i++) {
        assert_ok(outcome(ended[i]));
        assert_ok(gdrt_cancel(ended[i]));
        assert_ok(outcome(submit_verify(rt, LAST_WORKER, ended[i], pattern)));
        assert_pattern(ended[i], pattern);
    }
    gdrt_future_t *failed = submit_fail(rt, ANY_WORKER, "its own error");
    assert_int_equal(outcome(failed), GDRT_ERR_TASK);
    assert_ok(gdrt_cancel(failed));
    assert_fails(outcome(submit_blend(rt, ANY_WORKER, 1, failed)), GDRT_ERR_TASK, "its own error");
    assert_ok(gdrt_cancel(keep(gdrt_call(rt, "no_such_kind", NULL, 0))));
}

TEST(any_output_cancels_them_all_and_a_second_cancel_changes_nothing)
{
    hold_worker(FIRST_WORKER);
    gdrt_future_t **outputs = new_futures(3);
    assert_ok(gdrt_submit(
        rt, &GDRT_TASK_DESC(.kind = "identify", .n_outputs = 3, .where = FIRST_WORKER), outputs));
    gdrt_release(outputs[0]);
    outputs[0] = NULL;
    assert_ok(gdrt_cancel(outputs[2]));
    assert_ok(gdrt_cancel(outputs[2]));
    assert_cancelled(outputs[1]);
    assert_ok(gdrt_cancel(outputs[1]));
    assert_cancelled(outputs[2]);
}

TEST(dependants_are_cancelled_whether_they_came_before_or_after)
{
    gdrt_future_t *root = keep(submit_blend(rt, ANY_WORKER, 1, hold_worker(FIRST_WORKER)));
    gdrt_future_t *sides[] = {keep(submit_raise(rt, FIRST_WORKER, root, "heir-ran")),
                              keep(submit_raise(rt, LAST_WORKER, root, "heir-ran"))};
    gdrt_future_t *join =
        submit_kept(GDRT_TASK_DESC(.kind = "identify", .inputs = sides, .n_inputs = 2));
    assert_ok(gdrt_cancel(root));
    assert_cancelled(join);
    assert_cancelled(keep(submit_raise(rt, ANY_WORKER, root, "heir-ran")));
    assert_cancelled(keep(submit_raise(rt, ANY_WORKER, join, "heir-ran")));
    assert_never_raised("heir-ran");
}

TEST(a_cancel_may_race_with_the_task)
{
    for (uint64_t i = 0; i < 300; i++) {
        const pattern_t pattern = pattern_of(i, i % 2 ? 8 : 2 * KIB);
        gdrt_future_t *made = keep(submit_make(rt, ANY_WORKER, pattern, i % 3 == 0));
        gdrt_future_t *verified = keep(submit_verify(rt, ANY_WORKER, made, pattern));
        for (uint64_t polls = draw(1, i, 20); polls; polls--)
            gdrt_wait(made, 0);
        assert_ok(gdrt_cancel(made));
        const gdrt_status_t status = gdrt_wait(made, PATIENCE_SECONDS);
        assert_true(status == GDRT_OK || status == GDRT_ERR_CANCELLED);
        assert_int_equal(gdrt_wait(verified, PATIENCE_SECONDS), status);
    }
}

/* The last worker is held, so its split and all the combines are still to run. */
static gdrt_future_t **cancel_partitions(uint32_t n_partitions, uint32_t first, uint32_t count)
{
    const exchange_t exchange = {.seed = first,
                                 .n_inputs = 2 * gdrt_worker_count(rt),
                                 .n_partitions = n_partitions,
                                 .largest_piece = 8 * KIB,
                                 .memory = GDRT_MEMORY_DEVICE};
    hold_worker(LAST_WORKER);
    gdrt_future_t **receipts = new_futures(n_partitions);
    exchange_submit(rt, &exchange, receipts);
    for (uint32_t i = first; i < first + count; i++)
        assert_ok(gdrt_cancel(receipts[i]));
    settle();
    end_holds();
    return receipts;
}

TEST(one_partition_of_a_shuffle_is_cancelled_alone)
{
    gdrt_future_t **receipts = cancel_partitions(7, 2, 1);
    for (uint32_t i = 0; i < 7; i++)
        assert_int_equal(gdrt_wait(receipts[i], PATIENCE_SECONDS),
                         i == 2 ? GDRT_ERR_CANCELLED : GDRT_OK);
}

TEST(a_whole_shuffle_may_be_cancelled_and_the_next_one_works)
{
    gdrt_future_t **receipts = cancel_partitions(5, 0, 5);
    for (uint32_t i = 0; i < 5; i++)
        assert_cancelled(receipts[i]);
    assert_ok(gdrt_wait_all(cancel_partitions(5, 0, 0), 5, PATIENCE_SECONDS));
}

TEST(a_running_split_is_told_when_the_last_partition_is_cancelled)
{
    const vigil_t vigil = {"split-started", "split-noticed", GDRT_OK};
    gdrt_future_t *input = keep(gdrt_put(rt, "x", 1)), **partitions = new_futures(2);
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "run_until_cancelled", .combine = "identify",
                                    .args = &vigil, .args_size = sizeof vigil, .inputs = &input,
                                    .n_inputs = 1, .n_partitions = 2),
                 partitions);
    assert_true(flag_await(vigil.started));
    assert_ok(gdrt_cancel(partitions[0]));
    assert_ok(gdrt_cancel(partitions[1]));
    assert_true(flag_await(vigil.noticed));
}

TEST(cancelling_a_run_on_every_worker_or_node_cancels_each_of_its_tasks)
{
    static const char flag[] = "one-of-all-ran";
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = "raise_flag", .args = flag, .args_size = sizeof flag);
    hold_every_worker();
    gdrt_future_t *runs[] = {keep(gdrt_run_per_worker(rt, &desc)),
                             keep(gdrt_run_per_node(rt, &desc))};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        assert_ok(gdrt_cancel(runs[i]));
        assert_cancelled(runs[i]);
    }
    assert_never_raised(flag);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_task_that_waits_for_an_input_never_runs_and_spares_that_input),
    ENTRY(queued_tasks_never_run_and_their_neighbours_do),
    ENTRY(a_cancel_holds_though_the_future_is_released_at_once),
    ENTRY(a_task_whose_input_is_on_its_way_gives_that_memory_back),
    ENTRY(a_running_task_is_told_and_its_outputs_are_dropped),
    ENTRY(a_running_task_that_then_fails_is_not_retried),
    ENTRY(what_has_ended_keeps_its_outcome),
    ENTRY(any_output_cancels_them_all_and_a_second_cancel_changes_nothing),
    ENTRY(dependants_are_cancelled_whether_they_came_before_or_after),
    ENTRY(a_cancel_may_race_with_the_task),
    ENTRY(one_partition_of_a_shuffle_is_cancelled_alone),
    ENTRY(a_whole_shuffle_may_be_cancelled_and_the_next_one_works),
    ENTRY(a_running_split_is_told_when_the_last_partition_is_cancelled),
    ENTRY(cancelling_a_run_on_every_worker_or_node_cancels_each_of_its_tasks),
};

const suite_t cancel_suite = {"cancels", tests, COUNT_OF(tests), register_kinds};
