/* What the scheduler chooses, seen on virtual time. */
#include "sim.h"
#include "unit/unit.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define LARGE(...)                                                                                 \
    sim_new(&(sim_config_t){.latency = 5 * MICROSECOND, .skips_audit = true, __VA_ARGS__})
#define SMALL(...) sim_new(&(sim_config_t){.latency = 5 * MICROSECOND, __VA_ARGS__})
#define SUBMIT(...) sim_submit(sim, (sim_plan_t){__VA_ARGS__})

static void run_until_started(sim_t *sim, const sim_task_t *task)
{
    while (!task->n_runs)
        assert_true(sim_step(sim));
}

TEST(thousands_of_workers_get_one_task_each)
{
    sim_t *sim = LARGE(.n_workers = 4000);
    for (int i = 0; i < 4000; i++)
        SUBMIT(.duration = SECOND);
    assert_in_range(sim_run(sim), SECOND, SECOND + MILLISECOND);
    sim_free(sim);
}

TEST(a_task_goes_to_the_worker_with_most_of_its_input)
{
    sim_t *sim = SMALL(.n_workers = 4);
    sim_task_t *small = SUBMIT(.where = 1, .output_size = GIB);
    sim_task_t *large = SUBMIT(.where = 3, .output_size = 2 * GIB);
    const sim_task_t *reader = SUBMIT(.inputs = {small, large});
    sim_run(sim);
    assert_int_equal(reader->worker, 2);
    sim_free(sim);
}

TEST(nothing_stays_queued_behind_a_slow_task_while_a_worker_is_idle)
{
    enum { COUNT = 1000 };
    for (size_t slow = 0; slow < COUNT; slow += 111) {
        sim_t *sim = LARGE(.n_workers = 3);
        sim_task_t *tasks[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            tasks[i] = SUBMIT(.duration = i == slow ? 60 * SECOND : MICROSECOND);
        sim_run(sim);
        for (size_t i = 0; i < COUNT; i++)
            assert_true(i == slow || tasks[i]->ended_at < 10 * MILLISECOND);
        sim_free(sim);
    }
}

TEST(tiny_tasks_go_in_a_batch_to_one_worker_and_leave_it_if_it_sticks)
{
    for (int sticks = 0; sticks < 2; sticks++) {
        sim_t *sim = sim_new(&(sim_config_t){.n_workers = 8});
        SUBMIT(.duration = 100);
        sim_run(sim);
        const sim_task_t *first = SUBMIT(.duration = sticks ? SECOND : 100), *rest[50];
        for (size_t i = 0; i < COUNT_OF(rest); i++)
            rest[i] = SUBMIT(.duration = 100);
        sim_run(sim);
        for (size_t i = 0; i < COUNT_OF(rest); i++) {
            assert_int_equal(rest[i]->worker != first->worker, sticks);
            assert_true(rest[i]->ended_at < 5 * MILLISECOND);
        }
        sim_free(sim);
    }
}

TEST(a_task_whose_input_was_late_is_taken_from_behind_the_one_that_overtook_it)
{
    sim_t *sim = SMALL(.n_workers = 2);
    run_until_started(sim, SUBMIT(.where = 1, .duration = SECOND));
    const sim_task_t *late = SUBMIT(.inputs = {sim_put(sim, 100 << 10, false)});
    for (uint32_t steps = 0; steps < 2; steps++) /* it goes to the second worker */
        sim_step(sim);
    const sim_task_t *slow = SUBMIT(.where = 2, .duration = 60 * SECOND);
    sim_run(sim);
    assert_true(slow->started_at < late->started_at);
    assert_true(late->ended_at < 2 * SECOND);
    sim_free(sim);
}

TEST(tasks_stay_with_their_data_while_their_worker_waits)
{
    enum { COUNT = 60 };
    sim_t *sim = SMALL(.n_workers = 3);
    sim_task_t *parts[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        parts[i] = SUBMIT(.where = 1 + i % 3, .output_size = 64 * MIB);
    sim_run(sim);
    for (size_t i = 0; i < COUNT; i++)
        SUBMIT(.kind = 1, .duration = MILLISECOND, .nesting = 1, .n_children = 1,
               .inputs = {parts[i]});
    sim_run(sim);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(parts[i]->n_transfers, 0);
    sim_free(sim);
}

TEST(a_worker_that_joins_late_takes_its_share)
{
    sim_t *sim = SMALL(.n_workers = 1);
    const sim_task_t *first = SUBMIT(.duration = SECOND);
    for (int i = 1; i < 10; i++)
        SUBMIT(.duration = SECOND);
    run_until_started(sim, first);
    sim_add_worker(sim);
    assert_in_range(sim_run(sim), 5 * SECOND, 5 * SECOND + MILLISECOND);
    sim_free(sim);
}

TEST(a_chain_does_not_wait_for_the_scheduler_between_its_links)
{
    sim_t *sim =
        sim_new(&(sim_config_t){.n_workers = 4, .latency = 50 * MICROSECOND, .skips_audit = true});
    sim_task_t *last = NULL;
    for (int i = 0; i < 10000; i++)
        last = SUBMIT(.duration = MICROSECOND, .output_size = 8, .inputs = {last});
    assert_in_range(sim_run(sim), 10 * MILLISECOND, 12 * MILLISECOND);
    sim_free(sim);
}

TEST(chains_finish_before_new_ones_start)
{
    enum { CHAINS = 1000 };
    sim_t *sim = LARGE(.n_workers = 3);
    sim_task_t *made[CHAINS];
    for (size_t i = 0; i < CHAINS; i++)
        made[i] = SUBMIT(.duration = MICROSECOND, .output_size = 4 * MIB);
    for (size_t i = 0; i < CHAINS; i++) {
        SUBMIT(.kind = 1, .duration = MILLISECOND, .inputs = {made[i]});
        sim_release(sim, made[i]);
    }
    sim_run(sim);
    assert_in_range(sim_totals(sim)->most_bytes, 4 * MIB, 12 * MIB);
    sim_free(sim);
}

TEST(the_other_input_of_a_pair_is_made_next)
{
    enum { PAIRS = 500 };
    sim_t *sim = LARGE(.n_workers = 2);
    sim_task_t *made[2 * PAIRS];
    for (size_t i = 0; i < COUNT_OF(made); i++)
        made[i] = SUBMIT(.duration = 10 * MILLISECOND, .output_size = 4 * MIB);
    for (size_t i = 0; i < PAIRS; i++)
        SUBMIT(.kind = 1, .duration = MILLISECOND, .inputs = {made[i], made[PAIRS + i]});
    for (size_t i = 0; i < COUNT_OF(made); i++)
        sim_release(sim, made[i]);
    sim_run(sim);
    assert_in_range(sim_totals(sim)->most_bytes, 8 * MIB, 40 * MIB);
    sim_free(sim);
}

static void check_priorities(bool is_gated, uint32_t where)
{
    static const int32_t priorities[] = {-2, 0, 5, INT32_MIN, 1, INT32_MAX, 3, -1};
    sim_t *sim = SMALL(.n_workers = 1);
    sim_task_t *gate = SUBMIT(.duration = SECOND), *tasks[COUNT_OF(priorities)];
    run_until_started(sim, gate);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        tasks[i] = SUBMIT(.duration = SECOND, .priority = priorities[i], .where = where,
                          .inputs = {is_gated ? gate : NULL});
        sim_step(sim);
    }
    sim_run(sim);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        for (size_t j = 0; j < COUNT_OF(tasks); j++)
            assert_true(priorities[i] <= priorities[j] || tasks[i]->ended_at < tasks[j]->ended_at);
    sim_free(sim);
}

TEST(a_higher_priority_overtakes_what_a_worker_has_queued)
{
    for (uint32_t variant = 0; variant < 4; variant++)
        check_priorities(variant / 2, variant % 2);
}

TEST(urgent_tasks_leave_a_stuck_worker_for_one_that_runs_lesser_tasks)
{
    sim_t *sim = SMALL(.n_workers = 3);
    sim_task_t *urgent[20];
    for (uint32_t where = 1; where <= 3; where++)
        SUBMIT(.where = where, .duration = where == 1 ? SECOND : 60 * SECOND);
    for (size_t i = 0; i < COUNT_OF(urgent); i++)
        urgent[i] = SUBMIT(.kind = 1, .priority = 1, .duration = MILLISECOND);
    for (int i = 0; i < 200; i++)
        SUBMIT(.kind = 1, .where = 1, .duration = MILLISECOND);
    sim_run(sim);
    for (size_t i = 0; i < COUNT_OF(urgent); i++)
        assert_true(urgent[i]->ended_at < SECOND + 30 * MILLISECOND);
    sim_free(sim);
}

TEST(urgent_tasks_that_come_one_by_one_overtake_without_a_recall)
{
    for (uint32_t where = 0; where <= 1; where++) {
        sim_t *sim = SMALL(.n_workers = 1, .gpu_every = 1);
        run_until_started(sim, SUBMIT(.duration = 10 * MILLISECOND));
        const sim_task_t *lesser = SUBMIT(.duration = 10 * MILLISECOND);
        for (int i = 0; i < 10; i++)
            SUBMIT(.duration = 10 * MILLISECOND);
        for (int i = 0; i < 200; i++)
            run_until_started(sim,
                              SUBMIT(.duration = 10 * MILLISECOND, .priority = 1, .where = where));
        assert_int_equal(lesser->n_runs, 0);
        assert_int_equal(sim_totals(sim)->n_returned, 0);
        sim_free(sim);
    }
}

TEST(a_retry_goes_to_another_worker)
{
    sim_t *sim = SMALL(.n_workers = 3);
    const sim_task_t *task = SUBMIT(.failures = 1, .retries = 1);
    SUBMIT(.kind = 1, .where = 2, .duration = 10 * MILLISECOND);
    run_until_started(sim, task);
    const uint32_t first_worker = task->worker;
    sim_run(sim);
    assert_true(task->has_result && task->worker != first_worker);
    sim_free(sim);
}

TEST(an_input_that_many_read_goes_once_to_each_host_down_a_tree)
{
    enum { HOSTS = 64, PER_HOST = 4 };
    for (int origin = 0; origin < 3; origin++) {
        sim_t *sim = LARGE(.n_workers = HOSTS * PER_HOST, .workers_per_host = PER_HOST);
        sim_task_t *input =
            origin ? sim_put(sim, 100 * MIB, origin == 1) : SUBMIT(.output_size = 100 * MIB);
        for (int i = 0; i < 3600; i++)
            SUBMIT(.kind = 1, .duration = SECOND, .inputs = {input});
        assert_in_range(sim_run(sim), 15 * SECOND, 17 * SECOND);
        assert_int_equal(input->n_transfers, HOSTS - !origin);
        assert_in_range(input->n_from_owner, 1, 7);
        assert_int_equal(sim_totals(sim)->most_bytes, 100 * MIB);
        sim_free(sim);
    }
}

TEST(device_memory_that_many_read_goes_down_a_tree_of_workers)
{
    sim_t *sim = LARGE(.n_workers = 32, .workers_per_host = 4, .gpu_every = 1);
    sim_task_t *input = SUBMIT(.output_size = 100 * MIB, .on_device = true);
    for (int i = 0; i < 360; i++)
        SUBMIT(.kind = SIM_GPU_KIND, .duration = SECOND, .inputs = {input});
    sim_run(sim);
    assert_int_equal(input->n_transfers, 31);
    assert_in_range(input->n_from_owner, 1, 6);
    sim_free(sim);
}

TEST(recursion_keeps_the_workers_busy_and_their_stacks_low)
{
    sim_t *sim = LARGE(.n_workers = 8);
    SUBMIT(.duration = MILLISECOND, .nesting = 11, .n_children = 2);
    const uint64_t ideal = 4095 * MILLISECOND / 8;
    assert_in_range(sim_run(sim), ideal, ideal * 5 / 4);
    assert_in_range(sim_totals(sim)->highest_stack, 2, 12);
    sim_free(sim);
}

TEST(a_driver_that_submits_without_end_is_held_back)
{
    sim_t *sim = LARGE(.n_workers = 2, .pending_limit = MIB);
    for (int i = 0; i < 20000; i++) {
        sim_release(sim, SUBMIT(.duration = MILLISECOND));
        for (int step = 0; step < 2 || sim_is_paused(sim); step++)
            sim_step(sim);
    }
    assert_in_range(sim_totals(sim)->most_pending, MIB / 512, MIB / 256);
    sim_free(sim);
}

/* Whether the second of two workers gets one of three splits, when the first has their input and
 * is stuck for a minute. */
static bool moves_a_split(uint64_t input_size)
{
    sim_t *sim = SMALL(.n_workers = 2);
    sim_task_t *input = SUBMIT(.where = 1, .output_size = input_size), *partitions[2];
    run_until_started(sim, SUBMIT(.where = 1, .duration = 60 * SECOND));
    sim_shuffle(sim, (sim_plan_t){.kind = 1, .inputs = {input, input, input}}, 2, partitions);
    sim_run(sim);
    const bool moved = input->n_transfers;
    sim_free(sim);
    return moved;
}

TEST(a_split_stays_with_a_large_input)
{
    assert_true(moves_a_split(128 << 10));
    assert_false(moves_a_split(GIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thousands_of_workers_get_one_task_each),
        cmocka_unit_test(a_task_goes_to_the_worker_with_most_of_its_input),
        cmocka_unit_test(nothing_stays_queued_behind_a_slow_task_while_a_worker_is_idle),
        cmocka_unit_test(tiny_tasks_go_in_a_batch_to_one_worker_and_leave_it_if_it_sticks),
        cmocka_unit_test(a_task_whose_input_was_late_is_taken_from_behind_the_one_that_overtook_it),
        cmocka_unit_test(tasks_stay_with_their_data_while_their_worker_waits),
        cmocka_unit_test(a_worker_that_joins_late_takes_its_share),
        cmocka_unit_test(a_chain_does_not_wait_for_the_scheduler_between_its_links),
        cmocka_unit_test(chains_finish_before_new_ones_start),
        cmocka_unit_test(the_other_input_of_a_pair_is_made_next),
        cmocka_unit_test(a_higher_priority_overtakes_what_a_worker_has_queued),
        cmocka_unit_test(urgent_tasks_leave_a_stuck_worker_for_one_that_runs_lesser_tasks),
        cmocka_unit_test(urgent_tasks_that_come_one_by_one_overtake_without_a_recall),
        cmocka_unit_test(a_retry_goes_to_another_worker),
        cmocka_unit_test(an_input_that_many_read_goes_once_to_each_host_down_a_tree),
        cmocka_unit_test(device_memory_that_many_read_goes_down_a_tree_of_workers),
        cmocka_unit_test(recursion_keeps_the_workers_busy_and_their_stacks_low),
        cmocka_unit_test(a_driver_that_submits_without_end_is_held_back),
        cmocka_unit_test(a_split_stays_with_a_large_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
