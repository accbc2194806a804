from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from os import PathLike
from typing import Any, ParamSpec, TypeAlias, TypedDict, TypeVar, final, overload

from ._memoize import Memoized

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Key: TypeAlias = str | bytes
_Path: TypeAlias = str | bytes | PathLike[str] | PathLike[bytes]
_Time: TypeAlias = float | timedelta | None

class _Stats(TypedDict):
    entries: int
    bytes: int
    hits: int
    misses: int
    avoidable_misses: int
    sets: int
    evicted: int
    expired: int
    loads: int
    waiting: int

version: str

class TooLargeError(ValueError): ...

@final
class Cache:
    def __new__(
        cls, max_bytes: int | None = None, path: _Path | None = None, max_entries: int | None = None
    ) -> Cache: ...
    @property
    def path(self) -> str | None: ...
    def get(self, key: _Key, default: object = None) -> Any: ...
    def set(self, key: _Key, value: object, ttl: _Time = None) -> None: ...
    def add(self, key: _Key, value: object, ttl: _Time = None) -> bool: ...
    @overload
    def incr(self, key: _Key, delta: int = 1, ttl: _Time = None, create: bool = True) -> int: ...
    @overload
    def incr(self, key: _Key, delta: float, ttl: _Time = None, create: bool = True) -> float: ...
    def touch(self, key: _Key, ttl: _Time) -> bool: ...
    def time_left(self, key: _Key, /) -> float | None: ...
    def delete(self, key: _Key, /) -> bool: ...
    def delete_prefix(self, prefix: _Key, /) -> int: ...
    def clear(self) -> None: ...
    def stats(self) -> _Stats: ...
    def save(self, path: _Path, /) -> None: ...
    def restore(self, path: _Path, /) -> int: ...
    def __getitem__(self, key: _Key, /) -> Any: ...
    def __setitem__(self, key: _Key, value: object, /) -> None: ...
    def __delitem__(self, key: _Key, /) -> None: ...
    def __contains__(self, key: object, /) -> bool: ...
    @overload
    def memoize(self, ttl: Callable[_P, _T], /) -> Memoized[_P, _T]: ...
    @overload
    def memoize(
        self,
        ttl: _Time = None,
        *,
        stale: _Time = None,
        name: str | None = None,
        key: Callable[..., object] | None = None,
        takeover: _Time = 60,
    ) -> Callable[[Callable[_P, _T]], Memoized[_P, _T]]: ...

# The rest is for the package's own use.

_Chain: TypeAlias = tuple[Fetch, _Chain] | None

enclosing: ContextVar[_Chain]

def fetch(cache: Cache, key: _Key, ttl: _Time, takeover: _Time, /) -> Any:
    """The key's fresh value, or else a Fetch."""

@final
class Fetch:
    inherited_at: int
    """When it got its load after a wait, by time.monotonic_ns(); or 0."""
    @property
    def cache(self) -> Cache: ...
    @property
    def key(self) -> bytes: ...
    @property
    def is_waiting(self) -> bool:
        """Another caller is loading the key."""
    @property
    def is_loading(self) -> bool:
        """This caller has the duty to load it."""
    @property
    def is_answered(self) -> bool:
        """It has the value, and nothing to load."""
    @property
    def is_overtaken(self) -> bool:
        """After finish(): a write or a removal came first."""
    def wait(self) -> None: ...
    def join(self, queue: Queue, /) -> None: ...
    def hand_on(self) -> None:
        """Leaves the load to another waiter."""
    def finish(self, value: _T, /) -> _T: ...
    def value(self) -> Any: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> bool: ...

@final
class Queue:
    def __new__(cls, cache: Cache, /) -> Queue: ...
    def fileno(self) -> int: ...
    def run(self) -> list[int]:
        """The id() of each fetch that now has its answer."""

@final
class Memo:
    def __new__(
        cls,
        cache: Cache,
        name: str,
        times: tuple[_Time, _Time, _Time],
        parameters: tuple[tuple[str, ...], int, int, dict[str, object]],
        key: Callable[..., object] | None,
        stable_form: Callable[[Any, Memo], tuple[object, ...]],
        digest: Callable[[bytes], bytes],
        /,
    ) -> Memo: ...
    def fetch(self, args: tuple[object, ...], kwargs: dict[str, Any], /) -> Any:
        """The call's fresh result, or else a Fetch."""
    def remove(self, args: tuple[object, ...], kwargs: dict[str, Any], /) -> bool: ...
    def remove_all(self) -> int: ...
    def form(self, argument: object, /) -> bytes: ...
