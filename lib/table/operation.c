#include "table/operation.h"

#include "wire/messages.h"

/* Every worker holds a copy and builds a table of it, so it must be small in itself too. */
enum { BROADCAST_ADVANTAGE = 4, LARGEST_BROADCAST = 128 << 20 };

static void write_schema(writer_t *args, const schema_t *schema)
{
    write_u64(args, schema != NULL);
    if (schema)
        write_bytes(args, schema->encoded, schema->encoded_size);
}

bool operation_write(writer_t *args, const operation_t *operation, fault_t *fault)
{
    write_bytes(args, &operation->terms, sizeof operation->terms);
    write_bytes(args, operation->items, operation->terms.n_items * sizeof *operation->items);
    write_schema(args, operation->schemas[LEFT]);
    write_schema(args, operation->schemas[RIGHT]);
    write_schema(args, operation->result);
    return !args->failed || FAIL_NO_HEAP(fault);
}

static bool read_schema(reader_t *args, schema_t **schema, fault_t *fault)
{
    return !read_u64(args) || (*schema = schema_read(args, fault));
}

static bool are_sound(const keys_t *keys, const schema_t *schema)
{
    if (keys->count > KERNEL_MAX_KEYS)
        return false;
    for (uint32_t i = 0, first; i < keys->count; i++)
        if (!schema || keys->columns[i] >= schema->n_columns ||
            (keys_find(keys, keys->columns[i], &first) && first < i))
            return false;
    return true;
}

static bool is_sound(const operation_t *operation)
{
    const terms_t *terms = &operation->terms;
    if (!operation->items || !operation->schemas[LEFT] || !operation->result ||
        terms->join_type > JOIN_ANTI || terms->n_partitions > WIRE_MAX_FAN ||
        terms->n_items > KERNEL_MAX_COLUMNS)
        return false;
    for (size_t side = 0; side < SIDES; side++)
        if (!are_sound(&terms->operands[side].keys, operation->schemas[side]) ||
            !are_sound(&terms->operands[side].hashed, operation->schemas[side]))
            return false;
    for (const item_t *item = operation->items; item < operation->items + terms->n_items; item++)
        if (item->column >= operation->schemas[LEFT]->n_columns &&
            (item->column != NO_COLUMN || item->op != GDRT_COUNT))
            return false;
    return true;
}

bool operation_read(reader_t *args, operation_t *operation, fault_t *fault)
{
    *operation = (operation_t){0};
    const terms_t *terms = READ(args, terms_t);
    if (!terms)
        return reject_message(fault);
    operation->terms = *terms;
    operation->items = read_array(args, terms->n_items, sizeof *operation->items);
    return read_schema(args, &operation->schemas[LEFT], fault) &&
           read_schema(args, &operation->schemas[RIGHT], fault) &&
           read_schema(args, &operation->result, fault) &&
           (is_sound(operation) || reject_message(fault));
}

void operation_clear(operation_t *operation)
{
    free(operation->schemas[LEFT]);
    free(operation->schemas[RIGHT]);
    free(operation->result);
}

/* A side whose unmatched rows count cannot be judged against a part of the other. */
bool join_can_broadcast(join_type_t type, size_t side)
{
    return type == JOIN_INNER || (type != JOIN_FULL && (type == JOIN_RIGHT) == (side == LEFT));
}

bool join_drops_unmatched(join_type_t type, size_t side)
{
    if (side == LEFT)
        return type == JOIN_INNER || type == JOIN_RIGHT || type == JOIN_SEMI;
    return type != JOIN_RIGHT && type != JOIN_FULL;
}

size_t join_side_to_broadcast(join_type_t type, const uint64_t bytes[SIDES],
                              const uint32_t n_parts[SIDES])
{
    const size_t small = bytes[LEFT] < bytes[RIGHT] ? LEFT : RIGHT, large = !small;
    return join_can_broadcast(type, small) && bytes[small] <= LARGEST_BROADCAST &&
                   bytes[small] * n_parts[large] * BROADCAST_ADVANTAGE <= bytes[large]
               ? small
               : NEITHER;
}
