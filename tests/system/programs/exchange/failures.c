/* Steps in which each call is sound, but the ranks do not agree. */
#include "route.h"

static const uint64_t piece_sizes[] = {SMALL_PIECE, 3 * EAGER_LIMIT};

static void check_too_small(team_t *team, int short_rank, uint64_t bytes, layout_t layout)
{
    step_t *step = step_dense(team, bytes, bytes, layout);
    step->desc.recv_capacity -= team->rank == short_rank;
    step_run(step, team->rank == short_rank ? GDRT_ERR_OVERFLOW : GDRT_OK);
}

static void a_buffer_one_item_short_overflows_on_its_rank_alone(team_t *team)
{
    for (size_t i = 0; i < COUNT_OF(piece_sizes); i++) {
        check_too_small(team, 0, piece_sizes[i], PLAIN);
        check_too_small(team, team->size - 1, piece_sizes[i], EXPECTING);
        check_too_small(team, team->size / 2, piece_sizes[i], RECV_GAPS);
        check_still_works(team);
    }
}

static void every_rank_may_overflow_at_once(team_t *team)
{
    for (size_t i = 0; i < COUNT_OF(piece_sizes); i++) {
        step_t *step = step_dense(team, i, piece_sizes[i], PLAIN);
        step->desc.recv_capacity = 0;
        step_run(step, GDRT_ERR_OVERFLOW);
    }
    check_still_works(team);
}

typedef struct dispute {
    int sender, receiver;
    uint64_t sent, expected; /* in items */
    bool all_expect;
} dispute_t;

static void check_dispute(team_t *team, dispute_t dispute, uint64_t other_bytes)
{
    plan_t plan = plan_dense(dispute.sent, other_bytes);
    plan.counts[dispute.sender][dispute.receiver] = dispute.sent;
    const bool is_receiver = team->rank == dispute.receiver;
    const bool is_told = is_receiver || (dispute.all_expect && team->rank == dispute.sender);
    step_t *step = step_new(team, &plan, is_receiver || dispute.all_expect ? EXPECTING | ROOMY : 0);
    if (is_receiver)
        step->expected_counts[dispute.sender] = dispute.expected;
    step_run(step, is_told ? GDRT_ERR_INVALID : GDRT_OK);
}

static void check_disputes(team_t *team, bool all_expect)
{
    static const uint64_t counts[][2] = {{50, 49},     {50, 51},  {50, 0},     {0, 50},
                                         {9000, 8999}, {9000, 0}, {9000, 9001}};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const int sender = (int)i % team->size, receiver = (sender + 1) % team->size;
        check_dispute(team, (dispute_t){sender, receiver, counts[i][0], counts[i][1], all_expect},
                      piece_sizes[i % 2]);
    }
    check_dispute(team, (dispute_t){0, 0, 50, 49, all_expect}, SMALL_PIECE);
    check_still_works(team);
}

static void an_unexpected_count_fails_on_its_receiver(team_t *team)
{
    check_disputes(team, false);
}

static void and_on_its_sender_if_every_rank_has_expectations(team_t *team)
{
    check_disputes(team, true);
}

/* The total is as expected, so only a check of each count can tell. */
static void counts_that_are_swapped_are_not_as_expected(team_t *team)
{
    step_t *step = step_dense(team, 1, SMALL_PIECE, EXPECTING);
    const int last = team->size - 1;
    if (team->rank == last) {
        step->expected_counts[0] = step->plan.counts[1][last];
        step->expected_counts[1] = step->plan.counts[0][last];
    }
    step_run(step, team->rank <= 1 || team->rank == last ? GDRT_ERR_INVALID : GDRT_OK);
    check_still_works(team);
}

static void unlike_item_sizes_fail_everywhere(team_t *team)
{
    const plan_t plans[] = {
        plan_dense(1, piece_sizes[0]), plan_dense(2, piece_sizes[1]), {.item_size = 12}};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        step_t *step = step_new(team, &plans[i], PLAIN);
        if (team->rank == (int)i % team->size)
            step->desc.item_size = 4;
        step_run(step, GDRT_ERR_INVALID);
        check_still_works(team);
    }
    route_t *route = route_new(team, (cargo_t){.record_size = 16, .n_records = 3000});
    if (team->rank == 1)
        route->desc.record_size = 8;
    route_run(route, GDRT_ERR_INVALID);
    check_still_works(team);
}

/* With no pause between them, what is left of a failed step could turn up in the next. */
static void failed_steps_leave_nothing_behind(team_t *team)
{
    for (uint64_t seed = 0; seed < rounds(30); seed++) {
        const plan_t plan = plan_random(team, seed, LARGE_PIECE);
        step_t *step = step_new(team, &plan, PLAIN);
        const bool fails = draw(seed, 7, 2);
        if (fails && draw(seed, 8, (uint64_t)team->size) == (uint64_t)team->rank)
            step->desc.item_size = 0;
        step_start(step);
        step_await(step, fails ? GDRT_ERR_INVALID : GDRT_OK);
        step_free(step);
    }
}

static void items_outlast_steps_that_fail(team_t *team)
{
    step_t *first = step_dense(team, 1, LARGE_PIECE, NO_RECV);
    CHECK_OK(step_start(first));
    step_await(first, GDRT_OK);
    const void *items = gdrt_exchange_items(team->exchange);
    for (uint64_t seed = 2; seed < 5; seed++) {
        step_t *failing = step_dense(team, seed, LARGE_PIECE, NO_RECV | EXPECTING);
        failing->expected_counts[team->rank]++;
        step_run(failing, GDRT_ERR_INVALID);
    }
    /* Had their memory been given back, this would be put in it. */
    team_t other = team_new(rt, team->comm);
    step_run(step_dense(&other, 5, LARGE_PIECE, NO_RECV), GDRT_OK);
    step_check_items(first, items);
    team_free(&other);
    step_free(first);
}

static void restart_with_pools_of(const char *size)
{
    runtime_stop();
    CHECK_OK(gdrt_configure("GDRT_HOST_MEMORY", size));
    CHECK_OK(gdrt_configure("GDRT_DEVICE_MEMORY", size));
    CHECK_OK(gdrt_start(MPI_COMM_WORLD, NULL, &rt));
    CHECK_OK(gdrt_configure("GDRT_HOST_MEMORY", NULL));
    CHECK_OK(gdrt_configure("GDRT_DEVICE_MEMORY", NULL));
}

/* Rank 0's pool is too small for its items, but large enough for many steps' worth in turn. */
static void items_that_the_pool_cannot_hold_fail_their_rank(team_t *all)
{
    restart_with_pools_of(all->rank == 0 ? "4MiB" : NULL);
    team_t team = team_new(rt, all->comm);
    plan_t plan = plan_dense(1, SMALL_PIECE);
    plan.counts[team.size - 1][0] = 5 * MIB / plan.item_size;
    step_run(step_new(&team, &plan, NO_RECV), team.rank == 0 ? GDRT_ERR_MEMORY : GDRT_OK);
    plan.counts[team.size - 1][0] = MIB / 2 / plan.item_size;
    for (plan.seed = 0; plan.seed < 12; plan.seed++)
        step_run(step_new(&team, &plan, NO_RECV), GDRT_OK);
    team_free(&team);
    runtime_stop();
}

static void a_route_that_runs_out_of_memory_needs_no_wait(team_t *all)
{
    restart_with_pools_of(all->rank == 0 ? "1MiB" : NULL);
    team_t team = team_new(rt, all->comm);
    const team_t on_host = team_on_host(&team);
    const cargo_t cargo = {
        .record_size = 64, .n_records = team.rank == 0 ? 50000 : 0, .landing = IN_PLACE};
    route_t *route = route_new(&on_host, cargo);
    CHECK_STATUS(route_start(route), team.rank == 0 ? GDRT_ERR_MEMORY : GDRT_OK);
    if (team.rank != 0)
        CHECK_STATUS(gdrt_exchange_wait(team.exchange, PATIENCE_SECONDS, NULL), GDRT_ERR_SYSTEM);
    step_run(step_dense(&on_host, 1, SMALL_PIECE, PLAIN), GDRT_OK);
    route_free(route);
    team_free(&team);
    runtime_stop();
}

const case_t failure_cases[] = {CASE(a_route_that_runs_out_of_memory_needs_no_wait, 1),
                                CASE(a_buffer_one_item_short_overflows_on_its_rank_alone, 1),
                                CASE(every_rank_may_overflow_at_once, 1),
                                CASE(an_unexpected_count_fails_on_its_receiver, 1),
                                CASE(and_on_its_sender_if_every_rank_has_expectations, 1),
                                CASE(counts_that_are_swapped_are_not_as_expected, 3),
                                CASE(unlike_item_sizes_fail_everywhere, 2),
                                CASE(failed_steps_leave_nothing_behind, 1),
                                CASE(items_outlast_steps_that_fail, 1),
                                CASE(items_that_the_pool_cannot_hold_fail_their_rank, 1),
                                {0}};
