#include "save/save.h"

#include "harness/connect.h"
#include "harness/futures.h"
#include "harness/random.h"
#include "harness/report.h"
#include "tasks/generation.h"
#include "tasks/words.h"
#include "terminal/console.h"

#include "base/text.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_TASKS = 10000 };

typedef struct bench {
    gdrt_t *rt;
    uint64_t salt; /* new for each map, so that none is restored */
    futures_t results;
    double plain_now;
    samples_t plain_seconds, ratios;
    series_t series;
} bench_t;

static options_t options;
static uint64_t tasks_per_worker = 200, result_bytes = sizeof(uint64_t);

static const char about[] =
    "Measures what saving costs. Each run times a map of tasks of 10 ms without GDRT_SAVE, and\n"
    "then one with it. The results are checked off the clock, which does not wait for the last of\n"
    "them to be written, as a driver does not. Set GDRT_CHECKPOINT_DIR to a folder on the file\n"
    "system to measure, and remove that afterwards.";

static const flag_t flags[] = {
    {"--tasks", 'n', FLAG_COUNT, &tasks_per_worker, "N",
     "tasks in a map, for each worker (default 200)", 1, MAX_TASKS},
    {"--bytes", 0, FLAG_BYTES, &result_bytes, "SIZE", .help = "of each task's result (default 8)"},
    {0}};

static uint8_t byte_of(const gdrt_task_t *task)
{
    return (uint8_t)random_at(word_argument(task), gdrt_task_index(task));
}

static gdrt_status_t compute(gdrt_task_t *task)
{
    void *result;
    const gdrt_status_t status = gdrt_task_output(task, 0, GDRT_MEMORY_HOST, result_bytes, &result);
    if (status == GDRT_OK && result_bytes)
        memset(result, byte_of(task), result_bytes);
    generation_keep_busy();
    return status;
}

static gdrt_status_t check(gdrt_task_t *task)
{
    const void *result;
    size_t size, n_right = 0;
    const gdrt_status_t status = gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &result, &size);
    if (status != GDRT_OK)
        return status;
    const uint8_t expected = byte_of(task);
    for (size_t i = 0; i < size; i++)
        n_right += ((const uint8_t *)result)[i] == expected;
    return size == result_bytes && n_right == size
               ? GDRT_OK
               : gdrt_task_fail(task, "result %u is wrong", gdrt_task_index(task));
}

static gdrt_task_desc_t describe(const bench_t *bench, const char *kind, uint64_t mark)
{
    return GDRT_TASK_DESC(.kind = kind, .args = &bench->salt, .args_size = sizeof bench->salt,
                          .flags = mark);
}

static bool run_map(bench_t *bench, uint64_t mark)
{
    futures_t *results = &bench->results;
    if (!futures_reserve(results, (uint32_t)tasks_per_worker * gdrt_worker_count(bench->rt)))
        return false;
    bench->salt++;
    const gdrt_task_desc_t desc = describe(bench, "save.compute", mark);
    gdrt_map(bench->rt, &desc, NULL, 0, results->count, results->at);
    return futures_wait(results, "running a map");
}

static bool check_map(bench_t *bench)
{
    futures_t checks;
    if (!futures_reserve(&checks, bench->results.count))
        return false;
    const gdrt_task_desc_t desc = describe(bench, "save.check", 0);
    gdrt_map_futures(bench->rt, &desc, bench->results.at, checks.count, checks.at);
    futures_release(&bench->results);
    const bool ok = futures_wait(&checks, "checking the results");
    futures_release(&checks);
    return ok;
}

static bool run_plain(void *context)
{
    bench_t *bench = context;
    const double start = seconds_now();
    const bool ok = run_map(bench, 0);
    bench->plain_now = seconds_now() - start;
    return ok && check_map(bench);
}

static bool run_marked(void *context)
{
    return run_map(context, GDRT_SAVE);
}

static bool finish_run(void *context, bool is_timed)
{
    bench_t *bench = context;
    const samples_t *marked = &bench->series.seconds;
    return check_map(bench) &&
           (!is_timed ||
            (samples_add(&bench->plain_seconds, bench->plain_now) &&
             samples_add(&bench->ratios, marked->at[marked->count - 1] / bench->plain_now)));
}

static void print_page(const bench_t *bench)
{
    page_t page = {.markdown = options.markdown};
    page_title(&page, "Saving benchmark");
    page_fields(&page, "Settings");
    page_field(&page, "Map", "%" PRIu64 " tasks of %g ms for each worker", tasks_per_worker,
               GENERATION_TASK_SECONDS * 1e3);
    page_field(&page, "Each result", "%s", size_text(result_bytes).text);
    report_settings(&page, &bench->series);
    page_end_table(&page);
    report_cluster(&page, &bench->series);
    page_fields(&page, "Result");
    page_field(&page, "Verified", "every byte of every result");
    page_field(&page, "Runs", "%zu; each figure is their median", bench->ratios.count);
    page_field(&page, "Without GDRT_SAVE", "%.4f s", samples_median(&bench->plain_seconds));
    page_field(&page, "With GDRT_SAVE", "%.4f s", samples_median(&bench->series.seconds));
    page_field(&page, "Ratio", "%.4fx", samples_median(&bench->ratios));
    page_end_table(&page);
}

static bool print_object(const bench_t *bench, bool verified)
{
    const samples_t *ratios = &bench->ratios;
    json_t *own = json_pack("{sI sI so so}", "tasks_per_worker", (json_int_t)tasks_per_worker,
                            "result_bytes", (json_int_t)result_bytes, "plain_seconds",
                            report_json_samples(&bench->plain_seconds), "save_ratio",
                            ratios->count ? json_real(samples_median(ratios)) : json_null());
    return report_json(&bench->series, "save", verified, own);
}

/* A folder that does not take what is saved would make that look free. */
static bool check_folder(gdrt_t *rt, uint64_t salt)
{
    size_t size;
    if (!console_check(gdrt_save_state(rt, "gdrt-bench", &salt, sizeof salt), "saving") ||
        !console_check(gdrt_load_state(rt, "gdrt-bench", &salt, sizeof salt, &size), "loading"))
        return false;
    return size || console_fail("set GDRT_CHECKPOINT_DIR to the folder to save in");
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    bench_t bench = {.rt = rt, .salt = random_at((uint64_t)now.tv_sec, (uint64_t)now.tv_nsec)};
    const workload_t workload = {&bench, run_plain, run_marked, finish_run};
    bool ok = check_folder(rt, bench.salt) && series_start(&bench.series, rt, &options, 0) &&
              series_measure(&bench.series, rt, &workload);
    if (options.json && bench.series.latest)
        ok = print_object(&bench, ok) && ok;
    else if (ok)
        print_page(&bench);
    futures_release(&bench.results);
    samples_free(&bench.plain_seconds);
    samples_free(&bench.ratios);
    series_free(&bench.series);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int save_main(int argc, char **argv)
{
    int status;
    if (!options_read(&options, flags, about, argc, argv, &status))
        return status;
    connect_register_tasks();
    gdrt_register("save.compute", compute);
    gdrt_register("save.check", check);
    return gdrt_main(argc, argv, drive);
}
