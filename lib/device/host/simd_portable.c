#include "device/host/simd.h"

static void hash(uint32_t *out, const uint64_t *keys, size_t rows, uint64_t multiplier,
                 uint32_t range)
{
    for (size_t i = 0; i < rows; i++)
        out[i] = simd_hash_one(keys[i], multiplier, range);
}

static void stream_column(uint64_t *to, const uint64_t *pairs, unsigned which)
{
    _Alignas(64) uint64_t values[SIMD_STREAM_ROWS];
    for (size_t i = 0; i < SIMD_STREAM_ROWS; i++)
        values[i] = pairs[2 * i + which];
    simd_stream_lines(to, values, sizeof values);
}

/* Every lookup is written to both lists, and counted only where it belongs: no branch to miss. */
static void sift(lookups_t *open, lookups_t *hits)
{
    size_t n_hits = 0;
    size_t n_open = 0;
    for (size_t i = 0; i < open->count; i++) {
        const uint32_t link = open->links[i];
        const uint32_t probe = open->probes[i];
        hits->links[n_hits] = link;
        hits->probes[n_hits] = probe;
        n_hits += ((link ^ probe) & LINK_TAG) == 0;
        open->links[n_open] = link;
        open->probes[n_open] = probe;
        n_open += (link & LINK_HAS_NEXT) != 0;
    }
    hits->count = n_hits;
    open->count = n_open;
}

static void make_links(uint32_t *links, uint32_t *hashes, size_t rows, uint32_t first_row,
                       unsigned slot_shift)
{
    simd_make_links(links, hashes, rows, first_row, slot_shift);
}

DEFINE_SIMD_CODES();

const simd_t simd_portable = {hash, stream_column, make_links, sift, &codes_table};
