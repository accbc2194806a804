"""Holds the command's sizes and dead keys against real servers: against_servers.py KAPASITE [--all]

The server is the first redis-server on the path. --all adds memcached, dead keys and a second load.
"""

import bisect
import contextlib
import csv
import functools
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Optional

from support.cache_servers import Memcached, Redis, footprint_of, memcached_server, redis_server
from support.redis_shapes import SHAPES

TARGETS = (0.90, 0.95)
SIZE_TOLERANCE = 0.15
DEAD_TOLERANCE = 0.25
# A server is run at these multiples of the command's answer, and its need is read between them.
MULTIPLES = (0.85, 1.0, 1.2)
BATCH = 50
READS_A_SECOND = 20_000  # Redis tells ages apart only to the second
MIB = 1 << 20
# Redis 7.0's dead keys swing for some ten seconds after its table doubles, so a mean must span more.
WRITING_S = 60
COUNTED_S = 40


class Load(NamedTuple):
    name: str
    keys: int
    reads: int
    skew: float
    value_size: Callable[[int], int]
    expiry: tuple[str, ...] = ()

    def batches(self) -> Iterator[dict[str, int]]:
        """Zipf's keys with their sizes, the same each time."""
        draw = random.Random(1)
        weights = list(itertools.accumulate(rank**-self.skew for rank in range(1, self.keys + 1)))
        start = time.monotonic()
        for done in range(0, self.reads, BATCH):
            time.sleep(max(0, start + done / READS_A_SECOND - time.monotonic()))
            ranks = draw.choices(range(self.keys), cum_weights=weights, k=BATCH)
            yield {f"item:{rank}": self.value_size(rank) for rank in ranks}


REDIS_LOADS = [
    Load("200-byte values", 20_000, 600_000, 0.9, lambda rank: 200),
    Load("mixed values with TTLs", 20_000, 600_000, 1.0, lambda rank: 20 + rank * 7919 % 1500, ("EX", "3600")),
]
MEMCACHED_LOAD = Load("1,500-byte values", 20_000, 600_000, 0.9, lambda rank: 1500)


def kapasite(*words: str) -> Any:
    return json.loads(subprocess.check_output([sys.argv[1], "ttl", *words, "--format", "json"]))


@functools.cache
def server_name() -> str:
    with redis_server() as server:
        return footprint_of(server)


def sizes_for(trace: Path, *options: str) -> list[int]:
    ask = ["size", str(trace), "--eviction", "lru", *options, "--target"]
    return [kapasite(*ask, f"hits>{target}")["memory_bytes"] for target in TARGETS]


def serve_from_redis(server: Redis, batch: dict[str, int], load: Load) -> int:
    missed = [key for key, value in zip(batch, server.send([["MGET", *batch]])[0]) if value is None]
    server.send([["SET", key, "v" * batch[key], *load.expiry] for key in missed])
    return len(missed)


def serve_from_memcached(server: Memcached, batch: dict[str, int], load: Load) -> int:
    missed = sorted(batch.keys() - server.found("get " + " ".join(batch)))
    server.tell(*(f"set {key} 0 0 {batch[key]} noreply\r\n{'v' * batch[key]}" for key in missed))
    return len(missed)


def hit_shares(load: Load, servers: list[Any], serve: Callable[[Any, dict[str, int], Load], int]) -> list[float]:
    reads, misses = 0, [0] * len(servers)
    for batch in load.batches():
        reads += len(batch)
        misses = [count + serve(server, batch, load) for count, server in zip(misses, servers)]
    return [1 - count / reads for count in misses]


def need_for(target: float, limits: list[int], shares: list[float]) -> Optional[float]:
    above = bisect.bisect_left(shares, target)
    if above in (0, len(shares)):
        return None
    part = (target - shares[above - 1]) / (shares[above] - shares[above - 1])
    return limits[above - 1] + part * (limits[above] - limits[above - 1])


def judge_sizes(name: str, sizes: list[int], limits: list[int], shares: list[float]) -> bool:
    good = True
    for index, (target, size) in enumerate(zip(TARGETS, sizes)):
        own = slice(index * len(MULTIPLES), (index + 1) * len(MULTIPLES))
        need = need_for(target, limits[own], shares[own])
        found = f"needs {need / MIB:.2f} MiB ({size / need - 1:+.1%})" if need else f"hit {shares[own]}"
        print(f"{name}, {target:.0%} hits: kapasite says {size / MIB:.2f} MiB; the server {found}", flush=True)
        good &= need is not None and abs(size / need - 1) <= SIZE_TOLERANCE
    return good


def check_redis_size(load: Load, folder: Path) -> bool:
    with redis_server() as server, server.captured(folder / "size.log"):
        hit_shares(load, [server], serve_from_redis)
    sizes = sizes_for(folder / "size.log", "--count-as", server_name())
    limits = [round(size * multiple) for size in sizes for multiple in MULTIPLES]
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(redis_server("--maxmemory", str(limit), "--maxmemory-policy", "allkeys-lru"))
            for limit in limits
        ]
        shares = hit_shares(load, servers, serve_from_redis)
    return judge_sizes(f"{server_name()}, {load.name}", sizes, limits, shares)


def check_memcached_size(load: Load, folder: Path) -> bool:
    rows = (f"get,{key},{size}\n" for batch in load.batches() for key, size in batch.items())
    (folder / "size.csv").write_text("op,key,size\n" + "".join(rows))
    sizes = sizes_for(folder / "size.csv", "--count-as", "memcached", "--rate", f"{READS_A_SECOND}/s", "--ttl", "never")
    limits = [round(size * multiple / MIB) * MIB for size in sizes for multiple in MULTIPLES]
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(memcached_server("-m", str(limit // MIB))) for limit in limits]
        shares = hit_shares(load, servers, serve_from_memcached)
    return judge_sizes(f"memcached, {load.name}", sizes, limits, shares)


def check_redis_bytes(name: str, folder: Path) -> bool:
    keys, commands = SHAPES[name]
    with redis_server("--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru") as server:
        if not all(facts for [facts] in server.send([["COMMAND", "INFO", command[0]] for command in commands])):
            return True  # the server is too old for such a value
        with server.captured(folder / "shape.log"):
            for key in range(keys):
                server.send([[verb, f"item:{key:05}", *rest] for verb, *rest in commands])
        time.sleep(0.3)  # for the monitor's buffers to go
        server.send([["INFO"], ["SELECT", 1], ["FLUSHDB", "SYNC"], ["SELECT", 0]])  # a command's first use takes memory
        full = server.counts()["used_memory"]
        server.send([["FLUSHDB", "SYNC"]])
        real = (full - server.counts()["used_memory"]) / keys
    model = kapasite("replay", str(folder / "shape.log"), "--count-as", server_name())["policies"][0]["held_bytes"] / keys
    print(f"{server_name()}, {name}: kapasite says {model:,.0f} bytes; the server took {real:,.0f} ({model / real - 1:+.1%})", flush=True)
    return bool(abs(model / real - 1) <= SIZE_TOLERANCE)


def write_and_count_dead(server: Redis, rate: int, ttls: list[int]) -> list[int]:
    """The dead are the keys that the server holds beyond those whose deadlines are still to come."""
    draw = random.Random(1)
    deadlines: list[float] = []
    dead = []
    start = time.monotonic()
    for tick in range(100 * WRITING_S):
        time.sleep(max(0, start + tick / 100 - time.monotonic()))
        lives = draw.choices(ttls, k=rate // 100)
        writes: list[list[Any]] = [["SET", f"key:{tick}:{index}", "v", "EX", ttl] for index, ttl in enumerate(lives)]
        held = server.send([*writes, ["DBSIZE"]])[-1]
        now = time.monotonic()
        for ttl in lives:
            bisect.insort(deadlines, now + ttl)
        if tick >= 100 * (WRITING_S - COUNTED_S):
            dead.append(held - (len(deadlines) - bisect.bisect(deadlines, now)))
    return dead


def check_dead_keys(rate: int, ttls: list[int], folder: Path) -> bool:
    with redis_server() as server, server.captured(folder / "dead.log"):
        real = statistics.mean(write_and_count_dead(server, rate, ttls))
    series = folder / "dead.csv"
    kapasite("replay", str(folder / "dead.log"), "--expiry", "redis", "--series", str(series), "--interval", "10ms")
    rows = list(csv.DictReader(series.read_text().splitlines()))
    model = statistics.mean(int(row["dead_entries"]) for row in rows[-100 * COUNTED_S :])
    print(
        f"Redis, {rate:,} SETs a second with TTLs of {ttls} s: kapasite says {model:,.0f} dead keys; "
        f"the server held {real:,.0f} ({model / real - 1:+.1%})",
        flush=True,
    )
    return abs(model / real - 1) <= DEAD_TOLERANCE


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = [check_redis_bytes(shape, folder) for shape in SHAPES]
        results.append(check_redis_size(REDIS_LOADS[1], folder))
        if "--all" in sys.argv:
            results += [check_redis_size(REDIS_LOADS[0], folder), check_memcached_size(MEMCACHED_LOAD, folder)]
            results += [check_dead_keys(1000, [2, 5, 20], folder), check_dead_keys(4000, [1, 10, 3600], folder)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
