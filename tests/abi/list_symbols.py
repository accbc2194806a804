"""Rewrites a release's node of the symbol map: list_symbols.py MAJOR.MINOR

The node gets each function that the headers declare and no earlier node has.
"""

import re
import sys
from pathlib import Path

import interface

ROOT = Path(__file__).resolve().parents[2]
MAP = ROOT / "cmake/kapasite.map"


def main(release: str) -> None:
    node = f"KAPASITE_{release}"
    earlier = MAP.read_text(encoding="utf-8").partition(f"\n{node} {{")[0]
    parent = re.findall(r"^(\S+) \{", earlier, re.MULTILINE)[-1]
    declared = interface.functions(interface.header_text(ROOT / "include"))
    listed = interface.mapped_functions(earlier)
    names = "".join(f"    {name};\n" for name in declared if name not in listed)
    MAP.write_text(f"{earlier}\n{node} {{\nglobal:\n{names}}} {parent};\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
