#include "harness/table_bench.h"

#include "harness/attach.h"
#include "harness/connect.h"
#include "terminal/console.h"

#include "base/text.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct job {
    gdrt_t *rt;
    table_inputs_t inputs;
    gdrt_table_t *result;
    const char *plan;
    table_findings_t found;
    series_t series;
} job_t;

static table_bench_t bench;
static const char *bench_name;
static options_t options;

static void print_report(const job_t *job)
{
    page_t page = {.markdown = options.markdown};
    page_title(&page, bench.title);
    page_fields(&page, "Settings");
    bench.print_settings(&page);
    report_settings(&page, &job->series);
    page_end_table(&page);
    report_cluster(&page, &job->series);
    report_runs(&page, &job->series);
    page_fields(&page, "Result");
    page_field(&page, "Plan", "%s", job->plan);
    page_field(&page, "Rows out", "%" PRIu64, job->found.digest.rows);
    page_field(&page, "Verified", "every run, by %s", bench.checks);
    report_summary(&page, &job->series);
    page_end_table(&page);
}

static bool print_as_json(const job_t *job, bool verified)
{
    char checksum[17] = "";
    text_append(checksum, sizeof checksum, "%016" PRIx64, job->found.digest.checksum);
    json_t *own =
        json_pack("{sI ss}", "rows_out", (json_int_t)job->found.digest.rows, "checksum", checksum);
    return report_json(&job->series, bench_name, verified,
                       report_json_merge(own, bench.settings_json()));
}

static bool operate(void *context)
{
    job_t *job = context;
    job->result = bench.operate(&job->inputs);
    return console_check(gdrt_table_wait(job->result, GDRT_FOREVER), bench.doing);
}

static void compare_digests(table_findings_t *findings, digest_t expected)
{
    const digest_t found = findings->digest;
    if (found.rows == expected.rows && found.checksum == expected.checksum)
        return;
    *findings->flaw = '\0';
    text_append(findings->flaw, sizeof findings->flaw,
                "%" PRIu64 " rows with checksum %016" PRIx64 ", not %" PRIu64 " with %016" PRIx64,
                found.rows, found.checksum, expected.rows, expected.checksum);
}

static bool check_result(void *context, bool is_timed)
{
    job_t *job = context;
    job->found = (table_findings_t){0};
    if (!bench.examine(job->rt, job->result, &job->found))
        return false;
    job->plan = gdrt_table_plan(job->result);
    gdrt_table_release(job->result);
    job->result = NULL;

    compare_digests(&job->found, job->inputs.expected);
    const samples_t *runs = is_timed ? &job->series.seconds : &job->series.warmup_seconds;
    return !*job->found.flaw ||
           console_fail("%s %zu gave a wrong result: %s; please report this with the command line",
                        is_timed ? "run" : "warm-up run", runs->count, job->found.flaw);
}

static bool measure(job_t *job)
{
    gdrt_t *rt = job->rt;
    const workload_t workload = {job, .run = operate, .finish = check_result};
    uint64_t input_bytes;
    return futures_find_workers(rt) &&
           bench.settle(futures_worker_count(rt), options.seed, &input_bytes) &&
           series_start(&job->series, rt, &options, input_bytes) &&
           bench.generate(rt, &job->inputs) && series_measure(&job->series, rt, &workload);
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    job_t job = {.rt = rt};
    bool ok = measure(&job);
    if (options.json && job.series.latest)
        ok = print_as_json(&job, ok) && ok;
    else if (ok)
        print_report(&job);
    gdrt_table_release(job.result);
    gdrt_table_release(job.inputs.tables[1]);
    gdrt_table_release(job.inputs.tables[0]);
    series_free(&job.series);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

void table_bench_register_tasks(void)
{
    connect_register_tasks();
    chunks_register_tasks();
}

int table_bench_main(const table_bench_t *chosen, int argc, char **argv)
{
    bench = *chosen;
    bench_name = argv[1];
    int status;
    if (!options_read_or_attach(&options, bench.flags, bench.about, argc, argv, &status))
        return status;
    if (options.scheduler_file)
        return attach_and_drive(options.scheduler_file, argc, argv, drive);
    table_bench_register_tasks();
    return gdrt_main(argc, argv, drive);
}
