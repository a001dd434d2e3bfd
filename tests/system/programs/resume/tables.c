/* Marked table operations, on tables that the driver loads and that tasks make. */
#include "resumer.h"

#include "common/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { N_KEYS = 23, N_COLUMNS = 4, LONGEST_TEXT = 5, N_PARTS = 3 };

static const char *const names[N_COLUMNS] = {"key", "value", "text", "flag"};

static bool is_set(const void *bits, uint64_t row)
{
    return ((const uint8_t *)bits)[row / 8] >> row % 8 & 1;
}

static uint64_t digest_cell(uint64_t digest, const gdrt_batch_t *batch, uint32_t column,
                            uint64_t row)
{
    const char *data = batch->data[column];
    const int64_t *offsets = batch->offsets[column];
    digest = digest_bytes(digest, batch->names[column], strlen(batch->names[column]));
    if (batch->validity[column] && !is_set(batch->validity[column], row))
        return digest;
    if (batch->types[column] == GDRT_BOOL)
        return scramble(digest + is_set(data, row));
    if (batch->types[column] == GDRT_STRING)
        return digest_bytes(digest, data + offsets[row], (size_t)(offsets[row + 1] - offsets[row]));
    const size_t width = type_width(batch->types[column]);
    return digest_bytes(digest, data + row * width, width);
}

/* Gives the table back. The digest covers the order of the rows only if that is promised. */
static gdrt_table_t *report(const char *name, gdrt_table_t *table, bool is_ordered)
{
    uint64_t digest = 0;
    for (uint32_t part = 0; part < gdrt_table_partition_count(table); part++) {
        gdrt_batch_t batch = GDRT_BATCH(.n_rows = 0);
        REQUIRE_OK(gdrt_table_view(table, part, &batch));
        for (uint64_t row = 0; row < batch.n_rows; row++) {
            uint64_t cells = 0;
            for (uint32_t column = 0; column < batch.n_columns; column++)
                cells = digest_cell(cells, &batch, column, row);
            digest = is_ordered ? scramble(digest + cells) : digest + cells;
        }
    }
    REQUIRE(digest);
    say("result name=%s digest=%" PRIu64, name, digest);
    if (!strstr(gdrt_table_plan(table), "restored"))
        tally(name, 0);
    return table;
}

/* Every seventh key is null, and "junk" is what lies under those. */
static gdrt_table_t *load(gdrt_t *rt)
{
    const uint64_t n_rows = option("rows", 60), last = n_rows - 1;
    int64_t *keys = allocate(n_rows, sizeof *keys), *offsets = allocate(n_rows + 1, sizeof *keys);
    int32_t *values = allocate(n_rows, sizeof *values);
    uint8_t *valid = allocate(n_rows, 1), *flags = allocate(n_rows, 1);
    char *text = allocate(n_rows, LONGEST_TEXT);
    for (uint64_t row = 0; row < n_rows; row++) {
        keys[row] = (int64_t)(row % 7 ? draw(1, row, N_KEYS) : option("junk", 0));
        valid[row / 8] |= (row % 7 != 0) << row % 8;
        flags[row / 8] |= draw(2, row, 2) << row % 8;
        values[row] = (int32_t)draw(3, row, 1000);
        offsets[row + 1] = offsets[row] + 1 + (int64_t)draw(4, row, LONGEST_TEXT);
        memset(text + offsets[row], 'a' + (int)draw(5, row, 26), offsets[row + 1] - offsets[row]);
    }
    values[last] += (int32_t)option("value", 0);
    text[offsets[last]] = (char)(text[offsets[last]] ^ option("text", 0));
    offsets[last] += (int64_t)option("length", 0);
    flags[0] ^= option("flag", 0);
    valid[0] ^= option("null", 0);
    const gdrt_type_t types[] = {GDRT_INT64, option("type", 0) ? GDRT_UINT32 : GDRT_INT32,
                                 GDRT_STRING, GDRT_BOOL};
    gdrt_table_t *table = gdrt_table_from_batch(
        rt,
        &GDRT_BATCH(.n_rows = n_rows, .n_columns = N_COLUMNS, .names = names, .types = types,
                    .data = (const void *[]){keys, values, text, flags},
                    .validity = (const uint8_t *[N_COLUMNS]){valid},
                    .offsets = (const int64_t *[N_COLUMNS]){[2] = offsets}),
        0);
    free(keys), free(offsets), free(values), free(valid), free(flags), free(text);
    return table;
}

static gdrt_status_t make_prices(gdrt_task_t *task)
{
    int64_t keys[N_KEYS], prices[N_KEYS];
    uint64_t n_rows = 0;
    for (int64_t key = gdrt_task_index(task); key < N_KEYS - 4; key += N_PARTS) {
        keys[n_rows] = key;
        prices[n_rows++] = key / 2 + *(const int64_t *)gdrt_task_args(task);
    }
    return gdrt_task_output_batch(task, 0,
                                  &GDRT_BATCH(.n_rows = n_rows, .n_columns = 2,
                                              .names = GDRT_NAMES("key", "price"),
                                              .types = (gdrt_type_t[]){GDRT_INT64, GDRT_INT64},
                                              .data = (const void *[]){keys, prices}));
}

static gdrt_status_t keep_columns(gdrt_task_t *task)
{
    gdrt_batch_t batch = GDRT_BATCH(.n_rows = 0);
    TRY(gdrt_task_input_batch(task, 0, GDRT_MEMORY_HOST, &batch));
    tally("kept", gdrt_task_index(task));
    batch.n_columns = *(const uint32_t *)gdrt_task_args(task);
    return gdrt_task_output_batch(task, 0, &batch);
}

void register_table_kinds(void)
{
    gdrt_register("make_prices", make_prices);
    gdrt_register("keep_columns", keep_columns);
}

static gdrt_table_t *make(gdrt_t *rt)
{
    const int64_t base = (int64_t)option("price", 0);
    gdrt_future_t *parts[N_PARTS];
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "make_prices", .args = &base, .args_size = sizeof base),
             NULL, 0, N_PARTS, parts);
    gdrt_table_t *table = gdrt_table_from_futures(rt, NULL, parts, N_PARTS);
    for (size_t i = 0; i < N_PARTS; i++)
        gdrt_release(parts[i]);
    return table;
}

static gdrt_table_t *map(const gdrt_table_t *table)
{
    const uint32_t count = (uint32_t)option("columns", 2);
    return gdrt_table_map(table,
                          &GDRT_TASK_DESC(.kind = "keep_columns", .args = &count,
                                          .args_size = sizeof count,
                                          .flags = option("mark_map", GDRT_SAVE)),
                          NULL);
}

static gdrt_table_t *group(const gdrt_table_t *table)
{
    const gdrt_aggregate_t aggregates[] = {
        {(gdrt_aggregate_op_t)option("op", GDRT_MAX), option("of", 0) ? "key" : "price", "it"},
        {GDRT_COUNT, NULL, option("name", 0) ? "n" : NULL}};
    return gdrt_table_group_by(table,
                               &GDRT_GROUP_BY_DESC(.keys = GDRT_NAMES(names[option("by", 2)]),
                                                   .aggregates = aggregates, .n_aggregates = 2,
                                                   .flags = GDRT_SAVE));
}

static void run_join(const gdrt_table_t *left, const gdrt_table_t *prices)
{
    gdrt_table_t *joined = gdrt_table_join(
        left, prices,
        &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .type = (gdrt_join_type_t)option("join", 0),
                        .plan = GDRT_PLAN_SHUFFLE, .flags = option("mark", GDRT_SAVE)));
    gdrt_table_release(report("group", group(joined), false));
    gdrt_table_release(report("map-of-join", map(joined), false));
    gdrt_table_release(report("join", joined, false));
}

static void run_sort(const gdrt_table_t *table)
{
    const uint32_t order = (uint32_t)option("order", 0);
    gdrt_table_t *two = gdrt_table_select(table, GDRT_NAMES("key", names[option("select", 1)]),
                                          GDRT_NAMES("a", "b"));
    const gdrt_sort_desc_t desc = GDRT_SORT_DESC(.keys = GDRT_NAMES(option("sort", 0) ? "b" : "a"),
                                                 .orders = &order, .flags = GDRT_SAVE);
    gdrt_table_release(report("sort", gdrt_table_sort(two, &desc), true));
    gdrt_table_release(two);
}

/* The join is not marked. It relies on where an earlier run has put the rows of one side. */
static void run_repartitions(const gdrt_table_t *table, const gdrt_table_t *prices)
{
    gdrt_repartition_desc_t desc =
        GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key"), .n_partitions = (uint32_t)option("cut", 4),
                              .flags = GDRT_SAVE);
    gdrt_table_t *hashed = report("hash", gdrt_table_repartition(table, &desc), false);
    gdrt_table_release(report("hash-again", gdrt_table_repartition(hashed, &desc), false));
    gdrt_table_t *joined = gdrt_table_join(
        hashed, prices, &GDRT_JOIN_DESC(.keys = desc.keys, .plan = GDRT_PLAN_SHUFFLE));
    REQUIRE(strstr(gdrt_table_plan(joined), "only the right"));
    gdrt_table_release(report("plain", joined, false));
    gdrt_table_release(hashed);
    desc.by_range = true;
    gdrt_table_release(report("range", gdrt_table_repartition(table, &desc), false));
}

int drive_tables(gdrt_t *rt)
{
    gdrt_table_t *loaded = load(rt), *prices = make(rt);
    run_join(loaded, prices);
    gdrt_table_t *mapped = option("mark_map", GDRT_SAVE) ? NULL : map(loaded);
    run_sort(mapped ? mapped : loaded);
    gdrt_table_release(mapped);
    run_repartitions(loaded, prices);
    gdrt_table_release(report("map", map(loaded), true));
    gdrt_table_release(loaded);
    gdrt_table_release(prices);
    return 0;
}
