"""What the tests of the Python package share."""

import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import traceback
import unittest
import warnings
from pathlib import Path

import kapasite

MIB = 1 << 20
PATIENCE = 30  # seconds: long enough for a busy machine, and shorter than a takeover


def until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.002)


def until_waiting(cache, count):
    until(lambda: cache.stats()["waiting"] == count)


class Call(threading.Thread):
    """A function that runs on another thread."""

    def __init__(self, function, *args):
        super().__init__(daemon=True)
        self.call = lambda: function(*args)
        self.error = None
        self.start()

    def run(self):
        try:
            self.value = self.call()
        except BaseException as error:
            self.error = error

    def result(self):
        self.join(PATIENCE)
        assert not self.is_alive(), "it never ended"
        if self.error is not None:
            raise self.error
        return self.value


def fork():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about threads, which are the point
        return os.fork()


class Child:
    """A function that runs in a forked process."""

    def __init__(self, function):
        self.pid = fork()
        if self.pid == 0:
            signal.alarm(PATIENCE)
            try:
                function()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)

    def status(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


class Case(unittest.TestCase):
    is_shared = False

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="kapasite ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.cache = kapasite.Cache(4 * MIB, self.folder / "cache" if self.is_shared else None)

    def assert_same(self, found, expected):
        """1 is not True here, nor 0.0 the same as -0.0."""
        self.assertIs(type(found), type(expected))
        if isinstance(expected, int):
            self.assertEqual(found, expected)
        else:
            self.assertEqual(repr(found), repr(expected))

    def run_script(self, source, *args, name="script.py", **variables):
        """Runs it in the test's folder, and returns what it printed."""
        (self.folder / name).write_text(textwrap.dedent(source), encoding="utf-8")
        return self.run_python(name, *args, **variables)

    def run_python(self, *args, **variables):
        run = subprocess.run(
            [sys.executable, "-B", *args],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        return run.stdout
