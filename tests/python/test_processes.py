"""Forks, kills, subinterpreters and the end of the interpreter."""

import asyncio
import importlib.util
import os
import signal
import threading
import time
import unittest

from support import PATIENCE, Call, Case, Child, fork, until, until_waiting

import kapasite


class Forks(Case):
    def test_a_child_works_whatever_other_threads_were_doing(self):
        stop = threading.Event()
        double = self.cache.memoize(name="double", ttl=0.001)(lambda number: [2 * number])

        def work():
            while not stop.is_set():
                self.cache["large"] = b"x" * 100_000
                self.assertEqual(double(self.cache.incr("count") % 3)[0] % 2, 0)
                self.cache.save(self.folder / "snapshot")
                self.cache.delete_prefix("l")

        def in_child():
            self.assertEqual([double(number) for number in range(3)], [[0], [2], [4]])
            self.cache["child"] = os.getpid()
            self.cache.save(self.folder / "child")

        calls = [Call(work) for _ in range(3)]
        try:
            self.assertEqual([Child(in_child).status() for _ in range(10)], [0] * 10)
        finally:
            stop.set()
        for call in calls:
            call.result()
        self.assertEqual("child" in self.cache, self.is_shared)

    def test_a_memoized_function_may_fork(self):
        parent = os.getpid()
        function = self.cache.memoize(name="forks")(fork)
        result = function()
        if os.getpid() != parent:
            os._exit(result)
        self.assertEqual((os.waitpid(result, 0)[1], function()), (0, result))


class SharedForks(Forks):
    is_shared = True

    def setUp(self):
        super().setUp()
        cache = self.cache

        def load():
            number = cache.incr("calls")
            cache["loader"] = os.getpid()
            until(lambda: "go" in cache)
            return number

        async def load_async():
            return await asyncio.to_thread(load)

        self.load = cache.memoize(name="load")(load)
        self.load_async = cache.memoize(name="load")(load_async)

    def stampede(self, expected):
        """Four processes, of which two wait with threads and two with tasks."""

        async def tasks():
            return await asyncio.gather(*(self.load_async() for _ in range(3)))

        def threads():
            return [call.result() for call in [Call(self.load) for _ in range(3)]]

        def child(way):
            return Child(lambda: self.assertEqual(way(), [expected] * 3))

        return [child(way) for way in (threads, lambda: asyncio.run(tasks())) * 2]

    def test_a_stampede_makes_one_call(self):
        children = self.stampede(expected=1)
        until_waiting(self.cache, 11)
        self.cache["go"] = True
        self.assertEqual([child.status() for child in children], [0] * 4)

    def test_a_killed_loader_is_replaced_once(self):
        victim = Child(self.load)
        until(lambda: "loader" in self.cache)
        children = self.stampede(expected=2)
        until_waiting(self.cache, 12)
        os.kill(victim.pid, signal.SIGKILL)
        self.assertEqual(victim.status(), -signal.SIGKILL)
        self.cache["go"] = True
        self.assertEqual([child.status() for child in children], [0] * 4)

    def test_a_child_waits_for_its_parents_thread(self):
        call = Call(self.load)
        until(lambda: "loader" in self.cache)
        children = self.stampede(expected=1)
        until_waiting(self.cache, 12)
        self.cache["go"] = True
        self.assertEqual([call.result(), *(child.status() for child in children)], [1, 0, 0, 0, 0])

    def test_a_child_that_drops_a_waiting_task_leaves_the_parents_alone(self):
        loader = Child(self.load)
        until(lambda: "loader" in self.cache)

        async def main():
            coroutine = self.load_async()
            task = asyncio.create_task(coroutine)
            await asyncio.sleep(0)
            self.assertEqual(Child(coroutine.close).status(), 0)
            self.cache["go"] = True
            return await asyncio.wait_for(task, PATIENCE)

        self.assertEqual((asyncio.run(main()), loader.status()), (1, 0))

    def test_killed_writers_lose_no_other_entry(self):
        kept = {f"kept {number}": [number] for number in range(500)}
        for key, value in kept.items():
            self.cache[key] = value

        def write():
            while True:
                self.cache["busy"] = "x" * (self.cache.incr("writes") % 5000)

        for _ in range(8):
            self.cache.delete("writes")
            victim = Child(write)
            until(lambda: "writes" in self.cache)
            time.sleep(0.002)
            os.kill(victim.pid, signal.SIGKILL)
            victim.status()
        self.assertEqual({key: self.cache.get(key) for key in kept}, kept)


class Interpreters(Case):
    is_shared = True

    def test_python_ends_cleanly_with_calls_running_and_finalizers_to_come(self):
        script = """
            import atexit, threading, time, kapasite

            cache = kapasite.Cache(path="cache")
            stuck = cache.memoize(name="stuck")(time.sleep)

            def busy():
                while True:
                    cache.set("key", [b"x" * 9999])
                    cache.delete_prefix("k")

            class Late:
                def __del__(self, cache=cache):
                    cache.incr("late")

            late = Late()
            atexit.register(cache.incr, "late")
            for work, args in [(stuck, [99]), (stuck, [99]), (busy, [])]:
                threading.Thread(target=work, args=args, daemon=True).start()
            while cache.stats()["waiting"] == 0:
                time.sleep(0.001)
            del late
            kapasite.late = Late()
        """
        self.run_script(script, PYTHONDEVMODE="1")
        self.assertGreaterEqual(self.cache["late"], 2)
        self.assertEqual(
            Call(self.cache.memoize(name="stuck")(lambda s: "free"), 99).result(), "free"
        )

    @unittest.skipUnless(
        importlib.util.find_spec("_interpreters") or importlib.util.find_spec("_xxsubinterpreters"),
        "needs subinterpreters",
    )
    def test_subinterpreters_share_a_file_and_end_cleanly(self):
        script = """
            import sys, kapasite
            interpreters = __import__(
                "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
            )
            for _ in range(2):
                interpreter = interpreters.create()
                failure = interpreters.run_string(interpreter, '''if True:
                    import datetime, kapasite
                    cache = kapasite.Cache(path="cache")
                    count = cache.memoize(datetime.timedelta(1), name="count")(cache.incr)
                    cache["seen"] = cache.get("seen", []) + [count("calls")]
                ''')
                assert failure is None, failure
                interpreters.destroy(interpreter)
            print(kapasite.Cache(path="cache")["seen"])
        """
        self.assertEqual(self.run_script(script, PYTHONDEVMODE="1"), "[1, 1]\n")

    def test_a_cache_that_is_dropped_gives_its_descriptor_back(self):
        before = len(os.listdir("/dev/fd"))
        for _ in range(20):
            kapasite.Cache(path=self.cache.path).memoize(name="abs")(abs)(-1)
        self.assertEqual(len(os.listdir("/dev/fd")), before)
