/* Each does one round of seeded work, and aborts unless the answer is exactly the serial one. */
#ifndef GDRT_TESTS_SYSTEM_FAULTS_WORKLOADS_H
#define GDRT_TESTS_SYSTEM_FAULTS_WORKLOADS_H

#include "jobs/scenario.h"

typedef struct round {
    uint64_t number, seed;
    uint64_t n_rows; /* of a table */
} round_t;

void register_branch(void);

void run_small_map(gdrt_t *rt, round_t round);
void run_large_map(gdrt_t *rt, round_t round);
void run_chains(gdrt_t *rt, round_t round);
void run_nested(gdrt_t *rt, round_t round);
void run_broadcast(gdrt_t *rt, round_t round);

void run_join(gdrt_t *rt, round_t round);
void run_group_by(gdrt_t *rt, round_t round);
void run_sort(gdrt_t *rt, round_t round);

#endif
