"""Views of arrays: of one index or a slice along an axis, with axes moved or added, or reshaped."""

from collections.abc import Sequence
from dataclasses import replace

from adjoin._compiler import elementwise, extents, fusion
from adjoin._compiler.control import branch
from adjoin._compiler.extents import ONE, Shape, array_type, as_view
from adjoin._compiler.frame import Frame
from adjoin._compiler.ranges import Span, resolve_slice
from adjoin._compiler.types import BOOL, INT, NONE, Array
from adjoin._compiler.values import Value, literal


def pick(f: Frame, array: Value, axis: int, index: str, flag: str = ".unchecked") -> Value:
    old, shape = array_type(array), extents.shape(f, array)
    unit = None if old.unit is None or old.unit == axis else old.unit - (axis < old.unit)
    type_ = Array.of(old.element, old.rank - 1, unit, old.writable)
    view = f.emit(type_, f"pick{flag} #{axis} {array}, {index}{f.at}")
    return as_view(f, view, array, shape[:axis] + shape[axis + 1 :])


def _span(f: Frame, slice_: Value, length: Value) -> Span:
    """Constant bounds give forms in which `x[1:]` and `x[:-1]` are seen to be equally long."""
    parts = f.parts(slice_)
    if any(each.type is not NONE and type(each.known) is not int for each in parts):
        return resolve_slice(f, slice_, length)
    start, stop, step = (each.known for each in parts)
    if length.known is not None and step != 0:
        chosen = range(length.known)[start:stop:step]
        return Span(*(literal(INT, n) for n in (chosen.start, len(chosen), step or 1)))
    start, key = start or 0, extents.key_of(f, length)
    if step in (None, 1) and 0 <= start < 2**48 and -(2**48) < (stop or 0) <= 0 and stop != 0:
        dropped = start - (stop or 0)
        count = f.emit(INT, f"max {f.op(f'sub {length}, {dropped}')}, 0")
        return Span(literal(INT, start), extents.keyed(f, count, (key, dropped)), ONE)
    span = resolve_slice(f, slice_, length)
    if step == -1 and parts[0].type is parts[1].type is NONE:
        return replace(span, count=length)
    count = extents.keyed(f, span.count, (key, *(each.known for each in parts)))
    is_single = step in (None, 1) and (stop == start + 1 or (start, stop) == (-1, None))
    return replace(span, count=replace(count, bounds=extents.AT_MOST_ONE)) if is_single else span


def sliced(f: Frame, array: Value, axis: int, slice_: Value) -> Value:
    if all(part.type is NONE for part in f.parts(slice_)):
        return array
    old, shape = array_type(array), extents.shape(f, array)
    span = _span(f, slice_, shape[axis])
    unit = None if old.unit == axis and span.step.known != 1 else old.unit
    type_ = Array.of(old.element, old.rank, unit, old.writable)
    view = f.emit(
        type_, f"slice.unchecked #{axis} {array}, {span.start}, {span.count}, {span.step}"
    )
    shape[axis] = span.count
    return as_view(f, view, array, shape)


def _swap(f: Frame, array: Value, axis: int) -> Value:
    old, shape = array_type(array), extents.shape(f, array)
    unit = axis + 1 if old.unit == axis else axis if old.unit == axis + 1 else old.unit
    view = f.emit(Array.of(old.element, old.rank, unit, old.writable), f"transpose #{axis} {array}")
    shape[axis : axis + 2] = shape[axis + 1], shape[axis]
    return as_view(f, view, array, shape)


def permuted(f: Frame, array: Value, axes: Sequence[int]) -> Value:
    """Axis `k` of the view is `axes[k]` of the array."""
    order = list(range(len(axes)))
    for place, axis in enumerate(axes):
        for k in reversed(range(place, order.index(axis))):
            array = _swap(f, array, k)
            order[k : k + 2] = order[k + 1], order[k]
    return array


def _reshape(array: Value, shape: Shape, type_: Array) -> str:
    return f"reshape.unchecked {', '.join(map(str, [array, *shape]))} : {type_.ir}"


def with_new_axes(f: Frame, array: Value, places: Sequence[int]) -> Value:
    """`places` are the view's axes of one element. A loop reads the array itself instead."""
    if not places:
        return array
    old = array_type(array)
    kept = [axis for axis in range(old.rank + len(places)) if axis not in places]
    shape = [ONE] * (old.rank + len(places))
    for axis, extent in zip(kept, extents.shape(f, array), strict=True):
        shape[axis] = extent
    unit = None if old.unit is None else kept[old.unit]
    type_, at = Array.of(old.element, len(shape), unit, old.writable), f.at
    name = f.code.owe(lambda name: f.line(f"{name} = {_reshape(array, shape, type_)}{at}"))

    def source() -> fusion.Source:
        whole = fusion.source_of(f, array, repeatedly=True)
        return whole.moved(lambda index: [index[axis] for axis in kept])

    view = as_view(f, Value(type_, name), array, shape)
    f.code.arrays[name].formula = fusion.Formula(source, None)
    return view


def _size_that_fits(f: Frame, sizes: Shape) -> Value:
    product, *rest = sizes or [ONE]
    for size in rest:
        wraps = f.op(f"mul_overflows {product}, {size}")
        f.check(f.op(f"not {wraps}"), ValueError, "the new shape is too large")
        product = f.emit(INT, f"mul {product}, {size}")
    return product


def repeated(f: Frame, array: Value, shape: Shape) -> Value:
    """The array's shape is known to broadcast to `shape`. A loop reads the array itself instead."""
    old = array_type(array)
    _size_that_fits(f, shape)
    padded = with_new_axes(f, array, range(len(shape) - old.rank))
    own = extents.shape(f, padded)
    moved = [k for k, n in enumerate(own) if extents.key_of(f, n) != extents.key_of(f, shape[k])]
    if not moved:
        return padded
    unit = array_type(padded).unit
    type_ = Array.of(old.element, len(shape), None if unit in moved else unit, old.writable)

    def write(name: str) -> None:
        text = str(padded)
        for axis in moved:
            step = f.op(f"convert {f.op(f'ne {own[axis]}, 1')} : i64")
            text = f.op(f"slice.unchecked #{axis} {text}, 0, {shape[axis]}, {step}")
        f.line(f"{name} = cast {text} : {type_.ir}")

    def source() -> fusion.Source:
        return fusion.broadcast_source(f, array, shape).moved(lambda index: index)

    view = as_view(f, Value(type_, f.code.owe(write)), array, shape)
    f.code.arrays[view.text].formula = fusion.Formula(source, None)
    return view


def _sheared(f: Frame, array: Value, axis: int, extent: Value) -> Value:
    """A step along the last axis also goes along `axis`, which is left with that extent."""
    old, shape, at = array_type(array), extents.shape(f, array), f.at
    shape[axis], unit = extent, None if old.unit == old.rank - 1 else old.unit
    name = f.code.owe(lambda name: f.line(f"{name} = shear #{axis} {array}{at}"))

    def moved(index: fusion.Index) -> fusion.Index:
        along = f.emit(INT, f"add.exact {index[axis]}, {index[-1]}")
        return [*index[:axis], along, *index[axis + 1 :]]

    view = as_view(
        f, Value(Array.of(old.element, old.rank, unit, old.writable), name), array, shape
    )
    source = fusion.Formula(lambda: fusion.source_of(f, array, repeatedly=True).moved(moved), None)
    f.code.arrays[name].formula = source
    return view


def windows(f: Frame, array: Value, axis: int, width: Value) -> Value:
    """With a new last axis, along each window of that width."""
    shape = extents.shape(f, array)
    message = "a window of length {} is larger than an axis of length {}"
    f.check(f.op(f"le {width}, {shape[axis]}"), ValueError, message, width, shape[axis])
    count = f.emit(INT, f"add {f.op(f'sub {shape[axis]}, {width}')}, 1")
    wide = repeated(f, with_new_axes(f, array, [len(shape)]), [*shape, width])
    return _sheared(f, wide, axis, count)


def diagonals(f: Frame, array: Value, places: Sequence[int]) -> Value:
    """Axis `k` goes to `places[k]`, and axes that meet give their diagonal."""
    places = list(places)
    while twin := next((k for k, place in enumerate(places) if place in places[:k]), None):
        first, shape = places.index(places[twin]), extents.shape(f, array)
        message = "axes with one subscript have sizes {} and {}"
        extents.require_equal(f, shape[first], shape[twin], ValueError, message)
        order = [*range(twin), *range(twin + 1, len(places)), twin]
        array = pick(f, _sheared(f, permuted(f, array, order), first, ONE), first, "0")
        places = [places[k] for k in order if k != first]
    return permuted(f, array, [places.index(place) for place in sorted(places)])


def _resolve(f: Frame, sizes: Shape, total: Value) -> Shape:
    """Replaces the one negative size, if there is one, with what the others leave."""
    if len(sizes) == 1 and sizes[0].known == -1:
        return [total]
    factors, unknowns = [], literal(INT, 0)
    for size in sizes:
        is_unknown = f.op(f"lt {size}, 0")
        unknowns = f.emit(INT, f"add {unknowns}, {f.op(f'convert {is_unknown} : i64')}")
        factors.append(f.emit(INT, f"select {is_unknown}, 1, {size}"))
    product = _size_that_fits(f, factors)
    f.check(f.op(f"le {unknowns}, 1"), ValueError, "can only specify one unknown dimension")
    rest = f.op(f"div {total}, {product}")
    divides = f.op(
        f"and {f.op(f'ne {product}, 0')}, {f.op(f'eq {total}, ' + f.op(f'mul {rest}, {product}'))}"
    )
    fits = f.op(f"select {f.op(f'eq {unknowns}, 1')}, {divides}, {f.op(f'eq {total}, {product}')}")
    message = "cannot reshape an array of size {} into a shape whose given sizes multiply to {}"
    f.check(fits, ValueError, message, total, product)
    return [
        size
        if size.known is not None and size.known >= 0
        else f.emit(INT, f"select {f.op(f'lt {size}, 0')}, {rest}, {size}")
        for size in sizes
    ]


def reshaped(f: Frame, array: Value, sizes: Shape, contiguous: bool) -> Value:
    """A view if strides allow one, with adjacent elements if `contiguous`, and otherwise a copy."""
    old = array_type(array)
    shape = _resolve(f, sizes, extents.size_of(f, extents.shape(f, array)))
    last = len(shape) - 1 if shape else None
    is_new = extents.is_new(f, array)

    def view(of: Value, unit: int | None) -> Value:
        type_ = Array.of(old.element, len(shape), unit, old.writable)
        return as_view(f, f.emit(type_, _reshape(of, shape, type_) + f.at), of, shape)

    if old.rank == 0 or (old.unit == old.rank - 1 and (is_new or old.rank == 1)):
        return view(array, last)
    unit = last if contiguous else None
    if old.rank == 1 and not contiguous:
        return view(array, unit)
    f.program.has_read_only_copies |= not old.writable
    test = f"can_reshape #{int(unit is not None)} {', '.join(map(str, [array, *shape]))}"
    either = branch(
        f,
        f.emit(BOOL, test),
        lambda: view(array, unit),
        lambda: view(elementwise.converted(f, array, old.element, fortran=False), unit),
    )
    return as_view(f, either, array, shape)
