#include "store/arena.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4 << 10 };

bool arena_init(arena_t *arena, extent_t whole)
{
    *arena = (arena_t){.whole = whole,
                       .n_gaps = 1,
                       .touched = array_new(whole.size / HUGE_PAGE, sizeof *arena->touched),
                       .filled = array_new(whole.size / HUGE_PAGE, sizeof *arena->filled)};
    if (!arena->touched || !arena->filled || !ARRAY_RESERVE(arena->gaps, arena->gaps_capacity, 2)) {
        arena_clear(arena);
        return false;
    }
    arena->gaps[0] = whole;
    return true;
}

void arena_clear(arena_t *arena)
{
    free(arena->gaps);
    free(arena->touched);
    free(arena->filled);
}

void arena_touch(arena_t *arena, const char *block, size_t size)
{
    const size_t offset = (size_t)(block - arena->whole.start);
    for (size_t page = offset / HUGE_PAGE; page * HUGE_PAGE < offset + size; page++) {
        arena->touched_bytes += arena->touched[page] ? 0 : HUGE_PAGE;
        arena->touched[page] = true;
    }
}

void *arena_carve(arena_t *arena, size_t size, bool from_top)
{
    for (size_t step = 0; step < arena->n_gaps; step++) {
        const size_t i = from_top ? arena->n_gaps - 1 - step : step;
        if (arena->gaps[i].size < size)
            continue;
        if (!ARRAY_RESERVE(arena->gaps, arena->gaps_capacity, arena->n_blocks + 2))
            return NULL;
        extent_t *gap = &arena->gaps[i];
        gap->size -= size;
        char *block = gap->start + (from_top ? gap->size : 0);
        gap->start += from_top ? 0 : size;
        if (!gap->size)
            memmove(gap, gap + 1, (--arena->n_gaps - i) * sizeof *gap);
        arena->n_blocks++;
        arena_touch(arena, block, size);
        return block;
    }
    return NULL;
}

void arena_put_back(arena_t *arena, extent_t freed)
{
    size_t at = 0; /* the first gap after the block */
    for (size_t end = arena->n_gaps; at < end;) {
        const size_t middle = (at + end) / 2;
        if (arena->gaps[middle].start < freed.start)
            at = middle + 1;
        else
            end = middle;
    }
    size_t after = at;
    if (after < arena->n_gaps && freed.start + freed.size == arena->gaps[after].start)
        freed.size += arena->gaps[after++].size;
    if (at && arena->gaps[at - 1].start + arena->gaps[at - 1].size == freed.start) {
        freed.start = arena->gaps[--at].start;
        freed.size += arena->gaps[at].size;
    }
    memmove(arena->gaps + at + 1, arena->gaps + after, (arena->n_gaps - after) * sizeof freed);
    arena->gaps[at] = freed;
    arena->n_gaps = arena->n_gaps - (after - at) + 1;
    arena->n_blocks--;
}

size_t arena_trim(arena_t *arena, size_t wanted)
{
    size_t trimmed = 0;
    for (size_t i = arena->n_gaps; i-- && trimmed < wanted;) {
        const size_t offset = (size_t)(arena->gaps[i].start - arena->whole.start);
        const size_t first = round_up(offset, HUGE_PAGE) / HUGE_PAGE;
        for (size_t page = (offset + arena->gaps[i].size) / HUGE_PAGE;
             page-- > first && trimmed < wanted;) {
            if (!arena->touched[page])
                continue;
            madvise(arena->whole.start + page * HUGE_PAGE, HUGE_PAGE, MADV_DONTNEED);
            arena->filled_bytes -= arena->filled[page] ? HUGE_PAGE : 0;
            arena->touched[page] = arena->filled[page] = false;
            trimmed += HUGE_PAGE;
        }
    }
    arena->touched_bytes -= trimmed;
    if (trimmed)
        arena->number = 0;
    return trimmed;
}

void arena_note_dropped(arena_t *arena, const char *block, size_t size)
{
    const size_t offset = (size_t)(block - arena->whole.start);
    for (size_t page = offset / HUGE_PAGE; page * HUGE_PAGE < offset + size; page++) {
        arena->filled_bytes -= arena->filled[page] ? HUGE_PAGE : 0;
        arena->filled[page] = false;
    }
    arena->number = 0;
}

static size_t resident_part(char *huge_page)
{
    unsigned char states[HUGE_PAGE / SMALLEST_PAGE];
    const size_t page_size = (size_t)getpagesize(), n_pages = HUGE_PAGE / page_size;
    if (mincore(huge_page, HUGE_PAGE, states) != 0)
        return HUGE_PAGE;
    size_t count = 0;
    for (size_t i = 0; i < n_pages; i++)
        count += states[i] & 1;
    return count * page_size;
}

size_t arena_resident(arena_t *arena)
{
    size_t resident = arena->filled_bytes, unknown = arena->touched_bytes - arena->filled_bytes;
    for (size_t page = 0; unknown; page++) {
        if (!arena->touched[page] || arena->filled[page])
            continue;
        const size_t part = resident_part(arena->whole.start + page * HUGE_PAGE);
        arena->filled[page] = part == HUGE_PAGE;
        arena->filled_bytes += arena->filled[page] ? HUGE_PAGE : 0;
        resident += part;
        unknown -= HUGE_PAGE;
    }
    return resident;
}
