"""Waiting for another caller's load: on a thread, in gevent, or in a coroutine.

Every caller that gets a Fetch in place of a value goes on in the same way:

    with fetch:
        if fetch.is_waiting:
            wait(fetch)
        if not fetch.is_answered:
            return fetch.finish(function())
    return fetch.value()

A wait that could never end returns at once with no answer, and so the caller calls the function.

When a call raises, one waiter calls again. If that raises too, the other waiters get its exception:
were each to call in turn, the last would wait for as many timeouts as there were waiters.
"""

import os
import pickle
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ._keys import digest
from ._native import Cache, Fetch, Queue, TooLargeError, enclosing

# After so many seconds a load counts as stuck, and one of its waiters starts another.
TAKEOVER = 60
# Seconds for which a failure is kept, so that the waiters of a busy process still find it.
_FAILURE_TTL = 10

_Callback = Callable[[], object]
# Has a loop call back whenever a descriptor is readable, and returns the way to stop that.
_Watch = Callable[[Any, int, _Callback], _Callback]
_Load = tuple[Cache, bytes]


def log_error(message: str, error: BaseException) -> None:
    import logging

    logging.getLogger("kapasite").warning(message, exc_info=error)


def _failure_key(fetch: Fetch) -> bytes:
    return b"\0kapasite failure " + digest(fetch.key)


def share_failure(fetch: Fetch, error: Exception) -> None:
    """A Fetch that has inherited a load calls this before it hands the load on."""
    pickled = None
    # Many exceptions do not come back from a pickle as they went in.
    with suppress(Exception):
        data = pickle.dumps(error)
        copy = pickle.loads(data)
        if type(copy) is type(error) and str(copy) == str(error):
            pickled = data
    with suppress(TooLargeError):
        fetch.cache.set(_failure_key(fetch), (fetch.inherited_at, pickled), _FAILURE_TTL)


def _inherit_load(fetch: Fetch, asked_at: int) -> None:
    """Raises the exception of a call that began while this caller was waiting."""
    if not fetch.is_loading:
        return
    key, now = _failure_key(fetch), time.monotonic_ns()
    began_at, pickled = fetch.cache.get(key, (0, None)) if key in fetch.cache else (0, None)
    if not asked_at <= began_at <= now:
        fetch.inherited_at = now
        return
    # If there is no exception to be had, the caller gets its own, with no one waiting for it.
    fetch.hand_on()
    error = None
    with suppress(Exception):
        error = pickled and pickle.loads(pickled)
    if error is not None:
        raise error


class _Needs(dict[Fetch, _Load]):
    """The waits inside one load, and the load that each is waiting for."""


_needs: weakref.WeakValueDictionary[_Load, _Needs] = weakref.WeakValueDictionary()


def _enclosing_loads() -> set[_Load]:
    loads = set()
    chain = enclosing.get()
    while chain is not None:
        fetch, chain = chain
        if fetch.is_loading:
            loads.add((fetch.cache, fetch.key))
    return loads


def _leads_to(start: _Load, ends: set[_Load]) -> bool:
    seen, left = {start}, [start]
    while left:
        further = set(_needs.get(left.pop(), _Needs()).copy().values()) - seen
        seen |= further
        left += further
    return not seen.isdisjoint(ends)


@contextmanager
def _checked_for_deadlock(fetch: Fetch) -> Iterator[bool]:
    """Gives whether the awaited load is free to end, as far as this process can tell."""
    awaited, own = (fetch.cache, fetch.key), _enclosing_loads()
    noted = [_needs.setdefault(load, _Needs()) for load in own]
    try:
        for needs in noted:
            needs[fetch] = awaited
        yield not own or not _leads_to(awaited, own)
    finally:
        for needs in noted:
            needs.pop(fetch, None)


class _Waiters:
    """All that wait for one cache on one event loop. They share a queue and its descriptors."""

    def __init__(self, cache: Cache, loop: object, watch: _Watch) -> None:
        self.process = os.getpid()
        self.loop = loop
        self.queue = Queue(cache)
        self.wakers: dict[int, _Callback] = {}
        self.stop_watching = watch(loop, self.queue.fileno(), self.wake)

    def wake(self) -> None:
        """After a fork the queue is the parent's, so all are woken to join another."""
        for ready in self.queue.run() if self.process == os.getpid() else list(self.wakers):
            if ready in self.wakers:
                self.wakers[ready]()


_waiters: weakref.WeakValueDictionary[object, _Waiters] = weakref.WeakValueDictionary()


@contextmanager
def _queued(fetch: Fetch, loop: object, watch: _Watch, wake: _Callback) -> Iterator[None]:
    place = (os.getpid(), id(loop), fetch.cache)
    waiters = _waiters.get(place) or _waiters.setdefault(place, _Waiters(fetch.cache, loop, watch))
    try:
        waiters.wakers[id(fetch)] = wake
        fetch.join(waiters.queue)
        yield
    finally:
        waiters.wakers.pop(id(fetch), None)
        if not waiters.wakers:
            _waiters.pop(place, None)
            waiters.stop_watching()
            del waiters.stop_watching  # which may lead back to it, and keep the descriptors open


def _watch_in_gevent(hub: Any, descriptor: int, callback: _Callback) -> _Callback:
    watcher = hub.loop.io(descriptor, 1)
    watcher.start(callback)
    return lambda: watcher.close()


def _wait_in_gevent(fetch: Fetch, hub: Any) -> None:
    from gevent.event import Event

    event, process = Event(), os.getpid()
    with _queued(fetch, hub, _watch_in_gevent, event.set):
        # A child that inherits this greenlet may never hear from the parent's queue.
        while fetch.is_waiting and process == os.getpid() and not event.wait(1):
            pass


def wait(fetch: Fetch) -> None:
    """Blocks the greenlet where gevent is running, and otherwise the thread."""
    asked_at = time.monotonic_ns()
    hubs = sys.modules.get("gevent._hub_local")
    hub = hubs and hubs.get_hub_if_exists()
    with _checked_for_deadlock(fetch) as can_end:
        if can_end and (hub is None or hub is sys.modules["greenlet"].getcurrent()):
            fetch.wait()
        else:
            while can_end and fetch.is_waiting:
                _wait_in_gevent(fetch, hub)
    _inherit_load(fetch, asked_at)


def _watch_in_asyncio(loop: Any, descriptor: int, callback: _Callback) -> _Callback:
    process = os.getpid()
    loop.add_reader(descriptor, callback)
    # A child has its parent's selector, and would take the descriptor out of it for both.
    return lambda: process == os.getpid() and loop.remove_reader(descriptor)


async def _wait_in_asyncio(fetch: Fetch) -> None:
    import asyncio

    event = asyncio.Event()
    with _queued(fetch, asyncio.get_running_loop(), _watch_in_asyncio, event.set):
        if fetch.is_waiting:
            await event.wait()


async def _wait_in_trio(fetch: Fetch) -> None:
    """Only one task may watch a descriptor there, so each has its own."""
    queue = Queue(fetch.cache)
    fetch.join(queue)
    while fetch.is_waiting:
        await sys.modules["trio"].lowlevel.wait_readable(queue.fileno())
        queue.run()


async def wait_async(fetch: Fetch) -> None:
    asked_at = time.monotonic_ns()
    in_trio = "trio" in sys.modules and sys.modules["sniffio"].current_async_library() == "trio"
    with _checked_for_deadlock(fetch) as can_end:
        while can_end and fetch.is_waiting:
            await (_wait_in_trio(fetch) if in_trio else _wait_in_asyncio(fetch))
    _inherit_load(fetch, asked_at)
