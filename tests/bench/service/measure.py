"""Times the service simulator beside its peers. Usage: measure.py PROGRAMS_FOLDER KAPASITE."""

import math
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Generator
from functools import partial
from pathlib import Path

import simpy
from compare import Run, compare, require_near

REQUESTS = 2_000_000
SIMPY_REQUESTS = 25_000
EXAMPLES = Path(__file__).resolve().parents[3] / "examples/services"
CHANGES = """changes:
  - {at: 60s, flush: items}
  - {at: 120s, until: 130s, outage: db}
  - {at: 200s, until: 260s, slow: db, by: 3}
  - {at: 300s, set: users.rate=116/s}
"""
DAY = """pools:
  api: {workers: 8, startup: 60s, cost: 35/month, autoscale: {min: 4, max: 200, target: 70%%}}
operations:
  page: {pool: api, steps: [work: 4ms, wait: "lognormal:mean=60ms,sigma=0.5"]}
traffic:
  users: {rate: {%s}, call: page}
""" % ", ".join(f"{15 * i}m: {2000 - 1200 * math.cos(math.tau * i / 96):.0f}/s" for i in range(97))
Process = Generator[simpy.Event, None, None]


def figures_from(name: str, *arguments: object, library_folder: str = "") -> list[float]:
    command = [str(Path(sys.argv[1], name)), *map(str, arguments)]
    printed = subprocess.check_output(command, text=True, env={**os.environ, "LD_LIBRARY_PATH": library_folder})
    return [float(word) for word in printed.split()]


def run_program(name: str, *arguments: object, library_folder: str = "") -> Run:
    return Run(*figures_from(name, *arguments, library_folder=library_folder))


def library(model: str, size: int, requests: int = REQUESTS) -> partial[Run]:
    return partial(run_program, "services", model, size, requests)


def three_tiers_in_simpy() -> Run:
    """The model of services.c. One process a request, which is SimPy's fastest way."""
    env, draw, rate = simpy.Environment(), random.Random(1).expovariate, 6
    web, app, database = (simpy.Resource(env, workers) for workers in (32, 20, 8))
    latencies: list[float] = []

    def request() -> Process:
        arrived = env.now
        with web.request() as web_worker:
            yield web_worker
            yield env.timeout(draw(1))
            with app.request() as app_worker:
                yield app_worker
                yield env.timeout(draw(1))
                for _ in range(2):
                    with database.request() as connection:
                        yield connection
                        yield env.timeout(draw(2))
        latencies.append(env.now - arrived)

    def arrivals() -> Process:
        while True:
            yield env.timeout(draw(rate))
            env.process(request())

    started = time.process_time()
    env.process(arrivals())
    env.run(until=SIMPY_REQUESTS / rate)
    return Run(time.process_time() - started, len(latencies), statistics.fmean(latencies))


def time_command(model: Path, question: str, *options: str, repeats: int = 3) -> None:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    command = [sys.argv[2], "service", question, str(model), *options]
    rounds = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_seconds()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rounds.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    wall, cpu = (statistics.median(column) for column in zip(*rounds))
    print(f"service {question} on {model.name}: {wall:.2f} s, and {cpu:.2f} s of CPU", flush=True)


def compare_with_earlier(prefix: Path) -> None:
    """Models that use nothing new must not have slowed down."""
    folder = str(next(prefix.rglob("libkapasite.so.1")).parent)
    for model, size in (("one-pool", 1), ("one-pool", 8), ("one-pool", 1024), ("three-tiers", 1), ("replicas", 10)):
        earlier = partial(library(model, size), library_folder=folder)
        compare(f"the earlier release, {model} {size}", library(model, size), earlier)


def time_days() -> None:
    for model, days in (("workers", 0.5), ("workers", 1), ("cpu", 1)):
        seconds, requests, _, kib = figures_from("day", model, days)
        print(f"{days} day autoscaled by {model}: {requests / 1e6:.0f}M requests, {seconds:.1f} s of CPU, {kib:.0f} KiB")


def main() -> None:
    print(f"{'M requests/s':44} {'ours':>7} {'other':>7} {'ratio':>8}")
    for workers in (1, 8, 64, 1024, 65536):
        loop = partial(run_program, "contenders", "loop", workers, REQUESTS)
        ours, theirs = compare(f"C loop, one pool of {workers}", library("one-pool", workers), loop)
        require_near(ours.completed, theirs.completed, 0.005)
        require_near(ours.latency, theirs.latency, 0.08)
    ours, theirs = compare("SimPy, three tiers", library("three-tiers", 1), three_tiers_in_simpy)
    require_near(ours.completed / REQUESTS, theirs.completed / SIMPY_REQUESTS, 0.02)
    require_near(ours.latency, theirs.latency, 0.1)
    compare("1,000 pools, over 10", library("pools", 1000), library("pools", 10))
    compare("10,000 replicas, over 10", library("replicas", 10000), library("replicas", 10))
    if "EARLIER_PREFIX" in os.environ:
        compare_with_earlier(Path(os.environ["EARLIER_PREFIX"]))
    time_days()
    shop = Path(shutil.copytree(EXAMPLES, Path(sys.argv[1], "models"), dirs_exist_ok=True), "shop.yaml")
    shop.write_text(shop.read_text() + CHANGES)
    time_command(shop, "run")
    time_command(shop, "size", "--size", "web,db", "--target", "item.p99<300ms")
    day = shop.with_name("day.yaml")
    day.write_text(DAY)
    time_command(day, "run")
    time_command(day, "size", "--size", "api.autoscale.target", "--target", "p99<250ms", repeats=1)


if __name__ == "__main__":
    main()
