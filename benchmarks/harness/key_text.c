#include "harness/key_text.h"

#include "harness/random.h"

#include <string.h>

enum { DIGIT_BITS = 6, LETTER_BITS = 4 };

size_t key_text_write(uint64_t key, char text[KEY_TEXT_MAX])
{
    for (size_t i = 0; i < KEY_TEXT_MIN; i++)
        text[i] = (char)('0' + (key >> DIGIT_BITS * (KEY_TEXT_MIN - 1 - i)) % (1 << DIGIT_BITS));
    uint64_t letters = random_at(key, 0);
    const size_t length = KEY_TEXT_MIN + letters % (KEY_TEXT_MAX - KEY_TEXT_MIN + 1);
    for (size_t i = KEY_TEXT_MIN; i < length; i++, letters >>= LETTER_BITS)
        text[i] = (char)('a' + letters % (1 << LETTER_BITS));
    return length;
}

uint64_t key_text_read(const char *text, size_t length)
{
    uint64_t key = 0;
    for (size_t i = 0; i < length && i < KEY_TEXT_MIN; i++)
        key = (key << DIGIT_BITS) + (uint64_t)(text[i] - '0');
    char right[KEY_TEXT_MAX];
    if (key_text_write(key, right) == length && memcmp(text, right, length) == 0)
        return key;
    return random_at(key, length);
}
