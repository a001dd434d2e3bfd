#include "table/format.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

enum { WIDEST_VALUE = 1 << 20 };

typedef struct plain_format {
    const char *text, *name;
    gdrt_type_t storage;
    value_type_t value;
} plain_format_t;

/* The first row of each storage type is that type's own. */
static const plain_format_t plain_formats[] = {
    {"c", "int8", GDRT_INT8, {VALUE_SIGNED, 1}},
    {"s", "int16", GDRT_INT16, {VALUE_SIGNED, 2}},
    {"i", "int32", GDRT_INT32, {VALUE_SIGNED, 4}},
    {"l", "int64", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"C", "uint8", GDRT_UINT8, {VALUE_UNSIGNED, 1}},
    {"S", "uint16", GDRT_UINT16, {VALUE_UNSIGNED, 2}},
    {"I", "uint32", GDRT_UINT32, {VALUE_UNSIGNED, 4}},
    {"L", "uint64", GDRT_UINT64, {VALUE_UNSIGNED, 8}},
    {"f", "float32", GDRT_FLOAT32, {VALUE_FLOAT, 4}},
    {"g", "float64", GDRT_FLOAT64, {VALUE_FLOAT, 8}},
    {"b", "bool", GDRT_BOOL, {VALUE_BIT, 0}},
    {"U", "string", GDRT_STRING, {VALUE_BYTES, 0}},
    {"Z", "binary", GDRT_BINARY, {VALUE_BYTES, 0}},
    {"n", "null", GDRT_BOOL, {VALUE_BIT, 0}},
    {"e", "float16", GDRT_FIXED, {VALUE_FLOAT, 2}},
    {"tdD", "date32", GDRT_INT32, {VALUE_SIGNED, 4}},
    {"tdm", "date64", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"tts", "time32[s]", GDRT_INT32, {VALUE_SIGNED, 4}},
    {"ttm", "time32[ms]", GDRT_INT32, {VALUE_SIGNED, 4}},
    {"ttu", "time64[us]", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"ttn", "time64[ns]", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"tDs", "duration[s]", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"tDm", "duration[ms]", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"tDu", "duration[us]", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"tDn", "duration[ns]", GDRT_INT64, {VALUE_SIGNED, 8}},
    {"tiM", "month_interval", GDRT_INT32, {VALUE_SIGNED, 4}},
    {"tiD", "day_time_interval", GDRT_FIXED, {VALUE_OPAQUE, 8}},
    {"tin", "month_day_nano_interval", GDRT_FIXED, {VALUE_OPAQUE, 16}},
};

static const char *converted_format(const char *text)
{
    if (strcmp(text, "u") == 0 || strcmp(text, "vu") == 0)
        return "U";
    return strcmp(text, "z") == 0 || strcmp(text, "vz") == 0 ? "Z" : text;
}

static bool parse_plain(const char *text, format_t *format)
{
    for (size_t i = 0; i < COUNT_OF(plain_formats); i++) {
        const plain_format_t *plain = &plain_formats[i];
        if (strcmp(text, plain->text) != 0)
            continue;
        text_append(format->text, sizeof format->text, "%s", text);
        text_append(format->name, sizeof format->name, "%s", plain->name);
        format->storage = plain->storage;
        format->value = plain->value;
        format->is_summable = !text[1] && plain->storage <= GDRT_FLOAT64;
        format->is_ordered = plain->value.kind != VALUE_OPAQUE; /* is a month over 30 days? */
        return true;
    }
    return false;
}

static bool parse_timestamp(const char *text, format_t *format)
{
    if (!text_starts_with(text, "ts") || !text[2] || !strchr("smun", text[2]) || text[3] != ':')
        return false;
    const char *zone = text + 4;
    text_append(format->text, sizeof format->text, "%s", text);
    text_append(format->name, sizeof format->name, "timestamp[%.*ss%s%s]", text[2] != 's', text + 2,
                *zone ? ", " : "", zone);
    format->storage = GDRT_INT64;
    format->value = (value_type_t){VALUE_SIGNED, 8};
    return true;
}

/* Reads up to `most` small numbers between commas, which must be all of the text. */
static size_t parse_numbers(const char *text, long *numbers, size_t most)
{
    for (size_t count = 0; count < most && isdigit((unsigned char)text[*text == '-']);) {
        char *end;
        numbers[count] = strtol(text, &end, 10);
        if (numbers[count] < -WIDEST_VALUE || numbers[count++] > WIDEST_VALUE)
            return 0;
        if (*end != ',')
            return *end ? 0 : count;
        text = end + 1;
    }
    return 0;
}

static bool parse_decimal(const char *text, format_t *format)
{
    long numbers[] = {0, 0, 128};
    if (!text_starts_with(text, "d:") || parse_numbers(text + 2, numbers, 3) < 2)
        return false;
    const long precision = numbers[0], scale = numbers[1], bits = numbers[2];
    if (precision < 1 || (bits != 32 && bits != 64 && bits != 128 && bits != 256))
        return false;
    text_append(format->text, sizeof format->text, "d:%ld,%ld", precision, scale);
    if (bits != 128)
        text_append(format->text, sizeof format->text, ",%ld", bits);
    text_append(format->name, sizeof format->name, "decimal%ld(%ld, %ld)", bits, precision, scale);
    format->value = (value_type_t){VALUE_SIGNED, (uint32_t)bits / 8};
    return true;
}

static bool parse_fixed_binary(const char *text, format_t *format)
{
    long width;
    if (!text_starts_with(text, "w:") || !parse_numbers(text + 2, &width, 1) || width < 1)
        return false;
    text_append(format->text, sizeof format->text, "w:%ld", width);
    text_append(format->name, sizeof format->name, "fixed_size_binary[%ld]", width);
    format->value = (value_type_t){VALUE_OPAQUE, (uint32_t)width};
    return true;
}

bool format_parse(const char *text, format_t *format)
{
    *format = (format_t){.storage = GDRT_FIXED, .is_ordered = true};
    return strlen(text) < FORMAT_SIZE &&
           (parse_plain(converted_format(text), format) || parse_timestamp(text, format) ||
            parse_decimal(text, format) || parse_fixed_binary(text, format));
}

const char *format_of_type(gdrt_type_t type)
{
    for (size_t i = 0; type != GDRT_FIXED && i < COUNT_OF(plain_formats); i++)
        if (plain_formats[i].storage == type)
            return plain_formats[i].text;
    return NULL;
}

const char *format_explain(const char *text)
{
    static const char *const nested[][2] = {
        {"+s", "a struct"}, {"+m", "a map"},  {"+u", "a union"}, {"+r", "run-end encoded"},
        {"+l", "a list"},   {"+L", "a list"}, {"+v", "a list"},  {"+w", "a list"},
    };
    for (size_t i = 0; i < COUNT_OF(nested); i++)
        if (text_starts_with(text, nested[i][0]))
            return nested[i][1];
    return "of an unknown type";
}

bool formats_agree(const char *a, const char *b)
{
    /* With any time zone, a timestamp counts from the epoch in UTC. */
    return strcmp(a, b) == 0 ||
           (text_starts_with(a, "ts") && strncmp(a, b, 4) == 0 && a[4] && b[4]);
}
