/* Between the library's tables and plain rows. All that these return is kept until the test ends.
 */
#ifndef GDRT_TESTS_SYSTEM_API_TABLE_CHECKS_H
#define GDRT_TESTS_SYSTEM_API_TABLE_CHECKS_H

#include "suite.h"

#include "common/rows.h"

#define EVERY_TYPE                                                                                 \
    {                                                                                              \
        GDRT_INT8, GDRT_FLOAT64, GDRT_INT16, GDRT_UINT32, GDRT_UINT8, GDRT_INT64, GDRT_UINT16,     \
            GDRT_FLOAT32, GDRT_UINT64, GDRT_INT32                                                  \
    }

rows_t *generate(const recipe_t *recipe);

/* From the driver's columns, which are then overwritten and freed. */
gdrt_table_t *table_of(const rows_t *rows, uint32_t n_partitions);

rows_t *read_rows(const gdrt_table_t *table);

/* The same names, types and rows. */
void assert_rows_equal(const rows_t *actual, const rows_t *expected);

/* The same, in any order of rows. Sorts `expected`. */
void assert_table_holds(const gdrt_table_t *table, rows_t *expected);

#endif
