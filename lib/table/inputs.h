/* A task's inputs that are table partitions. */
#ifndef GDRT_TABLE_INPUTS_H
#define GDRT_TABLE_INPUTS_H

#include "table/frame.h"

#include <gdrt/task.h>

/* One frame at hand. All of it is borrowed. */
typedef struct opened {
    const schema_t *schema;
    object_t *object;
    frame_t frame;
} opened_t;

/* All the rows of an input, in the memory asked for, until the task ends. Takes the task's lock. */
bool input_open_whole(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory, opened_t *opened,
                      fault_t *fault);

#endif
