"""The pool commands, against queueing theory."""

import csv
import io
import math
from typing import Any

from harness import CommandTest, Json
from queueing import erlang_b, erlang_c


class Pool(CommandTest):
    def assert_estimates(self, answer: Json, path: str, exact: float) -> None:
        """Within twice the 95% margin, plus the 0.4% that a quantile may be off by."""
        value: Any = answer
        interval = answer["ci95"]
        for key in path.split("."):
            value, interval = value[key], interval[key]
        width = interval["high"] - interval["low"]
        self.assertLess(width, exact / 5)
        self.assertAlmostEqual(value, exact, delta=width + exact * 0.004)

    def test_waits_follow_erlang_c_at_any_time_scale(self) -> None:
        for line, scale in [("300/s --call exp:20ms --duration 500s", 1), ("3M/s --call exp:2us --duration 50ms", 1e-4)]:
            answer = self.answer(f"pool run --workers 8 --rate {line}")
            self.assert_estimates(answer, "throughput_per_s", 300 / scale)
            self.assert_estimates(answer, "waited_share", erlang_c(8, 6))
            self.assert_estimates(answer, "queue_wait_ms.mean", erlang_c(8, 6) * 10 * scale)

    def test_rejections_follow_erlang_b(self) -> None:
        answer = self.answer("pool run --workers 8 --queue 0 --rate 18k/min --call uniform:5ms..35ms --duration 200s")
        self.assert_estimates(answer, "rejected_share", erlang_b(8, 6))

    def test_a_lognormal_has_the_figures_given(self) -> None:
        sigma = math.log(10) / 2.326348
        mean = 20 * math.exp(sigma**2 / 2)
        for facts in ["p50=20ms,p99=200ms", f"mean={mean}ms,sigma={sigma}", f"p99=200ms,mean={mean}ms", f"mean={mean}ms,p50=20ms"]:
            answer = self.answer(f"pool run --workers 99 --rate 100/s --duration 200s --call lognormal:{facts}")
            self.assert_estimates(answer, "latency_ms.p50", 20)
            self.assert_estimates(answer, "latency_ms.p99", 200)

    def test_limits_set_the_throughput(self) -> None:
        for options, exact in [
            ("--workers 300 --clients 400 --call 444ms", 300 / 0.444),
            ("--workers 9 --clients 5 --think 80ms --call 20ms", 50),
            ("--workers 9 --rate 99/s --work 50ms --cores 2", 40),
            ("--workers 9 --rate 99/s --call 100ms --slots 3", 30),
            ("--workers 9 --rate 99/s --call 1ms --dependency-rate 70/s", 70),
            ("--workers 1 --rate 99/s --paced --call 1s --nonblocking", 99),
        ]:
            self.assert_estimates(self.answer(f"pool run {options} --duration 300s --runs 2"), "throughput_per_s", exact)

    def test_an_overloaded_pool_gets_no_latency(self) -> None:
        answer = self.answer("pool run --workers 8 --rate 500/s --call exp:20ms --duration 100s")
        self.assertFalse(answer["steady"])
        self.assertEqual({*answer["latency_ms"].values(), *answer["queue_wait_ms"].values()}, {None})
        self.assertIn("overloaded", answer["conclusion"])
        self.assert_estimates(answer, "throughput_per_s", 400)

    def test_the_seed_decides_the_result_and_the_jobs_do_not(self) -> None:
        line = "pool run --workers 8 --rate 300/s --call exp:20ms --duration 20s "
        self.assertEqual(self.answer(line + "--jobs 1"), self.answer(line + "--jobs 7"))
        self.assertNotEqual(self.answer(line), self.answer(line + "--seed 1"))

    def test_the_series_shows_each_change(self) -> None:
        printed = self.output(
            "pool run --workers 500 --rate 100/s --paced --call 1ms --duration 50s --warmup 0 --interval 10s "
            "--at 10s:rate=200/s --outage 20s..30s --at 40s:call=5ms --at 40s:workers=7 --series -"
        )
        rows = list(csv.DictReader(io.StringIO(printed)))
        for row, expected in zip(rows, [100, 200, 0, 400, 200]):
            self.assertAlmostEqual(float(row["throughput_per_s"]), expected, delta=0.5)
        self.assertEqual((len(rows), rows[4]["latency_ms_p50"], rows[4]["workers"]), (5, "5", "7"))

    def test_verdicts(self) -> None:
        for options, verdict in [
            ("--rate 200/s --work 1ms --call 20ms", "healthy"),
            ("--rate 200/s --call exp:20ms --timeout 20ms", "timeout_too_short"),
            ("--rate 900/s --work 1ms --call 20ms --dependency-rate 200/s", "dependency_saturated"),
            ("--rate 900/s --work 1ms --call 20ms", "workers_blocked"),
            ("--rate 900/s --work 20ms --call 1ms", "workers_busy"),
            ("--rate 900/s --call 20ms --slots 8", "several_limits"),
        ]:
            answer = self.answer(f"pool diagnose --workers 8 {options} --duration 40s --runs 2")
            self.assertEqual(answer["verdict"], verdict)

    def test_size_finds_what_erlang_c_gives(self) -> None:
        def p99_wait(workers: int) -> float:
            return math.log(100 * erlang_c(workers, 6.6)) * 22 / (workers - 6.6)

        fewest = next(count for count in range(7, 99) if p99_wait(count) < 14)
        answer = self.answer("pool size --rate 300/s --call exp:22ms --target 'wait-p99<14ms' --duration 100s")
        self.assertEqual(answer["workers"], fewest)

    def test_size_names_the_obstacle(self) -> None:
        for options, obstacle in [("--call 300ms", "service_time"), ("--call 20ms --slots 2", "dependency_slots")]:
            answer = self.answer(f"pool size --rate 300/s {options} --target 'p99<250ms' --duration 30s")
            self.assertEqual((answer["workers"], answer["obstacle"]), (None, obstacle))
            self.assertIsNone(answer["worker_utilization"])

    def test_size_tells_of_starved_clients(self) -> None:
        # Newest first, one worker serves the same client for ever, and the other 9 never.
        answer = self.answer("pool size --clients 10 --call 10ms --lifo --target 'p99<50ms' --duration 100s")
        self.assertEqual((answer["workers"], answer["overdue"]), (1, 9))
        self.assertIn("9 requests still waiting", answer["conclusion"])

    def test_a_run_in_which_nothing_ends_is_inconclusive(self) -> None:
        answer = self.answer("pool diagnose --workers 8 --rate 300/s --call 10s --duration 2s --warmup 0")
        self.assertEqual(answer["verdict"], "inconclusive")
        self.assertIn("lengthen --duration", answer["conclusion"])

    def test_each_scenario_is_the_run_of_its_options(self) -> None:
        shared = "--workers 4 --rate 100/s --duration 20s --runs 2"
        calls = ["lognormal:p50=20ms,p99=90ms", "exp:30ms"]
        scenarios = self.answer(f"pool compare --vary call={','.join(calls)} --vary lifo=off,on {shared}")["scenarios"]
        alone = [self.answer(f"pool run --call {call} {order} {shared}") for call in calls for order in ("", "--lifo")]
        self.assertEqual([each["latency_ms"] for each in scenarios], [each["latency_ms"] for each in alone])

    def test_an_overloaded_scenario_is_not_named_the_best(self) -> None:
        # Both serve the workers' 100/s, and the endless queue never idles them.
        answer = self.answer("pool compare --vary queue=none,5 --workers 10 --rate 150/s --call 100ms --duration 60s")
        self.assertIn("overloaded with queue=none", answer["conclusion"])
        self.assertTrue(answer["conclusion"].endswith("with queue=5."), answer["conclusion"])

    def test_bad_usage(self) -> None:
        run = "pool run --workers 8 --rate 300/s "
        for line, cause in [
            ("", "no command"),
            ("pool walk", "unknown command 'walk'"),
            ("pool run --rate 300/s", "--workers 8"),
            (run + "--rate 300", "as in 300/s"),
            (run + "--call 20", "as in 20ms"),
            (run + "--call", "needs a value"),
            (run + "--workers 0", "at least 1"),
            (run + "--worker 8", "did you mean --workers"),
            (run + "--clients 5", "choose one"),
            (run + "--call lognormal:p50=9ms,p99=1ms", "higher percentile"),
            (run + "--duration 10s --warmup 10s", "--warmup"),
            (run + "--duration 10s --outage 30s..40s", "after the run's end"),
            (run + "--rate 1M/s --duration 9d", "past the limit"),
            ("pool run --workers 8 --clients 400 --queue 0 --call 20ms", "add --think"),
            ("pool size --clients 400 --queue 9 --call 20ms --target 'p99<1s'", "add --think"),
            ("pool diagnose --workers 1 --clients 100000 --call 1ms --duration 1h", "past the limit"),
            ("pool size --rate 1/s --target p99", "in quotes"),
            ("pool compare --rate 1/s --vary workers=1,x", "--vary workers"),
        ]:
            with self.subTest(line):
                self.assert_refused(line, 2, cause)
