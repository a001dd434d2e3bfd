/* Checking that a partition has the rows that it had at first: see plans/drift.h. */
#include "table/cursor.h"
#include "table/digest.h"
#include "table/tasks/operator.h"

/* A partition of up to this size stays with the scheduler, so that it is never rebuilt. */
enum { LARGEST_KEPT = 64 << 10 };

static bool find_digest(operator_call_t *call, uint64_t *digest)
{
    const pile_t *rows = operator_pile(call, LEFT, call->operation->schemas[LEFT], NULL, 0, 1);
    if (!rows)
        return false;
    array_t *columns = array_new(rows->schema->n_columns, sizeof *columns);
    bool ok = columns || FAIL_NO_HEAP(call->fault);
    *digest = 0;
    for (cursor_t cursor = {.pile = *rows}; ok && !cursor_is_over(&cursor);) {
        frame_t frame;
        object_t *batch = cursor_next(&cursor, call->store, store_step_size(call->store, false),
                                      false, &frame, call->fault);
        if ((ok = batch)) {
            const slab_t slab = frame_slab(rows->schema, &frame, batch, columns);
            *digest += digest_rows(rows->schema, &slab);
        }
        object_release(batch);
    }
    free(columns);
    return ok;
}

bool digest_operator(operator_call_t *call)
{
    uint64_t digest;
    return find_digest(call, &digest) &&
           (gdrt_task_return(call->task, &digest, sizeof digest) == GDRT_OK ||
            FAIL_NO_HEAP(call->fault));
}

bool verify_operator(operator_call_t *call)
{
    gdrt_task_t *task = call->task;
    const object_t *first = task->n_inputs == 2 && task->inputs[0] ? task->inputs[1] : NULL;
    uint64_t digest;
    if (!first || first->on_device || !first->data || first->size != sizeof digest)
        return reject_message(call->fault);
    if (!find_digest(call, &digest))
        return false;
    if (digest != load_unaligned(first->data, sizeof digest))
        return FAIL(call->fault, GDRT_ERR_TASK,
                    "a lost partition has been rebuilt with its sums of floats rounded "
                    "differently, and one may be a key here, so rows could be lost or doubled; sum "
                    "integers, or save the group-by's result, or sort into one partition");
    const size_t size = task->inputs[0]->size;
    if (size <= LARGEST_KEPT)
        return operator_return_for_good(call, task->inputs[0]);
    return gdrt_task_forward(task, 0, 0, 0, size) == GDRT_OK ||
           FAIL(call->fault, fault_last_status(), "%s", gdrt_last_error());
}
