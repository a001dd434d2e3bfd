/* A radix sort on just enough of the codes' top bits to tell most rows apart. Bits that all of them
 * share cost nothing. Rows that remain tied are sorted again, on lower bits or on later codes. */
#include "device/host/sorter.h"

#include "device/host/column.h"
#include "device/host/host.h"

enum {
    MAX_INSERTED = 24, /* so few rows are sorted by insertion */
    MAX_DIGIT_BITS = 11,
    SPARE_BITS = 5, /* beyond those that number the rows, so that ties are rare */
    PREFIX_SHIFT = 32,
};

/* A stretch of the list whose rows are equal before some level. */
typedef struct tie {
    uint32_t start;
    uint32_t count;
    level_t level;
} tie_t;

typedef struct sorter {
    const ordering_t *ordering;
    uint32_t *list;
    uint64_t *codes; /* these two are for one tie at a time */
    uint64_t *spare;
    tie_t *ties; /* to do; they do not overlap */
    size_t n_ties;
} sorter_t;

/* What one round sorts on: a code's prefix, which is its part of the span. */
typedef struct digits {
    code_span_t span;
    unsigned low_bits;
    unsigned high_bits; /* 0 if one pass is enough */
} digits_t;

size_t sorter_size(uint64_t rows)
{
    return host_padded(rows * sizeof(uint32_t)) + 2 * host_padded(rows * sizeof(uint64_t)) +
           host_padded((rows / 2 + 1) * sizeof(tie_t));
}

static void push_tie(sorter_t *sorter, tie_t tie)
{
    if (tie.count > 1 && !level_is_end(sorter->ordering, tie.level))
        sorter->ties[sorter->n_ties++] = tie;
}

/* Gives the length of the next run of equal values, and moves `start` to it; or 0. */
SPECIALISED uint32_t find_equals(const uint64_t *values, unsigned shift, uint32_t *start,
                                 uint32_t count)
{
    uint32_t end = *start + 1;
    while (end < count && (values[end] ^ values[end - 1]) >> shift)
        end++;
    if (end >= count)
        return 0;
    *start = end - 1;
    while (end < count && !((values[end] ^ values[*start]) >> shift))
        end++;
    return end - *start;
}

static void push_equal_codes(sorter_t *sorter, tie_t tie)
{
    const uint64_t *codes = sorter->codes;
    if (level_is_last(sorter->ordering, tie.level, codes[0], codes[tie.count - 1]))
        return;
    for (uint32_t at = 0, count; (count = find_equals(codes, 0, &at, tie.count)); at += count)
        push_tie(sorter, (tie_t){tie.start + at, count,
                                 level_after(sorter->ordering, tie.level, codes[at])});
}

static void push_equal_prefixes(sorter_t *sorter, tie_t tie, digits_t digits, const uint64_t *items)
{
    for (uint32_t at = 0, count; (count = find_equals(items, PREFIX_SHIFT, &at, tie.count));
         at += count) {
        const uint64_t code = digits.span.least + (items[at] >> PREFIX_SHIFT);
        const level_t level =
            digits.span.shift ? tie.level : level_after(sorter->ordering, tie.level, code);
        push_tie(sorter, (tie_t){tie.start + at, count, level});
    }
}

static void sort_by_insertion(uint64_t *codes, uint32_t *list, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        const uint64_t code = codes[i];
        const uint32_t row = list[i];
        uint32_t at = i;
        for (; at > 0 && codes[at - 1] > code; at--) {
            codes[at] = codes[at - 1];
            list[at] = list[at - 1];
        }
        codes[at] = code;
        list[at] = row;
    }
}

static unsigned bits_for(uint64_t nonzero)
{
    return 64 - (unsigned)__builtin_clzll(nonzero);
}

static digits_t choose_digits(code_span_t span, uint32_t count)
{
    const unsigned differing = bits_for(span.most - span.least);
    const unsigned widest = min_u64(bits_for(count) + 1, MAX_DIGIT_BITS);
    if (differing <= widest)
        return (digits_t){span, differing, 0};
    const unsigned bits =
        differing <= 2 * widest ? differing : min_u64(bits_for(count) + SPARE_BITS, 2 * widest);
    span.shift = differing - bits;
    return (digits_t){span, bits / 2, bits - bits / 2};
}

SPECIALISED void move_by_digit(const uint64_t *from, uint64_t *to, uint32_t count, uint32_t *counts,
                               unsigned shift, unsigned bits)
{
    const uint32_t mask = (1U << bits) - 1;
    for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
        start += counts[digit];
        counts[digit] = start - counts[digit];
    }
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t item = from[i];
        to[counts[item >> shift & mask]++] = item;
    }
}

/* Turns each code into an item, which is its prefix and its row. Gives the items in order. */
static const uint64_t *sort_by_digits(const sorter_t *sorter, tie_t tie, digits_t digits)
{
    uint32_t low[1 << MAX_DIGIT_BITS], high[1 << MAX_DIGIT_BITS];
    memset(low, 0, sizeof *low << digits.low_bits);
    memset(high, 0, sizeof *high << digits.high_bits);
    const uint32_t low_mask = (1U << digits.low_bits) - 1;
    uint64_t *items = sorter->codes;
    sorter->ordering->simd->pair_with_rows(items, sorter->list + tie.start, tie.count, digits.span);
#pragma GCC unroll 4
    for (size_t i = 0; i < tie.count; i++) {
        const uint32_t prefix = items[i] >> PREFIX_SHIFT;
        low[prefix & low_mask]++;
        if (digits.high_bits)
            high[prefix >> digits.low_bits]++;
    }
    move_by_digit(items, sorter->spare, tie.count, low, PREFIX_SHIFT, digits.low_bits);
    if (!digits.high_bits)
        return sorter->spare;
    move_by_digit(sorter->spare, items, tie.count, high, PREFIX_SHIFT + digits.low_bits,
                  digits.high_bits);
    return items;
}

static void sort_by_radix(sorter_t *sorter, tie_t tie)
{
    const code_span_t span = sorter->ordering->simd->span(sorter->codes, tie.count);
    const digits_t digits = choose_digits(span, tie.count);
    const uint64_t *items = sort_by_digits(sorter, tie, digits);
    column_narrow(sizeof *sorter->list, sorter->list + tie.start, items, 1, tie.count);
    if (digits.span.shift || !level_is_last(sorter->ordering, tie.level, span.least, span.most))
        push_equal_prefixes(sorter, tie, digits, items);
}

static bool in_order(const uint64_t *codes, uint32_t count)
{
    uint32_t i = 1;
    while (i < count && codes[i - 1] <= codes[i])
        i++;
    return i >= count;
}

static void break_tie(sorter_t *sorter, tie_t tie)
{
    if (tie.count <= MAX_INSERTED) {
        sort_by_insertion(sorter->codes, sorter->list + tie.start, tie.count);
    } else if (!in_order(sorter->codes, tie.count)) {
        sort_by_radix(sorter, tie);
        return;
    }
    push_equal_codes(sorter, tie);
}

const uint32_t *sorter_run(const ordering_t *ordering, const slab_t *slab, uint64_t first,
                           uint32_t rows, void *memory)
{
    const size_t codes_size = host_padded(rows * sizeof(uint64_t));
    char *codes = (char *)memory + host_padded(rows * sizeof(uint32_t));
    sorter_t sorter = {.ordering = ordering,
                       .list = memory,
                       .codes = (uint64_t *)codes,
                       .spare = (uint64_t *)(codes + codes_size),
                       .ties = (tie_t *)(codes + 2 * codes_size)};
    for (uint32_t i = 0; i < rows; i++)
        sorter.list[i] = i;
    push_tie(&sorter, (tie_t){.count = rows});
    for (bool is_untouched = true; sorter.n_ties > 0; is_untouched = false) {
        const tie_t tie = sorter.ties[--sorter.n_ties];
        level_codes(ordering, tie.level, &slab->columns[ordering->keys[tie.level.key]], first,
                    is_untouched ? NULL : sorter.list + tie.start, tie.count, sorter.codes);
        break_tie(&sorter, tie);
    }
    return sorter.list;
}
