/* The rows that the table checks start from, and what each operation must make of them.
 * A row's values follow from its id, so any worker can tell a sound row from a damaged one. */
#ifndef GDRT_CLI_DOCTOR_ROWS_H
#define GDRT_CLI_DOCTOR_ROWS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum table_operation {
    OPERATION_REPARTITION,
    OPERATION_JOIN,
    OPERATION_FULL_JOIN,
    OPERATION_GROUP,
    OPERATION_SORT,
} table_operation_t;

typedef struct table_case {
    table_operation_t operation;
    uint32_t key_bytes; /* 4 or 8 */
    uint32_t least_partitions;
    uint32_t rows_per_worker; /* 0 for as many as suit the job */
    uint32_t n_workers;
    bool has_text; /* the key is written as a string, and a 0 in one column as a null */
} table_case_t;

typedef enum side { SIDE_LEFT, SIDE_RIGHT } side_t;

/* The key, the id, and values of 1, 2 and 4 bytes. */
enum {
    COLUMN_KEY,
    COLUMN_ID,
    COLUMN_A,
    COLUMN_B,
    COLUMN_C,
    N_COLUMNS,
    MOST_COLUMNS = 2 * N_COLUMNS - 1
};

typedef struct row {
    uint64_t values[MOST_COLUMNS]; /* zero for a null, and beyond its table's columns */
} row_t;

/* Of a set of rows, in any order. */
typedef struct tally {
    uint64_t count, digest;
} tally_t;

row_t rows_make(const table_case_t *which, side_t side, uint64_t id);
void rows_count(tally_t *tally, const row_t *row);

typedef struct reference {
    tally_t (*expect)(const table_case_t *which);
    bool (*is_sound)(const table_case_t *which, const row_t *row); /* may be NULL */
    /* What a row adds to a sum that is zero over each whole partition; NULL if there is none. */
    uint64_t (*balance)(const row_t *row);
} reference_t;

/* By operation. */
extern const reference_t rows_references[];

#endif
