/* A task that holds most of a memory. Meanwhile it reads its input, has other workers make results,
 * and fetches those in every way. It gives its input again. */
#ifndef GDRT_TESTS_SYSTEM_MEMORY_HOARDER_H
#define GDRT_TESTS_SYSTEM_MEMORY_HOARDER_H

#include "common/kinds.h"

typedef struct hoard {
    uint64_t seed;
    pattern_t input;
    gdrt_memory_t memory;
    bool leaves_room; /* for shared data, which may take half of the host's budget */
} hoard_t;

void register_hoarder_kinds(void);
gdrt_future_t *submit_hoarder(gdrt_t *runtime, uint32_t where, gdrt_future_t *input, hoard_t hoard);

#endif
