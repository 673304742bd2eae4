"""Elements, views and attributes of NumPy arrays."""

from collections.abc import Sequence
from typing import Final, NoReturn

from adjoin._compiler import numbers, prelude
from adjoin._compiler.control import all_cases
from adjoin._compiler.conversions import cast_exactly
from adjoin._compiler.frame import Frame
from adjoin._compiler.ranges import Span, resolve_slice
from adjoin._compiler.types import INT, NONE, Array, Record, Scalar, Static, Struct
from adjoin._compiler.values import Value, number, static

_BAD_INDEX: Final = "only integers, slices (`:`) and ellipsis (`...`) are valid indices, not {}"
_ELLIPSIS: Final = Static.of(...)


def array_type(value: Value) -> Array:
    assert isinstance(value.type, Array)
    return value.type


def refuse_whole_array(f: Frame) -> NoReturn:
    f.refuse(
        "an operation on a whole array",
        "Arrays are read and written one element at a time. Write it as a loop over the indices.",
    )


def item_if_scalar(f: Frame, value: Value) -> Value:
    """An array with no axes acts as the number in it."""
    if isinstance(value.type, Array) and value.type.rank == 0:
        return f.emit(value.type.element, f"load {value}[]")
    return value


def dimension(f: Frame, array: Value, axis: int) -> Value:
    return f.emit(INT, f"dim #{axis} {array}")


def shape(f: Frame, array: Value) -> list[Value]:
    return [dimension(f, array, axis) for axis in range(array_type(array).rank)]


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
            size = number(1)
            for extent in shape(f, array):
                size = extent if size.known else f.emit(INT, f"mul {size}, {extent}")
            return size
        case "T":
            for end in reversed(range(type_.rank)):
                for axis in range(end):
                    array = _swap(f, array, axis)
            return array
    return None


def _swap(f: Frame, array: Value, axis: int) -> Value:
    old = array_type(array)
    unit = axis + 1 if old.unit == axis else axis if old.unit == axis + 1 else old.unit
    return f.emit(Array.of(old.element, old.rank, unit, old.writable), f"transpose #{axis} {array}")


def row(f: Frame, array: Value, index: str) -> Value:
    """What iteration gives at an index that is in bounds."""
    type_ = array_type(array)
    if type_.rank == 1:
        return f.emit(type_.element, f"load.unchecked {array}[{index}]")
    return _pick(f, array, 0, index, ".unchecked")


def _pick(f: Frame, array: Value, axis: int, index: str, flag: str) -> Value:
    old = array_type(array)
    unit = None if old.unit is None or old.unit == axis else old.unit - (axis < old.unit)
    type_ = Array.of(old.element, old.rank - 1, unit, old.writable)
    return f.emit(type_, f"pick{flag} #{axis} {array}, {index}{f.at}")


def _slice(f: Frame, array: Value, axis: int, span: Span) -> Value:
    old = array_type(array)
    unit = None if old.unit == axis and span.step.known != 1 else old.unit
    operands = f"{array}, {span.start}, {span.count}, {span.step}"
    type_ = Array.of(old.element, old.rank, unit, old.writable)
    return f.emit(type_, f"slice.unchecked #{axis} {operands}")


def _is_slice(index: Value) -> bool:
    return isinstance(index.type, Struct) and index.type.kind is slice


def _subscripts(f: Frame, array: Value, indices: Sequence[Value]) -> list[Value | None]:
    """For each axis an integer, a slice, or None for the whole of it."""
    given: list[Value | None] = []
    for index in (item_if_scalar(f, each) for each in indices):
        is_mask = isinstance(index.type, Scalar) and index.type.kind == "b"
        is_tuple = isinstance(index.type, Struct) and index.type.is_tuple
        if is_mask or is_tuple or index.type is NONE or isinstance(index.type, Array | Record):
            f.refuse(
                "indexing with arrays, lists, masks or None",
                "Index with integers and slices, in a loop if need be.",
            )
        if index.type is _ELLIPSIS:
            given += [None] * (array_type(array).rank - len(indices) + 1)
        else:
            as_is = _is_slice(index)
            given.append(index if as_is else numbers.as_index(f, index, IndexError, _BAD_INDEX))
    rank = array_type(array).rank
    if len(given) > rank:
        f.fail(
            IndexError,
            f"too many indices for array: array is {rank}-dimensional, "
            f"but {len(given)} were indexed",
        )
    return given + [None] * (rank - len(given))


def _wrap_flag(subscripts: Sequence[Value | None]) -> str:
    known = [each.known for each in subscripts if each is not None]
    return ".wrap" if any(index is None or index < 0 for index in known) else ""


def _view(f: Frame, array: Value, subscripts: Sequence[Value | None]) -> Value:
    for axis, subscript in reversed(list(enumerate(subscripts))):
        if subscript is None:
            continue
        if not _is_slice(subscript):
            array = _pick(f, array, axis, subscript.text, _wrap_flag([subscript]))
        elif any(part.type is not NONE for part in f.parts(subscript)):
            array = _slice(f, array, axis, resolve_slice(f, subscript, dimension(f, array, axis)))
    return array


def _indices(f: Frame, index: Value) -> Sequence[Value]:
    return f.parts(index) if isinstance(index.type, Struct) and index.type.is_tuple else [index]


def _is_element(indices: Sequence[Value], subscripts: Sequence[Value | None]) -> bool:
    whole = any(index.type is _ELLIPSIS for index in indices)
    return not whole and all(each is not None and each.type is INT for each in subscripts)


def get_item(f: Frame, array: Value, index: Value) -> Value:
    def get(*indices: Value) -> Value:
        subscripts = _subscripts(f, array, indices)
        if not _is_element(indices, subscripts):
            return _view(f, array, subscripts)
        element = f"{array}[{', '.join(map(str, subscripts))}]"
        return f.emit(array_type(array).element, f"load{_wrap_flag(subscripts)} {element}{f.at}")

    return all_cases(f, _indices(f, index), get)


def set_item(f: Frame, array: Value, index: Value, value: Value) -> None:
    if not array_type(array).writable:
        f.fail(ValueError, "assignment destination is read-only")

    def put(value: Value, *indices: Value) -> None:
        subscripts = _subscripts(f, array, indices)
        value = item_if_scalar(f, value)
        if _is_element(indices, subscripts):
            element = f"{array}[{', '.join(map(str, subscripts))}]"
            stored = as_element(f, value, array_type(array).element)
            f.line(f"store{_wrap_flag(subscripts)} {element}, {stored}{f.at}")
        elif numbers.is_number(value):
            f.inline(prelude.fill, _view(f, array, subscripts), value)
        else:
            f.inline(prelude.assign, _view(f, array, subscripts), value)

    all_cases(f, [value, *_indices(f, index)], put)


def as_element(f: Frame, value: Value, element: Scalar) -> Value:
    if not numbers.is_number(value):
        if isinstance(value.type, Array | Struct) or getattr(value.type, "cls", None) is list:
            f.fail(ValueError, "setting an array element with a sequence.")
        f.refuse(f"storing a {value.type.name} in an array", "Only numbers can be stored there.")
    return cast_exactly(f, numbers.as_scalar(f, value, element.is_float), element)
