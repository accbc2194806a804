"""The Django back end. tests/long/python holds it to Django's own tests too."""

import asyncio
import math
import threading
import unittest
import warnings

from support import MIB, PATIENCE, Call, Case, Child, until_waiting

try:
    from django.core.cache import CacheKeyWarning
    from django.core.exceptions import ImproperlyConfigured
    from django.utils.asyncio import async_unsafe
    from django.utils.safestring import SafeString

    from kapasite.django import KapasiteCache
except ModuleNotFoundError as missing:
    raise unittest.SkipTest("needs Django") from missing


class BackEnd(Case):
    def open(self, **params):
        return KapasiteCache(self.folder / "django", {"OPTIONS": {"MAX_BYTES": MIB}} | params)

    def setUp(self):
        super().setUp()
        self.django = self.open()

    def test_versions_and_prefixes_share_one_file(self):
        second, prefixed = self.open(VERSION=2), self.open(KEY_PREFIX="shop")
        self.assertIs(second.cache, self.django.cache)
        self.django.set(7, SafeString("<b>"))
        self.assertEqual([second.get(7), prefixed.get(7)], [None, None])
        self.assertEqual(self.django.incr_version(7), 2)
        self.assert_same(second.get(7), SafeString("<b>"))

    def test_timeouts(self):
        for args, seconds in ((), 300), ((100.5,), 100.5), ((None,), math.inf):
            self.django.set("set", 1, *args)
            self.django.add("touched", 1, 9999)
            self.assertTrue(self.django.touch("touched", *args))
            self.django.get_or_set(f"loaded{seconds}", int, *args)
            for key in "set", "touched", f"loaded{seconds}":
                self.assertTrue(seconds - 30 <= self.django.cache.time_left(f":1:{key}") <= seconds)
        self.django.set("set", 2, 0)
        self.assertTrue(self.django.add("added", 1, 0))
        self.assertTrue(self.django.touch("touched", 0))
        self.assertEqual(self.django.get_or_set("loaded", lambda: 5, 0), 5)
        self.assertEqual(self.django.get_many(["set", "added", "touched", "loaded"]), {})

    def test_incr_is_atomic_over_processes_and_needs_an_entry(self):
        self.assertRaisesRegex(ValueError, "Key 'count' not found", self.django.incr, "count")
        self.django.set("count", 2**63 - 4000)
        children = [Child(lambda: [self.open().incr("count") for _ in range(2000)]) for _ in "1234"]
        self.assertEqual([child.status() for child in children], [0] * 4)
        self.assertEqual(self.django.decr("count", 4000), 2**63)

    def test_get_or_set_makes_one_call(self):
        gate, calls = threading.Event(), []

        def load():
            calls.append(gate.wait(PATIENCE))

        threads = [Call(self.django.get_or_set, "key", load) for _ in range(3)]
        until_waiting(self.django.cache, 2)
        threads.append(Call(asyncio.run, self.django.aget_or_set("key", load)))
        until_waiting(self.django.cache, 3)
        gate.set()
        self.assertEqual(([thread.result() for thread in threads], calls), ([None] * 4, [True]))
        self.assertIn("key", self.django)

    def test_a_set_during_get_or_set_wins(self):
        result = self.django.get_or_set("key", lambda: self.django.set("key", "new") or "old")
        self.assertEqual([result, self.django.get("key")], ["new", "new"])

    def test_async_methods(self):
        async def main():
            await self.django.aset("a", 1, timeout=None)
            await self.django.aset_many({"b": 1})
            self.assertFalse(await self.django.aadd("a", 2))
            await asyncio.gather(*(self.django.aincr("a") for _ in range(9)))
            self.assertEqual(await self.django.aget("a"), 10)
            self.assertEqual(self.django.cache.time_left(":1:a"), math.inf)
            self.assertTrue(await self.django.atouch("a", 5) and await self.django.adelete("b"))
            self.assertFalse(await self.django.ahas_key("b"))
            self.assertEqual(await self.django.aget_or_set("b", 3), 3)
            self.assertEqual(await self.django.aget_or_set("c", lambda: 4), 4)

        asyncio.run(main())

    def test_async_methods_pickle_on_a_thread_what_needs_the_database(self):
        class Query:
            __reduce__ = async_unsafe(lambda self: (str, ("rows",)))

        async def main():
            await self.django.aset("set", Query())
            await self.django.aget_or_set("given", Query())
            await self.django.aget_or_set("called", Query)

        asyncio.run(main())
        self.assertEqual([self.django.get(key) for key in ("set", "given", "called")], ["rows"] * 3)

    def test_a_value_too_large_warns_and_leaves_no_older_one(self):
        large = b"x" * 2 * MIB
        self.django.set("key", "old")
        with self.assertWarnsRegex(RuntimeWarning, "MAX_BYTES"):
            self.assertEqual(self.django.set_many({"key": large, "small": 1}), ["key"])
            self.assertFalse(self.django.add("key", large))
        self.assertEqual(self.django.get_or_set("key", lambda: large), large)
        self.assertEqual(self.django.get_many(["key", "small"]), {"small": 1})

    def test_it_warns_of_the_keys_that_django_does(self):
        for key in [*map(chr, range(300)), "k" * 247, "k" * 248]:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", CacheKeyWarning)
                self.django.get(key)
            self.assertEqual(len(caught), key <= " " or key == "\x7f" or len(key) > 247)

    def test_settings(self):
        private = KapasiteCache("", {"OPTIONS": {"MAX_ENTRIES": "5"}})
        private.set_many(dict.fromkeys(range(9)))
        self.assertEqual((private.cache.path, private.cache.stats()["entries"]), (None, 5))
        for words, location, options in [
            ("absolute path", "unique-snowflake", {}),
            ("no option 'max_bytes'", "", {"max_bytes": MIB}),
            ("MAX_BYTES must be a whole number", "", {"MAX_BYTES": "1GB"}),
            ("max_bytes=1048576, max_entries=None", str(self.folder / "django"), {}),
        ]:
            with self.assertRaisesRegex(ImproperlyConfigured, words):
                KapasiteCache(location, {"OPTIONS": options})
