/* The kernel tests. Each case runs on every rig, against one reference result. */
#ifndef GDRT_TESTS_DEVICE_SUITE_H
#define GDRT_TESTS_DEVICE_SUITE_H

#include "rig.h"

enum { SUITE_MAX_RIGS = 9 };

typedef struct suite {
    rig_t rigs[SUITE_MAX_RIGS];
    unsigned n_rigs;
    /* Rows enough to need every thread or block and to outgrow caches, yet few enough to be quick.
     */
    uint64_t many_rows;
} suite_t;

/* Gives the number of rows in the result. */
uint64_t check_join_of(suite_t *suite, const sample_t *left, const sample_t *right,
                       uint32_t n_partitions);
/* The same, of samples made for the purpose. */
uint64_t check_join(suite_t *suite, sample_spec_t left, sample_spec_t right);
/* Joins two such samples, refusing each request for memory in turn. */
void check_join_refusals(suite_t *suite, sample_spec_t spec);

/* Each gives the number of tests that failed. */
int run_partition_tests(suite_t *suite);
int run_join_tests(suite_t *suite);
int run_route_tests(suite_t *suite);
int run_host_tests(suite_t *suite);

#endif
