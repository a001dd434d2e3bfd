/* cmocka, with the headers that it needs before it. */
#ifndef GDRT_TESTS_DEVICE_CHECK_H
#define GDRT_TESTS_DEVICE_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* Zeroed memory, or the end of the program. */
static inline void *must_calloc(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!block)
        abort();
    return block;
}

#endif
