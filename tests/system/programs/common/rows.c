#include "rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HOT_KEY = 7 };

size_t type_width(gdrt_type_t type)
{
    static const size_t widths[] = {
        [GDRT_INT8] = 1,   [GDRT_UINT8] = 1,  [GDRT_INT16] = 2,   [GDRT_UINT16] = 2,
        [GDRT_INT32] = 4,  [GDRT_UINT32] = 4, [GDRT_FLOAT32] = 4, [GDRT_INT64] = 8,
        [GDRT_UINT64] = 8, [GDRT_FLOAT64] = 8};
    return widths[type];
}

static uint64_t all_ones(gdrt_type_t type)
{
    return UINT64_MAX >> (64 - 8 * type_width(type));
}

/* The first keys are those that a hash table might take for an empty slot. The rest are by turns
 * dense, alike in their low half, and random. */
static uint64_t nth_key(uint64_t n, gdrt_type_t type)
{
    const uint64_t ones = all_ones(type);
    const uint64_t extremes[] = {0, ones, ones / 2, ones / 2 + 1};
    if (n < COUNT_OF(extremes))
        return extremes[n];
    const uint64_t forms[] = {n, n << 4 * type_width(type), scramble(n)};
    return forms[n % COUNT_OF(forms)] & ones;
}

static uint64_t key_of_row(const recipe_t *recipe, uint64_t row, gdrt_type_t type)
{
    if (draw(recipe->seed, 2 * row, 100) < recipe->hot_percent)
        return nth_key(HOT_KEY, type);
    return nth_key(recipe->n_keys ? draw(recipe->seed, 2 * row + 1, recipe->n_keys) : row, type);
}

rows_t *rows_new(uint64_t n_rows, uint32_t n_columns)
{
    rows_t *rows = allocate(1, sizeof *rows + n_rows * n_columns * sizeof *rows->cells);
    rows->n_rows = n_rows;
    rows->n_columns = n_columns;
    return rows;
}

static rows_t *rows_shaped_for(const recipe_t *recipe)
{
    uint32_t n_payloads = 0;
    while (n_payloads < MAX_PAYLOADS && recipe->payloads[n_payloads])
        n_payloads++;
    rows_t *rows = rows_new(recipe->n_rows, 1 + n_payloads);
    snprintf(rows->names[0], NAME_SIZE, "%s", *recipe->key ? recipe->key : "key");
    rows->types[0] = recipe->key_type ? recipe->key_type : GDRT_INT64;
    for (uint32_t i = 0; i < n_payloads; i++) {
        snprintf(rows->names[1 + i], NAME_SIZE, "%s%u", recipe->prefix, i);
        rows->types[1 + i] = recipe->payloads[i];
    }
    return rows;
}

rows_t *rows_generate(const recipe_t *recipe)
{
    rows_t *rows = rows_shaped_for(recipe);
    uint64_t *cell = rows->cells;
    for (uint64_t row = recipe->first_row; row < recipe->first_row + recipe->n_rows; row++) {
        *cell++ = key_of_row(recipe, row, rows->types[0]);
        for (uint32_t column = 1; column < rows->n_columns; column++)
            *cell++ = scramble(scramble(recipe->seed) + row * MAX_COLUMNS + column) &
                      all_ones(rows->types[column]);
    }
    return rows;
}

static int compare_rows(const void *a, const void *b, void *n_columns)
{
    const uint64_t *first = a, *second = b;
    for (uint32_t column = 0; column < *(uint32_t *)n_columns; column++)
        if (first[column] != second[column])
            return first[column] < second[column] ? -1 : 1;
    return 0;
}

void rows_sort(rows_t *rows)
{
    qsort_r(rows->cells, rows->n_rows, rows->n_columns * sizeof *rows->cells, compare_rows,
            &rows->n_columns);
}

static const uint64_t *row_at(const rows_t *rows, uint64_t row)
{
    return rows->cells + row * rows->n_columns;
}

static rows_t *sorted_copy(const rows_t *rows)
{
    rows_t *copy = rows_new(rows->n_rows, rows->n_columns);
    memcpy(copy, rows, sizeof *rows + rows->n_rows * rows->n_columns * sizeof *rows->cells);
    rows_sort(copy);
    return copy;
}

/* Counts the matches of two sorted tables, and writes them to `out` unless it is NULL. */
static uint64_t merge(const rows_t *left, const rows_t *right, uint64_t *out)
{
    uint64_t n_matches = 0, first = 0;
    for (uint64_t l = 0; l < left->n_rows; l++) {
        const uint64_t key = *row_at(left, l);
        while (first < right->n_rows && *row_at(right, first) < key)
            first++;
        for (uint64_t r = first; r < right->n_rows && *row_at(right, r) == key; r++) {
            n_matches++;
            if (!out)
                continue;
            out = mempcpy(out, row_at(left, l), left->n_columns * sizeof *out);
            out = mempcpy(out, row_at(right, r) + 1, (right->n_columns - 1) * sizeof *out);
        }
    }
    return n_matches;
}

static bool has_column(const rows_t *rows, const char *name)
{
    for (uint32_t column = 0; column < rows->n_columns; column++)
        if (strcmp(rows->names[column], name) == 0)
            return true;
    return false;
}

static void join_schemas(rows_t *joined, const rows_t *left, const rows_t *right,
                         const char *suffix)
{
    memcpy(joined->names, left->names, sizeof left->names);
    memcpy(joined->types, left->types, sizeof left->types);
    for (uint32_t from = 1, to = left->n_columns; from < right->n_columns; from++, to++) {
        const char *name = right->names[from];
        snprintf(joined->names[to], NAME_SIZE, "%.15s%.15s", name,
                 has_column(left, name) ? suffix : "");
        joined->types[to] = right->types[from];
    }
}

rows_t *rows_join(const rows_t *left, const rows_t *right, const char *suffix)
{
    rows_t *sorted_left = sorted_copy(left), *sorted_right = sorted_copy(right);
    rows_t *joined =
        rows_new(merge(sorted_left, sorted_right, NULL), left->n_columns + right->n_columns - 1);
    merge(sorted_left, sorted_right, joined->cells);
    join_schemas(joined, left, right, suffix);
    free(sorted_left);
    free(sorted_right);
    return joined;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is its cell's first bytes");

void rows_set_column(rows_t *rows, uint32_t column, const void *values)
{
    const size_t width = type_width(rows->types[column]);
    for (uint64_t row = 0; row < rows->n_rows; row++)
        memcpy(&rows->cells[row * rows->n_columns + column], (const char *)values + row * width,
               width);
}

columns_t *columns_of(const rows_t *rows)
{
    columns_t *columns =
        allocate(1, sizeof *columns + rows->n_rows * rows->n_columns * sizeof *columns->values);
    for (uint32_t column = 0; column < rows->n_columns; column++) {
        char *value = (char *)(columns->values + column * rows->n_rows);
        columns->names[column] = rows->names[column];
        columns->data[column] = value;
        for (uint64_t row = 0; row < rows->n_rows; row++)
            value = mempcpy(value, row_at(rows, row) + column, type_width(rows->types[column]));
    }
    columns->batch =
        GDRT_BATCH(.n_rows = rows->n_rows, .n_columns = rows->n_columns, .names = columns->names,
                   .types = rows->types, .data = columns->data);
    return columns;
}

static gdrt_status_t generate_rows(gdrt_task_t *task)
{
    rows_t *rows = rows_generate(gdrt_task_args(task));
    columns_t *columns = columns_of(rows);
    const gdrt_status_t status = gdrt_task_output_batch(task, 0, &columns->batch);
    free(columns);
    free(rows);
    return status;
}

void register_row_kinds(void)
{
    gdrt_register("generate_rows", generate_rows);
}

gdrt_table_t *table_from_tasks(gdrt_t *rt, const recipe_t *recipe, uint32_t n_partitions)
{
    gdrt_future_t **partitions = allocate(n_partitions, sizeof(gdrt_future_t *));
    recipe_t share = *recipe;
    for (uint32_t i = 0; i < n_partitions; i++) {
        const uint64_t before = recipe->n_rows * i / n_partitions;
        share.first_row = recipe->first_row + before;
        share.n_rows = recipe->n_rows * (i + 1) / n_partitions - before;
        partitions[i] = submit_one(rt, "generate_rows", GDRT_ON_WORKER(i % gdrt_worker_count(rt)),
                                   NULL, &share, sizeof share);
    }
    share.n_rows = 0;
    rows_t *empty = rows_generate(&share);
    columns_t *schema = columns_of(empty);
    gdrt_table_t *table = gdrt_table_from_futures(rt, &schema->batch, partitions, n_partitions);
    for (uint32_t i = 0; i < n_partitions; i++)
        gdrt_release(partitions[i]);
    free(schema);
    free(empty);
    free(partitions);
    return table;
}
