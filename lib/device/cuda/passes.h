/* Queues the passes of a stable radix sort. */
#ifndef GDRT_DEVICE_CUDA_PASSES_H
#define GDRT_DEVICE_CUDA_PASSES_H

#include "device/cuda/operation.h"
#include "device/cuda/partition_kernels.h"
#include "device/cuda/relation_layout.h"

/* The bits that tell so many partitions apart; at least 1. */
uint32_t partition_bits(uint32_t n_partitions);

/* A pass whose keys are partitions, and whose digit, which may be too wide to count, is all of
 * them.
 */
partition_pass_t pass_by_labels(const uint32_t *labels, uint64_t rows, uint32_t n_labels);

/* For a pass whose keys, rows, partitions and digit are set: counts the digits. The tables of an
 * earlier pass, whose digit was no narrower, are used again. */
bool pass_count(operation_t *op, partition_pass_t *pass);

/* The rows of every partition, whatever the digit, in new scratch memory. NULL on failure. */
uint64_t *pass_count_partitions(operation_t *op, partition_pass_t pass);

/* Fills a column's row of the routes' origins, from the outputs. */
void find_origins(const slab_t *outputs, uint32_t n_outputs, uint32_t column, uint64_t width,
                  uintptr_t *origins);

/* Moves the rows of a counted pass. Here the tables of `routes` are in host memory. */
bool pass_scatter(operation_t *op, const partition_pass_t *pass, partition_routes_t routes);

/* Lists the rows in the order of a counted pass_by_labels. */
bool pass_list_rows(operation_t *op, const partition_pass_t *pass, row_list_t *order);

/* Lists the numbers of `rows` rows, at least one, by label and then by number. The labels are
 * overwritten; one of `n_labels` or more counts as the last. The host does not wait. */
bool order_by_label(operation_t *op, uint32_t *labels, uint64_t rows, uint32_t n_labels,
                    row_list_t *order);

#endif
