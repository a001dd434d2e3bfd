#include "table/frame.h"

#include "store/chain.h"
#include "store/spans.h"

#define FRAME_MAGIC UINT32_C(0x6d726667)
/* Keeps every size far from overflow. */
#define LARGEST_BUFFER (UINT64_C(1) << 48)

/* There follow the schema, each column's shape, the bucket boundaries, and the notes. */
typedef struct frame_header {
    uint32_t magic;
    uint32_t bucket_bits;
    uint64_t rows;
    uint64_t n_notes;
} frame_header_t;

static uint64_t encode_shape(array_shape_t shape)
{
    return shape.n_bytes << 1 | shape.has_validity;
}

static array_shape_t decode_shape(uint64_t shape)
{
    return (array_shape_t){shape >> 1, shape & 1};
}

/* Moves `end` past the column. */
static column_layout_t lay_out(value_type_t type, uint64_t rows, array_shape_t shape, uint64_t *end)
{
    column_layout_t layout = {0};
    if (!rows)
        return layout;
    layout.sizes[BUFFER_VALIDITY] = shape.has_validity ? bitmap_size(rows) : 0;
    layout.sizes[BUFFER_VALUES] = values_size(type, rows);
    layout.sizes[BUFFER_BYTES] = type.kind == VALUE_BYTES ? shape.n_bytes : 0;
    for (size_t buffer = 0; buffer < BUFFERS; buffer++) {
        layout.offsets[buffer] = *end;
        *end += round_up(layout.sizes[buffer], KERNEL_ALIGNMENT);
    }
    return layout;
}

static bool add_size(value_type_t type, uint64_t rows, array_shape_t shape, uint64_t *size)
{
    if (rows > LARGEST_BUFFER / max_u64(type.width, 8) || shape.n_bytes > LARGEST_BUFFER)
        return false;
    lay_out(type, rows, shape, size);
    return true;
}

static array_shape_t shape_at(const slab_shape_t *shape, uint32_t column)
{
    return shape->columns && shape->rows ? shape->columns[column] : (array_shape_t){0};
}

static size_t boundary_count(uint32_t bucket_bits)
{
    return bucket_bits ? ((size_t)1 << bucket_bits) + 1 : 0;
}

static bool measure(const schema_t *schema, const slab_shape_t *shape, uint32_t n_notes,
                    uint64_t *size, size_t *meta_size, fault_t *fault)
{
    *size = 0;
    *meta_size =
        sizeof(frame_header_t) + schema->encoded_size +
        (schema->n_columns + boundary_count(shape->bucket_bits) + n_notes) * sizeof(uint64_t);
    for (uint32_t i = 0; i < schema->n_columns; i++)
        if (!add_size(schema->types[i], shape->rows, shape_at(shape, i), size))
            return FAIL(fault, GDRT_ERR_MEMORY, "%llu rows cannot fit in memory",
                        (unsigned long long)shape->rows);
    return true;
}

static frame_t write_meta(void *meta, const schema_t *schema, const slab_shape_t *shape,
                          uint32_t n_notes)
{
    frame_header_t *header = meta;
    *header = (frame_header_t){FRAME_MAGIC, shape->bucket_bits, shape->rows, n_notes};
    memcpy(header + 1, schema->encoded, schema->encoded_size);
    uint64_t *shapes = (uint64_t *)((char *)(header + 1) + schema->encoded_size);
    for (uint32_t i = 0; i < schema->n_columns; i++)
        shapes[i] = encode_shape(shape_at(shape, i));
    uint64_t *starts = shapes + schema->n_columns;
    return (frame_t){shape->rows, shape->bucket_bits,
                     n_notes,     shapes,
                     starts,      starts + boundary_count(shape->bucket_bits)};
}

object_t *frame_new(store_t *store, const schema_t *schema, const slab_shape_t *shape,
                    uint32_t n_notes, bool on_device, frame_t *frame, fault_t *fault)
{
    uint64_t size;
    size_t meta_size;
    object_t *object = measure(schema, shape, n_notes, &size, &meta_size, fault)
                           ? object_new(store, size, on_device, NULL, meta_size, fault)
                           : NULL;
    if (object)
        *frame = write_meta(object->meta, schema, shape, n_notes);
    return object;
}

/* `shapes` and `spans` are room to work in. */
static object_t *scatter(const schema_t *schema, const slab_t *slab, bool on_device, lease_t *lease,
                         array_shape_t *shapes, span_t *spans, fault_t *fault)
{
    uint64_t size = 0;
    size_t n_spans = 0, meta_size;
    for (uint32_t i = 0; i < schema->n_columns; i++) {
        const array_t *array = &slab->columns[i];
        const void *buffers[BUFFERS] = {array->validity, array->values, array->bytes};
        shapes[i] = (array_shape_t){array->n_bytes, array->validity != NULL};
        const column_layout_t layout = lay_out(schema->types[i], slab->rows, shapes[i], &size);
        for (size_t buffer = 0; buffer < BUFFERS; buffer++)
            if (layout.sizes[buffer])
                spans[n_spans++] =
                    (span_t){layout.offsets[buffer], layout.sizes[buffer], buffers[buffer]};
    }
    const slab_shape_t shape = {.rows = slab->rows, .columns = shapes};
    object_t *object =
        measure(schema, &shape, 0, &size, &meta_size, fault)
            ? object_scatter(spans, n_spans, size, on_device, meta_size, lease, fault)
            : NULL;
    if (object)
        write_meta(object->meta, schema, &shape, 0);
    return object;
}

object_t *frame_around(store_t *store, const schema_t *schema, const slab_t *slab, bool on_device,
                       lease_t *lease, fault_t *fault)
{
    array_shape_t *shapes = array_new(schema->n_columns, sizeof *shapes);
    span_t *spans = array_new((size_t)schema->n_columns * BUFFERS, sizeof *spans);
    object_t *object = NULL;
    if (!shapes || !spans)
        FAIL_NO_HEAP(fault);
    else if (!slab->rows)
        object = frame_new(store, schema, &(slab_shape_t){0}, 0, false, &(frame_t){0}, fault);
    else
        object = scatter(schema, slab, on_device, lease, shapes, spans, fault);
    free(shapes);
    free(spans);
    if (!object || !slab->rows)
        lease->ended(lease);
    return object;
}

object_t *frame_chain(const schema_t *schema, const slab_shape_t *shape, chain_link_t *links,
                      bool on_device, frame_t *frame, fault_t *fault)
{
    uint64_t size, end = 0;
    size_t meta_size;
    if (!measure(schema, shape, 0, &size, &meta_size, fault))
        return NULL;
    chain_link_t *link = links;
    for (uint32_t i = 0; i < schema->n_columns; i++) {
        const column_layout_t layout =
            lay_out(schema->types[i], shape->rows, shape_at(shape, i), &end);
        for (size_t buffer = 0; buffer < BUFFERS; buffer++, link++) {
            link->offset = layout.offsets[buffer];
            link->size = layout.sizes[buffer];
        }
    }
    object_t *chain = chain_new(links, (size_t)(link - links), size, on_device, meta_size, fault);
    if (chain)
        *frame = write_meta(chain->meta, schema, shape, 0);
    return chain;
}

void frame_layouts(const schema_t *schema, const frame_t *frame, column_layout_t *layouts)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < schema->n_columns; i++)
        layouts[i] = lay_out(schema->types[i], frame->rows, decode_shape(frame->shapes[i]), &end);
}

column_layout_t frame_layout(const schema_t *schema, const frame_t *frame, uint32_t column)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < column; i++)
        lay_out(schema->types[i], frame->rows, decode_shape(frame->shapes[i]), &end);
    return lay_out(schema->types[column], frame->rows, decode_shape(frame->shapes[column]), &end);
}

slab_t frame_slab(const schema_t *schema, const frame_t *frame, const object_t *object,
                  array_t *columns)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < schema->n_columns; i++) {
        const column_layout_t layout =
            lay_out(schema->types[i], frame->rows, decode_shape(frame->shapes[i]), &end);
        void *buffers[BUFFERS];
        for (size_t buffer = 0; buffer < BUFFERS; buffer++)
            buffers[buffer] =
                layout.sizes[buffer] ? object_at(object, layout.offsets[buffer]) : NULL;
        if (schema->types[i].kind == VALUE_BYTES && !buffers[BUFFER_BYTES])
            buffers[BUFFER_BYTES] = buffers[BUFFER_VALUES]; /* even empty strings need a start */
        columns[i] = (array_t){buffers[BUFFER_VALUES], buffers[BUFFER_VALIDITY],
                               buffers[BUFFER_BYTES], layout.sizes[BUFFER_BYTES]};
    }
    return (slab_t){frame->rows, columns, frame->bucket_bits, frame->bucket_starts};
}

static const frame_header_t *read_header(reader_t *meta, fault_t *fault)
{
    const frame_header_t *header = READ(meta, frame_header_t);
    if (header && header->magic == FRAME_MAGIC && header->n_notes <= UINT32_MAX &&
        header->bucket_bits <= KERNEL_MAX_BUCKET_BITS)
        return header;
    FAIL(fault, GDRT_ERR_INVALID,
         "it is not a table partition; make it with gdrt_task_output_batch or "
         "gdrt_task_output_arrow");
    return NULL;
}

schema_t *frame_schema(const void *meta, size_t meta_size, fault_t *fault)
{
    reader_t reader = reader_of(meta, meta_size);
    return read_header(&reader, fault) ? schema_read(&reader, fault) : NULL;
}

bool frames_count_rows(const wire_object_t *value, uint64_t *rows)
{
    reader_t meta = reader_of(wire_object_meta(value), value->meta_size);
    fault_t unused;
    *rows = 0;
    do {
        const frame_header_t *header = meta.left ? read_header(&meta, &unused) : NULL;
        if (!header)
            return false;
        const uint64_t n_columns = schema_skip(&meta);
        read_array(&meta, n_columns + boundary_count(header->bucket_bits) + header->n_notes,
                   sizeof(uint64_t));
        *rows += header->rows;
    } while (meta.left && !meta.failed);
    return !meta.failed;
}

static bool explain_mismatch(const void *meta, size_t meta_size, const schema_t *wanted,
                             fault_t *fault)
{
    schema_t *found = frame_schema(meta, meta_size, fault);
    if (found && schema_check_same(found, wanted, fault))
        reject_message(fault);
    free(found);
    return false;
}

/* Kernels index with these, unchecked. */
static bool has_sound_buckets(const frame_t *frame)
{
    const size_t count = boundary_count(frame->bucket_bits);
    for (size_t i = 1; i < count; i++)
        if (frame->bucket_starts[i] < frame->bucket_starts[i - 1])
            return false;
    return !count || (!frame->bucket_starts[0] && frame->bucket_starts[count - 1] == frame->rows);
}

static bool find_size(const schema_t *schema, const frame_t *frame, uint64_t *size)
{
    *size = 0;
    for (uint32_t i = 0; i < schema->n_columns; i++)
        if (!add_size(schema->types[i], frame->rows, decode_shape(frame->shapes[i]), size))
            return false;
    return true;
}

bool frame_next(frame_walk_t *walk, fault_t *fault)
{
    const schema_t *schema = walk->schema;
    reader_t *rest = &walk->rest;
    const reader_t before = *rest;
    const frame_header_t *header = read_header(rest, fault);
    if (!header)
        return false;
    const void *encoded = read_array(rest, schema->encoded_size, 1);
    if (!encoded || memcmp(encoded, schema->encoded, schema->encoded_size) != 0)
        return explain_mismatch(before.at, before.left, schema, fault);
    frame_t *frame = &walk->frame;
    *frame = (frame_t){.rows = header->rows,
                       .bucket_bits = header->bucket_bits,
                       .n_notes = (uint32_t)header->n_notes};
    frame->shapes = read_array(rest, schema->n_columns, sizeof(uint64_t));
    frame->bucket_starts =
        (uint64_t *)read_array(rest, boundary_count(frame->bucket_bits), sizeof(uint64_t));
    frame->notes = (uint64_t *)read_array(rest, frame->n_notes, sizeof(uint64_t));
    walk->meta = before.at;
    walk->meta_size = before.left - rest->left;
    walk->offset += walk->size;
    const uint64_t left = walk->whole_size - walk->offset;
    return (frame->shapes && frame->bucket_starts && frame->notes && has_sound_buckets(frame) &&
            find_size(schema, frame, &walk->size) &&
            (rest->left ? walk->size <= left : walk->size == left)) ||
           reject_message(fault);
}

bool frame_read(const void *meta, size_t meta_size, uint64_t size, const schema_t *schema,
                frame_t *frame, fault_t *fault)
{
    frame_walk_t walk = {schema, reader_of(meta, meta_size), .whole_size = size};
    if (!frame_next(&walk, fault))
        return false;
    *frame = walk.frame;
    return !walk.rest.left || reject_message(fault);
}
