/* The work that hybrid ranks do in phases, all of them submitting at once. */
#include "gpu.h"
#include "team_kinds.h"

#include "api/table_checks.h"

#include <pthread.h>

enum { N_TASKS = 40, N_THREADS = 3 };

static gdrt_status_t nap_briefly(gdrt_task_t *task)
{
    sleep_seconds(1e-4);
    const uint64_t index = gdrt_task_index(task);
    return gdrt_task_return(task, &index, sizeof index);
}

static void register_kinds(void)
{
    gdrt_register("nap_briefly", nap_briefly);
}

TEST(every_rank_gets_the_results_of_its_own_graph)
{
    gdrt_future_t **ends = new_futures(N_TASKS);
    begin_phase();
    for (uint64_t i = 0; i < N_TASKS; i++) {
        const pattern_t pattern = pattern_of(i * (uint64_t)n_ranks + (uint64_t)rank, 100 * i);
        gdrt_future_t *made = submit_make(rt, ANY_WORKER, pattern, i % 2);
        ends[i] = submit_copy(rt, i % 3 ? ANY_WORKER : elsewhere(), made, i / 2 % 2);
        gdrt_release(made);
    }
    end_phase();
    for (uint64_t i = 0; i < N_TASKS; i++)
        assert_pattern(ends[i], pattern_of(i * (uint64_t)n_ranks + (uint64_t)rank, 100 * i));
}

TEST(nested_tasks_shuffles_and_tasks_for_each_worker_run_in_phases)
{
    identity_t *identities = keep_memory(allocate((size_t)n_ranks, sizeof *identities));
    begin_phase();
    gdrt_future_t *tree = keep(submit_tree(rt, 4));
    gdrt_future_t *each = keep(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "identify")));
    assert_int_equal(value_of(tree), 16);
    assert_int_equal(collect_stats()->n_workers, n_ranks);
    end_phase();
    assert_ok(gdrt_get(each, identities, (size_t)n_ranks * sizeof *identities));
    for (int other = 0; other < n_ranks; other++)
        assert_int_equal(identities[other].rank, other);
    do_some_work();
}

TEST(tables_are_joined_in_one_phase_and_read_in_the_next)
{
    const recipe_t left = {.seed = (uint64_t)rank,
                           .n_rows = 300,
                           .n_keys = 200,
                           .prefix = "l",
                           .payloads = {GDRT_INT64}},
                   right = {.seed = 99,
                            .n_rows = 200,
                            .n_keys = 200,
                            .prefix = "r",
                            .payloads = {GDRT_UINT8}};
    const rows_t *left_rows = generate(&left);
    begin_phase();
    const gdrt_table_t *joined = keep_table(
        gdrt_table_join(table_of(left_rows, 0), keep_table(table_from_tasks(rt, &right, 2)),
                        &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"))));
    assert_eventually(gdrt_table_wait(joined, 0) == GDRT_OK);
    end_phase();
    begin_phase();
    assert_table_holds(joined, keep_memory(rows_join(left_rows, generate(&right), "_right")));
    end_phase();
}

TEST(polling_runs_tasks)
{
    size_t index;
    gdrt_queue_t *queue = gdrt_queue_new(rt);
    begin_phase();
    gdrt_future_t *polled = keep(submit_identify(rt, here()));
    assert_eventually(gdrt_wait(polled, 0) == GDRT_OK);
    polled = keep(submit_make(rt, here(), pattern_of(1, 2 * KIB), GDRT_MEMORY_DEVICE));
    assert_eventually(gdrt_wait_all(&polled, 1, 0) == GDRT_OK);
    polled = keep(submit_identify(rt, here()));
    assert_eventually(gdrt_wait_any(&polled, 1, 0, &index) == GDRT_OK);
    assert_ok(gdrt_queue_add(queue, submit_identify(rt, here()), 0));
    assert_eventually(gdrt_queue_next(queue, 0, &polled, NULL) == GDRT_OK);
    assert_finishes(polled);
    end_phase();
    gdrt_queue_free(queue);
}

static void *wait_for_work_here(void *unused)
{
    const pattern_t pattern = pattern_of(1, 2 * KIB);
    gdrt_future_t *made = submit_make(rt, here(), pattern, GDRT_MEMORY_DEVICE);
    assert_finishes(submit_verify(rt, here(), made, pattern));
    assert_finishes(submit_tree(rt, 2));
    gdrt_release(made);
    return unused;
}

TEST(a_wait_on_any_thread_runs_tasks)
{
    begin_phase();
    on_another_thread(wait_for_work_here);
#ifdef _OPENMP
    for (int first_to_wait = N_THREADS - 1; first_to_wait >= 0; first_to_wait--) {
#pragma omp parallel for num_threads(N_THREADS) schedule(static, 1)
        for (int thread = 0; thread < N_THREADS; thread++)
            if (thread >= first_to_wait)
                wait_for_work_here(NULL);
    }
#endif
    end_phase();
}

static void *poll_for_a_moment(void *future)
{
    assert_int_equal(gdrt_wait(future, A_MOMENT), GDRT_ERR_TIMEOUT);
    return NULL;
}

TEST(a_thread_with_a_small_stack_leaves_tasks_to_others)
{
    begin_phase();
    gdrt_future_t *made = submit_make(rt, here(), pattern_of(1, KIB), GDRT_MEMORY_HOST);
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 * KIB);
    assert_int_equal(pthread_create(&thread, &small, poll_for_a_moment, made), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
    assert_finishes(made);
    end_phase();
}

/* The absent rank holds the tasks' input, and may have been sent some of them before it left. */
static void work_without(int absent, bool helps_at_first)
{
    gdrt_future_t **results = new_futures(N_TASKS);
    begin_phase();
    gdrt_future_t *input =
        keep(submit_make(rt, GDRT_ON_WORKER(absent), pattern_of(1, 256 * KIB), GDRT_MEMORY_HOST));
    end_phase();
    begin_phase();
    if (rank != absent || helps_at_first) {
        gdrt_map(rt, &GDRT_TASK_DESC(.kind = "nap_briefly", .inputs = &input, .n_inputs = 1), NULL,
                 0, N_TASKS, results);
        assert_ok(gdrt_wait_all(results, rank == absent ? 1 : N_TASKS, PATIENCE_SECONDS));
    }
    MPI_Barrier(everyone);
    end_phase();
    for (uint64_t i = 0; i < N_TASKS && results[i]; i++)
        assert_int_equal(value_of(results[i]), i);
}

TEST(a_rank_inside_its_own_mpi_call_holds_up_no_task)
{
    for (int helps_at_first = 0; helps_at_first < 2 && n_ranks > 1; helps_at_first++) {
        work_without(0, helps_at_first);
        work_without(n_ranks - 1, helps_at_first);
    }
}

TEST(ranks_that_wait_for_their_tasks_and_then_meet_in_mpi_do_not_deadlock)
{
    for (uint32_t round = 0; round < rounds(10); round++) {
        const size_t count = 1 + draw(round, (uint64_t)rank, 8);
        gdrt_future_t **results = new_futures(count);
        begin_phase();
        gdrt_map(rt, &GDRT_TASK_DESC(.kind = "nap_briefly"), NULL, 0, count, results);
        assert_ok(gdrt_wait_all(results, count, PATIENCE_SECONDS));
        MPI_Barrier(everyone);
        end_phase();
    }
}

TEST(the_end_of_a_phase_gives_back_the_buffers_that_were_released)
{
    for (EACH_OWN_MEMORY(memory)) {
        const buffer_t buffer = buffer_new(pattern_of(0, 24 * KIB), memory);
        gdrt_future_t **copies = new_futures(rounds(8));
        for (uint32_t step = 0; step < rounds(8); step++) {
            buffer_write(buffer, pattern_of(step + (uint64_t)rank, buffer.size));
            begin_phase();
            gdrt_future_t *published = publish(buffer, NULL);
            copies[step] =
                submit_copy(rt, step % 2 ? here() : elsewhere(), published, step / 2 % 2);
            gdrt_release(published);
            end_phase();
        }
        buffer_free(buffer);
        for (uint32_t step = 0; step < rounds(8); step++)
            assert_pattern(copies[step], pattern_of(step + (uint64_t)rank, buffer.size));
    }
}

TEST(every_rank_submits_multi_rank_tasks_among_ordinary_ones)
{
    gdrt_future_t **teams = new_futures((size_t)n_ranks);
    begin_phase();
    for (int i = 0; i < n_ranks; i++) {
        keep(submit_tree(rt, 2));
        teams[i] = submit_roll_call((uint32_t)((i + rank) % n_ranks + 1));
    }
    assert_ok(gdrt_wait(teams[0], PATIENCE_SECONDS));
    end_phase();
    for (int i = 0; i < n_ranks; i++)
        assert_roll_call(teams[i], (uint32_t)((i + rank) % n_ranks + 1));
}

static void *wait_for_a_moment(void *unused)
{
    gdrt_future_t *team = keep(submit_roll_call((uint32_t)n_ranks));
    assert_int_equal(gdrt_wait(team, A_MOMENT), GDRT_ERR_TIMEOUT);
    return unused;
}

TEST(a_multi_rank_task_waits_for_the_thread_that_may_call_mpi)
{
    begin_phase();
    if (rank == n_ranks - 1)
        on_another_thread(wait_for_a_moment);
    end_phase();
}

static const struct CMUnitTest tests[] = {
    ENTRY(every_rank_gets_the_results_of_its_own_graph),
    ENTRY(nested_tasks_shuffles_and_tasks_for_each_worker_run_in_phases),
    ENTRY(tables_are_joined_in_one_phase_and_read_in_the_next),
    ENTRY(polling_runs_tasks),
    ENTRY(a_wait_on_any_thread_runs_tasks),
    ENTRY(a_thread_with_a_small_stack_leaves_tasks_to_others),
    ENTRY(a_rank_inside_its_own_mpi_call_holds_up_no_task),
    ENTRY(ranks_that_wait_for_their_tasks_and_then_meet_in_mpi_do_not_deadlock),
    ENTRY(the_end_of_a_phase_gives_back_the_buffers_that_were_released),
    ENTRY(every_rank_submits_multi_rank_tasks_among_ordinary_ones),
    ENTRY(a_multi_rank_task_waits_for_the_thread_that_may_call_mpi),
};

const suite_t phase_work_suite = {"phase-work", tests, COUNT_OF(tests), register_kinds};
