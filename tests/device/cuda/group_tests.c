/* The CUDA group-by's estimate, hash table and cache of totals. */
#include "../group_checks.h"
#include "../reference.h"
#include "base/memory.h"
#include "device/cuda/fold_kernels.h"
#include "device/cuda/group_kernels.h"
#include "device/cuda/row_numbers.h"
#include "fixture.h"

/* Against the reference. Gives the most scratch memory that was in use. */
static size_t check(void **state, const sample_t *input, const char *folds)
{
    suite_t suite = {.rigs = {rig_for(state)}, .n_rigs = 1};
    assert_true(check_group_of(&suite, input, folds, 0));
    return suite.rigs->peak_scratch;
}

static sample_t group(void **state, const sample_t *input, const char *text)
{
    rig_t rig = rig_for(state);
    const folds_t folds = folds_parse(input, text);
    sample_t output = {0};
    if (!rig_group(&rig, input, (group_spec_t){folds.items, folds.count, 0}, &output))
        fail_msg("%s", rig.fault.text);
    return output;
}

static uint64_t *words_of(const sample_t *sample, uint32_t column)
{
    return sample->slabs[0].columns[column].values;
}

static void few_groups_get_a_small_table(void **state)
{
    sample_spec_t spec = {.rows = GROUP_ESTIMATE_FROM_ROWS, .key_range = 1500, .n_slabs = 3};
    static const char *const types[] = {"i8? i4", "s? i4"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        spec.types = types[i];
        sample_t input = sample_make(&spec, 1);
        assert_in_range(check(state, &input, "sum1"), 0, 6 * spec.rows);
        sample_free(&input);
    }
}

/* No key's hash has a zero where the sketch looks for a run of them. */
static void table_is_replaced_if_the_estimate_was_low(void **state)
{
    static const char *const keys[] = {"1", "0 1"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const sample_spec_t spec = {
            .rows = GROUP_ESTIMATE_FROM_ROWS, .types = "i8 i8", .keys = keys[i]};
        sample_t input = sample_make(&spec, 1);
        for (uint64_t row = 0, key = 0; row < spec.rows; row++) {
            do
                key = (key + 1) % 20000;
            while (!(group_hash(key) << GROUP_SKETCH_BITS >> 63));
            words_of(&input, 0)[row] = 0;
            words_of(&input, 1)[row] = key;
        }
        assert_true(check(state, &input, "rows") > 16 * spec.rows);
        sample_free(&input);
    }
}

static void key_that_looks_vacant_is_not_null(void **state)
{
    sample_t input = sample_make(&(sample_spec_t){.rows = 501, .types = "i8? i4"}, 1);
    for (uint64_t row = 0; row < 501; row += 3)
        words_of(&input, 0)[row] = UINT64_MAX;
    check(state, &input, "rows sum1");
    sample_free(&input);
}

static void totals_fit_the_cache_or_compete_for_it(void **state)
{
    static const uint64_t counts[] = {FOLD_CACHED_GROUPS, FOLD_CACHED_GROUPS + 1};
    const sample_spec_t spec = {.rows = 4501, .types = "i8 i8? f8? s?", .value_range = 1000000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        sample_t input = sample_make(&spec, 1);
        /* After one row of each, the first and the last group are hot, and may share an entry. */
        for (uint64_t row = 0; row < spec.rows; row++)
            words_of(&input, 0)[row] =
                row < counts[i] || row % 3 == 0 ? row % counts[i] : row % 2 * (counts[i] - 1);
        check(state, &input, "count1 total1 max1 sum2 min3");
        sample_free(&input);
    }
}

static void groups_come_in_the_order_of_their_first_rows(void **state)
{
    enum { ROWS = 2 * 32 * GROUP_MARKS_PER_TILE + 1 };
    static const char *const keys[] = {"0", "0 1"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        sample_t input = sample_make(&(sample_spec_t){.rows = ROWS, .keys = keys[i]}, 1);
        for (uint64_t row = 0; row < ROWS; row++) {
            words_of(&input, 0)[row] = row % 2 ? sample_mix(row) % (row / 2 + 1) : row / 2;
            words_of(&input, 1)[row] = 7;
        }
        sample_t output = group(state, &input, "");
        assert_int_equal(sample_rows(&output), ROWS / 2 + 1);
        for (uint64_t row = 0; row <= ROWS / 2; row++)
            assert_int_equal(words_of(&output, 0)[row], row);
        sample_free(&output);
        sample_free(&input);
    }
}

static void extremes_keep_the_bits_of_a_float(void **state)
{
    const uint64_t minus = UINT64_C(1) << 63, infinity = UINT64_C(0x7ff) << 52;
    const uint64_t in_order[] = {minus | infinity, minus | 1,    minus,      0,
                                 infinity,         infinity | 1, UINT64_MAX, minus | infinity | 1};
    const uint64_t n_pairs = COUNT_OF(in_order) - 1;
    sample_t input = sample_make(&(sample_spec_t){.rows = 2 * n_pairs, .types = "i8 f8"}, 1);
    for (uint64_t row = 0; row < 2 * n_pairs; row++) {
        words_of(&input, 0)[row] = row / 2;
        words_of(&input, 1)[row] = in_order[(row + 1) / 2];
    }
    sample_t output = group(state, &input, "min1 max1");
    for (uint64_t pair = 0; pair < n_pairs; pair++) {
        assert_int_equal(words_of(&output, 1)[pair], in_order[pair]);
        assert_int_equal(words_of(&output, 2)[pair], in_order[pair + 1]);
    }
    sample_free(&output);
    sample_free(&input);
}

static void too_many_rows_to_number_are_refused(void **state)
{
    fixture_t *f = *state;
    const slab_t slabs[] = {{.rows = MAX_NUMBERED_ROWS}, {.rows = 1}};
    const relation_t input = {slabs, 2, 1, &(value_type_t){VALUE_BIT, 0}, 1, &(uint32_t){0}};
    const kernels_t *kernels = f->device->kernels;
    const kernel_env_t env = {0};
    assert_false(kernels->group(f->device, &env, &input, &(group_spec_t){0}, &f->fault));
    assert_non_null(strstr(f->fault.text, "group at most 4000000000 rows"));
    assert_false(kernels->sort(f->device, &env, &input, &(key_order_t){0}, &f->fault));
    assert_non_null(strstr(f->fault.text, "sort at most 4000000000 rows"));
}

int run_cuda_group_tests(fixture_t *f)
{
    const struct CMUnitTest group_tests[] = {
        cmocka_unit_test_prestate(few_groups_get_a_small_table, f),
        cmocka_unit_test_prestate(table_is_replaced_if_the_estimate_was_low, f),
        cmocka_unit_test_prestate(key_that_looks_vacant_is_not_null, f),
        cmocka_unit_test_prestate(totals_fit_the_cache_or_compete_for_it, f),
        cmocka_unit_test_prestate(groups_come_in_the_order_of_their_first_rows, f),
        cmocka_unit_test_prestate(extremes_keep_the_bits_of_a_float, f),
        cmocka_unit_test_prestate(too_many_rows_to_number_are_refused, f),
    };
    return cmocka_run_group_tests(group_tests, NULL, NULL);
}
