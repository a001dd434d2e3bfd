/* When multi-rank tasks start, and cancelling them. The rank that runs these must run no task, and
 * there must be at least three workers, all of which can be in a team. */
#include "team_kinds.h"

#include "api/holds.h"

static gdrt_status_t tell_time(gdrt_task_t *task)
{
    const double now = seconds_now();
    return gdrt_task_return(task, &now, member_of(task) == 0 ? sizeof now : 0);
}

static gdrt_status_t keep_busy(gdrt_task_t *task)
{
    (void)task;
    sleep_seconds(2e-4);
    return GDRT_OK;
}

/* As a solver would: every member must hear of it, and they leave together. */
static gdrt_status_t iterate_until_cancelled(gdrt_task_t *task)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    for (int all_have_heard = false; !all_have_heard;) {
        assert_true(seconds_now() < deadline);
        all_have_heard = gdrt_task_is_cancelled(task) != 0;
        MPI_Allreduce(MPI_IN_PLACE, &all_have_heard, 1, MPI_INT, MPI_LAND, gdrt_task_comm(task));
        if (gdrt_task_args(task))
            flag_raise(gdrt_task_args(task));
    }
    return output_pattern(task, 0, pattern_of(1, 8 * KIB), GDRT_MEMORY_DEVICE);
}

static void register_kinds(void)
{
    gdrt_register("tell_time", tell_time);
    gdrt_register("keep_busy", keep_busy);
    gdrt_register("iterate_until_cancelled", iterate_until_cancelled);
}

static void assert_every_worker_is_free(void)
{
    assert_roll_call(keep(submit_roll_call(widest())), widest());
}

TEST(teams_and_ordinary_tasks_run_side_by_side_where_there_is_room)
{
    gdrt_future_t *first = submit_team("hold", widest() - 1, flag("first", 0));
    assert_true(await_holding(flag("first", 0)));
    assert_ok(outcome(submit_identify(rt, ANY_WORKER)));
    assert_roll_call(keep(submit_roll_call(1)), 1);
    flag_raise(flag("first", 0));
    assert_ok(gdrt_wait(first, PATIENCE_SECONDS));
}

TEST(a_team_is_made_of_free_workers_and_starts_on_none_until_it_is_whole)
{
    hold_worker(FIRST_WORKER);
    assert_roll_call(keep(submit_roll_call(widest() - 1)), widest() - 1);
    gdrt_future_t *team = submit_team("raise_flag", widest(), flag("started", 0));
    assert_int_equal(gdrt_wait(team, A_MOMENT), GDRT_ERR_TIMEOUT);
    assert_false(flag_is_up(flag("started", 0)));
    end_holds();
    assert_ok(gdrt_wait(team, PATIENCE_SECONDS));
}

TEST(of_two_ready_teams_the_higher_priority_starts_first)
{
    const int32_t priorities[] = {0, -2, 3, 1, -1, 2};
    gdrt_future_t *teams[COUNT_OF(priorities)];
    double times[COUNT_OF(priorities)];
    hold_every_worker();
    for (size_t i = 0; i < COUNT_OF(priorities); i++)
        teams[i] = submit_kept(
            GDRT_TASK_DESC(.kind = "tell_time", .priority = priorities[i], .n_ranks = widest()));
    settle();
    end_holds();
    assert_ok(gdrt_gather(teams, COUNT_OF(teams), times, sizeof times));
    for (size_t i = 0; i < COUNT_OF(priorities); i++)
        for (size_t j = 0; j < i; j++)
            assert_int_equal(times[i]<times[j], priorities[i]> priorities[j]);
}

/* Keeps the workers oversupplied with tasks of `stream_width` until the one of `width` has run. */
static void assert_is_not_starved(uint32_t width, uint32_t stream_width)
{
    const uint32_t backlog = 8 * gdrt_worker_count(rt);
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    gdrt_queue_t *queue = gdrt_queue_new(rt);
    gdrt_future_t *awaited = NULL, *next;
    for (uint32_t i = 0; !awaited || gdrt_wait(awaited, 0) == GDRT_ERR_TIMEOUT; i++) {
        assert_true(seconds_now() < deadline);
        gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "keep_busy", .n_ranks = stream_width), &next);
        assert_ok(gdrt_queue_add(queue, next, 0));
        if (i == 2 * backlog)
            awaited = submit_team("keep_busy", width, NULL);
        if (i >= backlog) {
            assert_ok(gdrt_queue_next(queue, PATIENCE_SECONDS, &next, NULL));
            assert_finishes(next);
        }
    }
    assert_ok(gdrt_wait(awaited, 0));
    while (gdrt_queue_next(queue, PATIENCE_SECONDS, &next, NULL) == GDRT_OK && next)
        assert_finishes(next);
    gdrt_queue_free(queue);
}

TEST(no_width_starves_under_an_endless_stream_of_another)
{
    assert_is_not_starved(widest(), 0);
    assert_is_not_starved(widest(), 1);
    assert_is_not_starved(0, widest());
}

TEST(a_team_that_is_cancelled_before_its_start_never_runs_and_frees_its_workers)
{
    hold_worker(FIRST_WORKER);
    gdrt_future_t *team = submit_team("raise_flag", widest(), flag("started", 0));
    gdrt_future_t *dependant = keep(submit_copy(rt, ANY_WORKER, team, GDRT_MEMORY_HOST));
    settle();
    assert_ok(gdrt_cancel(team));
    assert_int_equal(gdrt_wait(team, PATIENCE_SECONDS), GDRT_ERR_CANCELLED);
    assert_int_equal(gdrt_wait(dependant, PATIENCE_SECONDS), GDRT_ERR_CANCELLED);
    assert_ok(outcome(submit_identify(rt, LAST_WORKER)));
    end_holds();
    assert_every_worker_is_free();
    assert_false(flag_is_up(flag("started", 0)));
}

TEST(every_member_of_a_running_team_hears_that_it_is_cancelled)
{
    gdrt_future_t *team = submit_team("iterate_until_cancelled", widest(), flag("running", 0));
    assert_true(flag_await(flag("running", 0)));
    assert_ok(gdrt_cancel(team));
    assert_int_equal(gdrt_wait(team, PATIENCE_SECONDS), GDRT_ERR_CANCELLED);
    assert_every_worker_is_free();
}

/* A member that started alone would wait in MPI for ever. */
TEST(a_cancellation_at_any_moment_starts_all_members_or_none)
{
    for (uint32_t round = 0; round < rounds(30); round++) {
        gdrt_future_t *team = submit_team("iterate_until_cancelled", widest() - round % 2, NULL);
        gdrt_wait(team, 1e-6 * (double)draw(1, round, 600));
        assert_ok(gdrt_cancel(team));
        assert_int_equal(gdrt_wait(team, PATIENCE_SECONDS), GDRT_ERR_CANCELLED);
        if (round % 3 == 0)
            assert_every_worker_is_free();
    }
}

static const struct CMUnitTest tests[] = {
    ENTRY(teams_and_ordinary_tasks_run_side_by_side_where_there_is_room),
    ENTRY(a_team_is_made_of_free_workers_and_starts_on_none_until_it_is_whole),
    ENTRY(of_two_ready_teams_the_higher_priority_starts_first),
    ENTRY(no_width_starves_under_an_endless_stream_of_another),
    ENTRY(a_team_that_is_cancelled_before_its_start_never_runs_and_frees_its_workers),
    ENTRY(every_member_of_a_running_team_hears_that_it_is_cancelled),
    ENTRY(a_cancellation_at_any_moment_starts_all_members_or_none),
};

const suite_t team_control_suite = {"team-control", tests, COUNT_OF(tests), register_kinds};
