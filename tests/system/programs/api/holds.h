/* Keeping workers busy, so that a test decides when the tasks behind them can start.
 * Holds end with the test at the latest. */
#ifndef GDRT_TESTS_SYSTEM_API_HOLDS_H
#define GDRT_TESTS_SYSTEM_API_HOLDS_H

#include "suite.h"

/* Returns once the holding task runs. Its future is kept, and its result is empty. */
gdrt_future_t *hold_worker(uint32_t where);
/* Gives the first worker's hold. */
gdrt_future_t *hold_every_worker(void);

/* Returns once the scheduler and the held workers have acted on every call made so far. A hold ends
 * by a flag, which could otherwise overtake a cancel or a recall. Once for each hold. */
void settle(void);

void end_hold(const gdrt_future_t *hold);
void end_holds(void);

#endif
