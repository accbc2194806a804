"""Follows a tutorial as its reader does: follow_tutorial.py PAGE BINDIR LIBDIR [FLAG...]

A `c` block is saved under the name in its first line, and a `diff` block edits the file that it
names. Each `$` line of a `console` block must print the lines below it, where `...` stands for any.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(c|diff|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXCHANGE = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def edit(folder: Path, diff: str) -> None:
    header, *lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")
    path = folder / header.split()[1]
    text = path.read_text()
    if text.count(old) != 1:
        sys.exit(f"{path.name} does not have these lines just once:\n{old}")
    path.write_text(text.replace(old, new))


def converse(folder: Path, block: str, preamble: str) -> None:
    for command, shown in EXCHANGE.findall(block):
        print("$", command, flush=True)
        script = f"{preamble}\n{command}"
        printed = subprocess.check_output(["bash", "-c", script], cwd=folder, encoding="utf-8")
        pattern = r"(?:.*\n)*?".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.M)))
        if not re.fullmatch(pattern, printed):
            sys.exit(f"The page shows:\n{shown}\nbut the command prints:\n{printed}")


def main(page: str, bindir: str, libdir: str, *flags: str) -> None:
    os.environ["PATH"] = f"{bindir}{os.pathsep}{os.environ['PATH']}"
    os.environ["PKG_CONFIG_PATH"] = f"{libdir}/pkgconfig"
    os.environ["LD_LIBRARY_PATH"] = libdir
    preamble = f'cc() {{ command cc -Wall -Wextra -Werror {shlex.join(flags)} "$@"; }}'
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(ROOT / "examples/access.log", folder)
        # A cache of the reader's own, or of another run, must not be met or removed.
        text = Path(page).read_text().replace("/dev/shm/", "./shared-")
        for kind, block in BLOCK.findall(text):
            if kind == "c":
                (folder / block.split()[1]).write_text(block)
            elif kind == "diff":
                edit(folder, block)
            else:
                converse(folder, block, preamble)


if __name__ == "__main__":
    main(*sys.argv[1:])
