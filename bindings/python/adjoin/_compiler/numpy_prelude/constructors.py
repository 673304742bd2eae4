"""Ranges, grids and patterned matrices."""

import math
from typing import Any

import numpy as np

from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.numpy_calls import Flag, implements
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    counting,
    not_negative,
    stretched,
    with_new_axes,
)
from adjoin._compiler.numpy_prelude.sequences import mapped


@implements(np.arange)
def arange(start: Any, /, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if stop is None and step is None and isinstance(start, int):
        return np.asarray(counting(not_negative(start)), dtype)
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    count = max(0, math.ceil((float(stop) - float(start)) / float(step)))
    steps = np.asarray(counting(count), np.result_type(int, start, stop, step))
    return np.asarray(start + steps * step, dtype)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Flag = False,
    dtype: Any = None,
) -> Any:
    gap = np.subtract(np.multiply(stop, 1.0) if np.ndim(stop) else stop * 1.0, start)
    intervals = int(num) - 1 if endpoint else int(num)
    i = counting(num)[(slice(None), *(None,) * gap.ndim)]
    points = start + i.astype(gap.dtype) * (gap / max(intervals, 1))
    points = np.where((i == intervals) & (i > 0), stop, points).astype(gap.dtype)
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in ("i", "u") else points).astype(dtype)
    return (points, gap / (intervals if intervals > 0 else math.nan)) if retstep else points


@implements(np.logspace)
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    return float(base) ** linspace(start, stop, num, endpoint)


@implements(np.geomspace)
def geomspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    start, stop = np.asarray(start, float), np.asarray(stop, float)
    if np.any(start == 0) or np.any(stop == 0):
        raise ValueError("Geometric sequence cannot include zero")
    points = start * np.exp(linspace(0.0, np.log(stop / start), num, endpoint))
    if endpoint and num > 1:
        points[-1] = stop
    return points


@intrinsic(np.fromiter, in_prelude=True, takes_generator=True)
def fromiter(iterable: Any, /, dtype: Any) -> Any:
    return np.array(list(iterable), dtype)


def diagonal_numbers(rows: Any, columns: Any) -> Any:
    """Of each element of a matrix: 0 on the main diagonal, and more above it."""
    return counting(rows if columns is None else columns) - counting(rows)[:, None]


@implements(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (diagonal_numbers(N, M) == k).astype(dtype)


@implements(np.identity)
def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (diagonal_numbers(N, M) <= k).astype(dtype)


@implements(np.tril)
def tril(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return np.where(diagonal_numbers(m.shape[-min(m.ndim, 2)], m.shape[-1]) <= k, m, False)


@implements(np.triu)
def triu(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return np.where(diagonal_numbers(m.shape[-min(m.ndim, 2)], m.shape[-1]) >= k, m, False)


@implements(np.tril_indices)
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(diagonal_numbers(n, m) <= k)


@implements(np.triu_indices)
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(diagonal_numbers(n, m) >= k)


@implements(np.diag_indices)
def diag_indices(n: Any) -> Any:
    return (counting(n),) * 2


def _order_of(arr: Any) -> Any:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return len(arr)


@implements(np.tril_indices_from)
def tril_indices_from(arr: Any, k: Any = 0) -> Any:
    return tril_indices(_order_of(arr), k, arr.shape[-1])


@implements(np.triu_indices_from)
def triu_indices_from(arr: Any, k: Any = 0) -> Any:
    return triu_indices(_order_of(arr), k, arr.shape[-1])


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> Any:
    if arr.ndim < 2 or arr.shape != (len(arr),) * arr.ndim:
        raise ValueError("the array must have two or more axes, all of one length")
    return (counting(len(arr)),) * arr.ndim


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    n = len(x) if N is None else N
    powers = np.ones((len(x), n), np.result_type(x, int))
    for k in range(1, n):
        own, lower = (k, k - 1) if increasing else (n - 1 - k, n - k)
        for i in range(len(x)):
            powers[i, own] = powers[i, lower] * x[i]
    return powers


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> Any:
    v = np.asarray(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    matrix = np.zeros((len(v) + abs(k),) * 2, v.dtype)
    for i in range(len(v)):
        matrix[i + max(-k, 0), i + max(k, 0)] = v[i]
    return matrix


def _grid(axis: Any, vectors: Any, sparse: Any) -> Any:
    line = with_new_axes(vectors[axis], axes_but(len(vectors), (axis,)))
    return line.copy() if sparse else stretched(line, mapped(len, vectors))


def _first_two_swapped(items: Any) -> Any:
    return items[1::-1] + items[2:]


@implements(np.meshgrid)
def meshgrid(*xi: Any, indexing: Any = "xy", sparse: Flag = False) -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    vectors, axes = mapped(np.ravel, xi), axes_but(len(xi), ())
    if indexing == "ij":
        return mapped(_grid, axes, vectors, sparse)
    return mapped(_grid, _first_two_swapped(axes), _first_two_swapped(vectors), sparse)
