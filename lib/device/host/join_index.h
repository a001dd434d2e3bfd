/* The words and references of the rows that have no null key, in buckets that fit the cache. */
#ifndef GDRT_DEVICE_HOST_JOIN_INDEX_H
#define GDRT_DEVICE_HOST_JOIN_INDEX_H

#include "device/host/host.h"
#include "device/host/rows.h"

/* It points into itself. */
typedef struct index {
    const host_call_t *call;
    const source_t *indexed;
    source_t source;
    slab_t slab;
    array_t columns[2];
    value_type_t types[2];
} index_t;

bool index_make(index_t *index, const host_call_t *call, row_range_t rows, uint32_t bits);
void index_free(const index_t *index);

/* Moves rows to the front of a bucket, so that every key is among them, but no frequent one many
 * times. Gives their number. The rest of the bucket then has no other keys. */
uint64_t index_thin_out(const index_t *index, uint32_t bucket);

#endif
