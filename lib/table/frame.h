/* A run of rows stored as one object, so that it moves in one transfer. The columns lie one after
 * another, each padded to KERNEL_ALIGNMENT. The row count, the schema and any bucket boundaries are
 * in the object's metadata, where the driver can read them without moving the rows. */
#ifndef GDRT_TABLE_FRAME_H
#define GDRT_TABLE_FRAME_H

#include "store/store.h"
#include "table/schema.h"

/* Points into the metadata. */
typedef struct frame {
    uint64_t rows;
    uint32_t bucket_bits;
    uint64_t *bucket_starts;
} frame_t;

/* The caller fills in the columns and the bucket boundaries. */
object_t *frame_new(store_t *store, const schema_t *schema, uint64_t rows, uint32_t bucket_bits,
                    bool on_device, frame_t *frame, fault_t *fault);

/* Fails unless the metadata is that of a frame of `size` bytes with this schema. */
bool frame_read(const void *meta, size_t meta_size, uint64_t size, const schema_t *schema,
                frame_t *frame, fault_t *fault);
schema_t *frame_schema(const void *meta, size_t meta_size, fault_t *fault);

/* Where a column starts. Past the last column, the frame's size. */
uint64_t frame_offset(const schema_t *schema, uint64_t rows, uint32_t column);
void frame_columns(const schema_t *schema, uint64_t rows, void *data, void **columns);

#endif
