#include "table/intake.h"

#include "store/access.h"
#include "store/chain.h"
#include "store/room.h"
#include "table/bitmap.h"
#include "table/concat.h"

typedef struct intake {
    arrow_source_t *source;
    fault_t *fault;
    bool to_device;
    uint64_t least_row_size, row_size; /* by the schema, and by the latest rows */
    pile_t waiting;                    /* in place and counted, in case more follow */
    blocks_t frames;
} intake_t;

bool frames_add(store_t *store, blocks_t *frames, object_t *frame, fault_t *fault)
{
    if (!frame)
        return false;
    frame = object_shelve(store, frame);
    if (blocks_add(frames, frame))
        return true;
    object_release(frame);
    return FAIL_NO_HEAP(fault);
}

object_t *frames_chain(store_t *store, const schema_t *schema, const blocks_t *frames,
                       fault_t *fault)
{
    if (!frames->count)
        return frame_new(store, schema, &(slab_shape_t){0}, 0, false, &(frame_t){0}, fault);
    return frames->count == 1 ? object_hold(frames->items[0])
                              : chain_of(frames->items, frames->count, fault);
}

static uint64_t least_row_size(const schema_t *schema)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < schema->n_columns; i++)
        size += schema->types[i].kind == VALUE_BYTES ? sizeof(uint64_t) : schema->types[i].width;
    return max_u64(size, 1);
}

/* The smaller budget, of the memories that the rows come from and go to. */
static uint64_t capacity(const intake_t *intake)
{
    const store_t *store = intake->source->store;
    return min_u64(pool_capacity(store_pool(store, intake->source->on_device)),
                   pool_capacity(store_pool(store, intake->to_device)));
}

static uint64_t step_size(const intake_t *intake)
{
    const store_t *store = intake->source->store;
    return min_u64(store_step_size(store, intake->source->on_device),
                   store_step_size(store, intake->to_device));
}

static bool is_short_of_memory(const intake_t *intake)
{
    return intake->fault->status == GDRT_ERR_MEMORY;
}

/* Complete on return. */
static object_t *copy_frame(const intake_t *intake, const object_t *frame)
{
    gdrt_task_t *task = intake->source->task;
    if (intake->source->is_crowded_out)
        return object_gather_to_disk(intake->source->store, frame, intake->fault);
    if (!task)
        return object_gather(intake->source->store, frame, 0, frame->size, false, intake->fault);
    if (!task_enter(task, GDRT_MEMORY_HOST, intake->fault))
        return NULL;
    object_t *copy = task_duplicate(task, frame, true, intake->fault);
    if (task_leave(task, copy && task_synchronize(task, intake->fault)))
        return copy;
    object_release(copy);
    return NULL;
}

/* Takes over a frame. With no room on the GPU, it stays on the host. */
static bool add_uploaded(intake_t *intake, object_t *frame)
{
    if (intake->to_device && !frame->on_device) {
        object_t *copy = copy_frame(intake, frame);
        if (copy || !is_short_of_memory(intake)) {
            object_release(frame);
            frame = copy;
        }
    }
    return frames_add(intake->source->store, &intake->frames, frame, intake->fault);
}

/* With no room to copy them together, they stay apart. */
static bool flush(intake_t *intake)
{
    const arrow_source_t *source = intake->source;
    pile_t *waiting = &intake->waiting;
    object_t *joined = waiting->count > 1
                           ? pile_concat(source->store, waiting, NULL,
                                         source->on_device && intake->to_device, intake->fault)
                           : NULL;
    bool ok = joined || waiting->count <= 1 || is_short_of_memory(intake);
    for (size_t i = 0; ok && !joined && i < waiting->count; i++)
        ok = add_uploaded(intake, object_hold(waiting->parts[i].object));
    pile_clear(waiting);
    return joined ? add_uploaded(intake, joined) : ok;
}

static bool add_waiting(intake_t *intake, object_t *frame)
{
    return (intake->waiting.bytes + frame->size <= step_size(intake) || flush(intake)) &&
           pile_add(&intake->waiting, frame, intake->fault);
}

typedef enum attempt { TAKEN, FAILED, NO_ROOM, TOO_MANY } attempt_t;

static attempt_t take_frame(intake_t *intake, object_t *frame, uint64_t converted)
{
    arrow_source_t *source = intake->source;
    if (!source->must_copy && !source->is_large) {
        if (!object_charge(source->store, frame, converted, intake->fault))
            return NO_ROOM;
        return add_waiting(intake, frame) ? TAKEN : FAILED;
    }
    object_t *copy = copy_frame(intake, frame);
    if (!copy)
        return is_short_of_memory(intake) ? NO_ROOM : FAILED;
    return frames_add(source->store, &intake->frames, copy, intake->fault) ? TAKEN : FAILED;
}

/* What strings and dictionaries take shows only once they have been imported. */
static attempt_t try_rows(intake_t *intake, uint64_t rows, uint64_t span)
{
    arrow_source_t *source = intake->source;
    uint64_t converted;
    object_t *frame = arrow_source_peek(source, rows, &converted, intake->fault);
    if (!frame)
        return is_short_of_memory(intake) ? NO_ROOM : FAILED;
    intake->row_size = max_u64(frame->size / rows, intake->least_row_size);
    const bool is_too_much = source->is_large ? rows > 1 && frame->size / 2 > step_size(intake)
                                              : span > capacity(intake) / 3 / intake->row_size;
    const attempt_t attempt = is_too_much ? TOO_MANY : take_frame(intake, frame, converted);
    object_release(frame);
    return attempt;
}

static bool ask_for_less(intake_t *intake, uint64_t *rows)
{
    arrow_source_t *source = intake->source;
    if (source->is_crowded_out)
        return false;
    if (!room_is_left(source->store, intake->to_device))
        return source->is_crowded_out = !source->task && source->store->disk;
    const bool was_least = source->is_large && *rows == 1;
    *rows = max_u64(*rows / 2, 1);
    return !was_least;
}

/* Takes some of the next `*rows` rows of one batch, and says how many. */
static bool take_rows(intake_t *intake, uint64_t *rows)
{
    arrow_source_t *source = intake->source;
    /* What stays in memory together: a copy, or the whole batch. */
    const uint64_t span = source->must_copy ? *rows : arrow_source_batch_rows(source);
    source->is_large |=
        source->is_crowded_out || span > capacity(intake) / 3 / intake->least_row_size;
    for (;;) {
        if (source->is_large) {
            *rows = min_u64(*rows, max_u64(step_size(intake) / intake->row_size, 1));
            if (*rows > EVEN_ROWS && *rows < arrow_source_rows_left(source))
                *rows -= *rows % EVEN_ROWS;
            if (!flush(intake))
                return false;
        }
        const attempt_t attempt = try_rows(intake, *rows, span);
        if (attempt == TAKEN || attempt == FAILED)
            return attempt == TAKEN;
        if (attempt == NO_ROOM && !ask_for_less(intake, rows))
            return false;
        source->is_large = true;
    }
}

object_t *intake_rows(arrow_source_t *source, uint64_t rows, fault_t *fault)
{
    const uint64_t row_size = least_row_size(source->schema);
    intake_t intake = {source,   fault,    source->task && source->store->gpu,
                       row_size, row_size, .waiting = {.schema = source->schema}};
    bool ok = true;
    while (rows && (ok = arrow_source_pull(source, fault))) {
        uint64_t taken = min_u64(rows, arrow_source_rows_left(source));
        if (!taken || !(ok = take_rows(&intake, &taken)))
            break;
        arrow_source_skip(source, taken);
        rows -= taken;
    }
    object_t *partition = ok && flush(&intake)
                              ? frames_chain(source->store, source->schema, &intake.frames, fault)
                              : NULL;
    pile_clear(&intake.waiting);
    blocks_release(&intake.frames);
    return partition;
}
