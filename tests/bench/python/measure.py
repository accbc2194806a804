"""The Python package beside its peers, in CPU nanoseconds a call: measure.py [REDIS_SOCKET]

Each figure is the best pass over all the keys, and includes the loop. The contenders take turns, so
that a busy spell slows them all, and each makes several passes in its turn, so that it is warm.
"""

import asyncio
import functools
import gc
import random
import sys
import tempfile
import time
from typing import Any

import cachebox
import cachetools
import diskcache
from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from django.core.cache.backends.redis import RedisCache

import kapasite
from kapasite.django import KapasiteCache

# After only a few passes, whichever follows the slowest contender is still cold.
ROUNDS, PASSES = 4, 12
TTL, MAX_BYTES, MAX_ENTRIES = 3600, 256 << 20, 100_000
SHUFFLER = random.Random(1)
SLOW = ("diskcache", "Redis")  # these get fewer rounds

# A name, the number of keys, and how to make each key's value.
VALUES = [
    ("100 bytes", 10_000, lambda n: b"%0100d" % n),
    ("a str of 100", 10_000, lambda n: f"{n:0100}"),
    ("an int", 10_000, lambda n: n + 1000),
    ("a dict of 5, pickled", 10_000, lambda n: dict(id=n, name="ada", tags=["a"], x=1.5, on=True)),
    ("10 kB", 1000, lambda n: b"%010000d" % n),
    ("a str of 100 kB", 100, lambda n: f"{n:0100000}"),
    ("1 MB", 20, lambda n: b"%01000000d" % n),
]


def race(title, count, contenders):
    """Prints a row: each contender's time, and ours as a share of the fastest peer's."""
    best = dict.fromkeys(contenders, float("inf"))
    for turn in range(ROUNDS):
        for name, run in contenders.items():
            if turn < 2 or name not in SLOW:
                for _ in range(1 if name in SLOW else PASSES):
                    start = time.thread_time_ns()
                    run()
                    best[name] = min(best[name], (time.thread_time_ns() - start) / count)
    peer = min(ns for name, ns in best.items() if name not in ("private", "shared"))
    times = "  ".join(f"{name} {ns:,.0f}" for name, ns in best.items())
    print(f"{title:<32}{best['private'] / peer:7.2f}{best['shared'] / peer:7.2f}   {times}")


def heading(title):
    print(f"\n{title:<31}private shared   ns", flush=True)


def loop(statement, cache, items):
    """Code of its own, since Python tunes each call for the type that it has seen there. The items
    are keys, or pairs if the statement uses `value`."""
    scope: dict[str, Any] = {"TTL": TTL}
    prefix = "async " if "await" in statement else ""
    item = "key, value" if "value" in statement else "key"
    exec(f"{prefix}def run(cache, items):\n for {item} in items: {statement}", scope)
    run = functools.partial(scope["run"], cache, items)
    return (lambda: asyncio.run(run())) if prefix else run


def shuffled(count):
    """Another order each time, so that keys are not read in the order in which they were stored."""
    return SHUFFLER.sample(range(count), count)


def keys_of(count):
    return [f"user:{n:08}" for n in shuffled(count)]


def items_of(count, make):
    return [(f"user:{n:08}", make(n)) for n in shuffled(count)]


def ours(folder):
    return {
        "private": kapasite.Cache(MAX_BYTES),
        "shared": kapasite.Cache(MAX_BYTES, f"{folder}/cache"),
    }


def race_sets_and_gets(caches, setters):
    for title, count, make in VALUES:
        items = items_of(count, make)
        keys = [
            items[n][0] for n in shuffled(count)
        ]  # the same objects, which a dict finds fastest
        for cache in caches.values():
            cache.clear()
        sets = {name: loop(setters[name], cache, items) for name, cache in caches.items()}
        gets = {name: loop("cache.get(key)", cache, keys) for name, cache in caches.items()}
        race(f"set {title}", count, sets)
        assert all(cache.get(key) == value for cache in caches.values() for key, value in items)
        race(f"get {title}", count, gets)
        if title == VALUES[0][0]:
            statement, numbers = "cache.get('user:' + key)", [key[5:] for key in keys]
            gets = {name: loop(statement, cache, numbers) for name, cache in caches.items()}
            race("  with keys that are made afresh", count, gets)


def caches(folder):
    heading("Cache, over the fastest peer")
    contenders = ours(folder) | {
        "cachebox": cachebox.VTTLCache(MAX_ENTRIES),
        "cachetools": cachetools.TTLCache(MAX_ENTRIES, TTL),
        "diskcache": diskcache.Cache(f"{folder}/disk"),
    }
    setters = dict.fromkeys(contenders, "cache.set(key, value, ttl=TTL)") | {
        "cachebox": "cache.insert(key, value, ttl=TTL)",
        "cachetools": "cache[key] = value",
        "diskcache": "cache.set(key, value, expire=TTL)",
    }
    race_sets_and_gets(contenders, setters)
    absent = [f"absent:{n}" for n in range(10_000)]
    misses = {name: loop("cache.get(key)", cache, absent) for name, cache in contenders.items()}
    race("get, a miss", len(absent), misses)


def decorated(folder, function, name):
    """cachetools and diskcache cannot take an async function."""
    memoized = {
        kind: cache.memoize(TTL, name=name)(function) for kind, cache in ours(folder).items()
    }
    memoized["cachebox"] = cachebox.cached(cachebox.TTLCache(MAX_ENTRIES, TTL))(function)
    if not asyncio.iscoroutinefunction(function):
        memoized["cachetools"] = cachetools.cached(cachetools.TTLCache(MAX_ENTRIES, TTL))(function)
        memoized["diskcache"] = diskcache.Cache(f"{folder}/disk").memoize(name, expire=TTL)(
            function
        )
    return memoized


def decorators(folder):
    heading("memoize, over the fastest peer")
    ours(folder)["shared"].clear()
    numbers, keys, items = shuffled(10_000), keys_of(10_000), items_of(10_000, int)

    async def small_async(number):
        return b"%0100d" % number

    rows = [
        (f"hit, {title}", lambda n, make=make: make(n), "cache(key)", shuffled(count))
        for title, count, make in VALUES
    ] + [
        ("hit, a str argument", lambda key: b"x" * 100, "cache(key)", keys),
        ("hit, with keywords", lambda a, b, c=0: b"x" * 100, "cache(key, b=value, c=2)", items),
        ("hit, async", small_async, "await cache(key)", numbers),
        ("miss", lambda n: b"x" * 100, "cache(next(key))", [iter(range(10**9))] * 3000),
    ]
    for title, function, statement, calls in rows:
        memoized = decorated(folder, function, title)
        runs = {name: loop(statement, one, calls) for name, one in memoized.items()}
        for run in runs.values():
            run()
        SHUFFLER.shuffle(calls)
        race(title, len(calls), runs)


def django(folder, redis_socket):
    heading("Django, over the fastest peer")
    settings.configure()
    options = {"OPTIONS": {"MAX_BYTES": MAX_BYTES}}
    contenders = {
        "private": KapasiteCache("", options),
        "shared": KapasiteCache(f"{folder}/django", options),
        "LocMemCache": LocMemCache("", {"OPTIONS": {"MAX_ENTRIES": MAX_ENTRIES}}),
    }
    if redis_socket:
        contenders["Redis"] = RedisCache(f"unix://{redis_socket}", {})
    race_sets_and_gets(contenders, dict.fromkeys(contenders, "cache.set(key, value, TTL)"))
    keys = keys_of(1000)
    for cache in contenders.values():
        cache.set_many(dict.fromkeys(keys, 0))
    for title, statement in [
        ("incr", "cache.incr(key)"),
        ("get_or_set, a hit", "cache.get_or_set(key, int)"),
        ("aget", "await cache.aget(key)"),
    ]:
        runs = {name: loop(statement, one, keys) for name, one in contenders.items()}
        race(title, len(keys), runs)


def main(redis_socket=None):
    gc.disable()  # as timeit does; a collection inside an insert can also deadlock cachebox
    print(f"Python {sys.version.split()[0]}. Redis's time is that of its client alone.")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        caches(folder)
        decorators(folder)
        django(folder, redis_socket)


if __name__ == "__main__":
    main(*sys.argv[1:])
