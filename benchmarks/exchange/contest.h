/* One operation, timed through libgdrt and through plain MPI in turn, run by run.
 * A run is a number of steps, the same for both sides, and takes as long as its slowest rank. */
#ifndef GDRT_BENCH_EXCHANGE_CONTEST_H
#define GDRT_BENCH_EXCHANGE_CONTEST_H

#include "exchange/team.h"
#include "harness/options.h"
#include "harness/samples.h"

typedef enum side { SIDE_GDRT, SIDE_MPI, N_SIDES } side_t;

typedef struct rules {
    const options_t *options;
    uint64_t steps; /* in a run; 0 for as many as fill some milliseconds */
    bool compare_mpi;
} rules_t;

/* Only `step` is on the clock. The other two may be NULL, and complain if they fail. */
typedef struct contest {
    void *context;
    bool (*prepare)(void *context, side_t side);
    void (*step[N_SIDES])(void *context);
    bool (*check)(void *context, side_t side);
} contest_t;

/* The same on every rank. Times are those of one step. */
typedef struct timings {
    uint64_t steps;
    samples_t warmup_seconds[N_SIDES], seconds[N_SIDES];
} timings_t;

/* Collective. `timings` starts zeroed, and after a failure has the runs before it. */
bool contest_run(const contest_t *contest, const rules_t *rules, team_t *team, timings_t *timings);

/* By the medians. Above 1, libgdrt is the faster. */
double timings_speed_ratio(const timings_t *timings);
void timings_free(timings_t *timings);

#endif
