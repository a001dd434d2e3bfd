/* Kinds that work a step at a time, and so take data of any size. Any thread may submit them. */
#ifndef GDRT_TESTS_SYSTEM_MEMORY_STEPWISE_H
#define GDRT_TESTS_SYSTEM_MEMORY_STEPWISE_H

#include "common/kinds.h"

enum { MOST_SPLITS = 32 };

/* Each input is cut in order, into a piece for each partition. Splits forward their pieces or
 * append to them, by turns. A combine checks all its pieces, and gives a copy of one: see
 * deal_result. */
typedef struct deal {
    uint32_t n_inputs, n_partitions;
    pattern_t inputs[MOST_SPLITS];
    gdrt_memory_t memory;
} deal_t;

void register_stepwise_kinds(void);

/* The pattern's bytes, appended from `memory`. */
gdrt_future_t *submit_append(gdrt_t *runtime, uint32_t where, pattern_t pattern,
                             gdrt_memory_t memory);
/* A copy of the input, through `memory`. */
gdrt_future_t *submit_relay(gdrt_t *runtime, uint32_t where, gdrt_future_t *input,
                            gdrt_memory_t memory);
/* Fails unless its input, read into `memory`, is the pattern. */
gdrt_future_t *submit_scan(gdrt_t *runtime, uint32_t where, gdrt_future_t *input, pattern_t pattern,
                           gdrt_memory_t memory);
gdrt_future_t *submit_range(gdrt_t *runtime, uint32_t where, gdrt_future_t *input, uint64_t offset,
                            uint64_t size);

void deal_submit(gdrt_t *runtime, const deal_t *deal, gdrt_future_t *const *inputs,
                 gdrt_future_t **results);
pattern_t deal_result(const deal_t *deal, uint32_t partition);

/* For other kinds to build on. */

/* Whether `data`, which is in `memory`, holds the pattern once the task's stream has drained. */
bool memory_holds(gdrt_task_t *task, const void *data, gdrt_memory_t memory, pattern_t pattern);

typedef struct window {
    void *data;
    size_t size;
    gdrt_memory_t memory;
} window_t;

/* Working memory for one step. Its size is odd, so that steps and the library's parts differ. */
gdrt_status_t window_take(gdrt_task_t *task, gdrt_memory_t memory, window_t *window);
gdrt_status_t scan_input(gdrt_task_t *task, uint32_t input, pattern_t pattern, window_t window);

#endif
