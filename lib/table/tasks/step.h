/* One call of a kernel: its inputs at hand, its scratch space, and its outputs. An operator is a
 * single step if its input is small beside the budget, and otherwise many. */
#ifndef GDRT_TABLE_TASKS_STEP_H
#define GDRT_TABLE_TASKS_STEP_H

#include "table/tasks/operator.h"

typedef struct step {
    operator_call_t *call;
    kernel_env_t env;
    blocks_t held;
    uint64_t allowance;     /* for object_open_sparingly */
    const schema_t *schema; /* of the outputs */
    object_t **outputs;
    uint32_t n_outputs;
    const uint64_t *notes; /* that each output gets; may be set before the kernel is called */
    uint32_t n_notes;
} step_t;

/* `outputs` must be NULL, and stay so unless they are made. Always end with step_end. */
void step_prepare(step_t *step, operator_call_t *call, const schema_t *schema, object_t **outputs,
                  uint32_t n_outputs);
/* Waits for the stream. If all is well the outputs are shelved, and otherwise NULL again. */
bool step_end(step_t *step, bool ok);

/* What these give lasts as long as the step. */

void *step_array(step_t *step, size_t count, size_t item_size);
/* An object of one frame. `frame` may be NULL. */
bool step_open(step_t *step, object_t *object, const schema_t *schema, bool on_device, slab_t *slab,
               frame_t *frame);
bool step_load(step_t *step, const pile_t *pile, relation_t *relation);
/* The same, as one slab. */
bool step_load_together(step_t *step, const pile_t *pile, relation_t *relation);

/* A step of its own: the pile's rows, as one frame with these notes. */
object_t *step_unite(operator_call_t *call, const pile_t *pile, const uint64_t *notes,
                     uint32_t n_notes);

#endif
