/* One stretch of memory that blocks are cut from: first fit in address order, which keeps the
 * touched part compact. The free list is held apart, since the host cannot write to a GPU's. */
#ifndef GDRT_STORE_ARENA_H
#define GDRT_STORE_ARENA_H

#include "base/memory.h"

#define HUGE_PAGE ((size_t)2 << 20)

typedef struct extent {
    char *start;
    size_t size;
} extent_t;

typedef struct arena {
    extent_t whole;  /* a multiple of HUGE_PAGE */
    uint64_t number; /* as a region; 0 once it is withdrawn */
    bool is_extra;   /* beyond the limit, for one block */
    extent_t *gaps;  /* in address order; there is always room for one more than `n_blocks` */
    size_t n_gaps, gaps_capacity, n_blocks;
    bool *touched; /* by huge page: it has been handed out since it last went back */
    size_t touched_bytes;
    bool *filled; /* by huge page: all of it has been seen to be resident since then */
    size_t filled_bytes;
} arena_t;

/* False when out of memory. The caller owns the extent. */
bool arena_init(arena_t *arena, extent_t whole);
void arena_clear(arena_t *arena);

static inline bool arena_holds(const arena_t *arena, const void *block)
{
    return (uintptr_t)block - (uintptr_t)arena->whole.start < arena->whole.size;
}

/* NULL if there is no such gap, or no heap memory. */
void *arena_carve(arena_t *arena, size_t size, bool from_top);
void arena_put_back(arena_t *arena, extent_t freed);

void arena_touch(arena_t *arena, const char *block, size_t size);
/* For anonymous host memory: gives the system back about so much that is touched and unused, from
 * the top down. Returns how much that was. */
size_t arena_trim(arena_t *arena, size_t wanted);
/* For the same: the pages of a block that is still out have gone back. */
void arena_note_dropped(arena_t *arena, const char *block, size_t size);
/* For the same: what is resident, which a block is not until it has been written to. */
size_t arena_resident(arena_t *arena);

#endif
