/* Record batches that have been taken over from a producer, to be made into frames. */
#ifndef GDRT_TABLE_ARROW_SOURCE_H
#define GDRT_TABLE_ARROW_SOURCE_H

#include "table/arrow/fields.h"
#include "table/frame.h"

#include <gdrt/task.h>

/* Zeroed but for its store and task, it is ready for one of the calls that take. */
typedef struct arrow_source {
    store_t *store;
    gdrt_task_t *task; /* if any: its stream may still be writing a device array */
    const struct ArrowSchema *fields;
    struct ArrowSchema own_fields; /* released with the source, if given */
    schema_t *schema;
    bool on_device;
    struct held_batch **batches;
    size_t n_batches, capacity;
    uint64_t rows;
    size_t n_released;
    size_t next_batch; /* where the next frame starts */
    uint64_t next_row;
} arrow_source_t;

/* Each takes over the array or stream, which may be NULL, also on failure. They borrow `fields`. */
bool arrow_source_take_array(arrow_source_t *source, const struct ArrowSchema *fields,
                             struct ArrowArray *array, fault_t *fault);
bool arrow_source_take_device_array(arrow_source_t *source, const struct ArrowSchema *fields,
                                    struct ArrowDeviceArray *array, fault_t *fault);
bool arrow_source_take_stream(arrow_source_t *source, struct ArrowArrayStream *stream,
                              fault_t *fault);
bool arrow_source_take_device_stream(arrow_source_t *source, struct ArrowDeviceArrayStream *stream,
                                     fault_t *fault);

/* The next rows: in place if one batch has them all, and otherwise in host memory. */
object_t *arrow_source_frame(arrow_source_t *source, uint64_t rows, fault_t *fault);

/* A batch is released once no frame needs it either. */
void arrow_source_close(arrow_source_t *source);

#endif
