"""The operations that the prelude is built on: what each means, and then how it is compiled."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adjoin._compiler import allocation, elementwise, extents, folds, fusion, numbers, views
from adjoin._compiler.code import Diverged
from adjoin._compiler.control import all_cases
from adjoin._compiler.conversions import cast
from adjoin._compiler.extents import array_type
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.mathematics import as_numpy, as_numpy_floats
from adjoin._compiler.numpy_calls import at_compile_time, known_value
from adjoin._compiler.scan import ITEM
from adjoin._compiler.types import BOOL, INT, Array, Record, Scalar, Static, Struct, Type
from adjoin._compiler.values import Value, number, static

# Numbers.


def select(condition: Any, x: Any, y: Any) -> Any:
    """Both sides are computed, and the one that is dropped contributes no derivative."""
    return np.where(condition, x, y)[()]


@intrinsic(select)
def _select(f: Frame, condition: Value, x: Value, y: Value) -> Value:
    x, y = as_numpy(f, x, y)
    return f.emit(
        x.type, f"select {cast(f, numbers.as_scalar(f, condition, True), BOOL)}, {x}, {y}"
    )


def as_floats(*values: Any) -> Any:
    """The numbers, in the float type that a ufunc would give them."""
    return tuple(np.result_type(*values, 0.0).type(each) for each in values)


@intrinsic(as_floats)
def _as_floats(f: Frame, *values: Value) -> Value:
    return f.struct(tuple, as_numpy_floats(f, *values))


# Types.


@at_compile_time
def unsupported(what: str, advice: str) -> Any:
    raise NotImplementedError(what, advice)


def interpreted(what: Any, function: Any, *arguments: Any) -> Any:
    """A call of a library's function, which is refused if it is given active data."""
    return function(*arguments)


@intrinsic(interpreted)
def _interpreted(f: Frame, what: Value, function: Value, *arguments: Value) -> Value:
    return f.interpret(known_value(f, what), known_value(f, function), *arguments)


@at_compile_time
def float_type(dtype: Any) -> Any:
    return dtype if dtype.kind == "f" else np.dtype(float)


@at_compile_time
def kind_of(dtype: Any) -> str:
    return str(dtype.kind)


@at_compile_time
def axes_but(rank: int, axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(axis for axis in range(rank) if axis not in axes)


def dtype_of_items(items: Any) -> Any:
    return np.result_type(*map(np.asarray, items))


@intrinsic(dtype_of_items)
def _dtype_of_items(f: Frame, items: Value) -> Value:
    type_ = items.type
    held: Sequence[Type] = [type_]
    if isinstance(type_, Struct) and type_.is_tuple:
        held = [one for member in type_.members for one in member.alternatives]
    elif isinstance(type_, Record) and type_.cls is list:
        held = f.program.layout(type_).type_of(ITEM).alternatives
    dtypes = [allocation.contents_of(f, each)[0].dtype for each in held]
    return static(Scalar.of(np.result_type(*dtypes or [np.dtype(float)])).dtype)


@intrinsic(np.result_type, np.promote_types)
def _result_type(f: Frame, first: Value, /, *others: Value) -> Value:
    def describe(value: Value) -> Any:
        if isinstance(value.type, Scalar):
            return value.type.cls(0)
        is_array = isinstance(value.type, Array)
        return (array_type(value).element if is_array else allocation.element_named(f, value)).dtype

    return static(Scalar.of(np.result_type(*map(describe, (first, *others)))).dtype)


def named_tuple(cls: Any, *members: Any) -> Any:
    return cls(*members)


@intrinsic(named_tuple)
def _named_tuple(f: Frame, cls: Value, *members: Value) -> Value:
    return f.struct(known_value(f, cls), members)


# Shapes.


def picked(items: Any, places: Any) -> Any:
    return tuple(items[place] for place in places)


@intrinsic(picked)
def _picked(f: Frame, items: Value, places: Value) -> Value:
    return f.struct(tuple, picked(f.parts(items), known_value(f, places)))


def size_of(shape: Any) -> Any:
    return int(np.prod(shape, dtype=int))


@intrinsic(size_of)
def _size_of(f: Frame, shape: Value) -> Value:
    return extents.size_of(f, f.parts(shape))


def not_negative(size: Any) -> Any:
    """An array's extent stays the very value that it is, and so is still known to be that."""
    return max(size, 0)


@intrinsic(not_negative)
def _not_negative(f: Frame, size: Value) -> Value:
    return size if size.text in f.code.extents else f.call(static(max), [size, extents.ZERO])


def require_equal(size: Any, other: Any, message: Any) -> None:
    if size != other:
        raise ValueError(message.format(size, other))


@intrinsic(require_equal)
def _require_equal(f: Frame, size: Value, other: Value, message: Value) -> None:
    extents.require_equal(f, size, other, ValueError, known_value(f, message))


def _sizes(f: Frame, shape: Value) -> list[Value]:
    """They are checked as an allocation would check them."""
    sizes = [numbers.as_integer(f, each) for each in allocation.sizes_in(f, shape)]
    for size in sizes:
        if size.text not in f.code.extents and not (
            size.known is not None and 0 <= size.known < 2**48
        ):
            f.check(
                f.op(f"le.unsigned {size}, {2**48}"),
                ValueError,
                "an axis cannot have {} elements",
                size,
            )
    return sizes


@intrinsic(np.broadcast_shapes, takes_displays=True)
def _broadcast_shapes(f: Frame, *shapes: Value) -> Value:
    return f.struct(tuple, extents.broadcast(f, [_sizes(f, each) for each in shapes]))


# Views.


def permuted(a: Any, axes: Any) -> Any:
    return a.transpose(axes)


@intrinsic(permuted)
def _permuted(f: Frame, a: Value, axes: Value) -> Value:
    return views.permuted(f, a, known_value(f, axes))


def with_new_axes(a: Any, places: Any) -> Any:
    return np.expand_dims(a, places)


@intrinsic(with_new_axes)
def _with_new_axes(f: Frame, a: Value, places: Value) -> Value:
    return views.with_new_axes(f, a, known_value(f, places))


def reshaped(a: Any, shape: Any, contiguous: Any) -> Any:
    return (a.ravel() if contiguous else a).reshape(shape)


@intrinsic(reshaped)
def _reshaped(f: Frame, a: Value, shape: Value, contiguous: Value) -> Value:
    def view(*sizes: Value) -> Value:
        return views.reshaped(f, a, [numbers.as_integer(f, n) for n in sizes], contiguous.known)

    return all_cases(f, allocation.sizes_in(f, shape), view)


def innermost_axis(a: Any) -> Any:
    """The one along which a loop over it steps fastest."""
    return 0 if np.isfortran(a) else a.ndim - 1


@intrinsic(innermost_axis)
def _innermost_axis(f: Frame, a: Value) -> Value:
    return number([-1, *fusion.axes_of(array_type(a))][-1])


def read_only(a: Any) -> Any:
    return np.broadcast_to(a, a.shape)


@intrinsic(read_only)
def _read_only(f: Frame, a: Value) -> Value:
    old = array_type(a)
    return replace(a, type=Array.of(old.element, old.rank, old.unit, writable=False))


def repeated(a: Any, shape: Any) -> Any:
    return np.broadcast_to(a, shape)


@intrinsic(repeated)
def _repeated(f: Frame, a: Value, shape: Value) -> Value:
    return _read_only(f, views.repeated(f, a, _broadcast_sizes(f, a, shape)))


def _broadcast_sizes(f: Frame, a: Value, shape: Value) -> list[Value]:
    sizes = _sizes(f, shape)
    if array_type(a).rank > len(sizes):
        f.fail(ValueError, "cannot broadcast an array to a shape with fewer dimensions")
    extents.require_broadcast(f, extents.shape(f, a), sizes)
    return sizes


def windows(a: Any, widths: Any, axes: Any) -> Any:
    return np.lib.stride_tricks.sliding_window_view(a, widths, axes)


@intrinsic(windows)
def _windows(f: Frame, a: Value, widths: Value, axes: Value) -> Value:
    for axis, width in zip(known_value(f, axes), _sizes(f, widths), strict=True):
        a = views.windows(f, a, axis, width)
    return _read_only(f, a)


def diagonals(a: Any, places: Any) -> Any:
    """Axis `k` goes to `places[k]`, and axes that meet give their diagonal."""
    return np.einsum(a, places, sorted(set(places)))


@intrinsic(diagonals)
def _diagonals(f: Frame, a: Value, places: Value) -> Value:
    return views.diagonals(f, a, known_value(f, places))


# New arrays, which are formulas until they are needed.


def counting(count: Any) -> Any:
    return np.arange(count)


@intrinsic(counting)
def _counting(f: Frame, count: Value) -> Value:
    element = Scalar.of(np.int64)
    source = fusion.Source(lambda index: cast(f, index[0], element))
    return fusion.from_formula(f, extents.dense(element, 1), _sizes(f, count), source)


def each_element(function: Any, *operands: Any) -> Any:
    return np.vectorize(function)(*operands)[()]


@intrinsic(each_element)
def _each_element(f: Frame, function: Value, *operands: Value) -> Value:
    return elementwise.apply(f, lambda *each: f.call(function, each), operands)


def stretched(a: Any, shape: Any) -> Any:
    return np.broadcast_to(a, shape).copy()


@intrinsic(stretched)
def _stretched(f: Frame, a: Value, shape: Value) -> Value:
    sizes, type_ = _broadcast_sizes(f, a, shape), array_type(a)
    source = fusion.broadcast_source(f, a, sizes).moved(lambda index: index)
    return fusion.from_formula(f, extents.dense(type_.element, len(sizes)), sizes, source)


def aligned(a: Any, places: Any, rank: Any) -> Any:
    """Axis `k` goes to `places[k]`. Axes that meet give their diagonal, and a gap has size 1."""
    present = sorted(set(places))
    return np.expand_dims(np.einsum(a, places, present), axes_but(rank, places)).copy()


@intrinsic(aligned)
def _aligned(f: Frame, a: Value, places: Value, rank: Value) -> Value:
    targets: tuple[int, ...] = known_value(f, places)
    own, shape = extents.shape(f, a), [extents.ONE] * rank.known
    for axis, place in enumerate(targets):
        shape[place] = own[targets.index(place)]
        message = "axes with one subscript have sizes {} and {}"
        extents.require_equal(f, shape[place], own[axis], ValueError, message)
    source = fusion.source_of(f, a).moved(lambda index: [index[place] for place in targets])
    return fusion.from_formula(f, extents.dense(array_type(a).element, len(shape)), shape, source)


def reused(a: Any) -> Any:
    """Says that the array will be read more than once."""
    return a


@intrinsic(reused)
def _reused(f: Frame, a: Value) -> Value:
    fusion.evaluate_if_dear(f, a)
    return a


# Loops.


def fold(function: Any, a: Any, axes: Any, identity: Any) -> Any:
    return function.reduce(a, axes, identity.dtype, initial=identity)


@intrinsic(fold)
def _fold(f: Frame, function: Value, a: Value, axes: Value, identity: Value) -> Value:
    # The built-ins also skip NaN if they start from a number, and the core tapes only their winner.
    plainer = {Static.of(np.fmax): max, Static.of(np.fmin): min}
    if (
        isinstance(function.type, Static)
        and function.type in plainer
        and abs(identity.known) == np.inf
    ):
        function = static(plainer[function.type])

    def combine(*operands: Value) -> Value:
        return f.call(function, operands)

    is_sum = function.type is Static.of(np.add)
    return folds.fold(f, combine, a, known_value(f, axes), identity, is_sum)


def place(target: Any, a: Any, corner: Any) -> None:
    """Fills a block of a new array, which nothing has read, and which is sure to have room."""
    target[tuple(slice(at, at + n) for at, n in zip(corner, a.shape, strict=True))] = a


@intrinsic(place)
def _place(f: Frame, target: Value, a: Value, corner: Value) -> None:
    source, starts = fusion.source_of(f, a), f.parts(corner)

    def put(index: fusion.Index) -> None:
        moved = [f.emit(INT, f"add.exact {i}, {at}") for i, at in zip(index, starts, strict=True)]
        fusion.store(f, target, moved, cast(f, source.at(index), array_type(target).element))

    with f.code.same_epoch():
        fusion.nest(f, extents.shape(f, a), fusion.axes_of(array_type(target)), put)


def stacked(function: Any, ranks: Any, *arguments: Any) -> None:
    """Calls the function for each index of the leading axes, which broadcast together.

    The first arguments are arrays, of which it gets views that have the `ranks`.
    """
    leading = [a.shape[: a.ndim - rank] for a, rank in zip(arguments, ranks, strict=False)]
    for index in np.ndindex(np.broadcast_shapes(*leading)):
        parts = [
            a[(*np.minimum(index[len(index) - len(own) :], np.array(own) - 1).astype(int), ...)]
            for a, own in zip(arguments, leading, strict=False)
        ]
        function(*parts, *arguments[len(ranks) :])


@intrinsic(stacked)
def _stacked(f: Frame, function: Value, ranks: Value, *arguments: Value) -> None:
    pairs = list(zip(arguments, known_value(f, ranks), strict=False))
    leading = [extents.shape(f, a)[: array_type(a).rank - rank] for a, rank in pairs]
    shape = extents.broadcast(f, leading)
    moves = [fusion.stretch(f, own, shape) for own in leading]
    index = [Value(INT, f.code.fresh()) for _ in shape]

    def part(a: Value, at: fusion.Index) -> Value:
        return functools.reduce(lambda view, i: views.pick(f, view, 0, i.text), at, a)

    for i, extent in zip(index, shape, strict=True):
        f.line(f"for {i} in 0 to {extent}{f.at} {{")
    with contextlib.suppress(Diverged) if shape else contextlib.nullcontext():
        parts = [part(a, move(index)) for (a, _), move in zip(pairs, moves, strict=True)]
        f.call(function, [*parts, *arguments[len(pairs) :]])
    for _ in shape:
        f.line("}")


def routine(name: Any, *operands: Any) -> Any:
    """An operation of the IR's library: see docs/rules.md. It gives LAPACK's `info`, or None."""
    raise NotImplementedError(f"{name} exists only in compiled code")


@intrinsic(routine)
def _routine(f: Frame, name: Value, *operands: Value) -> Value | None:
    text = f"{known_value(f, name)} {', '.join(map(str, operands))}{f.at}"
    if text.startswith(("potrf", "getrf", "solve", "syevd", "trtrs")):
        return f.emit(INT, text)
    f.line(text)
    return None
