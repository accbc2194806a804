"""Runs the stores in alternating rounds, and prints our time over each peer's.

Usage: compare.py MEASURE_PROGRAM STATIC_MEASURE_PROGRAM
"""

import statistics
import subprocess
import sys
from collections.abc import Iterator

Figures = dict[str, list[float]]

OURS = "kapasite"
MILLION = 1_000_000
LABELS = {
    "insert": "insert",
    "hit": "hit",
    "hit16": "hit, 16 a call",
    "miss": "miss",
    "overwrite": "overwrite",
    "reclaim": "reclaim",
    "churn": "churn",
    "worst": "worst insert",
}
TARGETS = {  # over Boost's time, with a million entries
    "insert": 0.55,
    "hit": 1.0,
    "hit16": 0.5,
    "miss": 1.2,
    "overwrite": 0.85,
    "reclaim": 0.1,
    "churn": 0.55,
    "worst": 0.01,
}


def command_for(store: str, job: str, entries: int) -> list[str]:
    return [sys.argv[2 if store == "static" else 1], store, job, str(entries)]


def take_turns(stores: list[str], job: str, entries: int) -> Iterator[tuple[str, str]]:
    """Yields each store's next line in turn. A shared machine's speed drifts within seconds, so
    the two sides of a ratio are timed back to back."""
    pipe = subprocess.PIPE
    running = {
        store: subprocess.Popen(command_for(store, job, entries), stdin=pipe, stdout=pipe)
        for store in stores
    }
    while running:
        for store, process in list(running.items()):
            assert process.stdin and process.stdout
            process.stdin.write(b"\n")
            process.stdin.flush()
            if line := process.stdout.readline():
                yield store, line.decode()
            elif running.pop(store).wait() != 0:
                sys.exit(f"{store} failed at '{job}'")


def measure(stores: list[str], jobs: list[str], entries: int, rounds: int) -> dict[str, Figures]:
    figures: dict[str, Figures] = {store: {} for store in stores}
    proofs: dict[str, str] = {}
    for number in range(rounds):
        for job in jobs:
            for store, line in take_turns(stores[:: -1 if number % 2 else 1], job, entries):
                name, figure, proof = line.split()
                if proofs.setdefault(name, proof) != proof:
                    sys.exit(f"{store} did different work for '{name}'")
                figures[store].setdefault(name, []).append(float(figure))
    return figures


def print_ratios(title: str, ours: Figures, peer: Figures, targets: dict[str, float]) -> None:
    print(f"\n{title}\n{'':16}{'ours, ns':>11}{'peer, ns':>13}{'ratio':>9}  (range)")
    for name, label in LABELS.items():
        if name not in ours or name not in peer:
            continue
        ratios = [mine / theirs for mine, theirs in zip(ours[name], peer[name])]
        ratio = statistics.median(ratios)
        verdict = ""
        if name in targets:
            verdict = f"target {targets[name]}: {'met' if ratio <= targets[name] else 'MISSED'}"
        print(
            f"{label:16}{statistics.median(ours[name]):11.1f}{statistics.median(peer[name]):13.1f}"
            f"{ratio:9.3f}  ({min(ratios):.3f}-{max(ratios):.3f})  {verdict}",
            flush=True,
        )


def print_against_boost(entries: int, jobs: list[str], targets: dict[str, float]) -> None:
    run = measure([OURS, "boost", "static"], jobs, entries, 9)
    for store, linking in ((OURS, "shared"), ("static", "static, with link-time optimisation")):
        title = f"{entries:,} entries, {linking}, against Boost (9 rounds)"
        print_ratios(title, run[store], run["boost"], targets if store == OURS else {})


def print_default_clock(entries: int, target: float) -> None:
    run = measure([OURS, "default-clock"], ["operations"], entries, 5)
    title = f"{entries:,} entries, the default clock against the manual (5 rounds)"
    print_ratios(title, run["default-clock"], run[OURS], {"hit": target})


def print_memory(stores: list[str]) -> None:
    sizes = range(600_000, 1_400_001, 100_000)
    print("\nResident bytes an entry, from 600k to 1.4M entries (target: 75)")
    runs = [measure(stores, ["memory"], entries, 1) for entries in sizes]
    for store in stores:
        each = [run[store]["bytes"][0] for run in runs]
        print(f"{store:16}{min(each):6.1f} to {max(each):.1f}")
    survivor = measure([OURS], ["survivors"], MILLION, 1)[OURS]["survivor"][0]
    print(f"Bytes held for each survivor, 90% expired and swept (target: 120): {survivor:.1f}")


def print_growth() -> None:
    names = ["insert", "hit", "hit16", "miss", "overwrite", "reclaim", "bytes"]
    print(f"\nGrowth: ns, and bytes an entry\n{'':20}" + "".join(f"{name:>10}" for name in names))
    for entries in (MILLION // 10, MILLION, 10 * MILLION):
        for store, figures in measure([OURS, "boost"], ["operations"], entries, 3).items():
            medians = "".join(f"{statistics.median(figures[name]):10.1f}" for name in names)
            print(f"{entries:10} {store:9}{medians}", flush=True)


def main() -> None:
    print_against_boost(MILLION, ["operations", "churn", "worst"], TARGETS)
    print_against_boost(1000, ["operations"], {"hit": 1.0})
    run = measure([OURS, "glib", "uthash"], ["operations", "churn"], MILLION, 3)
    for peer in ("glib", "uthash"):
        print_ratios(f"{MILLION:,} entries, against {peer} (3 rounds)", run[OURS], run[peer], {})
    print_default_clock(1000, 1.3)
    print_default_clock(MILLION, 1.1)
    print_memory([OURS, "boost", "glib", "uthash"])
    print_growth()


if __name__ == "__main__":
    main()
