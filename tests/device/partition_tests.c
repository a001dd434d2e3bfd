#include "check.h"
#include "reference.h"
#include "suite.h"

#include <inttypes.h>

static void check_outputs(const rig_t *rig, const sample_t *outputs, digest_t input, bool for_join)
{
    for (uint32_t i = 0; i < outputs->n_slabs; i++) {
        const slab_t *slab = &outputs->slabs[i];
        assert_true(slab->rows > 0 || !slab->columns);
        assert_true(for_join || slab->bucket_bits == 0);
    }
    const digest_t found = digest_of(outputs);
    const uint64_t misplaced = reference_misplaced_rows(outputs);
    if (found.rows != input.rows || found.sum != input.sum || misplaced)
        fail_msg("%s: %" PRIu64 " rows into %u partitions gave %" PRIu64 " rows, %" PRIu64
                 " misplaced, with %s values",
                 rig->label, input.rows, outputs->n_slabs, found.rows, misplaced,
                 found.sum == input.sum ? "the same" : "other");
}

static void check_partition(suite_t *suite, sample_spec_t spec, uint32_t n_partitions)
{
    sample_t input = sample_make(&spec, n_partitions);
    const digest_t expected = digest_of(&input);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++)
        for (int for_join = 0; for_join < 2; for_join++) {
            sample_t outputs = {0};
            if (!rig_partition(rig, &input, n_partitions, for_join, &outputs))
                fail_msg("%s: %s", rig->label, rig->fault.text);
            check_outputs(rig, &outputs, expected, for_join);
            sample_free(&outputs);
        }
    sample_free(&input);
}

static void partition_few_rows(void **state)
{
    static const uint64_t counts[] = {0, 1, 2, 7, 33, 255, 1023, 2049, 4097};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        check_partition(*state, (sample_spec_t){.rows = counts[i]}, 1);
        check_partition(*state, (sample_spec_t){.rows = counts[i]}, 3);
    }
}

static void partition_many_rows(void **state)
{
    suite_t *suite = *state;
    static const uint32_t counts[] = {1, 2, 63, 129, 257, 4000};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        check_partition(suite, (sample_spec_t){.rows = suite->many_rows, .scrambled = i % 2},
                        counts[i]);
}

static void partition_into_more_parts_than_rows(void **state)
{
    check_partition(*state, (sample_spec_t){.rows = 3001}, 100000);
    check_partition(*state, (sample_spec_t){.rows = 5}, 4000);
}

static void partition_every_width(void **state)
{
    suite_t *suite = *state;
    for (uint32_t key = 0; key < 4; key++) {
        sample_spec_t spec = {.rows = 1501, .widths = "1248", .key = key, .scrambled = true};
        check_partition(suite, spec, 63);
        spec.rows = suite->many_rows / 2;
        check_partition(suite, spec, 5);
    }
}

static void partition_keys_alone(void **state)
{
    suite_t *suite = *state;
    check_partition(suite, (sample_spec_t){.rows = suite->many_rows, .widths = "8"}, 7);
    check_partition(suite, (sample_spec_t){.rows = 999, .widths = "1"}, 7);
}

static void partition_many_columns(void **state)
{
    suite_t *suite = *state;
    const char *widths = "8421124888114422812481248124812488888881";
    check_partition(suite,
                    (sample_spec_t){.rows = suite->many_rows / 8, .widths = widths, .key = 17}, 9);
}

static void partition_one_hot_key(void **state)
{
    suite_t *suite = *state;
    check_partition(suite, (sample_spec_t){.rows = suite->many_rows, .hot_percent = 90}, 129);
    check_partition(suite, (sample_spec_t){.rows = suite->many_rows, .hot_percent = 100}, 2);
}

static void partition_extreme_keys(void **state)
{
    for (uint32_t key = 0; key < 4; key++)
        check_partition(
            *state,
            (sample_spec_t){.rows = 301, .widths = "1248", .key = key, .extreme_keys = true}, 257);
}

static void partition_fails_cleanly_without_memory(void **state)
{
    suite_t *suite = *state;
    sample_t input = sample_make(&(sample_spec_t){.rows = suite->many_rows / 2}, 1);
    const digest_t expected = digest_of(&input);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t outputs = {0};
        for (rig->failing_request = 1; !rig_partition(rig, &input, 3, true, &outputs);
             rig->failing_request++) {
            assert_int_equal(rig->fault.status, GDRT_ERR_MEMORY);
            assert_true(rig->requests >= rig->failing_request);
        }
        assert_true(rig->failing_request > 3);
        rig->failing_request = 0;
        check_outputs(rig, &outputs, expected, true);
        sample_free(&outputs);
    }
    sample_free(&input);
}

int run_partition_tests(suite_t *suite)
{
    const struct CMUnitTest partition_tests[] = {
        cmocka_unit_test_prestate(partition_few_rows, suite),
        cmocka_unit_test_prestate(partition_many_rows, suite),
        cmocka_unit_test_prestate(partition_into_more_parts_than_rows, suite),
        cmocka_unit_test_prestate(partition_every_width, suite),
        cmocka_unit_test_prestate(partition_keys_alone, suite),
        cmocka_unit_test_prestate(partition_many_columns, suite),
        cmocka_unit_test_prestate(partition_one_hot_key, suite),
        cmocka_unit_test_prestate(partition_extreme_keys, suite),
        cmocka_unit_test_prestate(partition_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(partition_tests, NULL, NULL);
}
