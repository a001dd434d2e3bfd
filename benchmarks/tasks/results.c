#include "tasks/results.h"

#include "harness/report.h"
#include "tasks/generation.h"
#include "tasks/overhead.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    const char *key, *title, *unit;
    int decimals;
} labels[N_FIGURES] = {
    [TASKS_PER_S] = {"tasks_per_s", "Calls", " tasks/s", 0},
    [MAP_TASKS_PER_S] = {"map_tasks_per_s", "Map", " tasks/s", 0},
    [ROUND_TRIP_US] = {"round_trip_us", "Round trip", " us", 2},
    [CHAIN_US] = {"chain_us", "Chain, per task", " us", 2},
    [METG_US] = {"metg_us", "METG(50%)", " us", 2},
    [GENERATION_RATIO] = {"generation_ratio", "Generation over ideal", "x", 3},
    [SCALING_RATIO] = {"scaling_ratio", "Time of 10x the tasks", "x", 2},
};

static bool is_requested(const request_t *request, figure_t figure)
{
    return (figure != GENERATION_RATIO || request->generation_tasks) &&
           (figure != SCALING_RATIO || request->scaling);
}

static bool metg_was_always_reached(const results_t *results)
{
    for (size_t i = 0; i < results->figures[METG_US].count; i++)
        if (!metg_is_reached(&results->curves[i]))
            return false;
    return results->figures[METG_US].count > 0;
}

static void print_settings(page_t *page, const results_t *results)
{
    const request_t *request = results->request;
    page_fields(page, "Settings");
    page_field(page, "Empty tasks", "%" PRIu64, request->tasks);
    page_field(page, "Round trips", "%d", ROUND_TRIPS);
    page_field(page, "Chain length", "%" PRIu64, request->chain_length);
    if (request->generation_tasks)
        page_field(page, "Generation", "%" PRIu64 " tasks of %g ms for each worker",
                   request->generation_tasks, GENERATION_TASK_SECONDS * 1e3);
    report_settings(page, &results->series);
    page_end_table(page);
}

static size_t run_nearest_median(const samples_t *samples)
{
    const double median = samples_median(samples);
    size_t nearest = 0;
    for (size_t i = 1; i < samples->count; i++)
        if (fabs(samples->at[i] - median) < fabs(samples->at[nearest] - median))
            nearest = i;
    return nearest;
}

static void print_curve(page_t *page, const results_t *results)
{
    static const column_t columns[] = {
        {"Kernel", 14}, {"Granularity", 14}, {"Efficiency", 10}, {"Steps", 6}, {0}};
    const curve_t *curve = &results->curves[run_nearest_median(&results->figures[METG_US])];
    page_table(page, "Stencil, in the median run (granularity: wall time x workers / tasks)",
               columns);
    for (const curve_point_t *point = curve->points; point < curve->points + curve->n_points;
         point++) {
        page_cell(page, "%.2f us", point->kernel_seconds * 1e6);
        page_cell(page, "%.2f us", point->granularity_seconds * 1e6);
        page_cell(page, "%.1f%%", metg_efficiency(point) * 100);
        page_cell(page, "%u", point->steps);
    }
    page_end_table(page);
}

static void print_figure(page_t *page, const samples_t *samples, figure_t figure)
{
    const int decimals = labels[figure].decimals;
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < samples->count; i++) {
        least = fmin(least, samples->at[i]);
        most = fmax(most, samples->at[i]);
    }
    page_field(page, labels[figure].title, "%.*f%s (%.*f-%.*f)", decimals, samples_median(samples),
               labels[figure].unit, decimals, least, decimals, most);
}

static void print_footprint(page_t *page, const results_t *results)
{
    const resident_t *first = &results->waves.after_first, *last = &results->waves.after_last;
    page_fields(page, "Resident memory");
    page_field(page, "Pending task", "%.0f bytes over all ranks, with %u pending",
               results->pending_task_bytes, results->pending_tasks);
    page_field(page, "Waves", "%d of %" PRIu64 " tasks", WAVES, results->request->tasks);
    page_field(page, "Rank 0", "%s after the first wave, %s after the last",
               size_text(first->rank_0_bytes).text, size_text(last->rank_0_bytes).text);
    if (first->worker_bytes)
        page_field(page, "Other ranks", "%s after the first wave, %s after the last",
                   size_text(first->worker_bytes).text, size_text(last->worker_bytes).text);
    page_end_table(page);
}

void results_print(const results_t *results)
{
    page_t page = {.markdown = results->series.options->markdown};
    page_title(&page, "Task benchmark");
    print_settings(&page, results);
    report_cluster(&page, &results->series);
    print_curve(&page, results);
    if (results->request->scaling)
        print_footprint(&page, results);
    page_fields(&page, "Result");
    page_field(&page, "Verified", "every run: the count of empty tasks, and every other result");
    page_field(&page, "Runs", "%zu; each figure is their median (and range)",
               results->series.seconds.count);
    for (figure_t figure = 0; figure < N_FIGURES; figure++)
        if (is_requested(results->request, figure))
            print_figure(&page, &results->figures[figure], figure);
    if (!metg_was_always_reached(results))
        page_field(&page, "Note", "METG is only a lower bound: a run never reached 50%%");
    page_end_table(&page);
}

/* As in the harness, a builder returns NULL when out of memory, and that is passed on. */
static json_t *with_key(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* clang-format off */
static json_t *curve_json(const curve_t *curve)
{
    json_t *array = json_array();
    for (uint32_t i = 0; i < curve->n_points; i++) {
        const curve_point_t *point = &curve->points[i];
        array = append_json(array, json_pack("{sf sf sf sI}",
                                   "kernel_us", point->kernel_seconds * 1e6,
                                   "granularity_us", point->granularity_seconds * 1e6,
                                   "efficiency", metg_efficiency(point),
                                   "steps", (json_int_t)point->steps));
    }
    return array;
}

static json_t *waves_json(const results_t *results)
{
    const resident_t *first = &results->waves.after_first, *last = &results->waves.after_last;
    return json_pack("{si sI s[II] s[II]}",
                     "count", WAVES,
                     "tasks", (json_int_t)results->request->tasks * WAVES,
                     "rank_0_bytes", (json_int_t)first->rank_0_bytes,
                                     (json_int_t)last->rank_0_bytes,
                     "worker_bytes", (json_int_t)first->worker_bytes,
                                     (json_int_t)last->worker_bytes);
}

static json_t *request_json(const request_t *request)
{
    return json_pack("{sI si sI sI}",
                     "tasks", (json_int_t)request->tasks,
                     "round_trips", ROUND_TRIPS,
                     "chain_length", (json_int_t)request->chain_length,
                     "generation_tasks", (json_int_t)request->generation_tasks);
}
/* clang-format on */

static json_t *with_figures(json_t *own, const results_t *results)
{
    json_t *all_samples = json_object();
    for (figure_t figure = 0; figure < N_FIGURES; figure++) {
        const samples_t *samples = &results->figures[figure];
        if (!is_requested(results->request, figure))
            continue;
        own = with_key(own, labels[figure].key,
                       samples->count ? json_real(samples_median(samples)) : json_null());
        all_samples = with_key(all_samples, labels[figure].key, report_json_samples(samples));
    }
    return with_key(own, "samples", all_samples);
}

static json_t *with_curves(json_t *own, const results_t *results)
{
    json_t *curves = json_array();
    for (size_t i = 0; i < results->figures[METG_US].count; i++)
        curves = append_json(curves, curve_json(&results->curves[i]));
    own = with_key(own, "metg_reached", json_boolean(metg_was_always_reached(results)));
    return with_key(own, "metg_curves", curves);
}

static json_t *with_footprint(json_t *own, const results_t *results)
{
    own = with_key(own, "pending_tasks", json_integer(results->pending_tasks));
    own = with_key(own, "pending_task_bytes", json_real(results->pending_task_bytes));
    return with_key(own, "waves", waves_json(results));
}

bool results_print_json(const results_t *results, bool verified)
{
    json_t *own = with_curves(with_figures(request_json(results->request), results), results);
    if (results->request->scaling && verified)
        own = with_footprint(own, results);
    return report_json(&results->series, "tasks", verified, own);
}
