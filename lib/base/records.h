/* An allocator for the small records of which a job makes millions. It needs no header and no lock,
 * and lays records out in the order in which they were made, which is how they are mostly read.
 * Not thread-safe. A zeroed one is empty. */
#ifndef GDRT_BASE_RECORDS_H
#define GDRT_BASE_RECORDS_H

#include "base/list.h"

enum { RECORD_STEP = 16, RECORD_CLASSES = 48 }; /* larger records come from malloc */

typedef struct records {
    list_t open_pages[RECORD_CLASSES]; /* with room, by size */
    list_t empty_pages, blocks;
    size_t n_empty_pages, n_blocks;
    size_t fewest_empty_pages; /* since the last trim */
    size_t pages_left;         /* in the newest block, and never touched */
} records_t;

/* `size` is above 0. Aligned for any type; NULL when out of memory. */
void *records_take(records_t *records, size_t size);
/* With the size that it was taken with. */
void records_give(records_t *records, void *record, size_t size);
/* Gives the system back what has not been needed since the last call. */
void records_trim(records_t *records);
/* Every record must have been given back. */
void records_free(records_t *records);

#endif
