"""NumPy's functions that make arrays."""

import functools
from collections.abc import Sequence

import numpy as np

from adjoin._compiler import arrays, lists, numbers, prelude
from adjoin._compiler.arrays import array_type
from adjoin._compiler.control import all_cases, cases
from adjoin._compiler.conversions import cast
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic, method
from adjoin._compiler.iteration import items_of
from adjoin._compiler.numbers import DOUBLE
from adjoin._compiler.scan import ITEM
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import NONE, Array, Record, Scalar, Static, Struct, Text, Type
from adjoin._compiler.values import Value, number, static
from adjoin._objects import DTYPES


def _element(f: Frame, dtype: Value | None, default: Scalar) -> Scalar:
    if dtype is None or dtype.type is NONE:
        return default
    given = (
        dtype.type.value if isinstance(dtype.type, Static) else getattr(dtype.type, "only", None)
    )
    try:
        if given is not None and np.dtype(given).str in DTYPES:
            return Scalar.of(given)
    except TypeError as error:
        f.fail(TypeError, str(error))
    return f.refuse(
        "an array of this dtype",
        "Name bool, an integer type, float32 or float64 by a constant, a class or `array.dtype`.",
    )


@intrinsic(np.dtype)
def _named_dtype(f: Frame, dtype: Value, /) -> Value:
    return static(_element(f, dtype, DOUBLE).dtype)


@intrinsic(np.finfo)
def _finfo(f: Frame, dtype: Value, /) -> Value:
    element = _element(f, dtype, DOUBLE)
    if not element.is_float:
        f.fail(ValueError, f"data type {element.dtype} not inexact")
    return static(np.finfo(element.dtype))


def _is_fortran(f: Frame, order: Value | None, like: Array | None = None) -> bool:
    name = "K" if order is None else order.type.only if isinstance(order.type, Text) else None
    if name not in ("C", "F", "K"):
        f.refuse("this `order`", 'Write "C" or "F".')
    return name == "F" or (name == "K" and like is not None and like.unit == 0)


def allocate(
    f: Frame, extents: Sequence[Value], element: Scalar, fortran: bool, zeroed: bool
) -> Value:
    rank = len(extents)
    type_ = Array.of(element, rank, None if not rank else 0 if fortran else rank - 1)
    sizes = ", ".join(str(numbers.as_integer(f, each)) for each in extents)
    return f.emit(type_, f"alloc{'.zeroed' * zeroed} {sizes} : {type_.ir}{f.at}")


def _of_shape(f: Frame, shape: Value, element: Scalar, fortran: bool, zeroed: bool) -> Value:
    if lists.is_list(shape):
        f.refuse("a shape that is a list", "Use a tuple, whose length gives the rank.")
    extents = f.parts(shape) if is_tuple(shape) else [shape]
    return all_cases(f, extents, lambda *each: allocate(f, each, element, fortran, zeroed))


def _filled(f: Frame, array: Value, value: Value | None) -> Value:
    if value is not None:
        arrays.set_item(f, array, static(...), value)
    return array


def _new(
    fill: int | None, f: Frame, shape: Value, dtype: Value | None = None, order: Value | None = None
) -> Value:
    array = _of_shape(f, shape, _element(f, dtype, DOUBLE), _is_fortran(f, order), fill == 0)
    return _filled(f, array, number(fill) if fill else None)


def _new_like(
    fill: int | None, f: Frame, a: Value, dtype: Value | None = None, order: Value | None = None
) -> Value:
    a = as_array(f, a)
    like = array_type(a)
    element, fortran = _element(f, dtype, like.element), _is_fortran(f, order, like)
    array = allocate(f, arrays.shape(f, a), element, fortran, fill == 0)
    return _filled(f, array, number(fill) if fill else None)


for _name, _fill in (("empty", None), ("zeros", 0), ("ones", 1)):
    intrinsic(getattr(np, _name), takes_display=True)(functools.partial(_new, _fill))
    intrinsic(getattr(np, f"{_name}_like"))(functools.partial(_new_like, _fill))


@intrinsic(np.full, takes_display=True)
def _full(
    f: Frame,
    shape: Value,
    fill_value: Value,
    dtype: Value | None = None,
    order: Value | None = None,
) -> Value:
    element = _element(f, dtype, _contents(f, fill_value.type)[0])
    return _filled(f, _of_shape(f, shape, element, _is_fortran(f, order), False), fill_value)


@intrinsic(np.full_like)
def _full_like(f: Frame, a: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    return _filled(f, _new_like(None, f, a, dtype), fill_value)


def _contents(f: Frame, type_: Type, depth: int = 0) -> tuple[Scalar, int]:
    """The dtype and the rank of the array that NumPy would make of a value."""
    if isinstance(type_, Array):
        return type_.element, type_.rank
    if isinstance(type_, Scalar):
        return Scalar.of(type_.dtype), 0
    inner: Sequence[Type] | None = None
    if isinstance(type_, Struct) and (type_.is_tuple or type_.kind is range):
        inner = [one for member in type_.members for one in member.alternatives]
    elif isinstance(type_, Record) and type_.cls is list:
        inner = f.program.layout(type_).type_of(ITEM).alternatives
    if inner is not None and depth < 8:
        found = [_contents(f, each, depth + 1) for each in inner] or [(DOUBLE, 0)]
        if len({rank for _, rank in found}) == 1:
            return Scalar.of(np.result_type(*(each.dtype for each, _ in found))), found[0][1] + 1
    return f.refuse(f"an array made from this {type_.name}", "Use np.empty, and fill it in a loop.")


def _extents(f: Frame, value: Value, rank: int) -> Value:
    """The shape of nested sequences, going by their first items."""
    if isinstance(value.type, Array):
        return f.struct(tuple, arrays.shape(f, value))
    if rank == 0:
        return f.struct(tuple, [])
    count = numbers.as_integer(f, items_of(f, value).count())
    if rank == 1:
        return f.struct(tuple, [count])
    first = f.inline(prelude.first_item, value)
    return f.struct(
        tuple, [count, *f.parts(cases(f, first, lambda one: _extents(f, one, rank - 1)))]
    )


@intrinsic(np.array, takes_display=True)
def _array(f: Frame, source: Value, /, dtype: Value | None = None) -> Value:
    element, rank = _contents(f, source.type)
    fortran = isinstance(source.type, Array) and source.type.unit == 0
    array = _of_shape(f, _extents(f, source, rank), _element(f, dtype, element), fortran, False)
    f.inline(prelude.copy_into, array, source)
    return array


@intrinsic(np.asarray, takes_display=True)
def as_array(f: Frame, a: Value, dtype: Value | None = None) -> Value:
    if isinstance(a.type, Array) and _element(f, dtype, a.type.element) is a.type.element:
        return a
    return _array(f, a, dtype)


intrinsic(np.copy)(lambda f, a: _array(f, a))
method(np.ndarray, "astype")(lambda f, a, /, dtype: _array(f, a, dtype))
method(np.ndarray, "fill")(lambda f, a, value, /: arrays.set_item(f, a, static(...), value))


@method(np.ndarray, "copy")
def _copy(f: Frame, a: Value, /, order: Value | None = None) -> Value:
    array = _new_like(None, f, a, None, order or f.string("C"))
    f.inline(prelude.copy_into, array, a)
    return array


@intrinsic(prelude.as_dtype)
def _as_dtype(f: Frame, value: Value, array: Value, /) -> Value:
    element = array_type(array).element
    if isinstance(value.type, Scalar) and not value.type.weak:
        return cast(f, value, element)
    return arrays.as_element(f, value, element)


def _item(f: Frame, value: Value, /) -> Value:
    if isinstance(value.type, Array) and value.type.rank:
        value = f.inline(prelude.only_element, value)
    value = arrays.item_if_scalar(f, value)
    type_ = numbers.scalar(value)
    return f.call(static(bool if type_.kind == "b" else float if type_.is_float else int), [value])


method(np.ndarray, "item")(_item)
for _dtype in DTYPES.values():
    method(_dtype.type, "item")(_item)
