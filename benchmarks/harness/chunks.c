#include "harness/chunks.h"

#include "harness/key_text.h"
#include "harness/steps.h"
#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/gdrt.h>
#include <stdlib.h>

typedef struct chunk_args {
    uint64_t index;
    uint64_t shape[];
} chunk_args_t;

typedef struct chunk_schema {
    const char *names[2];
    gdrt_type_t types[2];
} chunk_schema_t;

const void *chunk_shape(const gdrt_task_t *task)
{
    return ((const chunk_args_t *)gdrt_task_args(task))->shape;
}

uint64_t chunk_index(const gdrt_task_t *task)
{
    return ((const chunk_args_t *)gdrt_task_args(task))->index;
}

/* The batch points into `schema`. */
static gdrt_batch_t describe(chunk_columns_t columns, chunk_schema_t *schema)
{
    *schema = (chunk_schema_t){{"key", columns.value_name},
                               {columns.string_keys ? GDRT_STRING : GDRT_INT64, GDRT_INT64}};
    return GDRT_BATCH(.n_columns = 2, .names = schema->names, .types = schema->types);
}

static void spell_keys(const uint64_t *keys, uint64_t n_rows, int64_t *offsets, char *text)
{
    offsets[0] = 0;
    for (uint64_t row = 0; row < n_rows; row++)
        offsets[row + 1] = offsets[row] + (int64_t)key_text_write(keys[row], text + offsets[row]);
}

/* A string is spelled behind the numbers: the offsets, and then the text. */
static uint64_t scratch_per_row(chunk_columns_t columns)
{
    return 2 * sizeof(uint64_t) + (columns.string_keys ? sizeof(int64_t) + KEY_TEXT_MAX : 0);
}

static gdrt_status_t hand_over(gdrt_task_t *task, chunk_columns_t columns, rows_t rows,
                               bool is_whole)
{
    const void *data[] = {rows.keys, rows.values};
    const int64_t *offsets[] = {NULL, NULL};
    if (columns.string_keys) {
        int64_t *starts = (int64_t *)(rows.values + rows.count);
        char *text = (char *)(starts + rows.count + 1);
        spell_keys(rows.keys, rows.count, starts, text);
        data[0] = text;
        offsets[0] = starts;
    }
    chunk_schema_t schema;
    gdrt_batch_t batch = describe(columns, &schema);
    batch.n_rows = rows.count;
    batch.data = data;
    batch.offsets = offsets;
    return is_whole ? gdrt_task_output_batch(task, 0, &batch)
                    : gdrt_task_append_batch(task, 0, &batch);
}

gdrt_status_t chunk_return(gdrt_task_t *task, chunk_columns_t columns, uint64_t n_rows,
                           chunk_fill_fn *fill)
{
    const uint64_t step = min_u64(n_rows, step_bytes(task) / scratch_per_row(columns));
    void *scratch = NULL;
    gdrt_status_t status = gdrt_task_alloc(
        task, GDRT_MEMORY_HOST, step * scratch_per_row(columns) + sizeof(int64_t), &scratch);
    for (uint64_t first = 0; status == GDRT_OK && first < n_rows; first += step) {
        const uint64_t count = min_u64(step, n_rows - first);
        const rows_t rows = {chunk_index(task), first, count, scratch, (uint64_t *)scratch + count};
        fill(chunk_shape(task), rows);
        status = hand_over(task, columns, rows, count == n_rows);
    }
    return status;
}

static bool has_nulls(const uint8_t *validity, uint64_t n_rows)
{
    for (uint64_t row = 0; validity && row < n_rows; row++)
        if (!(validity[row / 8] >> row % 8 & 1))
            return true;
    return false;
}

static gdrt_status_t check_columns(gdrt_task_t *task, gdrt_type_t key_type, uint32_t n_columns,
                                   const gdrt_batch_t *rows)
{
    if (rows->n_columns != n_columns)
        return gdrt_task_fail(task, "the result has %u columns, not %u", rows->n_columns,
                              n_columns);
    for (uint32_t i = 0; i < n_columns; i++) {
        if (rows->types[i] != (i == 0 ? key_type : GDRT_INT64))
            return gdrt_task_fail(task, "the result's '%s' has the wrong type", rows->names[i]);
        if (has_nulls(rows->validity[i], rows->n_rows))
            return gdrt_task_fail(task, "the result's '%s' has nulls", rows->names[i]);
    }
    return GDRT_OK;
}

gdrt_status_t chunk_scan(gdrt_task_t *task, gdrt_type_t key_type, uint32_t n_columns,
                         chunk_visit_fn *visit, void *findings)
{
    for (;;) {
        gdrt_batch_t rows = {.struct_size = sizeof rows};
        gdrt_status_t status = gdrt_task_next_batch(task, 0, GDRT_MEMORY_HOST, &rows);
        if (status == GDRT_OK)
            status = check_columns(task, key_type, n_columns, &rows);
        if (status != GDRT_OK || !rows.n_rows)
            return status;
        visit(findings, &rows);
    }
}

static void add_numbers(void *findings, const gdrt_batch_t *rows)
{
    digest_t *digest = findings;
    *digest = digest_sum(*digest,
                         digest_of_rows(rows->n_rows, rows->data[0], rows->data[1], rows->data[2]));
}

static void add_strings(void *findings, const gdrt_batch_t *rows)
{
    digest_t *digest = findings;
    const char *text = rows->data[0];
    const int64_t *starts = rows->offsets[0];
    const uint64_t *seconds = rows->data[1], *thirds = rows->data[2];
    for (uint64_t i = 0; i < rows->n_rows; i++) {
        const uint64_t key = key_text_read(text + starts[i], (size_t)(starts[i + 1] - starts[i]));
        *digest = digest_sum(*digest, digest_of_row(key, seconds[i], thirds[i]));
    }
}

static gdrt_status_t return_digest(gdrt_task_t *task, gdrt_type_t key_type, chunk_visit_fn *add)
{
    digest_t digest = {0};
    const gdrt_status_t status = chunk_scan(task, key_type, 3, add, &digest);
    return status == GDRT_OK ? gdrt_task_return(task, &digest, sizeof digest) : status;
}

static gdrt_status_t digest_numbers(gdrt_task_t *task)
{
    return return_digest(task, GDRT_INT64, add_numbers);
}

static gdrt_status_t digest_strings(gdrt_task_t *task)
{
    return return_digest(task, GDRT_STRING, add_strings);
}

void chunks_register_tasks(void)
{
    gdrt_register("chunks.digest_numbers", digest_numbers);
    gdrt_register("chunks.digest_strings", digest_strings);
}

static bool submit_per_chunk(gdrt_t *rt, chunks_t chunks, futures_t *futures)
{
    const size_t size = sizeof(chunk_args_t) + chunks.shape_size;
    chunk_args_t *args = malloc(size);
    if (!args) {
        console_fail("rank 0 is out of memory for a task's arguments");
        return false;
    }
    copy_bytes(args->shape, chunks.shape, chunks.shape_size);
    const bool ok = futures_reserve(futures, (uint32_t)chunks.count);
    for (uint32_t i = 0; i < futures->count; i++) {
        args->index = i;
        futures_submit(futures, i, rt,
                       GDRT_TASK_DESC(.kind = chunks.kind, .args = args, .args_size = size));
    }
    free(args);
    return ok;
}

bool chunks_make_table(gdrt_t *rt, chunks_t chunks, chunk_columns_t columns, gdrt_table_t **table)
{
    futures_t parts;
    if (!submit_per_chunk(rt, chunks, &parts))
        return false;
    chunk_schema_t schema;
    const gdrt_batch_t batch = describe(columns, &schema);
    *table = gdrt_table_from_futures(rt, &batch, parts.at, parts.count);
    futures_release(&parts);
    return console_check(gdrt_table_wait(*table, GDRT_FOREVER), "generating the tables");
}

/* Releases the futures. */
static bool sum_digests(futures_t *parts, const char *doing, digest_t *sum)
{
    bool ok = true;
    *sum = (digest_t){0};
    for (uint32_t i = 0; ok && i < parts->count; i++) {
        digest_t part = {0};
        ok = console_check(gdrt_get(parts->at[i], &part, sizeof part), doing);
        *sum = digest_sum(*sum, part);
    }
    futures_release(parts);
    return ok;
}

bool chunks_expect(gdrt_t *rt, chunks_t chunks, digest_t *digest)
{
    futures_t parts;
    return submit_per_chunk(rt, chunks, &parts) &&
           sum_digests(&parts, "working out the expected result", digest);
}

bool chunks_examine(gdrt_t *rt, const gdrt_table_t *table, const char *kind, futures_t *findings)
{
    if (!futures_reserve(findings, gdrt_table_partition_count(table)))
        return false;
    for (uint32_t i = 0; i < findings->count; i++) {
        gdrt_future_t *partition = gdrt_table_partition(table, i);
        futures_submit(findings, i, rt,
                       GDRT_TASK_DESC(.kind = kind, .inputs = &partition, .n_inputs = 1));
        gdrt_release(partition);
    }
    return true;
}

bool chunks_digest(gdrt_t *rt, const gdrt_table_t *table, bool string_keys, digest_t *digest)
{
    futures_t parts;
    const char *kind = string_keys ? "chunks.digest_strings" : "chunks.digest_numbers";
    return chunks_examine(rt, table, kind, &parts) &&
           sum_digests(&parts, "checking the result", digest);
}
