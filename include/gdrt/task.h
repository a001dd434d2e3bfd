/* What a task's function can call. `task` and every pointer that it hands out are valid until the
 * function has returned and its stream has drained. Its threads may call these at once.
 * Host memory is aligned as malloc's, and device memory to 256 bytes, except for a forwarded range
 * or a published buffer. */
#ifndef GDRT_TASK_H
#define GDRT_TASK_H

#include <gdrt/types.h>

/** The copy of the arguments, aligned as malloc's memory is; NULL if there are none. */
GDRT_API const void *gdrt_task_args(const gdrt_task_t *task);
GDRT_API size_t gdrt_task_args_size(const gdrt_task_t *task);

/** As the task was submitted with. */
GDRT_API uint32_t gdrt_task_input_count(const gdrt_task_t *task);
GDRT_API uint32_t gdrt_task_output_count(const gdrt_task_t *task);

/** The task's number in a map or shuffle, or its worker or node in a gdrt_run_per_*; else 0. */
GDRT_API uint32_t gdrt_task_index(const gdrt_task_t *task);

/** The worker that runs the task, and that worker's node, from 0. */
GDRT_API uint32_t gdrt_task_worker(const gdrt_task_t *task);
GDRT_API uint32_t gdrt_task_node(const gdrt_task_t *task);

/** How many threads to compute with: the worker's cores, or OMP_NUM_THREADS if that is set, but
 *  1 in a task that runs within a waiting task's parallel region. An OpenMP region in the task has
 * this many without being told. */
GDRT_API uint32_t gdrt_task_threads(const gdrt_task_t *task);

/** How often this task has failed before; above 0 only with `retries`. */
GDRT_API uint32_t gdrt_task_attempt(const gdrt_task_t *task);

/** Not 0 once the task is cancelled or the job is ending: its outputs will not be used. */
GDRT_API int gdrt_task_is_cancelled(const gdrt_task_t *task);

/** The kind's state on this worker: what its set-up made, or else what it was registered with. */
GDRT_API void *gdrt_task_state(const gdrt_task_t *task);

/** A handle for the task, and its threads, to submit tasks of its own with until it returns.
 *  A set-up cannot submit. */
GDRT_API gdrt_t *gdrt_task_runtime(const gdrt_task_t *task);

/** The path of the job's folder on this node, under GDRT_SCRATCH_DIR. It is made on first use,
 *  shared by the node's workers, and removed with its contents at shutdown. */
GDRT_API gdrt_status_t gdrt_task_folder(gdrt_task_t *task, const char **path);

/** The cudaStream_t to launch on, or NULL on a host worker. The task need not wait for it: outputs
 *  count as ready when the stream has done all that was queued before the function returned.
 *  Check launches with cudaGetLastError: the library cannot see a statically linked runtime's. */
GDRT_API void *gdrt_task_stream(gdrt_task_t *task);

/** Borrow an input, read-only, in the memory asked for. It is copied only if it lives in the other.
 *  Host data is ready on return, and device data in stream order. `size` may be NULL. */
GDRT_API gdrt_status_t gdrt_task_input(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                       const void **data, size_t *size);

/** An input's size, for which it need not be in memory; 0 if there is no such input. */
GDRT_API size_t gdrt_task_input_size(const gdrt_task_t *task, uint32_t index);

/** Copy `size` bytes of an input, from `offset` on, to `out`, which is in `memory`. Only that range
 *  is read, so the input may be larger than the worker's budget. Host data is ready on return, and
 *  device data in stream order. */
GDRT_API gdrt_status_t gdrt_task_read(gdrt_task_t *task, uint32_t index, size_t offset,
                                      gdrt_memory_t memory, void *out, size_t size);

/** The most of a memory that the worker can hand out at once, to all its tasks; SIZE_MAX if there
 *  is no limit. A task that may meet large data works in steps of about an eighth of this. */
GDRT_API size_t gdrt_task_budget(const gdrt_task_t *task, gdrt_memory_t memory);

/** Make an output in the worker's pool, for the task to fill. It stays there until it is needed
 *  elsewhere. An output that is never made is empty, and one made twice is an error.
 *  Fails with GDRT_ERR_MEMORY if the pool cannot hold it. */
GDRT_API gdrt_status_t gdrt_task_output(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                        size_t size, void **data);

/** Add a copy of `data`, which is in `memory`, to the end of an output. What has been added can be
 *  spilled, so the output may be larger than the worker's budget. Device data is read in stream
 *  order, and the buffer may be reused on return. Fails for an output that was made otherwise. */
GDRT_API gdrt_status_t gdrt_task_append(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                        const void *data, size_t size);

/** Take working memory from the worker's pool. It goes back when the task's stream has drained.
 *  Fails with GDRT_ERR_MEMORY if the pool cannot hold it. */
GDRT_API gdrt_status_t gdrt_task_alloc(gdrt_task_t *task, gdrt_memory_t memory, size_t size,
                                       void **data);

/** Give working memory back early. Work already queued on the task's stream may still use it.
 *  Accepts NULL. Fails with GDRT_ERR_INVALID for memory that this task has not taken. */
GDRT_API gdrt_status_t gdrt_task_free(gdrt_task_t *task, void *data);

/** Make an output of `size` bytes of an input, from `offset` on.
 *  Nothing is copied, unless the input is a published buffer or another process's shared memory. */
GDRT_API gdrt_status_t gdrt_task_forward(gdrt_task_t *task, uint32_t output, uint32_t input,
                                         size_t offset, size_t size);

/** Make output 0 as a copy of host memory. */
GDRT_API gdrt_status_t gdrt_task_return(gdrt_task_t *task, const void *data, size_t size);

/** Fail the task with a printf-style message. Returns GDRT_ERR_TASK, for the function to return.
 *  A function that returns the status of another failed call on its thread fails with that call's
 * message. */
GDRT_API gdrt_status_t gdrt_task_fail(gdrt_task_t *task, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** The same with a finished message, for languages that cannot call a variadic function. */
GDRT_API gdrt_status_t gdrt_task_fail_text(gdrt_task_t *task, const char *message);

#endif
