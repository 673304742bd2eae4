"""The tables of what the compiler knows by name: functions, and methods of built-in types.

A handler takes the frame and then the call's arguments. If they do not suit its signature, the call
is refused. Each argument has one type, since the caller has split unions into cases.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, TypeVar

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
