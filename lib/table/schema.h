/* The names and types of a table's columns. Immutable; free one with free(). */
#ifndef GDRT_TABLE_SCHEMA_H
#define GDRT_TABLE_SCHEMA_H

#include "device/kernels.h"
#include "table/format.h"
#include "wire/codec.h"

typedef struct schema {
    uint32_t n_columns;
    const char **names, **formats;
    gdrt_type_t *storage;
    value_type_t *types;
    /* Its form on the wire. Schemas are equal when these bytes are. */
    const void *encoded;
    size_t encoded_size;
} schema_t;

/* A schema in the making. A zeroed one is empty. The first mistake is kept for the end. */
typedef struct draft {
    writer_t encoded;
    uint32_t n_columns;
    fault_t fault;
} draft_t;

/* Checks a user's name, which may be NULL, and format. The column is called name + suffix. */
void draft_add(draft_t *draft, const char *name, const char *suffix, const char *format);
/* Frees the draft. */
schema_t *draft_finish(draft_t *draft, fault_t *fault);

schema_t *schema_read(reader_t *reader, fault_t *fault);
/* Reads past one, and returns its number of columns. */
uint32_t schema_skip(reader_t *reader);
schema_t *schema_copy(const schema_t *schema, fault_t *fault);
/* A copy in the caller's memory, of schema_size bytes. */
schema_t *schema_copy_to(void *memory, const schema_t *schema);
size_t schema_size(const schema_t *schema);

format_t schema_format(const schema_t *schema, uint32_t column);

bool schema_look_up(const schema_t *schema, const char *name, uint32_t *column);
/* `table` names it in the error: "the left table". `name` may be NULL. */
bool schema_find(const schema_t *schema, const char *table, const char *name, uint32_t *column,
                 fault_t *fault);
/* Fails, naming a column that differs, unless a partition's schema is its table's. */
bool schema_check_same(const schema_t *found, const schema_t *wanted, fault_t *fault);

typedef struct keys {
    uint32_t count;
    uint32_t columns[KERNEL_MAX_KEYS];
} keys_t;

/* For a user's list of at least one distinct column. */
bool schema_find_keys(const schema_t *schema, const char *table, const char *const *names,
                      keys_t *keys, fault_t *fault);
/* Fails if a column's values have no order. */
bool schema_check_ordered(const schema_t *schema, uint32_t column, fault_t *fault);

/* Which key a column is, if it is one. `place` may be NULL. */
bool keys_find(const keys_t *keys, uint32_t column, uint32_t *place);
bool keys_are_same(const keys_t *a, const keys_t *b);
/* Columns 0 to count - 1. */
keys_t keys_leading(uint32_t count);

#endif
