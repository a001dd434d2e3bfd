/* Which ranges of a file are in use. A request gets the lowest gap that it fits in, in logarithmic
 * time, and neighbouring gaps merge. The caller locks. */
#ifndef GDRT_STORE_EXTENTS_H
#define GDRT_STORE_EXTENTS_H

#include <stdbool.h>
#include <stdint.h>

/* Lives in its user's own record, so that nothing here allocates. */
typedef struct extent {
    uint64_t start, size;
    /* The rest is private. */
    uint64_t gap;    /* free bytes just before `start` */
    uint64_t widest; /* gap in this subtree */
    uint64_t priority;
    struct extent *lower, *higher;
} extent_t;

/* All zero when empty. */
typedef struct extents {
    extent_t *root;
    uint64_t end; /* of the highest extent */
    uint64_t n_placed;
} extents_t;

/* `size` is above 0. */
void extents_place(extents_t *extents, extent_t *extent, uint64_t size);
void extents_remove(extents_t *extents, extent_t *extent);

/* The first free range at or after `from`. The last one ends at UINT64_MAX. */
void extents_next_gap(const extents_t *extents, uint64_t from, uint64_t *start, uint64_t *end);

#endif
