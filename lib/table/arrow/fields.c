#include "table/arrow/fields.h"

#include "table/arrow/columns.h"

enum { MOST_DICTIONARIES = 8 }; /* within each other */

static bool is_index_format(const char *format)
{
    return *format && !format[1] && strchr("cCsSiIlL", *format);
}

static bool check_field(const struct ArrowSchema *field, int64_t column, fault_t *fault)
{
    const char *name = field && field->name ? field->name : "";
    for (unsigned depth = 0; field && field->format && depth < MOST_DICTIONARIES; depth++) {
        if (!field->dictionary)
            return true;
        if (!is_index_format(field->format))
            break;
        field = field->dictionary;
    }
    return FAIL(fault, GDRT_ERR_INVALID,
                "column %lld, '%.255s', has no format, or a dictionary without integer indexes",
                (long long)column, name);
}

static bool check_struct(const struct ArrowSchema *given, fault_t *fault)
{
    if (!given || !given->release || !given->format)
        return FAIL(fault, GDRT_ERR_INVALID, "the Arrow schema is NULL, or has been released");
    if (strcmp(given->format, "+s") != 0)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the Arrow schema has format \"%.64s\", but a table needs a record batch: a "
                    "struct, \"+s\", with a child for each column",
                    given->format);
    if (given->n_children < 1 || given->n_children > KERNEL_MAX_COLUMNS || !given->children)
        return FAIL(fault, GDRT_ERR_INVALID, "a table has 1 to %d columns, not %lld",
                    KERNEL_MAX_COLUMNS, given->children ? (long long)given->n_children : 0);
    for (int64_t i = 0; i < given->n_children; i++)
        if (!check_field(given->children[i], i, fault))
            return false;
    return true;
}

schema_t *arrow_schema_import(const struct ArrowSchema *given, fault_t *fault)
{
    if (!check_struct(given, fault))
        return NULL;
    draft_t draft = {0};
    for (int64_t i = 0; i < given->n_children; i++)
        draft_add(&draft, given->children[i]->name, "", arrow_value_format(given->children[i]));
    return draft_finish(&draft, fault);
}

/* A consumer may move a field out and release the rest, so each holds the block. The list of the
 * fields follows them, and then our schema, which has the texts. */
typedef struct exported {
    _Atomic size_t refs;
    struct ArrowSchema fields[];
} exported_t;

static void release_schema(struct ArrowSchema *schema)
{
    exported_t *exported = schema->private_data;
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    schema->release = NULL;
    if (!--exported->refs)
        free(exported);
}

bool arrow_schema_export(const schema_t *schema, struct ArrowSchema *out, fault_t *fault)
{
    const size_t n = schema->n_columns;
    exported_t *exported =
        malloc(sizeof *exported + n * (sizeof *out + sizeof(void *)) + schema_size(schema));
    if (!exported)
        return FAIL_NO_HEAP(fault);
    exported->refs = n + 1;
    struct ArrowSchema **children = (struct ArrowSchema **)(exported->fields + n);
    const schema_t *texts = schema_copy_to(children + n, schema);
    for (size_t i = 0; i < n; i++) {
        children[i] = &exported->fields[i];
        *children[i] = (struct ArrowSchema){.format = texts->formats[i],
                                            .name = texts->names[i],
                                            .flags = ARROW_FLAG_NULLABLE,
                                            .release = release_schema,
                                            .private_data = exported};
    }
    *out = (struct ArrowSchema){.format = "+s",
                                .name = "",
                                .n_children = (int64_t)n,
                                .children = children,
                                .release = release_schema,
                                .private_data = exported};
    return true;
}
