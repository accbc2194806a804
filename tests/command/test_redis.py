"""A capture from a real Redis server replays to the server's own hits and misses.

A TTL is either an hour, or so short that a pause after its round outlasts it. A key with a short one
is not touched again before that pause, so no read comes near a deadline. The server is the first
redis-server on the path; tests/long/cache_servers also runs these with newer ones, and with Valkey.
"""

import random
import re
import sys
import time
from pathlib import Path

from harness import CommandTest, Json

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support.cache_servers import Redis, footprint_of, redis_server

SHORT_MS = 20
STRINGS = """
GET {k}|get {k}|MGET {k} {j}|EXISTS {k} {j}|TTL {k}|PTTL {k}|TYPE {k}|STRLEN {k}|TOUCH {k}|GETRANGE {k} 0 1
GETDEL {k}|GETSET {k} 5|GETEX {k}|GETEX {k} PERSIST|GETEX {k} EX 3600|GETEX {k} EX 0|GETEX {k} NX|GETEX {k} PXAT 1
SET {k} 1|set {k} 1 nx|SET {k} 1 XX|SET {k} 1 GET|SET {k} 1 NX GET|SET {k} 1 KEEPTTL|SET {k} 1 EX 3600
SET {k} 1 EX 0|SET {k} 1 NX XX|SET {k} 1 EX 9 KEEPTTL|SET {k} 1 GET EX x|SET {k} 1 EXAT 1|SET {k} 1 EXAT {later}
SETEX {k} 3600 1|SETEX {k} -1 1|SETNX {k} 1|MSET {k} 1 {j} 2|MSET {k} 1 {j}|APPEND {k} 1|MSETNX {k} 1 {j} 2
INCR {k}|DECR {k}|INCRBY {k} 5|INCRBY {k} x|DECRBY {k} -9223372036854775808|INCRBYFLOAT {k} 2e0|INCRBYFLOAT {k} x
GETRANGE {k} 0 x|SETRANGE {k} 3 ab|SETRANGE {k} -1 a|SETBIT {k} 9 1|GETBIT {k} 9|BITCOUNT {k}|PING
BITOP OR {k} {j} {i}|BITFIELD {k} GET u8 0|BITFIELD {k} GET u4 0 INCRBY u8 #2 1|BITFIELD {k} SET x8 0 1|BITFIELD_RO {k} GET u8 0
"""
ANY_TYPE = """
DEL {k} {j}|UNLINK {k}|PERSIST {k}|SELECT 0|SELECT 1|EXISTS {k} {j}|TTL {k}
EXPIRE {k} 3600|EXPIRE {k} 3600 NX|EXPIRE {k} 0 XX|EXPIRE {k} -1 NX|EXPIRE {k} 0 GT|EXPIRE {k} 0 LT
EXPIRE {k} 0 NX GT|EXPIRE {k} 0 XX LT|EXPIREAT {k} {later} GT|PEXPIREAT {k} 1|EXPIRE {k} 9223372036854775807
RENAME {k} {j}|RENAMENX {k} {j}|COPY {k} {j}|COPY {k} {j} REPLACE|COPY {k} {k} DB 1|MOVE {k} 1|MOVE {k} 0|SWAPDB 0 1|SWAPDB 2 1
"""
HASHES = """
HSET {k} {m} 1|HSET {k} {m} 1 {n} 2|HSET {k} {m} 1 {n}|HMSET {k} {m} 1|HSETNX {k} {m} 1|HINCRBY {k} {m} 2|HINCRBY {k} {m} x
HINCRBYFLOAT {k} {m} 2|HDEL {k} {m}|HDEL {k} {m} {n}|HGET {k} {m}|HGETALL {k}|HMGET {k} {m} {n}|HLEN {k}|HEXISTS {k} {m}
"""
SETS = """
SADD {k} {m}|SADD {k} {m} {n}|SREM {k} {m}|SREM {k} {m} {n}|SPOP {k} 9|SMOVE {k} {j} {m}|SISMEMBER {k} {m}|SMEMBERS {k}
SCARD {k}|SUNION {k} {j}|SINTER {k} {j}|SUNIONSTORE {k} {j} {i}|SINTERSTORE {k} {j} {i}|SDIFFSTORE {k} {j} {i}
"""
SORTED_SETS = """
ZADD {k} {m} {m}|ZADD {k} {m} {m} {n} {n}|ZADD {k} XX {m} {m}|ZADD {k} NX GT 1 {m}|ZADD {k} x {m}|ZINCRBY {k} 0 0
ZREM {k} {m} {n}|ZPOPMIN {k}|ZPOPMAX {k} 2|ZREMRANGEBYSCORE {k} -inf ({m}|ZREMRANGEBYRANK {k} 0 0|ZREMRANGEBYRANK {k} 1 -1
ZSCORE {k} {m}|ZRANGE {k} 0 -1|ZCARD {k}|ZRANK {k} {m}|ZDIFFSTORE {k} 2 {j} {i}|ZUNIONSTORE {k} 1 {j}
ZMPOP 2 {k} {j} MAX|ZMPOP 3 {k} MIN|ZMPOP 1 {k} MIN COUNT 0|ZRANGESTORE {k} {j} 0 -1
"""
LISTS = """
LPUSH {k} a|RPUSH {k} a b|LPUSHX {k} a|LPOP {k}|RPOP {k} 2|LPOP {k} -1|LTRIM {k} 1 -1|LTRIM {k} 0 0|RPOPLPUSH {k} {j}
LMOVE {k} {j} LEFT RIGHT|LRANGE {k} 0 -1|LLEN {k}|LINDEX {k} 0|LMPOP 2 {k} {j} LEFT COUNT 2
XADD {k} * a 1|XADD {k} NOMKSTREAM MAXLEN 1 * a 1|XLEN {k}|XGROUP CREATE {k} g $ MKSTREAM|SORT {k} ALPHA|SORT {k} ALPHA STORE {j}
"""
# Of these, a server is sent the ones that it has.
NEWER = """
HSETEX {k} EX 3600 FIELDS 1 {m} 1|HSETEX {k} FIELDS 2 {m} 1 {n} 2|HSETEX {k} FNX EXAT {later} FIELDS 1 {m} 1
HSETEX {k} FXX KEEPTTL FIELDS 1 {m} 1|HSETEX {k} PXAT 1 FIELDS 1 {m} 1|HSETEX {k} EX 9 FIELDS 2 {m} 1
HEXPIRE {k} 3600 FIELDS 1 {m}|HEXPIRE {k} 0 XX FIELDS 1 {m}|HEXPIRE {k} 0 NX FIELDS 1 {m}|HEXPIRE {k} -1 FIELDS 1 {m}
HPEXPIREAT {k} 1 LT FIELDS 1 {m}|HEXPIREAT {k} 1 GT FIELDS 1 {m}|HPERSIST {k} FIELDS 1 {m}|HTTL {k} FIELDS 1 {m}
HGETDEL {k} FIELDS 2 {m} {n}|HGET {k} {m}|HSET {k} {m} 1|HDEL {k} {m}
MSETEX 1 {k} 1 EX 3600|MSETEX 2 {k} 1 {j} 2 NX|MSETEX 2 {k} 1 {j} 2 XX KEEPTTL|MSETEX 1 {k} 1 EX 0|MSETEX 2 {k} 1
INCREX {k}|INCREX {k} BYINT 2 EX 3600 ENX|INCREX {k} PERSIST|DELEX {k}|DIGEST {k}|DELIFEQ {k} 1
"""
# Redis counts no HGETEX as a hit or a miss.
VALKEYS = """
HGETEX {k} FIELDS 1 {m}|HGETEX {k} EX 3600 FIELDS 1 {m}|HGETEX {k} PERSIST FIELDS 1 {m}|HGETEX {k} EXAT 1 FIELDS 1 {m}
"""
VALKEY_9_1S = "HSETEX {k} NX EX 3600 FIELDS 1 {m} 1|HSETEX {k} XX FIELDS 1 {m} 1"
SHORT_FIELDS = "|HSETEX {k} PX {ms} FIELDS 1 {m} 1|HPEXPIRE {k} {ms} FIELDS 3 0 1 2|HPEXPIRE {k} {ms} FIELDS 1 {m}"
SHORT_LIVED = "PSETEX {k} {ms} 1|SET {k} 1 PX {ms} NX|PEXPIRE {k} {ms}|PEXPIRE {k} {ms} GT|GETEX {k} PX {ms}"
KEYS = [f"key:{number}" for number in range(12)] + ['a "b", c\\', "\0\xff\n", ""]


def filled_in(draw: random.Random, choices: str, **names: object) -> list[str]:
    names = {name: draw.choice(KEYS) for name in "kji"} | {name: draw.randrange(3) for name in "mn"} | names
    return [word.format(**names) for word in draw.choice(re.split(r"[|\n]+", choices.strip())).split()]


def known_to(server: Redis, choices: str) -> str:
    """Those of the choices whose command the server has."""
    listed = re.split(r"[|\n]+", choices.strip("|\n"))
    found = server.send([["COMMAND", "INFO", choice.split()[0]] for choice in listed])
    return "".join(f"|{choice}" for choice, [facts] in zip(listed, found) if facts) + "\n"


class RealRedis(CommandTest):
    def replay(self, options: str = "") -> Json:
        return self.answer(f"ttl replay capture.log {options}")

    def send_traffic(self, server: Redis, choices: str, short_lived: str = SHORT_LIVED, pause_ms: int = 3 * SHORT_MS) -> None:
        draw = random.Random(choices)
        for flush in ["FLUSHDB", "PING", "FLUSHALL ASYNC"]:
            commands = [filled_in(draw, choices, later=int(time.time()) + 7200) for _ in range(1000)]
            commands.insert(500, flush.split())
            server.send(commands + [filled_in(draw, short_lived, k=key, ms=SHORT_MS) for key in draw.sample(KEYS, 8)])
            time.sleep(pause_ms / 1000)

    def test_replay_gives_the_servers_counts_for_every_type(self) -> None:
        kinds = {"strings": STRINGS, "hashes": HASHES, "sets": SETS, "sorted sets": SORTED_SETS, "lists": LISTS}
        for name, choices in {**kinds, "mixed": "".join(kinds.values())}.items():
            with self.subTest(name), redis_server() as server:
                if footprint_of(server) >= "valkey-9.1":
                    choices = choices.replace("GETEX {k} EX 0|", "")  # which it refuses before it looks for the key
                with server.captured(self.folder / "capture.log"):
                    self.send_traffic(server, 2 * choices + ANY_TYPE)
                counts = server.counts()
                self.assertGreater(min(counts["keyspace_hits"], counts["keyspace_misses"]), 100)
                answer = self.replay("--expiry lazy,redis,ordered")
                self.assertLessEqual({name for name in answer["skipped_by_name"] if "(invalid)" not in name}, {"PING", "SELECT", "ECHO"})
                for policy in answer["policies"]:
                    self.assertEqual((policy["hits"], policy["misses"]), (counts["keyspace_hits"], counts["keyspace_misses"]))

    def test_replay_gives_the_servers_counts_for_its_newest_commands(self) -> None:
        """A hash whose fields have all expired stays until the server's next sweep, so the pause is longer."""
        with redis_server() as server:
            name = footprint_of(server)
            choices = known_to(server, NEWER + VALKEYS * (name >= "valkey") + VALKEY_9_1S * (name >= "valkey-9.1"))
            short_lived = known_to(server, SHORT_LIVED + 3 * SHORT_FIELDS).strip("|\n")
            with server.captured(self.folder / "capture.log"):
                self.send_traffic(server, ANY_TYPE + 2 * choices, short_lived, 500 if "HPEXPIRE" in short_lived else 3 * SHORT_MS)
            counts = server.counts()
        policy = self.replay()["policies"][0]
        self.assertEqual((policy["hits"], policy["misses"]), (counts["keyspace_hits"], counts["keyspace_misses"]))

    def test_what_redis_refuses_is_not_applied(self) -> None:
        with redis_server() as server, server.captured(self.folder / "capture.log"):
            replies = server.send([["SET", "a", 1], ["GETEX", "a", "EX", 0], ["DECRBY", "b", -(2**63)], ["MGET", "a", "b"]])
        self.assertEqual(replies[-1], [b"1", None])
        answer = self.replay()
        self.assertEqual(answer["skipped_by_name"], {"GETEX (invalid)": 1, "DECRBY (invalid)": 1, "ECHO": 1})
        self.assertEqual((answer["policies"][0]["hits"], answer["policies"][0]["misses"]), (2, 1))

    def test_restored_and_merged_keys_live(self) -> None:
        with redis_server() as server:
            with server.captured(self.folder / "capture.log"):
                dump = server.send([["PFADD", "a", "x"], ["PFMERGE", "b", "a", "none"], ["DUMP", "b"]])[-1]
                restores = ["kept 0", "kept 1 ABSTTL", "timed 60000", "past 1 ABSTTL", "a 1 REPLACE ABSTTL"]
                server.send([["RESTORE", key, ttl, dump, *rest] for key, ttl, *rest in map(str.split, restores)])
                server.send([["EXISTS", "a", "b", "kept", "timed", "past"]])
            counts = server.counts()
        policy = self.replay()["policies"][0]
        self.assertEqual((policy["hits"], policy["misses"]), (counts["keyspace_hits"], counts["keyspace_misses"]))

    def test_a_collection_is_charged_by_its_encoding(self) -> None:
        """MEMORY USAGE leaves out some of the allocator's rounding. The long checks use the server's total."""
        fields = [word for index in range(200) for word in (f"field{index}", "v" * 10)]
        for verb, *words in [["HSET", *fields], ["HSET", "body", "v" * 65, *fields], ["SADD", *fields], ["SADD", *range(200)], ["RPUSH", *fields]]:
            with self.subTest(verb, first=words[0]), redis_server() as server:
                with server.captured(self.folder / "capture.log"):
                    server.send([[verb, "key", *words]])
                real = server.send([["MEMORY", "USAGE", "key", "SAMPLES", 0]])[0]
                self.assertAlmostEqual(self.replay("--count-as redis-7.0")["policies"][0]["held_bytes"], real, delta=0.3 * real)

    def test_the_hits_of_a_warm_cache_are_inferred(self) -> None:
        for held in (0, 1200, 1950):
            with self.subTest(held), redis_server() as server:
                server.send([["SET", key, "v" * 50] for key in range(held)])
                draw = random.Random(held)
                with server.captured(self.folder / "capture.log"):
                    for _ in range(100):
                        keys = draw.sample(range(2000), 20)
                        values = server.send([["GET", key] for key in keys])
                        server.send([["SETEX", key, 600, "v" * 50] for key, value in zip(keys, values) if value is None])
                answer = self.replay()
                self.assertEqual(any("warm" in warning for warning in answer["warnings"]), held > 0)
                self.assertIn("--expiry redis", answer["conclusion"])
                for policy in answer["policies"]:
                    self.assertAlmostEqual(policy["inferred_hit_share"], server.counts()["keyspace_hits"] / 2000, delta=0.01)
                    self.assertLess(policy["hit_share"], 0.4)
