/* What translated kernels use. They are compiled with -fwrapv and -fno-strict-aliasing. */
#ifndef EMULATOR_PRELUDE_H
#define EMULATOR_PRELUDE_H

#include "addresses.h"

#include <fenv.h>
#include <math.h>
#include <string.h>
#include <time.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

/* A kernel's body is one switch on thread->resume_at. */
#define SUSPEND(new_state, point, at_line)                                                         \
    do {                                                                                           \
        thread->state = (new_state);                                                               \
        thread->resume_at = (point);                                                               \
        thread->line = (at_line);                                                                  \
        return;                                                                                    \
    case (point):;                                                                                 \
    } while (0)

/* Kernels on different streams really do run at once. */
#define UPDATE_ATOMICALLY(at, old, update)                                                         \
    do {                                                                                           \
        __typeof__(old) desired;                                                                   \
        __atomic_load((at), &(old), __ATOMIC_RELAXED);                                             \
        do                                                                                         \
            desired = (update);                                                                    \
        while (!__atomic_compare_exchange((at), &(old), &desired, true, __ATOMIC_SEQ_CST,          \
                                          __ATOMIC_RELAXED));                                      \
    } while (0)

static inline f32 as_f32(u32 bits)
{
    f32 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline f64 as_f64(u64 bits)
{
    f64 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline u32 bits_of_f32(f32 value)
{
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline u64 bits_of_f64(f64 value)
{
    u64 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline f32 flush_f32(f32 value)
{
    return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

static inline f64 flush_f64(f64 value)
{
    return fpclassify(value) == FP_SUBNORMAL ? copysign(0, value) : value;
}

/* NaN becomes 0. */
static inline f64 saturate(f64 value)
{
    return value > 0 ? fmin(value, 1) : 0;
}

/* As fmin and fmax, but -0 is less than +0. */
static inline f64 lesser(f64 a, f64 b)
{
    return a == b ? (signbit(a) ? a : b) : fmin(a, b);
}

static inline f64 greater(f64 a, f64 b)
{
    return a == b ? (signbit(a) ? b : a) : fmax(a, b);
}

/* Exact wherever a 64-bit integer could hold the value, and beyond its range otherwise. */
static inline s128 to_wide_integer(f64 value)
{
    return (s128)fmax(fmin(value, 0x1p65), -0x1p65);
}

static inline s128 clamp(s128 value, s128 least, s128 greatest)
{
    return value < least ? least : value > greatest ? greatest : value;
}

static inline u32 at_most(u32 value, u32 limit)
{
    return value < limit ? value : limit;
}

static inline u32 bit_length(u64 value)
{
    return value ? 64 - (u32)__builtin_clzll(value) : 0;
}

static inline u64 low_bits(u32 count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline u64 reverse_bits(u64 value)
{
    u64 reversed = 0;
    for (int i = 0; i < 64; i++)
        reversed = reversed << 1 | (value >> i & 1);
    return reversed;
}

static inline u64 extract_field(u64 value, u32 position, u32 length, u32 width, bool is_signed)
{
    position &= 0xff;
    length &= 0xff;
    if (length == 0)
        return 0;
    u64 mask = position < width ? low_bits(at_most(length, width - position)) : 0;
    u64 field = mask ? value >> position & mask : 0;
    bool is_negative = is_signed && (value >> at_most(position + length - 1, width - 1) & 1);
    return is_negative ? field | ~mask : field;
}

static inline u64 insert_field(u64 field, u64 into, u32 position, u32 length)
{
    position &= 0xff;
    if (position >= 64)
        return into;
    u64 mask = low_bits(length & 0xff) << position;
    return (into & ~mask) | (field << position & mask);
}

static inline u32 find_nth_bit(u32 mask, u32 base, s32 offset)
{
    if (offset == 0)
        return mask >> (base & 31) & 1 ? base : UINT32_MAX;
    s32 direction = offset > 0 ? 1 : -1;
    for (u32 at = base; at < 32; at += (u32)direction)
        if ((mask >> at & 1) && (offset -= direction) == 0)
            return at;
    return UINT32_MAX;
}

/* Each nibble of the selector picks one of eight bytes, or with its top bit, that byte's sign. */
static inline u32 permute_bytes(u32 low, u32 high, u32 selector)
{
    u64 bytes = (u64)high << 32 | low;
    u32 result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        u8 byte = (u8)(bytes >> 8 * (selector & 7));
        result |= (u32)(selector & 8 ? (byte & 0x80 ? 0xff : 0) : byte) << 8 * i;
    }
    return result;
}

static inline u32 three_way_logic(u32 a, u32 b, u32 c, u32 truth_table)
{
    u32 result = 0;
    for (int row = 0; row < 8; row++)
        if (truth_table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

typedef enum shuffle { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BFLY, SHUFFLE_IDX } shuffle_t;

/* `bounds` holds the last lane that may be read, and the mask that splits the warp in segments. */
static inline void aim_shuffle(thread_t *thread, shuffle_t mode, u32 operand, u32 bounds)
{
    int lane = (int)thread->lane;
    int amount = (int)(operand & 31);
    int segment = (int)(bounds >> 8 & 31);
    int limit = (lane & segment) | ((int)(bounds & 31) & ~segment);
    int source = mode == SHUFFLE_UP     ? lane - amount
                 : mode == SHUFFLE_DOWN ? lane + amount
                 : mode == SHUFFLE_BFLY ? lane ^ amount
                                        : (lane & segment) | (amount & ~segment);
    thread->target_in_range = mode == SHUFFLE_UP ? source >= limit : source <= limit;
    thread->target = (u32)(thread->target_in_range ? source : lane);
}

static inline void copy_padded(thread_t *thread, u8 *to, u32 size, u64 from, u32 available,
                               int line)
{
    for (u32 i = 0; i < size; i++)
        to[i] = i < available ? *(u8 *)global_at(thread, from + i, 1, ACCESS_READ, line) : 0;
}

/* The three addresses are those of the call's parameters, in local memory. */
static inline void call_printf(thread_t *thread, u64 result, u64 format, u64 arguments, int line)
{
    *(s32 *)local_at(thread, (u32)result, sizeof(s32), line) =
        thread->grid->print(thread, *(u64 *)local_at(thread, (u32)format, sizeof(u64), line),
                            *(u64 *)local_at(thread, (u32)arguments, sizeof(u64), line), line);
}

static inline u64 nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}

#endif
