"""Functions of each element that are not operations of the IR."""

import math
from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import implements
from adjoin._compiler.numpy_prelude.primitives import (
    as_floats,
    each_element,
    kind_of,
    read_only,
    reused,
    select,
)
from adjoin._compiler.ufuncs import ufunc


@ufunc(np.logical_and, in_prelude=True)
def logical_and(x: Any, y: Any) -> Any:
    return np.bool_(x) & np.bool_(y)


@ufunc(np.logical_or, in_prelude=True)
def logical_or(x: Any, y: Any) -> Any:
    return np.bool_(x) | np.bool_(y)


@ufunc(np.logical_xor, in_prelude=True)
def logical_xor(x: Any, y: Any) -> Any:
    return np.bool_(x) ^ np.bool_(y)


@ufunc(np.logical_not, in_prelude=True)
def logical_not(x: Any) -> Any:
    return ~np.bool_(x)


@ufunc(np.signbit, in_prelude=True)
def signbit(x: Any) -> Any:
    return np.copysign(1.0, x) < 0


@ufunc(np.conjugate, in_prelude=True)
def conjugate(x: Any) -> Any:
    return np.multiply(x, np.int8(1)) if isinstance(x, (bool, np.bool_)) else np.positive(x)


@ufunc(np.reciprocal, in_prelude=True)
def reciprocal(x: Any) -> Any:
    x = np.positive(x)
    return 1 / x if kind_of(x.dtype) == "f" else select(abs(x) == 1, x, 0)


@ufunc(np.float_power, in_prelude=True)
def float_power(x: Any, y: Any) -> Any:
    return np.float64(x) ** y


@ufunc(np.deg2rad, np.radians, in_prelude=True)
def radians(x: Any) -> Any:
    return as_floats(x)[0] * (math.pi / 180)


@ufunc(np.rad2deg, np.degrees, in_prelude=True)
def degrees(x: Any) -> Any:
    return as_floats(x)[0] * (180 / math.pi)


@ufunc(np.heaviside, in_prelude=True)
def heaviside(x: Any, y: Any) -> Any:
    x, y = as_floats(x, y)
    return select(x == 0, y, np.maximum(np.sign(x), 0))


def _larger_and_gap(x: Any, y: Any) -> Any:
    """Unlike `abs`, this leaves the derivatives right where the two are equal."""
    x, y = as_floats(x, y)
    larger, smaller = select(x > y, x, y), select(x > y, y, x)
    return larger, select((x == y) & (abs(x) == math.inf), 0, smaller - larger)


@ufunc(np.logaddexp, in_prelude=True)
def logaddexp(x: Any, y: Any) -> Any:
    larger, gap = _larger_and_gap(x, y)
    return larger + np.log1p(np.exp(gap))


@ufunc(np.logaddexp2, in_prelude=True)
def logaddexp2(x: Any, y: Any) -> Any:
    larger, gap = _larger_and_gap(x, y)
    return larger + np.log1p(np.exp2(gap)) / math.log(2)


@implements(np.where)
def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    """The side that is dropped contributes nothing, even if it is NaN."""
    if x is None and y is None:
        return np.nonzero(condition)
    if x is None or y is None:
        raise ValueError("either both or neither of x and y should be given")
    return each_element(select, condition, x, y)


def _first_chosen(conditions: Any, choices: Any, default: Any) -> Any:
    if isinstance(conditions, tuple) and isinstance(choices, tuple):
        if len(conditions) == 0 or len(choices) == 0:
            return default
        rest = _first_chosen(conditions[1:], choices[1:], default)
        return np.where(conditions[0], choices[0], rest)
    for k in reversed(range(len(conditions))):
        default = np.where(conditions[k], choices[k], default)
    return default


@implements(np.select)
def choose_by_conditions(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("there must be one choice for each condition, and at least one")
    return _first_chosen(condlist, choicelist, default)


@implements(np.clip, methods="clip", out=True)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """At a bound, the derivative goes to `a`."""
    low, high = a_min if min is None else min, a_max if max is None else max
    a = np.positive(a) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def _rounded(x: Any, scale: Any, divides: Any) -> Any:
    (real,) = as_floats(x)
    if kind_of(x.dtype) != "f":
        return select(divides, np.rint(np.float64(x) / scale) * scale, x).astype(x.dtype)
    return select(divides, np.rint(real / scale) * scale, np.rint(real * scale) / scale)


@implements(np.round, np.around, methods="round", out=True)
def around(a: Any, decimals: Any = 0) -> Any:
    a = np.positive(a)
    return each_element(_rounded, a, math.pow(10.0, abs(decimals)), decimals < 0)


@implements(np.real, methods="conj conjugate")
def real(val: Any) -> Any:
    return np.asarray(val) if isinstance(val, (tuple, list)) else val


@implements(np.imag)
def imag(val: Any) -> Any:
    return read_only(np.zeros_like(val))[()]


def _sinc(x: Any) -> Any:
    """Near zero the quotient's derivatives cancel badly, so the series takes over."""
    angle = math.pi * x
    square = angle * angle
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72)))
    return select(abs(angle) < 0.1, series, np.sin(angle) / angle)


@implements(np.sinc)
def sinc(x: Any) -> Any:
    return each_element(_sinc, x)


def _finite(x: Any, nan: Any, high: Any, low: Any) -> Any:
    if kind_of(x.dtype) != "f":
        return x
    high = np.finfo(x.dtype).max if high is None else high
    low = np.finfo(x.dtype).min if low is None else low
    x = select(x == math.inf, high, select(x == -math.inf, low, x)).astype(x.dtype)
    return select(x != x, nan, x).astype(x.dtype)


@implements(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    return each_element(_finite, np.asarray(x), nan, posinf, neginf)


def _is_close(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: Any) -> Any:
    a, b = as_floats(a, b)
    is_near = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)
    return is_near | (a == b) | (np.isnan(a) & np.isnan(b) & equal_nan)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return each_element(_is_close, a, b, rtol, atol, equal_nan)


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    a1, a2 = np.asarray(a1), np.asarray(a2)
    return a1.shape == a2.shape and bool(np.all(a1 == a2))


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = np.asarray(p), reused(np.asarray(x))
    y = np.zeros_like(x, np.result_type(p, x))[()]
    for coefficient in p:
        y = y * x + coefficient
    return y
