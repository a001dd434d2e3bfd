"""The translation of each PTX instruction, by family."""

from ptx2c.operation import Operation
from ptx2c.syntax import UnsupportedError

from . import bits, collectives, compare, control, convert, floating, integer, memory

_BY_NAME = (
    bits.TRANSLATORS
    | collectives.TRANSLATORS
    | compare.TRANSLATORS
    | control.TRANSLATORS
    | convert.TRANSLATORS
    | integer.TRANSLATORS
    | memory.TRANSLATORS
)


def translate_operation(op: Operation) -> None:
    on_floats = bool(op.types) and op.type.is_float and op.name in floating.TRANSLATORS
    translator = (floating.TRANSLATORS if on_floats else _BY_NAME).get(op.name)
    if not translator:
        raise UnsupportedError("no such instruction is known")
    translator(op)
    if op.modifiers:
        raise UnsupportedError(f"the modifier .{op.modifiers[0]}")
