/* Tasks that fail: what their waiters are told, and what goes on regardless. */
#include "suite.h"

#include <pthread.h>
#include <stdio.h>

static gdrt_status_t fail_after_output(gdrt_task_t *task)
{
    TRY(output_pattern(task, 0, pattern_of(1, MIB), GDRT_MEMORY_DEVICE));
    TRY(output_pattern(task, 1, pattern_of(2, MIB), GDRT_MEMORY_HOST));
    return gdrt_task_fail(task, "gave up after %d outputs", 2);
}

static gdrt_status_t return_status(gdrt_task_t *task)
{
    return *(const gdrt_status_t *)gdrt_task_args(task);
}

static gdrt_status_t recover(gdrt_task_t *task)
{
    const void *input;
    if (gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &input, NULL) == GDRT_OK)
        return gdrt_task_fail(task, "read an input that it does not have");
    return output_pattern(task, 0, pattern_of(1, KIB), GDRT_MEMORY_HOST);
}

static void register_kinds(void)
{
    gdrt_register("fail_after_output", fail_after_output);
    gdrt_register("return_status", return_status);
    gdrt_register("recover", recover);
}

TEST(a_failure_names_the_kind_rank_host_and_message)
{
    for (uint32_t worker = 0; worker < gdrt_worker_count(rt); worker++) {
        const identity_t identity = identify_worker(GDRT_ON_WORKER(worker));
        char rank[32];
        snprintf(rank, sizeof rank, "rank %d", identity.rank);
        assert_fails(outcome(submit_fail(rt, GDRT_ON_WORKER(worker), "100%s wrong")), GDRT_ERR_TASK,
                     "fail_on_request", rank, identity.host, "100%s wrong");
    }
}

TEST(every_way_of_waiting_reports_the_failure_and_writes_nothing)
{
    gdrt_future_t *failed = keep(submit_fail(rt, ANY_WORKER, "no result"));
    uint64_t out = 42;
    const void *view;
    size_t size;
    assert_fails(gdrt_get(failed, &out, sizeof out), GDRT_ERR_TASK, "no result");
    assert_fails(gdrt_view(failed, &view, &size), GDRT_ERR_TASK, "no result");
    assert_fails(gdrt_wait(failed, 0), GDRT_ERR_TASK, "no result");
    assert_int_equal(out, 42);
}

TEST(dependants_fail_with_the_first_cause_and_never_run)
{
    gdrt_future_t *last = submit_fail(rt, FIRST_WORKER, "the root cause");
    for (int link = 0; link < 20000; link++) {
        gdrt_future_t *next = submit_raise(rt, ANY_WORKER, last, "dependant-ran");
        gdrt_release(last);
        last = next;
    }
    assert_fails(outcome(last), GDRT_ERR_TASK, "fail_on_request", "the root cause");
    assert_fails(outcome(submit_raise(rt, LAST_WORKER, last, "dependant-ran")), GDRT_ERR_TASK,
                 "fail_on_request", "the root cause");
    assert_false(flag_is_up("dependant-ran"));
}

TEST(a_failure_reaches_a_long_chain_that_was_waiting_for_it)
{
    gdrt_future_t *held = keep(submit_hold(rt, ANY_WORKER, "chain-built"));
    gdrt_future_t *last = submit_one(rt, "fail_on_request", ANY_WORKER, held, "late", 5);
    for (int link = 0; link < 20000; link++) {
        gdrt_future_t *next = submit_copy(rt, ANY_WORKER, last, GDRT_MEMORY_HOST);
        gdrt_release(last);
        last = next;
    }
    flag_raise("chain-built");
    assert_fails(outcome(last), GDRT_ERR_TASK, "fail_on_request", "late");
}

TEST(one_failed_input_fails_a_task_and_spares_its_other_inputs)
{
    const pattern_t pattern = pattern_of(1, MIB);
    gdrt_future_t *inputs[] = {keep(submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_DEVICE)),
                               keep(submit_fail(rt, LAST_WORKER, "one of two"))};
    gdrt_future_t *both;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "identify", .inputs = inputs, .n_inputs = 2), &both);
    assert_fails(outcome(both), GDRT_ERR_TASK, "one of two");
    assert_ok(outcome(submit_verify(rt, LAST_WORKER, inputs[0], pattern)));
}

TEST(tasks_among_failing_ones_finish)
{
    gdrt_future_t *futures[300];
    for (size_t i = 0; i < COUNT_OF(futures); i++)
        futures[i] = keep(i % 3 ? submit_make(rt, ANY_WORKER, pattern_of(i, i), GDRT_MEMORY_HOST)
                                : submit_fail(rt, ANY_WORKER, "every third"));
    for (size_t i = 0; i < COUNT_OF(futures); i++) {
        if (i % 3)
            assert_pattern(futures[i], pattern_of(i, i));
        else
            assert_fails(gdrt_wait(futures[i], GDRT_FOREVER), GDRT_ERR_TASK, "every third");
    }
}

TEST(a_failure_fails_outputs_that_were_already_made)
{
    gdrt_future_t *outputs[3];
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "fail_after_output", .n_outputs = 3), outputs);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_fails(outcome(outputs[i]), GDRT_ERR_TASK, "gave up after 2 outputs");
}

TEST(a_bare_status_fails_the_task_without_an_older_message)
{
    static const gdrt_status_t statuses[] = {GDRT_ERR_TASK, GDRT_ERR_MEMORY, 99, -1};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        assert_fails(outcome(submit_fail(rt, FIRST_WORKER, "stale")), GDRT_ERR_TASK, "stale");
        gdrt_future_t *future =
            submit_one(rt, "return_status", FIRST_WORKER, NULL, &statuses[i], sizeof *statuses);
        assert_int_not_equal(outcome(future), GDRT_OK);
        assert_non_null(strstr(gdrt_last_error(), "return_status"));
        assert_null(strstr(gdrt_last_error(), "stale"));
    }
}

TEST(a_task_may_succeed_after_a_call_that_failed)
{
    assert_pattern(keep(gdrt_call(rt, "recover", NULL, 0)), pattern_of(1, KIB));
}

TEST(a_very_long_message_keeps_its_start)
{
    char *message = keep_memory(allocate(MIB, 1));
    memset(stpcpy(message, "the start"), 'x', MIB / 2);
    assert_fails(outcome(submit_fail(rt, ANY_WORKER, message)), GDRT_ERR_TASK, "fail_on_request",
                 "the startxxx");
}

TEST(success_leaves_the_last_error_alone)
{
    assert_fails(outcome(submit_fail(rt, ANY_WORKER, "first")), GDRT_ERR_TASK, "first");
    char *before = keep_memory(strdup(gdrt_last_error()));
    keep(submit_fail(rt, FIRST_WORKER, "never waited for"));
    assert_pattern(keep(submit_make(rt, FIRST_WORKER, pattern_of(1, MIB), GDRT_MEMORY_DEVICE)),
                   pattern_of(1, MIB));
    assert_string_equal(gdrt_last_error(), before);
}

static void *fail_elsewhere(void *saw_only_its_own)
{
    const bool began_empty = !*gdrt_last_error();
    gdrt_future_t *future = submit_fail(rt, ANY_WORKER, "theirs");
    gdrt_wait(future, GDRT_FOREVER);
    gdrt_release(future);
    *(bool *)saw_only_its_own = began_empty && strstr(gdrt_last_error(), "theirs");
    return NULL;
}

TEST(each_thread_has_its_own_last_error)
{
    assert_fails(outcome(submit_fail(rt, ANY_WORKER, "mine")), GDRT_ERR_TASK, "mine");
    pthread_t thread;
    bool saw_only_its_own = false;
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, &saw_only_its_own), 0);
    pthread_join(thread, NULL);
    assert_true(saw_only_its_own);
    assert_non_null(strstr(gdrt_last_error(), "mine"));
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_failure_names_the_kind_rank_host_and_message),
    ENTRY(every_way_of_waiting_reports_the_failure_and_writes_nothing),
    ENTRY(dependants_fail_with_the_first_cause_and_never_run),
    ENTRY(a_failure_reaches_a_long_chain_that_was_waiting_for_it),
    ENTRY(one_failed_input_fails_a_task_and_spares_its_other_inputs),
    ENTRY(tasks_among_failing_ones_finish),
    ENTRY(a_failure_fails_outputs_that_were_already_made),
    ENTRY(a_bare_status_fails_the_task_without_an_older_message),
    ENTRY(a_task_may_succeed_after_a_call_that_failed),
    ENTRY(a_very_long_message_keeps_its_start),
    ENTRY(success_leaves_the_last_error_alone),
    ENTRY(each_thread_has_its_own_last_error),
};

const suite_t failure_suite = {"failures", tests, COUNT_OF(tests), register_kinds};
