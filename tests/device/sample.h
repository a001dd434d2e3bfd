/* Seeded random relations in host memory. */
#ifndef GDRT_TESTS_DEVICE_SAMPLE_H
#define GDRT_TESTS_DEVICE_SAMPLE_H

#include "device/kernels.h"

enum { SAMPLE_MAX_COLUMNS = 128 };

/* Owns its slabs, which are in host memory. */
typedef struct sample {
    slab_t *slabs;
    uint32_t n_slabs;
    uint32_t n_columns;
    uint8_t widths[SAMPLE_MAX_COLUMNS];
    uint32_t key;
} sample_t;

typedef struct sample_spec {
    uint64_t rows;
    const char *widths;   /* a digit for each column; by default "88" */
    uint32_t key;         /* the key column */
    uint64_t key_range;   /* keys are drawn from this many values; by default `rows` */
    unsigned hot_percent; /* the share of rows that have one and the same key */
    uint64_t hot_rows;    /* further rows that have it */
    uint64_t hot_offset;  /* chooses another key for that */
    bool extreme_keys;    /* draws from 0, -1, the least, the greatest and their neighbours */
    bool scrambled;       /* spreads the keys over all their bits */
    uint32_t n_slabs;     /* by default 1; with more, sizes vary and every fifth is empty */
    /* Above 1, all keys belong to the last but one of this many partitions. */
    uint32_t n_partitions;
    /* Hexadecimal digits, which give the slabs their bucket_bits in rotation. */
    const char *bucket_bits;
} sample_spec_t;

sample_t sample_make(const sample_spec_t *spec, uint64_t seed);
void sample_free(sample_t *sample);
uint64_t sample_rows(const sample_t *sample);

/* Zero-extended. */
uint64_t sample_value(const sample_t *sample, const slab_t *slab, uint32_t column, uint64_t row);

/* A bijection that is unrelated to the kernels' hash. */
uint64_t sample_mix(uint64_t value);

#endif
