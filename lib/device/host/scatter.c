#include "device/host/scatter_state.h"

enum { MAX_BUFFERS = 2 << SCATTER_FAST_BUCKET_BITS, READ_AHEAD = 4096 };

/* A share's memory holds its tallies, and then its workspace. */
static size_t tallies_size(const scatter_t *scatter)
{
    return host_padded((size_t)scatter->n_tallies * (scatter->n_buckets + 1) * sizeof(uint64_t));
}

static uint64_t *tallies_of(const scatter_t *scatter, size_t share)
{
    return (uint64_t *)(scatter->share_memory + share * scatter->share_size);
}

void share_begin(share_t *share, const scatter_t *scatter, size_t index)
{
    row_range_t rest = scatter->spec.input;
    const uint64_t rows = (rest.rows + scatter->n_shares - 1) / scatter->n_shares;
    share->scatter = scatter;
    share->next_row = range_take(&rest, index * rows).rows;
    share->input = range_take(&rest, rows);
    share->tallies = tallies_of(scatter, index);
    share->workspace = (char *)share->tallies + tallies_size(scatter);
}

static const uint64_t *hash_batch(share_t *share, uint32_t *buckets)
{
    const scatter_t *scatter = share->scatter;
    const uint64_t *words = batch_read(&share->batch, WORD_COLUMN, share->word_buffer);
    scatter->simd->hash(buckets, words, share->batch.rows, scatter->spec.multiplier,
                        scatter->n_buckets);
    return words;
}

bool share_next_batch(share_t *share)
{
    if (!range_take_batch(&share->input, BATCH_ROWS, &share->batch))
        return false;
    if (share->scatter->buckets) {
        share->words = NULL;
        share->buckets = share->scatter->buckets + share->next_row;
        column_prefetch(share->buckets, share->batch.rows * sizeof(uint32_t), READ_AHEAD);
    } else {
        share->words = hash_batch(share, share->bucket_buffer);
        share->buckets = share->bucket_buffer;
    }
    share->next_row += share->batch.rows;
    return true;
}

/* Fills in the buckets of the batch that was just taken. */
static void note_buckets(share_t *share)
{
    const scatter_t *scatter = share->scatter;
    const batch_t *batch = &share->batch;
    const uint64_t first_row = share->next_row - batch->rows;
    uint32_t *buckets = scatter->buckets + first_row;
    if (scatter->spec.choose)
        scatter->spec.choose(scatter->spec.context, batch, first_row, buckets);
    else
        hash_batch(share, buckets);
    bool has_null[BATCH_ROWS];
    const uint32_t dropped = scatter->n_buckets;
    if (scatter->spec.drop_null_keys && batch_find_null_keys(batch, has_null))
        for (size_t i = 0; i < batch->rows; i++)
            buckets[i] = has_null[i] ? dropped : buckets[i];
}

static value_type_t output_type(const scatter_t *scatter, uint32_t column)
{
    const source_t *source = scatter->spec.input.source;
    if (!scatter->spec.make_index)
        return source->relation.types[column];
    return (value_type_t){VALUE_UNSIGNED,
                          source_width(source, scatter_input_column(scatter, column))};
}

static void count_bytes(const share_t *share, uint32_t column, uint64_t *restrict counts)
{
    const batch_t *batch = &share->batch;
    const uint64_t *offsets = (const uint64_t *)batch_array(batch, column)->values + batch->first;
    for (size_t i = 0; i < batch->rows; i++)
        counts[share->buckets[i]] += offsets[i + 1] - offsets[i];
}

static void count_share(void *job, size_t index, unsigned member)
{
    (void)member;
    const scatter_t *scatter = job;
    share_t share;
    share_begin(&share, scatter, index);
    uint64_t *counts = memset(share.tallies, 0, tallies_size(scatter));
    while (share_next_batch(&share)) {
        if (scatter->buckets)
            note_buckets(&share);
        const uint32_t *buckets = share.buckets;
        const size_t rows = share.batch.rows;
#pragma GCC unroll 4
        for (size_t i = 0; i < rows; i++)
            counts[buckets[i]]++;
        for (uint32_t column = 0, tally = 1; tally < scatter->n_tallies; column++)
            if (output_type(scatter, column).kind == VALUE_BYTES)
                count_bytes(&share, column, share_tally(&share, tally++));
    }
}

/* Turns the shares' counts for one output into their starts, and gives the total. */
static uint64_t add_up(const scatter_t *scatter, uint32_t output, uint32_t tally)
{
    const uint32_t bits = scatter->spec.bucket_bits;
    const size_t first = (size_t)tally * (scatter->n_buckets + 1) + (output << bits);
    uint64_t total = 0;
    for (size_t i = first; i < first + (1U << bits); i++)
        for (unsigned share = 0; share < scatter->n_shares; share++) {
            uint64_t *start = &tallies_of(scatter, share)[i];
            const uint64_t count = *start;
            *start = total;
            total += count;
        }
    return total;
}

static bool lay_out(const scatter_t *scatter, uint32_t output, fault_t *fault)
{
    const scatter_spec_t *spec = &scatter->spec;
    const slab_shape_t shape = {add_up(scatter, output, 0), spec->bucket_bits, scatter->shapes};
    if (shape.rows == 0)
        return true;
    for (uint32_t column = 0, tally = 1; tally < scatter->n_tallies; column++)
        if (output_type(scatter, column).kind == VALUE_BYTES)
            scatter->shapes[column].n_bytes = add_up(scatter, output, tally++);
    slab_t *slab = scatter->outputs[output] = spec->make_output(spec->owner, output, &shape, fault);
    if (!slab)
        return false;
    for (uint32_t column = 0; column < scatter->n_columns; column++)
        if (output_type(scatter, column).kind == VALUE_BYTES)
            *(uint64_t *)slab->columns[column].values = 0;
    if (spec->bucket_bits > 0) {
        const size_t n_buckets = (size_t)1 << spec->bucket_bits;
        memcpy(slab->bucket_starts, tallies_of(scatter, 0) + output * n_buckets,
               n_buckets * sizeof(uint64_t));
        slab->bucket_starts[n_buckets] = shape.rows;
    }
    return true;
}

static bool is_number(value_type_t type)
{
    return type_is_word(type) && type.kind != VALUE_BIT;
}

static void move_buffered_columns(const scatter_t *scatter, size_t index)
{
    share_t share;
    uint32_t pair[2];
    unsigned count = 0;
    for (uint32_t column = 0; column < scatter->n_columns; column++) {
        if (is_number(output_type(scatter, column)))
            pair[count++] = column;
        if (count == 2 || (count == 1 && column + 1 == scatter->n_columns)) {
            share_begin(&share, scatter, index);
            scatter_buffered_numbers(&share, pair, count);
            count = 0;
        }
    }
}

static void move_share(void *job, size_t index, unsigned member)
{
    (void)member;
    const scatter_t *scatter = job;
    if (scatter->buffered)
        move_buffered_columns(scatter, index);
    share_t share;
    for (uint32_t column = 0, tally = 1; column < scatter->n_columns; column++) {
        const value_type_t type = output_type(scatter, column);
        share_begin(&share, scatter, index);
        if (type.kind == VALUE_BYTES)
            scatter_strings(&share, column, tally++);
        else if (type.kind == VALUE_BIT)
            scatter_bitmap(&share, column, false);
        else if (!is_number(type))
            scatter_blocks(&share, column);
        else if (!scatter->buffered)
            scatter_numbers(&share, column);
        if (scatter->shapes[column].has_validity) {
            share_begin(&share, scatter, index);
            scatter_bitmap(&share, column, true);
        }
    }
}

static scatter_t plan_scatter(const host_call_t *call, const scatter_spec_t *spec)
{
    const uint64_t rows = spec->input.rows;
    scatter_t scatter = {
        .spec = *spec,
        .simd = call->simd,
        .n_buckets = spec->n_outputs << spec->bucket_bits,
        .n_columns = spec->make_index ? 2 : spec->input.source->relation.n_columns,
        .n_tallies = 1,
    };
    for (uint32_t column = 0; column < scatter.n_columns; column++)
        scatter.n_tallies += output_type(&scatter, column).kind == VALUE_BYTES;
    /* Each share has a count for every bucket, and those must not outweigh the rows. */
    const uint64_t bucket_rows = rows / scatter.n_buckets;
    scatter.n_shares = min_u64(team_members_for(call->team, rows), bucket_rows / 4 + 1);
    scatter.buffered =
        scatter.n_buckets <= MAX_BUFFERS && bucket_rows / scatter.n_shares >= 2 * SIMD_STREAM_ROWS;
    const size_t workspace = scatter.buffered ? SCATTER_BUFFER_SIZE : SCATTER_CURSOR_SIZE;
    scatter.share_size = tallies_size(&scatter) + host_padded((scatter.n_buckets + 1) * workspace);
    return scatter;
}

static bool allocate(const host_call_t *call, scatter_t *scatter)
{
    const scatter_spec_t *spec = &scatter->spec;
    const size_t shares_size = scatter->n_shares * scatter->share_size;
    const size_t outputs_size = (spec->n_outputs + 1) * sizeof(slab_t *);
    const size_t tables_size =
        host_padded(outputs_size + scatter->n_columns * sizeof(array_shape_t));
    /* Hashing one integer in every pass is quicker than remembering the result. */
    const bool notes_buckets = spec->choose || !spec->input.source->key_is_plain;
    const size_t buckets_size = notes_buckets ? spec->input.rows * sizeof(uint32_t) : 0;
    char *memory = host_scratch(call, shares_size + tables_size + buckets_size);
    if (!memory)
        return false;
    scatter->share_memory = memory;
    scatter->outputs = memset(memory + shares_size, 0, tables_size);
    scatter->shapes = (array_shape_t *)(memory + shares_size + outputs_size);
    scatter->buckets = buckets_size ? (uint32_t *)(memory + shares_size + tables_size) : NULL;
    return true;
}

static void find_nullable_columns(const scatter_t *scatter)
{
    const relation_t *relation = &scatter->spec.input.source->relation;
    for (uint32_t column = 0; column < relation->n_columns; column++)
        scatter->shapes[column].has_validity = relation_has_validity(relation, column);
    for (uint32_t key = 0; scatter->spec.drop_null_keys && key < relation->n_keys; key++)
        scatter->shapes[relation->keys[key]].has_validity = false;
}

bool scatter_rows(const host_call_t *call, const scatter_spec_t *spec)
{
    if (spec->input.rows == 0)
        return true;
    scatter_t scatter = plan_scatter(call, spec);
    if (!allocate(call, &scatter))
        return false;
    if (!spec->make_index)
        find_nullable_columns(&scatter);

    team_run(call->team, scatter.n_shares, scatter.n_shares, count_share, &scatter);
    for (uint32_t output = 0; output < spec->n_outputs; output++)
        if (!lay_out(&scatter, output, call->fault))
            return false;
    team_run(call->team, scatter.n_shares, scatter.n_shares, move_share, &scatter);
    host_scratch_free(call, scatter.share_memory);
    return true;
}
