#include "merge/merge.h"

#include "harness/table_bench.h"
#include "merge/data.h"
#include "terminal/console.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>

static bool broadcast_build;
static merge_shape_t shape = {.chunk_rows = 1000000, .match_fraction = 0.3, .redistribute = true};

static const char about[] =
    "Joins two tables of an int64 key and payload, which are generated on the workers. The clock\n"
    "covers submitting the join, both shuffles, the local joins and the wait. Every run is "
    "checked.";

static const flag_t flags[] = {
    {"--chunk-size", 'c', FLAG_COUNT, &shape.chunk_rows, "ROWS",
     "rows in each chunk (default 1_000_000)", 1, MAX_CHUNK_ROWS},
    {"--frac-match", 0, FLAG_FRACTION, &shape.match_fraction, "F",
     .help = "fraction of the rows that find a match (default 0.3)"},
    {"--base-chunks", 0, FLAG_COUNT, &shape.build_chunks, "N",
     "chunks of the build table (default: one for each worker)", 1, MAX_CHUNKS},
    {"--other-chunks", 0, FLAG_COUNT, &shape.other_chunks, "N",
     "chunks of the other table (default: one for each worker)", 1, MAX_CHUNKS},
    {"--shuffle-join", 0, FLAG_OFF, &broadcast_build,
     .help = "hash-partition both tables (the default)"},
    {"--broadcast-join", 0, FLAG_ON, &broadcast_build,
     .help = "send the whole build table to each chunk of the other"},
    {"--no-shuffle", 0, FLAG_OFF, &shape.redistribute,
     .help = "leave the build table in key order"},
    {"--scramble-keys", 0, FLAG_ON, &shape.scramble_keys,
     .help = "spread the keys over all 64 bits"},
    {"--string-keys", 0, FLAG_ON, &shape.string_keys,
     .help = "write each key as a string of 11 to 25 bytes"},
    {0}};

static const char *join_name(void)
{
    return broadcast_build ? "broadcast" : "shuffle";
}

static void print_settings(page_t *page)
{
    page_field(page, "Join", "%s", join_name());
    page_field(page, "Rows per chunk", "%" PRIu64, shape.chunk_rows);
    page_field(page, "Base chunks", "%" PRIu64, shape.build_chunks);
    page_field(page, "Other chunks", "%" PRIu64, shape.other_chunks);
    page_field(page, "Matching fraction", "%g", shape.match_fraction);
    page_field(page, "Build rows", "%s", shape.redistribute ? "redistributed" : "in key order");
    page_field(page, "Keys", "%s%s", shape.scramble_keys ? "scrambled" : "dense",
               shape.string_keys ? ", as strings" : "");
}

static json_t *settings_json(void)
{
    /* clang-format off */
    return json_pack("{ss sI sI sI sf sb sb sb}",
                     "join", join_name(),
                     "chunk_size", (json_int_t)shape.chunk_rows,
                     "base_chunks", (json_int_t)shape.build_chunks,
                     "other_chunks", (json_int_t)shape.other_chunks,
                     "frac_match", shape.match_fraction,
                     "redistributed", shape.redistribute,
                     "scramble_keys", shape.scramble_keys,
                     "string_keys", shape.string_keys);
    /* clang-format on */
}

static bool settle(uint32_t n_workers, uint64_t seed, uint64_t *input_bytes)
{
    shape.seed = seed;
    if (!shape.build_chunks)
        shape.build_chunks = n_workers;
    if (!shape.other_chunks)
        shape.other_chunks = n_workers;
    *input_bytes = merge_input_bytes(&shape);
    return shape.chunk_rows >= shape.other_chunks ||
           console_fail("--chunk-size is %" PRIu64 ", but must be at least the other table's "
                        "number of chunks, %" PRIu64,
                        shape.chunk_rows, shape.other_chunks);
}

static chunk_columns_t columns_of(const merge_shape_t *given)
{
    return (chunk_columns_t){"payload", given->string_keys};
}

static gdrt_status_t make_build_chunk(gdrt_task_t *task)
{
    const merge_shape_t *given = chunk_shape(task);
    return chunk_return(task, columns_of(given), given->chunk_rows, merge_fill_build);
}

static gdrt_status_t make_other_chunk(gdrt_task_t *task)
{
    const merge_shape_t *given = chunk_shape(task);
    return chunk_return(task, columns_of(given), given->chunk_rows, merge_fill_other);
}

static gdrt_status_t expect_chunk(gdrt_task_t *task)
{
    const digest_t digest = merge_expected_digest(chunk_shape(task), chunk_index(task));
    return gdrt_task_return(task, &digest, sizeof digest);
}

static bool generate(gdrt_t *rt, table_inputs_t *inputs)
{
    const chunks_t build = {"merge.build", shape.build_chunks, &shape, sizeof shape};
    const chunks_t other = {"merge.other", shape.other_chunks, &shape, sizeof shape};
    const chunks_t joined = {"merge.expect", shape.other_chunks, &shape, sizeof shape};
    const bool ok = chunks_make_table(rt, build, columns_of(&shape), &inputs->tables[0]) &&
                    chunks_make_table(rt, other, columns_of(&shape), &inputs->tables[1]) &&
                    chunks_expect(rt, joined, &inputs->expected);
    inputs->expected.rows = merge_result_rows(&shape); /* which checks the generator, too */
    return ok;
}

static gdrt_table_t *join_tables(const table_inputs_t *inputs)
{
    const gdrt_join_plan_t plan = broadcast_build ? GDRT_PLAN_BROADCAST_LEFT : GDRT_PLAN_SHUFFLE;
    return gdrt_table_join(inputs->tables[0], inputs->tables[1],
                           &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .plan = plan));
}

static bool examine(gdrt_t *rt, const gdrt_table_t *result, table_findings_t *findings)
{
    return chunks_digest(rt, result, shape.string_keys, &findings->digest);
}

void merge_register_tasks(void)
{
    gdrt_register("merge.build", make_build_chunk);
    gdrt_register("merge.other", make_other_chunk);
    gdrt_register("merge.expect", expect_chunk);
}

int merge_main(int argc, char **argv)
{
    static const table_bench_t bench = {.title = "Merge benchmark",
                                        .about = about,
                                        .doing = "joining the tables",
                                        .checks = "row count and a checksum of whole rows",
                                        .flags = flags,
                                        .settle = settle,
                                        .generate = generate,
                                        .operate = join_tables,
                                        .examine = examine,
                                        .print_settings = print_settings,
                                        .settings_json = settings_json};
    merge_register_tasks();
    return table_bench_main(&bench, argc, argv);
}
