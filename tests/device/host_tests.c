/* What only the host back end promises, and inputs that reach the corners of its join. */
#include "check.h"
#include "device/host/hash_table.h"
#include "reference.h"
#include "suite.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>

enum { BEYOND_ONE_TABLE = HASH_TABLE_MAX_ROWS + 5000 };

#define INNER ((join_spec_t){JOIN_INNER})

static void host_joins_a_much_larger_side_in_slices(void **state)
{
    const suite_t *all = *state;
    suite_t one = {.rigs = {all->rigs[all->n_rigs - 1]}, .n_rigs = 1};
    const sample_spec_t small = {.rows = BEYOND_ONE_TABLE, .types = "i4 i1", .key_range = 3000000};
    const sample_spec_t large = {.rows = 4300000, .types = "i4 i1", .n_slabs = 2};
    assert_true(check_joins(&one, small, large, JOINS_OF(JOIN_INNER) | JOINS_OF(JOIN_SEMI)) > 0);
}

static void host_joins_large_buckets_among_small_ones(void **state)
{
    /* The hot keys differ, but share a bucket at every level. */
    const uint32_t n_ranges = 16;
    uint64_t other = 2;
    while (hash_range(hash_key(other), 4) != hash_range(hash_key(1), 4) ||
           simd_hash_one(other, SIMD_INDEX_MULTIPLIER, n_ranges) !=
               simd_hash_one(1, SIMD_INDEX_MULTIPLIER, n_ranges))
        other++;
    const sample_spec_t left = {.rows = BEYOND_ONE_TABLE + 100000,
                                .key_range = 100000,
                                .hot_rows = BEYOND_ONE_TABLE,
                                .n_slabs = 2,
                                .bucket_bits = "2"};
    sample_spec_t right = left;
    right.hot_offset = other - 1;
    assert_true(check_join(*state, left, right) > 0);
}

static void host_joins_rows_whose_references_need_64_bits(void **state)
{
    enum { N_SLABS = 10000 };
    sample_t left = sample_make(&(sample_spec_t){.rows = BEYOND_ONE_TABLE}, 1);
    sample_t right = sample_make(&(sample_spec_t){.rows = BEYOND_ONE_TABLE}, 2);
    sample_t padded = left;
    padded.n_slabs = N_SLABS;
    padded.slabs = must_calloc(N_SLABS, sizeof *padded.slabs);
    padded.slabs[N_SLABS - 1] = left.slabs[0];
    assert_true(check_join_of(*state, &padded, &right, INNER) > 0);
    right.slabs[0].rows /= 10;
    assert_true(check_join_of(*state, &right, &padded, INNER) > 0);
    free(padded.slabs);
    sample_free(&left);
    sample_free(&right);
}

static void host_fails_cleanly_while_splitting_buckets(void **state)
{
    const suite_t *all = *state;
    suite_t one = {.rigs = {all->rigs[all->n_rigs - 1]}, .n_rigs = 1};
    check_join_refusals(&one, (sample_spec_t){.rows = BEYOND_ONE_TABLE, .key_range = 2000000},
                        JOIN_INNER);
}

static void host_indexes_keys_of_any_type(void **state)
{
    const suite_t *all = *state;
    suite_t one = {.rigs = {all->rigs[all->n_rigs - 1]}, .n_rigs = 1};
    sample_spec_t spec = {.rows = BEYOND_ONE_TABLE, .types = "s? b", .n_slabs = 2};
    assert_true(check_joins(&one, spec, spec, JOINS_OF(JOIN_FULL) | JOINS_OF(JOIN_SEMI)) > 0);
    const sample_spec_t floats = {.rows = BEYOND_ONE_TABLE, .types = "f4 b"};
    spec = (sample_spec_t){.rows = BEYOND_ONE_TABLE, .types = "f4?"};
    assert_true(check_joins(&one, floats, spec, JOINS_OF(JOIN_RIGHT)) > 0);
    spec.null_percent = 100;
    assert_int_equal(check_joins(&one, floats, spec, JOINS_OF(JOIN_ANTI)), floats.rows);
}

static void host_thins_out_keys_that_outgrow_a_table_on_both_sides(void **state)
{
    suite_t few = suite_extremes(*state);
    const sample_spec_t spec = {.rows = BEYOND_ONE_TABLE + 100000,
                                .types = "i2 i4",
                                .keys = "0 1",
                                .hot_rows = BEYOND_ONE_TABLE};
    assert_true(check_joins(&few, spec, spec, JOINS_OF(JOIN_ANTI)) > 0);
    const sample_spec_t bits = {.rows = 2 * BEYOND_ONE_TABLE + 9000, .types = "b"};
    assert_int_equal(check_joins(&few, bits, bits, JOINS_OF(JOIN_SEMI)), bits.rows);
}

static void host_row_order_is_always_the_same(void **state)
{
    suite_t *suite = *state;
    sample_t left = sample_make(&(sample_spec_t){.rows = BEYOND_ONE_TABLE, .types = "i8? i4"}, 1);
    sample_t right = sample_make(&(sample_spec_t){.rows = BEYOND_ONE_TABLE}, 2);
    sample_t results[SUITE_MAX_RIGS][2] = {0};
    for (unsigned i = 0; i < suite->n_rigs; i++) {
        rig_t *rig = &suite->rigs[i];
        assert_true(rig_partition(
            rig, &left, (partition_spec_t){.n_partitions = 3, .for_join = true}, &results[i][0]));
        assert_true(rig_join(rig, &left, &right, (join_spec_t){JOIN_FULL}, &results[i][1]));
    }
    for (unsigned i = suite->n_rigs; i-- > 0;)
        for (unsigned op = 0; op < 2; op++) {
            assert_same_rows(suite->rigs[i].label, &results[i][op], &results[0][op]);
            sample_free(&results[i][op]);
        }
    sample_free(&left);
    sample_free(&right);
}

static void host_join_scratch_follows_the_output(void **state)
{
    rig_t *single_thread = ((suite_t *)*state)->rigs;
    const sample_spec_t spec = {.rows = 1000000, .n_slabs = 2, .bucket_bits = "5"};
    sample_t left = sample_make(&spec, 1);
    sample_t right = sample_make(&spec, 2);
    sample_t output = {0};
    assert_true(rig_join(single_thread, &left, &right, INNER, &output));
    assert_in_range(single_thread->peak_scratch, 1, 10 * sample_rows(&output) + (2 << 20));
    sample_free(&output);
    sample_free(&left);
    sample_free(&right);
}

static bool thread_blocks(const char *thread, int signal)
{
    static const char label[] = "SigBlk:";
    char text[512];
    (void)snprintf(text, sizeof text, "/proc/self/task/%s/status", thread);
    FILE *status = fopen(text, "r");
    uint64_t blocked = 0;
    while (status && fgets(text, sizeof text, status))
        if (strncmp(text, label, strlen(label)) == 0)
            blocked = strtoull(text + strlen(label), NULL, 16);
    if (status)
        (void)fclose(status);
    return blocked >> (signal - 1) & 1;
}

static unsigned count_threads_that_block(int signal)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        abort();
    unsigned count = 0;
    for (const struct dirent *entry = readdir(threads); entry; entry = readdir(threads))
        count += entry->d_name[0] != '.' && thread_blocks(entry->d_name, signal);
    closedir(threads);
    return count;
}

static void partition_rows(rig_t *rig, uint64_t rows)
{
    sample_t input = sample_make(&(sample_spec_t){.rows = rows}, 1);
    sample_t outputs = {0};
    assert_true(rig_partition(rig, &input, (partition_spec_t){.n_partitions = 2, .for_join = true},
                              &outputs));
    sample_free(&outputs);
    sample_free(&input);
}

static void host_threads_start_when_needed_and_take_no_signals(void **state)
{
    (void)state;
    const unsigned before = count_threads_that_block(SIGTERM);
    rig_t rig = {0};
    rig.device = host_device_open(4, HOST_SIMD_AVX512, &rig.fault);
    assert_non_null(rig.device);
    partition_rows(&rig, 10000);
    assert_int_equal(count_threads_that_block(SIGTERM), before);
    partition_rows(&rig, 300000);
    assert_int_equal(count_threads_that_block(SIGTERM), before + 3);
    rig.device->close(rig.device);
}

int run_host_tests(suite_t *suite)
{
    const struct CMUnitTest host_tests[] = {
        cmocka_unit_test_prestate(host_joins_a_much_larger_side_in_slices, suite),
        cmocka_unit_test_prestate(host_joins_large_buckets_among_small_ones, suite),
        cmocka_unit_test_prestate(host_joins_rows_whose_references_need_64_bits, suite),
        cmocka_unit_test_prestate(host_fails_cleanly_while_splitting_buckets, suite),
        cmocka_unit_test_prestate(host_indexes_keys_of_any_type, suite),
        cmocka_unit_test_prestate(host_thins_out_keys_that_outgrow_a_table_on_both_sides, suite),
        cmocka_unit_test_prestate(host_row_order_is_always_the_same, suite),
        cmocka_unit_test_prestate(host_join_scratch_follows_the_output, suite),
        cmocka_unit_test(host_threads_start_when_needed_and_take_no_signals),
    };
    return cmocka_run_group_tests(host_tests, NULL, NULL);
}
