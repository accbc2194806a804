"""A capture from a real Redis server replays to the server's own hits and misses.

A TTL is either an hour, or so short that a pause after its round outlasts it. A key with a short one
is not touched again before that pause, so no read comes near a deadline.
"""

import random
import re
import subprocess
import time

from harness import CommandTest

SHORT_MS = 20
COMMANDS = """
GET {k}|get {k}|MGET {k} {j}|EXISTS {k} {j}|TTL {k}|PTTL {k}|TYPE {k}|STRLEN {k}|TOUCH {k}|GETRANGE {k} 0 1
GETDEL {k}|GETSET {k} 5|GETEX {k}|GETEX {k} PERSIST|GETEX {k} EX 3600|GETEX {k} EX 0|GETEX {k} NX|GETEX {k} PXAT 1
SET {k} 1|set {k} 1 nx|SET {k} 1 XX|SET {k} 1 GET|SET {k} 1 NX GET|SET {k} 1 KEEPTTL|SET {k} 1 EX 3600
SET {k} 1 EX 0|SET {k} 1 NX XX|SET {k} 1 EX 9 KEEPTTL|SET {k} 1 GET EX x|SET {k} 1 EXAT 1|SET {k} 1 EXAT {later}
SETEX {k} 3600 1|SETEX {k} -1 1|SETNX {k} 1|MSET {k} 1 {j} 2|MSET {k} 1 {j}|APPEND {k} 1
INCR {k}|DECR {k}|INCRBY {k} 5|INCRBY {k} x|DEL {k} {j}|UNLINK {k}|PERSIST {k}|SELECT 0|SELECT 1|PING
INCRBYFLOAT {k} 2e0|INCRBYFLOAT {k} x|GETRANGE {k} 0 x
EXPIRE {k} 3600|EXPIRE {k} 3600 NX|EXPIRE {k} 0 XX|EXPIRE {k} -1 NX|EXPIRE {k} 0 GT|EXPIRE {k} 0 LT
EXPIRE {k} 0 NX GT|EXPIRE {k} 0 XX LT|EXPIREAT {k} {later} GT|PEXPIREAT {k} 1|EXPIRE {k} 9223372036854775807
"""
SHORT_LIVED = "PSETEX {k} {ms} 1|SET {k} 1 PX {ms} NX|PEXPIRE {k} {ms}|PEXPIRE {k} {ms} GT|GETEX {k} PX {ms}"
KEYS = [f"key:{number}" for number in range(25)] + ['"a \\"b\\", c\\\\"', '"\\x00\\xff\\n"', '""']


def round_of_traffic(draw: random.Random, flush: str) -> list[str]:
    choices = re.split(r"[|\n]", COMMANDS.strip())
    later = int(time.time()) + 7200
    lines = [draw.choice(choices).format(k=draw.choice(KEYS), j=draw.choice(KEYS), later=later) for _ in range(500)]
    lines.insert(250, flush)
    return lines + [draw.choice(SHORT_LIVED.split("|")).format(k=key, ms=SHORT_MS) for key in draw.sample(KEYS, 14)]


class RealRedis(CommandTest):
    def start(self, *command: str) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def send(self, lines: list[str]) -> str:
        script = "\n".join(lines) + "\n"
        return subprocess.run(["redis-cli", "-s", "socket"], cwd=self.folder, input=script, capture_output=True, text=True).stdout

    def start_server(self) -> None:
        server = self.start("redis-server", "--port", "0", "--unixsocket", "socket", "--save", "")
        while "PONG" not in self.send(["PING"]):
            self.assertIsNone(server.poll(), "redis-server stopped")
            time.sleep(0.02)

    def record_traffic(self) -> bytes:
        monitor = self.start("redis-cli", "-s", "socket", "monitor").stdout
        assert monitor
        capture = [monitor.readline()]
        draw = random.Random(1)
        for flush in ["PING", "FLUSHDB", "PING", "FLUSHALL", "FLUSHDB ASYNC", "PING"]:
            self.send(round_of_traffic(draw, flush) + ["ECHO round-over"])
            while b"round-over" not in (line := monitor.readline()):
                self.assertTrue(line, "the monitor stopped")
                capture.append(line)
            time.sleep(5 * SHORT_MS / 1000)
        return b"".join(capture)

    def test_replay_gives_the_servers_counts(self) -> None:
        self.start_server()
        answer = self.answer("ttl replay -", self.record_traffic())
        server = {name: int(count) for name, count in re.findall(r"^(\w+):(\d+)$", self.send(["INFO stats"]), re.MULTILINE)}
        self.assertGreater(min(server["keyspace_hits"], server["keyspace_misses"], 10 * server["expired_keys"]), 100)
        for policy in answer["policies"]:
            self.assertEqual((policy["hits"], policy["misses"]), (server["keyspace_hits"], server["keyspace_misses"]))
        self.assertIn("SET (invalid)", answer["skipped_by_name"])
