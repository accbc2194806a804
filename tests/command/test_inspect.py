"""`ttl inspect`, on snapshots written here from the manual's specification, and on a shared cache."""

import ctypes
import gzip
import os
import re
import struct
import subprocess
import time
from typing import Any

from harness import CommandTest, Json

XXH64 = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)(
    ("XXH64", ctypes.CDLL("libxxhash.so.0"))
)
Entry = tuple[str, int, int]  # the key, the value's size, and the ticks left or 0


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([128 + number % 128]) + varint(number // 128)


def snapshot_of(entries: list[Entry], age_s: int = 0, flags: int = 1, version: int = 1) -> bytes:
    block = b"".join(
        varint(2 * len(key)) + varint(size) + varint(left) + key.encode() + bytes(size) for key, size, left in entries
    )
    parts = [b"\x89KAPSN\r\n" + struct.pack("<IIq", version, flags, int(1000 * (time.time() - age_s)))]
    parts += [struct.pack("<Q", len(block)), block] if block else []
    data, checksum = b"", 0
    for part in [*parts, bytes(8), struct.pack("<Q", len(entries))]:
        checksum = XXH64(part, len(part), checksum)
        data += part + struct.pack("<Q", checksum)
    return data


def by_name(records: list[Json]) -> list[tuple[str, int, int]]:
    return [(record["name"], record["entries"], record["bytes"]) for record in records]


ENTRIES = [("user:1:cart", 89, 30_000), ("user:2:cart", 89, 3_600_000), ("rate_limit:a", 8, 500), ("img/7", 995, 0), ("x", 0, 0)]


class Inspect(CommandTest):
    def test_entries_add_up_by_prefix_and_by_expiry(self) -> None:
        answer = self.answer("ttl inspect -", snapshot_of(ENTRIES, age_s=60))
        self.assertEqual([answer[key] for key in ("entries", "bytes", "expired_entries", "expired_bytes")], [5, 1221, 2, 120])
        self.assertEqual(by_name(answer["prefixes"]), [("img/", 1, 1000), ("user:", 2, 200), ("rate_limit:", 1, 20), ("(none)", 1, 1)])
        self.assertEqual(by_name(answer["expiry"]), [("within 10 s", 1, 20), ("within 1 min", 1, 100), ("within 1 h", 1, 100), ("never", 2, 1001)])

    def test_options_choose_the_prefix(self) -> None:
        for options, name in [("--depth 2", "user:1:"), ("--separators _", "rate_")]:
            answer = self.answer(f"ttl inspect - {options}", gzip.compress(snapshot_of(ENTRIES)))
            self.assertIn(name, [record["name"] for record in answer["prefixes"]])

    def test_a_programs_own_ticks_are_not_taken_for_time(self) -> None:
        answer = self.answer("ttl inspect -", snapshot_of(ENTRIES, age_s=60, flags=0))
        self.assertEqual((answer["expired_entries"], answer["expiry"][0]["name"]), (0, "within 1,000 ticks"))

    def test_many_prefixes_are_summed_and_none_is_no_error(self) -> None:
        answer = self.answer("ttl inspect -", snapshot_of([(f"{key:03}:k", key, 0) for key in range(500)]))
        self.assertEqual(by_name(answer["prefixes"])[19:], [("480:", 1, 485), ("(480 others)", 480, sum(range(5, 485)))])
        self.assertEqual(self.answer("ttl inspect -", snapshot_of([]))["entries"], 0)

    def test_keys_stay_text(self) -> None:
        self.write("in", snapshot_of([("=<b>\x1b:k", 1, 0)]))
        self.assertIn("'=<b>\\x1b:", self.output("ttl inspect in --format csv"))
        self.assertNotIn("<b>\\x1b", self.output("ttl inspect in --html -"))

    def test_a_bad_file_is_named_with_its_fault_and_place(self) -> None:
        sound = snapshot_of(ENTRIES)
        cases: list[tuple[Any, ...]] = [
            (b"time,op,key\n", "not a snapshot"),
            (b"", "empty"),
            (sound[:100] + b"!" + sound[101:], "corrupt, at byte 32", "damaged"),
            (sound[:-1], f"at byte {len(sound) - 32}", "cut short"),
            (sound + b"\n", f"at byte {len(sound)}", "follows"),
            (snapshot_of(ENTRIES, version=2), "newer", "version 2"),
        ]
        for content, *causes in cases:
            with self.subTest(causes):
                self.write("in", content)
                self.assert_refused("ttl inspect in", 1, *causes)
        self.assert_refused("ttl inspect absent", 1, "No such file")


class InspectLive(CommandTest):
    def serve(self, name: str, *options: str) -> None:
        """Until the test ends."""
        command = [os.environ["MAKE_SHARED_CACHE"], name, *options]
        server = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(server.communicate)
        assert server.stdout
        self.assertEqual(server.stdout.readline(), b"ready\n")

    def test_entries_and_counters_are_shown_and_left_as_they_were(self) -> None:
        self.serve("live")
        first, second = self.answer("ttl inspect live"), self.answer("ttl inspect live")
        self.assertEqual(first["counters"], second["counters"])
        wanted = {"max_bytes": 2**22, "puts_total": 1001, "hits_total": 3, "misses_total": 1, "running_loads": 1}
        self.assertEqual({name: first["counters"][name] for name in wanted}, wanted)
        self.assertEqual(by_name(first["prefixes"]), [("img/", 1, 100_005), ("user:", 1000, 18_000)])
        self.assertEqual(by_name(first["expiry"]), [("within 1 h", 1000, 18_000), ("never", 1, 100_005)])
        self.assertIn("Of 4 gets, 75% hit", " ".join(self.output("ttl inspect live").split()))

    def test_a_manual_clocks_ticks_are_not_taken_for_time(self) -> None:
        self.serve("live", "manual")
        answer = self.answer("ttl inspect live")
        self.assertEqual((answer["default_clock"], answer["expiry"][0]["name"]), (False, "after 1,000,000 ticks"))

    def test_prometheus_gets_a_typed_sample_of_each_counter(self) -> None:
        self.serve('a"b')
        text = self.output("""ttl inspect 'a"b' --prometheus""")
        metrics = re.findall(r'# HELP kapasite_cache_(\w+) .+\n# TYPE kapasite_cache_\1 (\w+)\nkapasite_cache_\1{cache="a\\"b"} (\d+)\n', text)
        self.assertEqual(3 * len(metrics), text.count("\n"))
        self.assertEqual({name: int(value) for name, _, value in metrics}, self.answer("""ttl inspect 'a"b'""")["counters"])
        self.assertLessEqual({("hits_total", "counter", "3"), ("held_entries", "gauge", "1001")}, set(metrics))

    def test_what_cannot_be_shown_is_refused_with_its_cause(self) -> None:
        self.serve("live")
        self.write("snapshot", snapshot_of(ENTRIES))
        self.write("cut", (self.folder / "live").read_bytes()[:100_000])
        (self.folder / "cut").chmod(0o600)
        self.assert_refused("ttl inspect snapshot --prometheus", 1, "no counters")
        self.assert_refused("ttl inspect live --prometheus --format json", 2, "no other option")
        self.assert_refused("ttl inspect cut", 1, "nor is it a sound shared cache")
        (self.folder / "live").chmod(0o666)
        self.assert_refused("ttl inspect live", 1, "0600")
