/* A row's keys as a series of 64-bit codes, which compare as the rows do. Most rows are told apart
 * by their first code, and later ones are made only for rows that have been equal so far.
 *
 * Nulls take the least or the greatest code. A string gives seven bytes at a time, and how many are
 * left. A number gives a word at a time, from the top; where its first word would be a null's code
 * it gives the one beside, and then that word again, exactly. */
#ifndef GDRT_DEVICE_HOST_SORT_CODES_H
#define GDRT_DEVICE_HOST_SORT_CODES_H

#include "device/host/simd.h"
#include "device/kernels.h"

typedef struct ordering {
    const simd_codes_t *simd;
    const value_type_t *types; /* by column */
    const uint32_t *keys;
    uint32_t n_keys;
    const key_order_t *orders;
} ordering_t;

/* A place in the series. The first is all zero. */
typedef struct level {
    uint64_t depth; /* codes of this key that come before */
    uint32_t key;
} level_t;

static inline ordering_t ordering_of(const simd_t *simd, const relation_t *relation,
                                     const key_order_t *orders)
{
    return (ordering_t){simd->codes, relation->types, relation->keys, relation->n_keys, orders};
}

/* Whether the series has ended, so that rows that have been equal so far are equal. */
static inline bool level_is_end(const ordering_t *ordering, level_t level)
{
    return level.key == ordering->n_keys;
}

static inline bool code_is_null(uint64_t code)
{
    return code == 0 || code == UINT64_MAX;
}

/* `array` is the level's key. */
uint64_t level_code(const ordering_t *ordering, level_t level, const array_t *array, uint64_t row);

/* The same for `count` rows: those at `offsets` from `first`, or with NULL, consecutive ones. */
void level_codes(const ordering_t *ordering, level_t level, const array_t *array, uint64_t first,
                 const uint32_t *offsets, size_t count, uint64_t *codes);

/* The next level of the rows that have `code` at this one. */
level_t level_after(const ordering_t *ordering, level_t level, uint64_t code);

/* True only if the series ends after each code from `least` to `most`. */
bool level_is_last(const ordering_t *ordering, level_t level, uint64_t least, uint64_t most);

#endif
