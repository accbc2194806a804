"""Writes a set of keys so that a person can read it, and reads it back.

    backlog.{at_end,growth}    is backlog.at_end and backlog.growth
    pools.{db,web}.<times>     has each word of the list called <times> after each pool
"""

import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Iterable

Keys = frozenset[str]
WIDTH = 110
LEAST_SAVING = 40  # in keys, for a list to get a name


def expand(words: Iterable[str], lists: dict[str, list[str]]) -> set[str]:
    keys = set()
    for word in words:
        choice = re.search(r"\{([^{}]*)\}|<[^<>]*>", word)
        if choice is None:
            keys.add(word)
            continue
        parts = lists[choice[0]] if choice[1] is None else choice[1].split(",")
        keys |= expand((word[:choice.start()] + part + word[choice.end():] for part in parts), lists)
    return keys


def abridge(keys: Keys, separator: str) -> list[str]:
    """Beginnings that have the same endings share braces."""
    endings: dict[str, set[str]] = {}
    words = []
    for key in sorted(keys):
        first, found, rest = key.partition(separator)
        if found:
            endings.setdefault(first, set()).add(rest)
        else:
            words.append(key)
    alike: dict[Keys, list[str]] = {}
    for first, rests in endings.items():
        alike.setdefault(frozenset(rests), []).append(first)
    for shared, firsts in alike.items():
        inner = abridge(shared, separator)
        if len(shared) == 1 and "<" not in inner[0]:
            words += [first + separator + inner[0] for first in firsts]
            continue
        plain = [word for word in inner if "{" not in word]
        tails = [braced(row.split()) for row in wrapped(plain, WIDTH * 2 // 3)] + [word for word in inner if "{" in word]
        words += [braced(row.split()) + separator + tail for row in wrapped(firsts, WIDTH * 2 // 3) for tail in tails]
    return sorted(words, key=lambda word: word.lstrip("{"))


def wrapped(words: list[str], width: int) -> list[str]:
    return textwrap.wrap(" ".join(words), width, break_long_words=False, break_on_hyphens=False)


def braced(words: list[str]) -> str:
    return words[0] if len(words) == 1 else "{" + ",".join(words) + "}"


def endings_in(keys: Keys, separator: str) -> dict[str, Keys]:
    found: dict[str, set[str]] = {}
    for key in keys:
        for cut in [0, *(index + 1 for index, letter in enumerate(key) if letter == separator)]:
            found.setdefault(key[:cut], set()).add(key[cut:])
    return {start: frozenset(rests) for start, rests in found.items()}


def name_shared_lists(sets: dict[str, Keys], separator: str, kind: str) -> None:
    """Moves the endings that save most into a list of their own, for as long as that pays."""
    for number in itertools.count(1):
        places = {title: endings_in(keys, separator) for title, keys in sets.items()}
        counts = Counter(rests for each in places.values() for rests in each.values() if len(rests) > 7)
        shared = {one & other for one, other in itertools.combinations_with_replacement(counts, 2)}
        savings = [((sum(count for rests, count in counts.items() if keys <= rests) - 1) * len(keys), sorted(keys)) for keys in shared if len(keys) > 7]
        saving, chosen = max(savings, default=(0, []))
        if saving < LEAST_SAVING:
            return
        name = f"<{kind}-{number}>"
        for title, each in places.items():
            for start in sorted(each):
                covered = {start + rest for rest in chosen}
                if covered <= sets[title]:
                    sets[title] = sets[title] - covered | {start + name}
        sets[name] = frozenset(chosen)


def paragraph(title: str, keys: Keys, separator: str) -> str:
    return "\n    ".join([title, *wrapped(abridge(keys, separator), WIDTH)])
