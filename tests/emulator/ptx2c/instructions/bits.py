"""Logic, shifts and bit fields."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import U32

LOGIC_OPERATORS = {"and": "&", "or": "|", "xor": "^"}


def _logic(op: Operation) -> None:
    op.result(f"{op.source(1)} {LOGIC_OPERATORS[op.name]} {op.source(2)}")


def _invert(op: Operation) -> None:
    op.result(f"{'~' if op.name == 'not' else '!'}{op.source(1)}")


def _three_way_logic(op: Operation) -> None:
    op.result(f"three_way_logic({', '.join(op.source(i) for i in range(1, 5))})")


def _shift(op: Operation) -> None:
    """Unlike C, PTX defines shifts by the full width and more."""
    value, amount, width = op.source(1), op.source(2, U32), op.type.bits
    overshot = f"{value} >> {width - 1}" if op.name == "shr" and op.type.is_signed else "0"
    operator = "<<" if op.name == "shl" else ">>"
    op.result(f"{amount} < {width} ? {value} {operator} {amount} : {overshot}")


def _limited(op: Operation, *indexes: int) -> list[str]:
    wraps = op.require("wrap", "clamp") == "wrap"
    amounts = [op.source(index, U32) for index in indexes]
    return [f"({amount} & 31)" if wraps else f"at_most({amount}, 32)" for amount in amounts]


def _funnel_shift(op: Operation) -> None:
    (amount,) = _limited(op, 3)
    pair = f"((u64){op.source(2)} << 32 | {op.source(1)})"
    op.result(f"{pair} << {amount} >> 32" if op.require("l", "r") == "l" else f"{pair} >> {amount}")


def _count_ones(op: Operation) -> None:
    op.result(f"__builtin_popcountll({op.source(1)})", U32)


def _count_leading_zeros(op: Operation) -> None:
    op.result(f"{op.type.bits} - bit_length({op.source(1)})", U32)


def _find_highest_bit(op: Operation) -> None:
    value = op.source(1)
    if op.type.is_signed:
        value = f"({value} < 0 ? ~{value} : {value})"
    length = f"bit_length({value})"
    found = f"{op.type.bits} - {length}" if op.take("shiftamt") else f"{length} - 1"
    op.result(f"{value} ? {found} : -1", U32)


def _find_nth_bit(op: Operation) -> None:
    op.result(f"find_nth_bit({op.source(1)}, {op.source(2)}, {op.source(3)})")


def _reverse(op: Operation) -> None:
    op.result(f"reverse_bits({op.source(1)}) >> {64 - op.type.bits}")


def _extract_field(op: Operation) -> None:
    field = f"{op.source(2, U32)}, {op.source(3, U32)}"
    op.result(f"extract_field({op.source(1)}, {field}, {op.type.bits}, {int(op.type.is_signed)})")


def _insert_field(op: Operation) -> None:
    field = f"{op.source(3, U32)}, {op.source(4, U32)}"
    op.result(f"insert_field({op.source(1)}, {op.source(2)}, {field})")


def _make_mask(op: Operation) -> None:
    position, length = _limited(op, 1, 2)
    op.result(f"low_bits({length}) << {position}")


def _extend(op: Operation) -> None:
    (length,) = _limited(op, 2)
    op.result(f"extract_field({op.source(1)}, 0, {length}, 32, {int(op.type.is_signed)})")


def _permute(op: Operation) -> None:
    op.result(f"permute_bytes({op.source(1)}, {op.source(2)}, {op.source(3)})")


TRANSLATORS: Translators = {
    **dict.fromkeys(LOGIC_OPERATORS, _logic),
    **dict.fromkeys(("not", "cnot"), _invert),
    **dict.fromkeys(("shl", "shr"), _shift),
    "lop3": _three_way_logic,
    "shf": _funnel_shift,
    "popc": _count_ones,
    "clz": _count_leading_zeros,
    "bfind": _find_highest_bit,
    "fns": _find_nth_bit,
    "brev": _reverse,
    "bfe": _extract_field,
    "bfi": _insert_field,
    "bmsk": _make_mask,
    "szext": _extend,
    "prmt": _permute,
}
