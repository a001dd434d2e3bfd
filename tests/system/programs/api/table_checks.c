#include "table_checks.h"

#include <inttypes.h>
#include <stdio.h>

rows_t *generate(const recipe_t *recipe)
{
    return keep_memory(rows_generate(recipe));
}

gdrt_table_t *table_of(const rows_t *rows, uint32_t n_partitions)
{
    columns_t *columns = columns_of(rows);
    gdrt_table_t *table = gdrt_table_from_batch(rt, &columns->batch, n_partitions);
    explicit_bzero(columns, sizeof *columns + rows->n_rows * rows->n_columns * sizeof(uint64_t));
    free(columns);
    return keep_table(table);
}

rows_t *read_rows(const gdrt_table_t *table)
{
    gdrt_batch_t shape = {.struct_size = sizeof shape};
    assert_ok(gdrt_table_describe(table, &shape));
    assert_null(shape.data);
    assert_in_range(shape.n_columns, 1, MAX_COLUMNS);
    rows_t *rows = keep_memory(rows_new(shape.n_rows, shape.n_columns));
    void *values = keep_memory(allocate(shape.n_rows, sizeof(uint64_t)));
    for (uint32_t column = 0; column < shape.n_columns; column++) {
        snprintf(rows->names[column], NAME_SIZE, "%s", shape.names[column]);
        rows->types[column] = shape.types[column];
        assert_ok(gdrt_table_read(table, shape.names[column], values,
                                  shape.n_rows * type_width(shape.types[column])));
        rows_set_column(rows, column, values);
    }
    return rows;
}

void assert_rows_equal(const rows_t *actual, const rows_t *expected)
{
    assert_int_equal(actual->n_columns, expected->n_columns);
    for (uint32_t column = 0; column < expected->n_columns; column++) {
        assert_string_equal(actual->names[column], expected->names[column]);
        assert_int_equal(actual->types[column], expected->types[column]);
    }
    assert_int_equal(actual->n_rows, expected->n_rows);
    for (uint64_t i = 0; i < expected->n_rows * expected->n_columns; i++)
        if (actual->cells[i] != expected->cells[i])
            fail_msg("row %" PRIu64 " of %s is %#" PRIx64 ", not %#" PRIx64,
                     i / expected->n_columns, expected->names[i % expected->n_columns],
                     actual->cells[i], expected->cells[i]);
}

void assert_table_holds(const gdrt_table_t *table, rows_t *expected)
{
    rows_t *actual = read_rows(table);
    rows_sort(actual);
    rows_sort(expected);
    assert_rows_equal(actual, expected);
}
