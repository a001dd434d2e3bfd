/* Taking in and handing out a user's gdrt_batch_t. */
#ifndef GDRT_TABLE_BATCH_H
#define GDRT_TABLE_BATCH_H

#include "table/schema.h"

/* Copies and checks the struct, and returns its schema. */
schema_t *batch_import(gdrt_batch_t *batch, const gdrt_batch_t *given, fault_t *fault);
/* Fails if it has rows, and some column has no buffer. */
bool batch_check_data(const gdrt_batch_t *batch, fault_t *fault);

/* The caller's struct borrows the schema's arrays and `data`. */
bool batch_export(const schema_t *schema, uint64_t rows, gdrt_memory_t memory, void *const *data,
                  gdrt_batch_t *given, fault_t *fault);

#endif
