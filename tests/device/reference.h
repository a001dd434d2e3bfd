/* What the operators should give, worked out serially. */
#ifndef GDRT_TESTS_DEVICE_REFERENCE_H
#define GDRT_TESTS_DEVICE_REFERENCE_H

#include "sample.h"

/* Stands for a bag of rows, in any order. Digests of disjoint bags add up. */
typedef struct digest {
    uint64_t rows;
    uint64_t sum; /* of a hash of each whole row */
} digest_t;

digest_t digest_of(const sample_t *sample);
digest_t reference_join(const sample_t *left, const sample_t *right);

/* Counts rows that lie in the wrong slab or bucket, slab i being partition i. */
uint64_t reference_misplaced_rows(const sample_t *partitions);

#endif
