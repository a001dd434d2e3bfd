#include "device/host/splitters.h"

enum { CELLS_PER_CODE = 4, MAX_CELLS = 1 << 16 };

/* Also moves each splitter to its next level. Gives whether that could tell some apart. */
static bool fill_tier(splitters_t *splitters, tier_t *tier, level_t *levels)
{
    const ordering_t *ordering = &splitters->ordering;
    bool has_ties = false;
    for (uint32_t i = splitters->count; i-- > 0;) {
        tier->codes[i] = 0;
        if (!level_is_end(ordering, levels[i])) {
            tier->codes[i] = level_code(ordering, levels[i], &splitters->keys[levels[i].key], i);
            levels[i] = level_after(ordering, levels[i], tier->codes[i]);
        }
        const uint32_t end = tier == splitters->tiers ? splitters->count : tier[-1].ends[i];
        const bool is_tied = i + 1 < end && tier->codes[i] == tier->codes[i + 1];
        tier->ends[i] = is_tied ? tier->ends[i + 1] : i + 1;
        has_ties |= is_tied && !level_is_end(ordering, levels[i]);
    }
    return has_ties;
}

/* Strings often share a prefix. If the splitters are all equal, there is nothing to pass over. */
static level_t find_root(const splitters_t *splitters)
{
    const ordering_t *ordering = &splitters->ordering;
    for (level_t level = {0}; !level_is_end(ordering, level);) {
        const array_t *array = &splitters->keys[level.key];
        const uint64_t code = level_code(ordering, level, array, 0);
        if (code != level_code(ordering, level, array, splitters->count - 1))
            return level;
        level = level_after(ordering, level, code);
    }
    return (level_t){0};
}

static bool build_tiers(const host_call_t *call, splitters_t *splitters)
{
    const size_t count = splitters->count;
    level_t *levels = host_scratch(call, count * sizeof *levels);
    if (!levels)
        return false;
    splitters->root = find_root(splitters);
    for (size_t i = 0; i < count; i++)
        levels[i] = splitters->root;
    for (bool has_ties = true; has_ties && splitters->n_tiers < MAX_TIERS;) {
        tier_t *tier = &splitters->tiers[splitters->n_tiers++];
        tier->codes = host_scratch(call, count * (sizeof *tier->codes + sizeof *tier->ends));
        if (!tier->codes)
            return false;
        tier->ends = (uint32_t *)(tier->codes + count);
        has_ties = fill_tier(splitters, tier, levels);
    }
    host_scratch_free(call, levels);
    return true;
}

static void fill_cells(guide_t *guide, uint32_t n_codes, uint32_t n_cells)
{
    /* Nulls lie far from the values, and would leave most cells empty. */
    guide->span.least = guide->codes[n_codes > 1 && code_is_null(guide->codes[0])];
    guide->span.most =
        guide->codes[n_codes - 1 - (n_codes > 2 && code_is_null(guide->codes[n_codes - 1]))];
    while ((guide->span.most - guide->span.least) >> guide->span.shift >= n_cells)
        guide->span.shift++;
    for (uint32_t cell = 0, at = 0; cell < n_cells; cell++) {
        guide->cells[cell] = at;
        while (at < n_codes && code_part(guide->span, guide->codes[at]) == cell)
            at++;
        guide->widest = max_u64(guide->widest, at - guide->cells[cell]);
    }
}

static bool build_guide(const host_call_t *call, splitters_t *splitters)
{
    guide_t *guide = &splitters->guide;
    const size_t count = splitters->count;
    const uint32_t n_cells = min_u64(count * CELLS_PER_CODE, MAX_CELLS);
    const size_t codes_size = (2 * count + 1) * sizeof *guide->codes;
    guide->codes = host_scratch(call, codes_size + (count + 1 + n_cells) * sizeof(uint32_t));
    if (!guide->codes)
        return false;
    memset(guide->codes, 0xff, codes_size);
    guide->firsts = (uint32_t *)(guide->codes + 2 * count + 1);
    guide->cells = guide->firsts + count + 1;
    uint32_t n_codes = 0;
    for (uint32_t i = 0; i < count; i = splitters->tiers->ends[i]) {
        guide->codes[n_codes] = splitters->tiers->codes[i];
        guide->firsts[n_codes++] = i;
    }
    guide->firsts[n_codes] = splitters->count;
    fill_cells(guide, n_codes, n_cells);
    return true;
}

bool splitters_open(splitters_t *splitters, const host_call_t *call, const relation_t *input,
                    const range_spec_t *spec)
{
    *splitters = (splitters_t){.ordering = ordering_of(call->simd, input, spec->orders),
                               .keys = spec->splitters->columns,
                               .tie_rows = spec->tie_rows,
                               .count = (uint32_t)spec->splitters->rows};
    return splitters->count == 0 || input->n_keys == 0 ||
           (build_tiers(call, splitters) && build_guide(call, splitters));
}

void splitters_close(const splitters_t *splitters, const host_call_t *call)
{
    for (unsigned i = 0; i < splitters->n_tiers; i++)
        host_scratch_free(call, splitters->tiers[i].codes);
    if (splitters->n_tiers > 0)
        host_scratch_free(call, splitters->guide.codes);
}
