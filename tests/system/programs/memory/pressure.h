/* The workers' budgets as the driver sees them, and ways to fill them. */
#ifndef GDRT_TESTS_SYSTEM_MEMORY_PRESSURE_H
#define GDRT_TESTS_SYSTEM_MEMORY_PRESSURE_H

#include "stepwise.h"

#include "api/suite.h"

extern const suite_t tier_suite, range_suite, pin_suite, big_shuffle_suite, no_spill_suite,
    host_spill_suite, campaign_suite;

/* Kept. */
const gdrt_worker_stats_t *stats_of(uint32_t where);
uint64_t budget_of(uint32_t where, gdrt_memory_t memory);
/* Of the host and the GPU together. */
uint64_t whole_budget_of(uint32_t where);
/* The bytes that have left that memory to make room. */
uint64_t spilled_from(uint32_t where, gdrt_memory_t memory);

/* Makes twice the budget in each of the worker's memories, so that all else which can be spilled
 * goes to disk. Then checks that data, and releases it. */
void crowd_out(uint32_t where);

/* Waits, and copies the result out, which takes none of the budget. */
void assert_result(gdrt_future_t *future, pattern_t pattern);

/* Starts a shuffle of that many bytes, from as many inputs on each worker. The results are kept. */
gdrt_future_t **start_deal(deal_t *deal, uint64_t bytes);

void register_ending_kinds(void);
/* For budgets of 1 MiB. Returns `status` with most of its work left. */
int leave_while_spilling(int status);

#endif
