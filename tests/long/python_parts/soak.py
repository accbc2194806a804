"""Makes every kind of call, failures included, on four threads at once, and looks for leaks.

A debug build of Python counts every reference. Any build counts its blocks of memory.
"""

import asyncio
import dataclasses
import datetime
import gc
import logging
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import kapasite

SPELLS, ROUNDS, THREADS = 6, 250, 4
TOO_LARGE = b"x" * (2 << 20)


@dataclasses.dataclass
class Point:
    x: object


class Unreadable:
    def __reduce__(self):
        return int, ("not a number",)


KEYS: list[Any] = ["a", "é", "\ud800", "é" * 999, b"a", b"a" * 999, "k" * 70000, None]
VALUES: list[Any] = [
    None,
    True,
    1,
    2**70,
    1.5,
    "1234567",
    "é" * 3000,
    "a" * 99,
    b"a\0",
    b"\0" * 3000,
    [1],
]
VALUES += [Point({1}), threading.Lock(), {"a": (datetime.date.min, [object()])}]
TIMES: list[Any] = [None, 9, 0.001, 0, datetime.timedelta(1), "bad", float("nan")]


def attempt(function, *args, **kwargs):
    with suppress(TypeError, ValueError, KeyError, OSError):
        return function(*args, **kwargs)


def use_entries(cache, turn):
    for key in KEYS:
        for value in VALUES:
            ttl = TIMES[(turn := turn + 1) % len(TIMES)]
            attempt(cache.set, key, value, ttl=ttl)
            attempt(cache.get, key, default=value)
            attempt(cache.incr, key, value, ttl, create=turn % 2)
            attempt(cache.add, key, value, ttl)
        attempt(cache.touch, key, ttl)
        for method in cache.__getitem__, cache.__contains__, cache.time_left, cache.__delitem__:
            attempt(method, key)
        attempt(cache.delete_prefix, key)
    attempt(cache.set, "large", TOO_LARGE)
    attempt(cache.get, unknown=1)


def use_memoize(cache, turn):
    def function(value, b=1, /, c=2, *args, d=3, **kwargs):
        if turn % 5 == 0:
            raise ValueError
        return value

    async def coroutine(value):
        await asyncio.sleep(0)
        return function(value)

    async def stampede():
        tasks = [asyncio.create_task(memoized_async(turn % 3)) for _ in range(6)]
        await asyncio.sleep(0)
        tasks[turn % 6].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    memoized = cache.memoize(0.001, stale=turn % 2, name="plain")(function)
    memoized_async = cache.memoize(0.001, name="async")(coroutine)
    keyed = cache.memoize(name="keyed", key=lambda value: value)(function)
    for value in VALUES:
        for result in attempt(memoized, value), attempt(memoized, value, 1, 2, 3, d=value, e=5):
            assert result is None or result == value
        attempt(keyed, value)
        attempt(keyed.invalidate, value)
    cache.memoize(0.001, name="slow")(time.sleep)(0.001)
    for _ in range(2):
        attempt(cache.memoize(name="unreadable")(Unreadable))
    cache.memoize(key=lambda: id(cache))(lambda: repr(cache))()
    cache.memoize(name="large")(lambda: TOO_LARGE)()
    attempt(cache.memoize(0, name="refused"), function)
    asyncio.run(stampede())
    memoized.invalidate_all()


def use_files(cache, folder):
    snapshot = folder / "snapshot"
    attempt(cache.save, folder / "absent/snapshot")
    attempt(cache.save, cache.path)
    attempt(kapasite.Cache, 1)
    cache.save(snapshot)
    for path in snapshot, folder, folder / "cache", folder / "absent", 5:
        attempt(kapasite.Cache().restore, path)
        attempt(kapasite.Cache, path=path)
        attempt(kapasite.Cache, 2 << 20, path if path != folder / "absent" else None)
    attempt(cache.__reduce__)
    repr(cache), cache.stats(), cache.clear()


def work(caches, folder):
    for turn in range(ROUNDS):
        cache = caches[turn % 3 % 2]
        use_entries(cache, turn)
        use_memoize(cache, turn)
        if turn % 10 == 0:
            use_files(cache, folder)


def levels():
    # Without the GIL, some of what one round frees is given back only by the next.
    for _ in range(2):
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "references": getattr(sys, "gettotalrefcount", int)(),
        "blocks": sys.getallocatedblocks(),
        "descriptors": len(os.listdir("/dev/fd")),
        "resident KiB": pages * os.sysconf("SC_PAGESIZE") // 1024,
    }


def main(folder):
    logging.disable()
    sys.setswitchinterval(1e-4)
    caches = [kapasite.Cache(1 << 20), kapasite.Cache(1 << 20, folder / "cache")]
    seen = []
    for _ in range(SPELLS):
        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(work, [caches] * THREADS, [folder] * THREADS))
        seen.append(levels())
        print(seen[-1], flush=True)
    # Three spells fill the allocators' pools. The rarest call is made 300 times after those, so a
    # leak in any would show.
    allowed = {"references": 100, "blocks": 100, "descriptors": 0, "resident KiB": 8192}
    for name, most in allowed.items():
        filled = max(spell[name] for spell in seen[:3])
        assert seen[-1][name] - filled <= most, f"a leak of {name}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm") as temporary:
        main(Path(temporary))
