"""Functions that pick out elements, or find where they are."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, implements
from adjoin._compiler.numpy_prelude.indexers import unravelled
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    counting,
    diagonals,
    kind_of,
    permuted,
    read_only,
    with_new_axes,
)
from adjoin._compiler.numpy_prelude.sequences import along, flat_unless, mapped, replaced


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    mask = np.not_equal(a, 0).reshape(-1)
    places, count = np.empty(mask.sum() + 1, int), np.int64(0)
    for i in range(len(mask)):
        places[count] = i
        count += mask[i]
    return places[:-1]


@implements(np.nonzero, methods="nonzero")
def nonzero(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim == 0:
        raise ValueError("Calling nonzero on 0d arrays is not allowed")
    return unravelled(flatnonzero(a), a.shape)


@implements(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.stack(nonzero(a), 1)


@implements(np.take, methods="take", out=True)
def take(a: Any, indices: Any, axis: Axis = None) -> Any:
    a, axis = flat_unless(a, axis)
    indices = np.asarray(indices)
    if kind_of(indices.dtype) == "b":
        indices = indices.astype(int)
    return a[along(axis, indices)].copy()


def _counting_along(axis: Any, shape: Any) -> Any:
    return with_new_axes(counting(shape[axis]), axes_but(len(shape), (axis,)))


def _subscript(a: Any, indices: Any, axis: Any) -> Any:
    if indices.ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if kind_of(indices.dtype) not in ("i", "u"):
        raise IndexError("`indices` must be an integer array")
    return replaced(mapped(_counting_along, axes_but(a.ndim, ()), a.shape), axis, indices)


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Axis = -1) -> Any:
    arr, axis = flat_unless(arr, axis)
    return arr[_subscript(arr, indices, axis)]


@implements(np.put_along_axis, writes=True)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Axis) -> None:
    arr[_subscript(arr, indices, axis)] = values


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Axis = None) -> Any:
    a, axis = flat_unless(arr, axis)
    stays = np.ones(a.shape[axis], bool)
    stays[np.asarray(obj) if isinstance(obj, tuple) else obj] = False
    return a[along(axis, stays)]


@implements(np.copyto, writes=True)
def copyto(dst: Any, src: Any, *, where: Any = None) -> None:
    if kind_of(dst.dtype) != "f" and kind_of(np.asarray(src).dtype) == "f":
        raise TypeError("Cannot cast floats to integers according to the rule 'same_kind'")
    dst[...] = src if where is None else np.where(where, np.asarray(src, dst.dtype), dst)


def _as_matrices(a: Any, axis1: Any, axis2: Any) -> Any:
    if axis1 == axis2:
        raise ValueError("axis1 and axis2 cannot be the same")
    return permuted(np.asarray(a), (*axes_but(np.ndim(a), (axis1, axis2)), axis1, axis2))


@implements(np.diagonal, methods="diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Axis = 0, axis2: Axis = 1) -> Any:
    if axis1 > axis2:
        axis1, axis2, offset = axis2, axis1, -offset
    a = _as_matrices(a, axis1, axis2)
    (rows, columns), row, column = a.shape[-2:], max(-offset, 0), max(offset, 0)
    count = max(min(rows - row, columns - column), 0)
    square = a[..., row : row + count, column : column + count]
    return read_only(diagonals(square, (*axes_but(a.ndim - 1, ()), a.ndim - 2)))


@implements(np.trace, methods="trace", out=True)
def trace(a: Any, offset: Any = 0, axis1: Axis = 0, axis2: Axis = 1, dtype: Any = None) -> Any:
    a, row, column = _as_matrices(a, axis1, axis2), max(-offset, 0), max(offset, 0)
    i = counting(max(min(a.shape[-2] - row, a.shape[-1] - column), 0))
    return a[..., i + row, i + column].sum(-1, dtype)


@implements(np.fill_diagonal, writes=True)
def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim < 2 or (a.ndim > 2 and a.shape != (len(a),) * a.ndim):
        raise ValueError("the array must be a matrix, or have axes of one length")
    i, values = counting(min(len(a), a.shape[1])), np.ravel(val)
    if len(values) > 0:
        a[(i,) * a.ndim] = values[i % len(values)]
