/* What the CUDA operators promise beyond kernels.h, and the edges of their tiles and passes. */
#include "../reference.h"
#include "device/cuda/gpu.h"
#include "device/cuda/join_kernels.h"
#include "device/cuda/partition_kernels.h"
#include "fixture.h"

#include <string.h>

/* Overwrites the last column, which is of 8 bytes. */
static sample_t make_numbered(const sample_spec_t *spec, uint64_t seed)
{
    sample_t sample = sample_make(spec, seed);
    uint64_t number = 0;
    for (slab_t *slab = sample.slabs; slab < sample.slabs + sample.n_slabs; slab++)
        for (uint64_t row = 0; row < slab->rows; row++)
            ((uint64_t *)slab->columns[sample.n_columns - 1].values)[row] = number++;
    return sample;
}

static void check_stable_partition(void **state, sample_spec_t spec, uint32_t n_partitions)
{
    rig_t rig = rig_for(state);
    sample_t input = make_numbered(&spec, n_partitions);
    sample_t outputs = {0};
    const partition_spec_t how = {.n_partitions = n_partitions, .drop_null_keys = true};
    if (!rig_partition(&rig, &input, how, &outputs))
        fail_msg("%s", rig.fault.text);
    assert_same_digest("partition", digest_of(&outputs), digest_without_null_keys(&input));
    assert_int_equal(reference_misplaced_rows(&outputs, 0), 0);

    const uint32_t numbers = input.n_columns - 1;
    for (const slab_t *slab = outputs.slabs; slab < outputs.slabs + outputs.n_slabs; slab++)
        for (uint64_t row = 1; row < slab->rows; row++)
            assert_true(sample_value(&outputs, slab, numbers, row - 1) <
                        sample_value(&outputs, slab, numbers, row));
    sample_free(&input);
    sample_free(&outputs);
}

static void partition_keeps_order_at_tile_edges(void **state)
{
    for (uint64_t rows = PARTITION_TILE_ROWS - 1; rows <= PARTITION_TILE_ROWS + 1; rows++) {
        check_stable_partition(state, (sample_spec_t){.rows = rows}, 4);
        check_stable_partition(state, (sample_spec_t){.rows = rows, .hot_percent = 100}, 5);
        check_stable_partition(state, (sample_spec_t){.rows = rows, .types = "s? b i8"}, 3);
    }
}

static void partition_keeps_order_in_one_pass_or_two(void **state)
{
    const uint32_t most_in_one_pass = 1 << PARTITION_MAX_DIGIT_BITS;
    sample_spec_t spec = {.rows = 20011, .types = "i2 i1 i4 i8", .keys = "2", .scrambled = true};
    check_stable_partition(state, spec, most_in_one_pass);
    check_stable_partition(state, spec, most_in_one_pass + 1);
    spec.hot_percent = 90;
    check_stable_partition(state, spec, KERNEL_MAX_PARTITIONS);
}

/* Dropped rows take a partition of their own. */
static void partition_drops_nulls_in_one_pass_or_two_or_three(void **state)
{
    const uint32_t most_in_one_pass = 1 << PARTITION_MAX_DIGIT_BITS;
    const sample_spec_t spec = {.rows = 7001, .types = "i4? i8", .key_range = 200};
    check_stable_partition(state, spec, most_in_one_pass - 1);
    check_stable_partition(state, spec, most_in_one_pass);
    check_stable_partition(state, spec, KERNEL_MAX_PARTITIONS);
}

static void partition_keeps_order_over_several_tiles_per_block(void **state)
{
    const gpu_t *gpu = (const gpu_t *)rig_for(state).device;
    uint64_t blocks = (uint64_t)gpu->multiprocessors * PARTITION_BLOCKS_PER_MULTIPROCESSOR;
    sample_spec_t spec = {.rows = blocks * PARTITION_TILE_ROWS * 5 / 2 + 7, .types = "i4 i8"};
    check_stable_partition(state, spec, 61);
    spec.hot_percent = 50;
    check_stable_partition(state, spec, 1500);
}

static const join_spec_t inner = {.type = JOIN_INNER};

/* Gives the most scratch memory that was in use. */
static size_t check_join(void **state, sample_spec_t left_spec, sample_spec_t right_spec)
{
    rig_t rig = rig_for(state);
    sample_t left = sample_make(&left_spec, 1);
    sample_t right = sample_make(&right_spec, 2);
    sample_t output = {0};
    if (!rig_join(&rig, &left, &right, inner, &output))
        fail_msg("%s", rig.fault.text);
    digest_t expected = reference_join(&left, &right, JOIN_INNER);
    digest_t found = digest_of(&output);
    assert_true(expected.rows > 0);
    assert_int_equal(found.rows, expected.rows);
    assert_int_equal(found.sum, expected.sum);
    sample_free(&left);
    sample_free(&right);
    sample_free(&output);
    return rig.peak_scratch;
}

/* The output follows the larger side's rows, and then the smaller one's. */
static void check_join_order(void **state, sample_spec_t spec)
{
    rig_t rig = rig_for(state);
    sample_t build = make_numbered(&spec, 1);
    spec.rows++;
    sample_t probe = make_numbered(&spec, 2);
    sample_t output = {0};
    if (!rig_join(&rig, &probe, &build, inner, &output))
        fail_msg("%s", rig.fault.text);
    assert_same_digest("join", digest_of(&output), reference_join(&probe, &build, JOIN_INNER));
    assert_true(output.slabs->rows > spec.rows);
    const uint64_t *probe_rows = output.slabs->columns[1].values;
    const uint64_t *build_rows = output.slabs->columns[2].values;
    for (uint64_t row = 1; row < output.slabs->rows; row++)
        assert_true(probe_rows[row - 1] * spec.rows + build_rows[row - 1] <
                    probe_rows[row] * spec.rows + build_rows[row]);
    sample_free(&build);
    sample_free(&probe);
    sample_free(&output);
}

static void join_orders_repeated_keys_by_row(void **state)
{
    check_join_order(state, (sample_spec_t){.rows = 600, .key_range = 20});
    check_join_order(state, (sample_spec_t){.rows = 7000, .key_range = 2500, .n_slabs = 4});
    check_join_order(state, (sample_spec_t){.rows = 4000, .types = "s? i8", .key_range = 1000});
}

static void join_where_tiles_and_windows_end_together(void **state)
{
    const uint64_t filling_a_window = JOIN_WINDOW_ROWS / RELATION_TILE_ROWS;
    for (uint64_t rows = 2 * RELATION_TILE_ROWS - 1; rows <= 2 * RELATION_TILE_ROWS + 1; rows++)
        check_join(state, (sample_spec_t){.rows = filling_a_window, .key_range = 1},
                   (sample_spec_t){.rows = rows, .key_range = 1});
}

static void join_where_one_row_fills_several_windows(void **state)
{
    const uint64_t rows = 3 * JOIN_WINDOW_ROWS;
    check_join(state, (sample_spec_t){.rows = rows, .hot_percent = 90, .n_slabs = 7},
               (sample_spec_t){.rows = rows, .hot_rows = 3});
}

/* Their table outgrows the mailbox, and their tiles one step of the scan. */
static void join_thousands_of_slabs(void **state)
{
    check_join(state, (sample_spec_t){.rows = 9000, .types = "i4", .n_slabs = 3},
               (sample_spec_t){.rows = 90000, .types = "i4", .n_slabs = 12000});
}

static void join_builds_on_the_smaller_side(void **state)
{
    const sample_spec_t small = {.rows = 1000};
    const sample_spec_t large = {.rows = 30000};
    const size_t most_scratch = 36 * small.rows + 8 * large.rows + 1024;
    assert_in_range(check_join(state, small, large), 0, most_scratch);
    assert_in_range(check_join(state, large, small), 0, most_scratch);
}

/* A caller that notes the size of an output, and has no room for it. */
typedef struct sizer {
    char *scratch;
    size_t scratch_left;
    uint64_t output_rows;
} sizer_t;

static void *sizer_scratch(void *owner, size_t size, fault_t *fault)
{
    (void)fault;
    sizer_t *sizer = owner;
    assert_true(size <= sizer->scratch_left);
    sizer->scratch_left = (sizer->scratch_left - size) / KERNEL_ALIGNMENT * KERNEL_ALIGNMENT;
    return sizer->scratch + sizer->scratch_left;
}

static void sizer_keep_scratch(void *owner, void *block)
{
    (void)owner;
    (void)block;
}

static slab_t *sizer_refuse_output(void *owner, uint32_t index, const slab_shape_t *shape,
                                   fault_t *fault)
{
    ((sizer_t *)owner)->output_rows = shape->rows;
    fault_format(fault, GDRT_ERR_MEMORY, "no room for output %u", index);
    return NULL;
}

static void join_sizes_an_output_of_billions_of_rows(void **state)
{
    fixture_t *f = *state;
    enum { ROWS = 70001, SCRATCH_BYTES = 80 * ROWS };
    const value_type_t type = {VALUE_SIGNED, 2};
    void *keys =
        f->gpu->allocate(f->device, GPU_SPACE_DEVICE, (size_t)ROWS * type.width, &f->fault);
    sizer_t sizer = {.scratch =
                         f->gpu->allocate(f->device, GPU_SPACE_DEVICE, SCRATCH_BYTES, &f->fault),
                     .scratch_left = SCRATCH_BYTES};
    assert_true(keys && sizer.scratch);
    const kernel_env_t env = {f->gpu->stream(f->device, GPU_STREAM_TASK), &sizer, sizer_scratch,
                              sizer_keep_scratch, sizer_refuse_output};
    assert_int_equal(cudaMemsetAsync(keys, 0, (size_t)ROWS * type.width, env.stream), cudaSuccess);

    const slab_t slab = {.rows = ROWS, .columns = &(array_t){.values = keys}};
    const relation_t side = {.slabs = &slab,
                             .n_slabs = 1,
                             .n_columns = 1,
                             .types = &type,
                             .n_keys = 1,
                             .keys = &(uint32_t){0}};
    assert_false(f->device->kernels->join(f->device, &env, &side, &side, &inner, &f->fault));
    assert_int_equal(sizer.output_rows, (uint64_t)ROWS * ROWS);
    f->gpu->release(f->device, GPU_SPACE_DEVICE, keys);
    f->gpu->release(f->device, GPU_SPACE_DEVICE, sizer.scratch);
}

static void join_refuses_rows_that_it_cannot_number(void **state)
{
    fixture_t *f = *state;
    const value_type_t type = {VALUE_SIGNED, 1};
    const slab_t slab = {.rows = JOIN_MAX_BUILD_ROWS + UINT64_C(1)};
    const relation_t side = {.slabs = &slab,
                             .n_slabs = 1,
                             .n_columns = 1,
                             .types = &type,
                             .n_keys = 1,
                             .keys = &(uint32_t){0}};
    const kernel_env_t env = {.stream = f->gpu->stream(f->device, GPU_STREAM_TASK)};
    assert_false(f->device->kernels->join(f->device, &env, &side, &side, &inner, &f->fault));
    assert_int_equal(f->fault.status, GDRT_ERR_MEMORY);
    assert_non_null(strstr(f->fault.text, "more partitions"));
}

int run_operator_tests(fixture_t *fixture)
{
    const struct CMUnitTest operator_tests[] = {
        cmocka_unit_test_prestate(partition_keeps_order_at_tile_edges, fixture),
        cmocka_unit_test_prestate(partition_keeps_order_in_one_pass_or_two, fixture),
        cmocka_unit_test_prestate(partition_drops_nulls_in_one_pass_or_two_or_three, fixture),
        cmocka_unit_test_prestate(partition_keeps_order_over_several_tiles_per_block, fixture),
        cmocka_unit_test_prestate(join_orders_repeated_keys_by_row, fixture),
        cmocka_unit_test_prestate(join_where_tiles_and_windows_end_together, fixture),
        cmocka_unit_test_prestate(join_where_one_row_fills_several_windows, fixture),
        cmocka_unit_test_prestate(join_thousands_of_slabs, fixture),
        cmocka_unit_test_prestate(join_builds_on_the_smaller_side, fixture),
        cmocka_unit_test_prestate(join_sizes_an_output_of_billions_of_rows, fixture),
        cmocka_unit_test_prestate(join_refuses_rows_that_it_cannot_number, fixture),
    };
    return cmocka_run_group_tests(operator_tests, NULL, NULL);
}
