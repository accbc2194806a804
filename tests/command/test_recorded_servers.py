"""What newer servers than Debian's did, as recorded in servers/. tests/long/cache_servers asks them anew."""

import csv
import sys
from pathlib import Path
from typing import Any

from harness import CommandTest

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support.redis_shapes import SHAPES

RECORDED = Path(__file__).resolve().parent / "servers"


def capture_of(commands: Any, gap_s: float = 0) -> bytes:
    lines = (" ".join(f'"{word}"' for word in command) for command in commands)
    return "".join(f"{1_700_000_000 + turn * gap_s:.6f} [0 127.0.0.1:1] {line}\n" for turn, line in enumerate(lines)).encode()


class RecordedServers(CommandTest):
    def test_captures_of_the_newest_commands_give_the_servers_counts(self) -> None:
        for name, hits, misses in [("redis-8.monitor.xz", 400, 200), ("redis-8.8.log.xz", 244, 187), ("valkey-9.1.log.xz", 305, 273)]:
            with self.subTest(name):
                policy = self.answer(f"ttl replay {RECORDED / name}")["policies"][0]
                self.assertEqual((policy["hits"], policy["misses"]), (hits, misses))

    def test_a_key_is_charged_what_each_server_took(self) -> None:
        for row in csv.DictReader((RECORDED / "key_bytes.csv").read_text().splitlines()):
            shape = row.pop("shape")
            capture = capture_of([[verb, "item:00000", *rest] for verb, *rest in SHAPES[shape][1]])
            for server, real in row.items():
                if real:
                    with self.subTest(shape, server=server):
                        held = self.answer(f"ttl replay - --expiry lazy --count-as {server}", capture)["policies"][0]["held_bytes"]
                        self.assertAlmostEqual(held, int(real), delta=0.15 * int(real))

    def test_numbers_and_bitmaps_are_charged_as_they_are_encoded(self) -> None:
        """Each size is the mean for 1,500 such keys in Redis 8.8, and Valkey 9.1's is within 5% of it."""
        for real, commands in [
            (664, [["HSET", *(word for n in range(80) for word in (100_000 + n, 1))]]),
            (527, [["ZADD", *(word for n in range(80) for word in (n, n * 100))]]),
            (2096, [["ZADD", *(word for n in range(80) for word in (1 / (n + 3), f"p{n}"))]]),
            (704, [["RPUSH", *range(10**7, 10**7 + 100)]]),
            (288, [["SADD", *range(20_000, 20_100)]]),
            (4162, [["SETBIT", bit, 1] for bit in (8000, 16_000, 20_000)]),
        ]:
            capture = capture_of([[verb, "item:00000", *rest] for verb, *rest in commands])
            for server in ("redis-8", "valkey-9"):
                with self.subTest(real, server=server):
                    held = self.answer(f"ttl replay - --expiry lazy --count-as {server}", capture)["policies"][0]["held_bytes"]
                    self.assertAlmostEqual(held, real, delta=0.1 * real)

    def test_the_server_is_the_one_named_or_the_oldest_that_has_the_commands(self) -> None:
        plain, newer = [["SET", "a", 1], ["GET", "a"]], [["MSETEX", 1, "a", 1, "EX", 9], ["GET", "a"]]
        for commands, options, name, version in [
            (plain, "", "redis", "7.0"),
            (newer, "", "redis", "8.8"),
            (newer, "--count-as redis", "redis", "8.8"),
            (newer, "--count-as redis-7.0.15", "redis", "7.0"),
            (plain, "--count-as Redis8", "redis", "8.8"),
            (plain, "--count-as redis:7.4", "redis", "7.2"),
            (plain, "--count-as valkey", "valkey", "9.1"),
        ]:
            with self.subTest(options):
                answer = self.answer(f"ttl size - --eviction lru {options}", capture_of(commands))
                self.assertEqual((answer["counted_as"], answer["server_version"]), (name, version))
                self.assertEqual("name your server" in answer["conclusion"], options in ("", "--count-as redis"))
        for name in ["valkey-7.2", "redis-5", "redis-x", "store-2", "keydb"]:
            self.assert_refused(f"ttl size - --count-as {name}", 2, "redis-8")

    def test_a_hash_goes_with_its_last_field_or_its_own_ttl(self) -> None:
        """A command comes each second, and after the last of them ten reads."""
        many = [word for index in range(2000) for word in (index, "v")]
        for commands, hits in [
            ([["HSETEX", "h", "EX", 3, "FIELDS", 1, "a", 1], ["HSETEX", "h", "EX", 5, "FIELDS", 1, "b", 1]], 4),
            ([["HSETEX", "h", "EX", 3, "FIELDS", 1, "a", 1], ["HSET", "h", "b", 1]], 10),
            ([["HSETEX", "h", "EX", 9, "FIELDS", 1, "a", 1], ["EXPIRE", "h", 3, "NX"]], 2),
            ([["HSETEX", "h", "EX", 4, "FIELDS", 1, "a", 1], ["EXPIRE", "h", 9]], 2),
            ([["HSETEX", "h", "EX", 4, "FIELDS", 1, "a", 1], ["EXPIRE", "h", 7], ["HPERSIST", "h", "FIELDS", 1, "a"]], 5),
            ([["HSETEX", "h", "EX", 4, "FIELDS", 1, "a", 1], ["SET", "h", 1, "KEEPTTL"]], 10),
            ([["HSETEX", "h", "EX", 4, "FIELDS", 2000, *many], ["HEXPIRE", "h", 7, "FIELDS", 1, 0]], 6),
        ]:
            with self.subTest(commands[-1]):
                capture = capture_of(commands + [["EXISTS", "h"]] * 10, gap_s=1)
                self.assertEqual(self.answer("ttl replay -", capture)["policies"][0]["hits"], hits)

    def test_commands_that_are_not_modelled_are_a_warning_unless_they_touch_no_key(self) -> None:
        for command, warnings in [(["PING"], []), (["JSON.GET", "a"], ["standard input: skipped 1 unknown operation, such as 'JSON.GET'"])]:
            self.assertEqual(self.answer("ttl replay -", capture_of([["SET", "a", 1], command]))["warnings"], warnings)
