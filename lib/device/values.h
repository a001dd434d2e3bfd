/* How values are laid out, hashed and ordered. Every back end uses these, so that they can share a
 * shuffle. NaNs equal each other and are above every other number, and -0.0 equals 0.0. */
#ifndef GDRT_DEVICE_VALUES_H
#define GDRT_DEVICE_VALUES_H

#include "device/hash.h"

#include <stdbool.h>
#include <string.h>

typedef enum value_kind {
    VALUE_SIGNED,   /* 1, 2, 4, 8, 16 or 32 bytes, the least significant first */
    VALUE_UNSIGNED, /* 1, 2, 4 or 8 bytes */
    VALUE_FLOAT,    /* 2, 4 or 8 bytes */
    VALUE_BIT,      /* packed, from the least significant bit of each byte; width 0 */
    VALUE_OPAQUE,   /* any width from 1, ordered as by memcmp */
    VALUE_BYTES,    /* of any length, ordered as by memcmp and then by length; width 0 */
} value_kind_t;

typedef struct value_type {
    uint32_t kind; /* a value_kind_t */
    uint32_t width;
} value_type_t;

/* One column of a run of rows, as Arrow lays it out. What a null row holds means nothing, and may
 * be any bytes of any length. Neither do a bitmap's bits past the last row. */
typedef struct array {
    void *values;      /* for VALUE_BYTES, rows + 1 uint64_t offsets into `bytes`, from 0 */
    uint8_t *validity; /* a set bit for each row that is not null; NULL if none is null */
    uint8_t *bytes;
    uint64_t n_bytes; /* the last offset */
} array_t;

typedef struct byte_run {
    const uint8_t *start;
    uint64_t size;
} byte_run_t;

/* A key of an ordering. Nulls equal each other, and `descending` does not move them. */
typedef struct key_order {
    bool descending;
    bool nulls_first;
} key_order_t;

#define NULL_WORD UINT64_C(0x6a09e667f3bcc909)

HASH_FUNCTION bool bit_at(const void *bitmap, uint64_t row)
{
    return ((const uint8_t *)bitmap)[row >> 3] >> (row & 7) & 1;
}

HASH_FUNCTION uint64_t bitmap_size(uint64_t rows)
{
    return (rows + 7) / 8;
}

HASH_FUNCTION bool value_is_null(const array_t *array, uint64_t row)
{
    return array->validity && !bit_at(array->validity, row);
}

/* The bytes that an array's `values` take. */
HASH_FUNCTION uint64_t values_size(value_type_t type, uint64_t rows)
{
    if (type.kind == VALUE_BIT)
        return bitmap_size(rows);
    return type.kind == VALUE_BYTES ? (rows + 1) * sizeof(uint64_t) : rows * type.width;
}

/* Whether a value fits a word, so that two are equal exactly when their value_words are. */
HASH_FUNCTION bool type_is_word(value_type_t type)
{
    return type.kind != VALUE_OPAQUE && type.kind != VALUE_BYTES && type.width <= 8;
}

/* For a type that is a word: its bits, zero-extended. */
HASH_FUNCTION uint64_t value_bits(value_type_t type, const array_t *array, uint64_t row)
{
    switch (type.width) {
    case 0:
        return bit_at(array->values, row);
    case 1:
        return ((const uint8_t *)array->values)[row];
    case 2:
        return ((const uint16_t *)array->values)[row];
    case 4:
        return ((const uint32_t *)array->values)[row];
    default:
        return ((const uint64_t *)array->values)[row];
    }
}

/* For any other type. */
HASH_FUNCTION byte_run_t value_run(value_type_t type, const array_t *array, uint64_t row)
{
    const uint64_t *offsets = (const uint64_t *)array->values;
    byte_run_t run;
    if (type.kind == VALUE_BYTES) {
        run.start = array->bytes + offsets[row];
        run.size = offsets[row + 1] - offsets[row];
    } else {
        run.start = (const uint8_t *)array->values + row * type.width;
        run.size = type.width;
    }
    return run;
}

HASH_FUNCTION uint64_t sign_bit(uint32_t width)
{
    return UINT64_C(1) << (8 * width - 1) % 64;
}

/* One pattern for both zeros, and one for all NaNs. */
HASH_FUNCTION uint64_t float_canonical(uint64_t bits, uint32_t width)
{
    const uint64_t magnitude = bits & (sign_bit(width) - 1);
    const uint64_t infinity = width == 8   ? UINT64_C(0x7ff0000000000000)
                              : width == 4 ? 0x7f800000
                                           : 0x7c00;
    if (magnitude > infinity)
        return infinity | infinity >> 1;
    return magnitude ? bits : 0;
}

HASH_FUNCTION uint64_t word_fold(uint64_t word, uint64_t next)
{
    word = hash_key(word);
    return (word ^ word >> 29) + next;
}

HASH_FUNCTION uint64_t load_unaligned(const uint8_t *from, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, from, size);
    return word;
}

/* A longer run's words are summed, not chained, so that a GPU's threads can share them. */
enum { LONG_RUN_BYTES = 256 };

HASH_FUNCTION uint64_t long_run_term(uint64_t word, uint64_t offset)
{
    return word_fold(word + offset * HASH_MULTIPLIER_2, 0);
}

/* Reads no byte outside the run: its last word overlaps the one before. */
HASH_FUNCTION uint64_t run_word(byte_run_t run)
{
    const uint8_t *at = run.start;
    uint64_t word = run.size, last = 0;
    if (run.size > LONG_RUN_BYTES) {
        for (uint64_t done = 0; done + 8 < run.size; done += 8)
            word += long_run_term(load_unaligned(at + done, 8), done);
        last = load_unaligned(at + run.size - 8, 8);
    } else if (run.size >= 8) {
        for (uint64_t done = 0; done + 8 < run.size; done += 8)
            word = word_fold(word, load_unaligned(at + done, 8));
        last = load_unaligned(at + run.size - 8, 8);
    } else if (run.size >= 4) {
        last = load_unaligned(at, 4) | load_unaligned(at + run.size - 4, 4) << 32;
    } else if (run.size) {
        last = at[0] | (uint64_t)at[run.size / 2] << 8 | (uint64_t)at[run.size - 1] << 16;
    }
    return word_fold(word, last);
}

/* Equal values have equal words. An integer's is its bits; a null's may equal some value's. */
HASH_FUNCTION uint64_t value_word(value_type_t type, const array_t *array, uint64_t row)
{
    if (value_is_null(array, row))
        return NULL_WORD;
    if (!type_is_word(type))
        return run_word(value_run(type, array, row));
    const uint64_t bits = value_bits(type, array, row);
    return type.kind == VALUE_FLOAT ? float_canonical(bits, type.width) : bits;
}

/* What hash_key is given for a row: the first key's word, with each further one folded in. */
HASH_FUNCTION uint64_t row_word(const value_type_t *types, const array_t *columns,
                                const uint32_t *keys, uint32_t n_keys, uint64_t row)
{
    uint64_t word = 0; /* which word_fold leaves out */
    for (uint32_t i = 0; i < n_keys; i++)
        word = word_fold(word, value_word(types[keys[i]], &columns[keys[i]], row));
    return word;
}

/* For a type that is a word: an unsigned number of the same width that is ordered as the value. */
HASH_FUNCTION uint64_t bits_rank(value_type_t type, uint64_t bits)
{
    if (type.kind != VALUE_SIGNED && type.kind != VALUE_FLOAT)
        return bits;
    const uint64_t sign = sign_bit(type.width);
    if (type.kind == VALUE_SIGNED)
        return bits ^ sign;
    bits = float_canonical(bits, type.width);
    return bits & sign ? ~bits & (sign - 1) : bits | sign;
}

HASH_FUNCTION int runs_compare(byte_run_t a, byte_run_t b)
{
    const uint64_t shared = a.size < b.size ? a.size : b.size;
#ifdef __CUDA_ARCH__
    for (uint64_t i = 0; i < shared; i++)
        if (a.start[i] != b.start[i])
            return a.start[i] < b.start[i] ? -1 : 1;
#else
    const int order = shared ? memcmp(a.start, b.start, shared) : 0;
    if (order)
        return order < 0 ? -1 : 1;
#endif
    return (a.size > b.size) - (a.size < b.size);
}

HASH_FUNCTION int wide_integers_compare(byte_run_t a, byte_run_t b)
{
    for (uint64_t i = a.size, flip = 0x80; i--; flip = 0)
        if (a.start[i] != b.start[i])
            return (a.start[i] ^ flip) < (b.start[i] ^ flip) ? -1 : 1;
    return 0;
}

/* -1, 0 or 1, for two values that are not null. */
HASH_FUNCTION int values_compare(value_type_t type, const array_t *a, uint64_t a_row,
                                 const array_t *b, uint64_t b_row)
{
    if (type_is_word(type)) {
        const uint64_t x = bits_rank(type, value_bits(type, a, a_row));
        const uint64_t y = bits_rank(type, value_bits(type, b, b_row));
        return (x > y) - (x < y);
    }
    const byte_run_t x = value_run(type, a, a_row), y = value_run(type, b, b_row);
    return type.kind == VALUE_SIGNED ? wide_integers_compare(x, y) : runs_compare(x, y);
}

/* The same for any two, as a key of an ordering. */
HASH_FUNCTION int keys_compare(value_type_t type, key_order_t order, const array_t *a,
                               uint64_t a_row, const array_t *b, uint64_t b_row)
{
    const int a_is_null = value_is_null(a, a_row), b_is_null = value_is_null(b, b_row);
    if (a_is_null || b_is_null)
        return order.nulls_first ? b_is_null - a_is_null : a_is_null - b_is_null;
    const int ascending = values_compare(type, a, a_row, b, b_row);
    return order.descending ? -ascending : ascending;
}

#endif
