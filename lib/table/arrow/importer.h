/* The memory of one import. Columns are converted on the host, so for a GPU's array this downloads
 * what must be read and uploads what was made; whatever needs no conversion stays where it is. */
#ifndef GDRT_TABLE_ARROW_IMPORTER_H
#define GDRT_TABLE_ARROW_IMPORTER_H

#include "client/task.h"

typedef struct importer {
    store_t *store;
    bool from_device, to_device; /* the second only with the first */
    blocks_t *kept;              /* what the columns point into */
    blocks_t passing;            /* what was needed only to make them; the caller releases it */
    fault_t *fault;
    bool uses_heap; /* in place of the host budget, for what is only on its way to the disk */
} importer_t;

/* These take `size` bytes from `offset` of a producer's buffer, and fail if that is NULL and `size`
 * is not 0. This one gives them in host memory. */
const void *importer_read(importer_t *importer, const void *buffer, uint64_t offset, uint64_t size);
/* This one gives them as a column's buffer. `alignment` is a power of two. */
void *importer_keep(importer_t *importer, const void *buffer, uint64_t offset, uint64_t size,
                    size_t alignment);

/* Host memory to fill, and then to turn into a column's buffer. */
void *importer_begin(importer_t *importer, uint64_t size);
void *importer_finish(importer_t *importer, void *filled, uint64_t size);

#endif
