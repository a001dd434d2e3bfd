/* Rows in any number of frames, which may be spilled, and may be more than memory holds. Making and
 * cutting a pile reads only metadata. */
#ifndef GDRT_TABLE_PILE_H
#define GDRT_TABLE_PILE_H

#include "table/frame.h"

/* Some consecutive rows of one frame; never none. */
typedef struct part {
    object_t *object;      /* held; has the frame, and perhaps others */
    uint64_t offset, size; /* of the frame in it */
    bool is_alone;         /* there */
    frame_t frame;
    uint64_t first, rows;
    /* The rows are 1 << bucket_bits of the frame's buckets, from `first_bucket` on. */
    uint32_t bucket_bits, first_bucket;
} part_t;

/* Empty with just its schema, and its keys if it has any. Both are borrowed. */
typedef struct pile {
    const schema_t *schema;
    const keys_t *keys;
    part_t *parts;
    size_t count, capacity;
    uint64_t rows;
    uint64_t bytes; /* taking each row of a frame to be as large as the next */
} pile_t;

static inline pile_t pile_like(const pile_t *pile)
{
    return (pile_t){.schema = pile->schema, .keys = pile->keys};
}

/* Leaves it empty. */
void pile_clear(pile_t *pile);

/* Appends the frames of a partition or a piece, and fails if they do not have the pile's schema. */
bool pile_add(pile_t *pile, object_t *object, fault_t *fault);
bool pile_add_rows(pile_t *pile, const pile_t *from, uint64_t first, uint64_t rows, fault_t *fault);
/* Appends share `index` of 1 << `bits`, of each part's buckets. */
bool pile_add_buckets(pile_t *pile, const pile_t *from, uint32_t bits, uint32_t index,
                      fault_t *fault);
/* The fewest of any part, or KERNEL_MAX_BUCKET_BITS if there is none. */
uint32_t pile_bucket_bits(const pile_t *pile);

/* How many rows from `first` on take about `bytes`; at least one, if any is left. With
 * `keeps_apart` they end where a large part begins or ends. */
uint64_t pile_rows_within(const pile_t *pile, uint64_t first, uint64_t bytes, bool keeps_apart);

/* An object of one frame with the part's rows and buckets, and no notes unless it is the part's own
 * object. It is mostly a chain, for object_open: only bitmaps and offsets that must be shifted are
 * read and copied. `columns` lists those of `schema` that make up `result`, or is NULL for all. */
object_t *part_frame(store_t *store, const part_t *part, const schema_t *schema,
                     const uint32_t *columns, const schema_t *result, fault_t *fault);

#endif
