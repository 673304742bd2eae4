"""`custom_vjp`, `custom_jvp` and `stop_gradient`, as plain Python runs them.

Compiled code sees a custom function as a struct of the function and its rules, so a rule that is
changed or added gives it another type, and with that another key in every cache.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, Generic, ParamSpec, SupportsIndex, TypeVar, cast

import numpy as np

from adjoin._objects import (
    blank,
    contents,
    home_of,
    is_container,
    is_tuple_class,
    make_tuple,
    replace_contents,
)

P = ParamSpec("P")
R = TypeVar("R")
_Rule = TypeVar("_Rule", bound=Callable[..., Any])


class CustomFunction(Generic[P, R]):
    def __init__(self, fun: Callable[P, R], nondiff_argnums: Sequence[int] = ()) -> None:
        _require_function(fun, f"the argument of {type(self).__name__}")
        functools.update_wrapper(self, fun, updated=())
        self.fun = fun
        self.nondiff_argnums = tuple(sorted(set(map(operator.index, nondiff_argnums))))
        if any(number < 0 for number in self.nondiff_argnums):
            raise ValueError(f"nondiff_argnums counts from 0, but is {nondiff_argnums}")
        # The method that gave the rule, and what it was given.
        self._rule: tuple[str, tuple[Callable[..., Any] | None, ...]] = "", ()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        # No memory can have two derivatives, so a result must never be a part of an argument.
        return stop_gradient(self.fun(*args, **kwargs))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """As a decorator it has taken its function's name, by which it is then found."""
        home = home_of(self)
        return home[1] if home else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return f"<adjoin.{type(self).__name__} {self.fun!r}>"


class custom_vjp(CustomFunction[P, R]):
    """Decorates a function whose reverse derivative `defvjp` gives. Forward mode uses its body.

    The arguments in `nondiff_argnums` must have no derivative, and are passed first to `bwd`.
    """

    __module__ = "adjoin"

    def defvjp(self, fwd: Callable[..., tuple[R, Any]], bwd: Callable[..., Sequence[Any]]) -> None:
        """`fwd(*args)` returns `(result, residuals)`, and `bwd(residuals, cotangent)` a tuple
        with a cotangent for each argument, where None is zero.
        """
        _require_function(fwd, "`fwd`, the first half of a rule,")
        _require_function(bwd, "`bwd`, the second half of a rule,")
        self._rule = "defvjp", (fwd, bwd)


class custom_jvp(CustomFunction[P, R]):
    """Decorates a function whose derivative, in both modes, `defjvp` or `defjvps` gives.

    The arguments in `nondiff_argnums` must have no derivative, and are passed first to the rule.
    """

    __module__ = "adjoin"

    def defjvp(self, jvp: _Rule) -> _Rule:
        """`jvp(primals, tangents)` returns `(result, tangent)`, and is linear in `tangents`."""
        _require_function(jvp, "the rule")
        self._rule = "defjvp", (jvp,)
        return jvp

    def defjvps(self, *jvps: Callable[..., Any] | None) -> None:
        """For each argument, `jvp(tangent, result, *primals)` gives its term, or is None."""
        if self.nondiff_argnums:
            raise TypeError("defjvps cannot be used with nondiff_argnums: use defjvp")
        for jvp in jvps:
            if jvp is not None:
                _require_function(jvp, "each rule")
        self._rule = "defjvps", jvps


def _require_function(given: object, what: str) -> None:
    if not callable(given):
        raise TypeError(f"{what} must be a function, but is {given!r}")


def stop_gradient(value: R, /) -> R:
    """A copy of `value` that has no derivative: a number, an array, or a structure of them."""
    return cast(R, _copy(value, ()))


def _copy(value: Any, holders: tuple[int, ...]) -> Any:
    """As compiled code does it, which keeps no sharing. A cycle leads back to the original."""
    if type(value) is np.ndarray:
        return value.copy("K")
    if is_tuple_class(type(value)):
        return make_tuple(type(value), (_copy(part, holders) for part in value))
    if not is_container(value) or id(value) in holders:
        return value
    copy, holders = blank(type(value)), (*holders, id(value))
    replace_contents(copy, {key: _copy(part, holders) for key, part in contents(value).items()})
    return copy
