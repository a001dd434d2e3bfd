/* Cuts a sort's keys into fields, and packs those into as few words as their values allow. */
#ifndef GDRT_DEVICE_CUDA_SORT_PLAN_H
#define GDRT_DEVICE_CUDA_SORT_PLAN_H

#include "device/cuda/relation.h"
#include "device/cuda/sort_kernels.h"

/* Nulls, and four limbs. */
enum { SORT_MAX_FIELDS = 5 * KERNEL_MAX_KEYS };

/* One stable sort: by a word of fields, or by a single run, which has no bits. */
typedef struct sort_step {
    uint32_t first_field, n_fields;
    uint32_t bits;
} sort_step_t;

/* The least significant come first. A field that is the same in all rows is left out. */
typedef struct sort_plan {
    sort_field_t fields[SORT_MAX_FIELDS];
    sort_step_t steps[SORT_MAX_FIELDS];
    uint32_t n_fields, n_steps;
} sort_plan_t;

/* `uploaded` is `input`. The host waits once. */
bool sort_plan_make(operation_t *op, const relation_t *input, const gpu_relation_t *uploaded,
                    const key_order_t *orders, sort_plan_t *plan);

#endif
