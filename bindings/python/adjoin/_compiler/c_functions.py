"""Describes a ctypes function by its signature, and by a name that stands for its address.

Compiled code holds only the name, so it serves any process that binds that name.
"""

import ctypes
import functools
import itertools
from typing import Any, Final

import _adjoin
from adjoin._compiler.kinds import CFunction
from adjoin._objects import DTYPES

_NEEDS_GIL: Final = 4  # among a function's flags

_names: Final[dict[tuple[str, int], str]] = {}


class _Unusable(Exception):
    pass


def describe(function: Any) -> CFunction:
    title = getattr(function, "__name__", "function")
    address = ctypes.c_void_p.from_buffer(function).value
    try:
        if not address:
            raise _Unusable("It is a null pointer.")
        if function._flags_ & _NEEDS_GIL:
            raise _Unusable("It needs the GIL. Load it with ctypes.CDLL, if it can do without.")
        if function.errcheck is not None:
            raise _Unusable("It has an `errcheck`. Remove that, and test the result instead.")
        if function.argtypes is None:
            raise _Unusable("Set its `argtypes` and `restype`.")
        result = None if function.restype is None else _number(function.restype)
        parameters = tuple(map(_parameter, function.argtypes))
    except _Unusable as obstacle:
        return CFunction(title, (), None, str(obstacle))
    return CFunction(_names.get((title, address)) or _bind(title, address), parameters, result)


def _bind(title: str, address: int) -> str:
    for count in itertools.count(1):
        name = title if count == 1 else f"{title}#{count}"
        if _adjoin.bind_function(name, address):
            break
    _names[title, address] = name
    return name


@functools.cache
def _number(cls: Any) -> str:
    """The `dtype.str` of one of ctypes' own types of number."""
    if getattr(cls, "__module__", "") == "ctypes" and getattr(cls, "_type_", "") in _LETTERS:
        return _LETTERS[cls._type_]
    raise _Unusable(
        f"Adjoin cannot pass a {getattr(cls, '__name__', cls)}. Declare numbers with ctypes' "
        "types, and arrays with numpy.ctypeslib.ndpointer."
    )


_LETTERS: Final = {each.char: code for code, each in DTYPES.items()} | {"q": "<i8", "Q": "<u8"}


def _parameter(cls: Any) -> str | tuple[Any, ...]:
    if not hasattr(cls, "_ndim_"):
        return _number(cls)
    return (
        None if cls._dtype_ is None else cls._dtype_.str,
        cls._ndim_,
        cls._shape_,
        cls._flags_ or 0,
    )
