#include "table/pile.h"

/* Smaller parts are worth putting together before a kernel that makes many outputs of each. */
enum { LARGE_PART = 16 << 20 };

static uint64_t bytes_in(const part_t *part, uint64_t rows)
{
    return (uint64_t)((double)part->size * ((double)rows / (double)part->frame.rows));
}

void pile_clear(pile_t *pile)
{
    for (size_t i = 0; i < pile->count; i++)
        object_release(pile->parts[i].object);
    free(pile->parts);
    *pile = pile_like(pile);
}

static bool add_part(pile_t *pile, part_t part, fault_t *fault)
{
    if (!part.rows)
        return true;
    if (!ARRAY_RESERVE(pile->parts, pile->capacity, pile->count + 1))
        return FAIL_NO_HEAP(fault);
    object_hold(part.object);
    pile->parts[pile->count++] = part;
    pile->rows += part.rows;
    pile->bytes += bytes_in(&part, part.rows);
    return true;
}

bool pile_add(pile_t *pile, object_t *object, fault_t *fault)
{
    frame_walk_t walk = {pile->schema, reader_of(object->meta, object->meta_size),
                         .whole_size = object->size};
    do {
        if (!frame_next(&walk, fault))
            return false;
        const part_t part = {.object = object,
                             .offset = walk.offset,
                             .size = walk.size,
                             .is_alone = walk.meta_size == object->meta_size,
                             .frame = walk.frame,
                             .rows = walk.frame.rows,
                             .bucket_bits = walk.frame.bucket_bits};
        if (!add_part(pile, part, fault))
            return false;
    } while (walk.rest.left);
    return true;
}

bool pile_add_rows(pile_t *pile, const pile_t *from, uint64_t first, uint64_t rows, fault_t *fault)
{
    for (size_t i = 0; rows && i < from->count; i++) {
        part_t part = from->parts[i];
        if (first >= part.rows) {
            first -= part.rows;
            continue;
        }
        part.first += first;
        part.rows = min_u64(rows, part.rows - first);
        if (part.rows < from->parts[i].rows)
            part.bucket_bits = 0;
        if (!add_part(pile, part, fault))
            return false;
        rows -= part.rows;
        first = 0;
    }
    return true;
}

bool pile_add_buckets(pile_t *pile, const pile_t *from, uint32_t bits, uint32_t index,
                      fault_t *fault)
{
    for (size_t i = 0; i < from->count; i++) {
        part_t part = from->parts[i];
        part.bucket_bits -= bits;
        part.first_bucket += index << part.bucket_bits;
        const uint64_t *starts = part.frame.bucket_starts + part.first_bucket;
        part.first = starts[0];
        part.rows = starts[1U << part.bucket_bits] - part.first;
        if (!add_part(pile, part, fault))
            return false;
    }
    return true;
}

uint32_t pile_bucket_bits(const pile_t *pile)
{
    uint32_t bits = KERNEL_MAX_BUCKET_BITS;
    for (size_t i = 0; i < pile->count; i++)
        bits = (uint32_t)min_u64(bits, pile->parts[i].bucket_bits);
    return bits;
}

uint64_t pile_rows_within(const pile_t *pile, uint64_t first, uint64_t bytes, bool keeps_apart)
{
    const uint64_t large = keeps_apart ? min_u64(bytes / 4, LARGE_PART) : UINT64_MAX;
    uint64_t rows = 0;
    for (size_t i = 0; i < pile->count; i++) {
        const part_t *part = &pile->parts[i];
        if (first >= part->rows) {
            first -= part->rows;
            continue;
        }
        const uint64_t left = part->rows - first, size = bytes_in(part, left);
        /* Cutting a frame costs more than ending a little early, or a little late. */
        if (rows && (size >= large || size > bytes))
            break;
        if (size - size / 8 > bytes) {
            const uint64_t n_steps = size / max_u64(bytes, 1) + 1;
            return (left + n_steps - 1) / n_steps;
        }
        rows += left;
        if (size >= large || size >= bytes)
            break;
        bytes -= size;
        first = 0;
    }
    return rows;
}
