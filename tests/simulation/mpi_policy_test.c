/* What the scheduler chooses for gangs, absent workers, promises and phases, on virtual time. */
#include "sim.h"
#include "unit/unit.h"

#define MIB (UINT64_C(1) << 20)
#define MINUTE (60 * SECOND)
#define SMALL(...) sim_new(&(sim_config_t){.latency = 5 * MICROSECOND, __VA_ARGS__})
#define SUBMIT(...) sim_submit(sim, (sim_plan_t){__VA_ARGS__})
#define GANG(members, ...) sim_gang(sim, (sim_plan_t){__VA_ARGS__}, COUNT_OF(members), members)
#define RUN_UNTIL(condition)                                                                       \
    while (!(condition))                                                                           \
    assert_true(sim_step(sim))

/* Returns once the scheduler has heard. */
static void leave(sim_t *sim, uint32_t worker, presence_t presence, uint64_t duration)
{
    sim_set_presence(sim, worker, presence, duration);
    const sim_task_t *timer =
        sim_promise(sim, (sim_plan_t){.duration = 20 * MICROSECOND, .output_size = 4096});
    RUN_UNTIL(timer->has_result);
}

TEST(a_gang_is_not_starved_by_an_endless_stream_of_tasks)
{
    for (int is_chained = false; is_chained <= true; is_chained++) {
        sim_t *sim = SMALL(.n_workers = 4);
        sim_task_t *members[4] = {0}, *latest[16] = {0};
        uint64_t submitted_at = 0;
        for (size_t i = 0; !members[0] || !members[0]->n_runs; i++) {
            sim_task_t **task = &latest[i % COUNT_OF(latest)];
            RUN_UNTIL(!*task || (*task)->has_result);
            *task = SUBMIT(.duration = (1 + i % 3) * MILLISECOND,
                           .inputs = {is_chained && i >= 4 ? latest[(i - 4) % COUNT_OF(latest)]
                                                           : NULL});
            if (i == 50) {
                GANG(members, .kind = 1);
                submitted_at = sim_now(sim);
            }
            assert_true(!members[0] || sim_now(sim) < submitted_at + 10 * MILLISECOND);
        }
        sim_free(sim);
    }
}

TEST(tasks_use_the_workers_that_the_next_gang_cannot)
{
    sim_t *sim = SMALL(.n_workers = 4, .gpu_every = 2);
    leave(sim, 3, PRESENCE_AWAY, MINUTE);
    const sim_task_t *slow = SUBMIT(.where = 1, .duration = SECOND);
    RUN_UNTIL(slow->n_runs);
    sim_task_t *members[2];
    GANG(members, .kind = SIM_GPU_KIND);
    const sim_task_t *task = SUBMIT(.kind = 1);
    sim_run(sim);
    assert_true(task->worker == 1 && task->ended_at < MILLISECOND);
    assert_in_range(members[0]->started_at, SECOND, SECOND + MILLISECOND);
    sim_free(sim);
}

TEST(a_worker_without_its_mpi_thread_runs_tasks_but_joins_no_gang)
{
    sim_t *sim = SMALL(.n_workers = 3);
    leave(sim, 1, PRESENCE_NO_MPI, MINUTE);
    const sim_task_t *slow = SUBMIT(.where = 1, .duration = SECOND);
    RUN_UNTIL(slow->n_runs);
    sim_task_t *members[2];
    GANG(members, .kind = 1);
    const sim_task_t *task = SUBMIT(.kind = 2);
    sim_run(sim);
    assert_true(task->worker == 1 && task->ended_at < MILLISECOND);
    assert_true(members[0]->worker != 1 && members[1]->worker != 1);
    sim_free(sim);
}

TEST(nobody_idles_for_a_gang_that_needs_an_absent_worker)
{
    sim_t *sim = SMALL(.n_workers = 3);
    leave(sim, 0, PRESENCE_AWAY, MINUTE);
    sim_task_t *members[3];
    GANG(members, .kind = 1);
    const sim_task_t *task = SUBMIT(.kind = 2);
    sim_run(sim);
    assert_true(task->ended_at < MILLISECOND);
    assert_in_range(members[0]->started_at, MINUTE, MINUTE + MILLISECOND);
    sim_free(sim);
}

TEST(only_a_higher_priority_passes_a_gang)
{
    sim_t *sim = SMALL(.n_workers = 2);
    const sim_task_t *slow = SUBMIT(.where = 1, .duration = SECOND);
    RUN_UNTIL(slow->n_runs);
    sim_task_t *first[2], *narrow[1], *urgent[2];
    GANG(first, .kind = 1, .priority = 1, .duration = SECOND);
    GANG(narrow, .kind = 1, .priority = 1);
    const sim_task_t *equal = SUBMIT(.priority = 1), *higher = SUBMIT(.priority = 3);
    GANG(urgent, .kind = 1, .priority = 2, .duration = SECOND);
    sim_run(sim);
    assert_true(higher->ended_at < MILLISECOND);
    assert_in_range(urgent[0]->started_at, SECOND, SECOND + MILLISECOND);
    assert_in_range(first[0]->started_at, 2 * SECOND, 2 * SECOND + MILLISECOND);
    assert_true(narrow[0]->started_at > 3 * SECOND);
    assert_true(equal->started_at > 2 * SECOND); /* it may use a worker that `urgent` has left */
    sim_free(sim);
}

TEST(a_gang_takes_the_fullest_host_that_has_room_for_it)
{
    sim_t *sim = SMALL(.n_workers = 12, .workers_per_host = 4);
    static const uint32_t busy[] = {0, 4, 5}; /* which leaves 3, 2 and 4 idle */
    for (size_t i = 0; i < COUNT_OF(busy); i++) {
        const sim_task_t *slow = SUBMIT(.where = busy[i] + 1, .duration = MINUTE);
        RUN_UNTIL(slow->n_runs);
    }
    sim_task_t *pair[2], *four[4];
    GANG(pair, .kind = 1, .duration = SECOND);
    GANG(four, .kind = 1, .duration = SECOND);
    sim_run(sim);
    for (size_t i = 0; i < COUNT_OF(four); i++)
        assert_true(four[i]->worker / 4 == 2 && pair[i % 2]->worker / 4 == 1);
    assert_true(four[0]->started_at < MILLISECOND);
    sim_free(sim);
}

TEST(a_gang_moves_on_when_a_worker_leaves_before_it_has_started)
{
    sim_t *sim = SMALL(.n_workers = 3);
    sim_task_t *members[2];
    GANG(members, .kind = 1);
    sim_step(sim); /* the scheduler sends it to the first two workers */
    sim_set_presence(sim, 0, PRESENCE_AWAY, MINUTE);
    sim_run(sim);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        assert_true(members[i]->n_returns == 1 && members[i]->ended_at < MILLISECOND);
    sim_free(sim);
}

TEST(a_gang_is_broken_only_while_a_failed_member_has_left_others_running)
{
    for (int fails_in_setup = false; fails_in_setup <= true; fails_in_setup++) {
        sim_t *sim = SMALL(.n_workers = 3);
        sim_task_t *members[3];
        GANG(members, .duration = SECOND);
        members[1]->plan = (sim_plan_t){.failures = 1, .fails_in_setup = fails_in_setup};
        RUN_UNTIL(members[0]->has_error);
        uint64_t id = 0;
        assert_int_equal(sim_broken_gang(sim, &id) != NULL, !fails_in_setup);
        assert_int_equal(id, fails_in_setup ? 0 : members[0]->id);
        sim_run(sim);
        assert_null(sim_broken_gang(sim, &id));
        assert_int_equal(members[0]->n_runs + members[2]->n_runs, fails_in_setup ? 0 : 2);
        sim_free(sim);
    }
}

TEST(a_gang_that_a_task_awaits_does_not_hold_up_other_waiters)
{
    sim_t *sim = SMALL(.n_workers = 3);
    sim_task_t *gate = sim_promise(sim, (sim_plan_t){.duration = SECOND, .output_size = 4096}),
               *members[2];
    GANG(members, .kind = 1, .inputs = {gate});
    SUBMIT(.where = 1, .nesting = 1, .n_children = 1, .childrens_input = members[0]);
    SUBMIT(.where = 2, .nesting = 1, .n_children = 1, .childrens_input = gate);
    assert_in_range(sim_run(sim), SECOND, SECOND + MILLISECOND);
    sim_free(sim);
}

TEST(tasks_leave_an_absent_worker_unless_they_are_pinned)
{
    sim_t *sim = SMALL(.n_workers = 2);
    sim_task_t *input = SUBMIT(.where = 1, .output_size = MIB), *tasks[8];
    sim_run(sim);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) /* some are sent before the scheduler hears */
        tasks[i] = SUBMIT(.kind = 1, .inputs = {input});
    const sim_task_t *pinned = SUBMIT(.where = 1);
    sim_set_presence(sim, 0, PRESENCE_AWAY, MINUTE);
    sim_run(sim);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        assert_true(tasks[i]->worker == 1 && tasks[i]->ended_at < 10 * MILLISECOND);
    assert_true(pinned->started_at >= MINUTE);
    sim_free(sim);
}

TEST(a_task_waits_out_a_brief_absence_sooner_than_move_a_large_input)
{
    sim_t *sim = SMALL(.n_workers = 2);
    sim_task_t *input = SUBMIT(.where = 1, .output_size = 1024 * MIB);
    sim_run(sim);
    leave(sim, 0, PRESENCE_AWAY, 100 * MILLISECOND);
    SUBMIT(.kind = 1, .inputs = {input});
    sim_run(sim);
    assert_int_equal(input->n_transfers, 0);
    sim_free(sim);
}

/* The absent rank may be in an MPI call that waits for whoever waits for the shuffle. */
TEST(even_a_split_leaves_a_worker_that_stays_away)
{
    sim_t *sim = SMALL(.n_workers = 2);
    sim_task_t *input = SUBMIT(.where = 2, .output_size = 64 * MIB), *partition;
    sim_run(sim);
    leave(sim, 1, PRESENCE_AWAY, MINUTE);
    sim_shuffle(sim, (sim_plan_t){.kind = 1, .inputs = {input}}, 1, &partition);
    assert_true(sim_run(sim) < 2 * SECOND);
    sim_free(sim);
}

TEST(a_task_is_not_hidden_on_an_absent_worker_by_those_that_nobody_else_can_run)
{
    sim_t *sim = SMALL(.n_workers = 2, .gpu_every = 2);
    sim_task_t *input = SUBMIT(.where = 1, .output_size = MIB);
    sim_run(sim);
    leave(sim, 0, PRESENCE_AWAY, MINUTE);
    SUBMIT(.kind = SIM_GPU_KIND, .inputs = {input});
    const sim_task_t *task = SUBMIT(.kind = 1, .inputs = {input});
    SUBMIT(.kind = SIM_GPU_KIND, .inputs = {input});
    sim_run(sim);
    assert_true(task->ended_at < 2 * SECOND);
    sim_free(sim);
}

TEST(a_promise_settles_its_readers_even_if_it_was_released)
{
    for (uint32_t failures = 0; failures < 2; failures++) {
        sim_t *sim = SMALL(.n_workers = 2);
        sim_task_t *members[2],
            *promise = sim_promise(
                sim, (sim_plan_t){.duration = SECOND, .output_size = 4096, .failures = failures});
        const sim_task_t *reader = SUBMIT(.inputs = {promise});
        GANG(members, .inputs = {promise});
        sim_release(sim, promise);
        RUN_UNTIL(reader->has_result || reader->has_error);
        assert_in_range(sim_now(sim), SECOND, SECOND + MILLISECOND);
        sim_run(sim);
        assert_true(reader->has_error == failures && members[1]->has_error == failures);
        sim_free(sim);
    }
}

TEST(a_phase_ends_after_the_last_arrival_and_the_last_task)
{
    sim_t *sim = SMALL(.n_workers = 3, .n_hybrids = 2);
    sim_arrive(sim, 3, MEETING_STOP); /* it only works */
    sim_arrive(sim, 0, MEETING_PHASE_END);
    sim_arrive(sim, 1, MEETING_PHASE_END);
    sim_run(sim);
    assert_int_equal(sim_meeting(sim, 0), MEETING_PHASE_END);
    SUBMIT(.client = 2, .duration = SECOND, .nesting = 1, .n_children = 1);
    sim_arrive(sim, 2, MEETING_PHASE_END);
    RUN_UNTIL(sim_meeting(sim, 0) == MEETING_NONE);
    assert_in_range(sim_now(sim), 2 * SECOND, 2 * SECOND + MILLISECOND);
    assert_int_equal(sim_totals(sim)->n_deserted, 0);
    for (uint32_t client = 0; client < 3; client++) {
        RUN_UNTIL(sim_meeting(sim, client) == MEETING_NONE);
        sim_arrive(sim, client, MEETING_STOP);
    }
    sim_free(sim);
}

TEST(a_deserter_spoils_every_later_phase_but_hangs_none)
{
    sim_t *sim = SMALL(.n_workers = 1, .n_hybrids = 1);
    sim_arrive(sim, 1, MEETING_STOP);
    for (uint64_t phase = 1; phase <= 3; phase++) {
        SUBMIT(.duration = SECOND);
        sim_arrive(sim, 0, MEETING_PHASE_END);
        RUN_UNTIL(sim_meeting(sim, 0) == MEETING_NONE);
        assert_int_equal(sim_totals(sim)->n_deserted, phase);
    }
    sim_arrive(sim, 0, MEETING_STOP);
    sim_free(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gang_is_not_starved_by_an_endless_stream_of_tasks),
        cmocka_unit_test(tasks_use_the_workers_that_the_next_gang_cannot),
        cmocka_unit_test(a_worker_without_its_mpi_thread_runs_tasks_but_joins_no_gang),
        cmocka_unit_test(nobody_idles_for_a_gang_that_needs_an_absent_worker),
        cmocka_unit_test(only_a_higher_priority_passes_a_gang),
        cmocka_unit_test(a_gang_takes_the_fullest_host_that_has_room_for_it),
        cmocka_unit_test(a_gang_moves_on_when_a_worker_leaves_before_it_has_started),
        cmocka_unit_test(a_gang_is_broken_only_while_a_failed_member_has_left_others_running),
        cmocka_unit_test(a_gang_that_a_task_awaits_does_not_hold_up_other_waiters),
        cmocka_unit_test(tasks_leave_an_absent_worker_unless_they_are_pinned),
        cmocka_unit_test(a_task_waits_out_a_brief_absence_sooner_than_move_a_large_input),
        cmocka_unit_test(even_a_split_leaves_a_worker_that_stays_away),
        cmocka_unit_test(
            a_task_is_not_hidden_on_an_absent_worker_by_those_that_nobody_else_can_run),
        cmocka_unit_test(a_promise_settles_its_readers_even_if_it_was_released),
        cmocka_unit_test(a_phase_ends_after_the_last_arrival_and_the_last_task),
        cmocka_unit_test(a_deserter_spoils_every_later_phase_but_hangs_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
