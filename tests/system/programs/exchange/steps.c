/* Steps that end well. */
#include "step.h"

#include <stdlib.h>
#include <string.h>

static layout_t random_layout(const team_t *team, uint64_t seed)
{
    return (layout_t)draw(seed, 100 + (uint64_t)team->rank, N_LAYOUTS);
}

static step_t *random_step(const team_t *team, uint64_t seed)
{
    const plan_t plan = plan_random(team, seed, 256 * KIB);
    return step_new(team, &plan, random_layout(team, seed));
}

static void random_steps_match_the_model(team_t *team)
{
    for (uint64_t seed = 0; seed < rounds(60); seed++)
        step_run(random_step(team, seed), GDRT_OK);
}

static void in_bytes(const step_t *step, const uint64_t *items, int *bytes)
{
    for (int rank = 0; rank < step->team.size; rank++)
        bytes[rank] = (int)(items[rank] * step->plan.item_size);
}

static void the_result_is_that_of_mpi_alltoallv(team_t *team)
{
    for (uint64_t seed = 0; seed < rounds(6); seed++) {
        const plan_t plan = plan_random(team, seed, LARGE_PIECE);
        step_t *step = step_new(team, &plan, seed % 2 ? SEND_GAPS | RECV_GAPS : PLAIN);
        CHECK_OK(step_start(step));
        CHECK_OK(gdrt_exchange_wait(team->exchange, GDRT_FOREVER, NULL));

        int sent[MAX_RANKS], sent_at[MAX_RANKS], due[MAX_RANKS], due_at[MAX_RANKS], got[MAX_RANKS];
        in_bytes(step, step->send_counts, sent);
        in_bytes(step, step->send_offsets, sent_at);
        in_bytes(step, step->recv_offsets, due_at);
        in_bytes(step, step->recv_counts, got);
        MPI_Alltoall(sent, 1, MPI_INT, due, 1, MPI_INT, team->comm);
        MPI_Alltoallv(step->send.expected, sent, sent_at, MPI_BYTE, step->recv.expected, due,
                      due_at, MPI_BYTE, team->comm);
        CHECK(memcmp(got, due, (size_t)team->size * sizeof *got) == 0);
        CHECK(buffer_is_right(&step->recv));
        step_free(step);
    }
}

static void an_empty_step_needs_no_buffers(team_t *team)
{
    const uint64_t none[MAX_RANKS] = {0};
    uint64_t n_received = UNWRITTEN;
    const gdrt_exchange_desc_t desc =
        GDRT_EXCHANGE_DESC(.item_size = 8, .memory = team->space.memory, .send_counts = none);
    CHECK_OK(gdrt_exchange_start(team->exchange, &desc));
    CHECK_OK(gdrt_exchange_wait(team->exchange, PATIENCE_SECONDS, &n_received));
    CHECK(n_received == 0 && gdrt_exchange_items(team->exchange) == NULL);
}

static void pieces_around_the_eager_limit(team_t *team)
{
    static const int differences[] = {-256, -65, -64, -33, -32, -1, 0, 1, 32, 64};
    for (size_t i = 0; i < COUNT_OF(differences); i++) {
        plan_t plan = {.seed = i, .item_size = 1};
        for (int from = 0; from < team->size; from++)
            for (int to = 0; to < team->size; to++)
                plan.counts[from][to] = EAGER_LIMIT + (uint64_t)differences[i];
        step_run(step_new(team, &plan, random_layout(team, i)), GDRT_OK);
    }
}

static void pieces_around_the_staging_chunk(team_t *team)
{
    const int last = team->size - 1;
    plan_t plan = {.seed = 1, .item_size = 1};
    plan.counts[0][0] = STAGING_CHUNK - 1;
    plan.counts[last / 2][0] = STAGING_CHUNK;
    plan.counts[last][0] = STAGING_CHUNK + 1;
    plan.counts[0][last] = 2 * STAGING_CHUNK + 3;
    step_run(step_new(team, &plan, SKEWED), GDRT_OK);
}

/* A rank's small pieces queue for pinned memory behind one that cannot be fetched without them. */
static void a_piece_may_be_larger_than_all_the_staging_buffers(team_t *team)
{
    if (!has_gpu())
        return;
    plan_t plan = plan_dense(4, SMALL_PIECE);
    plan.counts[0][1] = plan.counts[1][2] = (STAGING_WINDOW + MIB) / plan.item_size;
    step_run(step_new(team, &plan, PLAIN), GDRT_OK);
}

static void an_item_may_be_larger_than_a_chunk(team_t *team)
{
    plan_t plan = {.seed = 2, .item_size = STAGING_CHUNK + 7};
    plan.counts[team->size - 1][0] = 2;
    step_run(step_new(team, &plan, NO_RECV), GDRT_OK);
}

/* The others' pieces then come before the laggard has a buffer, or while it is a step behind. */
static void ranks_may_lag(team_t *team)
{
    for (uint64_t seed = 1000; seed < 1000 + rounds(24); seed++) {
        const bool lags = draw(seed, 50, (uint64_t)team->size) == (uint64_t)team->rank;
        step_t *step = random_step(team, seed);
        if (lags && seed % 2)
            sleep_seconds(0.003);
        CHECK_OK(step_start(step));
        if (lags && seed % 2 == 0)
            sleep_seconds(0.003);
        step_await(step, GDRT_OK);
        step_free(step);
    }
}

static void memory_may_differ_between_ranks_and_steps(team_t *team)
{
    if (!has_gpu())
        return;
    const team_t on_host = team_on_host(team);
    for (uint64_t seed = 2000; seed < 2000 + rounds(24); seed++) {
        const bool uses_host = draw(seed, 200 + (uint64_t)team->rank, 2);
        step_run(random_step(uses_host ? &on_host : team, seed), GDRT_OK);
    }
    plan_t plan = {.seed = 3, .item_size = 3};
    plan.counts[0][team->size - 1] = plan.counts[team->size - 1][0] = STAGING_CHUNK / 2;
    step_run(step_new(team->rank == 0 ? &on_host : team, &plan, PLAIN), GDRT_OK);
}

static void one_piece_may_go_to_every_rank(team_t *team)
{
    const uint64_t size = LARGE_PIECE, at_the_start[MAX_RANKS] = {0};
    uint64_t counts[MAX_RANKS];
    buffer_t send = buffer_new(team->space, size, 0);
    buffer_t recv = buffer_new(team->space, size * (size_t)team->size, 0);
    pattern_fill(pattern_of((uint64_t)team->rank, size), send.expected);
    buffer_store(&send);
    for (int rank = 0; rank < team->size; rank++) {
        counts[rank] = size;
        pattern_fill(pattern_of((uint64_t)rank, size), recv.expected + (size_t)rank * size);
    }
    const gdrt_exchange_desc_t desc =
        GDRT_EXCHANGE_DESC(.item_size = 1, .memory = team->space.memory,
                           .stream = team->space.stream, .send = send.data, .send_counts = counts,
                           .send_offsets = at_the_start, .recv = recv.data,
                           .recv_capacity = recv.size, .recv_counts = counts);
    CHECK_OK(gdrt_exchange_start(team->exchange, &desc));
    CHECK_OK(gdrt_exchange_wait(team->exchange, PATIENCE_SECONDS, NULL));
    CHECK(buffer_is_right(&recv) && buffer_is_right(&send));
    buffer_free(&send);
    buffer_free(&recv);
}

/* One array of four rows: a halo, two rows of the rank's own, and a halo. */
static void halos_may_lie_in_the_array_that_is_sent(team_t *team)
{
    const uint64_t row = LARGE_PIECE;
    const int below = (team->rank + team->size - 1) % team->size;
    const int above = (team->rank + 1) % team->size;
    uint64_t counts[MAX_RANKS] = {0}, edges[MAX_RANKS] = {0}, halos[MAX_RANKS] = {0};
    counts[below] = counts[above] = 1;
    edges[below] = 1, edges[above] = 2, halos[above] = 3;
    buffer_t grid = buffer_new(team->space, 4 * row, 0);
    pattern_fill(pattern_of((uint64_t)team->rank, 2 * row), grid.expected + row);
    buffer_store(&grid);
    const gdrt_exchange_desc_t desc =
        GDRT_EXCHANGE_DESC(.item_size = row, .memory = team->space.memory,
                           .stream = team->space.stream, .send = grid.data, .send_counts = counts,
                           .send_offsets = edges, .recv = grid.data, .recv_capacity = 4,
                           .expected_counts = counts, .recv_offsets = halos);
    CHECK_OK(gdrt_exchange_start(team->exchange, &desc));
    CHECK_OK(gdrt_exchange_wait(team->exchange, PATIENCE_SECONDS, NULL));
    pattern_fill(pattern_slice(pattern_of((uint64_t)below, 0), row, row), grid.expected);
    pattern_fill(pattern_of((uint64_t)above, row), grid.expected + 3 * row);
    CHECK(buffer_is_right(&grid));
    buffer_free(&grid);
}

/* Sends back what `there` has brought, straight from the exchange's items. */
static void check_round_trip(team_t *team, step_t *there)
{
    CHECK_OK(step_start(there));
    step_await(there, GDRT_OK);
    const gdrt_exchange_desc_t back =
        GDRT_EXCHANGE_DESC(.item_size = there->plan.item_size, .memory = team->space.memory,
                           .stream = team->space.stream,
                           .send = gdrt_exchange_items(team->exchange),
                           .send_counts = there->recv_counts);
    uint64_t n_received;
    CHECK_OK(gdrt_exchange_start(team->exchange, &back));
    CHECK_OK(gdrt_exchange_wait(team->exchange, PATIENCE_SECONDS, &n_received));
    const size_t size = there->send.size;
    CHECK(n_received * there->plan.item_size == size);
    CHECK(space_match(team->space, gdrt_exchange_items(team->exchange), there->send.expected,
                      size) == size);
    step_free(there);
}

static void the_items_may_be_sent_by_the_next_step(team_t *team)
{
    for (uint64_t seed = 3000; seed < 3000 + rounds(10); seed++) {
        const plan_t plan = plan_random(team, seed, 256 * KIB);
        check_round_trip(team, step_new(team, &plan, NO_RECV));
    }
}

const case_t step_cases[] = {CASE(random_steps_match_the_model, 1),
                             CASE(the_result_is_that_of_mpi_alltoallv, 1),
                             CASE(an_empty_step_needs_no_buffers, 1),
                             CASE(pieces_around_the_eager_limit, 1),
                             CASE(pieces_around_the_staging_chunk, 1),
                             CASE(a_piece_may_be_larger_than_all_the_staging_buffers, 3),
                             CASE(an_item_may_be_larger_than_a_chunk, 1),
                             CASE(ranks_may_lag, 2),
                             CASE(memory_may_differ_between_ranks_and_steps, 1),
                             CASE(one_piece_may_go_to_every_rank, 1),
                             CASE(halos_may_lie_in_the_array_that_is_sent, 3),
                             CASE(the_items_may_be_sent_by_the_next_step, 1),
                             {0}};
