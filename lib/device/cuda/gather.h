/* Makes an operator's outputs, and fills their columns, of any types, with listed rows of others.
 */
#ifndef GDRT_DEVICE_CUDA_GATHER_H
#define GDRT_DEVICE_CUDA_GATHER_H

#include "device/cuda/gather_kernels.h"
#include "device/cuda/relation.h"

/* The host waits once if there are strings, for their sizes, and otherwise not at all.
 * Output 0 is made even with no rows. NULL on failure. */
slab_t *gather_output(operation_t *op, const gather_column_t *columns, uint32_t n_columns,
                      uint64_t rows);

/* The same for several outputs, which take the listed rows in turn. On entry `outputs` has their
 * rows, and on return their columns too. One with no rows is not made. */
bool gather_outputs(operation_t *op, const gather_column_t *columns, uint32_t n_columns,
                    slab_t *outputs, uint32_t n_outputs);

/* Makes output 0 of all the columns of `input`, as `uploaded`, at `n_rows` rows that it has. */
bool gather_relation(operation_t *op, const relation_t *input, const gpu_relation_t *uploaded,
                     row_list_t rows, uint64_t n_rows);

/* A column at rows that it has. `uploaded` is `input`. */
static inline gather_column_t gather_column_of(const relation_t *input,
                                               const gpu_relation_t *uploaded, uint32_t column,
                                               row_list_t rows)
{
    return (gather_column_t){.type = input->types[column],
                             .from = {*uploaded, rows, column},
                             .has_validity = relation_has_validity(input, column)};
}

#endif
