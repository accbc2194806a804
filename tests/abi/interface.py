"""Reads the names that the public headers declare."""

import re
from pathlib import Path
from typing import NamedTuple


class Struct(NamedTuple):
    name: str
    last_field: str
    frozen: bool


def header_text(include: Path) -> str:
    return "".join(path.read_text(encoding="utf-8") for path in sorted(include.glob("*/*.h")))


def without_comments(text: str) -> str:
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def functions(text: str) -> list[str]:
    return sorted(re.findall(r"^KAPASITE_API[^(]*?(\w+)\(", text, re.MULTILINE))


def mapped_functions(symbol_map: str) -> set[str]:
    return set(re.findall(r"^ +(\w+);", symbol_map, re.MULTILINE))


def constants(text: str) -> list[str]:
    """Every enumerator and numeric macro, but the version numbers that are meant to change."""
    pattern = r"^(?:#define| +) (K[A-Z0-9_]+) (?:= |[\s\\]*(?:\d|U?INT64_))"
    names = re.findall(pattern, without_comments(text), re.MULTILINE)
    return [name for name in names if not re.search("VERSION_(MINOR|PATCH)", name)]


def structs(text: str) -> list[Struct]:
    pattern = r"/\*\*((?:(?!\*/).)*)\*/\ntypedef struct (\w+) \{(.*?)^\}"
    return [
        Struct(name, re.findall(r"(\w+);", without_comments(body))[-1], "frozen" in comment)
        for comment, name, body in re.findall(pattern, text, re.DOTALL | re.MULTILINE)
    ]
