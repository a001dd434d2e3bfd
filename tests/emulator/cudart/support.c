#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A single write keeps the lines of different ranks apart. */
__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
    char line[1024];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "cuda-emulator: %s\n", line);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    abort();
}

void *allocate_zeroed(size_t size)
{
    void *block = calloc(1, size ? size : 1);
    if (!block)
        die("no host memory for %zu bytes", size);
    return block;
}

void *duplicate(const void *bytes, size_t size)
{
    return memcpy(allocate_zeroed(size), bytes, size);
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        die("no host memory for a string");
    return text;
}

void *reserve_pages(void *where, size_t size, int protection)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (where ? MAP_FIXED : 0);
    void *pages = mmap(where, size, protection, flags, -1, 0);
    if (pages == MAP_FAILED)
        die("cannot reserve %zu bytes of address space: %s", size, strerror(errno));
    madvise(pages, size, MADV_DONTDUMP);
    madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

/* FNV-1a. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}
