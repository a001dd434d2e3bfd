/* The table that the workloads start from, and the check of what they make of it. */
#include "sample.h"

#include <stdio.h>
#include <string.h>

enum { N_COLUMNS = 4 };

static int64_t keys[MANY], values[MANY], offsets[MANY + 1];
static uint8_t has_name[MANY / 8], flags[MANY / 8];
static char letters[MANY * 16];

gdrt_batch_t sample_batch(uint64_t n_rows)
{
    static const char *const names[] = {"key", "name", "value", "flag"};
    static const gdrt_type_t types[] = {GDRT_INT64, GDRT_STRING, GDRT_INT64, GDRT_BOOL};
    static const void *const data[] = {keys, letters, values, flags};
    static const uint8_t *const validity[] = {NULL, has_name, NULL, NULL};
    static const int64_t *const all_offsets[] = {NULL, offsets, NULL, NULL};
    return GDRT_BATCH(.n_rows = n_rows, .n_columns = N_COLUMNS, .names = names, .types = types,
                      .data = data, .validity = validity, .offsets = all_offsets);
}

gdrt_table_t *sample_table(gdrt_t *rt, uint64_t n_rows, uint32_t n_partitions)
{
    const gdrt_batch_t batch = sample_batch(n_rows);
    return gdrt_table_from_batch(rt, &batch, n_partitions);
}

static gdrt_status_t copy_partition(gdrt_task_t *task)
{
    gdrt_batch_t batch = GDRT_BATCH();
    TRY(gdrt_task_input_batch(task, 0, GDRT_MEMORY_HOST, &batch));
    return gdrt_task_output_batch(task, 0, &batch);
}

static gdrt_status_t copy_in_steps(gdrt_task_t *task)
{
    for (;;) {
        gdrt_batch_t batch = GDRT_BATCH();
        TRY(gdrt_task_next_batch(task, 0, GDRT_MEMORY_DEVICE, &batch));
        TRY(gdrt_task_append_batch(task, 0, &batch));
        if (!batch.n_rows)
            return GDRT_OK;
    }
}

static bool bit(const uint8_t *bits, uint64_t row)
{
    return bits[row / 8] >> row % 8 & 1;
}

static uint64_t hash_cell(const gdrt_batch_t *batch, uint32_t column, uint64_t row)
{
    const uint8_t *data = batch->data[column];
    uint64_t hash = 0;
    if (batch->validity[column] && !bit(batch->validity[column], row))
        return UINT64_MAX;
    if (batch->types[column] == GDRT_BOOL)
        return bit(data, row);
    if (batch->types[column] != GDRT_STRING) {
        const size_t width = batch->types[column] == GDRT_INT32 ? 4 : 8;
        memcpy(&hash, data + row * width, width);
        return hash;
    }
    for (int64_t i = batch->offsets[column][row]; i < batch->offsets[column][row + 1]; i++)
        hash = hash * 257 + data[i];
    return hash;
}

typedef struct tally {
    uint64_t n_rows, digest, is_ordered;
} tally_t;

static void tally_add(tally_t *tally, const gdrt_batch_t *batch)
{
    for (uint64_t row = 0; row < batch->n_rows; row++, tally->n_rows++) {
        uint64_t hash = tally->is_ordered ? tally->n_rows : 0;
        for (uint32_t column = 0; column < batch->n_columns; column++)
            hash = scramble(hash + hash_cell(batch, column, row));
        tally->digest += hash;
    }
}

static gdrt_status_t tally_partition(gdrt_task_t *task)
{
    tally_t tally = *(const tally_t *)gdrt_task_args(task);
    gdrt_batch_t batch = GDRT_BATCH();
    do {
        TRY(gdrt_task_next_batch(task, 0, GDRT_MEMORY_HOST, &batch));
        tally_add(&tally, &batch);
    } while (batch.n_rows);
    return gdrt_task_return(task, &tally, sizeof tally);
}

void register_table_kinds(void)
{
    for (uint64_t row = 0; row < MANY; row++) {
        keys[row] = (int64_t)draw(1, row, row / 2 + 1);
        values[row] = (int64_t)row;
        offsets[row + 1] = offsets[row] + snprintf(letters + offsets[row], 16, "name %u",
                                                   (unsigned)draw(2, row, row + 1));
        has_name[row / 8] |= (uint8_t)((draw(3, row, 10) > 0) << row % 8);
        flags[row / 8] |= (uint8_t)(draw(4, row, 2) << row % 8);
    }
    gdrt_register("copy-partition", copy_partition);
    gdrt_register("copy-in-steps", copy_in_steps);
    gdrt_register("tally", tally_partition);
}

static bool tally_by_views(const gdrt_table_t *table, tally_t *tally)
{
    for (uint32_t i = 0; i < gdrt_table_partition_count(table); i++) {
        gdrt_batch_t batch = GDRT_BATCH();
        if (!succeeds(gdrt_table_view(table, i, &batch)))
            return false;
        tally_add(tally, &batch);
    }
    return true;
}

/* For partitions that may not fit the budget. */
static bool tally_by_tasks(gdrt_t *rt, const gdrt_table_t *table, tally_t *tally)
{
    bool ok = true;
    for (uint32_t i = 0; ok && i < gdrt_table_partition_count(table); i++) {
        gdrt_future_t *partition = gdrt_table_partition(table, i), *result;
        gdrt_submit(rt,
                    &GDRT_TASK_DESC(.kind = "tally", .args = tally, .args_size = sizeof *tally,
                                    .inputs = &partition, .n_inputs = 1),
                    &result);
        ok = succeeds(gdrt_get(result, tally, sizeof *tally));
        gdrt_release(partition);
        gdrt_release(result);
    }
    return ok;
}

void expect_rows(gdrt_t *rt, gdrt_table_t *table, bool is_ordered)
{
    tally_t tally = {.is_ordered = is_ordered};
    gdrt_batch_t whole = GDRT_BATCH();
    const bool ok = succeeds(gdrt_table_describe(table, &whole)) &&
                    (whole.n_rows < MANY / 2 ? tally_by_views(table, &tally)
                                             : tally_by_tasks(rt, table, &tally));
    CHECK(!ok || (tally.n_rows && tally.n_rows == whole.n_rows));
    expect_digest(ok, tally.digest);
    gdrt_table_release(table);
}

void expect_table(gdrt_t *rt, gdrt_table_t *table)
{
    expect_rows(rt, table, false);
}
