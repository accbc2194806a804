"""The manual's six questions about fleets, asked of their examples; and the page for a manager."""

import csv
import io
import math
import re
import shutil
from pathlib import Path

from harness import CommandTest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/services"


class FleetTest(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(EXAMPLES, self.folder, dirs_exist_ok=True)


class Questions(FleetTest):
    def test_the_pods_that_outlive_a_zone(self):
        # 400/s of 60 ms keep 24 workers busy, so 7 pods must be left. Of 10, a zone takes 4; of 11 too.
        line = "service size zone-loss.yaml --size api.replicas --target 'p99<250ms'"
        for spare in (0, 1):
            answer = self.answer(f"{line} --spare {spare}")
            self.assertEqual(answer["replicas"], {"api": 11 + spare})
            self.assertAlmostEqual(answer["cost_per_month"], 35 * (11 + spare))

    def test_what_rides_out_a_spike(self):
        # The peak keeps 21 workers busy, and no new pod is in time for it. So 6 pods must be there,
        # and the 7 workers that are busy before it must ask for more than 5: 7 / 20 is 35%.
        self.assertFalse(self.answer("service run spike.yaml")["keeps_up"])
        line = "service size spike.yaml --target 'p99<1s' --size api.autoscale."
        self.assertIn("a minimum of 6 replicas", self.answer(line + "min")["conclusion"])
        self.assertRegex(self.answer(line + "target")["conclusion"], "target of 34%.* if the whole month is like these 13 min")
        self.assertIn("write workers, replicas, autoscale.min", self.run_command(line + "mim")[2])

    def test_the_requests_that_a_hung_replica_fails(self):
        # It is sent 20/s until three checks of 2 s have failed, each up to 2 s after the one before.
        answer = self.answer("service run hung-replica.yaml")
        failed = answer["failed_share"] * answer["attempts_per_s"] * answer["duration_s"]
        self.assertTrue(20 * 10 < failed < 20 * 12, failed)
        self.assertAlmostEqual(answer["worst_spell"]["failed"], failed, delta=5)

    def test_a_rolling_deploy_shows_in_its_window(self):
        line = "service run rolling-deploy.yaml --target 'p99<200ms' --window 30s"
        self.assertTrue(self.answer(line + " --duration 2m")["met"])
        self.assertFalse(self.answer(line)["met"])
        rows = csv.DictReader(io.StringIO(self.output(line + " --series - --interval 5s")))
        short = {float(row["time_s"]): float(row["pools_api_replicas_mean"]) for row in rows}
        short = {time: ready for time, ready in short.items() if ready != 8}
        # Two of the eight are away until the second four have started.
        self.assertEqual(short, {time: 6 for time in range(125, 185, 5)})

    def test_the_cpu_limit_is_the_cause_of_the_tail(self):
        answer = self.answer("service diagnose cpu-limit.yaml")
        self.assertGreater(answer["pools"]["api"]["throttled_share"], 0.05)
        self.assertIn("With a CPU limit of 1 in api", answer["conclusion"])
        lifted = self.answer("service run cpu-limit.yaml --set api.cpu-limit=none")
        self.assertEqual(lifted["pools"]["api"]["throttled_share"], 0)
        self.assertLess(lifted["latency_ms"]["p99"], 0.6 * answer["latency_ms"]["p99"])

    def test_a_queue_drains_at_the_rate_that_is_spare(self):
        # Half an hour of 30/s, worked off at 60/s less the 30/s that still come.
        self.assertAlmostEqual(self.answer("service run backlog.yaml")["recovery_s"], 1800, delta=40)

    def test_a_pull_request_that_misses_the_target_fails_the_job(self):
        line = "service compare shop.yaml pull-request.yaml --strict --format markdown --effort 0.1 --target "
        status, printed, _ = self.run_command(line + "'item.p99<200ms'")
        self.assertEqual(status, 3)
        self.assertRegex(printed, r"\| shop.yaml .* yes \|\n\| pull-request.yaml .* no \|\n")
        self.assertEqual(self.run_command(line + "'item.p99<1s'")[0], 0)


class Page(FleetTest):
    def pictures(self, line):
        return re.findall(r'<svg[^>]*class="wide".*?</svg>', self.output(line + " --html -"), re.DOTALL)

    def test_latency_against_load_follows_the_formula(self):
        self.write(
            "one.yaml",
            "pools: {api: {workers: 1}}\n"
            "operations: {page: {pool: api, steps: [wait: exp:10ms]}}\n"
            "traffic: {users: {rate: 40/s, call: page}}\n",
        )
        for line in ("service run one.yaml", "pool run --workers 1 --rate 40/s --call exp:10ms"):
            with self.subTest(line):
                picture = self.pictures(line + " --target 'p99<200ms'")[0]
                self.assertIn("today: 40/s", picture)
                left, target = map(float, re.findall(r'class="level" d="M(\S+) (\S+)h', picture)[0])
                bottom = float(re.findall(r'stroke-opacity=".14" d="M\S+ ([\d.]+)h', picture)[0])
                today = float(re.findall(r'<circle cx="(\S+)"', picture)[0])
                path = re.findall(r'class="line"[^>]* d="([^"]*)"', picture)[0]
                points = [
                    (40 * (float(x) - left) / (today - left), 0.2 * (bottom - float(y)) / (bottom - target))
                    for x, y in re.findall(r"[ML]([\d.]+) ([\d.]+)", path)
                ]
                self.assertGreater(len(points), 8)
                self.assertAlmostEqual(points[-1][1], 0.4, delta=0.01)
                for rate, seconds in points:
                    # With one worker, latency is exponential with a rate of what it has to spare.
                    self.assertAlmostEqual(math.log(100) / seconds / (100 - rate), 1, delta=0.25)

    def test_a_schedule_comes_first_on_one_time_axis(self):
        first, second = self.pictures("service run spike.yaml --effort 0.1")[:2]
        self.assertRegex(first, "(?s)Requests.*Ready replicas.*Latency of successes.*Time, in one run")
        self.assertIn("Latency against load", second)
