/* The names and types of a table's columns. Immutable; free one with free(). */
#ifndef GDRT_TABLE_SCHEMA_H
#define GDRT_TABLE_SCHEMA_H

#include "base/fault.h"
#include "wire/codec.h"

#include <gdrt/table.h>

typedef struct schema {
    uint32_t n_columns;
    const char **names;
    gdrt_type_t *types;
    uint8_t *widths;
    /* Its form on the wire. Schemas are equal when these bytes are. */
    const void *encoded;
    size_t encoded_size;
} schema_t;

/* Checks a user's names and types, and copies them. */
schema_t *schema_new(uint32_t n_columns, const char *const *names, const gdrt_type_t *types,
                     fault_t *fault);
schema_t *schema_read(reader_t *reader, fault_t *fault);
schema_t *schema_copy(const schema_t *schema, fault_t *fault);

/* The left columns, then the right ones but for their key; a name that is taken gets `suffix`. */
schema_t *schema_join(const schema_t *left, const schema_t *right, uint32_t right_key,
                      const char *suffix, fault_t *fault);

/* `table` names it in the error: "the left table". `name` may be NULL. */
bool schema_find(const schema_t *schema, const char *table, const char *name, uint32_t *column,
                 fault_t *fault);
/* The same, for a column that must be fit to partition and join on. */
bool schema_find_key(const schema_t *schema, const char *table, const char *name, uint32_t *column,
                     fault_t *fault);

typedef struct schema_text {
    char text[FAULT_TEXT_MAX / 3];
} schema_text_t;

/* "key int64, price float64" */
schema_text_t schema_text(const schema_t *schema);
const char *type_name(gdrt_type_t type);

#endif
