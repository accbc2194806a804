"""service fit and service check on logs, which a plain queue writes."""

import csv
import heapq
import io
import json
import random
import re
import statistics
import time
from typing import NamedTuple

from harness import CommandTest
from test_traces import MIX, OPERATIONS, shop
from traces import otlp_lines

EPOCH = 1_750_000_000


class Served(NamedTuple):
    arrival: float
    path: str
    service: float
    end: float
    status: int = 200


def usual_request(draws):
    if draws.random() < 0.8:
        return f"/item/{draws.randrange(9999)}?ref={draws.random()}", draws.uniform(0.02, 0.06)
    return "/report", draws.uniform(0.1, 0.3)


def serve(workers, rate, count=4000, request=usual_request, seed=1):
    """`rate` may be a function of the time. The usual request takes 72 ms."""
    draws, now, free_at, served = random.Random(seed), 0.0, [0.0] * workers, []
    for _ in range(count):
        now += draws.expovariate(rate(now) if callable(rate) else rate)
        path, service = request(draws)
        served.append(Served(now, path, service, max(now, free_at[0]) + service))
        heapq.heapreplace(free_at, served[-1].end)
    return served


def nginx(served, has_msec=True):
    lines = []
    for each in sorted(served, key=lambda each: float(each.end)):
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(EPOCH + each.end))
        line = f'10.0.0.1 - - [{stamp}] "GET {each.path} HTTP/1.1" {each.status} 2 "-" "test" rt={each.end - each.arrival:.3f}'
        lines.append(line + f" msec={EPOCH + each.end:.3f}" * has_msec + "\n")
    return "".join(lines).encode(errors="surrogateescape")


def mean_ms(times):
    return 1000 * statistics.mean(times)


class LogTest(CommandTest):
    def fit(self, served, options="", **format):
        self.write("a.log", nginx(served, **format))
        return self.answer(f"service fit a.log --output m.yaml {options}")

    def assert_warns(self, answer, *words):
        self.assertEqual(len(answer["warnings"]), 1, answer["warnings"])
        for each in words:
            self.assertIn(each, answer["warnings"][0])


class Fit(LogTest):
    def test_queueing_is_taken_out(self):
        served = serve(4, 50)
        fitted = self.fit(served, "--workers 4")
        self.assertEqual((fitted["warnings"], fitted["pools"]["web"]["workers"]), ([], 4))
        self.assertAlmostEqual(fitted["rate_per_s"], 50, delta=2)
        for name in ("item", "report"):
            own = [each for each in served if name in each.path]
            operation = fitted["operations"][name]
            self.assertAlmostEqual(operation["measured_mean_ms"], mean_ms(each.end - each.arrival for each in own), delta=0.1)
            self.assertAlmostEqual(operation["mean_ms"], mean_ms(each.service for each in own), delta=0.5)
            self.assertAlmostEqual(operation["share"], len(own) / len(served))

    def test_the_times_show_the_workers(self):
        for workers, rate in [(1, 10), (4, 50), (12, 150)]:
            fitted = self.fit(serve(workers, rate))
            self.assertEqual((fitted["pools"]["web"]["workers"], fitted["warnings"]), (workers, []))
            self.assertAlmostEqual(fitted["operations"]["item"]["mean_ms"], 40, delta=1)

    def test_queueing_that_is_left_in_gets_a_warning(self):
        served = serve(4, 50)
        self.assert_warns(self.fit(served, "--workers unlimited"), "include queueing", "--workers N (at least 4, if all shared one queue)")
        self.assert_warns(self.fit(served, "--workers 8"), "include queueing", "there were fewer")
        self.assert_warns(self.fit(served, "--workers 2"), "more requests at once", "at least 4")
        pool = self.answer("pool run --workers 40 --rate 50/s --duration 60s --call file:a.log")
        self.assertTrue(any("include queueing" in each for each in pool["warnings"]))

    def test_a_crowd_that_does_not_queue_gets_none(self):
        for seed in range(5):
            self.assertEqual(self.fit(serve(200, 300, seed=seed))["warnings"], [])

    def test_quick_routes_between_the_peaks_are_no_sign_of_a_queue(self):
        served = serve(99, lambda now: 100 if now % 60 < 10 else 10)
        checks = [each._replace(path="/health", end=each.arrival + 0.002) for each in served if each.arrival % 60 >= 10]
        self.write("a.log", nginx(checks + [each for each in served if each.arrival % 60 < 10]))
        self.assertNotIn("queueing", str(self.answer("pool run --workers 40 --rate 50/s --duration 60s --call file:a.log")["warnings"]))

    def test_files_that_the_proxy_served_use_no_worker(self):
        served, draws = serve(4, 48), random.Random(1)
        arrivals = [draws.uniform(5, served[-1].arrival) for _ in served]
        files = [Served(at, "/app.js", 0, at + draws.choice([0, 0.001])) for at in arrivals]
        fitted = self.fit(served + files, "--workers 4")
        self.assertEqual((fitted["operations"]["app-js"]["pool"], fitted["warnings"]), (None, []))
        self.assertAlmostEqual(fitted["operations"]["item"]["mean_ms"], 40, delta=1)
        self.assertAlmostEqual(self.answer("service check m.yaml a.log")["operations"]["app-js"]["predicted_ms"]["p99"], 1, delta=0.1)
        self.assertEqual(self.fit(served + files)["pools"]["web"]["workers"], 4)
        self.assertIn("more requests at once", self.fit(served + files, "--workers 2")["warnings"][0])

        # Only the log's own word can tell a slow download from a request that held a worker.
        lines = nginx(served + [Served(at, "/film.mp4", 0, at + 0.3) for at in arrivals[:400]]).splitlines()
        self.write("a.log", b"".join(line + (b" urt=-\n" if b"film" in line else b" urt=%s\n" % line.split(b"rt=")[1].split()[0]) for line in lines))
        fitted = self.answer("service fit a.log --workers 4")
        self.assertEqual((fitted["operations"]["film-mp4"]["pool"], fitted["warnings"]), (None, []))
        self.assertAlmostEqual(fitted["operations"]["item"]["mean_ms"], 40, delta=1)

    def test_a_queue_that_only_grows_is_a_question(self):
        self.write("a.log", nginx(serve(2, 48)))
        self.assert_refused("service fit a.log --output m.yaml", 1, "include queueing", "--workers N", "--workers unlimited")
        self.assertFalse((self.folder / "m.yaml").exists())

    def test_a_clock_of_whole_seconds_cannot_take_the_wait_out(self):
        fitted = self.fit(serve(4, 20), "--workers 4", has_msec=False)
        self.assertIn("$msec", fitted["warnings"][-1])
        self.assertEqual(fitted["pools"]["web"]["wait_removed_ms"], 0)

    def test_the_busiest_period_is_offered(self):
        served = serve(99, lambda now: 60 if 100 <= now < 130 else 10, count=5000)
        fitted = self.fit(served)
        self.assertFalse(fitted["level"])
        self.assertAlmostEqual(fitted["busiest"]["from_s"], 100, delta=1)
        self.assertAlmostEqual(fitted["busiest"]["until_s"], 130, delta=1)
        self.assertAlmostEqual(self.fit(served, "--from 100s --until 130s")["rate_per_s"], 60, delta=4)

    def test_a_short_peak_in_a_long_log_is_not_diluted(self):
        day_before = [Served(-80_000, "/item/1", 0.04, -79_999.96)]
        busiest = self.fit(day_before + serve(99, 50, count=15_000))["busiest"]
        self.assertAlmostEqual(busiest["rate_per_s"], 50, delta=5)

    def test_a_request_from_before_the_log_does_not_lower_the_rate(self):
        for began in (-20, -3600):
            served = [Served(began, "/export", 2 - began, 2), *serve(99, 50)]
            fitted = self.fit(served)
            self.assertEqual((fitted["requests"], fitted["warnings"]), (4001, []))
            self.assertAlmostEqual(fitted["rate_per_s"], 4000 / served[-1].arrival, delta=0.1)
            self.assertAlmostEqual(self.fit(served, "--from 10s --until 30s")["requests"], 1000, delta=100)

    def test_logs_that_overlap_count_once(self):
        lines = nginx(serve(99, 50)).splitlines(True)
        self.write("a.log", b"".join(lines[:2000]))
        self.write("next.log", b"".join(lines[2000:]))
        self.write("again.log", b"".join(lines[1000:]))
        for files in ("a.log --with next.log", "next.log --with a.log", "a.log --with again.log", "again.log --with a.log"):
            fitted = self.answer(f"service fit {files}")
            self.assertEqual((fitted["requests"], fitted["warnings"]), (4000, []))
            self.assertAlmostEqual(fitted["rate_per_s"], 50, delta=2)
        self.assertEqual(self.answer("service fit a.log --with a.log")["rate_per_s"], self.answer("service fit a.log")["rate_per_s"])

    def test_bursts_are_noticed(self):
        served = [each._replace(path=f"/item/{copy}") for each in serve(99, 5, count=600) for copy in range(5)]
        fitted = self.fit(served)
        self.assertTrue(fitted["bursty"])
        self.assertAlmostEqual(fitted["dispersion"], 5, delta=1.5)

    def test_quick_failures_do_not_shorten_the_times(self):
        served = serve(99, 20, count=1000)
        failing = [each._replace(status=502, end=each.arrival + 0.001) for each in served]
        fitted = self.fit(served[::2] + failing[1::2])
        self.assert_warns(fitted, "50% of the requests failed")
        self.assertAlmostEqual(fitted["rate_per_s"], 20, delta=2)
        self.assertAlmostEqual(fitted["operations"]["item"]["mean_ms"], 40, delta=2)
        self.write("a.log", nginx(failing))
        self.assert_refused("service fit a.log", 1, "all of the 1,000 requests failed")

    def test_slow_failures_keep_their_workers_and_flatter_no_model(self):
        served = serve(99, 50)
        served[::200] = [each._replace(status=504, end=each.arrival + 30) for each in served[::200]]
        busy = sum(each.end - each.arrival for each in served) / served[-1].arrival
        fitted = self.fit(served)
        self.assert_warns(fitted, "0.5% of the requests failed, after 30 s", "--set item-failure.fails=0")
        self.assertAlmostEqual(fitted["pools"]["web"]["busy_workers"] / busy, 1, delta=0.01)
        self.write("slow.log", nginx(served))
        checked = self.answer("service check m.yaml slow.log")
        self.assertAlmostEqual(checked["predicted_failed_share"], 0.005, delta=0.001)
        self.assertEqual((checked["requests"], checked["measured_failed_share"]), (4000, 0.005))
        self.assertAlmostEqual(checked["error"]["mean"], 0, delta=0.1)

        self.fit(serve(99, 50))
        checked = self.answer("service check m.yaml slow.log")
        self.assert_warns(checked, "20 slow failures")
        self.assertLess(checked["error"]["mean"], -0.5)

    def test_a_route_that_always_times_out_is_in_the_model(self):
        exports = [Served(at, "/export", 30, at + 30, 504) for at in range(5, 75, 7)]
        self.assertAlmostEqual(self.fit(serve(99, 50) + exports)["operations"]["export"]["mean_ms"], 30_000, delta=1)

    def test_a_request_that_gave_up_in_the_queue_held_no_worker(self):
        served = [Served(at, "/a", 0.9, at + 0.9) if at % 10 == 0 else Served(at, "/b", 0.01, at + 0.01) for at in range(500)]
        gave_up = [Served(at + 0.1, "/b", 0, at + 0.6, 499) for at in range(0, 500, 10)]
        self.assertAlmostEqual(self.fit(served + gave_up, "--workers 1")["operations"]["b"]["mean_ms"], 10, delta=0.1)

    def test_names_and_rare_routes_fold(self):
        def request(draws):
            word = "".join(draws.choices("ghijklmnop", k=8))
            return draws.choices([f"/users/{word}/posts", "/", f"/{word[:1]}x"], [60, 38, 2])[0], 0.01

        routes = {each["route"] for each in self.fit(serve(9, 50, 20_000, request))["operations"].values()}
        self.assertEqual(routes, {"GET /users/*/posts", "GET /", "*"})

    def test_a_plain_column_has_no_rate(self):
        self.write("a.csv", "latency_ms\n" + "10\n30\n" * 100)
        fitted = self.answer("service fit a.csv --output m.yaml")
        self.assert_warns(fitted, "rate is not known")
        self.assertEqual((fitted["rate_per_s"], fitted["operations"]["all"]["mean_ms"]), (None, 20))

    def test_inputs_are_never_overwritten(self):
        self.write("a.log", nginx(serve(9, 9, 200)))
        self.assert_refused("service fit a.log --output a.log --force", 2, "would overwrite the input")
        self.assert_refused("service fit a.log --output n.yaml --html n.yaml", 2, "both name")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["a.log"])

    def test_what_a_person_wrote_is_replaced_only_by_force(self):
        self.fit(serve(9, 9, 200))
        self.fit(serve(9, 9, 300))
        fitted = (self.folder / "m.yaml").read_text()
        for text in (fitted.replace("unlimited", "8"), fitted + "# mine\n", fitted.split("\n", 1)[1], "notes"):
            self.write("m.yaml", text)
            self.assert_refused("service fit a.log --output m.yaml", 1, "m.yaml", "--force")
            self.assert_refused("service fit a.log --html m.yaml", 1, "m.yaml", "--force")
            self.assertEqual((self.folder / "m.yaml").read_text(), text)
            self.output("service fit a.log --output m.yaml --force")
            self.assertEqual((self.folder / "m.yaml").read_text(), fitted)

    def test_one_model_never_changes_the_files_of_another(self):
        self.fit(serve(9, 9, 200))
        edited = next(self.folder.glob("m.item.*.csv"))
        edited.write_text("latency_ms\n7\n")
        before = {path: path.read_bytes() for path in self.folder.glob("*.csv")}
        self.write("b.log", nginx(serve(9, 9, 200, seed=2)))
        for line in ("b.log --output m.yml", "b.log --output m.yaml", "a.log --output m.yaml --force"):
            self.output(f"service fit {line}")
            self.assertEqual({path: path.read_bytes() for path in before}, before)
        self.assertNotIn(edited.name, (self.folder / "m.yaml").read_text())

    def test_a_missing_file_or_folder_is_refused_before_any_is_read(self):
        self.write("a.log", "not a log")
        self.assert_refused("service fit a.log --with gone.log", 1, "gone.log")
        self.assert_refused("service fit a.log --output no/m.yaml", 1, "no/m.yaml: cannot be written")

    def test_wrong_uses(self):
        self.write("a.log", nginx(serve(9, 9, 200)))
        self.write("sum.csv", "latency_ms,count\n10,500\n20,300\n")
        self.assert_refused("service fit sum.csv", 1, "summary")
        self.assert_refused("service fit a.log --workers 0", 2, "--workers")
        self.assert_refused("service fit a.log --workers db=4", 2, "a number alone")
        self.assert_refused("service fit a.log --from 2h", 1, "--from")
        self.assert_refused("service fit a.log --from 9s --until 3s", 2, "later than")
        self.assert_refused("service fit a.log --output no/m.yaml", 1, "cannot be written")


class Check(LogTest):
    def test_a_busy_log_predicts_another_size_and_load(self):
        self.fit(serve(4, 50, count=8000), "--workers 4")
        other = serve(8, 85, count=8000, seed=2)
        self.write("b.log", nginx(other))
        checked = self.answer("service check m.yaml b.log --set web.workers=8")
        for name, figures in [("", checked), *checked["operations"].items()]:
            times = sorted(1000 * (each.end - each.arrival) for each in other if name in each.path)
            self.assertEqual(figures["requests"], len(times))
            self.assertEqual(list(figures["predicted_ms"]), ["mean", "p50", "p90", "p95", "p99", "p999", "max"])
            for key, real in [("mean", statistics.mean(times)), ("p50", statistics.median(times)), ("max", times[-1])]:
                self.assertAlmostEqual(figures["measured_ms"][key], real, delta=1)
            for key in ("mean", "p50", "p99"):
                self.assertAlmostEqual(figures["predicted_ms"][key] / figures["measured_ms"][key], 1, delta=0.1)
        self.assertEqual(list(checked["operations"]), ["item", "report"])
        self.assertIn("is within", checked["conclusion"])

    def test_a_wrong_model_is_called_wrong(self):
        self.fit(serve(99, 10))
        self.write("b.log", nginx(serve(4, 52)))
        self.assertRegex(self.answer("service check m.yaml b.log")["conclusion"], "far from.*too low.*No pool has a limit")
        self.assertRegex(self.answer("service check m.yaml b.log --set web.workers=1")["conclusion"], "far from.*too high|cannot keep up")

    def test_queueing_is_not_blamed_where_there_is_none(self):
        served = serve(99, 10)
        self.fit(served)
        for factor in (0.5, 2):
            self.write("b.log", nginx([each._replace(end=each.arrival + factor * each.service) for each in served]))
            self.assertRegex(self.answer("service check m.yaml b.log")["conclusion"], "far from.*Its steps take other times")

    def test_one_route_that_is_far_off_is_named(self):
        served = serve(99, 10, request=lambda draws: ("/ping", 0.01) if draws.random() < 0.05 else usual_request(draws))
        self.fit([each._replace(path=each.path.replace("ping", "count")) for each in served])
        self.write("b.log", nginx([each._replace(path="/count", end=each.arrival + 0.02) if each.path == "/ping" else each for each in served]))
        self.assertIn("far from the log: count's", self.answer("service check m.yaml b.log")["conclusion"])
        self.assertEqual(self.run_command("service check m.yaml b.log --max-error 20%")[0], 3)
        self.assertEqual(self.run_command("service check m.yaml b.log --max-error 20% --exclude /count")[0], 0)

    def test_replicas_and_cost_are_shown(self):
        self.fit(serve(99, 10, 1000))
        checked = self.answer("service check m.yaml a.log --set web.replicas=3 --set web.cost=10/month --max-error 20%")
        self.assertEqual((checked["pools"]["web"]["replicas_peak"], checked["cost_per_month"]), (3, 30))

    def test_a_model_written_by_hand_is_matched_by_name(self):
        served = serve(1, 2, 300, lambda draws: draws.choice([("/item/7", 0.05), ("/orders", 0.2), ("/health", 0)]))
        self.write("a.log", nginx(served))
        model = {
            "pools": {"web": {"workers": 1}},
            "operations": {name: {"pool": "web", "steps": [{"wait": wait}]} for name, wait in [("item", "50ms"), ("orders", "200ms")]},
            "traffic": {name: {"rate": "900/s", "call": call, "timeout": "1ms"} for name, call in [("a", "item"), ("b", "orders")]},
        }
        self.write("m.json", json.dumps(model))
        checked = self.answer("service check m.json a.log")
        self.assert_warns(checked, "no operation stands for", "/health")
        self.assertEqual(checked["unmatched"], sum(each.path == "/health" for each in served))
        for key, real in checked["measured_ms"].items():
            self.assertAlmostEqual(checked["predicted_ms"][key], real, delta=1 + real / 100)

    def test_options_for_the_log_leave_the_samples_alone(self):
        served = serve(99, 20, 500)
        self.fit(served)
        self.write("b.csv", "timestamp,took\n" + "".join(f"{EPOCH + each.arrival:.3f},{each.service:.4f}\n" for each in served))
        checked = self.answer("service check m.yaml b.csv --column took --unit s")
        self.assertAlmostEqual(checked["error"]["mean"], 0, delta=0.05)

    def test_a_replay_begins_when_the_log_did(self):
        served = serve(99, 50)
        self.fit(served)
        self.write("b.log", nginx([Served(-3600, "/report", 3602, 2), *served]))
        checked = self.answer("service check m.yaml b.log")
        self.assert_warns(checked, "1 h before the log began")
        self.assertAlmostEqual(checked["error"]["mean"], 0, delta=0.05)
        model = (self.folder / "m.yaml").read_text()
        self.write("m.yaml", re.sub("rate: .*", "arrivals: file:b.log", model))
        busy = sum(each.service for each in served) / served[-1].arrival
        self.assertAlmostEqual(self.answer("service run m.yaml")["pools"]["web"]["busy_workers"] / busy, 1, delta=0.1)

    def test_one_request_can_be_replayed(self):
        self.fit([Served(0, "/a", 0.25, 0.25)])
        self.assertAlmostEqual(self.answer("service check m.yaml a.log")["predicted_ms"]["mean"], 250)

    def test_rows_over_time(self):
        self.fit(serve(99, 50, 3000))
        rows = list(csv.DictReader(io.StringIO(self.output("service check m.yaml a.log --series - --interval 20s"))))
        self.assertEqual({(row["source"], row["time_s"]) for row in rows[:2]}, {("measured", "20"), ("measured", "40")})
        self.assertEqual(rows[-1]["source"], "predicted")
        for row in rows:
            self.assertAlmostEqual(float(row["latency_mean_ms"]), 72, delta=8)

    def test_routes_stay_text(self):
        paths = ["/<script>alert(1)</script>", "/a:b,{c}'d\\\\e", "/=cmd|x", "/null", "/ürün", "/../../up", "/\udcff\x1b[2J", "/*x", "/&y"]
        fitted = self.fit(serve(9, 9, 900, lambda draws: (draws.choice(paths), draws.uniform(0.01, 0.02))), "--html fit.html")
        self.assertEqual(len(fitted["operations"]), len(paths))
        self.assertEqual({path.parent for path in self.folder.rglob("*")}, {self.folder})
        checked = self.answer("service check m.yaml a.log --html check.html")
        counts = {name: each["requests"] for name, each in checked["operations"].items()}
        self.assertEqual(counts, {name: each["count"] for name, each in fitted["operations"].items()})
        for name in ("fit.html", "check.html", "m.yaml"):
            self.assertNotRegex((self.folder / name).read_text(), "\x1b" + "|<script>" * name.endswith("html"))

    def test_a_fitted_model_runs_as_the_one_that_made_the_traces(self):
        self.write("spans", otlp_lines(shop(4000)))
        self.output("service fit spans --output m.yaml")
        pools: dict[str, dict[str, int]] = {name: {} for name in ("web", "db", "prices", "stock")}
        self.write("original.json", json.dumps({"pools": pools, "operations": OPERATIONS, "traffic": {"observed": {"rate": "1/s", "mix": MIX}}}))
        load = "--set web.workers=8 --set db.workers=4 --set observed.rate=60/s --duration 300s --runs 4"
        original, fitted = (self.answer(f"service run {model} {load}")["operations"] for model in ("original.json", "m.yaml"))
        for name in MIX:
            for key in ("mean", "p90", "p99"):
                self.assertAlmostEqual(fitted[name]["latency_ms"][key] / original[name]["latency_ms"][key], 1, delta=0.1)
        self.assertAlmostEqual(self.answer("service check m.yaml spans")["error"]["mean"], 0, delta=0.02)
