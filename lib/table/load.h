/* Making a table, or a task's output, of rows that the application has. */
#ifndef GDRT_TABLE_LOAD_H
#define GDRT_TABLE_LOAD_H

#include "table/arrow/source.h"
#include "table/table.h"

/* With `must_copy`, nothing points into the source's buffers on return. */

/* The caller has borrowed the client. `*table` is to be released even on failure. */
bool load_table(gdrt_t *rt, arrow_source_t *source, uint32_t n_partitions, bool must_copy,
                gdrt_table_t **table, fault_t *fault);

/* Takes the task's lock. */
bool load_output(gdrt_task_t *task, uint32_t index, arrow_source_t *source, bool must_copy,
                 fault_t *fault);

#endif
