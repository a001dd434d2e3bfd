/* Whether a key is found is unpredictable, so lookups do not branch on it. A whole batch takes each
 * step along its chains together, and is then sifted into hits and lookups that go on. */
#include "device/host/hash_table.h"

#include "device/host/host.h"

#include <string.h>

#define TABLE_MULTIPLIER UINT64_C(0xa0761d6478bd642f)

enum { SLOTS_PER_ROW = 2, MIN_SLOT_BITS = 10 };

static unsigned slot_bits(uint64_t rows)
{
    unsigned bits = MIN_SLOT_BITS;
    while (UINT64_C(1) << bits < SLOTS_PER_ROW * rows)
        bits++;
    return bits;
}

size_t hash_table_size(uint64_t rows)
{
    return (sizeof(uint32_t) << slot_bits(rows)) + host_padded(rows * sizeof(uint32_t)) +
           2 * host_padded(rows * sizeof(uint64_t));
}

/* Slots take the top bits of a hash, and tags the bottom ones. */
static inline uint32_t link_to(size_t row, uint32_t hash)
{
    return (uint32_t)row << LINK_ROW_SHIFT | (hash & LINK_TAG) | 1;
}

static void insert_batch(const hash_table_t *table, const batch_t *batch, size_t first)
{
    const size_t rows = batch->rows;
    uint32_t hashes[SIMD_BATCH_ROWS];
    uint32_t links[SIMD_BATCH_ROWS];
    batch_copy(batch, batch->source->relation.key, table->keys + first);
    batch_copy(batch, REFERENCE_COLUMN, table->references + first);
    table->simd->hash(hashes, table->keys + first, rows, TABLE_MULTIPLIER, UINT32_MAX);
    for (size_t i = 0; i < rows; i++) {
        links[i] = link_to(first + i, hashes[i]);
        hashes[i] >>= table->slot_shift;
    }
    uint32_t *slots = table->slots;
    uint32_t *next = table->next + first;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        uint32_t *slot = &slots[hashes[i]];
        const uint32_t displaced = *slot;
        next[i] = displaced;
        *slot = links[i] | (displaced & 1) * LINK_HAS_NEXT;
    }
}

hash_table_t hash_table_build(const simd_t *simd, row_range_t rows, void *memory)
{
    const unsigned bits = slot_bits(rows.rows);
    hash_table_t table = {.simd = simd, .slot_shift = 32 - bits, .slots = memory};
    table.next = table.slots + ((size_t)1 << bits);
    table.keys = (uint64_t *)((char *)table.next + host_padded(rows.rows * sizeof(uint32_t)));
    table.references = (uint64_t *)((char *)table.keys + host_padded(rows.rows * sizeof(uint64_t)));
    memset(table.slots, 0, sizeof(uint32_t) << bits);

    size_t filled = 0;
    for (batch_t batch; range_take_batch(&rows, SIMD_BATCH_ROWS, &batch); filled += batch.rows)
        insert_batch(&table, &batch, filled);
    return table;
}

static void start_lookups(const hash_table_t *table, const uint64_t *keys, size_t rows,
                          lookups_t *open)
{
    uint32_t hashes[SIMD_BATCH_ROWS];
    table->simd->hash(hashes, keys, rows, TABLE_MULTIPLIER, UINT32_MAX);
    const uint32_t *slots = table->slots;
    const unsigned slot_shift = table->slot_shift;
    for (size_t i = 0; i < rows; i++) {
        open->probes[i] = link_to(i, hashes[i]);
        hashes[i] >>= slot_shift;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++)
        open->links[i] = slots[hashes[i]];
    open->count = rows;
}

static void follow_links(const hash_table_t *table, lookups_t *open)
{
    for (size_t i = 0; i < open->count; i++)
        open->links[i] = table->next[open->links[i] >> LINK_ROW_SHIFT];
}

static void confirm_hits(const hash_table_t *table, const lookups_t *hits, const uint64_t *keys,
                         const uint64_t *references, matches_t *restrict matches)
{
    size_t count = matches->count;
    for (size_t i = 0; i < hits->count; i++) {
        const uint32_t built = hits->links[i] >> LINK_ROW_SHIFT;
        const uint32_t probing = hits->probes[i] >> LINK_ROW_SHIFT;
        if (__builtin_expect(table->keys[built] == keys[probing], 1)) {
            matches->built[count] = table->references[built];
            matches->probing[count++] = references[probing];
        }
    }
    matches->count = count;
}

bool hash_table_probe(const hash_table_t *table, row_range_t rows, matches_fn *take, void *context)
{
    uint64_t key_buffer[SIMD_BATCH_ROWS];
    uint64_t reference_buffer[SIMD_BATCH_ROWS];
    lookups_t open;
    lookups_t hits;
    matches_t matches;
    matches.count = 0;
    for (batch_t batch; range_take_batch(&rows, SIMD_BATCH_ROWS, &batch);) {
        const uint64_t *keys = batch_read(&batch, batch.source->relation.key, key_buffer);
        const uint64_t *references = batch_read(&batch, REFERENCE_COLUMN, reference_buffer);
        for (start_lookups(table, keys, batch.rows, &open); open.count > 0;
             follow_links(table, &open)) {
            table->simd->sift(&open, &hits);
            confirm_hits(table, &hits, keys, references, &matches);
            if (matches.count < SIMD_BATCH_ROWS)
                continue;
            if (!take(context, &matches))
                return false;
            matches.count = 0;
        }
    }
    return matches.count == 0 || take(context, &matches);
}
