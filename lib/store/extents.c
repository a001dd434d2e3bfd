/* A treap of the extents in use, in the order of their starts. */
#include "store/extents.h"

#include "base/memory.h"

#include <xxhash.h>

static uint64_t widest(const extent_t *tree)
{
    return tree ? tree->widest : 0;
}

static extent_t *refresh(extent_t *tree)
{
    tree->widest = max_u64(tree->gap, max_u64(widest(tree->lower), widest(tree->higher)));
    return tree;
}

static extent_t *join(extent_t *lower, extent_t *higher)
{
    if (!lower || !higher)
        return lower ? lower : higher;
    if (lower->priority > higher->priority) {
        lower->higher = join(lower->higher, higher);
        return refresh(lower);
    }
    higher->lower = join(lower, higher->lower);
    return refresh(higher);
}

/* What starts before `at`, and the rest. */
static void split(extent_t *tree, uint64_t at, extent_t **lower, extent_t **higher)
{
    if (!tree) {
        *lower = *higher = NULL;
        return;
    }
    if (tree->start < at) {
        *lower = tree;
        split(tree->higher, at, &tree->higher, higher);
    } else {
        *higher = tree;
        split(tree->lower, at, lower, &tree->lower);
    }
    refresh(tree);
}

/* Moves the start of the gap before the lowest extent. */
static void start_first_gap(extent_t *tree, uint64_t at)
{
    if (tree->lower)
        start_first_gap(tree->lower, at);
    else
        tree->gap = tree->start - at;
    refresh(tree);
}

/* Says that all is free from `at` up to the extents of `higher`. */
static void free_from(extents_t *extents, uint64_t at, extent_t *higher)
{
    if (higher)
        start_first_gap(higher, at);
    else
        extents->end = at;
}

/* The lowest extent that starts after `from`, and has a gap of at least `size` before it. */
static const extent_t *find_gap(const extent_t *tree, uint64_t from, uint64_t size)
{
    for (; widest(tree) >= size; tree = tree->higher) {
        if (tree->start <= from)
            continue;
        const extent_t *lower = find_gap(tree->lower, from, size);
        if (lower || tree->gap >= size)
            return lower ? lower : tree;
    }
    return NULL;
}

void extents_place(extents_t *extents, extent_t *extent, uint64_t size)
{
    const extent_t *next = find_gap(extents->root, 0, size);
    extents->n_placed++;
    *extent = (extent_t){
        .start = next ? next->start - next->gap : extents->end,
        .size = size,
        .priority = XXH3_64bits(&extents->n_placed, sizeof extents->n_placed),
    };
    extent_t *lower, *higher;
    split(extents->root, extent->start, &lower, &higher);
    free_from(extents, extent->start + size, higher);
    extents->root = join(join(lower, extent), higher);
}

void extents_remove(extents_t *extents, extent_t *extent)
{
    extent_t *lower, *rest, *itself, *higher;
    split(extents->root, extent->start, &lower, &rest);
    split(rest, extent->start + 1, &itself, &higher);
    free_from(extents, extent->start - extent->gap, higher);
    extents->root = join(lower, higher);
}

void extents_next_gap(const extents_t *extents, uint64_t from, uint64_t *start, uint64_t *end)
{
    const extent_t *next = find_gap(extents->root, from, 1);
    *start = max_u64(from, next ? next->start - next->gap : extents->end);
    *end = next ? next->start : UINT64_MAX;
}
