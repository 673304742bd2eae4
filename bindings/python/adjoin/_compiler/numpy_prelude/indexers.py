"""NumPy's objects that are subscripted or looped over, and the functions that make indices."""

from typing import Any

import numpy as np

from adjoin._compiler import allocation
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.numpy_calls import Flag, implements
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    counting,
    kind_of,
    reused,
    size_of,
    unsupported,
    with_new_axes,
)
from adjoin._compiler.numpy_prelude.sequences import as_tuple, mapped
from adjoin._compiler.values import Value


@intrinsic(np.ndenumerate)
def _ndenumerate(f: Frame, arr: Value) -> Value:
    """To be looped over where it is made."""
    return f.struct(np.ndenumerate, [allocation.as_array(f, arr)])


def base_of(flat: Any) -> Any:
    return flat.base


@intrinsic(base_of)
def _base_of(f: Frame, flat: Value) -> Value:
    return f.parts(flat)[0]


def unravelled(places: Any, shape: Any) -> Any:
    if len(shape) <= 1:
        return (places,) * len(shape)
    return (*unravelled(reused(places // shape[-1]), shape[:-1]), places % shape[-1])


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    places, shape = np.asarray(indices), np.broadcast_shapes(shape)
    if kind_of(places.dtype) == "f":
        raise TypeError("only int indices permitted")
    if np.any((places < 0) | (places >= size_of(shape))):
        raise ValueError("an index is out of bounds for an array of this shape")
    return unravelled(places.astype(int)[()], shape)


def _flat_subscript(a: Any, index: Any) -> Any:
    if not isinstance(index, (int, np.integer)):
        return unravelled(reused(counting(a.size)[index]), a.shape)
    if not -a.size <= index < a.size:
        raise IndexError("the index is out of bounds for the array's size")
    return unravelled(int(index) % a.size, a.shape)


@implements(methods="__getitem__", of=(np.flatiter,))
def flat_item(flat: Any, index: Any, /) -> Any:
    return base_of(flat)[_flat_subscript(base_of(flat), index)]


@implements(methods="__setitem__", of=(np.flatiter,), writes=True)
def set_flat_item(flat: Any, index: Any, value: Any, /) -> None:
    base_of(flat)[_flat_subscript(base_of(flat), index)] = value


def _as_range(item: Any) -> Any:
    """The compiler holds an imaginary step, which counts points, in a tuple."""
    if isinstance(item, str):
        unsupported("a directive to np.r_ or np.c_", "Use np.concatenate or np.stack.")
    if not isinstance(item, slice):
        return item
    start = 0 if item.start is None else item.start
    if isinstance(item.step, tuple):
        return np.linspace(start, item.stop, int(abs(item.step[0])))
    return np.arange(start, item.stop, item.step)


def _common_dtype(items: Any) -> Any:
    return np.result_type(*mapped(_weak_or_array, items))


def _weak_or_array(item: Any) -> Any:
    return np.asarray(item) if isinstance(item, (list, tuple)) else item


@implements(methods="__getitem__", of=(type(np.r_),))
def by_rows(owner: Any, key: Any, /) -> Any:
    items = mapped(_as_range, as_tuple(key))
    return np.concatenate(mapped(np.atleast_1d, items), dtype=_common_dtype(items))


@implements(methods="__getitem__", of=(type(np.c_),))
def by_columns(owner: Any, key: Any, /) -> Any:
    items = mapped(_as_range, as_tuple(key))
    return np.concatenate(mapped(as_columns, items), -1, dtype=_common_dtype(items))


def as_columns(a: Any) -> Any:
    return np.asarray(a) if np.ndim(a) > 1 else np.atleast_1d(a)[:, None]


def _grids(key: Any, sparse: Any) -> Any:
    lines = mapped(_as_range, key)
    lines = mapped(np.asarray, lines, np.result_type(*lines))
    return np.meshgrid(*lines, indexing="ij", sparse=sparse)


@implements(methods="__getitem__", of=(type(np.mgrid),))
def dense_grid(owner: Any, key: Any, /) -> Any:
    return np.stack(_grids(key, False)) if isinstance(key, tuple) else _as_range(key)


@implements(methods="__getitem__", of=(type(np.ogrid),))
def open_grid(owner: Any, key: Any, /) -> Any:
    return _grids(key, True) if isinstance(key, tuple) else _as_range(key)


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: Flag = False) -> Any:
    lines = mapped(np.asarray, mapped(counting, dimensions), dtype)
    grids = np.meshgrid(*lines, indexing="ij", sparse=sparse)
    return grids if sparse else np.stack(grids)


def _open_index(axis: Any, sequences: Any) -> Any:
    index = np.asarray(sequences[axis])
    if index.ndim != 1:
        raise ValueError("Cross index must be 1 dimensional")
    if kind_of(index.dtype) == "b":
        index = np.flatnonzero(index)
    return with_new_axes(index, axes_but(len(sequences), (axis,)))


@implements(np.ix_)
def open_mesh(*args: Any) -> Any:
    return mapped(_open_index, axes_but(len(args), ()), args)
