"""The headers, the symbol map and LIBRARY must name the same functions.

A function that the map leaves out still builds, and is silently not exported.
"""

import re
import subprocess
import sys
from pathlib import Path

import interface

ROOT = Path(__file__).resolve().parents[2]


def main(library: str) -> int:
    declared = set(interface.functions(interface.header_text(ROOT / "include")))
    symbol_map = (ROOT / "cmake/kapasite.map").read_text(encoding="utf-8")
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], encoding="utf-8")
    lists = {
        "cmake/kapasite.map": interface.mapped_functions(symbol_map),
        "the library": set(re.findall(r" T (\w+)@@KAPASITE_", symbols)),
    }
    faults = [
        f"{name} is {'missing from' if name in declared else 'in no header, but in'} {place}"
        for place, names in lists.items()
        for name in sorted(names ^ declared)
    ]
    print(*faults, f"{len(declared)} functions are declared", sep="\n")
    return 1 if faults or not declared else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
