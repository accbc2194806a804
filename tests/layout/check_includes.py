"""Checks that includes point one way: check_includes.py [ROOT]

Between the library's top folders they follow USES. Among all folders, and among the modules of
one folder, they make no circle. A module is a header with the source files that define what it
declares.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from os.path import normpath
from pathlib import Path
from typing import NamedTuple, Optional

# Each folder of lib/ may include from these, and from whatever they may.
USES: dict[str, list[str]] = {
    "core": [],
    "ttl": ["core"],
    "cache": ["ttl"],
    "snapshot": ["cache"],
    "replay": ["ttl"],
    "model": ["core"],
    "sim": ["model", "ttl"],
    "study": ["sim"],
    "fit": ["study"],
}
# Where a tree's compiler looks for headers. The tools see no more of the library than users do.
SEARCHED = {"include": ["include"], "lib": ["lib", "include"], "tools": ["tools/kapasite", "include"]}
MOST_MODULES = 20
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">]+)', re.MULTILINE)
FUNCTION = re.compile(r"^(?!static|typedef)\w[\w *]*[ *](\w+)\(", re.MULTILINE)


class Include(NamedTuple):
    source: Path
    header: Path

    def __str__(self) -> str:
        return f"{self.source} includes {self.header}"


def files_under(root: Path) -> list[Path]:
    found = (path for tree in SEARCHED for path in (root / tree).rglob("*.[ch]"))
    return sorted(path.relative_to(root) for path in found)


def includes_of(root: Path, source: Path) -> Iterator[Include]:
    for mark, name in INCLUDE.findall((root / source).read_text(encoding="utf-8")):
        folders = [source.parent] * (mark == '"') + [*map(Path, SEARCHED[source.parts[0]])]
        places = (Path(normpath(folder / name)) for folder in folders)
        if header := next((place for place in places if (root / place).is_file()), None):
            yield Include(source, header)


def may_use(user: str, used: str) -> bool:
    return user == used or any(may_use(between, used) for between in USES.get(user, []))


def is_allowed(include: Include) -> bool:
    source, header = include.source.parts, include.header.parts
    if source[0] == header[0] == "lib":
        return may_use(source[1], header[1])
    return header[0] in (source[0], "include")


def find_circle(edges: dict[Path, dict[Path, Include]]) -> Optional[list[tuple[Path, Path]]]:
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        nodes = list(reversed(error.args[1]))
        return list(zip(nodes, nodes[1:]))
    return None


def circles(includes: list[Include], node_of: Callable[[Path], Path]) -> Iterator[str]:
    edges: dict[Path, dict[Path, Include]] = defaultdict(dict)
    for include in includes:
        user, used = node_of(include.source), node_of(include.header)
        if user != used:
            edges[user].setdefault(used, include)
    while circle := find_circle(edges):
        yield "".join(f"\n    {edges[user].pop(used)}" for user, used in circle)


def modules_of(root: Path, files: list[Path]) -> dict[Path, Path]:
    """A source with no header of its name joins the neighbour that declares its functions."""
    modules = {path: path.with_suffix("") for path in files}
    headers = [path for path in files if path.suffix == ".h"]
    homes = {(path.parent, name): path for path in headers for name in functions_in(root / path)}
    for source in files:
        if source.with_suffix(".h") not in modules:
            for name in functions_in(root / source):
                if header := homes.get((source.parent, name)):
                    modules[source] = modules[header]
    return modules


def functions_in(path: Path) -> list[str]:
    return FUNCTION.findall(path.read_text(encoding="utf-8"))


def faults(root: Path) -> Iterator[str]:
    files = files_under(root)
    includes = [include for source in files for include in includes_of(root, source)]
    if not includes:
        yield f"there are no includes under {root}"
    for name in sorted({path.parts[1] for path in files if path.parts[0] == "lib"} - set(USES)):
        yield f"lib/{name} has no place in USES"
    for include in includes:
        if not is_allowed(include):
            yield f"against the arrows: {include}"
    for circle in circles(includes, lambda path: path.parent):
        yield f"a circle of folders:{circle}"
    modules = modules_of(root, files)
    neighbours = [each for each in includes if each.source.parent == each.header.parent]
    for circle in circles(neighbours, modules.__getitem__):
        yield f"a circle of modules:{circle}"
    private = {module for module in modules.values() if module.parts[0] != "include"}
    for folder, count in sorted(Counter(module.parent for module in private).items()):
        if count > MOST_MODULES:
            yield f"{folder} has {count} modules, and wants splitting above {MOST_MODULES}"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2]))
    print("\n".join(found) or "includes point one way")
    sys.exit(1 if found else 0)
