/* Which function of a kind runs, and its state on each worker. */
#include "suite.h"

#include <sched.h>

enum { HOST_FUNCTION = 1, CUDA_FUNCTION = 2, GIVEN_STATE = 77, TABLE_SIZE = 64 * KIB };

typedef struct solver {
    uint64_t worker, n_set_ups, n_tasks;
    void *stream;
} solver_t;

typedef struct tables {
    void *in[2]; /* each memory */
} tables_t;

static uint64_t given_state = GIVEN_STATE;

static gdrt_status_t return_number(gdrt_task_t *task, uint64_t number)
{
    return gdrt_task_return(task, &number, sizeof number);
}

static gdrt_status_t on_host(gdrt_task_t *task)
{
    return return_number(task, HOST_FUNCTION);
}

static gdrt_status_t on_cuda(gdrt_task_t *task)
{
    REQUIRE(task, gdrt_task_stream(task));
    return return_number(task, CUDA_FUNCTION);
}

static gdrt_status_t tell_state(gdrt_task_t *task)
{
    const uint64_t *state = gdrt_task_state(task);
    return return_number(task, state ? *state : 0);
}

static gdrt_status_t leave_state(gdrt_task_t *task, void **state)
{
    REQUIRE(task, *state == &given_state);
    return GDRT_OK;
}

static gdrt_status_t set_up_solver(gdrt_task_t *task, void **state)
{
    static uint64_t n_set_ups;
    solver_t *solver = allocate(1, sizeof *solver);
    *solver = (solver_t){.worker = gdrt_task_worker(task),
                         .n_set_ups = ++n_set_ups,
                         .stream = gdrt_task_stream(task)};
    *state = solver;
    return GDRT_OK;
}

static gdrt_status_t solve(gdrt_task_t *task)
{
    solver_t *solver = gdrt_task_state(task);
    REQUIRE(task, solver->worker == gdrt_task_worker(task) && solver->n_set_ups == 1);
    REQUIRE(task, solver->stream == gdrt_task_stream(task));
    TRY(output_pattern(task, 1, pattern_of(1, 16), GDRT_MEMORY_DEVICE)); /* keeps the stream busy */
    return return_number(task, ++solver->n_tasks);
}

/* Fails twice on each worker, after taking memory and spoiling the state. */
static gdrt_status_t set_up_at_third_try(gdrt_task_t *task, void **state)
{
    static uint64_t n_tries;
    REQUIRE(task, *state == &given_state);
    *state = &n_tries;
    if (++n_tries > 2)
        return GDRT_OK;
    void *memory;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, TABLE_SIZE, &memory));
    return gdrt_task_fail(task, "no licence at try %d", (int)n_tries);
}

static gdrt_status_t set_up_tables(gdrt_task_t *task, void **state)
{
    static tables_t tables;
    for (EACH_MEMORY(memory)) {
        void *spare;
        TRY(gdrt_task_alloc(task, memory, TABLE_SIZE, &spare));
        TRY(gdrt_task_alloc(task, memory, TABLE_SIZE, &tables.in[memory]));
        TRY(gdrt_task_free(task, spare));
        fill_memory(task, tables.in[memory], pattern_of(memory, TABLE_SIZE), memory);
    }
    *state = &tables;
    return GDRT_OK;
}

/* Its own working memory must go back, also in the task that ran the set-up. */
static gdrt_status_t copy_table(gdrt_task_t *task)
{
    const tables_t *tables = gdrt_task_state(task);
    const gdrt_memory_t memory = *(const gdrt_memory_t *)gdrt_task_args(task);
    void *working, *output;
    TRY(gdrt_task_alloc(task, memory, TABLE_SIZE, &working));
    fill_memory(task, working, pattern_of(9, TABLE_SIZE), memory);
    TRY(gdrt_task_output(task, 0, memory, TABLE_SIZE, &output));
    copy_memory(task, output, tables->in[memory], TABLE_SIZE, memory);
    return GDRT_OK;
}

static gdrt_status_t count_threads(gdrt_task_t *task)
{
    cpu_set_t cpus;
    REQUIRE(task, sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    REQUIRE(task, gdrt_task_threads(task) >= 1);
    REQUIRE(task, gdrt_task_threads(task) <= (uint32_t)CPU_COUNT(&cpus));
    return return_number(task, gdrt_task_threads(task));
}

static void register_kinds(void)
{
    const gdrt_kind_desc_t kinds[] = {
        GDRT_KIND_DESC(.name = "host_only", .host = on_host),
        GDRT_KIND_DESC(.name = "cuda_only", .cuda = on_cuda),
        GDRT_KIND_DESC(.name = "host_and_cuda", .host = on_host, .cuda = on_cuda),
        GDRT_KIND_DESC(.name = "no_state", .host = tell_state),
        GDRT_KIND_DESC(.name = "given_state", .host = tell_state, .state = &given_state),
        GDRT_KIND_DESC(.name = "kept_state", .host = tell_state, .state = &given_state,
                       .setup = leave_state),
        GDRT_KIND_DESC(.name = "solve", .host = solve, .setup = set_up_solver, .teardown = free),
        GDRT_KIND_DESC(.name = "licensed", .host = tell_state, .state = &given_state,
                       .setup = set_up_at_third_try),
        GDRT_KIND_DESC(.name = "copy_table", .host = copy_table, .setup = set_up_tables),
        GDRT_KIND_DESC(.name = "count_threads", .host = count_threads),
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        gdrt_register_kind(&kinds[i]);
}

static gdrt_future_t *run_on(uint32_t where, const char *kind)
{
    return keep(submit_one(rt, kind, where, NULL, NULL, 0));
}

TEST(a_gpu_worker_prefers_the_cuda_function)
{
    const uint64_t preferred = workers_have_gpus() ? CUDA_FUNCTION : HOST_FUNCTION;
    for (uint32_t where = ANY_WORKER; where <= LAST_WORKER; where++) {
        assert_int_equal(value_of(run_on(where, "host_only")), HOST_FUNCTION);
        assert_int_equal(value_of(run_on(where, "host_and_cuda")), preferred);
    }
}

TEST(a_kind_with_only_a_cuda_function_needs_a_gpu)
{
    const gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "cuda_only");
    gdrt_future_t *futures[] = {run_on(ANY_WORKER, "cuda_only"), run_on(LAST_WORKER, "cuda_only"),
                                keep(gdrt_run_per_worker(rt, &desc)),
                                keep(gdrt_run_per_node(rt, &desc))};
    const bool gpus = workers_have_gpus();
    for (size_t i = 0; i < COUNT_OF(futures); i++) {
        if (gpus)
            assert_ok(gdrt_wait(futures[i], PATIENCE_SECONDS));
        else
            assert_fails(gdrt_wait(futures[i], PATIENCE_SECONDS), GDRT_ERR_INVALID, "cuda_only",
                         "GPU");
    }
}

TEST(the_state_is_the_registered_one_unless_the_set_up_replaces_it)
{
    assert_int_equal(value_of(run_on(LAST_WORKER, "no_state")), 0);
    assert_int_equal(value_of(run_on(LAST_WORKER, "given_state")), GIVEN_STATE);
    assert_int_equal(value_of(run_on(LAST_WORKER, "kept_state")), GIVEN_STATE);
}

TEST(each_worker_is_set_up_once_and_keeps_its_state_and_stream)
{
    enum { COUNT = 200 };
    gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "solve", .n_outputs = 2);
    gdrt_future_t **outputs = new_futures(2 * COUNT);
    assert_ok(gdrt_map(rt, &desc, NULL, 0, COUNT, outputs));
    assert_ok(gdrt_wait_all(outputs, 2 * COUNT, PATIENCE_SECONDS));
    uint64_t n_tasks = 0;
    for (desc.where = FIRST_WORKER; desc.where <= LAST_WORKER; desc.where++) {
        gdrt_future_t **last = new_futures(2);
        assert_ok(gdrt_submit(rt, &desc, last));
        n_tasks += value_of(last[0]) - 1;
    }
    assert_int_equal(n_tasks, COUNT);
}

TEST(a_failed_set_up_fails_its_task_and_the_next_task_or_attempt_tries_again)
{
    assert_fails(gdrt_wait(run_on(FIRST_WORKER, "licensed"), PATIENCE_SECONDS), GDRT_ERR_TASK,
                 "licensed", "no licence at try 1");
    assert_fails(gdrt_wait(run_on(FIRST_WORKER, "licensed"), PATIENCE_SECONDS), GDRT_ERR_TASK,
                 "no licence at try 2");
    for (uint32_t where = FIRST_WORKER; where <= LAST_WORKER; where++) {
        assert_int_equal(
            value_of(submit_kept(GDRT_TASK_DESC(.kind = "licensed", .where = where, .retries = 2))),
            3);
        assert_int_equal(value_of(run_on(where, "licensed")), 3);
    }
}

TEST(memory_that_a_set_up_takes_stays_and_keeps_its_contents)
{
    for (uint32_t i = 0; i < 4 * gdrt_worker_count(rt); i++) {
        const gdrt_memory_t memory = i % 2 ? GDRT_MEMORY_HOST : GDRT_MEMORY_DEVICE;
        gdrt_future_t *copy =
            submit_one(rt, "copy_table", GDRT_ON_WORKER(i / 4), NULL, &memory, sizeof memory);
        assert_pattern(copy, pattern_of(memory, TABLE_SIZE));
        gdrt_release(copy);
    }
    const uint64_t staying = 2 * (uint64_t)TABLE_SIZE * gdrt_worker_count(rt);
    assert_eventually(bytes_in_use() == staying);
    expect_to_stay(staying);
}

TEST(a_task_has_at_least_one_thread_and_no_more_than_its_worker_has_cpus)
{
    for (uint32_t where = FIRST_WORKER; where <= LAST_WORKER; where++)
        assert_int_equal(value_of(run_on(where, "count_threads")),
                         value_of(run_on(where, "count_threads")));
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_gpu_worker_prefers_the_cuda_function),
    ENTRY(a_kind_with_only_a_cuda_function_needs_a_gpu),
    ENTRY(the_state_is_the_registered_one_unless_the_set_up_replaces_it),
    ENTRY(each_worker_is_set_up_once_and_keeps_its_state_and_stream),
    ENTRY(a_failed_set_up_fails_its_task_and_the_next_task_or_attempt_tries_again),
    ENTRY(memory_that_a_set_up_takes_stays_and_keeps_its_contents),
    ENTRY(a_task_has_at_least_one_thread_and_no_more_than_its_worker_has_cpus),
};

const suite_t kind_suite = {"kinds", tests, COUNT_OF(tests), register_kinds};
