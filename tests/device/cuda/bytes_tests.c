/* Strings at the sizes where the CUDA kernels start to share them among threads or blocks. */
#include "../reference.h"
#include "device/cuda/gather_kernels.h"
#include "fixture.h"

#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

static uint8_t *make_noise(size_t size)
{
    uint8_t *noise = must_calloc(size, 1);
    for (size_t i = 0; i < size; i++)
        noise[i] = (uint8_t)sample_mix(i);
    return noise;
}

/* One column, which is the key. */
static sample_t make_strings(const cell_t *cells, uint64_t rows)
{
    sample_t sample = {.n_slabs = 1, .n_columns = 1, .types = {{VALUE_BYTES, 0}}, .n_keys = 1};
    sample.slabs = must_calloc(1, sizeof *sample.slabs);
    *sample.slabs = sample_new_slab(&sample, rows);
    for (uint64_t row = 0; row < rows; row++)
        sample_append(&sample, sample.slabs, 0, row, cells[row]);
    return sample;
}

static void check_partition(void **state, const sample_t *input)
{
    rig_t rig = rig_for(state);
    sample_t outputs = {0};
    if (!rig_partition(&rig, input, (partition_spec_t){.n_partitions = 101}, &outputs))
        fail_msg("%s", rig.fault.text);
    assert_same_digest("partition", digest_of(&outputs), digest_of(input));
    assert_int_equal(reference_misplaced_rows(&outputs, 0), 0);
    sample_free(&outputs);
}

/* Its keys are distinct, so each row finds just itself. */
static void check_self_join(void **state, const sample_t *input)
{
    rig_t rig = rig_for(state);
    sample_t output = {0};
    if (!rig_join(&rig, input, input, (join_spec_t){JOIN_FULL}, &output))
        fail_msg("%s", rig.fault.text);
    assert_same_rows("join", &output, input);
    sample_free(&output);
}

static void keys_of_every_length_around_the_long_ones(void **state)
{
    enum { ROWS = 2 * LONG_RUN_BYTES + 21 };
    uint8_t *noise = make_noise(ROWS);
    cell_t cells[ROWS];
    for (uint64_t row = 0; row < ROWS; row++)
        cells[row] = (cell_t){.bytes = noise, .size = (row + LONG_RUN_BYTES + 3) % ROWS};
    sample_t input = make_strings(cells, ROWS);
    check_partition(state, &input);
    check_self_join(state, &input);
    sample_free(&input);
    free(noise);
}

/* Changes the two words from `offset` on, and not the run's hash. */
static void collide(uint8_t *run, uint64_t size, uint64_t offset)
{
    uint64_t was[2], now[2];
    memcpy(was, run + offset, sizeof was);
    if (size > LONG_RUN_BYTES) {
        now[0] = was[1] + sizeof *was * HASH_MULTIPLIER_2;
        now[1] = was[0] - sizeof *was * HASH_MULTIPLIER_2;
    } else {
        uint64_t before = size;
        for (uint64_t at = 0; at < offset; at += sizeof *was)
            before = word_fold(before, load_unaligned(run + at, sizeof *was));
        now[0] = ~was[0];
        now[1] =
            word_fold(word_fold(before, was[0]), was[1]) - word_fold(word_fold(before, now[0]), 0);
    }
    memcpy(run + offset, now, sizeof now);
}

static void check_collisions(void **state, uint64_t size)
{
    const uint64_t rows = size / sizeof(uint64_t) - 1; /* the last 8 bytes stay as they are */
    cell_t *cells = must_calloc(rows, sizeof *cells);
    for (uint64_t row = 0; row < rows; row++) {
        uint8_t *run = make_noise(size);
        if (row > 0)
            collide(run, size, (row - 1) * sizeof(uint64_t));
        cells[row] = (cell_t){.bytes = run, .size = size};
        assert_int_equal(run_word((byte_run_t){run, size}),
                         run_word((byte_run_t){cells[0].bytes, size}));
    }
    sample_t input = make_strings(cells, rows);
    check_self_join(state, &input);
    sample_free(&input);
    for (uint64_t row = 0; row < rows; row++)
        free((void *)cells[row].bytes);
    free(cells);
}

static void keys_that_differ_but_hash_alike(void **state)
{
    check_collisions(state, 43);
    check_collisions(state, LONG_RUN_BYTES + 43);
}

static void strings_that_fill_several_windows(void **state)
{
    const uint64_t window = GATHER_WINDOW_BYTES;
    uint8_t *noise = make_noise(2 * window + 8);
    const cell_t cells[] = {{noise, window, false},
                            {noise + 1, 3, false},
                            {noise + 2, 2 * window + 5, false},
                            {noise, 0, false},
                            {noise + 3, 1, false}};
    sample_t input = make_strings(cells, LENGTH(cells));
    check_partition(state, &input);
    check_self_join(state, &input);

    /* The first tile ends with a window, and the second has no bytes. */
    uint64_t rows[2 * RELATION_TILE_ROWS + 4];
    for (uint64_t i = 0; i < LENGTH(rows); i++)
        rows[i] = i == 0 ? 0 : i < LENGTH(rows) - 4 ? 3 : LENGTH(rows) - i;
    rig_t rig = rig_for(state);
    sample_t expected = sample_take(&input, rows, LENGTH(rows)), output = {0};
    if (!rig_pick(&rig, &input, rows, LENGTH(rows), &output))
        fail_msg("%s", rig.fault.text);
    assert_same_rows("pick", &output, &expected);
    sample_free(&input);
    sample_free(&expected);
    sample_free(&output);
    free(noise);
}

int run_bytes_tests(fixture_t *fixture)
{
    const struct CMUnitTest bytes_tests[] = {
        cmocka_unit_test_prestate(keys_of_every_length_around_the_long_ones, fixture),
        cmocka_unit_test_prestate(keys_that_differ_but_hash_alike, fixture),
        cmocka_unit_test_prestate(strings_that_fill_several_windows, fixture),
    };
    return cmocka_run_group_tests(bytes_tests, NULL, NULL);
}
