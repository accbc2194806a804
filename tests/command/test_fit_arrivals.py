"""What a fit keeps of a log's arrivals: its rate, curve, bursts, spells, probes and failures."""

import heapq
import json
import math
import random
import re
import time

from test_fit import EPOCH, LogTest, Served, nginx, serve


def unqueued(arrivals, mean, slowness=lambda now: 1):
    draws = random.Random(1)
    times = [(at, slowness(at) * draws.expovariate(1 / mean)) for at in arrivals]
    return [Served(at, "/item/1", took, at + took) for at, took in times]


def poisson(rate, length, most=None):
    """`rate` is a function of the time if `most` is given."""
    draws, now = random.Random(2), 0.0
    while (now := now + draws.expovariate(most or rate)) < length:
        if not most or draws.random() < rate(now) / most:
            yield now


def workers_needed(served, limit):
    """By a plain replay, first come first served."""
    for workers in range(1, 99):
        free_at, late = [0.0] * workers, 0
        for each in served:
            late += free_at[0] - each.arrival > limit
            heapq.heapreplace(free_at, max(free_at[0], each.arrival) + each.service)
        if late <= len(served) / 100:
            return workers


class Sizes(LogTest):
    def assert_sized_as_replayed(self, served, limit):
        fitted = self.fit(served, "--unit s")
        self.assertEqual(fitted["warnings"], [])
        whole = f"--duration {math.ceil(served[-1].arrival)}s --warmup 0s"
        sized = self.answer(f"service size m.yaml --size web --target 'wait-p99<{limit}s' {whole}")
        needed = workers_needed(served, limit)
        self.assertAlmostEqual(sized["pools"]["web"]["workers"], needed, delta=max(1, needed / 10))
        return fitted

    def test_bursts(self):
        self.assert_sized_as_replayed(unqueued(sorted(at + copy / 1000 for at in poisson(1, 300) for copy in range(20)), 0.05), 0.05)

    def test_a_daily_curve(self):
        arrivals = poisson(lambda now: 0.2 + 0.18 * math.sin(now * math.tau / 86_400), 86_400, most=0.4)
        self.assertFalse(self.assert_sized_as_replayed(unqueued(arrivals, 25), 5)["level"])

    def test_slow_spells(self):
        served = unqueued(poisson(50, 400), 0.02, lambda now: 10 if now % 40 < 4 else 1)
        self.assertEqual(self.assert_sized_as_replayed(served, 0.05)["slow_spells"], 10)

    def test_a_rate_scales_the_curve(self):
        self.fit(unqueued(poisson(lambda now: 30 if now < 100 else 10, 200, most=30), 0.05))
        first_half = self.answer("service run m.yaml --set observed.rate=100/s --duration 100s --warmup 0s --runs 2")
        self.assertAlmostEqual(first_half["traffic"]["observed"]["throughput_per_s"], 150, delta=8)

    def test_random_arrivals_need_no_curve(self):
        for seed in range(5):
            self.assertEqual(self.fit(serve(99, 20, 2000, seed=seed))["slow_spells"], 0)
            self.assertRegex((self.folder / "m.yaml").read_text(), r"rate: [\d.]+/s")


class Rates(LogTest):
    def test_a_silence_is_left_out(self):
        monday = serve(99, 20, 2000)
        tuesday = [each._replace(arrival=each.arrival + 86_400, end=each.end + 86_400) for each in serve(99, 20, 2000, seed=2)]
        self.write("tuesday.log", nginx(tuesday))
        self.assertAlmostEqual(self.fit(monday, "--with tuesday.log")["rate_per_s"], 20, delta=1)
        self.assertAlmostEqual(self.fit(monday[:1] + tuesday)["rate_per_s"], 1999 / (tuesday[-1].arrival - tuesday[0].arrival), delta=0.1)

    def test_failures_stay_in_their_routes_share_and_fail(self):
        served = serve(99, 20)
        served = [each._replace(status=500) if each.path == "/report" and at % 2 else each for at, each in enumerate(served)]
        self.assertAlmostEqual(self.fit(served)["operations"]["report"]["share"], sum(each.path == "/report" for each in served) / 4000)
        ran = self.answer("service run m.yaml --duration 500s --runs 2")
        self.assertAlmostEqual(ran["failed_share"], sum(each.status == 500 for each in served) / 4000, delta=0.01)
        self.assertIn("of the requests failed", str(ran["warnings"]))

    def test_probes_do_not_grow_and_any_route_can_be_excluded(self):
        served = serve(99, 10, 1000) + [Served(at / 2, "/healthz", 0.001, at / 2 + 0.001) for at in range(200)]
        self.assertAlmostEqual(self.fit(served)["rate_per_s"], 10, delta=0.6)
        ran = self.answer("service run m.yaml --set observed.rate=50/s --duration 500s --runs 2")["traffic"]
        self.assertAlmostEqual(ran["probes"]["throughput_per_s"], 2, delta=0.2)
        self.assertEqual(list(self.fit(served, "--exclude /healthz --exclude '/item/*'")["operations"]), ["report"])
        self.assert_refused("service fit a.log --exclude '*'", 1, "--exclude leaves no request")

    def test_websockets_hold_no_workers(self):
        sockets = [Served(at, "/ws", 150, at + 150, 101) for at in range(60)]
        self.assertAlmostEqual(self.fit(serve(99, 14) + sockets)["pools"]["web"]["busy_workers"], 1, delta=0.1)

    def test_a_proxys_queue_is_taken_out(self):
        """HAProxy with two connections to each of three servers. A request gives up after 200 ms."""
        lines, free_at, draws = [], [(0.0, server) for server in (1, 1, 2, 2, 3, 3)], random.Random(1)
        for at in poisson(55, 100):
            (free, server), took = free_at[0], draws.uniform(0.05, 0.15)
            wait = round(1000 * max(0, free - at))
            ending = f"api/api{server} 0/{wait}/0/{took * 1000:.0f}/{wait + took * 1000:.0f} 200" if wait < 200 else "api/<NOSRV> 0/200/-1/-1/200 503"
            if wait < 200:
                heapq.heapreplace(free_at, (max(free, at) + took, server))
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S", time.gmtime(EPOCH + at)) + f".{int(at % 1 * 1000):03}"
            lines.append(f'127.0.0.1:5000 [{stamp}] fe {ending} 204 - - ---- 2/2/1/0/0 0/0 "GET /a HTTP/1.1"\n')
        self.write("a.log", "".join(lines))
        fitted = self.answer("service fit a.log")
        self.assertEqual((fitted["pools"]["web"]["workers"], fitted["pools"]["web"]["replicas"], fitted["warnings"]), (2, 3, []))
        self.assertGreater(fitted["failed"], 20)
        self.assertEqual(fitted["operations"]["a"]["failed_share"], 0)
        self.assertAlmostEqual(fitted["operations"]["a"]["mean_ms"], 100, delta=2)

    def test_cores_need_the_share_of_work(self):
        served = serve(99, 10, 1000)
        self.fit(served)
        for setting in ("cores=1", "cpu-limit=1", "autoscale.max=4 --set web.cpu-request=1 --set web.autoscale.metric=cpu"):
            self.assert_refused(f"service run m.yaml --set web.{setting}", 1, "work-share")
        self.fit(served, "--work-share 50%")
        ran = self.answer("service run m.yaml --set web.cores=1 --duration 2000s --runs 2")
        self.assertAlmostEqual(ran["pools"]["web"]["load"], 10 * 0.072 / 2, delta=0.02)


class Metrics(LogTest):
    BOUNDS = ("0.025", "0.05", "0.1", "0.25", "0.5", "+Inf")

    def scrape(self, served, until):
        lines = ["# TYPE http_request_duration_seconds histogram"]
        for route in ("/item", "/report"):
            times = [each.service for each in served if each.path.startswith(route) and each.end < until]
            figures = [(f'bucket{{route="{route}",le="{bound}"}}', sum(took <= float(bound) for took in times)) for bound in self.BOUNDS]
            figures += [(f'sum{{route="{route}"}}', sum(times)), (f'count{{route="{route}"}}', len(times))]
            lines += [f"http_request_duration_seconds_{name} {value} {(EPOCH + until) * 1000}" for name, value in figures]
        return "\n".join(lines) + "\n"

    def test_two_scrapes(self):
        served = serve(99, 20, 8000)
        self.write("1.txt", self.scrape(served, 100))
        self.write("2.txt", self.scrape(served, 400))
        fitted = self.answer("service fit 1.txt --with 2.txt --output m.yaml")
        self.assertAlmostEqual(fitted["rate_per_s"], sum(100 <= each.end < 400 for each in served) / 300, places=3)
        for name, mean in {"item": 40, "report": 200}.items():
            self.assertAlmostEqual(fitted["operations"][name]["mean_ms"] / mean, 1, delta=0.02)
        self.assertIn("the median is between 25 ms and 50 ms", re.sub(r"\s+", " ", self.output("service fit 1.txt --with 2.txt")))
        self.assertIn("come from metrics", str(self.answer("service run m.yaml --duration 60s")["warnings"]))
        self.assert_refused("service fit 2.txt", 1, "--with", "--covers")
        self.assertAlmostEqual(self.answer("service fit 2.txt --covers 400s")["rate_per_s"], 20, delta=1)

    def test_a_range_query_gives_the_rate_over_time(self):
        def series(bound, share):
            values = [[EPOCH + 15 * step, str(share * (10 if step < 20 else 50))] for step in range(40)]
            return {"metric": {"le": bound, "route": "/a"}, "values": values}

        result = [series(bound, share) for bound, share in zip(self.BOUNDS, (0, 0.2, 0.7, 0.95, 1, 1))]
        self.write("range.json", json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}))
        self.assertAlmostEqual(self.answer("service fit range.json --output m.yaml")["rate_per_s"], 30, delta=0.1)
        self.assertIn("300s: [10/s, 50/s]", (self.folder / "m.yaml").read_text())
