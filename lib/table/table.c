/* The life of a table's handle, and making one of futures. */
#include "table/table.h"

#include "base/clock.h"
#include "base/text.h"
#include "client/resume.h"
#include "table/batch.h"
#include "table/saved.h"

#define FAILED_PLAN "failed"

/* Stands in for a failed table that there is no memory for. */
static gdrt_table_t no_memory = {.plan = FAILED_PLAN, .n_partitions = 1};

gdrt_table_t *table_allocate(uint32_t n_partitions)
{
    gdrt_table_t *table = calloc(1, sizeof *table + 2 * sizeof(void *) * n_partitions);
    if (!table)
        return NULL;
    table->plan = FAILED_PLAN;
    table->n_partitions = n_partitions;
    table->partitions = (gdrt_future_t **)(table + 1);
    table->views = (lease_t * _Atomic *)(table->partitions + n_partitions);
    return table;
}

gdrt_table_t *table_new(gdrt_t *rt, schema_t *schema, uint32_t n_partitions, fault_t *fault)
{
    gdrt_table_t *table = NULL;
    if (!n_partitions)
        n_partitions = client_width(rt);
    if (schema && n_partitions > WIRE_MAX_FAN)
        FAIL(fault, GDRT_ERR_INVALID, "a table has at most %d partitions, not %u", WIRE_MAX_FAN,
             n_partitions);
    else if (schema && client_check(rt, fault) && !(table = table_allocate(n_partitions)))
        FAIL_NO_HEAP(fault);
    if (!table) {
        free(schema);
        return NULL;
    }
    table->rt = rt;
    table->schema = schema;
    return table;
}

gdrt_table_t *table_copy(const gdrt_table_t *table, fault_t *fault)
{
    gdrt_table_t *copy =
        table_new(table->rt, schema_copy(table->schema, fault), table->n_partitions, fault);
    if (!copy)
        return NULL;
    copy->plan = table->plan;
    copy->partitioning = table->partitioning;
    copy->drift = table->drift;
    for (uint32_t i = 0; i < table->n_partitions; i++)
        copy->partitions[i] = future_hold(table->partitions[i]);
    return copy;
}

gdrt_table_t *table_or_failure(bool ok, gdrt_table_t *table, const char *call, fault_t *fault)
{
    if (ok)
        return table;
    gdrt_table_release(table);
    fault_prefix(fault, "%s", call);
    fault_publish(fault);
    if (!(table = table_allocate(1)))
        return &no_memory;
    table->partitions[0] = future_failed(fault);
    return table;
}

void gdrt_table_release(gdrt_table_t *table)
{
    if (!table || table == &no_memory)
        return;
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        gdrt_release(table->partitions[i]);
        lease_t *view = table->views[i];
        if (view)
            view->ended(view);
    }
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

bool table_check_partition(const gdrt_table_t *table, uint32_t index, fault_t *fault)
{
    return table_check(table, fault) &&
           (index < table->n_partitions ||
            FAIL(fault, GDRT_ERR_INVALID, "there is no partition %u of %u", index,
                 table->n_partitions));
}

bool table_await_rows(const gdrt_table_t *table, uint32_t index, uint64_t deadline, uint64_t *rows,
                      fault_t *fault)
{
    if (!future_wait(table->partitions[index], deadline, fault))
        return false;
    frame_walk_t walk = frame_walk_of(table->schema, table->partitions[index]->value);
    for (*rows = 0; frame_next(&walk, fault);) {
        *rows += walk.frame.rows;
        if (!walk.rest.left)
            return true;
    }
    fault_prefix(fault, "partition %u", index);
    return false;
}

void table_explain_too_large(const gdrt_table_t *table, uint32_t index, fault_t *fault)
{
    if (fault->status == GDRT_ERR_MEMORY)
        fault_prefix(fault,
                     "partition %u does not fit as one batch of %s, so read the table with "
                     "gdrt_table_to_arrow_stream, or make more partitions",
                     index, size_text(table->partitions[index]->value->size).text);
}

uint32_t table_known_size(const gdrt_table_t *table, uint64_t *size, gdrt_future_t **pending)
{
    loop_t *loop = table->rt->client->config.loop;
    uint32_t n_pending = 0;
    *size = 0;
    loop_lock(loop);
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        const wire_object_t *value = table->partitions[i]->value;
        *size += value ? value->size : 0;
        if (!value && pending)
            pending[n_pending] = table->partitions[i];
        n_pending += !value;
    }
    loop_unlock(loop);
    return n_pending;
}

static bool check_futures(gdrt_future_t *const *partitions, uint32_t count, fault_t *fault)
{
    for (uint32_t i = 0; i < count; i++)
        if (!partitions || !partitions[i])
            return FAIL(fault, GDRT_ERR_INVALID, "partition %u is NULL", i);
    return count || FAIL(fault, GDRT_ERR_INVALID, "there is no partition");
}

static schema_t *await_schema(gdrt_future_t *first, fault_t *fault)
{
    if (!future_wait(first, NEVER, fault))
        return NULL;
    schema_t *schema = frame_schema(wire_object_meta(first->value), first->value->meta_size, fault);
    if (!schema)
        fault_prefix(fault, "partition 0");
    return schema;
}

gdrt_table_t *table_of_futures(gdrt_t *rt, schema_t *schema, gdrt_future_t *const *partitions,
                               uint32_t n_partitions, fault_t *fault)
{
    gdrt_table_t *table =
        table_new(rt, schema ? schema : await_schema(partitions[0], fault), n_partitions, fault);
    if (!table)
        return NULL;
    table->plan = "made by the application's tasks";
    for (uint32_t i = 0; i < n_partitions; i++) {
        table->partitions[i] = future_hold(partitions[i]);
        if (partitions[i]->may_drift)
            drift_add_all(&table->drift);
    }
    if (resume_is_on(rt))
        table->key = table->cut = table_key_of_partitions(partitions, n_partitions);
    return table;
}

gdrt_table_t *gdrt_table_from_futures(gdrt_t *rt, const gdrt_batch_t *given,
                                      gdrt_future_t *const *partitions, uint32_t n_partitions)
{
    fault_t fault;
    schema_t *schema = NULL;
    gdrt_table_t *table = NULL;
    const bool ok = request_check_count(n_partitions, "n_partitions", &fault) &&
                    check_futures(partitions, n_partitions, &fault) &&
                    (!given || (schema = batch_schema(given, &fault))) &&
                    (table = table_of_futures(rt, schema, partitions, n_partitions, &fault));
    return table_or_failure(ok, table, __func__, &fault);
}

const char *gdrt_table_plan(const gdrt_table_t *table)
{
    return table ? table->plan : FAILED_PLAN;
}

uint32_t gdrt_table_partition_count(const gdrt_table_t *table)
{
    return table ? table->n_partitions : 0;
}

gdrt_future_t *gdrt_table_partition(const gdrt_table_t *table, uint32_t index)
{
    fault_t fault;
    if (!table_check_partition(table, index, &fault)) {
        fault_publish_from(__func__, &fault);
        return future_failed(&fault);
    }
    if (drift_has_any(&table->drift))
        table->partitions[index]->may_drift = true;
    return future_hold(table->partitions[index]);
}
