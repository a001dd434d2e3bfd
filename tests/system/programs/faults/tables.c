/* Joins, group-bys and sorts, of tables that tasks make or that the driver loads. */
#include "common/rows.h"
#include "sabotage.h"
#include "workloads.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PARTITIONS = 12 };

typedef struct source {
    recipe_t recipe;
    rows_t *rows;
} source_t;

static source_t source_new(uint64_t seed, uint64_t n_rows, uint64_t n_keys, char prefix)
{
    source_t source = {.recipe = {.seed = seed,
                                  .n_rows = n_rows,
                                  .n_keys = n_keys,
                                  .key_type = GDRT_UINT64,
                                  .prefix = {prefix},
                                  .payloads = {GDRT_UINT32}}};
    source.rows = rows_generate(&source.recipe);
    return source;
}

/* Unlike table_from_tasks, it pins nothing, since a worker may be gone for good. */
static gdrt_table_t *generate(gdrt_t *rt, const recipe_t *recipe, const gdrt_batch_t *schema,
                              uint32_t n_partitions)
{
    recipe_t shares[MOST_PARTITIONS];
    gdrt_future_t *partitions[MOST_PARTITIONS];
    for (uint32_t i = 0; i < n_partitions; i++) {
        shares[i] = *recipe;
        shares[i].first_row = recipe->n_rows * i / n_partitions;
        shares[i].n_rows = recipe->n_rows * (i + 1) / n_partitions - shares[i].first_row;
    }
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "generate_rows"), shares, sizeof *shares, n_partitions,
             partitions);
    gdrt_table_t *table = gdrt_table_from_futures(rt, schema, partitions, n_partitions);
    for (uint32_t i = 0; i < n_partitions; i++)
        gdrt_release(partitions[i]);
    return table;
}

static gdrt_table_t *table_of(gdrt_t *rt, const source_t *source)
{
    const uint64_t seed = source->recipe.seed;
    const uint32_t n_partitions = 3 + draw(seed, 10, MOST_PARTITIONS - 2);
    columns_t *columns = columns_of(source->rows);
    gdrt_table_t *table = draw(seed, 11, 3)
                              ? generate(rt, &source->recipe, &columns->batch, n_partitions)
                              : gdrt_table_from_batch(rt, &columns->batch, n_partitions);
    free(columns);
    return table;
}

/* The plan's own choice, or a seeded one. */
static uint32_t result_partitions(round_t round)
{
    return draw(round.seed, 20, 2) ? 0 : 2 + draw(round.seed, 21, MOST_PARTITIONS);
}

/* Column by column, so that a loss between two of them shows a rebuilt partition in another order.
 * Ends the round, and releases the table. */
static rows_t *take_rows(gdrt_table_t *table)
{
    gdrt_batch_t shape = GDRT_BATCH(.n_rows = 0);
    REQUIRE_OK(gdrt_table_describe(table, &shape));
    rows_t *rows = rows_new(shape.n_rows, shape.n_columns);
    void *values = allocate(shape.n_rows, sizeof(uint64_t));
    for (uint32_t i = 0; i < shape.n_columns; i++) {
        rows->types[i] = shape.types[i];
        const size_t size = shape.n_rows * type_width(shape.types[i]);
        REQUIRE_OK(gdrt_table_read(table, shape.names[i], values, size));
        rows_set_column(rows, i, values);
    }
    sabotage_end_round();
    free(values);
    gdrt_table_release(table);
    return rows;
}

/* Frees both. */
static void require_same(rows_t *answer, rows_t *expected)
{
    REQUIRE(expected->n_rows > 0);
    REQUIRE(answer->n_rows == expected->n_rows && answer->n_columns == expected->n_columns);
    const size_t size = answer->n_rows * answer->n_columns * sizeof *answer->cells;
    REQUIRE(memcmp(answer->cells, expected->cells, size) == 0);
    free(answer);
    free(expected);
}

void run_join(gdrt_t *rt, round_t round)
{
    static const gdrt_join_plan_t plans[] = {GDRT_PLAN_SHUFFLE, GDRT_PLAN_SHUFFLE, GDRT_PLAN_AUTO,
                                             GDRT_PLAN_BROADCAST_RIGHT};
    const gdrt_join_plan_t plan = plans[draw(round.seed, 0, COUNT_OF(plans))];
    const uint64_t n_right = plan == GDRT_PLAN_SHUFFLE ? round.n_rows : round.n_rows / 16;
    const source_t left = source_new(round.seed, round.n_rows, n_right, 'l');
    const source_t right = source_new(round.seed + 1, n_right, n_right, 'r');
    const uint32_t n_partitions = plan == GDRT_PLAN_BROADCAST_RIGHT ? 0 : result_partitions(round);

    sabotage_begin_round(round.number);
    gdrt_table_t *left_table = table_of(rt, &left), *right_table = table_of(rt, &right);
    gdrt_table_t *joined = gdrt_table_join(
        left_table, right_table,
        &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .plan = plan, .n_partitions = n_partitions));
    gdrt_table_release(left_table);
    gdrt_table_release(right_table);
    rows_t *answer = take_rows(joined);

    rows_t *expected = rows_join(left.rows, right.rows, "_right");
    rows_sort(answer);
    rows_sort(expected);
    require_same(answer, expected);
    free(left.rows);
    free(right.rows);
}

/* Each key with its count and sum, in order. Sorts `rows`. */
static rows_t *group_serially(rows_t *rows)
{
    rows_sort(rows);
    rows_t *groups = rows_new(rows->n_rows, 3);
    groups->n_rows = 0;
    for (uint64_t i = 0; i < rows->n_rows; i++) {
        const uint64_t *row = &rows->cells[2 * i];
        groups->n_rows += i == 0 || row[0] != row[-2];
        uint64_t *group = &groups->cells[3 * (groups->n_rows - 1)];
        group[0] = row[0];
        group[1]++;
        group[2] += row[1];
    }
    return groups;
}

void run_group_by(gdrt_t *rt, round_t round)
{
    static const gdrt_aggregate_t aggregates[] = {{.op = GDRT_COUNT}, {GDRT_SUM, "v0", NULL}};
    const uint64_t n_keys = round.n_rows >> draw(round.seed, 0, 6);
    const source_t source = source_new(round.seed, round.n_rows, n_keys, 'v');

    sabotage_begin_round(round.number);
    gdrt_table_t *table = table_of(rt, &source);
    gdrt_table_t *grouped = gdrt_table_group_by(
        table, &GDRT_GROUP_BY_DESC(.keys = GDRT_NAMES("key"), .aggregates = aggregates,
                                   .n_aggregates = COUNT_OF(aggregates),
                                   .n_partitions = result_partitions(round)));
    gdrt_table_release(table);
    rows_t *answer = take_rows(grouped);

    rows_sort(answer);
    require_same(answer, group_serially(source.rows));
    free(source.rows);
}

/* Rows with equal keys keep their order. */
static rows_t *sort_serially(const rows_t *rows)
{
    rows_t *sorted = rows_new(rows->n_rows, 2);
    for (uint64_t i = 0; i < rows->n_rows; i++) {
        sorted->cells[2 * i] = rows->cells[2 * i];
        sorted->cells[2 * i + 1] = i;
    }
    rows_sort(sorted);
    for (uint64_t i = 0; i < rows->n_rows; i++)
        sorted->cells[2 * i + 1] = rows->cells[2 * sorted->cells[2 * i + 1] + 1];
    return sorted;
}

void run_sort(gdrt_t *rt, round_t round)
{
    const source_t source = source_new(round.seed, round.n_rows, round.n_rows / 4, 'v');

    sabotage_begin_round(round.number);
    gdrt_table_t *table = table_of(rt, &source);
    gdrt_table_t *sorted =
        gdrt_table_sort(table, &GDRT_SORT_DESC(.keys = GDRT_NAMES("key"),
                                               .n_partitions = result_partitions(round)));
    gdrt_table_release(table);
    rows_t *answer = take_rows(sorted);

    require_same(answer, sort_serially(source.rows));
    free(source.rows);
}
