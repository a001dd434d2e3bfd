/* Sorting and grouping number their rows in 32 bits, which saves memory and its bandwidth. */
#ifndef GDRT_DEVICE_CUDA_ROW_NUMBERS_H
#define GDRT_DEVICE_CUDA_ROW_NUMBERS_H

#include "base/fault.h"

#include <inttypes.h>

#define MAX_NUMBERED_ROWS UINT64_C(4000000000)

static inline bool check_row_numbers(uint64_t rows, const char *verb, fault_t *fault)
{
    return rows <= MAX_NUMBERED_ROWS ||
           FAIL(fault, GDRT_ERR_INVALID,
                "a GPU can %s at most %" PRIu64 " rows in one partition, and this one has %" PRIu64
                "; use more partitions",
                verb, MAX_NUMBERED_ROWS, rows);
}

#endif
