"""Branches, and instructions that do nothing on a machine with one ordered memory."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import U32
from ptx2c.syntax import UnsupportedError


def _branch(op: Operation) -> None:
    op.ignore("uni")
    op.builder.emit(f"goto {op.builder.label(op.operands[0])};")


def _branch_by_index(op: Operation) -> None:
    op.ignore("idx", "uni")
    table = op.operands[1]
    owner = op.builder.scope.owner_of(table)
    if not owner or table not in owner.branch_tables:
        raise UnsupportedError(f"the branch table `{table}`")
    op.builder.emit(f"switch ({op.source(0, U32)}) {{")
    for index, label in enumerate(owner.branch_tables[table]):
        op.builder.emit(f"case {index}: goto {op.builder.label(label)};")
    op.builder.emit("}")
    _trap(op)


def _exit(op: Operation) -> None:
    op.builder.emit("thread->state = THREAD_DONE; return;")


def _trap(op: Operation) -> None:
    op.builder.emit(f"thread->grid->fault(thread, FAULT_TRAP, 0, {op.line});")


def _sleep(op: Operation) -> None:
    op.builder.suspend("THREAD_READY")


def _nothing(op: Operation) -> None:
    op.modifiers.clear()


TRANSLATORS: Translators = {
    "bra": _branch,
    "brx": _branch_by_index,
    "exit": _exit,
    "nanosleep": _sleep,
    **dict.fromkeys(("trap", "brkpt"), _trap),
    **dict.fromkeys(("membar", "fence", "prefetch", "prefetchu", "griddepcontrol"), _nothing),
}
