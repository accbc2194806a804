"""What the tests of measurement files share."""

import re
from typing import Union

from harness import CommandTest, Json

Content = Union[str, bytes]
RUN = "pool run --workers 9 --rate 1/s --duration 100s --runs 1 --call file:in.csv "


class FileTest(CommandTest):
    def read(self, content: Content, options: str = "") -> Json:
        """The account of the file, with what the command warned of under "warnings"."""
        self.write("in.csv", content)
        answer = self.answer(RUN + options)
        warnings = [text for text in answer["warnings"] if text.startswith("in.csv")]
        return {**answer["inputs"]["call"], "warnings": "\n".join(warnings)}

    def assert_read(self, content: Content, samples: int, mean_ms: float, options: str = "") -> Json:
        read = self.read(content, options)
        self.assertEqual(read["samples"], samples, read)
        self.assertAlmostEqual(read["mean_ms"], mean_ms, delta=mean_ms * 1e-6, msg=read)
        return read

    def assert_fault(self, content: Content, *causes: str, options: str = "") -> None:
        self.write("in.csv", content)
        self.assert_refused(RUN + options, 1, "in.csv", *causes)

    def advice(self, content: Content, options: str = "") -> str:
        """The first option that the file's refusal says to add."""
        self.write("in.csv", content)
        status, _, complaint = self.run_command(RUN + options)
        self.assertEqual(status, 1, complaint)
        found = re.search(r"(?:add|as in) (--[a-z-]+ (?:'[^']*'|\w+))", complaint)
        assert found, complaint
        return found[1]

    def drawn(self, content: Content, options: str = "") -> Json:
        """The latencies of a pool in which nothing waits."""
        self.write("in.csv", content)
        line = "pool run --workers 10k --rate 100/s --duration 1000s --runs 1 --call file:in.csv "
        latencies: Json = self.answer(line + options)["latency_ms"]
        return latencies
