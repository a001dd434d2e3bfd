/* Making tables from a user's data, and reading them back. */
#include "table/table.h"

#include "base/clock.h"
#include "table/batch.h"
#include "table/frame.h"
#include "table/operators.h"

#include <gdrt/runtime.h>

/* Stands in for a failed table that there is no memory for. */
static gdrt_table_t no_memory = {.n_partitions = 1};

gdrt_table_t *table_new(gdrt_t *rt, schema_t *schema, uint32_t n_partitions, fault_t *fault)
{
    gdrt_table_t *table = NULL;
    if (!n_partitions)
        n_partitions = gdrt_worker_count(rt);
    if (schema && n_partitions > WIRE_MAX_FAN)
        FAIL(fault, GDRT_ERR_INVALID, "a table has at most %d partitions, not %u", WIRE_MAX_FAN,
             n_partitions);
    else if (schema && client_check(rt, fault) &&
             !(table = calloc(1, sizeof *table + n_partitions * sizeof(gdrt_future_t *))))
        FAIL_NO_HEAP(fault);
    if (table)
        *table = (gdrt_table_t){rt, schema, n_partitions, (gdrt_future_t **)(table + 1)};
    else
        free(schema);
    return table;
}

gdrt_table_t *table_or_failure(bool ok, gdrt_table_t *table, const char *call, fault_t *fault)
{
    if (ok)
        return table;
    gdrt_table_release(table);
    fault_prefix(fault, "%s", call);
    fault_publish(fault);
    table = malloc(sizeof *table + sizeof(gdrt_future_t *));
    if (!table)
        return &no_memory;
    *table = (gdrt_table_t){.n_partitions = 1, .partitions = (gdrt_future_t **)(table + 1)};
    table->partitions[0] = future_failed(fault);
    return table;
}

void gdrt_table_release(gdrt_table_t *table)
{
    if (!table || table == &no_memory)
        return;
    for (uint32_t i = 0; i < table->n_partitions; i++)
        gdrt_release(table->partitions[i]);
    free(table->schema);
    free(table);
}

bool table_check(const gdrt_table_t *table, fault_t *fault)
{
    if (!table)
        return FAIL(fault, GDRT_ERR_INVALID, "the table is NULL");
    if (table == &no_memory)
        return FAIL_NO_HEAP(fault);
    if (!table->schema)
        return FAIL(fault, table->partitions[0]->status, "%s", table->partitions[0]->error);
    return client_check(table->rt, fault);
}

static bool upload(gdrt_table_t *table, uint32_t partition, const gdrt_batch_t *batch,
                   fault_t *fault)
{
    const schema_t *schema = table->schema;
    const uint64_t share = batch->n_rows / table->n_partitions;
    const uint64_t larger = batch->n_rows % table->n_partitions; /* the first few get one more */
    const uint64_t first = partition * share + min_u64(partition, larger);
    const uint64_t rows = share + (partition < larger);
    frame_t frame;
    object_t *object =
        frame_new(table->rt->client->config.store, schema, rows, 0, false, &frame, fault);
    if (!object)
        return false;
    for (uint32_t i = 0; rows && i < schema->n_columns; i++)
        memcpy((char *)object->data + frame_offset(schema, rows, i),
               (const char *)batch->data[i] + first * schema->widths[i], rows * schema->widths[i]);
    table->partitions[partition] = client_send(table->rt, object, KIND_TABLE_UPLOAD,
                                               partition % gdrt_worker_count(table->rt), fault);
    object_release(object);
    return table->partitions[partition];
}

static bool upload_all(gdrt_table_t *table, const gdrt_batch_t *batch, fault_t *fault)
{
    if (!client_borrow(table->rt, fault))
        return false;
    bool ok = true;
    for (uint32_t i = 0; ok && i < table->n_partitions; i++)
        ok = upload(table, i, batch, fault);
    client_return(table->rt);
    return ok;
}

gdrt_table_t *gdrt_table_from_batch(gdrt_t *rt, const gdrt_batch_t *given, uint32_t n_partitions)
{
    fault_t fault;
    gdrt_batch_t batch;
    gdrt_table_t *table = table_new(rt, batch_import(&batch, given, &fault), n_partitions, &fault);
    bool ok = table && batch_check_data(&batch, &fault);
    if (ok && batch.memory != GDRT_MEMORY_HOST)
        ok = FAIL(&fault, GDRT_ERR_INVALID,
                  "the driver's columns must be in host memory; a task can give device columns to "
                  "gdrt_task_return_batch");
    return table_or_failure(ok && upload_all(table, &batch, &fault), table, "gdrt_table_from_batch",
                            &fault);
}

gdrt_table_t *gdrt_table_from_futures(gdrt_t *rt, const gdrt_batch_t *schema,
                                      gdrt_future_t *const *partitions, uint32_t n_partitions)
{
    fault_t fault;
    gdrt_batch_t batch;
    gdrt_table_t *table = table_new(rt, batch_import(&batch, schema, &fault), n_partitions, &fault);
    bool ok = table && (n_partitions || FAIL(&fault, GDRT_ERR_INVALID, "there is no partition"));
    for (uint32_t i = 0; ok && i < n_partitions; i++) {
        if (partitions && partitions[i])
            table->partitions[i] = future_hold(partitions[i]);
        else
            ok = FAIL(&fault, GDRT_ERR_INVALID, "partition %u is NULL", i);
    }
    return table_or_failure(ok, table, "gdrt_table_from_futures", &fault);
}

static bool wait_for_partition(const gdrt_table_t *table, uint32_t index, uint64_t deadline,
                               uint64_t *rows, fault_t *fault)
{
    if (!future_wait(table->partitions[index], deadline, fault))
        return false;
    const wire_object_t *value = table->partitions[index]->value;
    frame_t frame;
    if (!frame_read(wire_object_meta(value), value->meta_size, value->size, table->schema, &frame,
                    fault)) {
        fault_prefix(fault, "partition %u", index);
        return false;
    }
    *rows = frame.rows;
    return true;
}

static bool count_rows(const gdrt_table_t *table, uint64_t deadline, uint64_t *total,
                       fault_t *fault)
{
    if (!table_check(table, fault))
        return false;
    *total = 0;
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        uint64_t rows;
        if (!wait_for_partition(table, i, deadline, &rows, fault))
            return false;
        *total += rows;
    }
    return true;
}

gdrt_status_t gdrt_table_wait(const gdrt_table_t *table, double timeout_seconds)
{
    fault_t fault;
    uint64_t rows;
    return count_rows(table, clock_deadline(timeout_seconds), &rows, &fault)
               ? GDRT_OK
               : fault_publish(&fault);
}

gdrt_status_t gdrt_table_describe(const gdrt_table_t *table, gdrt_batch_t *batch)
{
    fault_t fault;
    uint64_t rows;
    if (!count_rows(table, NEVER, &rows, &fault))
        return fault_publish(&fault);
    return batch_export(table->schema, rows, GDRT_MEMORY_HOST, NULL, batch, &fault)
               ? GDRT_OK
               : fault_publish_from("gdrt_table_describe", &fault);
}

static bool read_column(const gdrt_table_t *table, uint32_t column, char *out, fault_t *fault)
{
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        uint64_t rows;
        if (!wait_for_partition(table, i, NEVER, &rows, fault))
            return false;
        const uint64_t size = rows * table->schema->widths[column];
        if (!future_read(table->partitions[i], frame_offset(table->schema, rows, column), size, out,
                         fault))
            return false;
        out += size;
    }
    return true;
}

gdrt_status_t gdrt_table_read(const gdrt_table_t *table, const char *name, void *out, size_t size)
{
    fault_t fault;
    uint64_t rows;
    uint32_t column;
    if (!count_rows(table, NEVER, &rows, &fault))
        return fault_publish(&fault);
    if (!schema_find(table->schema, "the table", name, &column, &fault))
        return fault_publish_from("gdrt_table_read", &fault);
    const size_t needed = rows * table->schema->widths[column];
    if (size != needed)
        return fault_report(GDRT_ERR_INVALID,
                            "gdrt_table_read: column '%s' has %zu bytes (%zu rows of %s), but the "
                            "buffer has %zu",
                            name, needed, (size_t)rows, type_name(table->schema->types[column]),
                            size);
    if (!out && size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_table_read: the buffer is NULL");
    return !size || read_column(table, column, out, &fault) ? GDRT_OK : fault_publish(&fault);
}

uint32_t gdrt_table_partition_count(const gdrt_table_t *table)
{
    return table ? table->n_partitions : 0;
}

gdrt_future_t *gdrt_table_partition(const gdrt_table_t *table, uint32_t index)
{
    fault_t fault;
    if (table_check(table, &fault)) {
        if (index < table->n_partitions)
            return future_hold(table->partitions[index]);
        FAIL(&fault, GDRT_ERR_INVALID, "gdrt_table_partition: there is no partition %u of %u",
             index, table->n_partitions);
    }
    fault_publish(&fault);
    return future_failed(&fault);
}
