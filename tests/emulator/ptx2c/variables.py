"""Describes a module's __device__ and __constant__ variables to the runtime."""

import re

from .scalars import Type, literal_bits
from .syntax import Module, Variable, split_list

# An address, or one byte of it: `generic(table)+8`, `0xFF00(generic(table)+8)`.
_ADDRESS = re.compile(
    r"(?:(?P<mask>0x[0-9A-Fa-f]+)\()?(?:generic\()?(?P<name>[\w$]+)\)?(?:\+(?P<offset>\d+))?\)?"
)
_LOWEST_BYTE = 0xFF


def _initial_bytes(
    variable: Variable, indexes: dict[str, int]
) -> tuple[bytes, list[tuple[int, int]]]:
    """Also returns the (offset, target variable) of each address among the bytes."""
    image = bytearray()
    addresses = []
    for item in split_list(variable.initializer):
        value = literal_bits(item, Type("b", 8 * variable.element_size))
        address = _ADDRESS.fullmatch(item)
        if value is None and address and address["name"] in indexes:
            mask = int(address["mask"] or "0", 16)
            value = int(address["offset"] or 0)
            if mask:
                value >>= mask.bit_length() - 8
            if mask <= _LOWEST_BYTE:
                addresses.append((len(image), indexes[address["name"]]))
        # A function's address stays zero: no kernel that calls through one is translated.
        image += (value or 0).to_bytes(8, "little")[: variable.element_size]
    return bytes(image), addresses


def translate_variables(module: Module) -> str:
    indexes = {variable.name: i for i, variable in enumerate(module.device_variables)}
    entries = []
    relocations = []
    for holder, variable in enumerate(module.device_variables):
        image, addresses = _initial_bytes(variable, indexes)
        size = max(variable.size, len(image), 1)
        text = "".join(f"\\x{byte:02x}" for byte in image)
        entries.append(f'{{"{variable.name}", {size}, {len(image)}, (const uint8_t *)"{text}"}},')
        relocations += [f"{{{holder}, {offset}, {target}}}," for offset, target in addresses]
    lines = [
        '#include "kernel_abi.h"',
        "static const variable_t list[] = {",
        *entries,
        "{0}};",
        "static const relocation_t relocations[] = {",
        *relocations,
        "{0}};",
        "const variables_t ptx_variables = {",
        f"{len(entries)}, {len(relocations)}, list, relocations}};",
    ]
    return "\n".join(lines) + "\n"
