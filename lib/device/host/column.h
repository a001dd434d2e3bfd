/* Values of any width. Inner loops work on 64-bit values, and convert a batch at a time. */
#ifndef GDRT_DEVICE_HOST_COLUMN_H
#define GDRT_DEVICE_HOST_COLUMN_H

#include "base/memory.h"

enum { CACHE_LINE = 64 };

/* For a function that takes a width, so that each caller gets a loop for its constant one. */
#define SPECIALISED static inline __attribute__((always_inline))

/* Calls function(width, ...) with a constant width. */
#define FOR_WIDTH(width, function, ...)                                                            \
    ((width) == 8   ? function(8, __VA_ARGS__)                                                     \
     : (width) == 4 ? function(4, __VA_ARGS__)                                                     \
     : (width) == 2 ? function(2, __VA_ARGS__)                                                     \
                    : function(1, __VA_ARGS__))

SPECIALISED uint64_t column_load(unsigned width, const void *column, size_t row)
{
    switch (width) {
    case 1:
        return ((const uint8_t *)column)[row];
    case 2:
        return ((const uint16_t *)column)[row];
    case 4:
        return ((const uint32_t *)column)[row];
    default:
        return ((const uint64_t *)column)[row];
    }
}

SPECIALISED void column_store(unsigned width, void *column, size_t row, uint64_t value)
{
    switch (width) {
    case 1:
        ((uint8_t *)column)[row] = (uint8_t)value;
        break;
    case 2:
        ((uint16_t *)column)[row] = (uint16_t)value;
        break;
    case 4:
        ((uint32_t *)column)[row] = (uint32_t)value;
        break;
    default:
        ((uint64_t *)column)[row] = value;
    }
}

SPECIALISED void column_widen(unsigned width, uint64_t *restrict to, const void *restrict from,
                              size_t rows)
{
    for (size_t i = 0; i < rows; i++)
        to[i] = column_load(width, from, i);
}

/* Stores every `stride`th value. */
SPECIALISED void column_narrow(unsigned width, void *restrict to, const uint64_t *restrict from,
                               size_t stride, size_t rows)
{
    for (size_t i = 0; i < rows; i++)
        column_store(width, to, i, from[i * stride]);
}

/* Up to 64 bits from any place in a bitmap, which need not be padded. The rest are garbage. */
static inline uint64_t bitmap_read(const uint8_t *bitmap, uint64_t first, size_t count)
{
    const uint8_t *from = bitmap + first / 8;
    const unsigned skip = first % 8;
    uint64_t bits = 0;
    if (skip + count <= 56) {
        for (size_t i = 0; 8 * i < skip + count; i++)
            bits |= (uint64_t)from[i] << 8 * i;
        return bits >> skip;
    }
    memcpy(&bits, from, sizeof bits);
    return skip + count > 64 ? bits >> skip | (uint64_t)from[8] << (64 - skip) : bits >> skip;
}

/* Writes 1 to 64 bits within one word of an output's bitmap. Other threads may be writing the rest
 * of that word. */
static inline void bitmap_write(void *bitmap, uint64_t first, size_t count, uint64_t bits)
{
    uint64_t *word = (uint64_t *)bitmap + first / 64;
    if (count == 64) {
        *word = bits;
        return;
    }
    const uint64_t mask = ((UINT64_C(1) << count) - 1) << first % 64;
    __atomic_fetch_and(word, ~mask, __ATOMIC_RELAXED);
    __atomic_fetch_or(word, bits << first % 64 & mask, __ATOMIC_RELAXED);
}

/* Asks for memory that a sequential reader will come to. Reading in batches leaves the hardware's
 * own prefetcher idle most of the time. The addresses may lie beyond the column. */
static inline void column_prefetch(const void *start, size_t size, size_t distance)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)((uintptr_t)start + distance + offset));
}

#endif
