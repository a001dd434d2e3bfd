/* Making a frame of some rows and columns of another, without copying their values. */
#include "store/access.h"
#include "table/bitmap.h"
#include "table/pile.h"

typedef struct cutting {
    store_t *store;
    const part_t *part;
    fault_t *fault;
} cutting_t;

/* These give a link that holds its object, of a buffer that starts at `at` in the frame. */
static bool link_bytes(const cutting_t *job, uint64_t at, chain_link_t *link)
{
    *link =
        (chain_link_t){.object = object_hold(job->part->object), .from = job->part->offset + at};
    return true;
}

static object_t *read_to_host(const cutting_t *job, uint64_t at, uint64_t size)
{
    const part_t *part = job->part;
    object_t *copy = object_new(job->store, size, false, NULL, 0, job->fault);
    if (copy && object_copy_out(job->store, part->object, part->offset + at, size, copy->data,
                                false, job->fault))
        return copy;
    object_release(copy);
    return NULL;
}

static bool link_bits(const cutting_t *job, uint64_t at, chain_link_t *link)
{
    const uint64_t first = job->part->first, rows = job->part->rows;
    if (first % 8 == 0)
        return link_bytes(job, at + first / 8, link);
    object_t *bytes = read_to_host(job, at + first / 8, bitmap_size(first % 8 + rows));
    if (bytes &&
        (link->object = object_new(job->store, bitmap_size(rows), false, NULL, 0, job->fault)))
        bitmap_append(link->object->data, 0, bytes->data, first % 8, rows);
    object_release(bytes);
    return link->object;
}

static bool link_strings(const cutting_t *job, const column_layout_t *from,
                         chain_link_t links[BUFFERS], uint64_t *n_bytes)
{
    const part_t *part = job->part;
    *n_bytes = from->sizes[BUFFER_BYTES];
    if (part->rows == part->frame.rows)
        return link_bytes(job, from->offsets[BUFFER_VALUES], &links[BUFFER_VALUES]) &&
               link_bytes(job, from->offsets[BUFFER_BYTES], &links[BUFFER_BYTES]);
    object_t *copy = links[BUFFER_VALUES].object =
        read_to_host(job, from->offsets[BUFFER_VALUES] + part->first * sizeof(uint64_t),
                     (part->rows + 1) * sizeof(uint64_t));
    if (!copy)
        return false;
    uint64_t *offsets = copy->data;
    const uint64_t base = offsets[0];
    if (base > offsets[part->rows] || offsets[part->rows] > *n_bytes)
        return reject_message(job->fault);
    for (uint64_t row = 0; row <= part->rows; row++)
        offsets[row] -= base;
    *n_bytes = offsets[part->rows];
    return link_bytes(job, from->offsets[BUFFER_BYTES] + base, &links[BUFFER_BYTES]);
}

static bool link_column(const cutting_t *job, value_type_t type, const column_layout_t *from,
                        chain_link_t links[BUFFERS], array_shape_t *shape)
{
    shape->has_validity = from->sizes[BUFFER_VALIDITY];
    if (shape->has_validity &&
        !link_bits(job, from->offsets[BUFFER_VALIDITY], &links[BUFFER_VALIDITY]))
        return false;
    const uint64_t values = from->offsets[BUFFER_VALUES];
    if (type.kind == VALUE_BYTES)
        return link_strings(job, from, links, &shape->n_bytes);
    if (type.kind == VALUE_BIT)
        return link_bits(job, values, &links[BUFFER_VALUES]);
    return link_bytes(job, values + job->part->first * type.width, &links[BUFFER_VALUES]);
}

static object_t *make_chain(const part_t *part, const schema_t *result, slab_shape_t shape,
                            chain_link_t *links, bool on_device, fault_t *fault)
{
    frame_t frame;
    object_t *chain = frame_chain(result, &shape, links, on_device, &frame, fault);
    for (uint32_t i = 0; chain && shape.bucket_bits && i <= 1U << shape.bucket_bits; i++)
        frame.bucket_starts[i] = part->frame.bucket_starts[part->first_bucket + i] - part->first;
    return chain;
}

object_t *part_frame(store_t *store, const part_t *part, const schema_t *schema,
                     const uint32_t *columns, const schema_t *result, fault_t *fault)
{
    const bool on_device = part->object->on_device;
    if (!columns && part->is_alone && part->rows == part->frame.rows &&
        part->bucket_bits == part->frame.bucket_bits)
        return object_hold(part->object);
    if (!columns)
        result = schema;
    const size_t n_links = (size_t)result->n_columns * BUFFERS;
    column_layout_t *layouts = array_new(schema->n_columns, sizeof *layouts);
    array_shape_t *shapes = array_new(result->n_columns, sizeof *shapes);
    chain_link_t *links = array_new(n_links, sizeof *links);
    bool ok = (layouts && shapes && links) || FAIL_NO_HEAP(fault);
    if (ok)
        frame_layouts(schema, &part->frame, layouts);
    const cutting_t job = {store, part, fault};
    for (size_t i = 0; ok && i < result->n_columns; i++)
        ok = link_column(&job, result->types[i], &layouts[columns ? columns[i] : i],
                         &links[i * BUFFERS], &shapes[i]);
    for (size_t i = 0; ok && i < n_links; i++) /* the chain may be stored */
        if (links[i].object != part->object)
            links[i].object = object_shelve(store, links[i].object);
    const slab_shape_t shape = {part->rows, columns ? 0 : part->bucket_bits, shapes};
    object_t *chain = ok ? make_chain(part, result, shape, links, on_device, fault) : NULL;
    for (size_t i = 0; links && i < n_links; i++)
        object_release(links[i].object);
    free(layouts);
    free(shapes);
    free(links);
    return chain;
}
