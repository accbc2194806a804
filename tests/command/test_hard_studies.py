"""Questions that a naive study answers wrongly. The models are in studies/."""

import math
import shutil
from pathlib import Path

from harness import CommandTest, Json
from queueing import fewest_for_p99_wait, p99_latency, share_slower_than, share_waiting_past


def every_service(count: int) -> str:
    return ",".join(f"s{index}" for index in range(count))


class StudyTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(Path(__file__).parent / "studies", self.folder, dirs_exist_ok=True)

    def size(self, model: str, pools: str, target: str, more: str = "") -> Json:
        return self.answer(f"service size {model}.yaml --size {pools} --target '{target}' {more}")


class Sizes(StudyTest):
    def test_many_pools_meet_the_target_in_plain_runs_on_another_seed(self) -> None:
        for count, limit, seed in [(20, 300, 1), (100, 600, 0)]:
            sized = self.size(f"services-{count}", every_service(count), f"p99<{limit}ms", f"--seed {seed}")
            self.assertTrue(sized["met"])
            settings = " ".join(f"--set {pool}.workers={workers}" for pool, workers in sized["workers"].items())
            run = self.answer(f"service run services-{count}.yaml {settings} --seed 77 --duration 60s --warmup 10s --runs 5")
            self.assertLess(run["ci95"]["latency_ms"]["p99"]["low"], limit)

    def test_large_and_slow_pools_get_erlangs_workers(self) -> None:
        for model, pool, target, fewest in [
            ("nested-large", "api", "api.wait-p99<10ms", fewest_for_p99_wait(0.01, 50000, 0.2)),
            ("long-calls", "llm", "llm.wait-p99<500ms", 100_158),
            ("slow-jobs", "jobs", "job.wait-p99<10s", fewest_for_p99_wait(10, 0.5, 120)),
        ]:
            self.assertEqual(self.size(model, pool, target)["workers"], {pool: fewest})

    def test_no_workers_make_a_slow_job_quick(self) -> None:
        answer = self.size("slow-jobs", "jobs", "job.p99<400s")
        self.assertEqual((answer["workers"], answer["obstacle"]), (None, "service_time"))
        self.assertIn("job.p99 is 553 s", answer["conclusion"])

    def test_slow_exports_hold_the_workers_of_quick_pages(self) -> None:
        self.assertIn(self.size("exports", "web", "page.p99<50ms")["workers"]["web"], (48, 49, 50))

    def test_rare_jobs_that_share_a_busy_pool_get_erlangs_workers(self) -> None:
        for target, late, limit, share in [("render.wait-p95<30s", share_waiting_past, 30, 0.05), ("video.p50<15m", share_slower_than, 900, 0.5)]:
            fewest = next(count for count in range(46, 99) if late(limit, count, 0.05, 900) <= share)
            answer = self.size("rare-jobs", "render", target, "--effort 0.1")
            self.assertIn(answer["workers"]["render"], (fewest, fewest + 1))
        self.assertAlmostEqual(answer["targets"][0]["without_limits_ms"], 900_000 * math.log(2), delta=20_000)

    def test_a_flush_needs_fewer_workers_than_its_first_moment(self) -> None:
        self.write("flush.yaml", """pools: {db: {workers: 30}}
caches: {items: {keys: 5000, ttl: 2h}}
operations: {get: {steps: [{cache: items, miss: query}]}, query: {pool: db, steps: [wait: 80ms]}}
traffic: {users: {rate: 500/s, call: get}}
changes: [{at: 1m, flush: items}]""")
        # The load starts at 40 and falls as exp(-t / 10 s). With 30 workers the longest wait is about half a second.
        self.assertLessEqual(self.size("flush", "db", "p99<1s", "--effort 0.1")["workers"]["db"], 30)

    def test_a_large_traffic_does_not_hide_the_failures_of_a_small_one(self) -> None:
        self.assertIn(self.size("rejected-reports", "web,batch", "p99<100ms")["workers"]["batch"], (10, 11))

    def test_a_spike_needs_the_same_workers_early_or_late(self) -> None:
        early, late = (self.size(f"spike-{when}", "web", "p99<400ms")["workers"] for when in ("early", "late"))
        self.assertEqual(early, late)
        self.assertGreater(early["web"], 300 * 0.05)

    def test_a_timeout_cannot_meet_a_target(self) -> None:
        for more in ("", "--set users.timeout=300ms"):
            self.assertIsNone(self.size("timeout", "api", "p99.9<300ms", more)["workers"])

    def test_a_day_is_sized_for_its_busiest_hour(self) -> None:
        answer = self.size("day", "web", "p99<100ms")
        self.assertEqual(answer["workers"]["web"], next(count for count in range(41, 99) if p99_latency(count, 2000, 0.02) < 0.1))
        window = answer["targets"][0]["worst_window"]
        self.assertTrue(12 * 3600 - 300 < window["from_s"] < 13 * 3600, window)

    def test_an_endpoint_that_fails_at_any_size_is_named(self) -> None:
        self.write("rare.yaml", """pools: {web: {workers: 8}}
operations: {page: {pool: web, steps: [wait: 5ms]}, order: {pool: web, fails: 5%, steps: [wait: 5ms]}}
traffic: {users: {rate: 100/s, mix: {page: 9, order: 1}}}""")
        answer = self.size("rare", "web", "p99<1s", "--effort 0.1")
        self.assertRegex(answer["conclusion"], r"[45]\.?\d*% of the requests to order fail")
        self.assertFalse(answer["targets"][0]["met"])
        self.assertTrue(self.size("rare", "web", "p99<1s", "--effort 0.1 --max-failed 6%")["met"])


class Runs(StudyTest):
    def test_slow_jobs_are_timed_beside_quick_pages(self) -> None:
        self.assertGreater(self.answer("service run slower-jobs.yaml")["operations"]["job"]["latency_ms"]["mean"], 600_000)

    def test_a_shorter_ttl_is_followed_until_the_old_one_has_run_out(self) -> None:
        answer = self.answer("service run ttl-cut.yaml")
        self.assertEqual((answer["steady"], answer["keeps_up"]), (False, False))
        # With 50.1% of 2,000 reads a second hitting, 8 workers are asked for 9.98.
        self.assertAlmostEqual(answer["peak_load"], 9.98 / 8, delta=0.02)

    def test_a_cold_start_is_the_incident(self) -> None:
        chosen, given = (self.answer(f"service run cold-start.yaml {span}") for span in ("", "--duration 2m --warmup 0"))
        self.assertAlmostEqual(chosen["latency_ms"]["p99"], given["latency_ms"]["p99"], delta=0.15 * given["latency_ms"]["p99"])

    def test_an_hour_behind_is_not_keeping_up(self) -> None:
        answer = self.answer("service run lunch.yaml")
        self.assertEqual((answer["keeps_up"], answer["steady"], answer["behind_s"]), (False, True, 3600))
        self.assertAlmostEqual(answer["peak_load"], 1.25)
        self.assertIn("falls behind for 1 h, when its load reaches 125%", answer["conclusion"])
        # 40 a second have piled up for an hour, and 140 a second are then to spare.
        self.assertAlmostEqual(answer["recovery_s"], 40 * 3600 / 140, delta=60)

    def test_a_drain_is_timed_finely(self) -> None:
        self.write("drain.yaml", """pools: {consumers: {workers: 1, replicas: 16, shared-queue: true}}
operations: {job: {pool: consumers, steps: [wait: 100ms]}}
traffic: {producers: {rate: 30/s, call: job}}
changes: [{at: 10s, until: 40s, crash: consumers}]""")
        self.assertAlmostEqual(self.answer("service run drain.yaml")["recovery_s"], 30 * 30 / (160 - 30), delta=0.25)

    def test_a_curve_recovers_from_its_spike_and_not_from_its_last_point(self) -> None:
        self.write("curve.yaml", """pools: {web: {workers: 10}}
operations: {page: {pool: web, steps: [wait: 100ms]}}
traffic: {users: {rate: {1m: [50/s, 150/s], 2m: [150/s, 50/s], 20m: 50/s, 21m: 40/s}, call: page}}""")
        # 50 a second pile up for a minute, and 50 a second are then to spare.
        self.assertAlmostEqual(self.answer("service run curve.yaml")["recovery_s"], 60, delta=4)
        answer = self.answer("service capacity curve.yaml --target 'p99<1s' --effort 0.1")
        self.assertAlmostEqual(answer["peak_rate_per_s"], 150 * answer["factor"], delta=1)

    def test_a_slow_drain_is_not_taken_for_a_backlog_at_rest(self) -> None:
        # 2,800 requests and their retries pile up, and at most 20 a second are to spare.
        answer = self.answer("pool run --lifo --retries 1 --workers 30 --rate 280/s --call 100ms --timeout 1s --outage 30s..40s")
        self.assertEqual(answer["recovery"], "complete")
        self.assertTrue(5600 / 20 < answer["recovery_s"] < 1.3 * 5600 / 20, answer["recovery_s"])

    def test_a_load_of_exactly_one_after_an_incident_ends(self) -> None:
        self.write("full.yaml", """pools: {web: {workers: 6}}
operations: {job: {pool: web, steps: [wait: exp:100ms]}}
traffic: {users: {rate: 60/s, call: job}}
changes: [{at: 1m, until: 30m, outage: web}]""")
        self.assertFalse(self.answer("service run full.yaml --effort 0.03")["keeps_up"])


class Conclusions(StudyTest):
    def test_no_fix_gains_what_the_traffic_does_not_ask_for(self) -> None:
        answer = self.answer("service diagnose services-100.yaml --set users.rate=700/s --effort 0.3")
        self.assertTrue(answer["keeps_up"])
        for what_if in answer["what_if"].values():
            self.assertAlmostEqual(what_if["goodput_per_s"], answer["goodput_per_s"], delta=0.01)

    def test_a_background_job_is_not_shown_as_timing_out(self) -> None:
        model = """operations:
  page: {steps: [wait: 5ms, {call: job, optional: true, timeout: LIMIT}]}
  job: {steps: [wait: 50ms]}
traffic: {users: {rate: 10/s, call: page}}"""
        for limit, is_shown in [("1us", False), ("10ms", True)]:
            self.write("job.yaml", model.replace("LIMIT", limit))
            self.assertEqual("Timed out" in self.output("service run job.yaml --duration 60s"), is_shown)

    def test_capacity_says_when_no_pool_has_a_limit(self) -> None:
        line = "service capacity day.yaml --set web.workers=unlimited --target 'p99<1s' --effort 0.1"
        self.assertRegex(self.answer(line)["conclusion"], "[Nn]o pool has a limit")

    def test_a_pool_and_a_service_get_the_same_fix(self) -> None:
        service = self.answer("service diagnose blocked.yaml")
        pool = self.answer("pool diagnose --workers 8 --rate 3000/s --work 1ms --call 20ms --dependency-rate 2000/s")
        for answer in (service, pool):
            self.assertEqual(answer["recommended"]["fix"], "nonblocking")
            # From 8 workers of 21 ms each to the dependency's rate.
            self.assertAlmostEqual(answer["recommended"]["gain"], 2000 / (8 / 0.021) - 1, delta=0.05)


class ReplayedLog(CommandTest):
    """The pool serves 100/s. It is sent 60/s for 45 s, and is down from 10 s to 14 s."""

    def run_with(self, patience: str) -> Json:
        self.write("log.jsonl", "".join(f'{{"timestamp": {1.7e9 + n / 60}, "path": "/a"}}\n' for n in range(2700)))
        self.write("m.yaml", f"""
pools: {{db: {{workers: 4}}}}
operations: {{a: {{pool: db, steps: [wait: 40ms]}}}}
traffic: {{clients: {{arrivals: file:log.jsonl{patience}}}}}
changes: [{{at: 10s, until: 14s, outage: db}}]
""")
        return self.answer("service run m.yaml --duration 48s --warmup 0s")

    def test_the_backlog_of_an_outage_drains_at_the_spare_rate(self) -> None:
        answer = self.run_with("")
        self.assertAlmostEqual(answer["recovery_s"], 4 * 60 / (100 - 60), delta=0.5)
        self.assertAlmostEqual(answer["worst_spell"]["from_s"], 10, delta=0.5)

    def test_the_end_of_the_log_is_no_recovery_from_a_storm_of_retries(self) -> None:
        """Three attempts each make 180/s."""
        answer = self.run_with(", timeout: 1s, retries: 2")
        self.assertEqual((answer["steady"], answer["recovery"]), (False, "never"))
        self.assertAlmostEqual(answer["worst_spell"]["from_s"], 10, delta=0.5)
