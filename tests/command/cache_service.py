"""A plain cache-aside service on a plain LRU cache: its true hit ratio, and its trace in each format."""

import functools
import itertools
import math
import random
from collections import OrderedDict
from typing import NamedTuple

VALUE_BYTES = 92
ENTRY_BYTES = 100  # with its key
FORMATS = ("csv", "twitter", "monitor")


class Service(NamedTuple):
    """Times are in seconds. The traffic hangs on the first six fields alone."""

    keys: int = 3000
    skew: float = 0.9
    rate: int = 100
    before: int = 0  # how long it had been running when the trace began
    length: int = 100
    seed: int = 1

    ttl: float = math.inf
    entries: float = math.inf
    absent_ranks: range = range(0)  # keys that do not exist, and so are never stored
    update_share: float = 0  # of the requests: a write with no read
    delete_share: float = 0
    rewrite_share: float = 0  # a read, and then a write whether or not it hit
    fill: tuple[str, ...] = ("set",)


class Operation(NamedTuple):
    time: float
    verb: str
    key: str
    ttl: float


class Run(NamedTuple):
    operations: list[Operation]
    hit_share: float

    def trace(self, form: str) -> bytes:
        write = {"csv": csv_line, "twitter": twitter_line, "monitor": monitor_line}[form]
        header = {"csv": "time,op,key,size,ttl\n", "twitter": "", "monitor": "OK\n"}[form]
        return (header + "".join(map(write, self.operations))).encode()


@functools.cache
def requests(keys: int, skew: float, count: int, seed: int) -> list[tuple[int, float]]:
    """Each is a key's rank, and a draw that decides what is done with it."""
    draw = random.Random(seed)
    weights = list(itertools.accumulate(rank**-skew for rank in range(1, keys + 1)))
    return [(rank, draw.random()) for rank in draw.choices(range(keys), cum_weights=weights, k=count)]


@functools.cache
def run(service: Service) -> Run:
    deadlines: OrderedDict[int, float] = OrderedDict()
    operations = []
    hits = reads = 0
    start = service.before * service.rate
    for turn, (rank, draw) in enumerate(requests(service.keys, service.skew, start + service.length * service.rate, service.seed)):
        now = turn * 1000 // service.rate
        is_hit = deadlines.get(rank, 0) > now
        if rank in service.absent_ranks:
            verbs: tuple[str, ...] = ("get",)
        elif draw < service.update_share:
            verbs = ("set",)
        elif draw < service.update_share + service.delete_share:
            verbs = ("delete",)
        elif is_hit:
            verbs = ("get", "set") if 1 - draw <= service.rewrite_share else ("get",)
        else:
            verbs = ("get", *service.fill)
        if verbs == ("delete",):
            deadlines.pop(rank, None)
        elif verbs != ("get",):
            deadlines[rank] = now + 1000 * service.ttl
        if rank in deadlines:
            deadlines.move_to_end(rank)
        if len(deadlines) > service.entries:
            deadlines.popitem(last=False)
        if turn >= start:
            reads += verbs[0] == "get"
            hits += verbs[0] == "get" and is_hit
            operations += [Operation(1_700_000_000 + now / 1000, verb, f"k{rank:07}", service.ttl) for verb in verbs]
    return Run(operations, hits / reads)


def cells(operation: Operation) -> tuple[str, int, int]:
    """Its verb, size and TTL. "put" is a write that leaves the TTL to an "expire" after it."""
    has_ttl = operation.verb in ("set", "expire") and operation.ttl < math.inf
    verb = {"put": "set", "expire": "touch"}.get(operation.verb, operation.verb)
    return verb, VALUE_BYTES * (verb == "set"), int(operation.ttl) if has_ttl else 0


def csv_line(operation: Operation) -> str:
    verb, size, ttl = cells(operation)
    return f"{operation.time:.3f},{verb},{operation.key},{size or ''},{ttl or ''}\n"


def twitter_line(operation: Operation) -> str:
    verb, size, ttl = cells(operation)
    return f"{int(operation.time)},{operation.key},{len(operation.key)},{size},7,{verb},{ttl}\n"


def monitor_line(operation: Operation) -> str:
    verb, size, ttl = cells(operation)
    words = {
        "get": ["GET", operation.key],
        "set": ["SET", operation.key, "v" * size, *(["EX", str(ttl)] if ttl else [])],
        "touch": ["EXPIRE", operation.key, str(ttl)],
        "delete": ["DEL", operation.key],
    }[verb]
    return f"{operation.time:.6f} [0 127.0.0.1:50000] " + " ".join(f'"{word}"' for word in words) + "\n"
