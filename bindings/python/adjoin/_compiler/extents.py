"""What is known of an array beyond its type: its extents, and whose memory it is.

A type has a rank but no sizes. So that most broadcasting is settled at compile time, an extent has
a *key*: the set of the extents that were broadcast together to give it. Equal keys mean one size.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Final

from adjoin._compiler.frame import Frame
from adjoin._compiler.types import INT, Array, Scalar
from adjoin._compiler.values import Value, literal

ZERO: Final = literal(INT, 0)
ONE: Final = literal(INT, 1)
AT_MOST_ONE: Final = (0.0, 1.0)  # as the bounds of an extent

Shape = Sequence[Value]


@dataclass
class Facts:
    shape: Shape
    root: str  # the array that it is a view of, or else itself
    formula: Any = None  # see `fusion`
    selection: tuple[str, Value] | None = None  # the array and the index that gave this view


def array_type(value: Value) -> Array:
    assert isinstance(value.type, Array)
    return value.type


def facts_of(f: Frame, array: Value) -> Facts | None:
    found: Facts | None = f.code.arrays.get(array.text)
    return found


def key_of(f: Frame, extent: Value) -> frozenset[Hashable]:
    return f.code.extents.get(extent.text) or frozenset({extent.text})


def keyed(f: Frame, extent: Value, *key: Hashable) -> Value:
    f.code.extents[extent.text] = frozenset(key)
    return extent


def dimension(f: Frame, array: Value, axis: int) -> Value:
    if facts := facts_of(f, array):
        return facts.shape[axis]
    return keyed(f, f.emit(INT, f"dim #{axis} {array}"), (array.text, axis))


def shape(f: Frame, array: Value) -> list[Value]:
    return [dimension(f, array, axis) for axis in range(array_type(array).rank)]


def size_of(f: Frame, extents: Shape) -> Value:
    size = ONE
    for extent in extents:
        size = extent if size is ONE else f.emit(INT, f"mul {size}, {extent}")
    return size


def unravel(f: Frame, position: str, extents: Shape) -> list[Value]:
    """The index at a position in row-major order, which is in bounds."""
    index = []
    for extent in extents[:0:-1]:
        index.append(f.emit(INT, f"rem.unsigned {position}, {extent}"))
        position = f.op(f"div.unsigned {position}, {extent}")
    return [Value(INT, position), *reversed(index)][: len(extents)]


def root_of(f: Frame, array: Value) -> str:
    facts = facts_of(f, array)
    return facts.root if facts else array.text


def is_new(f: Frame, array: Value) -> bool:
    """Whether it is the whole of a dense array that this function has made."""
    return array.text in f.code.arrays and root_of(f, array) == array.text


def as_view(f: Frame, view: Value, of: Value, extents: Shape) -> Value:
    f.code.arrays[view.text] = Facts(extents, root_of(f, of))
    return view


def as_new(f: Frame, array: Value, extents: Shape) -> Value:
    f.code.arrays[array.text] = Facts(extents, array.text)
    return array


def dense(element: Scalar, rank: int, fortran: bool = False) -> Array:
    return Array.of(element, rank, None if not rank else 0 if fortran else rank - 1)


def allocate(
    f: Frame, extents: Shape, element: Scalar, fortran: bool = False, zeroed: bool = False
) -> Value:
    type_, sizes = dense(element, len(extents), fortran), ", ".join(map(str, extents))
    made = f.emit(type_, f"alloc{'.zeroed' * zeroed} {sizes} : {type_.ir}{f.at}")
    return as_new(f, made, extents)


def are_apart(f: Frame, root: str, other: str) -> bool:
    """New memory is shared with no other new memory, and with no array that existed before it."""

    def is_later(new: str, old: str) -> bool:
        return new in f.code.arrays and (old in f.code.arrays or f.code.precedes(old, new))

    return root != other and (is_later(root, other) or is_later(other, root))


def is_short(extent: Value) -> bool:
    """Whether 0 is the only index that it can have."""
    return extent.known == 1 or extent.bounds == AT_MOST_ONE


def require_equal(f: Frame, a: Value, b: Value, error: type[Exception], message: str) -> None:
    """The message quotes the two extents."""
    if key_of(f, a) != key_of(f, b):
        f.check(f.op(f"eq {a}, {b}"), error, message, a, b)


def broadcast(f: Frame, shapes: Sequence[Shape], error: type[Exception] = ValueError) -> Shape:
    result: list[Value] = []
    for other in shapes:
        result = [ONE] * (len(other) - len(result)) + result
        for axis, extent in enumerate(other, len(result) - len(other)):
            result[axis] = _meet(f, result[axis], extent, error)
    return result


def _meet(f: Frame, a: Value, b: Value, error: type[Exception]) -> Value:
    ours, theirs = key_of(f, a), key_of(f, b)
    if b.known == 1 or theirs <= ours:
        return a
    if a.known == 1 or ours <= theirs:
        return b
    yields = f.op(f"or {f.op(f'eq {a}, {b}')}, {f.op(f'eq {b}, 1')}")
    message = "operands could not be broadcast together: an axis has sizes {} and {}"
    f.check(f.op(f"or {yields}, {f.op(f'eq {a}, 1')}"), error, message, a, b)
    if known := next((each for each in (a, b) if each.known is not None), None):
        return known
    return keyed(f, f.emit(INT, f"select {yields}, {a}, {b}"), *ours, *theirs)


def require_broadcast(f: Frame, source: Shape, target: Shape) -> None:
    """As an assignment requires it: the source may have more axes, if those have one element."""
    message = "could not broadcast an axis of size {} into one of size {}"
    for own, wanted in zip(reversed(source), [*target[::-1], *[ONE] * len(source)], strict=False):
        if own.known != 1 and key_of(f, own) != key_of(f, wanted):
            fits = f.op(f"or {f.op(f'eq {own}, {wanted}')}, {f.op(f'eq {own}, 1')}")
            f.check(fits, ValueError, message, own, wanted)
