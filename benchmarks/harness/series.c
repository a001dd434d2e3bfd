#include "harness/series.h"

#include "harness/connect.h"
#include "harness/resident.h"
#include "terminal/console.h"

#include <string.h>

/* Also restarts the count of what has moved. */
static bool observe_workers(series_t *series, gdrt_t *rt)
{
    gdrt_stats_t *stats;
    if (!console_check(gdrt_stats_collect(rt, &stats), "collecting the workers' figures"))
        return false;
    gdrt_stats_free(series->latest);
    series->latest = stats;
    return true;
}

static uint64_t job_peak_bytes(const series_t *series)
{
    uint64_t bytes = series_has_worker_on_rank_0(series) ? 0 : resident_peak_bytes();
    for (uint32_t i = 0; i < series->latest->n_workers; i++)
        bytes += series->latest->workers[i]->process_peak_bytes;
    return bytes;
}

spill_totals_t series_spill_totals(const series_t *series)
{
    spill_totals_t totals = {0};
    for (uint32_t i = 0; i < series->latest->n_workers; i++) {
        const gdrt_worker_stats_t *worker = series->latest->workers[i];
        totals.spilled += worker->device_spilled_bytes + worker->disk_written_bytes;
        totals.read_back += worker->disk_read_bytes;
    }
    return totals;
}

static bool add_spills_since(series_t *series, spill_totals_t before)
{
    const spill_totals_t after = series_spill_totals(series);
    return samples_add(&series->spilled_bytes, (double)(after.spilled - before.spilled)) &&
           samples_add(&series->read_back_bytes, (double)(after.read_back - before.read_back));
}

static bool prepare(series_t *series, gdrt_t *rt, const workload_t *workload)
{
    return (!workload->prepare || workload->prepare(workload->context)) &&
           observe_workers(series, rt);
}

static bool time_run(const workload_t *workload, samples_t *seconds)
{
    const double start = seconds_now();
    return workload->run(workload->context) && samples_add(seconds, seconds_now() - start);
}

static bool warm_up(series_t *series, gdrt_t *rt, const workload_t *workload)
{
    return prepare(series, rt, workload) && time_run(workload, &series->warmup_seconds) &&
           workload->finish(workload->context, false);
}

static bool measure(series_t *series, gdrt_t *rt, const workload_t *workload)
{
    if (!prepare(series, rt, workload))
        return false;
    const spill_totals_t before = series_spill_totals(series);
    return time_run(workload, &series->seconds) && observe_workers(series, rt) &&
           add_spills_since(series, before) && traffic_add(&series->traffic, series->latest) &&
           workload->finish(workload->context, true) && observe_workers(series, rt) &&
           samples_add(&series->peak_bytes, (double)job_peak_bytes(series));
}

bool series_start(series_t *series, gdrt_t *rt, const options_t *options, uint64_t input_bytes)
{
    *series = (series_t){.options = options, .input_bytes = input_bytes};
    return observe_workers(series, rt) && (!options->connect_first || connect_all_workers(rt));
}

bool series_measure(series_t *series, gdrt_t *rt, const workload_t *workload)
{
    bool ok = true;
    for (uint64_t i = 0; ok && i < series->options->warmup_runs; i++)
        ok = warm_up(series, rt, workload);
    for (uint64_t i = 0; ok && i < series->options->runs; i++)
        ok = measure(series, rt, workload);
    return ok;
}

void series_free(series_t *series)
{
    samples_free(&series->warmup_seconds);
    samples_free(&series->seconds);
    samples_free(&series->peak_bytes);
    samples_free(&series->spilled_bytes);
    samples_free(&series->read_back_bytes);
    traffic_free(&series->traffic);
    gdrt_stats_free(series->latest);
    series->latest = NULL;
}

const char *series_device(const series_t *series)
{
    const char *device = series->latest->workers[0]->device;
    for (uint32_t i = 1; i < series->latest->n_workers; i++)
        if (strcmp(series->latest->workers[i]->device, device) != 0)
            return "mixed";
    return device;
}

bool series_has_worker_on_rank_0(const series_t *series)
{
    for (uint32_t i = 0; i < series->latest->n_workers; i++)
        if (series->latest->workers[i]->rank == 0)
            return true;
    return false;
}
