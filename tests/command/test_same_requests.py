"""The same random requests, in every format and among other lines, give the same figures."""

import gzip
import json
import random
import statistics
import time

from measured import RUN, FileTest
from test_logs import COMBINED, HAPROXY, IIS, ISO, LOGS
from test_summaries import histogram

SEEDS = range(2)

# Each gives a header, and a row.
TABLES = {
    "plain": ("Time,Route,Status,Latency (ms)", ISO + ",/a,{code},{ms}"),
    "seconds": ("id,duration_s,success", "{n},{s},{success}"),
    "starts and ends": ("start_time,end_time,code", "1714564800000,{end_ms},{code}"),
    "jmeter": ("timeStamp,elapsed,label,responseCode,success", "1714564800000,{ms},a,{code},{success}"),
    "k6": ("metric_name,timestamp,metric_value,status", "http_req_duration,1714564800,{ms}.000000,{code}\nvus,1714564800,7.000000,"),
    "hey": ("response-time,DNS+dialup,status-code,offset", "{s}0,0.0001,{code},0.5"),
    "oha": ("request-start,DNS+dialup,request-duration,status", "0.5,0.0001,{s},{code}"),
    "vegeta": ("timestamp,code,latency,bytes_out,bytes_in", "1714564800123456789,{code},{us}000,0,2"),
    "envoy": ("response_code,response_flags,duration,upstream_cluster", "{code},-,{ms},inbound|80||\n200,-,1,outbound|80||db"),
    "spans": ("trace_id,span_id,parent_id,duration_us,status", "t{id},b,a,900,200\nt{id},a,,{us},{code}"),
}

MORE_LOGS = {
    "morgan": "GET /a {code} 2 - {ms}.000 ms",
    "morgan, short": "::1 - GET /a HTTP/1.1 {code} 2 - {ms}.000 ms",
    "rails": "I, [2024-05-01T12:00:0{n}.250000 #7]  INFO -- : [ab12] Completed {code} OK in {ms}ms (Views: 1.0ms)",
    "lograge": "method=GET path=/a controller=A action=show status={code} duration={ms}.00 view=1.00 db=1.00",
    "pino": '{{"req":{{"url":"/a"}},"res":{{"statusCode":{code}}},"responseTime":{ms},"msg":"request completed"}}',
    "kong": '{{"latencies":{{"kong":1,"proxy":1,"request":{ms}}},"response":{{"status":{code}}}}}',
    "cloudflare": '{{"EdgeStartTimestamp":1714564800000000000,"EdgeEndTimestamp":{end_ms}000000,"EdgeResponseStatus":{code}}}',
    "vegeta": '{{"code":{code},"timestamp":"' + ISO + '","latency":{us}000,"bytes_out":0,"bytes_in":2}}',
    "k6": '{{"metric":"http_req_duration","type":"Point","data":{{"time":"' + ISO + '","value":{ms},"tags":{{"status":"{code}"}}}}}}',
    "a sidecar": LOGS["istio"][1].replace("{ms}", "1").replace("inbound", "outbound") + "\n" + LOGS["istio"][1],
    "haproxy, with TCP": LOGS["haproxy"][1] + "\n" + HAPROXY + "1/0/9000 133 -- 1/1/0/0/0 0/0",
    "apache": COMBINED + " {us}",
    "caddy, in ms": LOGS["caddy"][1].replace("{s}", "{ms}"),
    "no unit": '{{"status":{code},"elapsed":{ms}}}',
}
MAY_ASK = ("apache", "caddy, in ms", "no unit")

OTHER_LINES = [
    "",
    "Listening on port 8080",
    '2024/05/01 12:00:00 [error] 7#7: *1 connect() failed (111), request: "GET /a HTTP/1.1", upstream: "10.0.0.1"',
    '{"level":"warn","msg":"cache is full","entries":4096}',
    "level=info msg=reloading workers=4",
    "    at Object.<anonymous> (/app/index.js:12:7)",
]


def draw_requests(draws):
    return [(max(3, round(draws.lognormvariate(3.8, 0.8))), draws.random() < 0.1) for _ in range(draws.randrange(30, 200))]


def lines_of(template, requests):
    return [
        template.format(
            id=n,
            n=n % 10,
            ms=ms,
            us=ms * 1000,
            s=f"{ms / 1000:.3f}",
            less_s=f"{(ms - 2) / 1000:.3f}",
            upstream_s=f"{(ms - 1) / 1000:.3f}",
            end_ms=1714564800000 + ms,
            code=503 if failed else 200,
            verdict="KO" if failed else "OK",
            success=str(not failed).lower(),
        )
        for n, (ms, failed) in enumerate(requests)
    ]


def among_others(lines, draws):
    mixed = []
    for line in lines:
        mixed += draws.sample(OTHER_LINES, draws.choice((0, 0, 0, 1, 2))) + [line]
    return "\n".join(mixed) + "\n"


def in_docker(text):
    stamp = time.strftime("%FT%TZ", time.gmtime(1714564800))
    return "".join(json.dumps({"log": line, "stream": "stdout", "time": stamp}) + "\n" for line in text.splitlines(True))


def saved(text, draws):
    content = (draws.choice(("", "\ufeff")) + text.replace("\n", draws.choice(("\n", "\r\n")))).encode()
    return gzip.compress(content) if draws.random() < 0.3 else content


def retyped(header, rows, draws):
    """As a spreadsheet's user might save it."""
    header = draws.choice((str.upper, str.lower, str))(header)
    title = draws.choice(("", "Latency report\n\n", "Load test,\nUsers,40\n"))
    text = title + "\n".join([header, *rows]) + "\n"
    return text.replace(",", draws.choice(",;\t"))


class SameRequests(FileTest):
    def assert_same(self, name, content, requests):
        with self.subTest(name):
            self.write("in.csv", content)
            asks = name in MAY_ASK and self.run_command(RUN)[0]
            options = self.advice(content) if asks else ""
            read = self.assert_read(content, len(requests), statistics.fmean(ms for ms, _ in requests), options)
            self.assertEqual(read["failed"], sum(failed for _, failed in requests))

    def test_logs(self):
        for draws in map(random.Random, SEEDS):
            requests = draw_requests(draws)
            for name, template in ({name: line for name, (_, line) in LOGS.items()} | MORE_LOGS).items():
                text = among_others(lines_of(template, requests), draws)
                self.assert_same(name, saved(in_docker(text) if draws.random() < 0.3 else text, draws), requests)
            iis = among_others(lines_of("2024-05-01 12:00:0{n} GET /a - {code} {ms}", requests), draws)
            self.assert_same("iis", saved(IIS + iis, draws), requests)

    def test_tables(self):
        for draws in map(random.Random, SEEDS):
            requests = draw_requests(draws)
            for name, (header, row) in TABLES.items():
                self.assert_same(name, saved(retyped(header, lines_of(row, requests), draws), draws), requests)

    def test_metrics_and_traces(self):
        for draws in map(random.Random, SEEDS):
            requests = draw_requests(draws)
            text = histogram("http_client_request_duration_seconds", samples=[1, 2])
            for code, failed in ((200, False), (503, True)):
                times = sorted(ms for ms, own in requests if own == failed)
                text += histogram("http_server_request_duration_seconds", labels=f'status="{code}",', samples=times)
            self.assert_same("prometheus", saved(text, draws), requests)
            zipkin = (
                '{{"traceId":"1{id}","id":"a","kind":"SERVER","name":"a","timestamp":1714564800000000,"duration":{us},'
                '"localEndpoint":{{"serviceName":"web"}},"tags":{{"http.status_code":"{code}"}}}}\n'
                '{{"traceId":"1{id}","id":"b","parentId":"a","kind":"CLIENT","timestamp":1714564800000100,"duration":900}}'
            )
            self.assert_same("zipkin", saved("\n".join(lines_of(zipkin, requests)) + "\n", draws), requests)
