/* What a task's function sees: its arguments, inputs and outputs. The worker hands it over whole
 * and takes it back afterwards. Its lock is for the task's own threads, and only the public calls
 * take it. */
#ifndef GDRT_CLIENT_TASK_H
#define GDRT_CLIENT_TASK_H

#include "client/kinds.h"
#include "store/folder.h"
#include "store/store.h"

#include <gdrt/task.h>
#include <pthread.h>

/* What is the same for every task of a worker. */
typedef struct workplace {
    uint32_t worker, node;
    folder_t *folder;
} workplace_t;

/* Owns its objects. A zeroed one is empty. */
typedef struct blocks {
    object_t **items;
    size_t count, capacity;
} blocks_t;

/* Takes a part of each of a split's pieces, or NULL, ahead of its end. They are borrowed. */
typedef struct outlet {
    bool (*send)(struct outlet *outlet, object_t *const *parts, fault_t *fault);
} outlet_t;

struct gdrt_task {
    store_t *store;
    const workplace_t *place;
    const kind_t *kind;
    void *state;
    gdrt_t *rt;
    const void *args;
    size_t args_size;
    uint32_t index, attempt, threads;
    uint32_t n_inputs, n_outputs;
    gpu_stream_t stream;
    struct gang_comm *comm; /* of a gang's member, from the start of its function */
    _Atomic bool is_cancelled;

    pthread_mutex_t lock;
    object_t **inputs, **outputs; /* the objects are owned; NULL stands for an empty one */
    object_t **opened;            /* each input at hand: on the host, and then on the device */
    blocks_t *appended;           /* by output: the parts of one that is not whole yet */
    lease_t **readings;           /* by input: how far it has been read in steps */
    outlet_t *outlet;             /* of a split */
    blocks_t scratch;
    blocks_t retired; /* given back, but the stream may not have finished with them */
    bool uses_stream;
    gdrt_status_t status; /* once it has failed */
    char *failure;
};

/* task.c */

/* Records the first reason for which a task fails. */
void task_set_failure(gdrt_task_t *task, const fault_t *fault);

/* Takes the lock, unless the task is NULL or `memory` is no gdrt_memory_t. */
bool task_enter(gdrt_task_t *task, gdrt_memory_t memory, fault_t *fault);
/* Gives it up, and returns `ok`. */
bool task_leave(gdrt_task_t *task, bool ok);

/* Copies a range of any object, in stream order if either side is on a GPU. */
bool task_read(gdrt_task_t *task, const object_t *from, size_t offset, size_t size, void *to,
               bool to_device, fault_t *fault);
/* Waits for the stream, if it has been used. */
bool task_synchronize(gdrt_task_t *task, fault_t *fault);
/* The same, for a caller that does not have the task's lock. */
bool task_await_stream(gdrt_task_t *task, fault_t *fault);

/* Releases all that the task holds, except the arrays of inputs and outputs themselves. */
void task_clear(gdrt_task_t *task);

/* task_inputs.c */

bool task_check_input(const gdrt_task_t *task, uint32_t index, fault_t *fault);
bool task_check_range(const gdrt_task_t *task, uint32_t index, size_t offset, size_t size,
                      fault_t *fault);
/* Borrowed, and at hand until the task ends. An empty input may be NULL, which is no failure. */
bool task_input(gdrt_task_t *task, uint32_t index, bool on_device, object_t **input,
                fault_t *fault);

/* task_outputs.c */

/* A copy of a whole object, with its metadata, in stream order. */
object_t *task_duplicate(gdrt_task_t *task, const object_t *from, bool on_device, fault_t *fault);
/* Takes over the reference, also on failure. */
bool task_set_output(gdrt_task_t *task, uint32_t index, object_t *output, fault_t *fault);
/* Likewise, for a part that is complete. It is shelved, and comes after the output's others. */
bool task_append(gdrt_task_t *task, uint32_t index, object_t *part, fault_t *fault);
/* Once its function has returned: makes a chain of each output's parts. */
bool task_close_outputs(gdrt_task_t *task, fault_t *fault);

/* task_scratch.c */

/* Memory that lasts until the task's stream has drained, unless it is freed earlier. */
void *task_scratch(gdrt_task_t *task, size_t size, bool on_device, fault_t *fault);
/* After an allocation has failed: true if it is worth trying again. */
bool task_reclaim(gdrt_task_t *task);
/* Takes over the reference, unless it is out of memory. */
bool blocks_add(blocks_t *blocks, object_t *block);
/* The reference to the one that has this data, or NULL. */
object_t *blocks_take_at(blocks_t *blocks, const void *data);
void blocks_release(blocks_t *blocks);

#endif
