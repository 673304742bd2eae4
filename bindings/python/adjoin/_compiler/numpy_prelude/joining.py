"""New arrays that are pieced together from others."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, AxisOfItems, implements
from adjoin._compiler.numpy_prelude.indexers import as_columns
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    counting,
    dtype_of_items,
    innermost_axis,
    picked,
    place,
    reused,
    stretched,
    unsupported,
    with_new_axes,
)
from adjoin._compiler.numpy_prelude.sequences import (
    along,
    as_tuple,
    flat_unless,
    folded,
    mapped,
    multiplied,
    replaced,
)


def _as_it_is(a: Any, axis: Any) -> Any:
    return np.asarray(a)


def _flat(a: Any, axis: Any) -> Any:
    return np.ravel(a)


def _with_axis(a: Any, axis: Any) -> Any:
    return with_new_axes(np.asarray(a), (axis,))


def _as_vector(a: Any, axis: Any) -> Any:
    return np.atleast_1d(a)


def _as_rows(a: Any, axis: Any) -> Any:
    return np.atleast_2d(a)


def _as_columns(a: Any, axis: Any) -> Any:
    return as_columns(a)


def _as_layers(a: Any, axis: Any) -> Any:
    return np.atleast_3d(a)


def _add_length(length: Any, item: Any, prepare: Any, axis: Any, shape: Any) -> Any:
    own, others = prepare(item, axis).shape, axes_but(len(shape), (axis,))
    if len(own) != len(shape) or picked(own, others) != picked(shape, others):
        raise ValueError("the arrays' shapes must match, except along the axis that joins them")
    return length + own[axis]


def _add_piece(start: Any, item: Any, prepare: Any, axis: Any, result: Any) -> Any:
    piece = prepare(item, axis)
    if piece.ndim == result.ndim:
        place(result, piece, replaced((0,) * piece.ndim, axis, start))
        start += piece.shape[axis]
    return start


def _joined(items: Any, prepare: Any, axis: Any, dtype: Any) -> Any:
    if len(items) == 0:
        raise ValueError("need at least one array to concatenate")
    shape = prepare(items[0], axis).shape
    length = folded(_add_length, 0, items, prepare, axis, shape)
    dtype = dtype_of_items(items) if dtype is None else dtype
    result = np.empty(replaced(shape, axis, length), dtype)
    folded(_add_piece, 0, items, prepare, axis, result)
    return result


@implements(np.concatenate, out=True)
def concatenate(arrays: Any, /, axis: AxisOfItems = 0, *, dtype: Any = None) -> Any:
    if axis is None:
        return _joined(arrays, _flat, 0, dtype)
    return _joined(arrays, _as_it_is, axis, dtype)


@implements(np.stack, out=True)
def stack(arrays: Any, axis: Axis = 0, *, dtype: Any = None) -> Any:
    return _joined(arrays, _with_axis, axis, dtype)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    if len(tup) > 0 and np.ndim(tup[0]) > 1:
        return _joined(tup, _as_vector, 1, dtype)
    return _joined(tup, _as_vector, 0, dtype)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return _joined(tup, _as_rows, 0, dtype)


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return _joined(tup, _as_columns, 1, None)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return _joined(tup, _as_layers, 2, None)


def _depth_and_rank(blocks: Any) -> Any:
    if isinstance(blocks, list):
        unsupported("np.block of a list that is made elsewhere", "Write the lists in the call.")
    if not isinstance(blocks, tuple):
        return 0, np.ndim(blocks)
    return _depth_and_rank(blocks[0])[0] + 1, folded(_greater_rank, 0, blocks)


def _greater_rank(rank: Any, blocks: Any) -> Any:
    return max(rank, _depth_and_rank(blocks)[1])


def _assembled(blocks: Any, depth: Any, rank: Any) -> Any:
    if isinstance(blocks, tuple) != (depth > 0):
        raise ValueError("List depths are mismatched")
    if depth == 0:
        return np.asarray(blocks)[(*(None,) * (rank - np.ndim(blocks)), ...)]
    return concatenate(mapped(_assembled, blocks, depth - 1, rank), rank - depth)


@implements(np.block)
def block(arrays: Any) -> Any:
    """The lists must be written in the call."""
    depth, rank = _depth_and_rank(arrays)
    return _assembled(arrays, depth, max(depth, rank)) if depth > 0 else np.array(arrays)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Axis = None) -> Any:
    """At one index."""
    a, axis = flat_unless(arr, axis)
    if not isinstance(obj, (int, np.integer)):
        unsupported("np.insert at several indices", "Assign to parts of a new array.")
    if not -a.shape[axis] <= obj <= a.shape[axis]:
        raise IndexError("the index is out of bounds")
    piece = np.asarray(values, a.dtype)
    piece = np.moveaxis(piece[(*(None,) * (a.ndim - piece.ndim), ...)], 0, axis)
    piece = np.broadcast_to(piece, replaced(a.shape, axis, piece.shape[axis]))
    return concatenate((a[along(axis, slice(obj))], piece, a[along(axis, slice(obj, None))]), axis)


@implements(np.append)
def append(arr: Any, values: Any, axis: Axis = None) -> Any:
    return concatenate((arr, values), axis)


def _rolled(a: Any, shift: Any, axis: Any) -> Any:
    size = a.shape[axis]
    cut = size - shift % max(size, 1)
    if axis < innermost_axis(a):  # Whole rows move, so a loop can read them where they are.
        return a[along(axis, (counting(size) + cut) % max(size, 1))]
    result, corner = np.empty(a.shape, a.dtype), (0,) * a.ndim
    place(result, a[along(axis, slice(cut, None))], corner)
    place(result, a[along(axis, slice(cut))], replaced(corner, axis, size - cut))
    return result


def _rolled_along(a: Any, shifts: Any, axes: Any) -> Any:
    a = _rolled(a, int(shifts[0]), axes[0])
    if len(shifts) == len(axes) == 1:
        return a
    if len(shifts) != len(axes) and len(shifts) != 1 and len(axes) != 1:
        raise ValueError("`shift` and `axis` must have one length")
    return _rolled_along(a, shifts[1:] or shifts, axes[1:] or axes)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Axis = None) -> Any:
    a = np.asarray(a)
    if axis is None:
        return _rolled_along(np.ravel(a), as_tuple(shift), (0,)).reshape(a.shape)
    return _rolled_along(a, as_tuple(shift), as_tuple(axis))


def _interleaved(counts: Any, shape: Any) -> Any:
    return (counts[0], shape[0], *_interleaved(counts[1:], shape[1:])) if shape else ()


@implements(np.tile)
def tile(A: Any, reps: Any) -> Any:
    a, counts = np.asarray(A), as_tuple(reps)
    a = a[(*(None,) * max(len(counts) - a.ndim, 0), ...)]
    counts = (1,) * (a.ndim - len(counts)) + counts
    spaced = a[(*(None, slice(None)) * a.ndim, ...)]
    return stretched(spaced, _interleaved(counts, a.shape)).reshape(multiplied(counts, a.shape))


@implements(np.repeat, methods="repeat")
def repeat(a: Any, repeats: Any, axis: Axis = None) -> Any:
    a, axis = flat_unless(a, axis)
    counts = np.broadcast_to(repeats, (a.shape[axis],))
    if np.any(counts < 0):
        raise ValueError("repeats may not contain negative values")
    origins, end = np.empty(counts.sum(), int), 0
    for i, count in enumerate(counts):
        origins[end : end + count] = i
        end += int(count)
    return a[along(axis, origins)]


def _origins(size: Any, before: Any, after: Any, mode: Any) -> Any:
    """Where each element of a padded axis comes from."""
    if size == 0 and before + after > 0:
        raise ValueError("can't extend an empty axis, except with a constant")
    i = np.arange(size + before + after) - before
    if mode == "edge":
        return np.clip(i, 0, size - 1)
    if mode == "wrap":
        return i % size
    if mode == "reflect":
        return size - 1 - abs(i % max(2 * size - 2, 1) - (size - 1))
    if mode == "symmetric":
        return np.minimum(i % (2 * size), 2 * size - 1 - i % (2 * size))
    return unsupported("np.pad with this mode", "See docs/numpy.md for those that are known.")


def _padded(a: Any, axis: Any, widths: Any, mode: Any, values: Any) -> Any:
    before, after, size = int(widths[axis, 0]), int(widths[axis, 1]), a.shape[axis]
    if before < 0 or after < 0:
        raise ValueError("index can't contain negative values")
    if mode != "constant":
        return a[along(axis, _origins(size, before, after, mode))]
    result = np.empty(replaced(a.shape, axis, before + size + after), a.dtype)
    place(result, a, replaced((0,) * a.ndim, axis, before))
    result[along(axis, slice(before))] = values[axis, 0]
    result[along(axis, slice(before + size, None))] = values[axis, 1]
    return result


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    """The modes are `constant`, `edge`, `wrap`, `reflect` and `symmetric`."""
    a = reused(np.asarray(array))
    widths = np.broadcast_to(pad_width, (a.ndim, 2))
    values = np.broadcast_to(constant_values, (a.ndim, 2)).astype(a.dtype)
    return folded(_padded, a, axes_but(a.ndim, ()), widths, mode, values)
