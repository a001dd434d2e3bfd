#include "table/inputs.h"

#include "base/text.h"
#include "client/task.h"
#include "table/batch.h"
#include "table/cursor.h"

/* Rows that the task has borrowed. Owns the object and the batch's arrays. */
typedef struct borrowed {
    opened_t rows;
    void *arrays;
    gdrt_batch_t batch;
} borrowed_t;

typedef struct reading {
    lease_t lease;
    schema_t *schema;
    cursor_t cursor;
    borrowed_t step, whole[2]; /* the latter on the host, and on the device */
} reading_t;

static void end_loan(borrowed_t *loan)
{
    object_release(loan->rows.object);
    free(loan->arrays);
}

static void end_reading(lease_t *lease)
{
    reading_t *reading = (reading_t *)lease;
    end_loan(&reading->step);
    end_loan(&reading->whole[0]);
    end_loan(&reading->whole[1]);
    pile_clear(&reading->cursor.pile);
    free(reading->schema);
    free(reading);
}

static reading_t *begin_reading(object_t *input, fault_t *fault)
{
    reading_t *reading = calloc(1, sizeof *reading);
    if (!reading) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    reading->lease.ended = end_reading;
    reading->cursor.pile.schema = reading->schema =
        frame_schema(input->meta, input->meta_size, fault);
    if (reading->schema && pile_add(&reading->cursor.pile, input, fault))
        return reading;
    end_reading(&reading->lease);
    return NULL;
}

static reading_t *find_reading(gdrt_task_t *task, uint32_t index, fault_t *fault)
{
    if (!task_check_input(task, index, fault))
        return NULL;
    if (!task->inputs[index]) {
        FAIL(fault, GDRT_ERR_INVALID, "input %u is an empty piece, with no columns", index);
        return NULL;
    }
    if (!task->readings && !(task->readings = array_new(task->n_inputs, sizeof(lease_t *)))) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    if (!task->readings[index] &&
        !(task->readings[index] = (lease_t *)begin_reading(task->inputs[index], fault)))
        fault_prefix(fault, "input %u", index);
    return (reading_t *)task->readings[index];
}

static bool uses_device(gdrt_task_t *task, gdrt_memory_t memory)
{
    const bool on_device = memory == GDRT_MEMORY_DEVICE && task->store->gpu;
    task->uses_stream |= on_device;
    return on_device;
}

/* A partition of one frame is the input itself, whose copies the task and the worker keep. */
static object_t *open_whole(gdrt_task_t *task, uint32_t index, const reading_t *reading,
                            bool on_device, frame_t *frame, fault_t *fault)
{
    const pile_t *pile = &reading->cursor.pile;
    object_t *object;
    if (pile->count == 1) {
        *frame = pile->parts[0].frame;
        return task_input(task, index, on_device, &object, fault) ? object_hold(object) : NULL;
    }
    while (!(object = cursor_whole(&reading->cursor, task->store, on_device, frame, fault)) &&
           task_reclaim(task))
        continue;
    return object;
}

static borrowed_t *borrow_whole(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                fault_t *fault)
{
    reading_t *reading = find_reading(task, index, fault);
    if (!reading)
        return NULL;
    const bool on_device = uses_device(task, memory);
    borrowed_t *loan = &reading->whole[on_device];
    loan->rows.schema = reading->schema;
    if (loan->rows.object ||
        (loan->rows.object = open_whole(task, index, reading, on_device, &loan->rows.frame, fault)))
        return loan;
    if (fault->status == GDRT_ERR_MEMORY)
        fault_prefix(fault,
                     "input %u does not fit as one batch of %s, so read it with "
                     "gdrt_task_next_batch, or make more partitions",
                     index, size_text(task->inputs[index]->size).text);
    return NULL;
}

bool input_open_whole(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, opened_t *opened,
                      fault_t *fault)
{
    if (!task_enter(task, memory, fault))
        return false;
    const borrowed_t *loan = borrow_whole(task, index, memory, fault);
    if (loan)
        *opened = loan->rows;
    return task_leave(task, loan);
}

static bool reserve_arrays(borrowed_t *loan, const schema_t *schema, fault_t *fault)
{
    return loan->arrays || (loan->arrays = malloc(batch_arrays_size(schema))) ||
           FAIL_NO_HEAP(fault);
}

static gdrt_batch_t describe(const borrowed_t *loan, gdrt_memory_t memory)
{
    return batch_describe(loan->rows.schema, &loan->rows.frame, loan->rows.object, memory,
                          loan->arrays);
}

/* The arrays are written once, since another thread may be reading them. */
static bool lend_whole(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, gdrt_batch_t *given,
                       fault_t *fault)
{
    borrowed_t *loan = borrow_whole(task, index, memory, fault);
    if (!loan)
        return false;
    if (!loan->arrays) {
        if (!reserve_arrays(loan, loan->rows.schema, fault))
            return false;
        loan->batch = describe(loan, memory);
    }
    loan->batch.memory = memory;
    return batch_export(&loan->batch, given, fault);
}

gdrt_status_t gdrt_task_input_batch(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                    gdrt_batch_t *batch)
{
    fault_t fault;
    return task_enter(task, memory, &fault) &&
                   task_leave(task, lend_whole(task, index, memory, batch, &fault))
               ? GDRT_OK
               : fault_publish_from(__func__, &fault);
}

/* A task that reads many inputs side by side gets ever smaller batches of them. */
static uint64_t step_size(const gdrt_task_t *task, bool on_device)
{
    uint64_t n_lent = 0;
    for (uint32_t i = 0; i < task->n_inputs; i++) {
        const reading_t *reading = (const reading_t *)task->readings[i];
        n_lent += reading && reading->step.rows.object && reading->step.rows.frame.rows;
    }
    return store_step_size(task->store, on_device) / (n_lent + 1);
}

static object_t *open_step(gdrt_task_t *task, reading_t *reading, bool on_device, fault_t *fault)
{
    frame_t *frame = &reading->step.rows.frame;
    if (cursor_is_over(&reading->cursor))
        return frame_new(task->store, reading->schema, &(slab_shape_t){0}, 0, false, frame, fault);
    task_reclaim(task);
    return cursor_next(&reading->cursor, task->store, step_size(task, on_device), on_device, frame,
                       fault);
}

static bool lend_step(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, gdrt_batch_t *given,
                      fault_t *fault)
{
    /* A struct that cannot be filled in must cost no rows. */
    if (!task_check_input(task, index, fault) ||
        !batch_export(&(gdrt_batch_t){.memory = memory}, given, fault))
        return false;
    const object_t *input = task->inputs[index];
    if (!input || (!input->size && !input->meta_size))
        return true;
    reading_t *reading = find_reading(task, index, fault);
    if (!reading || !reserve_arrays(&reading->step, reading->schema, fault))
        return false;
    borrowed_t *loan = &reading->step;
    if (loan->rows.object && !task_synchronize(task, fault))
        return false;
    object_release(loan->rows.object);
    loan->rows = (opened_t){.schema = reading->schema};
    if (!(loan->rows.object = open_step(task, reading, uses_device(task, memory), fault)))
        return false;
    loan->batch = describe(loan, memory);
    return batch_export(&loan->batch, given, fault);
}

gdrt_status_t gdrt_task_next_batch(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                   gdrt_batch_t *batch)
{
    fault_t fault;
    return task_enter(task, memory, &fault) &&
                   task_leave(task, lend_step(task, index, memory, batch, &fault))
               ? GDRT_OK
               : fault_publish_from(__func__, &fault);
}
