/* Sends rows to ranges. A table of the splitters' first codes places most rows in a step or two,
 * without branches. A row whose code equals some splitters' is placed among those by its later
 * codes, then by its values, and at last by its number. */
#include "device/host/range.h"

#include "device/host/scatter.h"
#include "device/host/splitters.h"

enum { READ_AHEAD = 4096 };

/* The splitters that a row has equalled so far. */
typedef struct span {
    uint32_t low, high;
} span_t;

/* The first place in a span, which is not empty, whose value is not below this one. */
static uint32_t find_value(const uint64_t *values, span_t span, uint64_t value)
{
    uint32_t at = span.low;
    for (uint32_t count = span.high - span.low; count > 1; count -= count / 2)
        at += count / 2 & -(uint32_t)(values[at + count / 2 - 1] < value);
    return at + (values[at] < value);
}

static uint32_t place_by_number(const splitters_t *splitters, span_t span, uint64_t number)
{
    return splitters->tie_rows && span.low < span.high
               ? find_value(splitters->tie_rows, span, number + 1)
               : span.high;
}

/* One row of the input. */
typedef struct candidate {
    const array_t *columns;
    uint64_t row;
    uint64_t number;
} candidate_t;

static bool lies_before(const splitters_t *splitters, candidate_t it, uint32_t key,
                        uint32_t splitter)
{
    const ordering_t *ordering = &splitters->ordering;
    for (; key < ordering->n_keys; key++) {
        const uint32_t column = ordering->keys[key];
        const int order =
            keys_compare(ordering->types[column], ordering->orders[key], &it.columns[column],
                         it.row, &splitters->keys[key], splitter);
        if (order)
            return order < 0;
    }
    return splitters->tie_rows && it.number < splitters->tie_rows[splitter];
}

static uint32_t place_by_values(const splitters_t *splitters, candidate_t it, uint32_t key,
                                span_t span)
{
    while (span.low < span.high) {
        const uint32_t middle = (span.low + span.high) / 2;
        if (lies_before(splitters, it, key, middle))
            span.high = middle;
        else
            span.low = middle + 1;
    }
    return span.high;
}

static uint32_t place_tied(const splitters_t *splitters, candidate_t it, uint64_t code, span_t span)
{
    const ordering_t *ordering = &splitters->ordering;
    level_t level = splitters->root;
    for (const tier_t *tier = splitters->tiers + 1;; tier++) {
        level = level_after(ordering, level, code);
        if (level_is_end(ordering, level))
            return place_by_number(splitters, span, it.number);
        if (tier == splitters->tiers + splitters->n_tiers || span.high - span.low == 1)
            return place_by_values(splitters, it, level.key, span);
        code = level_code(ordering, level, &it.columns[ordering->keys[level.key]], it.row);
        span.low = find_value(tier->codes, span, code);
        if (span.low == span.high || tier->codes[span.low] != code)
            return span.low;
        span.high = tier->ends[span.low];
    }
}

/* Counts the splitters whose codes are below each row's, and lists the rows that equal one. */
static size_t consult_guide(const splitters_t *splitters, const uint64_t *codes, size_t rows,
                            uint32_t *restrict places, uint32_t *restrict tied)
{
    const guide_t guide = splitters->guide;
    splitters->ordering.simd->parts(places, codes, rows, guide.span);
    for (size_t i = 0; guide.widest > 1 && i < rows; i++)
        places[i] = guide.cells[places[i]];
    for (uint32_t step = 1U << (31 - __builtin_clz(guide.widest)); step > 1; step /= 2)
        for (size_t i = 0; i < rows; i++)
            places[i] += step & -(uint32_t)(guide.codes[places[i] + step - 1] < codes[i]);
    size_t n_tied = 0;
#pragma GCC unroll 2
    for (size_t i = 0; i < rows; i++) {
        size_t at = guide.widest > 1 ? places[i] : guide.cells[places[i]];
        at += guide.codes[at] < codes[i];
        places[i] = guide.firsts[at];
        if (__builtin_expect(guide.codes[at] == codes[i], 0))
            tied[n_tied++] = (uint32_t)i;
    }
    return n_tied;
}

static void batch_codes(const splitters_t *splitters, const batch_t *batch, level_t level,
                        uint64_t *codes)
{
    const uint32_t column = splitters->ordering.keys[level.key];
    const array_t *array = batch_array(batch, column);
    const value_type_t type = splitters->ordering.types[column];
    column_prefetch((const char *)array->values + values_size(type, batch->first),
                    values_size(type, batch->rows), READ_AHEAD);
    level_codes(&splitters->ordering, level, array, batch->first, NULL, batch->rows, codes);
}

/* Sends the rows that leave the splitters' way before the root to the first or the last range. */
static void place_strays(const splitters_t *splitters, const batch_t *batch, uint32_t *buckets)
{
    const ordering_t *ordering = &splitters->ordering;
    bool has_strayed[BATCH_ROWS] = {0};
    uint64_t codes[BATCH_ROWS];
    for (level_t level = {0};
         level.key != splitters->root.key || level.depth != splitters->root.depth;) {
        const uint64_t shared = level_code(ordering, level, &splitters->keys[level.key], 0);
        batch_codes(splitters, batch, level, codes);
        for (size_t i = 0; i < batch->rows; i++)
            if (codes[i] != shared && !has_strayed[i]) {
                has_strayed[i] = true;
                buckets[i] = codes[i] < shared ? 0 : splitters->count;
            }
        level = level_after(ordering, level, shared);
    }
}

static void choose_ranges(const void *context, const batch_t *batch, uint64_t first_row,
                          uint32_t *buckets)
{
    const splitters_t *splitters = context;
    const array_t *columns = batch->source->relation.slabs[batch->slab].columns;
    uint64_t codes[BATCH_ROWS];
    uint32_t tied[BATCH_ROWS];
    batch_codes(splitters, batch, splitters->root, codes);
    const size_t n_tied = consult_guide(splitters, codes, batch->rows, buckets, tied);
    for (const uint32_t *i = tied; i < tied + n_tied; i++)
        if (buckets[*i] < splitters->count)
            buckets[*i] =
                place_tied(splitters, (candidate_t){columns, batch->first + *i, first_row + *i},
                           codes[*i], (span_t){buckets[*i], splitters->tiers->ends[buckets[*i]]});
    if (splitters->root.key > 0 || splitters->root.depth > 0)
        place_strays(splitters, batch, buckets);
}

/* With no splitters or no keys. */
static void choose_by_number(const void *context, const batch_t *batch, uint64_t first_row,
                             uint32_t *buckets)
{
    const splitters_t *splitters = context;
    for (size_t i = 0; i < batch->rows; i++)
        buckets[i] = place_by_number(splitters, (span_t){0, splitters->count}, first_row + i);
}

bool scatter_by_range(const host_call_t *call, const relation_t *input, const range_spec_t *spec,
                      uint32_t bucket_bits)
{
    if (relation_rows(input) == 0)
        return true;
    splitters_t splitters;
    if (!splitters_open(&splitters, call, input, spec))
        return false;
    const source_t source = source_without_buckets(input);
    const scatter_spec_t scatter = {.input = source_bucket(&source, 0),
                                    .n_outputs = (splitters.count + 1) >> bucket_bits,
                                    .bucket_bits = bucket_bits,
                                    .choose = splitters.n_tiers ? choose_ranges : choose_by_number,
                                    .context = &splitters,
                                    .make_output = call->env->make_output,
                                    .owner = call->env->owner};
    if (!scatter_rows(call, &scatter))
        return false;
    splitters_close(&splitters, call);
    return true;
}
