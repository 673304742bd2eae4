"""NumPy's functions that make arrays."""

import functools
from collections.abc import Sequence

import numpy as np

from adjoin._compiler import arrays, elementwise, extents, fusion, lists, numbers, prelude, views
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


def element_named(f: Frame, dtype: Value) -> Scalar:
    return _element(f, dtype, DOUBLE)


@intrinsic(np.dtype)
def _named_dtype(f: Frame, dtype: Value, /) -> Value:
    return static(element_named(f, dtype).dtype)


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
    f: Frame, sizes: Sequence[Value], element: Scalar, fortran: bool, zeroed: bool
) -> Value:
    return extents.allocate(f, [numbers.as_integer(f, n) for n in sizes], element, fortran, zeroed)


def sizes_in(f: Frame, shape: Value) -> Sequence[Value]:
    if lists.is_list(shape) or (isinstance(shape.type, Array) and shape.type.rank):
        f.refuse(
            f"a shape that is a {shape.type.name}", "Use a tuple, whose length gives the rank."
        )
    return f.parts(shape) if is_tuple(shape) else [arrays.item_if_scalar(f, shape)]


def _of_shape(f: Frame, shape: Value, element: Scalar, fortran: bool, zeroed: bool) -> Value:
    sizes = sizes_in(f, shape)
    return all_cases(f, sizes, lambda *each: allocate(f, each, element, fortran, zeroed))


def _filled(f: Frame, array: Value, value: Value | None) -> Value:
    if value is not None:
        with f.code.same_epoch():
            elementwise.assign(f, array, value)
    return array


def _new(
    fill: int | None, f: Frame, shape: Value, dtype: Value | None = None, order: Value | None = None
) -> Value:
    array = _of_shape(f, shape, _element(f, dtype, DOUBLE), _is_fortran(f, order), fill == 0)
    return _filled(f, array, number(fill) if fill else None)


def _new_like(
    fill: int | None,
    f: Frame,
    a: Value,
    dtype: Value | None = None,
    order: Value | None = None,
    *,
    shape: Value | None = None,
) -> Value:
    a = as_array(f, a)
    like = array_type(a)
    element, fortran = _element(f, dtype, like.element), _is_fortran(f, order, like)
    if shape is None or shape.type is NONE:
        array = allocate(f, arrays.shape(f, a), element, fortran, fill == 0)
    else:
        array = _of_shape(f, shape, element, fortran, fill == 0)
    return _filled(f, array, number(fill) if fill else None)


for _name, _fill in (("empty", None), ("zeros", 0), ("ones", 1)):
    intrinsic(getattr(np, _name), takes_displays=True)(functools.partial(_new, _fill))
    intrinsic(getattr(np, f"{_name}_like"), takes_displays=True)(
        functools.partial(_new_like, _fill)
    )


@intrinsic(np.full, takes_displays=True)
def _full(
    f: Frame,
    shape: Value,
    fill_value: Value,
    dtype: Value | None = None,
    order: Value | None = None,
) -> Value:
    element = _element(f, dtype, contents_of(f, fill_value.type)[0])
    return _filled(f, _of_shape(f, shape, element, _is_fortran(f, order), False), fill_value)


@intrinsic(np.full_like, takes_displays=True)
def _full_like(
    f: Frame, a: Value, fill_value: Value, dtype: Value | None = None, *, shape: Value | None = None
) -> Value:
    return _filled(f, _new_like(None, f, a, dtype, shape=shape), fill_value)


def contents_of(f: Frame, type_: Type, depth: int = 0) -> tuple[Scalar, int]:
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
        found = [contents_of(f, each, depth + 1) for each in inner] or [(DOUBLE, 0)]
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
    is_plain = is_tuple(value) and f.parts(value)
    first = f.parts(value)[0] if is_plain else f.inline(prelude.first_item, value)
    return f.struct(
        tuple, [count, *f.parts(cases(f, first, lambda one: _extents(f, one, rank - 1)))]
    )


def _copy_into(f: Frame, array: Value, source: Value) -> None:
    """A tuple is unrolled, so that its members need not have one type."""
    type_ = array_type(array)
    message = "setting an array element with a sequence of length {}, where others have {}"
    if isinstance(source.type, Array):
        for own, wanted in zip(arrays.shape(f, source), arrays.shape(f, array), strict=True):
            extents.require_equal(f, own, wanted, ValueError, message)
        elementwise.assign(f, array, source)
    elif not type_.rank:
        fusion.store(f, array, [], _as_dtype(f, source, array))
    elif is_tuple(source):
        members = f.parts(source)
        count = number(len(members))
        extents.require_equal(f, count, arrays.dimension(f, array, 0), ValueError, message)
        for i, member in enumerate(members):
            cases(f, member, functools.partial(_copy_into, f, views.pick(f, array, 0, str(i))))
    else:
        f.inline(prelude.copy_into, array, source)


@intrinsic(np.array, takes_display=True)
def _array(
    f: Frame,
    source: Value,
    /,
    dtype: Value | None = None,
    *,
    copy: Value | None = None,
    order: Value | None = None,
) -> Value:
    if copy is not None and copy.known is not True:
        if copy.type is not NONE or order is not None:
            f.refuse("np.array with this `copy`", "Write True, or use np.asarray.")
        return as_array(f, source, dtype)
    element, rank = contents_of(f, source.type)
    element = _element(f, dtype, element)
    if isinstance(source.type, Array):
        return elementwise.converted(f, source, element, _is_fortran(f, order, source.type))
    with f.code.same_epoch():
        array = _of_shape(f, _extents(f, source, rank), element, _is_fortran(f, order), False)
        _copy_into(f, array, source)
    return array


@intrinsic(np.asarray, np.asanyarray, takes_display=True)
def as_array(f: Frame, a: Value, dtype: Value | None = None) -> Value:
    if isinstance(a.type, Array) and _element(f, dtype, a.type.element) is a.type.element:
        return a
    return _array(f, a, dtype)


@intrinsic(np.copy, takes_display=True)
def _copy(f: Frame, a: Value, order: Value | None = None) -> Value:
    return _array(f, a, order=order)


@method(np.ndarray, "copy")
def _copy_by_rows(f: Frame, a: Value, /, order: Value | None = None) -> Value:
    return a if isinstance(a.type, Scalar) else _array(f, a, order=order or f.string("C"))


@intrinsic(np.astype)
@method(np.ndarray, "astype")
def _astype(f: Frame, a: Value, /, dtype: Value, *, copy: Value | None = None) -> Value:
    if isinstance(a.type, Scalar):
        return cast(f, a, element_named(f, dtype))
    if copy is not None and copy.known is None:
        f.refuse("this `copy`", "Write True or False.")
    return _array(f, a, dtype) if copy is None or copy.known else as_array(f, a, dtype)


@method(np.ndarray, "fill")
def _fill_with(f: Frame, a: Value, value: Value, /) -> None:
    if isinstance(a.type, Array):
        elementwise.assign(
            f, a, arrays.as_element(f, arrays.item_if_scalar(f, value), a.type.element)
        )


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
