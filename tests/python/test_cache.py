"""kapasite.Cache, private and shared."""

import collections
import datetime
import decimal
import enum
import gc
import math
import pickle
import random
import threading
import weakref
from typing import Any

from support import MIB, Call, Case, until

import kapasite


class Text(str):
    pass


class Number(int):
    pass


class Colour(enum.IntEnum):
    RED = 1


def values():
    yield from [None, True, False, 0, 1, -1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 7**9999]
    yield from [0.0, -0.0, 1.0, 1e308, math.inf, math.nan, 1j, decimal.Decimal("1.10")]
    yield from [Text("a"), Number(3), Colour.RED, bytearray(b"a"), (), [1, (2.0, {"a": None})]]
    yield from [collections.OrderedDict(b=1, a=2), pickle.dumps(1), pickle.dumps("any" * 999)]
    for size in [*range(12), 231, 232, 233, 257, 2047, 2048, 2049, 100_000]:
        yield from (char * size for char in "a.\0é清😀\ud800")
        yield "\ud83d\ude00" * size
        yield from (b"\x80" * size + bytes([last]) for last in b"a.\0\xf7\xf8\xf9\xfa\xfb\xfc\xfd")
        yield [b"x" * size]


class Private(Case):
    def test_values_keep_their_types(self):
        for value in values():
            self.cache.set("key", value)
            self.assert_same(self.cache.get("key", "absent"), value)

    def test_text_is_whole_wherever_it_stops_being_ascii(self):
        for size in 63, 64, 65, 127, 200:
            for place in range(size + 1):
                value = ("x" * place + "é" + "x" * size)[:size]
                self.cache["key"] = value
                self.assertEqual(self.cache["key"], value)

    def test_each_get_counts_once_in_any_order_of_long_and_short_values(self):
        stored = {"short": "x", "text": "x" * 9000, "bytes": b"x" * 9000, "list": [1] * 9000}
        for key, value in stored.items():
            self.cache[key] = value
        keys = random.Random(1).choices([*stored, "absent"], k=200)
        self.assertEqual([self.cache.get(key) for key in keys], [stored.get(key) for key in keys])
        stats, misses = self.cache.stats(), keys.count("absent")
        self.assertEqual((stats["hits"], stats["misses"]), (200 - misses, misses))

    def test_a_value_is_a_copy(self):
        value = [1]
        self.cache["key"] = value
        value.append(2)
        self.cache["key"].append(3)
        self.assertEqual(self.cache["key"], [1])

    def test_keys_that_look_alike_are_apart(self):
        keys: list[Any] = ["", b"", "a", b"a", "a\0", "é", "é".encode(), b"\xe9", "\xff", b"\xff"]
        keys += ["\ud83d\ude00", "😀", "\udce9", b"\xffa", b"\xfe", "k" * 65536, b"k" * 65535]
        for number, key in enumerate(keys):
            self.cache[key] = number
        self.assertEqual([self.cache[key] for key in keys], list(range(len(keys))))
        self.assertEqual(self.cache[Text("a")], self.cache["a"])

    def test_a_prefix_removes_keys_of_its_own_type(self):
        memoized = self.cache.memoize()(abs)
        memoized(1)
        for key in "a:1", "a:2", "b", "":
            self.cache[key] = self.cache[key.encode()] = 1
        delete = self.cache.delete_prefix
        self.assertEqual([delete("a:"), delete(""), delete(b"a:1")], [2, 2, 1])
        self.assertEqual((delete(b""), memoized.invalidate_all()), (3, 1))

    def test_it_agrees_with_a_dict(self):
        chance, cache = random.Random(1), self.cache
        model: dict[str, int] = {}
        for _ in range(5000):
            key, number = str(chance.randrange(30)), chance.choice([1, -5, 2**62, -(2**63), 2**70])
            match chance.randrange(6):
                case 0:
                    cache.set(key, number, ttl=600)
                    model[key] = number
                case 1:
                    self.assertIs(cache.add(key, number), key not in model)
                    model.setdefault(key, number)
                case 2:
                    self.assertIs(cache.delete(key), model.pop(key, None) is not None)
                case 3:
                    model[key] = model.get(key, 0) + number
                    self.assertEqual(cache.incr(key, number), model[key])
                case 4:
                    self.assertIs(cache.touch(key, None), key in model)
            self.assertEqual((key in cache, cache.get(key)), (key in model, model.get(key)))

    def test_a_missing_item_is_a_key_error(self):
        self.assertRaisesRegex(KeyError, "absent", self.cache.__getitem__, "absent")
        self.assertRaisesRegex(KeyError, "absent", self.cache.__delitem__, "absent")
        self.assertEqual(self.cache.get(default=5, key="absent"), 5)

    def test_times(self):
        times: list[tuple[Any, float]] = [(100, 100), (99.5, 99.5), (decimal.Decimal(100), 100)]
        times += [(datetime.timedelta(days=2), 172_800), (None, math.inf), (math.inf, math.inf)]
        for ttl, seconds in [*times, (10**400, math.inf), (1e16, math.inf)]:
            self.cache.set("key", 1, ttl)
            self.assertTrue(seconds - 30 <= (self.cache.time_left("key") or 0) <= seconds, ttl)
        for ttl in 0, -1, -0.5, -(10**400), datetime.timedelta(0):
            self.cache["key"] = 1
            self.assertFalse(self.cache.add("key", 2, ttl))
            self.cache.set("key", 2, ttl)
            self.assertTrue(self.cache.add("key", 3, ttl))
            self.assertEqual(self.cache.incr("key", 4, ttl), 4)
            self.assertIsNone(self.cache.time_left("key"))

    def test_an_entry_expires(self):
        self.cache.set("brief", 1, ttl=1e-9)
        self.cache.set("touched", 1)
        self.cache.touch("touched", 0.01)
        until(lambda: self.cache.stats()["entries"] == 0)
        self.assertEqual((self.cache.get("brief"), self.cache.stats()["expired"]), (None, 2))

    def test_a_counter_keeps_its_deadline_at_any_size(self):
        self.assertEqual(self.cache.incr("count", ttl=100), 1)
        for delta, total in (2**63, 2**63 + 1), (-(2**63), 1), (0.5, 1.5):
            self.assert_same(self.cache.incr("count", delta, ttl=9999), total)
            self.assertLessEqual(self.cache.time_left("count") or 999, 100)
        self.assertRaises(KeyError, self.cache.incr, "absent", create=False)
        self.assertNotIn("absent", self.cache)

    def test_only_numbers_are_counted(self):
        for value in "1234567", b"12345678", None, [1]:
            self.cache["key"] = value
            self.assertRaises(TypeError, self.cache.incr, "key")
            self.assertEqual(self.cache["key"], value)

    def test_bad_input_names_its_cause_and_loses_nothing(self):
        cache: Any = self.cache
        cache["key"] = "old"
        for error, words, call in [
            (TypeError, "pickle", lambda: cache.set("key", threading.Lock())),
            (kapasite.TooLargeError, "5242880 bytes", lambda: cache.set("key", b"x" * 5 * MIB)),
            (kapasite.TooLargeError, "room", lambda: cache.add("new", b"x" * 5 * MIB)),
            (TypeError, "str or bytes, not int", lambda: cache.get(1)),
            (TypeError, "str or bytes, not NoneType", lambda: None in cache),
            (TypeError, "str or bytes, not bytearray", lambda: cache.delete_prefix(bytearray())),
            (ValueError, "limit is 65536", lambda: cache.get("k" * 65537)),
            (ValueError, "limit is 65536", lambda: cache.set("é" * 40000, 1)),
            (TypeError, "ttl must be seconds", lambda: cache.set("key", 1, "60")),
            (TypeError, "not datetime", lambda: cache.touch("key", datetime.datetime.max)),
            (TypeError, "complex", lambda: cache.set("key", 1, 1j)),
            (ValueError, "NaN", lambda: cache.set("key", 1, math.nan)),
            (TypeError, "delta must be a number", lambda: cache.incr("key", "1")),
            (TypeError, "'timeout'", lambda: cache.set("key", 1, timeout=1)),
            (TypeError, "'key'", lambda: cache.set("key", 1, key="key")),
            (TypeError, "'value'", lambda: cache.set("key")),
            (TypeError, "at most 2", lambda: cache.get("key", 1, 2)),
            (TypeError, "not iterable", lambda: list(cache)),
        ]:
            self.assertRaisesRegex(error, words, call)
            self.assertEqual(cache["key"], "old")

    def test_it_keeps_to_its_limit(self):
        for number in range(3000):
            self.cache.set(str(number), b"x" * 5000)
        stats = self.cache.stats()
        self.assertTrue(3 * MIB < stats["entries"] * 5000 < stats["bytes"] <= 4 * MIB, stats)
        self.assertEqual((stats["sets"], stats["evicted"] + stats["entries"]), (3000, 3000))

    def test_each_get_counts_once(self):
        self.cache["small"], self.cache["large"] = "x", "x" * 100_000
        self.assertIn("small", self.cache)
        for key in "small", "large", "absent":
            self.cache.get(key)
        self.assertEqual((self.cache.stats()["hits"], self.cache.stats()["misses"]), (2, 1))
        self.cache.clear()
        self.assertEqual(self.cache.stats()["entries"], 0)

    def test_pickling_and_finalizers_may_call_the_cache(self):
        cache = self.cache

        class Meddler:
            def __reduce__(self):
                cache.clear()
                cache["key"] = b"x" * 9999
                return self.__class__.__name__.__mul__, (1,)

            def __del__(self):
                cache.incr("finalized")

            def __int__(self):
                return 0

            def __radd__(self, number):
                if cache.add("once", 1):
                    cache["count"] = 40
                return number + 2

        cache["key"] = Meddler()
        gc.collect()
        self.assertEqual((cache["key"], cache["finalized"]), ("Meddler", 1))
        delta: Any = Meddler()
        self.assertEqual(cache.incr("count", delta), 42)

    def test_threads_see_whole_values_and_lose_no_count(self):
        def work(seed):
            chance = random.Random(seed)
            for _ in range(1500):
                size = chance.choice([9, 100, 3000, 3001, 50_000])
                self.cache["key"] = chr(size % 97) * size
                value = self.cache["key"]
                self.assertEqual(value, chr(len(value) % 97) * len(value))
                self.cache.incr("small")
                self.cache.incr("large", 2**64)

        for call in [Call(work, seed) for seed in range(4)]:
            call.result()
        self.assertEqual((self.cache["small"], self.cache["large"]), (6000, 6000 * 2**64))


class Shared(Private):
    is_shared = True


class Creating(Case):
    def test_limits(self):
        cache = kapasite.Cache(max_entries=10)
        for number in range(99):
            cache[str(number)] = number
        self.assertEqual(cache.stats()["entries"], 10)
        self.assertIsNone(weakref.ref(kapasite.Cache())())

    def test_bad_limits_are_named(self):
        path = self.folder / "cache"
        cases: list[tuple[type[Exception], str, dict[str, Any]]] = [
            (ValueError, "max_bytes must be positive", {"max_bytes": 0}),
            (ValueError, "max_entries must be positive", {"max_entries": -1}),
            (ValueError, "max_bytes", {"max_bytes": 1000}),
            (TypeError, "max_bytes must be an int", {"max_bytes": "1GB"}),
            (ValueError, "max_bytes", {"max_entries": 5, "path": path}),
            (ValueError, "max_bytes", {"max_bytes": 2**80, "path": path}),
            (OSError, "No space", {"max_bytes": 2**45, "path": path}),
            (TypeError, "PathLike", {"max_bytes": MIB, "path": 5}),
            (ValueError, "null", {"max_bytes": MIB, "path": "a\0"}),
        ]
        for error, words, arguments in cases:
            self.assertRaisesRegex(error, words, kapasite.Cache, **arguments)
        self.assertFalse(path.exists())
