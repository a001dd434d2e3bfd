/* The table checks' rows, to and from a partition's columns. */
#ifndef GDRT_CLI_DOCTOR_COLUMNS_H
#define GDRT_CLI_DOCTOR_COLUMNS_H

#include "cli/doctor/rows.h"

#include <gdrt/table.h>

/* With no data. */
gdrt_batch_t columns_describe(const table_case_t *which);
/* Makes this worker's partition of a side the task's output. */
gdrt_status_t columns_return(gdrt_task_t *task, const table_case_t *which, side_t side);
/* The batch is in host memory, and has at most MOST_COLUMNS. */
row_t columns_read(const gdrt_batch_t *batch, uint64_t index);

#endif
