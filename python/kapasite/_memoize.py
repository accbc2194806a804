"""Cache.memoize()."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from . import _keys
from ._loading import TAKEOVER, wait, wait_async
from ._native import Cache, Fetch, Memo

_P = ParamSpec("_P")
_T = TypeVar("_T", covariant=True)
_Function = Callable[..., Any]
_Time = float | timedelta | None


class Memoized(Protocol[_P, _T]):
    """The type of a memoized function."""

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _T: ...

    def invalidate(self, *args: _P.args, **kwargs: _P.kwargs) -> bool:
        """Forget the result of this call, even one still running. Return whether one was stored."""

    def invalidate_all(self) -> int:
        """Forget all of the function's results, and return how many there were."""

    @property
    def __wrapped__(self) -> Callable[_P, _T]: ...

    @overload
    def __get__(self, instance: None, owner: type) -> "Memoized[..., _T]": ...

    @overload
    def __get__(self, instance: object, owner: type) -> Callable[..., _T]: ...


def _wrap(function: _Function, look_up: _Function) -> _Function:
    def memoized(*args: object, **kwargs: object) -> Any:
        fetch = look_up(args, kwargs)
        if type(fetch) is not Fetch:
            return fetch
        with fetch:
            if fetch.is_waiting:
                wait(fetch)
            if not fetch.is_answered:
                return fetch.finish(function(*args, **kwargs))
        return fetch.value()

    return memoized


def _wrap_async(function: _Function, look_up: _Function) -> _Function:
    async def memoized(*args: object, **kwargs: object) -> Any:
        fetch = look_up(args, kwargs)
        if type(fetch) is not Fetch:
            return fetch
        with fetch:
            if fetch.is_waiting:
                await wait_async(fetch)
            if not fetch.is_answered:
                return fetch.finish(await function(*args, **kwargs))
        return fetch.value()

    return memoized


def _is(kind: Callable[[object], bool], function: _Function) -> bool:
    return kind(function) or kind(type(function).__call__)


def _make_memo(
    cache: Cache,
    function: _Function,
    name: str | None,
    key: _Function | None,
    times: tuple[_Time, _Time, _Time],
) -> Memo:
    def make(name: str) -> Memo:
        return Memo(cache, name, times, binding, key, _keys.stable_form, _keys.digest)

    parameters = [
        one
        for one in _keys.signature_of(function).parameters.values()
        if key is None and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    defaults: dict[str, object] = {}
    binding = (
        tuple(one.name for one in parameters),
        sum(one.kind != one.KEYWORD_ONLY for one in parameters),
        sum(one.kind == one.POSITIONAL_ONLY for one in parameters),
        defaults,
    )
    nameless = make("")
    for one in parameters:
        # A default with no form, such as a sentinel, is known by its absence.
        with suppress(TypeError, RecursionError):
            if one.default is not one.empty and nameless.form(one.default):
                defaults[one.name] = one.default
    return make(_keys.name_of_function(function, key, nameless) if name is None else f"={name}")


def _invalidator(function: _Function, memo: Memo) -> _Function:
    signature = _keys.signature_of(function)

    def invalidate(*args: object, **kwargs: object) -> bool:
        if memo.remove(args, kwargs):
            return True
        # Python passes no self to obj.method.invalidate, which must not pass for a success.
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"invalidate takes the arguments {signature}: {error}") from None
        return False

    return invalidate


def memoize(
    self: Cache,
    ttl: _Time | _Function = None,
    *,
    stale: _Time = None,
    name: str | None = None,
    key: _Function | None = None,
    takeover: _Time = TAKEOVER,
) -> _Function:
    """Return a decorator that keeps the results of a plain or async function.

    Callers that miss at the same time make one call, over all threads, tasks and processes.
    Exceptions are not kept. Times are seconds or timedeltas.

    ttl: How long a result is fresh. None is for ever.
    stale: How much longer it is served while one caller reloads it, or while reloads fail.
    name: Stands for the function, in place of its module and qualified name.
    key: Takes the function's arguments, and returns what stands for them.
    takeover: How long a call may run before a waiter makes another. None is for ever.
    """
    if callable(ttl):
        decorator = memoize(self, stale=stale, name=name, key=key, takeover=takeover)
        return decorator(ttl)  # type: ignore[no-any-return]
    if not isinstance(name, str | None):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    if key is not None and not callable(key):
        raise TypeError(f"key must be a function of the arguments, not {type(key).__name__}")
    times = (ttl, stale, takeover)

    def decorate(function: _Function) -> _Function:
        if isinstance(function, staticmethod | classmethod | property):
            raise TypeError(f"put @{type(function).__name__} above memoize, not below it")
        if not callable(function):
            raise TypeError(f"memoize needs a function, not {type(function).__name__}")
        if _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function):
            raise TypeError(
                "a generator can be used only once; memoize a function that returns a list"
            )
        memo = _make_memo(self, function, name, key, times)
        wrap = _wrap_async if _is(inspect.iscoroutinefunction, function) else _wrap
        memoized = functools.update_wrapper(wrap(function, memo.fetch), function)
        vars(memoized).update(
            invalidate=_invalidator(function, memo), invalidate_all=memo.remove_all
        )
        return memoized

    return decorate
