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
    assert_int_equal(reference_misplaced_rows(outputs, spec.salt), 0);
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
    check_partition_of(suite, &input, (partition_spec_t){.n_partitions = n_partitions});
    check_partition_of(
        suite, &input,
        (partition_spec_t){.n_partitions = n_partitions, .for_join = true, .drop_null_keys = true});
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

static void partition_by_a_salted_hash(void **state)
{
    static const char *const types[] = {"i8 i4", "s? i8"};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        sample_t input = sample_make(&(sample_spec_t){.rows = 4001, .types = types[i]}, 1);
        check_partition_of(*state, &input, (partition_spec_t){.n_partitions = 7, .salt = 1});
        check_partition_of(*state, &input,
                           (partition_spec_t){.n_partitions = 1500, .salt = UINT32_MAX});
        sample_free(&input);
    }
}

static void each_salt_spreads_what_the_ones_before_kept_together(void **state)
{
    enum { WAYS = 4 };
    suite_t *suite = *state;
    sample_t rows =
        sample_make(&(sample_spec_t){.rows = 1 << 16, .types = "i8", .key_range = 1 << 24}, 1);
    for (uint32_t salt = 0; salt < 4; salt++) {
        sample_t parts = {0};
        const partition_spec_t spec = {.n_partitions = WAYS, .salt = salt};
        assert_true(rig_partition(suite->rigs, &rows, spec, &parts));
        const uint64_t share = sample_rows(&rows) / WAYS;
        for (uint32_t i = 0; i < WAYS; i++)
            assert_in_range(parts.slabs[i].rows, share * 2 / 3, share * 4 / 3);
        sample_t first = parts;
        first.n_slabs = 1;
        sample_free(&rows);
        rows = sample_take(&first, NULL, sample_rows(&first));
        sample_free(&parts);
    }
    sample_free(&rows);
}

static uint32_t bucket_bits_of(rig_t *rig, uint64_t rows, uint64_t source_rows)
{
    const partition_spec_t spec = {.n_partitions = 2, .for_join = true, .source_rows = source_rows};
    sample_t input = sample_make(&(sample_spec_t){.rows = rows}, 1), outputs = {0};
    assert_true(rig_partition(rig, &input, spec, &outputs));
    check_outputs(rig, &outputs, digest_of(&input), spec);
    const uint32_t bits = outputs.slabs[0].bucket_bits;
    sample_free(&outputs);
    sample_free(&input);
    return bits;
}

static void steps_of_a_source_get_the_buckets_of_the_whole(void **state)
{
    suite_t *suite = *state;
    const uint32_t bits = bucket_bits_of(suite->rigs, suite->many_rows, 0);
    assert_true(bits > 0 || suite->rigs->device->gpu);
    assert_int_equal(bucket_bits_of(suite->rigs, 100, 0), 0);
    assert_int_equal(bucket_bits_of(suite->rigs, 100, suite->many_rows), bits);
    assert_int_equal(bucket_bits_of(suite->rigs, suite->many_rows / 3, suite->many_rows), bits);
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
        cmocka_unit_test_prestate(partition_by_a_salted_hash, suite),
        cmocka_unit_test_prestate(each_salt_spreads_what_the_ones_before_kept_together, suite),
        cmocka_unit_test_prestate(steps_of_a_source_get_the_buckets_of_the_whole, suite),
        cmocka_unit_test_prestate(partition_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(partition_tests, NULL, NULL);
}
