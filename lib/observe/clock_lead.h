/* How far a peer's clock is ahead of rank 0's, from round trips. Each one bounds the lead, and the
 * bounds are kept as tight as the drift of two clocks allows. Zeroed, it knows nothing. */
#ifndef GDRT_OBSERVE_CLOCK_LEAD_H
#define GDRT_OBSERVE_CLOCK_LEAD_H

#include <stdint.h>

typedef struct clock_lead {
    int64_t least, most;
    uint64_t last_trip, n_trips;
} clock_lead_t;

/* Rank 0's clock has read `there`, between `left` and `back` on this one. */
void clock_lead_add(clock_lead_t *lead, uint64_t left, uint64_t there, uint64_t back);
int64_t clock_lead_guess(const clock_lead_t *lead);

#endif
