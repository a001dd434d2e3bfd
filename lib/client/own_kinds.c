#include "client/own_kinds.h"

#include "client/resume.h"
#include "client/task.h"
#include "store/access.h"

static bool concat_in_steps(gdrt_task_t *task, fault_t *fault)
{
    for (uint32_t i = 0; i < task->n_inputs; i++) {
        const size_t size = gdrt_task_input_size(task, i);
        if (!size)
            continue;
        object_t *copy =
            object_gather_in_steps(task->store, task->inputs[i], 0, size, false, fault);
        if (!copy || !task_append(task, 0, copy, fault))
            return false;
    }
    return true;
}

static gdrt_status_t concat(gdrt_task_t *task)
{
    size_t total = 0;
    for (uint32_t i = 0; i < task->n_inputs; i++)
        total += gdrt_task_input_size(task, i);
    fault_t fault;
    if (store_is_large(task->store, total, false))
        return concat_in_steps(task, &fault) ? GDRT_OK : fault_publish(&fault);
    void *output;
    const gdrt_status_t status = gdrt_task_output(task, 0, GDRT_MEMORY_HOST, total, &output);
    if (status != GDRT_OK)
        return status;
    char *to = output;
    for (uint32_t i = 0; i < task->n_inputs; to += gdrt_task_input_size(task, i++)) {
        const object_t *input = task->inputs[i];
        if (input && !task_read(task, input, 0, input->size, to, false, &fault))
            return fault_publish(&fault);
    }
    return GDRT_OK;
}

/* Mostly one member makes the whole output, which then stays as and where it is. */
static gdrt_status_t unite(gdrt_task_t *task)
{
    uint32_t n_parts = 0, last = 0;
    for (uint32_t i = 0; i < task->n_inputs; i++) {
        if (gdrt_task_input_size(task, i) ||
            (!n_parts && task->inputs[i] && task->inputs[i]->meta_size))
            last = i;
        n_parts += gdrt_task_input_size(task, i) > 0;
    }
    return n_parts > 1 ? concat(task)
                       : gdrt_task_forward(task, 0, last, 0, gdrt_task_input_size(task, last));
}

static gdrt_status_t keep(gdrt_task_t *task)
{
    return gdrt_task_forward(task, 0, 0, 0, gdrt_task_input_size(task, 0));
}

const kind_t client_kinds[CLIENT_KIND_COUNT] = {
    {.name = KIND_CONCAT, .host = concat},
    {.name = KIND_UNITE, .host = unite},
    {.name = KIND_KEEP, .host = keep, .pin = PIN_LOOSE},
    {.name = KIND_RESTORE, .host = restoring_task, .pin = PIN_LOOSE}};
