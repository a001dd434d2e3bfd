"""Comparison and selection."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import PRED

from .bits import LOGIC_OPERATORS
from .floating import flushed

_ON_INTEGERS = {
    "eq": "a == b",
    "ne": "a != b",
    **dict.fromkeys(("lt", "lo"), "a < b"),
    **dict.fromkeys(("le", "ls"), "a <= b"),
    **dict.fromkeys(("gt", "hi"), "a > b"),
    **dict.fromkeys(("ge", "hs"), "a >= b"),
}
# With a NaN, the plain comparisons are false and those ending in u are true.
_ON_FLOATS = _ON_INTEGERS | {
    "ne": "islessgreater(a, b)",
    "equ": "!islessgreater(a, b)",
    "neu": "a != b",
    "ltu": "!(a >= b)",
    "leu": "!(a > b)",
    "gtu": "!(a <= b)",
    "geu": "!(a < b)",
    "num": "!isunordered(a, b)",
    "nan": "isunordered(a, b)",
}
_CLASSES = {
    "finite": "isfinite(a)",
    "infinite": "isinf(a)",
    "number": "!isnan(a)",
    "notanumber": "isnan(a)",
    "normal": "isnormal(a) || a == 0",
    "subnormal": "fpclassify(a) == FP_SUBNORMAL",
}


def _compare(op: Operation) -> tuple[str, str]:
    """The outcome and its complement, each joined with the further predicate if there is one."""
    tests = _ON_FLOATS if op.type.is_float else _ON_INTEGERS
    ftz = op.take("ftz")
    a, b = (flushed(op.source(index), op.type, ftz) for index in (1, 2))
    op.builder.emit(f"{op.type.c_name} a = {a}, b = {b}; bool is = {tests[op.require(*tests)]};")
    logic = op.take(*LOGIC_OPERATORS)
    if not logic:
        return "is", "!is"
    op.builder.emit(f"bool other = {op.source(3, PRED)};")
    return f"is {LOGIC_OPERATORS[logic]} other", f"(!is) {LOGIC_OPERATORS[logic]} other"


def _set_predicate(op: Operation) -> None:
    for destination, value in zip(op.destinations(), _compare(op), strict=True):
        op.builder.write(destination, PRED, value)


def _set_value(op: Operation) -> None:
    outcome, _ = _compare(op)
    target = op.types[0]
    op.result(f"({outcome}) ? {1 if target.is_float else -1} : 0", target)


def _select_by_predicate(op: Operation) -> None:
    op.result(f"{op.source(3, PRED)} ? {op.source(1)} : {op.source(2)}")


def _select_by_sign(op: Operation) -> None:
    target = op.types[0]
    sign = flushed(op.source(3), op.type, op.take("ftz"))
    op.result(f"{sign} >= 0 ? {op.source(1, target)} : {op.source(2, target)}", target)


def _classify(op: Operation) -> None:
    op.builder.emit(f"{op.type.c_name} a = {op.source(1)};")
    op.result(f"!!({_CLASSES[op.require(*_CLASSES)]})", PRED)


TRANSLATORS: Translators = {
    "setp": _set_predicate,
    "set": _set_value,
    "selp": _select_by_predicate,
    "slct": _select_by_sign,
    "testp": _classify,
}
