/* Some consecutive rows of a chunk, for a generator to fill. */
#ifndef GDRT_BENCH_ROWS_H
#define GDRT_BENCH_ROWS_H

#include <stdint.h>

typedef struct rows {
    uint64_t chunk;
    uint64_t first, count;
    uint64_t *keys, *values; /* `count` of each */
} rows_t;

#endif
