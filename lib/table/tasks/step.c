#include "table/tasks/step.h"

#include "store/access.h"

/* Takes over the reference, which may be NULL after a failure. */
static object_t *keep(step_t *step, object_t *object, fault_t *fault)
{
    if (!object || blocks_add(&step->held, object))
        return object;
    object_release(object);
    FAIL_NO_HEAP(fault);
    return NULL;
}

static void *take(step_t *step, size_t size, bool on_device, fault_t *fault)
{
    const object_t *block =
        keep(step, object_new_scratch(step->call->store, size, on_device, fault), fault);
    return block ? block->data : NULL;
}

/* They are of the size of the metadata, and are not to fail for a full budget. */
static void *take_descriptors(step_t *step, size_t size, fault_t *fault)
{
    const object_t *block = keep(step, object_allocate(size, NULL, 0, size, fault), fault);
    return block ? block->data : NULL;
}

void *step_array(step_t *step, size_t count, size_t item_size)
{
    return take(step, count * item_size, false, step->call->fault);
}

static void *scratch_alloc(void *owner, size_t size, fault_t *fault)
{
    return take(owner, max_u64(size, KERNEL_ALIGNMENT), true, fault);
}

static void scratch_free(void *owner, void *block)
{
    object_release(blocks_take_at(&((step_t *)owner)->held, block));
}

static slab_t *make_output(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    step_t *step = owner;
    if (index >= step->n_outputs || step->outputs[index]) {
        FAIL(fault, GDRT_ERR_SYSTEM, "a kernel has made output %u out of turn", index);
        return NULL;
    }
    frame_t frame;
    const object_t *output = step->outputs[index] =
        frame_new(step->call->store, step->schema, shape, step->n_notes, true, &frame, fault);
    if (!output)
        return NULL;
    copy_bytes(frame.notes, step->notes, step->n_notes * sizeof *step->notes);
    slab_t *slab =
        take_descriptors(step, sizeof *slab + step->schema->n_columns * sizeof(array_t), fault);
    if (slab)
        *slab = frame_slab(step->schema, &frame, output, (array_t *)(slab + 1));
    return slab;
}

void step_prepare(step_t *step, operator_call_t *call, const schema_t *schema, object_t **outputs,
                  uint32_t n_outputs)
{
    *step = (step_t){
        .call = call,
        .env = {gdrt_task_stream(call->task), step, scratch_alloc, scratch_free, make_output},
        .allowance = 3 * call->step_bytes,
        .schema = schema,
        .outputs = outputs,
        .n_outputs = n_outputs};
}

bool step_end(step_t *step, bool ok)
{
    operator_call_t *call = step->call;
    ok = task_synchronize(call->task, call->fault) && ok;
    blocks_release(&step->held);
    for (uint32_t i = 0; i < step->n_outputs; i++) {
        if (!ok)
            object_release(step->outputs[i]);
        step->outputs[i] = ok ? object_shelve(call->store, step->outputs[i]) : NULL;
    }
    return ok;
}

bool step_open(step_t *step, object_t *object, const schema_t *schema, bool on_device, slab_t *slab,
               frame_t *frame)
{
    fault_t *fault = step->call->fault;
    const object_t *opened = keep(
        step, object_open_sparingly(step->call->store, object, on_device, &step->allowance, fault),
        fault);
    array_t *columns =
        opened ? take_descriptors(step, schema->n_columns * sizeof *columns, fault) : NULL;
    frame_t read;
    if (!columns ||
        !frame_read(opened->meta, opened->meta_size, opened->size, schema, &read, fault))
        return false;
    *slab = frame_slab(schema, &read, opened, columns);
    if (frame)
        *frame = read;
    return true;
}

bool step_load(step_t *step, const pile_t *pile, relation_t *relation)
{
    const operator_call_t *call = step->call;
    slab_t *slabs = take_descriptors(step, pile->count * sizeof *slabs, call->fault);
    bool ok = slabs;
    for (size_t i = 0; ok && i < pile->count; i++) {
        object_t *frame =
            part_frame(call->store, &pile->parts[i], pile->schema, NULL, NULL, call->fault);
        ok = frame && step_open(step, frame, pile->schema, true, &slabs[i], NULL);
        object_release(frame);
    }
    *relation = (relation_t){slabs,
                             (uint32_t)pile->count,
                             pile->schema->n_columns,
                             pile->schema->types,
                             pile->keys ? pile->keys->count : 0,
                             pile->keys ? pile->keys->columns : NULL};
    return ok;
}

object_t *step_unite(operator_call_t *call, const pile_t *pile, const uint64_t *notes,
                     uint32_t n_notes)
{
    object_t *united = NULL;
    step_t step;
    relation_t input;
    step_prepare(&step, call, pile->schema, &united, 1);
    step.notes = notes;
    step.n_notes = n_notes;
    step_end(&step, step_load(&step, pile, &input) &&
                        call->device->kernels->pick(call->device, &step.env, &input, NULL,
                                                    pile->rows, call->fault));
    return united;
}

bool step_load_together(step_t *step, const pile_t *pile, relation_t *relation)
{
    if (pile->count == 1)
        return step_load(step, pile, relation);
    pile_t one = pile_like(pile);
    object_t *united = step_unite(step->call, pile, NULL, 0);
    const bool ok =
        united && pile_add(&one, united, step->call->fault) && step_load(step, &one, relation);
    object_release(united);
    pile_clear(&one);
    return ok;
}
