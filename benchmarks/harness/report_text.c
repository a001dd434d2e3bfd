#include "harness/report.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>

static void optional_field(page_t *page, const char *name, const char *value)
{
    if (value)
        page_field(page, name, "%s", value);
}

void report_network(page_t *page, const options_t *options)
{
    page_field(page, "Protocol", "%s", options->protocol);
    optional_field(page, "UCX_TLS", getenv("UCX_TLS"));
    optional_field(page, "Interface", options->interface);
}

void report_settings(page_t *page, const series_t *series)
{
    const options_t *options = series->options;
    page_field(page, "Workers", "%u", series->latest->n_workers);
    page_field(page, "Device", "%s", series_device(series));
    report_network(page, options);
    optional_field(page, "Pool size", options->leave_pool_alone ? NULL : options->pool_size);
    optional_field(page, "Device memory limit", options->device_memory_limit);
    page_field(page, "Connected first", "%s", options->connect_first ? "yes" : "no");
    page_field(page, "Seed", "%" PRIu64, options->seed);
    if (series->input_bytes)
        page_field(page, "Data processed", "%s", size_text(series->input_bytes).text);
}

static size_text_t rate_text(double bytes_per_second)
{
    size_text_t rate = size_text((uint64_t)bytes_per_second);
    text_append(rate.text, sizeof rate.text, "/s");
    return rate;
}

typedef struct multiple_text {
    char text[48];
} multiple_text_t;

/* `bytes` as a multiple of the data's size; nothing if there is no data. */
static multiple_text_t multiple_text(const series_t *series, double bytes, const char *before,
                                     const char *after)
{
    multiple_text_t multiple = {""};
    if (series->input_bytes)
        text_append(multiple.text, sizeof multiple.text, "%s%.2fx%s", before,
                    bytes / (double)series->input_bytes, after);
    return multiple;
}

static void transports_field(page_t *page, const traffic_t *traffic)
{
    char names[256] = "";
    for (uint32_t i = 0; i < traffic->n_transports; i++)
        text_append(names, sizeof names, "%s%s", i ? ", " : "", traffic->transports[i]);
    page_field(page, "Transports", "%s", *names ? names : "none: no bulk data left a worker");
}

static void spills_field(page_t *page, const series_t *series)
{
    const uint64_t spilled = series_spill_totals(series).spilled;
    if (!spilled)
        return;
    page_field(page, "Spilled", "%s in all; a timed run spills %s, and reads %s from disk",
               size_text(spilled).text,
               size_text((uint64_t)samples_mean(&series->spilled_bytes)).text,
               size_text((uint64_t)samples_mean(&series->read_back_bytes)).text);
}

void report_summary(page_t *page, const series_t *series)
{
    const double mean = samples_mean(&series->seconds);
    const double deviation = samples_deviation(&series->seconds);
    const double rate = (double)series->input_bytes / mean;
    const double peak = series->peak_bytes.at[series->peak_bytes.count - 1];
    page_field(page, "Wall time", "%.3f ms +/- %.3f ms (mean and standard deviation)", mean * 1e3,
               deviation * 1e3);
    page_field(page, "Median wall time", "%.3f ms", samples_median(&series->seconds) * 1e3);
    page_field(page, "Throughput", "%s +/- %s", rate_text(rate).text,
               rate_text(rate * deviation / mean).text);
    page_field(page, "Peak memory", "%s resident over all ranks%s", size_text((uint64_t)peak).text,
               multiple_text(series, peak, ", ", " the data").text);
    spills_field(page, series);
    transports_field(page, &series->traffic);
    if (series->traffic.staged_bytes)
        page_field(page, "Staged through host", "%s", size_text(series->traffic.staged_bytes).text);
}

static void time_cells(page_t *page, const series_t *series, double seconds)
{
    page_cell(page, "%.3f ms", seconds * 1e3);
    page_cell(page, "%s", rate_text((double)series->input_bytes / seconds).text);
}

void report_runs(page_t *page, const series_t *series)
{
    static const column_t columns[] = {
        {"Run", -10}, {"Wall time", 13}, {"Throughput", 14}, {"Peak memory", 20}, {0}};
    page_table(page, "Runs", columns);
    for (size_t i = 0; i < series->warmup_seconds.count; i++) {
        page_cell(page, "warm-up");
        time_cells(page, series, series->warmup_seconds.at[i]);
        page_cell(page, "-");
    }
    for (size_t i = 0; i < series->seconds.count; i++) {
        const double peak = series->peak_bytes.at[i];
        page_cell(page, "%zu", i + 1);
        time_cells(page, series, series->seconds.at[i]);
        page_cell(page, "%s%s", size_text((uint64_t)peak).text,
                  multiple_text(series, peak, " (", ")").text);
    }
    page_end_table(page);
}

static void report_workers(page_t *page, const gdrt_stats_t *stats)
{
    static const column_t columns[] = {{"Rank", 4}, {"Host", -16}, {"GPU", -12}, {"CPUs", -1}, {0}};
    page_folded_table(page, "Workers", columns);
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        const gdrt_worker_stats_t *worker = stats->workers[i];
        page_cell(page, "%u", worker->rank);
        page_cell(page, "%s", worker->host);
        page_cell(page, "%s", *worker->gpu ? worker->gpu : "-");
        page_cell(page, "%s", worker->cpus);
    }
    page_end_table(page);
}

static void size_cell(page_t *page, uint64_t bytes)
{
    page_cell(page, "%s", bytes ? size_text(bytes).text : "-");
}

static void report_memory(page_t *page, const series_t *series)
{
    static const column_t columns[] = {{"Rank", 4},       {"GPU budget", 10},
                                       {"GPU peak", 10},  {"Host budget", 11},
                                       {"Host peak", 10}, {"Disk peak", 10},
                                       {"Spilled", 10},   {"Process peak", 12},
                                       {"Own", 10},       {0}};
    page_folded_table(page, "Memory (own: what the process has beside the runtime's pools)",
                      columns);
    for (uint32_t i = 0; i < series->latest->n_workers; i++) {
        const gdrt_worker_stats_t *worker = series->latest->workers[i];
        page_cell(page, "%u", worker->rank);
        size_cell(page, worker->device_budget_bytes);
        size_cell(page, worker->device_peak_bytes);
        size_cell(page, worker->host_budget_bytes);
        size_cell(page, worker->host_peak_bytes);
        size_cell(page, worker->disk_peak_bytes);
        size_cell(page, worker->device_spilled_bytes + worker->disk_written_bytes);
        size_cell(page, worker->process_peak_bytes);
        size_cell(page, worker->own_bytes);
    }
    page_end_table(page);
}

static void report_pairs(page_t *page, const traffic_t *traffic)
{
    static const column_t columns[] = {{"From", 4}, {"To", 4},     {"25%", 13},       {"50%", 13},
                                       {"75%", 13}, {"Total", 11}, {"Transport", -1}, {0}};
    page_folded_table(page, "Transfers between ranks (rates: mean of the timed runs' quartiles)",
                      columns);
    for (const pair_t *pair = traffic_next(traffic, NULL); pair;
         pair = traffic_next(traffic, pair)) {
        page_cell(page, "%u", pair->from_rank);
        page_cell(page, "%u", pair->to_rank);
        for (size_t i = 0; i < COUNT_OF(pair->rate_quartiles); i++)
            page_cell(page, "%s", rate_text(pair->rate_quartiles[i]).text);
        page_cell(page, "%s", size_text(pair->bytes).text);
        page_cell(page, "%s", pair->transport);
    }
    page_end_table(page);
}

void report_cluster(page_t *page, const series_t *series)
{
    report_workers(page, series->latest);
    report_memory(page, series);
    if (traffic_next(&series->traffic, NULL))
        report_pairs(page, &series->traffic);
}
