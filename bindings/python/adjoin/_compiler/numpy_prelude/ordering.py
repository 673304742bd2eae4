"""Sorting and searching. NaN counts as the largest number, as in NumPy."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, Flag, implements
from adjoin._compiler.numpy_prelude.primitives import axes_but, stacked
from adjoin._compiler.numpy_prelude.reductions import kept
from adjoin._compiler.numpy_prelude.sequences import flat_unless


def _precedes(x: Any, y: Any) -> Any:
    return (x < y) | ((y != y) & (x == x))


def _order_lane(order: Any, a: Any, runs: Any) -> None:
    """A merge sort of the indices, from the bottom up."""
    n, width = len(a), 1
    for i in range(n):
        order[i] = i
    while width < n:
        for i in range(n):
            runs[i] = order[i]
        for low in range(0, n, 2 * width):
            middle, high = min(low + width, n), min(low + 2 * width, n)
            i, j = low, middle
            for k in range(low, high):
                if i < middle and (j == high or not _precedes(a[runs[j]], a[runs[i]])):
                    order[k], i = runs[i], i + 1
                else:
                    order[k], j = runs[j], j + 1
        width *= 2


@implements(np.argsort, methods="argsort")
def argsort(a: Any, axis: Axis = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """It is always stable."""
    a, axis = flat_unless(a, axis)
    order, runs = np.empty(a.shape, int), np.empty(a.shape[axis], int)
    stacked(_order_lane, (1, 1), order.swapaxes(axis, -1), a.swapaxes(axis, -1), runs)
    return order


@implements(np.sort)
def sort(a: Any, axis: Axis = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """Equal elements keep their order, and so their own derivatives."""
    a, axis = flat_unless(a, axis)
    return np.take_along_axis(a, argsort(a, axis), axis)


@implements(methods="sort", writes=True)
def sort_in_place(a: Any, /, axis: Axis = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = sort(a, axis)


@implements(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Axis = -1) -> Any:
    """It sorts in full."""
    a, axis = flat_unless(a, axis)
    if np.any((np.asarray(kth) < -a.shape[axis]) | (np.asarray(kth) >= a.shape[axis])):
        raise ValueError("kth is out of bounds")
    return argsort(a, axis)


@implements(np.partition)
def partition(a: Any, kth: Any, axis: Axis = -1) -> Any:
    """It sorts in full."""
    a, axis = flat_unless(a, axis)
    return np.take_along_axis(a, argpartition(a, kth, axis), axis)


def _find_extreme(found: Any, a: Any, is_max: Any) -> None:
    best, place = a[0], 0
    for i in range(1, len(a)):
        x = a[i]
        if (best == best) & ~(x <= best if is_max else x >= best):
            best, place = x, i
    found[()] = place


def _extreme_places(a: Any, axis: Any, keepdims: Any, is_max: Any) -> Any:
    axes = axes_but(np.ndim(a), ()) if axis is None else (axis,)
    a, axis = flat_unless(a, axis)
    if a.shape[axis] == 0:
        raise ValueError("attempt to get argmax or argmin of an empty sequence")
    lanes = np.moveaxis(a, axis, -1)
    found = np.empty(lanes.shape[:-1], int)
    stacked(_find_extreme, (0, 1), found, lanes, is_max)
    return kept(found[()], axes, keepdims)


@implements(np.argmax, methods="argmax")
def argmax(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return _extreme_places(a, axis, keepdims, True)


@implements(np.argmin, methods="argmin")
def argmin(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return _extreme_places(a, axis, keepdims, False)


def _bisect(found: Any, wanted: Any, a: Any, is_right: Any) -> None:
    low, high, x = 0, len(a), wanted[()]
    while low < high:
        middle = (low + high) >> 1
        if not _precedes(x, a[middle]) if is_right else _precedes(a[middle], x):
            low = middle + 1
        else:
            high = middle
    found[()] = low


@implements(np.searchsorted, methods="searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    a, v = np.asarray(a), np.asarray(v)
    if a.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted takes a vector, and a side that is 'left' or 'right'")
    found = np.empty(v.shape, int)
    stacked(_bisect, (0, 0), found, v, a, side == "right")
    return found[()]


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = np.asarray(bins)
    if np.all(bins[:-1] <= bins[1:]):
        return searchsorted(bins, x, "left" if right else "right")
    if not np.all(bins[:-1] >= bins[1:]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - searchsorted(bins[::-1], x, "left" if right else "right")
