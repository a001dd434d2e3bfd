/* How the CUDA sort packs its keys into words, and its strings into heads. */
#include "../reference_order.h"
#include "../rig.h"
#include "base/memory.h"
#include "device/cuda/sort_kernels.h"
#include "fixture.h"

static void check(void **state, const sample_t *input, uint64_t pattern)
{
    rig_t rig = rig_for(state);
    key_order_t orders[KERNEL_MAX_KEYS];
    reference_make_orders(orders, pattern);
    sample_t expected = reference_sort(input, orders), output = {0};
    if (!rig_sort(&rig, input, orders, &output))
        fail_msg("%s", rig.fault.text);
    assert_same_rows("sort", &output, &expected);
    sample_free(&output);
    sample_free(&expected);
}

/* Few values, on both sides of zero, whose range takes exactly so many bits. */
static void spread(sample_t *sample, uint32_t column, uint32_t bits)
{
    const uint64_t half = UINT64_C(1) << (bits - 1);
    const uint64_t choices[] = {-half, -1, 0, half - 1};
    uint64_t *values = sample->slabs[0].columns[column].values;
    for (uint64_t row = 0; row < sample->slabs[0].rows; row++)
        values[row] = choices[sample_mix(4 * row + column) % COUNT_OF(choices)];
}

static void fields_fill_a_word_or_overflow_it(void **state)
{
    const sample_spec_t spec = {.rows = 301, .types = "i8? i8 i4", .keys = "0 1"};
    for (uint32_t bits = 22; bits <= 25; bits++) {
        sample_t input = sample_make(&spec, bits);
        spread(&input, 0, 40);
        spread(&input, 1, bits);
        check(state, &input, bits % 4);
        check(state, &input, 4 + (bits + 1) % 4);
        sample_free(&input);
    }
}

/* Each has from 9 to 14 bytes after the prefix, and only the last few of them vary. */
static sample_t strings_after(size_t prefix, uint16_t rows)
{
    uint8_t *bytes = must_calloc(prefix + 14, 1);
    sample_t input = sample_make(&(sample_spec_t){.types = "s u2"}, 1);
    sample_free_slab(&input, input.slabs);
    input.slabs[0] = sample_new_slab(&input, rows);
    for (uint16_t row = 0; row < rows; row++) {
        const uint64_t random = sample_mix(row);
        bytes[prefix] = row % 2;
        for (size_t i = 10; i < 14; i++)
            bytes[prefix + i] = random >> i & 1 ? 0xff : 0;
        sample_append(&input, input.slabs, 0, row, (cell_t){bytes, prefix + 9 + random % 6, false});
        sample_append(&input, input.slabs, 1, row, (cell_t){(uint8_t *)&row, sizeof row, false});
    }
    free(bytes);
    return input;
}

static void strings_end_around_the_end_of_a_head(void **state)
{
    static const size_t prefixes[] = {0, 13, SORT_LONGEST_PREFIX, SORT_LONGEST_PREFIX + 20};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        sample_t input = strings_after(prefixes[i], i < 2 ? 2501 : 101);
        check(state, &input, i % 2);
        sample_free(&input);
    }
}

int run_cuda_sort_tests(fixture_t *f)
{
    const struct CMUnitTest sort_tests[] = {
        cmocka_unit_test_prestate(fields_fill_a_word_or_overflow_it, f),
        cmocka_unit_test_prestate(strings_end_around_the_end_of_a_head, f),
    };
    return cmocka_run_group_tests(sort_tests, NULL, NULL);
}
