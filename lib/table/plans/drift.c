#include "table/plans/drift.h"

static bool has_drifting_key(const gdrt_table_t *table, const keys_t *keys)
{
    for (uint32_t i = 0; i < keys->count; i++)
        if (drift_has(&table->drift, keys->columns[i]))
            return true;
    return false;
}

/* The digest is small, so the scheduler keeps it, and it is never made again. */
static bool guard_partition(plan_t *guard, gdrt_future_t *partition, gdrt_future_t **checked)
{
    gdrt_future_t *inputs[] = {partition, NULL};
    const bool ok = plan_task(guard, KIND_TABLE_DIGEST, inputs, 1, &inputs[1]) &&
                    plan_task(guard, KIND_TABLE_VERIFY, inputs, 2, checked);
    gdrt_release(inputs[1]);
    return ok;
}

bool drift_guard(plan_t *plan, size_t side, const gdrt_table_t **table)
{
    const gdrt_table_t *given = *table;
    if (!has_drifting_key(given, &plan->operation.terms.operands[side].keys))
        return true;
    gdrt_table_t *checked = plan->guarded[side] = table_copy(given, &plan->fault);
    if (!checked)
        return false;
    checked->drift = (drift_t){0};
    *table = checked;
    plan_t guard = {.rt = plan->rt,
                    .operation = {.schemas = {given->schema}, .result = given->schema}};
    bool ok = true;
    for (uint32_t i = 0; ok && i < given->n_partitions; i++) {
        gdrt_release(checked->partitions[i]);
        checked->partitions[i] = NULL;
        ok = guard_partition(&guard, given->partitions[i], &checked->partitions[i]);
    }
    if (!ok)
        plan->fault = guard.fault;
    writer_free(&guard.args);
    return ok;
}

static bool item_drifts(const gdrt_table_t *table, item_t item)
{
    if (item.op == GDRT_COUNT)
        return false;
    return drift_has(&table->drift, item.column) ||
           ((item.op == GDRT_SUM || item.op == GDRT_MEAN) &&
            table->schema->types[item.column].kind == VALUE_FLOAT);
}

void drift_through_items(const plan_t *plan, const gdrt_table_t *table)
{
    const terms_t *terms = &plan->operation.terms;
    for (uint32_t i = 0; plan->rt->client->config.survives && i < terms->n_items; i++)
        if (item_drifts(table, plan->operation.items[i]))
            drift_add(&plan->result->drift, terms->operands[LEFT].keys.count + i);
}

void drift_through_join(const plan_t *plan, const gdrt_table_t *const tables[SIDES])
{
    gdrt_table_t *result = plan->result;
    result->drift = tables[LEFT]->drift;
    uint32_t column = tables[LEFT]->schema->n_columns;
    for (uint32_t i = 0; column < result->schema->n_columns; i++) {
        if (keys_find(&plan->operation.terms.operands[RIGHT].keys, i, NULL))
            continue;
        if (drift_has(&tables[RIGHT]->drift, i))
            drift_add(&result->drift, column);
        column++;
    }
}
