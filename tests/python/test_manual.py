"""Runs each `python` block of the manual's page. A `text` block directly after it is its output."""

import re
import textwrap
from importlib.util import find_spec
from pathlib import Path

from support import Case

PAGE = Path(__file__).resolve().parents[2] / "docs/python.md"
EXAMPLE = re.compile(
    r"^```python\n(.*?)^```$(?:\s*^```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL
)

USE_THE_SETTINGS = """
    from django.conf import settings
    settings.configure(CACHES=CACHES)
    from django.core.cache import cache
    assert cache.get_or_set("key", list) == [] and cache.cache.stats()["loads"] == 1
"""


class Manual(Case):
    def test_the_examples_print_what_the_page_shows(self):
        examples = EXAMPLE.findall(PAGE.read_text(encoding="utf-8"))
        self.assertGreaterEqual(len(examples), 4)
        for source, output in examples:
            if source.startswith("CACHES") and find_spec("django"):
                source += textwrap.dedent(USE_THE_SETTINGS)
            with self.subTest(source):
                self.assertEqual(
                    self.run_script(source.replace("/dev/shm", str(self.folder))), output
                )
