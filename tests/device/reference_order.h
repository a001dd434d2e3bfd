/* The order of rows, worked out serially and without the operators' way to compare values. */
#ifndef GDRT_TESTS_DEVICE_REFERENCE_ORDER_H
#define GDRT_TESTS_DEVICE_REFERENCE_ORDER_H

#include "reference.h"

/* Two bits of `pattern` for each key: whether it descends, and whether its nulls come first. */
void reference_make_orders(key_order_t orders[KERNEL_MAX_KEYS], uint64_t pattern);

/* The rest take samples of one slab. Without `orders`, keys ascend and nulls come last. */

/* -1, 0 or 1, by the keys of the two samples. */
int reference_compare_rows(const sample_t *a, uint64_t a_row, const sample_t *b, uint64_t b_row,
                           const key_order_t *orders);

/* The rows' numbers, for the caller to free. Equal rows keep their order. */
uint64_t *reference_order(const sample_t *sample, const key_order_t *orders);

/* Except this one, which takes any, and makes a sample of one slab. */
sample_t reference_sort(const sample_t *sample, const key_order_t *orders);

#endif
