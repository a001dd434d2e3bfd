/* What the tests of grouping and of folds share. */
#ifndef GDRT_TESTS_DEVICE_GROUP_CHECKS_H
#define GDRT_TESTS_DEVICE_GROUP_CHECKS_H

#include "suite.h"

typedef struct folds {
    fold_t items[SAMPLE_MAX_COLUMNS];
    uint32_t count;
} folds_t;

/* A word for each fold, and then its column: rows, count1, sum1, total1 (a sum of integers into 16
 * bytes), mean1, mean1/2 (with column 2 as its weight), min1 or max1. */
folds_t folds_parse(const sample_t *input, const char *text);

/* Runs on every rig, and expects the reference's groups or its overflow. Gives whether it fits. */
bool check_group_of(suite_t *suite, const sample_t *input, const char *folds,
                    uint32_t n_partitions);
/* The same, of a sample made for the purpose, whose sums must fit. */
void check_group(suite_t *suite, sample_spec_t spec, const char *folds, uint32_t n_partitions);

#endif
