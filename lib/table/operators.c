#include "table/operators.h"

#include "client/task.h"
#include "table/frame.h"

void operation_write(writer_t *args, const operation_t *operation)
{
    write_u64(args, operation->n_left);
    write_u64(args, operation->n_partitions);
    write_u64(args, operation->schemas[RIGHT] ? SIDES : 1);
    for (size_t side = 0; side < SIDES && operation->schemas[side]; side++) {
        write_u64(args, operation->keys[side]);
        write_bytes(args, operation->schemas[side]->encoded,
                    operation->schemas[side]->encoded_size);
    }
    write_bytes(args, operation->result->encoded, operation->result->encoded_size);
}

static bool operation_read(reader_t *args, operation_t *operation, fault_t *fault)
{
    operation->n_left = (uint32_t)read_u64(args);
    operation->n_partitions = (uint32_t)read_u64(args);
    const uint64_t n_sides = read_u64(args);
    if (!operation->n_partitions || !n_sides || n_sides > SIDES)
        return reject_message(fault);
    for (size_t side = 0; side < n_sides; side++) {
        operation->keys[side] = (uint32_t)read_u64(args);
        if (!(operation->schemas[side] = schema_read(args, fault)))
            return false;
        if (operation->keys[side] >= operation->schemas[side]->n_columns)
            return reject_message(fault);
    }
    operation->result = schema_read(args, fault);
    return operation->result;
}

typedef bool (*operator_fn)(gdrt_task_t *task, const operation_t *operation, fault_t *fault);

static gdrt_status_t run_operator(gdrt_task_t *task, operator_fn body)
{
    reader_t args = reader_of(task->args, task->args_size);
    operation_t operation = {0};
    fault_t fault;
    const bool ok = operation_read(&args, &operation, &fault) && body(task, &operation, &fault);
    free(operation.schemas[LEFT]);
    free(operation.schemas[RIGHT]);
    free(operation.result);
    return ok ? GDRT_OK : fault_publish(&fault);
}

static bool describe_slab(gdrt_task_t *task, const schema_t *schema, const object_t *object,
                          const frame_t *frame, slab_t *slab, fault_t *fault)
{
    *slab =
        (slab_t){.rows = frame->rows,
                 .columns = task_scratch(task, schema->n_columns * sizeof(void *), false, fault),
                 .bucket_bits = frame->bucket_bits,
                 .bucket_starts = frame->bucket_starts};
    if (slab->columns)
        frame_columns(schema, frame->rows, object->data, slab->columns);
    return slab->columns;
}

/* Inputs `first` to `end`, in the device's memory. Pieces that no split has made are left out. */
static bool load_relation(gdrt_task_t *task, const operation_t *operation, size_t side,
                          uint32_t first, uint32_t end, relation_t *relation, fault_t *fault)
{
    const schema_t *schema = operation->schemas[side];
    if (!schema || first > end)
        return reject_message(fault);
    slab_t *slabs = task_scratch(task, (end - first) * sizeof *slabs, false, fault);
    *relation = (relation_t){.slabs = slabs,
                             .n_columns = schema->n_columns,
                             .widths = schema->widths,
                             .key = operation->keys[side]};
    for (uint32_t i = first; slabs && i < end; i++) {
        object_t *input;
        frame_t frame;
        if (!task_input(task, i, true, &input, fault))
            return false;
        if (!input)
            continue;
        if (!frame_read(input->meta, input->meta_size, input->size, schema, &frame, fault)) {
            fault_prefix(fault, "a partition is unfit");
            return false;
        }
        if (!describe_slab(task, schema, input, &frame, &slabs[relation->n_slabs++], fault))
            return false;
    }
    return slabs;
}

/* What a kernel's requests act on. */
typedef struct kernel_owner {
    gdrt_task_t *task;
    const schema_t *output_schema;
} kernel_owner_t;

static void *scratch_alloc(void *owner, size_t size, fault_t *fault)
{
    return task_scratch(((kernel_owner_t *)owner)->task, max_u64(size, KERNEL_ALIGNMENT), true,
                        fault);
}

static void scratch_free(void *owner, void *block)
{
    task_scratch_free(((kernel_owner_t *)owner)->task, block);
}

static slab_t *make_output(void *context, uint32_t index, uint64_t rows, uint32_t bucket_bits,
                           fault_t *fault)
{
    const kernel_owner_t *owner = context;
    gdrt_task_t *task = owner->task;
    frame_t frame;
    object_t *output =
        frame_new(task->store, owner->output_schema, rows, bucket_bits, true, &frame, fault);
    if (!output || !task_set_output(task, index, output, fault))
        return NULL;
    slab_t *slab = task_scratch(task, sizeof *slab, false, fault);
    return slab && describe_slab(task, owner->output_schema, output, &frame, slab, fault) ? slab
                                                                                          : NULL;
}

static kernel_env_t kernel_env(kernel_owner_t *owner)
{
    return (kernel_env_t){gdrt_task_stream(owner->task), owner, scratch_alloc, scratch_free,
                          make_output};
}

static bool split(gdrt_task_t *task, const operation_t *operation, fault_t *fault)
{
    const size_t side = task->index < operation->n_left ? LEFT : RIGHT;
    relation_t input;
    if (!load_relation(task, operation, side, 0, 1, &input, fault))
        return false;
    if (!input.n_slabs)
        return reject_message(fault);
    device_t *device = task->store->device;
    kernel_owner_t owner = {task, operation->schemas[side]};
    const kernel_env_t env = kernel_env(&owner);
    return device->kernels->partition(device, &env, &input, task->n_outputs,
                                      operation->schemas[RIGHT] != NULL, fault);
}

static bool has_join_shape(const operation_t *operation)
{
    const schema_t *left = operation->schemas[LEFT], *right = operation->schemas[RIGHT];
    const uint32_t key = operation->keys[RIGHT];
    const uint8_t *widths = operation->result->widths, *right_widths = widths + left->n_columns;
    return operation->result->n_columns == left->n_columns + right->n_columns - 1 &&
           left->widths[operation->keys[LEFT]] == right->widths[key] &&
           memcmp(widths, left->widths, left->n_columns) == 0 &&
           memcmp(right_widths, right->widths, key) == 0 &&
           memcmp(right_widths + key, right->widths + key + 1, right->n_columns - key - 1) == 0;
}

static bool join(gdrt_task_t *task, const operation_t *operation, fault_t *fault)
{
    relation_t left, right;
    if (!operation->schemas[RIGHT] || !has_join_shape(operation))
        return reject_message(fault);
    if (!load_relation(task, operation, RIGHT, operation->n_left, task->n_inputs, &right, fault) ||
        !load_relation(task, operation, LEFT, 0, operation->n_left, &left, fault))
        return false;
    device_t *device = task->store->device;
    kernel_owner_t owner = {task, operation->result};
    const kernel_env_t env = kernel_env(&owner);
    return device->kernels->join(device, &env, &left, &right, operation->n_partitions, fault);
}

static bool concat(gdrt_task_t *task, const operation_t *operation, fault_t *fault)
{
    relation_t input;
    if (!load_relation(task, operation, LEFT, 0, task->n_inputs, &input, fault))
        return false;
    uint64_t rows = 0;
    for (uint32_t i = 0; i < input.n_slabs; i++)
        rows += input.slabs[i].rows;
    const slab_t *output =
        make_output(&(kernel_owner_t){task, operation->schemas[LEFT]}, 0, rows, 0, fault);
    for (uint32_t column = 0; output && column < input.n_columns; column++) {
        char *to = output->columns[column];
        for (const slab_t *slab = input.slabs; slab < input.slabs + input.n_slabs; slab++) {
            const size_t size = slab->rows * input.widths[column];
            if (!task_copy(task, to, slab->columns[column], size, true, fault))
                return false;
            to += size;
        }
    }
    return output;
}

static gdrt_status_t upload_task(gdrt_task_t *task)
{
    fault_t fault;
    object_t *input;
    if (!task_input(task, 0, true, &input, &fault) ||
        (input && !task_set_output(task, 0, object_hold(input), &fault)))
        return fault_publish(&fault);
    return GDRT_OK;
}

static gdrt_status_t split_task(gdrt_task_t *task)
{
    return run_operator(task, split);
}

static gdrt_status_t concat_task(gdrt_task_t *task)
{
    return run_operator(task, concat);
}

static gdrt_status_t join_task(gdrt_task_t *task)
{
    return run_operator(task, join);
}

const kind_t table_kinds[TABLE_KIND_COUNT] = {
    {.name = KIND_TABLE_UPLOAD, .host = upload_task},
    {.name = KIND_TABLE_SPLIT, .host = split_task},
    {.name = KIND_TABLE_CONCAT, .host = concat_task},
    {.name = KIND_TABLE_JOIN, .host = join_task},
};
