"""Django's tests for every cache back end, on ours. It is run inside Django's tests/cache."""

import importlib
import tempfile
import unittest
from typing import Any

from django.core.cache import caches
from django.test import TestCase, override_settings

theirs: Any = importlib.import_module("cache.tests")
FOLDER = tempfile.mkdtemp()  # inside one that Django removes


def settings(location):
    """An alias with other limits is another cache, and so needs another file."""
    aliases = theirs.caches_setting_for_tests(BACKEND="kapasite.django.KapasiteCache")
    for params in aliases.values():
        params["LOCATION"] = location and location + ("-limited" if "OPTIONS" in params else "")
    return aliases


@override_settings(CACHES=settings(f"{FOLDER}/cache"))
class Shared(theirs.BaseCacheTests, TestCase):  # type: ignore[misc]
    def tearDown(self):
        for cache in caches.all():
            cache.clear()

    @unittest.skip(
        "It expects a third of the entries to go at MAX_ENTRIES; we evict one at a time."
    )
    def test_cull(self):
        pass

    @unittest.skip("It expects CULL_FREQUENCY=0 to empty the cache at MAX_ENTRIES.")
    def test_zero_cull(self):
        pass

    def test_max_entries_holds_in_place_of_those_two(self):
        self._perform_cull_test("cull", 50, 30)


@override_settings(CACHES=settings(""))
class Private(Shared):
    pass
