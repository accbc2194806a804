"""Files of traces, and the models that are fitted to them."""

import gzip
import json
import random
import re
import statistics
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from harness import CommandTest
from traces import EPOCH_US, Service, Span, jaeger, otlp, otlp_lines, zipkin

OPERATIONS = {
    "item": {"pool": "web", "steps": [{"work": "10ms"}, {"call": "select", "chance": 0.3}]},
    "orders": {
        "pool": "web",
        "steps": [{"work": "5ms"}, {"call": "select", "times": 3}, {"parallel": ["price", "level"]}, {"work": "8ms"}],
    },
    "select": {"pool": "db", "steps": [{"wait": "exp:20ms"}]},
    "price": {"pool": "prices", "steps": [{"work": "15ms"}, {"call": "select"}]},
    "level": {"pool": "stock", "steps": [{"wait": "exp:40ms"}]},
}
MIX = {"item": 0.7, "orders": 0.3}


def shop(requests):
    return Service(OPERATIONS, silent=("db", "stock")).run(MIX, 50, requests)


def one_request(*children, **changes):
    root = replace(Span(7, 1, 0, "server", "web", "GET /a", EPOCH_US, 100_000), **changes)
    return [root] + [Span(7, 2 + at, 1, "client", "web", "call", EPOCH_US + 20_000 * at, 10_000, tags) for at, tags in enumerate(children)]


class TraceTest(CommandTest):
    def fit(self, content, options=""):
        self.write("spans", content if isinstance(content, (str, bytes)) else json.dumps(content))
        return self.answer(f"service fit spans --output m.yaml {options}")

    def assert_reproduces(self, spans, tolerance=0.05):
        """The written model, run by itself, gives each endpoint the times of its root spans."""
        self.assertTrue(self.fit(otlp_lines(spans))["self_check"]["passed"])
        operations = self.answer("service run m.yaml --set observed.rate=20/s --duration 500s --runs 4")["operations"]
        for route in {span.name for span in spans if not span.parent}:
            times = sorted(span.duration / 1000 for span in spans if span.name == route)
            measured = {"mean": statistics.mean(times), "p50": statistics.median(times), "p99": times[len(times) * 99 // 100]}
            for key, real in measured.items():
                self.assertAlmostEqual(operations[route[5:]]["latency_ms"][key] / real, 1, delta=tolerance, msg=f"{route} {key}")

    def steps(self):
        """Each operation's steps in the fitted model, on one line, with samples shown as their mean."""
        text = (self.folder / "m.yaml").read_text().split("\noperations:\n")[1].split("\ntraffic:")[0]
        text = re.sub(r"file:\S+  # mean ([\d.]+) ms", r"~\1ms", text)
        found = re.findall(r"^  (\S+):.*\n(?:    [frp].*\n)*    steps:\n((?:      .*\n)+)", text, re.MULTILINE)
        return {name: " ".join(re.sub("#.*", "", steps).split()) for name, steps in found}

    def assert_steps(self, expected):
        """Whole words must be the same, and numbers within 10%."""
        number = r"(?<![\w-])\d[\d.]*"
        steps = self.steps()
        self.assertEqual(*({name: re.sub(number, "N", each) for name, each in all.items()} for all in (steps, expected)))
        for name in expected:
            for got, wanted in zip(re.findall(number, steps[name]), re.findall(number, expected[name])):
                self.assertAlmostEqual(float(got) / float(wanted), 1, delta=0.1, msg=steps[name])


class Formats(TraceTest):
    def test_every_format_and_variant_gives_the_same_model(self):
        spans = shop(150)
        whole = json.dumps(otlp(spans))
        shuffled = random.Random(1).sample(spans, len(spans))
        snake = re.sub(r'"(\w+)":', lambda key: '"%s":' % re.sub("([A-Z])", r"_\1", key[1]).lower(), whole)
        by_trace: dict[Any, Any] = {}
        for span in zipkin(spans):
            by_trace.setdefault(span["traceId"], []).append(span)
        variants = {
            "a batch on each line": otlp_lines(spans),
            "out of order, with Windows line ends": otlp_lines(shuffled).replace("\n", "\r\n"),
            "every batch sent twice": otlp_lines(spans) * 2,
            "compressed": gzip.compress(whole.encode()),
            "indented, after a byte order mark": "\ufeff\n" + json.dumps(otlp(spans), indent=2),
            "times as numbers": re.sub(r'"(\d{19})"', r"\1", whole),
            "kinds by name": whole.replace('"kind": 2', '"kind": "SPAN_KIND_SERVER"').replace('"kind": 3', '"kind": "SPAN_KIND_CLIENT"'),
            "parents in capitals": re.sub(r'(?<="parentSpanId": ")\w+', lambda id: id[0].upper(), whole),
            "a parent of zeros": whole.replace('"parentSpanId": ""', '"parentSpanId": "0000000000000000"'),
            "keys in reverse": json.dumps(json.loads(whole, object_pairs_hook=lambda pairs: dict(reversed(pairs)))),
            "the names of the protocol buffers": snake,
            "Tempo": whole.replace("resourceSpans", "batches"),
            "Jaeger": json.dumps(jaeger(spans)),
            "Jaeger, with its keys sorted": json.dumps(jaeger(spans), sort_keys=True),
            "Jaeger, a trace on each line": "\n".join(map(json.dumps, jaeger(spans)["data"])),
            "Zipkin": json.dumps(zipkin(spans)),
            "Zipkin, a list of traces": json.dumps(list(by_trace.values())),
            "Zipkin, a span on each line": "\n".join(map(json.dumps, zipkin(spans))),
        }
        roots = [span.duration / 1000 for span in spans if not span.parent]
        self.fit(whole)
        expected = self.steps()
        for name, content in variants.items():
            with self.subTest(name):
                fitted = self.fit(content)
                self.assertEqual((fitted["requests"], fitted["failed"], fitted["warnings"]), (150, 0, []))
                self.assertEqual(self.steps(), expected)
                read = self.answer("pool run --workers 9 --rate 1/s --duration 9s --runs 1 --call file:spans")["inputs"]["call"]
                self.assertEqual(read["samples"], 150)
                self.assertAlmostEqual(read["mean_ms"], statistics.mean(roots), places=6)

    def test_the_console_exporter(self):
        def stamp(microseconds):
            return datetime.fromtimestamp(microseconds / 1e6, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")

        printed = [
            {
                "name": span.name,
                "context": {"trace_id": f"0x{span.trace:032x}", "span_id": f"0x{span.id:016x}"},
                "kind": f"SpanKind.{span.kind.upper()}",
                "parent_id": f"0x{span.parent:016x}" if span.parent else None,
                "start_time": stamp(span.start),
                "end_time": stamp(span.start + span.duration),
                "attributes": span.tags,
                "resource": {"attributes": {"service.name": "shop"}},
            }
            for span in reversed(one_request({"db.system": "redis"}))
        ]
        self.assertEqual(list(self.fit("\n".join(json.dumps(each, indent=4) for each in printed))["pools"]), ["shop", "redis"])
        self.assert_steps({"a": "- work: 90ms - call: redis-call", "redis-call": "- wait: 10ms"})

    def test_a_callee_is_named_by_what_says_most(self):
        callees = {
            "db": {"server.address": "db", "db.system": "mysql"},
            "redis": {"server.address": "127.0.0.1", "db.system.name": "redis"},
            "pay": {"peer.service": "pay"},
            "localhost:81": {"server.address": "localhost", "server.port": "81"},
            "api.example": {"url.full": "https://user:secret@api.example/v1?key=1"},
        }
        self.assertEqual(list(self.fit(otlp(one_request(*callees.values())))["pools"]), ["web", *callees])

    def test_servers_that_share_a_name_have_a_pool_each(self):
        postgres, redis = ({"server.address": "data", "db.system": system} for system in ("postgresql", "redis"))
        numeric = [{**redis, "server.address": address} for address in ("10.0.0.1", "10.0.0.2")]
        for callees, pools in [
            ([postgres, redis], ["data:5432", "data:6379"]),
            ([redis, {**redis, "server.port": "6380"}], ["data:6379", "data:6380"]),
            (numeric, ["redis:10.0.0.1:6379", "redis:10.0.0.2:6379"]),
            ([{"url.full": "http://api/a"}, {"server.address": "api", "url.full": "http://api:81/"}], ["api:80", "api:81"]),
            ([postgres, {**postgres, "server.port": "5432"}, {"server.address": "data"}], ["data"]),
        ]:
            fitted = self.fit(otlp(one_request(*callees)), f"--workers {pools[0]}=2")
            self.assertEqual(list(fitted["pools"]), ["web", *pools])
            self.assertEqual(self.answer(f"service run m.yaml --set {pools[0]}.workers=3 --runs 1")["pools"][pools[0]]["workers"], 3)

    def test_a_route_comes_from_the_attributes(self):
        for tags, route in [
            ({"http.request.method": "GET", "http.route": "/users/:name", "url.path": "/users/ada"}, "GET /users/:name"),
            ({"http.method": "POST", "http.target": "/item/123?full=1"}, "POST /item/{id}"),
        ]:
            (operation,) = self.fit(otlp(one_request(name="HTTP", tags=tags)))["operations"].values()
            self.assertEqual(operation["route"], route)

    def test_each_way_to_fail(self):
        good = one_request(trace=8, tags={"error": "false", "http.status_code": "404"})
        with_status = otlp(one_request() + good)
        with_status["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["status"] = {"code": 2}
        for traces in [
            with_status,
            jaeger(one_request(tags={"error": True}) + good),
            zipkin(one_request(tags={"error": ""}) + good),
            otlp(one_request(tags={"http.response.status_code": "503"}) + good),
        ]:
            fitted = self.fit(traces)
            self.assertEqual((fitted["requests"], fitted["failed"]), (2, 1))

    def test_a_json_log_with_trace_ids_is_still_a_log(self):
        line = {"time": "2025-01-01T00:00:00.001Z", "traceId": "a1", "spanID": "b2", "operationName": "q", "duration_ms": 7}
        self.assertEqual(self.fit(json.dumps(line) + "\n")["spans"], 0)

    def test_a_file_that_is_cut_short_gives_its_whole_spans(self):
        fitted = self.fit(otlp_lines(shop(200))[:-300])
        self.assertGreaterEqual(fitted["requests"], 199)
        self.assertIn("cut short", fitted["warnings"][0])

    def test_bad_files_name_the_cause(self):
        good = otlp_lines(one_request())
        for content, cause in [
            (good * 2 + "{oops}\n", "spans:3: this is not JSON"),
            ('{"resourceSpans": []}', "found no span"),
            (good.replace("endTimeUnixNano", "end"), "found no span with a start and a duration"),
            (json.dumps(otlp(one_request({})[1:])), "is a root"),
            ('{"resourceSpans":' + "[" * 100_000, "limit of 100 levels"),
            ('{"resourceSpans":"' + "a" * (9 << 20), "limit of 8 MiB"),
            ('[{"traceId": "a", "id": "a", "binaryAnnotations": []}]', "/api/v2"),
            (json.dumps(zipkin(one_request(start=EPOCH_US * 1000))), "microseconds"),
        ]:
            self.write("spans", content)
            self.assert_refused("service fit spans --output m.yaml", 1, cause)
            self.assertFalse((self.folder / "m.yaml").exists())


class Structure(TraceTest):
    def test_a_model_comes_back_from_its_traces(self):
        fitted = self.fit(otlp_lines(shop(4000)))
        self.assertEqual((set(fitted["pools"]), fitted["warnings"]), ({"web", "db", "prices", "stock"}, []))
        self.assertAlmostEqual(fitted["rate_per_s"], 50, delta=2.5)
        self.assertAlmostEqual(fitted["operations"]["item"]["share"], 0.7, delta=0.03)
        self.assert_steps(
            {
                "item": "- work: 10ms - {call: db-select, chance: 30%}",
                "orders": "- work: 13ms - {call: db-select, times: 3} - parallel: - prices-price - stock-level",
                "db-select": "- wait: ~20ms",
                "prices-price": "- work: 15ms - call: db-select",
                "stock-level": "- wait: ~40ms",
            }
        )

    def test_calls_that_go_together_stay_together(self):
        operations = {
            "page": {"pool": "web", "steps": [{"call": "miss", "chance": 0.4}, {"work": "9ms"}]},
            "list": {"pool": "web", "steps": [{"call": "row", "times": 4}, {"work": "9ms"}]},
            "pay": {"pool": "web", "steps": [{"one-of": ["read", "put"]}, {"work": "exp:90ms"}]},
            "miss": {"steps": [{"call": "read"}, {"call": "put"}]},
            "row": {"steps": [{"call": "put"}, {"call": "read"}]},
            "read": {"pool": "db", "steps": [{"wait": "20ms"}]},
            "put": {"pool": "db", "steps": [{"wait": "3ms"}]},
        }
        self.assert_reproduces(Service(operations, silent=("db",)).run({"page": 3, "list": 1, "pay": 4}, 20, 2400))
        self.assertRegex(self.steps()["pay"], r"one-of: - \{call: db-\w+, chance: [45].*\} - \{call: db-\w+, chance: [45]")

    def test_a_branch_of_several_calls_stays_whole(self):
        operations = {
            "page": {"pool": "web", "steps": [{"parallel": [{"call": "row", "times": 2}, {"call": "ad", "chance": 0.5}]}, {"call": "row"}]},
            "row": {"pool": "db", "steps": [{"wait": "12ms"}]},
            "ad": {"pool": "ads", "steps": [{"wait": "exp:30ms"}]},
        }
        self.assert_reproduces(Service(operations, silent=("db", "ads")).run({"page": 1}, 20, 1000))

    def test_two_choices_in_a_row_stay_apart(self):
        operations = {name: {"pool": "db", "steps": [{"wait": "5ms"}]} for name in "abcd"}
        operations["page"] = {"pool": "web", "steps": [{"one-of": ["a", "b"]}, {"one-of": ["c", "d"]}]}
        for seed in range(6):
            self.fit(otlp_lines(Service(operations, ("db",), seed).run({"page": 1}, 20, 200)))
            self.assertRegex(self.steps()["page"], r"^- one-of:( - \{call: db-[ab], \S+ \S+){2} - one-of:( - \{call: db-[cd], \S+ \S+){2}$")

    def test_a_skewed_clock_changes_nothing(self):
        spans = shop(400)
        self.fit(otlp_lines(spans))
        expected = self.steps()
        for skew in (-3_000_000, 40_000):
            self.fit(otlp_lines([replace(span, start=span.start + skew * (span.service == "prices")) for span in spans]))
            self.assertEqual(self.steps(), expected)

    def test_a_sample_stands_for_all_requests(self):
        spans = otlp_lines(shop(200))
        self.assertAlmostEqual(self.fit(spans, "--sampled 1%")["rate_per_s"], 100 * self.fit(spans)["rate_per_s"], places=5)

    def test_the_phases_of_a_call_do_not_replace_it(self):
        """As Go's otelhttptrace writes them."""
        root, call = one_request({"server.address": "pay"})
        phases = [
            replace(call, id=3, parent=2, name="http.getconn", duration=900, tags={"server.address": "pay:443"}),
            replace(call, id=4, parent=3, name="http.connect", duration=500, tags={}),
            replace(call, id=5, parent=2, name="http.receive", start=call.start + 9800, duration=300, tags={}),
        ]
        self.assertEqual(list(self.fit(otlp([root, call, *phases]))["pools"]), ["web", "pay"])
        self.assert_steps({"a": "- work: 90ms - call: pay-call", "pay-call": "- wait: 10ms"})

        other = replace(call, id=3, parent=2, duration=9000, tags={"server.address": "payroll"})
        self.assertIn("payroll", self.fit(otlp([root, call, other]))["pools"])

    def test_roots_that_no_caller_waits_for_are_not_requests(self):
        def roots(count, first_trace, kind, service, name, duration, tags):
            return [Span(first_trace + at, 1, 0, kind, service, name, EPOCH_US + 100_000 * at, duration, tags) for at in range(count)]

        requests = roots(201, 1000, "server", "web", "GET /a", 50_000, tags={})
        pings = roots(900, 2000, "client", "web", "PING", 300, tags={"db.system": "redis"})
        jobs = roots(201, 3000, "consumer", "worker", "jobs process", 2_000_000, tags={})
        fitted = self.fit(otlp_lines(requests + pings + jobs))
        self.assertEqual(fitted["requests"], 201)
        self.assertAlmostEqual(fitted["rate_per_s"], 10, places=3)
        for pool, busy in {"web": 0.5, "redis": 0.003, "worker": 20}.items():
            self.assertAlmostEqual(fitted["pools"][pool]["busy_workers"] / busy, 1, places=3)
        as_times = "pool run --workers 90 --rate 1/s --duration 9s --runs 1 --call file:spans"
        read = self.answer(as_times)
        self.assertAlmostEqual(read["inputs"]["call"]["mean_ms"], 50)
        self.assertIn("left out the traces that begin at a consumer", str(read["warnings"]))

        self.assertEqual(self.fit(otlp_lines(requests[:3] + jobs))["requests"], 204)
        self.assertNotIn("consumer", str(self.answer(as_times)["warnings"]))

    def test_slow_failures_keep_their_workers_in_every_pool(self):
        spans = []
        for at in range(1001):
            has_failed, duration = (True, 30_000_000) if at % 200 == 1 else (True, 1000) if at % 2 else (False, 50_000)
            root, call = (replace(span, trace=at + 1, start=EPOCH_US + 20_000 * at, duration=duration) for span in one_request({"peer.service": "db"}))
            spans += [replace(root, tags={"error": str(has_failed).lower()}), call]
        fitted = self.fit(otlp_lines(spans))
        self.assertEqual(fitted["failed"], 500)
        for pool in ("web", "db"):
            self.assertAlmostEqual(fitted["pools"][pool]["busy_workers"], 50 * (5 * 30 + 495 * 0.001 + 501 * 0.05) / 1001, places=3)

    def test_lost_spans_are_counted(self):
        spans = shop(400)
        lost = {span.id for span in spans[:300] if not span.parent}
        fitted = self.fit(otlp_lines([span for span in spans if span.id not in lost]))
        self.assertEqual(fitted["operations"]["item"]["count"] + fitted["operations"]["orders"]["count"], 400 - len(lost))
        self.assertIn("lack a parent", fitted["warnings"][0])

    def test_slow_calls_in_parallel_are_no_queue(self):
        operations = {
            "page": {"pool": "web", "steps": [{"call": "key", "times": 2}, {"parallel": ["scan"] * 4}]},
            "key": {"pool": "db", "steps": [{"wait": "exp:2ms"}]},
            "scan": {"pool": "db", "steps": [{"wait": "exp:50ms"}]},
        }
        self.assertEqual(self.fit(otlp_lines(Service(operations, silent=("db",)).run({"page": 1}, 2, 500)))["warnings"], [])

    def test_a_wait_before_a_server_span_is_taken_out(self):
        draws, spans, now, free_at = random.Random(2), [], EPOCH_US, [0, 0]
        for trace in range(1, 2001):
            now += round(draws.expovariate(80) * 1e6)
            free_at.sort()
            start = max(free_at[0], now + 2000)
            free_at[0] = start + 20_000
            root, call = (replace(span, trace=trace, start=now, duration=free_at[0] + 2000 - now) for span in one_request({"server.address": "pay"}))
            spans += [root, call, Span(trace, 3, 2, "server", "pay", "charge", start, 20_000)]
            spans += [replace(call, id=4, parent=2, name="http.getconn", duration=100)] * (trace % 2)
        self.fit(otlp_lines(spans), "--workers pay=2")
        unqueued = self.answer("service run m.yaml --set observed.rate=0.1/s --duration 9000s --runs 1")
        self.assertAlmostEqual(unqueued["latency_ms"]["mean"], 24, delta=0.1)

    def test_a_transaction_is_known_by_its_end(self):
        root, *calls = one_request(*[{"db.system": "postgresql"}] * 3)
        for last, held in [("COMMIT", 50), ("pg.query:COMMIT shop", 50), ("SELECT commits", None), ("POST /commit", None)]:
            named = [replace(call, name=name) for call, name in zip(calls, ["SELECT", "UPDATE", last])]
            whole = self.fit(otlp([root, *named]))["operations"].get("postgresql-transaction", {})
            self.assertEqual(whole and round(whole["mean_ms"]) or None, held, last)

    def test_a_wait_for_connections_is_found_and_taken_out(self):
        draws, spans, now, free_at = random.Random(2), [], EPOCH_US, [0, 0]
        for trace in range(1, 2001):
            now += round(draws.expovariate(80) * 1e6)
            free_at.sort()
            free_at[0] = max(free_at[0], now) + 20_000
            spans += [replace(span, trace=trace, start=now, duration=free_at[0] - now) for span in one_request({"peer.service": "db"})]
        self.assertTrue(any("--workers db=N" in each for each in self.fit(otlp_lines(spans), "--workers db=unlimited")["warnings"]))
        for options in ("", "--workers db=2"):
            fitted = self.fit(otlp_lines(spans), options)
            self.assertEqual(fitted["pools"]["db"]["workers"], 2)
            self.assertAlmostEqual(fitted["operations"]["db-call"]["mean_ms"], 20, delta=0.01)
        self.assert_refused("service fit spans --workers bd=2", 2, "unknown pool 'bd'", "db")
