"""What the names in a kernel stand for, and where their values are kept."""

from __future__ import annotations

from dataclasses import dataclass, field

from .syntax import Variable


@dataclass
class Register:
    c_name: str
    first_stretch: int
    # One that is set and used within a stretch of straight code can be a C local, which is much
    # faster. The others must survive the thread's suspension, and live in its frame.
    needs_frame: bool


@dataclass(frozen=True)
class Symbol:
    """A variable's address within its space, as a C expression."""

    space: str
    address: str


@dataclass
class Layout:
    size: int = 0

    def align(self, alignment: int) -> int:
        self.size += -self.size % alignment
        return self.size

    def place(self, variable: Variable) -> int:
        offset = self.align(variable.alignment)
        self.size += variable.size
        return offset


@dataclass
class Scope:
    parent: Scope | None = None
    register_names: set[str] = field(default_factory=set)
    register_families: set[str] = field(default_factory=set)
    registers: dict[str, Register] = field(default_factory=dict)
    # A variable gets its place, and becomes a symbol, when it is first used.
    variables: dict[str, Variable | Symbol] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    branch_tables: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def declares_register(self, name: str) -> bool:
        family = name.rstrip("0123456789")
        return name in self.register_names or (family != name and family in self.register_families)

    def owner_of(self, name: str) -> Scope | None:
        """The innermost scope that declares `name`."""
        if (
            self.declares_register(name)
            or name in self.variables
            or name in self.labels
            or name in self.branch_tables
        ):
            return self
        return self.parent.owner_of(name) if self.parent else None


SPECIAL_REGISTERS = {
    "WARP_SZ": "WARP_SIZE",
    "%laneid": "thread->lane",
    "%warpid": "thread->warp",
    "%smid": "0",
    "%lanemask_eq": "(1u << thread->lane)",
    "%lanemask_lt": "((1u << thread->lane) - 1)",
    "%lanemask_le": "((2u << thread->lane) - 1)",
    "%lanemask_ge": "(~0u << thread->lane)",
    "%lanemask_gt": "(~1u << thread->lane)",
    "%dynamic_smem_size": "thread->grid->dynamic_shared_size",
    "%total_smem_size": "thread->grid->shared_size",
    "%clock": "nanoseconds()",
    "%clock64": "nanoseconds()",
    "%globaltimer": "nanoseconds()",
} | {
    f"%{name}.{axis}": f"{owner}->{name}[{index}]"
    for name, owner in (
        ("tid", "thread"),
        ("ctaid", "thread"),
        ("ntid", "thread->grid"),
        ("nctaid", "thread->grid"),
    )
    for index, axis in enumerate("xyz")
}
