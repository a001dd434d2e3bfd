/* What tasks cost in resident memory, over every rank. `workers` says where the workers are.
 * Each function returns false once it has printed why. */
#ifndef GDRT_BENCH_TASKS_FOOTPRINT_H
#define GDRT_BENCH_TASKS_FOOTPRINT_H

#include <gdrt/stats.h>
#include <stdbool.h>

enum { WAVES = 50 };

typedef struct resident {
    uint64_t rank_0_bytes;
    uint64_t worker_bytes; /* the sum over the other ranks */
} resident_t;

typedef struct waves {
    resident_t after_first, after_last;
} waves_t;

void footprint_register_tasks(void);

bool footprint_now(gdrt_t *rt, const gdrt_stats_t *workers, resident_t *resident);

/* The job's growth since `start`, for each task, while `count` tasks wait behind one unfinished
 * input and their futures are held. A heap that has grown would hide it, so take `start` before any
 * work. */
bool footprint_of_pending(gdrt_t *rt, const gdrt_stats_t *workers, const resident_t *start,
                          uint32_t count, double *bytes);

/* Runs WAVES waves of `count` empty tasks, each released before the next. A leak could grow
 * unseen into memory that more tasks have freed, so run this first. */
bool footprint_of_waves(gdrt_t *rt, const gdrt_stats_t *workers, uint32_t count, waves_t *waves);

#endif
