#include "check.h"
#include "reference.h"
#include "suite.h"

static void check_outputs(const rig_t *rig, const sample_t *outputs, digest_t expected,
                          partition_spec_t spec)
{
    for (uint32_t i = 0; i < outputs->n_slabs; i++) {
        const slab_t *slab = &outputs->slabs[i];
        assert_true(slab->rows > 0 || !slab->columns);
        assert_true(spec.for_join || slab->bucket_bits == 0);
    }
    assert_same_digest(rig->label,
                       spec.drop_null_keys ? digest_without_null_keys(outputs) : digest_of(outputs),
                       expected);
    assert_int_equal(reference_misplaced_rows(outputs), 0);
}

static void check_partition_of(suite_t *suite, const sample_t *input, partition_spec_t spec)
{
    const digest_t expected =
        spec.drop_null_keys ? digest_without_null_keys(input) : digest_of(input);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t outputs = {0};
        if (!rig_partition(rig, input, spec, &outputs))
            fail_msg("%s: %s", rig->label, rig->fault.text);
        check_outputs(rig, &outputs, expected, spec);
        sample_free(&outputs);
    }
}

static void check_partition(suite_t *suite, sample_spec_t spec, uint32_t n_partitions)
{
    sample_t input = sample_make(&spec, n_partitions);
    check_partition_of(suite, &input, (partition_spec_t){n_partitions, false, false});
    check_partition_of(suite, &input, (partition_spec_t){n_partitions, true, true});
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
    suite_t few = suite_extremes(*state);
    static const char *const keys[] = {"0", "1", "2", "3"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        sample_spec_t spec = {
            .rows = 1501, .types = "i1 i2 i4 i8", .keys = keys[i], .scrambled = true};
        check_partition(*state, spec, 63);
        spec.rows = few.many_rows / 2;
        check_partition(&few, spec, 5);
    }
}

static void partition_by_every_type_of_key(void **state)
{
    for (const char *const *type = sample_every_type; *type; type++) {
        char types[32];
        (void)snprintf(types, sizeof types, "%s? %s %s?", *type, *type, *type);
        check_partition(*state, (sample_spec_t){.rows = 1001, .types = types}, 3);
        check_partition(*state, (sample_spec_t){.rows = 300, .types = types, .keys = "1"}, 70);
    }
}

static void partition_by_several_keys(void **state)
{
    const char *types = "i4 s? f8? b i16 i8";
    check_partition(*state, (sample_spec_t){.rows = 2001, .types = types, .keys = "0 5"}, 5);
    check_partition(*state, (sample_spec_t){.rows = 2001, .types = types, .keys = "3 2 4 1"}, 5);
}

static void partition_many_strings_and_bits(void **state)
{
    suite_t few = suite_extremes(*state);
    sample_spec_t spec = {.rows = few.many_rows / 2 + 1, .types = "s? b? i4? s o3 i8 i16"};
    check_partition(&few, spec, 3);
    spec.keys = "5";
    spec.hot_percent = 90;
    check_partition(&few, spec, 4000);
}

static void partition_keys_that_are_all_null(void **state)
{
    check_partition(*state, (sample_spec_t){.rows = 999, .types = "i8? s", .null_percent = 100}, 4);
}

static void partition_strings_that_are_all_empty(void **state)
{
    const sample_spec_t spec = {.rows = 999, .types = "s s", .key_range = 1, .value_range = 1};
    check_partition(*state, spec, 4);
}

static void partition_keys_alone(void **state)
{
    suite_t *suite = *state;
    check_partition(suite, (sample_spec_t){.rows = suite->many_rows, .types = "i8"}, 7);
    check_partition(suite, (sample_spec_t){.rows = 999, .types = "i1"}, 7);
}

static void partition_many_columns(void **state)
{
    suite_t *suite = *state;
    const char *types =
        "i8 i4 i2 i1 i1 i2 i4 i8 i8 i8 i1 i1 i4 i4 i2 i2 i8 i4 i2 i4 i8 i1 i2 i4 i8 "
        "i1 i2 i4 i8 i1 i2 i4 i8 i8 i8 i8 i8 i8 i1 b";
    check_partition(
        suite, (sample_spec_t){.rows = suite->many_rows / 16, .types = types, .keys = "17"}, 9);
}

static void partition_one_hot_key(void **state)
{
    suite_t *suite = *state;
    check_partition(suite, (sample_spec_t){.rows = suite->many_rows, .hot_percent = 90}, 129);
    check_partition(suite, (sample_spec_t){.rows = suite->many_rows, .hot_percent = 100}, 2);
}

static void partition_extreme_keys(void **state)
{
    static const char *const types[] = {"i1 i8", "i2 i1", "u4 i2", "i8 i4", "f8 i4", "f4 i1"};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        check_partition(*state,
                        (sample_spec_t){.rows = 301, .types = types[i], .extreme_keys = true}, 257);
}

static void check_refusals(suite_t *suite, sample_spec_t sample)
{
    const partition_spec_t spec = {.n_partitions = 3, .for_join = true};
    sample_t input = sample_make(&sample, 1);
    const digest_t expected = digest_of(&input);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t outputs = {0};
        RIG_REFUSE_EACH_REQUEST(rig, rig_partition(rig, &input, spec, &outputs));
        assert_true(rig->requests >= spec.n_partitions);
        check_outputs(rig, &outputs, expected, spec);
        sample_free(&outputs);
    }
    sample_free(&input);
}

static void partition_fails_cleanly_without_memory(void **state)
{
    suite_t *suite = *state;
    check_refusals(suite, (sample_spec_t){.rows = suite->many_rows / 2});
    check_refusals(suite, (sample_spec_t){.rows = 1000, .types = "s? b i8?"});
}

int run_partition_tests(suite_t *suite)
{
    const struct CMUnitTest partition_tests[] = {
        cmocka_unit_test_prestate(partition_few_rows, suite),
        cmocka_unit_test_prestate(partition_many_rows, suite),
        cmocka_unit_test_prestate(partition_into_more_parts_than_rows, suite),
        cmocka_unit_test_prestate(partition_every_width, suite),
        cmocka_unit_test_prestate(partition_by_every_type_of_key, suite),
        cmocka_unit_test_prestate(partition_by_several_keys, suite),
        cmocka_unit_test_prestate(partition_many_strings_and_bits, suite),
        cmocka_unit_test_prestate(partition_keys_that_are_all_null, suite),
        cmocka_unit_test_prestate(partition_strings_that_are_all_empty, suite),
        cmocka_unit_test_prestate(partition_keys_alone, suite),
        cmocka_unit_test_prestate(partition_many_columns, suite),
        cmocka_unit_test_prestate(partition_one_hot_key, suite),
        cmocka_unit_test_prestate(partition_extreme_keys, suite),
        cmocka_unit_test_prestate(partition_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(partition_tests, NULL, NULL);
}
