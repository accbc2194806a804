"""What scripts rely on in the command: its options, JSON keys and CSV columns.

    command_surface.py record COMMAND < LINES   prints what COMMAND has, given lines to run
    command_surface.py check COMMAND RECORD...  fails if COMMAND lacks something recorded

A record is made of paragraphs, as LEGEND says. In that of 1.0, each has a command line and then one
fact on each line.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import key_lists

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support import command_lines

LEGEND = """\
# Each paragraph has a command line, and the options, JSON keys or CSV columns that it must have.
# a.{b,c} is a.b and a.c, and <name> is each word of the paragraph of that name.
# A key holds a number, unless it says :string, :boolean or :any. An option with = takes a value."""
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


def word_for(line: str, fact: str) -> str:
    if line.endswith("--help"):
        return fact.replace(" takes a value", "=").removesuffix(" takes none")
    if line.endswith("--format json"):
        key, _, kind = fact[1:].partition(": ")
        return key if kind == "number" else f"{key}:{kind or 'any'}"
    return fact


def fact_for(line: str, word: str) -> str:
    if line.endswith("--help"):
        return f"{word[:-1]} takes a value" if word.endswith("=") else f"{word} takes none"
    if line.endswith("--format json"):
        key, _, kind = word.partition(":")
        return f".{key}" if kind == "any" else f".{key}: {kind or 'number'}"
    return word


def implied_by(facts: set[str]) -> set[str]:
    """A key is there if it has a kind, or anything inside it."""
    return {fact[:cut.start()] for fact in facts if fact.startswith(".") for cut in re.finditer(r"[.:\[]", fact)}


def written(facts: dict[str, set[str]]) -> str:
    words = {line: frozenset(word_for(line, fact) for fact in each - implied_by(each)) for line, each in facts.items()}
    options = {line: words.pop(line) for line in facts if line.endswith("--help")}
    keys = {line: words.pop(line) for line in facts if line.endswith("--format json")}
    paragraphs = [LEGEND]
    for sets, separator, kind in [(options, " ", "options"), (keys, ".", "keys"), (words, "_", "columns")]:
        key_lists.name_shared_lists(sets, separator, kind)
        paragraphs += [key_lists.paragraph(title, each, separator) for title, each in sets.items()]
    return "\n\n".join(paragraphs)


def facts_in(text: str) -> Iterator[tuple[str, set[str]]]:
    paragraphs = [each.partition("\n")[::2] for each in text.strip().split("\n\n") if not each.startswith("#")]
    lists = {title: body.split() for title, body in paragraphs if title.startswith("<")}
    for line, body in paragraphs:
        if not body.startswith(" "):
            yield line, set(body.splitlines())
        elif line not in lists:
            yield line, {fact_for(line, word) for word in key_lists.expand(body.split(), lists)}


def record(command: Path, folder: Path) -> int:
    lines = [f"{name} --help" for name in command_lines.subcommands(command)]
    lines += re.findall(r"^[a-z].*", sys.stdin.read(), re.MULTILINE)
    facts = {line: facts_of(command, line, folder) for line in lines}
    text = written(facts)
    for line, kept in facts_in(text):
        if not kept <= facts[line] <= kept | implied_by(kept):
            sys.exit(f"kapasite {line}: a record cannot spell {sorted(kept ^ (facts[line] - implied_by(kept)))}")
    print(text)
    return 0


def check(command: Path, folder: Path, records: list[str]) -> int:
    recorded: dict[str, set[str]] = {}
    for name in records:
        for line, facts in facts_in(Path(name).read_text(encoding="utf-8")):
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
