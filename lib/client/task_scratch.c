/* A task's working memory. */
#include "client/task.h"

enum { MOST_RETIRED = 32 };

bool blocks_add(blocks_t *blocks, object_t *block)
{
    if (!ARRAY_RESERVE(blocks->items, blocks->capacity, blocks->count + 1))
        return false;
    blocks->items[blocks->count++] = block;
    return true;
}

static object_t *blocks_take(blocks_t *blocks, size_t index)
{
    object_t *block = blocks->items[index];
    blocks->items[index] = blocks->items[--blocks->count];
    return block;
}

object_t *blocks_take_at(blocks_t *blocks, const void *data)
{
    for (size_t i = blocks->count; i--;)
        if (blocks->items[i]->data == data)
            return blocks_take(blocks, i);
    return NULL;
}

void blocks_release(blocks_t *blocks)
{
    if (!blocks->items)
        return;
    while (blocks->count)
        object_release(blocks->items[--blocks->count]);
    free(blocks->items);
    *blocks = (blocks_t){0};
}

bool task_reclaim(gdrt_task_t *task)
{
    fault_t ignored; /* the task fails for it when its stream is polled */
    if (!task->retired.count || !task_synchronize(task, &ignored))
        return false;
    blocks_release(&task->retired);
    return true;
}

/* Only device memory: the stream orders its old uses before its new ones. */
static object_t *reuse_retired(gdrt_task_t *task, size_t size)
{
    for (size_t i = 0; i < task->retired.count; i++) {
        const object_t *block = task->retired.items[i];
        if (block->on_device && block->size >= size && block->size / 2 <= size)
            return blocks_take(&task->retired, i);
    }
    return NULL;
}

void *task_scratch(gdrt_task_t *task, size_t size, bool on_device, fault_t *fault)
{
    if (!ARRAY_RESERVE(task->scratch.items, task->scratch.capacity, task->scratch.count + 1)) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    object_t *block = on_device ? reuse_retired(task, size) : NULL;
    while (!block && !(block = object_new_scratch(task->store, size, on_device, fault)))
        if (!task_reclaim(task))
            return NULL;
    task->scratch.items[task->scratch.count++] = block;
    task->uses_stream |= block->on_device;
    return block->data;
}

static bool retire(gdrt_task_t *task, void *data, fault_t *fault)
{
    object_t *block = blocks_take_at(&task->scratch, data);
    if (!block)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%p is not memory that this task has from gdrt_task_alloc", data);
    if (!task->uses_stream)
        object_release(block);
    else if (!blocks_add(&task->retired, block))
        blocks_add(&task->scratch, block); /* which has just had room for it */
    else if (task->retired.count > MOST_RETIRED)
        task_reclaim(task);
    return true;
}

gdrt_status_t gdrt_task_alloc(gdrt_task_t *task, gdrt_memory_t memory, size_t size, void **data)
{
    if (!data)
        return fault_report(GDRT_ERR_INVALID, "gdrt_task_alloc: `data` is NULL");
    fault_t fault;
    *data = NULL;
    if (task_enter(task, memory, &fault)) {
        *data = task_scratch(task, size, memory == GDRT_MEMORY_DEVICE, &fault);
        task_leave(task, true);
    }
    return *data ? GDRT_OK : fault_publish_from("gdrt_task_alloc", &fault);
}

gdrt_status_t gdrt_task_free(gdrt_task_t *task, void *data)
{
    fault_t fault;
    return task_enter(task, GDRT_MEMORY_HOST, &fault) &&
                   task_leave(task, !data || retire(task, data, &fault))
               ? GDRT_OK
               : fault_publish_from("gdrt_task_free", &fault);
}
