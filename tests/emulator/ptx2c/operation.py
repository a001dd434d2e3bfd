"""One instruction, as the function that translates it sees it."""

from collections.abc import Callable

from .builder import Builder
from .scalars import TYPES, Type
from .syntax import Instruction, UnsupportedError


class Operation:
    """A translator takes the modifiers that it understands; any left over are refused."""

    def __init__(self, builder: Builder, instruction: Instruction) -> None:
        self.builder = builder
        self.operands = instruction.operands
        self.line = instruction.line
        self.name, *suffixes = instruction.mnemonic.split(".")
        self.types = [TYPES[suffix] for suffix in suffixes if suffix in TYPES]
        self.modifiers = [suffix for suffix in suffixes if suffix not in TYPES]

    @property
    def type(self) -> Type:
        """The last type named, which for most instructions is the only one."""
        if not self.types:
            raise UnsupportedError("its type")
        return self.types[-1]

    def take(self, *choices: str) -> str:
        """The first of the instruction's modifiers that is among `choices`, or ""."""
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return ""

    def require(self, *choices: str) -> str:
        if modifier := self.take(*choices):
            return modifier
        raise UnsupportedError(f"it has none of {', '.join(choices)}")

    def ignore(self, *modifiers: str) -> None:
        self.modifiers = [modifier for modifier in self.modifiers if modifier not in modifiers]

    def source(self, index: int, wanted: Type | None = None) -> str:
        return self.builder.read(self.operands[index], wanted or self.type)

    def result(self, value: str, written: Type | None = None) -> None:
        self.builder.write(self.operands[0], written or self.type, value)

    def destinations(self) -> tuple[str, str]:
        """The two halves of `d|p`; the second may be empty."""
        first, _, second = self.operands[0].partition("|")
        return first, second


Translators = dict[str, Callable[[Operation], None]]
