/* Tables in their plainest form, with a serial join, to hold the library's against. */
#ifndef GDRT_TESTS_SYSTEM_ROWS_H
#define GDRT_TESTS_SYSTEM_ROWS_H

#include "kinds.h"

enum { MAX_COLUMNS = 32, MAX_PAYLOADS = 10, NAME_SIZE = 32 };

/* A seeded table: a key column, then payloads named "<prefix>0", "<prefix>1"... */
typedef struct recipe {
    uint64_t seed;
    uint64_t first_row, n_rows;
    uint64_t n_keys;      /* keys are drawn from this many; 0 gives each row its own */
    uint32_t hot_percent; /* of the rows share one key */
    gdrt_type_t key_type; /* default GDRT_INT64 */
    char key[NAME_SIZE];  /* default "key" */
    char prefix[8];
    gdrt_type_t payloads[MAX_PAYLOADS]; /* up to the first 0 */
} recipe_t;

typedef struct rows {
    uint64_t n_rows;
    uint32_t n_columns;
    char names[MAX_COLUMNS][NAME_SIZE];
    gdrt_type_t types[MAX_COLUMNS];
    uint64_t cells[]; /* row by row; each holds a value's bits */
} rows_t;

/* Rows as the library takes them. */
typedef struct columns {
    gdrt_batch_t batch;
    const char *names[MAX_COLUMNS];
    const void *data[MAX_COLUMNS];
    uint64_t values[];
} columns_t;

/* Everything here that returns rows or columns returns one block, to be given to free(). */

size_t type_width(gdrt_type_t type);
rows_t *rows_new(uint64_t n_rows, uint32_t n_columns);
rows_t *rows_generate(const recipe_t *recipe);
/* The inner join on each side's first column. */
rows_t *rows_join(const rows_t *left, const rows_t *right, const char *suffix);
void rows_sort(rows_t *rows);
void rows_set_column(rows_t *rows, uint32_t column, const void *values);
/* Borrows the names and types of `rows`. */
columns_t *columns_of(const rows_t *rows);

void register_row_kinds(void);
/* The recipe's table, made by one task for each partition. */
gdrt_table_t *table_from_tasks(gdrt_t *rt, const recipe_t *recipe, uint32_t n_partitions);

#endif
