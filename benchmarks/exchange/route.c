#include "exchange/route.h"

#include "exchange/buffer.h"
#include "exchange/plain.h"
#include "harness/random.h"
#include "shuffle/pattern.h"

#include "base/memory.h"

#include <inttypes.h>
#include <limits.h>

typedef struct route {
    team_t *team;
    pattern_t pattern; /* of the records, as one piece */
    buffer_t records, destinations, recv;
    buffer_t packed; /* the plain version's */
    buffer_t kept;   /* libgdrt's output, while the plain version runs */
    uint64_t *recv_counts, n_received;
    gdrt_route_desc_t desc;
    plain_t plain;
} route_t;

bool route_is_possible(const route_case_t *wanted, team_t *team)
{
    enum { COPIES = 5 }; /* four here, and what libgdrt packs */
    const uint64_t for_each_record = COPIES * wanted->record_size + sizeof(int32_t);
    return team_has_memory(team, (double)(wanted->n_records * for_each_record), "--records");
}

static int32_t draw_destination(const team_t *team, double stay, uint64_t draw)
{
    if (team->n_ranks == 1 || (double)(draw >> 11) * 0x1p-53 < stay)
        return (int32_t)team->rank;
    return (int32_t)((team->rank + 1 + random_at(draw, 0) % (team->n_ranks - 1)) % team->n_ranks);
}

static bool make_inputs(route_t *route, const route_case_t *wanted)
{
    team_t *team = route->team;
    const buffer_kind_t unpinned = {0};
    route->recv_counts = array_new(team->n_ranks, sizeof *route->recv_counts);
    if (!route->recv_counts)
        return team_complain(team, "rank %u has no memory for its counts", team->rank);
    if (!plain_make(&route->plain, team, wanted->record_size) ||
        !buffer_make(&route->records, team, unpinned, route->pattern.bytes) ||
        !buffer_make(&route->packed, team, unpinned, route->pattern.bytes) ||
        !buffer_make(&route->destinations, team, unpinned, wanted->n_records * sizeof(int32_t)))
        return false;
    int32_t *destinations = route->destinations.host;
    const uint64_t seed = random_at(random_mix(route->pattern.seed), team->rank);
    for (uint64_t i = 0; i < wanted->n_records; i++)
        destinations[i] = draw_destination(team, wanted->stay, random_at(seed, i));
    return true;
}

/* Collective. The destinations never change, so neither do these two. */
static uint64_t count_incoming(route_t *route, uint64_t n_records, uint64_t *n_moved)
{
    plain_t *plain = &route->plain;
    plain_count(plain, route->destinations.host, n_records);
    MPI_Alltoall(plain->send_counts, 1, MPI_INT, plain->recv_counts, 1, MPI_INT, MPI_COMM_WORLD);
    *n_moved = n_records - (uint64_t)plain->send_counts[route->team->rank];
    MPI_Allreduce(MPI_IN_PLACE, n_moved, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    uint64_t incoming = 0;
    for (uint32_t peer = 0; peer < plain->n_ranks; peer++)
        incoming += (uint64_t)plain->recv_counts[peer];
    return incoming;
}

static bool make_outputs(route_t *route, const route_case_t *wanted, uint64_t incoming)
{
    team_t *team = route->team;
    const size_t size = incoming * wanted->record_size;
    if (incoming > INT_MAX)
        return team_complain(team,
                             "rank %u would get %" PRIu64 " records, which MPI's 32-bit counts "
                             "cannot describe; lower --records",
                             team->rank, incoming);
    if (!buffer_make(&route->recv, team, (buffer_kind_t){.pin = wanted->pin}, size) ||
        !buffer_make(&route->kept, team, (buffer_kind_t){0}, size))
        return false;
    route->desc =
        GDRT_ROUTE_DESC(.record_size = wanted->record_size, .records = route->records.data,
                        .destinations = route->destinations.data, .n_records = wanted->n_records,
                        .recv = route->recv.data, .recv_capacity = incoming,
                        .recv_counts = route->recv_counts);
    return true;
}

/* The sides of a run get the same new records, written afresh so that the caches are alike too.
 * `recv` is wiped differently for each, so that a byte which both leave alone shows. */
static bool renew(void *context, side_t side)
{
    route_t *route = context;
    if (side == SIDE_GDRT) {
        route->pattern.round++;
        memset(route->recv_counts, UCHAR_MAX, route->team->n_ranks * sizeof *route->recv_counts);
    }
    memset(route->recv.host, (int)side, route->recv.size);
    pattern_fill(&route->pattern, route->team->rank, route->records.host);
    return true;
}

static void step_through_gdrt(void *context)
{
    route_t *route = context;
    const team_t *team = route->team;
    gdrt_exchange_start_route(team->exchange, &route->desc);
    team_require(team, gdrt_exchange_wait(team->exchange, GDRT_FOREVER, &route->n_received),
                 "routing");
}

static void step_through_mpi(void *context)
{
    route_t *route = context;
    plain_route(&route->plain, route->desc.records, route->desc.destinations, route->desc.n_records,
                route->packed.data, route->desc.recv);
}

static bool have_equal_counts(const route_t *route)
{
    bool equal = route->n_received == route->desc.recv_capacity;
    for (uint32_t peer = 0; peer < route->team->n_ranks; peer++)
        equal = equal && route->recv_counts[peer] == (uint64_t)route->plain.recv_counts[peer];
    return equal || team_complain(route->team,
                                  "libgdrt and the plain version give rank %u different counts; "
                                  "please report this with the command line",
                                  route->team->rank);
}

static bool have_equal_records(const route_t *route)
{
    const unsigned char *ours = route->kept.host, *plain = route->recv.host;
    if (memcmp(ours, plain, route->recv.size) == 0)
        return true;
    size_t offset = 0;
    while (ours[offset] == plain[offset])
        offset++;
    return team_complain(route->team,
                         "libgdrt and the plain version differ in record %zu of rank %u; please "
                         "report this with the command line",
                         offset / route->desc.record_size, route->team->rank);
}

static bool check(void *context, side_t side)
{
    const route_t *route = context;
    if (side == SIDE_MPI)
        return have_equal_counts(route) && have_equal_records(route);
    memcpy(route->kept.host, route->recv.host, route->recv.size);
    return true;
}

static void free_route(route_t *route)
{
    buffer_t *buffers[] = {&route->records, &route->destinations, &route->recv, &route->packed,
                           &route->kept};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i], route->team);
    plain_free(&route->plain);
    free(route->recv_counts);
}

bool route_measure(const route_case_t *wanted, const rules_t *rules, team_t *team,
                   timings_t *timings, uint64_t *n_moved)
{
    route_t route = {.team = team,
                     .pattern = {.bytes = wanted->n_records * wanted->record_size,
                                 .seed = rules->options->seed,
                                 .n_workers = 1}};
    const contest_t contest = {&route, renew, {step_through_gdrt, step_through_mpi}, check};
    bool ok = team_agree(team, make_inputs(&route, wanted));
    if (ok) {
        const uint64_t incoming = count_incoming(&route, wanted->n_records, n_moved);
        ok = team_agree(team, make_outputs(&route, wanted, incoming)) &&
             contest_run(&contest, rules, team, timings);
    }
    free_route(&route);
    return ok;
}
