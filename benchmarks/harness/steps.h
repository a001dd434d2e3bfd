/* How much a task handles at a time, so that its data may be larger than the worker's budgets. */
#ifndef GDRT_BENCH_STEPS_H
#define GDRT_BENCH_STEPS_H

#include "base/memory.h"

#include <gdrt/task.h>

/* A whole number of words, which suits both memories. */
static inline uint64_t step_bytes(const gdrt_task_t *task)
{
    const uint64_t budget = min_u64(gdrt_task_budget(task, GDRT_MEMORY_HOST),
                                    gdrt_task_budget(task, GDRT_MEMORY_DEVICE));
    return budget / 8 / sizeof(uint64_t) * sizeof(uint64_t);
}

#endif
