/* What the operators should give, worked out serially and without their way to compare values. */
#ifndef GDRT_TESTS_DEVICE_REFERENCE_H
#define GDRT_TESTS_DEVICE_REFERENCE_H

#include "sample.h"

/* Stands for a bag of rows, in any order. Digests of disjoint bags add up. */
typedef struct digest {
    uint64_t rows;
    uint64_t sum; /* of a hash of each whole row */
} digest_t;

/* Of the values' bits. What a null holds is left out. */
digest_t digest_of(const sample_t *sample);
/* The same, but both zeros count as one value, and so do all NaNs. */
digest_t digest_of_values(const sample_t *sample);
/* Of the rows that have no null key. */
digest_t digest_without_null_keys(const sample_t *sample);

/* Each fails the test, under `label`, unless the two agree. Lists of rows agree bit for bit,
 * however they are cut into slabs. */
void assert_same_digest(const char *label, digest_t found, digest_t expected);
void assert_same_rows(const char *label, const sample_t *found, const sample_t *expected);

/* For a cell that is not null. */
double reference_float(cell_t cell);
/* -1, 0 or 1, for two cells that are not null. */
int reference_compare(value_type_t type, cell_t a, cell_t b);

digest_t reference_join(const sample_t *left, const sample_t *right, join_type_t type);

/* Counts rows that lie in the wrong slab or bucket, slab i being partition i. */
uint64_t reference_misplaced_rows(const sample_t *partitions, uint32_t salt);

#endif
