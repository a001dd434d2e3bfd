"""Collects the C for one kernel, and resolves its operands."""

from .names import SPECIAL_REGISTERS, Layout, Register, Scope, Symbol
from .scalars import PRED, U64, Type, literal_bits
from .syntax import Module, UnsupportedError, Variable


class Builder:
    """Operands must be read and written in the order in which the emitted code does so."""

    def __init__(self, module: Module, *, preemptible: bool) -> None:
        self.preemptible = preemptible
        self.lines: list[str] = []
        self.registers: list[Register] = []
        self.local = Layout()
        self.shared = Layout()
        self.dynamic_shared_alignment = 1
        self.uses_variables = False
        self.is_guarded = False
        self.line = 0
        self._stretch = 0
        self._shared_symbols: dict[Variable, Symbol] = {}
        self._variable_indexes = {v.name: i for i, v in enumerate(module.device_variables)}

        self.module_scope = Scope(register_names={"%carry"})
        for variable in module.shared_variables + module.device_variables:
            self.module_scope.variables[variable.name] = variable
        self.scope = self.module_scope

    def emit(self, code: str) -> None:
        self.lines.append(code)

    def emit_label(self, c_label: str) -> None:
        self._stretch += 1
        self.emit(f"{c_label}:;")

    def suspend(self, state: str, *, when: str = "") -> None:
        """Returns to the scheduler, which resumes the thread just after this point."""
        self._stretch += 1
        code = f"SUSPEND({state}, {self._stretch}, {self.line});"
        self.emit(f"if ({when}) {code}" if when else code)

    def _register(self, name: str, *, is_write: bool) -> str | None:
        owner = self.scope.owner_of(name)
        if not owner or not owner.declares_register(name):
            return None
        if name not in owner.registers:
            starts_defined = is_write and not self.is_guarded
            register = Register(f"r{len(self.registers)}", self._stretch, not starts_defined)
            owner.registers[name] = register
            self.registers.append(register)
        register = owner.registers[name]
        register.needs_frame |= register.first_stretch != self._stretch
        return register.c_name

    def _place_shared(self, variable: Variable) -> Symbol:
        if variable.count is None:
            self.dynamic_shared_alignment = max(self.dynamic_shared_alignment, variable.alignment)
            return Symbol("shared", "DYNAMIC_SHARED_OFFSET")
        # A function that is called twice still has one copy of its shared variables.
        if variable not in self._shared_symbols:
            self._shared_symbols[variable] = Symbol("shared", str(self.shared.place(variable)))
        return self._shared_symbols[variable]

    def _place(self, variable: Variable) -> Symbol:
        if variable.space == "shared":
            return self._place_shared(variable)
        if variable.space in {"local", "param"}:
            return Symbol("local", f"(WINDOW_LOCAL + {self.local.place(variable)})")
        self.uses_variables = True
        return Symbol("global", f"thread->grid->variables[{self._variable_indexes[variable.name]}]")

    def symbol(self, name: str) -> Symbol | None:
        owner = self.scope.owner_of(name)
        found = owner.variables.get(name) if owner else None
        if owner and isinstance(found, Variable):
            found = owner.variables[name] = self._place(found)
        return found if isinstance(found, Symbol) else None

    def label(self, name: str) -> str:
        owner = self.scope.owner_of(name)
        if not owner or name not in owner.labels:
            raise UnsupportedError(f"the label `{name}`")
        return owner.labels[name]

    def _bits(self, operand: str, wanted: Type) -> str:
        if register := self._register(operand, is_write=False):
            return register
        if operand in SPECIAL_REGISTERS:
            return SPECIAL_REGISTERS[operand]
        if symbol := self.symbol(operand):
            return symbol.address
        if (bits := literal_bits(operand, wanted)) is not None:
            return f"{bits:#x}ull"
        base, plus, offset = operand.partition("+")
        if plus:
            return f"({self._bits(base, U64)} + {self._bits(offset, U64)})"
        raise UnsupportedError(f"the operand `{operand}`")

    def read(self, operand: str, wanted: Type) -> str:
        """A C expression of that type."""
        if operand.startswith("!"):
            return f"(!{self.read(operand[1:], PRED)})"
        bits = self._bits(operand, wanted)
        if wanted == PRED:
            return f"({bits} & 1)"
        if wanted.is_float:
            return f"as_{wanted.c_name}({bits})"
        return f"(({wanted.c_name}){bits})"

    def write(self, operand: str, written: Type, value: str) -> None:
        """Signed values are extended, since a register may be wider than what is put in it."""
        if operand in {"_", ""}:
            return
        register = self._register(operand, is_write=True)
        if not register:
            raise UnsupportedError(f"the destination `{operand}`")
        if written == PRED:
            self.emit(f"{register} = ({value}) & 1;")
        elif written.is_float:
            self.emit(f"{register} = bits_of_{written.c_name}({value});")
        else:
            self.emit(f"{register} = ({written.c_name})({value});")
