"""Floating-point arithmetic. An approximate instruction gives the host's best result."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import F32, Type

ROUNDING_MODES = {"rn": "", "rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}

# {f} becomes the suffix of libm's single-precision functions.
_FORMULAS = {
    "add": "a + b",
    "sub": "a - b",
    "mul": "a * b",
    "div": "a / b",
    "fma": "fma{f}(a, b, c)",
    "mad": "fma{f}(a, b, c)",
    "neg": "-a",
    "abs": "fabs{f}(a)",
    "min": "lesser(a, b)",
    "max": "greater(a, b)",
    "copysign": "copysign{f}(b, a)",
    "rcp": "1 / a",
    "sqrt": "sqrt{f}(a)",
    "rsqrt": "1 / sqrt(a)",
    "sin": "sin(a)",
    "cos": "cos(a)",
    "tanh": "tanh(a)",
    "lg2": "log2(a)",
    "ex2": "exp2(a)",
}


def flushed(value: str, value_type: Type, ftz: str) -> str:
    return f"flush_{value_type.c_name}({value})" if ftz and value_type.is_float else value


def write_rounded(
    op: Operation, inputs: list[str], formula: str, result_type: Type, ftz: str
) -> None:
    """Writes `formula` of the inputs, named a, b and c, rounded as the instruction says."""
    emit = op.builder.emit
    mode = ROUNDING_MODES.get(op.take(*ROUNDING_MODES))
    # Volatile keeps the compiler from moving the calculation across the changes of mode.
    qualifier = "volatile " if mode else ""
    for name, value in zip("abc", inputs, strict=False):
        emit(f"{qualifier}{op.type.c_name} {name} = {value};")
    calculation = f"{qualifier}{result_type.c_name} d = {formula};"
    emit(f"fesetround({mode}); {calculation} fesetround(FE_TONEAREST);" if mode else calculation)
    value = flushed("d", result_type, ftz)
    op.result(f"saturate({value})" if op.take("sat") else value, result_type)


def _calculate(op: Operation) -> None:
    op.ignore("approx", "full")
    ftz = op.take("ftz")
    inputs = [flushed(op.source(i), op.type, ftz) for i in range(1, len(op.operands))]
    formula = _FORMULAS[op.name].format(f="f" if op.type == F32 else "")
    if op.name in {"min", "max"} and op.take("NaN"):
        formula = f"isunordered(a, b) ? NAN : {formula}"
    write_rounded(op, inputs, formula, op.type, ftz)


TRANSLATORS: Translators = dict.fromkeys(_FORMULAS, _calculate)
