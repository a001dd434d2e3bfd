/* Splitters from a sample send the rows straight to the output, in ranges that fit a core's cache.
 * Each range is then sorted where it lies, so scratch memory holds no copy of the table. The
 * splitters cut through equal keys too, so the ranges are even whatever the keys are. */
#include "device/host/gather.h"
#include "device/host/interim.h"
#include "device/host/range.h"
#include "device/host/sorter.h"
#include "device/host/survey.h"

enum {
    RANGE_ROWS = 24 * 1024,
    /* Each range also has at least so many rows, so its neighbours share no word of a bitmap. */
    SAMPLES_PER_RANGE = 64,
};

typedef struct sort {
    const host_call_t *call;
    const relation_t *input;
    ordering_t ordering;
    uint32_t range_bits;
    slab_t output; /* its buckets are the ranges */

    char *workspaces; /* for each member: the sorter's memory, and a copy of one column */
    size_t workspace_size;
    size_t sorter_size;
    unsigned parity; /* of the ranges that are being sorted */
} sort_t;

static bool pick_keys(interim_t *picked, const host_call_t *call, const relation_t *keys,
                      const uint64_t *rows, uint64_t n_rows)
{
    return interim_open(picked, call, keys, 1) &&
           host_pick(&picked->diversion.call, keys, rows, n_rows);
}

/* Sets the number of each splitter's row. */
static bool choose_splitters(const sort_t *sort, const relation_t *keys, uint64_t *splitter_rows)
{
    const uint64_t rows = relation_rows(keys);
    const uint32_t n_samples = SAMPLES_PER_RANGE << sort->range_bits;
    uint64_t *sampled =
        host_scratch(sort->call, host_padded(n_samples * sizeof *sampled) + sorter_size(n_samples));
    if (!sampled)
        return false;
    for (uint32_t i = 0; i < n_samples; i++)
        sampled[i] = survey_row(rows, n_samples, i);
    interim_t sample;
    if (!pick_keys(&sample, sort->call, keys, sampled, n_samples))
        return false;
    const ordering_t ordering = ordering_of(sort->call->simd, keys, sort->ordering.orders);
    const uint32_t *list = sorter_run(&ordering, sample.relation.slabs, 0, n_samples,
                                      (char *)sampled + host_padded(n_samples * sizeof *sampled));
    for (uint32_t i = SAMPLES_PER_RANGE; i < n_samples; i += SAMPLES_PER_RANGE)
        *splitter_rows++ = sampled[list[i]];
    interim_close(&sample);
    host_scratch_free(sort->call, sampled);
    return true;
}

/* The caller's output has no buckets, so the ranges' starts go elsewhere. */
static slab_t *make_output(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    sort_t *sort = owner;
    const kernel_env_t *env = sort->call->env;
    const slab_shape_t plain = {.rows = shape->rows, .columns = shape->columns};
    const slab_t *slab = env->make_output(env->owner, index, &plain, fault);
    if (!slab)
        return NULL;
    sort->output.rows = slab->rows;
    sort->output.columns = slab->columns;
    return &sort->output;
}

static bool fill_ranges(sort_t *sort, uint64_t *splitter_rows)
{
    const host_call_t *call = sort->call;
    diversion_t diversion;
    diversion_open(&diversion, call, make_output, sort);
    if (sort->range_bits == 0) {
        sort->output.bucket_starts[0] = 0;
        sort->output.bucket_starts[1] = relation_rows(sort->input);
        return host_pick(&diversion.call, sort->input, NULL, sort->output.bucket_starts[1]);
    }
    relation_t keys;
    interim_t splitters;
    if (!projection_open(&keys, call, sort->input, sort->input->keys, sort->input->n_keys) ||
        !choose_splitters(sort, &keys, splitter_rows) ||
        !pick_keys(&splitters, call, &keys, splitter_rows, (1U << sort->range_bits) - 1))
        return false;
    const range_spec_t spec = {sort->ordering.orders, splitters.relation.slabs, splitter_rows};
    if (!scatter_by_range(&diversion.call, sort->input, &spec, sort->range_bits))
        return false;
    interim_close(&splitters);
    projection_close(&keys, call);
    return true;
}

static array_shape_t range_shape(const sort_t *sort, size_t range, uint32_t column)
{
    const array_t *array = &sort->output.columns[column];
    const uint64_t *starts = &sort->output.bucket_starts[range], *offsets = array->values;
    const bool has_bytes = sort->input->types[column].kind == VALUE_BYTES;
    return (array_shape_t){has_bytes ? offsets[starts[1]] - offsets[starts[0]] : 0,
                           array->validity != NULL};
}

SPECIALISED void reorder_numbers(unsigned width, void *restrict to, const void *restrict from,
                                 const uint32_t *list, size_t rows)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++)
        column_store(width, to, i, column_load(width, from, list[i]));
}

/* Copies a column of a range aside, and gathers it back. */
static void reorder_column(const sort_t *sort, size_t range, uint32_t column, const uint32_t *list,
                           void *memory)
{
    const value_type_t *type = &sort->input->types[column];
    const uint64_t first = sort->output.bucket_starts[range];
    const uint64_t rows = sort->output.bucket_starts[range + 1] - first;
    array_t *array = &sort->output.columns[column];
    array_t copy = interim_lay_out(*type, rows, range_shape(sort, range, column), memory);
    const slab_t whole_slab = {.rows = sort->output.rows, .columns = array};
    const slab_t copy_slab = {.rows = rows, .columns = &copy};
    const source_t whole = source_of(&(relation_t){&whole_slab, 1, 1, type, 0, NULL});
    const source_t copied = source_of(&(relation_t){&copy_slab, 1, 1, type, 0, NULL});
    gather_batch(&(batch_t){&whole, 0, first, rows}, 0, &(gather_place_t){.array = &copy});
    if (type_is_word(*type) && type->width > 0 && !array->validity) {
        /* These are in the cache, where gather_column's reading ahead would only cost time. */
        FOR_WIDTH(type->width, reorder_numbers, (char *)array->values + first * type->width,
                  copy.values, list, rows);
        return;
    }
    const uint64_t byte = type->kind == VALUE_BYTES ? ((uint64_t *)array->values)[first] : 0;
    gather_column((picks_t){&copied, 0, list, rows}, &(gather_place_t){array, first, byte});
}

static bool is_identity(const uint32_t *list, uint64_t rows)
{
    uint64_t i = 0;
    while (i < rows && list[i] == i)
        i++;
    return i == rows;
}

static void sort_range(void *job, size_t task, unsigned member)
{
    const sort_t *sort = job;
    const size_t range = 2 * task + sort->parity;
    const uint64_t first = sort->output.bucket_starts[range];
    const uint64_t rows = sort->output.bucket_starts[range + 1] - first;
    char *workspace = sort->workspaces + member * sort->workspace_size;
    const uint32_t *list =
        sorter_run(&sort->ordering, &sort->output, first, (uint32_t)rows, workspace);
    if (!is_identity(list, rows))
        for (uint32_t column = 0; column < sort->input->n_columns; column++)
            reorder_column(sort, range, column, list, workspace + sort->sorter_size);
}

static bool size_workspace(sort_t *sort)
{
    size_t copy_size = 0;
    for (size_t range = 0; range < 1U << sort->range_bits; range++) {
        const uint64_t *starts = &sort->output.bucket_starts[range];
        const uint64_t rows = starts[1] - starts[0];
        if (rows > SORTER_MAX_ROWS)
            return FAIL(sort->call->fault, GDRT_ERR_INVALID,
                        "a partition has too many rows to sort; use more partitions");
        sort->sorter_size = max_u64(sort->sorter_size, sorter_size(rows));
        for (uint32_t column = 0; column < sort->input->n_columns; column++)
            copy_size = max_u64(copy_size, interim_array_size(sort->input->types[column], rows,
                                                              range_shape(sort, range, column)));
    }
    sort->workspace_size = sort->sorter_size + copy_size;
    return true;
}

/* Every member has room for the largest range, which a few long strings may make huge. */
static unsigned choose_members(const sort_t *sort)
{
    uint64_t most_scratch = sorter_size(sort->output.rows);
    for (uint32_t column = 0; column < sort->input->n_columns; column++)
        most_scratch += values_size(sort->input->types[column], sort->output.rows) +
                        sort->output.columns[column].n_bytes;
    return min_u64(team_members_for(sort->call->team, sort->output.rows),
                   max_u64(most_scratch / sort->workspace_size, 1));
}

static bool sort_ranges(sort_t *sort)
{
    if (!size_workspace(sort))
        return false;
    const unsigned members = choose_members(sort);
    sort->workspaces = host_scratch(sort->call, members * sort->workspace_size);
    if (!sort->workspaces)
        return false;
    /* Neighbours share an offset and a word of each bitmap, and so take turns. */
    for (sort->parity = 0; sort->parity < 2; sort->parity++)
        team_run(sort->call->team, members, ((1U << sort->range_bits) + 1 - sort->parity) / 2,
                 sort_range, sort);
    host_scratch_free(sort->call, sort->workspaces);
    return true;
}

bool host_sort(const host_call_t *call, const relation_t *input, const key_order_t *orders)
{
    const uint64_t rows = relation_rows(input);
    if (rows < 2 || input->n_keys == 0)
        return host_pick(call, input, NULL, rows);
    sort_t sort = {
        .call = call, .input = input, .ordering = ordering_of(call->simd, input, orders)};
    while (sort.range_bits < KERNEL_MAX_BUCKET_BITS && rows >> sort.range_bits > RANGE_ROWS)
        sort.range_bits++;
    const size_t n_ranges = (size_t)1 << sort.range_bits;
    uint64_t *starts = host_scratch(call, 2 * n_ranges * sizeof *starts);
    sort.output = (slab_t){.bucket_bits = sort.range_bits, .bucket_starts = starts};
    if (!starts || !fill_ranges(&sort, starts + n_ranges + 1) || !sort_ranges(&sort))
        return false;
    host_scratch_free(call, starts);
    return true;
}
