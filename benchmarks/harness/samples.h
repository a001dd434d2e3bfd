/* Repeated measurements of one quantity that is never negative. */
#ifndef GDRT_BENCH_SAMPLES_H
#define GDRT_BENCH_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct samples {
    double *at;
    size_t count;
} samples_t;

/* Prints why it failed. */
bool samples_add(samples_t *samples, double value);
void samples_free(samples_t *samples);

/* These give 0 where there are too few samples. */
double samples_mean(const samples_t *samples);
double samples_deviation(const samples_t *samples);
double samples_median(const samples_t *samples);

/* A monotonic clock. */
double seconds_now(void);

#endif
