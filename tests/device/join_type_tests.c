/* Joins of every type, on keys and columns of every type. */
#include "check.h"
#include "suite.h"

static void join_on_every_type_of_key(void **state)
{
    suite_t few = suite_extremes(*state);
    for (const char *const *type = sample_every_type; *type; type++) {
        char types[2][32];
        (void)snprintf(types[0], sizeof types[0], "%s? i4 %s?", *type, *type);
        (void)snprintf(types[1], sizeof types[1], "%s %s?", *type, *type);
        const sample_spec_t left = {.rows = 301, .types = types[0], .key_range = 150, .n_slabs = 4};
        const sample_spec_t right = {.rows = (type - sample_every_type) % 2 ? 140 : 411,
                                     .types = types[1],
                                     .keys = "1",
                                     .key_range = 200};
        assert_true(check_joins(&few, left, right, EVERY_JOIN) > 0);
    }
}

static void join_few_rows_in_every_way(void **state)
{
    suite_t few = suite_extremes(*state);
    static const uint64_t counts[] = {0, 1, 65};
    const size_t n_counts = sizeof counts / sizeof *counts;
    for (size_t i = 0; i < n_counts * n_counts; i++)
        check_joins(&few, (sample_spec_t){.rows = counts[i / n_counts], .types = "s b i8"},
                    (sample_spec_t){.rows = counts[i % n_counts], .types = "s s b?"}, EVERY_JOIN);
}

static void join_on_several_keys(void **state)
{
    suite_t few = suite_extremes(*state);
    static const char *const types[][2] = {
        {"i1 i8 i2 i4", "i4 s i2 i1"},
        {"s? i8 f8? s?", "s i1 f8 s?"},
        {"i16 s b? f4", "f4? b b i16?"},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        const sample_spec_t left = {
            .rows = 1501, .types = types[i][0], .keys = "2 0 3", .n_slabs = 3};
        const sample_spec_t right = {.rows = 900, .types = types[i][1], .keys = "2 3 0"};
        assert_true(check_joins(&few, left, right, EVERY_JOIN) > 0);
    }
}

/* Both zeros are equal, and so are all NaNs, but the output has the left row's own. */
static void join_keeps_the_bits_of_left_keys(void **state)
{
    const sample_spec_t small = {.rows = 20, .types = "f8 i4", .key_range = 2};
    const sample_spec_t large = {.rows = 90, .types = "f8 i4", .key_range = 2};
    assert_true(check_join(*state, small, large) > small.rows * large.rows / 3);
    assert_true(check_join(*state, large, small) > small.rows * large.rows / 3);
}

/* Gives each row the same row_word, through its last key. */
static void make_words_collide(const sample_t *sample)
{
    const slab_t *slab = sample->slabs;
    uint64_t *last = slab->columns[sample->keys[sample->n_keys - 1]].values;
    for (uint64_t row = 0; row < slab->rows; row++)
        last[row] -= row_word(sample->types, slab->columns, sample->keys, sample->n_keys, row);
}

static void join_tells_apart_keys_with_one_hash(void **state)
{
    static const char *const types[] = {"i8 i4 i8", "s i4 i8", "o3 f4 i8"};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        sample_spec_t spec = {.rows = 100, .types = types[i], .keys = "0 1 2", .key_range = 16};
        sample_t left = sample_make(&spec, 1);
        spec.key_range = 9;
        spec.rows = i % 2 ? 40 : 140;
        sample_t right = sample_make(&spec, 2);
        make_words_collide(&left);
        make_words_collide(&right);
        for (join_spec_t join = {JOIN_INNER}; join.type <= JOIN_ANTI; join.type++)
            assert_true(check_join_of(*state, &left, &right, join) > 0);
        sample_free(&left);
        sample_free(&right);
    }
}

static void join_does_not_take_a_null_for_the_key_with_its_word(void **state)
{
    const sample_spec_t spec = {.rows = 50, .types = "i8? i4", .null_percent = 50};
    sample_t side = sample_make(&spec, 1);
    for (uint64_t row = 0; row < spec.rows; row++)
        ((uint64_t *)side.slabs->columns[0].values)[row] = NULL_WORD;
    for (join_spec_t join = {JOIN_INNER}; join.type <= JOIN_ANTI; join.type++)
        assert_true(check_join_of(*state, &side, &side, join) > 0);
    sample_free(&side);
}

static void join_strings_with_a_long_prefix(void **state)
{
    static const unsigned prefixes[] = {3, 7, 15, 22, 29, 700};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        const sample_spec_t spec = {.rows = 601, .types = "s i2", .key_prefix = prefixes[i]};
        assert_true(check_join(*state, spec, spec) > 0);
    }
}

static void join_many_rows_in_every_way(void **state)
{
    suite_t few = suite_extremes(*state);
    const uint64_t rows = few.many_rows / 3;
    const sample_spec_t left = {.rows = rows, .types = "s? b i4?", .n_slabs = 4};
    const sample_spec_t right = {.rows = rows / 2, .types = "s? s? b?", .key_range = 2 * rows};
    assert_true(check_joins(&few, left, right, EVERY_JOIN) > 0);
}

static void join_a_broadcast_side(void **state)
{
    suite_t few = suite_extremes(*state);
    const sample_spec_t small = {.rows = 900, .types = "i4? s?", .key_range = 2000, .n_slabs = 200};
    const sample_spec_t large = {.rows = few.many_rows / 3, .types = "i4? b", .key_range = 1500};
    const unsigned types = JOINS_OF(JOIN_FULL) | JOINS_OF(JOIN_SEMI) | JOINS_OF(JOIN_ANTI);
    assert_true(check_joins(&few, large, small, types) > 0);
    assert_true(check_joins(&few, small, large, types) > 0);
}

static void join_bucketed_strings(void **state)
{
    suite_t few = suite_extremes(*state);
    sample_spec_t left = {.rows = few.many_rows / 8,
                          .types = "i2? s? i8",
                          .keys = "0 1",
                          .n_slabs = 4,
                          .n_partitions = 3,
                          .bucket_bits = "35"};
    sample_spec_t right = left;
    right.bucket_bits = "4";
    assert_true(check_joins(&few, left, right, JOINS_OF(JOIN_FULL) | JOINS_OF(JOIN_ANTI)) > 0);
}

/* A join that visited every pair of equal keys would not finish these two. */
static void join_filters_by_a_key_that_is_hot_on_both_sides(void **state)
{
    suite_t few = suite_extremes(*state);
    const unsigned types = JOINS_OF(JOIN_SEMI) | JOINS_OF(JOIN_ANTI);
    const sample_spec_t small = {
        .rows = few.many_rows / 3, .types = "s", .hot_percent = 90, .hot_offset = 5};
    const sample_spec_t large = {
        .rows = few.many_rows / 2, .types = "s", .hot_percent = 90, .hot_offset = 5};
    assert_true(check_joins(&few, small, large, types) > 0);
    assert_true(check_joins(&few, large, small, types) > 0);
}

static void join_keys_that_are_mostly_null(void **state)
{
    suite_t few = suite_extremes(*state);
    sample_spec_t spec = {.rows = few.many_rows / 2, .types = "i8? i1", .null_percent = 90};
    assert_true(check_joins(&few, spec, spec, JOINS_OF(JOIN_INNER) | JOINS_OF(JOIN_FULL)) > 0);
    spec = (sample_spec_t){.rows = 300, .types = "s? i1", .null_percent = 100};
    assert_int_equal(check_joins(&few, spec, spec, EVERY_JOIN), 0);
}

static void join_adds_no_needless_bitmaps(void **state)
{
    suite_t *suite = *state;
    sample_t left = sample_make(&(sample_spec_t){.rows = 100, .types = "i8 s"}, 1);
    sample_t right = sample_make(&(sample_spec_t){.rows = 30, .types = "i8 i4"}, 2);
    for (join_spec_t spec = {JOIN_INNER}; spec.type <= JOIN_LEFT; spec.type++) {
        sample_t output = {0};
        assert_true(rig_join(suite->rigs, &left, &right, spec, &output));
        for (uint32_t column = 0; column < output.n_columns; column++)
            assert_int_equal(output.slabs->columns[column].validity != NULL,
                             spec.type == JOIN_LEFT && column == 2);
        sample_free(&output);
    }
    sample_free(&left);
    sample_free(&right);
}

static void join_strings_that_were_partitioned(void **state)
{
    suite_t few = suite_extremes(*state);
    const sample_spec_t left = {.rows = few.many_rows / 4, .types = "s? i4?"};
    const sample_spec_t right = {.rows = few.many_rows / 5, .types = "b s?", .keys = "1"};
    check_partitioned_join(&few, left, right, JOIN_LEFT, 2);
    check_partitioned_join(&few, left, right, JOIN_SEMI, 3);
}

static void join_of_any_type_fails_cleanly_without_memory(void **state)
{
    const sample_spec_t spec = {.rows = 500, .types = "s? s b?", .n_slabs = 2};
    for (join_type_t type = JOIN_INNER; type <= JOIN_ANTI; type++)
        check_join_refusals(*state, spec, type);
}

int run_join_type_tests(suite_t *suite)
{
    const struct CMUnitTest join_type_tests[] = {
        cmocka_unit_test_prestate(join_on_every_type_of_key, suite),
        cmocka_unit_test_prestate(join_few_rows_in_every_way, suite),
        cmocka_unit_test_prestate(join_on_several_keys, suite),
        cmocka_unit_test_prestate(join_keeps_the_bits_of_left_keys, suite),
        cmocka_unit_test_prestate(join_tells_apart_keys_with_one_hash, suite),
        cmocka_unit_test_prestate(join_does_not_take_a_null_for_the_key_with_its_word, suite),
        cmocka_unit_test_prestate(join_strings_with_a_long_prefix, suite),
        cmocka_unit_test_prestate(join_many_rows_in_every_way, suite),
        cmocka_unit_test_prestate(join_a_broadcast_side, suite),
        cmocka_unit_test_prestate(join_bucketed_strings, suite),
        cmocka_unit_test_prestate(join_filters_by_a_key_that_is_hot_on_both_sides, suite),
        cmocka_unit_test_prestate(join_keys_that_are_mostly_null, suite),
        cmocka_unit_test_prestate(join_adds_no_needless_bitmaps, suite),
        cmocka_unit_test_prestate(join_strings_that_were_partitioned, suite),
        cmocka_unit_test_prestate(join_of_any_type_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(join_type_tests, NULL, NULL);
}
