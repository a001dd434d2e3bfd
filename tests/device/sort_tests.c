#include "base/memory.h"
#include "check.h"
#include "reference_order.h"
#include "suite.h"

#include <stdio.h>

static void check_sort_of(suite_t *suite, const sample_t *input, uint64_t pattern)
{
    key_order_t orders[KERNEL_MAX_KEYS];
    reference_make_orders(orders, pattern);
    sample_t expected = reference_sort(input, orders);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t output = {0};
        if (!rig_sort(rig, input, orders, &output))
            fail_msg("%s: %s", rig->label, rig->fault.text);
        assert_non_null(output.slabs[0].columns);
        assert_int_equal(output.slabs[0].bucket_bits, 0);
        assert_same_rows(rig->label, &output, &expected);
        sample_free(&output);
    }
    sample_free(&expected);
}

static void check_sort(suite_t *suite, sample_spec_t spec, uint64_t pattern)
{
    sample_t input = sample_make(&spec, pattern + 1);
    check_sort_of(suite, &input, pattern);
    sample_free(&input);
}

static void sort_few_rows(void **state)
{
    static const uint64_t counts[] = {0, 1, 2, 7, 33, 255, 1025, 4097};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        check_sort(*state, (sample_spec_t){.rows = counts[i]}, i % 2);
        check_sort(*state, (sample_spec_t){.rows = counts[i], .types = "s? b?"}, i % 4);
    }
}

static void sort_no_slabs(void **state)
{
    sample_t input = sample_make(&(sample_spec_t){.types = "s? i8"}, 1);
    sample_t without_slabs = input;
    without_slabs.n_slabs = 0;
    check_sort_of(*state, &without_slabs, 0);
    sample_free(&input);
}

static void sort_many_rows(void **state)
{
    suite_t *suite = *state;
    check_sort(suite, (sample_spec_t){.rows = suite->many_rows, .scrambled = true}, 0);
    check_sort(suite, (sample_spec_t){.rows = suite->many_rows / 4, .n_slabs = 7}, 1);
}

static void sort_every_type_of_key(void **state)
{
    for (size_t i = 0; sample_every_type[i]; i++) {
        char types[32];
        (void)snprintf(types, sizeof types, "i4 %s?", sample_every_type[i]);
        sample_spec_t spec = {.rows = 601, .types = types, .keys = "1", .n_slabs = 3};
        for (uint64_t j = 0; j < 4; j++) {
            spec.key_range = j == 0 ? 40 : 0;
            spec.scrambled = j == 1;
            spec.extreme_keys = j > 1;
            check_sort(*state, spec, (i + j) % 4);
        }
    }
}

static void sort_carries_every_type(void **state)
{
    suite_t *suite = *state;
    const char *types = "i4 b? b s? s i1 u2? f4 f8? i16 i32? o3 o40?";
    check_sort(suite, (sample_spec_t){.rows = 777, .types = types, .n_slabs = 4}, 0);
    check_sort(suite, (sample_spec_t){.rows = suite->many_rows / 5, .types = types}, 1);
}

static void sort_several_keys(void **state)
{
    suite_t *suite = *state;
    sample_spec_t spec = {.rows = 2001, .types = "f8? i4 s? b? i16?", .keys = "3 2 4 0"};
    for (uint64_t i = 0; i < 6; i++) {
        spec.key_range = i % 2 ? 200 : 0;
        check_sort(suite, spec, sample_mix(i) % 256);
    }
    spec = (sample_spec_t){.rows = suite->many_rows / 5, .types = "s? i8? i8 u4", .keys = "0 1 2"};
    check_sort(suite, spec, 0x1b);
}

static void sort_by_the_most_keys(void **state)
{
    char types[8 * KERNEL_MAX_KEYS] = "i4", keys[8 * KERNEL_MAX_KEYS] = "";
    for (unsigned key = 0; key < KERNEL_MAX_KEYS; key++) {
        (void)sprintf(types + strlen(types), " %s", key % 3 ? "b" : "i8?");
        (void)sprintf(keys + strlen(keys), key ? " %u" : "%u", KERNEL_MAX_KEYS - key);
    }
    check_sort(*state, (sample_spec_t){.rows = 501, .types = types, .keys = keys}, sample_mix(1));
}

static void sort_keeps_equal_rows_in_order(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows / 5;
    check_sort(suite, (sample_spec_t){.rows = rows, .hot_percent = 90, .n_slabs = 3}, 1);
    check_sort(suite, (sample_spec_t){.rows = rows, .types = "s i4", .hot_percent = 100}, 0);
    check_sort(suite, (sample_spec_t){.rows = rows, .types = "f8? i4", .key_range = 12}, 3);
    check_sort(suite, (sample_spec_t){.rows = 999, .types = "i8? i4", .null_percent = 100}, 2);
}

static void sort_sorted_and_reversed_rows(void **state)
{
    suite_t *suite = *state;
    for (uint64_t pattern = 0; pattern < 2; pattern++)
        check_sort(suite, (sample_spec_t){.rows = suite->many_rows / 5, .consecutive = true},
                   pattern);
}

static void sort_keys_that_differ_in_few_bits(void **state)
{
    suite_t *suite = *state;
    sample_spec_t spec = {.rows = suite->many_rows / 5, .key_range = 1000, .key_shift = 54};
    check_sort(suite, spec, 0);
    for (spec.key_shift = 0, spec.rows = 3001; spec.key_shift < 54; spec.key_shift += 13) {
        spec.types = "i8? i4"; /* the nulls lie far from the rest */
        check_sort(suite, spec, spec.key_shift % 4);
    }
}

static void sort_strings_with_a_shared_prefix(void **state)
{
    suite_t *suite = *state;
    static const unsigned prefixes[] = {1, 6, 7, 8, 14, 16, 1000};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        check_sort(suite, (sample_spec_t){.rows = 701, .types = "s? i4", .key_prefix = prefixes[i]},
                   i % 4);
    check_sort(suite,
               (sample_spec_t){.rows = suite->many_rows / 5, .types = "s i4", .key_prefix = 70}, 1);
}

/* Only their lengths tell them apart, and padding with either byte would confuse them. */
static void sort_strings_that_are_prefixes_of_each_other(void **state)
{
    enum { ROWS = 600, LONGEST = 150 };
    uint8_t bytes[2][LONGEST] = {{0}};
    memset(bytes[1], 0xff, LONGEST);
    sample_t input = sample_make(&(sample_spec_t){.types = "s u4"}, 1);
    sample_free_slab(&input, input.slabs);
    input.slabs[0] = sample_new_slab(&input, ROWS);
    for (uint32_t row = 0; row < ROWS; row++) {
        const cell_t key = {.bytes = bytes[row % 2], .size = sample_mix(row) % LONGEST};
        sample_append(&input, input.slabs, 0, row, key);
        sample_append(&input, input.slabs, 1, row, (cell_t){(uint8_t *)&row, sizeof row, false});
    }
    check_sort_of(*state, &input, 0);
    check_sort_of(*state, &input, 1);
    sample_free(&input);
}

static void sort_many_small_slabs(void **state)
{
    check_sort(*state, (sample_spec_t){.rows = 5001, .types = "i4? s? b", .n_slabs = 1500}, 2);
    check_sort(*state, (sample_spec_t){.rows = 5001, .n_slabs = 4, .bucket_bits = "23"}, 0);
}

static void sort_fails_cleanly_without_memory(void **state)
{
    suite_t *suite = *state;
    const key_order_t orders[2] = {{.descending = true}};
    const sample_spec_t spec = {.rows = suite->many_rows / 10, .types = "s? i2 b?", .keys = "0 1"};
    sample_t input = sample_make(&spec, 1);
    sample_t expected = reference_sort(&input, orders);
    rig_t *rig = &suite->rigs[suite->n_rigs - 1];
    sample_t output = {0};
    RIG_REFUSE_EACH_REQUEST(rig, rig_sort(rig, &input, orders, &output));
    assert_same_rows(rig->label, &output, &expected);
    sample_free(&output);
    sample_free(&expected);
    sample_free(&input);
}

int run_sort_tests(suite_t *suite)
{
    const struct CMUnitTest sort_tests[] = {
        cmocka_unit_test_prestate(sort_few_rows, suite),
        cmocka_unit_test_prestate(sort_no_slabs, suite),
        cmocka_unit_test_prestate(sort_many_rows, suite),
        cmocka_unit_test_prestate(sort_every_type_of_key, suite),
        cmocka_unit_test_prestate(sort_carries_every_type, suite),
        cmocka_unit_test_prestate(sort_several_keys, suite),
        cmocka_unit_test_prestate(sort_by_the_most_keys, suite),
        cmocka_unit_test_prestate(sort_keeps_equal_rows_in_order, suite),
        cmocka_unit_test_prestate(sort_sorted_and_reversed_rows, suite),
        cmocka_unit_test_prestate(sort_keys_that_differ_in_few_bits, suite),
        cmocka_unit_test_prestate(sort_strings_with_a_shared_prefix, suite),
        cmocka_unit_test_prestate(sort_strings_that_are_prefixes_of_each_other, suite),
        cmocka_unit_test_prestate(sort_many_small_slabs, suite),
        cmocka_unit_test_prestate(sort_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(sort_tests, NULL, NULL);
}
