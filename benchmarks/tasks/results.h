/* What gdrt-bench tasks was asked for and has measured, and its two reports. */
#ifndef GDRT_BENCH_TASKS_RESULTS_H
#define GDRT_BENCH_TASKS_RESULTS_H

#include "harness/series.h"
#include "tasks/footprint.h"
#include "tasks/metg.h"

typedef struct request {
    uint64_t tasks, chain_length;
    uint64_t generation_tasks; /* for each worker; 0 for no generation */
    bool scaling;
} request_t;

/* What each run measures. */
typedef enum figure {
    TASKS_PER_S,
    MAP_TASKS_PER_S,
    ROUND_TRIP_US,
    CHAIN_US,
    METG_US,
    GENERATION_RATIO,
    SCALING_RATIO,
    N_FIGURES
} figure_t;

typedef struct results {
    const request_t *request;
    series_t series; /* its clock is on the empty tasks that are submitted one by one */
    samples_t figures[N_FIGURES];
    curve_t *curves; /* one for each sample of METG_US */
    /* With --scaling: */
    uint32_t pending_tasks;
    double pending_task_bytes;
    waves_t waves;
} results_t;

void results_print(const results_t *results);
/* Unless `verified`, a figure with no sample is null. Prints why it failed. */
bool results_print_json(const results_t *results, bool verified);

#endif
