#include "reference_group.h"

#include "check.h"
#include "reference_order.h"

#include <inttypes.h>
#include <math.h>

__extension__ typedef __int128 wide_t;

/* Some consecutive rows of a sample of one slab. */
typedef struct members {
    const sample_t *sample;
    uint64_t first;
    uint64_t end;
} members_t;

typedef struct tally {
    uint64_t count;
    int64_t weight;
    wide_t exact;
    double rounded;
    double magnitude; /* the sum of the floats' absolute values */
    cell_t best;
} tally_t;

static wide_t integer_of(value_type_t type, cell_t cell)
{
    const bool is_negative = type.kind == VALUE_SIGNED && cell.bytes[cell.size - 1] >= 0x80;
    wide_t value = is_negative ? -1 : 0;
    memcpy(&value, cell.bytes, cell.size);
    return value;
}

static void tally_cell(tally_t *tally, fold_op_t op, value_type_t type, cell_t cell)
{
    if (op == FOLD_MIN || op == FOLD_MAX) {
        if (!tally->count ||
            reference_compare(type, cell, tally->best) == (op == FOLD_MIN ? -1 : 1))
            tally->best = cell;
    } else if (op != FOLD_COUNT && type.kind == VALUE_FLOAT) {
        tally->rounded += reference_float(cell);
        tally->magnitude += fabs(reference_float(cell));
    } else if (op != FOLD_COUNT) {
        tally->exact += integer_of(type, cell);
    }
    tally->count++;
}

static tally_t tally_members(members_t members, const fold_t *fold)
{
    const sample_t *sample = members.sample;
    if (fold->op == FOLD_COUNT_ROWS)
        return (tally_t){.count = members.end - members.first};
    const bool is_weighted = fold->op == FOLD_MEAN && fold->weight != NO_WEIGHT;
    tally_t tally = {0};
    for (uint64_t row = members.first; row < members.end; row++) {
        const cell_t cell = sample_cell(sample, sample->slabs, fold->column, row);
        if (cell.is_null)
            continue;
        tally_cell(&tally, fold->op, sample->types[fold->column], cell);
        tally.weight +=
            is_weighted ? (int64_t)sample_value(sample, sample->slabs, fold->weight, row) : 1;
    }
    return tally;
}

static bool fits(wide_t value, value_type_t type)
{
    if (type.width == sizeof value)
        return true;
    return type.kind == VALUE_SIGNED ? value >= INT64_MIN && value <= INT64_MAX
                                     : value >= 0 && value <= UINT64_MAX;
}

static void append_fold(groups_t *groups, uint64_t row, members_t members, const group_spec_t *spec,
                        uint32_t index)
{
    const fold_t *fold = &spec->folds[index];
    tally_t tally = tally_members(members, fold);
    cell_t cell = {(const uint8_t *)&tally.exact, fold->result.width, tally.count == 0};
    if (fold->op == FOLD_COUNT_ROWS || fold->op == FOLD_COUNT) {
        cell = (cell_t){(const uint8_t *)&tally.count, sizeof tally.count, false};
    } else if (fold->op == FOLD_MIN || fold->op == FOLD_MAX) {
        static const uint8_t zeros[256];
        cell = tally.count ? tally.best : (cell_t){zeros, fold->result.width, true};
    } else if (fold->result.kind == VALUE_FLOAT) {
        const double divisor = fold->op == FOLD_MEAN && tally.count ? (double)tally.weight : 1;
        tally.rounded = (tally.rounded + (double)tally.exact) / divisor;
        groups->slack[row * spec->n_folds + index] =
            1e-10 * tally.magnitude / divisor + 1e-15 * fabs(tally.rounded);
        cell.bytes = (const uint8_t *)&tally.rounded;
    } else {
        groups->overflows |= !fits(tally.exact, fold->result);
    }
    sample_append(&groups->rows, groups->rows.slabs, groups->rows.n_keys + index, row, cell);
}

static groups_t begin_groups(const sample_t *input, const group_spec_t *spec, uint64_t rows)
{
    groups_t groups = {.slack = must_calloc(rows * spec->n_folds, sizeof *groups.slack)};
    sample_t *sample = &groups.rows;
    for (; sample->n_keys < input->n_keys; sample->n_keys++) {
        sample->keys[sample->n_keys] = sample->n_keys;
        sample->types[sample->n_columns++] = input->types[input->keys[sample->n_keys]];
    }
    for (uint32_t i = 0; i < spec->n_folds; i++)
        sample->types[sample->n_columns++] = spec->folds[i].result;
    sample->n_slabs = 1;
    sample->slabs = must_calloc(1, sizeof *sample->slabs);
    sample->slabs[0] = sample_new_slab(sample, rows);
    return groups;
}

groups_t reference_group(const sample_t *input, const group_spec_t *spec)
{
    sample_t sorted = reference_sort(input, NULL);
    const uint64_t rows = sample_rows(&sorted);
    uint64_t *starts = must_calloc(rows + 2, sizeof *starts);
    uint64_t n_groups = rows > 0 || input->n_keys == 0;
    for (uint64_t row = 1; row < rows; row++)
        if (reference_compare_rows(&sorted, row - 1, &sorted, row, NULL))
            starts[n_groups++] = row;
    starts[n_groups] = rows;

    groups_t groups = begin_groups(input, spec, n_groups);
    for (uint64_t row = 0; row < n_groups; row++) {
        for (uint32_t key = 0; key < sorted.n_keys; key++)
            sample_append(&groups.rows, groups.rows.slabs, key, row,
                          sample_cell(&sorted, sorted.slabs, sorted.keys[key], starts[row]));
        for (uint32_t i = 0; i < spec->n_folds; i++)
            append_fold(&groups, row, (members_t){&sorted, starts[row], starts[row + 1]}, spec, i);
    }
    free(starts);
    sample_free(&sorted);
    return groups;
}

void groups_free(groups_t *groups)
{
    sample_free(&groups->rows);
    free(groups->slack);
}

static bool cells_agree(value_type_t type, cell_t found, cell_t expected, double slack)
{
    if (found.is_null || expected.is_null)
        return found.is_null == expected.is_null;
    if (reference_compare(type, found, expected) == 0)
        return true;
    return slack > 0 && isfinite(slack) &&
           fabs(reference_float(found) - reference_float(expected)) <= slack;
}

void assert_same_groups(const char *label, const sample_t *found, const groups_t *expected)
{
    const sample_t *wanted = &expected->rows;
    const uint64_t rows = sample_rows(wanted);
    if (sample_rows(found) != rows)
        fail_msg("%s: %" PRIu64 " groups, not %" PRIu64, label, sample_rows(found), rows);
    const uint32_t n_folds = wanted->n_columns - wanted->n_keys;
    sample_t sorted = reference_sort(found, NULL);
    for (uint32_t column = 0; column < wanted->n_columns; column++)
        for (uint64_t row = 0; row < rows; row++) {
            const double slack = column < wanted->n_keys
                                     ? 0
                                     : expected->slack[row * n_folds + column - wanted->n_keys];
            if (!cells_agree(wanted->types[column], sample_cell(&sorted, sorted.slabs, column, row),
                             sample_cell(wanted, wanted->slabs, column, row), slack))
                fail_msg("%s: column %u is wrong in group %" PRIu64 " of %" PRIu64, label, column,
                         row, rows);
        }
    sample_free(&sorted);
}
