/* The kernels that fold a column's values into a total for each group. */
#ifndef GDRT_DEVICE_CUDA_FOLD_KERNELS_H
#define GDRT_DEVICE_CUDA_FOLD_KERNELS_H

#include "device/cuda/launch.h"
#include "device/cuda/relation_layout.h"

#define NO_COLUMN UINT32_MAX

/* A block keeps so many groups' totals in shared memory. */
enum { FOLD_CACHED_GROUPS = 1024 };

/* Totals start at zero, but the last kind's at NO_ROW. */
typedef enum total_kind {
    TOTAL_COUNT,    /* of the rows, or their weights' sum */
    TOTAL_INTEGER,  /* a sum of two words */
    TOTAL_DOUBLE,   /* a sum */
    TOTAL_BEST_KEY, /* the greatest extreme_key, for a type that is a word */
    TOTAL_BEST_ROW, /* a row that has the extreme value, for any other */
} total_kind_t;

typedef struct totals {
    uint32_t kind; /* a total_kind_t */
    value_type_t type;
    bool seeks_least;
    uint64_t n_groups;
    uint64_t *low, *high; /* a word for each group; only integers have the second */
} totals_t;

typedef struct fold_pass {
    gpu_relation_t input;
    const uint32_t *groups; /* each row's, or NULL for all 0 */
    uint32_t column;        /* whose nulls are passed over; a count may have NO_COLUMN */
    uint32_t weight;        /* a count's column, or NO_COLUMN */
    totals_t totals;
    uint32_t *validity; /* zeroed, or NULL; a group's bit is set if it has a value */
} fold_pass_t;

LAUNCHER launch_fold(const fold_pass_t *pass, uint32_t multiprocessors, cudaStream_t stream);

/* Writes sums of integers as `result`, and lowers `overflow` to `tag` if one does not fit. */
LAUNCHER launch_store_sums(const totals_t *sums, value_type_t result, void *values,
                           uint32_t *overflow, uint32_t tag, cudaStream_t stream);

/* `values` holds counts, which become means. */
LAUNCHER launch_store_means(const totals_t *sums, void *values, cudaStream_t stream);

LAUNCHER launch_store_extremes(const totals_t *keys, void *values, cudaStream_t stream);

#endif
