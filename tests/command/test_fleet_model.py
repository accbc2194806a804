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

    def test_a_file_gives_a_curve_that_settings_scale(self):
        self.write("day.csv", "time_s,rate_per_s\n0,0\n50,200\n")
        self.write("day.json", '{"status": "success", "data": {"resultType": "matrix", "result": ['
                   '{"metric": {}, "values": [[1700000000, "0"], [1700000050, "200"]]}]}}')
        for name in ("day.csv", "day.json"):
            self.model(rate=f"file:{name}")
            self.assert_mean_rate(150)
        self.assert_mean_rate(150 / 2, "--set users.rate=0.5x")
        self.assert_mean_rate(150 / 10 * 3, "--set users.rate=10/s --set users.rate=3x")
        self.assert_mean_rate(30, "--set 'users.rate={0s: 30/s}'")
        self.model(changes="{at: 50s, set: users.rate=2x}")
        self.assert_mean_rate((100 + 400) / 2, "--set users.rate=file:day.csv")

    def test_a_file_that_could_be_rates_or_counts_asks_which(self):
        self.write("day.csv", "time,value\n2026-01-05 10:00:00,120\n2026-01-05 10:01:00,180\n2026-01-05 10:02:00,90\n")
        self.model(rate="file:day.csv")
        self.assert_refused("service run m.yaml", 1, "m.yaml:8", "day.csv", "rate", "count")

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


def policy(text):
    return "{scaleUp: {policies: [" + text + "]}}"


# What the API server of Kubernetes 1.34 said of each, with kubectl's strict validation.
ACCEPTED_BEHAVIORS = [
    "{}",
    "null",
    "{scaleUp: {}}",
    "{scaleUp: null}",
    "{scaleUp: {stabilizationWindowSeconds: 3600}}",
    "{scaleUp: {stabilizationWindowSeconds: 60.0}}",
    "{scaleUp: {tolerance: 0.05}}",
    "{scaleUp: {tolerance: 50m}}",
    policy("{type: Pods, value: 1, periodSeconds: 1800}"),
    policy("{type: Percent, value: 900, periodSeconds: 1}"),
    "{scaleDown: {policies: [{type: Percent, value: 200, periodSeconds: 15}]}}",
]
REFUSED_BEHAVIORS = [
    ("{scaleup: {}}", "did you mean 'scaleUp'"),
    ("{scaleUp: {policy: []}}", "did you mean 'policies'"),
    ("{scaleUp: {policies: []}}", "at least one"),
    ("{scaleUp: {policies: [], selectPolicy: Disabled}}", "at least one"),
    ("{scaleUp: {selectPolicy: max}}", "did you mean 'Max'"),
    ("{scaleUp: {stabilizationWindowSeconds: 3601}}", "from 0 to 3600"),
    ("{scaleUp: {stabilizationWindowSeconds: -1}}", "from 0 to 3600"),
    ("{scaleUp: {stabilizationWindowSeconds: 60s}}", "whole number"),
    ("{scaleUp: {stabilizationWindowSeconds: 1.5}}", "whole number"),
    ('{scaleUp: {stabilizationWindowSeconds: "60"}}', "quotes"),
    (policy("{type: Pods, value: 0, periodSeconds: 15}"), "value: Kubernetes takes from 1"),
    (policy("{type: pods, value: 1, periodSeconds: 15}"), "did you mean 'Pods'"),
    (policy("{type: Pods, value: 1, periodSeconds: 1801}"), "from 1 to 1800"),
    (policy("{type: Pods, value: 1}"), "all three"),
    (policy("{value: 1, periodSeconds: 15}"), "all three"),
    (policy("{type: Percent, value: 50%, periodSeconds: 15}"), "whole number"),
    (policy("{type: Pods, value: 2147483648, periodSeconds: 15}"), "to 2147483647"),
]


class WrongFields(FleetTest):
    def test_a_behavior_is_judged_as_kubernetes_judges_it(self):
        for behavior in ACCEPTED_BEHAVIORS:
            with self.subTest(behavior):
                self.model(pool=f"autoscale: {{max: 5, behavior: {behavior}}}")
                self.run_model(seconds=1)
        for behavior, cause in REFUSED_BEHAVIORS:
            with self.subTest(behavior):
                self.model(pool=f"autoscale: {{max: 5, behavior: {behavior}}}")
                self.assert_refused("service run m.yaml", 1, "m.yaml:4", cause)

    def test_a_wrong_field_gets_its_line_and_cause(self):
        for pool, line, cause in [
            ("autoscale: {min: 2}", 4, "needs its most replicas"),
            ("autoscale: {max: none}", 4, "not a whole number"),
            ("autoscale: {min: 9, max: 5}", 2, "autoscale.min: must be at most"),
            ("autoscale: {max: 5, target: 60}", 4, "as in 60%"),
            ("autoscale: {max: 5, target: 120%}", 2, "no more than all of the workers"),
            ("autoscale: {max: 5, metric: cpu}", 2, "cpu-request: is required"),
            ("autoscale: {max: 5, metric: queue}", 4, "a count for each replica"),
            ("autoscale: {max: 5, metric: queue, target: 60%}", 4, "a count for each replica"),
            ("autoscale: {max: 5, metric: memory}", 4, "workers, cpu, queue"),
            ("autoscale: {maxReplicas: 5}", 4, "unknown field 'maxReplicas'"),
            ("cpu-limit: 500ms", 4, "such as 2, 0.5 or 250m"),
            ("cpu-limit: 0.5m", 4, "at least 1m"),
            ("cpu-limit: 1\n    cpu-request: 2", 2, "at most the CPU limit"),
            ("cost: 35", 4, "35/month"),
            ("cost: 35/m", 4, "35/month"),
            ("startup: 30", 4, "needs a unit"),
            ("health: {fall: 0}", 4, "at least 1"),
            ("health: {interval: 2s}", 4, "every, timeout, fall, rise"),
            ("shared-queue: true\n    balance: random", 2, "no balancer"),
        ]:
            with self.subTest(pool):
                self.model(pool=pool)
                self.assert_refused("service run m.yaml", 1, f"m.yaml:{line}", cause)

    def test_a_wrong_change_gets_its_line_and_cause(self):
        for change, cause in [
            ("{at: 1s, crash: api, replicas: 0}", "leave it out for all"),
            ("{at: 1s, crash: api, replicas: 0.33}", "a share such as 33%"),
            ("{at: 1s, hang: api, replicas: 120%}", "from 0% to 100%"),
            ("{at: 1s, outage: api, replicas: 1}", "only for a crash, a hang or a slow spell"),
            ("{at: 1s, crash: api, surge: 1}", "only for a rollout"),
            ("{at: 1s, until: 2s, rollout: api}", "takes no 'until'"),
            ("{at: 1s, rollout: api, surge: 0, unavailable: 0%}", "cannot move"),
            ("{at: 1s, set: api.autoscale.min=3}", "needs an autoscaler"),
        ]:
            with self.subTest(change):
                self.model(changes=change)
                self.assert_refused("service run m.yaml", 1, "m.yaml:9", cause)

    def test_a_setting_cannot_leave_half_an_autoscaler(self):
        self.model()
        self.assert_refused("service run m.yaml --set api.autoscale.min=4", 2, "--set api.autoscale.min", "max: 30")
