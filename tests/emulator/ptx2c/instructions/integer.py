"""Integer arithmetic."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import PRED, Type


def _sum(op: Operation, a: str, sign: str, b: str, summed: Type) -> None:
    """Writes a ± b, with the carries and saturation that the instruction asks for."""
    takes_carry = op.name.endswith("c")
    gives_carry = op.take("cc")
    if op.take("sat"):
        op.result(f"clamp((s128){a} {sign} {b}, {summed.least}, {summed.greatest})", summed)
    elif takes_carry or gives_carry:
        unsigned = summed.as_bits.c_name
        carry = op.builder.read("%carry", PRED) if takes_carry else "0"
        op.builder.emit(f"u128 sum = (u128)({unsigned}){a} {sign} ({unsigned}){b} {sign} {carry};")
        op.result("sum", summed)
        if gives_carry:
            op.builder.write("%carry", PRED, f"sum >> {summed.bits}")
    else:
        op.result(f"{a} {sign} {b}", summed)


def _add(op: Operation) -> None:
    _sum(op, op.source(1), "+" if op.name.startswith("add") else "-", op.source(2), op.type)


def _product(op: Operation) -> tuple[str, Type]:
    part = op.require("lo", "hi", "wide")
    wide = op.type.doubled
    a, b = op.source(1), op.source(2)
    high_shift = op.type.bits
    if op.name.endswith("24"):
        a, b = (f"(({op.type.c_name})({factor} << 8) >> 8)" for factor in (a, b))
        high_shift = 16
    product = f"(({wide.c_name}){a} * {b})"
    if part == "wide":
        return product, wide
    return f"(({op.type.c_name})({product} >> {high_shift if part == 'hi' else 0}))", op.type


def _multiply(op: Operation) -> None:
    op.result(*_product(op))


def _multiply_add(op: Operation) -> None:
    product, result_type = _product(op)
    _sum(op, product, "+", op.source(3, result_type), result_type)


def _divide(op: Operation) -> None:
    """A GPU does not trap on a zero divisor or on overflow, so the host must not either."""
    a, b = op.source(1), op.source(2)
    value = f"{a} / {b}" if op.name == "div" else f"{a} % {b}"
    if op.type.is_signed:
        value = f"{b} == -1 ? {f'-{a}' if op.name == 'div' else '0'} : {value}"
    op.result(f"{b} == 0 ? -1 : {value}")


def _extreme(op: Operation) -> None:
    a, b = op.source(1), op.source(2)
    op.result(f"{a} {'<' if op.name == 'min' else '>'} {b} ? {a} : {b}")


def _absolute(op: Operation) -> None:
    a = op.source(1)
    op.result(f"{a} < 0 ? -{a} : {a}")


def _negate(op: Operation) -> None:
    op.result(f"-{op.source(1)}")


def _add_absolute_difference(op: Operation) -> None:
    a, b = op.source(1), op.source(2)
    op.result(f"{op.source(3)} + ({a} < {b} ? {b} - {a} : {a} - {b})")


TRANSLATORS: Translators = {
    **dict.fromkeys(("add", "addc", "sub", "subc"), _add),
    **dict.fromkeys(("mul", "mul24"), _multiply),
    **dict.fromkeys(("mad", "madc", "mad24"), _multiply_add),
    **dict.fromkeys(("div", "rem"), _divide),
    **dict.fromkeys(("min", "max"), _extreme),
    "abs": _absolute,
    "neg": _negate,
    "sad": _add_absolute_difference,
}
