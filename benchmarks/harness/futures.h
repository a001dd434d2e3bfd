/* A set of futures that are made, awaited and released together. Failures are printed. */
#ifndef GDRT_BENCH_FUTURES_H
#define GDRT_BENCH_FUTURES_H

#include <gdrt/future.h>
#include <gdrt/submit.h>
#include <stdbool.h>

typedef struct futures {
    gdrt_future_t **at;
    uint32_t count;
} futures_t;

/* Makes room for `count` futures, all NULL. */
bool futures_reserve(futures_t *futures, uint32_t count);

/* Makes future `index`, by a task of one output on worker `index` modulo the worker count. */
void futures_submit(futures_t *futures, uint32_t index, gdrt_t *rt, gdrt_task_desc_t desc);

bool futures_wait(const futures_t *futures, const char *doing);

/* Leaves an empty set, which may be released again. */
void futures_release(futures_t *futures);

#endif
