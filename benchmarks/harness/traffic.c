#include "harness/traffic.h"

#include "terminal/console.h"

#include "base/memory.h"

#include <stdio.h>

static bool make_pairs(traffic_t *traffic, const gdrt_stats_t *run)
{
    uint32_t n_ranks = 0;
    for (uint32_t i = 0; i < run->n_workers; i++)
        n_ranks = (uint32_t)max_u64(n_ranks, run->workers[i]->rank + 1);
    traffic->pairs = array_new((size_t)n_ranks * n_ranks, sizeof *traffic->pairs);
    if (!traffic->pairs)
        return console_fail("rank 0 is out of memory for the traffic of %u ranks", n_ranks);
    traffic->n_ranks = n_ranks;
    return true;
}

static void note_transport(traffic_t *traffic, const char *start, size_t length)
{
    char name[TRANSPORT_TEXT_MAX];
    snprintf(name, sizeof name, "%.*s", (int)length, start);
    for (uint32_t i = 0; i < traffic->n_transports; i++)
        if (strcmp(traffic->transports[i], name) == 0)
            return;
    if (traffic->n_transports < TRANSPORTS_MAX)
        memcpy(traffic->transports[traffic->n_transports++], name, sizeof name);
}

static void note_transports(traffic_t *traffic, const char *names)
{
    while (*names) {
        const size_t length = strcspn(names, "+");
        note_transport(traffic, names, length);
        names += length + (names[length] == '+');
    }
}

static void add_link(traffic_t *traffic, uint32_t to_rank, const gdrt_link_stats_t *link)
{
    if (!link->transfers || link->from_rank >= traffic->n_ranks || to_rank >= traffic->n_ranks)
        return;
    pair_t *pair = &traffic->pairs[(size_t)link->from_rank * traffic->n_ranks + to_rank];
    pair->from_rank = link->from_rank;
    pair->to_rank = to_rank;
    pair->n_runs++;
    pair->bytes += link->bytes;
    pair->transfers += link->transfers;
    for (size_t i = 0; i < COUNT_OF(pair->rate_quartiles); i++)
        pair->rate_quartiles[i] +=
            (link->rate_quartiles[i] - pair->rate_quartiles[i]) / pair->n_runs;
    snprintf(pair->transport, sizeof pair->transport, "%s", link->transport);
    note_transports(traffic, link->transport);
}

bool traffic_add(traffic_t *traffic, const gdrt_stats_t *run)
{
    if (!traffic->pairs && !make_pairs(traffic, run))
        return false;
    for (uint32_t i = 0; i < run->n_workers; i++) {
        const gdrt_worker_stats_t *worker = run->workers[i];
        traffic->staged_bytes += worker->staged_bytes;
        for (uint32_t j = 0; j < worker->n_links; j++)
            add_link(traffic, worker->rank, worker->links[j]);
    }
    return true;
}

void traffic_free(traffic_t *traffic)
{
    free(traffic->pairs);
    *traffic = (traffic_t){0};
}

const pair_t *traffic_next(const traffic_t *traffic, const pair_t *previous)
{
    const size_t n_pairs = (size_t)traffic->n_ranks * traffic->n_ranks;
    for (size_t i = previous ? (size_t)(previous - traffic->pairs) + 1 : 0; i < n_pairs; i++)
        if (traffic->pairs[i].n_runs)
            return &traffic->pairs[i];
    return NULL;
}
