"""Compiles and runs the manual's programs: check_programs.py INCLUDEDIR LIBDIR [FLAG...]

Every `c` or `cpp` block is a whole program that must exit with 0. A `text` block directly after
it is its exact output. The first examples are among them, word for word.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Optional

ROOT = Path(__file__).resolve().parents[2]
COMPILERS = {"c": ["cc", "-std=gnu11"], "cpp": ["c++", "-std=c++17"]}
PROGRAM = re.compile(
    r"^ *```(c|cpp)\n(.*?)^ *```$(?:\s*^```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL
)


class Program(NamedTuple):
    place: str
    language: str
    source: str
    output: Optional[str]


def programs_in(page: Path) -> Iterator[Program]:
    text = page.read_text(encoding="utf-8")
    for match in PROGRAM.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        yield Program(f"{page.relative_to(ROOT)}:{line}", match[1], match[2], match[3])


def fault_of(program: Program, flags: list[str]) -> Optional[str]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, f"program.{program.language}")
        binary = Path(folder, "program")
        source.write_text(program.source, encoding="utf-8")
        if subprocess.call([*COMPILERS[program.language], source, *flags, "-o", binary]) != 0:
            return "does not compile"
        run = subprocess.run([binary], cwd=folder, stdout=subprocess.PIPE, encoding="utf-8")
    if run.returncode != 0:
        return f"ends with status {run.returncode}"
    if program.output not in (None, run.stdout):
        return f"prints something else:\n{run.stdout}"
    return None


def faults(flags: list[str]) -> Iterator[str]:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    programs = [program for page in pages for program in programs_in(page)]
    shown = [program.source for program in programs]
    for language in COMPILERS:
        if (ROOT / f"examples/first.{language}").read_text(encoding="utf-8") not in shown:
            yield f"no page shows examples/first.{language} as it is"
    for program in programs:
        print(program.place, flush=True)
        if fault := fault_of(program, flags):
            yield f"{program.place}: the program {fault}"


def main(includedir: str, libdir: str, *extra_flags: str) -> int:
    flags = ["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Werror", *extra_flags]
    flags += [f"-I{includedir}", f"-L{libdir}", f"-Wl,-rpath,{libdir}"]
    found = list(faults([*flags, "-lkapasite", "-pthread", "-lm"]))
    print(*found, sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
