"""Histograms, percentiles and reports, each made here from samples whose figures are known."""

import bisect
import json
import math
import statistics
from collections.abc import Sequence

from measured import FileTest

COUNT = 4000
SAMPLES_MS = [20 * math.exp(statistics.NormalDist().inv_cdf((n + 0.5) / COUNT)) for n in range(COUNT)]
MEAN_MS = statistics.fmean(SAMPLES_MS)
DEFAULT_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
FINE_BOUNDS = [0.0002 * 1.2**n for n in range(50)]
LOCUST_PERCENTS = (50, 66, 75, 80, 90, 95, 98, 99, 99.9, 99.99, 100)
LOCUST_FIGURES = ("Request Count", "Failure Count", *(f"{name} Response Time" for name in ("Median", "Average", "Min", "Max")))


def percentile(percent: float, samples: Sequence[float] = SAMPLES_MS) -> float:
    return samples[max(math.ceil(percent / 100 * len(samples)), 1) - 1]


def histogram(
    name: str, bounds: Sequence[float] = DEFAULT_BOUNDS, labels: str = "", samples: Sequence[float] = SAMPLES_MS
) -> str:
    lines = [
        f'{name}_bucket{{{labels}le="{bound}"}} {bisect.bisect_right(samples, float(bound) * 1000)}'
        for bound in (*map(str, bounds), "+Inf")
    ]
    lines += [f"{name}_sum{{{labels}}} {sum(samples) / 1000:e}", f"{name}_count{{{labels}}} {len(samples)}.0"]
    return "\n".join(lines) + "\n"


def hdr_rows() -> list[tuple[str, ...]]:
    shares = [1 - (1 - tick / 10) / 2**half for half in range(12) for tick in range(5)]
    rows: list[tuple[str, ...]] = [
        (f"{percentile(100 * share):.3f}", f"{share:.12f}", str(max(math.ceil(share * COUNT), 1)), f"{1 / (1 - share):.2f}")
        for share in shares
    ]
    return [*rows, (f"{SAMPLES_MS[-1]:.3f}", "1.000000000000", str(COUNT))]


HDR = (
    "       Value     Percentile TotalCount 1/(1-Percentile)\n\n"
    + "".join("".join(f"{cell:>15}" for cell in row) + "\n" for row in hdr_rows())
    + f"#[Mean    = {MEAN_MS:12.6f}, StdDeviation   =       44.720]\n#[Max     = 1.000, Total count    = {COUNT}]\n"
)


def locust_cells(samples: Sequence[float]) -> tuple[str, str]:
    """The exact figures, and the percentiles, which Locust rounds."""
    rounded = [f"{float(f'{percentile(percent, samples):.2g}'):.0f}" for percent in LOCUST_PERCENTS]
    figures = (len(samples), len(samples) // 100, rounded[0], statistics.fmean(samples), samples[0], samples[-1])
    return ",".join(map(str, figures)), ",".join(rounded)


def locust_stats(endpoints: dict[str, list[float]]) -> str:
    header = ",".join(["Type,Name", *LOCUST_FIGURES, "Requests/s", *(f"{percent}%" for percent in LOCUST_PERCENTS)])
    return header + "\n" + "".join("{},{},9.5,{}\n".format(name, *locust_cells(times)) for name, times in endpoints.items())


def locust_history(*totals: Sequence[float]) -> str:
    names = ["Timestamp,User Count,Type,Name,Requests/s", *(f"{percent}%" for percent in LOCUST_PERCENTS)]
    rows = [",".join([*names, *("Total " + name for name in LOCUST_FIGURES)])]
    rows.append("1714564800,0,,Aggregated,0.0," + "N/A," * len(LOCUST_PERCENTS) + "0,0,0,0.0,0,0")
    rows += ["1714564801,9,,Aggregated,39.0,{1},{0}".format(*locust_cells(times)) for times in totals]
    return "\n".join(rows) + "\n"


class SummaryTest(FileTest):
    def assert_shape(self, content: str, tolerance: float, options: str = "") -> None:
        drawn = self.drawn(content, options)
        for percent in (50, 90, 99):
            self.assertAlmostEqual(drawn[f"p{percent}"] / percentile(percent), 1, delta=tolerance, msg=percent)


class Prometheus(SummaryTest):
    def test_a_histogram_keeps_its_mean_and_nearly_its_shape(self) -> None:
        for bounds, tolerance in ((DEFAULT_BOUNDS, 0.12), (FINE_BOUNDS, 0.04)):
            self.assert_read(histogram("http_seconds", bounds), COUNT, MEAN_MS)
            self.assert_shape(histogram("http_seconds", bounds), tolerance)

    def test_coarse_buckets_are_a_warning(self) -> None:
        self.assertEqual(self.read(histogram("http_seconds", FINE_BOUNDS))["warnings"], "")
        self.assertIn("p99 (between 100 ms and 250 ms)", self.read(histogram("http_seconds", (0.05, 0.09, 0.1, 0.25, 9)))["warnings"])

    def test_the_mean_holds_when_one_bucket_has_nearly_all(self) -> None:
        self.assertIn("between 0 s and 10 s", self.assert_read(histogram("a_seconds", [10]), COUNT, MEAN_MS)["warnings"])
        self.assertIn("(over 1 ms)", self.assert_read(histogram("a_seconds", [0.001]), COUNT, MEAN_MS)["warnings"])

    def test_a_sum_that_is_missing_or_impossible_is_a_warning(self) -> None:
        lines = [line for line in histogram("http_seconds").splitlines(True) if "_sum" not in line]
        read = self.read("".join(lines))
        self.assertAlmostEqual(read["mean_ms"] / MEAN_MS, 1, delta=0.05)
        self.assertIn("no sum", read["warnings"])
        self.assertIn("scaled", self.read("".join(lines) + "http_seconds_sum 9000\n")["warnings"])

    def test_series_are_added_up_in_any_order(self) -> None:
        text = histogram("http_seconds", labels='code="200",path="/a\\"}, b",', samples=SAMPLES_MS[:3000])
        text += histogram("http_seconds", FINE_BOUNDS, 'code="503",', SAMPLES_MS[3000:])
        for content in (text, "".join(sorted(text.splitlines(True))), text.replace("\n", " 1714564800000\r\n")):
            self.assertEqual(self.assert_read(content, COUNT, MEAN_MS)["failed"], 1000)
        self.assert_read(text, 1000, statistics.fmean(SAMPLES_MS[3000:]), """--column 'http_seconds{code="503"}'""")

    def test_of_two_scrapes_the_last_counts(self) -> None:
        self.assert_read(histogram("a_seconds", samples=SAMPLES_MS[:50]) + histogram("a_seconds"), COUNT, MEAN_MS)

    def test_only_a_histogram_of_times_is_taken(self) -> None:
        others = "# TYPE up gauge\nup 1\n" + histogram("go_gc_pauses_seconds", samples=[1]) + histogram("body_bytes", samples=[1])
        self.assertEqual(self.assert_read(others + histogram("a_seconds"), COUNT, MEAN_MS)["column"], "a_seconds")
        self.assert_fault(others, "no latencies")

    def test_following_the_advice_gives_the_right_figure(self) -> None:
        two = histogram("db_seconds", samples=[1]) + histogram("http_seconds")
        self.assert_fault(two, "db_seconds, http_seconds", "--column")
        self.assert_fault(two, "matches nothing", options="--column http")
        self.assert_read(two, COUNT, MEAN_MS, "--column http_seconds")
        self.assert_fault(histogram("latency"), "--unit")
        self.assert_read(histogram("latency"), COUNT, MEAN_MS, "--unit s")

    def test_a_summary_is_read_by_its_quantiles(self) -> None:
        totals = f"# TYPE a_ms summary\na_ms_sum {sum(SAMPLES_MS)}\na_ms_count {COUNT}\n"
        text = totals + "".join(f'a_ms{{quantile="{p / 100}"}} {percentile(p)}\n' for p in (50, 90, 99))
        self.assert_read(text, COUNT, MEAN_MS)
        self.assert_shape(text, 0.08)
        self.assert_fault(totals, "only a mean")

    def test_counts_that_fall_are_refused(self) -> None:
        self.assert_fault('a_seconds_bucket{le="1"} 9\na_seconds_bucket{le="2"} 5\n', "fewer requests")


class Percentiles(SummaryTest):
    def test_hdrhistogram_needs_its_unit(self) -> None:
        self.assert_fault(HDR, "--unit")
        self.assertEqual(self.assert_read(HDR, COUNT, MEAN_MS, "--unit ms")["warnings"], "")
        self.assert_read(HDR.replace(".", ","), COUNT, MEAN_MS, "--unit ms --column Value")
        self.assert_shape(HDR, 0.04, "--unit ms")

    def test_wrk2_and_vegeta_give_the_unit(self) -> None:
        report = "  Thread Stats   Avg      Stdev\n 50.000%    1.00ms\n\n  Detailed Percentile spectrum:\n"
        self.assert_read(report + HDR + "-----\n  4000 requests in 9.00s, 1MB read\n", COUNT, MEAN_MS)
        self.assert_read(HDR.replace("Value ", "Value(ms) "), COUNT, MEAN_MS)

    def test_hdrhistogram_as_csv_has_no_mean(self) -> None:
        text = '"Value","Percentile","TotalCount","1/(1-Percentile)"\n' + "\n".join(map(",".join, hdr_rows()))
        read = self.read(text + ",Infinity\n", "--unit ms")
        self.assertAlmostEqual(read["mean_ms"] / MEAN_MS, 1, delta=0.01)
        self.assertIn("estimate", read["warnings"])

    def test_a_table_that_is_cut_keeps_its_tail(self) -> None:
        read = self.read("".join(HDR.splitlines(True)[:18]), "--unit ms")
        self.assertEqual(read["samples"], COUNT)
        self.assertIn("12.5% of its requests took longer", read["warnings"])

    def test_percentiles_are_not_samples(self) -> None:
        for form in ("{}", "p{}", "{}%"):
            rows = "".join(f"{form.format(p)},{percentile(p)}\n" for p in (10, 50, 75, 90, 99, 100))
            self.assert_shape("Percentile,Time in ms\n" + rows, 0.08)
        rows = "".join(f"{percentile(p)}ms;{p / 100}\n" for p in (50, 90, 99))
        self.assertIsNone(self.read("latency;quantile\n" + rows)["samples"])
        self.assert_shape("latency;quantile\n" + rows, 0.08)

    def test_bounds_are_not_samples(self) -> None:
        bounds = [bound * 1000 for bound in FINE_BOUNDS]
        ranks = [bisect.bisect_right(SAMPLES_MS, bound) for bound in bounds]
        counts = [high - low for low, high in zip([0, *ranks], ranks)]
        for header, rows in [
            ("le_ms,count", [*zip(bounds, ranks), ("+Inf", COUNT)]),
            ("le_ms,count", zip(bounds, counts)),
            ("latency_ms,cumulative count", zip(bounds, ranks)),
            ("Range (ms),Requests", zip(map("{:.3f}-{:.3f}".format, [0, *bounds], bounds), counts)),
            ("From (ms),To (ms),Count", zip([0, *bounds], bounds, counts)),
        ]:
            read = self.read(header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
            self.assertEqual(read["samples"], COUNT)
            self.assertAlmostEqual(read["mean_ms"] / MEAN_MS, 1, delta=0.01)


class LoadTesters(SummaryTest):
    def test_locust_s_statistics(self) -> None:
        endpoints = {"GET,/a": SAMPLES_MS[:3000], 'GET,"/b,c"': SAMPLES_MS[3000:]}
        whole = locust_stats({**endpoints, ",Aggregated": SAMPLES_MS})
        for content in (whole, locust_stats(endpoints), whole + "Total,,8000,80,1,1,1,1\n", whole.replace(",", ";").replace(".", ",")):
            self.assertEqual(self.assert_read(content, COUNT, MEAN_MS)["failed"], 40)
        self.assert_shape(whole, 0.06)

    def test_a_total_of_rows_that_were_deleted_is_not_used(self) -> None:
        self.assert_read(locust_stats({"GET,/a": [5, 5, 8], ",Aggregated": SAMPLES_MS}), 3, 6)

    def test_locust_s_history_is_read_by_its_last_row(self) -> None:
        history = locust_history(SAMPLES_MS[-500:], SAMPLES_MS)
        self.assert_read(history, COUNT, MEAN_MS)
        self.assert_read(history + "1714564802,9,,Aggregated,39.0,3,3", COUNT, MEAN_MS)
        self.assert_read(history, COUNT, MEAN_MS, "--column 'Total Average Response Time'")
        self.assert_fault(locust_history(), "no latencies")

    def test_reports(self) -> None:
        least, most, marks = SAMPLES_MS[0], SAMPLES_MS[-1], {p: percentile(p) for p in (50, 75, 90, 99)}
        wrk = (
            f"Running 9s test\n  Thread Stats   Avg      Stdev     Max   +/- Stdev\n"
            f"    Latency    {MEAN_MS}ms   18.37ms {most / 1000}s   78.01%\n    Req/Sec   167.10   35.10  232.00  70.00%\n"
        )
        hey = (
            f"Summary:\n  Total:\t9.0 secs\n  Slowest:\t{most / 1000} secs\n  Fastest:\t{least / 1000} secs\n"
            f"  Average:\t{MEAN_MS / 1000} secs\n\nResponse time histogram:\n  0.029 [1]\t|\n\nLatency distribution:\n"
        )
        oha = {
            "summary": {"total": 9, "slowest": most / 1000, "fastest": least / 1000, "average": MEAN_MS / 1000},
            "latencyPercentiles": {f"p{p}": ms / 1000 for p, ms in marks.items()},
            "rps": {"mean": 9, "percentiles": {"p50": 9}},
            "statusCodeDistribution": {"200": 3990, "503": 10},
        }
        vegeta = {"mean": MEAN_MS, "max": most, "min": least, **{f"{p}th": ms for p, ms in marks.items()}}
        named = {"mean": MEAN_MS, "min": least, "max": most, **{f"p{p}": ms for p, ms in marks.items()}}
        k6 = {"avg": MEAN_MS, "min": least, "max": most, "med": marks[50], "p(90)": marks[90], "p(99)": marks[99]}
        for content in [
            wrk + "".join(f"     {p}%   {ms}ms\n" for p, ms in marks.items()) + "  4000 requests in 9.00s, 4KB read\n",
            hey + "".join(f"  {p}% in {ms / 1000} secs\n" for p, ms in marks.items()) + "  [200]\t4000 responses\n",
            json.dumps(oha, indent=2),
            json.dumps({"duration": 9, "errors": 0, "non2xx": 0, "latency": {**named, "totalCount": COUNT}}),
            json.dumps({"aggregate": {"counters": {"http.codes.200": COUNT}, "summaries": {"http.response_time": named}}}),
            json.dumps({"latencies": {key: ms * 1e6 for key, ms in vegeta.items()}, "status_codes": {"200": COUNT}}),
            json.dumps({"metrics": {"http_req_duration": k6, "http_reqs": {"count": COUNT, "rate": 9}}}, indent=4),
        ]:
            with self.subTest(content[:20]):
                self.assert_read(content, COUNT, MEAN_MS)
                self.assert_shape(content, 0.08)
        self.assert_fault(wrk, "--latency")
