/* Tasks whose results are numbers that tell a wrong, missing or misplaced input.
 *
 * "blend"         mixes its seed (a uint64_t) with each input in turn; output i is the mix plus i.
 * "flaky_blend"   does the same with a flaky_t, once it has failed often enough.
 * An empty input is passed over, so a hold can be one. Any thread may call these functions. */
#ifndef GDRT_TESTS_SYSTEM_API_BLENDS_H
#define GDRT_TESTS_SYSTEM_API_BLENDS_H

#include "suite.h"

typedef struct flaky {
    uint64_t seed;
    uint64_t n_failures; /* each says "attempt <number from 0> went wrong" */
} flaky_t;

/* Output 0 of a blend with no input, one input, and any number of them. */
uint64_t blend_of(uint64_t seed);
uint64_t blend_with(uint64_t seed, uint64_t input);
uint64_t blend_all(uint64_t seed, const uint64_t *inputs, size_t count);

void register_blend_kinds(void);

/* `input` may be NULL. */
gdrt_future_t *submit_blend(gdrt_t *runtime, uint32_t where, uint64_t seed, gdrt_future_t *input);
gdrt_future_t *submit_flaky(gdrt_t *runtime, uint32_t where, flaky_t flaky, uint32_t retries,
                            gdrt_future_t *input);

/* Whether a future gives this number. Releases it. */
bool gives(gdrt_future_t *future, uint64_t expected);

#endif
