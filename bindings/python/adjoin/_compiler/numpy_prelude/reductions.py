"""Sums and other folds along axes, and the statistics that are made of them."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, Flag, at_compile_time, implements
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    float_type,
    fold,
    innermost_axis,
    picked,
    reused,
    size_of,
    stacked,
    with_new_axes,
)
from adjoin._compiler.numpy_prelude.sequences import as_tuple, flat_unless

_ORDERINGS = {np.maximum: 0, np.fmax: 0, np.minimum: 1, np.fmin: 1}


@at_compile_time
def result_dtype(function: Any, dtype: Any, wanted: Any) -> Any:
    return np.dtype(function.accumulate(np.ones(1, dtype), dtype=wanted).dtype.str)


@at_compile_time
def identity_of(function: Any, dtype: Any) -> Any:
    if function in (np.fmax, np.fmin) and dtype.kind == "f":
        return dtype.type(np.nan)
    if function in _ORDERINGS:
        ends = (-np.inf, np.inf) if dtype.kind == "f" else (False, True)
        ends = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else ends
        return dtype.type(ends[_ORDERINGS[function]])
    if function.identity is None or function is np.hypot:
        advice = "Take the last element of `accumulate`, or write a loop."
        raise NotImplementedError(f"{function.__name__}.reduce", advice)
    return np.array(function.identity).astype(dtype)[()]


@at_compile_time
def is_ordering(function: Any) -> bool:
    return function in _ORDERINGS


@at_compile_time
def passes_nan(function: Any, dtype: Any) -> bool:
    return function in (np.maximum, np.minimum) and dtype.kind == "f"


def _extreme(function: Any, a: Any, axes: Any, identity: Any) -> Any:
    """Two loops that vectorise are quicker than one that must look for NaN as it compares."""
    best = fold(np.fmax if function is np.maximum else np.fmin, a, axes, identity)
    nan = fold(np.add, np.where(a != a, a, 0), axes, identity.dtype.type(0))
    return np.where(nan != nan, nan, best)


def axes_named(a: Any, axis: Any) -> Any:
    return axes_but(a.ndim, ()) if axis is None else as_tuple(axis)


def kept(result: Any, axes: Any, keepdims: Any) -> Any:
    return with_new_axes(np.asarray(result), axes) if keepdims and axes else result


@implements(methods="reduce", of=(np.ufunc,), out=True)
def reduce(
    function: Any,
    array: Any,
    /,
    axis: Axis = 0,
    dtype: Any = None,
    *,
    keepdims: Flag = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    a = np.asarray(array)
    axes = axes_named(a, axis)
    identity = identity_of(function, result_dtype(function, a.dtype, dtype))
    if is_ordering(function) and initial is None:
        if where is not None:
            raise ValueError("to use `where` with this reduction, give `initial`")
        if size_of(picked(a.shape, axes)) == 0:
            raise ValueError("zero-size array to a reduction operation which has no identity")
    if where is not None:
        a = np.asarray(np.where(np.broadcast_to(where, a.shape), a, identity))
    if passes_nan(function, identity.dtype) and innermost_axis(a) in axes:
        result = _extreme(function, reused(a), axes, identity)
    else:
        result = fold(function, a, axes, identity)
    if initial is not None:
        result = function(np.asarray(initial).astype(identity.dtype), result)
    return kept(result, axes, keepdims)


@implements(np.sum, methods="sum", out=True)
def total(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: Flag = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    return reduce(np.add, a, axis, dtype, keepdims=keepdims, initial=initial, where=where)


@implements(np.prod, methods="prod", out=True)
def product(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: Flag = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    return reduce(np.multiply, a, axis, dtype, keepdims=keepdims, initial=initial, where=where)


@implements(np.max, np.amax, methods="max", out=True)
def largest(
    a: Any, axis: Axis = None, *, keepdims: Flag = False, initial: Any = None, where: Any = None
) -> Any:
    """In a tie, one element takes the whole derivative."""
    return reduce(np.maximum, a, axis, keepdims=keepdims, initial=initial, where=where)


@implements(np.min, np.amin, methods="min", out=True)
def least(
    a: Any, axis: Axis = None, *, keepdims: Flag = False, initial: Any = None, where: Any = None
) -> Any:
    """In a tie, one element takes the whole derivative."""
    return reduce(np.minimum, a, axis, keepdims=keepdims, initial=initial, where=where)


@implements(np.nanmax)
def largest_number(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return reduce(np.fmax, a, axis, keepdims=keepdims)


@implements(np.nanmin)
def least_number(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return reduce(np.fmin, a, axis, keepdims=keepdims)


@implements(np.ptp)
def ptp(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    a = reused(np.asarray(a))
    return largest(a, axis, keepdims=keepdims) - least(a, axis, keepdims=keepdims)


@implements(np.any, methods="any")
def any_true(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return reduce(np.logical_or, a, axis, bool, keepdims=keepdims)


@implements(np.all, methods="all")
def all_true(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return reduce(np.logical_and, a, axis, bool, keepdims=keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return total(np.not_equal(a, 0), axis, keepdims=keepdims)


@implements(np.mean, methods="mean", out=True)
def mean(
    a: Any, axis: Axis = None, dtype: Any = None, *, keepdims: Flag = False, where: Any = None
) -> Any:
    a = np.asarray(a)
    dtype = float_type(a.dtype) if dtype is None else dtype
    count = size_of(picked(a.shape, axes_named(a, axis)))
    if where is not None:
        count = total(np.broadcast_to(where, a.shape), axis, dtype, keepdims=keepdims)
    return (total(a, axis, dtype, keepdims=keepdims, where=where) / count).astype(dtype, copy=False)


@implements(np.nansum)
def nansum(a: Any, axis: Axis = None, dtype: Any = None, *, keepdims: Flag = False) -> Any:
    a = reused(np.asarray(a))
    return total(a, axis, dtype, keepdims=keepdims, where=a == a)


@implements(np.nanmean)
def nanmean(a: Any, axis: Axis = None, dtype: Any = None, *, keepdims: Flag = False) -> Any:
    a = reused(np.asarray(a))
    return mean(a, axis, dtype, keepdims=keepdims, where=a == a)


@implements(np.var, methods="var", out=True)
def variance(
    a: Any, axis: Axis = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Flag = False
) -> Any:
    a = reused(np.asarray(a))
    squares = total(
        np.square(a - mean(a, axis, dtype, keepdims=True)), axis, dtype, keepdims=keepdims
    )
    freedom = max(size_of(picked(a.shape, axes_named(a, axis))) - ddof, 0)
    return (squares / freedom).astype(squares.dtype, copy=False)


@implements(np.std, methods="std", out=True)
def deviation(
    a: Any, axis: Axis = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Flag = False
) -> Any:
    return np.sqrt(variance(a, axis, dtype, ddof=ddof, keepdims=keepdims))


@implements(np.nanvar)
def nanvar(a: Any, axis: Axis = None, *, ddof: Any = 0, keepdims: Flag = False) -> Any:
    a = reused(np.asarray(a))
    gaps = a - nanmean(a, axis, keepdims=True)
    squares = total(gaps * gaps, axis, keepdims=keepdims, where=a == a)
    freedom = total(a == a, axis, squares.dtype, keepdims=keepdims) - ddof
    return np.where(freedom > 0, squares / freedom, np.nan)


@implements(np.nanstd)
def nanstd(a: Any, axis: Axis = None, *, ddof: Any = 0, keepdims: Flag = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


@implements(np.average)
def average(a: Any, axis: Axis = None, weights: Any = None, *, keepdims: Flag = False) -> Any:
    a = np.asarray(a)
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    weights = reused(np.asarray(weights))
    dtype = np.result_type(float_type(a.dtype), weights)
    if weights.ndim == 1 and isinstance(axis, int):
        if len(weights) != a.shape[axis]:
            raise ValueError("Shape of weights must be consistent with shape of a along axis")
        weights = with_new_axes(weights, axes_but(a.ndim, (axis,)))
    elif weights.shape != a.shape:
        raise TypeError("One axis must be specified when shapes of a and weights differ")
    scale = total(weights, axis, dtype, keepdims=keepdims)
    if np.any(scale == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return total(np.multiply(a, weights, dtype=dtype), axis, keepdims=keepdims) / scale


def _accumulate_lane(result: Any, a: Any, function: Any) -> None:
    if len(a) > 0:
        result[0] = running = a[0].astype(result.dtype)
        for i in range(1, len(a)):
            result[i] = running = function(running, a[i].astype(result.dtype)).astype(result.dtype)


@implements(methods="accumulate", of=(np.ufunc,), out=True)
def accumulate(function: Any, array: Any, /, axis: Axis = 0, dtype: Any = None) -> Any:
    a = np.asarray(array)
    result = np.empty(a.shape, result_dtype(function, a.dtype, dtype))
    stacked(_accumulate_lane, (1, 1), result.swapaxes(axis, -1), a.swapaxes(axis, -1), function)
    return result


@implements(np.cumsum, methods="cumsum", out=True)
def cumsum(a: Any, axis: Axis = None, dtype: Any = None) -> Any:
    a, axis = flat_unless(a, axis)
    return accumulate(np.add, a, axis, dtype)


@implements(np.cumprod, methods="cumprod", out=True)
def cumprod(a: Any, axis: Axis = None, dtype: Any = None) -> Any:
    a, axis = flat_unless(a, axis)
    return accumulate(np.multiply, a, axis, dtype)


@implements(methods="reduceat", of=(np.ufunc,))
def reduceat(function: Any, array: Any, indices: Any, /, axis: Axis = 0) -> Any:
    a, starts = np.asarray(array).swapaxes(0, axis), np.asarray(indices)
    if np.any((starts < 0) | (starts >= len(a))):
        raise IndexError("an index of reduceat is out of bounds")
    result = np.empty((len(starts), *a.shape[1:]), result_dtype(function, a.dtype, None))
    for k in range(len(starts)):
        start, end = int(starts[k]), int(starts[k + 1]) if k + 1 < len(starts) else len(a)
        result[k] = reduce(function, a[start : max(end, start + 1)], 0)
    return result.swapaxes(0, axis)


@implements(methods="outer", of=(np.ufunc,), out=True)
def outer(function: Any, a: Any, b: Any, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    return function(a[(..., *(None,) * b.ndim)], b)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    x = np.asarray(x)
    if x.ndim != 1 or minlength < 0 or np.any(x < 0):
        raise ValueError("bincount takes a vector and a length, neither of them negative")
    size = max(int(x.max()) + 1, minlength) if len(x) > 0 else minlength
    if weights is not None and np.shape(weights) != x.shape:
        raise ValueError("The weights and list don't have the same length")
    counts = np.zeros(size, int if weights is None else float)
    np.add.at(counts, x, 1 if weights is None else weights)
    return counts
