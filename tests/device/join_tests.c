/* Joins of integers, of every size and shape. */
#include "check.h"
#include "suite.h"

static void check_both_ways(suite_t *suite, sample_spec_t one, sample_spec_t other)
{
    assert_true(check_join(suite, one, other) > 0);
    assert_true(check_join(suite, other, one) > 0);
}

static void join_few_rows(void **state)
{
    static const uint64_t counts[] = {0, 1, 2, 17, 255, 2049};
    const size_t n_counts = sizeof counts / sizeof *counts;
    for (size_t i = 0; i < n_counts * n_counts; i++)
        check_join(*state, (sample_spec_t){.rows = counts[i / n_counts]},
                   (sample_spec_t){.rows = counts[i % n_counts]});
}

static void join_no_slabs(void **state)
{
    sample_t some = sample_make(&(sample_spec_t){.rows = 10, .types = "i8? s? b"}, 1);
    sample_t none = some;
    none.n_slabs = 0;
    for (join_spec_t spec = {JOIN_INNER}; spec.type <= JOIN_ANTI; spec.type++) {
        check_join_of(*state, &some, &none, spec);
        check_join_of(*state, &none, &some, spec);
        assert_int_equal(check_join_of(*state, &none, &none, spec), 0);
    }
    sample_free(&some);
}

static void join_without_matches(void **state)
{
    const sample_spec_t dense = {.rows = 5000, .hot_percent = 100};
    const sample_spec_t sparse = {.rows = 7000, .key_range = UINT64_MAX};
    assert_int_equal(check_join(*state, dense, sparse), 0);
}

static void join_many_rows(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows;
    check_both_ways(suite, (sample_spec_t){.rows = rows, .key_range = 2 * rows},
                    (sample_spec_t){.rows = rows - rows / 4, .key_range = 2 * rows});
}

static void join_tiny_side_with_large_one(void **state)
{
    suite_t *suite = *state;
    check_both_ways(suite, (sample_spec_t){.rows = 25, .key_range = 100},
                    (sample_spec_t){.rows = suite->many_rows, .key_range = 100, .n_slabs = 3});
}

static void join_many_narrow_keys(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows / 2;
    check_join(suite, (sample_spec_t){.rows = rows, .types = "i4 i1 i2", .scrambled = true},
               (sample_spec_t){.rows = rows, .types = "i2 i4", .keys = "1", .scrambled = true});
    check_join(suite, (sample_spec_t){.rows = rows / 2, .types = "i2 i1"},
               (sample_spec_t){.rows = rows, .types = "i2", .bucket_bits = "3"});
}

static void join_keys_alone(void **state)
{
    const sample_spec_t keys = {.rows = 3001, .types = "i8"};
    assert_true(check_join(*state, keys, keys) > 0);
    check_both_ways(*state, keys, (sample_spec_t){.rows = 2000});
}

static void join_many_columns(void **state)
{
    const char *types =
        "i8 i4 i2 i1 i1 i2 i4 i8 i8 s? i1 b i4 o3? i2 i2 i8 i1 i2 f4? i8 i1 s i4 i8 "
        "i1 b? i4 i8 i16 i2 i4 i8 i8 f8 i8 i8 i8 i8 i1";
    check_both_ways(*state,
                    (sample_spec_t){.rows = 3001, .types = types, .keys = "7", .n_slabs = 2},
                    (sample_spec_t){.rows = 2500, .types = types, .keys = "38"});
}

static void join_many_slabs(void **state)
{
    suite_t *suite = *state;
    const sample_spec_t spec = {.rows = suite->many_rows / 2, .n_slabs = 126};
    assert_true(check_join(suite, spec, spec) > 0);
    check_both_ways(suite, (sample_spec_t){.rows = 90, .n_slabs = 300},
                    (sample_spec_t){.rows = 700, .n_slabs = 70});
}

static void join_bucketed_slabs(void **state)
{
    suite_t *suite = *state;
    static const char *const bucket_bits[][2] = {
        {"6", "6"}, {"1", "1"}, {"c", "c"}, {"35c", "74"}, {"5", "0"}, {"608", "45"},
    };
    for (uint32_t i = 0; i < sizeof bucket_bits / sizeof *bucket_bits; i++) {
        sample_spec_t left = {.rows = suite->many_rows / 2,
                              .key_range = suite->many_rows * (i + 1),
                              .n_slabs = 2 + i,
                              .n_partitions = 1 + i,
                              .bucket_bits = bucket_bits[i][0]};
        sample_spec_t right = left;
        right.rows = i % 2 ? left.rows / 2 : left.rows + 1000;
        right.bucket_bits = bucket_bits[i][1];
        assert_true(check_join(suite, left, right) > 0);
    }
}

static void join_duplicates_on_both_sides(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows / 4;
    check_both_ways(suite, (sample_spec_t){.rows = 700, .key_range = 3},
                    (sample_spec_t){.rows = 300, .key_range = 4, .n_slabs = 4});
    check_join(suite, (sample_spec_t){.rows = rows, .key_range = rows / 6},
               (sample_spec_t){.rows = rows, .key_range = rows / 6});
}

static void join_one_hot_key(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows / 2;
    const sample_spec_t hot = {.rows = rows, .hot_percent = 90, .n_slabs = 2};
    check_both_ways(suite, hot, (sample_spec_t){.rows = rows + 99, .hot_rows = 2});
    check_both_ways(suite, hot, (sample_spec_t){.rows = rows / 2, .hot_rows = 1});
}

static void join_one_hot_bucket(void **state)
{
    suite_t *suite = *state;
    sample_spec_t even = {.rows = suite->many_rows / 2, .n_partitions = 3, .bucket_bits = "5"};
    sample_spec_t hot = even;
    even.hot_rows = 1;
    hot.hot_percent = 90;
    check_both_ways(suite, hot, even);
}

static void join_extreme_keys(void **state)
{
    static const char *const types[] = {"i1 i8", "i2 i1", "u4 i2", "i8 i4", "f8 i4", "i16 i1"};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        const sample_spec_t spec = {.rows = 61, .types = types[i], .extreme_keys = true};
        assert_true(check_join(*state, spec, spec) > 0);
        check_both_ways(*state, spec,
                        (sample_spec_t){.rows = 600, .types = types[i], .key_range = 9});
    }
}

static void join_sorted_keys_and_keys_with_high_bits_only(void **state)
{
    const sample_spec_t sorted = {.rows = 9000, .consecutive = true};
    const sample_spec_t high = {.rows = 9000, .key_shift = 50};
    assert_int_equal(check_join(*state, sorted, sorted), sorted.rows);
    assert_true(check_join(*state, high, high) > 0);
}

static void join_what_was_partitioned(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows;
    check_partitioned_join(suite, (sample_spec_t){.rows = rows, .scrambled = true},
                           (sample_spec_t){.rows = rows / 3, .types = "i8 i2", .scrambled = true},
                           JOIN_INNER, 3);
}

static void join_fails_cleanly_without_memory(void **state)
{
    suite_t *suite = *state;
    check_join_refusals(suite, (sample_spec_t){.rows = suite->many_rows / 3, .n_slabs = 2},
                        JOIN_INNER);
    check_join_refusals(suite, (sample_spec_t){.rows = 500, .key_range = 5}, JOIN_INNER);
}

int run_join_tests(suite_t *suite)
{
    const struct CMUnitTest join_tests[] = {
        cmocka_unit_test_prestate(join_few_rows, suite),
        cmocka_unit_test_prestate(join_no_slabs, suite),
        cmocka_unit_test_prestate(join_without_matches, suite),
        cmocka_unit_test_prestate(join_many_rows, suite),
        cmocka_unit_test_prestate(join_tiny_side_with_large_one, suite),
        cmocka_unit_test_prestate(join_many_narrow_keys, suite),
        cmocka_unit_test_prestate(join_keys_alone, suite),
        cmocka_unit_test_prestate(join_many_columns, suite),
        cmocka_unit_test_prestate(join_many_slabs, suite),
        cmocka_unit_test_prestate(join_bucketed_slabs, suite),
        cmocka_unit_test_prestate(join_duplicates_on_both_sides, suite),
        cmocka_unit_test_prestate(join_one_hot_key, suite),
        cmocka_unit_test_prestate(join_one_hot_bucket, suite),
        cmocka_unit_test_prestate(join_extreme_keys, suite),
        cmocka_unit_test_prestate(join_sorted_keys_and_keys_with_high_bits_only, suite),
        cmocka_unit_test_prestate(join_what_was_partitioned, suite),
        cmocka_unit_test_prestate(join_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(join_tests, NULL, NULL);
}
