"""One call for each key: among threads, tasks and greenlets, however the call ends."""

import asyncio
import gc
import importlib.util
import itertools
import os
import signal
import threading
import time
import unittest
from typing import Any

from support import MIB, PATIENCE, Call, Case, until, until_waiting


def descriptors():
    return len(os.listdir("/dev/fd"))


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"needs {module}")


class Reworded(Exception):
    """Its copy would say "no item no item 1"."""

    def __init__(self, item):
        super().__init__(f"no item {item}")


class Gated(Case):
    def gated(self, *outcomes, **options):
        """A memoized function whose calls wait at the gate, and then have these outcomes."""
        self.gate, self.calls, lock = threading.Semaphore(0), 0, threading.Lock()

        @self.cache.memoize(name="gated", **options)
        def function():
            with lock:
                outcome = outcomes[self.calls]
                self.calls += 1
            assert self.gate.acquire(timeout=PATIENCE)
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        return function

    def begin(self, function):
        """Returns once the call is at the gate."""
        calls, call = self.calls, Call(function)
        until(lambda: self.calls > calls)
        return call


class Threads(Gated):
    def test_a_stampede_makes_one_call_and_a_miss_for_each(self):
        function = self.gated([1])
        calls = [Call(function) for _ in range(20)]
        until_waiting(self.cache, 19)
        time.sleep(0.12)  # over two of a waiter's slices
        self.gate.release()
        self.assertEqual([call.result() for call in calls], [[1]] * 20)
        stats = self.cache.stats()
        self.assertEqual((self.calls, stats["loads"], stats["hits"] + stats["misses"]), (1, 1, 20))

    def test_after_an_exception_one_waiter_calls(self):
        for error in KeyError("down"), SystemExit():
            function = self.gated(error, "second")
            first = self.begin(function)
            others = [Call(function) for _ in range(5)]
            until_waiting(self.cache, 5)
            self.gate.release(2)
            self.assertRaises(type(error), first.result)
            self.assertEqual([call.result() for call in others], ["second"] * 5)
            function.invalidate()

    def test_after_two_exceptions_the_waiters_share_the_second(self):
        function = self.gated(OSError("first"), KeyError("second"), "third")
        first = self.begin(function)
        others = [Call(function) for _ in range(5)]
        until_waiting(self.cache, 5)
        self.gate.release()
        until(lambda: self.calls == 2)
        self.gate.release()
        self.assertRaisesRegex(OSError, "first", first.result)
        for call in others:
            self.assertRaisesRegex(KeyError, "second", call.result)
        self.gate.release()
        self.assertEqual([self.calls, function()], [2, "third"])

    def test_a_waiter_shares_no_exception_of_a_call_that_began_before_it_asked(self):
        function = self.gated(OSError("first"), OSError("second"), "third")
        early = [self.begin(function), Call(function)]
        until_waiting(self.cache, 1)
        self.gate.release()
        until(lambda: self.calls == 2)
        late = Call(function)
        until_waiting(self.cache, 1)
        self.gate.release(2)
        self.assertEqual(late.result(), "third")
        for call in early:
            self.assertRaises(OSError, call.result)

    def test_waiters_call_together_if_the_exception_cannot_be_copied(self):
        function = self.gated(Reworded(1), Reworded(2), "third", "fourth", "fifth")
        calls = [self.begin(function), *(Call(function) for _ in range(4))]
        until_waiting(self.cache, 4)
        self.gate.release(2)
        until(lambda: self.calls == 5)
        self.gate.release(3)
        until(lambda: not any(call.is_alive() for call in calls))
        errors = sorted(str(call.error) for call in calls if call.error)
        self.assertEqual(errors, ["no item 1", "no item 2"])

    def test_a_result_too_large_to_keep_reaches_a_waiter(self):
        large = b"x" * 5 * MIB
        function = self.gated(large, large)
        calls = [self.begin(function), Call(function)]
        until_waiting(self.cache, 1)
        self.gate.release(2)
        self.assertTrue(all(call.result() == large for call in calls))

    def test_an_invalidation_during_a_call_wins(self):
        function = self.gated("old", "new")
        first = self.begin(function)
        function.invalidate()
        self.gate.release(2)
        self.assertEqual([first.result(), function(), function()], ["old", "new", "new"])

    def test_a_stuck_call_is_taken_over(self):
        function = self.gated("same", "same", takeover=0.05)
        calls = [self.begin(function), self.begin(function)]
        self.gate.release(2)
        self.assertEqual([call.result() for call in calls], ["same", "same"])

    def test_a_stale_result_is_served_while_one_caller_reloads(self):
        function = self.gated("old", "new", ttl=0.02, stale=600)
        self.gate.release()
        self.assertEqual(function(), "old")
        time.sleep(0.05)
        reloading = self.begin(function)
        self.assertEqual([function(), function()], ["old", "old"])
        self.gate.release()
        self.assertEqual(reloading.result(), "new")

    def test_a_stale_result_is_served_while_reloads_fail(self):
        outcomes = "old", KeyboardInterrupt(), *[OSError("down")] * 3
        function = self.gated(*outcomes, ttl=0.02, stale=600)
        self.gate.release(5)
        function()
        time.sleep(0.05)
        self.assertRaises(KeyboardInterrupt, function)
        start = time.monotonic()
        with self.assertLogs("kapasite") as log:
            self.assertEqual([function(), function()], ["old", "old"])
        # The next try comes after a second, which a busy machine may have let pass.
        self.assertTrue(self.calls == 3 or time.monotonic() - start > 0.9)
        self.assertIn("OSError: down", log.output[0])
        function.invalidate()
        self.assertRaises(OSError, function)

    def test_a_result_is_not_served_past_its_stale_time(self):
        function = self.gated("old", OSError("down"), ttl=0.02, stale=0.3)
        self.gate.release()
        function()
        time.sleep(0.05)
        reloading = self.begin(function)
        until(lambda: self.cache.stats()["entries"] == 0)
        self.gate.release()
        self.assertRaises(OSError, reloading.result)

    def test_ctrl_c_ends_a_wait(self):
        function = self.gated("done")
        first = self.begin(function)
        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt():
            until_waiting(self.cache, 1)
            os.kill(os.getpid(), signal.SIGINT)

        Call(interrupt)
        self.assertRaises(KeyboardInterrupt, function)
        self.assertEqual(self.cache.stats()["waiting"], 0)
        self.gate.release()
        self.assertEqual([first.result(), function()], ["done", "done"])

    def test_a_function_may_call_itself_with_the_same_arguments(self):
        tries = itertools.count()
        retry: Any = self.cache.memoize(name="retry")(lambda: retry() if next(tries) < 3 else "ok")
        self.assertEqual(Call(retry).result(), "ok")
        endless: Any = self.cache.memoize(name="endless")(lambda: endless())
        for _ in range(2):
            self.assertRaises(RecursionError, Call(endless).result)

    def test_threads_that_need_each_others_result_do_not_deadlock(self):
        barrier, begun = threading.Barrier(3), set()

        @self.cache.memoize(name="ring")
        def ring(number):
            if number in begun:
                return "end"
            begun.add(number)
            barrier.wait(PATIENCE)
            return ring((number + 1) % 3)

        self.assertEqual([call.result() for call in [Call(ring, n) for n in range(3)]], ["end"] * 3)

    def test_a_key_function_and_pickling_may_call_the_function(self):
        @self.cache.memoize(name="one key", key=lambda word: self.cache.get("absent"))
        def function(word):
            return Result() if word == "outer" else word

        class Result:
            def __reduce__(self):
                return str, (function("inner"),)

        Call(function, "outer").result()
        self.assertEqual(function("any"), "inner")


class Tasks(Gated):
    def run_loop(self, main):
        gc.collect()
        before = descriptors()
        asyncio.run(asyncio.wait_for(main, PATIENCE))
        self.assertEqual((descriptors(), self.cache.stats()["waiting"]), (before, 0))

    def slow(self):
        self.event, self.calls = asyncio.Event(), 0

        @self.cache.memoize(name="slow")
        async def function(key):
            self.calls += 1
            await self.event.wait()
            return key

        return function

    async def start(self, calls):
        tasks = [asyncio.create_task(call) for call in calls]
        await asyncio.sleep(0)
        return tasks

    def test_a_stampede_makes_one_call_for_each_key_with_few_descriptors(self):
        async def main():
            function, before = self.slow(), descriptors()
            tasks = await self.start(function(number % 50) for number in range(2000))
            self.assertLess(descriptors(), before + 5)
            self.event.set()
            self.assertEqual(await asyncio.gather(*tasks), [number % 50 for number in range(2000)])
            self.assertEqual((self.calls, self.cache.stats()["misses"]), (50, 2000))

        self.run_loop(main())

    def test_a_stampede_on_a_failing_function_makes_two_calls(self):
        calls = itertools.count()

        @self.cache.memoize(name="failing")
        async def failing():
            await asyncio.sleep(0)
            raise KeyError(next(calls))

        async def main():
            errors = await asyncio.gather(*(failing() for _ in range(50)), return_exceptions=True)
            self.assertEqual([error.args for error in errors], [(0,)] + [(1,)] * 49)

        self.run_loop(main())

    def test_cancelling_at_any_step_strands_no_waiter(self):
        async def main(key, steps):
            function = self.slow()
            first, second, third, last = await self.start(function(key) for _ in range(4))
            first.cancel()
            for task in second, third:
                for _ in range(steps):
                    await asyncio.sleep(0)
                task.cancel()
            self.event.set()
            self.assertEqual(await last, key)

        for steps in range(6):
            self.run_loop(main(steps, steps))

    def test_a_task_waits_for_a_thread_and_the_loop_goes_on(self):
        first = self.begin(self.gated("from a thread"))

        @self.cache.memoize(name="gated")
        async def function():
            return "from a task"

        async def main():
            [task] = await self.start([function()])
            await asyncio.sleep(0.01)
            self.gate.release()
            self.assertEqual([await task, first.result()], ["from a thread"] * 2)

        self.run_loop(main())

    def test_a_thread_does_not_wait_for_its_own_task(self):
        async def main():
            [task] = await self.start([self.slow()("task")])
            self.assertEqual(self.cache.memoize(name="slow")(lambda key: "plain")("task"), "plain")
            self.event.set()
            self.assertEqual(await task, "task")

        Call(self.run_loop, main()).result()

    def test_a_call_may_await_itself_in_another_task(self):
        tries = itertools.count()

        @self.cache.memoize(name="retry")
        async def retry():
            return await asyncio.create_task(retry()) if next(tries) < 3 else "ok"

        self.run_loop(retry())

    def test_an_abandoned_loop_strands_no_one(self):
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *details: None)
        function = self.slow()
        loop.run_until_complete(self.start(function(1) for _ in range(3)))
        loop.close()
        del loop
        self.event = asyncio.Event()
        gc.collect()
        self.event.set()
        self.run_loop(function(1))

    @needs("trio")
    def test_trio(self):
        script = """
            import kapasite, trio

            @kapasite.Cache().memoize()
            async def load():
                print("load")
                await trio.sleep(0.01)

            async def main():
                async with trio.open_nursery() as nursery:
                    for _ in range(5):
                        nursery.start_soon(load)

            trio.run(main)
        """
        self.assertEqual(self.run_script(script), "load\n")


@needs("gevent")
class Greenlets(Case):
    def test_a_stampede_and_a_timeout_with_and_without_patching(self):
        script = """
            import os, sys, kapasite, gevent, gevent.event, gevent.monkey
            if sys.argv[1] == "patched":
                gevent.monkey.patch_all()
            cache, gate = kapasite.Cache(1 << 20, sys.argv[1]), gevent.event.Event()

            @cache.memoize()
            def load():
                gate.wait()
                return cache.incr("calls")

            gevent.sleep(0)
            before = len(os.listdir("/dev/fd"))
            greenlets = [gevent.spawn(load) for _ in range(1500)]
            while cache.stats()["waiting"] < 1499:
                gevent.sleep(0.01)
            with gevent.Timeout(0.01, False):
                load()
            print(cache.stats()["waiting"])
            greenlets[0].kill()
            gate.set()
            print({greenlet.get() for greenlet in greenlets[1:]})
            print(len(os.listdir("/dev/fd")) - before)
        """
        for way in "patched", "plain":
            self.assertEqual(self.run_script(script, way), "1499\n{1}\n0\n")

    def test_a_greenlet_that_is_waiting_at_a_fork_ends_in_both_processes(self):
        script = """
            import os, kapasite, gevent
            cache, parent = kapasite.Cache(1 << 20, "cache"), os.getpid()

            @cache.memoize()
            def load():
                while "go" not in cache:
                    gevent.sleep(0.005)
                return os.getpid()

            loader, waiter = gevent.spawn(load), gevent.spawn(load)
            gevent.sleep(0)
            child = gevent.fork()
            cache["go"] = True
            assert waiter.get() == parent
            if child:
                print(os.waitpid(child, 0)[1])
        """
        self.assertEqual(self.run_script(script), "0\n")


class SharedThreads(Threads):
    is_shared = True


class SharedTasks(Tasks):
    is_shared = True
