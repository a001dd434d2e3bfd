/* Finds the order of few enough rows for one core's cache. */
#ifndef GDRT_DEVICE_HOST_SORTER_H
#define GDRT_DEVICE_HOST_SORTER_H

#include "device/host/sort_codes.h"

#define SORTER_MAX_ROWS (UINT32_MAX / 2)

size_t sorter_size(uint64_t rows);

/* Lists `rows` rows of a slab by their offsets from `first`, in the order of their keys and then of
 * themselves. The list is in `memory`, which is aligned scratch of sorter_size(rows) bytes. */
const uint32_t *sorter_run(const ordering_t *ordering, const slab_t *slab, uint64_t first,
                           uint32_t rows, void *memory);

#endif
