/* Works out a group-by's folds, once its rows have their groups. */
#ifndef GDRT_DEVICE_CUDA_FOLD_H
#define GDRT_DEVICE_CUDA_FOLD_H

#include "device/cuda/gather.h"
#include "device/cuda/grouping.h"

/* Says how to gather a fold's column. That is all there is to the extremes of a type that is not a
 * word; the others are skipped. */
bool fold_describe(operation_t *op, const grouping_t *grouping, const fold_t *fold,
                   gather_column_t *column);

/* Fills the skipped ones among `columns`, which are the folds' in an output that has rows. The host
 * waits once if a sum might overflow. */
bool folds_fill(operation_t *op, const grouping_t *grouping, const group_spec_t *spec,
                const array_t *columns);

#endif
