"""Fits at light load, and checks other sizes and loads: trial.py PATH_TO_KAPASITE SECONDS"""

import asyncio
import json
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from load import Outcome, Patience, offer
from servers import Stack, database, make_folder, stack


class Run(NamedTuple):
    name: str
    workers: int
    connections: int
    rate: float
    tolerance: float = 0.1
    has_outage: bool = False

    def settings(self) -> list[str]:
        return ["--set", f"shop.workers={self.workers}", "--set", f"db.workers={self.connections}"]

    def __str__(self) -> str:
        return f"{self.name}: {self.workers} workers, {self.connections} connections, {self.rate:g}/s"


# With connections to spare, a light run can be quick enough to give some thousands of spans.
LIGHT = Run("light", 16, 16, 60)
STEADY = [
    Run("twice the load", 24, 12, 120),
    Run("few connections", 16, 4, 65),
    Run("few workers", 6, 6, 60, tolerance=0.2),
]
# The same outage passes at the lower rate, and at the higher one leaves a storm that never ends.
OUTAGES = [
    Run("outage with retries", 12, 8, 30, tolerance=0.2, has_outage=True),
    Run("outage with a storm of retries", 12, 8, 60, tolerance=0.2, has_outage=True),
]
OUTAGE_FROM, OUTAGE_UNTIL = 5, 9
PATIENCE = Patience(timeout=1, retries=2)
MOST_LATENESS = 0.002


class Trial:
    def __init__(self, command: str, folder: Path, database_port: int, seconds: float) -> None:
        self.command, self.folder, self.database_port, self.seconds = command, folder, database_port, seconds
        self.misses = self.disturbed = 0

    def ask(self, *words: str) -> Any:
        line = [self.command, "service", *words, "--format", "json"]
        return json.loads(subprocess.run(line, cwd=self.folder, check=True, stdout=subprocess.PIPE).stdout)

    async def drive(self, servers: Stack, run: Run) -> list[Outcome]:
        if run.has_outage:
            loop = asyncio.get_running_loop()
            loop.call_later(OUTAGE_FROM, servers.pgbouncer.send_signal, signal.SIGSTOP)
            loop.call_later(OUTAGE_UNTIL, servers.pgbouncer.send_signal, signal.SIGCONT)
        seconds = self.seconds * (2 if run == LIGHT else 1)
        return await offer(servers.port, run.rate, seconds, PATIENCE if run.has_outage else Patience(), run.name)

    def record(self, run: Run) -> list[Outcome]:
        print(run, flush=True)
        with stack(self.folder / run.name, self.database_port, run.workers, run.connections) as servers:
            outcomes = asyncio.run(self.drive(servers, run))
        if (lateness := statistics.mean(each.lateness for each in outcomes)) > MOST_LATENESS:
            self.disturbed += 1
            print(f"  the machine was busy: requests left {1000 * lateness:.1f} ms late on average", flush=True)
        return outcomes

    def show(self, label: str, measured: float, predicted: float, tolerance: float) -> None:
        error = predicted / measured - 1
        self.misses += abs(error) > tolerance
        verdict = f"{'within' if abs(error) <= tolerance else 'MISSED'} {tolerance:.0%}"
        print(f"  {label:<24}real {measured:8.1f}   predicted {predicted:8.1f}   {error:+7.1%}  {verdict}", flush=True)

    def fit(self) -> None:
        self.record(LIGHT)
        fitted = self.ask("fit", "light/spans.jsonl", "--output", "shop.yaml")
        print(f"  fitted to {fitted['spans']:,} spans of {fitted['requests']:,} requests", flush=True)

    def check(self, run: Run) -> None:
        self.record(run)
        checked = self.ask("check", "shop.yaml", f"{run.name}/access.log", *run.settings())
        for key in ("mean", "p50", "p99"):
            self.show(f"{key}, ms", checked["measured_ms"][key], checked["predicted_ms"][key], run.tolerance)

    def check_outage(self, run: Run) -> None:
        """The model gets the clients' first attempts, and must make the retries itself."""
        outcomes = self.record(run)
        firsts = (json.dumps({"timestamp": each.start, "path": each.path}) for each in outcomes)
        (self.folder / "firsts.jsonl").write_text("\n".join(firsts) + "\n")
        service = (self.folder / "shop.yaml").read_text().partition("\ntraffic:")[0]
        clients = f"{{arrivals: file:firsts.jsonl, timeout: {PATIENCE.timeout}s, retries: {PATIENCE.retries}}}"
        outage = f"{{at: {OUTAGE_FROM}s, until: {OUTAGE_UNTIL}s, outage: db}}"
        (self.folder / "outage.yaml").write_text(f"{service}\ntraffic:\n  clients: {clients}\nchanges:\n  - {outage}\n")
        seconds = self.seconds + PATIENCE.timeout * (PATIENCE.retries + 1)
        predicted = self.ask("run", "outage.yaml", *run.settings(), "--duration", f"{seconds}s", "--warmup", "0s")

        latencies = [1000 * each.latency for each in outcomes if each.latency is not None]
        figures: list[tuple[str, float, float]] = [
            ("failed requests", len(outcomes) - len(latencies), predicted["failed_share"] * len(outcomes)),
            ("attempts", sum(each.attempts for each in outcomes), predicted["attempts_per_s"] * seconds),
        ]
        has_recovered = all(each.latency is not None for each in outcomes[-10:])
        recovers = predicted["recovery"] != "never"
        self.misses += has_recovered != recovers
        print(f"  {'recovers':<24}real {has_recovered!s:>8}   predicted {recovers!s:>8}", flush=True)
        if predicted["latency_ms"]["mean"] is not None:  # a model that never settles has none
            figures.append(("mean of successes, ms", statistics.mean(latencies), predicted["latency_ms"]["mean"]))
        for label, real, modelled in figures:
            self.show(label, real, modelled, run.tolerance)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    with tempfile.TemporaryDirectory() as scratch, database(make_folder(Path(scratch)) / "postgres") as port:
        trial = Trial(sys.argv[1], Path(scratch), port, float(sys.argv[2]))
        trial.fit()
        for run in STEADY:
            trial.check(run)
        for run in OUTAGES:
            trial.check_outage(run)
    if trial.misses:
        sys.exit(f"{trial.misses} of the figures missed their targets; the machine was busy in {trial.disturbed} of the runs")


if __name__ == "__main__":
    main()
