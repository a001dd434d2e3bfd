"""Translates one kernel of a PTX module, or its variables, and compiles the result."""

import argparse
import subprocess
import sys
from pathlib import Path

from .kernel import translate_kernel
from .syntax import Module, UnsupportedError
from .variables import translate_variables

# PTX integers wrap, registers are reinterpreted freely, and only fma fuses.
COMPILER_FLAGS = [
    "-O1",
    "-w",
    "-shared",
    "-fPIC",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ptx2c", description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--kernel", metavar="NAME")
    what.add_argument(
        "--preemptible-kernel", metavar="NAME", help="threads may switch at any memory access"
    )
    what.add_argument("--variables", action="store_true")
    parser.add_argument("ptx", type=Path)
    parser.add_argument("library", type=Path, help="the C source is left beside it")
    parser.add_argument("compiler", nargs="+")
    return parser.parse_args()


def compile_library(source: str, library: Path, compiler: list[str]) -> int:
    """Makes the library appear whole or not at all, since others load it without a lock."""
    source_path = library.with_suffix(".c")
    source_path.write_text(source, encoding="utf-8")
    unfinished = library.with_suffix(".tmp")
    include = f"-I{Path(__file__).parent}"
    command = [*compiler, *COMPILER_FLAGS, include, str(source_path), "-o", str(unfinished), "-lm"]
    status = subprocess.run(command, check=False).returncode
    if status == 0:
        unfinished.replace(library)
    return status


def main() -> int:
    arguments = parse_arguments()
    name = arguments.kernel or arguments.preemptible_kernel
    try:
        module = Module(arguments.ptx.read_text(encoding="utf-8", errors="replace"))
        if arguments.variables:
            source = translate_variables(module)
        else:
            source = translate_kernel(module, name, preemptible=arguments.kernel is None)
    except UnsupportedError as error:
        sys.stderr.write(f"cuda-emulator: unsupported PTX in {name or 'a module'}: {error}\n")
        return 1
    return compile_library(source, arguments.library, arguments.compiler)


if __name__ == "__main__":
    sys.exit(main())
