#include "base/memory.h"
#include "check.h"
#include "reference_order.h"
#include "suite.h"

#include <stdio.h>

typedef struct range_case {
    sample_spec_t input;
    uint32_t n_outputs;
    uint64_t pattern;          /* see reference_make_orders */
    bool without_ties;         /* passes no tie_rows */
    const char *foreign_types; /* if set, splitters are rows of another sample, of these types */
    unsigned foreign_prefix;   /* if set, that sample's key_prefix */
    bool refusing;             /* each request for memory in turn */
} range_case_t;

typedef struct ranges {
    key_order_t orders[KERNEL_MAX_KEYS];
    sample_t splitters;
    uint64_t *tie_rows;
} ranges_t;

static sample_t sample_of_keys(const sample_t *sample)
{
    array_t columns[KERNEL_MAX_KEYS];
    slab_t slab = {.rows = sample->slabs[0].rows, .columns = columns};
    sample_t view = {&slab, 1, sample->n_keys, .n_keys = sample->n_keys};
    for (uint32_t key = 0; key < sample->n_keys; key++) {
        view.keys[key] = key;
        view.types[key] = sample->types[sample->keys[key]];
        columns[key] = slab.rows ? sample->slabs[0].columns[sample->keys[key]] : (array_t){0};
    }
    return sample_take(&view, NULL, slab.rows);
}

/* Splits a sample evenly, as a sort would. */
static ranges_t choose_ranges(const range_case_t *test, const sample_t *model)
{
    ranges_t ranges = {.tie_rows = must_calloc(test->n_outputs, sizeof(uint64_t))};
    reference_make_orders(ranges.orders, test->pattern);
    sample_t keys = sample_of_keys(model);
    uint64_t *order = reference_order(&keys, ranges.orders);
    for (uint64_t i = 1; i < test->n_outputs; i++)
        ranges.tie_rows[i - 1] = order[i * sample_rows(&keys) / test->n_outputs];
    ranges.splitters = sample_take(&keys, ranges.tie_rows, test->n_outputs - 1);
    if (test->without_ties) {
        free(ranges.tie_rows);
        ranges.tie_rows = NULL;
    }
    free(order);
    sample_free(&keys);
    return ranges;
}

static uint32_t expected_output(const sample_t *input, uint64_t row, const ranges_t *ranges)
{
    uint32_t low = 0, high = (uint32_t)sample_rows(&ranges->splitters);
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        const int order =
            reference_compare_rows(input, row, &ranges->splitters, middle, ranges->orders);
        if (order < 0 || (order == 0 && ranges->tie_rows && row < ranges->tie_rows[middle]))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The outputs one after another. Sets the row at which each ends. */
static sample_t expected_rows(const sample_t *input, const ranges_t *ranges, uint64_t *ends)
{
    const uint64_t rows = sample_rows(input);
    uint32_t *outputs = must_calloc(rows, sizeof *outputs);
    uint64_t *order = must_calloc(rows, sizeof *order);
    for (uint64_t row = 0; row < rows; row++) {
        outputs[row] = expected_output(input, row, ranges);
        ends[outputs[row] + 1]++;
    }
    for (uint64_t i = 0; i < sample_rows(&ranges->splitters); i++)
        ends[i + 1] += ends[i];
    for (uint64_t row = 0; row < rows; row++)
        order[ends[outputs[row]]++] = row;
    const sample_t expected = sample_take(input, order, rows);
    free(order);
    free(outputs);
    return expected;
}

static void check_on_rig(rig_t *rig, const range_case_t *test, const sample_t *input,
                         const ranges_t *ranges, const sample_t *expected, const uint64_t *ends)
{
    sample_t outputs = {0};
    if (test->refusing)
        RIG_REFUSE_EACH_REQUEST(rig, rig_partition_by_range(rig, input, ranges->orders,
                                                            &ranges->splitters, ranges->tie_rows,
                                                            &outputs));
    else if (!rig_partition_by_range(rig, input, ranges->orders, &ranges->splitters,
                                     ranges->tie_rows, &outputs))
        fail_msg("%s: %s", rig->label, rig->fault.text);
    assert_int_equal(outputs.n_slabs, test->n_outputs);
    for (uint32_t i = 0; i < outputs.n_slabs; i++) {
        const slab_t *slab = &outputs.slabs[i];
        assert_int_equal(slab->rows, ends[i] - (i ? ends[i - 1] : 0));
        assert_true(slab->rows > 0 || !slab->columns);
        assert_int_equal(slab->bucket_bits, 0);
    }
    assert_same_rows(rig->label, &outputs, expected);
    sample_free(&outputs);
}

static void check_range(suite_t *suite, range_case_t test)
{
    sample_t input = sample_make(&test.input, test.pattern + 1);
    sample_spec_t other_spec = test.input;
    other_spec.rows = 301;
    other_spec.key_range = max_u64(test.input.key_range, test.input.rows);
    other_spec.types = test.foreign_types;
    other_spec.key_prefix = test.foreign_prefix ? test.foreign_prefix : test.input.key_prefix;
    sample_t other = test.foreign_types ? sample_make(&other_spec, 0) : (sample_t){0};
    ranges_t ranges = choose_ranges(&test, test.foreign_types ? &other : &input);
    uint64_t *ends = must_calloc(test.n_outputs + 1, sizeof *ends);
    sample_t expected = expected_rows(&input, &ranges, ends);
    for (unsigned i = test.refusing ? suite->n_rigs - 1 : 0; i < suite->n_rigs; i++)
        check_on_rig(&suite->rigs[i], &test, &input, &ranges, &expected, ends);
    free(ends);
    free(ranges.tie_rows);
    sample_free(&ranges.splitters);
    sample_free(&expected);
    sample_free(&other);
    sample_free(&input);
}

static void range_few_rows(void **state)
{
    static const uint64_t counts[] = {0, 1, 2, 33, 1025, 4097};
    static const uint32_t n_outputs[] = {1, 2, 7};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        for (size_t j = 0; j < COUNT_OF(n_outputs); j++)
            check_range(*state, (range_case_t){.input = {.rows = counts[i]},
                                               .n_outputs = n_outputs[j],
                                               .pattern = (i + j) % 4,
                                               .foreign_types = "i8? i8"});
}

static void range_many_rows(void **state)
{
    suite_t *suite = *state;
    static const uint32_t n_outputs[] = {2, 63, 257, 4000};
    for (size_t i = 0; i < COUNT_OF(n_outputs); i++) {
        const sample_spec_t input = {.rows = suite->many_rows / 5, .scrambled = i % 2};
        check_range(suite, (range_case_t){input, n_outputs[i], .pattern = i / 2});
    }
}

static void range_into_more_parts_than_rows(void **state)
{
    check_range(*state, (range_case_t){.input = {.rows = 5}, .n_outputs = 4000});
    check_range(*state,
                (range_case_t){.input = {.rows = 901, .types = "s i4"}, .n_outputs = 70001});
}

static void range_every_type_of_key(void **state)
{
    for (size_t i = 0; sample_every_type[i]; i++) {
        char types[32];
        (void)snprintf(types, sizeof types, "i4 %s?", sample_every_type[i]);
        range_case_t test = {{.rows = 501, .types = types, .keys = "1"}, 11, .pattern = i % 4};
        test.input.extreme_keys = true;
        check_range(*state, test);
        test.input.extreme_keys = false;
        test.input.scrambled = i % 2;
        test.pattern = (i + 1) % 4;
        test.foreign_types = types;
        check_range(*state, test);
    }
}

static void range_nulls_on_one_side_only(void **state)
{
    for (uint64_t pattern = 0; pattern < 4; pattern++) {
        range_case_t test = {{.rows = 601, .extreme_keys = true}, 9, .pattern = pattern};
        test.input.types = "i8? i4";
        test.foreign_types = "i8 i4";
        check_range(*state, test);
        test.input.types = "i8 i4";
        test.foreign_types = "i8? i4";
        check_range(*state, test);
    }
}

static void range_carries_every_type(void **state)
{
    const char *types = "i4 b? b s? s i1 u2? f4 f8? i16 i32? o3 o40?";
    check_range(*state, (range_case_t){.input = {.rows = 5001, .types = types}, .n_outputs = 5});
}

static void range_several_keys(void **state)
{
    sample_spec_t input = {.rows = 2001, .types = "f8? i4 s? b? i16?", .keys = "3 2 4 0"};
    for (uint32_t i = 0; i < 6; i++) {
        input.key_range = i % 2 ? 200 : 0;
        check_range(*state, (range_case_t){input, 2 + 60 * i, sample_mix(i) % 256,
                                           .without_ties = i % 3 == 0});
    }
}

static void range_spreads_one_hot_key(void **state)
{
    suite_t *suite = *state;
    const sample_spec_t hot = {.rows = suite->many_rows / 5, .hot_percent = 90};
    const sample_spec_t equal = {.rows = 3001, .types = "s i4", .hot_percent = 100};
    for (int without_ties = 0; without_ties < 2; without_ties++) {
        check_range(suite, (range_case_t){hot, 129, .without_ties = without_ties});
        check_range(suite, (range_case_t){equal, 7, .without_ties = without_ties});
    }
}

static void range_strings_with_a_shared_prefix(void **state)
{
    static const unsigned prefixes[] = {6, 7, 8, 20, 70, 1000};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const sample_spec_t input = {.rows = 701, .types = "s? i4", .key_prefix = prefixes[i]};
        check_range(*state, (range_case_t){input, 2, .pattern = i % 4});
        check_range(*state, (range_case_t){input, 50, i % 4, .foreign_types = input.types});
    }
}

static void range_rows_unlike_what_all_splitters_share(void **state)
{
    for (uint64_t pattern = 0; pattern < 4; pattern++) {
        range_case_t test = {{.rows = 701, .types = "s? i4"}, 9, pattern, .foreign_types = "s i4"};
        test.foreign_prefix = 23;
        for (test.input.key_prefix = 2; test.input.key_prefix < 40; test.input.key_prefix += 7)
            check_range(*state, test);
    }
}

static void range_fails_cleanly_without_memory(void **state)
{
    const sample_spec_t input = {.rows = 4001, .types = "s? i2 b?", .keys = "0 1"};
    check_range(*state, (range_case_t){input, 3, .refusing = true});
}

int run_range_tests(suite_t *suite)
{
    const struct CMUnitTest range_tests[] = {
        cmocka_unit_test_prestate(range_few_rows, suite),
        cmocka_unit_test_prestate(range_many_rows, suite),
        cmocka_unit_test_prestate(range_into_more_parts_than_rows, suite),
        cmocka_unit_test_prestate(range_every_type_of_key, suite),
        cmocka_unit_test_prestate(range_nulls_on_one_side_only, suite),
        cmocka_unit_test_prestate(range_carries_every_type, suite),
        cmocka_unit_test_prestate(range_several_keys, suite),
        cmocka_unit_test_prestate(range_spreads_one_hot_key, suite),
        cmocka_unit_test_prestate(range_strings_with_a_shared_prefix, suite),
        cmocka_unit_test_prestate(range_rows_unlike_what_all_splitters_share, suite),
        cmocka_unit_test_prestate(range_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(range_tests, NULL, NULL);
}
