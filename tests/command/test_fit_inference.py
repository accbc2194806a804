"""What a fit makes of traces: whole requests, sampling, and all that changes with the load."""

import random
from dataclasses import replace

from test_fit import Served, nginx
from test_traces import TraceTest, one_request, shop
from traced_service import World, at_once, cached, fan_out, in_a_row, job, pooled, query, rpc, sometimes, transaction, work
from traces import EPOCH_US, Span, jaeger, otlp, otlp_lines, zipkin


def select(mean, spread=0.4, peer="db", **options):
    return query(peer, "SELECT 1", work(mean, spread), **options)


def traced(step, requests=1500, rate=10, workers=None, **world):
    return World(workers or {}, **world).run({"/a": (1, step)}, rate, requests)


class WholeRequests(TraceTest):
    def test_starts_that_are_cut_to_the_millisecond(self):
        self.assert_reproduces(traced(in_a_row(select(0.0003), *[select(0.01)] * 4), coarse=("api",)))
        self.assertNotIn("parallel", self.steps()["a"])

    def test_a_capped_fan_out(self):
        self.assert_reproduces(traced(fan_out(select(0.02, 1), 12, 3), 800))

    def test_work_that_comes_with_a_miss(self):
        self.assert_reproduces(traced(in_a_row(work(0.002), sometimes(0.1, in_a_row(select(0.06), work(0.06))))))

    def test_the_last_branch_to_end(self):
        self.assert_reproduces(traced(at_once(rpc("b", "b", in_a_row(work(0.002), select(0.01))), rpc("c", "c", work(0.002))), 3000), tolerance=0.08)  # p99 has an error of its own

    def test_a_person_can_still_change_a_recorded_model(self):
        spans = traced(in_a_row(work(0.01, 0), sometimes(0.1, in_a_row(select(0.06), work(0.06)))))
        self.assertTrue(self.fit(otlp_lines(spans))["self_check"]["recorded"])

        def mean(settings=""):
            return self.answer(f"service run m.yaml --duration 2000s --runs 2 {settings}")["latency_ms"]["mean"]

        self.assertAlmostEqual(mean(), 10 + 0.1 * 120, delta=1.5)
        self.assertAlmostEqual(mean("--set db-select.wait=260ms") - mean(), 0.1 * 200, delta=3)
        self.assertGreater(mean("--set api.workers=1"), mean() + 5)

    def test_a_root_that_is_a_client(self):
        starts = range(EPOCH_US, EPOCH_US + 20_000_000, 100_000)
        spans = [Span(at, 1, 0, "client", "gateway", "get", at, 20_000) for at in starts]
        self.fit(otlp_lines(spans + [Span(at, 2, 1, "server", "web", "GET /a", at + 5000, 10_000) for at in starts]))
        self.assertAlmostEqual(self.answer("service check m.yaml spans")["error"]["mean"], 0, delta=0.001)


class Reading(TraceTest):
    def roots(self, keep, requests=4000):
        """Of 100 a second, one in 100 takes 1 s, and the rest 50 ms. `keep` gives the changes to one, or None."""
        draws = random.Random(1)
        times = [(1_000_000 if at % 100 == 0 else 50_000, draws.random(), EPOCH_US + 10_000 * at) for at in range(requests)]
        return [one_request(trace=start, start=start, duration=took, **changes)[0] for took, luck, start in times if (changes := keep(took, luck))]

    def test_spans_state_their_sampling(self):
        quarter = self.roots(lambda took, luck: luck < 0.25 and {"state": "ot=th:c"})
        mixed = self.roots(lambda took, luck: {"state": "ot=th:0"} if took > 50_000 else luck < 1 / 16 and {"state": "ot=th:f"}, 16_000)
        tenth = self.roots(lambda took, luck: luck < 0.1 and {"tags": {"sampler.type": "probabilistic", "sampler.param": 0.1}}, 10_000)
        for traces in (otlp_lines(quarter), jaeger(tenth), otlp_lines(mixed)):
            fitted = self.fit(traces)
            self.assertAlmostEqual(fitted["rate_per_s"], 100, delta=8)
        self.assertAlmostEqual(fitted["operations"]["a"]["mean_ms"], 59.5, delta=1.5)

    def test_a_namespace_parts_two_services_of_one_name(self):
        spans = [one_request(trace=at, resource=(("service.namespace", group),))[0] for at, group in enumerate(["shop", "billing"], 1)]
        self.assertEqual(list(self.fit(otlp(spans))["pools"]), ["shop/web", "billing/web"])

    def test_a_folder_of_traces(self):
        spans = shop(40)
        (self.folder / "traces").mkdir()
        for trace in {span.trace for span in spans}:
            self.write(f"traces/{trace}.json", otlp_lines([span for span in spans if span.trace == trace]))
        self.assertEqual(self.answer("service fit traces")["requests"], 40)

    def test_a_table_of_spans(self):
        rows = [f"{span.trace:x},{span.id:x},{span.parent or 'root':{'x' if span.parent else ''}},{span.service}-6f6cfc45b-d9pnv,{span.name},{span.start * 1000},{(span.start + span.duration) * 1000}\n" for span in shop(200)]
        fitted = self.fit("TraceID,SpanID,ParentID,PodName,OperationName,StartTimeUnixNano,EndTimeUnixNano\n" + "".join(rows))
        self.assertEqual((fitted["requests"], list(fitted["pools"]), fitted["self_check"]["passed"]), (200, ["web", "prices"], True))

    def test_a_log_beside_the_traces_has_no_probes(self):
        spans = World({}).run({"/a": (7, work(0.05)), "/healthz": (3, work(0.001))}, 10, 2000)
        users = [((span.start - EPOCH_US) / 1e6, span.duration / 1e6) for span in spans if span.name == "GET /a"]
        self.write("a.log", nginx([Served(at, "/a", took, at + took) for at, took in users]))
        fitted = self.fit(otlp_lines(spans), "--with a.log")
        self.assertEqual((fitted["operations"]["a"]["share"], fitted["warnings"]), (1, []))
        self.assertAlmostEqual(fitted["rate_per_s"], 7, delta=0.4)


class Load(TraceTest):
    def test_a_cache(self):
        (cache,) = self.fit(otlp_lines(traced(cached(300, 0.9, 20, select(0.05)), 3000)))["caches"].values()
        self.assertAlmostEqual(cache["keys"], 300, delta=40)
        self.assertAlmostEqual(cache["zipf"], 0.9, delta=0.1)
        self.assertAlmostEqual(cache["ttl_s"], 20, delta=0.3)

    def test_a_slow_request_keeps_its_slow_miss(self):
        """With no spread of their own, all of a request's times go by its size."""
        fitted = self.fit(otlp_lines(traced(in_a_row(cached(300, 0.6, 20, select(0.05, 0)), work(0.05, 0)), 3000)))
        self.assertEqual((len(fitted["caches"]), fitted["self_check"]["passed"], fitted["warnings"]), (1, True, []))
        self.assertAlmostEqual(fitted["self_check"]["error"]["p99"], 0, delta=0.03)

    def test_hidden_keys_are_a_doubt_that_every_answer_repeats(self):
        self.assertEqual(self.fit(otlp_lines(traced(cached(300, 0.9, 20, select(0.05), hides_keys=True))))["caches"], {})
        for question in ("run m.yaml --duration 60s", "check m.yaml spans", "size m.yaml --size api --target 'p99<1s' --duration 60s"):
            self.assertIn("misses at redis is held fixed", str(self.answer(f"service {question}")["warnings"]))

    def test_more_caches_than_the_limit(self):
        caches = [cached(20, 0.5, 2, select(0.002), name=first + second) for first in "abcdefg" for second in "abcdefghij"]
        self.assertEqual(len(self.fit(otlp_lines(traced(in_a_row(*caches), 100)))["caches"]), 64)

    def test_a_ttl_that_is_longer_than_the_traces(self):
        spans = traced(cached(3000, 0.8, 400, select(0.05)), 8000)
        late = {span.trace for span in spans if not span.parent and span.start > EPOCH_US + 600e6}
        fitted = self.fit(otlp_lines([span for span in spans if span.trace in late]))
        self.assertAlmostEqual(fitted["caches"]["redis-item"]["ttl_s"], 400, delta=120)
        self.assertIn("was seen to expire", str(fitted["warnings"]))

    def test_work_that_no_request_starts_is_a_doubt(self):
        spans = traced(job("mailer", work(0.05)))
        cut_off = [replace(span, trace=span.trace + 10**6, parent=0) if span.kind == "consumer" else span for span in spans]
        self.assertIn("set background.rate too", str(self.fit(otlp_lines(cut_off))["warnings"]))
        self.assertEqual(self.fit(otlp_lines(spans))["warnings"], [])
        ran = self.answer("service run m.yaml --set observed.rate=50/s --set mailer.workers=5 --duration 200s --runs 2")
        self.assertAlmostEqual(ran["pools"]["mailer"]["load"], 50 * 0.05 / 5, delta=0.03)

    def test_a_pool_in_each_replica_of_the_caller(self):
        spans = traced(pooled("db", select(0.1, is_queued=False)), rate=45, workers={"db": 2}, replicas=3, coarse=("api",))
        fitted = self.fit(otlp_lines(spans))
        self.assertEqual((fitted["pools"]["api"]["replicas"], fitted["pools"]["db"]["per"], fitted["pools"]["db"]["workers"]), (3, "api", 2))
        self.assertAlmostEqual(fitted["operations"]["a"]["mean_ms"], 100, delta=4)

    def test_a_queue_within_client_spans_shows_its_workers(self):
        fitted = self.fit(otlp_lines(traced(in_a_row(work(0.004), select(0.02)), 4000, rate=115, workers={"db": 3})))
        self.assertEqual((fitted["pools"]["db"]["workers"], fitted["warnings"]), (3, []))
        self.assertAlmostEqual(fitted["operations"]["a"]["mean_ms"], 24, delta=0.7)

    def test_a_transaction_holds_its_connection_throughout(self):
        statement = select(0.002, is_queued=False)
        spans = traced(transaction("db", statement, rpc("pay", "charge", work(0.2)), statement), rate=40)
        self.assertAlmostEqual(self.fit(otlp_lines(spans))["pools"]["db"]["busy_workers"], 40 * 0.207, delta=0.5)
        # Erlang's C formula for that load gives 16.
        self.assertAlmostEqual(self.answer("service size m.yaml --size db --target 'db.wait-p99<10ms' --duration 500s --runs 4")["pools"]["db"]["workers"], 16, delta=1)

    def test_zipkins_spans_show_the_same_with_no_system_named(self):
        statement = select(0.002, is_queued=False)
        step = cached(300, 0.9, 20, transaction("db", statement, work(0.05), statement))
        spans = traced(step, replicas=2)
        written = zipkin(spans)
        for span, each in zip(spans, written):
            each["localEndpoint"].update(ipv4="10.0.0.1", port=8000 + int(span.resource[0][1][-1]))
            if span.parent:
                each["remoteEndpoint"] = {"serviceName": span.tags["server.address"]}
                is_sql = span.tags["server.address"] == "db"
                each["name"] = "sql/" * is_sql + span.name.lower().replace("begin", "begin_transaction")
                each["tags"] = {} if is_sql else {"redis.key": span.tags["db.statement"].split()[1]}
        fitted = self.fit(written)
        self.assertEqual((fitted["pools"]["api"]["replicas"], len(fitted["caches"])), (2, 1))
        self.assertAlmostEqual(fitted["operations"]["db-transaction"]["mean_ms"], 56.5, delta=3)

    def test_failed_requests_fail_in_the_model(self):
        spans = [replace(span, tags={"error": "true"}) if not span.parent and span.trace % 5 == 0 else span for span in shop(1500)]
        self.fit(otlp_lines(spans))
        self.assertAlmostEqual(self.answer("service run m.yaml --duration 200s --runs 2")["failed_share"], 0.2, delta=0.03)
