"""Puts the page and the files that it includes into one C source: embed.py PAGE OUTPUT DEPFILE."""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r"/\* include (\S+) \*/")
FACTS = "@FACTS@"


def array(name: str, text: str) -> str:
    """As numbers, since C limits the length of a string."""
    data = text.encode() + b"\0"
    rows = (",".join(map(str, data[at : at + 32])) for at in range(0, len(data), 32))
    return f"const unsigned char {name}[] = {{\n" + ",\n".join(rows) + "};\n"


def main(page: Path, output: Path, depfile: Path) -> None:
    template = page.read_text(encoding="utf-8")
    whole = INCLUDE.sub(lambda name: (page.parent / name[1]).read_text(encoding="utf-8"), template)
    head, tail = whole.split(FACTS)
    arrays = array("web_page_head", head) + array("web_page_tail", tail)
    output.write_text('#include "observe/web_page.h"\n' + arrays, encoding="utf-8")
    parts = (str(page.parent / name).replace(" ", "\\ ") for name in INCLUDE.findall(template))
    depfile.write_text(f"{output}: {' '.join(parts)}\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
