#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

typedef struct unit {
    const char *name;
    double scale;
} unit_t;

static const unit_t size_units[] = {
    {"", 1},         {"b", 1},        {"kb", 1e3},     {"mb", 1e6},    {"gb", 1e9},
    {"tb", 1e12},    {"k", 0x1p10},   {"m", 0x1p20},   {"g", 0x1p30},  {"t", 0x1p40},
    {"ki", 0x1p10},  {"mi", 0x1p20},  {"gi", 0x1p30},  {"ti", 0x1p40}, {"kib", 0x1p10},
    {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40},
};

static const unit_t time_units[] = {
    {"", 1e9},         {"us", 1e3},      {"ms", 1e6},      {"s", 1e9},        {"sec", 1e9},
    {"second", 1e9},   {"seconds", 1e9}, {"m", 60e9},      {"min", 60e9},     {"minute", 60e9},
    {"minutes", 60e9}, {"h", 3600e9},    {"hour", 3600e9}, {"hours", 3600e9},
};

static const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool text_is_word(const char *text, const char *word)
{
    const size_t length = strlen(word);
    text = skip_blanks(text);
    return strncasecmp(text, word, length) == 0 && !*skip_blanks(text + length);
}

/* Reads digits, which underscores may separate, onto `value`. Returns how many there were. */
static int read_digits(const char **text, double *value)
{
    int count = 0;
    for (const char *c = *text; isdigit((unsigned char)*c); *text = ++c, count++) {
        *value = *value * 10 + (*c - '0');
        if (c[1] == '_' && isdigit((unsigned char)c[2]))
            c++;
    }
    return count;
}

/* Returns what follows the number, or NULL. strtod would follow the application's locale. */
static const char *read_number(const char *text, double *value)
{
    *value = 0;
    text = skip_blanks(text);
    const int whole_digits = read_digits(&text, value);
    int decimals = 0;
    if (*text == '.') {
        text++;
        decimals = read_digits(&text, value);
    }
    if (whole_digits + decimals == 0)
        return NULL;
    double exponent = 0;
    if (tolower((unsigned char)*text) == 'e') {
        text += text[1] == '+' ? 2 : 1;
        if (!read_digits(&text, &exponent) || exponent > 30)
            return NULL;
    }
    for (int i = 0; i < (int)exponent; i++)
        *value *= 10;
    double divisor = 1;
    while (decimals--)
        divisor *= 10;
    *value /= divisor;
    return text;
}

static bool read_scaled(const char *text, const unit_t *units, size_t n_units, uint64_t *value)
{
    double number;
    const char *unit = read_number(text, &number);
    for (size_t i = 0; unit && i < n_units; i++) {
        const double scaled = number * units[i].scale + 0.5;
        if (text_is_word(unit, units[i].name) && scaled < 0x1p62) {
            *value = (uint64_t)scaled;
            return true;
        }
    }
    return false;
}

bool text_to_bool(const char *text, bool *value)
{
    static const char *const words[][2] = {
        {"0", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"}, {"off", "on"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_is_word(text, words[i][0]) || text_is_word(text, words[i][1])) {
            *value = text_is_word(text, words[i][1]);
            return true;
        }
    }
    return false;
}

bool text_to_amount(const char *text, amount_t *value)
{
    *value = (amount_t){0};
    double number;
    const char *unit = read_number(text, &number);
    if (!unit || number <= 0)
        return false;
    if (text_is_word(unit, "%")) {
        value->share = number / 100;
        return number <= 100;
    }
    if (text_is_word(unit, "") && number < 1) { /* Dask's way to write a share */
        value->share = number;
        return true;
    }
    return read_scaled(text, size_units, COUNT_OF(size_units), &value->bytes) && value->bytes;
}

bool text_to_nanoseconds(const char *text, uint64_t *value)
{
    return read_scaled(text, time_units, COUNT_OF(time_units), value);
}

unsigned text_distance(const char *a, const char *b)
{
    enum { LONGEST = 63 };
    const size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
    uint8_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            uint64_t best = i + j;
            if (i && j) {
                const bool same =
                    tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
                best = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !same);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_u64(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

void text_append(char *text, size_t size, const char *format, ...)
{
    const size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text + used, size - used, format, args);
    va_end(args);
}

size_text_t size_text(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    size_text_t result = {""};
    text_append(result.text, sizeof result.text, "%.*f %s", value == (unsigned)value ? 0 : 2, value,
                names[unit]);
    return result;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (text_starts_with(text, *prefixes))
            return true;
    return false;
}
