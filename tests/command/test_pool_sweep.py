"""Seeded random pools: their answers against arithmetic, and their conclusions against their figures.

KAPASITE_SWEEP multiplies the number of pools, and gives each the default effort.
"""

import math
import os
import random
import re
from collections.abc import Iterator

from harness import CommandTest, Json
from queueing import fewest_for_p99_wait, p99_latency

SCALE = int(os.environ.get("KAPASITE_SWEEP", 0))
EFFORT = "" if SCALE else "--effort 0.01"
UNITS = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1e3, "min": 6e4, "h": 3.6e6, "d": 8.64e7, "%": 0.01, "/s": 1, "": 1}
FIGURE = r"(\d[\d,]*(?:\.\d+)?(?:e-\d+)?) ?(ns|us|ms|min\b|s\b|h\b|d\b|%|/s|)"


def draws(seed: int, count: int) -> Iterator[random.Random]:
    return (random.Random(f"{seed} {case}") for case in range(count * max(SCALE, 1)))


def spread(draw: random.Random, low: float, high: float) -> float:
    return float(f"{math.exp(draw.uniform(math.log(low), math.log(high))):.4g}")


def any_shape(draw: random.Random, mean: float) -> str:
    time = f"{mean * 1000:.9f}ms"
    sigma = draw.choice([0.5, 1, 2.5])
    return draw.choice([time, f"exp:{time}", f"uniform:0ms..{mean * 2000:.9f}ms", f"lognormal:mean={time},sigma={sigma}"])


def any_pool(draw: random.Random) -> tuple[int, str]:
    """The workers, and the other options."""
    workers, call = draw.randint(1, 40), spread(draw, 0.005, 0.2)
    rate = draw.uniform(0.3, 1.4) * workers / call
    options = [f"--call {any_shape(draw, call)}"]
    if draw.random() < 0.25:
        options.append(f"--clients {draw.randint(1, 4 * workers)} --think exp:{call * draw.uniform(0.2, 3):.5f}s")
    else:
        options.append(f"--rate {rate:.3f}/s")
    timeout = f"--timeout {call * spread(draw, 1.5, 30):.5f}s"
    for chance, option in [
        (0.3, f"--work {any_shape(draw, call / 4)}" + draw.choice(["", f" --cores {1 + workers // 4}"])),
        (0.25, f"--slots {draw.randint(1 + workers // 2, 1 + workers)}"),
        (0.1, f"--dependency-rate {rate * draw.uniform(0.7, 2):.3f}/s"),
        (0.25, f"--queue {draw.choice([0, 5, 100])}"),
        (0.15, "--lifo"),
        (0.1, "--nonblocking"),
        (0.4, timeout + draw.choice(["", " --retries 2", " --retries 1 --backoff 50ms", " --drop-abandoned"])),
        (0.2, f"--outage {300 * call:.4f}s..{330 * call:.4f}s"),
    ]:
        if draw.random() < chance:
            options.append(option)
    return workers, " ".join(options)


class Sweep(CommandTest):
    def test_steady_follows_the_load(self) -> None:
        for draw in draws(1, 30):
            rate, load, workers = spread(draw, 1, 1e5), draw.uniform(0.3, 1.5), round(spread(draw, 1, 1e4))
            limit = draw.choice(["--workers {} --call", "--workers {} --work", "--workers 16000000 --slots {} --call"])
            line = f"pool run {limit.format(workers)} {any_shape(draw, load * workers / rate)} --rate {rate}/s {EFFORT}"
            with self.subTest(line):
                answer = self.answer(line)
                self.assertAlmostEqual(answer["load"], load, delta=1e-4)
                if answer["steady"] != (load < 1):
                    self.assertTrue(load < 1 and "close_call" in answer["doubts"], answer["conclusion"])

    def test_no_size_is_under_the_load(self) -> None:
        for draw in draws(2, 12):
            rate, mean = spread(draw, 1, 1e5), spread(draw, 0.002, 0.3)
            shape = any_shape(draw, mean) + draw.choice(["", " --paced"])
            line = f"pool size --rate {rate}/s --call {shape} --target 'wait-p99<{mean * spread(draw, 0.1, 99):.6f}s' {EFFORT}"
            with self.subTest(line):
                self.assertGreater(self.answer(line)["workers"], rate * mean)

    def test_sizes_agree_with_erlang_c(self) -> None:
        """A limit that is never reached hides from the library that its formula is exact."""
        for draw in draws(3, 12):
            rate, mean = spread(draw, 1, 1e5), spread(draw, 0.002, 0.3)
            limit = round(mean * spread(draw, 0.05, 10), 6)
            disguise = draw.choice(["", "--timeout 1h", "--slots 1000000"])
            line = f"pool size --rate {rate}/s --call exp:{mean}s {disguise} --target 'wait-p99<{limit}s' {EFFORT}"
            with self.subTest(line):
                answer, exact = self.answer(line), fewest_for_p99_wait(limit, rate, mean)
                self.assertTrue(answer["settled"] or disguise)
                if answer["settled"]:
                    self.assertAlmostEqual(answer["workers"], exact, delta=max(1, 0.003 * exact) if disguise else 0)

    def test_intervals_hold_the_truth_unless_doubted(self) -> None:
        held: list[bool] = []
        for draw in draws(4, 20):
            workers, load = draw.choice([1, 8, 64]), draw.uniform(0.5, 0.98 if SCALE else 0.7)
            rate = round(load * workers / 0.02, 3)
            answer = self.answer(f"pool run --workers {workers} --rate {rate}/s --call exp:20ms --seed {len(held)} {EFFORT}")
            if not {"short_run", "short_warmup"} & set(answer["doubts"]):
                interval, exact = answer["ci95"]["latency_ms"]["p99"], 1000 * p99_latency(workers, rate, 0.02)
                held.append(interval["low"] <= exact <= interval["high"])
        self.assertGreaterEqual(len(held), 15)
        self.assertGreaterEqual(sum(held), 0.95 * len(held) - 3 * math.sqrt(0.05 * 0.95 * len(held)))


class Conclusions(CommandTest):
    def assert_quotes(self, answer: Json, words: str, value: float) -> None:
        """If the conclusion has the words, the figure in place of their {} is the value."""
        found = re.search(re.escape(words).replace(r"\{\}", FIGURE), answer["conclusion"])
        if found:
            said = float(found[1].replace(",", "")) * UNITS[found[2]]
            self.assertAlmostEqual(said, value, delta=0.006 * value + (0.5 if found[2] == "" else 0), msg=words)

    def assert_implies(self, answer: Json, words: str, holds: bool) -> None:
        self.assertTrue(holds or words not in answer["conclusion"], f"{words!r} in: {answer['conclusion']}")

    def check_recovery(self, answer: Json) -> None:
        self.assert_quotes(answer, "takes {} to recover", 1000 * (answer["recovery_s"] or 0))
        self.assert_quotes(answer, "backlog reaches {}", (answer["worst_spell"] or {}).get("peak_backlog", 0))
        self.assert_implies(answer, "never recovers", answer["recovery_s"] is None and not answer["keeps_up"])

    def check_run(self, answer: Json) -> None:
        is_well = answer["steady"] and answer["failed_share"] <= 0.01 and answer["goodput_per_s"] > 0
        self.assertEqual(answer["keeps_up"], is_well and not answer["starved"] and not answer["behind_s"] and answer["recovery"] in (None, "complete"))
        self.assertEqual("keeps up" in answer["conclusion"], answer["keeps_up"])
        self.assertEqual("overloaded" in answer["conclusion"], not answer["steady"])
        self.assert_implies(answer, "the queue is full", answer["rejected_share"] > 0)
        self.assert_implies(answer, "they time out", answer["timed_out_share"] > 0)
        self.assert_implies(answer, "no steady latency", answer["latency_ms"]["p99"] is None)
        self.assert_implies(answer, "of its capacity", answer["load"] >= 1)
        self.assert_quotes(answer, "serves {}", answer["goodput_per_s"])
        self.assert_quotes(answer, "p99 latency of {}", answer["latency_ms"]["p99"])
        self.assert_quotes(answer, "held {} of the time", answer["worker_utilization"])
        self.assert_quotes(answer, "but {} of requests fail", answer["failed_share"])
        self.check_recovery(answer)

    def check_diagnosis(self, answer: Json, pool: str) -> None:
        gain = {name: each["gain"] for name, each in answer["what_if"].items()}
        ideal, retries = answer["what_if"]["no_limits"], answer["what_if"]["fewer_retries"]
        self.assert_implies(answer, "is healthy", answer["keeps_up"] and gain["no_limits"] < 0.02)
        self.assertTrue(answer["verdict"] == "healthy" or not answer["keeps_up"] or gain["no_limits"] >= 0.02)
        self.assert_implies(answer, "would not save them", ideal["failed_share"] >= 0.9 * answer["failed_share"])
        self.assert_implies(answer, "timeout is too short", ideal["failed_share"] > 0.01)
        self.assert_implies(answer, "would gain little", gain["no_caller_limits"] < 0.05)
        self.assert_implies(answer, "dependency is saturated", bool(re.search("--slots|--dependency-rate|--outage", pool)))
        self.assert_implies(answer, "local work holds", "--work" in pool)
        self.assert_implies(answer, "workers are blocked", "--nonblocking" not in pool)
        self.assert_implies(answer, "retry storm", "--retries" in pool and gain["fewer_retries"] >= 0.02)
        self.assert_implies(answer, "no one fix", not (retries["steady"] and not answer["steady"] and retries["gain"] > 0.02))
        self.assert_implies(answer, "Several limits", bool(re.search("--slots|--dependency-rate|--outage", pool)))
        self.assertEqual("The pool is overloaded" in answer["conclusion"], not answer["steady"])
        self.assert_quotes(answer, "serves {}", answer["goodput_per_s"])
        self.assert_quotes(answer, "non-blocking calls it would serve {}", answer["what_if"]["nonblocking"]["goodput_per_s"])
        self.assert_quotes(answer, "/s with a p99 latency of {}", answer["latency_ms"]["p99"])
        self.check_recovery(answer)

    def check_comparison(self, answer: Json) -> None:
        scenarios = answer["scenarios"]
        self.assertEqual("No scenario keeps up" in answer["conclusion"], not any(each["steady"] for each in scenarios))
        self.assertEqual("is overloaded" in answer["conclusion"], not all(each["steady"] for each in scenarios))
        best = min((each["latency_ms"]["p99"] for each in scenarios if each["keeps_up"]), default=0)
        self.assert_quotes(answer, "lowest p99 latency is {}", best)

    def test_run_diagnose_and_compare_agree(self) -> None:
        for draw in draws(5, 25):
            workers, pool = any_pool(draw)
            with self.subTest(f"--workers {workers} {pool} {EFFORT}"):
                run, diagnosis = (self.answer(f"pool {name} --workers {workers} {pool} {EFFORT}") for name in ("run", "diagnose"))
                comparison = self.answer(f"pool compare --vary workers={2 * workers},{workers} {pool} {EFFORT}")
                for key in ("steady", "keeps_up", "latency_ms", "goodput_per_s", "recovery_s"):
                    self.assertEqual((diagnosis[key], comparison["scenarios"][1][key]), (run[key], run[key]), key)
                self.check_run(run)
                self.check_diagnosis(diagnosis, pool)
                self.check_comparison(comparison)

    def check_size(self, answer: Json, limit: float, pool: str) -> None:
        self.assertLess(answer["achieved_ms"], limit)
        self.assert_quotes(answer, "It takes {}work", answer["workers"])
        self.assert_quotes(answer, "is then {}", answer["achieved_ms"])
        self.assert_quotes(answer, "one fewer, p99 is {}", answer["with_one_fewer_ms"])
        if "too close to tell" not in answer["conclusion"]:
            self.assert_implies(answer, "one fewer, p99 is", (answer["with_one_fewer_ms"] or 0) >= limit)
            self.assert_implies(answer, "one fewer, it fails", (answer["with_one_fewer_failed_share"] or 0) > 0.01)
        self.assert_implies(answer, "cannot keep up", "--timeout" in pool or not re.search("--clients|--queue [05] ", pool + " "))

    def test_run_bears_out_size(self) -> None:
        for draw in draws(6, 15):
            pool, limit = any_pool(draw)[1], round(spread(draw, 100, 5000))
            with self.subTest(f"{pool} --target 'p99<{limit}ms' {EFFORT}"):
                answer = self.answer(f"pool size {pool} --target 'p99<{limit}ms' {EFFORT}")
                self.assertEqual(answer["workers"] is None, "No number of workers" in answer["conclusion"])
                if answer["workers"] is None:
                    self.assert_implies(answer, "alone take too long", (answer["without_limits_ms"] or math.inf) >= limit)
                    continue
                self.check_size(answer, limit, pool)
                if answer["settled"] and "close call" not in answer["conclusion"]:
                    run = self.answer(f"pool run --workers {answer['workers']} {pool} {EFFORT}")
                    self.assertTrue(run["steady"], run["conclusion"])
                    self.assertLess(run["ci95"]["latency_ms"]["p99"]["low"], limit * 1.02)
                    self.assertLess(run["ci95"]["failed_share"]["low"], 0.0105)
