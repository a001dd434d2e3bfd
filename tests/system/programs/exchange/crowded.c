/* Steps on ranks whose budgets, of 4 MiB, are full of results that can be spilled. */
#include "route.h"

enum { N_RESULTS = 40, RESULT_SIZE = 128 * KIB, N_ROUNDS = 2 };

static pattern_t result_pattern(const team_t *team, gdrt_memory_t memory, int index)
{
    return pattern_of(((uint64_t)team->rank * 2 + memory) * N_RESULTS + (uint64_t)index,
                      RESULT_SIZE);
}

static void fill_budgets(const team_t *team, gdrt_future_t *results[][N_RESULTS])
{
    CHECK_OK(gdrt_phase_begin(rt));
    for (gdrt_memory_t memory = GDRT_MEMORY_HOST; memory <= team->space.memory; memory++)
        for (int i = 0; i < N_RESULTS; i++)
            results[memory][i] = submit_make(rt, GDRT_ON_WORKER(team->rank),
                                             result_pattern(team, memory, i), memory);
    CHECK_OK(gdrt_wait_all(results[GDRT_MEMORY_HOST], N_RESULTS, PATIENCE_SECONDS));
    gdrt_stats_t *stats;
    CHECK_OK(gdrt_stats_collect(rt, &stats));
    CHECK(stats->workers[team->rank]->disk_used_bytes > 0);
    gdrt_stats_free(stats);
    CHECK_OK(gdrt_phase_end(rt));
}

static void check_and_release(const team_t *team, gdrt_future_t *results[][N_RESULTS])
{
    static uint8_t bytes[RESULT_SIZE];
    for (gdrt_memory_t memory = GDRT_MEMORY_HOST; memory <= team->space.memory; memory++) {
        for (int i = 0; i < N_RESULTS; i++) {
            CHECK_OK(gdrt_get(results[memory][i], bytes, RESULT_SIZE));
            CHECK(pattern_match(result_pattern(team, memory, i), bytes) == RESULT_SIZE);
            gdrt_release(results[memory][i]);
        }
    }
}

static void with_full_budgets(const team_t *team, void (*move)(const team_t *, uint64_t))
{
    const team_t on_host = team_on_host(team);
    for (uint64_t seed = 0; seed < N_ROUNDS; seed++) {
        gdrt_future_t *results[2][N_RESULTS];
        fill_budgets(team, results);
        move(seed % 2 ? &on_host : team, seed);
        check_and_release(team, results);
    }
}

static void receive_into_the_pool(const team_t *team, uint64_t seed)
{
    step_run(step_dense(team, seed, MIB / (uint64_t)team->size, NO_RECV), GDRT_OK);
}

static void receive_more_than_the_budget(const team_t *team, uint64_t seed)
{
    step_run(step_dense(team, seed, 6 * MIB / (uint64_t)team->size, PLAIN), GDRT_OK);
}

static void route_records(const team_t *team, uint64_t seed)
{
    for (landing_t landing = APART; landing < N_LANDINGS; landing++) {
        const cargo_t cargo = {
            .seed = seed, .record_size = 200, .n_records = 3000, .landing = landing};
        route_run(route_new(team, cargo), GDRT_OK);
    }
}

static void items_find_room(team_t *team)
{
    with_full_budgets(team, receive_into_the_pool);
}

static void the_applications_buffers_need_no_room(team_t *team)
{
    with_full_budgets(team, receive_more_than_the_budget);
}

static void routed_records_find_room(team_t *team)
{
    with_full_budgets(team, route_records);
}

const case_t crowded_cases[] = {
    CASE(items_find_room, 1),
    CASE(the_applications_buffers_need_no_room, 1),
    CASE(routed_records_find_room, 1),
    {0},
};
