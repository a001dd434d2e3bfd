#ifndef GDRT_BASE_UTF8_H
#define GDRT_BASE_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* 0 unless a whole character starts there. */
static inline size_t utf8_character_size(const char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    if (*at < 0x80)
        return 1;
    const size_t size = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
    uint32_t code = *at & 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    return code < least[size] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : size;
}

/* 0 unless a control character starts there, which a terminal might act on. */
static inline size_t utf8_control_size(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (*at == 0xc2)
        return (at[1] & 0xe0) == 0x80 ? 2 : 0;
    return *at < ' ' || *at == 0x7f;
}

#endif
