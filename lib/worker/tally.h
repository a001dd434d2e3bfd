/* The mean of samples of which a few may be far off, and how sure it is. */
#ifndef GDRT_WORKER_TALLY_H
#define GDRT_WORKER_TALLY_H

#include <stdint.h>

enum { TALLY_EXTREMES = 3 };

typedef struct tally {
    uint64_t count;
    double sum, squares;
    int64_t gains[TALLY_EXTREMES], losses[TALLY_EXTREMES]; /* the largest, in falling order */
} tally_t;

typedef struct estimate {
    double value, variance;
} estimate_t;

void tally_add(tally_t *tally, int64_t sample);
/* Of the sum of `count` more samples. Each extreme counts as no more
 * than the least of them. */
estimate_t tally_predict(const tally_t *tally, uint64_t count);

#endif
