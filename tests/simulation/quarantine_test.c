/* What the scheduler does without a worker whose GPU has failed. */
#include "sim.h"
#include "unit/unit.h"

#define GPUS(...) sim_new(&(sim_config_t){.latency = 5 * MICROSECOND, .gpu_every = 1, __VA_ARGS__})
#define SUBMIT(...) sim_submit(sim, (sim_plan_t){__VA_ARGS__})

enum { MIB = 1 << 20 };

static void run_until_started(sim_t *sim, const sim_task_t *task, uint32_t times)
{
    while (task->n_runs < times)
        assert_true(sim_step(sim));
}

static void break_and_settle(sim_t *sim, uint32_t worker)
{
    sim_break_gpu(sim, worker);
    sim_run(sim);
}

TEST(only_the_running_task_fails)
{
    sim_t *sim = GPUS(.n_workers = 2);
    const sim_task_t *tasks[20];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        tasks[i] = SUBMIT(.duration = SECOND);
    run_until_started(sim, tasks[0], 1);
    break_and_settle(sim, tasks[0]->worker);
    assert_true(tasks[0]->has_error);
    for (size_t i = 1; i < COUNT_OF(tasks); i++)
        assert_true(tasks[i]->has_result && tasks[i]->worker != tasks[0]->worker);
    sim_free(sim);
}

TEST(a_task_with_retries_breaks_at_most_two_gpus)
{
    for (uint32_t n_crashes = 1; n_crashes <= 2; n_crashes++) {
        sim_t *sim = GPUS(.n_workers = 4);
        const sim_task_t *task = SUBMIT(.duration = SECOND, .retries = 9);
        for (uint32_t i = 1; i <= n_crashes; i++) {
            run_until_started(sim, task, i);
            sim_break_gpu(sim, task->worker);
        }
        sim_run(sim);
        assert_int_equal(task->n_runs, 2);
        assert_int_equal(task->has_result, n_crashes == 1);
        sim_free(sim);
    }
}

TEST(a_pinned_task_fails_moves_or_stays_as_its_pin_says)
{
    for (int is_early = false; is_early <= true; is_early++) {
        sim_t *sim = GPUS(.n_workers = 4, .workers_per_host = 2);
        if (is_early)
            break_and_settle(sim, 2);
        const sim_task_t *bound = SUBMIT(.where = 3), *local = SUBMIT(.where = 3, .pin = PIN_NODE);
        const sim_task_t *stays = SUBMIT(.where = 3, .pin = PIN_DEVICELESS), *loose[30];
        for (size_t i = 0; i < COUNT_OF(loose); i++)
            loose[i] = SUBMIT(.where = 3, .pin = PIN_LOOSE);
        sim_step(sim);
        break_and_settle(sim, 2);
        assert_true(bound->has_error && !bound->n_runs);
        assert_true(local->has_result && local->worker == 3);
        assert_true(stays->has_result && stays->worker == 2);
        uint32_t counts[4] = {0};
        for (size_t i = 0; i < COUNT_OF(loose); i++)
            counts[loose[i]->worker] += loose[i]->has_result;
        assert_memory_equal(counts, ((uint32_t[]){10, 10, 0, 10}), sizeof counts);
        sim_free(sim);
    }
}

TEST(an_open_shuffle_loses_its_partitions_there_and_a_new_one_none)
{
    sim_t *sim = GPUS(.n_workers = 3);
    sim_task_t *input = SUBMIT(.where = 1, .duration = SECOND), *open[6], *later[6];
    sim_shuffle(sim, (sim_plan_t){.inputs = {input}}, COUNT_OF(open), open);
    run_until_started(sim, input, 1);
    break_and_settle(sim, 1);
    sim_shuffle(sim, (sim_plan_t){.inputs = {input}}, COUNT_OF(later), later);
    sim_run(sim);
    for (size_t i = 0; i < COUNT_OF(open); i++) {
        assert_int_equal(open[i]->has_result, i % 3 != 1);
        assert_true(later[i]->has_result);
        assert_int_equal(later[i]->worker, i % 2 * 2);
    }
    sim_free(sim);
}

TEST(a_gang_fails_only_if_too_few_are_left)
{
    sim_t *sim = GPUS(.n_workers = 3);
    sim_task_t *three[3], *two[2];
    sim_gang(sim, (sim_plan_t){0}, 3, three);
    sim_gang(sim, (sim_plan_t){0}, 2, two);
    sim_step(sim);
    break_and_settle(sim, 0);
    assert_true(three[0]->has_error && two[0]->has_result && two[1]->has_result);
    sim_free(sim);
}

TEST(without_gpus_only_the_tasks_that_need_one_fail)
{
    sim_t *sim = sim_new(&(sim_config_t){.n_workers = 2, .gpu_every = 2});
    break_and_settle(sim, 0);
    sim_task_t *any = SUBMIT(.kind = 0), *on_gpu = SUBMIT(.kind = SIM_GPU_KIND), *partitions[2];
    sim_shuffle(sim, (sim_plan_t){.kind = SIM_GPU_KIND, .inputs = {any}}, 2, partitions);
    sim_run(sim);
    assert_true(any->has_result && on_gpu->has_error);
    assert_true(partitions[0]->has_error && partitions[1]->has_error);
    sim_free(sim);
}

TEST(device_data_spreads_from_the_copies_that_are_left)
{
    for (uint32_t broken = 0; broken < 3; broken++) {
        sim_t *sim = GPUS(.n_workers = 12);
        sim_task_t *data = SUBMIT(.where = 1, .output_size = 8 * MIB, .on_device = true);
        const sim_task_t *readers[12];
        for (uint32_t i = 1; i < COUNT_OF(readers); i++) {
            if (i == 3) {
                sim_run(sim);
                break_and_settle(sim, broken);
            }
            readers[i] = SUBMIT(.where = i + 1, .inputs = {data});
        }
        sim_run(sim);
        for (size_t i = 1; i < COUNT_OF(readers); i++)
            assert_true(readers[i]->has_result);
        sim_free(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_running_task_fails),
        cmocka_unit_test(a_task_with_retries_breaks_at_most_two_gpus),
        cmocka_unit_test(a_pinned_task_fails_moves_or_stays_as_its_pin_says),
        cmocka_unit_test(an_open_shuffle_loses_its_partitions_there_and_a_new_one_none),
        cmocka_unit_test(a_gang_fails_only_if_too_few_are_left),
        cmocka_unit_test(without_gpus_only_the_tasks_that_need_one_fail),
        cmocka_unit_test(device_data_spreads_from_the_copies_that_are_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
