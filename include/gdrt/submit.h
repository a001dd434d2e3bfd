/* Submitting tasks, from any thread of the driver or of a task.
 *
 * A call that cannot be made gives failed futures, never NULL, so its status may be ignored and
 * errors checked once, at the wait; but if `desc` is NULL or has a wrong `struct_size`, it counts
 * as asking for one output. Inputs may be released at once. Release every future that you are
 * given. A call does not wait for its task, but it waits while the caller's pending tasks fill
 * GDRT_PENDING_MEMORY, and briefly if the scheduler is far behind. */
#ifndef GDRT_SUBMIT_H
#define GDRT_SUBMIT_H

#include <gdrt/checkpoint.h>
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
    int32_t priority;   /* of two ready tasks, the higher starts first */
    uint32_t retries;   /* how often to run it again if it fails; at most 65,535 */
    /* Above 0, the function runs on this many workers at once, each with the same arguments and
     * inputs, and with gdrt_task_comm. An output is what they make of it, end to end in rank order.
     * Such a task has no `where` or `retries`, and a task cannot submit one. Under
     * gdrt_main it cannot use a worker on rank 0, and so needs a launcher. */
    uint32_t n_ranks;
    uint64_t flags; /* GDRT_SAVE, or 0 */
} gdrt_task_desc_t;

#define GDRT_TASK_DESC(...)                                                                        \
    ((gdrt_task_desc_t){.struct_size = sizeof(gdrt_task_desc_t), __VA_ARGS__})
#define GDRT_ON_WORKER(worker) ((uint32_t)(worker) % UINT32_C(0x80000000) + 1)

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
    uint32_t n_partitions; /* at least 1; dealt in turn to the workers that can run `combine` */
    int32_t priority;
    gdrt_future_t *shared; /* if given, input 1 of every split: where to cut, for instance */
    uint64_t flags;        /* GDRT_SAVE, or 0 */
} gdrt_shuffle_desc_t;

#define GDRT_SHUFFLE_DESC(...)                                                                     \
    ((gdrt_shuffle_desc_t){.struct_size = sizeof(gdrt_shuffle_desc_t), __VA_ARGS__})

/** Submit a task with no inputs and one output. `args` is copied. */
GDRT_API gdrt_future_t *gdrt_call(gdrt_t *rt, const char *kind, const void *args, size_t size);

/** Submit a task, and write one future for each of its outputs to `outputs`. */
GDRT_API gdrt_status_t gdrt_submit(gdrt_t *rt, const gdrt_task_desc_t *desc,
                                   gdrt_future_t **outputs);

/** Submit `count` tasks like `desc`. Task i has index i, and a copy of item i as its arguments;
 *  with no items (NULL and 0), each has `desc->args`. Both at once are an error: pass what
 *  the tasks share as an input. `outputs` gets each task's futures in turn. */
GDRT_API gdrt_status_t gdrt_map(gdrt_t *rt, const gdrt_task_desc_t *desc, const void *items,
                                size_t item_size, size_t count, gdrt_future_t **outputs);

/** The same over futures: task i has `futures[i]` as input 0, and then `desc->inputs`. */
GDRT_API gdrt_status_t gdrt_map_futures(gdrt_t *rt, const gdrt_task_desc_t *desc,
                                        gdrt_future_t *const *futures, size_t count,
                                        gdrt_future_t **outputs);

/** Run a task of one output on every worker. The future is ready when all have ended, and holds
 *  their results end to end, in the order of the workers. It fails if any of them does.
 *  These tasks are run for their effect on each worker, so they cannot have GDRT_SAVE.
 *  Workers that have gone for good, or that join after the call, have no part in it. */
GDRT_API gdrt_future_t *gdrt_run_per_worker(gdrt_t *rt, const gdrt_task_desc_t *desc);

/** The same, on one worker of each node: to stage files into gdrt_task_folder, for instance. */
GDRT_API gdrt_future_t *gdrt_run_per_node(gdrt_t *rt, const gdrt_task_desc_t *desc);

/** Submit a shuffle, and write the future of each partition's combine task to `outputs`. */
GDRT_API gdrt_status_t gdrt_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc,
                                    gdrt_future_t **outputs);

#endif
