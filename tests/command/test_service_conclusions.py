"""Over random services, every sentence follows from the figures, and the commands agree.

KAPASITE_MODELS sets how many are tried; tests/long/services tries many more.
"""

import json
import os
import random
import re
from typing import Any

from harness import CommandTest

MODELS = int(os.environ.get("KAPASITE_MODELS", "4"))
LENGTH = "--duration 60s --warmup 10s --runs 3"
MORE_RUNS = LENGTH.replace("--runs 3", "--runs 100")
UNITS = {"%": 0.01, "/s": 1, "us": 0.001, "ms": 1, "s": 1000, "min": 60000, "h": 3600000}
FIGURE = r"([-+]?[\d,.]+ ?(?:%|/s|us|ms|min|s|h))"


def random_pool(draw):
    pool = {"workers": draw.randint(1, 8), "replicas": draw.choice([1, 1, 2])}
    extras = [{"cores": 1}, {"queue": draw.randint(0, 20)}, {"max-wait": "300ms"}, {"rate": "60/s"}]
    return pool | draw.choice([{}] * 5 + extras)


def random_step(draw, callees):
    time = draw.choice(["", "exp:"]) + f"{draw.randint(2, 30)}ms"
    if not callees:
        return {draw.choice(["work", "wait"]): time}
    callee = draw.choice(callees)
    patience = draw.choice([{}, {}, {"timeout": "200ms", "retries": draw.randint(0, 2)}])
    calls = [{"call": callee}, {"parallel": [callee, callees[-1]]}, {"cache": "c", "miss": callee}]
    return draw.choice(calls) | patience


def random_model(seed):
    draw = random.Random(seed)
    names = [f"o{n}" for n in range(draw.randint(2, 4))]
    pools = {f"p{n}": random_pool(draw) for n in range(len(names))}
    operations = {
        name: {
            "pool": f"p{n if draw.random() < 0.9 else 0}",
            "steps": [random_step(draw, []), random_step(draw, names[n + 1 :])],
        }
        for n, name in enumerate(names)
    }
    rate = {"rate": f"{draw.randint(10, 90)}/s"}
    arrivals: Any = draw.choice([rate, rate, rate, {"clients": draw.randint(1, 30), "think": "exp:200ms"}])
    return {
        "pools": pools,
        "caches": {"c": {"keys": 200, "zipf": 0.8, "ttl": "3s"}},
        "operations": operations,
        "traffic": {"t": arrivals | {"mix": {"o0": 4, "o1": 1}}},
        "changes": draw.choice([[], [], [{"at": "20s", "until": "22s", "outage": "p1"}]]),
    }


class Conclusions(CommandTest):
    def each_model(self):
        for seed in range(MODELS):
            model = random_model(seed)
            self.write("m.json", json.dumps(model))
            yield f"seed {seed}: {json.dumps(model)}"

    def ask(self, line, length=LENGTH):
        return self.answer(f"service {line} m.json {length}")

    def assert_quotes(self, answer, pattern, figure):
        """If the conclusion has these words, the number at their # is the figure, to three digits."""
        for shown in re.findall(pattern.replace("#", FIGURE), answer["conclusion"]):
            ((number, unit),) = re.findall(r"^([-+\d.]+) ?(\D+)$", shown.replace(",", ""))
            self.assertAlmostEqual(float(number) * UNITS[unit], figure(), delta=abs(figure()) * 0.006 + 1e-3)

    def assert_says_how_it_fares(self, answer):
        words = answer["conclusion"]
        self.assertEqual("service deadlocks" in words, answer["deadlock"] is not None, words)
        self.assertEqual("service is overloaded" in words, not (answer["steady"] or answer["deadlock"]), words)
        self.assertEqual("keeps up" in words, answer["keeps_up"], words)
        if answer["keeps_up"]:
            self.assertTrue(answer["steady"] and answer["failed_share"] <= 0.01)
            self.assertIn(answer["recovery"], (None, "complete"))
        self.assertEqual(answer["latency_ms"]["p99"] is None, not (answer["steady"] and answer["goodput_per_s"]))
        self.assertNotRegex(words, r"nan|inf|\(null\)| - |\b1 (times|workers|runs)")
        self.assert_quotes(answer, " serve[sd] #", lambda: answer["goodput_per_s"])
        self.assert_quotes(answer, "/s with a p99 latency of #", lambda: answer["latency_ms"]["p99"])
        self.assert_quotes(answer, "but # of requests fail", lambda: answer["failed_share"])
        self.assert_quotes(answer, "takes # to recover", lambda: answer["recovery_s"] * 1000)
        self.assert_quotes(answer, "asks? for #", lambda: answer["pools"][answer["bottleneck"]]["peak_load"])

    def test_run_diagnose_and_compare_agree(self):
        for model in self.each_model():
            with self.subTest(model):
                run, diagnosis = self.ask("run"), self.ask("diagnose")
                (scenario, _) = self.ask("compare --vary c.zipf=0.8,0")["scenarios"]
                self.assert_says_how_it_fares(run)
                self.assert_says_how_it_fares(diagnosis)
                for key in ("steady", "keeps_up", "deadlock", "goodput_per_s", "latency_ms", "recovery_s"):
                    self.assertEqual((diagnosis[key], scenario[key]), (run[key], run[key]), key)
                if "No pool holds it back" in diagnosis["conclusion"]:
                    self.assertTrue(run["keeps_up"] and diagnosis["bottleneck"] is None)
                self.assertNotIn(diagnosis["bottleneck"], diagnosis["blocked"] or [""])

    def test_a_fix_gains_what_diagnose_says(self):
        for model in self.each_model():
            with self.subTest(model):
                for setting, tried in self.ask("diagnose")["what_if"].items():
                    if "=" in setting and tried["steady"]:
                        fixed = self.ask(f"run --set {setting}")
                        self.assertTrue(fixed["steady"], setting)
                        self.assertAlmostEqual(fixed["goodput_per_s"], tried["goodput_per_s"], delta=0.05 * tried["goodput_per_s"])

    def meets(self, settings, margin, length=LENGTH):
        """Whether a run meets p99<400ms, with a margin for the overdue requests that a search counts."""
        run = self.ask(f"run {settings}", length)
        return run["steady"] and run["failed_share"] <= 0.01 and run["latency_ms"]["p99"] < 400 * margin

    def test_run_confirms_a_size_and_that_no_pool_can_give_one_up(self):
        for model in self.each_model():
            with self.subTest(model):
                answer = self.ask("size --size p0,p1 --target 'p99<400ms'")
                self.assertNotEqual(answer["workers"] is None, answer["obstacle"] is None)
                if answer["workers"] is None:
                    self.assertFalse(self.meets("--set p0.workers=none --set p1.workers=none", 0.9))
                    continue
                sizes = " ".join(f"--set {pool}.workers={count}" for pool, count in answer["workers"].items())
                self.assertTrue(self.meets(sizes, 1.01), sizes)
                for pool in answer["workers"]:
                    count = answer["leanest_possible"][f"{pool}.workers"]
                    fewer = f"{sizes} --set {pool}.workers={count - 1}"
                    self.assertFalse(count > 1 and self.ask(f"run {fewer} --target 'p99<400ms'")["met"], fewer)

    def test_run_confirms_a_capacity(self):
        for model in self.each_model():
            with self.subTest(model):
                answer = self.ask("capacity --target 'p99<400ms'")
                self.assertNotEqual(answer["factor"] is None, answer["obstacle"] is None)
                if answer["factor"] and "clients" not in model:
                    self.assert_quotes(answer, "up to (?:only )?#", lambda: answer["rate_per_s"])
                    self.assertTrue(self.meets(f"--set t.rate={answer['rate_per_s']}/s", 1.01))
                    if self.meets(f"--set t.rate={answer['rate_per_s'] * 2}/s", 1):
                        # Three runs can be that far off. The answer must say so, and more runs must mend it.
                        self.assertIn("close_call", answer["doubts"])
                        rate = self.ask("capacity --target 'p99<400ms'", MORE_RUNS)["rate_per_s"]
                        self.assertFalse(self.meets(f"--set t.rate={rate * 2}/s", 1, MORE_RUNS))
