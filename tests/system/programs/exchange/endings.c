/* A rank frees its exchange, stops or dies, while the others go on. */
#include "step.h"

#include <signal.h>
#include <stdlib.h>

/* Once a rank is known to have gone, the start may say so too. */
static void check_steps_fail(const team_t *team)
{
    for (uint64_t seed = 0; seed < 3; seed++) {
        step_t *step = step_dense(team, seed, seed % 2 ? SMALL_PIECE : LARGE_PIECE, PLAIN);
        step_start(step);
        step_await(step, GDRT_ERR_INVALID);
        step_free(step);
    }
}

static void steps_fail_after_a_rank_has_freed_its_exchange(team_t *all)
{
    for (int round = 0; round < 2; round++) {
        const bool leaves = all->rank == (round ? 0 : all->size - 1);
        team_t team = team_new(rt, all->comm);
        if (round)
            check_still_works(&team);
        if (leaves)
            team_free_exchange(&team);
        MPI_Barrier(all->comm);
        if (!leaves)
            check_steps_fail(&team);
        team_free(&team);
        check_still_works(all);
    }
}

static void a_step_fails_when_a_rank_frees_its_exchange_instead(team_t *team)
{
    if (team->rank == team->size / 2) {
        MPI_Barrier(team->comm);
        team_free_exchange(team);
        return;
    }
    step_t *step = step_dense(team, 1, LARGE_PIECE, PLAIN);
    CHECK_OK(step_start(step));
    step_check_held_up(step, A_MOMENT);
    MPI_Barrier(team->comm);
    step_await(step, GDRT_ERR_INVALID);
    step_free(step);
}

static void freeing_waits_for_the_step_under_way(team_t *team)
{
    step_t *step = step_dense(team, 1, LARGE_PIECE, PLAIN);
    if (team->rank != 0) {
        sleep_seconds(A_MOMENT);
        step_run(step, GDRT_OK);
        check_steps_fail(team);
        return;
    }
    CHECK_OK(step_start(step));
    team_free_exchange(team);
    step_expect_pieces(step);
    CHECK(buffer_is_right(&step->recv));
    step_free(step);
}

/* A rank that has little to do is gone while the others are still at their last step. */
static void freeing_at_once_does_not_fail_the_last_step_of_others(team_t *all)
{
    for (uint64_t seed = 0; seed < rounds(15); seed++) {
        team_t team = team_new(rt, all->comm);
        const plan_t plan = plan_random(&team, seed, 256 * KIB);
        step_t *step = step_new(&team, &plan, NO_COUNTS);
        CHECK_OK(step_start(step));
        CHECK_OK(gdrt_exchange_wait(team.exchange, PATIENCE_SECONDS, NULL));
        team_free_exchange(&team);
        step_expect_pieces(step);
        CHECK(buffer_is_right(&step->recv));
        step_free(step);
        team_free(&team);
    }
}

static void check_steps_fail_beside_a_stop(team_t *team, int stopping_rank)
{
    check_still_works(team);
    if (team->rank != stopping_rank)
        check_steps_fail(team);
    runtime_stop();
}

static void steps_fail_when_a_rank_stops_instead(team_t *team)
{
    check_steps_fail_beside_a_stop(team, team->size - 1);
}

static void steps_fail_when_the_scheduler_stops_instead(team_t *team)
{
    check_steps_fail_beside_a_stop(team, 0);
}

static void stopping_with_a_step_under_way_lets_the_others_end_it(team_t *team)
{
    step_t *step = step_dense(team, 1, LARGE_PIECE, PLAIN);
    if (team->rank != 0)
        sleep_seconds(A_MOMENT);
    CHECK_OK(step_start(step));
    if (team->rank != 0)
        step_await(step, GDRT_OK);
    runtime_stop();
    team_free_exchange(team);
    step_free(step);
}

static void check_only_free_is_left(step_t *step)
{
    gdrt_exchange_t *exchange = step->team.exchange;
    CHECK_STATUS(step_start(step), GDRT_ERR_STOPPED);
    CHECK_STATUS(gdrt_exchange_wait(exchange, GDRT_FOREVER, NULL), GDRT_ERR_STOPPED);
    CHECK_STATUS(gdrt_exchange_start_route(exchange, &GDRT_ROUTE_DESC(.record_size = 1)),
                 GDRT_ERR_STOPPED);
    CHECK_STATUS(gdrt_exchange_wait(exchange, GDRT_FOREVER, NULL), GDRT_ERR_STOPPED);
    CHECK_STATUS(gdrt_exchange_pin(exchange, step->recv.data, 1, step->recv.space.memory),
                 GDRT_ERR_STOPPED);
    CHECK(gdrt_exchange_items(exchange) == NULL);
}

/* It has items and a pinned buffer, and outlives the start of the next runtime. */
static void after_the_stop_an_exchange_can_only_be_freed(team_t *team)
{
    step_t *step = step_dense(team, 1, LARGE_PIECE, NO_RECV);
    CHECK_OK(
        gdrt_exchange_pin(team->exchange, step->send.data, step->send.size, team->space.memory));
    CHECK_OK(step_start(step));
    step_await(step, GDRT_OK);
    runtime_stop();
    check_only_free_is_left(step);

    CHECK_OK(gdrt_start(team->comm, NULL, &rt));
    team_t next = team_new(rt, team->comm);
    check_only_free_is_left(step);
    team_free_exchange(team);
    check_still_works(&next);
    team_free(&next);
    step_free(step);
}

const case_t ending_cases[] = {CASE(steps_fail_after_a_rank_has_freed_its_exchange, 2),
                               CASE(a_step_fails_when_a_rank_frees_its_exchange_instead, 2),
                               CASE(freeing_waits_for_the_step_under_way, 2),
                               CASE(freeing_at_once_does_not_fail_the_last_step_of_others, 2),
                               CASE(steps_fail_when_a_rank_stops_instead, 2),
                               CASE(steps_fail_when_the_scheduler_stops_instead, 2),
                               CASE(stopping_with_a_step_under_way_lets_the_others_end_it, 1),
                               CASE(after_the_stop_an_exchange_can_only_be_freed, 1),
                               {0}};

/* The victim is GDRT_TEST_VICTIM. The survivors tell how their steps ended, and then carry on as
 * if all were well: it is the runtime that must end the job. */
static void a_rank_is_killed_in_a_step(team_t *team)
{
    const char *victim = getenv("GDRT_TEST_VICTIM");
    CHECK(victim);
    check_still_works(team);
    step_t *step = step_dense(team, 1, STAGING_CHUNK, PLAIN);
    MPI_Barrier(team->comm);
    gdrt_status_t status;
    do {
        step_start(step);
        if (team->rank == strtol(victim, NULL, 10)) {
            say("dying");
            raise(SIGKILL);
        }
        status = gdrt_exchange_wait(team->exchange, GDRT_FOREVER, NULL);
    } while (status == GDRT_OK);
    say("survivor rank=%d lost=%d", team->rank, status == GDRT_ERR_LOST);
    team_free(team);
    gdrt_stop(rt);
    exit(MPI_Finalize());
}

const case_t death_cases[] = {CASE(a_rank_is_killed_in_a_step, 2), {0}};
