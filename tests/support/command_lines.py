"""What tests need to run the command lines that the project shows or records."""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def subcommands(command: Path) -> list[str]:
    overview = subprocess.check_output([command, "--help"], encoding="utf-8")
    return re.findall(r"^  ([a-z]+ [a-z]+)  ", overview, re.MULTILINE)


def options_in(help_text: str) -> dict[str, str]:
    """Each option, with the name of its value, which is empty for a switch."""
    return dict(re.findall(r"^  (--[a-z-]+)(?: ([A-Z]\S*))?", help_text, re.MULTILINE))


def write_samples(folder: Path) -> None:
    """The files that command lines may name: these, and all of examples/."""
    trace = b"time,op,key,size,ttl\n0,set,k,10,1\n2,get,k,,\n"
    samples = {
        "latencies.csv": b"latency_ms\n" + b"".join(b"%d\n" % (10 + n % 40) for n in range(200)),
        "metrics.txt": b'http_request_duration_seconds_bucket{le="0.05"} 200\n',
        "timed.log": b'10.0.0.1 [01/May/2024:12:00:00 +0000] 20000 "GET / HTTP/1.1" 200\n',
        "capture.log": b'OK\n1.000000 [0 lua] "SETEX" "k" "1" "v"\n3.000000 [0 lua] "GET" "k"\n',
        "trace.csv": trace,
        "trace.csv.gz": gzip.compress(trace),
        "cache.snapshot": (ROOT / "tests/snapshot/version1.snapshot").read_bytes(),
    }
    for name, content in samples.items():
        (folder / name).write_bytes(content)
    shutil.copytree(ROOT / "examples", folder / "examples")
