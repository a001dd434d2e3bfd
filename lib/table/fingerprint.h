/* A key of a table's rows, whatever batches and partitions they come in. */
#ifndef GDRT_TABLE_FINGERPRINT_H
#define GDRT_TABLE_FINGERPRINT_H

#include "checkpoint/key.h"
#include "store/store.h"
#include "table/schema.h"

typedef struct fingerprint fingerprint_t;

/* The schema is borrowed. NULL when out of memory. */
fingerprint_t *fingerprint_new(const schema_t *schema);
/* Reads a partition's rows, which follow the others, in steps. */
bool fingerprint_add(fingerprint_t *print, store_t *store, object_t *partition, fault_t *fault);
ledger_key_t fingerprint_key(const fingerprint_t *print);
/* Accepts NULL. */
void fingerprint_free(fingerprint_t *print);

#endif
