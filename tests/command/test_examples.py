"""Every command line that the project shows to users works as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from harness import COMMAND, CommandTest

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support.command_lines import ROOT, options_in, subcommands, write_samples

FIXED_FOR_GOOD = """
kapasite pool run --workers 8 --rate 300/s --work 1ms --call exp:20ms
kapasite pool diagnose --workers 8 --rate 3000/s --work 1ms --call 20ms --dependency-rate 2000/s
kapasite pool size --rate 300/s --call file:latencies.csv --target 'p99<250ms'
kapasite pool compare --vary workers=4,8,16,32 --rate 300/s --call exp:20ms --html report.html
kapasite ttl replay capture.log --expiry lazy,sampled:20,ordered
kapasite ttl simulate --puts 20/s --gets 60/s --ttl 60s:30%,5m:50%,30m:20% --duration 1h
"""
SHOWN_LINE = re.compile(
    r"^\s*(?:\$ )?(?:\S*/bin/)?(kapasite +(?:pool|service|ttl|--).*)$", re.MULTILINE
)
BLOCK = re.compile(r"^ *```\w*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def command_lines(text: str) -> list[str]:
    """Each once, and in order, since one may read what an earlier one wrote."""
    lines = SHOWN_LINE.findall(text.replace("\\\n", " "))
    return list(dict.fromkeys(" ".join(line.split()) for line in lines))


def briefly(line: str) -> str:
    """A study of a service takes seconds, and a short one shows as well that its line is right."""
    return re.sub("(service (?:run|diagnose|size|capacity|compare)) ", r"\1 --duration 20s --runs 2 ", line)


class Examples(CommandTest):
    def test_every_line_shown_runs(self) -> None:
        write_samples(self.folder)
        pages = [page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]
        blocks = [block for page in pages for block in BLOCK.findall(page)]
        helps = [self.output(f"{name} --help") for name in subcommands(COMMAND)]
        lines = command_lines("\n".join([FIXED_FOR_GOOD, *helps, *blocks]))
        self.assertGreater(len(lines), len(command_lines(FIXED_FOR_GOOD)))
        environment = {**os.environ, "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
        for line in lines:
            with self.subTest(line):
                done = subprocess.run(briefly(line), shell=True, cwd=self.folder, env=environment, capture_output=True)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertTrue(done.stdout or ">" in line or "--output" in line)

    def test_every_model_shown_runs(self) -> None:
        self.write("stock.csv", "latency_ms\n" + "20\n" * 100)
        pages = "".join(page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
        models = re.findall(r"^```yaml\n(.*?)^```$", pages, re.MULTILINE | re.DOTALL)
        self.assertTrue(models)
        for model in models:
            with self.subTest(model):
                self.write("model.yaml", model)
                self.assertIn("conclusion", self.answer("service run model.yaml --duration 400s --runs 2"))

    def test_every_command_has_an_example_and_every_option_is_in_the_manual(self) -> None:
        manual = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
        for name in subcommands(COMMAND):
            help_text = self.output(f"{name} --help")
            self.assertIn(f"\n  kapasite {name} ", help_text)
            for option in options_in(help_text):
                with self.subTest(f"{name} {option}"):
                    self.assertTrue(re.search(option + "(?![a-z-])", manual))

    def test_version(self) -> None:
        version = re.findall(r"project\(kapasite VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
        self.assertEqual(self.output("--version"), f"kapasite {version[0]}\n")
