/* Tables in and out through Apache Arrow's C Data, Stream and Device interfaces. This needs no
 * Arrow library, and the structs are named but not defined: take them from your producer's header,
 * or from <gdrt/arrow_abi.h>.
 *
 * An array here is a record batch: a struct array with a child for each column.
 * A call that imports takes over the array or stream, also when it fails, and only borrows the
 * schema. Buffers are used in place where their layout allows, so they must not change until they
 * are released. That may happen on any thread, and at the latest as the runtime stops, unless
 * an export still points into them. Until then they count against the worker's budget, and they are
 * released early if they must be spilled. A batch of over a third of the budget is copied in steps.
 * What is exported is read-only. Host memory stays valid until you release it, even after the
 * runtime has stopped; GPU memory until then at most. */
#ifndef GDRT_ARROW_H
#define GDRT_ARROW_H

#include <gdrt/table.h>

struct ArrowArray;
struct ArrowArrayStream;
struct ArrowDeviceArray;
struct ArrowDeviceArrayStream;

/** Make a table of rows that the driver has, cut in order into `n_partitions` (0: one for each
 *  worker) and spread over the workers. */
GDRT_API gdrt_table_t *gdrt_table_from_arrow(gdrt_t *rt, const struct ArrowSchema *schema,
                                             struct ArrowArray *array, uint32_t n_partitions);

/** The same for a stream, which is read to its end before the call returns. */
GDRT_API gdrt_table_t *gdrt_table_from_arrow_stream(gdrt_t *rt, struct ArrowArrayStream *stream,
                                                    uint32_t n_partitions);

/** The same for an array in host memory or on this rank's GPU. Waits for its `sync_event`. */
GDRT_API gdrt_table_t *gdrt_table_from_arrow_device(gdrt_t *rt, const struct ArrowSchema *schema,
                                                    struct ArrowDeviceArray *array,
                                                    uint32_t n_partitions);

/** The same for a stream of such arrays. */
GDRT_API gdrt_table_t *gdrt_table_from_arrow_device_stream(gdrt_t *rt,
                                                           struct ArrowDeviceArrayStream *stream,
                                                           uint32_t n_partitions);

/** Export a whole table of any size, without waiting. The stream gives the rows in order, in one or
 *  more batches for each partition that has any, as suits this rank's budget. It fetches each when
 *  it is asked for, and reports a failed partition's error. The table may be released.
 *  `stream` is written only on success. */
GDRT_API gdrt_status_t gdrt_table_to_arrow_stream(const gdrt_table_t *table,
                                                  struct ArrowArrayStream *stream);

/** Wait for one partition, and export it in host memory. `schema` may be NULL. Both are written
 *  only on success. Fails with GDRT_ERR_MEMORY if this rank's budget cannot hold it. */
GDRT_API gdrt_status_t gdrt_table_to_arrow(const gdrt_table_t *table, uint32_t partition,
                                           struct ArrowSchema *schema, struct ArrowArray *array);

/** The same, in the memory asked for. GDRT_MEMORY_DEVICE is this rank's GPU, or the host if it has
 *  none: see `device_type`. The data is ready on return. */
GDRT_API gdrt_status_t gdrt_table_to_arrow_device(const gdrt_table_t *table, uint32_t partition,
                                                  gdrt_memory_t memory, struct ArrowSchema *schema,
                                                  struct ArrowDeviceArray *array);

/** Export a whole table as gdrt_table_to_arrow_stream does, in the memory asked for. */
GDRT_API gdrt_status_t gdrt_table_to_arrow_device_stream(const gdrt_table_t *table,
                                                         gdrt_memory_t memory,
                                                         struct ArrowDeviceArrayStream *stream);

/** In a task: make an output that is a table partition. A GPU worker uploads host memory. A stream
 * is taken a batch at a time, so it may be larger than the budget; small batches are copied
 * together. A device array is read after its `sync_event`, and after what is queued on the task's
 * stream. */
GDRT_API gdrt_status_t gdrt_task_output_arrow(gdrt_task_t *task, uint32_t index,
                                              const struct ArrowSchema *schema,
                                              struct ArrowArray *array);
GDRT_API gdrt_status_t gdrt_task_output_arrow_stream(gdrt_task_t *task, uint32_t index,
                                                     struct ArrowArrayStream *stream);
GDRT_API gdrt_status_t gdrt_task_output_arrow_device(gdrt_task_t *task, uint32_t index,
                                                     const struct ArrowSchema *schema,
                                                     struct ArrowDeviceArray *array);
GDRT_API gdrt_status_t gdrt_task_output_arrow_device_stream(gdrt_task_t *task, uint32_t index,
                                                            struct ArrowDeviceArrayStream *stream);

/** In a task: export an input that is a table partition, as gdrt_table_to_arrow and
 *  gdrt_table_to_arrow_device do. It may outlive the task. */
GDRT_API gdrt_status_t gdrt_task_input_arrow(gdrt_task_t *task, uint32_t index,
                                             struct ArrowSchema *schema, struct ArrowArray *array);
GDRT_API gdrt_status_t gdrt_task_input_arrow_device(gdrt_task_t *task, uint32_t index,
                                                    gdrt_memory_t memory,
                                                    struct ArrowSchema *schema,
                                                    struct ArrowDeviceArray *array);

#endif
