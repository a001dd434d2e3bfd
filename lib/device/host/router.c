/* Each member of the team takes one share of the records, and writes its own stretch of every
 * target. The shares' counts are kept from a count for the pack that follows it. */
#include "device/host/route.h"
#include "device/host/team.h"

#include <stdlib.h>
#include <string.h>

enum {
    LINE = 64,
    MIN_RECORDS_PER_RANK = 4, /* in a share; with fewer, its tables cost more than it saves */
};

struct host_router {
    team_t *team;
    unsigned n_shares;
    size_t table_size; /* whole cache lines, so that members write to none in common */
    char *tables;      /* for each share, its counts and its cursors */
    size_t capacity;
};

typedef struct job {
    const host_router_t *router;
    const routing_t *routing;
    uint32_t far;
} job_t;

host_router_t *host_router_new(unsigned threads)
{
    host_router_t *router = calloc(1, sizeof *router);
    if (router)
        router->team = team_create(threads ? threads : 1);
    if (router && router->team)
        return router;
    free(router);
    return NULL;
}

void host_router_free(host_router_t *router)
{
    if (!router)
        return;
    team_destroy(router->team);
    free(router->tables);
    free(router);
}

/* Laid out like the result of host_router_count. */
static uint64_t *share_counts(const host_router_t *router, size_t share)
{
    return (uint64_t *)(router->tables + 2 * share * router->table_size);
}

static char **share_cursors(const host_router_t *router, size_t share)
{
    return (char **)(router->tables + (2 * share + 1) * router->table_size);
}

static uint64_t share_start(const job_t *job, size_t share)
{
    const uint64_t n_records = job->routing->n_records;
    const unsigned n_shares = job->router->n_shares;
    return share == n_shares ? n_records : share * (n_records / n_shares);
}

static routing_t share_of(const job_t *job, size_t share)
{
    const uint64_t start = share_start(job, share);
    routing_t part = *job->routing;
    part.records = (const char *)part.records + start * part.record_size;
    part.destinations += start;
    part.n_records = share_start(job, share + 1) - start;
    return part;
}

static bool make_shares(host_router_t *router, const routing_t *routing)
{
    const unsigned members = team_members_for(router->team, routing->n_records);
    const uint64_t worthwhile = routing->n_records / routing->n_ranks / MIN_RECORDS_PER_RANK + 1;
    router->n_shares = members < worthwhile ? members : (unsigned)worthwhile;
    router->table_size = (routing->n_ranks * sizeof(uint64_t) / LINE + 1) * LINE;
    const size_t size = 2 * router->table_size * router->n_shares;
    if (size > router->capacity) {
        free(router->tables);
        router->tables = aligned_alloc(LINE, size);
        router->capacity = router->tables ? size : 0;
    }
    return router->tables != NULL;
}

static void count_share(void *argument, size_t share, unsigned member)
{
    (void)member;
    const job_t *job = argument;
    const routing_t part = share_of(job, share);
    uint64_t *counts = share_counts(job->router, share);
    const uint64_t bad = route_count(&part, counts);
    counts[part.n_ranks] = bad == ROUTING_ALL_VALID ? bad : share_start(job, share) + bad;
}

bool host_router_count(host_router_t *router, const routing_t *routing, uint64_t *counts)
{
    const uint32_t n_ranks = routing->n_ranks;
    memset(counts, 0, n_ranks * sizeof *counts);
    counts[n_ranks] = ROUTING_ALL_VALID;
    if (routing->n_records == 0)
        return true;
    if (!make_shares(router, routing))
        return false;
    job_t job = {.router = router, .routing = routing};
    team_run(router->team, router->n_shares, router->n_shares, count_share, &job);
    for (unsigned share = 0; share < router->n_shares; share++) {
        const uint64_t *own = share_counts(router, share);
        for (uint32_t rank = 0; rank < n_ranks; rank++)
            counts[rank] += own[rank];
        if (own[n_ranks] < counts[n_ranks])
            counts[n_ranks] = own[n_ranks];
    }
    return true;
}

static void pack_share(void *argument, size_t share, unsigned member)
{
    (void)member;
    const job_t *job = argument;
    const routing_t part = share_of(job, share);
    const uint64_t n_far = job->far < part.n_ranks ? share_counts(job->router, share)[job->far] : 0;
    route_pack(&part, share_cursors(job->router, share), (route_far_t){job->far, n_far});
}

void host_router_pack(host_router_t *router, const routing_t *routing, const uint64_t *counts,
                      char *const *targets, uint32_t far)
{
    if (routing->n_records == 0)
        return;
    for (uint32_t rank = 0; rank < routing->n_ranks; rank++) {
        char *cursor = counts[rank] > 0 ? targets[rank] : NULL;
        for (unsigned share = 0; share < router->n_shares; share++) {
            share_cursors(router, share)[rank] = cursor;
            if (cursor)
                cursor += share_counts(router, share)[rank] * routing->record_size;
        }
    }
    job_t job = {router, routing, far};
    team_run(router->team, router->n_shares, router->n_shares, pack_share, &job);
}
