"""Makes a ufunc, with its keywords and methods, of a function of numbers."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeVar

import numpy as np

from adjoin._compiler import allocation, arrays, elementwise, numbers
from adjoin._compiler.conversions import cast
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic, known_function, method
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import NONE, Array, Static
from adjoin._compiler.values import Value, static

_H = TypeVar("_H", bound=Callable[..., Any])
_KEYWORDS: Final = ("out", "where", "dtype")

# What each ufunc does to numbers. It takes the frame first.
ON_NUMBERS: Final[dict[np.ufunc, Callable[..., Value]]] = {}


def ufunc(*functions: Any, in_prelude: bool = False) -> Callable[[_H], _H]:
    def register(handler: _H) -> _H:
        def inline(f: Frame, *operands: Value) -> Value:
            return f.inline(handler, *operands)

        for function in functions:
            ON_NUMBERS[function] = inline if in_prelude else handler
            call: Any = functools.partial(_call, function)
            call.__signature__, call.__doc__ = _signature(function), handler.__doc__
            intrinsic(function, takes_displays=True)(call)
        return handler

    return register


def _signature(function: np.ufunc) -> inspect.Signature:
    kind = inspect.Parameter
    inputs = [kind(name, kind.POSITIONAL_ONLY) for name in ("f", "x", "y")[: 1 + function.nin]]
    out = kind("out", kind.POSITIONAL_OR_KEYWORD, default=None)
    named = [kind(name, kind.KEYWORD_ONLY, default=None) for name in _KEYWORDS[1:]]
    return inspect.Signature([*inputs, out, *named])


def _require_numbers(f: Frame, operands: Sequence[Value]) -> None:
    for each in operands:
        if each.type is NONE:
            f.fail(TypeError, "a ufunc cannot take None")
        if not elementwise.is_array_like(each):
            f.refuse(f"a ufunc of a {each.type.name}", "Give it numbers, or arrays of numbers.")


def _call(function: np.ufunc, f: Frame, *given: Value, **named: Value) -> Value:
    operands = given[: function.nin]
    named |= dict(zip(_KEYWORDS, given[function.nin :], strict=False))
    out, where, dtype = (named.get(name, static(None)) for name in _KEYWORDS)
    _require_numbers(f, operands)
    element = None if dtype.type is NONE else allocation.element_named(f, dtype)

    def on_numbers(*values: Value) -> Value:
        if element is not None:
            values = tuple(cast(f, numbers.as_scalar(f, x, True), element) for x in values)
        return ON_NUMBERS[function](f, *values)

    result = elementwise.apply(f, on_numbers, operands)
    out = f.parts(out)[0] if is_tuple(out) and len(f.parts(out)) == 1 else out
    if out.type is NONE:  # What `where` leaves out is unspecified.
        return result
    if where.type is not NONE and where.known is not True and isinstance(out.type, Array):
        result = f.call(static(np.where), [where, result, out])
    elementwise.assign_result(f, out, result)
    return out


@method(np.ufunc, "at")
def _at(f: Frame, function: Value, a: Value, indices: Value, b: Value | None = None, /) -> None:
    """Applies the ufunc once for each time that an element is named."""
    assert isinstance(function.type, Static)
    known, operands = function.type.value, [] if b is None else [b]
    if not known_function(known) or known not in ON_NUMBERS:
        f.refuse(f"{known.__name__}.at", "Write it as a loop over the indices.")
    if not isinstance(a.type, Array):
        f.fail(TypeError, "first operand must be array")
    if 1 + len(operands) != known.nin:
        f.fail(ValueError, f"{known.__name__}.at takes {known.nin} operand(s)")
    _require_numbers(f, operands)
    arrays.combine_at(f, a, indices, functools.partial(ON_NUMBERS[known], f), operands)
