"""Latency files, as tools and people save them."""

import gzip
from typing import Union

from harness import CommandTest, Json

RUN = "pool run --workers 9 --rate 1/s --duration 100s --runs 1 --call file:in.csv "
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
SAME_SAMPLES: dict[str, Union[str, bytes]] = {
    "clean": "id,latency_ms\n1,12.5\n2,30\n3,17.5\n",
    "windows": "\ufeffLatency (ms),ID\r\n12.5,1\r\n30,2\r\n17.5,3",
    "returns only": "latency_ms\r12.5\r30\r17.5\r",
    "semicolons": "id;LATENCY_MS\n1;12,5\n2;30\n3;17,5\n",
    "three decimals": "id;latency_ms\n1;12,500\n2;30,000\n3;17,500\n",
    "tabs": "id\tresponseTimeMs\tstatus\n1\t12.5\t200\n2\t30\t200\n3\t17.5\t200\n",
    "one column of commas": "latency_ms\n12,5\n30\n17,5\n",
    "quoted commas": 'id,latency_ms\n1,"12,5"\n2,30\n3,"17,5"\n',
    "title": "Latency report,\nRows,3\n\nid,latency_ms\n1,12.5\n,\n\n2,30\n3,17.5\n",
    "repeated header": "id,latency_ms\n1,12.5\nid,latency_ms\n2,30\n3,17.5\n",
    "total row": "id,latency_ms\n1,12.5\n2,30\n3,17.5\nTotal,60\n",
    "units row": "id,latency\n,ms\n1,12.5\n2,30\n3,17.5\n",
    "units in values": "12.5ms\n0.03 s\n17500\u00b5s\n",
    "seconds": "when,duration_s\n2024-05-01T10:00:00Z,1.25e-2\n2024-05-01T10:00:01Z,.03\nx,0.0175\n",
    "thousands": 'duration_us\n"12,500.0"\n"30,000"\n17 500\n',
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


class LatencyFiles(CommandTest):
    def read(self, content: Union[str, bytes], options: str = "") -> Json:
        self.write("in.csv", content)
        read: Json = self.answer(RUN + options)["inputs"]["call"]
        return read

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
            ("1,20\n2,40\n3,30\n", "--column", "2 --unit ms", 30),
            ("latency_ms\n1,500\n2,500\n", "--decimal", "comma", 2),
            ("latency_ms\n1,500\n2,500\n", "--decimal", "point", 2000),
        ]:
            with self.subTest(content=content, value=value):
                self.assertAlmostEqual(self.read(content, f"{option} {value}")["mean_ms"], mean)
                self.assert_refused(RUN, 1, "in.csv:", option)

    def test_bad_files_are_named_with_line_and_cause(self) -> None:
        cases: list[tuple[Union[str, bytes], str]] = [
            ("latency_ms\n1\n\nNaN\n", "in.csv:4: 'NaN' is not a number"),
            ("latency_ms,status\nn/a,200\n5,200\n", "in.csv:2: 'n/a' is not a number"),
            ("latency_ms\n1\n-2\n", "in.csv:3: '-2' is negative"),
            ("id,latency_ms\n1,2\n2,3,5\n", "in.csv:3: the row has more cells"),
            ('id,latency_ms\n1,2\n"2,3\n4,5\n', "in.csv:3: a quote is never closed"),
            ('<?xml version="1.0"?>\n', "XML"),
            ("latency_ms\n1\n".encode("utf-16"), "UTF-16"),
            ("response-time,DNS+dialup\n", "no latencies"),
            ("", "no latencies"),
        ]
        for content, cause in cases:
            with self.subTest(cause):
                self.write("in.csv", content)
                self.assert_refused(RUN, 1, cause)
