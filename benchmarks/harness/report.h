/* The parts of a report that every benchmark shares, for people and as JSON. */
#ifndef GDRT_BENCH_REPORT_H
#define GDRT_BENCH_REPORT_H

#include "harness/series.h"
#include "terminal/json.h"
#include "terminal/page.h"

/* These three add to a table that page_fields has started. */
void report_network(page_t *page, const options_t *options);
void report_settings(page_t *page, const series_t *series);
void report_summary(page_t *page, const series_t *series);

void report_runs(page_t *page, const series_t *series);
void report_cluster(page_t *page, const series_t *series);

/* Prints one object: the shared keys, and those of `own`, which is consumed and may be NULL after
 * running out of memory. Prints why it failed. */
bool report_json(const series_t *series, const char *benchmark, bool verified, json_t *own);
json_t *report_json_samples(const samples_t *samples);
/* Adds the keys of `more`, which is consumed. On failure frees both, and returns NULL. */
json_t *report_json_merge(json_t *object, json_t *more);

#endif
