#include "sample_values.h"

#include "check.h"

enum { LONG_STRING = 300, MAX_PREFIX = 1000 };

const char *const sample_every_type[] = {"i1", "i2", "i4", "i8",  "i16", "i32", "u1",
                                         "u2", "u4", "u8", "f2",  "f4",  "f8",  "b",
                                         "o1", "o3", "o8", "o16", "o41", "s",   NULL};

static uint64_t write_noise(uint64_t seed, uint8_t *to, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += sizeof seed) {
        seed = sample_mix(seed + 1);
        memcpy(to + done, &seed, sizeof seed);
    }
    return size;
}

static uint64_t write_integer(uint64_t number, uint8_t *to, uint32_t width)
{
    memcpy(to, &number, sizeof number);
    if (width > sizeof number)
        memset(to + sizeof number, number >> 63 ? 0xff : 0, width - sizeof number);
    return width;
}

/* With its least significant byte last. */
static uint64_t write_opaque(uint64_t number, uint8_t *to, uint32_t width)
{
    for (uint32_t i = width; i-- > 0; number >>= 8)
        to[i] = (uint8_t)number;
    return width;
}

static uint64_t write_float(double value, uint8_t *to, uint32_t width)
{
    const float single = (float)value;
    memcpy(to, width == 4 ? (const void *)&single : &value, width);
    return width;
}

/* Even numbers give short strings, some of which differ only in a last zero byte. */
static uint64_t write_string(uint64_t number, uint8_t *to)
{
    uint64_t size = 0;
    for (uint64_t rest = number >> 2; rest > 0; rest >>= 7)
        to[size++] = (uint8_t)(rest | 0x80);
    if (number % 4 == 2)
        to[size++] = 0;
    if (number % 2 == 0)
        return size;
    const uint64_t tail = 1 + sample_mix(number) % (number % 64 == 3 ? LONG_STRING : 36);
    to[size++] = (uint8_t)(number % 4);
    return size + write_noise(number, to + size, tail);
}

uint64_t sample_small_value(value_type_t type, uint64_t number, uint8_t *to)
{
    switch (type.kind) {
    case VALUE_BIT:
        return write_integer(number & 1, to, 1);
    case VALUE_OPAQUE:
        return write_opaque(number, to, type.width);
    case VALUE_BYTES:
        return write_string(number, to);
    case VALUE_FLOAT:
        if (type.width == 2)
            return write_integer((number & 1) << 15 | (number >> 1) % 0x7c00, to, 2);
        return write_float((number & 1 ? -0.25 : 0.25) * (double)(number >> 1), to, type.width);
    default:
        return write_integer(number, to, type.width);
    }
}

uint64_t sample_random_value(value_type_t type, uint64_t noise, uint8_t *to)
{
    if (type.width > 0)
        return write_noise(noise, to, type.width);
    return sample_small_value(type, noise >> (noise & 63), to);
}

static uint64_t write_float_key(value_type_t type, uint64_t number, uint64_t noise, uint8_t *to)
{
    const uint64_t sign = UINT64_C(1) << (8 * type.width - 1);
    const unsigned fraction_bits = type.width == 8 ? 52 : type.width == 4 ? 23 : 10;
    const uint64_t fraction = (UINT64_C(1) << fraction_bits) - 1;
    const uint64_t infinity = sign - 1 - fraction;
    const uint64_t special[] = {noise & sign, infinity | noise | 1, infinity, infinity | sign};
    if (number < sizeof special / sizeof *special)
        return write_integer(special[number], to, type.width);
    if (number < 1 << 24)
        return sample_small_value(type, number, to);
    return write_integer(type.width == 8 ? number : number ^ number >> 32, to, type.width);
}

static uint64_t key_number(const sample_spec_t *spec, value_type_t type, uint64_t rank)
{
    const unsigned width = type.width > 0 && type.width < 8 ? type.width : 8;
    const uint64_t all = UINT64_MAX >> (64 - 8 * width);
    const uint64_t extremes[] = {0, 1, all, all - 1, all / 2, all / 2 + 1, all >> 4 * width};
    if (spec->extreme_keys)
        return extremes[rank % (sizeof extremes / sizeof *extremes)];
    return (spec->scrambled ? sample_mix(rank) : rank) << spec->key_shift;
}

uint64_t sample_key_value(const sample_spec_t *spec, value_type_t type, uint64_t rank,
                          uint64_t noise, uint8_t *to)
{
    const uint64_t number = key_number(spec, type, rank);
    if (type.kind == VALUE_FLOAT)
        return write_float_key(type, number, noise, to);
    if (type.kind == VALUE_BYTES) {
        assert_true(spec->key_prefix <= MAX_PREFIX);
        memset(to, 'p', spec->key_prefix);
        return spec->key_prefix + write_string(number, to + spec->key_prefix);
    }
    if (type.kind == VALUE_SIGNED && type.width > 8 && number % 3 == 2) {
        const uint32_t low_size = type.width - 8; /* these keys differ in their top word alone */
        memset(to, 0, low_size);
        return low_size + write_integer(number, to + low_size, 8);
    }
    return sample_small_value(type, number, to);
}
