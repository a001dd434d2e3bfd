#include "table/frame.h"

#define FRAME_MAGIC UINT32_C(0x6d726667)
#define MOST_ROWS (UINT64_C(1) << 48) /* keeps every size far from overflow */

/* The schema follows, and then the bucket boundaries. */
typedef struct frame_header {
    uint32_t magic;
    uint32_t bucket_bits;
    uint64_t rows;
} frame_header_t;

static uint64_t column_size(const schema_t *schema, uint64_t rows, uint32_t column)
{
    return round_up(rows * schema->widths[column], KERNEL_ALIGNMENT);
}

uint64_t frame_offset(const schema_t *schema, uint64_t rows, uint32_t column)
{
    uint64_t offset = 0;
    for (uint32_t earlier = 0; earlier < column; earlier++)
        offset += column_size(schema, rows, earlier);
    return offset;
}

void frame_columns(const schema_t *schema, uint64_t rows, void *data, void **columns)
{
    char *at = data;
    for (uint32_t column = 0; column < schema->n_columns; column++) {
        columns[column] = at;
        at += column_size(schema, rows, column);
    }
}

static size_t boundary_count(uint32_t bucket_bits)
{
    return bucket_bits ? ((size_t)1 << bucket_bits) + 1 : 0;
}

object_t *frame_new(store_t *store, const schema_t *schema, uint64_t rows, uint32_t bucket_bits,
                    bool on_device, frame_t *frame, fault_t *fault)
{
    if (rows > MOST_ROWS) {
        FAIL(fault, GDRT_ERR_MEMORY, "%llu rows cannot fit in memory", (unsigned long long)rows);
        return NULL;
    }
    const size_t starts_at = sizeof(frame_header_t) + schema->encoded_size;
    object_t *object =
        object_new(store, frame_offset(schema, rows, schema->n_columns), on_device, NULL,
                   starts_at + boundary_count(bucket_bits) * sizeof(uint64_t), fault);
    if (!object)
        return NULL;
    frame_header_t *header = object->meta;
    *header = (frame_header_t){FRAME_MAGIC, bucket_bits, rows};
    memcpy(header + 1, schema->encoded, schema->encoded_size);
    *frame = (frame_t){rows, bucket_bits, (uint64_t *)((char *)object->meta + starts_at)};
    return object;
}

static const frame_header_t *read_header(reader_t *meta, fault_t *fault)
{
    const frame_header_t *header = READ(meta, frame_header_t);
    if (header && header->magic == FRAME_MAGIC && header->rows <= MOST_ROWS &&
        header->bucket_bits <= KERNEL_MAX_BUCKET_BITS)
        return header;
    FAIL(fault, GDRT_ERR_INVALID,
         "it is not a table partition; make it with gdrt_task_return_batch");
    return NULL;
}

schema_t *frame_schema(const void *meta, size_t meta_size, fault_t *fault)
{
    reader_t reader = reader_of(meta, meta_size);
    return read_header(&reader, fault) ? schema_read(&reader, fault) : NULL;
}

static bool explain_mismatch(const void *meta, size_t meta_size, const schema_t *wanted,
                             fault_t *fault)
{
    schema_t *found = frame_schema(meta, meta_size, fault);
    if (found)
        FAIL(fault, GDRT_ERR_INVALID, "it has columns (%s), but its table has (%s)",
             schema_text(found).text, schema_text(wanted).text);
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

bool frame_read(const void *meta, size_t meta_size, uint64_t size, const schema_t *schema,
                frame_t *frame, fault_t *fault)
{
    reader_t reader = reader_of(meta, meta_size);
    const frame_header_t *header = read_header(&reader, fault);
    if (!header)
        return false;
    const void *encoded = read_array(&reader, schema->encoded_size, 1);
    if (!encoded || memcmp(encoded, schema->encoded, schema->encoded_size) != 0)
        return explain_mismatch(meta, meta_size, schema, fault);
    const void *starts = read_array(&reader, boundary_count(header->bucket_bits), sizeof(uint64_t));
    *frame = (frame_t){header->rows, header->bucket_bits, (uint64_t *)starts};
    if (!starts || !has_sound_buckets(frame) ||
        size != frame_offset(schema, frame->rows, schema->n_columns))
        return reject_message(fault);
    return true;
}
