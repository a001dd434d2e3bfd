/* Planning a repartition, by hash or by range, and a sort, which is the latter and then some. */
#include "base/struct_size.h"
#include "client/own_kinds.h"
#include "table/plans/drift.h"

static bool find_keys(plan_t *plan, const gdrt_table_t *table, const char *const *names)
{
    operand_t *operand = &plan->operation.terms.operands[LEFT];
    const bool ok =
        schema_find_keys(table->schema, "the table", names, &operand->keys, &plan->fault);
    operand->hashed = operand->keys;
    return ok;
}

/* With one partition, no key decides where a row goes. */
static bool plan_same_columns(plan_t *plan, const gdrt_table_t **table, uint32_t n_partitions,
                              const char *description)
{
    if (!plan_result(plan, schema_copy((*table)->schema, &plan->fault), n_partitions,
                     description) ||
        (plan->result->n_partitions > 1 && !drift_guard(plan, LEFT, table)))
        return false;
    plan->result->drift = (*table)->drift;
    return true;
}

/* What is saved needs futures of its own, which it gets without a copy. */
static bool plan_as_it_is(plan_t *plan, const gdrt_table_t *table)
{
    if (!plan_result(plan, schema_copy(table->schema, &plan->fault), table->n_partitions,
                     "repartition, with no shuffle"))
        return false;
    gdrt_table_t *result = plan->result;
    result->partitioning = table->partitioning;
    result->drift = table->drift;
    if (plan->saves)
        return plan_each(plan, KIND_KEEP, table->partitions, table->n_partitions,
                         result->partitions);
    result->cut = key_add_key(result->key, table->cut);
    for (uint32_t i = 0; i < table->n_partitions; i++)
        result->partitions[i] = future_hold(table->partitions[i]);
    return true;
}

static bool plan_by_hash(plan_t *plan, const gdrt_table_t *table, uint32_t n_partitions)
{
    const partitioning_t wanted = {plan->operation.terms.operands[LEFT].keys, true};
    if (table->partitioning.by_hash && keys_are_same(&table->partitioning.keys, &wanted.keys) &&
        table->n_partitions == n_partitions)
        return plan_as_it_is(plan, table);
    if (!plan_same_columns(plan, &table, n_partitions, "repartition, by a hash shuffle"))
        return false;
    plan->result->partitioning = wanted;
    return plan_shuffle(
        plan, GDRT_SHUFFLE_DESC(.split = KIND_TABLE_SPLIT, .combine = KIND_TABLE_CONCAT,
                                .inputs = table->partitions, .n_inputs = table->n_partitions));
}

static bool find_ordered_keys(plan_t *plan, const gdrt_table_t *table, const char *const *names)
{
    const keys_t *keys = &plan->operation.terms.operands[LEFT].keys;
    bool ok = find_keys(plan, table, names);
    for (uint32_t i = 0; ok && i < keys->count; i++)
        ok = schema_check_ordered(table->schema, keys->columns[i], &plan->fault);
    return ok;
}

/* With one range there is nothing to cut, and one task takes the partitions as they are. */
static bool plan_by_range(plan_t *plan, const gdrt_table_t *table, const char *combine)
{
    gdrt_future_t *const *inputs = table->partitions;
    if (plan->result->n_partitions == 1)
        return plan_task(plan, combine, inputs, table->n_partitions, plan->result->partitions);
    plan->operation.terms.n_partitions = plan->result->n_partitions;
    gdrt_future_t *splitters = NULL;
    const bool ok =
        plan_survey(plan, KIND_TABLE_SAMPLE, KIND_TABLE_RANGES, inputs, table->n_partitions,
                    &splitters) &&
        plan_shuffle(plan, GDRT_SHUFFLE_DESC(.split = KIND_TABLE_CUT, .combine = combine,
                                             .inputs = inputs, .n_inputs = table->n_partitions,
                                             .shared = splitters));
    gdrt_release(splitters);
    return ok;
}

static bool plan_repartition(plan_t *plan, const gdrt_table_t *table,
                             const gdrt_repartition_desc_t *desc)
{
    const asked_t asked = {"repartition",       table,      NULL, desc->n_partitions,
                           desc->by_range != 0, desc->flags};
    if (!plan_ask(plan, &asked))
        return false;
    if (!desc->by_range)
        return find_keys(plan, table, desc->keys) &&
               plan_by_hash(plan, table, plan_partitions(plan, desc->n_partitions));
    if (!find_ordered_keys(plan, table, desc->keys) ||
        !plan_same_columns(plan, &table, desc->n_partitions, "repartition, by a range shuffle"))
        return false;
    plan->result->partitioning.keys = plan->operation.terms.operands[LEFT].keys;
    return plan_by_range(plan, table, KIND_TABLE_CONCAT);
}

gdrt_table_t *gdrt_table_repartition(const gdrt_table_t *table,
                                     const gdrt_repartition_desc_t *given)
{
    plan_t plan;
    gdrt_repartition_desc_t desc;
    const bool ok =
        plan_begin(&plan, table) &&
        struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_repartition_desc_t, flags),
                      "gdrt_repartition_desc_t", &plan.fault) &&
        plan_repartition(&plan, table, &desc);
    return plan_finish(&plan, ok, __func__);
}

static bool take_orders(plan_t *plan, const gdrt_sort_desc_t *desc)
{
    terms_t *terms = &plan->operation.terms;
    terms->may_part_ties = true;
    for (uint32_t i = 0; desc->orders && i < terms->operands[LEFT].keys.count; i++)
        if ((terms->orders[i] = desc->orders[i]) > (GDRT_DESCENDING | GDRT_NULLS_FIRST))
            return FAIL(&plan->fault, GDRT_ERR_INVALID,
                        "the order of key '%s' is %u; it may have only GDRT_DESCENDING and "
                        "GDRT_NULLS_FIRST",
                        desc->keys[i], desc->orders[i]);
    return true;
}

gdrt_table_t *gdrt_table_sort(const gdrt_table_t *table, const gdrt_sort_desc_t *given)
{
    plan_t plan;
    gdrt_sort_desc_t desc;
    const bool ok =
        plan_begin(&plan, table) &&
        struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_sort_desc_t, flags),
                      "gdrt_sort_desc_t", &plan.fault) &&
        plan_ask(&plan, &(asked_t){"sort", table, NULL, desc.n_partitions, .flags = desc.flags}) &&
        find_ordered_keys(&plan, table, desc.keys) && take_orders(&plan, &desc) &&
        plan_same_columns(&plan, &table, desc.n_partitions, "sort, by a range shuffle") &&
        plan_by_range(&plan, table, KIND_TABLE_SORT);
    return plan_finish(&plan, ok, __func__);
}
