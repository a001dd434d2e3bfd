/* What stands for a set of rows in any order, so that a result is checked where it is. */
#ifndef GDRT_BENCH_DIGEST_H
#define GDRT_BENCH_DIGEST_H

#include "harness/random.h"

typedef struct digest {
    uint64_t rows, checksum;
} digest_t;

static inline digest_t digest_sum(digest_t a, digest_t b)
{
    return (digest_t){a.rows + b.rows, a.checksum + b.checksum};
}

/* The columns are chained, so that values which change rows or columns change the sum. */
static inline digest_t digest_of_row(uint64_t key, uint64_t second, uint64_t third)
{
    return (digest_t){1, random_at(random_at(random_mix(key), second), third)};
}

static inline digest_t digest_of_rows(uint64_t n_rows, const uint64_t *keys,
                                      const uint64_t *seconds, const uint64_t *thirds)
{
    digest_t digest = {0};
    for (uint64_t i = 0; i < n_rows; i++)
        digest = digest_sum(digest, digest_of_row(keys[i], seconds[i], thirds[i]));
    return digest;
}

#endif
