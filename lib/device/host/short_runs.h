/* Hashing, copying and comparing strings. Most are short, and their lengths unpredictable, so those
 * of 8 to 32 bytes all take the same four overlapping words. No byte outside a run is touched. */
#ifndef GDRT_DEVICE_HOST_SHORT_RUNS_H
#define GDRT_DEVICE_HOST_SHORT_RUNS_H

#include "device/host/column.h"
#include "device/values.h"

static inline bool run_is_four_words(uint64_t size)
{
    return size >= 8 && size <= 32;
}

/* The same as run_word. */
static inline uint64_t run_hash(byte_run_t run)
{
    const uint64_t size = run.size;
    if (!run_is_four_words(size))
        return run_word(run);
    uint64_t folded[4] = {size};
    folded[1] = word_fold(folded[0], load_unaligned(run.start, 8));
    folded[2] = word_fold(folded[1], load_unaligned(run.start + min_u64(8, size - 8), 8));
    folded[3] = word_fold(folded[2], load_unaligned(run.start + min_u64(16, size - 8), 8));
    return word_fold(folded[(size - 1) / 8], load_unaligned(run.start + size - 8, 8));
}

static inline void run_copy(uint8_t *restrict to, byte_run_t from)
{
    const uint64_t size = from.size;
    if (run_is_four_words(size)) {
        const uint64_t second = min_u64(8, size - 8), third = min_u64(16, size - 8);
        memcpy(to, from.start, 8);
        memcpy(to + second, from.start + second, 8);
        memcpy(to + third, from.start + third, 8);
        memcpy(to + size - 8, from.start + size - 8, 8);
    } else if (size > 32) {
        memcpy(to, from.start, size);
    } else if (size >= 4) {
        memcpy(to, from.start, 4);
        memcpy(to + size - 4, from.start + size - 4, 4);
    } else if (size > 0) {
        to[0] = from.start[0];
        to[size / 2] = from.start[size / 2];
        to[size - 1] = from.start[size - 1];
    }
}

static inline uint64_t runs_differ_at(byte_run_t a, byte_run_t b, uint64_t offset, size_t size)
{
    return load_unaligned(a.start + offset, size) ^ load_unaligned(b.start + offset, size);
}

static inline bool runs_equal(byte_run_t a, byte_run_t b)
{
    const uint64_t size = a.size;
    if (size != b.size)
        return false;
    if (run_is_four_words(size))
        return !(runs_differ_at(a, b, 0, 8) | runs_differ_at(a, b, min_u64(8, size - 8), 8) |
                 runs_differ_at(a, b, min_u64(16, size - 8), 8) |
                 runs_differ_at(a, b, size - 8, 8));
    if (size >= 4 && size < 8)
        return !(runs_differ_at(a, b, 0, 4) | runs_differ_at(a, b, size - 4, 4));
    return size == 0 || memcmp(a.start, b.start, size) == 0;
}

#endif
