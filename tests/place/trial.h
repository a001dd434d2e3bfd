/* A random machine with a random launch on it, both made from one seed. */
#ifndef GDRT_TESTS_PLACE_TRIAL_H
#define GDRT_TESTS_PLACE_TRIAL_H

#include "node.h"

typedef struct trial {
    unsigned number; /* seeds it */
    uint64_t seed;
    machine_t machine;
    node_t *node;
} trial_t;

#define check(trial, condition)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u: not true: %s", (trial)->number, #condition);                        \
    } while (0)

unsigned trial_count(void);
trial_t trial_begin(void **state, unsigned number);
unsigned trial_pick(trial_t *trial, unsigned bound);

typedef enum trial_masks { MASKS_SHARED, MASKS_DISJOINT, MASKS_ANY } trial_masks_t;
/* What each worker sees: no GPU, the same list as the others, one of its own, or any list. */
typedef enum trial_gpus { GPUS_NONE, GPUS_SHARED, GPUS_ONE_EACH, GPUS_ANY } trial_gpus_t;

/* Replaces the node's ranks. */
void trial_launch(trial_t *trial, trial_masks_t masks, trial_gpus_t gpus);

#endif
