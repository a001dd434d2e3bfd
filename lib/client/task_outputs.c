/* A task's outputs. */
#include "client/task.h"
#include "store/access.h"
#include "store/chain.h"

/* Smaller parts are put together, since each has its costs and the smallest cannot be spilled. */
enum { SMALL_PART = 64 << 10 };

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

static bool check_output_index(const gdrt_task_t *task, uint32_t index, bool appends,
                               fault_t *fault)
{
    if (index >= task->n_outputs)
        return FAIL(fault, GDRT_ERR_INVALID, "there is no output %u: the task has %u", index,
                    task->n_outputs);
    return (!task->outputs[index] &&
            (appends || !task->appended || !task->appended[index].count)) ||
           FAIL(fault, GDRT_ERR_INVALID, "output %u has been made already", index);
}

bool task_set_output(gdrt_task_t *task, uint32_t index, object_t *output, fault_t *fault)
{
    if (!check_output_index(task, index, false, fault)) {
        object_release(output);
        return false;
    }
    task->outputs[index] = output;
    task->uses_stream |= output->on_device;
    return true;
}

/* One that leaves inside a message is never refused, so a task that holds all else can still end.
 */
static object_t *new_output(gdrt_task_t *task, size_t size, bool on_device, fault_t *fault)
{
    if (size <= WIRE_MAX_INLINE && !(on_device && task->store->gpu))
        return object_make(task->store, (object_spec_t){size, .travels_inline = true}, fault);
    return new_object(task, size, on_device, NULL, 0, fault);
}

static void *make_output(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, size_t size,
                         fault_t *fault)
{
    if (!task_enter(task, memory, fault))
        return NULL;
    object_t *output = check_output_index(task, index, false, fault)
                           ? new_output(task, size, memory == GDRT_MEMORY_DEVICE, fault)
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

bool task_append(gdrt_task_t *task, uint32_t index, object_t *part, fault_t *fault)
{
    const bool follows = task->appended && index < task->n_outputs && task->appended[index].count;
    part = follows ? object_shelve_part(task->store, part) : object_shelve(task->store, part);
    if (check_output_index(task, index, true, fault) &&
        (((task->appended || (task->appended = array_new(task->n_outputs, sizeof(blocks_t)))) &&
          blocks_add(&task->appended[index], part)) ||
         FAIL_NO_HEAP(fault)))
        return true;
    object_release(part);
    return false;
}

bool task_close_outputs(gdrt_task_t *task, fault_t *fault)
{
    for (uint32_t i = 0; task->appended && i < task->n_outputs; i++) {
        blocks_t *parts = &task->appended[i];
        if (parts->count && !(task->outputs[i] = chain_of(parts->items, parts->count, fault)))
            return false;
        blocks_release(parts);
    }
    return true;
}

/* Like a binary counter, so that a byte is copied only a few times. */
static bool merge_small_parts(store_t *store, blocks_t *parts, fault_t *fault)
{
    while (parts->count > 1) {
        object_t **pair = &parts->items[parts->count - 2];
        const size_t size = pair[0]->size + pair[1]->size;
        if (size > min_u64(SMALL_PART, store_step_size(store, pair[0]->on_device)) ||
            pair[0]->size > 2 * pair[1]->size)
            break;
        object_t *both = chain_of(pair, 2, fault);
        object_t *merged =
            both ? object_gather(store, both, 0, size, both->on_device, fault) : NULL;
        object_release(both);
        if (!merged)
            return false;
        object_release(pair[0]);
        object_release(pair[1]);
        pair[0] = object_shelve(store, merged);
        parts->count--;
    }
    return true;
}

static bool append_part(gdrt_task_t *task, uint32_t index, const object_t *from, size_t offset,
                        size_t size, fault_t *fault)
{
    object_t *part = new_object(task, size, from->on_device, NULL, 0, fault);
    if (!part)
        return false;
    bool ok = task_read(task, from, offset, size, part->data, part->on_device, fault);
    ok = ok && (!from->on_device || task_synchronize(task, fault));
    if (!ok) {
        object_release(part);
        return false;
    }
    /* Before the new part joins them, so that a failure adds nothing. */
    if (task->appended && !merge_small_parts(task->store, &task->appended[index], fault)) {
        object_release(part);
        return false;
    }
    return task_append(task, index, part, fault);
}

static bool append(gdrt_task_t *task, uint32_t index, const object_t *from, fault_t *fault)
{
    if (!check_output_index(task, index, true, fault))
        return false;
    if (from->size > LARGEST_COPY)
        return FAIL(fault, GDRT_ERR_INVALID, "the size is %zu; is it negative?", from->size);
    if (from->size && !from->data)
        return FAIL(fault, GDRT_ERR_INVALID, "the data is NULL, but its size is %zu", from->size);
    if (task->appended && task->appended[index].count && task->appended[index].items[0]->meta_size)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "output %u is a table partition; add to it with gdrt_task_append_batch", index);
    const size_t step = store_step_size(task->store, from->on_device);
    for (size_t done = 0; done < from->size; done += step) {
        if (!append_part(task, index, from, done, min_u64(step, from->size - done), fault)) {
            if (done) /* the output would have a part of it */
                task_set_failure(task, fault);
            return false;
        }
    }
    return true;
}

gdrt_status_t gdrt_task_append(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                               const void *data, size_t size)
{
    fault_t fault;
    if (!task_enter(task, memory, &fault))
        return fault_publish_from("gdrt_task_append", &fault);
    const object_t from = {.size = size,
                           .data = (void *)data,
                           .on_device = memory == GDRT_MEMORY_DEVICE && task->store->gpu};
    return task_leave(task, append(task, index, &from, &fault))
               ? GDRT_OK
               : fault_publish_from("gdrt_task_append", &fault);
}

/* Another process's memory is read-only here, and a network card cannot register that. The
 * application's must be free again when its readers have ended. */
static bool can_be_kept(const object_t *object)
{
    return object->spans || (!object->lease && (!object->segment.stamp || object->pool));
}

static object_t *take_range(gdrt_task_t *task, object_t *whole, size_t offset, size_t size,
                            fault_t *fault)
{
    if (!whole)
        return new_object(task, 0, false, NULL, 0, fault);
    const bool travels_inline = size <= WIRE_MAX_INLINE && !whole->on_device;
    if (can_be_kept(whole) && (size == whole->size || !travels_inline))
        return chain_range(whole, offset, size, fault);
    const size_t meta_size = size == whole->size ? whole->meta_size : 0;
    if (!meta_size && store_is_large(task->store, size, whole->on_device))
        return object_gather_in_steps(task->store, whole, offset, size, whole->on_device, fault);
    object_t *copy = new_object(task, size, whole->on_device, whole->meta, meta_size, fault);
    if (copy && task_read(task, whole, offset, size, copy->data, copy->on_device, fault))
        return copy;
    object_release(copy);
    return NULL;
}

static bool forward(gdrt_task_t *task, uint32_t output, uint32_t input, size_t offset, size_t size,
                    fault_t *fault)
{
    object_t *range = task_check_range(task, input, offset, size, fault)
                          ? take_range(task, task->inputs[input], offset, size, fault)
                          : NULL;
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
