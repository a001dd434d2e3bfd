/* Taking in and handing out a user's gdrt_batch_t. */
#ifndef GDRT_TABLE_BATCH_H
#define GDRT_TABLE_BATCH_H

#include "table/frame.h"

#include <gdrt/table.h>

/* Checks the struct, and reads only its schema. */
schema_t *batch_schema(const gdrt_batch_t *given, fault_t *fault);

/* The size of the memory that batch_describe fills with a batch's arrays. */
size_t batch_arrays_size(const schema_t *schema);
/* The batch borrows from the schema and `arrays`. With no object, it has no data. */
gdrt_batch_t batch_describe(const schema_t *schema, const frame_t *frame, const object_t *object,
                            gdrt_memory_t memory, void *arrays);
bool batch_export(const gdrt_batch_t *batch, gdrt_batch_t *given, fault_t *fault);

#endif
