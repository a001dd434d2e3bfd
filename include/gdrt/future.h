/* Submitting work and collecting results. Any thread of the driver's process may call these.
 *
 * Submitting never waits, and never returns NULL: a call that cannot be made gives failed futures,
 * so errors are checked once, at the wait. Release every future that you are given. */
#ifndef GDRT_FUTURE_H
#define GDRT_FUTURE_H

#include <gdrt/types.h>

typedef struct gdrt_task_desc {
    size_t struct_size;
    const char *kind;
    const void *args; /* copied; at most 16 MiB */
    size_t args_size;
    gdrt_future_t *const *inputs; /* the task starts when these are ready, or fails with them */
    uint32_t n_inputs;
    uint32_t n_outputs; /* default 1 */
    uint32_t where;     /* GDRT_ON_WORKER(i); by default the scheduler chooses */
} gdrt_task_desc_t;

#define GDRT_TASK_DESC(...)                                                                        \
    ((gdrt_task_desc_t){.struct_size = sizeof(gdrt_task_desc_t), __VA_ARGS__})
#define GDRT_ON_WORKER(worker) ((uint32_t)(worker) + 1)

/* An all-to-all exchange. One `split` task runs for each input, with one output for each partition;
 * an output that it does not make is empty. These pieces go straight from worker to worker. One
 * `combine` task then runs for each partition, and its input i is the piece from split i.
 * gdrt_task_index tells a task which split or partition it is. */
typedef struct gdrt_shuffle_desc {
    size_t struct_size;
    const char *split;
    const char *combine;
    const void *args; /* copied, and given to both kinds */
    size_t args_size;
    gdrt_future_t *const *inputs;
    uint32_t n_inputs;
    uint32_t n_partitions; /* partition p is combined on worker p modulo the worker count */
} gdrt_shuffle_desc_t;

#define GDRT_SHUFFLE_DESC(...)                                                                     \
    ((gdrt_shuffle_desc_t){.struct_size = sizeof(gdrt_shuffle_desc_t), __VA_ARGS__})

/** Submit a task with no inputs and one output. `args` is copied. */
GDRT_API gdrt_future_t *gdrt_call(gdrt_t *rt, const char *kind, const void *args, size_t size);

/** Submit a task, and write one future for each of its outputs to `outputs`.
 *  The inputs may be released at once. The status may be ignored: the futures carry it too. */
GDRT_API gdrt_status_t gdrt_submit(gdrt_t *rt, const gdrt_task_desc_t *desc,
                                   gdrt_future_t **outputs);

/** Submit a shuffle, and write the future of each partition's combine task to `outputs`.
 *  The inputs may be released at once. The status may be ignored: the futures carry it too. */
GDRT_API gdrt_status_t gdrt_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc,
                                    gdrt_future_t **outputs);

/** Copy host memory into an object that tasks can take as an input. */
GDRT_API gdrt_future_t *gdrt_put(gdrt_t *rt, const void *data, size_t size);

/** Wait until a result exists, without moving it.
 *  A negative timeout waits for ever; 0 or NaN polls.
 *  Fails with the task's own error, or GDRT_ERR_TIMEOUT. */
GDRT_API gdrt_status_t gdrt_wait(gdrt_future_t *future, double timeout_seconds);

/** Wait for a result and copy it to host memory. `out` is written only on success.
 *  Fails with the task's own error, or GDRT_ERR_INVALID if `size` is not the result's size. */
GDRT_API gdrt_status_t gdrt_get(gdrt_future_t *future, void *out, size_t size);

/** Wait for a result of any size, and borrow it in host memory, aligned for any type.
 *  Valid until the future is released or the driver returns. Fails with the task's own error. */
GDRT_API gdrt_status_t gdrt_view(gdrt_future_t *future, const void **data, size_t *size);

/** Give up a future. Its task is not cancelled, and its result is freed once no task needs it.
 *  Accepts NULL, and may be called after gdrt_main has returned. */
GDRT_API void gdrt_release(gdrt_future_t *future);

#endif
