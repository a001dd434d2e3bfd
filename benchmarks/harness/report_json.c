/* Each builder returns NULL when out of memory, and jansson passes that on to whatever holds it. */
#include "harness/report.h"

json_t *report_json_merge(json_t *object, json_t *more)
{
    if (json_object_update(object, more) != 0) {
        json_decref(object);
        object = NULL;
    }
    json_decref(more);
    return object;
}

json_t *report_json_samples(const samples_t *samples)
{
    json_t *array = json_array();
    for (size_t i = 0; i < samples->count; i++)
        array = append_json(array, json_real(samples->at[i]));
    return array;
}

static json_t *byte_counts_json(const samples_t *samples)
{
    json_t *array = json_array();
    for (size_t i = 0; i < samples->count; i++)
        array = append_json(array, json_integer((json_int_t)samples->at[i]));
    return array;
}

static json_t *transports_json(const traffic_t *traffic)
{
    json_t *array = json_array();
    for (uint32_t i = 0; i < traffic->n_transports; i++)
        array = append_json(array, text_json(traffic->transports[i]));
    return array;
}

/* json_pack reads best with one key to a line. */
/* clang-format off */
static json_t *pair_json(const pair_t *pair)
{
    const double *rates = pair->rate_quartiles;
    return json_pack("{sI sI sI sI s[fff] so}",
                     "from_rank", (json_int_t)pair->from_rank,
                     "to_rank", (json_int_t)pair->to_rank,
                     "bytes", (json_int_t)pair->bytes,
                     "transfers", (json_int_t)pair->transfers,
                     "rate_quartiles", rates[0], rates[1], rates[2],
                     "transport", text_json(pair->transport));
}

static json_t *worker_json(const gdrt_worker_stats_t *worker)
{
    return json_pack("{sI so so so sI sI sI sI sI sI sI sI sI sI}",
                     "rank", (json_int_t)worker->rank,
                     "host", text_json(worker->host),
                     "gpu", text_json(*worker->gpu ? worker->gpu : NULL),
                     "cpus", text_json(worker->cpus),
                     "host_budget_bytes", (json_int_t)worker->host_budget_bytes,
                     "device_budget_bytes", (json_int_t)worker->device_budget_bytes,
                     "host_peak_bytes", (json_int_t)worker->host_peak_bytes,
                     "device_peak_bytes", (json_int_t)worker->device_peak_bytes,
                     "disk_peak_bytes", (json_int_t)worker->disk_peak_bytes,
                     "device_spilled_bytes", (json_int_t)worker->device_spilled_bytes,
                     "disk_written_bytes", (json_int_t)worker->disk_written_bytes,
                     "disk_read_bytes", (json_int_t)worker->disk_read_bytes,
                     "process_peak_bytes", (json_int_t)worker->process_peak_bytes,
                     "own_bytes", (json_int_t)worker->own_bytes);
}
/* clang-format on */

static json_t *pairs_json(const traffic_t *traffic)
{
    json_t *array = json_array();
    for (const pair_t *pair = traffic_next(traffic, NULL); pair; pair = traffic_next(traffic, pair))
        array = append_json(array, pair_json(pair));
    return array;
}

static json_t *workers_json(const gdrt_stats_t *stats)
{
    json_t *array = json_array();
    for (uint32_t i = 0; i < stats->n_workers; i++)
        array = append_json(array, worker_json(stats->workers[i]));
    return array;
}

static json_t *peak_ratio_json(const series_t *series)
{
    const samples_t *peaks = &series->peak_bytes;
    return peaks->count && series->input_bytes
               ? json_real(peaks->at[peaks->count - 1] / (double)series->input_bytes)
               : json_null();
}

/* clang-format off */
static json_t *series_json(const series_t *series, const char *benchmark, bool verified)
{
    return json_pack("{ss sI ss sb ss so sI sI so so so so sI so so so sI so so}",
                     "benchmark", benchmark,
                     "workers", (json_int_t)series->latest->n_workers,
                     "device", series_device(series),
                     "verified", verified,
                     "protocol", series->options->protocol,
                     "interface", text_json(series->options->interface),
                     "seed", (json_int_t)series->options->seed,
                     "input_bytes", (json_int_t)series->input_bytes,
                     "warmup_seconds", report_json_samples(&series->warmup_seconds),
                     "seconds", report_json_samples(&series->seconds),
                     "peak_memory_bytes", byte_counts_json(&series->peak_bytes),
                     "peak_memory_ratio", peak_ratio_json(series),
                     "spilled_bytes", (json_int_t)series_spill_totals(series).spilled,
                     "run_spilled_bytes", byte_counts_json(&series->spilled_bytes),
                     "run_read_back_bytes", byte_counts_json(&series->read_back_bytes),
                     "transports", transports_json(&series->traffic),
                     "staged_bytes", (json_int_t)series->traffic.staged_bytes,
                     "pairs", pairs_json(&series->traffic),
                     "placement", workers_json(series->latest));
}
/* clang-format on */

bool report_json(const series_t *series, const char *benchmark, bool verified, json_t *own)
{
    return print_json(report_json_merge(series_json(series, benchmark, verified), own));
}
