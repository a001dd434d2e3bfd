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

/* Each gives the number of tests that failed. */
int run_partition_tests(suite_t *suite);
int run_join_tests(suite_t *suite);

#endif
