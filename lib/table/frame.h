/* A run of rows stored as one object, so that it moves in one transfer. Each column's validity,
 * values and bytes follow one another, padded to KERNEL_ALIGNMENT. The row count, the schema and
 * the sizes are in the object's metadata, where the driver can read them without moving the rows.
 *
 * A partition, or a shuffle's piece, that was made in steps is several frames end to end, in its
 * bytes and in its metadata, as chain_of puts them. */
#ifndef GDRT_TABLE_FRAME_H
#define GDRT_TABLE_FRAME_H

#include "store/store.h"
#include "table/schema.h"

/* Points into the metadata. */
typedef struct frame {
    uint64_t rows;
    uint32_t bucket_bits;
    uint32_t n_notes;
    const uint64_t *shapes;
    uint64_t *bucket_starts;
    uint64_t *notes; /* numbers that one operator leaves for the next */
} frame_t;

enum { BUFFER_VALIDITY, BUFFER_VALUES, BUFFER_BYTES, BUFFERS };

/* Where a column's buffers are in the object. One that it lacks has size 0. */
typedef struct column_layout {
    uint64_t offsets[BUFFERS], sizes[BUFFERS];
} column_layout_t;

/* The caller fills in the columns, the bucket boundaries and the notes. */
object_t *frame_new(store_t *store, const schema_t *schema, const slab_shape_t *shape,
                    uint32_t n_notes, bool on_device, frame_t *frame, fault_t *fault);

/* A scattered frame of a slab's own buffers. The lease ends with it, or at once if there is no need
 * for it or no frame. */
object_t *frame_around(store_t *store, const schema_t *schema, const slab_t *slab, bool on_device,
                       lease_t *lease, fault_t *fault);

/* A frame that is a chain, with no notes. There are BUFFERS links for each column, which say where
 * its buffers come from; their places and sizes are filled in here. */
object_t *frame_chain(const schema_t *schema, const slab_shape_t *shape, chain_link_t *links,
                      bool on_device, frame_t *frame, fault_t *fault);

/* Goes through the frames of an object or a description. Fill in the first group. */
typedef struct frame_walk {
    const schema_t *schema;
    reader_t rest; /* of the metadata; the walk is over when nothing is left */
    uint64_t whole_size;

    frame_t frame;
    uint64_t offset, size; /* of its bytes */
    const void *meta;      /* its own */
    size_t meta_size;
} frame_walk_t;

static inline frame_walk_t frame_walk_of(const schema_t *schema, const wire_object_t *value)
{
    return (frame_walk_t){schema, reader_of(wire_object_meta(value), value->meta_size),
                          .whole_size = value->size};
}

/* Fails unless what comes next is a frame with the schema, and the sizes add up. */
bool frame_next(frame_walk_t *walk, fault_t *fault);

/* Fails unless the metadata is that of just one frame of `size` bytes with this schema. */
bool frame_read(const void *meta, size_t meta_size, uint64_t size, const schema_t *schema,
                frame_t *frame, fault_t *fault);
schema_t *frame_schema(const void *meta, size_t meta_size, fault_t *fault);

/* Of all the frames, whatever their schema. False if it is not a partition. Allocates nothing. */
bool frames_count_rows(const wire_object_t *value, uint64_t *rows);

column_layout_t frame_layout(const schema_t *schema, const frame_t *frame, uint32_t column);
/* The same for every column. */
void frame_layouts(const schema_t *schema, const frame_t *frame, column_layout_t *layouts);
/* For an object at hand. `columns` has room for the schema's. */
slab_t frame_slab(const schema_t *schema, const frame_t *frame, const object_t *object,
                  array_t *columns);

#endif
