#include "group_checks.h"

#include "base/memory.h"
#include "check.h"
#include "reference_group.h"

static value_type_t result_of(fold_op_t op, value_type_t type, bool is_total)
{
    if (op == FOLD_MIN || op == FOLD_MAX)
        return type;
    if (op == FOLD_COUNT_ROWS || op == FOLD_COUNT)
        return (value_type_t){VALUE_SIGNED, 8};
    if (op == FOLD_MEAN || type.kind == VALUE_FLOAT)
        return (value_type_t){VALUE_FLOAT, 8};
    return is_total ? (value_type_t){VALUE_SIGNED, 16} : (value_type_t){type.kind, 8};
}

static fold_t parse_fold(const sample_t *input, char **text)
{
    static const char *const names[] = {"rows", "count", "sum", "mean", "min", "max", "total"};
    size_t index = 0;
    while (index + 1 < COUNT_OF(names) && strncmp(*text, names[index], strlen(names[index])) != 0)
        index++;
    assert_memory_equal(*text, names[index], strlen(names[index]));
    *text += strlen(names[index]);
    const bool is_total = index > FOLD_MAX;
    fold_t fold = {is_total ? FOLD_SUM : (fold_op_t)index, .weight = NO_WEIGHT,
                   .name = names[index]};
    if (fold.op != FOLD_COUNT_ROWS)
        fold.column = (uint32_t)strtoul(*text, text, 10);
    if (**text == '/')
        fold.weight = (uint32_t)strtoul(*text + 1, text, 10);
    fold.result = result_of(fold.op, input->types[fold.column], is_total);
    return fold;
}

folds_t folds_parse(const sample_t *input, const char *text)
{
    folds_t folds = {0};
    for (char *rest = (char *)text; *rest; rest += *rest == ' ')
        folds.items[folds.count++] = parse_fold(input, &rest);
    return folds;
}

static bool nulls_can_reach(const sample_t *input, const group_spec_t *spec, uint32_t column)
{
    const relation_t relation = sample_relation(input);
    if (column < input->n_keys)
        return relation_has_validity(&relation, input->keys[column]);
    const fold_t *fold = &spec->folds[column - input->n_keys];
    return fold->op != FOLD_COUNT_ROWS && fold->op != FOLD_COUNT &&
           (input->n_keys == 0 || relation_has_validity(&relation, fold->column));
}

static void check_layout(const sample_t *input, const group_spec_t *spec, const sample_t *outputs)
{
    for (const slab_t *slab = outputs->slabs; slab < outputs->slabs + outputs->n_slabs; slab++) {
        assert_int_equal(slab->columns != NULL, slab->rows > 0 || spec->n_partitions == 0);
        for (uint32_t column = 0; slab->rows && slab->columns && column < outputs->n_columns;
             column++)
            assert_true(!slab->columns[column].validity || nulls_can_reach(input, spec, column));
    }
    if (spec->n_partitions)
        assert_int_equal(reference_misplaced_rows(outputs, 0), 0);
    else
        assert_int_equal(outputs->slabs[0].bucket_bits, 0);
}

bool check_group_of(suite_t *suite, const sample_t *input, const char *folds, uint32_t n_partitions)
{
    const folds_t parsed = folds_parse(input, folds);
    const group_spec_t spec = {parsed.items, parsed.count, n_partitions};
    groups_t expected = reference_group(input, &spec);
    digest_t checked = {0};
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t outputs = {0};
        if (rig_group(rig, input, spec, &outputs) == expected.overflows)
            fail_msg("%s: %s", rig->label, expected.overflows ? "no overflow" : rig->fault.text);
        if (expected.overflows) {
            assert_int_equal(rig->fault.status, GDRT_ERR_OVERFLOW);
            assert_non_null(strstr(rig->fault.text, "'sum'"));
            continue;
        }
        check_layout(input, &spec, &outputs);
        /* Sorting is slow, and most rigs give the same bits as the one before. */
        const digest_t digest = digest_of(&outputs);
        if (rig == suite->rigs || digest.rows != checked.rows || digest.sum != checked.sum)
            assert_same_groups(rig->label, &outputs, &expected);
        checked = digest;
        sample_free(&outputs);
    }
    groups_free(&expected);
    return !expected.overflows;
}

void check_group(suite_t *suite, sample_spec_t spec, const char *folds, uint32_t n_partitions)
{
    sample_t input = sample_make(&spec, n_partitions + 1);
    assert_true(check_group_of(suite, &input, folds, n_partitions));
    sample_free(&input);
}
