"""What scripts rely on in the command: its options, JSON keys and CSV columns.

    command_surface.py record COMMAND < LINES   prints what COMMAND has, given lines to run
    command_surface.py check COMMAND RECORD...  fails if COMMAND lacks something recorded

A record is made of paragraphs. Each has a command line, then one fact on each line.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support import command_lines

KINDS = {bool: "boolean", int: "number", float: "number", str: "string"}


def keys_of(value: object, path: str) -> Iterator[str]:
    """A null says only that its key is there, since any figure may be one."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from keys_of(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys_of(inner, f"{path}[]")
    elif value is not None:
        yield f"{path}: {KINDS[type(value)]}"


def facts_of(command: Path, line: str, folder: Path) -> set[str]:
    run = subprocess.run([command, *shlex.split(line)], cwd=folder, capture_output=True, encoding="utf-8")
    if run.returncode != 0:
        sys.exit(f"kapasite {line}: failed: {run.stderr}")
    output = run.stdout
    if line.endswith("--help"):
        return {f"{name} takes {'a value' if value else 'none'}"
                for name, value in command_lines.options_in(output).items()}
    if line.endswith("--format json"):
        return set(keys_of(json.loads(output), ""))
    return set(output.partition("\n")[0].split(","))


def record(command: Path, folder: Path) -> int:
    lines = [f"{name} --help" for name in command_lines.subcommands(command)]
    lines += re.findall(r"^[a-z].*", sys.stdin.read(), re.MULTILINE)
    for line in lines:
        facts = facts_of(command, line, folder)
        implied = {fact.rpartition(": ")[0] for fact in facts}
        print(line, *sorted(facts - implied), "", sep="\n")
    return 0


def check(command: Path, folder: Path, records: list[str]) -> int:
    recorded: dict[str, set[str]] = {}
    for name in records:
        for paragraph in Path(name).read_text(encoding="utf-8").strip().split("\n\n"):
            line, *facts = paragraph.split("\n")
            recorded.setdefault(line, set()).update(facts)
    lost = [
        f"kapasite {line}: lost {fact}"
        for line, facts in recorded.items()
        for fact in sorted(facts - facts_of(command, line, folder))
    ]
    print(*lost, f"{sum(map(len, recorded.values()))} facts are recorded", sep="\n")
    return 1 if lost or not recorded else 0


def main(action: str, command: str, *records: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folder, program = Path(scratch), Path(command).resolve()
        command_lines.write_samples(folder)
        return record(program, folder) if action == "record" else check(program, folder, [*records])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
