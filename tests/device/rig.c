#include "rig.h"

#include "check.h"
#include "rig_memory.h"

#include <pthread.h>

enum { MAX_SCRATCH_BLOCKS = 4096, MAX_INPUTS = 2 };

typedef struct scratch_block {
    void *start;
    size_t size;
} scratch_block_t;

typedef struct run {
    rig_t *rig;
    pthread_t caller;
    kernel_env_t env;
    relation_t inputs[MAX_INPUTS];
    sample_t output; /* its columns are in the device's memory until the run ends */
    scratch_block_t scratch[MAX_SCRATCH_BLOCKS];
    size_t n_scratch;
    size_t scratch_bytes;
} run_t;

static bool grant_request(const run_t *run, fault_t *fault)
{
    rig_t *rig = run->rig;
    assert_true(pthread_equal(pthread_self(), run->caller));
    return ++rig->requests != rig->failing_request ||
           FAIL(fault, GDRT_ERR_MEMORY, "request %u was refused", rig->requests);
}

static void *scratch_alloc(void *owner, size_t size, fault_t *fault)
{
    run_t *run = owner;
    if (!grant_request(run, fault))
        return NULL;
    assert_true(run->n_scratch < MAX_SCRATCH_BLOCKS);
    void *start = device_allocate(run->rig->device, size);
    run->scratch[run->n_scratch++] = (scratch_block_t){start, size};
    run->scratch_bytes += size;
    if (run->scratch_bytes > run->rig->peak_scratch)
        run->rig->peak_scratch = run->scratch_bytes;
    return start;
}

static void scratch_free(void *owner, void *block)
{
    run_t *run = owner;
    for (size_t i = 0; i < run->n_scratch; i++)
        if (run->scratch[i].start == block) {
            device_release(run->rig->device, block);
            run->scratch_bytes -= run->scratch[i].size;
            run->scratch[i] = run->scratch[--run->n_scratch];
            return;
        }
    fail_msg("%p was freed, but is not a scratch block", block);
}

static array_t make_array(device_t *device, value_type_t type, uint64_t rows, array_shape_t shape)
{
    array_t array = {device_allocate(device, values_size(type, rows)), NULL, NULL, shape.n_bytes};
    if (shape.has_validity)
        array.validity = device_allocate(device, bitmap_size(rows));
    if (type.kind == VALUE_BYTES)
        array.bytes = device_allocate(device, shape.n_bytes);
    else
        assert_int_equal(shape.n_bytes, 0);
    return array;
}

static slab_t *make_output(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    run_t *run = owner;
    if (!grant_request(run, fault))
        return NULL;
    assert_true(index < run->output.n_slabs);
    assert_true(shape->bucket_bits <= KERNEL_MAX_BUCKET_BITS);
    slab_t *slab = &run->output.slabs[index];
    assert_null(slab->columns);
    *slab = (slab_t){.rows = shape->rows, .bucket_bits = shape->bucket_bits};
    slab->columns = must_calloc(run->output.n_columns, sizeof *slab->columns);
    for (uint32_t column = 0; column < run->output.n_columns; column++)
        slab->columns[column] =
            make_array(run->rig->device, run->output.types[column], shape->rows,
                       shape->columns ? shape->columns[column] : (array_shape_t){0});
    if (shape->bucket_bits) {
        const size_t n_starts = ((size_t)1 << shape->bucket_bits) + 1;
        slab->bucket_starts = must_calloc(n_starts, sizeof *slab->bucket_starts);
        memset(slab->bucket_starts, GARBAGE, n_starts * sizeof *slab->bucket_starts);
    }
    return slab;
}

/* The outputs start with the columns of the first input. There may be no second. */
static const kernels_t *begin_run(run_t *run, rig_t *rig, const sample_t *first,
                                  const sample_t *second, uint32_t n_outputs)
{
    device_t *device = rig->device;
    void *stream = device->gpu ? device->gpu->stream(device, GPU_STREAM_TASK) : NULL;
    *run = (run_t){.rig = rig,
                   .caller = pthread_self(),
                   .env = {stream, run, scratch_alloc, scratch_free, make_output},
                   .inputs = {device_upload(device, first)},
                   .output = *first};
    if (second)
        run->inputs[1] = device_upload(device, second);
    run->output.n_slabs = n_outputs;
    run->output.slabs = must_calloc(n_outputs, sizeof *run->output.slabs);
    rig->requests = 0;
    rig->peak_scratch = 0;
    rig->fault = (fault_t){GDRT_OK, ""};
    return device->kernels;
}

static void add_output_column(run_t *run, value_type_t type)
{
    assert_true(run->output.n_columns < SAMPLE_MAX_COLUMNS);
    run->output.types[run->output.n_columns++] = type;
}

static void check_offsets(const array_t *array, uint64_t rows)
{
    const uint64_t *offsets = array->values;
    bool rising = true;
    for (uint64_t row = 0; row < rows; row++)
        rising &= offsets[row] <= offsets[row + 1];
    assert_true(rising);
    assert_int_equal(offsets[0], 0);
    assert_int_equal(offsets[rows], array->n_bytes);
}

static bool end_run(run_t *run, bool succeeded, sample_t *output)
{
    device_t *device = run->rig->device;
    device_drain(device);
    while (run->n_scratch)
        scratch_free(run, run->scratch[0].start);
    for (unsigned i = 0; i < MAX_INPUTS; i++)
        device_release_upload(device, &run->inputs[i]);
    device_download(device, &run->output);
    if (!succeeded) {
        sample_free(&run->output);
        return false;
    }
    *output = run->output;
    for (const slab_t *slab = output->slabs; slab < output->slabs + output->n_slabs; slab++)
        for (uint32_t column = 0; slab->rows && column < output->n_columns; column++)
            if (output->types[column].kind == VALUE_BYTES)
                check_offsets(&slab->columns[column], slab->rows);
    return true;
}

bool rig_partition(rig_t *rig, const sample_t *input, partition_spec_t spec, sample_t *output)
{
    run_t run;
    const kernels_t *kernels = begin_run(&run, rig, input, NULL, spec.n_partitions);
    const bool succeeded =
        kernels->partition(rig->device, &run.env, run.inputs, &spec, &rig->fault);
    return end_run(&run, succeeded, output);
}

bool rig_partition_by_range(rig_t *rig, const sample_t *input, const key_order_t *orders,
                            const sample_t *splitters, const uint64_t *tie_rows, sample_t *output)
{
    run_t run;
    const uint32_t n_outputs = (uint32_t)sample_rows(splitters) + 1;
    const kernels_t *kernels = begin_run(&run, rig, input, splitters, n_outputs);
    const range_spec_t spec = {orders, run.inputs[1].slabs, tie_rows};
    const bool succeeded =
        kernels->partition_by_range(rig->device, &run.env, run.inputs, &spec, &rig->fault);
    return end_run(&run, succeeded, output);
}

bool rig_join(rig_t *rig, const sample_t *left, const sample_t *right, join_spec_t spec,
              sample_t *output)
{
    run_t run;
    const kernels_t *kernels = begin_run(&run, rig, left, right, 1);
    bool is_key[SAMPLE_MAX_COLUMNS] = {0};
    for (uint32_t key = 0; key < right->n_keys; key++)
        is_key[right->keys[key]] = true;
    for (uint32_t column = 0; column < right->n_columns; column++)
        if (!is_key[column] && spec.type != JOIN_SEMI && spec.type != JOIN_ANTI)
            add_output_column(&run, right->types[column]);
    const bool succeeded =
        kernels->join(rig->device, &run.env, &run.inputs[0], &run.inputs[1], &spec, &rig->fault);
    return end_run(&run, succeeded, output);
}

bool rig_group(rig_t *rig, const sample_t *input, group_spec_t spec, sample_t *output)
{
    run_t run;
    const uint32_t n_outputs = spec.n_partitions ? spec.n_partitions : 1;
    const kernels_t *kernels = begin_run(&run, rig, input, NULL, n_outputs);
    run.output.n_columns = 0;
    for (uint32_t key = 0; key < input->n_keys; key++) {
        run.output.keys[key] = key;
        add_output_column(&run, input->types[input->keys[key]]);
    }
    for (uint32_t i = 0; i < spec.n_folds; i++)
        add_output_column(&run, spec.folds[i].result);
    const bool succeeded = kernels->group(rig->device, &run.env, run.inputs, &spec, &rig->fault);
    return end_run(&run, succeeded, output);
}

bool rig_sort(rig_t *rig, const sample_t *input, const key_order_t *orders, sample_t *output)
{
    run_t run;
    const kernels_t *kernels = begin_run(&run, rig, input, NULL, 1);
    const bool succeeded = kernels->sort(rig->device, &run.env, run.inputs, orders, &rig->fault);
    return end_run(&run, succeeded, output);
}

bool rig_pick(rig_t *rig, const sample_t *input, const uint64_t *rows, uint64_t n_rows,
              sample_t *output)
{
    run_t run;
    const kernels_t *kernels = begin_run(&run, rig, input, NULL, 1);
    const bool succeeded =
        kernels->pick(rig->device, &run.env, run.inputs, rows, n_rows, &rig->fault);
    return end_run(&run, succeeded, output);
}

bool rig_was_refused(rig_t *rig, bool succeeded)
{
    if (succeeded) {
        assert_in_range(rig->requests, 1, rig->failing_request - 1);
        rig->failing_request = 0;
        return false;
    }
    assert_int_equal(rig->fault.status, GDRT_ERR_MEMORY);
    assert_true(rig->requests >= rig->failing_request);
    return true;
}
