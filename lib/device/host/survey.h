/* Learning about a relation from a sample, which depends only on how many rows it has. */
#ifndef GDRT_DEVICE_HOST_SURVEY_H
#define GDRT_DEVICE_HOST_SURVEY_H

#include "device/host/host.h"

/* One row from each of `n_samples` equal stretches, so that no period in the data misleads. */
static inline uint64_t survey_row(uint64_t rows, uint64_t n_samples, uint64_t sample)
{
    const uint64_t stride = max_u64(rows / n_samples, 1);
    const uint64_t start = sample * stride + sample * (rows % n_samples) / n_samples;
    return start + word_fold(sample + 1, 0) % stride;
}

/* Guesses how many distinct keys there are. The guess may be low if most keys are rare ones. */
bool survey_distinct_keys(const host_call_t *call, const relation_t *input, uint64_t *guess);

#endif
