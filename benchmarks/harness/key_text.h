/* A string for each 64-bit key: 11 digits in base 64, from the most significant, and then 0 to 14
 * letters that depend on the key. Small keys therefore share a prefix, as serial numbers do. */
#ifndef GDRT_BENCH_KEY_TEXT_H
#define GDRT_BENCH_KEY_TEXT_H

#include <stddef.h>
#include <stdint.h>

enum { KEY_TEXT_MIN = 11, KEY_TEXT_MAX = 25, KEY_TEXT_MEAN = 18 };

/* Writes no terminator. Returns the length. */
size_t key_text_write(uint64_t key, char text[KEY_TEXT_MAX]);

/* The reverse. A text with any byte wrong gives an unrelated number. */
uint64_t key_text_read(const char *text, size_t length);

#endif
