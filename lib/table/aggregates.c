#include "table/aggregates.h"

#include "base/text.h"

/* Partial sums are exact, so that whether a total overflows does not depend on the partitions. */
#define WIDE_INTEGER "d:38,0"

const char *aggregate_word(uint32_t op)
{
    static const char *const words[] = {[GDRT_COUNT] = "count",
                                        [GDRT_SUM] = "sum",
                                        [GDRT_MIN] = "min",
                                        [GDRT_MAX] = "max",
                                        [GDRT_MEAN] = "mean"};
    return op < COUNT_OF(words) ? words[op] : NULL;
}

const char *aggregate_format(const schema_t *input, item_t item, fault_t *fault)
{
    if (item.op == GDRT_COUNT)
        return "l";
    if (item.op == GDRT_MIN || item.op == GDRT_MAX)
        return schema_check_ordered(input, item.column, fault) ? input->formats[item.column] : NULL;
    const format_t format = schema_format(input, item.column);
    if (!format.is_summable || !aggregate_word(item.op)) {
        FAIL(fault, GDRT_ERR_INVALID,
             "column '%s' is %s, but only integers, float32 and float64 have a sum or a mean; "
             "cast it first",
             input->names[item.column], format.name);
        return NULL;
    }
    if (item.op == GDRT_MEAN || format.value.kind == VALUE_FLOAT)
        return "g";
    return format.value.kind == VALUE_SIGNED ? "l" : "L";
}

static void add_unnamed(draft_t *draft, const char *format)
{
    char name[16] = "";
    text_append(name, sizeof name, "%u", draft->n_columns);
    draft_add(draft, name, "", format);
}

schema_t *aggregates_partial_schema(const operation_t *operation, fault_t *fault)
{
    const schema_t *input = operation->schemas[LEFT];
    const keys_t *keys = &operation->terms.operands[LEFT].keys;
    draft_t draft = {0};
    for (uint32_t i = 0; i < keys->count; i++)
        add_unnamed(&draft, input->formats[keys->columns[i]]);
    for (uint32_t i = 0; i < operation->terms.n_items; i++) {
        const item_t item = operation->items[i];
        if (item.op == GDRT_SUM || item.op == GDRT_MEAN)
            add_unnamed(&draft, input->types[item.column].kind == VALUE_FLOAT ? "g" : WIDE_INTEGER);
        if (item.op == GDRT_COUNT || item.op == GDRT_MEAN)
            add_unnamed(&draft, "l");
        if (item.op == GDRT_MIN || item.op == GDRT_MAX)
            add_unnamed(&draft, input->formats[item.column]);
    }
    schema_t *schema = draft_finish(&draft, fault);
    if (!schema)
        fault_prefix(fault, "among the keys and aggregates, where a mean counts twice");
    return schema;
}

static fold_op_t fold_op(item_t item, group_step_t step)
{
    switch (item.op) {
    case GDRT_COUNT:
        return step == GROUP_MERGE        ? FOLD_SUM
               : item.column == NO_COLUMN ? FOLD_COUNT_ROWS
                                          : FOLD_COUNT;
    case GDRT_MEAN:
        return step == GROUP_PART ? FOLD_SUM : FOLD_MEAN;
    case GDRT_MIN:
        return FOLD_MIN;
    case GDRT_MAX:
        return FOLD_MAX;
    default:
        return FOLD_SUM;
    }
}

uint32_t aggregates_fold(const operation_t *operation, group_step_t step, const schema_t *output,
                         fold_t *folds)
{
    const uint32_t n_keys = operation->terms.operands[LEFT].keys.count;
    uint32_t count = 0, partial = n_keys;
    for (uint32_t i = 0; i < operation->terms.n_items; i++) {
        const item_t item = operation->items[i];
        const bool is_mean = item.op == GDRT_MEAN;
        fold_t fold = {.op = fold_op(item, step),
                       .column = step == GROUP_MERGE        ? partial
                                 : item.column == NO_COLUMN ? 0
                                                            : item.column,
                       .weight = step == GROUP_MERGE && is_mean ? partial + 1 : NO_WEIGHT,
                       .result = output->types[n_keys + count],
                       .name = operation->result->names[n_keys + i]};
        folds[count++] = fold;
        if (step == GROUP_PART && is_mean) {
            fold.op = FOLD_COUNT;
            fold.result = output->types[n_keys + count];
            folds[count++] = fold;
        }
        partial += 1 + is_mean;
    }
    return count;
}
