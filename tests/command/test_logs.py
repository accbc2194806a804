"""Access logs. Each template is a line as its program writes it, with the figures left open."""

import bz2
import gzip
import json
import lzma
import shlex
from typing import Any

from measured import FileTest

TIMES_MS = (12, 30, 1518, 40)
MEAN_MS = 400
COMMON = '10.0.0.1 - - [01/May/2024:12:00:0{n} +0000] "GET /item/{n}?a=b HTTP/1.1" {code} 512'
COMBINED = COMMON + ' "-" "Mozilla/5.0 (X11; Linux) Gecko/2010 Firefox/1.250"'
ISO = "2024-05-01T12:00:0{n}.250Z"
ENVOY = "[" + ISO + '] "GET /item/{n} HTTP/1.1" {code} - '
ALB_END = ' {code} {code} 34 366 "GET http://shop.example:80/item/{n} HTTP/1.1" "curl/7.46.0" - -'
HAPROXY = "<134>May  1 12:00:0{n} lb haproxy[7]: 10.0.0.1:5562 [01/May/2024:12:00:0{n}.082] web app/s1 "

# Each gives the format's key and a line.
LOGS = {
    "nginx": ("access-log", COMBINED + " {s}"),
    "nginx, quoted": ("access-log", COMBINED + ' "-" "{s}" 122 2.75'),
    "nginx, then upstream": ("access-log", COMBINED + " {s} {upstream_s} ."),
    "nginx, upstream first": ("access-log", COMBINED + " 0.001, 0.002 {s}"),
    "nginx, connect time first": ("access-log", COMBINED + " 0.001 {s}"),
    "nginx, named": ("access-log", COMBINED + ' rt={s} uct="0.001" uht="0.002" urt="0.001, 0.002"'),
    "nginx, with colons": ("access-log", COMBINED + " upstream_time:9.000 request_time: {s}"),
    "nginx, in brackets": ("access-log", COMBINED + " [{s}]"),
    "nginx, with msec": ("access-log", COMBINED + " 171456480{n}.125 {s}"),
    "nginx, through syslog": ("access-log", "May  1 12:00:00 web nginx: " + COMBINED + " {s}"),
    "nginx, JSON": ("json-lines", '{{"time":"' + ISO + '","status":"{code}","request_time":"{s}"}}'),
    "ECS": ("ecs", '{{"ecs":{{"version":"8.0"}},"event":{{"duration":{ms}000000}},"url":{{"path":"/a"}},"status":{code}}}'),
    "LTSV": ("key-value", "time:" + ISO + "\treq:GET /a HTTP/1.1\tstatus:{code}\treqtime:{s}"),
    "ingress": (
        "nginx-ingress",
        COMBINED + " 89 {s} [shop-web-80] [] 10.1.0.5:80, 10.1.0.6:80 0, 59 0.001, 0.002 502, 200 5c3a",
    ),
    "gunicorn": ("access-log", COMBINED + " {s}000"),
    "haproxy": (
        "haproxy",
        HAPROXY + '0/0/1/2/{ms} {code} 133 - - ---- 1/1/0/0/0 0/0 {{shop}} "GET /item/{n} HTTP/1.1"',
    ),
    "envoy": ("envoy", ENVOY + '0 512 {ms} 3 "10.0.0.1" "curl" "id" "shop" "10.1.0.5:80"'),
    "istio": (
        "envoy",
        ENVOY + 'via_upstream - "-" 0 512 {ms} 3 "-" "curl" "id" "shop" "10.1.0.5:80" inbound|80|| - - - - default',
    ),
    "envoy, JSON": ("envoy", '{{"response_code":{code},"response_flags":"-","duration":{ms},"path":"/a"}}'),
    "alb": ("aws-alb", "http " + ISO + " app/lb/50dc 10.0.0.1:2817 10.1.0.5:80 0.001 {less_s} 0.001" + ALB_END),
    "elb": ("aws-alb", ISO + " lb 10.0.0.1:2817 10.1.0.5:80 0.001000 {less_s}000 0.001000" + ALB_END),
    "uwsgi": (
        "uwsgi",
        "[pid: 9|app: 0|req: 1/1] 10.0.0.1 () {{26 vars in 298 bytes}} [Wed May  1 12:00:0{n} 2024] GET /a "
        "=> generated 2 bytes in {ms} msecs (HTTP/1.1 {code}) 2 headers in 57 bytes (1 switches on core 0)",
    ),
    "caddy": (
        "caddy",
        '{{"ts":171456480{n}.125,"logger":"http.log.access.log0","request":{{"method":"GET","uri":"/a",'
        '"headers":{{"Duration":["9"]}}}},"duration":{s},"size":2,"status":{code}}}',
    ),
    "traefik": ("traefik", '{{"DownstreamStatus":{code},"Duration":{us}000,"OriginDuration":5}}'),
    "traefik, text": ("access-log", COMBINED + ' {n} "web@docker" "http://10.1.0.5:80" {ms}ms'),
    "heroku": (
        "heroku",
        ISO + ' heroku[router]: at=info method=GET path="/a" dyno=web.1 connect=1ms service={ms}ms status={code}',
    ),
    "logfmt": ("key-value", 'level=info msg="request done" path=/a status={code} duration={s}s db_duration=1ms'),
    "words": ("key-value", "2024-05-01 12:00:0{n},250 INFO served status={code} took={ms}ms"),
    "JSON, nested": ("json-lines", '{{"http":{{"status_code":{code},"latency_ms":{ms}}},"msg":"done"}}'),
    "JSON, Google's": ("json-lines", '{{"httpRequest":{{"status":{code},"latency":"{s}s"}}}}'),
    "JSON, in a container's log": ("json-lines", ISO + ' stdout F {{"status":{code},"duration_us":{us}}}'),
    "squid": ("squid", "171456480{n}.125 {ms:>6} 10.0.0.1 TCP_MISS/{code} 234 GET http://shop.example/a - HIER_NONE/- -"),
    "gin": ("text-log", '[GIN] 2024/05/01 - 12:00:0{n} | {code} | {ms:>9}ms |  ::1 | GET      "/a"'),
    "tornado": ("text-log", "[I 240501 12:00:0{n} web:2243] {code} GET /a (::1) {ms}.00ms"),
    "next.js": ("text-log", " GET /a {code} in {ms}ms (compile: 1ms, render: 2ms)"),
    "asp.net": ("text-log", "      Request finished HTTP/1.1 GET http://localhost/a - {code} 512 text/plain {ms}.0000ms"),
    "strapi": ("text-log", "[2024-05-01 12:00:0{n}.250] http: GET /a ({ms} ms) {code}"),
    "words, with time=": ("key-value", "INFO served status={code} time={ms}ms"),
    "JSON, with a unit": ("json-lines", '{{"status":{code},"duration":{{"value":{ms},"unit":"ms"}}}}'),
    "gatling": ("gatling", "REQUEST\t\thome\t1714564800000\t{end_ms}\t{verdict}\t "),
    "gatling 3.3": ("gatling", "REQUEST\t{n}\t\thome\t1714564800000\t{end_ms}\t{verdict}\t "),
}
IIS = (
    "#Software: Microsoft Internet Information Services 10.0\r\n"
    "#Fields: date time cs-method cs-uri-stem cs(User-Agent) sc-status time-taken\r\n"
)


def log_of(template: str) -> str:
    """The last request fails. nginx's upstream time often passes its request time by a tick."""
    return "".join(
        template.format(
            n=n,
            ms=ms,
            us=ms * 1000,
            s=f"{ms / 1000:.3f}",
            less_s=f"{(ms - 2) / 1000:.3f}",
            upstream_s=f"{(ms + n % 2) / 1000:.3f}",
            end_ms=1714564800000 + ms,
            code=503 if n == 3 else 200,
            verdict="KO" if n == 3 else "OK",
        )
        + "\n"
        for n, ms in enumerate(TIMES_MS)
    )


NGINX = log_of(LOGS["nginx"][1])


class KnownLogs(FileTest):
    def test_each_is_read_as_it_comes(self) -> None:
        for name, (key, template) in LOGS.items():
            with self.subTest(name):
                read = self.assert_read(log_of(template), 4, MEAN_MS)
                self.assertEqual((read["format"], read["failed"]), (key, 1))

    def test_haproxy_in_tcp_mode(self) -> None:
        self.assert_read(log_of(HAPROXY + "1/0/{ms} 133 -- 1/1/0/0/0 0/0"), 4, MEAN_MS)

    def test_iis_may_change_its_fields(self) -> None:
        first = IIS + log_of("2024-05-01 12:00:0{n} GET /a Mozilla/5.0+(X11) {code} {ms}\r")
        second = "#Fields: time-taken date time sc-status\r\n" + log_of("{ms} 2024-05-02 12:00:0{n} {code}\r")
        self.assert_read(first + second, 8, MEAN_MS)

    def test_any_saving_gives_the_same_times(self) -> None:
        docker = "".join(json.dumps({"log": line, "stream": "stdout"}) + "\n" for line in NGINX.splitlines(True))
        plain = NGINX.encode()
        packed: list[Any] = [gzip.compress(plain), bz2.compress(plain), lzma.compress(plain)]
        for content in [docker, "\ufeff" + NGINX.replace("\n", "\r\n\r\n"), NGINX.rstrip(), *packed]:
            self.assert_read(content, 4, MEAN_MS)

    def test_other_lines_are_counted_and_left_out(self) -> None:
        errors = "2024/05/01 12:00:00 [error] 7#7: *1 connect() failed (111: Connection refused)\n"
        silent = '10.0.0.1 - - [01/May/2024:12:00:00 +0000] "" 400 0 "-" "-" 5.000\n'
        read = self.assert_read(errors * 30 + NGINX + silent + log_of(COMBINED + " -"), 4, MEAN_MS)
        self.assertEqual(read["left_out"], {"not_requests": 31, "no_duration": 4})
        self.assertIn("31 lines with no request", read["warnings"])

    def test_a_long_start_of_other_lines_is_passed_over(self) -> None:
        self.assert_read('{"level":"info","msg":"starting"}\n' * 3000 + log_of(LOGS["caddy"][1]), 4, MEAN_MS)
        self.assert_read("loading a module\n" * 3000 + NGINX, 4, MEAN_MS)

    def test_a_client_cannot_write_its_own_time(self) -> None:
        agent = COMMON + r' "-" "x\" 9.999 rt=9.999 \"" {s}'
        self.assert_read(log_of(agent), 4, MEAN_MS)

    def test_a_line_that_is_cut_is_left_out(self) -> None:
        self.assertEqual(self.assert_read(NGINX + NGINX.splitlines()[2][:-2], 4, MEAN_MS)["left_out"], {"cut_short": 1})

    def test_a_balancer_that_reached_no_target_has_no_times(self) -> None:
        untimed = log_of("http " + ISO + " app/lb/50dc 10.0.0.1:2817 - -1 -1 -1" + ALB_END)
        self.assert_fault(untimed, "no latencies", "4 rows", "-1")
        self.assertEqual(self.assert_read(untimed + log_of(LOGS["alb"][1]), 4, MEAN_MS)["left_out"], {"no_duration": 4})

    def test_retries_are_added_up(self) -> None:
        retried = log_of(COMBINED + ' rt=9.000 urt="0.002, - : {less_s}"')
        self.assert_read(retried, 4, MEAN_MS, "--column urt")


class Arrivals(FileTest):
    """The requests are stamped a second apart, and the last takes 28 ms longer than the first."""

    def seconds_spanned(self, content: str, options: str = "") -> float:
        self.write("in.log", content)
        seconds: float = self.answer("service fit in.log --output model.yaml " + options)["duration_s"]
        return seconds

    def test_each_log_s_stamps_mark_the_right_moment(self) -> None:
        for seconds, names in [
            (3, ("haproxy", "envoy", "istio", "elb")),
            (2.972, ("alb", "caddy", "squid", "nginx, with msec", "heroku", "words")),
        ]:
            for name in names:
                with self.subTest(name):
                    self.assertAlmostEqual(self.seconds_spanned(log_of(LOGS[name][1])), seconds, delta=1e-4)

    def test_whole_seconds_are_good_to_a_second(self) -> None:
        for name in ("nginx", "ingress", "uwsgi"):
            with self.subTest(name):
                self.assertAlmostEqual(self.seconds_spanned(log_of(LOGS[name][1])), 3, delta=1)

    def test_a_clock_with_no_date_may_pass_midnight(self) -> None:
        night = ["23:59:58.500", "00:00:00.500", "23:59:59.500", "00:00:01.500"]
        unsorted_day = ["12:00:00.000", "23:30:00.000", "00:30:00.000", "06:00:00.000"]
        for stamps, seconds in [(night, 3), (night[::-1], 3), (unsorted_day, 23 * 3600)]:
            for head, line in [("time,duration_ms\n", "{},5\n"), ("", "time={} status=200 duration=5ms\n")]:
                self.assertAlmostEqual(self.seconds_spanned(head + "".join(map(line.format, stamps))), seconds, delta=1e-4)

    def test_a_spreadsheet_s_minutes_and_seconds_are_not_hours_and_minutes(self) -> None:
        self.write("in.csv", "timestamp,duration_ms\n06:40.1,5\n06:41.1,5\n06:42.1,5\n")
        self.assertIsNone(self.answer("service fit in.csv")["rate_per_s"])

    def test_the_user_may_say_what_stamps_mark(self) -> None:
        self.assertAlmostEqual(self.seconds_spanned(log_of(LOGS["caddy"][1]), "--timestamps start"), 3, delta=1e-4)


class Doubts(FileTest):
    def test_following_the_advice_gives_the_right_figure(self) -> None:
        for template, advice, options in [
            (COMBINED + " {us}", "--unit us", "--unit us"),
            (COMBINED + " {ms}", "--unit", "--unit ms"),
            (COMBINED + " {ms}.000", "add --unit ms", "--unit ms"),
            ('[info] Task a succeeded in {s}s: None', "--log-format", "--log-format '$_ in $duration: $_'"),
            (COMBINED + " 480 {us}", "--column", "--column 11 --unit us"),
            ('{{"path":"/a","duration":{ms}}}', "--unit ms", "--unit ms"),
            ('{{"path":"/a","request_time":{ms}.0}}', "--unit ms", "--unit ms"),
            ('{{"path":"/a","db_latency_ms":1,"app_latency_ms":{ms}}}', "--column", "--column app_latency_ms"),
            ('{{"path":"/a","spent":{ms}}}', "--column", "--column spent --unit ms"),
            ("path=/a status={code} took={ms}", "--unit", "--unit ms"),
            ('10.0.0.1 [01/May/2024:12:00:00 +0000] {s} "GET /a HTTP/1.1" {code} 2', "--column", "--column 4 --unit s"),
            (COMBINED + " **0/{us}**", "--log-format", None),
        ]:
            with self.subTest(template):
                self.assert_fault(log_of(template), advice)
                if options:
                    self.assert_read(log_of(template), 4, MEAN_MS, options)

    def test_a_log_with_no_duration_gets_the_directive_that_adds_one(self) -> None:
        self.assert_fault(log_of(COMBINED), "no duration", "$request_time", "%D", "%(D)s")
        self.assert_fault(IIS.replace(" time-taken", "") + "2024-05-01 12:00:00 GET /a - 200\r\n", "add time-taken")

    def test_a_log_may_gain_its_durations_part_way(self) -> None:
        for lines in (8, 5000):
            before = log_of(COMBINED) * (lines // 4)
            for options in ("", """--log-format '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %T'"""):
                read = self.assert_read(before + NGINX, 4, MEAN_MS, options)
                self.assertEqual(sum(read["left_out"].values()), lines)

    def test_time_that_may_hold_no_worker_is_a_warning(self) -> None:
        for template, field in [(COMBINED + " rt={s} urt=0.010", "urt"), (COMBINED + " {s} 0.010", "11")]:
            self.assertRegex(self.read(log_of(template))["warnings"], f"97.5% of its time is outside.*--column {field}")
            self.assertNotIn("outside", self.assert_read(log_of(template), 4, 10, f"--column {field}")["warnings"])
        self.assertNotIn("outside", self.read(log_of(COMBINED + " rt={s} urt={less_s}"))["warnings"])
        socket = COMBINED.format(n=0, code=101) + " 6.400\n"
        self.assertEqual(self.assert_read(NGINX + socket, 4, MEAN_MS)["left_out"], {"connections": 1})

    def test_lines_that_may_be_no_real_requests_are_a_warning(self) -> None:
        limited = COMBINED.format(n=0, code=429) + " 0.001\n"
        self.assertIn("60% of its requests were turned away", self.read(NGINX + limited * 6)["warnings"])
        queries = log_of('{{"path":"/a","status":{code},"duration_ms":{ms}}}\n{{"path":"/a","sql":"q","duration_ms":2}}')
        self.assertIn("4 lines with no status", self.read(queries)["warnings"])

    def test_many_failures_are_a_warning(self) -> None:
        self.assertIn("25% of its requests failed", self.read(NGINX)["warnings"])


class OwnFormats(FileTest):
    def test_each_server_s_string_is_understood(self) -> None:
        start = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent'
        for directive, template in [
            (start + " $upstream_response_time $request_time", COMMON + " 0.001, 9.000 {s}"),
            (f"log_format timed '{start} '\n  '$request_time';", COMMON + " {s}"),
            ("$msec|$request_method|$uri$is_args$args|$status|$request_time", "171456480{n}.646|GET|/a?b|{code}|{s}"),
            ('{"t":"$msec","s":$status,"rt":$request_time}', '{{"t":"171456480{n}.646","s":{code},"rt":{s}}}'),
            ('%h %l %u %t "%r" %>s %b %D', COMMON + " {us}"),
            (r'LogFormat "%h %l %u %t \"%r\" %>s %O **%T/%D**" timed', COMMON + " **0/{us}**"),
            (
                "%h %{%Y-%m-%d %H:%M:%S}t.%{msec_frac}t %m %U%q %>s %{ms}T",
                "10.0.0.1 2024-05-01 12:00:0{n}.866 GET /a?b {code} {ms}",
            ),
            ('%(h)s %(l)s %(u)s %(t)s "%(r)s" %(s)s %(b)s %(M)s', COMMON + " {ms}"),
            ("Completed $status $_ in $duration ($_", "Completed {code} Not in Time in {ms}ms (Views: 1.0ms)"),
            ("[GIN] $status | $duration | $_", "[GIN] {code} | {ms:>9}ms | GET /a"),
            ("$_ Sent $status in $duration", "Sent {code} in {ms}ms"),
            (r'accesslog.format = "%h %l %u %t \"%r\" %>s %b %D"', COMMON + " {us}"),
            ('pattern="%h %l %u %t &quot;%r&quot; %s %b %{ms}T"', COMMON + " {ms}"),
            ("%(L)s %(s)s %({x-request-id}i)s", "{s}000 {code} a b"),
        ]:
            with self.subTest(directive):
                read = self.assert_read(log_of(template), 4, MEAN_MS, "--log-format " + shlex.quote(directive))
                self.assertEqual(read["failed"], 1)

    def test_a_format_that_does_not_fit_is_refused(self) -> None:
        self.assert_fault(NGINX, "--log-format", options="--log-format '$msec|$request_time'")
        self.assert_fault(log_of(COMMON), "%D", options="""--log-format '%h %l %u %t "%r" %>s %b'""")
