"""Translates a kernel into a C function that advances one of its threads.

A thread has no stack to keep across a barrier, so each device function is expanded where it is
called. That rules out recursion and calls through pointers.
"""

from itertools import count

from .builder import Builder
from .instructions import translate_operation
from .names import Layout, Scope, Symbol
from .operation import Operation
from .scalars import PRED
from .syntax import (
    Block,
    BranchTable,
    Function,
    Instruction,
    Label,
    Module,
    Registers,
    UnsupportedError,
    Variable,
    split_list,
)

MAX_BLOCK_THREADS = 1024
FRAME_ALIGNMENT = 16
REGISTER_SIZE = 8


class _Walker:
    def __init__(self, module: Module, builder: Builder) -> None:
        self._module = module
        self._builder = builder
        self._label_numbers = count()
        self._return_labels: dict[str, str] = {}  # of the functions being expanded, innermost last

    def expand(self, name: str, function: Function, arguments: dict[str, Symbol]) -> None:
        if name in self._return_labels:
            raise UnsupportedError(f"`{name}` is recursive")
        self._return_labels[name] = self._new_label()
        callers_scope = self._builder.scope
        self._builder.scope = Scope(self._builder.module_scope, variables=dict(arguments))
        self._block(function.body)
        self._builder.scope = callers_scope
        self._builder.emit_label(self._return_labels.pop(name))

    def _new_label(self) -> str:
        return f"label{next(self._label_numbers)}"

    def _declare(self, block: Block) -> Scope:
        scope = Scope(self._builder.scope)
        for statement in block.statements:
            if isinstance(statement, Label):
                scope.labels[statement.name] = self._new_label()
            elif isinstance(statement, BranchTable):
                scope.branch_tables[statement.name] = statement.labels
            elif isinstance(statement, Variable):
                scope.variables[statement.name] = statement
            elif isinstance(statement, Registers):
                scope.register_names.update(statement.names)
                scope.register_families.update(statement.families)
        return scope

    def _block(self, block: Block) -> None:
        outer = self._builder.scope
        self._builder.scope = self._declare(block)
        for statement in block.statements:
            if isinstance(statement, Label):
                self._builder.emit_label(self._builder.label(statement.name))
            elif isinstance(statement, Block):
                self._block(statement)
            elif isinstance(statement, Instruction):
                self._instruction(statement)
        self._builder.scope = outer

    def _instruction(self, instruction: Instruction) -> None:
        builder = self._builder
        builder.line = instruction.line
        builder.emit(
            f"if ({builder.read(instruction.guard, PRED)}) {{" if instruction.guard else "{"
        )
        builder.is_guarded = bool(instruction.guard)
        try:
            self._operation(Operation(builder, instruction))
        except UnsupportedError as error:
            where = f"line {instruction.line}, {instruction.mnemonic}"
            raise UnsupportedError(f"{where}: {error}") from None
        builder.emit("}")

    def _operation(self, operation: Operation) -> None:
        if operation.name == "ret":
            self._builder.emit(f"goto {next(reversed(self._return_labels.values()))};")
        elif operation.name == "call":
            self._call(operation)
        else:
            translate_operation(operation)

    def _symbols(self, names: list[str]) -> list[Symbol]:
        symbols = [symbol for name in names if (symbol := self._builder.symbol(name))]
        if len(symbols) != len(names):
            raise UnsupportedError("arguments that are not parameters")
        return symbols

    def _call(self, operation: Operation) -> None:
        operands = list(operation.operands)
        results = self._symbols(split_list(operands.pop(0))) if operands[0][0] == "(" else []
        name = operands[0]
        arguments = self._symbols(split_list(operands[1])) if len(operands) > 1 else []
        if name == "vprintf":
            addresses = ", ".join(symbol.address for symbol in results + arguments)
            self._builder.emit(f"call_printf(thread, {addresses}, {operation.line});")
        elif name == "__assertfail":
            self._builder.emit(f"thread->grid->fault(thread, FAULT_ASSERT, 0, {operation.line});")
        else:
            function = self._module.function(name)
            formals = [variable.name for variable in function.results + function.params]
            self.expand(name, function, dict(zip(formals, results + arguments, strict=True)))


def _step_function(builder: Builder, registers_offset: int) -> list[str]:
    kept = [register.c_name for register in builder.registers if register.needs_frame]
    transient = [register.c_name for register in builder.registers if not register.needs_frame]
    return [
        *(f"#define {name} registers[{slot}]" for slot, name in enumerate(kept)),
        "static void step(thread_t *thread) {",
        f"u64 *const registers = (u64 *)(thread->frame + {registers_offset});",
        *(f"u64 {name};" for name in transient),
        "switch (thread->resume_at) { case 0:;",
        *builder.lines,
        "}",
        "thread->state = THREAD_DONE;",
        "}",
    ]


def translate_kernel(module: Module, name: str, *, preemptible: bool) -> str:
    function = module.function(name)
    params = Layout()
    offsets = {param: params.place(param) for param in function.params}
    arguments = {p.name: Symbol("param", f"(WINDOW_PARAM + {at})") for p, at in offsets.items()}
    builder = Builder(module, preemptible=preemptible)
    _Walker(module, builder).expand(name, function, arguments)

    local_size = builder.local.size
    registers_offset = builder.local.align(FRAME_ALIGNMENT)
    builder.local.size += REGISTER_SIZE * sum(r.needs_frame for r in builder.registers)
    static_shared_size = builder.shared.size
    dynamic_shared_offset = builder.shared.align(builder.dynamic_shared_alignment)
    param_list = "".join(f"{{{offset}, {param.size}}}, " for param, offset in offsets.items())
    lines = [
        '#include "prelude.h"',
        f"#define DYNAMIC_SHARED_OFFSET {dynamic_shared_offset}",
        *_step_function(builder, registers_offset),
        f"static const param_t params[] = {{{param_list}{{0}}}};",
        "const kernel_t ptx_kernel = {",
        f'.name = "{name}", .step = step,',
        f".frame_size = {builder.local.align(FRAME_ALIGNMENT)}, .local_size = {local_size},",
        f".static_shared_size = {static_shared_size},",
        ".dynamic_shared_offset = DYNAMIC_SHARED_OFFSET,",
        f".max_threads = {function.max_threads or MAX_BLOCK_THREADS},",
        f".uses_variables = {int(builder.uses_variables)},",
        f".params_size = {params.size}, .n_params = {len(offsets)}, .params = params}};",
    ]
    return "\n".join(lines) + "\n"
