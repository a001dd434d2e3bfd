#!/usr/bin/env python3
"""Writes the table of settings.md and the man pages, from what the built commands say.

Usage: docs/generate.py BUILD_DIR [--check]. With --check it names the files that are out of date.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parent
TABLE = re.compile(r"^\| Name \| Default \| Meaning \|\n(\|.*\n)+", re.MULTILINE)
ITEM = re.compile(r"  (\S.*?)(?:  +|(?<=[A-Z]) (?=[a-z]))(.*)")
EXIT_STATUS = "0 on success, 2 for a flag that cannot be read, and 1 for any other failure."


def output_of(*command: Path | str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def roff(text: str) -> str:
    return re.sub(r"^(?=[.'])", r"\\&", text.replace("\\", "\\e").replace("-", "\\-"))


def entry(term: str, text: str) -> str:
    return f".TP\n\\fB{roff(term)}\\fR\n{roff(text)}"


def help_in_roff(text: str) -> list[str]:
    usage, *lines = text.removeprefix("Usage: ").splitlines()
    parts = [f"\\fB{roff(usage)}\\fR"]
    for line in lines:
        item = ITEM.fullmatch(line)
        parts.append(entry(item[1], item[2]) if item else roff(line.strip()) or ".PP")
    return parts


def man_page(command: Path, summary: str, closing: list[str]) -> str:
    usage, listing, _ = output_of(command, "--help").split("\n\n")
    parts = [
        '.\\" Written by docs/generate.py.',
        f".TH {command.name.upper()} 1 libgdrt",
        ".nh",
        ".ad l",
    ]
    parts += [".SH NAME", f"{roff(command.name)} \\- {summary}", ".SH SYNOPSIS"]
    parts += [roff(usage.removeprefix("Usage: ")), ".SH COMMANDS"]
    for name in re.findall(r"^  (\S+)", listing, re.MULTILINE):
        parts += [f".SS {name}", *help_in_roff(output_of(command, name, "--help"))]
    return "\n".join([*parts, *closing, ""])


def contents(build: Path) -> dict[Path, str]:
    gdrt, bench = build / "bin/gdrt", build / "benchmarks/gdrt-bench"
    table = output_of(gdrt, "config", "--manual")
    environment = [
        entry(each["name"], f"{each['meaning']} (default: {each['default']})")
        for each in json.loads(output_of(gdrt, "config", "--json"))["settings"]
    ]
    status = [".SH EXIT STATUS", EXIT_STATUS]
    return {
        DOCS / "settings.md": TABLE.sub(lambda _: table, (DOCS / "settings.md").read_text(), 1),
        DOCS / "man/gdrt.1": man_page(
            gdrt,
            "plan, check, run and watch jobs of libgdrt",
            [
                *status,
                "gdrt run gives its program's.",
                ".SH ENVIRONMENT",
                *environment,
                ".SH SEE ALSO",
                ".BR gdrt\\-bench (1)",
            ],
        ),
        DOCS / "man/gdrt-bench.1": man_page(
            bench,
            "measure libgdrt, and check its results",
            [*status, ".SH SEE ALSO", ".BR gdrt (1)"],
        ),
    }


def main(build: str, *flags: str) -> None:
    stale = {path: text for path, text in contents(Path(build)).items() if path.read_text() != text}
    if stale and "--check" in flags:
        sys.exit(f"run docs/generate.py {build}, to update {', '.join(map(str, stale))}")
    for path, text in stale.items():
        path.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
