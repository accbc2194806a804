"""A cache back end for Django, which all of a server's workers share.

CACHES = {"default": {"BACKEND": "kapasite.django.KapasiteCache", "LOCATION": "/dev/shm/shop"}}
"""

import os
import warnings
from collections.abc import Callable, Coroutine
from typing import Any

from asgiref.sync import sync_to_async
from django.core.cache.backends.base import DEFAULT_TIMEOUT, MEMCACHE_MAX_KEY_LENGTH, BaseCache
from django.core.exceptions import ImproperlyConfigured, SynchronousOnlyOperation

from . import _native
from ._loading import TAKEOVER, wait, wait_async
from ._native import Cache, Fetch, TooLargeError

__all__ = ["KapasiteCache"]

# It fits the 64 MB that a container's /dev/shm usually has.
_DEFAULT_MAX_BYTES = 32 << 20
# Django's own CULL_FREQUENCY means nothing here, since entries are evicted one at a time.
_OPTIONS = {"MAX_BYTES", "MAX_ENTRIES", "CULL_FREQUENCY"}

# Django makes a back end for each thread, and under ASGI for each request.
_caches: dict[tuple[object, ...], Cache] = {}


def _limit(options: dict[str, Any], name: str, default: int | None) -> int | None:
    """Settings often come from the environment, as text."""
    value = options.get(name, default)
    try:
        return None if value is None else int(value)
    except (TypeError, ValueError):
        raise ImproperlyConfigured(f"{name} must be a whole number, not {value!r}") from None


def _open(location: str, options: dict[str, Any]) -> Cache:
    if unknown := options.keys() - _OPTIONS:
        raise ImproperlyConfigured(f"KapasiteCache has no option {min(unknown)!r}")
    if location and not os.path.isabs(location):
        raise ImproperlyConfigured(
            f"LOCATION must be an absolute path, such as /dev/shm/shop, not {location!r}"
        )
    settings = (
        _limit(options, "MAX_BYTES", _DEFAULT_MAX_BYTES),
        location or None,
        _limit(options, "MAX_ENTRIES", None),
    )
    if settings not in _caches:
        try:
            _caches.setdefault(settings, Cache(*settings))
        except ValueError as error:
            raise ImproperlyConfigured(str(error)) from error
    return _caches[settings]


def _without_a_thread(name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
    """Django's async methods go through a thread, which takes far longer than the call itself."""

    async def method(self: "KapasiteCache", *args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(self, name)(*args, **kwargs)
        except SynchronousOnlyOperation:  # as from pickling a QuerySet, which runs its query
            return await sync_to_async(getattr(self, name))(*args, **kwargs)

    return method


class KapasiteCache(BaseCache):  # type: ignore[misc]
    """LOCATION is the shared file. Without one, each process has a cache of its own.

    `cache` is the kapasite.Cache itself, for its stats(), save() and memoize().
    """

    def __init__(self, location: str | os.PathLike[str], params: dict[str, Any]) -> None:
        super().__init__(params)
        self.cache = _open(os.fspath(location or ""), params.get("OPTIONS", {}))

    def validate_key(self, key: str) -> None:
        """Django's own check costs more than all the rest of a get, so most keys skip it."""
        if len(key) > MEMCACHE_MAX_KEY_LENGTH or " " in key or not key.isprintable():
            super().validate_key(key)

    def _key(self, key: Any, version: int | None) -> str:
        full_key: str = self.make_key(key, version)
        self.validate_key(full_key)
        return full_key

    def _ttl(self, timeout: Any) -> Any:
        return self.default_timeout if timeout is DEFAULT_TIMEOUT else timeout

    def _store(self, key: str, value: Any, timeout: Any) -> bool:
        """Django's callers expect no error, nor to get an older value back."""
        try:
            self.cache.set(key, value, self._ttl(timeout))
        except TooLargeError as error:
            self.cache.delete(key)
            warnings.warn(f"{error}; raise MAX_BYTES", RuntimeWarning, stacklevel=3)
            return False
        return True

    def get(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        return self.cache.get(self._key(key, version), default)

    def set(
        self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> None:
        self._store(self._key(key, version), value, timeout)

    def set_many(
        self, data: dict[Any, Any], timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> list[Any]:
        return [key for key in data if not self._store(self._key(key, version), data[key], timeout)]

    def add(
        self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> bool:
        try:
            return self.cache.add(self._key(key, version), value, self._ttl(timeout))
        except TooLargeError as error:
            warnings.warn(f"{error}; raise MAX_BYTES", RuntimeWarning, stacklevel=2)
            return False

    def touch(self, key: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        return self.cache.touch(self._key(key, version), self._ttl(timeout))

    def delete(self, key: Any, version: int | None = None) -> bool:
        return self.cache.delete(self._key(key, version))

    def has_key(self, key: Any, version: int | None = None) -> bool:
        return self._key(key, version) in self.cache

    def incr(self, key: Any, delta: int = 1, version: int | None = None) -> int:
        try:
            return self.cache.incr(self._key(key, version), delta, None, False)
        except KeyError:
            raise ValueError(f"Key '{key}' not found") from None

    def clear(self) -> None:
        self.cache.clear()

    def _get_or_add(self, key: Any, default: Any, timeout: Any, version: int | None) -> Any:
        return super().get_or_set(key, default, timeout, version)

    def _fetch(self, key: Any, timeout: Any, version: int | None) -> Any:
        return _native.fetch(self.cache, self._key(key, version), self._ttl(timeout), TAKEOVER)

    def _is_worth_sharing(self, default: Any, timeout: Any) -> bool:
        ttl = self._ttl(timeout)
        return callable(default) and (ttl is None or ttl > 0)

    def _finish(self, fetch: Fetch, key: Any, value: Any, version: int | None) -> Any:
        fetch.finish(value)
        return self.get(key, value, version) if fetch.is_overtaken else value

    def get_or_set(
        self, key: Any, default: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> Any:
        """Of all the workers that miss at once, only one calls `default`."""
        if not self._is_worth_sharing(default, timeout):
            return self._get_or_add(key, default, timeout, version)
        fetch = self._fetch(key, timeout, version)
        if type(fetch) is not Fetch:
            return fetch
        with fetch:
            if fetch.is_waiting:
                wait(fetch)
            if not fetch.is_answered:
                return self._finish(fetch, key, default(), version)
        return fetch.value()

    async def _afinish(
        self, fetch: Fetch, key: Any, value: Any, timeout: Any, version: int | None
    ) -> Any:
        try:
            return self._finish(fetch, key, value, version)
        except SynchronousOnlyOperation:
            return await self._aget_or_add(key, value, timeout, version)

    async def aget_or_set(
        self, key: Any, default: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> Any:
        if not self._is_worth_sharing(default, timeout):
            return await self._aget_or_add(key, default, timeout, version)
        fetch = self._fetch(key, timeout, version)
        if type(fetch) is not Fetch:
            return fetch
        with fetch:
            if fetch.is_waiting:
                await wait_async(fetch)
            if not fetch.is_answered:
                return await self._afinish(fetch, key, default(), timeout, version)
        return fetch.value()

    _aget_or_add = _without_a_thread("_get_or_add")
    aadd = _without_a_thread("add")
    adelete = _without_a_thread("delete")
    aget = _without_a_thread("get")
    ahas_key = _without_a_thread("has_key")
    aincr = _without_a_thread("incr")
    aset = _without_a_thread("set")
    aset_many = _without_a_thread("set_many")
    atouch = _without_a_thread("touch")
