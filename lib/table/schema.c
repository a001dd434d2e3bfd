#include "table/schema.h"

#include "base/text.h"
#include "device/kernels.h"
#include "wire/messages.h"

enum { LONGEST_NAME = 255 };

static const struct {
    const char *name;
    uint8_t width;
    bool is_integer;
} type_facts[] = {
    [GDRT_INT8] = {"int8", 1, true},        [GDRT_INT16] = {"int16", 2, true},
    [GDRT_INT32] = {"int32", 4, true},      [GDRT_INT64] = {"int64", 8, true},
    [GDRT_UINT8] = {"uint8", 1, true},      [GDRT_UINT16] = {"uint16", 2, true},
    [GDRT_UINT32] = {"uint32", 4, true},    [GDRT_UINT64] = {"uint64", 8, true},
    [GDRT_FLOAT32] = {"float32", 4, false}, [GDRT_FLOAT64] = {"float64", 8, false},
};

static bool is_type(uint64_t type)
{
    return type < COUNT_OF(type_facts) && type_facts[type].name;
}

const char *type_name(gdrt_type_t type)
{
    return type_facts[type].name;
}

/* One allocation holds the struct, the encoded form that the names point into, and the arrays. */
static schema_t *decode(const void *encoded, size_t size, uint32_t n_columns, fault_t *fault)
{
    schema_t *schema =
        malloc(sizeof *schema + size + n_columns * (sizeof(char *) + sizeof(gdrt_type_t) + 1));
    if (!schema) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    schema->n_columns = n_columns;
    schema->encoded = memcpy(schema + 1, encoded, size);
    schema->encoded_size = size;
    schema->names = (const char **)((char *)(schema + 1) + size);
    schema->types = (gdrt_type_t *)(schema->names + n_columns);
    schema->widths = (uint8_t *)(schema->types + n_columns);
    reader_t reader = reader_of(schema->encoded, size);
    read_u64(&reader);
    for (uint32_t i = 0; i < n_columns; i++) {
        schema->types[i] = (gdrt_type_t)read_u64(&reader);
        schema->widths[i] = type_facts[schema->types[i]].width;
        schema->names[i] = read_text(&reader);
    }
    return schema;
}

schema_t *schema_read(reader_t *reader, fault_t *fault)
{
    const reader_t start = *reader;
    const uint64_t n_columns = read_u64(reader);
    bool ok = n_columns && n_columns <= KERNEL_MAX_COLUMNS;
    for (uint64_t i = 0; ok && i < n_columns; i++)
        ok = is_type(read_u64(reader)) && *read_text(reader);
    if (ok)
        return decode(start.at, start.left - reader->left, (uint32_t)n_columns, fault);
    reject_message(fault);
    return NULL;
}

schema_t *schema_copy(const schema_t *schema, fault_t *fault)
{
    return decode(schema->encoded, schema->encoded_size, schema->n_columns, fault);
}

static bool check_columns(uint32_t n_columns, const char *const *names, const gdrt_type_t *types,
                          fault_t *fault)
{
    if (!n_columns || n_columns > KERNEL_MAX_COLUMNS)
        return FAIL(fault, GDRT_ERR_INVALID, "a table has 1 to %d columns, not %u",
                    KERNEL_MAX_COLUMNS, n_columns);
    if (!names || !types)
        return FAIL(fault, GDRT_ERR_INVALID, "the batch's `%s` is NULL", names ? "types" : "names");
    for (uint32_t i = 0; i < n_columns; i++) {
        if (!names[i] || !*names[i] || strlen(names[i]) > LONGEST_NAME)
            return FAIL(fault, GDRT_ERR_INVALID, "column %u needs a name of 1 to %d bytes", i,
                        LONGEST_NAME);
        if (!is_type(types[i]))
            return FAIL(fault, GDRT_ERR_INVALID, "column '%s' has type %d, which is no gdrt_type_t",
                        names[i], (int)types[i]);
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (strcmp(names[earlier], names[i]) == 0)
                return FAIL(fault, GDRT_ERR_INVALID, "two columns are named '%s'", names[i]);
    }
    return true;
}

schema_t *schema_new(uint32_t n_columns, const char *const *names, const gdrt_type_t *types,
                     fault_t *fault)
{
    if (!check_columns(n_columns, names, types, fault))
        return NULL;
    writer_t writer = {0};
    write_u64(&writer, n_columns);
    for (uint32_t i = 0; i < n_columns; i++) {
        write_u64(&writer, types[i]);
        write_text(&writer, names[i]);
    }
    schema_t *schema = NULL;
    if (writer.failed)
        FAIL_NO_HEAP(fault);
    else
        schema = decode(writer.data, writer.size, n_columns, fault);
    writer_free(&writer);
    return schema;
}

static bool look_up(const schema_t *schema, const char *name, uint32_t *column)
{
    for (*column = 0; *column < schema->n_columns; ++*column)
        if (strcmp(schema->names[*column], name) == 0)
            return true;
    return false;
}

schema_t *schema_join(const schema_t *left, const schema_t *right, uint32_t right_key,
                      const char *suffix, fault_t *fault)
{
    const uint32_t n_columns = left->n_columns + right->n_columns - 1;
    const char **names = array_new(n_columns, sizeof *names);
    gdrt_type_t *types = array_new(n_columns, sizeof *types);
    /* One byte too many, so that an overlong name is refused and not cut. */
    char(*renamed)[LONGEST_NAME + 2] = array_new(right->n_columns, sizeof *renamed);
    schema_t *schema = NULL;
    if (names && types && renamed) {
        memcpy(names, left->names, left->n_columns * sizeof *names);
        memcpy(types, left->types, left->n_columns * sizeof *types);
        for (uint32_t i = 0, at = left->n_columns, clash; i < right->n_columns; i++) {
            if (i == right_key)
                continue;
            text_append(renamed[i], sizeof renamed[i], "%s%s", right->names[i],
                        look_up(left, right->names[i], &clash) ? suffix : "");
            names[at] = renamed[i];
            types[at++] = right->types[i];
        }
        if (!(schema = schema_new(n_columns, names, types, fault)))
            fault_prefix(fault, "in the result, with suffix \"%.64s\"", suffix);
    } else {
        FAIL_NO_HEAP(fault);
    }
    free(names);
    free(types);
    free(renamed);
    return schema;
}

bool schema_find(const schema_t *schema, const char *table, const char *name, uint32_t *column,
                 fault_t *fault)
{
    if (!name)
        return FAIL(fault, GDRT_ERR_INVALID, "the name of a column of %s is NULL", table);
    return look_up(schema, name, column) ||
           FAIL(fault, GDRT_ERR_INVALID, "%s has no column '%.255s' (it has %s)", table, name,
                schema_text(schema).text);
}

bool schema_find_key(const schema_t *schema, const char *table, const char *name, uint32_t *column,
                     fault_t *fault)
{
    if (!name)
        return FAIL(fault, GDRT_ERR_INVALID, "the key is NULL; name a column of %s", table);
    return schema_find(schema, table, name, column, fault) &&
           (type_facts[schema->types[*column]].is_integer ||
            FAIL(fault, GDRT_ERR_INVALID, "key '%s' of %s is %s, but a key must be an integer",
                 name, table, type_name(schema->types[*column])));
}

schema_text_t schema_text(const schema_t *schema)
{
    schema_text_t result = {""};
    for (uint32_t i = 0; i < schema->n_columns; i++)
        text_append(result.text, sizeof result.text, "%s%s %s", i ? ", " : "", schema->names[i],
                    type_name(schema->types[i]));
    return result;
}
