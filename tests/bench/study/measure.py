"""Times the studies beside an earlier release's. Usage: measure.py WORKDIR KAPASITE EARLIER_KAPASITE."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

WORK, COMMAND, EARLIER = map(Path, sys.argv[1:])


def every_service(count: int) -> str:
    return ",".join(f"s{index}" for index in range(count))


SLOW = {
    "size day": "service size day.yaml --size web --target p99<100ms",
    "run day-large": "service run day-large.yaml",
    "size large-cache": "service size large-cache.yaml --size db --target p99<50ms",
    "size services-100": f"service size services-100.yaml --size {every_service(100)} --target p99<600ms",
    "size long-calls": "service size long-calls.yaml --size llm --target llm.wait-p99<500ms",
    "run large-cache": "service run large-cache.yaml",
}
QUICK = {
    "pool run, 75% load": "pool run --workers 8 --rate 300/s --call exp:20ms",
    "pool run, 98% load": "pool run --workers 8 --rate 392/s --call exp:20ms",
    "pool run, outage": "pool run --workers 8 --rate 300/s --call exp:20ms --outage 20s..25s",
    "pool diagnose": "pool diagnose --workers 8 --rate 500/s --work 1ms --call 20ms",
    "pool diagnose, clients": "pool diagnose --workers 100 --clients 10000 --think 1s --call exp:20ms",
    "pool size": "pool size --rate 300/s --call lognormal:mean=20ms,sigma=1 --target p99<250ms",
    "pool capacity": "pool capacity --workers 8 --call lognormal:mean=20ms,sigma=1 --target p99<250ms",
    "run shop": "service run shop.yaml",
    "diagnose shop": "service diagnose shop.yaml",
    "size shop": "service size shop.yaml --size web,db --target p99<1s",
    "capacity shop": "service capacity shop.yaml --target item.p99<300ms",
    "run retry-storm": "service run retry-storm.yaml",
    "run lunch": "service run lunch.yaml",
}


def cost_of(command: Path, line: str) -> tuple[float, float]:
    """CPU seconds and megabytes. GNU time measures, since a child of this process would start as large."""
    figures = WORK / "time.txt"
    subprocess.run(["/usr/bin/time", "-o", figures, "-f", "%U %S %M", command, *line.split()],
                   cwd=WORK, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    user, system, kilobytes = map(float, figures.read_text().split())
    return max(user + system, 0.01), kilobytes / 1024


def compare(title: str, questions: dict[str, str]) -> None:
    print(f"\n{title:24}    CPU s   earlier   ratio      MB   earlier")
    for name, line in questions.items():
        (time, memory), (earlier_time, earlier_memory) = cost_of(COMMAND, line), cost_of(EARLIER, line)
        print(f"{name:24} {time:8.2f} {earlier_time:9.2f} {time / earlier_time:7.3f} {memory:7.0f} {earlier_memory:9.0f}", flush=True)


def write_tree(pools: int) -> str:
    """Each service calls four others, or may."""
    draw = random.Random(1)
    operations = {
        f"op{index}": {
            "pool": f"s{index}",
            "steps": [{"wait": f"exp:{draw.choice([2, 5, 10, 20])}ms"}]
            + [{"call": f"op{callee}", "chance": draw.choice([0.2, 0.5, 1])} for callee in range(4 * index + 1, min(4 * index + 5, pools))],
        }
        for index in range(pools)
    }
    model = {"pools": {f"s{index}": {"workers": "unlimited"} for index in range(pools)}, "operations": operations,
             "traffic": {"users": {"rate": "500/s", "call": "op0"}}}
    (WORK / f"tree-{pools}.json").write_text(json.dumps(model))
    return f"tree-{pools}.json"


def grow_pools() -> None:
    print("\nSizing every pool of a tree, for 1.3 times its p99 with no waiting")
    for pools in (10, 100, 1000):
        model = write_tree(pools)
        alone = json.loads(subprocess.check_output([COMMAND, "service", "run", model, "--format", "json"], cwd=WORK, stderr=subprocess.DEVNULL))
        limit = 1.3 * alone["latency_ms"]["p99"]
        time, memory = cost_of(COMMAND, f"service size {model} --size {every_service(pools)} --target p99<{limit:.0f}ms")
        print(f"{pools:5} pools {time:8.2f} CPU s {memory:7.0f} MB", flush=True)


if __name__ == "__main__":
    root = Path(__file__).resolve().parents[3]
    for folder in ("examples/services", "tests/command/studies"):
        shutil.copytree(root / folder, WORK, dirs_exist_ok=True)
    compare("Quick questions", QUICK)
    grow_pools()
    compare("Slow questions", SLOW)
