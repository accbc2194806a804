"""Files that are easy to misread. Those in misread/ are real programs' output, or follow their docs."""

import io
import json
import lzma
import random
import tarfile
from pathlib import Path
from typing import Any

from harness import Json
from measured import RUN, FileTest
from test_logs import COMBINED, COMMON, HAPROXY, ISO, LOGS, MEAN_MS, NGINX, log_of
from test_summaries import histogram

FOLDER = Path(__file__).parent / "misread"
TOMCAT = """--log-format '%h %l %u %t "%r" %s %b %D'"""


def file(name: str) -> Any:
    path = FOLDER / name
    return path.read_bytes() if path.exists() else lzma.decompress((FOLDER / f"{name}.xz").read_bytes())


def json_lines(*objects) -> str:
    return "".join(json.dumps(each) + "\n" for each in objects)


class MisreadTest(FileTest):
    def assert_figures(self, content, samples, mean_ms, failed=0, options=""):
        read = self.read(content, options)
        self.assertEqual((read["samples"], read["failed"]), (samples, failed), read)
        self.assertAlmostEqual(read["mean_ms"], mean_ms, delta=mean_ms * 0.003, msg=read)
        return read


class Units(MisreadTest):
    def test_a_unit_after_a_field_is_its_unit(self):
        for options in ("", "--log-format '$method $uri $status $_ - $duration ms'"):
            self.assert_figures(file("morgan-tiny.log"), 41, 63.5, options=options)
        self.assert_figures(log_of("{code} {us}us"), 4, MEAN_MS, 1, "--log-format '$status ${request_time}us'")

    def test_tomcat_s_w3c_log_is_in_seconds(self):
        self.assert_figures(file("tomcat10.log"), 5, 3000)

    def test_a_file_that_could_be_in_two_units_asks_and_its_advice_is_right(self):
        for content, options, samples, mean_ms in [
            (file("caddy-ms.json"), "", 50, 83),
            (file("tomcat9.log"), TOMCAT, 300, 50),
            (log_of(COMMON + " {ms}"), TOMCAT, 4, MEAN_MS),
            ("#Fields: date time sc-status time-taken\n" + log_of("2024-05-01 12:00:00 {code} {ms}"), "", 4, MEAN_MS),
            (log_of("{code} {s}"), "--log-format '$status $duration'", 4, MEAN_MS),
            (log_of(LOGS["caddy"][1].replace("{s}", "{us}000")), "", 4, MEAN_MS),
        ]:
            with self.subTest(content[:60]):
                read = self.read(content, f"{options} {self.advice(content, options)}")
                self.assertEqual(read["samples"], samples)
                self.assertAlmostEqual(read["mean_ms"], mean_ms, delta=mean_ms * 0.015)

    def test_apache_s_own_signs_settle_its_unit(self):
        self.assert_figures(log_of(COMMON + " {ms}"), 4, 0.4, 1, TOMCAT.replace("%s", "%>s"))
        self.assert_figures(log_of(COMMON + " {us}0"), 4, 10 * MEAN_MS, 1, TOMCAT)

    def test_a_usual_unit_must_give_a_likely_median(self):
        for template in [
            '{{"response_code":{code},"response_flags":"-","duration":{us}0}}',
            
            LOGS["caddy"][1].replace("{s}", "{ms}0.5"),
        ]:
            with self.subTest(template):
                self.assert_fault(log_of(template), "most of its times would be")
                read = self.read(log_of(template), self.advice(log_of(template)))
                self.assertAlmostEqual(read["mean_ms"], 10 * MEAN_MS, delta=1)

    def test_a_unit_that_is_stated_is_believed(self):
        self.assert_figures("latency_s\n100\n300\n", 2, 200_000)
        self.assert_figures('{"duration":"20us"}\n{"duration":"40us"}\n', 2, 0.03)

    def test_a_unit_in_another_field(self):
        self.assert_figures("latency,unit\n20,ms\n0.1,s\n", 2, 60)
        self.assert_figures("unit,latency\ns,20\nretail,100\n", 2, 60, options="--unit ms")
        for whole in ("seconds", "secs"):
            self.assert_figures(json_lines({"latency": {whole: 2, "nanos": 5 * 10**8}}, {"latency": {"nanos": 10**8}}), 2, 1300)

    def test_whole_seconds_are_too_coarse_for_quick_requests(self):
        for options in ("", TOMCAT.replace("%D", "%T")):
            self.assert_fault(log_of(COMMON + " 0"), "too coarse", "%D", options=options)
        self.assert_figures("latency_s\n0\n3\n6\n", 3, 3000)
        self.assert_figures("latency_ms\n0\n0\n6\n", 3, 2)

    def test_one_file_s_unit_does_not_change_another_s(self):
        self.write("work.csv", "latency_ms\n2\n4\n")
        self.write("in.csv", "10000\n30000\n")
        inputs = self.answer(RUN + "--work file:work.csv --unit us")["inputs"]
        self.assertEqual((inputs["work"]["mean_ms"], inputs["call"]["mean_ms"]), (3, 20))


class CountedOnce(MisreadTest):
    def test_dependencies_are_not_requests_but_a_type_of_request_is(self):
        rows = "Name,DurationMs,Type\n" + "GET /,39,AppRequests\nSQL,3,OTHER\n" * 5
        self.assert_figures(rows.replace("OTHER", "AppDependencies"), 5, 39)
        self.assert_figures(rows.replace("OTHER", "internal"), 10, 21)

    def test_a_sidecar_s_outbound_calls_and_connections(self):
        self.assertEqual(self.assert_figures(file("istio-sidecar.log"), 1000, 50)["left_out"], {"client_side": 2000})
        self.assertEqual(self.assert_figures(file("istio-tcp.json"), 1000, 50)["left_out"], {"connections": 6})
        self.write("sidecar.log", file("istio-sidecar.log"))
        self.assertAlmostEqual(self.answer("service fit sidecar.log")["rate_per_s"], 9.6, delta=0.1)

    def test_a_gateway_has_only_outbound_lines(self):
        gateway = LOGS["istio"][1].replace("inbound", "outbound")
        unrouted = log_of(LOGS["istio"][1].replace("inbound|80||", "-"))
        self.assert_figures(log_of(gateway) + unrouted, 8, MEAN_MS, 2)
        self.assert_fault(log_of(gateway) * 300 + log_of(LOGS["istio"][1]), "in.csv:1201", "outbound calls")

    def test_metrics_of_both_sides(self):
        self.assert_figures(file("istio.prom"), 1000, 120)
        self.assert_figures(file("spanmetrics.prom"), 2000, 60.5, 1000)
        both = histogram("http_client_requests_seconds", samples=[1]) + histogram("checkout_seconds", samples=[40, 60])
        self.assert_figures(both, 2, 50)

    def test_metrics_of_several_services_ask_for_one(self):
        text = histogram("a_seconds", labels='service_name="db",', samples=[1])
        text += histogram("a_seconds", labels='service_name="web",', samples=[40, 60])
        self.assert_figures(text, 2, 50, options=self.advice(text))

    def test_an_application_s_own_calls(self):
        for key, own, call in [("span.kind", "server", "client"), ("direction", "in", "outbound"), ("msg", "served", "outgoing request"), ("Category", "Hosting", "System.Net.Http.HttpClient.A"), ("itemType", "request", "dependency")]:
            rows = [{key: kind, "status": 200, "duration_ms": ms} for kind, ms in [(call, 1), (call, 2), (own, 50)]]
            self.assert_figures(json_lines(*rows), 1, 50)

    def test_a_text_log_s_calls_to_other_services(self):
        call = "client: GET https://db.example/x 200 in 5ms\n"
        self.assert_figures(log_of(call + "server: GET /a {code} in {ms}ms"), 4, MEAN_MS, 1)
        self.assert_fault(log_of(call * 2 + "server: GET /a {code} in {ms}ms"), "4 requests", "8 lines", "--log-format")

    def test_a_request_with_a_line_for_each_step(self):
        for first, ms in [("started", 0), ("handler done", 48)]:
            steps = [(first, ms), ("done", 50)]
            self.assert_figures(json_lines(*({"request_id": n, "msg": msg, "duration_ms": ms} for n in range(5) for msg, ms in steps)), 5, 50)

    def test_calls_that_share_their_caller_s_id_all_count(self):
        for calls in ([("done", 200, 48), ("done", 200, 52)], [("read", 200, 20), ("write", 200, 80)], [("failed", 500, 49), ("done", 200, 51)]):
            rows = [{"request_id": n, "msg": msg, "status": code, "duration_ms": ms} for n in range(5) for msg, code, ms in calls]
            self.assert_read(json_lines(*rows), 10, 50)

    def test_metrics_of_phases_or_copies_ask_for_the_whole(self):
        for whole, part in [('type="request"', 'type="upstream"'), ('phase="all"', 'phase="db"'), ('handler="subroute"', 'handler="file_server"'), ('job="a",prometheus_replica="0"', 'job="a",prometheus_replica="1"')]:
            text = histogram("a_seconds", labels=whole + ",", samples=[40, 60]) + histogram("a_seconds", labels=part + ",", samples=[30, 50])
            self.assert_figures(text, 2, 50, options=self.advice(text))

    def test_streams_are_connections(self):
        for call, stream in [('grpc_type="unary",', 'grpc_type="bidi_stream",'), ('verb="GET",', 'verb="WATCH",')]:
            streams = histogram("a_seconds", labels=stream, samples=[9000])
            read = self.assert_figures(histogram("a_seconds", labels=call, samples=[40, 60]) + streams, 2, 50)
            self.assertEqual(read["left_out"], {"connections": 1})
            self.assert_figures(streams, 1, 9000)

    def test_a_process_that_started_at_another_time_is_added(self):
        for later, samples in [(1714564800, 30), (1714564801, 30), (1714564900, 40)]:
            scrapes = [f"# TYPE up gauge\n{histogram('a_seconds', samples=[50] * count)}process_start_time_seconds {at}\n" for count, at in [(10, 1714564800), (30, later)]]
            self.assert_figures("".join(scrapes), samples, 50)

    def test_haproxy_s_tcp_lines_beside_its_requests(self):
        self.assert_figures(log_of(LOGS["haproxy"][1] + ("\n" + HAPROXY + "1/0/9000 133 -- 1/1/0/0/0 0/0") * 2), 4, MEAN_MS, 1)

    def test_a_server_of_websockets_alone(self):
        self.assert_figures(log_of(COMBINED.replace("{code}", "101") + " rt={s}"), 4, MEAN_MS)

    def test_a_prepared_statement_is_one_request(self):
        steps = [(1, "parse <unnamed>: SELECT $1"), (2, "bind <unnamed>: SELECT $1"), (7, "plan:"), (7, "execute <unnamed>: SELECT $1")]
        self.assert_figures("".join(f"2024-03-03 10:00:01 UTC [7] LOG:  duration: {ms}.000 ms  {step}\n" for ms, step in steps * 2), 2, 10)

    def test_a_restart_or_a_second_pod_adds_to_the_counts(self):
        self.assert_figures(file("restart.prom"), 100_200, 25.95)
        self.assert_figures(file("two-pods.prom"), 20_000, 262.5)
        slow, busier = [400] * 100, [20] * 300 + [2000] * 100
        self.assert_figures(histogram("a_seconds", samples=slow) + histogram("a_seconds", samples=busier), 500, 492)


class PrometheusSeries(MisreadTest):
    @staticmethod
    def series(labels, count, ms=40, name="http_request_duration_seconds"):
        return histogram(name, labels=labels, samples=[ms] * count)

    def test_each_service_of_a_graph_is_read_alone(self):
        graph = self.series('client="user",server="web",', 1000) + self.series('client="web",server="db",', 3000, 4)
        self.assert_figures(graph, 1000, 40, options=self.advice(graph))

    def test_a_total_beside_its_parts_is_left_out(self):
        parts = self.series('route="/a",', 500) + self.series('route="/b",', 300) + self.series('route="/c",', 200)
        self.assert_figures(parts, 1000, 40)
        for labels in ("", 'route="all",', 'route="",'):
            self.assert_figures(parts + self.series(labels, 1000), 1000, 40)
        self.assert_figures(parts + self.series("", 50), 1050, 40)

    def test_a_process_restarts_whole(self):
        def scrape(*counts, pod="a"):
            return "".join(self.series(f'route="/{route}",pod="{pod}",', count) for route, count in enumerate(counts))

        self.assert_figures(scrape(700, 100) + scrape(50, 150), 1000, 40)
        self.assert_figures(scrape(700, 10) + scrape(900, 2), 912, 40)
        self.assert_figures(scrape(700) + scrape(100, pod="b") + scrape(50) + scrape(150, pod="b"), 900, 40)

    def test_failures_may_be_in_a_counter_of_the_same_requests(self):
        counter = 'NAME{status="2xx"} 900\nNAME{status="5xx"} 100\n'
        for name, count, failed in [("http_requests_total", 1000, 100), ("http_requests_total", 300, 0), ("http_client_requests_total", 1000, 0)]:
            for options in ("", "--column http_request_duration_seconds"):
                self.assert_figures(counter.replace("NAME", name) + self.series("", count), count, 40, failed, options)

    def test_an_error_after_the_status_was_sent_is_a_failure(self):
        both = self.series('code="200",', 80) + self.series('code="200",error_type="IOException",', 20)
        self.assert_figures(both + self.series('code="404",error_type="404",', 10), 110, 40, 20)


class NothingDropped(MisreadTest):
    def test_failures_that_no_status_tells(self):
        for line, good, bad in [
            ('10.0.1.2:3 [01/May/2024:10:00:00.443] fnt bck/srv1 0/0/0/39/40 200 212 - - {} 1/1/1/1/0 0/0 "GET / HTTP/1.1"', "----", "SD--"),
            ("REPORT RequestId: 8f5\tDuration: 40.00 ms\tBilled Duration: 41 ms\tMemory Size: 128 MB\t{}", "", "Status: timeout"),
            ("2024-05-01T10:00:00.013Z pid=1 tid=ab class=Job jid=b4a5 elapsed=0.04 INFO: {}", "done", "fail"),
            ('{{"ts":"2024-05-01T10:00:00.013Z","lvl":"INFO","msg":"{}","ctx":{{"jid":"b4a5","elapsed":"0.04"}}}}', "done", "fail"),
        ]:
            with self.subTest(bad):
                self.assert_figures("".join(line.format(word) + "\n" for word in [good] * 9 + [bad]), 10, 40, 1)

    def test_postgresql_s_errors_are_named(self):
        log = "2024-05-01 10:00:00 UTC [7] LOG:  duration: 40.000 ms  statement: select 1\n" * 9
        log += "2024-05-01 10:00:01 UTC [7] ERROR:  canceling statement\n2024-05-01 10:00:01 UTC [7] STATEMENT:  select 1\n"
        self.assertIn("1 request with no time failed", self.assert_figures(log, 9, 40)["warnings"])

    def test_rows_that_are_sampled_at_different_rates(self):
        log = json_lines(*[{"status": 200, "duration_ms": 10, "sample_rate": 11}] * 9, {"status": 500, "duration_ms": 1010, "sample_rate": 1})
        self.assert_figures(log, 100, 20, 1, self.advice(log))

    def test_postgresql(self):
        self.assert_figures(file("postgres.log"), 10, 10)
        messages = [line.split("LOG:  ")[1] for line in file("postgres.log").decode().splitlines()]
        self.assert_figures(json_lines(*({"logger": "postgres", "record": {"message": text}} for text in messages)), 10, 10)
        self.assert_figures("".join(f'2024-03-03 10:00:01.000 UTC,"u","db",7,LOG,00000,"{text}",,\n' for text in messages), 10, 10)

    def test_a_word_of_one_sentence_is_no_key(self):
        self.assert_figures(file("postgres.log").replace(b"duration:", b"elapsed:"), 10, 10)

    def test_rails(self):
        others = b'Started GET "/a" for ::1 at 2024-05-01 12:00:00 +0000\n' + b"  User Load (0.3ms)  SELECT 1\n" * 9
        for options in ("", "--log-format 'Completed $status $_ in $duration ($_'"):
            self.assert_figures(file("rails.log"), 2, 150, 1, options)
            self.assert_figures(file("rails.log") + others, 2, 150, 1, options)

    def test_failures_are_requests(self):
        self.assert_figures(file("wrk-503.txt"), 627, 12.96, 311)
        self.assert_figures(file("k6-summary.json"), 200, 11.165, 107)
        self.assert_figures(file("caddy.json"), 50, 83, 10)
        self.assert_figures(file("alb-504.log"), 1000, (900 * 50 + 100 * 60_000) / 1000, 100)

    def test_failures_under_other_names(self):
        outcomes: list[tuple[Json, Json]] = [
            ({"sc": 200}, {"sc": 503}),
            ({"status": "200 OK"}, {"status": "502 Bad Gateway"}),
            ({"status": "info", "http": {"status_code": 200}}, {"status": "warn", "http": {"status_code": 500}}),
            ({"grpc.code": "OK"}, {"grpc.code": "DeadlineExceeded"}),
            ({"status": 200}, {"error": "timeout"}),
            ({"status": 200}, {"status": 0}),
            ({"outcome": "success"}, {"outcome": "failure"}),
        ]
        for good, bad in outcomes:
            with self.subTest(bad):
                self.assert_figures(json_lines({**good, "duration_ms": 10}, {**bad, "duration_ms": 30}), 2, 20, 1)

    def test_an_error_rate_of_nothing_is_no_failure(self):
        self.assert_figures("latency_ms,Error %\n10,0.00%\n30,0\n", 2, 20)

    def test_a_summary_that_lacks_the_quantiles_of_its_slow_route(self):
        text = 'a_seconds{path="/a",quantile="0.5"} 0.01\na_seconds{path="/b",quantile="0.5"} NaN\n'
        text += "".join(f'a_seconds_sum{{path="{path}"}} {total}\na_seconds_count{{path="{path}"}} 500\n' for path, total in [("/a", 5), ("/b", 35)])
        self.assert_fault(text, "exp:40ms")

    def test_failures_with_no_time_are_named(self):
        self.assertIn("1 request with no time failed", self.read("status,latency_ms\n200,5\n504,\n")["warnings"])

    def test_most_timed_lines_in_another_form_stop_the_reading(self):
        renamed = log_of('{{"status":{code},"duration_ms":{ms}}}') * 250 + log_of('{{"status":{code},"latency_ms":{ms}}}') * 300
        moved = NGINX * 250 + log_of(COMBINED + ' "-" {s}') * 300
        for content in (renamed, moved):
            self.assert_fault(content, "1,000 requests", "1,200 lines", "line 1001")
            self.assert_figures("".join(content.splitlines(True)[1000:]), 1200, MEAN_MS, 300)
        two_forms = log_of("A {code} {ms}ms end\nB {code} {ms}ms\nB {code} {ms}ms")
        self.assert_fault(two_forms, "--log-format", options="--log-format 'A $status $duration end'")
        self.assert_figures(two_forms, 12, MEAN_MS, 3, "--log-format '$_ $status $duration $_'")

    def test_most_lines_with_a_path_but_no_status_stop_it_too(self):
        call, query = {"path": "/b", "status": 200, "duration_ms": 1}, {"sql": "SELECT 1", "duration_ms": 9}
        self.assert_fault(json_lines(call, *[{"path": "/a", "duration_ms": 50}] * 3), "1 request", "3 lines")
        self.assert_figures(json_lines(call, *[query] * 3), 1, 1)
        self.assert_figures(json_lines({"limit": 200, "duration_ms": 1}, *[{"duration_ms": 5}] * 3), 4, 4)

    def test_a_stray_request_among_other_timed_lines(self):
        for stray, other in [("GET /health 200 1ms\n", "Task a succeeded in 0.5s\n"), (json_lines({"status": 200, "duration_ms": 1}), json_lines({"task": "a", "duration_ms": 500}))]:
            self.assert_figures(stray + other * 5, 1, 1)
            self.assert_fault(stray + other * 99, "1 request", "99 lines", "line 2")

    def test_a_proxy_s_own_queue_is_named(self):
        queued = log_of(LOGS["haproxy"][1].replace("0/0/1/2/{ms}", "0/{ms}/0/7/{ms}7"))
        self.assertRegex(self.read(queued)["warnings"], "proxy's own queue.*add --column upstream_time")
        self.assert_figures(queued, 4, 7, 1, "--column upstream_time")

    def test_a_few_are_counted(self):
        self.assertEqual(self.assert_figures(NGINX + "GET /a took 5ms\n", 4, MEAN_MS, 1)["left_out"], {"other_forms": 1})


class WhatItIs(MisreadTest):
    def test_the_even_stamps_of_paced_traffic_are_starts_and_show_no_queue(self):
        draw = random.Random(1)
        rows = [{"time": 1_714_557_600 + turn / 20, "status": 200, "duration_ms": round(draw.expovariate(1 / 40), 3)} for turn in range(3000)]
        self.assertNotIn("times rise", self.read(json_lines(*rows))["warnings"])
        self.assertIn("times rise", self.read(json_lines(*rows), "--timestamps end")["warnings"])

    def test_spans_are_not_requests(self):
        self.assert_figures(file("spans.csv"), 3, 100)
        rows = [("b", "a", 1), ("a", "elsewhere", 40), ("c", "b", 1)]
        spans = [{"trace_id": trace, "span_id": own, "parent_span_id": parent, "duration_ms": ms} for trace in "xy" for own, parent, ms in rows]
        self.assert_figures(json_lines(*spans), 2, 40)
        self.assert_fault("trace_id,span_id,duration_ms\nx,a,40\nx,b,1\nx,c,1\n", "spans", "parent")

    def test_buckets_are_not_latencies(self):
        """As histogram_quantile() has them: the mean is that of the buckets' middles."""
        for options in ("", "--unit s"):
            self.assertAlmostEqual(self.read(file("promtool.txt"), options)["mean_ms"], 86_040 / 883.6, delta=0.05)
        self.assertAlmostEqual(self.drawn(file("promtool.txt"))["p50"], 50 + 50 * (441.8 - 266.17) / 282.39, delta=1.5)
        over_time = "".join(f'{{le="{bound}"}} =>\n{rate} @[1798885246]\n{rate} @[1798885256]\n' for bound, rate in [(0.04, 0), (0.06, 5), (0.08, 5), ("+Inf", 5)])
        self.assert_figures(over_time, 100, 50)

    def test_buckets_percentiles_and_sums_among_other_columns(self):
        for content in ("route,percentile,latency_ms\n/a,50,10\n/a,99,90\n", "route,le,count\n/a,0.1,5\n", "bucket_ms,count\n10,5\n50,9\n"):
            self.assert_fault(content, "buckets or percentiles", "le_ms,count")
        self.assertEqual(self.read("le_ms,count\n10,5\n50,9\n")["format"], "buckets")
        self.assert_fault("route,count,total_time_ms\n/a,100,4000\n", "sum up many requests")

    def test_statistics_are_not_latencies(self):
        rows = "count,1000\nmin,3\nmean,40\nstd,9\nmedian,30\np95,100\nmax,900\n"
        for content in ("stat,latency_ms\n" + rows, json_lines({"duration_s": 60, "latency": {"mean": 40, "p99": 100}})):
            self.assert_fault(content, "percentile,latency_ms")
        self.assertAlmostEqual(self.read("percentile,latency_ms\n" + rows)["mean_ms"], 40)

    def test_a_spreadsheet_s_last_rows(self):
        for footer in (",60\n", "Max,30\nStd dev,10\nCount,3\n"):
            self.assert_figures("id,latency_ms\n1,10\n2,20\n3,30\n" + footer, 3, 20)
        self.assert_figures("op,latency_ms\n2fa,10\ncount,20\nmax,30\n" + "find,20\n" * 3, 6, 20)

    def test_a_request_s_own_count_does_not_weigh_it(self):
        self.assert_figures("time,duration_ms,count\n" + log_of(ISO + ",{ms},{us}").replace(":03.25", ":07.31"), 4, MEAN_MS)

    def test_sentences_and_archives_are_not_tables(self):
        self.assert_fault("Target URL: http://a/\nMax requests: 200\nMean latency was 40.6 ms\n50% 22 ms\nin all 20 of 200 failed\n", "--log-format")
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.addfile(tarfile.TarInfo("in.csv"))
        self.assert_fault(packed.getvalue(), "tar archive")

    def test_a_summary_with_no_quantiles_suggests_its_whole_mean(self):
        self.assert_fault(file("summary.prom"), "exp:400ms")
        answer = self.answer("pool run --workers 99 --rate 10/s --duration 1h --runs 1 --call exp:400ms")
        self.assertAlmostEqual(answer["latency_ms"]["mean"], 400, delta=12)

    def test_a_billion_requests_are_not_few(self):
        self.write("in.csv", 'a_seconds_bucket{le="0.1"} 1e9\na_seconds_bucket{le="+Inf"} 1e9\na_seconds_sum 5e7\n')
        self.assertNotIn("few", " ".join(self.answer("pool run --workers 8 --rate 155/s --call file:in.csv")["warnings"]))

    def test_a_serial_number_is_no_count(self):
        self.assertNotIn("count", self.assert_figures(file("traefik.json"), 50, 86.15, 10)["warnings"])
        self.assertNotIn("count", self.read(json_lines(*({"count": 70 + n, "duration_ms": 5} for n in range(20))))["warnings"])

    def test_a_series_is_not_a_list_of_latencies(self):
        minutes = [f"2024-03-03 10:0{n}:00" for n in range(8)]
        self.assert_fault(file("curve.csv"), "series over time", options="--unit ms")
        self.assert_fault("timestamp,value\n" + "".join(f"{at},{ord(at[-4]) % 5}4\n" for at in minutes), "series over time", options="--unit ms")
        for header, cells in [("Time,Latency (ms)", "250"), ("Time,latency_ms,requests", "250,600")]:
            self.assert_fault(header + "\n" + "".join(f"{at},{cells}\n" for at in minutes), "sum up many requests")
        tails = "Time,p99 latency (ms)\n" + "".join(f"{at},250\n" for at in minutes)
        self.assertIn("spread is lost", self.assert_figures(tails, 8, 250, options=self.advice(tails))["warnings"])

    def test_an_option_that_cannot_apply_is_an_error(self):
        for content, option in [
            (file("istio.prom"), "--count-column n"),
            (file("istio.prom"), "--timestamps end"),
            (file("wrk-503.txt"), "--column p99"),
            (file("wrk-503.txt"), "--unit s"),
            (file("collector-mixed.json"), "--unit ms"),
            (file("rails.log"), "--unit s"),
            ("latency_ms\n5\n", "--timestamps start"),
            ("latency_ms\n5\n", "--rate-column all"),
        ]:
            with self.subTest(option):
                self.assert_fault(content, option.split()[0], "leave it out", options=option)
                self.read(content)


class Refused(MisreadTest):
    def test_files_that_were_refused_are_read(self):
        self.assert_figures(file("collector-mixed.json"), 300, 50)
        self.assert_figures(file("collector-zstd.json"), 300, 50)
        self.assert_figures(b"# exported on Monday\n" + file("collector-mixed.json"), 300, 50)
        self.assert_figures(file("utf8.prom"), 1000, 50)
        self.assert_figures(file("oha-10sec.txt"), 1000, 300)

    def test_cloudflare(self):
        fine = '{{"EdgeStartTimestamp":1714564800000000000,"EdgeEndTimestamp":{end_ms}000000,"EdgeResponseStatus":{code},'
        self.assert_figures(log_of(fine + '"OriginResponseTime":0,"EdgeTimeToFirstByteMs":1}}'), 4, MEAN_MS, 1)
        coarse = '{{"EdgeStartTimestamp":"2024-05-01T12:00:0{n}Z","EdgeEndTimestamp":"2024-05-01T12:00:0{n}Z"}}'
        self.assert_fault(log_of(coarse), "whole seconds")

    def test_a_flipped_bit(self):
        self.assert_fault(file("flipped.csv.gz"), "damaged")

    def test_a_missing_file_is_refused_before_another_is_read(self):
        self.write("in.csv", "not a time\n")
        self.assert_refused("pool run --workers 1 --rate 1/s --work file:in.csv --call file:none.csv", 1, "none.csv")
        self.assert_refused(RUN + "--html none/page.html", 1, "none/page.html")
        self.write("m.yaml", file("curve.yaml").replace(b"200ms", b'"file:in.csv"'))
        self.assert_refused("service run m.yaml", 1, "curve.csv")

    def test_a_date_that_could_be_either_asks(self):
        self.write("in.csv", "time,latency_ms\n01/05/2024 23:59:58,5\n01/05/2024 23:59:59,5\n02/05/2024 00:00:08,5\n")
        self.assert_refused("service fit in.csv", 1, "--date-order dmy")
        self.assertAlmostEqual(self.answer("service fit in.csv --date-order dmy")["duration_s"], 10, delta=1)

    def test_a_collector_s_wrapper_and_a_terminal_s_colours(self):
        dev = log_of("\x1b[0mGET /a \x1b[32m{code}\x1b[0m {ms}.000 ms - 2\x1b[0m")
        self.assert_figures(dev, 4, MEAN_MS, 1)
        exported = "".join('{},"{}"\n'.format(ISO.format(n=0), line.replace('"', '""')) for line in NGINX.splitlines())
        self.assert_figures("@timestamp,@message\n" + exported, 4, MEAN_MS, 1)
        for key in ("message", "textPayload", "line"):
            self.assert_figures(json_lines(*({"timestamp": ISO.format(n=0), key: line} for line in NGINX.splitlines())), 4, MEAN_MS, 1)


class Series(FileTest):
    """Each file has 600 requests a minute for ten minutes, unless it says otherwise."""

    MINUTES = [f"2024-03-03 10:0{n}:00" for n in range(10)]

    def run_series(self, content, options=""):
        self.write("curve.yaml", file("curve.yaml"))
        self.write("curve.csv", content)
        return self.answer("service run curve.yaml --runs 1 " + options)

    def table(self, header, cells):
        return header + "\n" + "".join(f"{at},{cells}\n" for at in self.MINUTES)

    def test_counts_are_not_arrivals(self):
        for options in ("", "--count-column requests"):
            answer = self.run_series(file("curve.csv"), options)
            self.assertEqual((answer["inputs"][0]["samples"], answer["steady"]), (6000, False))
        for content in (self.table("time,requests,latency_ms", "600,25.5"), self.table("time,route,requests", "/a,600") + self.table("time,route,requests", "Total,600")):
            self.assertEqual(self.run_series("".join(sorted(content.splitlines(True), key=lambda line: (line[0] != "t", line))))["inputs"][0]["samples"], 6000)
        kibana = "@timestamp per minute,Count of records\n" + "".join(f'"Mar 3, 2024 @ 10:0{n}:00.000",600\n' for n in range(10))
        self.assertEqual(self.run_series(kibana)["inputs"][0]["samples"], 6000)
        for count in ("600.000", "6.000E+02"):
            self.assertEqual(self.run_series(self.table("Time,requests", count))["inputs"][0]["samples"], 6000)
        self.assertEqual(self.run_series(file("curve.csv"), "--count-column none")["inputs"][0]["samples"], 10)

    def test_a_running_total_or_another_quantity_is_not_traffic(self):
        for heading, values, cause, advice, requests in [
            ("requests", range(600, 7800, 600), "running total", "--count-column 'requests'", 46_800),
            ("cpu_percent", [45.5] * 12, "not seem to be traffic", "--rate-column 'cpu_percent'", 45.5 * 660),
        ]:
            content = f"Time,{heading}\n" + "".join(f"2024-05-01 10:{minute:02}:00,{value}\n" for minute, value in enumerate(values))
            with self.assertRaisesRegex(AssertionError, f"(?s){cause}.*{advice}"):
                self.run_series(content, "")
            self.assertEqual(self.run_series(content, advice)["inputs"][0]["samples"], requests)

    def test_rates_last_from_the_first_row_to_the_last(self):
        for content, options in [
            (self.table("Time,req/s", 10), ""),
            (self.table("timestamp,requests per minute", 600), ""),
            (self.table('"Time","sum(rate(http_request_duration_seconds_count[5m]))"', 10), ""),
            (self.table('"Time","sum(increase(http_requests_total[5m]))"', 3000), ""),
            ("\ufeffsep=,\n" + self.table('"Time","api"', "10 req/s"), ""),
            (self.table("Time,Requests", "10 req/s"), ""),
            (self.table("time,Throughput (rpm)", 600), ""),
            (self.table("Time,sum(rate(a_total[5m])) * 60", 600), ""),
            (self.table("Time,a,b", "2.5,7.5"), "--rate-column all"),
        ]:
            with self.subTest(content[:50]):
                self.assertEqual(self.run_series(content, options)["inputs"][0]["samples"], 5400)

    def test_a_column_that_could_be_either_asks(self):
        content = self.table("timestamp,value", 60)
        self.assertEqual(self.run_series(content, "--count-column 'value'")["inputs"][0]["samples"], 600)
        self.assertEqual(self.run_series(content, "--rate-column 'value'")["inputs"][0]["samples"], 60 * 540)
        self.assert_refused("service run curve.yaml", 1, "--count-column 'value'", "--rate-column 'value'")
        self.write("curve.csv", self.table("Time,a,b", "2.5,7.5"))
        self.assert_refused("service run curve.yaml", 1, "--rate-column all")

    def test_a_counter_s_column_is_neither(self):
        self.write("curve.yaml", file("curve.yaml"))
        self.write("curve.csv", "Time,http_requests_total\n" + "".join(f"{at},{9000 + 600 * n}\n" for n, at in enumerate(self.MINUTES)))
        self.assert_refused("service run curve.yaml", 1, "counter", "rate()")

    def test_a_request_with_two_lines_arrives_once(self):
        router = "{} heroku[router]: method=GET path=/a dyno=web.1 connect=1ms service=5ms status=200\n{} app[web.1]: method=GET path=/a status=200 duration=3.1\n"
        job = "{} pid=1 jid=a{} INFO: start\n{} pid=1 jid=a{} elapsed=0.02 INFO: done\n"
        for content in ("".join(router.format(at, at) for at in self.MINUTES), "".join(job.format(at, n, at, n) for n, at in enumerate(self.MINUTES))):
            self.assertEqual(self.run_series(content)["inputs"][0]["samples"], 10)

    def test_a_query_that_may_be_a_counter_asks(self):
        values = [[1714564800 + 10 * n, str(n)] for n in range(21)]
        content = json.dumps({"data": {"resultType": "matrix", "result": [{"metric": {}, "values": values}]}})
        self.assertEqual(self.run_series(content, "--rate-column all")["inputs"][0]["samples"], 2000)
        self.assert_refused("service run curve.yaml", 1, "counter", "add --rate-column all")
        named = content.replace('"metric": {}', '"metric": {"__name__": "requests_total"}')
        self.assertEqual(self.run_series(named)["inputs"][0]["samples"], 19)

    def test_a_row_for_each_request_is_no_series(self):
        for content, options in [
            ("".join(f"{at}\n" for at in self.MINUTES), ""),
            (self.table("time,status", 200), ""),
            (self.table("time,path,latency_ms,bytes", "/a,5,512"), ""),
            ("".join(f"{n * n}\n" for n in range(10)), "--unit s"),
            (json_lines(*({"ts": 1714564800 + n * n, "path": "/a", "RequestCount": n, "rate": 1.5} for n in range(10))), ""),
            ("id,seen\n" + "".join(f"{n},{n * n}\n" for n in range(10)), "--column seen --unit s"),
        ]:
            with self.subTest(content[:30]):
                self.assertEqual(self.run_series(content, options)["inputs"][0]["samples"], 10)
