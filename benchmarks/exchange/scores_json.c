/* Each builder returns NULL when out of memory, and jansson passes that on to whatever holds it. */
#include "exchange/scores.h"

#include "exchange/gpu.h"
#include "harness/report.h"

/* json_pack reads best with one key to a line. */
/* clang-format off */
static json_t *comparison_json(subject_t subject, const timings_t *timings)
{
    json_t *seconds = report_json_samples(&timings->seconds[SIDE_MPI]);
    if (subject == SUBJECT_PHASE)
        return json_pack("{so sf}",
                         "mpi_barrier_seconds", seconds,
                         "cost_in_barriers", 1 / timings_speed_ratio(timings));
    return json_pack("{so sf}",
                     "mpi_alltoallv_seconds", seconds,
                     "speed_vs_mpi", timings_speed_ratio(timings));
}

static json_t *case_json(const scores_t *scores, const row_t *row)
{
    const route_case_t *route = &scores->route;
    if (scores->subject == SUBJECT_PHASE)
        return json_object();
    if (scores->subject == SUBJECT_ROUTE)
        return json_pack("{sI sI sI}",
                         "records", (json_int_t)route->n_records,
                         "record_size", (json_int_t)route->record_size,
                         "records_moved", (json_int_t)scores->n_records_moved);
    return json_pack("{ss sI sI}",
                     "pattern", peers_name(row->pieces.peers),
                     "peers", (json_int_t)peers_count(row->pieces.peers, scores->n_ranks),
                     "bytes", (json_int_t)row->pieces.bytes);
}

static json_t *timings_json(const timings_t *timings)
{
    return json_pack("{sI so so}",
                     "steps", (json_int_t)timings->steps,
                     "warmup_seconds", report_json_samples(&timings->warmup_seconds[SIDE_GDRT]),
                     "seconds", report_json_samples(&timings->seconds[SIDE_GDRT]));
}

static json_t *job_json(const scores_t *scores)
{
    static const char *const subjects[] = {
        [SUBJECT_PIECES] = "sizes", [SUBJECT_ROUTE] = "route", [SUBJECT_PHASE] = "phase"};
    const bool on_device = scores->buffers.memory == GDRT_MEMORY_DEVICE;
    const char *mpi_memory = on_device && gpu_is_known_to_mpi() ? "cuda" : "host";
    return json_pack("{ss ss sI ss ss* sb sb ss sI}",
                     "benchmark", "exchange",
                     "mode", subjects[scores->subject],
                     "workers", (json_int_t)scores->n_ranks,
                     "device", on_device ? "cuda" : "host",
                     "mpi_memory", scores->rules.compare_mpi ? mpi_memory : NULL,
                     "pinned", scores->buffers.pin,
                     "verified", scores->verified,
                     "protocol", scores->rules.options->protocol,
                     "seed", (json_int_t)scores->rules.options->seed);
}
/* clang-format on */

static json_t *row_json(const scores_t *scores, const row_t *row)
{
    const bool has_failed = !scores->verified && row == &scores->rows[scores->n_rows - 1];
    json_t *object = report_json_merge(case_json(scores, row), timings_json(&row->timings));
    if (scores->rules.compare_mpi && !has_failed)
        object = report_json_merge(object, comparison_json(scores->subject, &row->timings));
    return object;
}

/* The row that is given at the top level: the one that failed, or the first pattern's largest. */
static const row_t *chief_row(const scores_t *scores)
{
    size_t chief = scores->n_rows - 1;
    while (scores->verified && scores->rows[chief].pieces.peers != scores->rows[0].pieces.peers)
        chief--;
    return &scores->rows[chief];
}

static json_t *sizes_json(const scores_t *scores)
{
    json_t *array = json_array();
    for (size_t i = 0; i < scores->n_rows; i++)
        array = append_json(array, row_json(scores, &scores->rows[i]));
    return json_pack("{so}", "sizes", array);
}

bool scores_print_json(const scores_t *scores)
{
    json_t *object = report_json_merge(job_json(scores), row_json(scores, chief_row(scores)));
    if (scores->subject == SUBJECT_PIECES)
        object = report_json_merge(object, sizes_json(scores));
    return print_json(object);
}
