"""Times the simulator beside its peers, in alternating rounds. Usage: compare.py CONTENDERS."""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Generator
from functools import partial
from typing import NamedTuple

import simpy

ROUNDS = 7
REQUESTS = 2_000_000
LOAD = 0.9
KINDS = {"call": "as call", "work": "as work", "busy": "slots and retries"}


class Run(NamedTuple):
    seconds: float
    completed: float
    latency: float

    @property
    def speed(self) -> float:
        return self.completed / self.seconds


def run_c(*arguments: object) -> Run:
    command = [sys.argv[1], *map(str, arguments)]
    return Run(*map(float, subprocess.check_output(command, text=True).split()))


def run_simpy(workers: int, requests: int) -> Run:
    env, draw = simpy.Environment(), random.Random(1).expovariate
    pool = simpy.Resource(env, workers)
    latencies: list[float] = []

    def request() -> Generator[simpy.Event, None, None]:
        arrived = env.now
        with pool.request() as worker:
            yield worker
            yield env.timeout(draw(1))
        latencies.append(env.now - arrived)

    def arrivals() -> Generator[simpy.Event, None, None]:
        while True:
            yield env.timeout(draw(LOAD * workers))
            env.process(request())

    started = time.process_time()
    env.process(arrivals())
    env.run(until=requests / (LOAD * workers))
    return Run(time.process_time() - started, len(latencies), statistics.fmean(latencies))


def require_near(ours: float, theirs: float, share: float) -> None:
    if abs(ours / theirs - 1) > share:
        sys.exit(f"the two sides did different work: {ours} against {theirs}")


def compare(label: str, ours: Callable[[], Run], theirs: Callable[[], Run]) -> tuple[Run, Run]:
    rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
    ratios = [a.speed / b.speed for a, b in rounds]
    a, b = (statistics.median(run.speed for run in side) / 1e6 for side in zip(*rounds))
    spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"{label:44} {a:7.2f} {b:7.2f} {statistics.median(ratios):8.2f} {spread}", flush=True)
    return rounds[0]


def main() -> None:
    print(f"{'M/M/c at 90%, M requests/s':44} {'ours':>7} {'other':>7} {'ratio':>8}")
    library = partial(run_c, "call")
    for kind, label in KINDS.items():
        for workers in (1, 8, 64, 1024, 65536):
            sides = (partial(run_c, side, workers, REQUESTS) for side in (kind, "loop"))
            ours, theirs = compare(f"C loop, {workers} workers, {label}", *sides)
            require_near(ours.completed, theirs.completed, 0.005)
            require_near(ours.latency, theirs.latency, 0.08)
    eight = partial(library, 8, REQUESTS)
    ours, theirs = compare("SimPy, 8 workers", eight, partial(run_simpy, 8, REQUESTS // 25))
    require_near(ours.completed / 25, theirs.completed, 0.02)
    require_near(ours.latency, theirs.latency, 0.25)
    compare("ten times the turns, over one", partial(library, 8, 10 * REQUESTS), eight)
    compare("10,240 workers, over 1,024", *(partial(library, n, REQUESTS) for n in (10240, 1024)))
    for label, workers, call, nonblocking in (
        ("default", 8, 20, 0),
        ("non-blocking", 8, 20, 1),
        ("4096 workers, call 2000", 4096, 2000, 0),
    ):
        runs = [run_c("reference", workers, 20000, call, nonblocking) for _ in range(ROUNDS)]
        seconds = statistics.median(run.seconds for run in runs)
        print(f"reference model, {label}: {seconds * 1e3:.3f} ms a run")


if __name__ == "__main__":
    main()
