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
    value_type_t types[SAMPLE_MAX_COLUMNS];
    uint32_t n_keys;
    uint32_t keys[KERNEL_MAX_KEYS];
} sample_t;

/* Each value stands for a number, and differs from other numbers' as far as its type has room.
 * Among the first few numbers are the empty string, both zeros, NaNs of many patterns and the
 * infinities. Strings may be long, and hold any bytes. Nulls hold garbage. */
typedef struct sample_spec {
    uint64_t rows;
    /* A word for each column, by default "i8 i8": i, u, f or o (opaque) and a width, or b (bits) or
     * s (strings). After a '?' it has nulls, except in every third slab from the second. */
    const char *types;
    const char *keys;      /* columns' numbers, such as "2 0"; by default "0" */
    unsigned null_percent; /* by default 15 */
    /* Above 0, other columns are drawn from this many numbers from 0, and not from all bits.
     * Floats are then finite. */
    uint64_t value_range;

    /* Keys are drawn from this many values; by default `rows`. Of several keys, all but the last
     * have four values. */
    uint64_t key_range;
    unsigned hot_percent; /* the share of rows that have one and the same key */
    uint64_t hot_rows;    /* further rows that have it */
    uint64_t hot_offset;  /* chooses another key for that */
    bool consecutive;     /* keys are not drawn: they stand for 0, 1, 2 and so on, in that order */
    bool extreme_keys;    /* draws from 0, -1, the least, the greatest and their neighbours */
    bool scrambled;       /* spreads the keys over all their bits */
    unsigned key_shift;   /* moves the keys' numbers left by this many bits */
    unsigned key_prefix;  /* bytes, up to 1,000, that all keys that are strings start with */

    uint32_t n_slabs; /* by default 1; with more, sizes vary and every fifth is empty */
    /* Above 1, all keys belong to the last but one of this many partitions. */
    uint32_t n_partitions;
    /* Hexadecimal digits, which give the slabs their bucket_bits in rotation. */
    const char *bucket_bits;
} sample_spec_t;

/* A type of each kind and width, as sample_spec_t spells them, and then NULL. */
extern const char *const sample_every_type[];

sample_t sample_make(const sample_spec_t *spec, uint64_t seed);
void sample_free(sample_t *sample);
uint64_t sample_rows(const sample_t *sample);

/* It points into the sample. */
relation_t sample_relation(const sample_t *sample);

/* A new sample of one slab: the listed rows, counting through the slabs, or with NULL all. */
sample_t sample_take(const sample_t *sample, const uint64_t *rows, uint64_t n_rows);

/* One value's bytes. A bit is a byte that is 0 or 1. */
typedef struct cell {
    const uint8_t *bytes;
    uint64_t size;
    bool is_null;
} cell_t;

cell_t sample_cell(const sample_t *sample, const slab_t *slab, uint32_t column, uint64_t row);

/* Its first 8 bytes, zero-extended. */
uint64_t sample_value(const sample_t *sample, const slab_t *slab, uint32_t column, uint64_t row);

/* For making a slab by hand: each column has room for `rows` values, to be appended in order. */
slab_t sample_new_slab(const sample_t *sample, uint64_t rows);
void sample_append(const sample_t *sample, slab_t *slab, uint32_t column, uint64_t row,
                   cell_t cell);
void sample_free_slab(const sample_t *sample, slab_t *slab);

/* A bijection that is unrelated to the kernels' hash. */
static inline uint64_t sample_mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

#endif
