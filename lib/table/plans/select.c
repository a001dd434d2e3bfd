/* Planning a selection of columns. */
#include "client/resume.h"
#include "table/plans/drift.h"

typedef struct selection {
    uint32_t count;
    uint32_t columns[KERNEL_MAX_COLUMNS];
    item_t items[KERNEL_MAX_COLUMNS];
} selection_t;

static bool find_columns(const schema_t *schema, const char *const *names, selection_t *selection,
                         fault_t *fault)
{
    if (!names || !*names)
        return FAIL(fault, GDRT_ERR_INVALID, "no column is listed; name some with GDRT_NAMES");
    for (selection->count = 0; *names; names++, selection->count++) {
        if (selection->count == KERNEL_MAX_COLUMNS)
            return FAIL(fault, GDRT_ERR_INVALID, "a table has at most %d columns",
                        KERNEL_MAX_COLUMNS);
        uint32_t *column = &selection->columns[selection->count];
        if (!schema_find(schema, "the table", *names, column, fault))
            return false;
        selection->items[selection->count] = (item_t){.column = *column};
    }
    return true;
}

static schema_t *name_columns(const schema_t *schema, const selection_t *selection,
                              const char *const *names, fault_t *fault)
{
    uint32_t n_names = 0;
    while (n_names <= selection->count && names[n_names])
        n_names++;
    if (n_names != selection->count) {
        FAIL(fault, GDRT_ERR_INVALID, "%u columns are listed, but %s new names", selection->count,
             n_names < selection->count ? "fewer" : "more");
        return NULL;
    }
    draft_t draft = {0};
    for (uint32_t i = 0; i < selection->count; i++)
        draft_add(&draft, names[i], "", schema->formats[selection->columns[i]]);
    return draft_finish(&draft, fault);
}

/* Each partition follows from the one that it is made of, so it has a key if that has. */
static void set_keys(const plan_t *plan, const gdrt_table_t *table)
{
    gdrt_table_t *result = plan->result;
    const ledger_key_t key = plan_add_terms(plan, key_begin("select"), result->schema);
    result->key = key_add_key(key, table->key);
    result->cut = key_add_key(key, table->cut);
    for (uint32_t i = 0; i < table->n_partitions; i++)
        future_set_key(result->partitions[i], key_add_key(key, future_key(table->partitions[i])));
}

static bool plan_select(plan_t *plan, const gdrt_table_t *table, const char *const *columns,
                        const char *const *names, selection_t *selection)
{
    if (!find_columns(table->schema, columns, selection, &plan->fault) ||
        !plan_result(plan, name_columns(table->schema, selection, names, &plan->fault),
                     table->n_partitions, "select, in place"))
        return false;
    plan->operation.items = selection->items;
    plan->operation.terms.n_items = selection->count;
    drift_through_items(plan, table);
    plan->result->partitioning =
        partitioning_renumber(&table->partitioning, selection->columns, selection->count);
    return plan_each(plan, KIND_TABLE_SELECT, table->partitions, table->n_partitions,
                     plan->result->partitions);
}

gdrt_table_t *gdrt_table_select(const gdrt_table_t *table, const char *const *columns,
                                const char *const *new_names)
{
    plan_t plan;
    selection_t selection;
    const bool ok = plan_begin(&plan, table) &&
                    plan_select(&plan, table, columns, new_names ? new_names : columns, &selection);
    if (ok && resume_is_on(plan.rt))
        set_keys(&plan, table);
    return plan_finish(&plan, ok, __func__);
}
