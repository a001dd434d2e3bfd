/* Record batches that have been taken over from a producer, to be made into frames. */
#ifndef GDRT_TABLE_ARROW_SOURCE_H
#define GDRT_TABLE_ARROW_SOURCE_H

#include "table/arrow/fields.h"
#include "table/frame.h"

#include <gdrt/task.h>

/* Zeroed but for the first group, it is ready for one of the calls that take. */
typedef struct arrow_source {
    store_t *store;
    gdrt_task_t *task; /* if any: its stream may still be writing a device array */
    bool must_copy;    /* no frame may point into its buffers */

    const struct ArrowSchema *fields;
    struct ArrowSchema own_fields; /* released with the source, if given */
    schema_t *schema;
    bool on_device;
    struct ArrowDeviceArrayStream stream; /* released once it has ended */
    struct held_batch **batches;
    size_t n_batches, capacity;
    uint64_t rows;     /* in all the batches so far */
    size_t next_batch; /* where the next frame starts; it has let go of the earlier ones */
    uint64_t next_row;
    bool is_large;       /* that batch is too much for the budget, as its reader has found */
    bool is_crowded_out; /* a task holds the budget, so the driver's rows go straight to the disk */
} arrow_source_t;

/* Each takes over the array or stream, which may be NULL, also on failure. They borrow `fields`,
 * and the struct of a host stream. Of a stream, they read only the schema. */
bool arrow_source_take_array(arrow_source_t *source, const struct ArrowSchema *fields,
                             struct ArrowArray *array, fault_t *fault);
bool arrow_source_take_device_array(arrow_source_t *source, const struct ArrowSchema *fields,
                                    struct ArrowDeviceArray *array, fault_t *fault);
bool arrow_source_take_stream(arrow_source_t *source, struct ArrowArrayStream *stream,
                              fault_t *fault);
bool arrow_source_take_device_stream(arrow_source_t *source, struct ArrowDeviceArrayStream *stream,
                                     fault_t *fault);

/* Reads a batch from the stream, if there is none in hand and one is left. */
bool arrow_source_pull(arrow_source_t *source, fault_t *fault);
/* Reads them all. */
bool arrow_source_drain(arrow_source_t *source, fault_t *fault);

/* Of the batch in hand; 0 if there is none. */
uint64_t arrow_source_batch_rows(const arrow_source_t *source);
uint64_t arrow_source_rows_left(const arrow_source_t *source);
/* A scattered frame of its next rows, at least one. `converted` bytes of it are from a pool. */
object_t *arrow_source_peek(const arrow_source_t *source, uint64_t rows, uint64_t *converted,
                            fault_t *fault);
void arrow_source_skip(arrow_source_t *source, uint64_t rows);

/* A batch is released once no frame needs it either. */
void arrow_source_close(arrow_source_t *source);

#endif
