#include "exchange/scores.h"

#include "exchange/gpu.h"
#include "harness/report.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static void time_cell(page_t *page, double seconds)
{
    if (seconds < 1e-3)
        page_cell(page, "%.2f us", seconds * 1e6);
    else
        page_cell(page, "%.3f ms", seconds * 1e3);
}

static void print_buffer_settings(page_t *page, const scores_t *scores)
{
    const bool on_device = scores->buffers.memory == GDRT_MEMORY_DEVICE;
    page_field(page, "Buffers", "%s memory%s", on_device ? "device" : "host",
               scores->buffers.pin ? ", pinned for libgdrt" : "");
    if (on_device && scores->rules.compare_mpi && !gpu_is_known_to_mpi())
        page_field(page, "MPI's buffers", "copied through the host, as this MPI lacks CUDA");
    page_field(page, "Seed", "%" PRIu64, scores->rules.options->seed);
}

static void print_settings(page_t *page, const scores_t *scores)
{
    const options_t *options = scores->rules.options;
    const route_case_t *route = &scores->route;
    page_fields(page, "Settings");
    page_field(page, "Ranks", "%u", scores->n_ranks);
    report_network(page, options);
    if (scores->subject != SUBJECT_PHASE)
        print_buffer_settings(page, scores);
    if (scores->subject == SUBJECT_ROUTE)
        page_field(page, "Records per rank", "%" PRIu64 " of %" PRIu64 " bytes; %.1f%% change rank",
                   route->n_records, route->record_size,
                   100 * (double)scores->n_records_moved / scores->n_ranks /
                       (double)route->n_records);
    page_field(page, "Runs", "%" PRIu64 " timed, after %" PRIu64 " to warm up", options->runs,
               options->warmup_runs);
    page_end_table(page);
}

/* How far libgdrt's speed beside MPI's varies from run to run. */
static void range_cell(page_t *page, const timings_t *timings)
{
    double lowest = INFINITY, highest = 0;
    for (size_t run = 0; run < timings->seconds[SIDE_GDRT].count; run++) {
        const double ratio =
            timings->seconds[SIDE_MPI].at[run] / timings->seconds[SIDE_GDRT].at[run];
        lowest = fmin(lowest, ratio);
        highest = fmax(highest, ratio);
    }
    page_cell(page, "%.2f-%.2f", lowest, highest);
}

static void print_size(page_t *page, const row_t *row, bool compare_mpi)
{
    const double seconds = samples_median(&row->timings.seconds[SIDE_GDRT]);
    page_cell(page, "%s", peers_name(row->pieces.peers));
    page_cell(page, "%s", size_text(row->pieces.bytes).text);
    page_cell(page, "%" PRIu64, row->timings.steps);
    time_cell(page, seconds);
    page_cell(page, "%s/s", size_text((uint64_t)((double)row->pieces.bytes / seconds)).text);
    if (!compare_mpi)
        return;
    time_cell(page, samples_median(&row->timings.seconds[SIDE_MPI]));
    page_cell(page, "%.2fx", timings_speed_ratio(&row->timings));
    range_cell(page, &row->timings);
}

static void print_sizes(page_t *page, const scores_t *scores)
{
    enum { FIRST_OF_MPI = 5 };
    column_t columns[] = {{"Pattern", -10},      {"Per rank", 10},      {"Steps", 6},
                          {"libgdrt", 11},       {"Rate per rank", 13}, {"MPI", 11},
                          {"libgdrt speed", 13}, {"Run by run", 10},    {0}};
    if (!scores->rules.compare_mpi)
        columns[FIRST_OF_MPI].title = NULL;
    page_table(page, "One step on the slowest rank (median of the runs)", columns);
    for (size_t i = 0; i < scores->n_rows; i++)
        print_size(page, &scores->rows[i], scores->rules.compare_mpi);
    page_end_table(page);
}

static void print_runs(page_t *page, const timings_t *timings, const char *ours, const char *mpi)
{
    const column_t columns[] = {{"Run", -6}, {ours, 13}, {mpi, 13}, {0}};
    page_table(page, "One step on the slowest rank", columns);
    for (size_t run = 0; run < timings->seconds[SIDE_GDRT].count; run++) {
        page_cell(page, "%zu", run + 1);
        for (side_t side = SIDE_GDRT; side < N_SIDES; side++)
            time_cell(page, timings->seconds[side].at[run]);
    }
    page_cell(page, "median");
    for (side_t side = SIDE_GDRT; side < N_SIDES; side++)
        time_cell(page, samples_median(&timings->seconds[side]));
    page_end_table(page);
    page_fields(page, "Result");
    page_field(page, "Steps in a run", "%" PRIu64, timings->steps);
}

void scores_print(const scores_t *scores)
{
    const timings_t *first = &scores->rows[0].timings;
    page_t page = {.markdown = scores->rules.options->markdown};
    page_title(&page, "Exchange benchmark");
    print_settings(&page, scores);
    switch (scores->subject) {
    case SUBJECT_PIECES:
        print_sizes(&page, scores);
        page_fields(&page, "Result");
        page_field(&page, "Verified", "every count and byte, after each run");
        break;
    case SUBJECT_ROUTE:
        print_runs(&page, first, "libgdrt", "Plain MPI");
        page_field(&page, "libgdrt speed", "%.2fx", timings_speed_ratio(first));
        page_field(&page, "Verified", "the two outputs are equal byte for byte, after each run");
        break;
    case SUBJECT_PHASE:
        print_runs(&page, first, "Empty phase", "MPI_Barrier");
        page_field(&page, "Cost of a phase", "%.2f barriers", 1 / timings_speed_ratio(first));
        break;
    }
    page_end_table(&page);
}
