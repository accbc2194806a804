"""Seeded random services to size, each with a judge that owes nothing to the search.

A judge says whether some workers meet the target: True, False, or None if that is within its own error.
"""

import math
import random
from dataclasses import dataclass, field
from typing import Any, Callable, Optional

from queueing import share_slower_than, share_waiting_past

Json = dict[str, Any]
WINDOW, CALM = 300, 60


@dataclass
class Case:
    model: Json
    sized: list[str]
    cost: float  # about how many steps a simulated second takes
    longest: float  # the longest mean step, in seconds
    measure: str = "p99"
    limit: float = 0  # in seconds; 0 leaves it to be set from the time with no waiting
    can_fail: bool = False
    formula: Optional[Callable[[int], bool]] = None
    # With a schedule, the settings and the span for runs of its worst window.
    worst_window: list[str] = field(default_factory=list)


def spread(draw: random.Random, low: float, high: float) -> float:
    return float(f"{math.exp(draw.uniform(math.log(low), math.log(high))):.4g}")


def seconds(time: float) -> str:
    return f"{time * 1000:.6f}ms"


def any_time(draw: random.Random, mean: float) -> str:
    time = seconds(mean)
    return draw.choice([f"exp:{time}", f"exp:{time}", time, f"uniform:0ms..{seconds(2 * mean)}", f"lognormal:mean={time},sigma=1"])


def erlang_queue(draw: random.Random) -> Case:
    """Some hide from the library that a formula holds, and some stand beside far faster traffic."""
    load, mean = spread(draw, 0.3, 100_000), spread(draw, 0.001, 600)
    rate = float(f"{load / mean:.5g}")
    model: Json = {
        "pools": {"p0": {"workers": 1}},
        "operations": {"job": {"pool": "p0", "steps": [{"wait": f"exp:{seconds(mean)}"}]}},
        "traffic": {"jobs": {"rate": f"{rate:.9f}/s", "call": "job"}},
    }
    if draw.random() < 0.6:
        model["pools"]["p0"]["queue"] = 10_000_000
    if draw.random() < 0.3:
        model["operations"]["page"] = {"steps": [{"wait": "exp:2ms"}]}
        model["traffic"]["users"] = {"rate": "3000/s", "call": "page"}
    on_wait = draw.random() < 0.6
    limit = round(mean * (spread(draw, 0.02, 3) if on_wait else draw.uniform(4.8, 8)), 6)
    late = share_waiting_past if on_wait else share_slower_than
    return Case(model, ["p0"], rate, mean, "job.wait-p99" if on_wait else "job.p99", limit,
                formula=lambda workers: workers > rate * mean and late(limit, workers, rate, mean) <= 0.01)


def tree(draw: random.Random, pools: int, mean: float, load: float) -> Case:
    """Each operation has a pool of its own, and holds a worker through its calls."""
    model: Json = {"pools": {}, "operations": {}}
    visits, times = [1.0], []
    for index in range(pools):
        times.append(max(mean * spread(draw, 0.2, 2), 0.001))
        model["pools"][f"p{index}"] = {"workers": 1}
        model["operations"][f"o{index}"] = {"pool": f"p{index}", "steps": [{"wait": any_time(draw, times[-1])}]}
        if index:
            caller, chance = draw.randrange(max(index // 4, index // 2 - 2), index // 2 + 1) if index > 1 else 0, draw.choice([0.2, 0.5, 1])
            model["operations"][f"o{caller}"]["steps"].append({"call": f"o{index}", "chance": chance})
            visits.append(visits[caller] * chance)
    rate = load / sum(each * time for each, time in zip(visits, times))
    model["traffic"] = {"users": {"rate": f"{rate:.9f}/s", "call": "o0"}}
    return Case(model, list(model["pools"]), 2 * rate * sum(visits), max(times))


def one_pool(draw: random.Random) -> Case:
    case = tree(draw, 1, spread(draw, 0.001, 600), spread(draw, 0.5, 300))
    balance = draw.choice(["round-robin", "random", "least-busy"])
    case.model["pools"]["p0"] |= draw.choice([{}, {}, {"replicas": draw.randint(2, 6), "balance": balance}])
    return case


def few_pools(draw: random.Random) -> Case:
    case = tree(draw, draw.randint(2, 8), spread(draw, 0.002, 60), spread(draw, 2, 200))
    if draw.random() < 0.4:
        case.model["traffic"]["users"] |= {"timeout": seconds(40 * case.longest), "retries": 1}
        case.can_fail = True
    return case


def many_pools(draw: random.Random) -> Case:
    return tree(draw, round(spread(draw, 10, 100)), spread(draw, 0.002, 0.05), spread(draw, 10, 200))


def cached(draw: random.Random) -> Case:
    mean, rate, keys = spread(draw, 0.002, 0.05), spread(draw, 200, 5000), round(spread(draw, 1000, 100_000))
    cache: Json = {"keys": keys, "zipf": draw.choice([0.6, 0.9, 1.1]), "single-flight": draw.random() < 0.5}
    limits: list[Json] = [{"ttl": seconds(spread(draw, 0.1, 3) * keys / rate)}, {"max-entries": keys // draw.randint(3, 20)}]
    cache |= draw.choice(limits)
    model = {
        "pools": {"web": {"workers": 1}, "db": {"workers": 1}},
        "caches": {"items": cache},
        "operations": {
            "page": {"pool": "web", "steps": [{"work": any_time(draw, 0.002)}, {"cache": "items", "miss": "query"}]},
            "query": {"pool": "db", "steps": [{"wait": any_time(draw, mean)}]},
        },
        "traffic": {"users": {"rate": f"{rate}/s", "call": "page"}},
    }
    return Case(model, ["web", "db"], 8 * rate, mean)


def scheduled(draw: random.Random) -> Case:
    """The judge sees the same incident early in a run, or the busy hour as a level rate."""
    case = tree(draw, draw.randint(1, 3), spread(draw, 0.01, 0.2), spread(draw, 2, 30))
    rate = float(case.model["traffic"]["users"]["rate"][:-2])
    start, factor = draw.choice([100, 1000, 20_000]), draw.uniform(1.3, 3)
    kind = draw.choice(["spike", "slow", "hour", "curve"])
    if kind in ("hour", "curve"):
        high = f"{rate * factor:.6f}/s"
        if kind == "hour":
            case.model["changes"] = [{"at": f"{start}s", "until": f"{start + 3600}s", "set": f"users.rate={high}"}]
        else:
            points = {0: f"{rate:.6f}/s", start + 3600: high, start + 7200: high, start + 14400: f"{rate / 2:.6f}/s"}
            case.model["traffic"]["users"]["rate"] = {f"{time}s": each for time, each in points.items()}
        case.worst_window = ["level", high]
    else:
        what: Json = {"set": f"users.rate={rate * factor:.6f}/s"} if kind == "spike" else {"slow": case.sized[-1], "by": round(factor, 2)}
        case.model["changes"] = [{"at": f"{start}s", "until": f"{start + draw.choice([5, 20, 60])}s"} | what]
        case.worst_window = ["incident"]
    case.cost *= factor
    return case


KINDS = [erlang_queue, one_pool, few_pools, many_pools, cached, scheduled]


def random_case(seed: int) -> Case:
    return KINDS[seed % len(KINDS)](random.Random(seed))
