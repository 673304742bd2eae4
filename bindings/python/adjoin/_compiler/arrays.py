"""Subscripts and attributes of NumPy arrays."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from adjoin._compiler import elementwise, extents, fancy, fusion, numbers, views
from adjoin._compiler.control import all_cases
from adjoin._compiler.elementwise import OfNumbers
from adjoin._compiler.elementwise import as_element as as_element
from adjoin._compiler.elementwise import item_if_scalar as item_if_scalar
from adjoin._compiler.extents import array_type as array_type
from adjoin._compiler.extents import dimension as dimension
from adjoin._compiler.extents import shape as shape
from adjoin._compiler.fancy import Selection
from adjoin._compiler.frame import Frame
from adjoin._compiler.types import INT, NONE, Array, Foreign, Record, Scalar, Static, Struct
from adjoin._compiler.values import Value, number, static

_BAD_INDEX: Final = (
    "only integers, slices (`:`), ellipsis (`...`), None and integer or boolean arrays are valid "
    "indices, not {}"
)
_ELLIPSIS: Final = Static.of(...)


def attribute(f: Frame, array: Value, name: str) -> Value | None:
    type_ = array_type(array)
    match name:
        case "shape":
            return f.struct(tuple, shape(f, array))
        case "ndim":
            return number(type_.rank)
        case "dtype":
            return static(type_.element.dtype)
        case "itemsize":
            return number(type_.element.size)
        case "size":
            return extents.size_of(f, shape(f, array))
        case "T":
            return views.permuted(f, array, range(type_.rank)[::-1])
        case "mT":
            return f.call(static(np.matrix_transpose), [array])
        case "real":
            return array
        case "imag":
            return f.call(static(np.imag), [array])
        case "flat":
            return f.struct(np.flatiter, [array])
    return None


def row(f: Frame, array: Value, index: str) -> Value:
    """What iteration gives at an index that is in bounds."""
    type_ = array_type(array)
    if type_.rank == 1:
        return f.emit(type_.element, f"load.unchecked {array}[{index}]")
    return views.pick(f, array, 0, index)


def _is_slice(index: Value) -> bool:
    return isinstance(index.type, Struct) and index.type.kind is slice


def _normalised(f: Frame, index: Value) -> Value:
    """An int, a slice, None, an ellipsis, or an array of integers or bools."""
    if index.type is NONE or index.type is _ELLIPSIS or _is_slice(index):
        return index
    if isinstance(index.type, Foreign):
        f.refuse(f"indexing an array by this {index.type.name}", "Write the subscript out.")
    is_list = isinstance(index.type, Record)
    index = elementwise.as_operand(f, index)
    if isinstance(index.type, Scalar) and index.type.kind == "b":
        f.refuse("indexing an array with one bool", "Use `if`, or np.where.")
    if not isinstance(index.type, Array):
        return numbers.as_index(f, index, IndexError, _BAD_INDEX)
    if not index.type.element.is_float:
        return index
    message = "arrays used as indices must be of integer (or boolean) type"
    if not is_list:
        f.fail(IndexError, message)
    f.check(f.op(f"eq {dimension(f, index, 0)}, 0"), IndexError, message)  # `[]` has floats.
    return elementwise.converted(f, index, Scalar.of(np.int64))


def _is_mask(index: Value) -> bool:
    return isinstance(index.type, Array) and index.type.element.kind == "b"


def _width(index: Value) -> int:
    """How many of the array's axes it stands for."""
    if _is_mask(index):
        return array_type(index).rank
    return int(index.type is not NONE and index.type is not _ELLIPSIS)


def _wrap_flag(indices: Sequence[Value]) -> str:
    return ".wrap" if any(each.known is None or each.known < 0 for each in indices) else ""


def _select(f: Frame, array: Value, indices: Sequence[Value]) -> Selection:
    rank, used = array_type(array).rank, sum(map(_width, indices))
    if used > rank:
        message = f"array is {rank}-dimensional, but {used} were indexed"
        f.fail(IndexError, f"too many indices for array: {message}")
    if sum(index.type is _ELLIPSIS for index in indices) > 1:
        f.fail(IndexError, "an index can only have a single ellipsis ('...')")
    axis, new_axes, chosen = 0, list[int](), dict[int, Value]()
    advanced: list[tuple[int, int]] = []  # the position of each, and how many axes precede it
    for position, index in enumerate(indices):
        place = axis + len(new_axes)
        if index.type is NONE:
            new_axes.append(place)
        elif index.type is _ELLIPSIS:
            axis += rank - used
        elif _is_slice(index):
            array, axis = views.sliced(f, array, axis, index), axis + 1
        elif not isinstance(index.type, Array):
            array = views.pick(f, array, axis, index.text, _wrap_flag([index]))
            advanced.append((position, place))
        else:
            picks = _unmasked(f, array, axis, index) if _is_mask(index) else [index]
            chosen.update(enumerate(picks, place))
            axis += len(picks)
            advanced.append((position, place))
    are_adjacent = advanced and advanced[-1][0] - advanced[0][0] == len(advanced) - 1
    view = views.with_new_axes(f, array, new_axes)
    return Selection(view, chosen, advanced[0][1] if are_adjacent else 0)


def _unmasked(f: Frame, array: Value, first: int, mask: Value) -> Sequence[Value]:
    message = "boolean index did not match indexed array: an axis has size {}, and the index {}"
    for axis, extent in enumerate(shape(f, mask), first):
        extents.require_equal(f, dimension(f, array, axis), extent, IndexError, message)
    return f.parts(f.call(static(np.nonzero), [mask]))


def _parts(f: Frame, index: Value) -> Sequence[Value]:
    return f.parts(index) if isinstance(index.type, Struct) and index.type.is_tuple else [index]


def _is_element(array: Value, indices: Sequence[Value]) -> bool:
    return len(indices) == array_type(array).rank and all(each.type is INT for each in indices)


def get_item(f: Frame, array: Value, index: Value) -> Value:
    def get(*given: Value) -> Value:
        indices = [_normalised(f, each) for each in given]
        if _is_element(array, indices):
            element = fusion.subscript(array, indices)
            return f.emit(array_type(array).element, f"load{_wrap_flag(indices)} {element}{f.at}")
        chosen = _select(f, array, indices)
        if chosen.indices:
            return fancy.gather(f, chosen)
        if chosen.view is not array:
            f.code.arrays[chosen.view.text].selection = array.text, index
        return chosen.view

    return all_cases(f, _parts(f, index), get)


def set_item(f: Frame, array: Value, index: Value, value: Value) -> None:
    elementwise.require_writable(f, array)
    element, facts = array_type(array).element, extents.facts_of(f, value)
    if facts and facts.selection == (array.text, index):  # As `a[1:] += b` ends.
        return

    def put(value: Value, *given: Value) -> None:
        indices = [_normalised(f, each) for each in given]
        if _is_element(array, indices):
            stored = as_element(f, item_if_scalar(f, value), element)
            f.line(f"store{_wrap_flag(indices)} {fusion.subscript(array, indices)}, {stored}{f.at}")
        elif (chosen := _select(f, array, indices)).indices:
            fancy.scatter(f, chosen, [elementwise.as_stored(f, value, element)], None)
        else:
            elementwise.assign(f, chosen.view, value)

    all_cases(f, [value, *_parts(f, index)], put)


def combine_at(
    f: Frame, array: Value, index: Value, combine: OfNumbers, operands: Sequence[Value]
) -> None:
    """What `ufunc.at` does: an element is changed as often as it is named."""
    elementwise.require_writable(f, array)
    operands = [elementwise.as_operand(f, each) for each in operands]
    elementwise.try_out(f, combine, [array, *operands])

    def change(*given: Value) -> None:
        chosen = _select(f, array, [_normalised(f, each) for each in given])
        fancy.scatter(f, chosen, operands, combine)

    all_cases(f, _parts(f, index), change)
