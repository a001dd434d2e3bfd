/* A task's inputs and outputs. */
#include "client/task.h"
#include "store/twins.h"

static object_t *new_object(gdrt_task_t *task, size_t size, bool on_device, const void *meta,
                            size_t meta_size, fault_t *fault)
{
    object_t *object;
    while (!(object = object_new(task->store, size, on_device, meta, meta_size, fault)) &&
           task_reclaim(task))
        continue;
    return object;
}

object_t *task_duplicate(gdrt_task_t *task, const object_t *from, bool on_device, fault_t *fault)
{
    object_t *copy = new_object(task, from->size, on_device, from->meta, from->meta_size, fault);
    if (!copy || task_read(task, from, 0, from->size, copy->data, copy->on_device, fault))
        return copy;
    fault_t later; /* earlier spans may be on their way */
    task_synchronize(task, &later);
    object_release(copy);
    return NULL;
}

/* With `at_once`, a copy on the device is complete on return too. */
static object_t *make_twin(gdrt_task_t *task, const object_t *input, bool at_once, fault_t *fault)
{
    object_t *twin = task_duplicate(task, input, !input->on_device, fault);
    if (twin && ((twin->on_device && !at_once) || task_synchronize(task, fault)))
        return twin;
    object_release(twin);
    return NULL;
}

/* Many tasks read a shared object, so it is uploaded once for them all. */
static object_t *find_twin(gdrt_task_t *task, object_t *input, fault_t *fault)
{
    if (!input->twins)
        return make_twin(task, input, false, fault);
    object_t *twin = twins_find(input->twins, input);
    if (!twin && (twin = make_twin(task, input, true, fault)))
        twins_add(input->twins, input, twin);
    return twin;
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
        task->twins[index] = find_twin(task, *input, fault);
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

static bool lend_bytes(gdrt_task_t *task, uint32_t index, bool on_device, const void **data,
                       size_t *size, fault_t *fault)
{
    static const max_align_t nothing;
    object_t *input;
    if (!task_input(task, index, on_device, &input, fault))
        return false;
    *data = input ? input->data : &nothing;
    *size = input ? input->size : 0;
    if (!input || !input->spans)
        return true;
    void *gathered = task_scratch(task, *size, input->on_device, fault);
    *data = gathered;
    return gathered && task_read(task, input, 0, *size, gathered, input->on_device, fault);
}

gdrt_status_t gdrt_task_input(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                              const void **data, size_t *size)
{
    if (!data)
        return fault_report(GDRT_ERR_INVALID, "gdrt_task_input: `data` is NULL");
    fault_t fault;
    size_t unwanted;
    return task_enter(task, memory, &fault) &&
                   task_leave(task, lend_bytes(task, index, memory == GDRT_MEMORY_DEVICE, data,
                                               size ? size : &unwanted, &fault))
               ? GDRT_OK
               : fault_publish_from("gdrt_task_input", &fault);
}

static void *make_output(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, size_t size,
                         fault_t *fault)
{
    if (!task_enter(task, memory, fault))
        return NULL;
    object_t *output = check_output_index(task, index, fault)
                           ? new_object(task, size, memory == GDRT_MEMORY_DEVICE, NULL, 0, fault)
                           : NULL;
    const bool ok = output && task_set_output(task, index, output, fault);
    task_leave(task, ok);
    return ok ? output->data : NULL;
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

/* Another process's memory is read-only here, and a network card cannot register that. The
 * application's must be free again when its readers have ended. */
static object_t *take_range(gdrt_task_t *task, object_t *whole, size_t offset, size_t size,
                            fault_t *fault)
{
    if (!whole)
        return new_object(task, 0, false, NULL, 0, fault);
    if (whole->spans ? size == whole->size
                     : !whole->lease && (!whole->segment.stamp || whole->pool))
        return object_slice(whole, offset, size, fault);
    const size_t meta_size = size == whole->size ? whole->meta_size : 0;
    object_t *copy = new_object(task, size, whole->on_device, whole->meta, meta_size, fault);
    if (copy && task_read(task, whole, offset, size, copy->data, copy->on_device, fault))
        return copy;
    object_release(copy);
    return NULL;
}

static bool forward(gdrt_task_t *task, uint32_t output, uint32_t input, size_t offset, size_t size,
                    fault_t *fault)
{
    if (!check_input_index(task, input, fault))
        return false;
    object_t *whole = task->inputs[input];
    const size_t whole_size = whole ? whole->size : 0;
    if (offset > whole_size || size > whole_size - offset)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%zu bytes at offset %zu lie outside input %u, which has %zu", size, offset,
                    input, whole_size);
    object_t *range = take_range(task, whole, offset, size, fault);
    return range && task_set_output(task, output, range, fault);
}

gdrt_status_t gdrt_task_forward(gdrt_task_t *task, uint32_t output, uint32_t input, size_t offset,
                                size_t size)
{
    fault_t fault;
    return task_enter(task, GDRT_MEMORY_HOST, &fault) &&
                   task_leave(task, forward(task, output, input, offset, size, &fault))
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
