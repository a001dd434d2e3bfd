#include "reference.h"

#include <math.h>

static double half_value(uint16_t bits)
{
    const unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent < 31)
        magnitude = (exponent ? 1024.0 + fraction : 2.0 * fraction) * (1U << exponent) * 0x1p-25;
    return bits >> 15 ? -magnitude : magnitude;
}

double reference_float(cell_t cell)
{
    union {
        uint16_t half;
        float single;
        double full;
    } value = {.full = 0};
    memcpy(&value, cell.bytes, cell.size);
    return cell.size == 2 ? half_value(value.half) : cell.size == 4 ? value.single : value.full;
}

static int compare_floats(double a, double b)
{
    if (isnan(a) || isnan(b))
        return !isnan(b) - !isnan(a);
    return (a > b) - (a < b);
}

int reference_compare(value_type_t type, cell_t a, cell_t b)
{
    if (type.kind == VALUE_FLOAT)
        return compare_floats(reference_float(a), reference_float(b));
    const bool is_integer = type.kind == VALUE_SIGNED || type.kind == VALUE_UNSIGNED;
    for (uint64_t i = 0; i < a.size && i < b.size; i++) {
        const uint64_t at = is_integer ? a.size - 1 - i : i;
        if (a.bytes[at] == b.bytes[at])
            continue;
        if (type.kind == VALUE_SIGNED && i == 0)
            return (int8_t)a.bytes[at] < (int8_t)b.bytes[at] ? -1 : 1;
        return a.bytes[at] < b.bytes[at] ? -1 : 1;
    }
    return (a.size > b.size) - (a.size < b.size);
}
