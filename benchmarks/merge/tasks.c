#include "merge/tasks.h"

#include "harness/futures.h"
#include "terminal/console.h"

#include "base/text.h"

#include <gdrt/gdrt.h>
#include <stdlib.h>

typedef struct chunk_args {
    merge_shape_t shape;
    uint64_t chunk;
} chunk_args_t;

typedef void fill_fn(const merge_shape_t *shape, uint64_t chunk, uint64_t *keys,
                     uint64_t *payloads);

static gdrt_batch_t input_schema(void)
{
    static const char *const names[] = {"key", "payload"};
    static const gdrt_type_t types[] = {GDRT_INT64, GDRT_INT64};
    return GDRT_BATCH(.n_columns = 2, .names = names, .types = types);
}

static gdrt_status_t return_chunk(gdrt_task_t *task, fill_fn *fill)
{
    const chunk_args_t *args = gdrt_task_args(task);
    const uint64_t rows = args->shape.chunk_rows, bytes = 2 * rows * sizeof(uint64_t);
    uint64_t *values = malloc(bytes);
    if (!values)
        return gdrt_task_fail(task, "no memory for a chunk of %s; lower --chunk-size",
                              size_text(bytes).text);
    fill(&args->shape, args->chunk, values, values + rows);
    const void *const columns[] = {values, values + rows};
    gdrt_batch_t batch = input_schema();
    batch.n_rows = rows;
    batch.data = columns;
    const gdrt_status_t status = gdrt_task_return_batch(task, 0, &batch);
    free(values);
    return status;
}

static gdrt_status_t make_build_chunk(gdrt_task_t *task)
{
    return return_chunk(task, merge_fill_build);
}

static gdrt_status_t make_other_chunk(gdrt_task_t *task)
{
    return return_chunk(task, merge_fill_other);
}

static gdrt_status_t expect_chunk(gdrt_task_t *task)
{
    const chunk_args_t *args = gdrt_task_args(task);
    const digest_t digest = merge_expected_digest(&args->shape, args->chunk);
    return gdrt_task_return(task, &digest, sizeof digest);
}

static gdrt_status_t digest_partition(gdrt_task_t *task)
{
    gdrt_batch_t rows = {.struct_size = sizeof rows};
    const gdrt_status_t status = gdrt_task_input_batch(task, 0, GDRT_MEMORY_HOST, &rows);
    if (status != GDRT_OK)
        return status;
    if (rows.n_columns != 3 || rows.types[0] != GDRT_INT64 || rows.types[1] != GDRT_INT64 ||
        rows.types[2] != GDRT_INT64)
        return gdrt_task_fail(task, "the result's columns are not an int64 key and two payloads");
    const digest_t digest = digest_of_rows(rows.n_rows, rows.data[0], rows.data[1], rows.data[2]);
    return gdrt_task_return(task, &digest, sizeof digest);
}

void merge_register_tasks(void)
{
    gdrt_register("merge.build", make_build_chunk);
    gdrt_register("merge.other", make_other_chunk);
    gdrt_register("merge.expect", expect_chunk);
    gdrt_register("merge.digest", digest_partition);
}

static bool submit_per_chunk(gdrt_t *rt, const char *kind, const merge_shape_t *shape,
                             uint64_t n_chunks, futures_t *futures)
{
    if (!futures_reserve(futures, (uint32_t)n_chunks))
        return false;
    for (uint32_t i = 0; i < futures->count; i++) {
        const chunk_args_t args = {*shape, i};
        futures_submit(futures, i, rt,
                       GDRT_TASK_DESC(.kind = kind, .args = &args, .args_size = sizeof args));
    }
    return true;
}

static bool make_table(gdrt_t *rt, const char *kind, const merge_shape_t *shape, uint64_t n_chunks,
                       gdrt_table_t **table)
{
    futures_t chunks;
    if (!submit_per_chunk(rt, kind, shape, n_chunks, &chunks))
        return false;
    const gdrt_batch_t schema = input_schema();
    *table = gdrt_table_from_futures(rt, &schema, chunks.at, chunks.count);
    futures_release(&chunks);
    return console_check(gdrt_table_wait(*table, GDRT_FOREVER), "generating the tables");
}

bool merge_make_build(gdrt_t *rt, const merge_shape_t *shape, gdrt_table_t **table)
{
    return make_table(rt, "merge.build", shape, shape->build_chunks, table);
}

bool merge_make_other(gdrt_t *rt, const merge_shape_t *shape, gdrt_table_t **table)
{
    return make_table(rt, "merge.other", shape, shape->other_chunks, table);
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

bool merge_digest_shape(gdrt_t *rt, const merge_shape_t *shape, digest_t *digest)
{
    futures_t parts;
    return submit_per_chunk(rt, "merge.expect", shape, shape->other_chunks, &parts) &&
           sum_digests(&parts, "working out the expected result", digest);
}

bool merge_digest_result(gdrt_t *rt, const gdrt_table_t *result, digest_t *digest)
{
    futures_t parts;
    if (!futures_reserve(&parts, gdrt_table_partition_count(result)))
        return false;
    for (uint32_t i = 0; i < parts.count; i++) {
        gdrt_future_t *partition = gdrt_table_partition(result, i);
        futures_submit(&parts, i, rt,
                       GDRT_TASK_DESC(.kind = "merge.digest", .inputs = &partition, .n_inputs = 1));
        gdrt_release(partition);
    }
    return sum_digests(&parts, "checking the result", digest);
}
