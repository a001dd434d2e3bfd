/* Writing to thousands of places a value at a time would miss the cache and the TLB on most rows.
 * So values collect in a small buffer for each bucket, and leave as whole cache lines that bypass
 * the cache. Columns go two at a time, side by side in the buffers: a row then touches one line
 * for both, and the buffers stay the same size however wide the table is. */
#include "device/host/scatter_state.h"

enum { BUFFER_ROWS = SIMD_STREAM_ROWS, BUFFER_VALUES = 2 * BUFFER_ROWS, CACHED_BUFFERS = 64 };

/* Where a bucket's buffer empties to. */
typedef struct outlet {
    char *to[2];       /* NULL for rows that are dropped */
    size_t first_pair; /* above 0 until the outputs have reached an aligned row */
} outlet_t;

/* One share's pass over two columns, or over a last one. The arrays go by bucket. */
typedef struct pass {
    const simd_t *simd;
    bool outgrows_cache; /* the nearest one */
    unsigned n_columns;
    uint32_t columns[2]; /* of the input */
    unsigned widths[2];
    uint64_t *buffers;
    outlet_t *outlets;
    uint32_t *fills; /* where the next pair goes in `buffers` */
} pass_t;

_Static_assert(BUFFER_VALUES * sizeof(uint64_t) + sizeof(outlet_t) + sizeof(uint32_t) <=
                   SCATTER_BUFFER_SIZE,
               "the arrays fit the workspace");

static void stream_narrow_column(unsigned width, void *to, const uint64_t *pairs)
{
    _Alignas(CACHE_LINE) char lines[BUFFER_ROWS * sizeof(uint64_t)];
    FOR_WIDTH(width, column_narrow, lines, pairs, 2, BUFFER_ROWS);
    simd_stream_lines(to, lines, (size_t)BUFFER_ROWS * width);
}

/* Writes out a bucket's buffer, up to pair `end`. The ends of a share's stretch may lie in cache
 * lines that others write too, and get ordinary stores. */
static void flush(const pass_t *pass, uint32_t bucket, size_t end)
{
    outlet_t *outlet = &pass->outlets[bucket];
    const uint64_t *pairs = pass->buffers + (size_t)bucket * BUFFER_VALUES + 2 * outlet->first_pair;
    const size_t rows = end - outlet->first_pair;
    outlet->first_pair = 0;
    for (unsigned which = 0; rows > 0 && outlet->to[0] && which < pass->n_columns; which++) {
        const unsigned width = pass->widths[which];
        void *to = outlet->to[which];
        outlet->to[which] += rows * width;
        if (rows < BUFFER_ROWS)
            FOR_WIDTH(width, column_narrow, to, pairs + which, 2, rows);
        else if (width == 8)
            pass->simd->stream_column(to, pairs, which);
        else
            stream_narrow_column(width, to, pairs + which);
    }
}

static void buffer_rows(const pass_t *pass, const uint32_t *buckets, const uint64_t *firsts,
                        const uint64_t *seconds, size_t rows)
{
    uint32_t *fills = pass->fills;
    uint64_t *buffers = pass->buffers;
    /* Stores finish in order, so without this their cache misses would not overlap. */
    for (size_t i = 0; pass->outgrows_cache && i < rows; i++)
        __builtin_prefetch(buffers + fills[buckets[i]], 1);
    for (size_t i = 0; i < rows; i++) {
        const uint32_t bucket = buckets[i];
        size_t fill = fills[bucket];
        const uint64_t pair[] = {firsts[i], seconds[i]};
        memcpy(buffers + fill, pair, sizeof pair);
        fill += 2;
        if (__builtin_expect(fill % BUFFER_VALUES == 0, 0)) {
            flush(pass, bucket, BUFFER_ROWS);
            fill -= BUFFER_VALUES;
        }
        fills[bucket] = (uint32_t)fill;
    }
}

static pass_t begin_pass(const share_t *share, const uint32_t *columns, unsigned n_columns)
{
    const scatter_t *scatter = share->scatter;
    const size_t n_buffers = scatter->n_buckets + 1;
    const uint64_t *starts = share_tally(share, 0);
    pass_t pass = {.simd = scatter->simd,
                   .outgrows_cache = scatter->n_buckets > CACHED_BUFFERS,
                   .n_columns = n_columns,
                   .buffers = share->workspace};
    pass.outlets = (outlet_t *)(pass.buffers + n_buffers * BUFFER_VALUES);
    pass.fills = (uint32_t *)(pass.outlets + n_buffers);
    for (unsigned which = 0; which < n_columns; which++) {
        pass.columns[which] = scatter_input_column(scatter, columns[which]);
        pass.widths[which] = source_width(scatter->spec.input.source, pass.columns[which]);
    }
    for (uint32_t bucket = 0; bucket < n_buffers; bucket++) {
        outlet_t *outlet = &pass.outlets[bucket];
        *outlet = (outlet_t){.first_pair = starts[bucket] % BUFFER_ROWS};
        pass.fills[bucket] = bucket * BUFFER_VALUES + 2 * (uint32_t)outlet->first_pair;
        for (unsigned which = 0; which < n_columns; which++) {
            const array_t *to = scatter_output(scatter, bucket, columns[which]);
            if (to)
                outlet->to[which] = (char *)to->values + starts[bucket] * pass.widths[which];
        }
    }
    return pass;
}

static const uint64_t *read_values(const share_t *share, uint32_t column, uint64_t *buffer)
{
    if (share->words && (column == WORD_COLUMN || column == share->batch.source->relation.keys[0]))
        return share->words;
    return batch_read(&share->batch, column, buffer);
}

void scatter_buffered_numbers(share_t *share, const uint32_t *columns, unsigned one_or_two)
{
    const pass_t pass = begin_pass(share, columns, one_or_two);
    uint64_t buffers[2][BATCH_ROWS];
    while (share_next_batch(share)) {
        const uint64_t *firsts = read_values(share, pass.columns[0], buffers[0]);
        const uint64_t *seconds =
            one_or_two == 2 ? read_values(share, pass.columns[1], buffers[1]) : firsts;
        buffer_rows(&pass, share->buckets, firsts, seconds, share->batch.rows);
    }
    for (uint32_t bucket = 0; bucket < share->scatter->n_buckets; bucket++)
        flush(&pass, bucket, pass.fills[bucket] % BUFFER_VALUES / 2);
    simd_stream_fence();
}
