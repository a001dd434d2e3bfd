/* Loops over sort codes. Compilers vectorise them well, so each instruction set merely has its own
 * copy of them. */
#ifndef GDRT_DEVICE_HOST_SIMD_CODES_H
#define GDRT_DEVICE_HOST_SIMD_CODES_H

#include "device/host/column.h"

/* The codes from `least` to `most`, in parts of 1 << shift. */
typedef struct code_span {
    uint64_t least;
    uint64_t most;
    unsigned shift;
} code_span_t;

typedef struct simd_codes {
    void (*of_integers)(uint64_t *codes, const uint64_t *values, size_t count, uint64_t flip);
    code_span_t (*span)(const uint64_t *codes, size_t count);
    void (*parts)(uint32_t *parts, const uint64_t *codes, size_t count, code_span_t span);
    /* Replaces each code, which is within the span, by its part and then 32 bits of its row. */
    void (*pair_with_rows)(uint64_t *codes, const uint32_t *rows, size_t count, code_span_t span);
} simd_codes_t;

/* The least and the greatest code are for nulls. */
static inline uint64_t code_clear_of_nulls(uint64_t code)
{
    return min_u64(max_u64(code, 1), UINT64_MAX - 1);
}

/* A code outside the span is in the nearest part. */
static inline uint32_t code_part(code_span_t span, uint64_t code)
{
    return (uint32_t)((min_u64(max_u64(code, span.least), span.most) - span.least) >> span.shift);
}

/* Defines `codes_table`, of functions that have these attributes. */
/* NOLINTBEGIN(bugprone-macro-parentheses): attributes cannot have any */
#define DEFINE_SIMD_CODES(ATTRIBUTES)                                                              \
    ATTRIBUTES static void codes_of_integers(                                                      \
        uint64_t *restrict codes, const uint64_t *restrict values, size_t count, uint64_t flip)    \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            codes[i] = code_clear_of_nulls(values[i] ^ flip);                                      \
    }                                                                                              \
    ATTRIBUTES static code_span_t codes_span(const uint64_t *codes, size_t count)                  \
    {                                                                                              \
        uint64_t least = UINT64_MAX, most = 0;                                                     \
        for (size_t i = 0; i < count; i++) {                                                       \
            least = min_u64(least, codes[i]);                                                      \
            most = max_u64(most, codes[i]);                                                        \
        }                                                                                          \
        return (code_span_t){least, most, 0};                                                      \
    }                                                                                              \
    ATTRIBUTES static void codes_parts(uint32_t *parts, const uint64_t *codes, size_t count,       \
                                       code_span_t span)                                           \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            parts[i] = code_part(span, codes[i]);                                                  \
    }                                                                                              \
    ATTRIBUTES static void codes_pair_with_rows(uint64_t *codes, const uint32_t *rows,             \
                                                size_t count, code_span_t span)                    \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            codes[i] = (codes[i] - span.least) >> span.shift << 32 | rows[i];                      \
    }                                                                                              \
    static const simd_codes_t codes_table = {codes_of_integers, codes_span, codes_parts,           \
                                             codes_pair_with_rows}
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
