"""Runs the real command, named by KAPASITE_COMMAND, in a scratch folder."""

import json
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any, Union

COMMAND = Path(os.environ["KAPASITE_COMMAND"]).resolve()
Json = dict[str, Any]


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name: str, content: Union[str, bytes]) -> None:
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def run_command(self, line: str, stdin: bytes = b"") -> tuple[int, str, str]:
        done = subprocess.run(
            [str(COMMAND), *shlex.split(line)], cwd=self.folder, input=stdin, capture_output=True
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def output(self, line: str, stdin: bytes = b"") -> str:
        status, printed, complaint = self.run_command(line, stdin)
        self.assertEqual(status, 0, complaint)
        return printed

    def answer(self, line: str, stdin: bytes = b"") -> Json:
        document: Json = json.loads(self.output(line + " --format json", stdin))
        return document

    def assert_refused(self, line: str, expected_status: int, *causes: str) -> None:
        """One line on standard error that names the causes, and nothing on standard output."""
        status, printed, complaint = self.run_command(line)
        self.assertEqual((status, printed, complaint.count("\n")), (expected_status, "", 1), complaint)
        for cause in causes:
            self.assertIn(cause, complaint)
