/* The tasks that move or choose columns and rows, and compute nothing. */
#include "base/log.h"
#include "base/text.h"
#include "client/client.h"
#include "store/access.h"
#include "table/tasks/divide.h"

/* Skew matters once a partition is this large, and this many times the mean of the others, and has
 * this share of the table; the last also bounds the number of warnings. */
enum { SKEWED_ROWS = 10000, SKEWED_RATIO = 4, SKEWED_SHARE = 16 };

/* A partition that would crowd the GPU stays below it, and goes up in steps when it is used. */
gdrt_status_t upload_task(gdrt_task_t *task)
{
    fault_t fault;
    if (!task_check_input(task, 0, &fault))
        return fault_publish(&fault);
    store_t *store = task->store;
    object_t *input = task->inputs[0];
    if (!input)
        return GDRT_OK;
    const bool goes_up =
        store->gpu && !input->on_device && input->size <= pool_capacity(store->gpu) / 2;
    object_t *output = goes_up ? object_open(store, input, true, &fault) : object_hold(input);
    if (!output && fault.status == GDRT_ERR_MEMORY && store->disk)
        output = object_hold(input);
    return output && task_set_output(task, 0, output, &fault) ? GDRT_OK : fault_publish(&fault);
}

bool select_operator(operator_call_t *call)
{
    const operation_t *operation = call->operation;
    const pile_t *input = operator_pile(call, LEFT, operation->schemas[LEFT], NULL, 0, 1);
    if (!input)
        return false;
    uint32_t columns[KERNEL_MAX_COLUMNS];
    bool ok = call->terms->n_items == operation->result->n_columns;
    for (uint32_t i = 0; ok && i < call->terms->n_items; i++) {
        columns[i] = operation->items[i].column;
        ok = !operation->items[i].op &&
             operator_result_has(call, i, input->schema->types[columns[i]]);
    }
    if (!ok)
        return reject_message(call->fault);
    for (size_t i = 0; ok && i < input->count; i++)
        ok = operator_add_result(call, part_frame(call->store, &input->parts[i], input->schema,
                                                  columns, operation->result, call->fault));
    return ok && operator_end_results(call);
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
    bool ok = send_whole(call, 0) && task_synchronize(task, call->fault);
    if (ok) /* once for them all, or each would keep the others from being spilled */
        task->outputs[0] = object_shelve(call->store, task->outputs[0]);
    for (uint32_t i = 1; ok && i < task->n_outputs; i++)
        ok = task_set_output(task, i, object_hold(task->outputs[0]), call->fault);
    return ok;
}

/* Partitions are dealt to the workers in turn, so this one is received here, if any is. A split
 * that may run again must choose the same one wherever it runs. */
static uint32_t nearby_partition(const operator_call_t *call, uint32_t source)
{
    const uint32_t count = call->task->n_outputs, worker = call->task->place->worker;
    const bool is_here = source % count % client_width(call->task->rt) == worker;
    return is_here || worker >= count || operator_may_rerun(call) ? source % count : worker;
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

bool split_operator(operator_call_t *call)
{
    const gdrt_task_t *task = call->task;
    const size_t side = task->index < call->terms->n_left ? LEFT : RIGHT;
    const uint32_t source = task->index - (side == RIGHT ? call->terms->n_left : 0);
    const operand_t *operand = &call->terms->operands[side];
    const pile_t *input =
        operator_pile(call, side, call->operation->schemas[side], &operand->hashed, 0, 1);
    uint64_t broadcast_side;
    if (!input || !read_choice(call, &broadcast_side))
        return false;
    if (!input->rows)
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
        .drop_null_keys = is_join && join_drops_unmatched(call->terms->join_type, side),
        .source_rows = input->rows};
    spread_t pieces;
    const bool ok = spread_open(call, &pieces, task->n_outputs, NULL) &&
                    divide_by_hash(call, input, &spec, &pieces);
    spread_close(&pieces);
    return ok;
}

/* Each piece notes the rows of its source. One that sent nothing is taken to be like the others. */
static double estimate_table_rows(const pile_t *pieces, uint32_t n_sources)
{
    double heard = 0, n_heard = 0;
    for (const part_t *part = pieces->parts; part < pieces->parts + pieces->count; part++) {
        if (part->frame.n_notes != 1)
            return 0;
        heard += part->offset ? 0 : (double)part->frame.notes[0];
        n_heard += !part->offset;
    }
    return heard * n_sources / n_heard;
}

void report_skew(const operator_call_t *call, size_t side, uint32_t n_sources)
{
    const pile_t *pieces = &call->inputs[side];
    const uint64_t rows = pieces->rows;
    const uint32_t count = call->terms->n_partitions;
    const double total =
        rows >= SKEWED_ROWS && count > 1 ? estimate_table_rows(pieces, n_sources) : 0;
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

static bool unite_slice(operator_call_t *call, const slice_t *slice, void *unused)
{
    (void)unused;
    return operator_add_result(call, step_unite(call, &slice->rows, NULL, 0));
}

bool concat_operator(operator_call_t *call)
{
    const uint32_t count = call->task->n_inputs;
    const pile_t *input = operator_pile(call, LEFT, call->operation->schemas[LEFT], NULL, 0, count);
    if (!input)
        return false;
    report_skew(call, LEFT, count);
    return divide_in_slices(call, input, false, unite_slice, NULL) && operator_end_results(call);
}
