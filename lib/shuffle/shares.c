#include "shuffle/shares.h"

#include "base/memory.h"
#include "store/chain.h"

share_t *shares_add(shares_t *shares, uint32_t source)
{
    if (!ARRAY_RESERVE(shares->items, shares->capacity, shares->count + 1))
        return NULL;
    shares->items[shares->count] = (share_t){source, shares->count, NULL};
    return &shares->items[shares->count++];
}

void shares_clear(shares_t *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        object_release(shares->items[i].object);
    free(shares->items);
    *shares = (shares_t){0};
}

static int compare_shares(const void *first, const void *second)
{
    const share_t *a = first, *b = second;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

object_t **shares_assemble(shares_t *shares, uint32_t n_sources, fault_t *fault)
{
    object_t **pieces = array_new(n_sources, sizeof(object_t *));
    object_t **parts = array_new(shares->count, sizeof(object_t *));
    bool ok = (pieces && parts) || FAIL_NO_HEAP(fault);
    if (shares->count > 1)
        qsort(shares->items, shares->count, sizeof *shares->items, compare_shares);
    for (size_t next = 0; ok && next < shares->count;) {
        const uint32_t source = shares->items[next].source;
        size_t n_parts = 0;
        while (next < shares->count && shares->items[next].source == source)
            parts[n_parts++] = shares->items[next++].object;
        ok = (pieces[source] = chain_of(parts, n_parts, fault));
    }
    free(parts);
    shares_clear(shares);
    if (ok)
        return pieces;
    pieces_free(pieces, n_sources);
    return NULL;
}

void pieces_free(object_t **pieces, uint32_t n_sources)
{
    for (uint32_t source = 0; pieces && source < n_sources; source++)
        object_release(pieces[source]);
    free(pieces);
}
