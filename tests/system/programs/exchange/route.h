/* One rank's part in routing records, with a plain count, pack and MPI_Alltoallv as reference. */
#ifndef GDRT_TESTS_SYSTEM_EXCHANGE_ROUTE_H
#define GDRT_TESTS_SYSTEM_EXCHANGE_ROUTE_H

#include "step.h"

typedef enum spread { ANYWHERE_AT_ALL, MOSTLY_STAYING, TO_ONE_RANK, IN_RUNS, N_SPREADS } spread_t;
typedef enum landing { APART, IN_PLACE, IN_ITEMS, N_LANDINGS } landing_t;

typedef struct cargo {
    uint64_t seed;
    size_t record_size;
    uint64_t n_records;
    spread_t spread;
    landing_t landing;
    size_t skew;            /* of the records and `recv` */
    const uint8_t *records; /* on the host; by default made from the seed */
} cargo_t;

typedef struct route {
    team_t team;
    buffer_t records, destinations, recv;
    uint8_t *due; /* what MPI has brought */
    uint64_t n_due, due_counts[MAX_RANKS], recv_counts[MAX_RANKS];
    gdrt_route_desc_t desc; /* a case may change it before the start */
} route_t;

/* Collective. */
route_t *route_new(const team_t *team, cargo_t cargo);
void route_free(route_t *route);
gdrt_status_t route_start(route_t *route);
/* Waits, and checks the status and all that goes with it. */
void route_await(route_t *route, gdrt_status_t expected);
/* Starts, awaits and frees. The start itself must succeed. */
void route_run(route_t *route, gdrt_status_t expected);

#endif
