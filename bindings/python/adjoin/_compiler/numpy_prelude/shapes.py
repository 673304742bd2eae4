"""Views with other shapes, and questions about shape."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, NewAxis, at_compile_time, implements
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    permuted,
    repeated,
    reshaped,
    size_of,
    windows,
    with_new_axes,
)
from adjoin._compiler.numpy_prelude.sequences import along, as_tuple, folded, mapped


@implements(np.shape)
def shape_of(a: Any) -> Any:
    return () if isinstance(a, (int, float, np.generic)) else np.asarray(a).shape


@implements(np.ndim)
def rank_of(a: Any) -> Any:
    return len(shape_of(a))


@implements(np.size)
def count_of(a: Any, axis: Axis = None) -> Any:
    return np.asarray(a).size if axis is None else shape_of(a)[axis]


@implements(np.isscalar)
def isscalar(element: Any) -> Any:
    return isinstance(element, (int, float, str, np.generic))


@at_compile_time
def is_by_columns(order: Any) -> bool:
    if order not in ("C", "F"):
        raise NotImplementedError("this `order`", 'Write "C" or "F".')
    return bool(order == "F")


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: Any = "C") -> Any:
    """A view just where NumPy's is."""
    if is_by_columns(order):
        return reshaped(np.asarray(a).T, as_tuple(shape)[::-1], False).T
    return reshaped(np.asarray(a), shape, False)


@implements(methods="reshape")
def reshape_to(a: Any, /, *shape: Any, order: Any = "C") -> Any:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@implements(np.ravel, methods="ravel")
def ravel(a: Any, order: Any = "C") -> Any:
    return reshaped(np.asarray(a).T if is_by_columns(order) else np.asarray(a), -1, True)


@implements(methods="flatten")
def flatten(a: Any, /, order: Any = "C") -> Any:
    return ravel((np.asarray(a).T if is_by_columns(order) else np.asarray(a)).copy())


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    a = _with_rank(np.asarray(a, dtype), 1)
    return reshaped(ravel(a), a.shape, False)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return ascontiguousarray(np.asarray(a, dtype).T).T


@implements(np.transpose, np.permute_dims)
def transpose(a: Any, axes: Axis = None) -> Any:
    a = np.asarray(a)
    if axes is None:
        return a.T
    if len(as_tuple(axes)) != a.ndim:
        raise ValueError("axes don't match array")
    return permuted(a, as_tuple(axes))


@implements(methods="transpose")
def transpose_to(a: Any, /, *axes: Any) -> Any:
    return np.transpose(a, None if not axes else axes[0] if len(axes) == 1 else axes)


@at_compile_time
def swapped_order(rank: int, first: int, second: int) -> tuple[int, ...]:
    return tuple({first: second, second: first}.get(axis, axis) for axis in range(rank))


@implements(np.swapaxes, methods="swapaxes")
def swapaxes(a: Any, axis1: Axis, axis2: Axis) -> Any:
    return permuted(np.asarray(a), swapped_order(np.ndim(a), axis1, axis2))


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    if np.ndim(x) < 2:
        raise ValueError("a matrix transpose needs at least two dimensions")
    return np.swapaxes(x, -1, -2)


@at_compile_time
def moved_order(rank: int, sources: tuple[int, ...], targets: tuple[int, ...]) -> tuple[int, ...]:
    moved, others = dict(zip(targets, sources, strict=True)), iter(axes_but(rank, sources))
    return tuple(moved[axis] if axis in moved else next(others) for axis in range(rank))


@implements(np.moveaxis)
def moveaxis(a: Any, source: Axis, destination: Axis) -> Any:
    return permuted(np.asarray(a), moved_order(np.ndim(a), as_tuple(source), as_tuple(destination)))


@implements(np.expand_dims)
def expand_dims(a: Any, axis: NewAxis) -> Any:
    return with_new_axes(np.asarray(a), as_tuple(axis))


def _without_axis(a: Any, axis: Any, is_required: Any) -> Any:
    if a.shape[axis] == 1:
        return a[(*along(axis, 0), ...)]
    if is_required:
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a


@implements(np.squeeze, methods="squeeze")
def squeeze(a: Any, axis: Axis = None) -> Any:
    """Without `axis`, the code that follows is compiled for each rank that may result."""
    a = np.asarray(a)
    axes = axes_but(a.ndim, () if axis is None else axes_but(a.ndim, as_tuple(axis)))
    return folded(_without_axis, a, axes[::-1], axis is not None)


def _with_rank(a: Any, rank: Any) -> Any:
    a = np.asarray(a)
    return with_new_axes(a, axes_but(max(rank - a.ndim, 0), ()))


@implements(np.atleast_1d)
def atleast_1d(*arys: Any) -> Any:
    return _with_rank(arys[0], 1) if len(arys) == 1 else mapped(_with_rank, arys, 1)


@implements(np.atleast_2d)
def atleast_2d(*arys: Any) -> Any:
    return _with_rank(arys[0], 2) if len(arys) == 1 else mapped(_with_rank, arys, 2)


@implements(np.atleast_3d)
def atleast_3d(ary: Any, /) -> Any:
    a = np.asarray(ary)
    return a if a.ndim > 2 else _with_rank(a, 2)[..., None]


def _flipped(a: Any, axis: Any) -> Any:
    return a[along(axis, slice(None, None, -1))]


@implements(np.flip)
def flip(m: Any, axis: Axis = None) -> Any:
    m = np.asarray(m)
    return folded(_flipped, m, axes_but(m.ndim, ()) if axis is None else as_tuple(axis))


@implements(np.flipud)
def flipud(m: Any) -> Any:
    return np.flip(m, 0)


@implements(np.fliplr)
def fliplr(m: Any) -> Any:
    return np.flip(m, 1)


@implements(np.rot90)
def rot90(m: Any, k: Any = 1, axes: Axis = (0, 1)) -> Any:
    m, (first, second) = np.asarray(m), axes
    if k % 2 == 0:
        return m if k % 4 == 0 else np.flip(m, axes)
    return np.swapaxes(np.flip(m, second) if k % 4 == 1 else np.flip(m, first), first, second)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    return repeated(np.asarray(array), shape)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> Any:
    """The views are read-only."""
    return mapped(broadcast_to, args, np.broadcast_shapes(*mapped(shape_of, args)))


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Any, window_shape: Any, axis: Axis = None) -> Any:
    """An axis may be named only once."""
    x, widths = np.asarray(x), np.broadcast_shapes(window_shape)
    axes = axes_but(x.ndim, ()) if axis is None else as_tuple(axis)
    if len(widths) != len(axes):
        raise ValueError("there must be one axis for each length of the window")
    return windows(x, widths, axes)


def _cut(a: Any, axis: Any, start: Any, stop: Any) -> Any:
    return a[along(axis, slice(start, stop))]


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Axis = 0) -> Any:
    a = np.asarray(ary)
    if np.ndim(indices_or_sections) == 0:
        count = int(indices_or_sections)
        if count <= 0:
            raise ValueError("number sections must be larger than 0.")
        size, extra = divmod(a.shape[axis], count)
        ends = np.arange(count + 1) * size + np.minimum(np.arange(count + 1), extra)
    else:
        ends = np.concatenate(((0,), np.asarray(indices_or_sections, int), (a.shape[axis],)))
    return [_cut(a, axis, ends[k], ends[k + 1]) for k in range(len(ends) - 1)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Axis = 0) -> Any:
    if np.ndim(indices_or_sections) == 0 and np.shape(ary)[axis] % indices_or_sections != 0:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@implements(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return np.split(ary, indices_or_sections)


@implements(methods="tolist")
def tolist(a: Any, /) -> Any:
    return a.item() if a.ndim == 0 else [tolist(row) for row in a]


@implements(np.apply_along_axis, writes=True)
def apply_along_axis(func1d: Any, axis: Axis, arr: Any, *args: Any) -> Any:
    lanes = permuted(np.asarray(arr), (*axes_but(np.ndim(arr), (axis,)), axis))
    outer = lanes.shape[:-1]
    if size_of(outer) == 0:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    rows = np.array([func1d(lanes[index], *args) for index in np.ndindex(outer)])
    result = rows.reshape(outer + rows.shape[1:])
    axes = axes_but(result.ndim, ())
    return permuted(result, axes[:axis] + axes[len(outer) :] + axes[axis : len(outer)])
