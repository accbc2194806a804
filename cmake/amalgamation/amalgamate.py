"""Writes the library as kapasite.c and kapasite.h: amalgamate.py ROOT FOLDER VERSION

FOLDER gets the whole library, and FOLDER/caches the store, the cache and snapshots alone.

The sources are joined in one unit, each after the headers that it includes. To keep them from
disturbing each other there:

- feature-test macros move to the top, ahead of every system header;
- a source's own macros end with it;
- a private name that means two things gains, for each, the path of a file that declares it,
  but one with the library's prefix is refused, since readers take those for unique;
- sources that include <windows.h>, which defines common words, come last.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Optional

OWN_INCLUDE = re.compile(r'^#include (?:"|<(?=kapasite/))(\S+)[">].*\n', re.MULTILINE)
FEATURE_MACRO = re.compile(r"^#define (_[A-Z]\w*)[ \t]*(\w*).*\n", re.MULTILINE)
MACRO = re.compile(r"^#define (\w+)", re.MULTILINE)
EXTERN = re.compile(r"^extern [^;{]*;", re.MULTILINE)
TOKEN = re.compile(
    r"""(?P<ignored>/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|^\#include[^\n]*)
        |(?P<directive>^\#)|(?P<line_end>(?<!\\)\n)|->|\w+|[^\s\\]""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
NOT_DECLARED = {"__attribute__", "_Alignas", "alignas", "_Atomic", "_Static_assert", "static_assert"}

PREFIXED = re.compile("kk_|kb_|kapasite_", re.IGNORECASE)

Sight = dict[Path, set[Path]]  # each file, and all that it includes, itself among them


class Selection(NamedTuple):
    """What to amalgamate. It also gets the parts of lib/core that it uses."""

    title: str
    headers: list[str]
    folders: list[str]  # of lib/, as patterns


WHOLE = Selection("", ["kapasite.h"], ["*"])
CACHES = Selection(
    ", the caches alone", ["cache.h", "snapshot.h", "ttl.h", "version.h"], ["ttl", "cache", "snapshot"]
)


class Word(NamedTuple):
    """An identifier, other than a member's name."""

    text: str
    start: int
    is_declared: bool  # here, for the whole file


def tokens_of(text: str) -> Iterator[tuple[str, int, bool]]:
    """Each token, where it starts, and whether it is in a directive."""
    in_directive = False
    for match in TOKEN.finditer(text):
        if match.lastgroup in ("directive", "line_end"):
            in_directive = match.lastgroup == "directive"
        elif match.lastgroup is None:
            yield match[0], match.start(), in_directive


def words_of(text: str) -> Iterator[Word]:
    tokens = list(tokens_of(text))
    yield from (
        Word(token, start, False)
        for (before, _, _), (token, start, in_directive) in zip(tokens, tokens[1:])
        if in_directive and before not in (".", "->")
    )
    code = [(token, start) for token, start, in_directive in tokens if not in_directive]
    near = ["", "", *(token for token, _ in code), "", ""]
    inside: list[str] = []  # the open brackets; a type's braces go by its keyword
    in_initialiser = False
    for index, (token, start) in enumerate(code):
        earlier, before, _, after, later = near[index : index + 5]
        if token in "{([":
            types = {earlier, before} & {"struct", "union", "enum"}
            inside.append(types.pop() if types and token == "{" else token)
        elif token in "})]":
            inside.pop()
        elif token in "=,;" and not inside:
            in_initialiser = token == "="
        elif token.isidentifier() and before not in (".", "->") and token not in NOT_DECLARED:
            names_pointer = (earlier, before, after) == ("(", "*", ")") and inside[-1] == "("
            scope = inside[:-1] if names_pointer else inside
            is_declarator = names_pointer or after in (";", ",", "[", "=", ":")
            if scope[-1:] in (["struct"], ["union"]) and is_declarator:
                continue
            is_tag = before in ("struct", "union", "enum") and after == "{"
            is_function = after == "(" and later != "*"
            is_constant = scope == ["enum"] and before in ("{", ",")
            at_top = not scope and not in_initialiser and (is_declarator or is_tag or is_function)
            yield Word(token, start, at_top or is_constant)


def names_in(text: str) -> set[str]:
    return {word.text for word in words_of(text) if word.is_declared} | set(MACRO.findall(text))


def renamed(text: str, prefixes: dict[str, str]) -> str:
    words = [word for word in words_of(text) if word.text in prefixes] if prefixes else []
    for word in sorted(words, key=lambda word: -word.start):
        text = text[: word.start] + prefixes[word.text] + text[word.start :]
    return text


def header_named(name: str, includer: Path, root: Path) -> Optional[Path]:
    places = (folder / name for folder in (includer.parent, root / "lib", root / "include"))
    return next((place.resolve() for place in places if place.is_file()), None)


def add_with_headers(path: Path, root: Path, texts: dict[Path, str], sees: Sight) -> None:
    """Adds `path` to `texts`, after the headers that it includes and without those lines."""

    def add_included(line: re.Match[str]) -> str:
        header = header_named(line[1], path, root)
        if not header:
            return line[0]
        if header not in sees:
            add_with_headers(header, root, texts, sees)
        sees[path] |= sees[header]
        return ""

    sees[path] = {path}
    texts[path] = OWN_INCLUDE.sub(add_included, path.read_text(encoding="utf-8"))


def meanings_of(declarers: set[Path], sees: Sight) -> list[set[Path]]:
    """Two files mean the same thing by a name if some file sees both."""
    groups: list[set[Path]] = []
    for together in filter(None, (seen & declarers for seen in sees.values())):
        met = [group for group in groups if group & together]
        groups = [group for group in groups if group not in met] + [together.union(*met)]
    return groups


def keep_names_apart(texts: dict[Path, str], sees: Sight, root: Path) -> None:
    declarers: dict[str, set[Path]] = defaultdict(set)
    for path, text in texts.items():
        # A source that declares a name `extern` means what another file defines.
        for name in names_in(EXTERN.sub("", text) if path.suffix == ".c" else text):
            declarers[name].add(path)
    prefixes: dict[Path, dict[str, str]] = defaultdict(dict)
    for name, paths in declarers.items():
        groups = meanings_of(paths, sees) if len(paths) > 1 and not name.startswith("XXH_") else []
        private = [group for group in groups if all(root / "lib" in path.parents for path in group)]
        if len(groups) > 1 and PREFIXED.match(name):
            sys.exit(f"{name} means two things, in {', '.join(sorted(map(str, paths)))}")
        for group in private if len(groups) > 1 else []:
            prefix = re.sub(r"\W", "_", str(min(group).relative_to(root / "lib"))) + "_"
            for path in (path for path, seen in sees.items() if seen & group):
                prefixes[path][name] = "kapasite_" + prefix
    for path, text in texts.items():
        texts[path] = renamed(text, prefixes[path])


def end_macros_with_sources(texts: dict[Path, str]) -> None:
    for path, text in texts.items():
        if path.suffix == ".c":
            texts[path] += "".join(f"#undef {name}\n" for name in sorted(set(MACRO.findall(text))))


def take_feature_macros(texts: dict[Path, str]) -> str:
    """Each is harmless where it means nothing. Of two versions of a standard, the later wins."""
    found = dict(sorted(macro for text in texts.values() for macro in FEATURE_MACRO.findall(text)))
    for path, text in texts.items():
        texts[path] = FEATURE_MACRO.sub("", text)
    return "".join(
        f"#ifndef {name}\n#define {name} {value or 1}\n#endif\n" for name, value in found.items()
    )


def joined(texts: dict[Path, str], root: Path, tree: str) -> str:
    paths = [path for path in texts if root / tree in path.parents]
    return "".join(f"\n/* ---- {path.relative_to(root)} ---- */\n\n{texts[path]}" for path in paths)


def core_in_use(root: Path, sees: Sight) -> list[Path]:
    """Those not yet added. A source with no header of its name is always wanted."""
    headers = {path: path.with_suffix(".h") for path in sorted(root.glob("lib/core/**/*.c"))}
    wanted = (path for path, header in headers.items() if header in sees or not header.exists())
    return [path for path in wanted if path not in sees]


def amalgamate(root: Path, selection: Selection = WHOLE) -> tuple[str, str]:
    """The source and the header."""
    texts: dict[Path, str] = {}
    sees: Sight = {}
    for header in (root / "include/kapasite" / name for name in selection.headers):
        if header not in sees:
            add_with_headers(header, root, texts, sees)
    sources = sorted(path for name in selection.folders for path in root.glob(f"lib/{name}/**/*.c"))
    while sources:
        for source in sources:
            add_with_headers(source, root, texts, sees)
        sources = core_in_use(root, sees)
    for path in [path for path in texts if path.suffix == ".c" and "<windows.h>" in texts[path]]:
        texts[path] = texts.pop(path)
    features = take_feature_macros(texts)
    keep_names_apart(texts, sees, root)
    end_macros_with_sources(texts)
    opening = Path(__file__).with_name("opening.c").read_text(encoding="utf-8")
    source_text = f'\n{features}\n{opening}\n#include "kapasite.h"\n{joined(texts, root, "lib")}'
    return source_text, joined(texts, root, "include")


def write(root: Path, folder: Path, version: str, selection: Selection) -> None:
    licence = (root / "LICENSE").read_text(encoding="utf-8")
    title = (
        f"libkapasite {version}{selection.title}, amalgamated.\n"
        "This file is generated: change the library's source.\n\n"
        "Compile kapasite.c with gcc or clang, as C11 or later, where it can find xxhash.h.\n"
        "Link with -lm -pthread.\n\n"
    )
    comment = "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in (title + licence).splitlines())
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in zip(("kapasite.c", "kapasite.h"), amalgamate(root, selection)):
        (folder / name).write_text(f"{comment} */\n{text}", encoding="utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3], WHOLE)
    write(Path(sys.argv[1]).resolve(), Path(sys.argv[2], "caches"), sys.argv[3], CACHES)
