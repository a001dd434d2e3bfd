/* This benchmark's tasks take and give one 64-bit word. The driver's helpers print why they fail.
 */
#ifndef GDRT_BENCH_TASKS_WORDS_H
#define GDRT_BENCH_TASKS_WORDS_H

#include <gdrt/task.h>
#include <stdbool.h>

static inline uint64_t word_argument(const gdrt_task_t *task)
{
    return *(const uint64_t *)gdrt_task_args(task);
}

static inline gdrt_status_t word_return(gdrt_task_t *task, uint64_t word)
{
    return gdrt_task_return(task, &word, sizeof word);
}

gdrt_status_t word_input(gdrt_task_t *task, uint32_t index, uint64_t *word);

bool word_check(const char *what, uint64_t found, uint64_t expected);

/* These wait for the results and give them as an array to free, or NULL. */
uint64_t *words_gather(gdrt_future_t *const *futures, uint32_t count, const char *doing);
uint64_t *words_per_worker(gdrt_t *rt, const char *kind, uint64_t argument, uint32_t *count);

#endif
