"""No flipped bit in a compressed file changes an answer, whichever reader has the file."""

import bz2
import gzip
import lzma
import random
import subprocess

from harness import CommandTest
from measured import RUN

FLIPS = 6
DRAWS = random.Random(1)
TIMES = "latency_ms\n" + "".join(f"{DRAWS.randrange(1, 99)}\n" for _ in range(300))
TRACE = "time,op,key\n" + "".join(f"{n},{DRAWS.choice(('get', 'set'))},k{DRAWS.randrange(30)}\n" for n in range(300))

# A report is read from its start alone, and the checksum is far beyond that.
REPORT = "Thread Stats   Avg\nLatency 20ms 1ms 90ms 5%\n50% 18ms\n99% 80ms\n900 requests in 9s\n" + "\n" * 300_000


def packed_by(*program):
    return lambda content: subprocess.run(program, input=content, capture_output=True, check=True).stdout


PACKERS = {"gzip": gzip.compress, "xz": lzma.compress, "bzip2": bz2.compress, "zstd": packed_by("zstd", "--check"), "lz4": packed_by("lz4")}


class DamagedFiles(CommandTest):
    def assert_flips_change_nothing(self, line, text):
        half = len(text) // 2
        for name, pack in PACKERS.items():
            first = pack(text[:half].encode())
            whole = first + pack(text[half:].encode())
            self.write("in.csv", whole)
            right = self.output(line)
            starts_and_end = [0, 8 * len(first), 8 * len(whole) - 1]
            for bit in starts_and_end + random.Random(name).sample(range(8 * len(whole)), FLIPS):
                damaged = bytearray(whole)
                damaged[bit // 8] ^= 1 << bit % 8
                self.write("in.csv", bytes(damaged))
                status, printed, complaint = self.run_command(line)
                self.assertIn((status, printed), [(1, ""), (0, right)], (name, bit, complaint))
            self.assertEqual(self.run_command(line.replace("in.csv", "-"), whole[:-1])[0], 1, name)

    def test_times(self):
        self.assert_flips_change_nothing(RUN, TIMES)

    def test_a_report(self):
        self.assert_flips_change_nothing(RUN, REPORT)

    def test_a_cache_trace(self):
        self.assert_flips_change_nothing("ttl replay in.csv --format csv", TRACE)
