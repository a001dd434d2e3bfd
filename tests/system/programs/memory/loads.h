/* Kept tables that the driver loads. The column "number" has a pattern's whole words. */
#ifndef GDRT_TESTS_SYSTEM_MEMORY_LOADS_H
#define GDRT_TESTS_SYSTEM_MEMORY_LOADS_H

#include "api/suite.h"

/* From a batch. Each row has its eight bytes as a text too, whose offsets need converting. */
gdrt_table_t *load_numbers(pattern_t pattern);
void assert_texts(const gdrt_table_t *table, pattern_t pattern);
/* From an Arrow stream of several batches. */
gdrt_table_t *stream_numbers(pattern_t pattern);

#endif
