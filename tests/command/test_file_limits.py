"""Files at and past the stated limits, each under a cap on memory and time."""

import gzip
import json
import random
import resource
import subprocess

from harness import COMMAND
from measured import RUN, FileTest

MEMORY_CAP = 512 << 20
CPU_SECONDS_CAP = 60
NGINX_START = b'10.0.0.1 - - [01/May/2024:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" '


def apply_caps() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def zipkin_lines(spans) -> bytes:
    """Each span is a trace, an id, a parent, a service, a name, a start and a duration."""
    return "".join(
        json.dumps(
            {"traceId": f"{trace:016x}", "id": f"{own:016x}", "kind": "SERVER", "name": name, "timestamp": 10**15 + start, "duration": duration}
            | {"localEndpoint": {"serviceName": service}}
            | ({"parentId": f"{parent:016x}"} if parent else {})
        )
        + "\n"
        for trace, own, parent, service, name, start, duration in spans
    ).encode()


class FileLimits(FileTest):
    def setUp(self) -> None:
        super().setUp()
        if subprocess.run([COMMAND, "--version"], preexec_fn=apply_caps, capture_output=True).returncode:
            self.skipTest("a sanitizer's shadow memory does not fit under the cap")

    def assert_outcome(self, content: bytes, status: int, text: str, *options: str, command: str = RUN) -> None:
        self.write("in.csv", content)
        line = [str(COMMAND), *command.split(), *options]
        done = subprocess.run(line, cwd=self.folder, preexec_fn=apply_caps, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(text, done.stderr if status else done.stdout)

    def test_an_endless_line(self) -> None:
        self.assert_outcome(gzip.compress(b"1" * (1 << 20)) * 2000, 1, "64 MiB")

    def test_long_lines_that_nearly_match(self) -> None:
        for filler in (b'["', b"a=b ", b'" ', b'{"a":', b"1, "):
            long_line = filler * 100_000 + b"\n"
            self.assert_outcome(long_line + NGINX_START + b'"x" 0.020\n', 0, "1 sample")

    def test_too_many_columns_or_fields(self) -> None:
        self.assert_outcome(b"id,latency_ms\n1,1\n" + b"1," * 20_000 + b"\n", 1, "16,384 columns")
        self.assert_outcome(b"1\n", 2, "128 fields", "--log-format", "$a " * 200)

    def test_too_many_buckets(self) -> None:
        block = gzip.compress(b'a_seconds_bucket{le="1"} 1\n' * 10_000)
        self.assert_outcome(block * 10_000, 1, "1,000,000 buckets")

    def test_a_time_or_a_count_that_is_too_great(self) -> None:
        self.assert_outcome(b"latency_ms\n1700000000000\n", 1, "too long")
        self.assert_outcome(b"latency_ms,count\n1,1e300\n", 1, "too many")
        self.assert_outcome(b"latency_ms,count\n1,1e15\n", 0, "1,000,000,000,000,000 samples")

    def assert_fit(self, spans, status: int, text: str) -> None:
        self.assert_outcome(zipkin_lines(spans), status, text, command="service fit in.csv --output m.yaml")

    def test_traces_that_are_deep_wide_or_circular(self) -> None:
        ids = range(1, 20_001)
        self.assert_fit(((1, n, n - 1, "ab"[n % 2], "x", n, 10**6 - 2 * n) for n in ids), 0, "19,979 left out")
        self.assert_fit(((1, n, int(n > 1), "ab"[n > 1], "x", 0, 1000) for n in ids), 0, "19,999")
        self.assert_fit(((1, n, n % len(ids) + 1, "a", "x", n, 5) for n in ids), 1, "none of the 20,000 spans is a root")

    def test_no_model_is_written_that_could_not_be_read(self) -> None:
        draws = random.Random(1)
        mesh = (
            (trace, n, n - 1, chr(0x100 + draws.randrange(30)), draws.choice("ghijklmno"), trace * 10**4 + n, 9000 - 500 * n)
            for trace in range(1, 6500)
            for n in range(1, 16)
        )
        self.assert_fit(mesh, 1, "65,536 steps")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["in.csv"])
