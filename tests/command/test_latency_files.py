"""Latency files, as tools and people save them."""

import gzip
import json

from measured import RUN, Content, FileTest

JMETER_HEADER = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,Latency\n"
TRANSACTION = '1700000000000,900,T,200,"Number of samples in transaction : 2, failing : 0",t 1-1,,true,5\n'
JMETER_ROWS = (
    TRANSACTION
    + "1700000000001,12,a,200,OK,t 1-1,text,true,5\n"
    + '1700000000002,30,b,200,"two\nlines",t 1-1,text,false,5\n'
    + "1700000000003,18,c,500,Error,t 1-1,text,false,5\n"
    + TRANSACTION
)

# Each holds three samples with a mean of 20 ms.
SAME_SAMPLES: dict[str, Content] = {
    "clean": "id,latency_ms\n1,12.5\n2,30\n3,17.5\n",
    "windows": "\ufeffLatency (ms),ID\r\n12.5,1\r\n30,2\r\n17.5,3",
    "returns only": "latency_ms\r12.5\r30\r17.5\r",
    "mixed line ends": "id,latency_ms\r\n1,12.5\r2,30\n3,17.5\r",
    "semicolons": "id;LATENCY_MS\n1;12,5\n2;30\n3;17,5\n",
    "three decimals": "id;latency_ms\n1;12,500\n2;30,000\n3;17,500\n",
    "tabs": "id\tresponseTimeMs\tstatus\n1\t12.5\t200\n2\t30\t200\n3\t17.5\t200\n",
    "one column of commas": "latency_ms\n12,5\n30\n17,5\n",
    "quoted commas": 'id,latency_ms\n1,"12,5"\n2,30\n3,"17,5"\n',
    "title": "Latency report,\nRows,3\n\nid,latency_ms\n1,12.5\n,\n\n2,30\n3,17.5\n",
    "repeated header": "id,latency_ms\n1,12.5\nid,latency_ms\n2,30\n3,17.5\n",
    "total row": "id,latency_ms\n1,12.5\n2,30\n3,17.5\nTotal,60\n",
    "units row": "id,latency\n,ms\n1,12.5\n2,30\n3,17.5\n",
    "units row with dashes": "id,latency\n-,(ms)\n1,12.5\n2,30\n3,17.5\n",
    "units in values": "12.5ms\n0.03 s\n17500\u00b5s\n",
    "seconds": "when,duration_s\n2024-05-01T10:00:00Z,1.25e-2\n2024-05-01T10:00:01Z,.03\nx,0.0175\n",
    "thousands": 'duration_us\n"12,500.0"\n"30,000"\n17 500\n',
    "spaces in dates": "date,latency_ms\n1 May 2024,12.5\n2 May 2024,30\n3 May 2024,17.5\n",
    "a title like a log": "Run with duration=60s\nlatency_ms\n12.5\n30\n17.5\n",
    "cells like a log": "latency_ms,note\n12.5,slow latency=5ms\n30,and took=4s\n17.5,ok\n",
    "a stray NUL": "latency_ms,note\n12.5,a\0\n30,b\n17.5,c\n",
    "starts and ends": "start,end\n1700000000.5,1700000000.5125\n1700000001,1700000001.03\n"
    "2024-05-01T10:00:00Z,2024-05-01T10:00:00.0175Z\n",
    "gzip": gzip.compress(b"latency_ms\n12.5\n30\n17.5\n"),
    "jmeter": JMETER_HEADER + JMETER_ROWS,
    "jmeter without header": JMETER_ROWS,
    "jmeter with tabs": (JMETER_HEADER + JMETER_ROWS).replace(",", "\t"),
    "k6": "metric_name,timestamp,metric_value,status\nhttp_reqs,1,1.000000,200\n"
    "http_req_duration,1,45.000000,200\nhttp_req_duration_max,1,999.000000,200\n"
    "http_req_duration,2,0.000000,0\nhttp_req_duration,3,15.000000,200\n",
    "hey": "\nresponse-time,DNS+dialup,Response-delay,status-code\n"
    "0.0125,0.1,0.1,200\n0.0300,0.1,0.1,200\n0.0175,0.1,0.1,200\n",
}


class LatencyFiles(FileTest):
    def test_every_spelling_gives_the_same_samples(self) -> None:
        for name, content in SAME_SAMPLES.items():
            with self.subTest(name):
                read = self.read(content)
                self.assertEqual(read["samples"], 3)
                self.assertAlmostEqual(read["mean_ms"], 20)

    def test_transactions_count_when_they_are_all_there_is(self) -> None:
        self.assertEqual(self.read(JMETER_HEADER + TRANSACTION * 2)["mean_ms"], 900)

    def test_the_output_says_what_was_read(self) -> None:
        read = self.read(JMETER_HEADER + JMETER_ROWS)
        self.assertEqual((read["format"], read["column"], read["unit"]), ("jmeter", "elapsed", "ms"))
        self.assertIn("only 3 samples", self.run_command(RUN)[2])

    def test_the_option_that_a_doubt_names_settles_it(self) -> None:
        for content, option, value, mean in [
            ("10\n30\n", "--unit", "ms", 20),
            ("10,5\n29,5\n", "--unit", "us", 0.02),
            ("db_latency_ms,total_latency_ms\n1,5\n3,7\n", "--column", "total_latency_ms", 6),
            ("a,b\n1ms,5ms\n3ms,7ms\n", "--column", "2", 6),
            ("a,b\n1ms,5ms\n3ms,7ms\n", "--column", "call=A", 2),
            ("start,end\n10,30\n50,90\n", "--unit", "ms", 30),
            ("Label,Mean,Min\na,20,1\n", "--column", "Mean --unit ms", 20),
            ("1,20\n2,40\n3,30\n", "--column", "2 --unit ms", 30),
            ("id;latency_ms\n1;1.500\n2;2.500\n", "--decimal", "comma", 2000),
            ("latency_ms\n1,500\n2,500\n", "--decimal", "comma", 2),
            ("latency_ms\n1,500\n2,500\n", "--decimal", "point", 2000),
        ]:
            with self.subTest(content=content, value=value):
                self.assertAlmostEqual(self.read(content, f"{option} {value}")["mean_ms"], mean)
                self.assert_refused(RUN, 1, "in.csv:", option)

    def test_bad_files_are_named_with_line_and_cause(self) -> None:
        cases: list[tuple[Content, str]] = [
            ("latency_ms\n1\n\nNaN\n", "in.csv:4: 'NaN' is not a number"),
            ("latency_ms,status\nn/a,200\n5,200\n", "in.csv:2: 'n/a' is not a number"),
            ("latency_ms\n1\n-2\n", "in.csv:3: '-2' is negative"),
            ("id,latency_ms\n1,2\n2,3,5\n", "in.csv:3: the row has more cells"),
            ('id,latency_ms\n1,2\n"2,3\n4,5\n', "in.csv:3: a quote is never closed"),
            ('<?xml version="1.0"?>\n', "XML"),
            ("latency_ms\n1\n".encode("utf-16"), "UTF-16"),
            ("response-time,DNS+dialup\n", "no latencies"),
            ("[1, 2, 3]\n", "jq -c '.[]'"),
            ('[\n  {\n    "duration_ms": 1\n  }\n]\n', "jq -c '.[]'"),
            ('{\n  "duration_ms": 1\n}\n', "jq -c '.'"),
            (bytes(range(256)), "not text"),
            ("", "no latencies"),
        ]
        for content, cause in cases:
            with self.subTest(cause):
                self.write("in.csv", content)
                self.assert_refused(RUN, 1, cause)


class Tables(FileTest):
    def test_a_count_column_weighs_its_rows(self) -> None:
        for content in ("latency_ms,count\n10,90\n1000,10\n", "Frequency;Duration (s)\n90;0,01\n0;7\n10;1\n"):
            self.assert_read(content, 100, 109)
        self.assert_read("latency_ms,count\n10,90\n1000,10\n", 2, 505, "--count-column none")
        self.assert_read("latency_ms,seen\n10,90\n1000,10\n", 100, 109, "--count-column seen")
        self.assert_read('latency_ms,count\n10,"9,000,000,000"\n1000,1000000000\n', 10**10, 109)
        drawn = self.drawn("latency_ms,count\n10,80\n1000,20\n")
        self.assertEqual((round(drawn["p50"]), round(drawn["p90"], -1)), (10, 1000))

    def test_shares_weigh_rows_too(self) -> None:
        for content in ("latency_ms,share\n10,0.9\n1000,0.1\n", "latency_ms,percent\n10,90%\n1000,10%\n"):
            read = self.read(content)
            self.assertEqual((read["samples"], round(read["mean_ms"], 6)), (None, 109))

    def test_a_count_in_doubt_names_the_option_that_settles_it(self) -> None:
        for content, mean, option, settled_mean in [
            ("id,hits,latency_ms\n1,3,10\n2,1,30\n", 20, "--count-column 'hits'", 15),
            ("query,calls,latency_ms\na,3,10\nb,1,30\n", 15, "--count-column none", 20),
            ("route,latency_ms,trace_count\na,10,3\nb,30,1\n", 20, "--count-column 'trace_count'", 15),
            ("Dauer (ms);Anzahl\n10;3\n30;1\n", 20, "--count-column 2", 15),
            ('{"duration_ms":10,"count":3}\n{"duration_ms":30,"count":1}\n', 20, "--count-column 'count'", 15),
        ]:
            read = self.read(content)
            self.assertIn(option, read["warnings"])
            self.assertAlmostEqual(read["mean_ms"], mean)
            self.assertAlmostEqual(self.read(content, option)["mean_ms"], settled_mean)

    def test_a_column_that_numbers_the_rows_is_no_count(self) -> None:
        self.assert_read("n,latency_ms\n1,10\n2,20\n3,30\n", 3, 20)

    def test_a_database_s_printed_table(self) -> None:
        for table in [
            " duration_ms | count\n-------------+-------\n          10 |    90\n        1000 |    10\n(2 rows)\n",
            "+----+---+\n| latency_ms | count(*) |\n+----+---+\n| 10 | 90 |\n| 1000 | 10 |\n+----+---+\n",
            "```\n| latency | doc_count |\n|---:|:---|\n| 10ms | 90 |\n| 1s | 10 |\n```\n",
            "duration,count\n00:00:00.01,90\n00:00:01,10\n",
        ]:
            self.assertEqual(self.assert_read(table, 100, 109)["warnings"], "")
        self.assert_read("at;elapsed\n12:00:00;1:02:03,500\n", 1, 3723500)

    def test_two_numbers_on_a_line_are_not_one(self) -> None:
        self.assert_read("1700000000,20\n1700000001,40\n", 2, 30, "--unit ms")
        for content in ("1 200\n2 400\n3 300\n", "7,200\n5,400\n9,300\n"):
            self.assert_fault(content, "--column 2", options="--unit ms")
            self.assert_read(content, 3, 300, "--unit ms --column 2")

    def test_text_in_a_list_s_first_rows_is_not_dropped_in_silence(self) -> None:
        self.assert_fault("n/a\n10\n30\n", "in.csv:1: 'n/a' is not a number", options="--unit ms")
        self.assert_fault("latency_ms\ntimeout\n10\n30\n", "in.csv:2: 'timeout' is not a number")
        self.assertIn("'gave up'", self.assert_read("gave up\n10\n30\n", 2, 20, "--unit ms")["warnings"])

    def test_a_time_may_have_several_parts(self) -> None:
        self.assert_read("id,duration\n1,1m2.5s\n2,1h0m0s\n3,500ms\n", 3, 1221000)

    def test_spaces_may_part_the_columns(self) -> None:
        self.assert_read("id  latency_ms  status\n 1    10  200\n 2    30  200\n", 2, 20)
        pgbench = "0 1 4000 0 1714564800 333069\n1 1 skipped 0 1714564800 334291\n0 2 2000 0 1714564800 335456\n"
        self.assertEqual(self.assert_read(pgbench, 2, 3)["format"], "pgbench")

    def test_gzip_that_is_cut_in_its_second_member_is_refused(self) -> None:
        first = gzip.compress(b"latency_ms\n10\n")
        second = gzip.compress("".join(f"{n}\n" for n in range(999)).encode())
        self.assert_read(first + second, 1000, (10 + sum(range(999))) / 1000)
        for size in (3, 9, 11, len(second) // 2, len(second) - 4):
            with self.subTest(size):
                self.assert_fault(first + second[:size], "cannot be read")

    def test_a_long_file_keeps_its_mean_and_its_tail(self) -> None:
        content = gzip.compress(b"latency_ms\n" + b"1\n" * 1_078_000 + b"500\n" * 22_000, 1)
        self.assert_read(content, 1_100_000, 10.98)
        self.assertAlmostEqual(self.drawn(content)["p99"], 500, delta=5)


def jmeter_row(start: int, elapsed: object, label: str, thread: int = 1) -> str:
    return f"{1700000000000 + start},{elapsed},{label},200,OK,t 1-{thread},text,true,5\n"


class LoadTesters(FileTest):
    def test_jmeter_s_sub_results_are_within_their_parent(self) -> None:
        rows = [(0, 100, "Home"), (0, 40, "Home-0"), (40, 60, "Home-1"), (40, 30, "Home-1-0"), (100, 20, "Step-1")]
        read = self.assert_read(JMETER_HEADER + "".join(jmeter_row(*row) for row in rows), 2, 60)
        self.assertEqual(read["left_out"], {"sub_results": 3})

    def test_a_label_with_a_number_is_no_sub_result(self) -> None:
        self.assert_read(JMETER_HEADER + jmeter_row(0, 100, "Page") + jmeter_row(100, 20, "Page-2"), 2, 60)

    def test_jmeter_writes_no_fractions(self) -> None:
        rows = JMETER_HEADER + jmeter_row(0, "1.172", "a") + jmeter_row(2000, 828, "b")
        self.assert_read(rows.replace(",", ";"), 2, 1000)
        self.assert_fault(JMETER_HEADER + jmeter_row(0, "12.345", "a"), "--decimal")
        self.assert_fault("latency_ms\n980\n1.172\n", "--decimal comma")
        self.assert_read("latency_ms\n980\n1.172\n", 2, 1076, "--decimal comma")

    def test_a_row_that_is_cut_in_its_time_is_left_out(self) -> None:
        read = self.assert_read(JMETER_HEADER + jmeter_row(0, 250, "a") + "1700000000300,2", 1, 250)
        self.assertIn("1 line cut short", read["warnings"])

    def test_k6_s_failed_connections_are_left_out(self) -> None:
        points = [(10, "200", ""), (0, "0", "dial: connection refused"), (30, "200", "")]
        table = "metric_name,timestamp,metric_value,error,status\n"
        table += "".join(f"http_req_duration,1700000000,{ms}.000000,{error},{code}\n" for ms, code, error in points)
        lines = '{"type":"Metric","data":{"name":"http_req_duration"},"metric":"http_req_duration"}\n'
        for ms, code, error in points:
            tags = {"status": code, **({"error": error} if error else {})}
            for metric in ("http_reqs", "http_req_duration"):
                data = {"time": "2024-05-01T12:00:00.25+02:00", "value": ms, "tags": tags}
                lines += json.dumps({"metric": metric, "type": "Point", "data": data}) + "\n"
        for content in (table, lines):
            self.assertIn("1 request whose connection failed", self.assert_read(content, 2, 20)["warnings"])

    def test_k6_s_grpc_metric(self) -> None:
        table = "metric_name,timestamp,metric_value,status\ngrpc_req_duration,1,10,0\ngrpc_req_duration,1,30,14\n"
        self.assertEqual(self.assert_read(table, 2, 20)["failed"], 1)
        table += "http_req_duration,1,7,200\n"
        self.assertIn("--column grpc_req_duration", self.assert_read(table, 1, 7)["warnings"])
        self.assert_read(table, 2, 20, "--column grpc_req_duration")

    def test_hey_is_said_to_omit_failures(self) -> None:
        self.assertIn("hey leaves out requests", self.read(SAME_SAMPLES["hey"])["warnings"])

    def test_other_tools(self) -> None:
        vegeta = '{"seq":0,"code":200,"timestamp":"2024-05-01T12:00:00.5Z","latency":MS000000,"bytes_out":0,"bytes_in":2}'
        for key, header, row in [
            ("ab", "starttime\tseconds\tctime\tdtime\tttime\twait\n", "Wed May  1 12:00:00 2024\t1714564800\t1\t2\tMS\t2"),
            ("oha", "request-start,DNS,DNS+dialup,Response-delay,request-duration,bytes,status\n", "0.1,0,0,0.001,0.0MS,2,200"),
            ("vegeta", "", "1714564800123456789,200,MS000000,0,2,,b2s=,,0,GET,http://shop.example/a,"),
            ("vegeta", "", vegeta),
        ]:
            with self.subTest(row):
                content = header + "".join(row.replace("MS", ms) + "\n" for ms in ("10", "30"))
                self.assertEqual(self.assert_read(content, 2, 20)["format"], key)
