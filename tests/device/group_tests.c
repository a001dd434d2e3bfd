/* Finding the groups. fold_tests.c has what is worked out for each. */
#include "base/memory.h"
#include "check.h"
#include "group_checks.h"
#include "reference_group.h"

#include <stdio.h>

static void group_few_rows(void **state)
{
    static const uint64_t counts[] = {0, 1, 2, 7, 129, 1025, 4097};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        for (uint32_t n_partitions = 0; n_partitions < 4; n_partitions += 1 + n_partitions)
            check_group(*state, (sample_spec_t){.rows = counts[i]}, "total1 rows", n_partitions);
}

static void group_many_rows(void **state)
{
    suite_t *suite = *state;
    sample_spec_t spec = {.rows = suite->many_rows, .key_range = suite->many_rows / 10};
    check_group(suite, spec, "total1", 2);
    spec = (sample_spec_t){.rows = suite->many_rows / 2, .key_range = 300, .n_slabs = 6};
    check_group(suite, spec, "total1 rows", 0);
    check_group(suite, spec, "total1 rows", 63);
}

static void group_distinct_keys(void **state)
{
    suite_t *suite = *state;
    static const uint32_t counts[] = {0, 129, 4000};
    sample_spec_t spec = {.rows = suite->many_rows / 5, .consecutive = true};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        spec.key_shift = 22 * i;
        check_group(suite, spec, "max1", counts[i]);
    }
}

static void group_into_more_parts_than_rows(void **state)
{
    check_group(*state, (sample_spec_t){.rows = 5}, "rows", 4000);
    check_group(*state, (sample_spec_t){.rows = 901, .types = "s? s?"}, "min1", 70001);
}

static void group_one_hot_key(void **state)
{
    suite_t *suite = *state;
    check_group(suite, (sample_spec_t){.rows = suite->many_rows, .hot_percent = 90}, "total1", 3);
    check_group(suite, (sample_spec_t){.rows = suite->many_rows / 4, .hot_percent = 100}, "rows",
                0);
}

static void group_every_type_of_key(void **state)
{
    for (size_t i = 0; sample_every_type[i]; i++) {
        char types[32];
        (void)snprintf(types, sizeof types, "i4 %s", sample_every_type[i]);
        sample_spec_t spec = {.rows = 601, .types = types, .keys = "1", .key_range = 150};
        check_group(*state, spec, "rows sum0", 0);
        (void)snprintf(types, sizeof types, "i4 %s?", sample_every_type[i]);
        spec.n_slabs = 3;
        spec.extreme_keys = i % 2;
        spec.scrambled = !spec.extreme_keys;
        check_group(*state, spec, "sum0 count1", 5);
    }
}

static void group_several_keys(void **state)
{
    suite_t *suite = *state;
    sample_spec_t spec = {.rows = 3001, .types = "f8? i4 s? b? i16?", .keys = "3 2 4 0"};
    spec.key_range = 200;
    check_group(suite, spec, "sum1 rows", 0);
    spec.keys = "2 1";
    check_group(suite, spec, "", 7);
    spec = (sample_spec_t){.rows = suite->many_rows / 5, .types = "i4 s? i2 i8?", .keys = "3 2 1"};
    check_group(suite, spec, "sum0 min1", 3);
}

static void group_long_strings(void **state)
{
    suite_t *suite = *state;
    sample_spec_t spec = {.rows = 701, .types = "s? i4", .key_range = 200, .key_prefix = 1000};
    check_group(suite, spec, "sum1", 2);
    spec = (sample_spec_t){.rows = suite->many_rows / 5, .types = "s i4", .key_prefix = 20};
    check_group(suite, spec, "sum1", 0);
    spec.key_range = 500;
    check_group(suite, spec, "sum1", 2);
}

static void set_word(sample_t *sample, uint32_t column, uint64_t row, uint64_t word)
{
    ((uint64_t *)sample->slabs[0].columns[column].values)[row] = word;
}

static void group_keys_that_share_a_word(void **state)
{
    enum { ROWS = 1001 };
    sample_t input = sample_make(&(sample_spec_t){.rows = ROWS, .types = "i8? i4"}, 1);
    for (uint64_t row = 0; row < ROWS; row += 2)
        set_word(&input, 0, row, NULL_WORD);
    assert_true(check_group_of(*state, &input, "rows sum1", 0));
    sample_free(&input);

    input = sample_make(&(sample_spec_t){.rows = ROWS, .types = "i8 i8 i4", .keys = "0 1"}, 1);
    for (uint64_t row = 0; row < ROWS; row++) {
        const uint64_t first = sample_mix(row) % 20;
        set_word(&input, 0, row, first);
        set_word(&input, 1, row, row % 3 - word_fold(first, 0));
    }
    assert_true(check_group_of(*state, &input, "rows sum2", 0));
    assert_true(check_group_of(*state, &input, "rows sum2", 4));
    sample_free(&input);
}

static void group_many_small_slabs(void **state)
{
    const sample_spec_t spec = {
        .rows = 5001, .types = "s? i4? s?", .key_range = 900, .n_slabs = 1500};
    check_group(*state, spec, "sum1 max2", 0);
}

static void group_one_partition_in_buckets(void **state)
{
    suite_t *suite = *state;
    static const char *const bucket_bits[] = {"465", "50", "1", "c"};
    for (size_t i = 0; i < COUNT_OF(bucket_bits); i++) {
        const sample_spec_t spec = {.rows = suite->many_rows / 5,
                                    .types = i % 2 ? "i4 i4" : "i8? i4?",
                                    .n_slabs = 4,
                                    .n_partitions = 3,
                                    .bucket_bits = bucket_bits[i]};
        check_group(suite, spec, "sum1", i == 2 ? 5 : 0);
    }
}

static void group_gives_the_same_order_each_time(void **state)
{
    suite_t *suite = *state;
    static const uint64_t key_ranges[] = {100, 0};
    for (size_t i = 0; i < COUNT_OF(key_ranges); i++) {
        const sample_spec_t spec = {.rows = suite->many_rows / 4, .key_range = key_ranges[i]};
        sample_t input = sample_make(&spec, 1), first = {0};
        const folds_t folds = folds_parse(&input, "total1");
        const group_spec_t group = {folds.items, folds.count, 0};
        assert_true(rig_group(suite->rigs, &input, group, &first));
        for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
            sample_t again = {0};
            assert_true(rig_group(rig, &input, group, &again));
            assert_same_rows(rig->label, &again, &first);
            sample_free(&again);
        }
        sample_free(&first);
        sample_free(&input);
    }
}

static void check_refusals(rig_t *rig, sample_spec_t spec, uint32_t n_partitions)
{
    sample_t input = sample_make(&spec, 1), outputs = {0};
    const folds_t folds = folds_parse(&input, "mean1 max2");
    const group_spec_t group = {folds.items, folds.count, n_partitions};
    groups_t expected = reference_group(&input, &group);
    RIG_REFUSE_EACH_REQUEST(rig, rig_group(rig, &input, group, &outputs));
    assert_same_groups(rig->label, &outputs, &expected);
    groups_free(&expected);
    sample_free(&outputs);
    sample_free(&input);
}

static void group_fails_cleanly_without_memory(void **state)
{
    suite_t *suite = *state;
    rig_t *rig = &suite->rigs[suite->n_rigs - 1];
    sample_spec_t spec = {.rows = suite->many_rows / 6, .types = "i8? i4 s?"};
    check_refusals(rig, spec, 0);
    spec.key_range = 500;
    check_refusals(rig, spec, 3);
}

int run_grouping_tests(suite_t *suite)
{
    const struct CMUnitTest group_tests[] = {
        cmocka_unit_test_prestate(group_few_rows, suite),
        cmocka_unit_test_prestate(group_many_rows, suite),
        cmocka_unit_test_prestate(group_distinct_keys, suite),
        cmocka_unit_test_prestate(group_into_more_parts_than_rows, suite),
        cmocka_unit_test_prestate(group_one_hot_key, suite),
        cmocka_unit_test_prestate(group_every_type_of_key, suite),
        cmocka_unit_test_prestate(group_several_keys, suite),
        cmocka_unit_test_prestate(group_long_strings, suite),
        cmocka_unit_test_prestate(group_keys_that_share_a_word, suite),
        cmocka_unit_test_prestate(group_many_small_slabs, suite),
        cmocka_unit_test_prestate(group_one_partition_in_buckets, suite),
        cmocka_unit_test_prestate(group_gives_the_same_order_each_time, suite),
        cmocka_unit_test_prestate(group_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(group_tests, NULL, NULL);
}
