/* The passes that write straight to the outputs, through a cursor for each bucket. They move what
 * is not a number, and numbers whose buckets are too short to fill buffers or too many to have any.
 * A cursor points nowhere if its rows are dropped. */
#include "device/host/scatter_state.h"
#include "device/host/short_runs.h"

enum { READ_AHEAD = 4096 };

typedef struct string_cursor {
    uint64_t *next_end;
    uint8_t *bytes;
    uint64_t end;
} string_cursor_t;

typedef struct bit_cursor {
    uint64_t *word;
    uint64_t bits;
    uint32_t first; /* of the bits of that word that are this cursor's */
    uint32_t next;
} bit_cursor_t;

_Static_assert(sizeof(string_cursor_t) <= SCATTER_CURSOR_SIZE &&
                   sizeof(bit_cursor_t) <= SCATTER_CURSOR_SIZE,
               "the cursors fit the workspace");

static uint8_t **begin_blocks(const share_t *share, uint32_t column, size_t width)
{
    uint8_t **cursors = share->workspace;
    const uint64_t *starts = share_tally(share, 0);
    for (uint32_t bucket = 0; bucket <= share->scatter->n_buckets; bucket++) {
        const array_t *to = scatter_output(share->scatter, bucket, column);
        cursors[bucket] = to ? (uint8_t *)to->values + starts[bucket] * width : NULL;
    }
    return cursors;
}

SPECIALISED void store_blocks(size_t width, uint8_t **cursors, const share_t *share,
                              const void *from, size_t stride)
{
    const uint32_t *buckets = share->buckets;
    const size_t rows = share->batch.rows;
    for (size_t i = 0; i < rows; i++) {
        uint8_t *to = cursors[buckets[i]];
        if (!to)
            continue;
        cursors[buckets[i]] = to + width;
        column_prefetch(to, 1, CACHE_LINE);
        memcpy(to, (const uint8_t *)from + i * stride, width);
    }
}

void scatter_numbers(share_t *share, uint32_t column)
{
    const uint32_t input = scatter_input_column(share->scatter, column);
    const unsigned width = source_width(share->input.source, input);
    uint8_t **cursors = begin_blocks(share, column, width);
    uint64_t buffer[BATCH_ROWS];
    while (share_next_batch(share)) {
        const uint64_t *values = batch_read(&share->batch, input, buffer);
        FOR_WIDTH(width, store_blocks, cursors, share, values, sizeof *values);
    }
}

void scatter_blocks(share_t *share, uint32_t column)
{
    const size_t width = share->input.source->relation.types[column].width;
    uint8_t **cursors = begin_blocks(share, column, width);
    while (share_next_batch(share)) {
        const batch_t *batch = &share->batch;
        const char *from = (const char *)batch_array(batch, column)->values + batch->first * width;
        if (width == 16)
            store_blocks(16, cursors, share, from, 16);
        else
            store_blocks(width, cursors, share, from, width);
    }
}

static void store_strings(string_cursor_t *cursors, const share_t *share, uint32_t column)
{
    const array_t *from = batch_array(&share->batch, column);
    const uint64_t *offsets = (const uint64_t *)from->values + share->batch.first;
    const uint8_t *bytes = from->bytes;
    const uint32_t *buckets = share->buckets;
    const size_t rows = share->batch.rows;
    column_prefetch(offsets, rows * sizeof *offsets, READ_AHEAD);
    for (size_t i = 0; i < rows; i++) {
        const string_cursor_t to = cursors[buckets[i]];
        if (!to.next_end)
            continue;
        const byte_run_t run = {bytes + offsets[i], offsets[i + 1] - offsets[i]};
        cursors[buckets[i]].next_end = to.next_end + 1;
        cursors[buckets[i]].end = *to.next_end = to.end + run.size;
        column_prefetch(run.start, 1, READ_AHEAD);
        column_prefetch(to.next_end, 1, CACHE_LINE);
        column_prefetch(to.bytes + to.end, 1, 2 * CACHE_LINE);
        run_copy(to.bytes + to.end, run);
    }
}

void scatter_strings(share_t *share, uint32_t column, uint32_t tally)
{
    string_cursor_t *cursors = share->workspace;
    const uint64_t *first_rows = share_tally(share, 0), *first_bytes = share_tally(share, tally);
    for (uint32_t bucket = 0; bucket <= share->scatter->n_buckets; bucket++) {
        const array_t *to = scatter_output(share->scatter, bucket, column);
        cursors[bucket] = (string_cursor_t){0};
        if (to)
            cursors[bucket] = (string_cursor_t){(uint64_t *)to->values + first_rows[bucket] + 1,
                                                to->bytes, first_bytes[bucket]};
    }
    while (share_next_batch(share))
        store_strings(cursors, share, column);
}

static void flush_bits(bit_cursor_t *cursor)
{
    if (cursor->word && cursor->next > cursor->first)
        bitmap_write(cursor->word++, cursor->first, cursor->next - cursor->first,
                     cursor->bits >> cursor->first);
    *cursor = (bit_cursor_t){.word = cursor->word};
}

/* With no bitmap, every bit is set. */
static void store_bits(bit_cursor_t *cursors, const share_t *share, const uint8_t *bitmap)
{
    for (size_t done = 0; done < share->batch.rows; done += 64) {
        const size_t rows = min_u64(share->batch.rows - done, 64);
        const uint32_t *buckets = share->buckets + done;
        uint64_t bits = bitmap ? bitmap_read(bitmap, share->batch.first + done, rows) : UINT64_MAX;
        for (size_t i = 0; i < rows; i++, bits >>= 1) {
            bit_cursor_t *cursor = &cursors[buckets[i]];
            cursor->bits |= (bits & 1) << cursor->next;
            if (++cursor->next == 64)
                flush_bits(cursor);
        }
    }
}

static void *bitmap_of(const array_t *array, bool is_validity)
{
    return is_validity ? array->validity : array->values;
}

void scatter_bitmap(share_t *share, uint32_t column, bool is_validity)
{
    bit_cursor_t *cursors = share->workspace;
    const uint64_t *starts = share_tally(share, 0);
    for (uint32_t bucket = 0; bucket <= share->scatter->n_buckets; bucket++) {
        const array_t *to = scatter_output(share->scatter, bucket, column);
        cursors[bucket] = (bit_cursor_t){.first = starts[bucket] % 64, .next = starts[bucket] % 64};
        if (to)
            cursors[bucket].word = (uint64_t *)bitmap_of(to, is_validity) + starts[bucket] / 64;
    }
    while (share_next_batch(share))
        store_bits(cursors, share, bitmap_of(batch_array(&share->batch, column), is_validity));
    for (uint32_t bucket = 0; bucket < share->scatter->n_buckets; bucket++)
        flush_bits(&cursors[bucket]);
}
