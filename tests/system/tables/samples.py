"""Seeded random columns of every type that a table holds, rich in duplicates and edge cases."""

import ctypes
import struct

import pyarrow as pa
from gdrt import ArrowArray, ArrowSchema

DAY = 86_400
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
INTEGERS = [pa.type_for_alias(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [pa.float32(), pa.float64()]


def _type_of_format(text):
    """For the types that pyarrow carries, but has no names or arrays for."""
    schema = ArrowSchema()
    pa.int32()._export_to_c(ctypes.addressof(schema))
    schema[0] = ctypes.cast(text, ctypes.c_void_p)
    return pa.DataType._import_from_c(ctypes.addressof(schema))


MONTHS, DAYS_AND_TIME = _type_of_format(b"tiM"), _type_of_format(b"tiD")
UNORDERED = [DAYS_AND_TIME, pa.month_day_nano_interval()]
TYPES = [
    *INTEGERS,
    *FLOATS,
    *(pa.float16(), pa.bool_(), pa.null(), pa.string(), pa.binary(), pa.binary(3), pa.binary(20)),
    *(pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
    *(pa.timestamp(unit) for unit in PER_SECOND),
    pa.timestamp("us", "Europe/Paris"),
    *(pa.duration(unit) for unit in PER_SECOND),
    *(pa.decimal32(9, 2), pa.decimal64(18, 0), pa.decimal128(38, 10), pa.decimal256(76, 5)),
    MONTHS,
    *UNORDERED,
]
ORDERED = [type for type in TYPES if type not in UNORDERED]


def storage_of(type):
    """A plain type of the same layout."""
    if type in UNORDERED or type == pa.float16() or pa.types.is_decimal(type):
        return pa.binary(type.byte_width)
    if type == MONTHS or pa.types.is_temporal(type):
        return pa.int32() if type.bit_width == 32 else pa.int64()
    return type


def reinterpret(table, types):
    """The same buffers, as columns of other types."""
    schema = pa.schema(zip(table.column_names, types, strict=True))
    batches = []
    for batch in table.to_batches():
        array = ArrowArray()
        batch._export_to_c(ctypes.addressof(array))
        batches.append(pa.RecordBatch._import_from_c(ctypes.addressof(array), schema))
    return pa.Table.from_batches(batches, schema)


def _integers(rng, least, most, count):
    edges = [least, least + 1, most - 1, most, 0, 1, max(least, -1), (least + most + 1) // 2]
    spans = (2 ** rng.randint(1, most.bit_length()) for _ in range(count))
    return edges + [rng.randint(max(least, -span), min(most, span)) for span in spans]


def _range_of(type):
    if pa.types.is_decimal(type):
        return 1 - 10**type.precision, 10**type.precision - 1
    if pa.types.is_time(type):
        return 0, DAY * PER_SECOND[type.unit] - 1
    if pa.types.is_date(type):
        return -(10**6), 10**6
    if pa.types.is_timestamp(type):
        return -(2**33) * PER_SECOND[type.unit], 2**33 * PER_SECOND[type.unit]
    if pa.types.is_unsigned_integer(type):
        return 0, 2**type.bit_width - 1
    return -(2 ** (type.bit_width - 1)), 2 ** (type.bit_width - 1) - 1


def _float_bits(rng, type, count):
    """Zeros, the least and the greatest numbers, infinities and NaNs, all of either sign."""
    code = {16: "<e", 32: "<f", 64: "<d"}[type.bit_width]
    sign = 1 << (type.bit_width - 1)
    infinity = int.from_bytes(struct.pack(code, float("inf")), "little")
    edges = [0, 1, infinity - 1, infinity, infinity + 1, sign - 1]
    return edges + [sign | bits for bits in edges] + [rng.randrange(2 * sign) for _ in range(count)]


def _runs(rng, letters, count):
    """Many begin alike and differ late, around the lengths at which kernels change course."""
    empty, first, second = letters[0][:0], *letters[:2]
    runs = [empty, first, first * 2, second, second + first]
    for _ in range(count):
        shared = rng.choice([0, 0, 0, 3, 7, 8, 11, 15, 16, 31, 255, 300])
        runs.append(second * shared + empty.join(rng.choices(letters, k=rng.randint(0, 5))))
    return runs


def _values(rng, type, count):
    """Of the type's storage."""
    if type in (pa.null(), pa.bool_()):
        return [None] if type == pa.null() else [False, True]
    if type == pa.string():
        return _runs(rng, "\0aAz é語😀'", count)
    if type == pa.binary():
        return _runs(rng, [b"\0", b"a", b"\x7f", b"\x80", b"\xff"], count)
    if (pa.types.is_fixed_size_binary(type) and not pa.types.is_decimal(type)) or type in UNORDERED:
        ends = (bytes(rng.choices(b"\0\x01\x80\xff", k=3)) for _ in range(count))
        return [rng.choice([end.ljust, end.rjust])(type.byte_width, b"\0") for end in ends]
    if pa.types.is_floating(type):
        return [bits.to_bytes(type.byte_width, "little") for bits in _float_bits(rng, type, count)]
    numbers = _integers(rng, *_range_of(type), count)
    if pa.types.is_decimal(type):
        return [number.to_bytes(type.byte_width, "little", signed=True) for number in numbers]
    return [number * DAY * 1000 for number in numbers] if type == pa.date64() else numbers


class Pool:
    """The values that a column draws from. Columns of one pool have keys in common."""

    def __init__(self, type, values):
        self.type, self.values = type, values

    @classmethod
    def of(cls, rng, type, count=30):
        values = _values(rng, type, count)
        if type in FLOATS:
            return cls(type, pa.array(values, pa.binary(type.byte_width)).view(type))
        return cls(type, pa.array(values, storage_of(type)))

    @classmethod
    def summable(cls, rng, type):
        """No total overflows, and one of floats is exact in any order."""
        if type in FLOATS:
            odd = [float("nan"), float("inf"), float("-inf"), -0.0]
            return cls(type, pa.array(odd + [n / 8 for n in range(-300, 300)], type))
        least, most = _range_of(type)
        return cls(type, pa.array(_integers(rng, max(least, -(2**47)), min(most, 2**47), 30), type))

    def part(self, rng):
        """Most of the values, so that each side of a join has keys that the other lacks."""
        count = len(self.values)
        kept = rng.sample(range(count), count - count // 5)
        return Pool(self.type, self.values.take(kept))

    def draw(self, rng, rows, null_share):
        picks = pa.array(rng.choices(range(len(self.values)), k=rows), pa.int32())
        drawn = self.values.take(picks)
        if not null_share or self.type == pa.null():
            return drawn
        # The nulls lie over real values, which must not be looked at.
        valid = pa.array([rng.random() >= null_share for _ in range(rows)], pa.bool_())
        return pa.Array.from_buffers(drawn.type, rows, [valid.buffers()[1], *drawn.buffers()[1:]])


def random_table(rng, rows, pools, null_share=0.1):
    """The rows' numbers in "id", and then a column for each name in `pools`."""
    columns = {name: pool.draw(rng, rows, null_share) for name, pool in pools.items()}
    table = pa.table({"id": pa.array(range(rows), pa.int64())} | columns)
    return reinterpret(table, [pa.int64(), *(pool.type for pool in pools.values())])


def pools_of(rng, prefix, types, count=30):
    return {f"{prefix}{i}": Pool.of(rng, type, count) for i, type in enumerate(types)}
