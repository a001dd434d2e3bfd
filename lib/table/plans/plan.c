#include "table/plans/plan.h"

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

bool plan_result(plan_t *plan, schema_t *schema, uint32_t n_partitions, const char *description)
{
    if (!(plan->result = table_new(plan->rt, schema, n_partitions, &plan->fault)))
        return false;
    plan->result->plan = description;
    plan->operation.result = plan->result->schema;
    return true;
}

gdrt_table_t *plan_finish(plan_t *plan, bool ok, const char *call)
{
    writer_free(&plan->args);
    for (size_t side = 0; side < SIDES; side++)
        gdrt_table_release(plan->guarded[side]);
    return table_or_failure(ok, plan->result, call, &plan->fault);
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
    for (uint32_t i = 0; i < count; i++)
        gdrt_release(answers[i]);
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
