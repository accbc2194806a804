"""Names for functions and forms for arguments, which mean the same in every process.

A miss costs one call, and a false hit gives a wrong result. So whatever a function could tell
apart is kept apart, and what cannot be described for certain is refused.
"""

import dataclasses
import datetime
import enum
import functools
import hashlib
import inspect
import itertools
import os
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any

from ._native import Memo

# Types whose repr() shows all of their value. They are known by their package and their name, so
# that none need be imported.
_SHOWN_BY_REPR = {
    "builtins": {"bytearray", "complex", "ellipsis", "range"},
    "datetime": {"date", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
    "ipaddress": {"IPv4Address", "IPv4Network", "IPv6Address", "IPv6Network"},
    "pathlib": {"PosixPath", "PurePosixPath", "PureWindowsPath"},
    "uuid": {"UUID"},
}

# How to get the plain value of a subclass, whatever methods it has replaced.
_PLAIN_VALUES: dict[type, Callable[[Any], object]] = {
    str: str.__str__,
    bytes: lambda data: bytes(memoryview(data)),
    int: int.__int__,
    float: float.__float__,
    tuple: lambda items: list(tuple.__iter__(items)),
    list: list.copy,
    dict: lambda items: [(key, dict.__getitem__(items, key)) for key in items],
}

_INTERACTIVE = f"__main__ {os.urandom(16).hex()}"

_names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_namesakes: dict[str, Iterator[int]] = {}


def digest(forms: bytes) -> bytes:
    return hashlib.sha256(forms).digest()


def _module_name(name: str) -> str:
    """Every program has a __main__, so that one goes by its real name or its file."""
    if name not in ("__main__", "__mp_main__"):
        return name
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None)
    if spec is not None and spec.name != "__main__":
        return str(spec.name)
    file = getattr(module, "__file__", "")
    return os.path.realpath(file) if os.path.isfile(file) else _INTERACTIVE


def _found_by_name(thing: Any) -> Any:
    found: object = sys.modules.get(thing.__module__)
    for part in thing.__qualname__.split("."):
        found = getattr(found, part, None)
    return found


def _owns_its_name(function: Any) -> bool:
    """It does if the name leads to it, or will once its def has ended."""
    if "<" in function.__qualname__:
        return False
    found = _found_by_name(function)
    return found is function or inspect.unwrap(found) is not inspect.unwrap(function)


def _captured(function: object) -> list[object]:
    """What can differ between two functions that one def has made."""
    if not isinstance(function, types.FunctionType):
        return []
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    values += vars(function).values()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable with no value yet
            values.append(cell.cell_contents)
    return values


def _describe_code(code: types.CodeType) -> object:
    constants = [
        _describe_code(value) if isinstance(value, types.CodeType) else [value]
        for value in code.co_consts
    ]
    return code.co_code, code.co_names, code.co_varnames, constants


def _describe(thing: object, memo: Memo, seen: list[object], unsure: list[object]) -> object:
    """A function is its code and the values that it has captured. Those that have no form, or can
    change, are added to `unsure`."""
    if not isinstance(thing, types.FunctionType):
        form = None
        with suppress(TypeError, RecursionError):
            form = memo.form(thing)
        if form is None or not isinstance(thing, Hashable):
            unsure.append(thing)
        return form
    if thing in seen:
        return seen.index(thing)
    seen.append(thing)
    module = _module_name(thing.__globals__.get("__name__", ""))
    if _found_by_name(thing) is thing:
        return module, thing.__qualname__
    parts = [_describe(value, memo, seen, unsure) for value in _captured(thing)]
    return module, thing.__qualname__, _describe_code(thing.__code__), parts


def name_of_function(function: Any, key: Callable[..., object] | None, memo: Memo) -> str:
    """Its module and qualified name, and what tells it from other functions that have those.

    Workers may make nested functions and wrappers in any order, so these are known by what they
    capture. Where nothing tells two functions apart, as when a def is run again, they get numbers.
    """
    module = getattr(function, "__module__", None)
    qualified = getattr(function, "__qualname__", None)
    owner = getattr(function, "__self__", None)
    if not module or not qualified or not (owner is None or inspect.ismodule(owner)):
        raise TypeError(f"{function!r} has no name of its own; give memoize a name=")
    if "<" in qualified and key is None:
        raise TypeError(f"other functions could be called {qualified} too; give memoize a name=")
    if function in _names:
        return _names[function]
    name = f"{_module_name(module)}:{qualified}"
    if not _owns_its_name(function):
        unsure: list[object] = []
        name += " " + digest(memo.form(_describe(function, memo, [], unsure))).hex()
        # The key function answers for those that it can see.
        if set(map(id, unsure)) <= set(map(id, _captured(key))):
            return name
    number = next(_namesakes.setdefault(name, itertools.count()))
    return _names.setdefault(function, f"{name} {number}" if number else name)


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A wrapper may change the arguments, so what it wraps does not count."""
    options: dict[str, Any] = {"follow_wrapped": False}
    if sys.version_info >= (3, 14):  # which would evaluate annotations, perhaps too early
        import annotationlib

        options["annotation_format"] = annotationlib.Format.FORWARDREF
    try:
        return inspect.signature(function, **options)
    except ValueError:
        return inspect.signature(lambda *args, **kwargs: None)


def _refusal(what: str) -> TypeError:
    return TypeError(
        f"{what} has no form that is the same in every process; "
        "give memoize a key= function that returns what tells its calls apart"
    )


@functools.lru_cache(maxsize=1024)
def _global_name(thing: Any) -> str:
    """Of a class or a function that its name leads to, and so no other can have."""
    if _found_by_name(thing) is not thing:
        raise _refusal(f"{thing.__qualname__}, which its module does not have by that name,")
    return f"{_module_name(thing.__module__)}:{thing.__qualname__}"


@functools.lru_cache(maxsize=1024)
def _slots(kind: type) -> list[types.MemberDescriptorType]:
    return [
        slot
        for base in kind.__mro__
        for name, slot in vars(base).items()
        if isinstance(slot, types.MemberDescriptorType) and name not in ("__dict__", "__weakref__")
    ]


def _attributes(value: object) -> list[tuple[str, object]]:
    found = sorted(getattr(value, "__dict__", {}).items())
    for slot in _slots(type(value)):  # type: ignore[arg-type]
        if hasattr(value, slot.__name__):
            found.append((slot.__name__, slot.__get__(value)))
    return found


def _content(value: Any, memo: Memo) -> object:
    """What an instance holds besides its attributes."""
    kind: Any = type(value)
    if issubclass(kind, (set, frozenset)):
        return sorted(map(memo.form, value))
    for base in kind.__mro__:
        if base in _PLAIN_VALUES:
            return _PLAIN_VALUES[base](value)
    if dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__:
        return None
    raise _refusal(f"an argument of type {kind.__qualname__}")


def stable_form(value: Any, memo: Memo) -> tuple[object, ...]:
    """Describes an argument that the extension does not know, in parts that may come back here."""
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    if kind is int:
        return "int", hex(value)
    if kind is set or kind is frozenset:
        return kind.__name__, _content(value, memo)
    if kind.__qualname__ in _SHOWN_BY_REPR.get(package, ()):
        return "repr", repr(value)
    if kind is slice:
        return "slice", value.start, value.stop, value.step
    if kind is datetime.datetime or kind is datetime.time:
        return kind.__name__, value.replace(tzinfo=None).isoformat(), value.fold, value.tzinfo
    if (package, kind.__qualname__) == ("zoneinfo", "ZoneInfo") and value.key is not None:
        return "zone", value.key
    if issubclass(kind, (type, types.FunctionType, types.BuiltinFunctionType)):
        return "global", _global_name(value)
    if issubclass(kind, enum.Enum):
        is_declared = kind.__members__.get(value.name) is value
        return "member", kind, value.name if is_declared else [value.name, value.value]
    return "instance", _content(value, memo), kind, _attributes(value)
