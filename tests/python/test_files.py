"""Shared files and snapshots."""

import os
import pickle
import unittest
from pathlib import Path

from support import MIB, Case, until

import kapasite

NOBODY = 65534
needs_root = unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")

STORED = {
    "text": "ada é\ud800",
    "7 chars": "1234567",
    b"bytes": b"\x01\x02",
    b"like text": b"abc\0",
    "int": -5,
    "long int": 2**70,
    "float": 1.5,
    "none": None,
    "true": True,
    "false": False,
    "pickled": {"a": [1]},
}


def stored_function(cache):
    """Tells which of its calls was the first."""
    calls = iter(range(1, 9))
    return cache.memoize(name="stored")(lambda *args, **kwargs: next(calls))


def stored_call(function):
    return function(1, -1, 2**70, 1.5, "é", b"b", None, True, (1,), [1], {"a": {1}}, last=1)


class SharedFiles(Case):
    is_shared = True

    def test_another_handle_joins(self):
        self.cache["key"] = 1
        path = self.folder / "cache"
        self.assertEqual(self.cache.path, str(path.resolve()))
        for other in (
            kapasite.Cache(path=path),
            kapasite.Cache(4 * MIB, bytes(path)),
            pickle.loads(pickle.dumps(self.cache)),
        ):
            self.assertEqual(other["key"], 1)
        self.assertRaisesRegex(TypeError, "no path", pickle.dumps, kapasite.Cache())

    def test_entries_outlast_every_process(self):
        script = """
            import kapasite
            print(kapasite.Cache(1 << 20, "other").incr("runs"))
        """
        self.assertEqual([self.run_script(script) for _ in range(2)], ["1\n", "2\n"])

    def test_what_is_wrong_with_a_path_is_named(self):
        notes = self.folder / "notes"
        notes.write_text("Buy milk")
        for error, words, max_bytes, name in [
            (ValueError, "max_bytes=4194304.*remove that file", MIB, "cache"),
            (FileNotFoundError, "give max_bytes.*absent", None, "absent"),
            (FileNotFoundError, "absent/cache", MIB, "absent/cache"),
            (ValueError, "notes' is not a cache", MIB, "notes"),
            (IsADirectoryError, "directory", MIB, "."),
        ]:
            self.assertRaisesRegex(error, words, kapasite.Cache, max_bytes, self.folder / name)
        self.assertEqual(notes.read_text(), "Buy milk")

    def test_a_file_that_others_can_write_is_refused(self):
        for mode in 0o620, 0o602:
            (self.folder / "cache").chmod(mode)
            self.assertRaisesRegex(PermissionError, "0600", kapasite.Cache, path=self.cache.path)

    @needs_root
    def test_another_users_file_is_refused(self):
        os.chown(self.folder / "cache", NOBODY, NOBODY)
        self.assertRaisesRegex(PermissionError, "own", kapasite.Cache, path=self.cache.path)


class Snapshots(Case):
    def setUp(self):
        super().setUp()
        self.snapshot = self.folder / "snapshot"
        self.cache.set("key", [1], ttl=100)
        self.cache.save(self.snapshot)

    def test_a_restore_keeps_times_and_newer_entries(self):
        self.cache.set("brief", 1, ttl=0.05)
        self.cache.set("changed", "old")
        self.cache.save(self.snapshot)
        until(lambda: "brief" not in self.cache and (self.cache.time_left("key") or 0) < 99.9)
        shared = kapasite.Cache(MIB, self.folder / "cache")
        shared["changed"] = "new"
        self.assertEqual(shared.restore(str(self.snapshot)), 1)
        self.assertEqual((shared["key"], shared["changed"], "brief" in shared), ([1], "new", False))
        self.assertTrue(70 < (shared.time_left("key") or 0) < 100)

    def test_what_the_first_release_saved_still_opens(self):
        self.snapshot.write_bytes(Path(__file__).with_name("first_release.snapshot").read_bytes())
        cache = kapasite.Cache()
        self.assertEqual(cache.restore(self.snapshot), len(STORED) + 1)
        for key, value in STORED.items():
            self.assert_same(cache[key], value)  # type: ignore[index]
        function = stored_function(cache)
        self.assertEqual((function(), stored_call(function)), (1, 1))

    def test_bad_files_are_named(self):
        (self.folder / "cut").write_bytes(self.snapshot.read_bytes()[:-9])
        (self.folder / "cut").chmod(0o644)
        os.mkfifo(self.folder / "pipe")
        for error, words, name in [
            (FileNotFoundError, "absent", "absent"),
            (ValueError, "cut' is not a snapshot, or is damaged", "cut"),
            (OSError, "is a file", "pipe"),
            (IsADirectoryError, "is a file", "."),
        ]:
            self.assertRaisesRegex(error, words, self.cache.restore, self.folder / name)
        self.assertRaises(FileNotFoundError, self.cache.save, self.folder / "absent/snapshot")

    def test_a_snapshot_does_not_replace_the_cache(self):
        shared = kapasite.Cache(MIB, self.folder / "cache")
        shared["key"] = 1
        (self.folder / "link").symlink_to("cache")
        for name in "cache", "link":
            self.assertRaisesRegex(ValueError, "the cache itself", shared.save, self.folder / name)
        self.assertEqual(kapasite.Cache(path=shared.path)["key"], 1)

    def assert_refused(self, words):
        self.cache.clear()
        self.assertRaisesRegex(PermissionError, words, self.cache.restore, self.snapshot)
        self.assertNotIn("key", self.cache)

    def test_one_that_others_can_write_is_refused(self):
        for mode in 0o620, 0o602:
            self.snapshot.chmod(mode)
            self.assert_refused("other users can write")

    @needs_root
    def test_another_users_is_refused(self):
        os.chown(self.snapshot, NOBODY, NOBODY)
        self.assert_refused("another user owns")
