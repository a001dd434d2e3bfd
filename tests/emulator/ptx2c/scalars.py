"""PTX's scalar types and literals."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass


@dataclass(frozen=True)
class Type:
    kind: str  # b, u, s, f, or p for a predicate
    bits: int

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def is_signed(self) -> bool:
        return self.kind == "s"

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def c_name(self) -> str:
        return f"{self.kind if self.kind in 'sf' else 'u'}{self.bits}"

    @property
    def as_bits(self) -> Type:
        return Type("b", self.bits)

    @property
    def doubled(self) -> Type:
        return Type(self.kind, 2 * self.bits)

    @property
    def least(self) -> int:
        return -(1 << (self.bits - 1)) if self.is_signed else 0

    @property
    def greatest(self) -> int:
        return (1 << (self.bits - self.is_signed)) - 1


PRED = Type("p", 8)
U32 = Type("u", 32)
S32 = Type("s", 32)
U64 = Type("u", 64)
F32 = Type("f", 32)
F64 = Type("f", 64)

TYPES = {f"{kind}{bits}": Type(kind, bits) for kind in "bus" for bits in (8, 16, 32, 64)}
TYPES |= {"pred": PRED, "f32": F32, "f64": F64}

_INTEGER = re.compile(r"(-?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|[1-9]\d*|0))U?")
_FLOAT_BITS = re.compile(r"0(?:[fF]([0-9a-fA-F]{8})|[dD]([0-9a-fA-F]{16}))")
_DECIMAL = re.compile(r"-?\d+\.\d*(?:[eE][-+]?\d+)?")


def _bits_of(value: float, bits: int) -> int:
    return int.from_bytes(struct.pack("<f" if bits == F32.bits else "<d", value), "little")


def literal_bits(text: str, wanted: Type) -> int | None:
    """The bits of a literal that is used as `wanted`; None if `text` is no literal."""
    if match := _INTEGER.fullmatch(text):
        value = int(match[1], 0)
        return _bits_of(value, wanted.bits) if wanted.is_float else value % (1 << 64)
    if match := _FLOAT_BITS.fullmatch(text):
        if match[2] and wanted == F32:
            return _bits_of(struct.unpack(">d", bytes.fromhex(match[2]))[0], wanted.bits)
        return int(match[1] or match[2], 16)
    if _DECIMAL.fullmatch(text):
        return _bits_of(float(text), wanted.bits)
    return None
