/* Whether a key is found is unpredictable, so lookups do not branch on it. Many take each step
 * along their chains together, and are then sifted into hits and lookups that go on. */
#include "device/host/hash_table.h"

#include "device/host/host.h"

#include <string.h>

enum { MIN_SLOT_BITS = 12, PROBE_PAGES = SIMD_MAX_LOOKUPS / BATCH_ROWS };

#define FOUR_FROM(n) (n), (n) + 1, (n) + 2, (n) + 3
#define SIXTEEN_FROM(n) FOUR_FROM(n), FOUR_FROM((n) + 4), FOUR_FROM((n) + 8), FOUR_FROM((n) + 12)
static const uint64_t consecutive[] = {
    SIXTEEN_FROM(0),  SIXTEEN_FROM(16), SIXTEEN_FROM(32), SIXTEEN_FROM(48),
    SIXTEEN_FROM(64), SIXTEEN_FROM(80), SIXTEEN_FROM(96), SIXTEEN_FROM(112),
};
_Static_assert(sizeof consecutive == BATCH_ROWS * sizeof *consecutive,
               "one for each row of a page");

static unsigned slot_bits(uint64_t rows)
{
    unsigned bits = MIN_SLOT_BITS;
    while (UINT64_C(1) << bits < rows + rows / 2)
        bits++;
    return bits;
}

static size_t count_pages(uint64_t rows)
{
    return (rows + BATCH_ROWS - 1) / BATCH_ROWS;
}

size_t hash_table_size(uint64_t rows)
{
    const size_t per_page = BATCH_ROWS * sizeof(uint32_t) + sizeof(page_copy_t) + sizeof(page_t);
    return host_padded((sizeof(uint32_t) << slot_bits(rows)) + count_pages(rows) * per_page);
}

static page_t read_page(const batch_t *batch, page_copy_t *copy)
{
    const uint64_t *keys = batch_read(batch, batch->source->relation.key, copy->keys);
    if (batch->source->is_index)
        return (page_t){keys, batch_read(batch, REFERENCE_COLUMN, copy->references), 0};
    return (page_t){keys, consecutive, batch_first_reference(batch)};
}

/* Gives the number of rows taken: a whole page, unless they are the last. */
static size_t take_page(row_range_t *range, page_t *page, page_copy_t *copy)
{
    const size_t rows = min_u64(range->rows, BATCH_ROWS);
    *page = (page_t){copy->keys, copy->references, 0};
    batch_t batch;
    for (size_t filled = 0; filled < rows && range_take_batch(range, rows - filled, &batch);
         filled += batch.rows) {
        if (batch.rows == rows) {
            *page = read_page(&batch, copy);
            break;
        }
        batch_copy(&batch, batch.source->relation.key, copy->keys + filled);
        batch_copy(&batch, REFERENCE_COLUMN, copy->references + filled);
    }
    return rows;
}

static void find_slots(const hash_table_t *table, const page_t *page, size_t rows, size_t first_row,
                       uint32_t *slots, uint32_t *links)
{
    table->simd->hash(slots, page->keys, rows, SIMD_TABLE_MULTIPLIER, UINT32_MAX);
    table->simd->make_links(links, slots, rows, (uint32_t)first_row, table->slot_shift);
}

static void insert_page(const hash_table_t *table, size_t page, size_t rows)
{
    uint32_t slots[BATCH_ROWS];
    uint32_t links[BATCH_ROWS];
    find_slots(table, &table->pages[page], rows, page * BATCH_ROWS, slots, links);
    uint32_t *heads = table->heads;
    uint32_t *next = table->next + page * BATCH_ROWS;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        uint32_t *head = &heads[slots[i]];
        const uint32_t displaced = *head;
        next[i] = displaced;
        *head = links[i] | (displaced & LINK_PRESENT) * LINK_HAS_NEXT;
    }
}

hash_table_t hash_table_build(const simd_t *simd, row_range_t rows, void *memory)
{
    const unsigned bits = slot_bits(rows.rows);
    const size_t n_pages = count_pages(rows.rows);
    hash_table_t table = {.simd = simd, .slot_shift = 32 - bits, .heads = memory};
    table.next = table.heads + ((size_t)1 << bits);
    page_copy_t *copies = (page_copy_t *)(table.next + n_pages * BATCH_ROWS);
    table.pages = (page_t *)(copies + n_pages);
    memset(table.heads, 0, sizeof(uint32_t) << bits);
    for (size_t page = 0; page < n_pages; page++)
        insert_page(&table, page, take_page(&rows, &table.pages[page], &copies[page]));
    return table;
}

static void start_lookups(const hash_table_t *table, const page_t *page, size_t rows,
                          lookups_t *open)
{
    uint32_t slots[BATCH_ROWS];
    find_slots(table, page, rows, open->count, slots, open->probes + open->count);
    const uint32_t *heads = table->heads;
    uint32_t *links = open->links + open->count;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++)
        links[i] = heads[slots[i]];
    open->count += rows;
}

static void follow_links(const uint32_t *next, lookups_t *open)
{
    for (size_t i = 0; i < open->count; i++)
        open->links[i] = next[open->links[i] >> LINK_ROW_SHIFT];
}

static inline uint64_t linked_key(const page_t *pages, uint32_t link)
{
    const uint32_t row = link >> LINK_ROW_SHIFT;
    return pages[row / BATCH_ROWS].keys[row % BATCH_ROWS];
}

static inline uint64_t linked_reference(const page_t *pages, uint32_t link)
{
    const uint32_t row = link >> LINK_ROW_SHIFT;
    const page_t *page = &pages[row / BATCH_ROWS];
    return page->origin + page->offsets[row % BATCH_ROWS];
}

/* Tags seldom agree by chance, so this branch is predictable. */
static void confirm_hits(const page_t *built, const page_t *probing, const lookups_t *hits,
                         matches_t *restrict matches)
{
    size_t count = matches->count;
    for (size_t i = 0; i < hits->count; i++)
        if (linked_key(built, hits->links[i]) == linked_key(probing, hits->probes[i])) {
            matches->built[count] = linked_reference(built, hits->links[i]);
            matches->probing[count++] = linked_reference(probing, hits->probes[i]);
        }
    matches->count = count;
}

static bool hand_over(matches_t *matches, matches_fn *take, void *context)
{
    const bool taken = take(context, matches);
    matches->count = 0;
    return taken;
}

bool hash_table_probe(const hash_table_t *table, row_range_t rows, matches_fn *take, void *context)
{
    page_t pages[PROBE_PAGES];
    page_copy_t copies[PROBE_PAGES];
    lookups_t open;
    lookups_t hits;
    matches_t matches;
    open.count = matches.count = 0;
    while (rows.rows > 0) {
        for (size_t i = 0; i < PROBE_PAGES && rows.rows > 0; i++)
            start_lookups(table, &pages[i], take_page(&rows, &pages[i], &copies[i]), &open);
        for (; open.count > 0; follow_links(table->next, &open)) {
            table->simd->sift(&open, &hits);
            if (matches.count + hits.count > SIMD_MAX_LOOKUPS &&
                !hand_over(&matches, take, context))
                return false;
            confirm_hits(table->pages, pages, &hits, &matches);
        }
        if (!hand_over(&matches, take, context))
            return false;
    }
    return true;
}
