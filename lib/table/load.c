#include "table/load.h"

#include "client/task.h"
#include "store/access.h"
#include "table/kinds.h"

#include <gdrt/runtime.h>

static object_t *next_frame(arrow_source_t *source, uint64_t rows, bool must_copy, fault_t *fault)
{
    object_t *frame = arrow_source_frame(source, rows, fault);
    if (!frame || !must_copy)
        return frame;
    object_t *copy = object_gather(source->store, frame, 0, frame->size, frame->on_device, fault);
    object_release(frame);
    return copy;
}

bool load_table(gdrt_t *rt, arrow_source_t *source, uint32_t n_partitions, bool must_copy,
                gdrt_table_t **table, fault_t *fault)
{
    if (!(*table = table_new(rt, schema_copy(source->schema, fault), n_partitions, fault)))
        return false;
    (*table)->plan = "loaded by the driver";
    const uint32_t count = (*table)->n_partitions;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t rows = source->rows / count + (i < source->rows % count);
        object_t *frame = next_frame(source, rows, must_copy, fault);
        if (frame)
            (*table)->partitions[i] =
                client_send(rt, frame, KIND_TABLE_UPLOAD, i % gdrt_worker_count(rt), fault);
        object_release(frame);
        if (!(*table)->partitions[i])
            return false;
    }
    return true;
}

static bool set_output(gdrt_task_t *task, uint32_t index, object_t *frame, bool must_copy,
                       fault_t *fault)
{
    if (!must_copy && (frame->on_device || !task->store->gpu))
        return task_set_output(task, index, object_hold(frame), fault);
    object_t *copy = task_duplicate(task, frame, true, fault);
    if (copy && task_synchronize(task, fault))
        return task_set_output(task, index, copy, fault);
    object_release(copy);
    return false;
}

bool load_output(gdrt_task_t *task, uint32_t index, arrow_source_t *source, bool must_copy,
                 fault_t *fault)
{
    object_t *frame = arrow_source_frame(source, source->rows, fault);
    const bool ok = frame && task_enter(task, GDRT_MEMORY_HOST, fault) &&
                    task_leave(task, set_output(task, index, frame, must_copy, fault));
    object_release(frame);
    return ok;
}
