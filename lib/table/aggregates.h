/* How aggregates become the kernels' folds: in one step, or in two with a shuffle between them. */
#ifndef GDRT_TABLE_AGGREGATES_H
#define GDRT_TABLE_AGGREGATES_H

#include "table/operation.h"

typedef enum group_step {
    GROUP_WHOLE, /* from the table's rows to the result */
    GROUP_PART,  /* from those to partial rows: the keys, then a column or two for each aggregate */
    GROUP_MERGE, /* from partial rows to the result */
} group_step_t;

/* "sum", or NULL for what is no gdrt_aggregate_op_t. */
const char *aggregate_word(uint32_t op);
/* The format of its result. Fails if the column cannot be aggregated so. */
const char *aggregate_format(const schema_t *input, item_t item, fault_t *fault);

schema_t *aggregates_partial_schema(const operation_t *operation, fault_t *fault);

/* `folds` has room for two for each aggregate. `output` is what the step makes. */
uint32_t aggregates_fold(const operation_t *operation, group_step_t step, const schema_t *output,
                         fold_t *folds);

#endif
