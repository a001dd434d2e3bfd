/* Each rank sends fixed-size records, in no order, to a random rank for each. */
#ifndef GDRT_BENCH_EXCHANGE_ROUTE_H
#define GDRT_BENCH_EXCHANGE_ROUTE_H

#include "exchange/contest.h"

typedef struct route_case {
    uint64_t n_records, record_size; /* the count, for each rank, fits an int */
    double stay;                     /* the chance of staying; the other ranks share the rest */
    bool pin;
} route_case_t;

/* Whether the node's memory is enough. Complains if not. */
bool route_is_possible(const route_case_t *wanted, team_t *team);

/* The rules must compare with MPI, whose output is the check. `n_moved` is how many records, over
 * all ranks, change rank in a step. */
bool route_measure(const route_case_t *wanted, const rules_t *rules, team_t *team,
                   timings_t *timings, uint64_t *n_moved);

#endif
