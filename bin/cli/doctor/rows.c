/* Keys come in twos on the left and in threes on the right. Each side has some that the other
 * lacks. */
#include "cli/doctor/rows.h"

#include "cli/doctor/buffers.h"

enum { LEFT_REPEATS = 2, RIGHT_REPEATS = 3 };

static uint64_t count_rows(const table_case_t *which)
{
    return (uint64_t)which->n_workers * which->rows_per_worker;
}

static uint64_t first_right_key(const table_case_t *which)
{
    return count_rows(which) / 4;
}

row_t rows_make(const table_case_t *which, side_t side, uint64_t id)
{
    const uint64_t number =
        side == SIDE_LEFT ? id / LEFT_REPEATS : first_right_key(which) + id / RIGHT_REPEATS;
    const uint64_t key = number * UINT64_C(0x9e3779b97f4a7c15); /* distinct in 32 bits too */
    const uint64_t bits = buffers_mix(2 * id + side);
    return (row_t){{which->key_bytes == sizeof key ? key : (uint32_t)key, id, (uint8_t)bits,
                    bits % 8 ? (uint16_t)(bits >> 8) : 0, bits >> 32}};
}

void rows_count(tally_t *tally, const row_t *row)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < MOST_COLUMNS; i++)
        hash = buffers_mix(hash + row->values[i]);
    tally->count++;
    tally->digest += hash;
}

static tally_t expect_left(const table_case_t *which)
{
    tally_t tally = {0};
    for (uint64_t id = 0; id < count_rows(which); id++) {
        const row_t row = rows_make(which, SIDE_LEFT, id);
        rows_count(&tally, &row);
    }
    return tally;
}

static bool is_left(const table_case_t *which, const row_t *row)
{
    const row_t wanted = rows_make(which, SIDE_LEFT, row->values[COLUMN_ID]);
    return memcmp(row, &wanted, sizeof wanted) == 0;
}

/* The two rows of a key cancel out where they share a partition. */
static uint64_t balance_keys(const row_t *row)
{
    const uint64_t hash = buffers_mix(row->values[COLUMN_KEY] + 1);
    return row->values[COLUMN_ID] % LEFT_REPEATS ? hash : -hash;
}

/* False if their keys differ. */
static bool join_rows(const table_case_t *which, uint64_t left_id, uint64_t right_id, row_t *row)
{
    const row_t right = rows_make(which, SIDE_RIGHT, right_id);
    *row = rows_make(which, SIDE_LEFT, left_id);
    memcpy(row->values + N_COLUMNS, right.values + 1, (N_COLUMNS - 1) * sizeof *row->values);
    return row->values[COLUMN_KEY] == right.values[COLUMN_KEY];
}

static tally_t expect_joined(const table_case_t *which)
{
    tally_t tally = {0};
    for (uint64_t right = 0; right < count_rows(which); right++) {
        const uint64_t first = (first_right_key(which) + right / RIGHT_REPEATS) * LEFT_REPEATS;
        for (uint64_t left = first; left < min_u64(first + LEFT_REPEATS, count_rows(which));
             left++) {
            row_t row;
            join_rows(which, left, right, &row);
            rows_count(&tally, &row);
        }
    }
    return tally;
}

static bool is_joined(const table_case_t *which, const row_t *row)
{
    row_t wanted;
    return join_rows(which, row->values[COLUMN_ID], row->values[N_COLUMNS], &wanted) &&
           memcmp(row, &wanted, sizeof wanted) == 0;
}

static tally_t expect_full_join(const table_case_t *which)
{
    tally_t tally = expect_joined(which);
    const uint64_t last_right_key =
        first_right_key(which) + (count_rows(which) - 1) / RIGHT_REPEATS;
    for (uint64_t id = 0; id < count_rows(which); id++) {
        const row_t left = rows_make(which, SIDE_LEFT, id),
                    right = rows_make(which, SIDE_RIGHT, id);
        if (id / LEFT_REPEATS < first_right_key(which) || id / LEFT_REPEATS > last_right_key)
            rows_count(&tally, &left);
        row_t lone = {{right.values[COLUMN_KEY]}};
        memcpy(lone.values + N_COLUMNS, right.values + 1, (N_COLUMNS - 1) * sizeof *lone.values);
        if ((first_right_key(which) + id / RIGHT_REPEATS) * LEFT_REPEATS >= count_rows(which))
            rows_count(&tally, &lone);
    }
    return tally;
}

/* The key; the sum, the mean and the count of its two ids; the least a, and the greatest c. */
static row_t group_row(const table_case_t *which, uint64_t first_id)
{
    const row_t x = rows_make(which, SIDE_LEFT, first_id),
                y = rows_make(which, SIDE_LEFT, first_id + 1);
    row_t row = {{x.values[COLUMN_KEY], 2 * first_id + 1, 0, LEFT_REPEATS,
                  min_u64(x.values[COLUMN_A], y.values[COLUMN_A]),
                  max_u64(x.values[COLUMN_C], y.values[COLUMN_C])}};
    memcpy(&row.values[2], &(double){(double)first_id + 0.5}, sizeof(double));
    return row;
}

static tally_t expect_grouped(const table_case_t *which)
{
    tally_t tally = {0};
    for (uint64_t id = 0; id < count_rows(which); id += LEFT_REPEATS) {
        const row_t row = group_row(which, id);
        rows_count(&tally, &row);
    }
    return tally;
}

static bool is_grouped(const table_case_t *which, const row_t *row)
{
    const row_t wanted = group_row(which, row->values[1] / 2);
    return memcmp(row, &wanted, sizeof wanted) == 0;
}

const reference_t rows_references[] = {
    [OPERATION_REPARTITION] = {expect_left, is_left, balance_keys},
    [OPERATION_JOIN] = {expect_joined, is_joined, NULL},
    [OPERATION_FULL_JOIN] = {expect_full_join, NULL, NULL},
    [OPERATION_GROUP] = {expect_grouped, is_grouped, NULL},
    [OPERATION_SORT] = {expect_left, is_left, NULL},
};
