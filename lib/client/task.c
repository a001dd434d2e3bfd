/* What a task knows about itself, its stream, and its failure. */
#include "client/task.h"

#include "store/access.h"
#include "store/foreign.h"

void task_set_failure(gdrt_task_t *task, const fault_t *fault)
{
    if (task->status != GDRT_OK)
        return;
    task->status = fault->status;
    task->failure = strdup(fault->text);
}

bool task_enter(gdrt_task_t *task, gdrt_memory_t memory, fault_t *fault)
{
    if (!task)
        return FAIL(fault, GDRT_ERR_INVALID, "the task is NULL");
    if (!foreign_check_kind(memory, fault))
        return false;
    pthread_mutex_lock(&task->lock);
    return true;
}

bool task_leave(gdrt_task_t *task, bool ok)
{
    pthread_mutex_unlock(&task->lock);
    return ok;
}

bool task_read(gdrt_task_t *task, const object_t *from, size_t offset, size_t size, void *to,
               bool to_device, fault_t *fault)
{
    task->uses_stream |= size && (from->on_device || to_device);
    return object_read(task->store, from, offset, size,
                       (copy_target_t){to, to_device, task->stream}, fault);
}

bool task_await_stream(gdrt_task_t *task, fault_t *fault)
{
    return task_enter(task, GDRT_MEMORY_HOST, fault) &&
           task_leave(task, task_synchronize(task, fault));
}

bool task_synchronize(gdrt_task_t *task, fault_t *fault)
{
    device_t *device = task->store->device;
    return !task->uses_stream || device->gpu->synchronize(device, task->stream, fault);
}

static void release_all(object_t **objects, size_t count)
{
    for (size_t i = 0; objects && i < count; i++)
        object_release(objects[i]);
}

void task_clear(gdrt_task_t *task)
{
    for (uint32_t i = 0; task->readings && i < task->n_inputs; i++)
        if (task->readings[i])
            task->readings[i]->ended(task->readings[i]);
    for (uint32_t i = 0; task->appended && i < task->n_outputs; i++)
        blocks_release(&task->appended[i]);
    release_all(task->inputs, task->n_inputs);
    release_all(task->opened, 2 * (size_t)task->n_inputs);
    release_all(task->outputs, task->n_outputs);
    blocks_release(&task->scratch);
    blocks_release(&task->retired);
    free(task->readings);
    free(task->appended);
    free(task->opened);
    free(task->failure);
    pthread_mutex_destroy(&task->lock);
}

const void *gdrt_task_args(const gdrt_task_t *task)
{
    return task && task->args_size ? task->args : NULL;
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
    return task ? task->place->worker : 0;
}

uint32_t gdrt_task_node(const gdrt_task_t *task)
{
    return task ? task->place->node : 0;
}

uint32_t gdrt_task_threads(const gdrt_task_t *task)
{
    return task ? task->threads : 0;
}

uint32_t gdrt_task_attempt(const gdrt_task_t *task)
{
    return task ? task->attempt : 0;
}

int gdrt_task_is_cancelled(const gdrt_task_t *task)
{
    return task && task->is_cancelled;
}

void *gdrt_task_state(const gdrt_task_t *task)
{
    return task ? task->state : NULL;
}

size_t gdrt_task_budget(const gdrt_task_t *task, gdrt_memory_t memory)
{
    return task ? pool_capacity(store_pool(task->store, memory == GDRT_MEMORY_DEVICE)) : 0;
}

gdrt_t *gdrt_task_runtime(const gdrt_task_t *task)
{
    return task ? task->rt : NULL;
}

gdrt_status_t gdrt_task_folder(gdrt_task_t *task, const char **path)
{
    if (!task || !path)
        return fault_report(GDRT_ERR_INVALID, "gdrt_task_folder: %s is NULL",
                            task ? "`path`" : "the task");
    fault_t fault;
    *path = folder_open(task->place->folder, &fault);
    return *path ? GDRT_OK : fault_publish_from("gdrt_task_folder", &fault);
}

void *gdrt_task_stream(gdrt_task_t *task)
{
    if (!task || !task->store->gpu)
        return NULL;
    pthread_mutex_lock(&task->lock);
    task->uses_stream = true;
    pthread_mutex_unlock(&task->lock);
    return task->store->device->gpu->stream(task->store->device, task->stream);
}

gdrt_status_t gdrt_task_fail(gdrt_task_t *task, const char *format, ...)
{
    fault_t fault = {.status = GDRT_ERR_TASK, .text = "no message was given"};
    va_list args;
    va_start(args, format);
    if (format)
        (void)vsnprintf(fault.text, sizeof fault.text, format, args);
    va_end(args);
    if (task) {
        pthread_mutex_lock(&task->lock);
        task_set_failure(task, &fault);
        pthread_mutex_unlock(&task->lock);
    }
    return fault_publish(&fault);
}
