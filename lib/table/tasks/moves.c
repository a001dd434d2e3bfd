/* The tasks that move or choose columns and rows, and compute nothing. */
#include "base/log.h"
#include "base/text.h"
#include "table/tasks/operator.h"

#include <gdrt/runtime.h>

/* Skew matters once a partition is this large, and this many times the mean of the others, and has
 * this share of the table; the last also bounds the number of warnings. */
enum { SKEWED_ROWS = 10000, SKEWED_RATIO = 4, SKEWED_SHARE = 16 };

gdrt_status_t upload_task(gdrt_task_t *task)
{
    fault_t fault;
    object_t *input;
    if (!task_input(task, 0, true, &input, &fault) ||
        (input && !task_set_output(task, 0, object_hold(input), &fault)))
        return fault_publish(&fault);
    return GDRT_OK;
}

typedef struct selection {
    lease_t lease;
    object_t *whole;
    array_t columns[];
} selection_t;

static void end_selection(lease_t *lease)
{
    object_release(((selection_t *)lease)->whole);
    free(lease);
}

bool select_operator(operator_call_t *call)
{
    const operation_t *operation = call->operation;
    const uint32_t count = call->terms->n_items;
    loaded_t input;
    object_t *whole;
    if (!operator_load_one(call, (load_spec_t){.schema = operation->schemas[LEFT]}, &input) ||
        !task_input(call->task, 0, true, &whole, call->fault))
        return false;
    bool is_sound = count == operation->result->n_columns;
    for (uint32_t i = 0; is_sound && i < count; i++)
        is_sound = !operation->items[i].op &&
                   operator_result_has(call, i, input.relation.types[operation->items[i].column]);
    if (!is_sound)
        return reject_message(call->fault);
    selection_t *selection = malloc(sizeof *selection + count * sizeof(array_t));
    if (!selection)
        return FAIL_NO_HEAP(call->fault);
    *selection = (selection_t){{end_selection}, object_hold(whole)};
    for (uint32_t i = 0; i < count; i++)
        selection->columns[i] = input.relation.slabs->columns[operation->items[i].column];
    const slab_t slab = {.rows = input.frames->rows, .columns = selection->columns};
    object_t *output = frame_around(call->task->store, operation->result, &slab, whole->on_device,
                                    &selection->lease, call->fault);
    return output && task_set_output(call->task, 0, output, call->fault);
}

static bool send_whole(const operator_call_t *call, uint32_t partition)
{
    gdrt_task_t *task = call->task;
    return gdrt_task_forward(task, partition, 0, 0, task->inputs[0]->size) == GDRT_OK ||
           FAIL(call->fault, fault_last_status(), "%s", gdrt_last_error());
}

static bool send_to_all(const operator_call_t *call)
{
    gdrt_task_t *task = call->task;
    bool ok = send_whole(call, 0);
    for (uint32_t i = 1; ok && i < task->n_outputs; i++)
        ok = task_set_output(task, i, object_hold(task->outputs[0]), call->fault);
    return ok;
}

/* Partitions are dealt to the workers in turn, so this one is received here, if any is. */
static uint32_t nearby_partition(const operator_call_t *call, uint32_t source)
{
    const uint32_t count = call->task->n_outputs, worker = call->task->place->worker;
    const bool is_here = source % count % gdrt_worker_count(call->task->rt) == worker;
    return is_here || worker >= count ? source % count : worker;
}

static bool read_choice(const operator_call_t *call, uint64_t *broadcast_side)
{
    *broadcast_side = NEITHER;
    if (call->task->n_inputs < 2)
        return true;
    const object_t *choice = call->task->inputs[1];
    if (!choice || choice->on_device || !choice->data || choice->size != sizeof *broadcast_side)
        return reject_message(call->fault);
    memcpy(broadcast_side, choice->data, sizeof *broadcast_side);
    return true;
}

static bool drops_unmatched(join_type_t type, size_t side)
{
    if (side == LEFT)
        return type == JOIN_INNER || type == JOIN_RIGHT || type == JOIN_SEMI;
    return type != JOIN_RIGHT && type != JOIN_FULL;
}

bool split_operator(operator_call_t *call)
{
    const gdrt_task_t *task = call->task;
    const size_t side = task->index < call->terms->n_left ? LEFT : RIGHT;
    const uint32_t source = task->index - (side == RIGHT ? call->terms->n_left : 0);
    const operand_t *operand = &call->terms->operands[side];
    call->output = call->operation->schemas[side];
    loaded_t input;
    uint64_t broadcast_side;
    if (!read_choice(call, &broadcast_side) ||
        !operator_load_one(call, (load_spec_t){call->output, .keys = &operand->hashed}, &input))
        return false;
    if (!input.frames->rows)
        return true;
    if (broadcast_side == side)
        return send_to_all(call);
    if (broadcast_side != NEITHER || operand->stays)
        return send_whole(call,
                          broadcast_side == NEITHER ? source : nearby_partition(call, source));
    const bool is_join = call->operation->schemas[RIGHT] != NULL;
    const partition_spec_t spec = {
        .n_partitions = task->n_outputs,
        .for_join = is_join && keys_are_same(&operand->hashed, &operand->keys),
        .drop_null_keys = is_join && drops_unmatched(call->terms->join_type, side)};
    call->notes = &input.frames->rows;
    call->n_notes = 1;
    return call->device->kernels->partition(call->device, &call->env, &input.relation, &spec,
                                            call->fault);
}

/* Each piece notes the rows of its source. One that sent nothing is taken to be like the others. */
static double estimate_table_rows(const loaded_t *pieces)
{
    double heard = 0;
    for (uint32_t i = 0; i < pieces->relation.n_slabs; i++) {
        if (pieces->frames[i].n_notes != 1)
            return 0;
        heard += (double)pieces->frames[i].notes[0];
    }
    return heard * pieces->n_sources / pieces->relation.n_slabs;
}

void report_skew(const operator_call_t *call, size_t side, const loaded_t *pieces)
{
    const uint64_t rows = relation_rows(&pieces->relation);
    const uint32_t count = call->terms->n_partitions;
    const double total = rows >= SKEWED_ROWS && count > 1 ? estimate_table_rows(pieces) : 0;
    const double share = total > 0 ? (double)rows / total : 0;
    if (share * SKEWED_SHARE < 1 || share * (count - 1) < SKEWED_RATIO * (1 - share))
        return;
    const keys_t *keys = &call->terms->operands[side].hashed;
    char names[256] = "";
    for (uint32_t i = 0; i < keys->count; i++)
        text_append(names, sizeof names, "%s'%s'", i ? ", " : "",
                    call->operation->schemas[side]->names[keys->columns[i]]);
    const bool is_join = call->operation->schemas[RIGHT] != NULL;
    log_line(LOG_LEVEL_WARN,
             "skewed keys: partition %u of %u, on worker %u, got %llu rows, about %.0f%% of the "
             "%stable, since many share a value of %s; %s",
             call->task->index, count, call->task->place->worker, (unsigned long long)rows,
             100 * share,
             !is_join       ? ""
             : side == LEFT ? "join's left "
                            : "join's right ",
             names,
             is_join ? "broadcast the other table if it fits, or treat the common keys apart"
                     : "add a column to the key, or treat the common keys apart");
}

bool concat_operator(operator_call_t *call)
{
    call->output = call->operation->schemas[LEFT];
    loaded_t input;
    if (!operator_load(call, (load_spec_t){.schema = call->output, .end = call->task->n_inputs},
                       &input))
        return false;
    report_skew(call, LEFT, &input);
    return call->device->kernels->pick(call->device, &call->env, &input.relation, NULL,
                                       relation_rows(&input.relation), call->fault);
}
