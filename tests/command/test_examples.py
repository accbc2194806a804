"""Every command line that the project shows to users works as written."""

import gzip
import os
import re
import subprocess
from pathlib import Path

from harness import COMMAND, CommandTest

ROOT = Path(__file__).resolve().parents[2]
SUBCOMMANDS = ["pool run", "pool diagnose", "pool size", "pool compare", "ttl replay", "ttl simulate"]
FIXED_FOR_GOOD = """
kapasite pool run --workers 8 --rate 300/s --work 1ms --call exp:20ms
kapasite pool diagnose --workers 8 --rate 3000/s --work 1ms --call 20ms --dependency-rate 2000/s
kapasite pool size --rate 300/s --call file:latencies.csv --target 'p99<250ms'
kapasite pool compare --vary workers=4,8,16,32 --rate 300/s --call exp:20ms --html report.html
kapasite ttl replay capture.log --expiry lazy,sampled:20,ordered
kapasite ttl simulate --puts 20/s --gets 60/s --ttl 60s:30%,5m:50%,30m:20% --duration 1h
"""


def command_lines(text: str) -> set[str]:
    joined = text.replace("\\\n", " ")
    lines = re.findall(r"^\s*(?:\$ )?(?:\S*/bin/)?(kapasite +(?:pool|ttl|--).*)$", joined, re.MULTILINE)
    return {" ".join(line.split()) for line in lines}


def man_page() -> str:
    source = (ROOT / "tools/kapasite/kapasite.1").read_text()
    return source.replace("\\-", "-").replace("\\(aq", "'").replace("\\e", "\\")


class Examples(CommandTest):
    def write_sample_files(self) -> None:
        self.write("latencies.csv", "latency_ms\n" + "".join(f"{10 + n % 40}\n" for n in range(200)))
        self.write("capture.log", 'OK\n1.000000 [0 lua] "SETEX" "k" "1" "v"\n3.000000 [0 lua] "GET" "k"\n')
        trace = b"time,op,key,size,ttl\n0,set,k,10,1\n2,get,k,,\n"
        self.write("trace.csv", trace)
        self.write("trace.csv.gz", gzip.compress(trace))

    def test_every_line_shown_runs(self) -> None:
        self.write_sample_files()
        pages = [page.read_text() for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]]
        helps = [self.output(f"{name} --help") for name in ["", "pool", "ttl", *SUBCOMMANDS]]
        lines = command_lines("\n".join([FIXED_FOR_GOOD, man_page(), *pages, *helps]))
        self.assertGreater(len(lines), len(command_lines(FIXED_FOR_GOOD)))
        environment = {**os.environ, "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
        for line in sorted(lines):
            with self.subTest(line):
                done = subprocess.run(line, shell=True, cwd=self.folder, env=environment, capture_output=True)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertTrue(done.stdout or ">" in line)

    def test_every_option_is_in_the_manual_and_the_man_page(self) -> None:
        manual = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
        for name in SUBCOMMANDS:
            help_text = self.output(f"{name} --help")
            self.assertIn(f"\n  kapasite {name} ", help_text)
            for option in re.findall(r"^  (--[a-z-]+)", help_text, re.MULTILINE):
                for page in (manual, man_page()):
                    self.assertTrue(re.search(option + "(?![a-z-])", page), option)

    def test_version(self) -> None:
        version = re.findall(r"project\(kapasite VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
        self.assertEqual(self.output("--version"), f"kapasite {version[0]}\n")
