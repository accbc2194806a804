"""The model file: what each field means, what a wrong file is told, and --set."""

import json
import shutil
from pathlib import Path
from typing import Any

from harness import CommandTest

VERSION_1 = Path(__file__).with_name("version-1")
BRIEF = "--duration 20s --runs 1"
MODEL = """\
pools:
  web: {workers: 6, replicas: 2}
  db: {workers: 4}
caches:
  items: {keys: 1000, ttl: 60s}
operations:
  item:
    pool: web
    steps:
      - work: 10ms
      - cache: items
        miss: query
  query:
    pool: db
    steps:
      - wait: exp:30ms
traffic:
  users:
    rate: 50/s
    mix: {item: 100%}
changes:
  - {at: 10s, flush: items}
"""

# Each figure of version-1/model.yaml over 100 s, its value by arithmetic, and the share that it may
# be off by: for the run's two ends, or for about four standard errors.
MEANINGS = [
    ("operations/serve/latency_ms/mean", 30, 0),
    ("pools/plain/worker_utilization", 10 * 0.030 / 2, 0.01),
    ("operations/two-at-once/latency_ms/mean", 20, 0),
    ("pools/spread/worker_utilization", 10 * 0.350 / 4, 0.01),
    ("pools/inner/replicas", 4, 0),
    ("operations/outer/latency_ms/max", 350, 0),
    ("caches/local/misses_per_s", 4 / 100, 0),
    ("operations/level/latency_ms/max", 150, 0),
    ("operations/pair/latency_ms/max", 150, 0),
    ("pools/scattered/worker_utilization", 0.75, 0.02),
    ("operations/refuse/rejected_share", 1 / 2, 0.01),
    ("operations/expire/goodput_per_s", 1 / 0.390, 0.03),
    ("pools/impatient/expired_share", 1 - 1 / 3.9, 0.02),
    ("operations/stack/queue_wait_ms/mean", (10 + 100) / 2, 0.01),
    ("operations/drop/dropped_share", 1 - 1 / 1.9, 0.02),
    ("operations/meter/goodput_per_s", 5, 0.003),
    ("operations/overlap/latency_ms/max", 1000, 0),
    ("operations/two-in-a-crowd/latency_ms/mean", 10 * (1 + 0.5 + 0.25 * 2), 0),
    ("operations/strike/rejected_share", 10 / 100, 0.02),
    ("operations/crawl/latency_ms/mean", (10 + 30) / 2, 0.01),
    ("operations/exponential/attempts_per_s", 320, 0.03),
    ("operations/exponential/latency_ms/p50", 20 * 0.693, 0.04),
    ("operations/uniform/latency_ms/p90", 28, 0.02),
    ("operations/lognormal/latency_ms/p50", 20 * 0.8825, 0.03),
    ("operations/sampled/latency_ms/mean", 20, 0.02),
    ("operations/repeated/attempts_per_s", 600, 0.01),
    ("operations/sometimes/attempts_per_s", 50, 0.05),
    ("operations/heads/attempts_per_s", 160, 0.02),
    ("operations/tails/attempts_per_s", 40, 0.06),
    ("operations/retrying/latency_ms/mean", 3 * 10 + 5 + 10, 0),
    ("operations/jittering/latency_ms/mean", 2 * 10 + 20 / 2, 0.01),
    ("operations/budgeted/attempts_per_s", 15, 0.01),
    ("operations/broken/attempts_per_s", 1.03, 0.02),
    ("caches/brief/hit_share", 0.9, 0.01),
    ("caches/jittered/misses_per_s", 1 / 1.05, 0.25),
    ("caches/small/hit_share", 0.25, 0.04),
    ("caches/skewed/hit_share", 0.998, 0.002),
    ("caches/shared-loads/loads_per_s", 1, 0.02),
    ("caches/flushed/misses_per_s", 1 / 100, 0),
    ("traffic/thinkers/goodput_per_s", 5 / 0.5, 0.01),
    ("operations/cart/requests", 30, 0),
    ("operations/other/requests", 10, 0),
    ("operations/grown/requests", 70 * 10 + 20 * 60 + 10 * 110, 0.002),
]

# A piece of MODEL, what it is changed to, and the line and the words of the error.
MISTAKES = [
    ("workers: 6", "wrokers: 6", 2, "unknown field 'wrokers'; did you mean 'workers'?"),
    ("workers: 4", "workers: 4, max_wait: 1s", 3, "did you mean 'max-wait'?"),
    ("workers: 4", "workers:4", 3, "with the space"),
    ("workers: 4", "workers: 0", 3, "workers: must be"),
    ("workers: 4", "workers: -4", 3, "workers: "),
    ("workers: 4", "workers: [4]", 3, "found a list"),
    ("workers: 4", "workers: 4, balance: least-bussy", 3, "did you mean 'least-busy'?"),
    ("workers: 4", "workers: 4, burst: 2", 3, "'burst' needs 'rate'"),
    ("workers: 4", "per: db", 3, "per"),
    ("  db: {", "  web: {", 3, "'web' is given twice, here and on line 2"),
    ("pools:", "pool:", 1, "did you mean 'pools'?"),
    ("keys: 1000", "keys: 1,000", 5, "splits a value at its comma"),
    ("keys: 1000, ", "", 5, "how many 'keys'"),
    ("ttl: 60s", "ttl: 60", 5, "unit"),
    ("pool: web", "pool: wbe", 8, "unknown pool 'wbe'; did you mean 'web'?"),
    ("- work: 10ms", "- wrok: 10ms", 10, "did you mean 'work'?"),
    ("- work: 10ms", "- {work: 10ms, timeout: 1s}", 10, "'timeout' is for a call"),
    ("- work: 10ms", "- {wait: lognormal:mean=30ms,sigma=0.5}", 10, "splits a value at its comma"),
    ("- work: 10ms", "- {call: query, backoff: 1s}", 10, "'backoff' needs 'retries'"),
    ("- work: 10ms", "- wait: file:absent.csv", 10, "absent.csv"),
    ("- work: 10ms", "- one-of: [{call: query, chance: 1}, {call: query, chance: 1}]", 10, "chance"),
    ("      - cache:", "        cache:", 11, "two steps"),
    ("miss: query", "miss: qeury", 12, "did you mean 'query'?"),
    ("miss: query", "miss: db", 12, "it is listed under 'pools'"),
    ("- wait: exp:30ms", "- call: item", 16, "circle: item -> query -> item"),
    ("    rate: 50/s", "\trate: 50/s", 19, "spaces, not tabs"),
    ("rate: 50/s", "rate: 50/s\n    clients: 3", 19, "choose one"),
    ("rate: 50/s", "rate: 0/s", 18, "no request ever arrives"),
    ("item: 100%", "item: 85%, query: 5%", 20, "add up to 90%"),
    ("at: 10s, flush: items", "at: 10s, flush: web", 22, "unknown cache 'web'"),
    ("flush: items", "until: 5s, outage: db", 22, "'until' must come after 'at'"),
    ("flush: items", "slow: db", 22, "needs a factor"),
    ("flush: items", "set: users.rat=9/s", 22, "did you mean 'rate'?"),
    ("flush: items", "set: db.lifo=on", 22, "cannot change during a run"),
    ("pools:", "version: 2\nqueues: {}\npools:", 1, "use a later release"),
    ("changes:", "---\nchanges:", 22, "a second document"),
]


def chain(length, options=""):
    calls = "".join(f"  o{n}: {{steps: [{{call: o{n + 1}{options}}}]}}\n" for n in range(length))
    return f"operations:\n{calls}  o{length}: {{steps: [wait: 1ms]}}\ntraffic: {{t: {{rate: 9/s, call: o0}}}}\n"


class ModelTest(CommandTest):
    def run_model(self, text, options=""):
        self.write("model.yaml", text)
        return self.answer(f"service run model.yaml {BRIEF} {options}")

    def assert_model_refused(self, text, *causes):
        self.write("model.yaml", text)
        self.assert_refused("service run model.yaml", 1, *causes)


class Format(ModelTest):
    def test_version_1_keeps_its_meaning(self):
        shutil.copytree(VERSION_1, self.folder / "elsewhere")
        answer = self.answer("service run elsewhere/model.yaml --duration 100s --warmup 0 --runs 1")
        for path, expected, tolerance in MEANINGS:
            with self.subTest(path):
                figure: Any = answer
                for key in path.split("/"):
                    figure = figure[key]
                self.assertAlmostEqual(figure, expected, delta=expected * (tolerance + 1e-9))
        self.assertGreater(answer["operations"]["scatter"]["latency_ms"]["max"], 150)

    def test_any_way_of_saving_it_gives_the_same_answer(self):
        expected = self.run_model(MODEL)
        as_json = {
            "pools": {"web": {"workers": 6, "replicas": 2, "queue": None}, "db": {"workers": 4}},
            "caches": {"items": {"keys": 1000, "ttl": "60s", "single-flight": False}},
            "operations": {
                "item": {"pool": "web", "steps": [{"work": "10ms"}, {"cache": "items", "miss": "query"}]},
                "query": {"pool": "db", "steps": [{"wait": "exp:30ms"}]},
            },
            "traffic": {"users": {"rate": "50/s", "call": "item"}},
            "changes": [{"at": "10s", "flush": "items"}],
        }
        for text in [
            "\ufeff" + MODEL.replace("\n", "\r\n"),
            MODEL.encode("utf-16"),
            f"# Title\n---\nversion: 1\n{MODEL}...\n",
            MODEL.replace("60s", "1 min").replace("50/s", "3k/min").replace("1000", "1k"),
            json.dumps(as_json, indent="\t"),
            MODEL.replace(": ", ":\u00a0").replace("\n  ", "\n\u00a0\u00a0"),
        ]:
            with self.subTest(text):
                self.assertEqual(self.run_model(text), expected)
        self.assertEqual(self.answer(f"service run - {BRIEF}", MODEL.encode()), expected)

    def test_a_mistake_gets_its_line_and_cause(self):
        for old, new, line, cause in MISTAKES:
            with self.subTest(new):
                self.assertIn(old, MODEL)
                self.assert_model_refused(MODEL.replace(old, new, 1), f"model.yaml:{line}: ", cause)

    def test_clients_that_would_spin_are_refused(self):
        model = ("pools: {web: {workers: 4, queue: 1, replicas: 2}}\n"
                 "operations: {page: {pool: web, steps: [wait: 10ms]}}\n"
                 "traffic: {users: {clients: 11, call: page}}\n")
        self.assert_model_refused(model, "model.yaml:3: ", "give it 'think'")
        inner = model.replace("steps: [wait: 10ms]}", "steps: [{call: query, breaker: on}]}, query: {steps: [wait: 10ms]}")
        self.assert_model_refused(inner.replace("clients: 11", "clients: 2"), "model.yaml:3: ", "give it 'think'")
        for setting in ("users.clients=8", "users.think=1ms"):
            self.assertGreater(self.run_model(model, f"--set {setting}")["goodput_per_s"], 700)

    def test_what_is_no_model(self):
        self.assert_model_refused("", "model.yaml:1", "empty")
        self.assert_model_refused("latency_ms\n1\n2\n", "model.yaml:1", "must be a map")
        self.assert_model_refused(b"pools:\n  \xff: {}\n", "model.yaml:2", "UTF-8")
        self.assert_refused("service run absent.yaml", 1, "absent.yaml")


class Limits(ModelTest):
    def test_aliases_and_nesting_are_bounded(self):
        levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
        self.assert_model_refused(f"a0: &a0 x\n{levels}", "model.yaml:8", "1,000,000 values")
        self.assert_model_refused("pools: &loop {a: *loop}", "model.yaml:1", "*loop")
        self.assert_model_refused("pools: " + "[" * 1000000, "model.yaml:1", "nested past")
        self.assert_model_refused("#" * (17 << 20), "16 MiB")

    def test_calls_that_multiply_are_refused(self):
        self.assert_model_refused(chain(20, ", times: 10"), "model.yaml:", "2^24 attempts")
        self.assert_model_refused(chain(40, ", retries: 2, timeout: 1s"), "model.yaml:", "2^24 attempts")
        self.assert_model_refused(chain(200), "model.yaml:", "128")
        self.assert_model_refused(chain(5000), "model.yaml:4098", "4,096")

    def test_caches_too_large_to_hold_are_refused(self):
        self.assert_model_refused(
            "caches: {c: {keys: 1000000000, ttl: 24h}}\noperations: {o: {steps: [cache: c]}}\n"
            "traffic: {t: {rate: 1000/s, call: o}}",
            "model.yaml",
            "16,777,216 entries",
        )

    def test_large_models_run(self):
        self.assertEqual(self.run_model(chain(128))["latency_ms"]["max"], 1)
        names = range(2000)
        wide = {
            "pools": {f"p{n}": {"workers": 50} for n in names},
            "operations": {f"o{n}": {"pool": f"p{n}", "steps": [{"work": "2ms"}]} for n in names},
            "traffic": {"t": {"rate": "900/s", "mix": {f"o{n}": 1 for n in names}}},
        }
        answer = self.run_model(json.dumps(wide))
        self.assertEqual((len(answer["pools"]), answer["latency_ms"]["max"]), (2000, 2))


class Settings(ModelTest):
    def test_a_setting_is_the_same_as_an_edit(self):
        for setting, old, new in [
            ("web.workers=1", "workers: 6", "workers: 1"),
            ("pools.db.workers=unlimited", "workers: 4", ""),
            ("items.ttl=2s", "ttl: 60s", "ttl: 2s"),
            ("users.clients=3", "rate: 50/s", "clients: 3"),
            ("'users.mix={item: 1, query: 1}'", "item: 100%", "item: 50%, query: 50%"),
            ("query.wait=5ms", "exp:30ms", "5ms"),
            ("query.pool=web", "pool: db", "pool: web"),
            ("item.timeout=20ms", "miss: query", "miss: {call: query, timeout: 20ms}"),
        ]:
            with self.subTest(setting):
                edited = self.run_model(MODEL.replace(old, new))
                self.assertEqual(self.run_model(MODEL, f"--set {setting}"), edited)
                self.assertNotEqual(self.run_model(MODEL), edited)

    def test_a_wrong_option_is_bad_usage(self):
        self.write("model.yaml", MODEL)
        for line, cause in [
            ("run --set wbe.workers=1", "did you mean 'web'?"),
            ("run --set web.wrokers=1", "did you mean 'workers'?"),
            ("run --set workers=1", "NAME.FIELD=VALUE"),
            ("run --set web.workers=many", "--set web.workers"),
            ("run --set query.retries=1", "makes no call"),
            ("compare --vary db.workers=1,x", "--vary db.workers"),
            ("compare", "--vary"),
            ("size --size web", "--target"),
            ("size --target 'p99<1s'", "--size"),
            ("size --size web,bd --target 'p99<1s'", "did you mean 'db'?"),
            ("capacity --target 'itme.p99<1s'", "did you mean 'item'?"),
        ]:
            with self.subTest(line):
                self.assert_refused(f"service {line} model.yaml", 2, cause)

    def test_a_repeated_option_is_warned_of_unless_it_adds_up(self):
        options = "--seed 1 --seed 2 --set web.workers=7 --set db.workers=5"
        repeats = [words for words in self.run_model(MODEL, options)["warnings"] if "more than once" in words]
        self.assertEqual(repeats, ["--seed is given more than once; only the last, '2', is used"])


class Arrivals(ModelTest):
    def setUp(self):
        super().setUp()
        paths = ["/item/7?x=1", "/item/8", "/orders", "/favicon.ico"] * 5
        rows = "".join(f"{1700000000000 + 501 * n},5,GET {path}\n" for n, path in enumerate(paths))
        self.write("log.csv", "timeStamp,elapsed,label\n" + rows)

    def replay(self, operations, traffic=""):
        text = f"operations: {operations}\ntraffic: {{t: {{arrivals: 'file:log.csv', {traffic}}}}}"
        answer = self.run_model(text, "--warmup 0")
        return [operation["requests"] for operation in answer["operations"].values()], " ".join(answer["warnings"])

    def test_requests_go_by_route_then_by_mix_or_name(self):
        counts, warnings = self.replay("{item: {steps: []}, orders: {steps: []}}")
        self.assertEqual(counts, [10, 5])
        self.assertRegex(warnings, "left out 5 requests .*/favicon.ico")
        self.assertEqual(self.replay("{a: {steps: [], routes: '/item/{id}'}, b: {steps: []}}", "call: b")[0], [10, 10])
        self.assertEqual(self.replay("{a: {steps: [], routes: '*'}, b: {steps: [], routes: /orders}}")[0], [15, 5])
        self.assertEqual(self.replay("{only: {steps: [call: inner]}, inner: {steps: []}}")[0], [20, 20])

    def test_a_log_that_fits_nothing_is_refused(self):
        text = "operations: {a: {steps: []}, b: {steps: []}}\ntraffic: {t: {arrivals: 'file:log.csv'}}"
        self.assert_model_refused(text, "model.yaml:2", "/item/7", "'routes'")
