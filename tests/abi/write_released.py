"""Prints static asserts that hold the sizes and constants of the headers in INCLUDE."""

import re
import subprocess
import sys
from pathlib import Path

import interface

OPENING = """\
/* The released sizes and constants. Written by tests/abi/freeze; compiling it is the test. */
#include <kapasite/kapasite.h>

#define BY_WIDTH(bits64, bits32) ((bits32) + (sizeof(void *) == 8) * ((bits64) - (bits32)))
#define END_OF(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))

#define FROZEN(type, bits64, bits32) \\
    _Static_assert(sizeof(type) == BY_WIDTH(bits64, bits32), #type " is frozen")
#define GROWS_AFTER(type, field, bits64, bits32) \\
    _Static_assert(END_OF(type, field) == BY_WIDTH(bits64, bits32) && sizeof(type) % 8 == 0, \\
                   #type " may only grow at its end, by multiples of 8 bytes")
#define PINNED(name, value) _Static_assert((long long)(name) == (value), #name " is pinned")
"""


def evaluate(expressions: list[str], include: Path, target: str) -> list[int]:
    source = "#include <kapasite/kapasite.h>\n" + "".join(
        f"long long value{i} = (long long){expression};\n"
        for i, expression in enumerate(expressions)
    )
    clang = ["clang", f"--target={target}", "-ffreestanding", f"-I{include}", "-S", "-emit-llvm"]
    code = subprocess.check_output([*clang, "-xc", "-", "-o-"], input=source, encoding="utf-8")
    return [int(value) for value in re.findall(r"^@value\d+ = .* i64 (-?\d+)", code, re.MULTILINE)]


def main(include: Path) -> None:
    text = interface.header_text(include)
    structs, constants = interface.structs(text), interface.constants(text)
    sizes = [f"sizeof({struct.name})" for struct in structs]
    print(OPENING)
    for struct, bits64, bits32 in zip(
        structs,
        evaluate(sizes, include, "x86_64-linux-gnu"),
        evaluate(sizes, include, "armv7-linux-gnueabihf"),
        strict=True,
    ):
        if struct.frozen:
            print(f"FROZEN({struct.name}, {bits64}, {bits32});")
        else:
            print(f"GROWS_AFTER({struct.name}, {struct.last_field}, {bits64}, {bits32});")
    print()
    for name, value in zip(constants, evaluate(constants, include, "x86_64-linux-gnu"), strict=True):
        print(f"PINNED({name}, {value});")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
