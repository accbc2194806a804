"""Traces, as tools and people save them."""

import gzip
import lzma
from datetime import datetime, timedelta, timezone
from typing import Union

from harness import CommandTest, Json

CLEAN = "time,op,key,size,ttl\n1714557600,set,a,10,2\n1714557601.5,get,a,,\n1714557602,get,a,,\n1714557603,set,b,20,0\n"
MONITOR = (
    'OK\n1714557600.000000 [0 [::1]:5] "set" "\\x61" "\\"\\\\\\n\\r\\t\\a\\b890" "ex" "2"\n'
    '1714557601.500000 [0 unix:/run/a b] "GET" "a"\n1714557602.000000 [0 lua] "Get" "a"\n'
    f'1714557603.000000 [0 10.0.0.1:5] "SET" "b" "{"v" * 20}"\n'
)
SAME_TRACE: dict[str, Union[str, bytes]] = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and capitals": CLEAN.replace(",", "\t").upper(),
    "title and blank rows": "Cache trace, May\n2024-05-01\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "iso, reordered": 'Key,Note,TTL (ms),Operation,Timestamp,Size\na,"x,\ny",2000,SET,2024-05-01T10:00:00Z,10\n'
    "a,,,GET,2024-05-01 12:00:01.5+02:00,\na,,,GET,2024-05-01T05:30:02-0430,\nb,,,SET,1714557603,20\n",
    "epoch milliseconds": "time,op,key,size,ttl\n1714557600000,set,a,10,2s\n1714557601500,get,a,,\n"
    "1714557602000,get,a,,\n1714557603000,set,b,20,\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    # One frame that holds one uncompressed block.
    "zstd": b"\x28\xb5\x2f\xfd\x20" + bytes([len(CLEAN)]) + (len(CLEAN) << 3 | 1).to_bytes(3, "little") + CLEAN.encode(),
    "twitter": "0,a,x,y,1,10,7,add,2\n1,a,x,y,1,0,7,get,0\n2,a,x,y,1,0,7,gets,0\n3,b,1,20,7,set,0\n",
    "twitter, quoted": '"0","a,x","1","10","7","add","2"\n1,"a,x",1,0,7,get,0\n2,a,x,1,0,7,gets,0\n3,b,1,20,7,set,0\n',
    "twitter, quoted client": '0,a,1,10,"1,007",add,2\n1,a,1,0,7,get,0\n2,a,1,0,7,gets,0\n3,b,1,20,7,set,0\n',
    "twitter, trailing commas": "0,a,1,10,7,add,2,\n1,a,1,0,7,get,0,\n,,,,,,,\n2,a,1,0,7,gets,0,\n3,b,1,20,7,set,0,,\n",
    "some rows quoted or spaced": CLEAN.replace("set,a", '"set", a').replace("b,", "b ,") + CLEAN.splitlines()[0] + "\n",
    "a total under the rows": CLEAN + "Total,,,30,\n",
    "twitter, titled": "2024-05-01 cache trace,,,,,,\n0,a,1,10,7,add,2\n1,a,1,0,7,get,0\n2,a,1,0,7,gets,0\n3,b,1,20,7,set,0\n",
    "monitor": MONITOR,
    "monitor, titled": "2024-05-01, production\n\n" + MONITOR.replace("\n", "\r\n").replace("OK", "ok"),
}


class TraceFiles(CommandTest):
    def replay(self, content: Union[str, bytes], options: str = "") -> Json:
        return self.answer(f"ttl replay - {options}", content.encode() if isinstance(content, str) else content)

    def test_every_spelling_gives_the_same_result(self) -> None:
        for name, content in SAME_TRACE.items():
            with self.subTest(name):
                answer = self.replay(content)
                lazy = answer["policies"][0]
                self.assertEqual((answer["reads"], answer["writes"], answer["duration_s"], answer["warnings"]), (2, 2, 3, []))
                self.assertEqual((lazy["hits"], lazy["held_bytes"], lazy["peak_dead_bytes"]), (1, 21, 11))

    def test_dates_as_spreadsheets_write_them(self) -> None:
        start = datetime(2023, 12, 31, tzinfo=timezone.utc)
        for moment in [datetime(2024, 2, 29, 0, 5, 7), datetime(2024, 9, 1, 12, 30), datetime(2031, 12, 13, 23, 59, 59)]:
            spellings = [
                (moment.strftime(pattern), options)
                for pattern, options in [
                    ("%Y/%m/%d %H:%M:%S", ""),
                    ("%d.%m.%Y %H:%M:%S", ""),
                    ("%d %b %Y %H:%M:%S", ""),
                    ("%d-%b-%y %H:%M:%S", ""),
                    ("%B %d, %Y, %I:%M:%S %p", ""),
                    ("%d/%m/%Y %H:%M:%S", "--date-order dmy"),
                    ("%-m/%-d/%y %-I:%M:%S %p", "--date-order mdy"),
                ]
            ]
            spellings.append((f"{(moment - datetime(1970, 1, 1)) / timedelta(days=1):.10f}", "--time-unit d"))
            for cell, options in spellings:
                with self.subTest(cell):
                    answer = self.replay(f'time,op,key\n2023-12-31,get,a\n"{cell}",get,a\n', options)
                    self.assertEqual(answer["duration_s"], (moment.replace(tzinfo=timezone.utc) - start).total_seconds())

    def test_a_date_that_shows_the_order_settles_the_rest(self) -> None:
        for first, second in [("31/03/2024", "01/04/2024"), ("3/31/2024", "4/1/2024")]:
            self.assertEqual(self.replay(f"time,op,key\n{first},get,a\n{second},get,a\n")["duration_s"], 86400)

    def test_meta_rows_repeat(self) -> None:
        answer = self.replay(
            "op_time,key,key_size,op,op_count,size,cache_hits,ttl\n5,k,40,GET_LEASE,3,0,0,0\n"
            "5,k,40,SET_LEASE,2,60,0,9\n6,k,40,GET,4,60,4,0\n6,j,40,DELETE,2,0,0,0\n6,j,40,SCAN,5,0,0,0\n"
        )
        self.assertEqual([answer[key] for key in ("reads", "writes", "deletes", "skipped_by_name")], [7, 2, 2, {"SCAN": 5}])
        self.assertEqual((answer["policies"][0]["hits"], answer["policies"][0]["held_bytes"]), (4, 100))

    def test_metas_own_hits_are_shown_beside_ours(self) -> None:
        trace = "op_time,key,key_size,op,op_count,size,cache_hits,ttl\n5,k,40,GET,3,9,3,0\n6,j,40,GET,1,0,0,0\n"
        answer = self.replay(trace)
        self.assertEqual((answer["recorded_hit_share"], answer["policies"][0]["hit_share"]), (0.75, 0))
        self.assertRegex(self.output("ttl replay -", trace.encode()), "Hit ratio, recorded +75%")

    def test_metas_untimed_layout_takes_a_rate(self) -> None:
        self.write("in", "key,op,size,op_count,key_size,ttl\nk,SET,82,1,40,2\nk,GET,82,9,40,0\nk,GET,82,1,40,0\n")
        self.assert_refused("ttl replay in", 1, "--rate")
        for rate, seconds, hits in [("10/s", 1, 10), ("2/s", 5, 9)]:
            answer = self.answer(f"ttl replay in --rate {rate}")
            self.assertEqual((answer["duration_s"], answer["policies"][0]["hits"]), (seconds, hits))

    def test_a_unix_time_as_a_ttl_and_a_delayed_flush_come_due(self) -> None:
        for start in ["1714557600,set,a,1,1714557602\n", "1714557600,set,a,1,0\n1714557600,flush_all,,,2\n"]:
            answer = self.replay(f"time,op,key,size,ttl\n{start}1714557601,get,a,,\n1714557602,get,a,,\n")
            self.assertEqual((answer["policies"][0]["hits"], answer["policies"][0]["misses"]), (1, 1))

    def test_set_ifeq_writes_only_over_that_value(self) -> None:
        for old, compared, held_bytes in [("one", "one", 7), ("one", "two", 4), (None, "one", 0)]:
            first = f'"SET" "k" "{old}"' if old else '"GET" "k"'
            answer = self.replay(f'1.0 [0 lua] {first}\n1.0 [0 lua] "SET" "k" "longer" "IFEQ" "{compared}"\n')
            self.assertEqual((answer["skipped"], answer["policies"][0]["held_bytes"]), (0, held_bytes))

    def test_a_long_trace_is_taken_whole_and_its_first_fault_is_named(self) -> None:
        trace = "time,op,key,size,ttl\n" + "".join(f"1,set,{n},1,\n1,scan,{n},,\n1,get,{n},,\n" for n in range(10_000))
        answer = self.replay(trace)
        self.assertEqual((answer["policies"][0]["hits"], answer["skipped_by_name"]), (10_000, {"SCAN": 10_000}))
        self.write("in", f"{trace}1,get,{'k' * 65537},,\n1,set,a,big,1\n")
        self.assert_refused("ttl replay in", 1, "in:30002: a key is longer")

    def test_options_name_columns_and_units(self) -> None:
        answer = self.replay("at,op,key,size,life\n0,set,a,1,2\n1500,get,a,,\n", "--column time=at --column ttl=5 --time-unit ms --ttl-unit min")
        self.assertEqual((answer["duration_s"], answer["policies"][0]["hits"]), (1.5, 1))

    def test_flushdb_takes_the_dead_of_its_database_alone(self) -> None:
        answer = self.replay(
            '1.0 [0 lua] "SETEX" "k" "1" "v"\n1.0 [3 lua] "SETEX" "k" "1" "vvv"\n5.0 [0 lua] "FLUSHDB"\n'
        )
        self.assertEqual((answer["policies"][0]["held_bytes"], answer["policies"][0]["dead_bytes"]), (4, 4))

    def test_a_last_line_cut_short_is_a_warning(self) -> None:
        for content in [MONITOR[:-9], CLEAN[:-5], CLEAN + '1714557604,get,"a', "0,b,1,20,7,set,0\n1,b,1,2"]:
            self.assertIn("cut short", self.replay(content)["warnings"][0])

    def test_time_that_goes_back_is_held(self) -> None:
        answer = self.replay("time,op,key,size,ttl\n10,set,a,1,5\n20,get,b,,\n11,get,a,,\n")
        self.assertEqual((answer["backward_times"], answer["policies"][0]["hits"]), (1, 0))

    def test_bad_files_are_named_with_line_and_cause(self) -> None:
        cases: list[tuple[Union[str, bytes], str]] = [
            (CLEAN + "01/05/2024,get,a,,\n", "in:6: time: '01/05/2024' may start with its day"),
            (CLEAN + "30/02/2024,get,a,,\n", "in:6: time: '30/02/2024' is neither"),
            (CLEAN + "24-05-01 10:00,get,a,,\n", "in:6: time: '24-05-01 10:00' is neither"),
            ("time,op,key\n14/05/2024,get,a\n05/15/2024,get,a\n", "in:3: time: '05/15/2024' is neither"),
            ("time,op,key\n45413,get,a\n45413.41667,get,a\n", "--time-unit d"),
            (CLEAN + "1714557604,set,a,big,1\n", "in:6: size: 'big'"),
            (CLEAN + "1714557604,set,,1,1\n", "in:6: the key is missing"),
            (CLEAN + f"1714557604,get,{'k' * 65537},,\n", "in:6: a key is longer"),
            (MONITOR + '1714557604.000000 [0 lua] "GET" "\\q"\n', "in:6: bad escape"),
            ("when,op,key\n1,get,a\n", "--column time=NAME"),
            ("time,timestamp,op,key\n1,2,get,a\n", "both 'time' and 'timestamp'"),
            ("time;op;key;ttl\n1;set;a;1.800\n", "--decimal"),
            ("hello\n", "--trace"),
            ("", "empty"),
            (gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
            (gzip.compress(b"x" * (65 << 20), 1), "in:1: the line is longer than the limit"),
        ]
        for content, cause in cases:
            with self.subTest(cause):
                self.write("in", content)
                self.assert_refused("ttl replay in", 1, cause)
        self.assert_refused("ttl replay absent.log", 1, "absent.log: No such file")
