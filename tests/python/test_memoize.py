"""Which calls share a result."""

import asyncio
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import itertools
import math
import pathlib
import pickle
import random
import sys
import threading
import unittest
import uuid
import zoneinfo
from typing import Any
from unittest import mock

from support import MIB, Case, until

import kapasite

CACHE = kapasite.Cache()
SENTINEL = object()
Pair = collections.namedtuple("Pair", "x y")


class Text(str):
    pass


class Number(int):
    unit: str


class Colour(enum.Enum):
    RED = 1


class Status(enum.Enum):
    OK = 200

    @classmethod
    def _missing_(cls, value):
        member = object.__new__(cls)
        member._name_, member._value_ = "UNKNOWN", value
        return member


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass
class Point:
    x: object
    y: object


@dataclasses.dataclass(slots=True)
class Slotted:
    x: object
    y: object


@dataclasses.dataclass(eq=False)
class Account:
    balance: int


@CACHE.memoize
def fibonacci(number: int) -> int:
    """Its own words."""
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


@CACHE.memoize(ttl=60)
async def square(number: int) -> int:
    return number * number


def identity(value):
    return value


def scaled(factor):
    @functools.wraps(identity)
    def wrapper(value):
        return factor * value

    return wrapper


class Shop:
    def __init__(self, name):
        self.name = name

    @CACHE.memoize(key=lambda self, item: (self.name, item))
    def label(self, item):
        return f"{self.name}: {item}"

    @CACHE.memoize()
    def unkeyed(self):
        return self.name

    @classmethod
    @CACHE.memoize()
    def kind(cls):
        return cls.__name__


class Kiosk(Shop):
    pass


def with_unit(unit):
    number = Number(1)
    number.unit = unit
    return number


def different_arguments():
    """Many are equal, or print alike, but a function could tell any two apart."""
    noon, hour = datetime.datetime(2024, 1, 1, 12), datetime.timedelta(hours=1)
    moved = collections.OrderedDict(a=1, b=2)
    moved.move_to_end("a")
    return [
        *(1, 1.0, True, 1 + 0j, "1", b"1", bytearray(b"1"), Number(1), Text("1"), Colour.RED),
        *(decimal.Decimal(1), decimal.Decimal("1.0"), fractions.Fraction(1), with_unit("m")),
        *(0, 0.0, -0.0, False, None, "None", "", b"", ..., -1, 128, math.nan, with_unit("s")),
        *(2**63, -(2**63), 2**64, 7**9999, 7**9999 + 1, "\ud83d\ude00", "😀", ("int", hex(2**64))),
        *((), [], {}, set(), frozenset(), ((),), (1,), [1], {1}, {1.0}, {True}, frozenset({1})),
        *((1, 2), ((1,), 2), (1, (2,)), Pair(1, 2), Point(1, 2), Point(1.0, 2), Slotted(1, 2)),
        *(("ab", "c"), ("a", "bc"), {1: 2}, [(1, 2)], {"a": 1, "b": 2}, {"b": 2, "a": 1}),
        *(collections.OrderedDict(a=1, b=2), moved, Slotted(1, 3), range(2), range(0, 2, 3)),
        *(collections.defaultdict(int), collections.defaultdict(list), int, Shop, identity, len),
        *(Access.READ, Access.READ | Access.WRITE, Access(8), Access(9), uuid.UUID(int=1)),
        *(noon, noon.replace(fold=1), noon.date(), noon.time(), hour, pathlib.Path("1")),
        *(slice(2), slice(2, None)),
        *(Status(200), Status(404), Status(500), noon.replace(tzinfo=datetime.timezone.utc)),
        (noon + hour).replace(tzinfo=datetime.timezone(hour)),
        (noon + hour).replace(tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        (noon + hour).replace(tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),
        *("x" * 999, "x" * MIB + "a", "x" * MIB + "b", list(range(9999)), list(range(10000))),
    ]


class Calls(Case):
    def numbered(self, function=lambda *args, **kwargs: None, **options):
        """Memoizes a function with the same parameters, whose results are 0, 1, 2..."""
        numbers = itertools.count()

        def count(*args, **kwargs):
            function(*args, **kwargs)
            return next(numbers)

        count.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        return self.cache.memoize(name=str(uuid.uuid4()), **options)(count)

    def test_arguments_share_a_result_only_with_their_copies(self):
        function = self.numbered()
        for _ in range(2):
            results = [function(argument) for argument in different_arguments()]
            self.assertEqual(results, list(range(len(results))))

    def test_calls_share_a_result_when_python_binds_them_alike(self):
        def loose(a, b=1, /, c=1, *args, d, e=1, **kwargs):
            return repr(locals())

        def strict(a, b=1, *, c=1):
            return repr(locals())

        chance = random.Random(1)
        functions: list[Any] = [loose, strict]
        for function in functions:
            memoized: Any = self.numbered(function)
            results: dict[str, int] = {}
            for _ in range(3000):
                args = chance.choices([1, 2], k=chance.randrange(5))
                names = chance.sample("abcde", chance.randrange(4))
                kwargs = {name: chance.choice([1, 2]) for name in names}
                try:
                    expected = results.setdefault(function(*args, **kwargs), len(results))
                except TypeError:
                    self.assertRaises(TypeError, memoized, *args, **kwargs)
                else:
                    self.assertEqual(memoized(*args, **kwargs), expected)
            self.assertGreater(len(results), 7)

    @unittest.skipIf(sys.version_info < (3, 14), "annotations are lazy from Python 3.14")
    def test_an_annotation_may_name_what_is_not_yet_defined(self):
        scope: dict[str, Any] = {}
        exec("def early(value: Undefined): return value", scope)
        self.assertEqual(self.cache.memoize(name="early")(scope["early"])(1), 1)

    def test_a_default_needs_no_form(self):
        function = self.numbered(lambda a, b=SENTINEL: None)
        self.assertEqual([function(1), function(1, None), function(a=1)], [0, 1, 0])

    def test_an_argument_that_changes_is_another_call(self):
        function, point = self.numbered(), Point([], 1)
        first = function(point)
        point.y = 2
        self.assertNotEqual(function(point), first)

    def test_arguments_with_no_stable_form_are_refused(self):
        @dataclasses.dataclass
        class Local:
            pass

        function = self.numbered()
        for argument in [
            *(object(), [object()], {1: Shop("a")}, Point(1, SENTINEL), Account(1), Local()),
            *(lambda: 1, scaled(2), Shop("a").label, "a".upper, iter([]), threading.Lock()),
        ]:
            self.assertRaisesRegex(TypeError, "give memoize a key=", function, argument)
        circle = Point([], 1)
        circle.x = [circle]
        self.assertRaises(RecursionError, function, circle)
        self.assertEqual(function(), 0)

    def test_a_wrapper_that_adds_an_argument_is_not_mistaken_for_what_it_wraps(self):
        def query(connection, first=0, second=5):
            return first, second

        @self.cache.memoize(name="query")
        @functools.wraps(query)
        def connected(*args):
            return query("connection", *args)

        self.assertEqual([connected(1), connected(1, 0)], [(1, 5), (1, 0)])

    def test_methods(self):
        self.assertEqual([Shop(name).label("tea") for name in "ab"], ["a: tea", "b: tea"])
        self.assertTrue(Shop.label.invalidate(Shop("a"), "tea"))
        self.assertEqual((Shop.kind(), Kiosk.kind()), ("Shop", "Kiosk"))
        self.assertRaisesRegex(TypeError, "type Shop.*key=", Shop("a").unkeyed)

    def test_functions_of_one_name_are_apart(self):
        memoize: Any = self.cache.memoize
        functions = [memoize()(identity), memoize()(scaled(2)), memoize()(scaled(3))]
        functions += [memoize(key=identity)(lambda value, n=n: n * value) for n in (4, 5)]
        self.assertEqual([function(1) for function in functions], [1, 2, 3, 4, 5])
        self.assertTrue(memoize()(identity).invalidate(1))

    def test_a_function_that_is_made_for_each_request_finds_its_results(self):
        def view(shop):
            @self.cache.memoize(key=lambda: shop.name)
            def unique():
                return shop.name, uuid.uuid4()

            return unique()

        results = [view(Shop(name)) for name in "aba"]
        self.assertEqual([results[1][0], results[2]], ["b", results[0]])

    def test_functions_that_capture_what_their_key_cannot_see_are_apart(self):
        def make(shop):
            return self.cache.memoize(key=tuple)(lambda: shop.name)

        self.assertEqual([make(Shop(name))() for name in "ab"], ["a", "b"])

    def test_an_invalidation_that_lacks_self_is_an_error(self):
        function = self.numbered(lambda self, item: None)
        self.assertRaisesRegex(TypeError, r"\(self, item\)", function.invalidate, "tea")

    def test_a_result_whose_class_has_gone_is_loaded_again(self):
        results = iter([Point(1, 2), "again"])
        function = self.cache.memoize(name="moved")(lambda: next(results))
        function()
        with mock.patch.dict(globals()), self.assertLogs("kapasite"):
            del globals()["Point"]
            self.assertEqual([function(), function()], ["again", "again"])

    def test_what_cannot_be_memoized_is_named(self):
        def nested():
            yield

        memoize: Any = self.cache.memoize
        for words, function, options in [
            ("name=", lambda: 1, {}),
            ("name=", functools.partial(identity, 1), {}),
            ("name=", "a".upper, {}),
            ("name=", Shop("a").label, {"key": identity}),
            ("generator", nested, {"name": "a"}),
            ("@staticmethod above", staticmethod(identity), {}),
            ("needs a function", 5, {}),
            ("name must be a str", identity, {"name": 5}),
            ("key must be a function", identity, {"key": "a"}),
            ("stale must be seconds", identity, {"stale": "5"}),
            ("ttl must be positive", identity, {"ttl": 0}),
            ("takeover must be positive", identity, {"takeover": -1}),
        ]:
            with self.assertRaisesRegex((TypeError, ValueError), words):
                memoize(**options)(function)

    def test_invalidation(self):
        function, other = self.numbered(lambda a, b=2: None), self.numbered()
        self.assertEqual([function(1), function(2), other()], [0, 1, 0])
        self.assertEqual([function.invalidate(b=2, a=1), function.invalidate(1)], [True, False])
        self.assertEqual([function(1), function(2), function.invalidate_all()], [2, 1, 2])
        self.assertEqual([function(2), other()], [3, 0])

    def test_a_result_expires(self):
        function = self.numbered(ttl=datetime.timedelta(milliseconds=5))
        until(lambda: function() == 2)

    def test_results_that_cannot_be_kept(self):
        make = self.cache.memoize(name="make")(lambda size: "x" * size or threading.Lock())
        self.assertEqual(len(make(5 * MIB)), 5 * MIB)  # type: ignore[arg-type]
        for _ in range(2):
            self.assertRaisesRegex(TypeError, "pickle", make, 0)
        self.assertEqual(self.cache.stats()["entries"], 0)

    def test_none_is_a_result(self):
        calls: list[int] = []
        function = self.cache.memoize(name="none")(calls.append)
        self.assertEqual([function(1), function(1), calls], [None, None, [1]])

    def test_recursion(self):
        number, following = 0, 1
        for _ in range(400):
            number, following = following, number + following
        self.assertEqual(fibonacci(400), number)

    def test_it_passes_for_the_function(self):
        self.assertEqual(fibonacci.__doc__, "Its own words.")
        self.assertEqual(str(inspect.signature(fibonacci)), "(number: int) -> int")
        self.assertIs(pickle.loads(pickle.dumps(fibonacci)), fibonacci)
        self.assertTrue(inspect.iscoroutinefunction(square))
        self.assertEqual([asyncio.run(square(3)), asyncio.run(square(3))], [9, 9])
        self.assertEqual(self.cache.memoize()(math.factorial)(5), 120)


SCRIPT = """
    import dataclasses, multiprocessing, sys, kapasite

    cache = kapasite.Cache(path="cache")

    @dataclasses.dataclass(frozen=True)
    class Tags:
        names: frozenset

    @cache.memoize()
    def first_caller(argument):
        return sys.argv[1]

    def call():
        words = set("abcdefgh")
        print(first_caller([words, {"k": Tags(frozenset(words))}, {frozenset(words), 1, None}]))

    if __name__ == "__main__":
        call()
        if sys.argv[2:]:
            sys.stdout.flush()
            sys.argv[1] = "child"
            child = multiprocessing.get_context("spawn").Process(target=call)
            child.start()
            child.join()
"""


class Programs(Case):
    is_shared = True

    def test_keys_do_not_depend_on_the_hash_seed(self):
        results = [self.run_script(SCRIPT, seed, PYTHONHASHSEED=seed) for seed in "123"]
        self.assertEqual(results, ["1\n"] * 3)

    def test_names_do_not_depend_on_the_order_in_which_functions_are_made(self):
        script = """
            import functools, sys, kapasite
            cache = kapasite.Cache(path="cache")

            def price(item):
                return item

            def scaled(factor):
                return cache.memoize(functools.wraps(price)(lambda item: factor * price(item)))

            def cached(function):
                return cache.memoize(key=lambda *args: args)(lambda *args: function(*args))

            makers = {
                "a": lambda: scaled(2),
                "b": lambda: scaled(3),
                "c": lambda: cached(lambda item: sum(4 * one for one in [item])),
                "d": lambda: cached(lambda item: sum(5 * one for one in [item])),
                "e": lambda: cache.memoize(price),
            }
            results = {letter: makers[letter]()(1) for letter in sys.argv[1]}
            print([results[letter] for letter in "abcde"], cache.stats()["loads"])
        """
        for order in "abcde", "edcba":
            self.assertEqual(self.run_script(script, order), "[2, 3, 4, 5, 1] 5\n")

    def test_each_program_has_its_own_main(self):
        self.assertEqual(self.run_script(SCRIPT, "one", "spawn", name="one.py"), "one\none\n")
        self.assertEqual(self.run_script(SCRIPT, "two", name="two.py"), "two\n")
        for word in "three", "four":
            self.assertEqual(self.run_python("-c", inspect.cleandoc(SCRIPT), word), word + "\n")

    def test_a_module_is_the_same_when_it_is_run_and_imported(self):
        (self.folder / "shop.py").write_text(inspect.cleandoc(SCRIPT))
        self.assertEqual(self.run_python("-m", "shop", "run"), "run\n")
        self.assertEqual(self.run_python("-c", "import shop; shop.call()", "imported"), "run\n")
