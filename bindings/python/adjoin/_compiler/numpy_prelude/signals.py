"""Differences, integrals, interpolation and convolution of sampled functions."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, at_compile_time, implements
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    float_type,
    kind_of,
    require_equal,
    reused,
    with_new_axes,
)
from adjoin._compiler.numpy_prelude.sequences import along, as_tuple, mapped, replaced


def _later(a: Any, axis: Any) -> Any:
    return a[along(axis, slice(1, None))]


def _earlier(a: Any, axis: Any) -> Any:
    return a[along(axis, slice(None, -1))]


def _difference(a: Any, axis: Any) -> Any:
    if kind_of(a.dtype) == "b":
        return _later(a, axis) != _earlier(a, axis)
    return _later(a, axis) - _earlier(a, axis)


def _as_edge(edge: Any, a: Any, axis: Any) -> Any:
    if edge is None:
        return ()
    return (np.broadcast_to(edge, replaced(a.shape, axis, 1)) if np.ndim(edge) == 0 else edge,)


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Axis = -1, prepend: Any = None, append: Any = None) -> Any:
    a = np.asarray(a)
    if n < 0:
        raise ValueError("order must be non-negative")
    if n == 0:
        return a
    if prepend is not None or append is not None:
        a = np.concatenate((*_as_edge(prepend, a, axis), a, *_as_edge(append, a, axis)), axis)
    a = _difference(a, axis)
    if n > 1:
        for _ in range(n - 1):
            a = _difference(a, axis)
    return a


@implements(np.ediff1d)
def ediff1d(ary: Any) -> Any:
    return np.ravel(ary)[1:] - np.ravel(ary)[:-1]


@at_compile_time
def place_of(axis: int, axes: tuple[int, ...]) -> int:
    return axes.index(axis)


def _slope(axis: Any, a: Any, axes: Any, spacings: Any) -> Any:
    step = spacings[place_of(axis, axes) % len(spacings)]
    if a.shape[axis] < 2:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    result = np.empty_like(a)
    lanes, slopes = a.swapaxes(0, axis), result.swapaxes(0, axis)
    if np.ndim(step) == 0:
        slopes[1:-1] = (lanes[2:] - lanes[:-2]) / (2.0 * step)
        slopes[0], slopes[-1] = (lanes[1] - lanes[0]) / step, (lanes[-1] - lanes[-2]) / step
        return result
    if np.shape(step) != (len(lanes),):
        raise ValueError("the coordinates must be a vector that is as long as their axis")
    gaps = np.diff(np.asarray(step, float))[(slice(None), *(None,) * (a.ndim - 1))]
    chords = reused((lanes[1:] - lanes[:-1]) / gaps)
    slopes[1:-1] = (gaps[1:] * chords[:-1] + gaps[:-1] * chords[1:]) / (gaps[1:] + gaps[:-1])
    slopes[0], slopes[-1] = chords[0], chords[-1]
    return result


@implements(np.gradient)
def gradient(f: Any, /, *varargs: Any, axis: Axis = None) -> Any:
    a = np.asarray(f)
    axes = axes_but(a.ndim, ()) if axis is None else as_tuple(axis)
    is_shared = len(varargs) == 1 and np.ndim(varargs[0]) == 0
    if len(varargs) not in (0, len(axes)) and not is_shared:
        raise TypeError("invalid number of arguments")
    slopes = mapped(_slope, axes, np.asarray(a, float_type(a.dtype)), axes, varargs or (1.0,))
    return slopes[0] if len(axes) == 1 else slopes


def trapezia(y: Any, x: Any, dx: Any, axis: Any) -> Any:
    y = np.asarray(y)
    if x is not None and np.ndim(x) == 1:
        dx = with_new_axes(np.diff(x), axes_but(y.ndim, (axis,)))
    elif x is not None:
        dx = np.diff(x, axis=axis - y.ndim)
    return dx * (_later(y, axis) + _earlier(y, axis)) / 2.0


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Axis = -1) -> Any:
    return np.sum(trapezia(y, x, dx, axis), axis - np.ndim(y))


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    """It has derivatives in `x`, `xp` and `fp`. At a knot the piece on the right counts."""
    x, xp, fp = np.asarray(x, float), np.asarray(xp, float), np.asarray(fp, float)
    if xp.ndim != 1 or fp.ndim != 1 or len(xp) == 0:
        raise ValueError("the sample points must be a vector, and not an empty one")
    require_equal(len(xp), len(fp), "xp and fp have lengths {} and {}")
    low = np.maximum(np.minimum(np.searchsorted(xp, x, "right"), len(xp) - 1) - 1, 0)
    high = np.minimum(low + 1, len(xp) - 1)
    start, height = reused(xp[low]), reused(fp[low])
    inside = height + (x - start) * ((fp[high] - height) / (xp[high] - start))
    inside = np.where(x == xp[-1], fp[-1], inside)
    inside = np.where(x > xp[-1], fp[-1] if right is None else right, inside)
    return np.where(x < xp[0], fp[0] if left is None else left, inside)


def _full_convolution(a: Any, v: Any) -> Any:
    if a.ndim != 1 or v.ndim != 1 or len(a) == 0 or len(v) == 0:
        raise ValueError("the operands must be vectors, and not empty ones")
    result = np.zeros(len(a) + len(v) - 1, np.result_type(a, v))
    for k in range(len(v)):
        result[k : k + len(a)] += v[k] * a
    return result


def _part(full: Any, shorter: Any, mode: Any, leans_right: Any) -> Any:
    if mode not in ("full", "same", "valid"):
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    if mode == "full":
        return full
    start = shorter - 1 if mode == "valid" else (shorter - 1 + leans_right) // 2
    return full[start : start + len(full) - (shorter - 1) * (1 + (mode == "valid"))]


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = np.atleast_1d(a, v)
    return _part(_full_convolution(a, v), min(len(a), len(v)), mode, False)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = np.asarray(a), np.asarray(v)
    return _part(_full_convolution(a, v[::-1]), min(len(a), len(v)), mode, len(v) > len(a))
