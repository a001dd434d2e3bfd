/* Running the application's task on each partition. */
#include "client/resume.h"
#include "table/batch.h"
#include "table/saved.h"

static bool import_task(gdrt_task_desc_t *desc, const gdrt_task_desc_t *given, fault_t *fault)
{
    return request_import(desc, given, fault) && request_check_flags(desc->flags, fault) &&
           (desc->n_outputs <= 1 ||
            FAIL(fault, GDRT_ERR_INVALID,
                 "the task has %u outputs, and must have 1; gdrt_map_futures allows more",
                 desc->n_outputs));
}

/* This takes over the schema, as do the next two. */
static gdrt_table_t *submit(const gdrt_table_t *table, const gdrt_task_desc_t *desc,
                            schema_t *schema, fault_t *fault)
{
    const uint32_t count = table->n_partitions;
    gdrt_future_t **outputs = array_new(count, sizeof(gdrt_future_t *));
    if (!outputs) {
        FAIL_NO_HEAP(fault);
        free(schema);
        return NULL;
    }
    /* A call that cannot be made gives failed futures. */
    gdrt_map_futures(table->rt, desc, table->partitions, count, outputs);
    gdrt_table_t *result = table_of_futures(table->rt, schema, outputs, count, fault);
    if (result && drift_has_any(&table->drift))
        drift_add_all(&result->drift);
    gdrt_release_all(outputs, count);
    free(outputs);
    return result;
}

/* Takes over `saved` too. */
static gdrt_table_t *with_schema(gdrt_table_t *saved, schema_t *schema, fault_t *fault)
{
    gdrt_table_t *result =
        table_of_futures(saved->rt, schema, saved->partitions, saved->n_partitions, fault);
    if (result) {
        result->plan = saved->plan;
        result->key = saved->key;
    }
    gdrt_table_release(saved);
    return result;
}

/* Where the partitions have keys, each task is saved and found on its own as well, so a map that
 * was cut short goes on from there. Otherwise the result counts only as a whole. */
static gdrt_table_t *submit_with_keys(const gdrt_table_t *table, gdrt_task_desc_t desc,
                                      schema_t *schema, fault_t *fault)
{
    ledger_key_t key =
        key_add_key(key_add_key(key_begin("map"), task_desc_key(table->rt, &desc)), table->cut);
    /* Unless it is saved, a rerun makes it anew, and its tasks may go by their partitions. */
    if (!(desc.flags & GDRT_SAVE))
        key = key_add_bytes(key, &table->n_partitions, sizeof table->n_partitions);
    const bool saves = desc.flags & GDRT_SAVE && key_exists(key);
    gdrt_table_t *result = saves ? table_restore(table->rt, key) : NULL;
    if (result)
        return with_schema(result, schema, fault);
    if (saves && !key_exists(table_key_of_partitions(table->partitions, table->n_partitions)))
        desc.flags = 0;
    if (!(result = submit(table, &desc, schema, fault)))
        return NULL;
    result->key = result->cut = key;
    if (saves)
        table_save(result);
    return result;
}

gdrt_table_t *gdrt_table_map(const gdrt_table_t *table, const gdrt_task_desc_t *given_task,
                             const gdrt_batch_t *given_schema)
{
    fault_t fault;
    gdrt_task_desc_t desc;
    schema_t *schema = NULL;
    if (!table_check(table, &fault) || !import_task(&desc, given_task, &fault) ||
        (given_schema && !(schema = batch_schema(given_schema, &fault))))
        return table_or_failure(false, NULL, __func__, &fault);
    gdrt_table_t *result = resume_is_on(table->rt) ? submit_with_keys(table, desc, schema, &fault)
                                                   : submit(table, &desc, schema, &fault);
    return table_or_failure(result, result, __func__, &fault);
}
