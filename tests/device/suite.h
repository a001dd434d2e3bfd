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

/* The first rig and the last: for cases in which the others would add little but time. */
static inline suite_t suite_extremes(const suite_t *suite)
{
    return (suite_t){{suite->rigs[0], suite->rigs[suite->n_rigs - 1]},
                     suite->n_rigs > 1 ? 2 : 1,
                     suite->many_rows};
}

#define JOINS_OF(type) (1U << (type))
#define EVERY_JOIN (2 * JOINS_OF(JOIN_ANTI) - 1)

/* Gives the number of rows in the result. */
uint64_t check_join_of(suite_t *suite, const sample_t *left, const sample_t *right,
                       join_spec_t spec);
/* The same, for an inner join of samples made for the purpose. */
uint64_t check_join(suite_t *suite, sample_spec_t left, sample_spec_t right);
/* The same for a set of types of join. Gives the fewest rows that any has. */
uint64_t check_joins(suite_t *suite, sample_spec_t left, sample_spec_t right, unsigned types);
/* Has each rig partition two samples, and join them a partition at a time. */
void check_partitioned_join(suite_t *suite, sample_spec_t left, sample_spec_t right,
                            join_type_t type, uint32_t n_partitions);
/* Joins two such samples, refusing each request for memory in turn. */
void check_join_refusals(suite_t *suite, sample_spec_t spec, join_type_t type);

/* Each gives the number of tests that failed. */
int run_partition_tests(suite_t *suite);
int run_join_tests(suite_t *suite);
int run_join_type_tests(suite_t *suite);
int run_pick_tests(suite_t *suite);
int run_range_tests(suite_t *suite);
int run_sort_tests(suite_t *suite);
int run_grouping_tests(suite_t *suite);
int run_fold_tests(suite_t *suite);
int run_route_tests(suite_t *suite);
int run_host_tests(suite_t *suite);

#endif
