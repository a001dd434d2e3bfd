#include "harness/samples.h"

#include "terminal/console.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

bool samples_add(samples_t *samples, double value)
{
    double *grown = realloc(samples->at, (samples->count + 1) * sizeof *grown);
    if (!grown)
        return console_fail("rank 0 is out of memory for the results; lower --runs");
    samples->at = grown;
    samples->at[samples->count++] = value;
    return true;
}

void samples_free(samples_t *samples)
{
    free(samples->at);
    *samples = (samples_t){0};
}

double samples_mean(const samples_t *samples)
{
    double mean = 0;
    for (size_t i = 0; i < samples->count; i++)
        mean += samples->at[i] / (double)samples->count;
    return mean;
}

double samples_deviation(const samples_t *samples)
{
    if (samples->count < 2)
        return 0;
    const double mean = samples_mean(samples);
    double squares = 0;
    for (size_t i = 0; i < samples->count; i++)
        squares += (samples->at[i] - mean) * (samples->at[i] - mean);
    return sqrt(squares / (double)(samples->count - 1));
}

/* The sample that sorting would put at `position`. Runs are few, and must keep their order. */
static double sorted_at(const samples_t *samples, size_t position)
{
    double found = 0;
    for (size_t i = 0; i < samples->count; i++) {
        size_t smaller = 0;
        for (size_t j = 0; j < samples->count; j++)
            smaller += samples->at[j] < samples->at[i];
        if (smaller <= position)
            found = fmax(found, samples->at[i]);
    }
    return found;
}

double samples_median(const samples_t *samples)
{
    const size_t count = samples->count;
    return (sorted_at(samples, (count - 1) / 2) + sorted_at(samples, count / 2)) / 2;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
