"""Moves and conversions."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import F32, PRED, U64, Type
from ptx2c.syntax import UnsupportedError, split_list

from .floating import flushed, write_rounded

_TO_INTEGRAL = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_WINDOWS = {"shared": "WINDOW_SHARED", "local": "WINDOW_LOCAL", "param": "WINDOW_PARAM"}


def _unpack(op: Operation) -> None:
    parts = split_list(op.operands[0])
    part = Type("b", op.type.bits // len(parts))
    op.builder.emit(f"u64 whole = {op.source(1, op.type.as_bits)};")
    for index, name in enumerate(parts):
        op.builder.write(name, part, f"whole >> {index * part.bits}")


def _pack(op: Operation) -> None:
    parts = split_list(op.operands[1])
    part = Type("b", op.type.bits // len(parts))
    terms = [f"(u64){op.builder.read(n, part)} << {i * part.bits}" for i, n in enumerate(parts)]
    op.result(" | ".join(terms), op.type.as_bits)


def _move(op: Operation) -> None:
    if op.operands[0].startswith("{"):
        _unpack(op)
    elif op.operands[1].startswith("{"):
        _pack(op)
    else:
        op.result(op.source(1))


def _float_to_integer(value: str, source: Type, target: Type) -> str:
    """PTX saturates. NaN gives zero, or the top bit where either type has 64 bits."""
    is_narrow = source == F32 and target.bits < U64.bits
    if_nan = "0" if is_narrow else f"1ull << {target.bits - 1}"
    clamped = f"clamp(to_wide_integer({value}), {_wide(target.least)}, {_wide(target.greatest)})"
    return f"isnan({value}) ? {if_nan} : {clamped}"


def _wide(number: int) -> str:
    return f"-(s128){-number}ull" if number < 0 else f"(s128){number}ull"


def _convert(op: Operation) -> None:
    source = op.type
    if not op.types[1:]:
        raise UnsupportedError("its types")
    target = op.types[0]
    ftz = op.take("ftz")
    value = flushed(op.source(1), source, ftz if source == F32 else "")
    if to_integral := op.take(*_TO_INTEGRAL):
        value = f"{_TO_INTEGRAL[to_integral]}({value})"
    if target.is_float:
        write_rounded(op, [value], "a", target, ftz if target == F32 else "")
    elif source.is_float:
        op.ignore("sat")
        op.builder.emit(f"f64 integral = {value};")
        op.result(_float_to_integer("integral", source, target), target)
    elif op.take("sat"):
        op.result(f"clamp({value}, {_wide(target.least)}, {_wide(target.greatest)})", target)
    else:
        op.result(value, target)


def _take_window(op: Operation) -> str | None:
    """None for the spaces whose addresses are generic as they are."""
    space = op.require("global", "const", "shared::cta", *_WINDOWS)
    return _WINDOWS.get(space.removesuffix("::cta"))


def _convert_address(op: Operation) -> None:
    window = _take_window(op)
    is_to_space = op.take("to")
    if not window or (is_to_space and window != "WINDOW_SHARED"):
        op.result(op.source(1))
    else:
        op.result(f"(u32){op.source(1)}" + ("" if is_to_space else f" | {window}"))


def _is_in_space(op: Operation) -> None:
    op.result(f"({op.source(1, U64)} & WINDOW_MASK) == {_take_window(op) or 0}", PRED)


TRANSLATORS: Translators = {
    "mov": _move,
    "cvt": _convert,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
}
