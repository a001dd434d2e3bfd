#include "table/plans/plan.h"

#include "client/resume.h"
#include "table/saved.h"

bool plan_begin(plan_t *plan, const gdrt_table_t *table)
{
    *plan = (plan_t){0};
    if (!table_check(table, &plan->fault))
        return false;
    plan->rt = table->rt;
    plan->operation.schemas[LEFT] = table->schema;
    plan->operation.terms.n_left = table->n_partitions;
    return true;
}

bool plan_ask(plan_t *plan, const asked_t *asked)
{
    if (resume_is_on(plan->rt)) {
        plan->saves = asked->flags & GDRT_SAVE;
        plan->key = key_add_key(key_begin(asked->operation), asked->left->key);
        if (asked->right)
            plan->key = key_add_key(plan->key, asked->right->key);
        plan->key = key_add_number(key_add_number(plan->key, asked->n_partitions), asked->choice);
    }
    return request_check_flags(asked->flags, &plan->fault);
}

/* Only what the caller has chosen, and none of what the planner has. */
ledger_key_t plan_add_terms(const plan_t *plan, ledger_key_t key, const schema_t *result)
{
    const terms_t *terms = &plan->operation.terms;
    for (size_t side = 0; side < SIDES; side++) {
        const keys_t *keys = &terms->operands[side].keys;
        key = key_add_bytes(key, keys->columns, keys->count * sizeof *keys->columns);
    }
    key = key_add_number(key, terms->join_type);
    key = key_add_bytes(key, terms->orders, terms->operands[LEFT].keys.count * sizeof(uint32_t));
    key = key_add_bytes(key, plan->operation.items, terms->n_items * sizeof(item_t));
    return key_add_bytes(key, result->encoded, result->encoded_size);
}

static bool restore(plan_t *plan, schema_t *schema)
{
    gdrt_table_t *table = table_restore(plan->rt, plan->key);
    if (!table || !table_fits_schema(table, schema)) {
        gdrt_table_release(table);
        return false;
    }
    table->schema = schema;
    plan->result = table;
    return plan->is_restored = true;
}

bool plan_result(plan_t *plan, schema_t *schema, uint32_t n_partitions, const char *description)
{
    if (schema && key_exists(plan->key)) {
        plan->key = plan_add_terms(plan, plan->key, schema);
        if (plan->saves && restore(plan, schema))
            return false;
    }
    if (!(plan->result = table_new(plan->rt, schema, n_partitions, &plan->fault)))
        return false;
    plan->result->plan = description;
    plan->result->key = plan->result->cut = plan->key;
    plan->operation.result = plan->result->schema;
    return true;
}

gdrt_table_t *plan_finish(plan_t *plan, bool ok, const char *call)
{
    writer_free(&plan->args);
    for (size_t side = 0; side < SIDES; side++)
        gdrt_table_release(plan->guarded[side]);
    if (ok && plan->saves)
        table_save(plan->result);
    return table_or_failure(ok || plan->is_restored, plan->result, call, &plan->fault);
}

static bool encode(plan_t *plan)
{
    plan->args.size = 0;
    return operation_write(&plan->args, &plan->operation, &plan->fault);
}

bool plan_task(plan_t *plan, const char *kind, gdrt_future_t *const *inputs, uint32_t n_inputs,
               gdrt_future_t **output)
{
    return encode(plan) && client_submit(plan->rt,
                                         &GDRT_TASK_DESC(.kind = kind, .args = plan->args.data,
                                                         .args_size = plan->args.size,
                                                         .inputs = inputs, .n_inputs = n_inputs),
                                         output, &plan->fault);
}

bool plan_each(plan_t *plan, const char *kind, gdrt_future_t *const *inputs, uint32_t count,
               gdrt_future_t **outputs)
{
    if (!encode(plan))
        return false;
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = kind, .args = plan->args.data, .args_size = plan->args.size);
    const gdrt_status_t status = gdrt_map_futures(plan->rt, &desc, inputs, count, outputs);
    return status == GDRT_OK || FAIL(&plan->fault, status, "%s", gdrt_last_error());
}

bool plan_survey(plan_t *plan, const char *each, const char *conclusion,
                 gdrt_future_t *const *inputs, uint32_t count, gdrt_future_t **output)
{
    gdrt_future_t **answers = array_new(count, sizeof(gdrt_future_t *));
    if (!answers)
        return FAIL_NO_HEAP(&plan->fault);
    const bool ok = plan_each(plan, each, inputs, count, answers) &&
                    plan_task(plan, conclusion, answers, count, output);
    gdrt_release_all(answers, count);
    free(answers);
    return ok;
}

bool plan_shuffle(plan_t *plan, gdrt_shuffle_desc_t desc)
{
    desc.n_partitions = plan->operation.terms.n_partitions = plan->result->n_partitions;
    if (!encode(plan))
        return false;
    desc.args = plan->args.data;
    desc.args_size = plan->args.size;
    return client_shuffle(plan->rt, &desc, plan->result->partitions, &plan->fault);
}

uint32_t plan_partitions(const plan_t *plan, uint32_t wanted)
{
    return wanted ? wanted : client_width(plan->rt);
}

partitioning_t partitioning_renumber(const partitioning_t *given, const uint32_t *old_columns,
                                     uint32_t n_columns)
{
    partitioning_t renumbered = *given;
    for (uint32_t i = 0; i < given->keys.count; i++) {
        uint32_t column = 0;
        while (column < n_columns && old_columns[column] != given->keys.columns[i])
            column++;
        if (column == n_columns)
            return (partitioning_t){0};
        renumbered.keys.columns[i] = column;
    }
    return renumbered;
}
