/* Routing records. */
#include "route.h"

#include <stdlib.h>
#include <string.h>

static cargo_t random_cargo(const team_t *team, uint64_t seed)
{
    static const size_t record_sizes[] = {1, 2, 3, 4, 8, 12, 16, 24, 32, 33, 56, 64, 100, 1027};
    static const uint64_t most_records[] = {0, 1, 70, 3000, 3000};
    const uint64_t own = scramble(seed) + (uint64_t)team->rank;
    const size_t record_size = record_sizes[seed % COUNT_OF(record_sizes)];
    const uint64_t most = most_records[draw(own, 0, COUNT_OF(most_records))];
    return (cargo_t){.seed = seed,
                     .record_size = record_size,
                     .n_records = draw(own, 1, 1 + (record_size > KIB ? most / 10 : most)),
                     .spread = (spread_t)draw(seed, 0, N_SPREADS),
                     .landing = (landing_t)draw(own, 2, N_LANDINGS),
                     .skew = draw(own, 3, 2) ? 0 : draw(own, 4, 17)};
}

static void random_routes_match_mpi(team_t *team)
{
    for (uint64_t seed = 0; seed < rounds(28); seed++) {
        route_t *route = route_new(team, random_cargo(team, seed));
        if (seed % 5 == 0)
            route->desc.recv_counts = NULL;
        route_run(route, GDRT_OK);
    }
}

static void no_records_need_no_buffers(team_t *team)
{
    uint64_t n_received = UNWRITTEN;
    const gdrt_route_desc_t desc = GDRT_ROUTE_DESC(.record_size = 8, .memory = team->space.memory);
    CHECK_OK(gdrt_exchange_start_route(team->exchange, &desc));
    CHECK_OK(gdrt_exchange_wait(team->exchange, PATIENCE_SECONDS, &n_received));
    CHECK(n_received == 0 && gdrt_exchange_items(team->exchange) == NULL);
}

/* Enough to be packed and sent in many slices. Only the first two ranks have so many, and
 * rank 0 has its own on the host. */
static void many_records_keep_their_order(team_t *team)
{
    const team_t on_host = team_on_host(team);
    const uint64_t many = has_gpu() ? 40001 : 300001;
    for (landing_t landing = 0; landing < N_LANDINGS; landing++) {
        const cargo_t cargo = {.seed = landing,
                               .record_size = has_gpu() ? 256 : 32,
                               .n_records = team->rank < 2 ? many : 1000,
                               .spread = landing == IN_ITEMS ? IN_RUNS : ANYWHERE_AT_ALL,
                               .landing = landing};
        route_run(route_new(team->rank == 0 ? &on_host : team, cargo), GDRT_OK);
    }
}

/* As a particle code does: it moves the particles that it got, and routes them again. */
static void the_items_may_be_changed_and_routed_again(team_t *team)
{
    cargo_t cargo = {.record_size = 24, .n_records = 2000, .landing = IN_ITEMS};
    route_t *last = route_new(team, cargo);
    CHECK_OK(route_start(last));
    route_await(last, GDRT_OK);
    for (cargo.seed = 1; cargo.seed <= rounds(8); cargo.seed++) {
        void *items = gdrt_exchange_items(team->exchange);
        for (size_t i = 0; i < last->n_due * cargo.record_size; i++)
            last->due[i]++;
        space_copy(team->space, items, last->due, last->n_due * cargo.record_size);
        cargo.records = last->due;
        cargo.n_records = last->n_due;
        cargo.spread = (spread_t)(cargo.seed % N_SPREADS);
        route_t *next = route_new(team, cargo);
        next->desc.records = items;
        CHECK_OK(route_start(next));
        route_await(next, GDRT_OK);
        route_free(last);
        last = next;
    }
    route_free(last);
}

/* The items of another exchange would take the place of any that had been given up. */
static void the_items_may_be_routed_in_place(team_t *team)
{
    const cargo_t cargo = {.record_size = 64, .n_records = 2000, .landing = IN_ITEMS};
    route_t *first = route_new(team, cargo);
    CHECK_OK(route_start(first));
    route_await(first, GDRT_OK);
    void *items = gdrt_exchange_items(team->exchange);
    buffer_t staying = buffer_new(team->space, first->n_due * sizeof(int32_t), 0);
    for (uint64_t i = 0; i < first->n_due; i++)
        memcpy(staying.expected + i * sizeof(int32_t), &team->rank, sizeof(int32_t));
    buffer_store(&staying);
    gdrt_route_desc_t desc = first->desc;
    desc.records = desc.recv = items;
    desc.n_records = desc.recv_capacity = first->n_due;
    desc.destinations = (const int32_t *)staying.data;
    CHECK_OK(gdrt_exchange_start_route(team->exchange, &desc));
    CHECK_OK(gdrt_exchange_wait(team->exchange, PATIENCE_SECONDS, NULL));
    team_t other = team_new(rt, team->comm);
    route_run(route_new(&other, (cargo_t){1, 64, 2000, .landing = IN_ITEMS}), GDRT_OK);
    const size_t size = first->n_due * cargo.record_size;
    CHECK(space_match(team->space, items, first->due, size) == size);
    team_free(&other);
    buffer_free(&staying);
    route_free(first);
}

static void host_records_are_packed_in_the_call(team_t *team)
{
    const team_t on_host = team_on_host(team);
    route_t *route = route_new(&on_host, (cargo_t){.record_size = 32, .n_records = 20000});
    if (team->rank == 0)
        MPI_Barrier(team->comm);
    CHECK_OK(route_start(route));
    memset(route->records.expected, 0, route->records.size);
    memset(route->destinations.expected, 0xff, route->destinations.size);
    buffer_store(&route->records);
    buffer_store(&route->destinations);
    if (team->rank != 0)
        MPI_Barrier(team->comm);
    route_await(route, GDRT_OK);
    route_free(route);
}

static void routes_mix_with_plain_steps_and_with_unlike_memory(team_t *team)
{
    const team_t on_host = team_on_host(team);
    for (uint64_t seed = 100; seed < 100 + rounds(6); seed++) {
        const team_t *own = (seed + (uint64_t)team->rank) % 2 ? &on_host : team;
        route_run(route_new(own, random_cargo(team, seed)), GDRT_OK);
        check_still_works(team);
    }
}

static void records_that_do_not_fit_are_kept_in_the_items(team_t *team)
{
    for (landing_t landing = APART; landing <= IN_PLACE; landing++) {
        const cargo_t cargo = {.record_size = 40, .n_records = 3000, .landing = landing};
        route_t *route = route_new(team, cargo);
        const bool is_short = team->rank == team->size / 2;
        if (is_short)
            route->desc.recv_capacity = route->n_due - 1;
        route_run(route, is_short ? GDRT_ERR_OVERFLOW : GDRT_OK);
    }
    check_still_works(team);
}

/* On a GPU only a kernel can see it, so the start may succeed. */
static void check_bad_destination(team_t *team, cargo_t cargo, uint64_t index, int32_t destination)
{
    route_t *route = route_new(team, cargo);
    const bool is_culprit = (uint64_t)team->rank == cargo.seed % (uint64_t)team->size;
    if (is_culprit) {
        memcpy(route->destinations.expected + index * sizeof destination, &destination,
               sizeof destination);
        buffer_store(&route->destinations);
    }
    const gdrt_status_t status = route_start(route);
    CHECK(status == GDRT_OK || (is_culprit && status == GDRT_ERR_INVALID));
    route_await(route, GDRT_ERR_INVALID);
    CHECK(!is_culprit || strstr(gdrt_last_error(), "destination"));
    route_free(route);
}

static void a_bad_destination_fails_the_step_everywhere(team_t *team)
{
    const int32_t bad[] = {-1, team->size, INT32_MAX, INT32_MIN, 256, 65536};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        const cargo_t cargo = {
            .seed = i, .record_size = 16, .n_records = 1001, .landing = (landing_t)(i % 2)};
        check_bad_destination(team, cargo, i * 200, bad[i]);
    }
    const cargo_t many = {.record_size = 32,
                          .n_records = team->rank == 0 && !has_gpu() ? 300001 : 5000,
                          .landing = IN_PLACE};
    check_bad_destination(team, many, many.n_records - 1, team->size);
    route_run(route_new(team, (cargo_t){.record_size = 16, .n_records = 1001}), GDRT_OK);
}

const case_t route_cases[] = {CASE(random_routes_match_mpi, 1),
                              CASE(no_records_need_no_buffers, 1),
                              CASE(many_records_keep_their_order, 1),
                              CASE(the_items_may_be_changed_and_routed_again, 1),
                              CASE(the_items_may_be_routed_in_place, 1),
                              CASE(host_records_are_packed_in_the_call, 1),
                              CASE(routes_mix_with_plain_steps_and_with_unlike_memory, 1),
                              CASE(records_that_do_not_fit_are_kept_in_the_items, 1),
                              CASE(a_bad_destination_fails_the_step_everywhere, 1),
                              {0}};
