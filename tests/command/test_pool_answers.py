"""Questions whose answers a short run gets wrong, and arithmetic knows."""

import math
import random

from harness import CommandTest
from queueing import erlang_b, fewest_for_p99_wait, mean_wait_of_clients, p99_latency, share_slower_than

QUICK = "--effort 0.05"


class Sizes(CommandTest):
    def test_a_size_is_over_the_offered_load(self) -> None:
        for traffic, workers in [
            ("--rate 5000/s --call exp:100ms", 501),
            ("--rate 5000/s --work 100ms", 501),
            ("--rate 1003/s --paced --call 10ms", 11),
            ("--rate 1000/s --paced --call 10ms", 10),
            ("--rate 1003/s --paced --call 10ms --duration 10s", 11),
            ("--rate 500/s --paced --call 10ms --at 20s:rate=1003/s", 11),
        ]:
            with self.subTest(traffic):
                self.assertEqual(self.answer(f"pool size {traffic} --target 'p99<1s' {QUICK}")["workers"], workers)

    def test_a_large_pool_is_sized_as_erlang_c_does(self) -> None:
        self.assertEqual(fewest_for_p99_wait(0.1, 20000, 0.25), 5012)
        for more in ["", "--timeout 10s", "--queue 100000", "--slots 9000"]:
            with self.subTest(more):
                answer = self.answer(f"pool size --rate 20000/s --call exp:250ms --target 'wait-p99<100ms' {more} {QUICK}")
                self.assertEqual(answer["workers"], 5012)

    def test_a_heavy_tail_needs_room_over_its_load(self) -> None:
        # With workers to spare, those in use are Poisson for any shape, with a deviation of 86 here.
        # Such long calls make waits of seconds, so the pool must seldom be full.
        answer = self.answer(f"pool size --rate 11000/s --call lognormal:p50=50ms,p99=10s --target 'wait-p99<100ms' {QUICK}")
        self.assertAlmostEqual(answer["offered_load"], 7357.5, delta=1)
        self.assertTrue(1.5 < (answer["workers"] - 7357.5) / 86 < 3, answer["workers"])
        self.assertEqual((answer["settled"], "approximate" in answer["doubts"]), (False, True))
        self.assertIn("rough estimate", answer["conclusion"])

    def test_closed_clients_always_keep_up(self) -> None:
        answer = self.answer(f"pool size --clients 50 --call exp:20ms --target 'p99<500ms' {QUICK}")
        # With two workers, a request waits for 48 ends at 100/s: a p99 of about 680 ms with its own.
        self.assertEqual(answer["workers"], 3)
        self.assertAlmostEqual(answer["with_one_fewer_ms"], 680, delta=20)
        self.assertRegex(answer["conclusion"], r"With one fewer, p99 is 6\d\d ms")

    def test_clients_with_one_pause_do_not_come_in_waves(self) -> None:
        for think in ("30s", "uniform:29s..31s", "exp:30s"):
            with self.subTest(think):
                answer = self.answer(f"pool run --workers 5 --clients 5000 --think {think} --call exp:20ms {QUICK}")
                self.assertAlmostEqual(answer["queue_wait_ms"]["mean"], 1000 * mean_wait_of_clients(5000, 30, 5, 0.02), delta=0.5)
        fewest = next(count for count in range(150, 999) if mean_wait_of_clients(10000, 1, count, 0.02) < 0.1)
        answer = self.answer("pool size --clients 10000 --think 1s --call exp:20ms --target 'wait-mean<100ms' --effort 0.2")
        self.assertAlmostEqual(answer["workers"], fewest, delta=1)

    def test_more_clients_than_a_run_can_serve_are_sized_by_littles_law(self) -> None:
        answer = self.answer("pool size --clients 10000 --think 1s --call exp:20ms --target 'wait-mean<250ms' --effort 0.005")
        self.assertIn(answer["workers"] - math.ceil(10000 * 0.02 / 1.27), (0, 1))
        self.assertIn("approximate", answer["doubts"])

    def test_a_size_set_by_rejections_says_so(self) -> None:
        fewest = next(count for count in range(1, 99) if erlang_b(count, 5) <= 1e-4)
        answer = self.answer("pool size --rate 250/s --call exp:20ms --queue 0 --max-failed 0.01% --target 'p99<1s' --effort 0.1")
        self.assertEqual(answer["workers"], fewest)
        self.assertRegex(answer["conclusion"], r"With one fewer, it fails 0\.01\d*% of requests")

    def test_a_target_may_include_its_limit(self) -> None:
        line = f"pool size --rate 100/s --paced --call 10ms {QUICK} --target "
        self.assertEqual(self.answer(line + "'p99<=10ms'")["workers"], 1)
        self.assertEqual(self.answer(line + "'p99<10ms'")["obstacle"], "service_time")


class Capacities(CommandTest):
    def test_the_rate_is_where_erlang_c_meets_the_target(self) -> None:
        for traffic, factor in [("--rate 100/s", 1 / 100), ("--rate 90000/s", 1 / 90000), ("", None)]:
            answer = self.answer(f"pool capacity --workers 8 {traffic} --call exp:20ms --target 'p99<120ms' {QUICK}")
            self.assertAlmostEqual(share_slower_than(0.12, 8, answer["rate_per_s"], 0.02), 0.01, delta=1e-5)
            self.assertEqual((answer["bottleneck"], answer["settled"]), ("workers", True))
            self.assertAlmostEqual(answer["factor"], factor and factor * answer["rate_per_s"])

    def test_what_gives_way_first(self) -> None:
        for limits, rate, bottleneck in [
            ("--workers 4", 200, "workers"),
            ("--workers 99 --cores 1", 200, "cores"),
            ("--workers 99 --slots 6", 400, "dependency_slots"),
            ("--workers 99 --dependency-rate 70/s", 70, "dependency_rate"),
        ]:
            answer = self.answer(f"pool capacity {limits} --rate 10/s --paced --work 5ms --call 15ms --target 'p99<1s' {QUICK}")
            self.assertEqual(answer["bottleneck"], bottleneck)
            self.assertTrue(0.99 * rate < answer["rate_per_s"] <= rate * 1.000001, answer["rate_per_s"])

    def test_closed_clients_are_counted(self) -> None:
        # Each round takes 10 ms for every client, and a client thinks for 1 s of it.
        answer = self.answer(f"pool capacity --workers 1 --clients 10 --think 1s --call 10ms --target 'mean<505ms' {QUICK}")
        self.assertEqual((answer["clients"], answer["factor"]), (150, 15))
        self.assertAlmostEqual(answer["rate_per_s"], 100, delta=0.1)

    def test_no_traffic_is_light_enough_to_miss_an_outage(self) -> None:
        for length in ("", "--duration 60s --runs 3"):
            answer = self.answer(f"pool capacity --workers 8 --call exp:20ms --outage 20s..25s --target 'p99<400ms' {length}")
            self.assertEqual((answer["rate_per_s"], answer["obstacle"]), (None, "outage"))

    def test_no_traffic_or_any(self) -> None:
        none = self.answer(f"pool capacity --workers 8 --call 300ms --target 'p99<250ms' {QUICK}")
        self.assertEqual((none["rate_per_s"], none["obstacle"], none["without_limits_ms"]), (None, "service_time", 300))
        free = self.answer(f"pool capacity --workers 8 --nonblocking --call 20ms --target 'p99<250ms' {QUICK}")
        self.assertEqual((free["at_least"], free["bottleneck"]), (True, None))


class Verdicts(CommandTest):
    def test_the_load_vetoes_steady(self) -> None:
        for pool, load in [
            ("--workers 10000 --rate 11000/s --call lognormal:mean=1s,sigma=2.5", 1.1),
            ("--workers 10 --rate 100.5/s --call exp:100ms", 1.005),
            ("--workers 99 --slots 10 --rate 100.1/s --call exp:100ms --duration 60s", 1.001),
            ("--workers 99 --cores 2 --rate 100/s --work exp:20ms", 1),
            ("--workers 99 --dependency-rate 100/s --rate 50/s --call 1ms --at 30s:rate=101/s", 1.01),
        ]:
            with self.subTest(pool):
                run, diagnosis = (self.answer(f"pool {name} {pool} {QUICK}") for name in ("run", "diagnose"))
                self.assertEqual((run["steady"], run["keeps_up"], diagnosis["steady"]), (False, False, False))
                self.assertAlmostEqual(run["load"], load)
                self.assertIn("overloaded", run["conclusion"])
                self.assertNotEqual(diagnosis["verdict"], "healthy")

    def test_an_overload_outgrows_any_timeout(self) -> None:
        # At a load of 1.25, waits pass a timeout after five times its length, and never come back.
        pool = f"pool run --workers 8 --rate 100/s --call exp:100ms {QUICK} --timeout "
        collapsed, early = self.answer(pool + "8s"), self.answer(pool + "10m")
        self.assertEqual((collapsed["goodput_per_s"], collapsed["doubts"]), (0, []))
        self.assertEqual(early["doubts"], ["short_warmup"])
        self.assertIn("timeouts may fail far more", early["conclusion"])
        self.assertEqual(self.answer(pool + "10m --lifo")["doubts"], [])

    def test_a_fix_that_misses_the_cause_gains_nothing_by_a_shorter_run(self) -> None:
        for more in ["--timeout 1s", "--timeout 4s", "--timeout 3s --retries 2"]:
            with self.subTest(more):
                answer = self.answer(f"pool diagnose --workers 40 --slots 20 --rate 2400/s --call exp:10ms {more} {QUICK}")
                self.assertEqual(answer["verdict"], "dependency_saturated")
                self.assertAlmostEqual(answer["what_if"]["no_caller_limits"]["gain"], 0, delta=0.01)

    def test_no_gain_is_quoted_over_nothing(self) -> None:
        answer = self.answer(f"pool diagnose --workers 8 --rate 100/s --call exp:100ms --timeout 2s {QUICK}")
        self.assertEqual(answer["goodput_per_s"], 0)
        self.assertRegex(answer["conclusion"], r"would serve [\d.]+/s, with")

    def test_a_scenario_does_not_depend_on_its_neighbours(self) -> None:
        shared = f"--workers 10 --call exp:100ms {QUICK}"
        answer = self.answer(f"pool compare --vary rate=105/s,20000/s {shared}")
        self.assertEqual([each["steady"] for each in answer["scenarios"]], [False, False])
        self.assertIn("No scenario keeps up", answer["conclusion"])
        beside_finer = self.answer(f"pool compare --vary work=1ms,1us --rate 80/s {shared}")["scenarios"][0]
        self.assertEqual(beside_finer["latency_ms"], self.answer(f"pool run --work 1ms --rate 80/s {shared}")["latency_ms"])

    def test_steady_scenarios_are_not_denied(self) -> None:
        answer = self.answer(f"pool compare --vary queue=0,5 --workers 10 --rate 150/s --call 100ms {QUICK}")
        self.assertNotIn("No scenario keeps up", answer["conclusion"])

    def test_starving_is_not_keeping_up(self) -> None:
        answer = self.answer(f"pool run --workers 10 --clients 100 --call 20ms --lifo {QUICK}")
        self.assertEqual((answer["steady"], answer["keeps_up"], answer["starved"]), (True, False, 90))
        self.assertNotIn("keeps up", answer["conclusion"])

    def test_many_clients_are_diagnosed(self) -> None:
        answer = self.answer(f"pool diagnose --workers 8 --clients 10000 --call exp:20ms {QUICK}")
        self.assertEqual(answer["verdict"], "workers_blocked")
        self.assertAlmostEqual(answer["what_if"]["nonblocking"]["gain"], 10000 / 8, delta=40)

    def test_a_what_if_sees_clients_who_think_for_longer_than_it_runs(self) -> None:
        answer = self.answer("pool diagnose --workers 8 --clients 20000 --think 10s --call exp:20ms --effort 0.01")
        self.assertEqual(answer["verdict"], "workers_blocked")
        self.assertAlmostEqual(answer["what_if"]["no_limits"]["goodput_per_s"], 20000 / 10.02, delta=60)

    def test_a_healthy_pool_shows_what_waiting_costs(self) -> None:
        answer = self.answer("pool diagnose --workers 10 --rate 93/s --call exp:100ms --effort 0.1")
        p99 = {name: each["latency_ms"]["p99"] for name, each in answer["what_if"].items()}
        self.assertAlmostEqual(p99["as_is"], 1000 * p99_latency(10, 93, 0.1), delta=50)
        self.assertAlmostEqual(p99["no_caller_limits"], 100 * math.log(100), delta=10)
        self.assertIn("But requests wait", answer["conclusion"])

    def test_more_capacity_is_not_denied_where_it_helps(self) -> None:
        line = f"pool diagnose --rate 200/s --call exp:20ms --timeout 70ms {QUICK} --workers "
        self.assertIn("would not save them", self.answer(line + "99")["conclusion"])
        for workers in "567":
            self.assertNotIn("would not save them", self.answer(line + workers)["conclusion"])

    def test_a_retry_storm_calls_for_fewer_retries(self) -> None:
        for pool in ["--rate 250/s --outage 30s..40s", "--rate 250/s --slots 30 --outage 5s..10s", "--rate 299/s"]:
            with self.subTest(pool):
                answer = self.answer(f"pool diagnose --workers 30 --call exp:100ms --timeout 1.2s --retries 3 {pool} {QUICK}")
                self.assertEqual(answer["verdict"], "retry_storm")
                self.assertTrue(answer["what_if"]["fewer_retries"]["steady"])

    def test_a_fix_that_is_enough_alone_stands_out(self) -> None:
        pool = "--workers 5 --clients 200 --think 1s --call exp:20ms --timeout 1s --retries 2 --outage 20s..30s"
        answer = self.answer(f"pool diagnose {pool} {QUICK}")
        self.assertEqual(answer["verdict"], "dependency_saturated")
        self.assertGreater(answer["what_if"]["no_caller_limits"]["gain"], answer["what_if"]["no_limits"]["gain"] / 3)

    def test_words(self) -> None:
        line = "pool run --workers 8 --rate 9/s --timeout 1s --retries 1 --duration 200s --call 5ms --call 7ms"
        self.assertIn("retried once", self.output(line))
        answer = self.answer(line)
        self.assertEqual(answer["latency_ms"]["p50"], 7)
        self.assertIn("--call is given more than once", answer["warnings"][0])


class Recovery(CommandTest):
    POOL = "pool run --workers 30 --rate 280/s --call 100ms --outage 30s..60s"

    def test_a_backlog_drains_at_the_spare_capacity(self) -> None:
        for pool, seconds in [
            (self.POOL, 30 * 280 / 20),
            ("pool run --workers 4 --rate 100/s --call exp:10ms --outage 1200s..1212s --runs 3", 4),
            ("pool run --workers 3 --rate 1/s --call exp:2s --outage 10min..20min", 600 / 0.5),
            ("pool run --workers 8 --rate 300/s --call exp:20ms --at 60s:rate=600/s --at 90s:rate=300/s", 60),
            ("pool run --workers 60 --slots 30 --rate 200/s --call 100ms --outage 5s..9s --outage 30s..40s", 20),
        ]:
            with self.subTest(pool):
                answer = self.answer(pool)
                self.assertEqual((answer["steady"], answer["recovery"]), (True, "complete"))
                self.assertAlmostEqual(answer["recovery_s"], seconds, delta=seconds / 12)

    def test_the_worst_spell_is_in_every_output(self) -> None:
        spell = self.answer(self.POOL + " --html page.html")["worst_spell"]
        for key, exact in [("from_s", 30), ("to_s", 480), ("peak_backlog", 30 * 280), ("peak_latency_ms", 30000)]:
            self.assertAlmostEqual(spell[key], exact, delta=exact / 20)
        for text in (self.output(self.POOL), (self.folder / "page.html").read_text()):
            self.assertIn("Time to recover", text)
            self.assertIn("Its peak backlog", text)

    def test_a_chance_pile_up_is_not_taken_for_the_spell(self) -> None:
        answer = self.answer("pool run --workers 4 --rate 2/s --call lognormal:mean=1s,sigma=2 --outage 100s..200s")
        self.assertAlmostEqual(answer["worst_spell"]["from_s"], 100, delta=15)
        self.assertAlmostEqual(answer["worst_spell"]["peak_backlog"], 200, delta=30)

    def test_a_run_that_ends_first_projects_the_drain(self) -> None:
        answer = self.answer(self.POOL + " --duration 200s")
        self.assertEqual((answer["duration_s"], answer["recovery"], answer["keeps_up"]), (200, "under_way", False))
        self.assertAlmostEqual(answer["recovery_s"], 420, delta=50)

    def test_a_storm_never_recovers(self) -> None:
        answer = self.answer(self.POOL + " --timeout 1s --retries 1")
        self.assertEqual((answer["steady"], answer["recovery"], answer["recovery_s"]), (False, "never", None))


class Doubts(CommandTest):
    def test_a_run_too_short_for_its_load_says_so(self) -> None:
        line = "pool run --workers 8 --call exp:20ms --duration 60s --rate "
        answer = self.answer(line + "392/s")
        self.assertEqual(answer["duration_s"], 60)
        self.assertIn("too short", answer["warnings"][0])
        self.assertEqual(self.answer(line + "200/s")["warnings"], [])

    def test_a_small_sample_leaves_a_stated_doubt(self) -> None:
        draw = random.Random(3)
        self.write("few.txt", "".join(f"{draw.lognormvariate(3, 1.2):.2f}ms\n" for _ in range(200)))
        answer = self.answer(f"pool run --workers 8 --rate 150/s --call file:few.txt {QUICK}")
        doubt = answer["resampled"]["latency_ms"]["p99"]
        self.assertTrue(doubt["low"] < 1000 * 0.02 * math.exp(1.2 * 2.326) < doubt["high"], doubt)
        self.assertTrue(any("resampled" in warning for warning in answer["warnings"]))
