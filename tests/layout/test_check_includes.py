"""The check of includes passes a sound tree, and names each fault planted in it."""

import tempfile
import unittest
from pathlib import Path

from check_includes import faults

SOUND = {
    "include/kapasite/ttl.h": "",
    "lib/core/os.h": "#include <stdint.h>",
    "lib/ttl/index/group.h": '#include "core/os.h"',
    "lib/ttl/store.h": '#include "ttl/index/group.h"\n#include <kapasite/ttl.h>',
    "lib/ttl/store.c": '#include "ttl/store.h"',
    "lib/ttl/removal.h": '#include "ttl/store.h"',
    "lib/ttl/deadline.h": '#include "ttl/removal.h"',
    "lib/cache/shard.h": '#include "ttl/store.h"\n#include "core/os.h"',
    "lib/sim/timers.h": "",
    "tools/kapasite/report/text.h": "#include <kapasite/ttl.h>",
    "tools/kapasite/cli/help.h": '#include "report/text.h"',
}


def faults_with(planted: dict[str, str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {**SOUND, **planted}.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        return list(faults(Path(folder)))


class Planted(unittest.TestCase):
    def assert_found(self, planted: dict[str, str], *words: str) -> None:
        found = faults_with(planted)
        self.assertEqual(len(found), 1, found)
        for word in words:
            self.assertIn(word, found[0])

    def test_a_sound_tree(self) -> None:
        self.assertEqual(faults_with({}), [])

    def test_a_circle_of_three_modules_through_a_source_file(self) -> None:
        self.assert_found(
            {"lib/ttl/store.c": '#include "deadline.h"'},
            "circle of modules",
            "lib/ttl/store.c includes lib/ttl/deadline.h",
            "lib/ttl/deadline.h includes lib/ttl/removal.h",
            "lib/ttl/removal.h includes lib/ttl/store.h",
        )

    def test_a_circle_through_a_source_file_of_another_name(self) -> None:
        planted = {
            "lib/ttl/store.h": "void kb_grow(void);",
            "lib/ttl/growth.c": '#include "store.h"\n#include "removal.h"\nvoid kb_grow(void) {}',
        }
        self.assert_found(planted, "circle of modules", "growth.c includes lib/ttl/removal.h")

    def test_a_circle_of_folders_with_none_of_modules(self) -> None:
        self.assert_found({"lib/ttl/index/grow.c": '#include "ttl/store.h"'}, "circle of folders")
        self.assert_found({"tools/kapasite/report/output.c": '# include "../cli/help.h"'}, "folders")

    def test_an_include_against_the_arrows_with_no_circle(self) -> None:
        self.assert_found({"lib/sim/timers.h": '#include "cache/shard.h"'}, "against", "timers.h")

    def test_a_tool_that_reaches_into_the_library(self) -> None:
        self.assert_found({"tools/kapasite/main.c": '#include "../../lib/core/os.h"'}, "against")

    def test_a_folder_with_no_place(self) -> None:
        self.assert_found({"lib/misc/things.c": ""}, "lib/misc has no place")

    def test_a_crowded_folder(self) -> None:
        self.assert_found({f"lib/sim/part{n}.c": "" for n in range(20)}, "lib/sim has 21 modules")


if __name__ == "__main__":
    unittest.main()
