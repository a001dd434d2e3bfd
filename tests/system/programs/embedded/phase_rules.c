/* When tasks may run and be submitted, and what ends a phase. There are at least
 * two ranks, all hybrid. */
#include "ranks.h"

#include <stdatomic.h>

static atomic_uint open_phase; /* its number, or 0 between phases */
static atomic_uint n_naps;

static gdrt_status_t witness(gdrt_task_t *task)
{
    REQUIRE(task, open_phase == *(const uint32_t *)gdrt_task_args(task));
    return GDRT_OK;
}

static gdrt_status_t count_nap(gdrt_task_t *task)
{
    (void)task;
    n_naps++;
    sleep_seconds(A_MOMENT / 10);
    return GDRT_OK;
}

/* Nobody holds a future of its child, or of the task that follows it. */
static gdrt_status_t leave_orphans(gdrt_task_t *task)
{
    const char *name = gdrt_task_args(task);
    gdrt_t *own = gdrt_task_runtime(task);
    gdrt_future_t *child = gdrt_call(own, "count_nap", NULL, 0);
    gdrt_release(submit_raise(own, ANY_WORKER, child, name));
    gdrt_release(child);
    return GDRT_OK;
}

static gdrt_status_t try_phase_calls(gdrt_task_t *task)
{
    gdrt_t *const handles[] = {rt, gdrt_task_runtime(task)};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        REQUIRE(task, failed_with(gdrt_phase_end(handles[i]), GDRT_ERR_INVALID, "task"));
        REQUIRE(task, failed_with(gdrt_phase_begin(handles[i]), GDRT_ERR_INVALID, "task"));
        REQUIRE(task, failed_with(gdrt_stop(handles[i]), GDRT_ERR_INVALID, "task"));
    }
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("witness", witness);
    gdrt_register("count_nap", count_nap);
    gdrt_register("leave_orphans", leave_orphans);
    gdrt_register("try_phase_calls", try_phase_calls);
}

/* A future that stays pending for as long as `*blocker` is held. */
static gdrt_future_t *never_ready(gdrt_future_t **blocker)
{
    static const char byte;
    *blocker = gdrt_publish(rt, &byte, 1, GDRT_MEMORY_HOST, NULL);
    return keep(gdrt_withdraw(gdrt_retain(*blocker)));
}

TEST(a_task_runs_only_once_its_rank_waits_within_a_phase)
{
    const char *ran = flag("ran", 0);
    gdrt_future_t *blocker;
    begin_phase();
    gdrt_future_t *pending = never_ready(&blocker);
    end_phase();
    if (rank == n_ranks - 1) {
        assert_true(flag_await(flag("submitted", 0)));
        assert_int_equal(gdrt_wait(pending, A_MOMENT), GDRT_ERR_TIMEOUT);
    }
    begin_phase();
    if (rank == 0) {
        keep(submit_raise(rt, LAST_WORKER, NULL, ran));
        flag_raise(flag("submitted", 0));
    } else if (rank == n_ranks - 1) {
        sleep_seconds(A_MOMENT);
        assert_false(flag_is_up(ran));
    }
    end_phase();
    assert_true(flag_is_up(ran));
    gdrt_release(blocker);
}

TEST(a_rank_that_is_ahead_has_no_task_run_in_anothers_earlier_phase)
{
    for (uint32_t phase = 1; phase <= rounds(60); phase++) {
        gdrt_future_t *witnessed = NULL;
        open_phase = phase;
        begin_phase();
        if (draw(phase, (uint64_t)rank, 3) == 0)
            witnessed = submit_one(rt, "witness", elsewhere(), NULL, &phase, sizeof phase);
        end_phase();
        open_phase = 0;
        if (witnessed)
            assert_ok(gdrt_wait(witnessed, 0));
        gdrt_release(witnessed);
    }
}

TEST(the_end_waits_for_every_rank_and_every_task)
{
    const char *orphaned = flag("orphaned", rank);
    begin_phase();
    if (rank == n_ranks - 1)
        sleep_seconds(A_MOMENT);
    gdrt_release(gdrt_call(rt, "leave_orphans", orphaned, strlen(orphaned) + 1));
    end_phase();
    for (int other = 0; other < n_ranks; other++)
        assert_true(flag_is_up(flag("orphaned", other)));
}

TEST(futures_outlast_their_phase_and_a_failure_shows_only_in_them)
{
    const pattern_t pattern = pattern_of((uint64_t)rank, 20 * KIB);
    begin_phase();
    gdrt_future_t *made = keep(submit_make(rt, elsewhere(), pattern, GDRT_MEMORY_DEVICE));
    gdrt_future_t *failed = keep(submit_fail(rt, elsewhere(), "on purpose"));
    end_phase();
    assert_fails(gdrt_wait(failed, 0), GDRT_ERR_TASK, "on purpose");
    if (rank == 0)
        assert_pattern(made, pattern); /* from a rank that is in MPI */
    MPI_Barrier(everyone);
    begin_phase();
    assert_ok(outcome(submit_verify(rt, here(), made, pattern)));
    end_phase();
}

TEST(every_kind_of_submission_is_refused_outside_a_phase)
{
    const gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "identify");
    begin_phase();
    gdrt_future_t *input = keep(submit_identify(rt, here())), **refused = new_futures(7);
    end_phase();
    refused[0] = gdrt_call(rt, "identify", NULL, 0);
    refused[1] = gdrt_run_per_worker(rt, &desc);
    refused[2] = gdrt_run_per_node(rt, &desc);
    assert_int_equal(gdrt_map(rt, &desc, NULL, 0, 1, &refused[3]), GDRT_ERR_INVALID);
    assert_int_equal(gdrt_map_futures(rt, &desc, &input, 1, &refused[4]), GDRT_ERR_INVALID);
    assert_int_equal(
        gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "identify", .n_ranks = 1), &refused[5]),
        GDRT_ERR_INVALID);
    assert_int_equal(
        gdrt_shuffle(rt,
                     &GDRT_SHUFFLE_DESC(.split = "identify", .combine = "identify",
                                        .inputs = &input, .n_inputs = 1, .n_partitions = 1),
                     &refused[6]),
        GDRT_ERR_INVALID);
    for (size_t i = 0; i < 7; i++)
        assert_fails(gdrt_wait(refused[i], 0), GDRT_ERR_INVALID, "phase");
}

static void *try_to_begin(void *unused)
{
    assert_fails(gdrt_phase_begin(rt), GDRT_ERR_INVALID, "thread");
    return unused;
}

static void *try_to_end(void *unused)
{
    assert_fails(gdrt_phase_end(rt), GDRT_ERR_INVALID, "thread");
    return unused;
}

TEST(a_misplaced_call_is_refused_and_puts_no_rank_out_of_step)
{
    assert_int_equal(gdrt_phase_begin(NULL), GDRT_ERR_INVALID);
    assert_int_equal(gdrt_phase_end(NULL), GDRT_ERR_INVALID);
    if (rank == 0) {
        assert_fails(gdrt_phase_end(rt), GDRT_ERR_INVALID, "phase");
        on_another_thread(try_to_begin);
    }
    begin_phase();
    if (rank == n_ranks - 1) {
        assert_fails(gdrt_phase_begin(rt), GDRT_ERR_INVALID, "phase");
        on_another_thread(try_to_end);
    }
    assert_ok(outcome(submit_one(rt, "try_phase_calls", elsewhere(), NULL, NULL, 0)));
    end_phase();
}

TEST(a_wait_outlasts_its_timeout_by_one_task_at_most)
{
    enum { N_TASKS = 8 };
    gdrt_future_t **naps = new_futures(N_TASKS);
    begin_phase();
    n_naps = 0;
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "count_nap", .where = here()), NULL, 0, N_TASKS, naps);
    while (gdrt_wait_all(naps, N_TASKS, A_MOMENT / 20) == GDRT_ERR_TIMEOUT)
        assert_in_range(atomic_exchange(&n_naps, 0), 0, 1);
    assert_in_range(n_naps, 0, 1);
    assert_ok(gdrt_wait_all(naps, N_TASKS, 0));
    end_phase();
}

TEST(the_end_keeps_the_applications_messages_moving)
{
    int message = rank;
    MPI_Request request;
    begin_phase();
    if (rank == 0) {
        MPI_Irecv(&message, 1, MPI_INT, 1, 0, everyone, &request);
        flag_raise(flag("posted", 0));
        end_phase();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        assert_int_equal(message, 1);
        return;
    }
    if (rank == 1) {
        assert_true(flag_await(flag("posted", 0)));
        MPI_Ssend(&message, 1, MPI_INT, 0, 0, everyone);
    }
    end_phase();
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_task_runs_only_once_its_rank_waits_within_a_phase),
    ENTRY(a_rank_that_is_ahead_has_no_task_run_in_anothers_earlier_phase),
    ENTRY(the_end_waits_for_every_rank_and_every_task),
    ENTRY(futures_outlast_their_phase_and_a_failure_shows_only_in_them),
    ENTRY(every_kind_of_submission_is_refused_outside_a_phase),
    ENTRY(a_misplaced_call_is_refused_and_puts_no_rank_out_of_step),
    ENTRY(the_end_keeps_the_applications_messages_moving),
    ENTRY(a_wait_outlasts_its_timeout_by_one_task_at_most),
};

const suite_t phase_rule_suite = {"phase-rules", tests, COUNT_OF(tests), register_kinds};
