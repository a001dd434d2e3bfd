#include "device/host/sort_codes.h"

enum {
    READ_AHEAD = 2048,
    RUN_STEP = 7,               /* bytes of a run in each code */
    RUN_GOES_ON = RUN_STEP + 2, /* the last byte of a code; otherwise, one more than it holds */
};

/* Keeps narrow numbers clear of the nulls' codes. */
#define NARROW_MARK (UINT64_C(1) << 32)

static bool is_run(value_type_t type)
{
    return type.kind == VALUE_BYTES || type.kind == VALUE_OPAQUE;
}

static uint64_t flip_of(key_order_t order)
{
    return order.descending ? UINT64_MAX : 0;
}

static uint64_t null_code(key_order_t order)
{
    return order.nulls_first ? 0 : UINT64_MAX;
}

/* `end` is that of the array's data: a whole word is read where one is there. */
SPECIALISED uint64_t run_code(byte_run_t run, uint64_t depth, const uint8_t *end)
{
    const uint64_t skipped = min_u64(depth * RUN_STEP, run.size);
    const uint64_t left = run.size - skipped;
    const uint64_t taken = min_u64(left, RUN_STEP);
    const uint8_t *start = run.start + skipped;
    const uint64_t word = end - start >= 8 ? load_unaligned(start, 8)
                          : taken          ? load_unaligned(start, taken)
                                           : 0;
    return (__builtin_bswap64(word) & ~(UINT64_MAX >> 8 * taken)) | min_u64(left + 1, RUN_GOES_ON);
}

static uint64_t wide_word(byte_run_t run, uint64_t depth)
{
    const uint64_t word = load_unaligned(run.start + run.size - 8 * max_u64(depth, 1), 8);
    return depth <= 1 ? word ^ sign_bit(8) : word;
}

SPECIALISED uint64_t value_code(value_type_t type, uint64_t flip, uint64_t depth,
                                const array_t *array, uint64_t row)
{
    if (is_run(type)) {
        const byte_run_t run = value_run(type, array, row);
        column_prefetch(run.start, 1, READ_AHEAD);
        const uint8_t *end =
            type.kind == VALUE_BYTES ? array->bytes + array->n_bytes : run.start + run.size;
        return run_code(run, depth, end) ^ flip;
    }
    const uint64_t word = type.width > 8 ? wide_word(value_run(type, array, row), depth)
                                         : bits_rank(type, value_bits(type, array, row));
    if (type.width < 8)
        return (word | NARROW_MARK) ^ flip;
    return depth ? word ^ flip : code_clear_of_nulls(word ^ flip);
}

uint64_t level_code(const ordering_t *ordering, level_t level, const array_t *array, uint64_t row)
{
    const key_order_t order = ordering->orders[level.key];
    if (value_is_null(array, row))
        return null_code(order);
    return value_code(ordering->types[ordering->keys[level.key]], flip_of(order), level.depth,
                      array, row);
}

typedef struct code_batch {
    array_t array;
    uint64_t flip;
    uint64_t depth;
    uint64_t first;
    const uint32_t *offsets;
    size_t count;
} code_batch_t;

SPECIALISED void codes_of_type(value_type_t type, code_batch_t batch, uint64_t *restrict codes)
{
    for (size_t i = 0; i < batch.count; i++)
        codes[i] = value_code(type, batch.flip, batch.depth, &batch.array,
                              batch.first + (batch.offsets ? batch.offsets[i] : i));
}

SPECIALISED void codes_of_width(unsigned width, value_kind_t kind, code_batch_t batch,
                                uint64_t *codes)
{
    codes_of_type((value_type_t){kind, width}, batch, codes);
}

void level_codes(const ordering_t *ordering, level_t level, const array_t *array, uint64_t first,
                 const uint32_t *offsets, size_t count, uint64_t *codes)
{
    const value_type_t type = ordering->types[ordering->keys[level.key]];
    const key_order_t order = ordering->orders[level.key];
    const code_batch_t batch = {*array, flip_of(order), level.depth, first, offsets, count};
    const bool is_integer = type.kind == VALUE_SIGNED || type.kind == VALUE_UNSIGNED;
    if (is_integer && type.width == 8 && level.depth == 0 && !offsets)
        ordering->simd->of_integers(codes, (const uint64_t *)array->values + first, count,
                                    batch.flip ^ bits_rank(type, 0));
    else if (type.kind == VALUE_SIGNED && type.width <= 8)
        FOR_WIDTH(type.width, codes_of_width, VALUE_SIGNED, batch, codes);
    else if (type.kind == VALUE_UNSIGNED)
        FOR_WIDTH(type.width, codes_of_width, VALUE_UNSIGNED, batch, codes);
    else if (type.kind == VALUE_FLOAT)
        FOR_WIDTH(type.width, codes_of_width, VALUE_FLOAT, batch, codes);
    else if (type.kind == VALUE_BYTES)
        codes_of_width(0, VALUE_BYTES, batch, codes);
    else
        codes_of_type(type, batch, codes);

    const uint64_t null = null_code(order);
    for (size_t i = 0; batch.array.validity && i < count; i++) {
        const uint64_t is_valid = bit_at(batch.array.validity, first + (offsets ? offsets[i] : i));
        codes[i] = null ^ ((codes[i] ^ null) & -is_valid);
    }
}

level_t level_after(const ordering_t *ordering, level_t level, uint64_t code)
{
    const value_type_t type = ordering->types[ordering->keys[level.key]];
    const level_t next_key = {0, level.key + 1}, deeper = {level.depth + 1, level.key};
    if (level.depth == 0 && code_is_null(code))
        return next_key;
    if (is_run(type))
        return (uint8_t)(code ^ flip_of(ordering->orders[level.key])) == RUN_GOES_ON ? deeper
                                                                                     : next_key;
    if (level.depth == 0 && (code == 1 || code == UINT64_MAX - 1))
        return deeper;
    const uint64_t words_done = max_u64(level.depth, 1);
    return 8 * words_done < type.width ? (level_t){words_done + 1, level.key} : next_key;
}

bool level_is_last(const ordering_t *ordering, level_t level, uint64_t least, uint64_t most)
{
    return level.key + 1 == ordering->n_keys && least > 1 && most < UINT64_MAX - 1 &&
           type_is_word(ordering->types[ordering->keys[level.key]]);
}
