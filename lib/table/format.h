/* A column's type is known by its Arrow format string. Layouts that are converted on the way in,
 * such as 32-bit offsets and views, share the format of what they become. */
#ifndef GDRT_TABLE_FORMAT_H
#define GDRT_TABLE_FORMAT_H

#include "device/values.h"

#include <gdrt/table.h>

enum { FORMAT_SIZE = 96 };

typedef struct format {
    char text[FORMAT_SIZE];
    char name[FORMAT_SIZE + 24]; /* for people: "timestamp[us, UTC]" */
    gdrt_type_t storage;
    value_type_t value;
    bool is_summable, is_ordered;
} format_t;

/* False for a type that a column cannot have. */
bool format_parse(const char *text, format_t *format);
/* NULL for GDRT_FIXED, and for what is no gdrt_type_t. */
const char *format_of_type(gdrt_type_t type);
/* What an unsupported format stands for, such as "a list". */
const char *format_explain(const char *text);

/* Whether equal bits mean equal values in both. */
bool formats_agree(const char *a, const char *b);

#endif
