#include "worker/tally.h"

#include <stdlib.h>

static double square(double x)
{
    return x * x;
}

void tally_add(tally_t *tally, int64_t sample)
{
    tally->count++;
    tally->sum += (double)sample;
    tally->squares += square((double)sample);
    int64_t *extremes = sample > 0 ? tally->gains : tally->losses, size = llabs(sample);
    for (int i = 0; i < TALLY_EXTREMES; i++) {
        const int64_t larger = size > extremes[i] ? size : extremes[i];
        size += extremes[i] - larger;
        extremes[i] = larger;
    }
}

static void clip(tally_t *tally, const int64_t extremes[TALLY_EXTREMES], int sign)
{
    const double least = (double)extremes[TALLY_EXTREMES - 1];
    for (int i = 0; i < TALLY_EXTREMES; i++) {
        tally->sum -= sign * ((double)extremes[i] - least);
        tally->squares -= square((double)extremes[i]) - square(least);
    }
}

estimate_t tally_predict(const tally_t *tally, uint64_t count)
{
    tally_t clipped = *tally;
    clip(&clipped, tally->gains, 1);
    clip(&clipped, tally->losses, -1);
    if (!clipped.count)
        return (estimate_t){0};
    const double n = (double)clipped.count, mean = clipped.sum / n;
    const double spread = clipped.squares / n - square(mean);
    return (estimate_t){mean * (double)count, spread > 0 ? spread / n * square((double)count) : 0};
}
