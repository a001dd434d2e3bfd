/* What every unit test needs: cmocka, and seeded random numbers. */
#ifndef GDRT_TESTS_UNIT_UNIT_H
#define GDRT_TESTS_UNIT_UNIT_H

#include "base/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is missing from \"%s\"", part, text);                                 \
    } while (0)

/* Advances `seed`. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    uint64_t bits = *seed += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bound ? (bits ^ bits >> 31) % bound : 0;
}

#endif
