/* What `group` should give, worked out by sorting. */
#ifndef GDRT_TESTS_DEVICE_REFERENCE_GROUP_H
#define GDRT_TESTS_DEVICE_REFERENCE_GROUP_H

#include "reference.h"

typedef struct groups {
    sample_t rows;  /* one slab, in the order of the keys */
    double *slack;  /* by row and then by fold: how far rounding may move a double */
    bool overflows; /* the operator must fail */
} groups_t;

groups_t reference_group(const sample_t *input, const group_spec_t *spec);
void groups_free(groups_t *groups);

/* Fails the test, under `label`, unless these are the expected rows, in any order. */
void assert_same_groups(const char *label, const sample_t *found, const groups_t *expected);

#endif
