"""The service commands, against arithmetic, and their reports."""

import csv
import html
import io
import json
import math
import shutil
from pathlib import Path

from harness import CommandTest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/services"
QUICK = "--effort 0.05"
# Many workers that only call a few: M/M/4 at a load of 3.
TWO_TIERS = """
pools: {web: {workers: 40}, db: {workers: 4}}
operations:
  page: {pool: web, steps: [call: query]}
  query: {pool: db, steps: [wait: exp:20ms]}
traffic: {users: {rate: 150/s, call: page}}
"""


def erlang_wait_ms(workers, rate, mean_ms):
    load = rate * mean_ms / 1000
    waiting = load**workers / math.factorial(workers) * workers / (workers - load)
    served_at_once = sum(load**n / math.factorial(n) for n in range(workers))
    return waiting / (waiting + served_at_once) * mean_ms / (workers - load)


class ServiceTest(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(EXAMPLES, self.folder, dirs_exist_ok=True)
        self.write("tiers.yaml", TWO_TIERS)

    def ask(self, line):
        return self.answer(f"service {line} {QUICK}")

    def assert_near(self, figure, expected, share):
        self.assertAlmostEqual(figure, expected, delta=expected * share)


class Arithmetic(ServiceTest):
    def test_run_gives_erlangs_times_and_says_where_they_go(self):
        answer = self.answer("service run tiers.yaml --duration 400s")
        wait = erlang_wait_ms(4, 150, 20)
        self.assertEqual((answer["steady"], answer["deadlock"], answer["recovery_s"]), (True, None, None))
        self.assert_near(answer["pools"]["db"]["queue_wait_ms"]["mean"], wait, 0.08)
        self.assert_near(answer["pools"]["db"]["worker_utilization"], 0.75, 0.01)
        self.assert_near(answer["traffic"]["users"]["throughput_per_s"], 150, 0.01)
        (at_db,) = [part for part in answer["operations"]["page"]["time"] if part["pool"] == "db"]
        self.assert_near(at_db["queued_ms"], wait, 0.08)
        self.assert_near(at_db["served_ms"], 20, 0.01)

    def test_an_overloaded_service_has_no_latency(self):
        answer = self.ask("run tiers.yaml --set users.rate=202/s")
        self.assertEqual((answer["steady"], answer["bottleneck"]), (False, "db"))
        self.assertIsNone(answer["operations"]["page"]["latency_ms"]["p99"])
        self.assertIn("101% of that pool's workers", answer["conclusion"])

    def test_a_quiet_pool_cannot_hide_its_overload_beside_a_busy_one(self):
        # Two workers that each think for 200 ms and then take turns at one connection for 200 ms keep
        # it 80% busy, by mean value analysis. So they serve 4 a second at most, though each load is 92%.
        model = ("pools: {web: {workers: 100}, jobs: {workers: 2}, db: {workers: 1}}\n"
                 "operations: {page: {pool: web, steps: [wait: 10ms]}, export: {pool: jobs, steps: [wait: exp:200ms, call: query]},\n"
                 "             query: {pool: db, steps: [wait: exp:200ms]}}\n"
                 "traffic: {users: {rate: 300/s, call: page}, staff: {rate: 4.6/s, call: export}}\n")
        for changes in ("", "changes: [{at: 20s, until: 21s, outage: web}]\n"):
            with self.subTest(changes):
                self.write("quiet.yaml", model + changes)
                over, under = (self.answer(f"service run quiet.yaml --set staff.rate={rate}/s --duration 800s --runs 3") for rate in (4.6, 3.4))
                self.assertEqual((over["steady"], over["pools"]["jobs"]["steady"], over["pools"]["web"]["steady"]), (False, False, True))
                self.assertTrue(under["steady"])

    def test_stalls_that_drain_are_no_overload(self):
        # Each minute a job holds the lock for 10 s, in which 2,000 requests pile up. They drain in 3 s.
        self.write("stalls.yaml", "pools: {web: {workers: 50}, lock: {workers: 1}}\n"
                   "operations: {page: {pool: web, steps: [call: read]}, read: {pool: lock, steps: [wait: 1ms]},\n"
                   "             job: {pool: lock, steps: [wait: 10s]}}\n"
                   "traffic: {users: {rate: 200/s, call: page}, cron: {rate: 1/min, paced: true, call: job}}\n")
        for duration in range(300, 360, 10):
            with self.subTest(duration):
                self.assertTrue(self.answer(f"service run stalls.yaml --duration {duration}s --warmup 30s --runs 2")["steady"])

    def test_diagnose_tells_the_cause_from_what_is_blocked_on_it(self):
        answer = self.ask("diagnose tiers.yaml --set users.rate=300/s")
        self.assertEqual((answer["bottleneck"], answer["blocked"]), ("db", ["web"]))
        self.assert_near(answer["what_if"]["no_limits"]["gain"], 300 / 200 - 1, 0.05)
        self.assertEqual(self.ask("diagnose tiers.yaml --set web.workers=2")["bottleneck"], "web")
        self.assertIsNone(self.ask("diagnose tiers.yaml --set users.rate=20/s")["bottleneck"])

    def test_a_late_collapse_does_not_flatter_the_other_fixes(self):
        for late in ("users.rate=240/s --set users.timeout=2s", "users.rate=190/s --set users.timeout=500ms --set users.retries=3"):
            with self.subTest(late):
                what_if = self.ask(f"diagnose tiers.yaml --set {late}")["what_if"]
                self.assertLess(what_if["as_is"]["goodput_per_s"], 150)
                self.assertAlmostEqual(what_if["web.no_limits"]["goodput_per_s"], what_if["as_is"]["goodput_per_s"], delta=10)

    def test_size_finds_erlangs_workers_or_the_obstacle(self):
        self.assertLess(erlang_wait_ms(6, 150, 20), 1.2)
        self.assertGreater(erlang_wait_ms(5, 150, 20), 1.2)
        answer = self.ask("size tiers.yaml --size db --target 'db.wait-mean<1.2ms'")
        self.assertEqual((answer["workers"], answer["obstacle"]), ({"db": 6}, None))
        answer = self.ask("size tiers.yaml --size web,db --target 'p99<50ms'")
        self.assertEqual((answer["workers"], answer["obstacle"]), (None, "service_time"))
        answer = self.ask("size tiers.yaml --size web --target 'p99<1s' --set db.workers=2")
        self.assertEqual((answer["workers"], answer["bottleneck"]), (None, "db"))

    def test_a_rare_endpoint_gets_enough_requests_for_its_quantile(self):
        self.write("rare.yaml", "pools: {web: {workers: 50}}\n"
                   "operations: {page: {pool: web, steps: [wait: 5ms]}, pay: {pool: web, steps: [wait: exp:100ms]}}\n"
                   "traffic: {users: {rate: 500/s, mix: {page: 99.9%, pay: 0.1%}}}\n")
        p99 = 100 * math.log(100)
        for question in ("size rare.yaml --size web", "capacity rare.yaml"):
            with self.subTest(question):
                answer = self.answer(f"service {question} --target pay.p99<{p99 * 0.85:.0f}ms --effort 0.5")
                self.assertEqual(answer["obstacle"], "service_time")
                self.assert_near(answer["targets"][0]["without_limits_ms"], p99, 0.1)

    def test_an_answer_meets_its_targets_in_its_own_figures(self):
        limit = 20 + erlang_wait_ms(5, 150, 20)
        for seed in range(6):
            for question in ("size tiers.yaml --size db", "capacity tiers.yaml"):
                with self.subTest(question, seed=seed):
                    self.assertTrue(self.ask(f"{question} --target 'mean<{limit}ms' --seed {seed}")["targets"][0]["met"])

    def test_an_outage_is_not_blamed_on_the_workers_that_it_blocks(self):
        self.write("outage.yaml", "pools: {web: {workers: 8}, bank: {workers: 100}}\n"
                   "operations: {page: {pool: web, steps: [wait: 10ms]}, pay: {pool: web, steps: [call: charge]},\n"
                   "             charge: {pool: bank, steps: [wait: 100ms]}}\n"
                   "traffic: {users: {rate: 200/s, mix: {page: 98%, pay: 2%}}}\n"
                   "changes: [{at: 20s, until: 50s, outage: bank}]\n")
        for question in ("run", "diagnose"):
            answer = self.ask(f"{question} outage.yaml")
            self.assertEqual((answer["bottleneck"], answer["cause"]), ("bank", "outage"))

    def test_a_replay_is_never_too_short(self):
        self.write("replay.yaml", TWO_TIERS.replace("rate: 150/s", f"arrivals: 'file:{EXAMPLES.parent}/access.log'"))
        self.assertEqual(self.ask("run replay.yaml --set db.workers=1")["doubts"], [])
        # Four workers of 20 ms serve 200 a second, and the log has 39.
        self.assertTrue(3 < self.ask("capacity replay.yaml --target p99<300ms")["factor"] < 200 / 39)

    def test_capacity_finds_erlangs_rate(self):
        limit = 20 + erlang_wait_ms(4, 120, 20)
        answer = self.answer(f"service capacity tiers.yaml --target 'mean<{limit}ms' --duration 100s")
        self.assert_near(answer["rate_per_s"], 120, 0.04)
        self.assert_near(answer["factor"], answer["rate_per_s"] / 150, 1e-6)
        self.assertEqual(answer["bottleneck"], "db")


class Questions(ServiceTest):
    """Each example shows what the manual says that it does."""

    def ask(self, line):
        return self.answer(f"service {line} --runs 2" + ("" if "--duration" in line else " --duration 150s"))

    def scenarios(self, line):
        return self.ask(f"compare {line}")["scenarios"]

    def test_a_pool_of_its_own_saves_the_fast_endpoint(self):
        shared, apart = self.scenarios("slow-report.yaml --vary report.pool=web,reports --duration 20m")
        self.assertGreater(shared["operations"]["page"]["latency_ms"]["p99"], 500)
        self.assert_near(apart["operations"]["page"]["latency_ms"]["p99"], 20 * math.log(100), 0.05)

    def test_busy_workers_wait_for_connections(self):
        answer = self.ask("diagnose busy-workers.yaml")
        self.assertEqual((answer["bottleneck"], answer["blocked"]), ("connections", ["web"]))
        self.assert_near(answer["goodput_per_s"], 4 / 0.026, 0.02)

    def test_a_retry_storm_outlasts_its_outage_unless_retries_are_held_back(self):
        storm = self.ask("run retry-storm.yaml")
        self.assertEqual((storm["recovery"], storm["recovery_s"]), ("never", None))
        budgets = " ".join(f"--set {layer}.retry-budget=10%" for layer in ("users", "page", "lookup"))
        self.assertLess(self.ask(f"run retry-storm.yaml {budgets}")["recovery_s"], 60)
        self.assertLess(self.ask("run retry-storm.yaml --set lookup.breaker=on")["recovery_s"], 20)

    def test_only_single_flight_survives_the_flush(self):
        without, with_it = self.scenarios("cache-flush.yaml --vary products.single-flight=off,on")
        self.assertLess(with_it["recovery_s"], 60)
        self.assertIsNone(without["recovery_s"])

    def test_nested_pools_deadlock_unless_there_is_a_spare(self):
        stuck, spare = self.scenarios("nested-pools.yaml --vary connections.workers=8,9 --duration 5m")
        self.assertEqual((stuck["deadlock"], stuck["steady"]), (["connections"], False))
        self.assertEqual((spare["deadlock"], spare["steady"]), (None, True))
        bounded = self.ask("run nested-pools.yaml --set connections.max-wait=1s")
        self.assertEqual((bounded["deadlock"], bounded["circular_wait"], spare["circular_wait"]), (None, False, True))

    def test_no_answer_deadlocks_in_its_own_runs(self):
        for question in ("size --size connections --set web.workers=50", "capacity"):
            answer = self.answer(f"service {question} nested-pools.yaml --target p99<500ms --effort 0.05")
            self.assertEqual((answer["obstacle"], answer["deadlock"]), (None, None))
            self.assertIn("a rarer deadlock may remain", answer["conclusion"])

    def test_a_capacity_does_not_collapse_under_its_own_slowdown(self):
        self.write("crowd.yaml", "pools: {db: {workers: 200, slowdown: [2%, 0.1%]}}\n"
                   "operations: {query: {pool: db, steps: [wait: exp:10ms]}}\n"
                   "traffic: {users: {rate: 500/s, call: query}}\n")
        rate = self.answer("service capacity crowd.yaml --target p99<1s --effort 0.1")["rate_per_s"]
        self.assertTrue(self.answer(f"service run crowd.yaml --set users.rate={rate}/s --effort 0.1")["steady"])

    def test_a_capacity_with_changes_meets_its_own_target(self):
        shop = (self.folder / "shop.yaml").read_text()
        self.write("shop.yaml", shop + "changes: [{at: 200s, until: 260s, slow: db, by: 3}]\n")
        answer = self.answer("service capacity shop.yaml --target item.p99<3s --effort 0.2")
        self.assertTrue(answer["targets"][0]["met"], answer["conclusion"])


class Reports(ServiceTest):
    def test_every_format_holds_the_same_answer(self):
        for line in [
            "run shop.yaml",
            "diagnose shop.yaml",
            "size shop.yaml --size db --target 'p99<1s'",
            "capacity shop.yaml --target 'p99<1s'",
        ]:
            with self.subTest(line):
                line = f"service {line} --duration 30s --runs 2"
                answer = self.answer(line)
                rows = {row["name"]: row for row in csv.DictReader(io.StringIO(self.output(line + " --format csv")))}
                self.assertEqual(float(rows["item"]["latency_ms_p99"]), answer["operations"]["item"]["latency_ms"]["p99"])
                self.assertEqual(float(rows["items"]["hit_share"]), answer["caches"]["items"]["hit_share"])
                self.assertTrue(" ".join(self.output(line).split()).endswith(answer["conclusion"]))
                self.assertIn(answer["conclusion"], html.unescape(self.output(line + " --html -")))

    def test_the_series_is_of_the_run_that_was_measured(self):
        line = "service run tiers.yaml --duration 20s --warmup 0 --runs 1"
        rows = list(csv.DictReader(io.StringIO(self.output(line + " --series - --interval 1s"))))
        self.assertEqual([float(row["time_s"]) for row in rows], list(range(1, 21)))
        served = sum(float(row["pools_db_throughput_per_s"]) for row in rows) / 20
        self.assertAlmostEqual(served, self.answer(line)["pools"]["db"]["throughput_per_s"])

    def test_threads_do_not_change_the_answer(self):
        line = "service diagnose shop.yaml --duration 30s --runs 3"
        self.assertEqual(self.answer(f"{line} --jobs 1"), self.answer(f"{line} --jobs 3"))

    def test_names_stay_text(self):
        pool, operation, traffic = '=1+1,"x"', "<script>a.b</script>%s%n", "@x\x1b[2J\n\u00e7"
        model = {
            "pools": {pool: {"workers": 1}},
            "operations": {operation: {"pool": pool, "steps": [{"work": "exp:9ms"}]}},
            "traffic": {traffic: {"rate": "90/s", "call": operation}},
            "changes": [{"at": "5s", "until": "6s", "outage": pool}],
        }
        self.write("m.json", json.dumps(model))
        for line in ["run", "diagnose", f"size --size '{pool}' --target '{operation}.p99<9s'"]:
            line = f"service {line} m.json --duration 30s --runs 2"
            with self.subTest(line):
                answer = self.answer(line)
                self.assertEqual((list(answer["pools"]), list(answer["operations"])), ([pool], [operation]))
                self.assertIn("@x\\x1b[2J\\x0a\u00e7", self.output(line))
                page = self.output(line + " --html -")
                self.assertNotRegex(page, "<script|\x1b")
                self.assertIn(operation, html.unescape(page))
                sheets = self.output(line + " --format csv") + self.output(line + " --series -")
                cells = [cell for row in csv.reader(io.StringIO(sheets)) for cell in row]
                self.assertIn("'" + pool, cells)
                self.assertFalse([cell for cell in cells if cell.startswith(("=", "@"))])

    def test_no_input_is_overwritten(self):
        self.assert_refused("service run shop.yaml --html shop.yaml", 2, "overwrite")
        self.assert_refused("service run shop.yaml --series stock.csv", 2, "overwrite")
