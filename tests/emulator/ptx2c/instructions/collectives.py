"""Barriers, and what the lanes of a warp do together. The runtime works out their results."""

from ptx2c.operation import Operation, Translators
from ptx2c.scalars import PRED, U32

_VOTES = {"ballot": "WARP_BALLOT", "all": "WARP_ALL", "any": "WARP_ANY", "uni": "WARP_UNIFORM"}


def _meet(op: Operation, state: str, value: str) -> None:
    """Every warp collective has its mask of lanes last."""
    op.require("sync")
    op.builder.emit(f"thread->members = {op.source(-1, U32)}; thread->in = {value};")
    op.builder.suspend(state)


def _wait_at_barrier(op: Operation, operands: tuple[str, ...], value: str) -> None:
    number, *counts = (op.builder.read(operand, U32) for operand in operands)
    op.builder.emit(f"thread->target = {number}; thread->members = {counts[0] if counts else 0};")
    op.builder.emit(f"thread->in = {value};")
    op.builder.suspend("THREAD_AT_BARRIER")


def _barrier(op: Operation) -> None:
    op.ignore("cta", "aligned")
    if op.take("warp"):
        _meet(op, "WARP_SYNC", "0")
    elif op.require("sync", "red") == "sync":
        _wait_at_barrier(op, op.operands, "0")
    else:
        # The runtime counts: `and` is true when no thread's predicate is false.
        kind = op.require("popc", "and", "or")
        negation = "!" if kind == "and" else ""
        _wait_at_barrier(op, op.operands[1:-1], negation + op.source(-1, PRED))
        op.result({"popc": "", "and": "!", "or": "!!"}[kind] + "thread->out")


def _vote(op: Operation) -> None:
    _meet(op, _VOTES[op.require(*_VOTES)], op.source(1, PRED))
    op.result("thread->out")


def _match(op: Operation) -> None:
    _meet(op, f"WARP_MATCH_{op.require('any', 'all').upper()}", op.source(1))
    mask, all_match = op.destinations()
    op.builder.write(mask, U32, "thread->out")
    op.builder.write(all_match, PRED, "thread->out != 0")


def _reduce(op: Operation) -> None:
    _meet(op, f"WARP_{op.require('add', 'min', 'max', 'and', 'or', 'xor').upper()}", op.source(1))
    op.result("thread->out")


def _shuffle(op: Operation) -> None:
    mode = f"SHUFFLE_{op.require('up', 'down', 'bfly', 'idx').upper()}"
    value, in_range = op.destinations()
    op.builder.emit(f"aim_shuffle(thread, {mode}, {op.source(2)}, {op.source(3)});")
    _meet(op, "WARP_SHUFFLE", op.source(1))
    op.builder.write(value, op.type, "thread->out")
    op.builder.write(in_range, PRED, "thread->target_in_range")


def _active_mask(op: Operation) -> None:
    op.builder.suspend("WARP_ACTIVE_MASK")
    op.result("thread->out")


def _elect(op: Operation) -> None:
    _meet(op, "WARP_SYNC", "0")
    leader, is_leader = op.destinations()
    op.builder.write(leader, U32, "__builtin_ctz(thread->out)")
    op.builder.write(is_leader, PRED, "__builtin_ctz(thread->out) == thread->lane")


TRANSLATORS: Translators = {
    **dict.fromkeys(("bar", "barrier"), _barrier),
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "shfl": _shuffle,
    "activemask": _active_mask,
    "elect": _elect,
}
