/* Exchanges on other communicators, several at once, and among tasks. */
#include "step.h"

#include <pthread.h>

static void run_random_steps(const team_t *team, uint64_t first_seed)
{
    for (uint64_t seed = first_seed; seed < first_seed + rounds(10); seed++) {
        const plan_t plan = plan_random(team, seed, LARGE_PIECE);
        step_run(step_new(team, &plan, (layout_t)draw(seed, 9, N_LAYOUTS)), GDRT_OK);
    }
}

/* The communicator is gone before the first step. */
static void run_on_split(const team_t *all, int colour, int key)
{
    MPI_Comm comm;
    MPI_Comm_split(all->comm, colour, key, &comm);
    team_t team = team_new(rt, comm);
    MPI_Comm_free(&comm);
    run_random_steps(&team, 100 * (uint64_t)colour);
    team_free(&team);
}

static void ranks_are_those_of_the_communicator(team_t *all)
{
    run_on_split(all, 0, -all->rank);
    run_on_split(all, 0, (all->rank + 1) % all->size);
}

static void parts_of_the_world_exchange_apart(team_t *all)
{
    run_on_split(all, all->rank % 2, -all->rank);
    run_on_split(all, all->rank == 0, all->rank);
}

/* So that no two ranks have made the same number when they next make one together. */
static void ranks_may_have_made_different_numbers_of_exchanges(team_t *all)
{
    for (int i = 0; i < all->rank; i++) {
        team_t alone = team_new(rt, MPI_COMM_SELF);
        check_still_works(&alone);
        team_free(&alone);
    }
    run_on_split(all, 0, all->rank);
    check_still_works(all);
}

static void two_exchanges_may_be_started_and_awaited_in_any_order(team_t *team)
{
    team_t other = team_new(rt, team->comm);
    for (uint64_t seed = 0; seed < rounds(8); seed++) {
        const uint64_t bytes = seed % 2 ? SMALL_PIECE : LARGE_PIECE;
        step_t *steps[] = {step_dense(team, 2 * seed, bytes, PLAIN),
                           step_dense(&other, 2 * seed + 1, bytes, NO_RECV)};
        const uint64_t started_first = draw(seed, (uint64_t)team->rank, 2);
        const uint64_t awaited_first = draw(seed, MAX_RANKS + (uint64_t)team->rank, 2);
        CHECK_OK(step_start(steps[started_first]));
        CHECK_OK(step_start(steps[!started_first]));
        step_await(steps[awaited_first], GDRT_OK);
        step_await(steps[!awaited_first], GDRT_OK);
        step_free(steps[0]);
        step_free(steps[1]);
    }
    team_free(&other);
}

static void *run_on_a_thread(void *team)
{
    gpu_choose();
    run_random_steps(team, 500);
    return NULL;
}

static void each_thread_may_use_an_exchange(team_t *team)
{
    team_t others[] = {team_new(rt, team->comm), team_new(rt, team->comm)};
    pthread_t threads[COUNT_OF(others)];
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CHECK(pthread_create(&threads[i], NULL, run_on_a_thread, &others[i]) == 0);
    run_random_steps(team, 600);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        pthread_join(threads[i], NULL);
        check_still_works(&others[i]);
        team_free(&others[i]);
    }
}

static void *await_on_a_thread(void *step)
{
    gpu_choose();
    step_await(step, GDRT_OK);
    return NULL;
}

static void another_thread_may_do_the_waiting(team_t *team)
{
    step_t *step = step_dense(team, 1, LARGE_PIECE, PLAIN);
    CHECK_OK(step_start(step));
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, await_on_a_thread, step) == 0);
    pthread_join(thread, NULL);
    step_free(step);
}

static void steps_may_lie_in_and_across_phases(team_t *team)
{
    step_t *into = step_dense(team, 1, LARGE_PIECE, PLAIN);
    step_t *out_of = step_dense(team, 2, LARGE_PIECE, PLAIN);
    CHECK_OK(step_start(into));
    CHECK_OK(gdrt_phase_begin(rt));
    const pattern_t pattern = pattern_of((uint64_t)team->rank, LARGE_PIECE);
    const uint32_t neighbour = (uint32_t)((team->rank + 1) % team->size);
    gdrt_future_t *made = submit_make(rt, GDRT_ON_WORKER(neighbour), pattern, GDRT_MEMORY_HOST);
    step_await(into, GDRT_OK);
    run_random_steps(team, 700);
    CHECK_OK(step_start(out_of));
    CHECK_OK(gdrt_phase_end(rt));
    step_await(out_of, GDRT_OK);
    CHECK(finish(made));
    step_free(into);
    step_free(out_of);
}

static gdrt_status_t exchange_in_a_task(gdrt_task_t *task)
{
    team_t team = team_new(rt, gdrt_task_comm(task));
    run_random_steps(&team, 800);
    team_free(&team);
    return GDRT_OK;
}

static void a_multi_rank_task_may_make_an_exchange(team_t *team)
{
    CHECK_OK(gdrt_phase_begin(rt));
    gdrt_future_t *future = NULL;
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = "exchange_in_a_task", .n_ranks = (uint32_t)(team->size + 2) / 2);
    if (team->rank == 0)
        CHECK_OK(gdrt_submit(rt, &desc, &future));
    CHECK_OK(gdrt_phase_end(rt));
    CHECK(team->rank != 0 || finish(future));
}

/* The last rank is a dedicated worker, and so is in gdrt_stop all along. */
static void clients_exchange_among_themselves(team_t *all)
{
    const bool is_worker = all->rank == all->size - 1;
    MPI_Comm comm;
    MPI_Comm_split(all->comm, is_worker, 0, &comm);
    runtime_stop();
    const gdrt_role_t role = is_worker ? GDRT_ROLE_WORKER : GDRT_ROLE_CLIENT;
    CHECK_OK(gdrt_start(all->comm, &GDRT_START_DESC(.role = role), &rt));
    if (!is_worker) {
        team_t clients = team_new(rt, comm);
        run_random_steps(&clients, 900);
        team_free(&clients);
    }
    runtime_stop();
    MPI_Comm_free(&comm);
}

void register_group_kinds(void)
{
    CHECK_OK(gdrt_register("exchange_in_a_task", exchange_in_a_task));
}

const case_t group_cases[] = {CASE(ranks_are_those_of_the_communicator, 2),
                              CASE(parts_of_the_world_exchange_apart, 2),
                              CASE(ranks_may_have_made_different_numbers_of_exchanges, 2),
                              CASE(two_exchanges_may_be_started_and_awaited_in_any_order, 1),
                              CASE(each_thread_may_use_an_exchange, 1),
                              CASE(another_thread_may_do_the_waiting, 1),
                              CASE(steps_may_lie_in_and_across_phases, 1),
                              CASE(a_multi_rank_task_may_make_an_exchange, 2),
                              CASE(clients_exchange_among_themselves, 3),
                              {0}};
