#include "table/digest.h"

/* SplitMix64's finaliser. hash_key is too nearly linear for its values to be summed. */
static uint64_t mix(uint64_t word)
{
    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

/* An application's buffer need not be aligned. */
static inline uint64_t word_at(value_type_t type, const array_t *array, uint64_t row)
{
    if (!type.width || !type_is_word(type) || value_is_null(array, row))
        return value_word(type, array, row);
    const uint8_t *at = (const uint8_t *)array->values + row * type.width;
    const uint64_t bits = type.width == 8   ? load_unaligned(at, 8)
                          : type.width == 4 ? load_unaligned(at, 4)
                          : type.width == 2 ? load_unaligned(at, 2)
                                            : *at;
    return type.kind == VALUE_FLOAT ? float_canonical(bits, type.width) : bits;
}

uint64_t digest_column(value_type_t type, const array_t *array, uint64_t first, uint64_t from,
                       uint64_t to)
{
    uint64_t digest = 0;
    for (uint64_t row = from; row < to; row++)
        digest += mix(word_at(type, array, row - first) + (row + 1) * HASH_MULTIPLIER_2);
    return digest;
}

uint64_t digest_rows(const schema_t *schema, const slab_t *slab)
{
    uint64_t digest = 0;
    for (uint64_t row = 0; row < slab->rows; row++) {
        uint64_t word = 0;
        for (uint32_t i = 0; i < schema->n_columns; i++)
            word =
                mix(word + HASH_MULTIPLIER_2 + word_at(schema->types[i], &slab->columns[i], row));
        digest += word;
    }
    return digest;
}
