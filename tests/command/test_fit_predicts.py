"""Services are traced under a light load, fitted, and predicted under a heavy one.

KAPASITE_FIT_SEEDS says how many random ones, and KAPASITE_FIT_SCALE lengthens their runs. At a scale
of 1, about one p99 in forty is over 10% off by chance. tests/long/fit_predicts raises both.
"""

import lzma
import math
import os
import random
from pathlib import Path

from test_fit import Served, nginx
from test_traces import TraceTest
from traced_service import Step, World, at_once, cached, detached, fan_out, in_a_row, job, pooled, query, rpc, sometimes, transaction, work
from traces import EPOCH_US, Span, otlp_lines

SCALE = int(os.environ.get("KAPASITE_FIT_SCALE", "1"))
SERVICES = ("stock", "price", "user")


def random_call(draws: random.Random, callees: tuple[str, ...]) -> Step:
    name = "".join(draws.choices("ghjkmn", k=6))
    if not callees or draws.random() < 0.4:
        return query("db", f"SELECT * FROM {name}", work(draws.uniform(0.003, 0.04)))
    at = draws.randrange(len(callees))
    return rpc(callees[at], name, random_steps(draws, callees[at + 1 :], draws.randrange(2)))


def random_steps(draws: random.Random, callees: tuple[str, ...], count: int) -> Step:
    def call() -> Step:
        return random_call(draws, callees)

    def own() -> Step:
        return work(draws.uniform(0.002, 0.02))

    shapes = [
        call,
        lambda: at_once(call(), call()),
        lambda: at_once(in_a_row(call(), call()), call()),
        lambda: sometimes(draws.uniform(0.1, 0.6), in_a_row(call(), own())),
        lambda: fan_out(query("db", "SELECT * FROM parts", own()), draws.randrange(3, 7), draws.randrange(1, 4)),
    ]
    return in_a_row(own(), *(draws.choice(shapes)() for _ in range(count)))


def random_routes(draws: random.Random) -> dict[str, tuple[float, Step]]:
    def steps() -> Step:
        return random_steps(draws, SERVICES, draws.randrange(1, 3))

    update = query("ledger", "UPDATE accounts", work(0.01), is_queued=False)
    special = [
        cached(draws.randrange(200, 2000), draws.uniform(0.6, 1.1), draws.uniform(10, 30), steps()),
        pooled("ledger", query("ledger", "SELECT * FROM accounts", work(0.08), is_queued=False)),
        transaction("ledger", update, work(0.05), update, is_per_replica=True),
    ]
    return {f"/{name}": (draws.uniform(1, 3), in_a_row(step, work(0.005))) for name, step in zip("abc", [steps(), steps(), draws.choice(special)])}


class Predictions(TraceTest):
    def predict(self, seed: int) -> None:
        draws = random.Random(seed)
        routes, replicas = random_routes(draws), draws.randrange(1, 4)
        trial = World({}, replicas)
        trial.run(routes, 50, 1000)
        busy = {name: held / 20 for name, held in trial.held.items() if name != "redis"}
        growth = 12 / busy["api"]
        rate = 50 * growth
        copies = {"api": replicas, "ledger": replicas}
        workers = {name: max(2, math.ceil(each * growth / copies.get(name, 1) / (0.6 if name == "api" else 0.65))) for name, each in busy.items()}

        names = ("api", *SERVICES)
        coarse = tuple(name for name in names if draws.random() < 0.6)
        light = World(workers, replicas, seed, coarse, {name: draws.randrange(-200_000, 200_000) for name in names})
        fitted = self.fit(otlp_lines(light.run(routes, rate / 3, 4000 * SCALE), batch=500))
        self.assertTrue(fitted["self_check"]["passed"])

        self.assert_predicts(World(workers, replicas, seed + 1000).run(routes, rate, 14_000 * SCALE), workers, 2000)

    def assert_predicts(self, spans: list[Span], workers: dict[str, int], warming: int) -> None:
        """Leaves out the first `warming` requests, until any cache is warm."""
        heavy = sorted((span for span in spans if not span.parent), key=lambda span: span.start)[warming:]
        times = [((span.start - EPOCH_US) / 1e6, span.name[4:], span.duration / 1e6) for span in heavy]
        self.write("heavy.log", nginx([Served(start, route, took, start + took) for start, route, took in times]))
        sizes = " ".join(f"--set {name}.workers={count}" for name, count in workers.items())
        errors = self.answer(f"service check m.yaml heavy.log {sizes}")["error"]
        for figure in ("mean", "p50", "p99"):
            self.assertAlmostEqual(errors[figure], 0, delta=0.1, msg=figure)

    def test_three_times_the_load(self) -> None:
        for seed in range(int(os.environ.get("KAPASITE_FIT_SEEDS", "3"))):
            with self.subTest(seed=seed):
                self.predict(seed)

    def test_what_grows_or_shrinks_with_the_load(self) -> None:
        """Jobs and caches, traced by a coarse clock, and predicted at five times the load."""

        def select(table: str, mean: float) -> Step:
            return query("db", f"SELECT * FROM {table}", work(mean))

        def item(miss: Step = select("items", 0.06), awaits_write: bool = True) -> Step:
            return cached(400, 0.8, 10, miss, awaits_write=awaits_write)

        user = cached(200, 0.5, 5, select("users", 0.03), name="user")
        services = {
            "a job for each request": (in_a_row(select("carts", 0.01), job("mailer", select("mails", 0.025))), 3),
            "a write that is not awaited": (in_a_row(work(0.02), item(awaits_write=False), detached(select("audit", 0.008))), 4),
            "caches in a row": (in_a_row(item(), user), 4),
            "caches at once": (at_once(item(), user, select("ads", 0.005)), 5),
            "one cache, thrice at once": (at_once(item(), item(), item()), 5),
            "a cache in another's miss": (item(in_a_row(user, select("items", 0.04))), 3),
        }
        for name, (step, connections) in services.items():
            with self.subTest(name):
                routes = {"/a": (1.0, in_a_row(work(0.02), step))}
                fitted = self.fit(otlp_lines(World({}, coarse=("api",)).run(routes, 12, 1500 * SCALE), batch=500))
                self.assertEqual((fitted["self_check"]["passed"], fitted["warnings"]), (True, []))
                self.assert_predicts(World({"db": connections}, seed=2).run(routes, 60, 5000 * SCALE), {"db": connections}, 1000)

    def test_a_real_stack(self) -> None:
        """Node services behind HAProxy, traced by OpenTelemetry's own SDK; see node-stack/README.md."""
        for path in Path(__file__).with_name("node-stack").glob("*.xz"):
            self.write(path.stem, lzma.decompress(path.read_bytes()))
        fitted = self.answer("service fit light-spans.jsonl --output m.yaml")
        self.assertEqual((fitted["pools"]["api"]["replicas"], fitted["pools"]["inventory"]["per"], fitted["warnings"]), (3, "api", []))
        self.assertAlmostEqual(fitted["caches"]["redis-cache"]["ttl_s"], 40, delta=0.5)
        for replicas in (2, 3):
            errors = self.answer(f"service check m.yaml {replicas}x2.log --set inventory.workers=2 --set api.replicas={replicas}")["error"]
            for figure in ("mean", "p50", "p99"):
                self.assertAlmostEqual(errors[figure], 0, delta=0.1, msg=figure)
