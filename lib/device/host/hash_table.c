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
    const uint64_t *keys = batch_read(batch, WORD_COLUMN, copy->keys);
    if (batch->source->is_index)
        return (page_t){keys, batch_read(batch, REFERENCE_COLUMN, copy->references), 0};
    return (page_t){keys, consecutive, batch_first_reference(batch)};
}

/* Appends the rows that have no null key, and gives the new number of rows. */
static size_t copy_batch(const batch_t *batch, const bool *has_null, page_copy_t *copy,
                         size_t filled)
{
    batch_copy(batch, WORD_COLUMN, copy->keys + filled);
    batch_copy(batch, REFERENCE_COLUMN, copy->references + filled);
    if (!has_null)
        return filled + batch->rows;
    size_t kept = filled;
    for (size_t i = 0; i < batch->rows; i++) {
        copy->keys[kept] = copy->keys[filled + i];
        copy->references[kept] = copy->references[filled + i];
        kept += !has_null[i];
    }
    return kept;
}

/* Takes BATCH_ROWS rows, unless they are the last. Gives how many of them are in the page. */
static size_t take_page(row_range_t *range, page_t *page, page_copy_t *copy)
{
    const size_t rows = min_u64(range->rows, BATCH_ROWS);
    *page = (page_t){copy->keys, copy->references, 0};
    size_t filled = 0;
    batch_t batch;
    for (size_t taken = 0; taken < rows && range_take_batch(range, rows - taken, &batch);
         taken += batch.rows) {
        bool has_null[BATCH_ROWS];
        const bool any_null = batch.source->has_null_keys && batch_find_null_keys(&batch, has_null);
        if (batch.rows == rows && !any_null) {
            *page = read_page(&batch, copy);
            return rows;
        }
        filled = copy_batch(&batch, any_null ? has_null : NULL, copy, filled);
    }
    return filled;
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

/* The rows that are being looked up. */
typedef struct prober {
    page_t pages[PROBE_PAGES];
    page_copy_t copies[PROBE_PAGES];
    lookups_t open;
    lookups_t hits;
} prober_t;

static void start_lookups(const hash_table_t *table, row_range_t *range, prober_t *prober)
{
    lookups_t *open = &prober->open;
    open->count = 0;
    for (size_t page = 0; page < PROBE_PAGES && range->rows > 0; page++) {
        const size_t rows = take_page(range, &prober->pages[page], &prober->copies[page]);
        uint32_t slots[BATCH_ROWS];
        find_slots(table, &prober->pages[page], rows, page * BATCH_ROWS, slots,
                   open->probes + open->count);
        const uint32_t *heads = table->heads;
        uint32_t *links = open->links + open->count;
#pragma GCC unroll 4
        for (size_t i = 0; i < rows; i++)
            links[i] = heads[slots[i]];
        open->count += rows;
    }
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

/* Tags seldom agree by chance, so this branch is predictable. `askers` may be NULL; it gets each
 * match's place among the prober's rows. */
SPECIALISED void confirm_hits(const page_t *built, const prober_t *prober,
                              matches_t *restrict matches, uint16_t *askers)
{
    const lookups_t *hits = &prober->hits;
    size_t count = matches->count;
    for (size_t i = 0; i < hits->count; i++)
        if (linked_key(built, hits->links[i]) == linked_key(prober->pages, hits->probes[i])) {
            if (askers)
                askers[count] = (uint16_t)(hits->probes[i] >> LINK_ROW_SHIFT);
            matches->built[count] = linked_reference(built, hits->links[i]);
            matches->probing[count++] = linked_reference(prober->pages, hits->probes[i]);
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
    prober_t prober;
    matches_t matches;
    matches.count = 0;
    while (rows.rows > 0) {
        start_lookups(table, &rows, &prober);
        for (; prober.open.count > 0; follow_links(table->next, &prober.open)) {
            table->simd->sift(&prober.open, &prober.hits);
            if (matches.count + prober.hits.count > SIMD_MAX_LOOKUPS &&
                !hand_over(&matches, take, context))
                return false;
            confirm_hits(table->pages, &prober, &matches, NULL);
        }
        if (!hand_over(&matches, take, context))
            return false;
    }
    return true;
}

static void close_lookups(lookups_t *open, const bool *is_settled)
{
    size_t kept = 0;
    for (size_t i = 0; i < open->count; i++) {
        const uint32_t probe = open->probes[i];
        open->links[kept] = open->links[i];
        open->probes[kept] = probe;
        kept += !is_settled[probe >> LINK_ROW_SHIFT];
    }
    open->count = kept;
}

void hash_table_search(const hash_table_t *table, row_range_t rows, settle_fn *settle,
                       void *context)
{
    prober_t prober;
    matches_t matches;
    uint16_t askers[SIMD_MAX_LOOKUPS] = {0};
    bool settles[SIMD_MAX_LOOKUPS];
    while (rows.rows > 0) {
        bool is_settled[SIMD_MAX_LOOKUPS] = {0};
        start_lookups(table, &rows, &prober);
        for (; prober.open.count > 0; follow_links(table->next, &prober.open)) {
            table->simd->sift(&prober.open, &prober.hits);
            matches.count = 0;
            confirm_hits(table->pages, &prober, &matches, askers);
            if (matches.count == 0)
                continue;
            settle(context, &matches, settles);
            for (size_t i = 0; i < matches.count; i++)
                is_settled[askers[i]] = settles[i];
            close_lookups(&prober.open, is_settled);
        }
    }
}
