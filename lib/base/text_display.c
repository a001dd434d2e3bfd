/* Text and figures as a terminal is to show them. */
#include "base/clock.h"
#include "base/text.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *text_escape(char *out, const char *text)
{
    static const char digits[] = "0123456789abcdef";
    while (*text) {
        const unsigned char *at = (const unsigned char *)text;
        const size_t size = utf8_control_size(text) ? 0 : utf8_character_size(text);
        const char escape[TEXT_ESCAPE_SIZE] = {'\\', 'x', digits[*at / 16], digits[*at % 16]};
        out = size ? mempcpy(out, text, size) : mempcpy(out, escape, sizeof escape);
        text += size ? size : 1;
    }
    return out;
}

figure_text_t count_text(uint64_t count)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    figure_text_t figure = {""};
    char *end = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return figure;
}

/* With whole numbers, since printf's decimal point is the application's locale's. */
static figure_text_t in_unit(uint64_t nanoseconds, uint64_t unit, const char *name)
{
    figure_text_t figure = {""};
    const uint64_t tenths = (10 * nanoseconds + unit / 2) / unit;
    if (tenths < 100 && tenths % 10)
        text_append(figure.text, sizeof figure.text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10,
                    tenths % 10, name);
    else
        text_append(figure.text, sizeof figure.text, "%" PRIu64 " %s", (tenths + 5) / 10, name);
    return figure;
}

figure_text_t time_text(uint64_t nanoseconds)
{
    if (nanoseconds < MILLISECOND)
        return in_unit(nanoseconds, MICROSECOND, "us");
    if (nanoseconds < SECOND)
        return in_unit(nanoseconds, MILLISECOND, "ms");
    if (nanoseconds < 60 * SECOND)
        return in_unit(nanoseconds, SECOND, "s");
    const bool has_hours = nanoseconds >= 3600 * SECOND;
    const uint64_t small = nanoseconds / (has_hours ? 60 * SECOND : SECOND);
    figure_text_t figure = {""};
    text_append(figure.text, sizeof figure.text, "%" PRIu64 " %s", small / 60,
                has_hours ? "h" : "min");
    if (small % 60)
        text_append(figure.text, sizeof figure.text, " %" PRIu64 " %s", small % 60,
                    has_hours ? "min" : "s");
    return figure;
}

char *text_copy(const char *text, size_t most)
{
    const size_t length = strnlen(text, most);
    char *copy = malloc(length + 1);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}
