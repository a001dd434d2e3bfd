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

/* In a job that workers have left, call this first, so that only those that are there count. */
bool futures_find_workers(gdrt_t *rt);
uint32_t futures_worker_count(const gdrt_t *rt);

/* Makes room for `count` futures, all NULL. */
bool futures_reserve(futures_t *futures, uint32_t count);

/* Makes future `index`, by a task of one output on worker `index` modulo the worker count. */
void futures_submit(futures_t *futures, uint32_t index, gdrt_t *rt, gdrt_task_desc_t desc);

bool futures_wait(const futures_t *futures, const char *doing);

/* Leaves an empty set, which may be released again. */
void futures_release(futures_t *futures);

#endif
