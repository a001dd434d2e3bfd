/* Sends rows to ranges. A table of the splitters' first codes places most rows in a step or two,
 * without branches. A row whose code equals some splitters' is placed among those by its later
 * codes, then by its values, and at last by its number. */
#include "device/host/range.h"

#include "device/host/scatter.h"
#include "device/host/sort_codes.h"

enum { MAX_TIERS = 8, CELLS_PER_CODE = 4, MAX_CELLS = 1 << 16 };

/* The nth code of each splitter. */
typedef struct tier {
    uint64_t *codes;
    uint32_t *ends; /* the first splitter that differs from it, in this tier or before */
} tier_t;

/* Finds a code among the distinct ones of the first tier. */
typedef struct guide {
    uint64_t *codes;  /* and then as many that are the greatest */
    uint32_t *firsts; /* the first splitter that has each code; then their number, twice */
    uint32_t *cells;  /* for equal parts of the codes' span: how many lie in earlier parts */
    uint64_t least, most;
    unsigned shift;
    uint32_t widest; /* the most codes in a cell */
} guide_t;

typedef struct ranges {
    ordering_t ordering;
    const array_t *splitters; /* by key */
    const uint64_t *tie_rows;
    uint32_t count;
    unsigned n_tiers;
    tier_t tiers[MAX_TIERS];
    guide_t guide;
} ranges_t;

/* The splitters that a row has equalled so far. */
typedef struct span {
    uint32_t low, high;
} span_t;

/* Also moves each splitter to its next level. Gives whether that could tell some apart. */
static bool fill_tier(ranges_t *ranges, tier_t *tier, level_t *levels)
{
    const ordering_t *ordering = &ranges->ordering;
    bool has_ties = false;
    for (uint32_t i = ranges->count; i-- > 0;) {
        tier->codes[i] = 0;
        if (!level_is_end(ordering, levels[i])) {
            tier->codes[i] = level_code(ordering, levels[i], &ranges->splitters[levels[i].key], i);
            levels[i] = level_after(ordering, levels[i], tier->codes[i]);
        }
        const uint32_t end = tier == ranges->tiers ? ranges->count : tier[-1].ends[i];
        const bool is_tied = i + 1 < end && tier->codes[i] == tier->codes[i + 1];
        tier->ends[i] = is_tied ? tier->ends[i + 1] : i + 1;
        has_ties |= is_tied && !level_is_end(ordering, levels[i]);
    }
    return has_ties;
}

static bool build_tiers(const host_call_t *call, ranges_t *ranges)
{
    const size_t count = ranges->count;
    level_t *levels = host_scratch(call, count * sizeof *levels);
    if (!levels)
        return false;
    memset(levels, 0, count * sizeof *levels);
    for (bool has_ties = true; has_ties && ranges->n_tiers < MAX_TIERS;) {
        tier_t *tier = &ranges->tiers[ranges->n_tiers++];
        tier->codes = host_scratch(call, count * (sizeof *tier->codes + sizeof *tier->ends));
        if (!tier->codes)
            return false;
        tier->ends = (uint32_t *)(tier->codes + count);
        has_ties = fill_tier(ranges, tier, levels);
    }
    host_scratch_free(call, levels);
    return true;
}

static inline uint32_t guide_cell(const guide_t *guide, uint64_t code)
{
    return (min_u64(max_u64(code, guide->least), guide->most) - guide->least) >> guide->shift;
}

static void fill_cells(guide_t *guide, uint32_t n_codes, uint32_t n_cells)
{
    /* Nulls lie far from the values, and would leave most cells empty. */
    guide->least = guide->codes[n_codes > 1 && code_is_null(guide->codes[0])];
    guide->most =
        guide->codes[n_codes - 1 - (n_codes > 2 && code_is_null(guide->codes[n_codes - 1]))];
    while ((guide->most - guide->least) >> guide->shift >= n_cells)
        guide->shift++;
    for (uint32_t cell = 0, at = 0; cell < n_cells; cell++) {
        guide->cells[cell] = at;
        while (at < n_codes && guide_cell(guide, guide->codes[at]) == cell)
            at++;
        guide->widest = max_u64(guide->widest, at - guide->cells[cell]);
    }
}

static bool build_guide(const host_call_t *call, ranges_t *ranges)
{
    guide_t *guide = &ranges->guide;
    const size_t count = ranges->count;
    const uint32_t n_cells = min_u64(count * CELLS_PER_CODE, MAX_CELLS);
    const size_t codes_size = (2 * count + 1) * sizeof *guide->codes;
    guide->codes = host_scratch(call, codes_size + (count + 2 + n_cells) * sizeof(uint32_t));
    if (!guide->codes)
        return false;
    memset(guide->codes, 0xff, codes_size);
    guide->firsts = (uint32_t *)(guide->codes + 2 * count + 1);
    guide->cells = guide->firsts + count + 2;
    uint32_t n_codes = 0;
    for (uint32_t i = 0; i < count; i = ranges->tiers->ends[i]) {
        guide->codes[n_codes] = ranges->tiers->codes[i];
        guide->firsts[n_codes++] = i;
    }
    guide->firsts[n_codes] = guide->firsts[n_codes + 1] = ranges->count;
    fill_cells(guide, n_codes, n_cells);
    return true;
}

static uint32_t place_by_number(const ranges_t *ranges, span_t span, uint64_t number)
{
    while (ranges->tie_rows && span.low < span.high) {
        const uint32_t middle = (span.low + span.high) / 2;
        if (number < ranges->tie_rows[middle])
            span.high = middle;
        else
            span.low = middle + 1;
    }
    return span.high;
}

/* One row of the input. */
typedef struct candidate {
    const array_t *columns;
    uint64_t row;
    uint64_t number;
} candidate_t;

static bool lies_before(const ranges_t *ranges, candidate_t it, uint32_t key, uint32_t splitter)
{
    const ordering_t *ordering = &ranges->ordering;
    for (; key < ordering->n_keys; key++) {
        const uint32_t column = ordering->keys[key];
        const int order =
            keys_compare(ordering->types[column], ordering->orders[key], &it.columns[column],
                         it.row, &ranges->splitters[key], splitter);
        if (order)
            return order < 0;
    }
    return ranges->tie_rows && it.number < ranges->tie_rows[splitter];
}

static uint32_t place_by_values(const ranges_t *ranges, candidate_t it, uint32_t key, span_t span)
{
    while (span.low < span.high) {
        const uint32_t middle = (span.low + span.high) / 2;
        if (lies_before(ranges, it, key, middle))
            span.high = middle;
        else
            span.low = middle + 1;
    }
    return span.high;
}

/* The first splitter whose code is not below this one. The span is not empty. */
static uint32_t find_code(const uint64_t *codes, span_t span, uint64_t code)
{
    uint32_t at = span.low;
    for (uint32_t count = span.high - span.low; count > 1; count -= count / 2)
        at += count / 2 & -(uint32_t)(codes[at + count / 2 - 1] < code);
    return at + (codes[at] < code);
}

static uint32_t place_tied(const ranges_t *ranges, candidate_t it, uint64_t code, span_t span)
{
    const ordering_t *ordering = &ranges->ordering;
    level_t level = {0};
    for (const tier_t *tier = ranges->tiers + 1;; tier++) {
        level = level_after(ordering, level, code);
        if (level_is_end(ordering, level))
            return place_by_number(ranges, span, it.number);
        if (tier == ranges->tiers + ranges->n_tiers || span.high - span.low == 1)
            return place_by_values(ranges, it, level.key, span);
        code = level_code(ordering, level, &it.columns[ordering->keys[level.key]], it.row);
        span.low = find_code(tier->codes, span, code);
        if (span.low == span.high || tier->codes[span.low] != code)
            return span.low;
        span.high = tier->ends[span.low];
    }
}

static void choose_ranges(const void *context, const batch_t *batch, uint64_t first_row,
                          uint32_t *buckets)
{
    const ranges_t *ranges = context;
    const guide_t guide = ranges->guide;
    const array_t *columns = batch->source->relation.slabs[batch->slab].columns;
    const size_t rows = batch->rows;
    uint64_t codes[BATCH_ROWS];
    uint32_t found[BATCH_ROWS];
    level_codes(&ranges->ordering, (level_t){0}, &columns[ranges->ordering.keys[0]], batch->first,
                NULL, rows, codes);
    for (size_t i = 0; i < rows; i++)
        found[i] = guide.cells[guide_cell(&guide, codes[i])];
    for (uint32_t step = 1U << (31 - __builtin_clz(guide.widest)); step > 1; step /= 2)
        for (size_t i = 0; i < rows; i++)
            found[i] += step & -(uint32_t)(guide.codes[found[i] + step - 1] < codes[i]);
    for (size_t i = 0; i < rows; i++) {
        const size_t at = found[i] + (guide.codes[found[i]] < codes[i]);
        buckets[i] = guide.firsts[at];
        if (guide.codes[at] == codes[i] && buckets[i] < ranges->count)
            buckets[i] = place_tied(ranges, (candidate_t){columns, batch->first + i, first_row + i},
                                    codes[i], (span_t){buckets[i], guide.firsts[at + 1]});
    }
}

/* With no splitters or no keys. */
static void choose_by_number(const void *context, const batch_t *batch, uint64_t first_row,
                             uint32_t *buckets)
{
    const ranges_t *ranges = context;
    for (size_t i = 0; i < batch->rows; i++)
        buckets[i] = place_by_number(ranges, (span_t){0, ranges->count}, first_row + i);
}

bool scatter_by_range(const host_call_t *call, const relation_t *input, const range_spec_t *spec,
                      uint32_t bucket_bits)
{
    if (relation_rows(input) == 0)
        return true;
    ranges_t ranges = {.ordering = ordering_of(input, spec->orders),
                       .splitters = spec->splitters->columns,
                       .tie_rows = spec->tie_rows,
                       .count = (uint32_t)spec->splitters->rows};
    const bool compares = ranges.count > 0 && input->n_keys > 0;
    if (compares && !(build_tiers(call, &ranges) && build_guide(call, &ranges)))
        return false;
    const source_t source = source_without_buckets(input);
    const scatter_spec_t scatter = {.input = source_bucket(&source, 0),
                                    .n_outputs = (ranges.count + 1) >> bucket_bits,
                                    .bucket_bits = bucket_bits,
                                    .choose = compares ? choose_ranges : choose_by_number,
                                    .context = &ranges,
                                    .make_output = call->env->make_output,
                                    .owner = call->env->owner};
    if (!scatter_rows(call, &scatter))
        return false;
    for (unsigned i = 0; i < ranges.n_tiers; i++)
        host_scratch_free(call, ranges.tiers[i].codes);
    if (compares)
        host_scratch_free(call, ranges.guide.codes);
    return true;
}
