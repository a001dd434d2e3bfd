"""Loads, stores and atomics."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import U32, U64
from ptx2c.syntax import split_list

from .bits import LOGIC_OPERATORS

_ORDERINGS = ("volatile", "relaxed", "acquire", "release", "acq_rel")
_HINTS = ("weak", "cta", "gpu", "sys", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt")
_SPACES = ("global", "const", "shared", "shared::cta", "local", "param")

# The new value of a location that holds `old`.
_UPDATES = {
    "add": "old + b",
    "min": "old < b ? old : b",
    "max": "old > b ? old : b",
    "inc": "old >= b ? 0 : old + 1",
    "dec": "old == 0 || old > b ? b : old - 1",
    "exch": "b",
    "cas": "old == b ? c : old",
} | {name: f"old {operator} b" for name, operator in LOGIC_OPERATORS.items()}


def _drop_hints(op: Operation) -> None:
    op.ignore(*_HINTS, *_ORDERINGS, *(m for m in op.modifiers if m.startswith(("L1::", "L2::"))))


def _take_space(op: Operation, operand: str) -> str:
    """The space as the runtime sees it, where a call's parameters are local memory."""
    space = op.take(*_SPACES).removesuffix("::cta")
    if space == "param":
        symbol = op.builder.symbol(operand.strip("[]").partition("+")[0])
        return symbol.space if symbol else "generic"
    return {"": "generic", "const": "global"}.get(space, space)


def _pointer(op: Operation, space: str, operand: str, size: int, access: str) -> str:
    address = op.builder.read(operand.strip("[]"), U64)
    kind = f"{access}, " if space in {"global", "generic"} else ""
    return f"{space}_at(thread, {address}, {size}, {kind}{op.line})"


def _allow_preemption(op: Operation, space: str) -> None:
    if op.builder.preemptible and space not in {"local", "param"}:
        op.builder.suspend("THREAD_READY", when="thread->grid->should_preempt(thread)")


def _begin_access(op: Operation, operand: str, access: str) -> None:
    """Declares `at`, which points to the elements."""
    space = _take_space(op, operand)
    size = op.type.size * int(op.take("v2", "v4", "v8")[1:] or 1)
    if op.name == "ld" and op.take(*_ORDERINGS):
        op.builder.suspend("THREAD_READY")  # it may be spinning until another thread writes
    else:
        _allow_preemption(op, space)
    _drop_hints(op)
    op.builder.emit(f"{op.type.c_name} *at = {_pointer(op, space, operand, size, access)};")


def _load(op: Operation) -> None:
    _begin_access(op, op.operands[1], "ACCESS_READ")
    for index, name in enumerate(split_list(op.operands[0])):
        op.builder.write(name, op.type, f"at[{index}]")


def _store(op: Operation) -> None:
    _begin_access(op, op.operands[0], "ACCESS_WRITE")
    for index, name in enumerate(split_list(op.operands[1])):
        op.builder.emit(f"at[{index}] = {op.builder.read(name, op.type)};")


def _atomic(op: Operation) -> None:
    destination, address, *values = op.operands if op.name == "atom" else ("_", *op.operands)
    update = op.require(*_UPDATES)
    _begin_access(op, address, "ACCESS_WRITE")
    for name, value in zip("bc", values, strict=False):
        op.builder.emit(f"{op.type.c_name} {name} = {op.builder.read(value, op.type)};")
    op.builder.emit(f"{op.type.c_name} old; UPDATE_ATOMICALLY(at, old, {_UPDATES[update]});")
    op.builder.write(destination, op.type, "old")
    # A thread that left the value as it was may be spinning on a lock that another one holds.
    if update in {"cas", "exch"}:
        op.builder.suspend("THREAD_READY", when="old != b" if update == "cas" else "old == b")
    elif update in {"add", "or"} and op.name == "atom":
        op.builder.suspend("THREAD_READY", when="b == 0")


def _copy_to_shared(op: Operation) -> None:
    """cp.async, done at once, so the instructions that wait for it have nothing to do."""
    op.require("async")
    if op.take("commit_group", "wait_group", "wait_all"):
        return
    op.require("shared", "shared::cta")
    op.require("global")
    _allow_preemption(op, "shared")
    has_hint = "L2::cache_hint" in op.modifiers
    _drop_hints(op)
    to, source, size, *partial = op.operands[: -1 if has_hint else None]
    target = _pointer(op, "shared", to, int(size), "ACCESS_WRITE")
    address = op.builder.read(source.strip("[]"), U64)
    available = op.builder.read(partial[0] if partial else size, U32)
    op.builder.emit(f"copy_padded(thread, {target}, {size}, {address}, {available}, {op.line});")


TRANSLATORS: Translators = {
    **dict.fromkeys(("ld", "ldu"), _load),
    **dict.fromkeys(("atom", "red"), _atomic),
    "st": _store,
    "cp": _copy_to_shared,
}
