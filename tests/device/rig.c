#include "rig.h"

#include "check.h"

#include <pthread.h>
#include <string.h>

enum { MAX_SCRATCH_BLOCKS = 4096, GARBAGE = 0xa5 };

typedef struct scratch_block {
    void *start;
    size_t size;
} scratch_block_t;

typedef struct run {
    rig_t *rig;
    pthread_t caller;
    sample_t output; /* its columns are in the device's memory until the run ends */
    scratch_block_t scratch[MAX_SCRATCH_BLOCKS];
    size_t n_scratch;
    size_t scratch_bytes;
} run_t;

static void *device_allocate(device_t *device, size_t size)
{
    const size_t blocks = size ? (size - 1) / KERNEL_ALIGNMENT + 1 : 1;
    const size_t padded = blocks * KERNEL_ALIGNMENT;
    fault_t fault = {0};
    void *block = device->gpu ? device->gpu->allocate(device, GPU_SPACE_DEVICE, padded, &fault)
                              : aligned_alloc(KERNEL_ALIGNMENT, padded);
    if (!block)
        fail_msg("cannot allocate %zu bytes: %s", padded, fault.text);
    else if (!device->gpu)
        memset(block, GARBAGE, padded);
    return block;
}

static void device_release(device_t *device, void *block)
{
    if (device->gpu)
        device->gpu->release(device, GPU_SPACE_DEVICE, block);
    else
        free(block);
}

static void device_drain(device_t *device)
{
    fault_t fault;
    if (device->gpu && !(device->gpu->check_launches(device, &fault) &&
                         device->gpu->synchronize(device, GPU_STREAM_TASK, &fault)))
        fail_msg("%s", fault.text);
}

static void device_copy(device_t *device, void *to, const void *from, size_t size)
{
    fault_t fault;
    if (!device->gpu)
        memcpy(to, from, size);
    else if (size && !device->gpu->copy(device, GPU_STREAM_TASK, to, from, size, &fault))
        fail_msg("%s", fault.text);
    device_drain(device);
}

static relation_t upload(device_t *device, const sample_t *sample)
{
    slab_t *slabs = must_calloc(sample->n_slabs, sizeof *slabs);
    for (uint32_t i = 0; i < sample->n_slabs; i++) {
        slabs[i] = sample->slabs[i];
        slabs[i].columns = must_calloc(sample->n_columns, sizeof *slabs[i].columns);
        for (uint32_t column = 0; slabs[i].rows && column < sample->n_columns; column++) {
            const size_t size = slabs[i].rows * sample->widths[column];
            slabs[i].columns[column] = device_allocate(device, size);
            device_copy(device, slabs[i].columns[column], sample->slabs[i].columns[column], size);
        }
    }
    return (relation_t){slabs, sample->n_slabs, sample->n_columns, sample->widths, sample->key};
}

static void release_upload(device_t *device, const relation_t *relation)
{
    for (uint32_t i = 0; i < relation->n_slabs; i++) {
        for (uint32_t column = 0; relation->slabs[i].rows && column < relation->n_columns; column++)
            device_release(device, relation->slabs[i].columns[column]);
        free(relation->slabs[i].columns);
    }
    free((void *)relation->slabs);
}

static void move_to_host(device_t *device, sample_t *sample)
{
    for (slab_t *slab = sample->slabs; slab < sample->slabs + sample->n_slabs; slab++)
        for (uint32_t column = 0; slab->columns && column < sample->n_columns; column++) {
            void *copy = must_calloc(slab->rows, sample->widths[column]);
            device_copy(device, copy, slab->columns[column], slab->rows * sample->widths[column]);
            device_release(device, slab->columns[column]);
            slab->columns[column] = copy;
        }
}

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

static slab_t *make_output(void *owner, uint32_t index, uint64_t rows, uint32_t bucket_bits,
                           fault_t *fault)
{
    run_t *run = owner;
    if (!grant_request(run, fault))
        return NULL;
    assert_true(index < run->output.n_slabs);
    assert_true(bucket_bits <= KERNEL_MAX_BUCKET_BITS);
    slab_t *slab = &run->output.slabs[index];
    assert_null(slab->columns);
    *slab = (slab_t){.rows = rows, .bucket_bits = bucket_bits};
    slab->columns = must_calloc(run->output.n_columns, sizeof *slab->columns);
    for (uint32_t column = 0; column < run->output.n_columns; column++)
        slab->columns[column] =
            device_allocate(run->rig->device, rows * run->output.widths[column]);
    if (bucket_bits) {
        const size_t n_starts = ((size_t)1 << bucket_bits) + 1;
        slab->bucket_starts = must_calloc(n_starts, sizeof *slab->bucket_starts);
        memset(slab->bucket_starts, GARBAGE, n_starts * sizeof *slab->bucket_starts);
    }
    return slab;
}

/* The outputs start with the columns of `model`. */
static kernel_env_t begin_run(run_t *run, rig_t *rig, const sample_t *model, uint32_t n_outputs)
{
    *run = (run_t){.rig = rig, .caller = pthread_self(), .output = *model};
    run->output.n_slabs = n_outputs;
    run->output.slabs = must_calloc(n_outputs, sizeof *run->output.slabs);
    rig->requests = 0;
    rig->peak_scratch = 0;
    rig->fault = (fault_t){GDRT_OK, ""};
    device_t *device = rig->device;
    void *stream = device->gpu ? device->gpu->stream(device, GPU_STREAM_TASK) : NULL;
    return (kernel_env_t){stream, run, scratch_alloc, scratch_free, make_output};
}

static void end_run(run_t *run, bool succeeded, sample_t *output)
{
    device_drain(run->rig->device);
    while (run->n_scratch)
        scratch_free(run, run->scratch[0].start);
    move_to_host(run->rig->device, &run->output);
    if (succeeded)
        *output = run->output;
    else
        sample_free(&run->output);
}

bool rig_partition(rig_t *rig, const sample_t *input, uint32_t n_partitions, bool for_join,
                   sample_t *output)
{
    run_t run;
    device_t *device = rig->device;
    const relation_t relation = upload(device, input);
    const kernel_env_t env = begin_run(&run, rig, input, n_partitions);
    const bool succeeded =
        device->kernels->partition(device, &env, &relation, n_partitions, for_join, &rig->fault);
    end_run(&run, succeeded, output);
    release_upload(device, &relation);
    return succeeded;
}

bool rig_join(rig_t *rig, const sample_t *left, const sample_t *right, uint32_t n_partitions,
              sample_t *output)
{
    run_t run;
    device_t *device = rig->device;
    const relation_t sides[] = {upload(device, left), upload(device, right)};
    const kernel_env_t env = begin_run(&run, rig, left, 1);
    for (uint32_t column = 0; column < right->n_columns; column++)
        if (column != right->key)
            run.output.widths[run.output.n_columns++] = right->widths[column];
    const bool succeeded =
        device->kernels->join(device, &env, &sides[0], &sides[1], n_partitions, &rig->fault);
    end_run(&run, succeeded, output);
    release_upload(device, &sides[0]);
    release_upload(device, &sides[1]);
    return succeeded;
}
