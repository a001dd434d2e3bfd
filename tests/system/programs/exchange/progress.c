/* What goes on in the background, and how a wait ends. */
#include "step.h"

#include <math.h>

static const uint64_t piece_sizes[] = {SMALL_PIECE, LARGE_PIECE};

/* The rank stays in a barrier that the others reach only when their steps have ended. */
static void a_step_ends_while_its_rank_is_in_mpi(team_t *team)
{
    const int absent_ranks[] = {0, team->size - 1};
    for (size_t i = 0; i < COUNT_OF(absent_ranks); i++) {
        const int absent = absent_ranks[i];
        plan_t plan = plan_dense(i, LARGE_PIECE);
        plan.counts[absent][(absent + 1) % team->size] = STAGING_CHUNK / plan.item_size + 1;
        step_t *step = step_new(team, &plan, PLAIN);
        CHECK_OK(step_start(step));
        if (team->rank == absent)
            MPI_Barrier(team->comm);
        step_await(step, GDRT_OK);
        if (team->rank != absent)
            MPI_Barrier(team->comm);
        step_free(step);
    }
}

static gdrt_status_t wait_in_slices(const team_t *team, double timeout, uint64_t *n_received)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    gdrt_status_t status;
    do
        status = gdrt_exchange_wait(team->exchange, timeout, n_received);
    while (status == GDRT_ERR_TIMEOUT && seconds_now() < deadline);
    return status;
}

/* Rank 1 cannot start until rank 0's MPI has answered it, as it would inside MPI_Alltoallv. Over
 * TCP even a blocking send that has returned may need its sender's MPI in that way. */
static void a_wait_keeps_the_applications_mpi_messages_moving(team_t *team)
{
    const double timeouts[] = {PATIENCE_SECONDS, 0};
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        step_t *step = step_dense(team, i, SMALL_PIECE, PLAIN);
        MPI_Request request;
        if (team->rank == 0)
            MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, team->comm, &request);
        MPI_Barrier(team->comm);
        if (team->rank == 1) {
            sleep_seconds(A_MOMENT);
            MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, team->comm);
        }
        uint64_t n_received;
        CHECK_OK(step_start(step));
        CHECK_OK(wait_in_slices(team, timeouts[i], &n_received));
        step_check(step, GDRT_OK, n_received);
        if (team->rank == 0)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        step_free(step);
    }
}

static void a_wait_times_out_until_the_last_rank_has_started(team_t *team)
{
    for (size_t i = 0; i < COUNT_OF(piece_sizes); i++) {
        const bool is_late = team->rank == (i ? 0 : team->size - 1);
        step_t *step = step_dense(team, i, piece_sizes[i], PLAIN);
        if (!is_late) {
            CHECK_OK(step_start(step));
            step_check_held_up(step, 0);
            step_check_held_up(step, NAN);
            const double began = seconds_now();
            step_check_held_up(step, A_MOMENT);
            CHECK(seconds_now() - began >= A_MOMENT);
        }
        MPI_Barrier(team->comm);
        if (is_late)
            CHECK_OK(step_start(step));
        step_await(step, GDRT_OK);
        step_free(step);
    }
}

static void polling_alone_ends_a_step(team_t *team)
{
    for (size_t i = 0; i < COUNT_OF(piece_sizes); i++) {
        step_t *step = step_dense(team, i, piece_sizes[i], PLAIN);
        CHECK_OK(step_start(step));
        uint64_t n_received;
        CHECK_OK(wait_in_slices(team, 0, &n_received));
        step_check(step, GDRT_OK, n_received);
        step_free(step);
    }
}

static void negative_and_vast_timeouts_outlast_a_late_rank(team_t *team)
{
    const double timeouts[] = {GDRT_FOREVER, -1e-9, INFINITY, 1e300};
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        step_t *step = step_dense(team, i, SMALL_PIECE, PLAIN);
        if (team->rank == 0)
            sleep_seconds(A_MOMENT / 3);
        uint64_t n_received;
        CHECK_OK(step_start(step));
        CHECK_OK(gdrt_exchange_wait(team->exchange, timeouts[i], &n_received));
        step_check(step, GDRT_OK, n_received);
        step_free(step);
    }
}

static void items_last_until_the_next_step_has_ended(team_t *team)
{
    step_t *first = step_dense(team, 1, LARGE_PIECE, NO_RECV);
    step_t *next = step_dense(team, 2, 2 * LARGE_PIECE, NO_RECV);
    CHECK_OK(step_start(first));
    step_await(first, GDRT_OK);
    const void *items = gdrt_exchange_items(team->exchange);
    if (team->rank != 0) {
        CHECK_OK(step_start(next));
        step_check_held_up(next, A_MOMENT);
    }
    step_check_items(first, items);
    MPI_Barrier(team->comm);
    if (team->rank == 0) {
        step_check_items(first, items);
        CHECK_OK(step_start(next));
    }
    step_await(next, GDRT_OK);
    step_free(first);
    step_free(next);
}

const case_t progress_cases[] = {CASE(a_step_ends_while_its_rank_is_in_mpi, 2),
                                 CASE(a_wait_keeps_the_applications_mpi_messages_moving, 2),
                                 CASE(a_wait_times_out_until_the_last_rank_has_started, 2),
                                 CASE(polling_alone_ends_a_step, 1),
                                 CASE(negative_and_vast_timeouts_outlast_a_late_rank, 2),
                                 CASE(items_last_until_the_next_step_has_ended, 2),
                                 {0}};
