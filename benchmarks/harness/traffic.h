/* The bulk data that moved between each pair of ranks, added up over several runs. */
#ifndef GDRT_BENCH_TRAFFIC_H
#define GDRT_BENCH_TRAFFIC_H

#include <gdrt/stats.h>
#include <stdbool.h>

enum { TRANSPORT_TEXT_MAX = 64, TRANSPORTS_MAX = 16 };

typedef struct pair {
    uint32_t from_rank, to_rank;
    uint32_t n_runs; /* in which anything moved */
    uint64_t bytes, transfers;
    double rate_quartiles[3]; /* the mean over those runs */
    char transport[TRANSPORT_TEXT_MAX];
} pair_t;

typedef struct traffic {
    uint32_t n_ranks;
    pair_t *pairs; /* n_ranks x n_ranks, by sender */
    uint64_t staged_bytes;
    uint32_t n_transports;
    char transports[TRANSPORTS_MAX][TRANSPORT_TEXT_MAX]; /* distinct names */
} traffic_t;

/* Adds one run to a record that starts zeroed. Prints why it failed. */
bool traffic_add(traffic_t *traffic, const gdrt_stats_t *run);
void traffic_free(traffic_t *traffic);

/* The pair after `previous` (NULL: the first) between which anything moved, or NULL. */
const pair_t *traffic_next(const traffic_t *traffic, const pair_t *previous);

#endif
