"""Runs the stores in alternating rounds, and prints our time over each peer's.

Usage: compare.py MEASURE_PROGRAM
"""

import statistics
import subprocess
import sys
from collections.abc import Iterator

Figures = dict[str, list[float]]

OURS = "kapasite"
MILLION = 1_000_000
ROWS = {  # name: (label, target over Boost's time)
    "insert": ("insert", 0.6),
    "hit": ("hit", 1.1),
    "hit16": ("hit, 16 a call", 0.5),
    "miss": ("miss", 2.0),
    "overwrite": ("overwrite", 0.95),
    "reclaim": ("reclaim", 0.2),
    "churn": ("churn", 0.7),
    "worst": ("worst insert", 0.01),
}


def take_turns(stores: list[str], job: str, entries: int) -> Iterator[tuple[str, str]]:
    """Yields each store's next line in turn. A shared machine's speed drifts within seconds, so
    the two sides of a ratio are timed back to back."""
    pipe = subprocess.PIPE
    running = {
        store: subprocess.Popen([sys.argv[1], store, job, str(entries)], stdin=pipe, stdout=pipe)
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


def print_ratios(title: str, ours: Figures, peer: Figures, with_targets: bool = False) -> None:
    print(f"\n{title}\n{'':16}{'ours, ns':>11}{'peer, ns':>13}{'ratio':>9}  (range)")
    for name, (label, target) in ROWS.items():
        if name not in ours or name not in peer:
            continue
        ratios = [mine / theirs for mine, theirs in zip(ours[name], peer[name])]
        ratio = statistics.median(ratios)
        verdict = f"target {target}: {'met' if ratio <= target else 'MISSED'}"
        print(
            f"{label:16}{statistics.median(ours[name]):11.1f}{statistics.median(peer[name]):13.1f}"
            f"{ratio:9.3f}  ({min(ratios):.3f}-{max(ratios):.3f})  {verdict if with_targets else ''}",
            flush=True,
        )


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
    run = measure([OURS, "boost"], ["operations", "churn", "worst"], MILLION, 9)
    print_ratios("1M entries, against Boost (9 rounds)", run[OURS], run["boost"], True)
    run = measure([OURS, "glib", "uthash"], ["operations", "churn"], MILLION, 3)
    for peer in ("glib", "uthash"):
        print_ratios(f"1M entries, against {peer} (3 rounds)", run[OURS], run[peer])
    run = measure([OURS, "boost", "monotonic"], ["operations"], 1000, 9)
    print_ratios("1,000 entries, against Boost (9 rounds)", run[OURS], run["boost"])
    print_ratios("1,000 entries, the default clock against the manual", run["monotonic"], run[OURS])
    run = measure([OURS, "monotonic"], ["operations"], MILLION, 3)
    print_ratios("1M entries, the default clock against the manual", run["monotonic"], run[OURS])
    print_memory([OURS, "boost", "glib", "uthash"])
    print_growth()


if __name__ == "__main__":
    main()
