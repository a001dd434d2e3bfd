#include "table/cursor.h"

#include "store/access.h"
#include "store/room.h"
#include "table/bitmap.h"
#include "table/concat.h"

bool cursor_open(cursor_t *cursor, const schema_t *schema, const result_t *remote, uint64_t row,
                 fault_t *fault)
{
    const wire_object_t *value = remote->value;
    cursor_t opened = {.pile.schema = schema, .remote = *remote, .row = row};
    object_t *described =
        object_allocate(value->size, wire_object_meta(value), value->meta_size, 0, fault);
    const bool ok = described && pile_add(&opened.pile, described, fault);
    object_release(described);
    if (!ok) {
        pile_clear(&opened.pile);
        return false;
    }
    while (!cursor_is_over(&opened) && opened.row >= opened.pile.parts[opened.part].rows)
        opened.row -= opened.pile.parts[opened.part++].rows;
    *cursor = opened;
    return true;
}

static const result_t *remote_of(const cursor_t *cursor)
{
    return cursor->remote.future ? &cursor->remote : NULL;
}

static object_t *read_frame(object_t *object, const schema_t *schema, frame_t *frame,
                            fault_t *fault)
{
    if (object && frame_read(object->meta, object->meta_size, object->size, schema, frame, fault))
        return object;
    object_release(object);
    return NULL;
}

typedef struct opening {
    const cursor_t *cursor;
    store_t *store;
    bool on_device;
    uint64_t allowance; /* see object_open_sparingly */
    frame_t *frame;
    fault_t *fault;
} opening_t;

static object_t *open_local(const opening_t *job, const part_t *part)
{
    const schema_t *schema = job->cursor->pile.schema;
    object_t *cut = part_frame(job->store, part, schema, NULL, schema, job->fault);
    if (!cut)
        return NULL;
    uint64_t allowance = job->allowance;
    object_t *opened =
        object_open_sparingly(job->store, cut, job->on_device, &allowance, job->fault);
    object_release(cut);
    return read_frame(opened, schema, job->frame, job->fault);
}

static object_t *fetch_frame(const opening_t *job, const part_t *part)
{
    *job->frame = part->frame;
    object_t *object = object_new(job->store, part->size, job->on_device, NULL, 0, job->fault);
    if (object && result_fill(remote_of(job->cursor), part->offset, object, job->fault))
        return object;
    object_release(object);
    return NULL;
}

static object_t *copy_together(const opening_t *job, const pile_t *pile)
{
    return read_frame(
        pile_concat(job->store, pile, remote_of(job->cursor), job->on_device, job->fault),
        pile->schema, job->frame, job->fault);
}

/* A cursor may outlive the runtime, so it holds this rank's own object only for the moment. */
static object_t *open_part(const opening_t *job, part_t part)
{
    const result_t *remote = remote_of(job->cursor);
    if (!remote)
        return open_local(job, &part);
    if (result_is_own(remote)) {
        part.object = result_hold_own(remote, job->fault);
        object_t *opened = part.object ? open_local(job, &part) : NULL;
        object_release(part.object);
        return opened;
    }
    const pile_t alone = {job->cursor->pile.schema, .parts = &part, .count = 1, .rows = part.rows};
    return part.rows == part.frame.rows ? fetch_frame(job, &part) : copy_together(job, &alone);
}

static void cut_to(part_t *part, uint64_t rows)
{
    part->rows = rows > EVEN_ROWS ? rows - rows % EVEN_ROWS : max_u64(rows, 1);
    part->bucket_bits = part->first_bucket = 0;
}

/* What is a little larger than a step stays whole. */
static bool choose_rows(const cursor_t *cursor, store_t *store, uint64_t step, part_t *part,
                        fault_t *fault)
{
    *part = cursor->pile.parts[cursor->part];
    if (!cursor->row && part->size / 2 <= step)
        return true;
    const uint64_t left = part->rows - cursor->row;
    const double rows = (double)step / (double)part->size * (double)part->frame.rows;
    part->first += cursor->row;
    cut_to(part, rows < (double)left ? (uint64_t)rows : left);
    if (rows >= (double)left)
        part->rows = left;
    for (uint64_t n_bytes; part->rows > 1; cut_to(part, part->rows / 2)) {
        if (!part_count_bytes(store, cursor->pile.schema, part, remote_of(cursor), &n_bytes, fault))
            return false;
        if (n_bytes <= step + step / 2)
            break;
    }
    return true;
}

object_t *cursor_next(cursor_t *cursor, store_t *store, uint64_t step, bool on_device,
                      frame_t *frame, fault_t *fault)
{
    part_t part;
    if (!choose_rows(cursor, store, step, &part, fault))
        return NULL;
    const opening_t job = {cursor, store, on_device, 2 * step, frame, fault};
    object_t *object;
    while (!(object = open_part(&job, part))) {
        if (fault->status != GDRT_ERR_MEMORY || part.rows == 1 || !room_is_left(store, on_device))
            return NULL;
        cut_to(&part, part.rows / 2);
    }
    cursor->row += part.rows;
    if (cursor->row == cursor->pile.parts[cursor->part].rows) {
        cursor->part++;
        cursor->row = 0;
    }
    return object;
}

object_t *cursor_whole(const cursor_t *cursor, store_t *store, bool on_device, frame_t *frame,
                       fault_t *fault)
{
    const pile_t *pile = &cursor->pile;
    const opening_t job = {cursor, store, on_device, UINT64_MAX, frame, fault};
    return pile->count == 1 ? open_part(&job, pile->parts[0]) : copy_together(&job, pile);
}
