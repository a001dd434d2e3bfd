/* A join whose matches have been found, and whose output is still to be made. */
#ifndef GDRT_DEVICE_CUDA_JOIN_H
#define GDRT_DEVICE_CUDA_JOIN_H

#include "device/cuda/join_kernels.h"
#include "device/cuda/operation.h"

typedef struct joining {
    operation_t op;
    const relation_t *left, *right;
    bool builds_left;
    join_plan_t plan;
    join_summary_t summary;
    const uint32_t *grouped_rows;
} joining_t;

/* For a join that gives rows. */
bool join_make_output(joining_t *job);

#endif
