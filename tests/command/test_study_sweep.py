"""Sizes of random services, against formulas or far longer plain runs on other seeds.

KAPASITE_SERVICES is a range of seeds, such as 0:300, which tests/long/study_sweep gives.
"""

import copy
import json
import os
import random
from typing import Optional

from harness import CommandTest, Json
from random_services import CALM, WINDOW, Case, random_case, seconds

GIVEN = os.environ.get("KAPASITE_SERVICES")
SEEDS = range(*map(int, GIVEN.split(":"))) if GIVEN else [0, 42, 43, 46, 48, 54]
STEPS_FOR_JUDGE = 40e6 if GIVEN else 8e6
JUDGES_RUNS, POOLS_TO_PROBE = 10, 3


def with_workers(model: Json, workers: dict[str, object]) -> Json:
    sized = copy.deepcopy(model)
    for pool, count in workers.items():
        sized["pools"][pool]["workers"] = count
    return sized


class Sweep(CommandTest):
    def ask(self, line: str, model: Json) -> Json:
        self.write("m.json", json.dumps(model))
        return self.answer(f"service {line} m.json")

    def plain_runs(self, case: Case, workers: dict[str, object], steps: float) -> Json:
        """A given length, warm-up and number of runs leave a study nothing to choose."""
        model = with_workers(case.model, workers)
        length = steps / JUDGES_RUNS / case.cost
        span = f"--duration {seconds(length)} --warmup {seconds(length / 8)} --runs {JUDGES_RUNS}"
        if case.worst_window[:1] == ["level"]:
            model.pop("changes", None)
            model["traffic"]["users"]["rate"] = case.worst_window[1]
        elif case.worst_window:
            (change,) = model["changes"]
            lasts = int(change["until"][:-1]) - int(change["at"][:-1])
            change |= {"at": f"{CALM + 10}s", "until": f"{CALM + 10 + lasts}s"}
            runs = max(round(steps / case.cost / (CALM + WINDOW)), 5)
            span = f"--duration {CALM + WINDOW}s --warmup {CALM}s --runs {min(runs, 2000)}"
        return self.ask(f"run {span} --seed 977", model)

    def judge(self, case: Case, workers: dict[str, int]) -> tuple[Optional[bool], str]:
        if case.formula:
            return case.formula(workers["p0"]), "by formula"
        run = self.plain_runs(case, dict(workers), STEPS_FOR_JUDGE)
        if not run["steady"]:
            return False, "overloaded"
        time, failed = run["ci95"]["latency_ms"]["p99"], run["ci95"]["failed_share"]
        # A quantile is read from buckets that are 0.4% wide.
        error = 1.5 * (time["high"] - run["latency_ms"]["p99"]) + 0.004 * time["high"]
        excess = run["latency_ms"]["p99"] - 1000 * case.limit
        words = f"p99 is {run['latency_ms']['p99']:.4g} +- {error:.2g} ms, for a limit of {1000 * case.limit:.4g}"
        if excess > error or failed["low"] > 0.01:
            return False, words
        return (True if -excess > error and failed["high"] < 0.01 else None), words

    def spare_in(self, case: Case, workers: dict[str, int]) -> str:
        """Fails if they miss the target. Says which pool has over 5% and over one worker to spare."""
        meets, words = self.judge(case, workers)
        self.assertIsNot(meets, False, f"misses: {words}")
        largest = sorted(workers, key=lambda pool: -workers[pool])
        others = [pool for pool in largest[1:] if workers[pool] > 2]
        for pool in largest[:1] + random.Random(1).sample(others, min(len(others), POOLS_TO_PROBE - 1)):
            fewer = workers[pool] - max(workers[pool] // 20, 1) - 1
            meets, words = self.judge(case, workers | {pool: fewer}) if fewer > 0 else (False, "")
            if meets:
                return f"{pool} has {workers[pool]}, and with {fewer} {words}"
        return ""

    def check_sizes(self, case: Case, sized: Json, goal: str) -> str:
        """Only a close call may have some to spare, and then the higher effort that it asks for must not."""
        spare = self.spare_in(case, sized["workers"])
        if spare:
            self.assertFalse(sized["settled"], f"settled, but {spare}")
            closer = self.ask(f"size --size {','.join(case.sized)} {goal} --effort 16", case.model)
            self.assertEqual(self.spare_in(case, closer["workers"]), "", "with more effort")
        return spare

    def check_agreement(self, case: Case, sized: Json, goal: str) -> None:
        model = with_workers(case.model, sized["workers"])
        run = self.ask(f"run {goal}", model)
        self.assertEqual((run["met"], run["targets"]), (True, sized["targets"]), "run")
        self.assertGreaterEqual(self.ask(f"capacity {goal}", model)["factor"] or 0, 1, "capacity")
        pool = case.sized[0]
        count = sized["workers"][pool]
        same, *leaner = self.ask(f"compare {goal} --vary {pool}.workers={count},{max(count - 1, 1)}", model)["scenarios"]
        self.assertEqual(same["targets"], run["targets"], "compare")
        if leaner[0]["met"] and count > 1:
            self.assertLess(sized["leanest_possible"][f"{pool}.workers"], count, "compare with one fewer")

    def test_sizes_meet_their_targets_with_little_to_spare(self) -> None:
        for seed in SEEDS:
            case, draw = random_case(seed), random.Random(seed)
            with self.subTest(seed=seed):
                if not case.limit:
                    alone = self.plain_runs(case, dict.fromkeys(case.sized, "unlimited"), 2e6)
                    case.limit = round(alone["latency_ms"]["p99"] / 1000 * draw.uniform(1.1, 2.5), 6)
                goal = f"--target '{case.measure}<{seconds(case.limit)}'" + (" --max-failed 1%" if case.can_fail else "")
                sized = self.ask(f"size --size {','.join(case.sized)} {goal}", case.model)
                self.assertTrue(sized["met"] and sized["targets"][0]["achieved_ms"] < 1000 * case.limit, sized["conclusion"])
                if spare := self.check_sizes(case, sized, goal):
                    print(f"Seed {seed} is a close call at the default effort: {spare}", flush=True)
                self.check_agreement(case, sized, goal)
