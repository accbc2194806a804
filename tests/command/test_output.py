"""Reports: whole or absent, alike in every format, and safe to open."""

import csv
import io
import os
import pty
import re
import resource
import subprocess
from xml.etree import ElementTree

from harness import COMMAND, CommandTest

TRACE = "time,op,key,size,ttl\n0,set,a,10,1\n5,get,a,,\n"


class Output(CommandTest):
    def test_csv_holds_the_figures_of_json(self) -> None:
        line = "pool run --workers 8 --rate 300/s --call exp:20ms --duration 10s"
        answer = self.answer(line)
        (row,) = csv.DictReader(io.StringIO(self.output(line + " --format csv")))
        self.assertEqual(float(row["latency_ms_p99"]), answer["latency_ms"]["p99"])
        self.assertEqual(float(row["ci95_goodput_per_s_low"]), answer["ci95"]["goodput_per_s"]["low"])
        self.assertTrue(" ".join(self.output(line).split()).endswith(answer["conclusion"]))

    def test_text_from_the_input_stays_text(self) -> None:
        self.write("<img src=x>.csv", TRACE.encode() + b"6,<script>\x1b[2J\xff,a,,\n")
        printed = self.output("ttl replay '<img src=x>.csv' --html page.html")
        page = (self.folder / "page.html").read_text()
        self.assertIn("<SCRIPT>\\x1b[2J\\xff", printed)
        self.assertIn("&#60;img src=x&#62;", page)
        self.assertNotRegex(page, "(?i)<img|<script|\x1b")
        self.assert_refused("ttl replay '\x1b[2J'", 1, "\\x1b[2J")

    def test_markdown_has_the_answer_first_and_keeps_names_as_text(self):
        name = "<b>|*a* _b_ c_d `e` [f](g) @h #1 www.i http://j &k"
        self.write("m.yaml", f"operations: {{page: {{steps: [wait: 1ms]}}}}\ntraffic: {{'{name}': {{rate: 9/s, call: page}}}}")
        line = "service run m.yaml --duration 9s"
        title, _, answer, _, headings, rule, row, *_ = self.output(line + " --format markdown").splitlines()
        self.assertTrue(title.startswith("### "))
        self.assertEqual(answer, self.answer(line)["conclusion"])
        self.assertEqual(headings.count("|"), rule.count("|"))
        written = r"| &lt;b\>\|\*a\* \_b\_ c_d \`e\` \[f\](g) \@h \#1 www\.i http\://j &amp;k | "
        self.assertTrue(row.startswith(written), row)

    def test_each_picture_of_a_page_stands_alone(self):
        self.write("m.yaml", "operations: {'a<b': {steps: [wait: exp:1ms]}}\ntraffic: {users: {rate: 9/s, call: 'a<b'}}")
        page = self.output("service run m.yaml --duration 9s --html -")
        pictures = [ElementTree.fromstring(text) for text in re.findall("<svg.*?</svg>", page, re.DOTALL)]
        self.assertGreater(len(pictures), 4)
        for picture in pictures:
            self.assertEqual(picture.tag, "{http://www.w3.org/2000/svg}svg")
            self.assertTrue(picture.findall("{*}text"))
        self.assertNotIn("var(", "".join(re.findall("<svg.*?</svg>", page, re.DOTALL)))

    def test_a_formula_stays_text_in_csv(self) -> None:
        self.write("=1+1", "@latency_ms\n5\n")
        printed = self.output("pool run --workers 1 --rate 1/s --duration 9s --call file:=1+1 --format csv")
        (row,) = csv.DictReader(io.StringIO(printed))
        self.assertEqual((row["inputs_call_file"], row["inputs_call_column"]), ("'=1+1", "'@latency_ms"))

    def test_an_input_is_never_overwritten(self) -> None:
        self.write("in.csv", TRACE)
        (self.folder / "link").symlink_to("in.csv")
        self.assert_refused("ttl replay in.csv --series link", 2, "overwrite")
        self.assert_refused("pool run --workers 1 --rate 1/s --call file:in.csv --html ./in.csv", 2, "overwrite")
        self.assert_refused("ttl replay in.csv --series out --html ./out", 2, "both")
        self.assertEqual((self.folder / "in.csv").read_text(), TRACE)

    def test_a_failure_leaves_old_reports_as_they_were(self) -> None:
        self.write("bad.csv", TRACE + "x,get,a,,\n")
        self.write("good.csv", TRACE)
        self.write("page.html", "old")
        self.assert_refused("ttl replay bad.csv --html page.html", 1, "bad.csv:4")
        self.assert_refused("ttl replay good.csv --series rows.csv --html no/page.html", 1, "no/page.html")
        disk_fills = subprocess.run(
            [COMMAND, "ttl", "replay", "good.csv", "--series", "rows.csv", "--html", "page.html"],
            cwd=self.folder,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        )
        self.assertEqual(disk_fills.returncode, 1)
        self.assertEqual(sorted(os.listdir(self.folder)), ["bad.csv", "good.csv", "page.html"])
        self.assertEqual((self.folder / "page.html").read_text(), "old")

    def test_a_closed_pipe_is_quiet(self) -> None:
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([COMMAND, "ttl", "replay", "-"], input=TRACE.encode(), stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        self.assertEqual((done.returncode, done.stderr), (0, b""))

    def test_bad_input_ends_the_command_while_its_pipe_goes_on(self) -> None:
        with subprocess.Popen(["yes", "not a trace"], stdout=subprocess.PIPE) as endless:
            done = subprocess.run([COMMAND, "ttl", "replay", "-"], stdin=endless.stdout, capture_output=True, timeout=60)
        self.assertEqual(done.returncode, 1)

    def test_progress_shows_on_a_terminal(self) -> None:
        screen, terminal = pty.openpty()
        os.set_blocking(screen, False)
        shown = b""
        with subprocess.Popen([COMMAND, "ttl", "replay", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=terminal) as replay:
            assert replay.stdin
            replay.stdin.write(TRACE.encode())
            for _ in range(5000):
                replay.stdin.write(b"5,get,a,,\n" * 20_000)
                try:
                    shown = os.read(screen, 1000)
                    break
                except BlockingIOError:
                    continue
        os.close(screen)
        os.close(terminal)
        self.assertIn(b"lines done", shown)
