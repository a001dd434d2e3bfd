/* Bitmaps in host memory, at any bit offset. */
#ifndef GDRT_TABLE_BITMAP_H
#define GDRT_TABLE_BITMAP_H

#include <stdint.h>

/* A cut at a multiple of so many rows shifts no bitmap, and leaves buffers aligned. */
enum { EVEN_ROWS = 512 };

/* Writes `count` bits from bit `to_first` on, and leaves the earlier ones. With no source, they are
 * all set. */
void bitmap_append(uint8_t *to, uint64_t to_first, const uint8_t *from, uint64_t from_first,
                   uint64_t count);

uint64_t bitmap_count_clear(const uint8_t *bitmap, uint64_t first, uint64_t count);

static inline void bitmap_set(uint8_t *bitmap, uint64_t bit)
{
    bitmap[bit / 8] |= (uint8_t)(1U << bit % 8);
}

#endif
