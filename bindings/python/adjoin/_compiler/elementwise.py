"""Applies a function of numbers to arrays that broadcast together, and assigns to arrays."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Final

import numpy as np

from adjoin._compiler import extents, fusion, numbers
from adjoin._compiler.code import Lines
from adjoin._compiler.conversions import cast, cast_exactly
from adjoin._compiler.extents import Shape, array_type
from adjoin._compiler.frame import Frame
from adjoin._compiler.fusion import Index, Source
from adjoin._compiler.types import Array, Record, Scalar, Struct
from adjoin._compiler.values import Value, static, zero

OfNumbers = Callable[..., Value]

_MAY_FAIL: Final = re.compile(r"^(check|fail|unsupported) |\.checked ")
_IS_CHEAP: Final = re.compile(
    r"%\w+ = (add|sub|mul|neg|abs|min|max|and|or|xor|not|eq|ne|lt|le|gt|ge|select|convert|tuple)\b"
)


def is_sequence(value: Value) -> bool:
    type_ = value.type
    if isinstance(type_, Struct):
        return type_.is_tuple or type_.kind is range
    return isinstance(type_, Record) and type_.cls is list


def is_array_like(value: Value) -> bool:
    return isinstance(value.type, Array) or numbers.is_number(value) or is_sequence(value)


def item_if_scalar(f: Frame, value: Value) -> Value:
    """An array with no axes acts as the number in it."""
    if isinstance(value.type, Array) and value.type.rank == 0:
        return f.emit(value.type.element, f"load {value}[]")
    return value


def as_operand(f: Frame, value: Value) -> Value:
    """A sequence becomes an array, and an array with no axes a number."""
    return item_if_scalar(f, f.call(static(np.asarray), [value]) if is_sequence(value) else value)


def shape_of(f: Frame, operand: Value) -> Shape:
    return extents.shape(f, operand) if isinstance(operand.type, Array) else []


def operand_source(f: Frame, operand: Value, shape: Shape) -> Source:
    if isinstance(operand.type, Array):
        return fusion.broadcast_source(f, operand, shape)
    return Source(lambda _: operand)


def _texts(lines: Lines) -> Iterator[str]:
    for line in lines:
        yield from _texts(line) if isinstance(line, list) else [line]


def try_out(f: Frame, function: OfNumbers, operands: Sequence[Value]) -> tuple[Scalar, list[str]]:
    """The dtype that the function gives, and its code. If it always fails, it fails here."""
    samples = [zero(x.type.element) if isinstance(x.type, Array) else x for x in operands]
    code = f.code.hole()
    with f.code.into(code), f.code.same_epoch():
        result = function(*samples)
    texts = list(_texts(code))
    code.clear()
    if not isinstance(result.type, Scalar):
        f.refuse(f"an array of {result.type.name}", "An array's elements have one numeric type.")
    return Scalar.of(result.type.dtype), texts


def apply(
    f: Frame, function: OfNumbers, given: Sequence[Value], fortran: bool | None = None
) -> Value:
    """The result is a number if every operand is. It lies as they do, unless `fortran` says."""
    operands = [as_operand(f, each) for each in given]
    types = [each.type for each in operands if isinstance(each.type, Array)]
    if not types:
        return function(*operands)
    shape = extents.broadcast(f, [shape_of(f, each) for each in operands])
    element, code = try_out(f, function, operands)
    sources = [operand_source(f, each, shape) for each in operands]

    def at(index: Index) -> Value:
        return cast(f, function(*(source.at(index) for source in sources)), element)

    cost = sum(1 if _IS_CHEAP.match(line) else fusion.DEAR for line in code)
    reads = frozenset().union(*(source.reads for source in sources))
    if fortran is None:
        is_whole = [not any(map(extents.is_short, shape_of(f, x))) for x in operands]
        units = {
            x.type.unit
            for x, whole in zip(operands, is_whole, strict=True)
            if whole and isinstance(x.type, Array) and x.type.rank == len(shape)
        }
        fortran = units == {0}
    source = Source(at, cost + sum(source.cost for source in sources), reads)
    result = fusion.from_formula(f, extents.dense(element, len(shape), fortran), shape, source)
    return fusion.evaluated(f, result) if any(map(_MAY_FAIL.search, code)) else result


def converted(f: Frame, array: Value, element: Scalar, fortran: bool | None = None) -> Value:
    """A copy."""
    if not array_type(array).rank:
        made = extents.allocate(f, [], element)
        with f.code.same_epoch():
            fusion.store(f, made, [], cast(f, item_if_scalar(f, array), element))
        return made
    return apply(f, lambda x: cast(f, x, element), [array], fortran)


def as_element(f: Frame, value: Value, element: Scalar) -> Value:
    if not numbers.is_number(value):
        if isinstance(value.type, Array) or is_sequence(value):
            f.fail(ValueError, "setting an array element with a sequence.")
        f.refuse(f"storing a {value.type.name} in an array", "Only numbers can be stored there.")
    return cast_exactly(f, numbers.as_scalar(f, value, element.is_float), element)


def require_writable(f: Frame, array: Value) -> None:
    if array_type(array).writable:
        return
    if f.program.has_read_only_copies:
        f.refuse(
            "a write to a read-only array",
            "A reshaped read-only array is read-only here, even where NumPy would copy it, and so "
            "is an array that the interpreter gives and still holds. Write to a `.copy()`.",
        )
    f.fail(ValueError, "assignment destination is read-only")


def require_same_kind(f: Frame, element: Scalar, array: Value) -> None:
    wanted = array_type(array).element.dtype
    if not np.can_cast(element.dtype, wanted, "same_kind"):
        f.fail(TypeError, f"Cannot cast ufunc output from {element.dtype!r} to {wanted!r}")


def apart_from(f: Frame, value: Value, target: Value, in_step: bool = False) -> Value:
    """The value, or a copy if writing the target might change it before it has all been read.

    `in_step` says that each element is read just before the target's at that index is written.
    """
    if not isinstance(value.type, Array):
        return value
    root = extents.root_of(f, target)
    f.code.settle(target.text)
    if all(
        (in_step and name == target.text) or extents.are_apart(f, root, other)
        for other, name in fusion.source_of(f, value).reads
    ):
        return value
    return fusion.evaluated(f, converted(f, value, value.type.element))


def as_stored(f: Frame, value: Value, element: Scalar) -> Value:
    """The right side of an assignment, as a number of that type or an array of any."""
    if is_sequence(value):
        value = f.call(static(np.array), [value, static(element.dtype)])
    value = item_if_scalar(f, value)
    return value if isinstance(value.type, Array) else as_element(f, value, element)


def _write(f: Frame, target: Value, value: Value, combine: OfNumbers | None) -> None:
    type_, shape = array_type(target), extents.shape(f, target)
    extents.require_broadcast(f, shape_of(f, value), shape)
    source = operand_source(f, apart_from(f, value, target, in_step=True), shape)

    def put(index: Index) -> None:
        new = source.at(index)
        new = combine(fusion.load(f, target, index), new) if combine else new
        fusion.store(f, target, index, cast(f, new, type_.element))

    fusion.nest(f, shape, fusion.axes_of(type_), put)


def assign(f: Frame, target: Value, value: Value) -> None:
    """`target[...] = value`."""
    require_writable(f, target)
    if value.text != target.text:
        _write(f, target, as_stored(f, value, array_type(target).element), None)


def assign_result(f: Frame, target: Value, result: Value) -> None:
    """What `out=` does."""
    if not isinstance(target.type, Array):
        f.fail(TypeError, "`out` must be an array")
    result = item_if_scalar(f, result)
    element = result.type.element if isinstance(result.type, Array) else numbers.scalar(result)
    require_same_kind(f, element, target)
    _require_rank(f, target, result)
    assign(
        f,
        target,
        result if isinstance(result.type, Array) else cast(f, result, target.type.element),
    )


def _require_rank(f: Frame, target: Value, operand: Value) -> None:
    if isinstance(operand.type, Array) and operand.type.rank > array_type(target).rank:
        f.fail(ValueError, "non-broadcastable output operand: it has too few axes")


def update(f: Frame, target: Value, combine: OfNumbers, operand: Value) -> None:
    """`target += operand`, and its kin."""
    require_writable(f, target)
    operand = as_operand(f, operand)
    require_same_kind(f, try_out(f, combine, [target, operand])[0], target)
    _require_rank(f, target, operand)
    _write(f, target, operand, combine)
