/* Making a table, or a task's output, of rows that the application has. */
#ifndef GDRT_TABLE_LOAD_H
#define GDRT_TABLE_LOAD_H

#include "table/arrow/source.h"
#include "table/table.h"

/* The caller has borrowed the client. `*table` is to be released even on failure. */
bool load_table(gdrt_t *rt, arrow_source_t *source, uint32_t n_partitions, gdrt_table_t **table,
                fault_t *fault);

/* For the source's task, whose lock these take. One that fails leaves the output as it was. */
bool load_output(arrow_source_t *source, uint32_t index, fault_t *fault);
bool load_appendix(arrow_source_t *source, uint32_t index, fault_t *fault);

#endif
