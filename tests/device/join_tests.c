#include "check.h"
#include "reference.h"
#include "suite.h"

#include <inttypes.h>

static void check_digest(const rig_t *rig, digest_t found, digest_t expected)
{
    if (found.rows != expected.rows || found.sum != expected.sum)
        fail_msg("%s: the join gave %" PRIu64 " rows for %" PRIu64 ", with %s values", rig->label,
                 found.rows, expected.rows, found.sum == expected.sum ? "the right" : "wrong");
}

static digest_t consume_output(sample_t *output)
{
    assert_true(output->n_slabs == 1 && output->slabs[0].columns);
    const digest_t digest = digest_of(output);
    sample_free(output);
    return digest;
}

static digest_t join_on(rig_t *rig, const sample_t *left, const sample_t *right,
                        uint32_t n_partitions)
{
    sample_t output = {0};
    if (!rig_join(rig, left, right, n_partitions, &output))
        fail_msg("%s: %s", rig->label, rig->fault.text);
    return consume_output(&output);
}

uint64_t check_join_of(suite_t *suite, const sample_t *left, const sample_t *right,
                       uint32_t n_partitions)
{
    const digest_t expected = reference_join(left, right);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++)
        check_digest(rig, join_on(rig, left, right, n_partitions), expected);
    return expected.rows;
}

uint64_t check_join(suite_t *suite, sample_spec_t left, sample_spec_t right)
{
    sample_t sides[] = {sample_make(&left, 1), sample_make(&right, 2)};
    const uint64_t rows =
        check_join_of(suite, &sides[0], &sides[1], left.n_partitions ? left.n_partitions : 1);
    sample_free(&sides[0]);
    sample_free(&sides[1]);
    return rows;
}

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
    suite_t *suite = *state;
    sample_t some = sample_make(&(sample_spec_t){.rows = 10}, 1);
    sample_t none = some;
    none.n_slabs = 0;
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        assert_int_equal(join_on(rig, &some, &none, 4).rows, 0);
        assert_int_equal(join_on(rig, &none, &some, 4).rows, 0);
        assert_int_equal(join_on(rig, &none, &none, 4).rows, 0);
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

static void join_every_width(void **state)
{
    for (uint32_t key = 0; key < 4; key++) {
        const sample_spec_t left = {.rows = 1501, .widths = "1248", .key = key, .scrambled = true};
        const sample_spec_t right = {
            .rows = 901, .widths = "8421", .key = 3 - key, .scrambled = true, .n_slabs = 4};
        check_both_ways(*state, left, right);
    }
}

static void join_many_narrow_keys(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows / 2;
    check_join(suite, (sample_spec_t){.rows = rows, .widths = "412", .scrambled = true},
               (sample_spec_t){.rows = rows, .widths = "24", .key = 1, .scrambled = true});
    check_join(suite, (sample_spec_t){.rows = rows / 2, .widths = "21"},
               (sample_spec_t){.rows = rows, .widths = "2", .bucket_bits = "3"});
}

static void join_keys_alone(void **state)
{
    const sample_spec_t keys = {.rows = 3001, .widths = "8"};
    assert_true(check_join(*state, keys, keys) > 0);
    check_both_ways(*state, keys, (sample_spec_t){.rows = 2000});
}

static void join_many_columns(void **state)
{
    const char *widths = "8421124888114422812481248124812488888881";
    check_both_ways(*state, (sample_spec_t){.rows = 3001, .widths = widths, .key = 7, .n_slabs = 2},
                    (sample_spec_t){.rows = 2500, .widths = widths, .key = 38});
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
    for (uint32_t key = 0; key < 4; key++) {
        const sample_spec_t spec = {.rows = 61, .widths = "1248", .key = key, .extreme_keys = true};
        assert_true(check_join(*state, spec, spec) > 0);
        const sample_spec_t small = {.rows = 600, .widths = "1248", .key = key, .key_range = 9};
        check_both_ways(*state, spec, small);
    }
}

static sample_t one_partition(const sample_t *partitions, uint32_t index)
{
    sample_t view = *partitions;
    view.slabs += index;
    view.n_slabs = 1;
    return view;
}

static digest_t partition_and_join(rig_t *rig, const sample_t sides[2], uint32_t n_partitions)
{
    sample_t parts[2] = {0};
    for (int side = 0; side < 2; side++)
        assert_true(rig_partition(rig, &sides[side], n_partitions, true, &parts[side]));
    digest_t total = {0};
    for (uint32_t i = 0; i < n_partitions; i++) {
        const sample_t left = one_partition(&parts[0], i);
        const sample_t right = one_partition(&parts[1], i);
        const digest_t digest = join_on(rig, &left, &right, n_partitions);
        total = (digest_t){total.rows + digest.rows, total.sum + digest.sum};
    }
    sample_free(&parts[0]);
    sample_free(&parts[1]);
    return total;
}

static void join_what_was_partitioned(void **state)
{
    suite_t *suite = *state;
    const uint64_t rows = suite->many_rows;
    sample_t sides[] = {
        sample_make(&(sample_spec_t){.rows = rows, .scrambled = true}, 1),
        sample_make(&(sample_spec_t){.rows = rows / 3, .widths = "82", .scrambled = true}, 2),
    };
    const digest_t expected = reference_join(&sides[0], &sides[1]);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++)
        check_digest(rig, partition_and_join(rig, sides, 3), expected);
    sample_free(&sides[0]);
    sample_free(&sides[1]);
}

void check_join_refusals(suite_t *suite, sample_spec_t spec)
{
    sample_t left = sample_make(&spec, 1);
    sample_t right = sample_make(&spec, 2);
    const digest_t expected = reference_join(&left, &right);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t output = {0};
        for (rig->failing_request = 1; !rig_join(rig, &left, &right, 1, &output);
             rig->failing_request++) {
            assert_int_equal(rig->fault.status, GDRT_ERR_MEMORY);
            assert_true(rig->requests >= rig->failing_request);
        }
        assert_true(rig->failing_request > 1);
        rig->failing_request = 0;
        check_digest(rig, consume_output(&output), expected);
    }
    sample_free(&left);
    sample_free(&right);
}

static void join_fails_cleanly_without_memory(void **state)
{
    suite_t *suite = *state;
    check_join_refusals(suite, (sample_spec_t){.rows = suite->many_rows / 3, .n_slabs = 2});
    check_join_refusals(suite, (sample_spec_t){.rows = 500, .key_range = 5});
}

int run_join_tests(suite_t *suite)
{
    const struct CMUnitTest join_tests[] = {
        cmocka_unit_test_prestate(join_few_rows, suite),
        cmocka_unit_test_prestate(join_no_slabs, suite),
        cmocka_unit_test_prestate(join_without_matches, suite),
        cmocka_unit_test_prestate(join_many_rows, suite),
        cmocka_unit_test_prestate(join_tiny_side_with_large_one, suite),
        cmocka_unit_test_prestate(join_every_width, suite),
        cmocka_unit_test_prestate(join_many_narrow_keys, suite),
        cmocka_unit_test_prestate(join_keys_alone, suite),
        cmocka_unit_test_prestate(join_many_columns, suite),
        cmocka_unit_test_prestate(join_many_slabs, suite),
        cmocka_unit_test_prestate(join_bucketed_slabs, suite),
        cmocka_unit_test_prestate(join_duplicates_on_both_sides, suite),
        cmocka_unit_test_prestate(join_one_hot_key, suite),
        cmocka_unit_test_prestate(join_one_hot_bucket, suite),
        cmocka_unit_test_prestate(join_extreme_keys, suite),
        cmocka_unit_test_prestate(join_what_was_partitioned, suite),
        cmocka_unit_test_prestate(join_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(join_tests, NULL, NULL);
}
