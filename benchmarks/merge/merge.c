#include "merge/merge.h"

#include "harness/connect.h"
#include "harness/report.h"
#include "merge/tasks.h"
#include "terminal/console.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>
#include <stdlib.h>

/* Far above any real run, and low enough that no key or byte count overflows. */
#define MAX_CHUNK_ROWS UINT64_C(100000000000)
#define MAX_CHUNKS UINT64_C(1000000)

typedef struct merge {
    gdrt_t *rt;
    merge_shape_t shape;
    gdrt_table_t *build, *other, *result;
    digest_t expected, found;
    series_t series;
} merge_t;

static options_t options;
static bool broadcast_build;
static merge_shape_t requested = {
    .chunk_rows = 1000000, .match_fraction = 0.3, .redistribute = true};

static const char about[] =
    "Joins two tables of an int64 key and payload, which are generated on the workers. The clock\n"
    "covers submitting the join, both shuffles, the local joins and the wait. Every run is "
    "checked.";

static const flag_t flags[] = {
    {"--chunk-size", 'c', FLAG_COUNT, &requested.chunk_rows, "ROWS",
     "rows in each chunk (default 1_000_000)", 1, MAX_CHUNK_ROWS},
    {"--frac-match", 0, FLAG_FRACTION, &requested.match_fraction, "F",
     .help = "fraction of the rows that find a match (default 0.3)"},
    {"--base-chunks", 0, FLAG_COUNT, &requested.build_chunks, "N",
     "chunks of the build table (default: one for each worker)", 1, MAX_CHUNKS},
    {"--other-chunks", 0, FLAG_COUNT, &requested.other_chunks, "N",
     "chunks of the other table (default: one for each worker)", 1, MAX_CHUNKS},
    {"--shuffle-join", 0, FLAG_OFF, &broadcast_build,
     .help = "hash-partition both tables (the default)"},
    {"--broadcast-join", 0, FLAG_ON, &broadcast_build,
     .help = "send the whole build table to each chunk of the other"},
    {"--no-shuffle", 0, FLAG_OFF, &requested.redistribute,
     .help = "leave the build table in key order"},
    {"--scramble-keys", 0, FLAG_ON, &requested.scramble_keys,
     .help = "spread the keys over all 64 bits"},
    {0}};

static const char *join_name(void)
{
    return broadcast_build ? "broadcast" : "shuffle";
}

static void print_report(const merge_t *merge)
{
    const merge_shape_t *shape = &merge->shape;
    page_t page = {.markdown = options.markdown};
    page_title(&page, "Merge benchmark");
    page_fields(&page, "Settings");
    page_field(&page, "Join", "%s", join_name());
    page_field(&page, "Rows per chunk", "%" PRIu64, shape->chunk_rows);
    page_field(&page, "Base chunks", "%" PRIu64, shape->build_chunks);
    page_field(&page, "Other chunks", "%" PRIu64, shape->other_chunks);
    page_field(&page, "Matching fraction", "%g", shape->match_fraction);
    page_field(&page, "Build rows", "%s", shape->redistribute ? "redistributed" : "in key order");
    page_field(&page, "Keys", "%s", shape->scramble_keys ? "scrambled" : "dense");
    report_settings(&page, &merge->series);
    page_end_table(&page);
    report_cluster(&page, &merge->series);
    report_runs(&page, &merge->series);
    page_fields(&page, "Result");
    page_field(&page, "Rows out", "%" PRIu64, merge->found.rows);
    page_field(&page, "Verified", "every run, by row count and a checksum of whole rows");
    report_summary(&page, &merge->series);
    page_end_table(&page);
}

static bool print_as_json(const merge_t *merge, bool verified)
{
    const merge_shape_t *shape = &merge->shape;
    /* clang-format off */
    json_t *own = json_pack("{sI sI ss sI sI sI sf sb sb}",
                            "rows_out", (json_int_t)merge->found.rows,
                            "spilled_bytes", (json_int_t)0, /* this version does not spill */
                            "join", join_name(),
                            "chunk_size", (json_int_t)shape->chunk_rows,
                            "base_chunks", (json_int_t)shape->build_chunks,
                            "other_chunks", (json_int_t)shape->other_chunks,
                            "frac_match", shape->match_fraction,
                            "redistributed", shape->redistribute,
                            "scramble_keys", shape->scramble_keys);
    /* clang-format on */
    return report_json(&merge->series, "merge", verified, own);
}

static bool join_tables(void *context)
{
    merge_t *merge = context;
    const gdrt_join_plan_t plan = broadcast_build ? GDRT_JOIN_BROADCAST_LEFT : GDRT_JOIN_SHUFFLE;
    merge->result = gdrt_table_join(merge->build, merge->other,
                                    &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .plan = plan));
    return console_check(gdrt_table_wait(merge->result, GDRT_FOREVER), "joining the tables");
}

static bool check_result(void *context, bool is_timed)
{
    merge_t *merge = context;
    if (!merge_digest_result(merge->rt, merge->result, &merge->found))
        return false;
    gdrt_table_release(merge->result);
    merge->result = NULL;

    const uint64_t expected_rows = merge_result_rows(&merge->shape);
    if (merge->found.rows == expected_rows && merge->found.checksum == merge->expected.checksum)
        return true;
    const samples_t *runs = is_timed ? &merge->series.seconds : &merge->series.warmup_seconds;
    return console_fail("%s %zu gave a wrong result: %" PRIu64 " rows with checksum %016" PRIx64
                        ", not %" PRIu64 " with %016" PRIx64
                        "; please report this with the command line",
                        is_timed ? "run" : "warm-up run", runs->count, merge->found.rows,
                        merge->found.checksum, expected_rows, merge->expected.checksum);
}

static bool settle_shape(merge_shape_t *shape, uint32_t n_workers)
{
    *shape = requested;
    shape->seed = options.seed;
    if (!shape->build_chunks)
        shape->build_chunks = n_workers;
    if (!shape->other_chunks)
        shape->other_chunks = n_workers;
    return shape->chunk_rows >= shape->other_chunks ||
           console_fail("--chunk-size is %" PRIu64 ", but must be at least the other table's "
                        "number of chunks, %" PRIu64,
                        shape->chunk_rows, shape->other_chunks);
}

static bool measure(merge_t *merge)
{
    gdrt_t *rt = merge->rt;
    const workload_t workload = {merge, .run = join_tables, .finish = check_result};
    return settle_shape(&merge->shape, gdrt_worker_count(rt)) &&
           series_start(&merge->series, rt, &options, merge_input_bytes(&merge->shape)) &&
           merge_make_build(rt, &merge->shape, &merge->build) &&
           merge_make_other(rt, &merge->shape, &merge->other) &&
           merge_digest_shape(rt, &merge->shape, &merge->expected) &&
           series_measure(&merge->series, rt, &workload);
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    merge_t merge = {.rt = rt};
    bool ok = measure(&merge);
    if (options.json && merge.series.latest)
        ok = print_as_json(&merge, ok) && ok;
    else if (ok)
        print_report(&merge);
    gdrt_table_release(merge.result);
    gdrt_table_release(merge.other);
    gdrt_table_release(merge.build);
    series_free(&merge.series);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int merge_main(int argc, char **argv)
{
    int status;
    if (!options_read(&options, flags, about, argc, argv, &status))
        return status;
    connect_register_tasks();
    merge_register_tasks();
    return gdrt_main(argc, argv, drive);
}
