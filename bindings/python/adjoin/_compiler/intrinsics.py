"""The tables of what the compiler knows by name: functions, and methods of built-in types.

A handler takes the frame and then the call's arguments. If they do not suit its signature, the call
is refused. Each argument has one type, since the caller has split unions into cases.

NumPy's prelude fills them a module at a time, and only as far as a program turns out to need.
"""

import importlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Final, TypeVar

import numpy as np

from adjoin._objects import module_of

PRELUDE: Final = "adjoin._compiler.numpy_prelude"
# Each part of the prelude, the most used first, with the library that a program must have imported.
_PARTS: Final = {
    **dict.fromkeys(("shapes", "constructors", "reductions", "products", "elementary"), "numpy"),
    **dict.fromkeys(("indexers", "indexing", "joining", "linalg", "ordering"), "numpy"),
    **dict.fromkeys(("signals", "contractions", "statistics"), "numpy"),
    "special": "scipy.special",
    "sparse": "scipy.sparse",
    "scipy_linalg": "scipy.linalg",
    "distances": "scipy.spatial.distance",
    "integrals": "scipy.integrate",
    "normal": "scipy.stats",
}

_H = TypeVar("_H", bound=Callable[..., Any])


@dataclass(frozen=True)
class Intrinsic:
    handler: Callable[..., Any]
    function: object = None  # that it stands for, unless it is a method
    in_prelude: bool = False  # the handler is Python to be inlined
    splits_unions: bool = True
    is_property: bool = False  # a method that is called as soon as it is looked up
    # Its first argument is used up at once, so a list display there can be a tuple.
    takes_display: bool = False
    takes_displays: bool = False  # and so can one in any argument
    takes_generator: bool = False  # as its first argument, which it reads to the end


FUNCTIONS: Final[dict[int, Intrinsic]] = {}  # by the id of a function that is never freed
METHODS: Final[dict[tuple[type, str], Intrinsic]] = {}


def intrinsic(*functions: object, **options: bool) -> Callable[[_H], _H]:
    def register(handler: _H) -> _H:
        for function in functions:
            FUNCTIONS[id(function)] = Intrinsic(handler, function, **options)
        return handler

    return register


def method(cls: type, name: str, **options: bool) -> Callable[[_H], _H]:
    def register(handler: _H) -> _H:
        METHODS[cls, name] = Intrinsic(handler, None, **options)
        return handler

    return register


def load_prelude() -> Iterator[object]:
    """Loads one more part at each step. SciPy is never imported for a program that has not."""
    for part, library in _PARTS.items():
        if library in sys.modules:
            yield importlib.import_module(f"{PRELUDE}.{part}")


def _found(table: dict[Any, Intrinsic], key: object, owner: object) -> Intrinsic | None:
    if key not in table:
        library = module_of(owner).partition(".")[0]
        if library in ("numpy", "scipy") or isinstance(owner, np.ufunc):
            any(key in table for _ in load_prelude())
    return table.get(key)


def known_function(function: object) -> Intrinsic | None:
    return _found(FUNCTIONS, id(function), function)


def known_method(cls: type, name: str) -> Intrinsic | None:
    return _found(METHODS, (cls, name), cls)
