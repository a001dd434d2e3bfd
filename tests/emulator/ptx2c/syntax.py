"""Parses PTX. A function's body is parsed only when it is asked for."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field


class UnsupportedError(Exception):
    """The PTX uses something that has no translation."""


@dataclass(frozen=True)
class Variable:
    name: str
    space: str
    element_size: int
    count: int | None  # None for `name[]`
    alignment: int
    initializer: str

    @property
    def size(self) -> int:
        return self.element_size * (self.count or 0)


@dataclass(frozen=True)
class Registers:
    """A `.reg` directive. `%r<9>` declares the family `%r`."""

    names: tuple[str, ...]
    families: tuple[str, ...]


@dataclass(frozen=True)
class Label:
    name: str


@dataclass(frozen=True)
class BranchTable:
    name: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Instruction:
    guard: str
    mnemonic: str
    operands: tuple[str, ...]
    line: int


@dataclass
class Block:
    statements: list[Statement] = field(default_factory=list)


Statement = Variable | Registers | Label | BranchTable | Instruction | Block


@dataclass(frozen=True)
class Function:
    results: list[Variable]
    params: list[Variable]
    max_threads: int | None
    body: Block


# Debug lines are dropped with the comments, since they alone end without a semicolon.
_IGNORED = re.compile(r"//.*|/\*[\s\S]*?\*/|\.(?:loc|file)[ \t].*")
_MODULE_VARIABLE = re.compile(r"^(?:\.\w+\s+)?(\.(?:global|const|shared)\s[^;]*);", re.MULTILINE)
_VARIABLE = re.compile(
    r"\.(?P<space>\w+)\s+(?:\.align\s+(?P<alignment>\d+)\s+)?(?:\.v(?P<lanes>\d)\s+)?"
    r"\.[busf](?P<bits>\d+)\s+(?:\.ptr(?:\s*\.\w+)*(?:\s+\d+)?\s+)?"
    r"(?P<name>[\w$%]+)\s*(?:\[(?P<count>\d*)\])?\s*(?:=(?P<initializer>.*))?",
    re.DOTALL,
)
_DEFINITION = re.compile(
    r"\.(?:entry|func)\s*(?:\((?P<results>[^)]*)\))?\s*(?P<name>[\w$]+)\s*"
    r"(?:\((?P<params>[^)]*)\))?(?P<directives>(?:\.pragma[^;]*;|[^{;])*)\{"
)
_TOKEN = re.compile(
    r"\s*(?:(?P<brace>[{}])|(?P<table>[\w$]+)\s*:\s*\.branchtargets(?P<targets>[^;]*);"
    r"|(?P<label>[\w$]+)\s*:(?!:)|(?P<statement>[^;]*);)"
)
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,]+")


def split_list(text: str) -> list[str]:
    """The items of `a, b`, `{a, b}` or `(a, b)`."""
    text = text.strip()
    if text.startswith(("{", "(")):
        text = text[1:-1]
    return [item.strip() for item in text.split(",") if item.strip()]


def _parse_variable(text: str) -> Variable:
    match = _VARIABLE.fullmatch(text.strip())
    if not match:
        raise UnsupportedError(f"the declaration `{' '.join(text.split())[:80]}`")
    size = int(match["bits"]) // 8 * int(match["lanes"] or 1)
    count = None if match["count"] == "" else int(match["count"] or 1)
    alignment = int(match["alignment"] or size)
    initializer = (match["initializer"] or "").strip()
    return Variable(match["name"], match["space"], size, count, alignment, initializer)


def _parse_registers(text: str) -> Registers:
    declared = split_list(re.sub(r"\.\w+", "", text))
    return Registers(
        names=tuple(name for name in declared if "<" not in name),
        families=tuple(name.partition("<")[0] for name in declared if "<" in name),
    )


def _parse_statement(text: str, line: int) -> Statement:
    if text.startswith(".reg"):
        return _parse_registers(text)
    if text.startswith((".shared", ".local", ".param")):
        return _parse_variable(text)
    match = _INSTRUCTION.fullmatch(text)
    if not match:
        raise UnsupportedError(f"line {line}: `{text[:80]}`")
    operands = _OPERAND.findall("".join(match[3].split()))
    return Instruction(match[1] or "", match[2], tuple(operands), line)


def _parse_body(text: str, start: int) -> Block:
    """Parses from just after an opening brace to the one that closes it."""
    line = text.count("\n", 0, start) + 1
    open_blocks = [Block()]
    for token in _TOKEN.finditer(text, start):
        line += token[0].count("\n")
        statements = open_blocks[-1].statements
        if token["brace"] == "{":
            open_blocks.append(Block())
            statements.append(open_blocks[-1])
        elif token["brace"] == "}":
            closed = open_blocks.pop()
            if not open_blocks:
                return closed
        elif token["table"]:
            statements.append(BranchTable(token["table"], tuple(split_list(token["targets"]))))
        elif token["label"]:
            statements.append(Label(token["label"]))
        elif token["statement"] and not token["statement"].startswith(".pragma"):
            statements.append(_parse_statement(token["statement"], line))
    raise UnsupportedError("a function without an end")


def _max_threads(directives: str) -> int | None:
    bound = re.search(r"\.(?:max|req)ntid\s+([\d, ]+)", directives)
    return math.prod(map(int, split_list(bound[1]))) if bound else None


class Module:
    def __init__(self, text: str) -> None:
        self._text = _IGNORED.sub(lambda match: "\n" * match[0].count("\n"), text)
        self._definitions = {match["name"]: match for match in _DEFINITION.finditer(self._text)}
        # Attributes mark managed variables; a kernel that names one is refused for that.
        declarations = [d for d in _MODULE_VARIABLE.findall(self._text) if ".attribute" not in d]
        variables = [_parse_variable(declaration) for declaration in declarations]
        self.shared_variables = [v for v in variables if v.space == "shared"]
        self.device_variables = [v for v in variables if v.space != "shared"]

    def function(self, name: str) -> Function:
        match = self._definitions.get(name)
        if not match:
            raise UnsupportedError(f"`{name}` is not defined in this module")
        return Function(
            results=[_parse_variable(text) for text in split_list(match["results"] or "")],
            params=[_parse_variable(text) for text in split_list(match["params"] or "")],
            max_threads=_max_threads(match["directives"]),
            body=_parse_body(self._text, match.end()),
        )
