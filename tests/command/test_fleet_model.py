"""The model file's fields for fleets: what each means, and what a wrong one is told."""

from harness import CommandTest

MODEL = """\
pools:
  api:
    workers: 4
    {pool}
operations:
  page: {{pool: api, steps: [wait: 10ms], fails: {fails}}}
traffic:
  users: {{rate: {rate}, paced: true, call: page}}
changes: [{changes}]
"""
RAMP = "{0s: 0/s, 50s: 200/s}"


class FleetTest(CommandTest):
    def model(self, pool="", rate="100/s", changes="", fails="0%"):
        self.write("m.yaml", MODEL.format(pool=pool, rate=rate, changes=changes, fails=fails))

    def run_model(self, options="", seconds=100):
        return self.answer(f"service run m.yaml --duration {seconds}s --warmup 0 --runs 1 {options}")


class Rates(FleetTest):
    def assert_mean_rate(self, expected, options=""):
        self.assertAlmostEqual(self.run_model(options)["operations"]["page"]["attempts_per_s"], expected, delta=0.05)

    def test_a_curve_runs_straight_between_its_points_and_then_level(self):
        self.model(rate=RAMP)
        self.assert_mean_rate((100 + 200) / 2)
        self.model(rate="{0s: 10/s, 25s: [10/s, 90/s]}")
        self.assert_mean_rate(0.25 * 10 + 0.75 * 90)

    def test_a_setting_scales_a_curve(self):
        self.model(rate=RAMP)
        self.assert_mean_rate(150 / 2, "--set users.rate=0.5x")
        self.assert_mean_rate(150 / 10, "--set users.rate=10/s")
        self.assert_mean_rate(30, "--set 'users.rate={0s: 30/s}'")

    def test_a_change_multiplies_the_rate_as_it_was_set(self):
        self.model(changes="{at: 50s, until: 75s, set: users.rate=3x}")
        self.assert_mean_rate(100 * 1.5)
        self.assert_mean_rate(20 * 1.5, "--set users.rate=20/s")
        self.assert_mean_rate(50 * 1.5, "--set users.rate=0.5x")

    def test_a_wrong_curve_gets_its_line_and_cause(self):
        for rate, cause in [
            ("{1m: 5/s, 10s: 9/s}", "put the times in order"),
            ("{0s: 5, 10s: 9}", "needs a unit"),
            ("{0: 5/s, 10: 9/s}", "needs a unit"),
            ("{0s: [1/s, 2/s, 3/s]}", "a jump is two rates"),
            ("[1/s, 2/s]", "a map of times and rates"),
            ("{0s: 0/s, 9s: 0/s}", "no request ever arrives"),
            ("2x", "no rate yet"),
        ]:
            with self.subTest(rate):
                self.model(rate=rate)
                self.assert_refused("service run m.yaml", 1, "m.yaml:8", cause)


class Failures(FleetTest):
    def test_an_operation_fails_after_its_steps(self):
        self.model(fails="20%")
        answer = self.run_model()
        self.assertAlmostEqual(answer["operations"]["page"]["failed_share"], 0.2, delta=0.016)
        self.assertAlmostEqual(answer["pools"]["api"]["worker_utilization"], 100 * 0.010 / 4, delta=0.001)
        retried = self.run_model("--set users.retries=1")
        self.assertAlmostEqual(retried["traffic"]["users"]["failed_share"], 0.2**2, delta=0.008)
