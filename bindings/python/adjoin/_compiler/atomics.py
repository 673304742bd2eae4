"""Compiles `atomic_add`, `atomic_max` and `atomic_min`."""

import functools

from adjoin import _threads
from adjoin._compiler import arrays, numbers
from adjoin._compiler.control import all_cases
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import Array, Scalar
from adjoin._compiler.values import Value


def _atomic(name: str, f: Frame, /, array: Value, index: Value, value: Value) -> Value:
    type_ = array.type
    if not isinstance(type_, Array) or type_.element.kind == "b":
        f.fail(TypeError, _threads.NOT_AN_ARRAY)
    if not type_.writable:
        f.fail(ValueError, _threads.READ_ONLY)
    element = type_.element

    def update(*indices: Value) -> Value:
        indices = tuple(arrays.item_if_scalar(f, each) for each in indices)
        if len(indices) != type_.rank or not all(_is_index(f, each) for each in indices):
            f.fail(IndexError, _threads.NOT_AN_ELEMENT)
        cell = f"{array}[{', '.join(numbers.as_integer(f, each).text for each in indices)}]"
        operand = arrays.item_if_scalar(f, value)
        if not numbers.is_number(operand) or (not element.is_float and _is_float(f, operand)):
            f.fail(TypeError, _threads.NOT_ITS_KIND)
        operand = arrays.as_element(f, operand, element)
        if element.kind == "u" and name != "add":
            return _unsigned_extreme(f, name, cell, operand)
        old = f.code.fresh()
        f.line(f"{old}, {f.code.fresh()} = atomic_{name}.wrap {cell}, {operand}{f.at}")
        return Value(element, old)

    return all_cases(f, f.parts(index) if is_tuple(index) else [index], update)


def _is_float(f: Frame, value: Value) -> bool:
    if not isinstance(value.type, Scalar) or not value.type.is_float:
        return False
    if value.type.blurred:
        f.program.need_exact_numbers()
    return True


def _is_index(f: Frame, value: Value) -> bool:
    is_bool = isinstance(value.type, Scalar) and value.type.kind == "b"
    return numbers.is_number(value) and not is_bool and not _is_float(f, value)


def _unsigned_extreme(f: Frame, name: str, cell: str, operand: Value) -> Value:
    """The IR's own are signed."""
    seen, old, swapped = f.code.fresh(), f.code.fresh(), f.code.fresh()
    first = f.op(f"atomic_load.wrap {cell}{f.at}")
    result = f.emit(operand.type, f"while carry({seen} = {first}) {{")
    wins = f.op(f"{'gt' if name == 'max' else 'lt'}.unsigned {operand}, {seen}")
    new = f.op(f"select {wins}, {operand}, {seen}")
    f.line(f"{old}, {swapped} = atomic_cas.wrap {cell}, {seen}, {new}{f.at}")
    f.line(f"yield {f.op(f'not {swapped}')}, {old}")
    f.line("}")
    return result


intrinsic(_threads.atomic_add)(functools.partial(_atomic, "add"))
intrinsic(_threads.atomic_max)(functools.partial(_atomic, "max"))
intrinsic(_threads.atomic_min)(functools.partial(_atomic, "min"))
