/* What a task's function sees: its arguments, inputs and outputs. It needs no lock, since the
 * worker hands it over whole and takes it back afterwards. */
#ifndef GDRT_CLIENT_TASK_H
#define GDRT_CLIENT_TASK_H

#include "client/kinds.h"
#include "store/store.h"

#include <gdrt/task.h>

struct gdrt_task {
    store_t *store;
    const kind_t *kind;
    const void *args;
    size_t args_size;
    uint32_t worker, index;
    uint32_t n_inputs, n_outputs;
    object_t **inputs, **outputs; /* owned; NULL stands for an empty object */
    object_t **twins;             /* inputs, copied to the other memory */
    object_t **scratch;
    size_t n_scratch, scratch_capacity;
    bool uses_stream;
    gdrt_status_t status; /* once it has failed */
    char *failure;
};

/* Records the first reason for which a task fails. */
void task_set_failure(gdrt_task_t *task, const fault_t *fault);

/* Borrowed. An empty input may be NULL, which is no failure. */
bool task_input(gdrt_task_t *task, uint32_t index, bool on_device, object_t **input,
                fault_t *fault);
/* Takes over the reference, also on failure. */
bool task_set_output(gdrt_task_t *task, uint32_t index, object_t *output, fault_t *fault);

/* Memory that lasts until the task's stream has drained, unless it is freed earlier. */
void *task_scratch(gdrt_task_t *task, size_t size, bool on_device, fault_t *fault);
void task_scratch_free(gdrt_task_t *task, void *block);

/* Copies between any two memories, in stream order if either is a GPU's. */
bool task_copy(gdrt_task_t *task, void *to, const void *from, size_t size, bool involves_device,
               fault_t *fault);
/* Waits for the stream, if it has been used. */
bool task_synchronize(gdrt_task_t *task, fault_t *fault);

/* Fails for a NULL task or a value that is no gdrt_memory_t. */
bool task_check_call(const gdrt_task_t *task, gdrt_memory_t memory, fault_t *fault);

/* Releases all that the task holds. */
void task_clear(gdrt_task_t *task);

/* Whether the calling thread is inside a task's function. */
extern _Thread_local bool task_is_running;

#endif
