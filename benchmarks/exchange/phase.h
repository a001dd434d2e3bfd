/* Opening and closing a task phase with no task in it, beside MPI_Barrier. */
#ifndef GDRT_BENCH_EXCHANGE_PHASE_H
#define GDRT_BENCH_EXCHANGE_PHASE_H

#include "exchange/contest.h"

bool phase_measure(const rules_t *rules, team_t *team, timings_t *timings);

#endif
