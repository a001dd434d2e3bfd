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

/* Where a bucket's buffer empties to. */
typedef struct outlet {
    char *to[2];
    size_t first_pair; /* above 0 until the outputs have reached an aligned row */
} outlet_t;

/* One share's pass over two columns, or over a last one. The arrays go by bucket. */
typedef struct pass {
    const simd_t *simd;
    unsigned n_columns;
    uint32_t columns[2]; /* of the input */
    unsigned widths[2];
    uint64_t *buffers;
    outlet_t *outlets;
    uint32_t *fills; /* where the next pair goes in `buffers` */
} pass_t;

/* A share's memory holds its starts, and then the arrays of its passes. */
static size_t starts_size(const scatter_t *scatter)
{
    return host_padded(scatter->n_buckets * sizeof(uint64_t));
}

static size_t share_size(const scatter_t *scatter)
{
    const size_t per_bucket =
        BUFFER_VALUES * sizeof(uint64_t) + sizeof(outlet_t) + sizeof(uint32_t);
    return starts_size(scatter) +
           (scatter->buffered ? host_padded(scatter->n_buckets * per_bucket) : 0);
}

/* For each bucket, the output row where the share's rows start; at first, how many it has. */
static uint64_t *share_starts(const scatter_t *scatter, size_t share)
{
    return (uint64_t *)(scatter->share_memory + share * scatter->share_size);
}

static row_range_t share_input(const scatter_t *scatter, size_t share)
{
    row_range_t rest = scatter->spec.input;
    const uint64_t rows = (rest.rows + scatter->n_shares - 1) / scatter->n_shares;
    range_take(&rest, share * rows);
    return range_take(&rest, rows);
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

static void count_share(void *job, size_t share, unsigned member)
{
    (void)member;
    const scatter_t *scatter = job;
    row_range_t input = share_input(scatter, share);
    uint64_t *counts = memset(share_starts(scatter, share), 0, scatter->n_buckets * sizeof *counts);
    uint64_t keys[BATCH_ROWS];
    uint32_t buckets[BATCH_ROWS];
    for (batch_t batch; range_take_batch(&input, BATCH_ROWS, &batch);) {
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
    scatter->outputs[output] = NULL;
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
static void move_directly(const scatter_t *scatter, size_t share)
{
    row_range_t input = share_input(scatter, share);
    uint64_t *next_rows = share_starts(scatter, share);
    uint64_t buffer[BATCH_ROWS];
    uint64_t places[BATCH_ROWS];
    uint32_t buckets[BATCH_ROWS];
    for (batch_t batch; range_take_batch(&input, BATCH_ROWS, &batch);) {
        find_buckets(scatter, &batch, buffer, buckets);
        for (size_t i = 0; i < batch.rows; i++)
            places[i] = next_rows[buckets[i]]++;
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
static void flush(const pass_t *pass, uint32_t bucket, size_t end)
{
    outlet_t *outlet = &pass->outlets[bucket];
    const uint64_t *pairs = pass->buffers + (size_t)bucket * BUFFER_VALUES + 2 * outlet->first_pair;
    const size_t rows = end - outlet->first_pair;
    outlet->first_pair = 0;
    for (unsigned which = 0; rows > 0 && which < pass->n_columns; which++) {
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

static pass_t begin_pass(const scatter_t *scatter, size_t share, uint32_t first_column)
{
    uint64_t *starts = share_starts(scatter, share);
    pass_t pass = {.simd = scatter->simd,
                   .n_columns = first_column + 1 < scatter->n_columns ? 2 : 1,
                   .buffers = starts + starts_size(scatter) / sizeof *starts};
    pass.outlets = (outlet_t *)(pass.buffers + (size_t)scatter->n_buckets * BUFFER_VALUES);
    pass.fills = (uint32_t *)(pass.outlets + scatter->n_buckets);
    for (unsigned which = 0; which < pass.n_columns; which++) {
        pass.columns[which] = input_column(scatter, first_column + which);
        pass.widths[which] = output_width(scatter, first_column + which);
    }
    for (uint32_t bucket = 0; bucket < scatter->n_buckets; bucket++) {
        const slab_t *output = scatter->outputs[bucket >> scatter->spec.bucket_bits];
        outlet_t *outlet = &pass.outlets[bucket];
        *outlet = (outlet_t){.first_pair = starts[bucket] % BUFFER_ROWS};
        pass.fills[bucket] = bucket * BUFFER_VALUES + 2 * (uint32_t)outlet->first_pair;
        for (unsigned which = 0; output && which < pass.n_columns; which++)
            outlet->to[which] =
                (char *)output->columns[first_column + which] + starts[bucket] * pass.widths[which];
    }
    return pass;
}

static void move_two_columns(const scatter_t *scatter, size_t share, uint32_t first_column)
{
    const pass_t pass = begin_pass(scatter, share, first_column);
    row_range_t input = share_input(scatter, share);
    uint64_t key_buffer[BATCH_ROWS];
    uint64_t value_buffers[2][BATCH_ROWS];
    uint32_t buckets[BATCH_ROWS];
    for (batch_t batch; range_take_batch(&input, BATCH_ROWS, &batch);) {
        const uint64_t *keys = find_buckets(scatter, &batch, key_buffer, buckets);
        const uint64_t *values[] = {keys, keys};
        for (unsigned which = 0; which < pass.n_columns; which++)
            if (pass.columns[which] != batch.source->relation.key)
                values[which] = batch_read(&batch, pass.columns[which], value_buffers[which]);
        buffer_rows(&pass, buckets, values[0], values[1], batch.rows);
    }
    for (uint32_t bucket = 0; bucket < scatter->n_buckets; bucket++)
        flush(&pass, bucket, pass.fills[bucket] % BUFFER_VALUES / 2);
    simd_stream_fence();
}

static void move_share(void *job, size_t share, unsigned member)
{
    (void)member;
    const scatter_t *scatter = job;
    if (scatter->buffered)
        for (uint32_t column = 0; column < scatter->n_columns; column += 2)
            move_two_columns(scatter, share, column);
    else
        move_directly(scatter, share);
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
