#include "keyed/table.h"

#include <inttypes.h>

static const chunk_columns_t columns = {.value_name = "value"};

static keyed_shape_t shape;
static const char *make_kind, *expect_kind;

static const flag_t flags[] = {
    {"--chunk-size", 'c', FLAG_COUNT, &shape.chunk_rows, "ROWS",
     "rows for each worker (default 1_000_000)", 1, MAX_CHUNK_ROWS},
    {"--groups", 0, FLAG_COUNT, &shape.groups, "N",
     "distinct keys in the whole table; at most one for each row is used", 1, INT64_MAX},
    {"--dense-keys", 0, FLAG_OFF, &shape.scramble_keys, .help = "number the keys from 0"},
    {"--scramble-keys", 0, FLAG_ON, &shape.scramble_keys,
     .help = "spread the keys over all 64 bits"},
    {0}};

static void print_settings(page_t *page)
{
    page_field(page, "Rows per worker", "%" PRIu64, shape.chunk_rows);
    page_field(page, "Groups", "%" PRIu64, shape.groups);
    page_field(page, "Keys", "%s", shape.scramble_keys ? "scrambled" : "dense");
}

static json_t *settings_json(void)
{
    /* clang-format off */
    return json_pack("{sI sI sb}",
                     "chunk_size", (json_int_t)shape.chunk_rows,
                     "groups", (json_int_t)shape.groups,
                     "scramble_keys", shape.scramble_keys);
    /* clang-format on */
}

static bool settle(uint32_t n_workers, uint64_t seed, uint64_t *input_bytes)
{
    shape.seed = seed;
    shape.chunks = n_workers;
    if (!shape.groups || shape.groups > keyed_rows(&shape))
        shape.groups = keyed_rows(&shape);
    *input_bytes = 2 * sizeof(int64_t) * keyed_rows(&shape);
    return true;
}

gdrt_status_t keyed_return_chunk(gdrt_task_t *task, chunk_fill_fn *fill)
{
    const keyed_shape_t *given = chunk_shape(task);
    return chunk_return(task, columns, given->chunk_rows, fill);
}

static bool generate(gdrt_t *rt, table_inputs_t *inputs)
{
    const chunks_t table = {make_kind, shape.chunks, &shape, sizeof shape};
    const chunks_t result = {expect_kind, shape.chunks, &shape, sizeof shape};
    return chunks_make_table(rt, table, columns, &inputs->tables[0]) &&
           chunks_expect(rt, result, &inputs->expected);
}

int keyed_main(table_bench_t bench, keyed_shape_t defaults, const char *make, const char *expect,
               int argc, char **argv)
{
    shape = defaults;
    shape.chunk_rows = 1000000;
    bench.flags = flags;
    bench.settle = settle;
    bench.generate = generate;
    bench.print_settings = print_settings;
    bench.settings_json = settings_json;
    make_kind = make;
    expect_kind = expect;
    return table_bench_main(&bench, argc, argv);
}
