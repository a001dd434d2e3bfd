#include "table/concat.h"

#include "table/bitmap.h"

/* `columns` is reused for each part. */
typedef struct joining {
    const schema_t *schema;
    object_t *const *parts;
    size_t n_parts;
    array_t *columns;
} joining_t;

static bool open_part(const joining_t *job, size_t index, slab_t *slab, fault_t *fault)
{
    const object_t *part = job->parts[index];
    frame_t frame;
    if (!frame_read(part->meta, part->meta_size, part->size, job->schema, &frame, fault))
        return false;
    *slab = frame_slab(job->schema, &frame, part, job->columns);
    return true;
}

static bool measure(const joining_t *job, uint64_t *rows, array_shape_t *shapes, fault_t *fault)
{
    for (size_t i = 0; i < job->n_parts; i++) {
        slab_t part;
        if (!open_part(job, i, &part, fault))
            return false;
        *rows += part.rows;
        for (uint32_t column = 0; column < job->schema->n_columns; column++) {
            shapes[column].n_bytes += part.columns[column].n_bytes;
            shapes[column].has_validity |= part.columns[column].validity != NULL;
        }
    }
    return true;
}

static void append_bytes(const array_t *to, uint64_t first, const array_t *from, uint64_t rows)
{
    uint64_t *offsets = (uint64_t *)to->values + first;
    const uint64_t base = first ? offsets[0] : 0;
    for (uint64_t row = 0; row <= rows; row++)
        offsets[row] = base + ((const uint64_t *)from->values)[row];
    copy_bytes(to->bytes + base, from->bytes, from->n_bytes);
}

static void append(value_type_t type, const array_t *to, uint64_t first, const array_t *from,
                   uint64_t rows)
{
    if (to->validity)
        bitmap_append(to->validity, first, from->validity, 0, rows);
    if (type.kind == VALUE_BIT)
        bitmap_append(to->values, first, from->values, 0, rows);
    else if (type.kind == VALUE_BYTES)
        append_bytes(to, first, from, rows);
    else
        memcpy((char *)to->values + first * type.width, from->values, rows * type.width);
}

static void fill(const joining_t *job, const slab_t *whole)
{
    uint64_t first = 0;
    slab_t part;
    fault_t impossible; /* each has been opened before */
    for (size_t i = 0; i < job->n_parts && open_part(job, i, &part, &impossible); i++) {
        for (uint32_t column = 0; part.rows && column < job->schema->n_columns; column++)
            append(job->schema->types[column], &whole->columns[column], first,
                   &part.columns[column], part.rows);
        first += part.rows;
    }
}

object_t *frames_concat(store_t *store, const schema_t *schema, object_t *const *parts,
                        size_t n_parts, fault_t *fault)
{
    array_t *columns = array_new(2 * (size_t)schema->n_columns, sizeof *columns);
    array_shape_t *shapes = array_new(schema->n_columns, sizeof *shapes);
    const joining_t job = {schema, parts, n_parts, columns};
    slab_shape_t shape = {.columns = shapes};
    object_t *whole = NULL;
    frame_t frame;
    if (!columns || !shapes)
        FAIL_NO_HEAP(fault);
    else if (measure(&job, &shape.rows, shapes, fault))
        whole = frame_new(store, schema, &shape, 0, false, &frame, fault);
    if (whole) {
        const slab_t slab = frame_slab(schema, &frame, whole, columns + schema->n_columns);
        fill(&job, &slab);
    }
    free(columns);
    free(shapes);
    return whole;
}
