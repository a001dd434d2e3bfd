/* A task's inputs. They are brought into memory only when it asks for them. */
#include "base/text.h"
#include "client/task.h"
#include "store/access.h"

bool task_check_input(const gdrt_task_t *task, uint32_t index, fault_t *fault)
{
    return index < task->n_inputs ||
           FAIL(fault, GDRT_ERR_INVALID, "there is no input %u: the task has %u", index,
                task->n_inputs);
}

bool task_check_range(const gdrt_task_t *task, uint32_t index, size_t offset, size_t size,
                      fault_t *fault)
{
    const size_t whole = gdrt_task_input_size(task, index);
    return task_check_input(task, index, fault) &&
           ((offset <= whole && size <= whole - offset) ||
            FAIL(fault, GDRT_ERR_INVALID,
                 "%zu bytes at offset %zu lie outside input %u, which has %zu", size, offset, index,
                 whole));
}

/* With `as_bytes`, a chain is put together at once, rather than held in its parts as well. */
static bool open_input(gdrt_task_t *task, uint32_t index, bool on_device, bool as_bytes,
                       object_t **input, fault_t *fault)
{
    if (!task_check_input(task, index, fault))
        return false;
    on_device = on_device && task->store->gpu;
    task->uses_stream |= on_device;
    object_t *given = *input = task->inputs[index];
    if (!given || !given->size || (object_is_at_hand(given) && given->on_device == on_device))
        return true;
    if (!task->opened && !(task->opened = array_new(task->n_inputs, 2 * sizeof(object_t *))))
        return FAIL_NO_HEAP(fault);
    object_t **opened = &task->opened[2 * (size_t)index + on_device];
    while (!*opened) {
        *opened = as_bytes && given->n_links > 1
                      ? object_gather(task->store, given, 0, given->size, on_device, fault)
                      : object_open(task->store, given, on_device, fault);
        if (!*opened && !task_reclaim(task))
            return false;
    }
    *input = *opened;
    return true;
}

bool task_input(gdrt_task_t *task, uint32_t index, bool on_device, object_t **input, fault_t *fault)
{
    return open_input(task, index, on_device, false, input, fault);
}

static bool lend_bytes(gdrt_task_t *task, uint32_t index, bool on_device, const void **data,
                       size_t *size, fault_t *fault)
{
    static const max_align_t nothing;
    object_t *input;
    if (!open_input(task, index, on_device, true, &input, fault)) {
        if (fault->status == GDRT_ERR_MEMORY && task->store->disk)
            text_append(fault->text, sizeof fault->text,
                        "; or read it in steps, with gdrt_task_read");
        return false;
    }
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

size_t gdrt_task_input_size(const gdrt_task_t *task, uint32_t index)
{
    return task && index < task->n_inputs && task->inputs[index] ? task->inputs[index]->size : 0;
}

static bool read_range(gdrt_task_t *task, uint32_t index, size_t offset, bool to_device, void *out,
                       size_t size, fault_t *fault)
{
    if (!task_check_range(task, index, offset, size, fault))
        return false;
    if (!size)
        return true;
    if (!out)
        return FAIL(fault, GDRT_ERR_INVALID, "`out` is NULL, but its size is %zu", size);
    if (to_device)
        return task_read(task, task->inputs[index], offset, size, out, true, fault);
    return object_copy_out(task->store, task->inputs[index], offset, size, out, false, fault);
}

gdrt_status_t gdrt_task_read(gdrt_task_t *task, uint32_t index, size_t offset, gdrt_memory_t memory,
                             void *out, size_t size)
{
    fault_t fault;
    return task_enter(task, memory, &fault) &&
                   task_leave(task, read_range(task, index, offset,
                                               memory == GDRT_MEMORY_DEVICE && task->store->gpu,
                                               out, size, &fault))
               ? GDRT_OK
               : fault_publish_from("gdrt_task_read", &fault);
}
