/* Seeded jobs that survive, and meet every fault. The simulation checks each step and each result.
 * A seed uses only some features, so that in many jobs nothing has an excuse to fail. */
#include "sim.h"
#include "unit/unit.h"

enum { N_TASKS = 100, RECENT = 24, MOST_AT_ONCE = 12, MOST_CLIENTS = 3 };

typedef enum feature {
    KILLS,
    STOPS,
    CUTS,
    HOST_LOSSES,
    LEAVES,
    KILLERS,
    NESTING,
    SHUFFLES,
    SAVES,
    GUESTS,
    FIRST_RARE,
    ATTACHED_CLIENTS = FIRST_RARE,
    LOST_SEATS,
    FAILURES,
    LOANS,
    FICKLE_TASKS,
    BROKEN_GPUS,
    DRAIN,
    FEATURE_COUNT
} feature_t;

typedef struct client {
    uint32_t peer;
    sim_task_t *tasks[N_TASKS + MOST_AT_ONCE];
    size_t n_tasks;
    sim_task_t *favourite; /* which many read */
} client_t;

typedef struct driver {
    sim_t *sim;
    sim_config_t config;
    uint64_t seed;
    bool has[FEATURE_COUNT];
    client_t clients[MOST_CLIENTS];
    size_t n_tasks;
    uint32_t n_workers;
} driver_t;

static uint64_t roll(driver_t *driver, uint64_t bound)
{
    return sim_random(&driver->seed, bound);
}

static bool now_and_then(driver_t *driver, feature_t feature, uint64_t odds)
{
    return driver->has[feature] && roll(driver, odds) == 0;
}

/* NULL if the one that comes up has been released. */
static sim_task_t *pick_recent(driver_t *driver, const client_t *client)
{
    const uint64_t reach = min_u64(client->n_tasks, roll(driver, 2) ? 1 : RECENT);
    sim_task_t *task = reach ? client->tasks[client->n_tasks - 1 - roll(driver, reach)] : NULL;
    return task && !task->released ? task : NULL;
}

static void add_children(driver_t *driver, sim_plan_t *plan)
{
    plan->nesting = 1 + (uint32_t)roll(driver, 2);
    plan->n_children = 1 + (uint32_t)roll(driver, 3);
    plan->varies_children = roll(driver, 2);
    plan->reads_children = roll(driver, 4);
    plan->childrens_input = roll(driver, 2) ? plan->inputs[0] : NULL;
}

static sim_plan_t random_plan(driver_t *driver, const client_t *client)
{
    sim_plan_t plan = {.kind = (uint32_t)roll(driver, SIM_KINDS - !driver->config.gpu_every),
                       .client = client->peer};
    plan.duration = roll(driver, MICROSECOND << 4 * plan.kind);
    plan.output_size = roll(driver, UINT64_C(1) << (roll(driver, 4) ? 12 + roll(driver, 11) : 8));
    plan.on_device = roll(driver, 4) == 0;
    plan.priority = roll(driver, 4) ? 0 : (int32_t)roll(driver, 7) - 3;
    plan.failures = now_and_then(driver, FAILURES, 20);
    plan.retries = (uint32_t)roll(driver, 3);
    plan.is_fickle = now_and_then(driver, FICKLE_TASKS, 20);
    if (now_and_then(driver, KILLERS, 40))
        plan.kills = roll(driver, 2) ? SIM_ALWAYS : 1 + (uint32_t)roll(driver, 2);
    if (roll(driver, 8) == 0 && plan.kind != SIM_GPU_KIND) {
        plan.where = 1 + (uint32_t)roll(driver, driver->n_workers);
        plan.pin = (pinning_t)roll(driver, PIN_DEVICELESS + 1);
    }
    size_t n_inputs = 0;
    if (client->favourite && !client->favourite->released && roll(driver, 2))
        plan.inputs[n_inputs++] = client->favourite;
    for (uint64_t tries = roll(driver, SIM_MAX_INPUTS); tries--;)
        n_inputs += (plan.inputs[n_inputs] = pick_recent(driver, client)) != NULL;
    return plan;
}

static uint32_t submit_shuffle(driver_t *driver, client_t *client, sim_plan_t plan)
{
    const uint32_t count = 1 + (uint32_t)roll(driver, 6);
    plan.shared = roll(driver, 3) ? NULL : pick_recent(driver, client);
    plan.piece_size = roll(driver, UINT64_C(1) << roll(driver, 22));
    sim_shuffle(driver->sim, plan, count, &client->tasks[client->n_tasks]);
    return count;
}

static uint32_t submit_gang(driver_t *driver, client_t *client, sim_plan_t plan)
{
    const uint32_t size = 1 + (uint32_t)roll(driver, min_u64(driver->config.n_workers, 3));
    plan.kind = plan.where = plan.retries = plan.kills = 0;
    plan.pin = PIN_WORKER;
    sim_gang(driver->sim, plan, size, &client->tasks[client->n_tasks]);
    return size;
}

static uint32_t submit_map(driver_t *driver, client_t *client, sim_plan_t plan)
{
    const uint32_t count = 2 + (uint32_t)roll(driver, MOST_AT_ONCE - 1);
    for (uint32_t i = 0; i < count; i++, plan.kills = 0)
        client->tasks[client->n_tasks + i] = sim_submit(driver->sim, plan);
    return count;
}

static uint32_t submit_task(driver_t *driver, client_t *client, sim_plan_t plan)
{
    plan.n_outputs = roll(driver, 6) ? 1 : 2 + (uint32_t)roll(driver, 3);
    if (plan.pin != PIN_DEVICELESS && now_and_then(driver, NESTING, 8))
        add_children(driver, &plan);
    const sim_task_t *task = sim_submit(driver->sim, plan);
    for (uint32_t i = 0; i < plan.n_outputs; i++)
        client->tasks[client->n_tasks + i] = sim_output(driver->sim, task, i);
    return plan.n_outputs;
}

static void submit_something(driver_t *driver, client_t *client)
{
    sim_task_t **next = &client->tasks[client->n_tasks];
    const sim_plan_t plan = random_plan(driver, client);
    uint32_t count = 1;
    if (roll(driver, 16) == 0)
        *next =
            sim_put_from(driver->sim, client->peer, 2000 + roll(driver, 4 << 20), roll(driver, 2));
    else if (plan.inputs[0] && now_and_then(driver, SHUFFLES, 5))
        count = submit_shuffle(driver, client, plan);
    else if (!client->peer && now_and_then(driver, LOANS, 16))
        *next =
            sim_promise(driver->sim, (sim_plan_t){.duration = plan.duration, .output_size = 5000});
    else if (!client->peer && driver->config.spares_founders && roll(driver, 10) == 0)
        count = submit_gang(driver, client, plan);
    else if (roll(driver, 16) == 0)
        count = submit_map(driver, client, plan);
    else
        count = submit_task(driver, client, plan);
    if ((*next)->plan.output_size >= WIRE_MIN_SHARED && roll(driver, 3) == 0)
        client->favourite = *next;
    client->n_tasks += count;
    driver->n_tasks += count;
}

static void use_result(driver_t *driver, const client_t *client, sim_task_t *task)
{
    if (now_and_then(driver, SAVES, 4))
        sim_save(driver->sim, task);
    else if (roll(driver, 4) == 0)
        sim_read(driver->sim, task);
    else if (now_and_then(driver, FAILURES, 10))
        sim_cancel(driver->sim, task);
    else if (task->is_put && now_and_then(driver, LOANS, 2))
        sim_withdraw(driver->sim, task);
    else if (task != client->favourite || roll(driver, 8) == 0)
        sim_release(driver->sim, task);
}

static void act(driver_t *driver, uint64_t pace)
{
    client_t *client = &driver->clients[roll(driver, 4) ? 0 : roll(driver, MOST_CLIENTS)];
    if (client != driver->clients && (!client->peer || !sim_is_active(driver->sim, client->peer))) {
        if (now_and_then(driver, ATTACHED_CLIENTS, 4))
            *client = (client_t){.peer = sim_attach(driver->sim)};
        return;
    }
    const uint64_t choice = roll(driver, 100);
    sim_task_t *recent = pick_recent(driver, client);
    if (choice < 30)
        submit_something(driver, client);
    else if (choice < 70)
        for (uint64_t steps = roll(driver, pace); steps--;)
            sim_step(driver->sim);
    else if (recent)
        use_result(driver, client, recent);
}

static uint32_t pick_peer(driver_t *driver)
{
    if (now_and_then(driver, ATTACHED_CLIENTS, 4))
        return driver->clients[roll(driver, MOST_CLIENTS)].peer;
    return sim_peer_of(driver->sim, (uint32_t)roll(driver, driver->n_workers));
}

static void add_guest(driver_t *driver)
{
    sim_add_worker(driver->sim);
    driver->n_workers++;
}

static void strike(driver_t *driver)
{
    sim_t *sim = driver->sim;
    const uint32_t peer = pick_peer(driver);
    const feature_t fault = (feature_t)roll(driver, FEATURE_COUNT);
    if (!driver->has[fault])
        return;
    if (driver->has[LOST_SEATS])
        sim_set_succession(sim, peer, (sim_succession_t)roll(driver, SIM_HEIR_FAILS + 1));
    if (fault == KILLS)
        sim_kill(sim, peer);
    else if (fault == STOPS)
        sim_stop(sim, peer, roll(driver, 2 * SIM_LIVENESS));
    else if (fault == CUTS)
        sim_cut(sim, peer, roll(driver, 4) ? pick_peer(driver) : 0);
    else if (fault == HOST_LOSSES)
        sim_lose_host(sim, peer);
    else if (fault == LEAVES)
        sim_leave(sim, peer);
    else if (fault == GUESTS && driver->config.may_grow)
        add_guest(driver);
    else if (fault == BROKEN_GPUS)
        sim_break_gpu(sim, (uint32_t)roll(driver, driver->n_workers));
}

static void choose_job(driver_t *driver)
{
    sim_config_t *config = &driver->config;
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        driver->has[i] = roll(driver, i < FIRST_RARE ? 2 : 6) == 0;
    if (roll(driver, 5) == 0) { /* so that leaving can be seen to cost nothing */
        memset(driver->has, 0, (KILLERS + 1) * sizeof *driver->has);
        driver->has[LEAVES] = true;
    }
    driver->n_workers = config->n_workers = 1 + (uint32_t)roll(driver, 2U << roll(driver, 4));
    config->workers_per_host = 1 + (uint32_t)roll(driver, 4);
    config->gpu_every = (uint32_t)roll(driver, 4);
    config->latency = roll(driver, 8) ? MICROSECOND << roll(driver, 12) : 0;
    config->fetch_faults = roll(driver, 10) ? 0 : 16;
    config->survives = true;
    config->may_grow = driver->has[GUESTS];
    config->spares_founders = config->may_grow && roll(driver, 4) == 0;
    config->lineage_limit = roll(driver, 6) ? 0 : UINT64_C(256) << roll(driver, 15);
    config->allowed_deaths = 1 + (uint32_t)roll(driver, 3);
    config->succession = now_and_then(driver, LOST_SEATS, 3) ? SIM_NO_HEIR : SIM_HEIR;
    config->heir_delay = MICROSECOND << roll(driver, 18);
}

static sim_totals_t run_faulty_job(uint64_t seed)
{
    driver_t driver = {.seed = seed, .config = {.seed = seed, .traces = getenv("GDRT_TEST_SEED")}};
    choose_job(&driver);
    sim_t *sim = driver.sim = sim_new(&driver.config);
    const uint64_t pace = 2U << roll(&driver, 7), calm = 1U << roll(&driver, 4);
    while (driver.n_tasks < N_TASKS) {
        act(&driver, pace);
        if (roll(&driver, calm) == 0)
            strike(&driver);
    }
    if (driver.has[DRAIN])
        sim_drain(sim);
    for (unsigned i = 0; i < 200 && sim_step(sim); i++)
        if (roll(&driver, 4 * calm) == 0)
            strike(&driver);
    /* Killers may use up those that come, too. */
    for (sim_read_all(sim); driver.config.may_grow && !driver.has[DRAIN] &&
                            !sim_has_workers(sim, driver.config.gpu_every);
         sim_read_all(sim))
        add_guest(&driver);
    return sim_free(sim);
}

TEST(faulty_jobs_give_right_results_or_errors_with_reason)
{
    const char *chosen = getenv("GDRT_TEST_SEED");
    if (chosen) {
        run_faulty_job(strtoull(chosen, NULL, 10));
        return;
    }
    const uint64_t n_seeds = getenv("GDRT_TEST_LONG") ? 10000 : 1000;
    sim_totals_t all = {0};
    for (uint64_t seed = 0; seed < n_seeds; seed++) {
        const sim_totals_t job = run_faulty_job(seed);
        all.n_crashes += job.n_crashes;
        all.n_leaves += job.n_leaves;
        all.n_heirs += job.n_heirs;
        all.n_adoptions += job.n_adoptions;
        all.n_reruns += job.n_reruns;
        all.n_restores += job.n_restores;
        all.n_bounces += job.n_bounces;
        all.n_locates += job.n_locates;
        all.n_partial_shuffles += job.n_partial_shuffles;
        all.n_results += job.n_results;
        all.n_errors += job.n_errors;
    }
    /* The seeds do reach what they are meant to. */
    assert_true(all.n_crashes > n_seeds && all.n_leaves > n_seeds && all.n_heirs > n_seeds);
    assert_true(all.n_adoptions > n_seeds && all.n_reruns > n_seeds && all.n_bounces > n_seeds / 4);
    assert_true(all.n_locates > n_seeds && all.n_restores > n_seeds / 10);
    assert_true(all.n_partial_shuffles > n_seeds / 10 && all.n_results > 3 * all.n_errors);
}

TEST(a_seed_always_gives_the_same_faults)
{
    const sim_totals_t first = run_faulty_job(7), second = run_faulty_job(7);
    assert_memory_equal(&first, &second, sizeof first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faulty_jobs_give_right_results_or_errors_with_reason),
        cmocka_unit_test(a_seed_always_gives_the_same_faults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
