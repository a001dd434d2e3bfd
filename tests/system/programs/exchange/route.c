#include "route.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int32_t destination_of(const team_t *team, const cargo_t *cargo, uint64_t index)
{
    const uint64_t n_ranks = (uint64_t)team->size;
    const uint64_t own_seed = cargo->seed * MAX_RANKS + (uint64_t)team->rank;
    switch (cargo->spread) {
    case MOSTLY_STAYING:
        return (team->rank + (draw(own_seed, index, 50) == 0)) % team->size;
    case TO_ONE_RANK:
        return (int32_t)(cargo->seed % n_ranks);
    case IN_RUNS:
        return (int32_t)draw(own_seed, 3 * index / cargo->n_records, n_ranks);
    default:
        return (int32_t)draw(own_seed, index, n_ranks);
    }
}

static void running_sums(const int *sizes, int n_ranks, int *starts)
{
    starts[0] = 0;
    for (int rank = 0; rank < n_ranks; rank++)
        starts[rank + 1] = starts[rank] + sizes[rank];
}

static void route_by_mpi(route_t *route, const cargo_t *cargo, const uint8_t *records)
{
    const team_t *team = &route->team;
    const int32_t *destinations = (const void *)route->destinations.expected;
    const size_t size = cargo->record_size;
    int sent[MAX_RANKS] = {0}, due[MAX_RANKS], sent_at[MAX_RANKS + 1], due_at[MAX_RANKS + 1];
    for (uint64_t i = 0; i < cargo->n_records; i++)
        sent[destinations[i]] += (int)size;
    MPI_Alltoall(sent, 1, MPI_INT, due, 1, MPI_INT, team->comm);
    running_sums(sent, team->size, sent_at);
    running_sums(due, team->size, due_at);

    int next[MAX_RANKS + 1];
    running_sums(sent, team->size, next);
    uint8_t *packed = allocate(cargo->n_records, size);
    for (uint64_t i = 0; i < cargo->n_records; i++) {
        memcpy(packed + next[destinations[i]], records + i * size, size);
        next[destinations[i]] += (int)size;
    }
    route->due = allocate((size_t)due_at[team->size], 1);
    MPI_Alltoallv(packed, sent, sent_at, MPI_BYTE, route->due, due, due_at, MPI_BYTE, team->comm);
    free(packed);
    for (int rank = 0; rank < team->size; rank++) {
        route->due_counts[rank] = (uint64_t)due[rank] / size;
        route->n_due += route->due_counts[rank];
    }
}

static void prepare_destinations(route_t *route, const cargo_t *cargo)
{
    route->destinations = buffer_new(route->team.space, cargo->n_records * sizeof(int32_t),
                                     cargo->skew * sizeof(int32_t));
    int32_t *destinations = (void *)route->destinations.expected;
    for (uint64_t i = 0; i < cargo->n_records; i++)
        destinations[i] = destination_of(&route->team, cargo, i);
    buffer_store(&route->destinations);
}

static void prepare_records(route_t *route, const cargo_t *cargo)
{
    const space_t space = route->team.space;
    const size_t size = cargo->n_records * cargo->record_size;
    uint8_t *records = allocate(size, 1);
    if (cargo->records)
        memcpy(records, cargo->records, size);
    else
        pattern_fill(pattern_of(cargo->seed * MAX_RANKS + (uint64_t)route->team.rank, size),
                     records);
    route_by_mpi(route, cargo, records);

    const size_t size_due = route->n_due * cargo->record_size;
    const bool must_grow = cargo->landing == IN_PLACE && size_due > size;
    route->records = buffer_new(space, must_grow ? size_due : size, cargo->skew);
    route->recv = buffer_new(space, cargo->landing == APART ? size_due : 0, cargo->skew);
    memcpy(route->records.expected, records, size);
    buffer_store(&route->records);
    free(records);
}

route_t *route_new(const team_t *team, cargo_t cargo)
{
    now_doing("the route of seed %" PRIu64 ": %" PRIu64 " records of %zu bytes, landing %d",
              cargo.seed, cargo.n_records, cargo.record_size, cargo.landing);
    route_t *route = allocate(1, sizeof *route);
    route->team = *team;
    prepare_destinations(route, &cargo);
    prepare_records(route, &cargo);
    const buffer_t *target = cargo.landing == IN_PLACE ? &route->records : &route->recv;
    route->desc = GDRT_ROUTE_DESC(.record_size = cargo.record_size, .memory = team->space.memory,
                                  .stream = team->space.stream, .records = route->records.data,
                                  .destinations = (const void *)route->destinations.data,
                                  .n_records = cargo.n_records,
                                  .recv = cargo.landing == IN_ITEMS ? NULL : target->data,
                                  .recv_capacity = target->size / cargo.record_size,
                                  .recv_counts = route->recv_counts);
    return route;
}

void route_free(route_t *route)
{
    buffer_free(&route->records);
    buffer_free(&route->destinations);
    buffer_free(&route->recv);
    free(route->due);
    free(route);
}

gdrt_status_t route_start(route_t *route)
{
    return gdrt_exchange_start_route(route->team.exchange, &route->desc);
}

static void check_arrival(route_t *route, bool is_in_recv, uint64_t n_received)
{
    const size_t size = route->n_due * route->desc.record_size;
    const void *items = gdrt_exchange_items(route->team.exchange);
    CHECK(n_received == route->n_due);
    if (route->desc.recv_counts)
        CHECK(memcmp(route->recv_counts, route->due_counts, sizeof route->due_counts) == 0);
    CHECK((items != NULL) == (!is_in_recv && size > 0));
    buffer_t *target = route->desc.recv == route->records.data ? &route->records : &route->recv;
    if (is_in_recv)
        memcpy(target->expected, route->due, size);
    else
        CHECK(space_match(route->team.space, items, route->due, size) == size);
}

void route_await(route_t *route, gdrt_status_t expected)
{
    uint64_t n_received = UNWRITTEN;
    CHECK_STATUS(gdrt_exchange_wait(route->team.exchange, PATIENCE_SECONDS, &n_received), expected);
    if (expected == GDRT_OK || expected == GDRT_ERR_OVERFLOW)
        check_arrival(route, expected == GDRT_OK && route->desc.recv, n_received);
    CHECK(buffer_is_right(&route->recv));
    CHECK(buffer_is_right(&route->records));
    CHECK(buffer_is_right(&route->destinations));
}

void route_run(route_t *route, gdrt_status_t expected)
{
    CHECK_OK(route_start(route));
    route_await(route, expected);
    route_free(route);
}
