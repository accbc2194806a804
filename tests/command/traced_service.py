"""A plain simulation of services with queues, connections and caches, which traces itself.

A step is a function of a visit that returns a generator. That yields a time to sleep for, a pool to
wait for, or a list of generators to run at once. Times are in seconds.
"""

import heapq
import itertools
import math
import random
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Optional

from traces import EPOCH_US, Span

Process = Iterator[Any]


@dataclass
class Pool:
    free: float
    waiting: deque[Callable[[], None]] = field(default_factory=deque)


@dataclass
class Visit:
    world: "World"
    span: Span
    replica: int
    size: float  # of the whole request; every time in it is scaled by this


Step = Callable[[Visit], Process]


class World:
    """Each service in `coarse` cuts its spans' starts to the millisecond. `skews` are in microseconds."""

    def __init__(self, workers: dict[str, int], replicas: int = 1, seed: int = 1, coarse: tuple[str, ...] = (), skews: Optional[dict[str, int]] = None) -> None:
        self.workers, self.replicas, self.coarse, self.skews = workers, replicas, coarse, skews or {}
        self.draws = random.Random(seed)
        self.now = 0.0
        self.events: list[tuple[float, int, Callable[[], None]]] = []
        self.numbers = itertools.count(1)
        self.pools: dict[tuple[str, int], Pool] = {}
        self.held: dict[str, float] = {}
        self.expiries: dict[str, float] = {}
        self.spans: list[Span] = []

    def later(self, delay: float, action: Callable[[], None]) -> None:
        heapq.heappush(self.events, (self.now + delay, next(self.numbers), action))

    def start(self, process: Process, then: Callable[[], None] = lambda: None) -> None:
        def resume() -> None:
            self.start(process, then)

        wanted = next(process, None)
        if wanted is None:
            then()
        elif isinstance(wanted, Pool):
            wanted.waiting.append(resume)
        elif isinstance(wanted, list):
            left = iter(range(len(wanted) - 1, -1, -1))
            for branch in wanted:
                self.start(branch, lambda: None if next(left) else resume())
        else:
            self.later(wanted, resume)

    def holding(self, name: str, replica: int, process: Process) -> Process:
        pool = self.pools.setdefault((name, replica), Pool(self.workers.get(name, math.inf)))
        if pool.free > 0:
            pool.free -= 1
        else:
            yield pool
        began = self.now
        yield from process
        self.held[name] = self.held.get(name, 0) + self.now - began
        if pool.waiting:
            self.later(0, pool.waiting.popleft())
        else:
            pool.free += 1

    def open(self, parent: Optional[Span], kind: str, service: str, name: str, tags: Optional[dict[str, str]] = None) -> Span:
        number = next(self.numbers)
        span = Span(parent.trace if parent else number, number, parent.id if parent else 0, kind, service, name, round(self.now * 1e6), tags=tags or {})
        span.resource = parent.resource if parent and parent.service == service else ()
        return span

    def close(self, span: Span) -> None:
        start = EPOCH_US + span.start + self.skews.get(span.service, 0)
        start -= start % 1000 if span.service in self.coarse else 0
        self.spans.append(replace(span, start=start, duration=round(self.now * 1e6) - span.start))

    def request(self, route: str, step: Step, replica: int) -> Process:
        span = self.open(None, "server", "api", f"GET {route}")
        span.resource = (("service.instance.id", f"api-{replica}"),)
        yield from self.holding("api", replica, step(Visit(self, span, replica, self.draws.lognormvariate(-0.045, 0.3))))
        self.close(span)

    def run(self, routes: dict[str, tuple[float, Step]], rate: float, requests: int) -> list[Span]:
        """`routes` have a weight and a step. They are served by the replicas of "api", in turn."""
        arrival = 0.0
        for number, route in enumerate(self.draws.choices(list(routes), [weight for weight, _ in routes.values()], k=requests)):
            arrival += self.draws.expovariate(rate)
            self.advance(arrival)
            self.start(self.request(route, routes[route][1], number % self.replicas))
        self.advance(math.inf)
        return self.spans

    def advance(self, until: float) -> None:
        while self.events and self.events[0][0] <= until:
            self.now, _, action = heapq.heappop(self.events)
            action()
        self.now = until


def work(mean: float, spread: float = 0.4) -> Step:
    def run(visit: Visit) -> Process:
        yield mean * visit.size * visit.world.draws.lognormvariate(-spread * spread / 2, spread)

    return run


def in_a_row(*steps: Step) -> Step:
    def run(visit: Visit) -> Process:
        for step in steps:
            yield from step(visit)

    return run


def at_once(*steps: Step) -> Step:
    def run(visit: Visit) -> Process:
        yield [step(visit) for step in steps]

    return run


def detached(step: Step) -> Step:
    def run(visit: Visit) -> Process:
        visit.world.start(step(visit))
        return iter(())

    return run


def job(service: str, step: Step) -> Step:
    """Publishes a message, which `service` consumes a little later."""

    def consume(visit: Visit) -> Process:
        yield 0.005
        span = visit.world.open(visit.span, "consumer", service, "process")
        yield from step(replace(visit, span=span))
        visit.world.close(span)

    return lambda visit: spanned(visit, "producer", "publish", {"server.address": "broker"}, in_a_row(work(0.001), detached(consume)))


def sometimes(chance: float, step: Step) -> Step:
    return lambda visit: step(visit) if visit.world.draws.random() < chance else iter(())


def fan_out(step: Step, most: int, cap: int) -> Step:
    """A large request makes more calls, and at most `cap` at a time."""

    def lane(visit: Visit, turns: Iterator[int]) -> Process:
        for _ in turns:
            yield from step(visit)

    def run(visit: Visit) -> Process:
        turns = iter(range(min(most, math.ceil(visit.size * most / 1.5))))
        yield [lane(visit, turns) for _ in range(cap)]

    return run


def spanned(visit: Visit, kind: str, name: str, tags: dict[str, str], inside: Step) -> Process:
    span = visit.world.open(visit.span, kind, visit.span.service, name, tags)
    yield from inside(replace(visit, span=span))
    visit.world.close(span)


def query(peer: str, statement: str, time: Step, is_queued: bool = True) -> Step:
    """A call to something that leaves no spans."""

    def inside(visit: Visit) -> Process:
        return visit.world.holding(peer, 0, time(visit)) if is_queued else time(visit)

    tags = {"server.address": peer, "db.system": "redis" if peer == "redis" else "postgresql", "db.statement": statement}
    return lambda visit: spanned(visit, "client", statement.split()[0], tags, inside)


def rpc(service: str, name: str, step: Step) -> Step:
    """The server's span begins once a worker has the call."""

    def serve(visit: Visit) -> Process:
        span = visit.world.open(visit.span, "server", service, name)
        yield from step(replace(visit, span=span))
        visit.world.close(span)

    def inside(visit: Visit) -> Process:
        yield 0.0002
        yield from visit.world.holding(service, 0, serve(visit))
        yield 0.0002

    return lambda visit: spanned(visit, "client", name, {"server.address": service}, inside)


def transaction(peer: str, *steps: Step, is_per_replica: bool = False) -> Step:
    """Its queries must not be queued. Only a pool in each replica has a span for its wait."""
    whole = in_a_row(query(peer, "BEGIN", work(0.0005), False), *steps, query(peer, "COMMIT", work(0.002), False))
    return pooled(peer, whole) if is_per_replica else lambda visit: visit.world.holding(peer, 0, whole(visit))


def pooled(pool: str, step: Step) -> Step:
    def run(visit: Visit) -> Process:
        wait = visit.world.open(visit.span, "internal", visit.span.service, "generic-pool.acquire")

        def use() -> Process:
            visit.world.close(wait)
            yield from step(visit)

        return visit.world.holding(pool, visit.replica, use())

    return run


def cached(keys: int, skew: float, ttl: float, miss: Step, hides_keys: bool = False, name: str = "item", awaits_write: bool = True) -> Step:
    weights = list(itertools.accumulate(rank**-skew for rank in range(1, keys + 1)))

    def run(visit: Visit) -> Process:
        world = visit.world
        key = f"{name}:{world.draws.choices(range(keys), cum_weights=weights)[0]}"
        shown = "?" if hides_keys else key
        is_hit = world.expiries.get(key, 0) > world.now
        yield from query("redis", f"GET {shown}", work(0.0004))(visit)
        if not is_hit:
            write = query("redis", f"SET {shown} ?", work(0.0004 if awaits_write else 0.004))
            yield from in_a_row(miss, write if awaits_write else detached(write))(visit)
            world.expiries[key] = world.now + ttl

    return run
