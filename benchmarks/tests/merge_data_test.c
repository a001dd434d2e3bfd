/* The merge's generator against its definition, and its digest against a plain join. */
#include "harness/random.h"
#include "merge/data.h"

#include "base/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { ROWS = 1000, MAX_CHUNKS = 7, MAX_ROWS = ROWS * MAX_CHUNKS };

typedef struct table {
    uint64_t n_rows;
    uint64_t keys[MAX_ROWS], payloads[MAX_ROWS];
} table_t;

typedef struct joined {
    uint64_t n_rows;
    uint64_t keys[MAX_ROWS], build_payloads[MAX_ROWS], other_payloads[MAX_ROWS];
} joined_t;

static table_t build, other;
static joined_t joined;

static merge_shape_t shape_of(uint64_t build_chunks, uint64_t other_chunks, double fraction)
{
    return (merge_shape_t){ROWS,     build_chunks, other_chunks,
                           fraction, .seed = 1,    .redistribute = true};
}

/* Steps that do not divide a chunk, so that every test also shows that they change nothing. */
static void fill_in_steps(const merge_shape_t *shape, void (*fill)(const void *, rows_t),
                          uint64_t chunk, table_t *table)
{
    enum { STEP = 333 };
    for (uint64_t first = 0; first < ROWS; first += STEP) {
        const uint64_t at = chunk * ROWS + first;
        fill(shape, (rows_t){chunk, first, min_u64(STEP, ROWS - first), table->keys + at,
                             table->payloads + at});
    }
}

static void generate(const merge_shape_t *shape)
{
    build.n_rows = shape->build_chunks * ROWS;
    other.n_rows = shape->other_chunks * ROWS;
    for (uint64_t i = 0; i < shape->build_chunks; i++)
        fill_in_steps(shape, merge_fill_build, i, &build);
    for (uint64_t j = 0; j < shape->other_chunks; j++)
        fill_in_steps(shape, merge_fill_other, j, &other);
}

static void join_by_nested_loops(void)
{
    joined.n_rows = 0;
    for (uint64_t i = 0; i < build.n_rows; i++) {
        for (uint64_t j = 0; j < other.n_rows; j++) {
            if (build.keys[i] != other.keys[j])
                continue;
            assert_true(joined.n_rows < MAX_ROWS);
            joined.keys[joined.n_rows] = build.keys[i];
            joined.build_payloads[joined.n_rows] = build.payloads[i];
            joined.other_payloads[joined.n_rows++] = other.payloads[j];
        }
    }
}

static digest_t digest_of_joined(void)
{
    return digest_of_rows(joined.n_rows, joined.keys, joined.build_payloads, joined.other_payloads);
}

/* How many of `n` values lie in a range. None of them may come twice. */
static uint64_t count_distinct(const uint64_t *values, uint64_t n, uint64_t start, uint64_t length)
{
    bool seen[MAX_ROWS] = {0};
    uint64_t count = 0;
    for (uint64_t i = 0; i < n; i++) {
        if (values[i] < start || values[i] >= start + length)
            continue;
        assert_false(seen[values[i] - start]);
        seen[values[i] - start] = true;
        count++;
    }
    return count;
}

/* In random order, about half of the neighbours rise; the deviation is 9 for 1000 values. */
static void assert_unordered(const uint64_t chunk[ROWS])
{
    uint64_t rises = 0;
    for (uint64_t i = 1; i < ROWS; i++)
        rises += chunk[i] > chunk[i - 1];
    assert_in_range(rises, ROWS / 2 - 50, ROWS / 2 + 50);
}

static void permutations_hit_every_value_once(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {1, 2, 3, 4, 5, 63, 64, 65, 4096, 4097};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (uint64_t j = 0; j < sizes[i]; j++)
            build.keys[j] = random_permute(random_at(7, i), sizes[i], j);
        assert_int_equal(count_distinct(build.keys, sizes[i], 0, sizes[i]), sizes[i]);
    }
}

static void build_chunks_hold_their_own_keys_until_redistributed(void **state)
{
    (void)state;
    merge_shape_t shape = shape_of(4, 4, 0.3);
    shape.redistribute = false;
    generate(&shape);
    for (uint64_t i = 0; i < 4; i++) {
        assert_int_equal(count_distinct(build.keys + i * ROWS, ROWS, i * ROWS, ROWS), ROWS);
        assert_int_equal(count_distinct(build.payloads + i * ROWS, ROWS, 0, ROWS), ROWS);
        assert_unordered(build.payloads + i * ROWS);
    }
}

static void redistribution_spreads_whole_rows_evenly(void **state)
{
    (void)state;
    static table_t ordered;
    merge_shape_t shape = shape_of(4, 4, 0.3);
    shape.redistribute = false;
    generate(&shape);
    ordered = build;
    shape.redistribute = true;
    generate(&shape);
    assert_int_equal(count_distinct(build.keys, 4 * ROWS, 0, 4 * ROWS), 4 * ROWS);
    for (uint64_t row = 0; row < 4 * ROWS; row++)
        assert_int_equal(build.payloads[row], ordered.payloads[build.keys[row]]);
    for (uint64_t to = 0; to < 4; to++) {
        assert_unordered(build.keys + to * ROWS);
        for (uint64_t from = 0; from < 4; from++)
            assert_in_range(count_distinct(build.keys + to * ROWS, ROWS, from * ROWS, ROWS),
                            ROWS / 4 - 60, ROWS / 4 + 60);
    }
}

static void other_chunks_draw_from_every_build_chunk(void **state)
{
    (void)state;
    const uint64_t n = 7, s = 142, u = 42, rest = ROWS - n * u;
    const merge_shape_t shape = shape_of(n, n, 0.3);
    generate(&shape);
    for (uint64_t j = 0; j < n; j++) {
        const uint64_t *keys = other.keys + j * ROWS;
        for (uint64_t i = 0; i < n; i++) {
            assert_int_equal(count_distinct(keys, ROWS, i * ROWS + j * s, s), u);
            assert_in_range(count_distinct(keys, ROWS, i * ROWS + j * s, s / 2), 8, u - 8);
        }
        assert_int_equal(count_distinct(keys, ROWS, (n + j) * ROWS, rest), rest);
        assert_int_equal(count_distinct(other.payloads + j * ROWS, ROWS, 0, ROWS), ROWS);
        assert_unordered(keys);
        assert_unordered(other.payloads + j * ROWS);
    }
}

static void the_seed_decides_the_data(void **state)
{
    (void)state;
    merge_shape_t shape = shape_of(2, 2, 0.3);
    const uint64_t first = merge_expected_digest(&shape, 0).checksum;
    assert_int_equal(merge_expected_digest(&shape, 0).checksum, first);
    shape.seed++;
    assert_int_not_equal(merge_expected_digest(&shape, 0).checksum, first);
}

static void scrambled_keys_use_all_64_bits(void **state)
{
    (void)state;
    merge_shape_t shape = shape_of(1, 1, 0.3);
    shape.scramble_keys = true;
    generate(&shape);
    for (int bit = 0; bit < 64; bit++) {
        uint64_t ones = 0;
        for (uint64_t row = 0; row < ROWS; row++)
            ones += build.keys[row] >> bit & 1;
        assert_in_range(ones, ROWS / 2 - 80, ROWS / 2 + 80);
    }
}

static void the_formula_gives_the_known_row_counts(void **state)
{
    (void)state;
    static const uint64_t known[][3] = {{1000000, 1, 300000},
                                        {1000000, 3, 899991},
                                        {1000000, 7, 2099993},
                                        {10000000, 2, 6000000},
                                        {50000000, 64, 960000000}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        merge_shape_t shape = shape_of(known[i][1], known[i][1], 0.3);
        shape.chunk_rows = known[i][0];
        assert_int_equal(merge_result_rows(&shape), known[i][2]);
        assert_int_equal(merge_input_bytes(&shape), 32 * known[i][0] * known[i][1]);
    }
}

static void assert_join_is_as_expected(const merge_shape_t *shape)
{
    generate(shape);
    join_by_nested_loops();
    digest_t expected = {0};
    for (uint64_t j = 0; j < shape->other_chunks; j++)
        expected = digest_sum(expected, merge_expected_digest(shape, j));
    assert_int_equal(joined.n_rows, merge_result_rows(shape));
    assert_int_equal(joined.n_rows, expected.rows);
    assert_int_equal(digest_of_joined().checksum, expected.checksum);
}

static void the_expected_digest_is_that_of_a_plain_join(void **state)
{
    (void)state;
    static const uint64_t chunks[][2] = {{1, 1}, {3, 3}, {2, 5}, {4, 3}, {7, 2}};
    static const double fractions[] = {0, 1e-9, 0.3, 1};
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        for (size_t j = 0; j < COUNT_OF(fractions); j++) {
            merge_shape_t shape = shape_of(chunks[i][0], chunks[i][1], fractions[j]);
            shape.scramble_keys = (i + j) % 2;
            assert_join_is_as_expected(&shape);
        }
    }
}

static void swap(uint64_t *a, uint64_t *b)
{
    const uint64_t kept = *a;
    *a = *b;
    *b = kept;
}

static void the_checksum_sees_wrong_rows_but_not_their_order(void **state)
{
    (void)state;
    const merge_shape_t shape = shape_of(2, 2, 0.3);
    generate(&shape);
    join_by_nested_loops();
    const uint64_t right = digest_of_joined().checksum;
    uint64_t *const columns[] = {joined.keys, joined.build_payloads, joined.other_payloads};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        columns[i][5] ^= 1;
        assert_int_not_equal(digest_of_joined().checksum, right);
        columns[i][5] ^= 1;
    }
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        swap(&columns[i][0], &columns[i][1]);
        const bool whole_rows_are_swapped = i + 1 == COUNT_OF(columns);
        assert_int_equal(digest_of_joined().checksum == right, whole_rows_are_swapped);
    }
    swap(&joined.build_payloads[0], &joined.other_payloads[0]);
    assert_int_not_equal(digest_of_joined().checksum, right);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(permutations_hit_every_value_once),
        cmocka_unit_test(build_chunks_hold_their_own_keys_until_redistributed),
        cmocka_unit_test(redistribution_spreads_whole_rows_evenly),
        cmocka_unit_test(other_chunks_draw_from_every_build_chunk),
        cmocka_unit_test(the_seed_decides_the_data),
        cmocka_unit_test(scrambled_keys_use_all_64_bits),
        cmocka_unit_test(the_formula_gives_the_known_row_counts),
        cmocka_unit_test(the_expected_digest_is_that_of_a_plain_join),
        cmocka_unit_test(the_checksum_sees_wrong_rows_but_not_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
