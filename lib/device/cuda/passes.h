/* Queues the passes of a stable radix sort. */
#ifndef GDRT_DEVICE_CUDA_PASSES_H
#define GDRT_DEVICE_CUDA_PASSES_H

#include "device/cuda/operation.h"
#include "device/cuda/partition_kernels.h"
#include "device/cuda/relation_layout.h"

/* The bits that tell so many partitions apart; at least 1. */
uint32_t partition_bits(uint32_t n_partitions);

/* For a pass whose keys, rows, partitions and digit are set: counts the digits. The tables of an
 * earlier pass, whose digit was no narrower, are used again. */
bool pass_count(operation_t *op, partition_pass_t *pass);

/* Then moves the rows. Here the tables of `routes` are in host memory. */
bool pass_scatter(operation_t *op, const partition_pass_t *pass, partition_routes_t routes);

/* For a counted pass whose keys are partitions, and whose digit is all of them: lists the rows. */
bool pass_list_rows(operation_t *op, const partition_pass_t *pass, row_list_t *order);

/* Lists the numbers of `rows` rows, at least one, by label and then by number. The labels are
 * overwritten; one of `n_labels` or more counts as the last. The host does not wait. */
bool order_by_label(operation_t *op, uint32_t *labels, uint64_t rows, uint32_t n_labels,
                    row_list_t *order);

#endif
