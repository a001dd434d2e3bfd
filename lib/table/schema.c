#include "table/schema.h"

#include "base/text.h"
#include "wire/messages.h"

enum { LONGEST_NAME = 255 };

static size_t size_for(uint32_t n_columns, size_t encoded_size)
{
    return sizeof(schema_t) + encoded_size +
           n_columns * (2 * sizeof(char *) + sizeof(value_type_t) + sizeof(gdrt_type_t));
}

size_t schema_size(const schema_t *schema)
{
    return size_for(schema->n_columns, schema->encoded_size);
}

/* One block holds the struct, the encoded form that the texts point into, and the arrays. */
static schema_t *decode(schema_t *schema, const void *encoded, size_t size, uint32_t n_columns)
{
    schema->n_columns = n_columns;
    schema->encoded = memcpy(schema + 1, encoded, size);
    schema->encoded_size = size;
    schema->names = (const char **)((char *)(schema + 1) + size);
    schema->formats = schema->names + n_columns;
    schema->types = (value_type_t *)(schema->formats + n_columns);
    schema->storage = (gdrt_type_t *)(schema->types + n_columns);
    reader_t reader = reader_of(schema->encoded, size);
    read_u64(&reader);
    for (uint32_t i = 0; i < n_columns; i++) {
        schema->formats[i] = read_text(&reader);
        schema->names[i] = read_text(&reader);
        const format_t format = schema_format(schema, i);
        schema->types[i] = format.value;
        schema->storage[i] = format.storage;
    }
    return schema;
}

static schema_t *decode_on_heap(const void *encoded, size_t size, uint32_t n_columns,
                                fault_t *fault)
{
    schema_t *schema = malloc(size_for(n_columns, size));
    if (schema)
        return decode(schema, encoded, size, n_columns);
    FAIL_NO_HEAP(fault);
    return NULL;
}

schema_t *schema_read(reader_t *reader, fault_t *fault)
{
    const reader_t start = *reader;
    const uint64_t n_columns = read_u64(reader);
    bool ok = n_columns && n_columns <= KERNEL_MAX_COLUMNS;
    format_t format;
    for (uint64_t i = 0; ok && i < n_columns; i++)
        ok = format_parse(read_text(reader), &format) && *read_text(reader);
    if (ok)
        return decode_on_heap(start.at, start.left - reader->left, (uint32_t)n_columns, fault);
    reject_message(fault);
    return NULL;
}

uint32_t schema_skip(reader_t *reader)
{
    const uint64_t n_columns = read_u64(reader);
    reader->failed |= n_columns > KERNEL_MAX_COLUMNS;
    for (uint64_t i = 0; !reader->failed && i < 2 * n_columns; i++)
        read_text(reader);
    return (uint32_t)n_columns;
}

schema_t *schema_copy(const schema_t *schema, fault_t *fault)
{
    return decode_on_heap(schema->encoded, schema->encoded_size, schema->n_columns, fault);
}

schema_t *schema_copy_to(void *memory, const schema_t *schema)
{
    return decode(memory, schema->encoded, schema->encoded_size, schema->n_columns);
}

format_t schema_format(const schema_t *schema, uint32_t column)
{
    format_t format;
    format_parse(schema->formats[column], &format);
    return format;
}

void draft_add(draft_t *draft, const char *name, const char *suffix, const char *format)
{
    const uint32_t column = draft->n_columns++;
    if (draft->fault.status != GDRT_OK)
        return;
    char whole[LONGEST_NAME + 2] = ""; /* one byte too many, so that none is cut unnoticed */
    text_append(whole, sizeof whole, "%s%s", name ? name : "", suffix);
    format_t parsed;
    if (!*whole || strlen(whole) > LONGEST_NAME) {
        FAIL(&draft->fault, GDRT_ERR_INVALID, "column %u needs a name of 1 to %d bytes", column,
             LONGEST_NAME);
    } else if (!format_parse(format, &parsed)) {
        FAIL(&draft->fault, GDRT_ERR_INVALID,
             "column '%s' is %s (Arrow format \"%.64s\"), and a table holds only fixed-width "
             "values, strings and binary; leave it out, or flatten or cast it first",
             whole, format_explain(format), format);
    } else {
        if (!column)
            write_u64(&draft->encoded, 0); /* for the count */
        write_text(&draft->encoded, parsed.text);
        write_text(&draft->encoded, whole);
    }
}

static bool check_draft(const draft_t *draft, fault_t *fault)
{
    if (draft->fault.status != GDRT_OK) {
        *fault = draft->fault;
        return false;
    }
    if (!draft->n_columns || draft->n_columns > KERNEL_MAX_COLUMNS)
        return FAIL(fault, GDRT_ERR_INVALID, "a table has 1 to %d columns, not %u",
                    KERNEL_MAX_COLUMNS, draft->n_columns);
    return (draft->encoded.data && !draft->encoded.failed) || FAIL_NO_HEAP(fault);
}

static bool check_distinct(const schema_t *schema, fault_t *fault)
{
    for (uint32_t i = 0, first; i < schema->n_columns; i++)
        if (schema_look_up(schema, schema->names[i], &first) && first < i)
            return FAIL(fault, GDRT_ERR_INVALID, "two columns are named '%s'", schema->names[i]);
    return true;
}

schema_t *draft_finish(draft_t *draft, fault_t *fault)
{
    schema_t *schema = NULL;
    if (check_draft(draft, fault)) {
        *(uint64_t *)draft->encoded.data = draft->n_columns;
        schema = decode_on_heap(draft->encoded.data, draft->encoded.size, draft->n_columns, fault);
    }
    writer_free(&draft->encoded);
    if (!schema || check_distinct(schema, fault))
        return schema;
    free(schema);
    return NULL;
}

typedef struct schema_text {
    char text[FAULT_TEXT_MAX / 3];
} schema_text_t;

/* "key int64, price float64" */
static schema_text_t schema_text(const schema_t *schema)
{
    schema_text_t result = {""};
    for (uint32_t i = 0; i < schema->n_columns; i++)
        text_append(result.text, sizeof result.text, "%s%s %s", i ? ", " : "", schema->names[i],
                    schema_format(schema, i).name);
    return result;
}

bool schema_look_up(const schema_t *schema, const char *name, uint32_t *column)
{
    for (*column = 0; *column < schema->n_columns; ++*column)
        if (strcmp(schema->names[*column], name) == 0)
            return true;
    return false;
}

bool schema_find(const schema_t *schema, const char *table, const char *name, uint32_t *column,
                 fault_t *fault)
{
    if (!name)
        return FAIL(fault, GDRT_ERR_INVALID, "the name of a column of %s is NULL", table);
    return schema_look_up(schema, name, column) ||
           FAIL(fault, GDRT_ERR_INVALID, "%s has no column '%.255s' (it has %s)", table, name,
                schema_text(schema).text);
}

bool schema_check_same(const schema_t *found, const schema_t *wanted, fault_t *fault)
{
    uint32_t i = 0;
    while (i < found->n_columns && i < wanted->n_columns &&
           strcmp(found->names[i], wanted->names[i]) == 0 &&
           strcmp(found->formats[i], wanted->formats[i]) == 0)
        i++;
    return (i == found->n_columns && i == wanted->n_columns) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "it differs from column '%s' on: it has columns (%s), but its table has (%s)",
                (i < wanted->n_columns ? wanted : found)->names[i], schema_text(found).text,
                schema_text(wanted).text);
}

bool schema_find_keys(const schema_t *schema, const char *table, const char *const *names,
                      keys_t *keys, fault_t *fault)
{
    *keys = (keys_t){0};
    if (!names || !*names)
        return FAIL(fault, GDRT_ERR_INVALID, "there is no key; name columns of %s with GDRT_NAMES",
                    table);
    for (uint32_t column; *names; keys->columns[keys->count++] = column, names++) {
        if (keys->count == KERNEL_MAX_KEYS)
            return FAIL(fault, GDRT_ERR_INVALID, "a key has at most %d columns", KERNEL_MAX_KEYS);
        if (!schema_find(schema, table, *names, &column, fault))
            return false;
        if (keys_find(keys, column, NULL))
            return FAIL(fault, GDRT_ERR_INVALID, "the key of %s has column '%s' twice", table,
                        *names);
    }
    return true;
}

bool schema_check_ordered(const schema_t *schema, uint32_t column, fault_t *fault)
{
    const format_t format = schema_format(schema, column);
    return format.is_ordered ||
           FAIL(fault, GDRT_ERR_INVALID,
                "column '%s' is %s, whose values have no order; cast it to a duration first",
                schema->names[column], format.name);
}

bool keys_find(const keys_t *keys, uint32_t column, uint32_t *place)
{
    for (uint32_t i = 0; i < keys->count; i++) {
        if (keys->columns[i] != column)
            continue;
        if (place)
            *place = i;
        return true;
    }
    return false;
}

bool keys_are_same(const keys_t *a, const keys_t *b)
{
    return a->count == b->count &&
           memcmp(a->columns, b->columns, a->count * sizeof *a->columns) == 0;
}

keys_t keys_leading(uint32_t count)
{
    keys_t keys = {.count = count};
    for (uint32_t i = 0; i < count; i++)
        keys.columns[i] = i;
    return keys;
}
