#include "client/task.h"

_Thread_local bool task_is_running;

void task_set_failure(gdrt_task_t *task, const fault_t *fault)
{
    if (task->status != GDRT_OK)
        return;
    task->status = fault->status;
    task->failure = strdup(fault->text);
}

bool task_copy(gdrt_task_t *task, void *to, const void *from, size_t size, bool involves_device,
               fault_t *fault)
{
    device_t *device = task->store->device;
    if (!involves_device || !device->gpu || !size) {
        copy_bytes(to, from, size);
        return true;
    }
    task->uses_stream = true;
    return device->gpu->copy(device, GPU_STREAM_TASK, to, from, size, fault);
}

bool task_synchronize(gdrt_task_t *task, fault_t *fault)
{
    device_t *device = task->store->device;
    return !task->uses_stream || device->gpu->synchronize(device, GPU_STREAM_TASK, fault);
}

static object_t *make_twin(gdrt_task_t *task, const object_t *input, fault_t *fault)
{
    object_t *twin = object_new(task->store, input->size, !input->on_device, input->meta,
                                input->meta_size, fault);
    if (twin && task_copy(task, twin->data, input->data, input->size, true, fault) &&
        (twin->on_device || task_synchronize(task, fault)))
        return twin;
    object_release(twin);
    return NULL;
}

static bool check_input_index(const gdrt_task_t *task, uint32_t index, fault_t *fault)
{
    return index < task->n_inputs ||
           FAIL(fault, GDRT_ERR_INVALID, "there is no input %u: the task has %u", index,
                task->n_inputs);
}

bool task_input(gdrt_task_t *task, uint32_t index, bool on_device, object_t **input, fault_t *fault)
{
    if (!check_input_index(task, index, fault))
        return false;
    on_device = on_device && task->store->gpu;
    task->uses_stream |= on_device;
    *input = task->inputs[index];
    if (!*input || !(*input)->size || (*input)->on_device == on_device)
        return true;
    if (!task->twins && !(task->twins = array_new(task->n_inputs, sizeof(object_t *))))
        return FAIL_NO_HEAP(fault);
    if (!task->twins[index])
        task->twins[index] = make_twin(task, *input, fault);
    *input = task->twins[index];
    return *input;
}

static bool check_output_index(const gdrt_task_t *task, uint32_t index, fault_t *fault)
{
    if (index >= task->n_outputs)
        return FAIL(fault, GDRT_ERR_INVALID, "there is no output %u: the task has %u", index,
                    task->n_outputs);
    return !task->outputs[index] ||
           FAIL(fault, GDRT_ERR_INVALID, "output %u has been made already", index);
}

bool task_set_output(gdrt_task_t *task, uint32_t index, object_t *output, fault_t *fault)
{
    if (!check_output_index(task, index, fault)) {
        object_release(output);
        return false;
    }
    task->outputs[index] = output;
    task->uses_stream |= output->on_device;
    return true;
}

void *task_scratch(gdrt_task_t *task, size_t size, bool on_device, fault_t *fault)
{
    if (!ARRAY_RESERVE(task->scratch, task->scratch_capacity, task->n_scratch + 1)) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    object_t *block = object_new_scratch(task->store, size, on_device, fault);
    if (!block)
        return NULL;
    task->scratch[task->n_scratch++] = block;
    task->uses_stream |= block->on_device;
    return block->data;
}

void task_scratch_free(gdrt_task_t *task, void *block)
{
    for (size_t i = task->n_scratch; i--;) {
        if (task->scratch[i]->data == block) {
            object_release(task->scratch[i]);
            task->scratch[i] = task->scratch[--task->n_scratch];
            return;
        }
    }
}

static void release_all(object_t **objects, size_t count)
{
    for (size_t i = 0; objects && i < count; i++)
        object_release(objects[i]);
    free(objects);
}

void task_clear(gdrt_task_t *task)
{
    release_all(task->inputs, task->n_inputs);
    release_all(task->twins, task->n_inputs);
    release_all(task->outputs, task->n_outputs);
    release_all(task->scratch, task->n_scratch);
    free(task->failure);
}

bool task_check_call(const gdrt_task_t *task, gdrt_memory_t memory, fault_t *fault)
{
    if (!task)
        return FAIL(fault, GDRT_ERR_INVALID, "the task is NULL");
    if (memory != GDRT_MEMORY_HOST && memory != GDRT_MEMORY_DEVICE)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "memory %d is neither GDRT_MEMORY_HOST nor GDRT_MEMORY_DEVICE", (int)memory);
    return true;
}

const void *gdrt_task_args(const gdrt_task_t *task)
{
    return task ? task->args : NULL;
}

size_t gdrt_task_args_size(const gdrt_task_t *task)
{
    return task ? task->args_size : 0;
}

uint32_t gdrt_task_input_count(const gdrt_task_t *task)
{
    return task ? task->n_inputs : 0;
}

uint32_t gdrt_task_output_count(const gdrt_task_t *task)
{
    return task ? task->n_outputs : 0;
}

uint32_t gdrt_task_index(const gdrt_task_t *task)
{
    return task ? task->index : 0;
}

uint32_t gdrt_task_worker(const gdrt_task_t *task)
{
    return task ? task->worker : 0;
}

void *gdrt_task_stream(gdrt_task_t *task)
{
    if (!task || !task->store->gpu)
        return NULL;
    task->uses_stream = true;
    return task->store->device->gpu->stream(task->store->device, GPU_STREAM_TASK);
}

gdrt_status_t gdrt_task_input(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                              const void **data, size_t *size)
{
    static const max_align_t nothing;
    if (!data)
        return fault_report(GDRT_ERR_INVALID, "gdrt_task_input: `data` is NULL");
    fault_t fault;
    object_t *input;
    if (!task_check_call(task, memory, &fault) ||
        !task_input(task, index, memory == GDRT_MEMORY_DEVICE, &input, &fault))
        return fault_publish_from("gdrt_task_input", &fault);
    *data = input ? input->data : &nothing;
    if (size)
        *size = input ? input->size : 0;
    return GDRT_OK;
}

static void *make_output(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, size_t size,
                         fault_t *fault)
{
    if (!task_check_call(task, memory, fault) || !check_output_index(task, index, fault))
        return NULL;
    object_t *output = object_new(task->store, size, memory == GDRT_MEMORY_DEVICE, NULL, 0, fault);
    return output && task_set_output(task, index, output, fault) ? output->data : NULL;
}

gdrt_status_t gdrt_task_output(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, size_t size,
                               void **data)
{
    if (!data)
        return fault_report(GDRT_ERR_INVALID, "gdrt_task_output: `data` is NULL");
    fault_t fault;
    *data = make_output(task, index, memory, size, &fault);
    return *data ? GDRT_OK : fault_publish_from("gdrt_task_output", &fault);
}

static bool forward(gdrt_task_t *task, uint32_t output, uint32_t input, size_t offset, size_t size,
                    fault_t *fault)
{
    if (!task_check_call(task, GDRT_MEMORY_HOST, fault) || !check_input_index(task, input, fault))
        return false;
    object_t *whole = task->inputs[input];
    const size_t whole_size = whole ? whole->size : 0;
    if (offset > whole_size || size > whole_size - offset)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%zu bytes at offset %zu lie outside input %u, which has %zu", size, offset,
                    input, whole_size);
    if (!whole)
        return make_output(task, output, GDRT_MEMORY_HOST, 0, fault);
    object_t *slice = object_slice(whole, offset, size, fault);
    return slice && task_set_output(task, output, slice, fault);
}

gdrt_status_t gdrt_task_forward(gdrt_task_t *task, uint32_t output, uint32_t input, size_t offset,
                                size_t size)
{
    fault_t fault;
    return forward(task, output, input, offset, size, &fault)
               ? GDRT_OK
               : fault_publish_from("gdrt_task_forward", &fault);
}

gdrt_status_t gdrt_task_return(gdrt_task_t *task, const void *data, size_t size)
{
    if (!data && size)
        return fault_report(GDRT_ERR_INVALID,
                            "gdrt_task_return: the data is NULL, but its size is %zu", size);
    fault_t fault;
    void *output = make_output(task, 0, GDRT_MEMORY_HOST, size, &fault);
    if (!output)
        return fault_publish_from("gdrt_task_return", &fault);
    copy_bytes(output, data, size);
    return GDRT_OK;
}

gdrt_status_t gdrt_task_fail(gdrt_task_t *task, const char *format, ...)
{
    fault_t fault = {.status = GDRT_ERR_TASK, .text = "no message was given"};
    va_list args;
    va_start(args, format);
    if (format)
        (void)vsnprintf(fault.text, sizeof fault.text, format, args);
    va_end(args);
    if (task)
        task_set_failure(task, &fault);
    return fault_publish(&fault);
}
