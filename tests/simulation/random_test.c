/* Seeded jobs that mix everything the scheduler does. The simulation checks each step. */
#include "sim.h"
#include "unit/unit.h"

#define LONG_ABSENCE (4 * SECOND) /* in which all that can go on without the worker must do so */

enum { N_TASKS = 150, RECENT = 24 };

typedef struct driver {
    sim_t *sim;
    sim_config_t config;
    uint64_t seed;
    sim_task_t *tasks[N_TASKS + SIM_MAX_GANG];
    size_t n_tasks;
    sim_task_t *favourite; /* which many read */
    bool has_gangs, has_absences, has_phases, breaks_gpus;
} driver_t;

static uint64_t roll(driver_t *driver, uint64_t bound)
{
    return sim_random(&driver->seed, bound);
}

/* NULL if the one that comes up has been released. */
static sim_task_t *pick_recent(driver_t *driver)
{
    const uint64_t reach = min_u64(driver->n_tasks, roll(driver, 2) ? 1 : RECENT);
    sim_task_t *task = reach ? driver->tasks[driver->n_tasks - 1 - roll(driver, reach)] : NULL;
    return task && !task->released ? task : NULL;
}

static sim_plan_t random_plan(driver_t *driver)
{
    sim_plan_t plan = {.kind = (uint32_t)roll(driver, SIM_KINDS - !driver->config.gpu_every)};
    plan.duration = roll(driver, MICROSECOND << 5 * plan.kind);
    if (plan.kind == 0 && roll(driver, 16) == 0) /* a tiny kind that is suddenly slow */
        plan.duration = MILLISECOND;
    plan.output_size = roll(driver, UINT64_C(1) << roll(driver, 26));
    plan.on_device = roll(driver, 4) == 0;
    plan.failures = roll(driver, 30) ? 0 : 1 + (uint32_t)roll(driver, 2);
    plan.retries = (uint32_t)roll(driver, 3);
    plan.priority = roll(driver, 4) ? 0 : (int32_t)roll(driver, 7) - 3;
    if (roll(driver, 8) == 0 && plan.kind != SIM_GPU_KIND)
        plan.where = 1 + (uint32_t)roll(driver, driver->config.n_workers);
    if (plan.where && driver->breaks_gpus)
        plan.pin = (pinning_t)roll(driver, PIN_DEVICELESS + 1);
    if (plan.pin != PIN_DEVICELESS && roll(driver, 16) == 0) {
        plan.nesting = 1 + (uint32_t)roll(driver, 3);
        plan.n_children = 1 + (uint32_t)roll(driver, 3);
        plan.varies_children = true;
        plan.failures = roll(driver, 4) == 0;
    }
    return plan;
}

static sim_plan_t random_plan_with_inputs(driver_t *driver)
{
    sim_plan_t plan = random_plan(driver);
    size_t n_inputs = 0;
    if (driver->favourite && !driver->favourite->released && roll(driver, 2))
        plan.inputs[n_inputs++] = driver->favourite;
    for (uint64_t tries = roll(driver, SIM_MAX_INPUTS); tries--;)
        n_inputs += (plan.inputs[n_inputs] = pick_recent(driver)) != NULL;
    return plan;
}

static uint32_t submit_gang(driver_t *driver, sim_plan_t plan, sim_task_t **members)
{
    const uint32_t every = plan.kind == SIM_GPU_KIND ? driver->config.gpu_every : 1;
    const uint32_t n_suited = (driver->config.n_workers + every - 1) / every;
    const uint32_t size = 1 + (uint32_t)roll(driver, min_u64(n_suited, SIM_MAX_GANG));
    plan.where = plan.retries = plan.failures = 0;
    plan.pin = PIN_WORKER;
    plan.fails_in_setup = roll(driver, 2);
    if (!plan.nesting && roll(driver, 4) == 0) {
        plan.nesting = 1;
        plan.n_children = 1 + (uint32_t)roll(driver, 3);
        plan.varies_children = true;
    }
    sim_gang(driver->sim, plan, size, members);
    for (uint32_t i = 0; i < size; i++) {
        members[i]->plan.duration = roll(driver, plan.duration + 1);
        members[i]->plan.failures = roll(driver, 30) == 0;
    }
    return size;
}

static uint32_t submit_shuffle(driver_t *driver, sim_plan_t plan, sim_task_t **partitions)
{
    const uint32_t count = 1 + (uint32_t)roll(driver, 4);
    plan.shared = roll(driver, 2) ? pick_recent(driver) : NULL;
    sim_shuffle(driver->sim, plan, count, partitions);
    return count;
}

static sim_plan_t random_promise(driver_t *driver)
{
    sim_plan_t plan = {.duration = roll(driver, MICROSECOND << roll(driver, 15))};
    plan.output_size = 2000 + roll(driver, 4 << 20);
    plan.on_device = roll(driver, 2);
    plan.failures = roll(driver, 8) == 0;
    return plan;
}

static void submit_something(driver_t *driver)
{
    sim_task_t **next = &driver->tasks[driver->n_tasks];
    const sim_plan_t plan = random_plan_with_inputs(driver);
    const uint64_t choice = roll(driver, 100);
    uint32_t count = 1;
    if (choice < 3)
        *next = sim_put(driver->sim, 2000 + roll(driver, 4 << 20), roll(driver, 2));
    else if (choice < 7 && plan.inputs[0])
        count = submit_shuffle(driver, plan, next);
    else if (choice < 10)
        *next = sim_promise(driver->sim, random_promise(driver));
    else if (choice < 20 && driver->has_gangs)
        count = submit_gang(driver, plan, next);
    else
        *next = sim_submit(driver->sim, plan);
    if ((*next)->plan.output_size >= WIRE_MIN_SHARED && roll(driver, 4) == 0)
        driver->favourite = *next;
    driver->n_tasks += count;
}

static void change_presence(driver_t *driver)
{
    const uint32_t worker = (uint32_t)roll(driver, driver->config.n_workers);
    const presence_t presence = roll(driver, 3) ? PRESENCE_AWAY : PRESENCE_NO_MPI;
    const uint64_t duration =
        roll(driver, 12) ? roll(driver, MICROSECOND << roll(driver, 17)) : LONG_ABSENCE;
    sim_set_presence(driver->sim, worker, presence, duration);
}

/* The other clients have no inputs to give their tasks. One that stops here is a deserter. */
static void act_in_phase(driver_t *driver)
{
    sim_plan_t plan = random_plan(driver);
    plan.client = (uint32_t)roll(driver, driver->config.n_hybrids + 1);
    sim_task_t *members[SIM_MAX_GANG];
    const uint64_t choice = roll(driver, 100);
    if (sim_meeting(driver->sim, plan.client) != MEETING_NONE)
        return;
    if (choice < 50)
        sim_arrive(driver->sim, plan.client,
                   plan.client && choice < 3 ? MEETING_STOP : MEETING_PHASE_END);
    else if (choice < 60 && driver->has_gangs)
        submit_gang(driver, plan, members);
    else
        sim_submit(driver->sim, plan);
}

static void act_as_mpi_program(driver_t *driver)
{
    if (driver->has_absences && roll(driver, 12) == 0)
        change_presence(driver);
    if (driver->has_phases && roll(driver, 12) == 0)
        act_in_phase(driver);
}

/* The others may have come to the end of a phase that the driver never ends. */
static void stop_driver(driver_t *driver)
{
    for (bool is_awaited = true; is_awaited;) {
        is_awaited = false;
        for (uint32_t client = 0; client <= driver->config.n_workers; client++) {
            if (sim_meeting(driver->sim, client) == MEETING_NONE)
                sim_arrive(driver->sim, client, MEETING_STOP);
            is_awaited |= sim_meeting(driver->sim, client) == MEETING_PHASE_END;
        }
        assert_true(sim_step(driver->sim));
    }
}

static void act(driver_t *driver, uint64_t pace)
{
    const uint64_t choice = roll(driver, 100);
    sim_task_t *recent = pick_recent(driver);
    const bool is_at_meeting = sim_meeting(driver->sim, 0) != MEETING_NONE;
    if (choice < 50 && !sim_is_paused(driver->sim) && !is_at_meeting) {
        submit_something(driver);
    } else if (choice < 82 || is_at_meeting) {
        for (uint64_t steps = roll(driver, pace); steps--;)
            sim_step(driver->sim);
    } else if (choice == 82) {
        sim_add_worker(driver->sim);
        driver->config.n_workers++;
    } else if (recent && choice < 85) {
        sim_cancel(driver->sim, recent);
    } else if (recent && recent != driver->favourite) {
        sim_release(driver->sim, recent);
    }
}

static sim_totals_t run_random_job(uint64_t seed)
{
    driver_t driver = {.seed = seed, .config.seed = seed};
    driver.config.n_workers = 1 + (uint32_t)roll(&driver, 1U << roll(&driver, 6));
    driver.config.workers_per_host = 1 + (uint32_t)roll(&driver, 4);
    driver.config.gpu_every = (uint32_t)roll(&driver, 4);
    driver.config.latency = roll(&driver, 4) ? MICROSECOND << roll(&driver, 12) : 0;
    driver.config.fetch_faults = roll(&driver, 3) ? 0 : 8;
    driver.config.pending_limit = roll(&driver, 4) ? 0 : 16 << 10;
    driver.config.n_hybrids = (uint32_t)roll(&driver, min_u64(driver.config.n_workers, 4) + 1);
    driver.config.members_meet_again = roll(&driver, 2);
    driver.has_gangs = roll(&driver, 3);
    driver.has_absences = roll(&driver, 2);
    driver.has_phases = roll(&driver, 3) == 0;
    driver.breaks_gpus = seed % 3 == 0;
    driver.sim = sim_new(&driver.config);
    for (const uint64_t pace = 2U << roll(&driver, 5); driver.n_tasks < N_TASKS;) {
        act(&driver, pace);
        act_as_mpi_program(&driver);
        if (driver.breaks_gpus && roll(&driver, 60) == 0)
            sim_break_gpu(driver.sim, (uint32_t)roll(&driver, driver.config.n_workers));
    }
    if (driver.has_phases)
        stop_driver(&driver);
    sim_run(driver.sim);
    const sim_totals_t totals = *sim_totals(driver.sim);
    sim_free(driver.sim);
    return totals;
}

TEST(random_jobs_end_with_every_invariant_kept)
{
    const uint64_t n_seeds = getenv("GDRT_TEST_LONG") ? 10000 : 300;
    sim_totals_t all = {0};
    for (uint64_t seed = 0; seed < n_seeds; seed++) {
        const sim_totals_t job = run_random_job(seed);
        all.n_chained += job.n_chained;
        all.n_returned += job.n_returned;
        all.n_gangs_started += job.n_gangs_started;
        all.n_turned_back += job.n_turned_back;
        all.n_phases += job.n_phases;
        all.n_deserted += job.n_deserted;
        all.n_broken += job.n_broken;
        all.highest_stack = max_u64(all.highest_stack, job.highest_stack);
    }
    assert_true(all.n_chained > n_seeds && all.n_returned > n_seeds);
    assert_true(all.n_gangs_started > n_seeds && all.n_turned_back > n_seeds / 10);
    assert_true(all.n_phases > n_seeds / 4 && all.n_deserted > n_seeds / 100);
    assert_true(all.n_broken > n_seeds / 4);
    assert_int_equal(all.highest_stack, 4);
}

TEST(a_seed_always_gives_the_same_job)
{
    const sim_totals_t first = run_random_job(7), second = run_random_job(7);
    assert_int_equal(first.n_tasks, second.n_tasks);
    assert_int_equal(first.n_returned, second.n_returned);
    assert_int_equal(first.most_bytes, second.most_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_jobs_end_with_every_invariant_kept),
                                       cmocka_unit_test(a_seed_always_gives_the_same_job)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
