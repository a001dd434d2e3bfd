#include "table/concat.h"

#include "store/access.h"
#include "table/bitmap.h"

/* Bitmaps and offsets are adjusted on the host, so many rows at a time. */
enum { MOST_STAGED_ROWS = 1 << 16 };

/* One column of the result. */
typedef struct target {
    column_layout_t layout;
    uint64_t n_bytes;            /* so far */
    uint8_t last_bytes[BUFFERS]; /* of its bitmaps, which the next rows may complete */
} target_t;

typedef struct joining {
    store_t *store;
    const schema_t *schema;
    const result_t *remote;
    fault_t *fault;
    column_layout_t *sources; /* of the part in hand */
    target_t *targets;
    object_t *whole;
    uint64_t rows; /* so far */
    uint64_t *stage;
    uint64_t stage_rows;
} joining_t;

static bool read_part(const joining_t *job, const part_t *part, uint64_t from, uint64_t size,
                      void *to)
{
    from += part->offset;
    return job->remote
               ? result_read(job->remote, from, size, to, job->fault)
               : object_copy_out(job->store, part->object, from, size, to, false, job->fault);
}

static bool copy_across(const joining_t *job, const part_t *part, uint64_t from, uint64_t size,
                        uint64_t to)
{
    from += part->offset;
    if (!size || !job->remote)
        return object_copy_out(job->store, part->object, from, size, (char *)job->whole->data + to,
                               job->whole->on_device, job->fault);
    object_t *range = object_peek(job->whole, to, size);
    const bool ok =
        range ? result_fill(job->remote, from, range, job->fault) : FAIL_NO_HEAP(job->fault);
    object_release(range);
    return ok;
}

static bool write_staged(const joining_t *job, const void *staged, uint64_t size, uint64_t to)
{
    const object_t from = {.size = size, .data = (void *)staged};
    return object_copy_out(job->store, &from, 0, size, (char *)job->whole->data + to,
                           job->whole->on_device, job->fault);
}

/* Where the part's strings begin and end, in a column's bytes. */
static bool find_strings(const joining_t *job, const part_t *part, const column_layout_t *source,
                         uint64_t ends[2])
{
    const uint64_t rows[2] = {part->first, part->first + part->rows};
    for (size_t i = 0; i < 2; i++) {
        ends[i] = rows[i] ? source->sizes[BUFFER_BYTES] : 0;
        if (rows[i] && rows[i] < part->frame.rows &&
            !read_part(job, part, source->offsets[BUFFER_VALUES] + rows[i] * sizeof *ends,
                       sizeof *ends, &ends[i]))
            return false;
    }
    return (ends[0] <= ends[1] && ends[1] <= source->sizes[BUFFER_BYTES]) ||
           reject_message(job->fault);
}

static bool measure_part(const joining_t *job, const part_t *part, array_shape_t *shapes)
{
    frame_layouts(job->schema, &part->frame, job->sources);
    for (uint32_t i = 0; i < job->schema->n_columns; i++) {
        uint64_t ends[2] = {0};
        if (job->sources[i].sizes[BUFFER_BYTES] && !find_strings(job, part, &job->sources[i], ends))
            return false;
        shapes[i].n_bytes += ends[1] - ends[0];
        shapes[i].has_validity |= job->sources[i].sizes[BUFFER_VALIDITY] > 0;
    }
    return true;
}

/* A part that lacks the bitmap has all its bits set. */
static bool append_bits(const joining_t *job, const part_t *part, uint32_t column, size_t buffer)
{
    const column_layout_t *source = &job->sources[column];
    target_t *target = &job->targets[column];
    uint8_t *in = source->sizes[buffer] ? (uint8_t *)job->stage : NULL;
    uint8_t *out = (uint8_t *)(job->stage + job->stage_rows / 2 + 1);
    for (uint64_t done = 0; done < part->rows; done += job->stage_rows) {
        const uint64_t count = min_u64(job->stage_rows, part->rows - done);
        const uint64_t from = part->first + done, to = job->rows + done;
        if (in && !read_part(job, part, source->offsets[buffer] + from / 8,
                             bitmap_size(from % 8 + count), in))
            return false;
        const uint64_t size = bitmap_size(to % 8 + count);
        out[0] = target->last_bytes[buffer];
        bitmap_append(out, to % 8, in, from % 8, count);
        target->last_bytes[buffer] = out[size - 1];
        if (!write_staged(job, out, size, target->layout.offsets[buffer] + to / 8))
            return false;
    }
    return true;
}

static bool append_strings(const joining_t *job, const part_t *part, uint32_t column)
{
    const column_layout_t *source = &job->sources[column];
    target_t *target = &job->targets[column];
    uint64_t *offsets = job->stage, start = 0, size = 0;
    for (uint64_t done = 0; done < part->rows; done += job->stage_rows) {
        const uint64_t count = min_u64(job->stage_rows, part->rows - done) + 1;
        if (!read_part(job, part,
                       source->offsets[BUFFER_VALUES] + (part->first + done) * sizeof *offsets,
                       count * sizeof *offsets, offsets))
            return false;
        start = done ? start : offsets[0];
        size = offsets[count - 1] - start;
        for (uint64_t i = 0; i < count; i++)
            offsets[i] += target->n_bytes - start;
        if (!write_staged(job, offsets, count * sizeof *offsets,
                          target->layout.offsets[BUFFER_VALUES] +
                              (job->rows + done) * sizeof *offsets))
            return false;
    }
    if (size > target->layout.sizes[BUFFER_BYTES] - target->n_bytes)
        return reject_message(job->fault);
    const uint64_t to = target->layout.offsets[BUFFER_BYTES] + target->n_bytes;
    target->n_bytes += size;
    return copy_across(job, part, source->offsets[BUFFER_BYTES] + start, size, to);
}

static bool append_column(const joining_t *job, const part_t *part, uint32_t column)
{
    const value_type_t type = job->schema->types[column];
    const column_layout_t *target = &job->targets[column].layout;
    if (target->sizes[BUFFER_VALIDITY] && !append_bits(job, part, column, BUFFER_VALIDITY))
        return false;
    if (type.kind == VALUE_BIT)
        return append_bits(job, part, column, BUFFER_VALUES);
    if (type.kind == VALUE_BYTES)
        return append_strings(job, part, column);
    return copy_across(
        job, part, job->sources[column].offsets[BUFFER_VALUES] + part->first * type.width,
        part->rows * type.width, target->offsets[BUFFER_VALUES] + job->rows * type.width);
}

static bool join(joining_t *job, const pile_t *pile, array_shape_t *shapes, bool on_device)
{
    const schema_t *schema = job->schema;
    for (size_t i = 0; i < pile->count; i++)
        if (!measure_part(job, &pile->parts[i], shapes))
            return false;
    frame_t frame;
    job->whole = frame_new(job->store, schema, &(slab_shape_t){pile->rows, 0, shapes}, 0,
                           on_device && pile->rows, &frame, job->fault);
    if (!job->whole)
        return false;
    frame_layouts(schema, &frame, job->sources);
    for (uint32_t column = 0; column < schema->n_columns; column++)
        job->targets[column].layout = job->sources[column];
    for (size_t i = 0; i < pile->count; job->rows += pile->parts[i++].rows) {
        frame_layouts(schema, &pile->parts[i].frame, job->sources);
        for (uint32_t column = 0; column < schema->n_columns; column++)
            if (!append_column(job, &pile->parts[i], column))
                return false;
    }
    return true;
}

object_t *pile_concat(store_t *store, const pile_t *pile, const result_t *remote, bool on_device,
                      fault_t *fault)
{
    const uint32_t n_columns = pile->schema->n_columns;
    const uint64_t stage_rows = min_u64(pile->rows + 1, MOST_STAGED_ROWS);
    array_shape_t *shapes = array_new(n_columns, sizeof *shapes);
    joining_t job = {store,
                     pile->schema,
                     remote,
                     fault,
                     .sources = array_new(n_columns, sizeof(column_layout_t)),
                     .targets = array_new(n_columns, sizeof(target_t)),
                     .stage = malloc((stage_rows + 1) * sizeof(uint64_t)),
                     .stage_rows = stage_rows};
    const bool ok = shapes && job.sources && job.targets && job.stage
                        ? join(&job, pile, shapes, on_device)
                        : FAIL_NO_HEAP(fault);
    free(shapes);
    free(job.sources);
    free(job.targets);
    free(job.stage);
    if (ok)
        return job.whole;
    object_release(job.whole);
    return NULL;
}

bool part_count_bytes(store_t *store, const schema_t *schema, const part_t *part,
                      const result_t *remote, uint64_t *n_bytes, fault_t *fault)
{
    array_shape_t *shapes = array_new(schema->n_columns, sizeof *shapes);
    const joining_t job = {store, schema, remote, fault,
                           .sources = array_new(schema->n_columns, sizeof(column_layout_t))};
    const bool ok = shapes && job.sources ? measure_part(&job, part, shapes) : FAIL_NO_HEAP(fault);
    *n_bytes = 0;
    for (uint32_t i = 0; ok && i < schema->n_columns; i++)
        *n_bytes += shapes[i].n_bytes;
    free(shapes);
    free(job.sources);
    return ok;
}
