/* A series of runs of one workload: the warm-up, then the timed runs, and all that they measure. */
#ifndef GDRT_BENCH_SERIES_H
#define GDRT_BENCH_SERIES_H

#include "harness/options.h"
#include "harness/samples.h"
#include "harness/traffic.h"

/* The steps of one run. Each returns false once it has printed why. Only `run` is on the clock. */
typedef struct workload {
    void *context;
    bool (*prepare)(void *context); /* may be NULL */
    bool (*run)(void *context);
    bool (*finish)(void *context, bool is_timed); /* checks the result, and releases it */
} workload_t;

typedef struct series {
    const options_t *options;
    uint64_t input_bytes; /* that one run processes, over all workers */
    samples_t warmup_seconds, seconds;
    samples_t peak_bytes; /* after each timed run: the sum of every rank's peak resident size */
    samples_t spilled_bytes, read_back_bytes; /* in each timed run */
    traffic_t traffic;                        /* of the timed runs */
    gdrt_stats_t *latest;                     /* the workers as last seen */
} series_t;

/* Finds the workers, and connects them if that was asked for. Call series_free in any case. */
bool series_start(series_t *series, gdrt_t *rt, const options_t *options, uint64_t input_bytes);
bool series_measure(series_t *series, gdrt_t *rt, const workload_t *workload);
void series_free(series_t *series);

/* Over all workers, since the job began: making the input and checking results count too. */
typedef struct spill_totals {
    uint64_t spilled; /* off a GPU, plus to disk */
    uint64_t read_back;
} spill_totals_t;

spill_totals_t series_spill_totals(const series_t *series);

/* "host", "cuda", or "mixed" where the workers differ. */
const char *series_device(const series_t *series);
bool series_has_worker_on_rank_0(const series_t *series);

#endif
