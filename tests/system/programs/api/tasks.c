/* Submitting single tasks, and waiting for them. */
#include "blends.h"

#include <math.h>
#include <stdio.h>

static gdrt_status_t echo(gdrt_task_t *task)
{
    if ((uintptr_t)gdrt_task_args(task) % _Alignof(max_align_t) || gdrt_task_index(task) != 0)
        return gdrt_task_fail(task, "misaligned arguments, or an index outside a map");
    return gdrt_task_return(task, gdrt_task_args(task), gdrt_task_args_size(task));
}

static gdrt_status_t make_odd_outputs(gdrt_task_t *task)
{
    for (uint32_t i = 1; i < gdrt_task_output_count(task); i += 2)
        TRY(output_pattern(task, i, pattern_of(i, i * KIB / 2), GDRT_MEMORY_DEVICE));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("echo", echo);
    gdrt_register("make_odd_outputs", make_odd_outputs);
}

TEST(arguments_of_any_size_are_copied_and_aligned)
{
    static const uint64_t sizes[] = {0, 1, 7, KIB, KIB + 1, 100 * KIB + 3, 16 * MIB};
    gdrt_future_t *echoes[COUNT_OF(sizes)];
    uint8_t *buffer = keep_memory(allocate(16 * MIB + 1, 1));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        pattern_fill(pattern_of(i, sizes[i]), buffer + 1);
        echoes[i] = keep(gdrt_call(rt, "echo", buffer + 1, sizes[i]));
        memset(buffer + 1, 0, sizes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_pattern(echoes[i], pattern_of(i, sizes[i]));
}

TEST(each_output_has_its_own_future_and_one_never_made_is_empty)
{
    gdrt_future_t *outputs[9];
    assert_ok(gdrt_submit(
        rt, &GDRT_TASK_DESC(.kind = "make_odd_outputs", .n_outputs = COUNT_OF(outputs)), outputs));
    keep_all(outputs, COUNT_OF(outputs));
    for (uint32_t i = 0; i < COUNT_OF(outputs); i++) {
        const pattern_t expected = pattern_of(i, i % 2 * i * KIB / 2);
        assert_ok(outcome(submit_verify(rt, LAST_WORKER, outputs[i], expected)));
        assert_pattern(outputs[i], expected);
    }
}

TEST(releasing_one_output_leaves_the_others)
{
    gdrt_future_t *outputs[6];
    assert_ok(gdrt_submit(
        rt, &GDRT_TASK_DESC(.kind = "make_odd_outputs", .n_outputs = COUNT_OF(outputs)), outputs));
    for (uint32_t i = 0; i < 5; i++)
        gdrt_release(outputs[i]);
    assert_pattern(keep(outputs[5]), pattern_of(5, 5 * KIB / 2));
}

TEST(a_pinned_task_runs_on_the_worker_that_the_report_describes)
{
    const gdrt_stats_t *stats = collect_stats();
    assert_int_equal(stats->n_workers, gdrt_worker_count(rt));
    for (uint32_t worker = 0; worker < stats->n_workers; worker++) {
        const identity_t identity = identify_worker(GDRT_ON_WORKER(worker));
        assert_int_equal(identity.worker, worker);
        assert_int_equal(identity.rank, stats->workers[worker]->rank);
        assert_string_equal(identity.host, stats->workers[worker]->host);
        assert_string_equal(identity.has_stream ? "cuda" : "host", stats->workers[worker]->device);
        assert_string_equal(getenv("GDRT_DEVICE"), stats->workers[worker]->device);
    }
}

TEST(unpinned_tasks_occupy_every_worker_at_once)
{
    char(*flags)[32] = keep_memory(allocate(gdrt_worker_count(rt), sizeof *flags));
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++) {
        snprintf(flags[i], sizeof *flags, "occupied-%u", i);
        keep(submit_hold(rt, ANY_WORKER, flags[i]));
    }
    bool all_started = true;
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++)
        all_started = all_started && await_holding(flags[i]);
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++)
        flag_raise(flags[i]);
    assert_true(all_started);
}

TEST(releasing_a_future_does_not_cancel_its_task)
{
    gdrt_future_t *held = submit_hold(rt, ANY_WORKER, "released");
    gdrt_release(submit_raise(rt, ANY_WORKER, held, "ran-all-the-same"));
    gdrt_release(held);
    flag_raise("released");
    assert_true(flag_await("ran-all-the-same"));
}

TEST(a_wait_runs_out_while_the_task_goes_on)
{
    gdrt_future_t *held = keep(submit_hold(rt, ANY_WORKER, "timed-out"));
    assert_true(await_holding("timed-out"));
    const double start = seconds_now();
    const gdrt_status_t polled = gdrt_wait(held, 0), waited = gdrt_wait(held, 0.05);
    const double elapsed = seconds_now() - start;
    const gdrt_status_t undefined = gdrt_wait(held, NAN);
    flag_raise("timed-out");
    assert_int_equal(undefined, GDRT_ERR_TIMEOUT);
    assert_int_equal(polled, GDRT_ERR_TIMEOUT);
    assert_int_equal(waited, GDRT_ERR_TIMEOUT);
    assert_true(elapsed >= 0.05);
    assert_ok(gdrt_wait(held, 1e300));
    assert_ok(gdrt_wait(held, 0));
}

TEST(polling_alone_sees_a_task_finish)
{
    gdrt_future_t *future = keep(submit_blend(rt, ANY_WORKER, 1, NULL));
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (gdrt_wait(future, 0) == GDRT_ERR_TIMEOUT)
        assert_true(seconds_now() < deadline);
    assert_int_equal(value_of(future), blend_of(1));
}

static const struct CMUnitTest tests[] = {
    ENTRY(arguments_of_any_size_are_copied_and_aligned),
    ENTRY(each_output_has_its_own_future_and_one_never_made_is_empty),
    ENTRY(releasing_one_output_leaves_the_others),
    ENTRY(a_pinned_task_runs_on_the_worker_that_the_report_describes),
    ENTRY(unpinned_tasks_occupy_every_worker_at_once),
    ENTRY(releasing_a_future_does_not_cancel_its_task),
    ENTRY(a_wait_runs_out_while_the_task_goes_on),
    ENTRY(polling_alone_sees_a_task_finish),
};

const suite_t task_suite = {"tasks", tests, COUNT_OF(tests), register_kinds};
