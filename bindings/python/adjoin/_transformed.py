"""The function that a transform returns: quick to call, and able to be pickled."""

import functools
import importlib
from collections.abc import Callable
from types import MethodType
from typing import Any, NoReturn

import _adjoin
from adjoin._compiler.module import Ending
from adjoin._objects import home_of
from adjoin._runtime.call import Call
from adjoin._runtime.journal import Journal
from adjoin._runtime.shortcuts import add_shortcut

Function = Callable[..., Any]


class Transformed(_adjoin.Dispatcher):
    """`transform(function, **options)`, which `general` computes for any arguments."""

    # In slots, so that a decorator's `functools.wraps` does not copy them.
    __slots__ = ("__dict__", "__weakref__", "_general", "_general_calls", "_origin")

    def __init__(
        self, transform: str, general: Function, function: Function, options: dict[str, Any]
    ) -> None:
        super().__init__()
        functools.update_wrapper(self, function, updated=())
        self._general, self._origin = general, (transform, function, options)
        self._general_calls = 0

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        journal = Journal()
        value = journal.run(self._general, *args, **kwargs)
        # Making a shortcut costs several calls, so it is tried ever less often, and not at first.
        count = self._general_calls = self._general_calls + 1
        is_due = 1 < count <= 8 or count % 64 == 0
        transform, _, options = self._origin
        if is_due and not kwargs and transform in ("jit", "grad", "value_and_grad"):
            argnums = options.get("argnums")
            if isinstance(argnums, tuple):
                argnums = [number % len(args) for number in argnums]
            elif argnums is not None:
                argnums %= len(args)
            call, plan = journal.last_call
            add_shortcut(self, call, plan, argnums, with_value=transform != "grad")
        return value

    def _fail(self, error: BaseException, args: tuple[Any, ...], leaves: list[Any]) -> NoReturn:
        transform, function, options = self._origin
        ending = Ending(transform != "jit", options.get("has_aux", False))
        if isinstance(error, _adjoin.Failure):
            raise Call(function, args, {}, ending).explain(error, leaves) from None
        if isinstance(error, OverflowError):
            raise Call(function, args, {}, ending).explain_overflow(error) from None
        raise error

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """As a decorator it has taken its function's name, by which it is then found."""
        home = home_of(self)
        return home[1] if home else (_transform_again, self._origin)

    def __repr__(self) -> str:
        return f"<adjoin.{self._origin[0]} of {self._origin[1]!r}>"


def _transform_again(transform: str, function: Function, options: dict[str, Any]) -> Any:
    """Stored pickles hold this name and its module's, so neither may change."""
    return getattr(importlib.import_module("adjoin"), transform)(function, **options)
