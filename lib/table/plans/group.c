/* Planning a group-by. */
#include "base/struct_size.h"
#include "base/text.h"
#include "table/aggregates.h"
#include "table/plans/drift.h"

static bool add_aggregate(draft_t *draft, const schema_t *schema, const gdrt_aggregate_t *given,
                          item_t *item)
{
    *item = (item_t){given->op, NO_COLUMN};
    const char *word = aggregate_word(item->op);
    if (!word)
        return FAIL(&draft->fault, GDRT_ERR_INVALID,
                    "the aggregate of column '%.255s' has op %d, which is no gdrt_aggregate_op_t",
                    given->column ? given->column : "", (int)given->op);
    if (!given->column && item->op != GDRT_COUNT)
        return FAIL(&draft->fault, GDRT_ERR_INVALID, "a %s needs a column", word);
    if (given->column &&
        !schema_find(schema, "the table", given->column, &item->column, &draft->fault))
        return false;
    char suffix[16] = "";
    if (!given->name)
        text_append(suffix, sizeof suffix, "%s%s", given->column ? "_" : "", word);
    draft_add(draft, given->name ? given->name : given->column, suffix,
              aggregate_format(schema, *item, &draft->fault));
    return draft->fault.status == GDRT_OK;
}

static schema_t *make_schema(const schema_t *schema, const keys_t *keys,
                             const gdrt_group_by_desc_t *desc, item_t *items, fault_t *fault)
{
    draft_t draft = {0};
    for (uint32_t i = 0; i < keys->count; i++)
        draft_add(&draft, schema->names[keys->columns[i]], "", schema->formats[keys->columns[i]]);
    for (uint32_t i = 0; i < desc->n_aggregates; i++)
        if (!add_aggregate(&draft, schema, &desc->aggregates[i], &items[i]))
            break;
    return draft_finish(&draft, fault);
}

static bool check_desc(const gdrt_group_by_desc_t *desc, bool has_keys, fault_t *fault)
{
    if (!has_keys && !desc->n_aggregates)
        return FAIL(fault, GDRT_ERR_INVALID, "there are neither keys nor aggregates");
    if (desc->aggregates && !desc->n_aggregates)
        return FAIL(fault, GDRT_ERR_INVALID, "there are aggregates, but n_aggregates is 0");
    if (desc->n_aggregates > KERNEL_MAX_COLUMNS)
        return FAIL(fault, GDRT_ERR_INVALID, "n_aggregates is %u, and the limit is %d",
                    desc->n_aggregates, KERNEL_MAX_COLUMNS);
    return desc->aggregates || !desc->n_aggregates ||
           FAIL(fault, GDRT_ERR_INVALID, "n_aggregates is %u, but the aggregates are NULL",
                desc->n_aggregates);
}

static bool plan_shuffled(plan_t *plan, const gdrt_table_t *table)
{
    schema_t *partial = aggregates_partial_schema(&plan->operation, &plan->fault);
    const bool fits = partial != NULL;
    free(partial);
    plan->result->partitioning =
        (partitioning_t){keys_leading(plan->operation.terms.operands[LEFT].keys.count), true};
    return fits && plan_shuffle(plan, GDRT_SHUFFLE_DESC(.split = KIND_TABLE_GROUP_PART,
                                                        .combine = KIND_TABLE_GROUP_MERGE,
                                                        .inputs = table->partitions,
                                                        .n_inputs = table->n_partitions));
}

static bool plan_group(plan_t *plan, const gdrt_table_t *table, const gdrt_group_by_desc_t *desc,
                       item_t *items)
{
    keys_t *keys = &plan->operation.terms.operands[LEFT].keys;
    const bool has_keys = desc->keys && *desc->keys;
    if (!check_desc(desc, has_keys, &plan->fault) ||
        (has_keys &&
         !schema_find_keys(table->schema, "the table", desc->keys, keys, &plan->fault)) ||
        !drift_guard(plan, LEFT, &table))
        return false;
    const partitioning_t kept =
        partitioning_renumber(&table->partitioning, keys->columns, keys->count);
    const uint32_t count = !has_keys ? 1
                           : kept.keys.count && !desc->n_partitions
                               ? table->n_partitions
                               : plan_partitions(plan, desc->n_partitions);
    const bool is_local = count == table->n_partitions && (kept.keys.count || count == 1);
    plan->operation.items = items;
    plan->operation.terms.n_items = desc->n_aggregates;
    if (!plan_result(plan, make_schema(table->schema, keys, desc, items, &plan->fault), count,
                     is_local ? "group-by, with no shuffle"
                              : "group-by, aggregating before a hash shuffle"))
        return false;
    drift_through_items(plan, table);
    if (!is_local)
        return plan_shuffled(plan, table);
    plan->result->partitioning = kept;
    return plan_each(plan, KIND_TABLE_GROUP, table->partitions, count, plan->result->partitions);
}

gdrt_table_t *gdrt_table_group_by(const gdrt_table_t *table, const gdrt_group_by_desc_t *given)
{
    plan_t plan;
    gdrt_group_by_desc_t desc;
    item_t items[KERNEL_MAX_COLUMNS];
    const bool ok =
        plan_begin(&plan, table) &&
        struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_group_by_desc_t, flags),
                      "gdrt_group_by_desc_t", &plan.fault) &&
        plan_ask(&plan, &(asked_t){"group", table, NULL, desc.n_partitions, .flags = desc.flags}) &&
        plan_group(&plan, table, &desc, items);
    return plan_finish(&plan, ok, __func__);
}
