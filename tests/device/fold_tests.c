/* What `group` works out for each group. */
#include "base/memory.h"
#include "check.h"
#include "group_checks.h"

#include <stdio.h>

static void fold_least_and_greatest_of_every_type(void **state)
{
    for (size_t i = 0; sample_every_type[i]; i++) {
        char types[32];
        (void)snprintf(types, sizeof types, "i2 %s %s?", sample_every_type[i],
                       sample_every_type[i]);
        sample_spec_t spec = {.rows = 601, .types = types, .key_range = 200, .n_slabs = 3};
        check_group(*state, spec, "min1 max1 count1 min2 max2 count2", 0);
        spec.value_range = 12;
        check_group(*state, spec, "min1 max1 min2 max2", 3);
    }
}

static void fold_sums_of_every_integer(void **state)
{
    sample_spec_t spec = {.rows = 2001, .types = "i4 i1 i2? i4 u1? u2 u4? i8? u8", .n_slabs = 3};
    spec.key_range = 500;
    check_group(*state, spec, "sum1 sum2 sum3 sum4 sum5 sum6 total7 total8 total1 total6", 0);
    check_group(*state, spec, "mean1 mean2 mean3 mean4 mean5 mean6 mean7 mean8", 2);
    spec.value_range = 1000000;
    check_group(*state, spec, "sum7 sum8 sum0", 0);
}

static void fold_sums_of_floats(void **state)
{
    const sample_spec_t spec = {
        .rows = 2001, .types = "i4 f4 f4? f8 f8?", .key_range = 700, .value_range = 1000000};
    check_group(*state, spec, "sum1 sum2 sum3 sum4 mean1 mean2 mean3 mean4", 2);
}

static void fold_zeros_nans_and_infinities(void **state)
{
    static const char *const types[] = {"f8? i4", "f4 i4", "f2 i4"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const sample_spec_t spec = {
            .rows = 901, .types = types[i], .key_range = 8, .value_range = 400};
        sample_t input = sample_make(&spec, 1);
        input.keys[0] = 1; /* only a key is made with such values */
        assert_true(
            check_group_of(*state, &input, i < 2 ? "min0 max0 sum0 mean0" : "min0 max0", 0));
        sample_free(&input);
    }
}

static void fold_many_rows(void **state)
{
    suite_t *suite = *state;
    sample_spec_t spec = {.rows = suite->many_rows / 5, .types = "i4 i8? f8? s? b? o5 i16?"};
    spec.value_range = 1000000;
    for (spec.key_range = 7; spec.key_range < 10000000; spec.key_range *= 2000)
        check_group(suite, spec, "rows count3 sum1 mean1 min1 sum2 max2 min3 max4 max5 min6 sum6",
                    2);
}

static void fold_nothing_but_nulls(void **state)
{
    const sample_spec_t spec = {.rows = 301, .types = "i8? i8? f8? s? b?", .null_percent = 100};
    check_group(*state, spec, "rows count1 sum1 total1 mean1 sum2 min1 max3 min4", 0);
}

static void fold_without_keys(void **state)
{
    suite_t *suite = *state;
    const char *folds = "rows count1 sum0 total1 mean0 mean2 sum2 min1 max3 min4";
    const uint64_t counts[] = {0, 1, 130, suite->many_rows / 5};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const sample_spec_t spec = {
            .rows = counts[i], .types = "i4 i8? f8 s b?", .value_range = 1000000};
        sample_t input = sample_make(&spec, 1);
        input.n_keys = 0;
        assert_true(check_group_of(suite, &input, folds, 0));
        assert_true(check_group_of(suite, &input, folds, 1 + i));
        sample_t without_slabs = input;
        without_slabs.n_slabs = 0;
        assert_true(i > 0 || check_group_of(suite, &without_slabs, folds, 0));
        sample_free(&input);
    }
}

/* Whether the sum fits of one group, among others, that has these values. */
static bool sum_fits(suite_t *suite, const char *types, const uint64_t *values, size_t count)
{
    const sample_spec_t spec = {.rows = 501, .types = types, .consecutive = true, .value_range = 9};
    sample_t input = sample_make(&spec, 1);
    for (size_t i = 0; i < count; i++) {
        ((int64_t *)input.slabs[0].columns[0].values)[100 * i] = -1;
        ((uint64_t *)input.slabs[0].columns[1].values)[100 * i] = values[i];
    }
    assert_true(check_group_of(suite, &input, "total1 mean1", 0));
    const bool fits = check_group_of(suite, &input, "rows sum1", 0);
    assert_int_equal(check_group_of(suite, &input, "sum1", 3), fits);
    sample_free(&input);
    return fits;
}

#define SUM_FITS(suite, types, ...)                                                                \
    sum_fits(suite, types, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void fold_overflows_only_if_a_total_does(void **state)
{
    assert_true(SUM_FITS(*state, "i8 i8", INT64_MAX - 1, 1));
    assert_true(SUM_FITS(*state, "i8 i8", INT64_MIN + 1, -1));
    assert_true(SUM_FITS(*state, "i8 i8", INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN, 5));
    assert_true(SUM_FITS(*state, "i8 u8", UINT64_MAX - 1, 1));
    assert_false(SUM_FITS(*state, "i8 i8", INT64_MAX, 1));
    assert_false(SUM_FITS(*state, "i8 i8", INT64_MIN, -1));
    assert_false(SUM_FITS(*state, "i8 i8", INT64_MAX, INT64_MAX, 2));
    assert_false(SUM_FITS(*state, "i8 u8", UINT64_MAX, 1));
}

/* The first step of a group-by, on several inputs; and then the second, on one partition. */
static void check_two_steps(suite_t *suite, sample_spec_t spec, uint32_t n_partitions)
{
    enum { INPUTS = 3 };
    sample_t outputs[INPUTS] = {{0}};
    slab_t pieces[INPUTS];
    for (unsigned i = 0; i < INPUTS; i++) {
        sample_t input = sample_make(&spec, i);
        const folds_t folds = folds_parse(&input, "total1 count1 sum2 count2 total3 min3");
        const group_spec_t group = {folds.items, folds.count, n_partitions};
        assert_true(rig_group(suite->rigs, &input, group, &outputs[i]));
        pieces[i] = outputs[i].slabs[n_partitions / 2];
        sample_free(&input);
    }
    sample_t partition = outputs[0];
    partition.slabs = pieces;
    partition.n_slabs = INPUTS;
    assert_true(check_group_of(suite, &partition, "total1 sum2 mean1/2 sum3 mean3/4 sum5 min6", 0));
    for (unsigned i = 0; i < INPUTS; i++)
        sample_free(&outputs[i]);
}

static void fold_partial_results(void **state)
{
    suite_t *suite = *state;
    sample_spec_t spec = {.rows = 1001, .types = "s? i8? f8? i4", .value_range = 1000000};
    check_two_steps(suite, spec, 3);
    spec.rows = suite->many_rows / 5;
    spec.types = "i8 i8 f8 i4?";
    check_two_steps(suite, spec, 2);
}

int run_fold_tests(suite_t *suite)
{
    const struct CMUnitTest fold_tests[] = {
        cmocka_unit_test_prestate(fold_least_and_greatest_of_every_type, suite),
        cmocka_unit_test_prestate(fold_sums_of_every_integer, suite),
        cmocka_unit_test_prestate(fold_sums_of_floats, suite),
        cmocka_unit_test_prestate(fold_zeros_nans_and_infinities, suite),
        cmocka_unit_test_prestate(fold_many_rows, suite),
        cmocka_unit_test_prestate(fold_nothing_but_nulls, suite),
        cmocka_unit_test_prestate(fold_without_keys, suite),
        cmocka_unit_test_prestate(fold_overflows_only_if_a_total_does, suite),
        cmocka_unit_test_prestate(fold_partial_results, suite),
    };
    return cmocka_run_group_tests(fold_tests, NULL, NULL);
}
