/* Each member takes one share of the input, and writes its own stretch of every bucket.
 *
 * Writing to thousands of places a value at a time would miss the cache and the TLB on most rows.
 * So values collect in a small buffer for each bucket, and leave as whole cache lines that bypass
 * the cache. Columns go two at a time, side by side in the buffers: a row then touches one line
 * for both, and the buffers stay the same size however wide the table is. */
#include "device/host/scatter.h"

#include <string.h>

enum {
    BUFFER_ROWS = SIMD_STREAM_ROWS,
    BUFFER_VALUES = 2 * BUFFER_ROWS,
    MAX_BUFFERS = 2 << SCATTER_FAST_BUCKET_BITS,
    /* Short, so that reading ahead overlaps the work on a batch. */
    BATCH_ROWS = 128,
};

typedef struct scatter {
    scatter_spec_t spec;
    const simd_t *simd;
    uint32_t n_buckets; /* in all outputs */
    uint32_t n_columns; /* of the outputs */
    unsigned n_shares;
    bool buffered;
    slab_t **outputs;
    char *share_memory;
    size_t share_size;
} scatter_t;

/* The arrays have an element for each bucket. */
typedef struct share {
    row_range_t input;
    uint64_t *starts;      /* where its rows start in the output; at first, how many it has */
    uint64_t *buffer_rows; /* the output row that the buffer's first pair stands for */
    uint32_t *fills;       /* where the next pair goes in `buffers` */
    uint64_t *buffers;
} share_t;

static size_t share_size(const scatter_t *scatter)
{
    const size_t array = host_padded(scatter->n_buckets * sizeof(uint64_t));
    const size_t buffers = (size_t)scatter->n_buckets * BUFFER_VALUES * sizeof(uint64_t);
    return scatter->buffered ? 3 * array + buffers : array;
}

static uint64_t *share_starts(const scatter_t *scatter, size_t index)
{
    return (uint64_t *)(scatter->share_memory + index * scatter->share_size);
}

static share_t get_share(const scatter_t *scatter, size_t index)
{
    row_range_t rest = scatter->spec.input;
    const uint64_t rows = (rest.rows + scatter->n_shares - 1) / scatter->n_shares;
    range_take(&rest, index * rows);
    share_t share = {.input = range_take(&rest, rows), .starts = share_starts(scatter, index)};
    if (scatter->buffered) {
        const size_t stride = host_padded(scatter->n_buckets * sizeof(uint64_t)) / sizeof(uint64_t);
        share.buffer_rows = share.starts + stride;
        share.fills = (uint32_t *)(share.starts + 2 * stride);
        share.buffers = share.starts + 3 * stride;
    }
    return share;
}

static uint32_t input_column(const scatter_t *scatter, uint32_t output_column)
{
    if (!scatter->spec.make_index)
        return output_column;
    return output_column == 0 ? scatter->spec.input.source->relation.key : REFERENCE_COLUMN;
}

static unsigned output_width(const scatter_t *scatter, uint32_t column)
{
    return source_width(scatter->spec.input.source, input_column(scatter, column));
}

static char *output_values(const scatter_t *scatter, uint32_t bucket, uint32_t column)
{
    return scatter->outputs[bucket >> scatter->spec.bucket_bits]->columns[column];
}

/* Gives the keys too. */
static const uint64_t *find_buckets(const scatter_t *scatter, const batch_t *batch,
                                    uint64_t *key_buffer, uint32_t *buckets)
{
    const uint64_t *keys = batch_read(batch, batch->source->relation.key, key_buffer);
    scatter->simd->hash(buckets, keys, batch->rows, scatter->spec.multiplier, scatter->n_buckets);
    return keys;
}

static void count_share(void *job, size_t index, unsigned member)
{
    (void)member;
    const scatter_t *scatter = job;
    share_t share = get_share(scatter, index);
    uint64_t *counts = memset(share.starts, 0, scatter->n_buckets * sizeof *counts);
    uint64_t keys[BATCH_ROWS];
    uint32_t buckets[BATCH_ROWS];
    for (batch_t batch; range_take_batch(&share.input, BATCH_ROWS, &batch);) {
        find_buckets(scatter, &batch, keys, buckets);
        const size_t rows = batch.rows;
#pragma GCC unroll 4
        for (size_t i = 0; i < rows; i++)
            counts[buckets[i]]++;
    }
}

/* Turns the shares' counts into their starts, and makes the output. */
static bool lay_out(scatter_t *scatter, uint32_t output, fault_t *fault)
{
    const scatter_spec_t *spec = &scatter->spec;
    const uint32_t n_buckets = 1U << spec->bucket_bits;
    const uint32_t first = output * n_buckets;
    uint64_t rows = 0;
    for (uint32_t bucket = first; bucket < first + n_buckets; bucket++)
        for (unsigned share = 0; share < scatter->n_shares; share++) {
            uint64_t *start = &share_starts(scatter, share)[bucket];
            const uint64_t count = *start;
            *start = rows;
            rows += count;
        }
    if (rows == 0)
        return true;
    slab_t *slab = spec->make_output(spec->owner, output, rows, spec->bucket_bits, fault);
    if (slab && spec->bucket_bits > 0) {
        memcpy(slab->bucket_starts, share_starts(scatter, 0) + first, n_buckets * sizeof(uint64_t));
        slab->bucket_starts[n_buckets] = rows;
    }
    scatter->outputs[output] = slab;
    return slab != NULL;
}

SPECIALISED void store_directly(unsigned width, const scatter_t *scatter, uint32_t column,
                                const uint64_t *values, const uint32_t *buckets,
                                const uint64_t *places, size_t rows)
{
    for (size_t i = 0; i < rows; i++)
        column_store(width, output_values(scatter, buckets[i], column), places[i], values[i]);
}

/* For buckets too short to fill their buffers, or too many to have one each. */
static void move_directly(const scatter_t *scatter, share_t *share)
{
    uint64_t buffer[BATCH_ROWS];
    uint64_t places[BATCH_ROWS];
    uint32_t buckets[BATCH_ROWS];
    for (batch_t batch; range_take_batch(&share->input, BATCH_ROWS, &batch);) {
        find_buckets(scatter, &batch, buffer, buckets);
        for (size_t i = 0; i < batch.rows; i++)
            places[i] = share->starts[buckets[i]]++;
        for (uint32_t column = 0; column < scatter->n_columns; column++) {
            const uint64_t *values = batch_read(&batch, input_column(scatter, column), buffer);
            FOR_WIDTH(output_width(scatter, column), store_directly, scatter, column, values,
                      buckets, places, batch.rows);
        }
    }
}

static void stream_narrow_column(unsigned width, void *to, const uint64_t *pairs)
{
    _Alignas(CACHE_LINE) char lines[BUFFER_ROWS * sizeof(uint64_t)];
    FOR_WIDTH(width, column_narrow, lines, pairs, 2, BUFFER_ROWS);
    simd_stream_lines(to, lines, (size_t)BUFFER_ROWS * width);
}

/* Writes out a bucket's buffer, up to pair `end`. The ends of a share's stretch may lie in cache
 * lines that others write too, and get ordinary stores. */
static void flush(const scatter_t *scatter, const share_t *share, uint32_t first_column,
                  uint32_t bucket, size_t end)
{
    const uint64_t row = share->buffer_rows[bucket];
    const size_t begin = max_u64(share->starts[bucket], row) - row;
    const uint64_t *pairs = share->buffers + (size_t)bucket * BUFFER_VALUES;
    const unsigned n_columns = begin < end ? min_u64(2, scatter->n_columns - first_column) : 0;
    for (unsigned which = 0; which < n_columns; which++) {
        const unsigned width = output_width(scatter, first_column + which);
        void *to = output_values(scatter, bucket, first_column + which) + (row + begin) * width;
        if (end - begin < BUFFER_ROWS)
            FOR_WIDTH(width, column_narrow, to, pairs + 2 * begin + which, 2, end - begin);
        else if (width == 8)
            scatter->simd->stream_column(to, pairs, which);
        else
            stream_narrow_column(width, to, pairs + which);
    }
    share->buffer_rows[bucket] += BUFFER_ROWS;
}

static void buffer_batch(const scatter_t *scatter, const share_t *share, uint32_t first_column,
                         const batch_t *batch)
{
    uint64_t widened[3][BATCH_ROWS];
    uint32_t buckets[BATCH_ROWS];
    const uint64_t *keys = find_buckets(scatter, batch, widened[2], buckets);
    const uint64_t *values[] = {keys, keys};
    for (uint32_t which = 0; which < 2 && first_column + which < scatter->n_columns; which++) {
        const uint32_t column = input_column(scatter, first_column + which);
        if (column != batch->source->relation.key)
            values[which] = batch_read(batch, column, widened[which]);
    }

    uint32_t *fills = share->fills;
    uint64_t *buffers = share->buffers;
    const size_t rows = batch->rows;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        const uint32_t bucket = buckets[i];
        size_t fill = fills[bucket];
        const uint64_t pair[] = {values[0][i], values[1][i]};
        memcpy(buffers + fill, pair, sizeof pair);
        fill += 2;
        if (__builtin_expect(fill % BUFFER_VALUES == 0, 0)) {
            flush(scatter, share, first_column, bucket, BUFFER_ROWS);
            fill -= BUFFER_VALUES;
        }
        fills[bucket] = (uint32_t)fill;
    }
}

static void move_two_columns(const scatter_t *scatter, const share_t *share, uint32_t first_column)
{
    /* A buffer starts part full, so that it is full just when the output is aligned. */
    for (uint32_t bucket = 0; bucket < scatter->n_buckets; bucket++) {
        const uint32_t misalignment = share->starts[bucket] % BUFFER_ROWS;
        share->buffer_rows[bucket] = share->starts[bucket] - misalignment;
        share->fills[bucket] = bucket * BUFFER_VALUES + 2 * misalignment;
    }
    row_range_t input = share->input;
    for (batch_t batch; range_take_batch(&input, BATCH_ROWS, &batch);)
        buffer_batch(scatter, share, first_column, &batch);
    for (uint32_t bucket = 0; bucket < scatter->n_buckets; bucket++)
        flush(scatter, share, first_column, bucket, share->fills[bucket] % BUFFER_VALUES / 2);
    simd_stream_fence();
}

static void move_share(void *job, size_t index, unsigned member)
{
    (void)member;
    const scatter_t *scatter = job;
    share_t share = get_share(scatter, index);
    if (scatter->buffered)
        for (uint32_t column = 0; column < scatter->n_columns; column += 2)
            move_two_columns(scatter, &share, column);
    else
        move_directly(scatter, &share);
}

static scatter_t plan_scatter(const host_call_t *call, const scatter_spec_t *spec)
{
    const uint64_t rows = spec->input.rows;
    scatter_t scatter = {
        .spec = *spec,
        .simd = call->simd,
        .n_buckets = spec->n_outputs << spec->bucket_bits,
        .n_columns = spec->make_index ? 2 : spec->input.source->relation.n_columns,
    };
    /* Each share has a count for every bucket, and those must not outweigh the rows. */
    const uint64_t bucket_rows = rows / scatter.n_buckets;
    scatter.n_shares = min_u64(team_members_for(call->team, rows), bucket_rows / 4 + 1);
    scatter.buffered =
        scatter.n_buckets <= MAX_BUFFERS && bucket_rows / scatter.n_shares >= 2 * BUFFER_ROWS;
    scatter.share_size = share_size(&scatter);
    return scatter;
}

bool scatter_rows(const host_call_t *call, const scatter_spec_t *spec)
{
    scatter_t scatter = plan_scatter(call, spec);
    const size_t shares_size = scatter.n_shares * scatter.share_size;
    scatter.share_memory = host_scratch(call, shares_size + spec->n_outputs * sizeof(slab_t *));
    if (!scatter.share_memory)
        return false;
    scatter.outputs = (slab_t **)(scatter.share_memory + shares_size);

    team_run(call->team, scatter.n_shares, scatter.n_shares, count_share, &scatter);
    for (uint32_t output = 0; output < spec->n_outputs; output++)
        if (!lay_out(&scatter, output, call->fault))
            return false;
    team_run(call->team, scatter.n_shares, scatter.n_shares, move_share, &scatter);
    host_scratch_free(call, scatter.share_memory);
    return true;
}
