#include "tasks/tasks.h"

#include "harness/connect.h"
#include "tasks/generation.h"
#include "tasks/overhead.h"
#include "tasks/results.h"
#include "tasks/stencil.h"
#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/gdrt.h>
#include <math.h>

enum {
    MAX_TASKS = 100000000, /* ten times as many must fit a set of futures */
    MAX_GENERATION_TASKS = 10000,
    MAX_PENDING_TASKS = 1000000 /* which fit the default GDRT_PENDING_MEMORY */
};

typedef struct bench {
    gdrt_t *rt;
    double iteration_seconds; /* of the stencil's kernel */
    results_t results;
} bench_t;

static options_t options;
static request_t request = {.tasks = 200000, .chain_length = 50000};

static const char about[] =
    "Measures what a task costs: the rate of empty tasks, submitted one by one and as a map, with\n"
    "the wait and the release on the clock; the round trip of one task; a chain of dependent\n"
    "tasks; and METG(50%), the shortest task that keeps a 1-D stencil 50% efficient. As in Task\n"
    "Bench, that length is the wall time x workers / tasks, and 100% is the kernel's measured\n"
    "speed on all workers at once. If tasks of 0.26 s do not reach 50%, METG is given as a lower\n"
    "bound, and the report says so (in JSON, metg_reached is false). Every run is checked.";

static const flag_t flags[] = {
    {"--tasks", 'n', FLAG_COUNT, &request.tasks, "N", "empty tasks in a run (default 200_000)", 1,
     MAX_TASKS},
    {"--chain-length", 0, FLAG_COUNT, &request.chain_length, "N",
     "tasks in the chain (default 50_000)", 1, MAX_TASKS},
    {"--scaling", 0, FLAG_ON, &request.scaling,
     .help = "also the time of 10x the tasks, and memory: 5x pending, and 50 waves"},
    {"--generation", 0, FLAG_COUNT, &request.generation_tasks, "N",
     "also a map and gather of N tasks of 10 ms for each worker, such as 100", 1,
     MAX_GENERATION_TASKS},
    {0}};

static bool time_stencil(void *context, double kernel_seconds, uint32_t steps, double *seconds)
{
    const bench_t *bench = context;
    const uint64_t iterations = (uint64_t)ceil(kernel_seconds / bench->iteration_seconds);
    return stencil_time(bench->rt, &(stencil_t){steps, iterations, options.seed}, seconds);
}

static bool measure_overheads(gdrt_t *rt, double figures[N_FIGURES])
{
    double map, round_trip, chain;
    if (!overhead_time_empty(rt, (uint32_t)request.tasks, AS_ONE_MAP, &map) ||
        !overhead_time_round_trip(rt, &round_trip) ||
        !overhead_time_chain(rt, (uint32_t)request.chain_length, &chain))
        return false;
    figures[MAP_TASKS_PER_S] = (double)request.tasks / map;
    figures[ROUND_TRIP_US] = round_trip * 1e6;
    figures[CHAIN_US] = chain * 1e6;
    return true;
}

static bool measure_metg(bench_t *bench, curve_t *curve, double figures[N_FIGURES])
{
    if (!stencil_calibrate(bench->rt, &bench->iteration_seconds) ||
        !metg_sweep(time_stencil, bench, curve))
        return false;
    figures[METG_US] = metg_seconds(curve) * 1e6;
    return true;
}

static bool measure_generation(gdrt_t *rt, double figures[N_FIGURES])
{
    return !request.generation_tasks || generation_time(rt, (uint32_t)request.generation_tasks,
                                                        options.seed, &figures[GENERATION_RATIO]);
}

static bool measure_scaling(gdrt_t *rt, double figures[N_FIGURES])
{
    if (!request.scaling)
        return true;
    double few, many;
    if (!overhead_time_empty(rt, (uint32_t)request.tasks, ONE_BY_ONE, &few) ||
        !overhead_time_empty(rt, (uint32_t)request.tasks * 10, ONE_BY_ONE, &many))
        return false;
    figures[SCALING_RATIO] = many / few;
    return true;
}

static bool call_empty_tasks(void *context)
{
    const bench_t *bench = context;
    return overhead_run_empty(bench->rt, (uint32_t)request.tasks, ONE_BY_ONE);
}

static bool record_run(results_t *results, const curve_t *curve, double figures[N_FIGURES])
{
    const size_t run = results->series.seconds.count - 1;
    figures[TASKS_PER_S] = (double)request.tasks / results->series.seconds.at[run];
    results->curves[run] = *curve;
    bool ok = true;
    for (figure_t figure = 0; ok && figure < N_FIGURES; figure++)
        ok = samples_add(&results->figures[figure], figures[figure]);
    return ok;
}

static bool measure_the_rest(void *context, bool is_timed)
{
    bench_t *bench = context;
    gdrt_t *rt = bench->rt;
    double figures[N_FIGURES] = {0};
    curve_t curve;
    return overhead_check_empty(rt, request.tasks) && measure_overheads(rt, figures) &&
           measure_metg(bench, &curve, figures) && measure_generation(rt, figures) &&
           measure_scaling(rt, figures) &&
           (!is_timed || record_run(&bench->results, &curve, figures));
}

static bool measure_footprint(gdrt_t *rt, results_t *results)
{
    const gdrt_stats_t *workers = results->series.latest;
    results->pending_tasks = (uint32_t)min_u64(5 * request.tasks, MAX_PENDING_TASKS);
    resident_t start;
    return footprint_now(rt, workers, &start) &&
           footprint_of_waves(rt, workers, (uint32_t)request.tasks, &results->waves) &&
           footprint_of_pending(rt, workers, &start, results->pending_tasks,
                                &results->pending_task_bytes);
}

static bool measure(bench_t *bench)
{
    results_t *results = &bench->results;
    const workload_t workload = {bench, .run = call_empty_tasks, .finish = measure_the_rest};
    results->curves = array_new(options.runs, sizeof *results->curves);
    if (!results->curves)
        return console_fail("rank 0 is out of memory for the results; lower --runs");
    return series_start(&results->series, bench->rt, &options, 0) &&
           (!request.scaling || measure_footprint(bench->rt, results)) &&
           series_measure(&results->series, bench->rt, &workload);
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    bench_t bench = {.rt = rt, .results.request = &request};
    results_t *results = &bench.results;
    bool ok = measure(&bench);
    if (options.json && results->series.latest)
        ok = results_print_json(results, ok) && ok;
    else if (ok)
        results_print(results);
    for (figure_t figure = 0; figure < N_FIGURES; figure++)
        samples_free(&results->figures[figure]);
    free(results->curves);
    series_free(&results->series);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int tasks_main(int argc, char **argv)
{
    int status;
    if (!options_read(&options, flags, about, argc, argv, &status))
        return status;
    connect_register_tasks();
    overhead_register_tasks();
    stencil_register_tasks();
    generation_register_tasks();
    footprint_register_tasks();
    return gdrt_main(argc, argv, drive);
}
