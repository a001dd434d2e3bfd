#include "observe/clock_lead.h"

enum { STEADINESS = 10000 }; /* clocks drift apart by less than one part in this many */

/* Differences wrap around, so that any word from rank 0 is harmless. */
static int64_t minus(uint64_t a, uint64_t b)
{
    return (int64_t)(a - b);
}

void clock_lead_add(clock_lead_t *lead, uint64_t left, uint64_t there, uint64_t back)
{
    const uint64_t drift = (back - lead->last_trip) / STEADINESS;
    const int64_t old_least = minus((uint64_t)lead->least, drift);
    const int64_t old_most = minus((uint64_t)lead->most, -drift);
    lead->least = minus(left, there);
    lead->most = minus(back, there);
    if (lead->n_trips && old_least <= lead->most && old_most >= lead->least) {
        lead->least = old_least > lead->least ? old_least : lead->least;
        lead->most = old_most < lead->most ? old_most : lead->most;
    }
    lead->last_trip = back;
    lead->n_trips++;
}

/* These clocks count from a boot, so two that could be the same are. */
int64_t clock_lead_guess(const clock_lead_t *lead)
{
    return lead->least <= 0 && lead->most >= 0 ? 0 : lead->least / 2 + lead->most / 2;
}
