"""Arithmetic and comparisons on numbers.

Between Python's own numbers an operation raises what Python raises, and an int that passes 64 bits
is an OverflowError. Once a NumPy scalar takes part, floats follow IEEE and integers wrap.
"""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Final

import numpy as np

from adjoin._compiler import prelude
from adjoin._compiler.conversions import cast, cast_exactly, limits
from adjoin._compiler.frame import Frame
from adjoin._compiler.types import BOOL, FLOAT, INT, LITERAL, Scalar, Static
from adjoin._compiler.values import UNBOUNDED, Value, literal, number
from adjoin._errors import UnsupportedError

NUMPY_BOOL: Final = Scalar.of(np.bool_)
DOUBLE: Final = Scalar.of(np.float64)
NOT_NEGATIVE: Final = (0.0, math.inf)
_BITWISE: Final = ("and", "or", "xor")
_LARGEST_UNROLLED_POWER: Final = 64


def scalar(value: Value) -> Scalar:
    assert isinstance(value.type, Scalar)
    return value.type


def is_number(value: Value) -> bool:
    return isinstance(value.type, Scalar) or _constant(value) is not None


def _constant(value: Value) -> Any:
    """The value of a constant Python number, which may be an int too large for the IR."""
    if isinstance(value.type, Static):
        return int(value.type.value) if isinstance(value.type.value, int) else None
    return value.known if isinstance(value.type, Scalar) and value.type.weak else None


def as_scalar(f: Frame, value: Value, float_will_do: bool) -> Value:
    if isinstance(value.type, Scalar):
        return value
    held = number(_constant(value))
    if isinstance(held.type, Scalar):
        return held
    if float_will_do and _constant(value).bit_length() < 1024:
        return number(float(_constant(value)))
    return f.fail(OverflowError, "integer does not fit in 64 bits")


@functools.cache
def promote(a: Scalar, b: Scalar) -> Scalar:
    if a.weak and b.weak:
        common = FLOAT if a.is_float or b.is_float else INT
    else:
        common = Scalar.of(np.result_type(*(x.cls(0) if x.weak else x.dtype for x in (a, b))))
    return common.blur((a.blurred or b.blurred) and DOUBLE not in (a, b))


def _operands(f: Frame, a: Value, b: Value) -> tuple[Value, Value]:
    floats = any(isinstance(x.type, Scalar) and x.type.is_float for x in (a, b))
    return as_scalar(f, a, floats), as_scalar(f, b, floats)


def _folded(name: str, a: Value, b: Value) -> Value | None:
    x, y = _constant(a), _constant(b)
    if x is None or y is None or (name in ("pow", "lshift") and abs(y) > 1024):
        return None
    try:
        result = getattr(operator, f"__{name}__")(x, y)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return None if isinstance(result, complex) else number(result)


def arithmetic(f: Frame, name: str, a: Value, b: Value) -> Value:
    """`name` is the operator's, as in its special method."""
    if (folded := _folded(name, a, b)) is not None:
        return folded
    a, b = _operands(f, a, b)
    s, t = scalar(a), scalar(b)
    common = promote(s, t)
    if s.kind == t.kind == "b" and (name in _BITWISE or not common.weak):
        return _logic(f, name, a, b)
    if name in ("truediv", "floordiv", "mod", "pow") and common.blurred:
        f.program.blurs_an_error = True
    if name == "pow":
        return _power(f, a, b, common)
    if name == "truediv" and not common.is_float:
        common = (FLOAT if common.weak else DOUBLE).blur(common.blurred)
    a, b = cast_exactly(f, a, common), cast_exactly(f, b, common)
    if name in ("truediv", "floordiv", "mod") and common.weak and not _is_nonzero(b):
        message = "division by zero" if name != "mod" else "modulo by zero"
        f.check(f.op(f"ne {b}, {literal(common, 0)}"), ZeroDivisionError, message)
    return (_float_arithmetic if common.is_float else _integer_arithmetic)(f, name, a, b)


def _is_nonzero(value: Value) -> bool:
    return bool(value.known) or value.bounds[0] > 0 or value.bounds[1] < 0


def _logic(f: Frame, name: str, a: Value, b: Value) -> Value:
    s, t = scalar(a), scalar(b)
    if name in _BITWISE:
        type_ = BOOL if s.weak and t.weak else NUMPY_BOOL.blur(s.blurred or t.blurred)
        return f.emit(type_, f"{name} {a}, {b}")
    if s.blurred or t.blurred:
        f.program.need_exact_numbers()
    if name in ("add", "mul"):
        return f.emit(NUMPY_BOOL, f"{'or' if name == 'add' else 'and'} {a}, {b}")
    if name == "sub":
        f.fail(TypeError, "numpy boolean subtract, the `-` operator, is not supported")
    return arithmetic(f, name, cast(f, a, Scalar.of(np.int8)), b)


def _float_arithmetic(f: Frame, name: str, a: Value, b: Value) -> Value:
    type_ = scalar(a)
    if name == "add":
        low, high = a.bounds[0] + b.bounds[0], a.bounds[1] + b.bounds[1]
        bounds = (low, high) if low <= high and type_.size == 8 else UNBOUNDED
        return Value(type_, f.op(f"add {a}, {b}"), bounds=bounds)
    if name == "mul" and a.text == b.text:
        return Value(type_, f.op(f"mul {a}, {a}"), bounds=NOT_NEGATIVE)
    if name in ("sub", "mul", "truediv"):
        return f.emit(type_, f"{name.removeprefix('true')} {a}, {b}")
    if name in ("floordiv", "mod"):
        return _float_division(f, name, a, b)
    if type_.blurred:
        f.program.need_exact_numbers()
    return f.fail(TypeError, "unsupported operand type for a bitwise operator: 'float'")


def _float_division(f: Frame, name: str, a: Value, b: Value) -> Value:
    type_ = scalar(a)
    nought, one = literal(type_, 0), literal(type_, 1)
    rest = f.op(f"fmod {a}, {b}")
    signs_differ = f.op(f"xor {f.op(f'lt {rest}, {nought}')}, {f.op(f'lt {b}, {nought}')}")
    adjust = f.op(f"and {signs_differ}, {f.op(f'ne {rest}, {nought}')}")
    if name == "mod":
        return f.emit(type_, f"add {rest}, {f.op(f'select {adjust}, {b}, {nought}')}")
    multiple = f.op(f"sub {a}, {rest}")
    whole = f.op(f"rint {f.op(f'div {multiple}, {b}')}")
    result = f.op(f"sub {whole}, {f.op(f'select {adjust}, {one}, {nought}')}")
    if not type_.weak:
        unbounded = f.op(f"floor {f.op(f'div {a}, {b}')}")
        result = f.op(f"select {f.op(f'eq {b}, {nought}')}, {unbounded}, {result}")
    return Value(type_, result)


def _integer_arithmetic(f: Frame, name: str, a: Value, b: Value) -> Value:
    type_ = scalar(a)
    checked, unsigned = type_.weak or type_.blurred, type_.kind == "u"
    if name in ("add", "sub", "mul"):
        return f.emit(type_, f"{name}.checked {a}, {b}{f.at}" if checked else f"{name} {a}, {b}")
    if name in _BITWISE:
        return f.emit(type_, f"{name} {a}, {b}")
    if name == "mod":
        return f.emit(type_, f"{'rem.unsigned' if unsigned else 'floormod'} {a}, {b}")
    if name == "floordiv":
        if type_.weak and b.known in (None, -1):
            return f.emit(type_, f"floordiv.checked {a}, {b}{f.at}")
        return f.emit(type_, f"{'div.unsigned' if unsigned else 'floordiv'} {a}, {b}")
    if type_.weak:
        f.check(f.op(f"ge {b}, 0"), ValueError, "negative shift count")
    if name == "rshift":
        return f.emit(type_, f"shr{'.unsigned' * unsigned} {a}, {b}")
    shifted = f.emit(type_, f"shl {a}, {b}")
    if checked:
        intact = f.op(f"eq {f.op(f'shr {shifted}, {b}')}, {a}")
        f.check(intact, OverflowError, "integer does not fit in 64 bits")
    return shifted


def _power(f: Frame, base: Value, exponent: Value, common: Scalar) -> Value:
    n = exponent.known
    is_whole = not scalar(exponent).is_float or (n is not None and float(n).is_integer())
    is_small = n is not None and is_whole and abs(n) <= _LARGEST_UNROLLED_POWER
    if not common.is_float and not (common.weak and n is not None and n < 0):
        base = cast_exactly(f, base, common)
        if is_small and n >= 0:
            return _multiply_out(f, base, int(n))
        power = prelude.python_power if common.weak else prelude.numpy_power
        return f.inline(power, base, cast_exactly(f, exponent, common))

    common = common if common.is_float else FLOAT
    base, exponent = cast(f, base, common), cast(f, exponent, common)
    if common.weak:
        _check_power(f, base, exponent, is_whole)
    if is_small:
        result = _multiply_out(f, base, abs(int(n)))
        if n < 0:
            result = f.emit(common, f"div {literal(common, 1)}, {result}")
    else:
        result = f.emit(common, f"sqrt {base}" if n == 0.5 else f"pow {base}, {exponent}")
    shrinks = n is not None and n >= 0 and (n <= 1 or -1 <= base.bounds[0] <= base.bounds[1] <= 1)
    if common.weak and not shrinks:
        check_overflow(f, result, [base, exponent], "Numerical result out of range")
    return result


def _check_power(f: Frame, base: Value, exponent: Value, is_whole: bool) -> None:
    if not _is_nonzero(base) and exponent.bounds[0] < 0:
        pole = f.op(f"and {f.op(f'eq {base}, 0.0')}, {f.op(f'lt {exponent}, 0.0')}")
        f.check(f.op(f"not {pole}"), ZeroDivisionError, "0.0 cannot be raised to a negative power")
    if not is_whole and base.bounds[0] < 0:
        message = (
            "cannot compile a negative float to a fractional power\n"
            "Python's result is complex. Use math.pow to get a ValueError, or np.power for NaN."
        )
        f.check(f.op(f"not {is_complex_power(f, base, exponent)}"), UnsupportedError, message)


def is_complex_power(f: Frame, base: Value, exponent: Value) -> str:
    negative = f.op(f"and {f.op(f'lt {base}, 0.0')}, {f.op(f'gt {base}, -inf')}")
    whole = f.op(f"floor {exponent}")
    return f.op(f"and {negative}, {f.op(f'lt {whole}, {exponent}')}")


def check_overflow(f: Frame, result: Value, arguments: list[Value], message: str) -> None:
    """Python raises if finite arguments give an infinite result."""
    size = result if result.bounds[0] >= 0 else f.op(f"abs {result}")
    fine = f.op(f"ne {size}, inf")
    for argument in arguments:
        if argument.known is None or math.isinf(argument.known):
            infinite = f.op(f"eq {f.op(f'abs {argument}')}, inf")
            fine = f.op(f"or {fine}, {infinite}")
    f.check(fine, OverflowError, message)


def _multiply_out(f: Frame, base: Value, n: int) -> Value:
    if n <= 1:
        return base if n else literal(scalar(base), 1)
    root = _multiply_out(f, base, n // 2)
    square = arithmetic(f, "mul", root, root)
    return arithmetic(f, "mul", square, base) if n % 2 else square


def compare(f: Frame, name: str, a: Value, b: Value) -> Value:
    """`name` is one of eq, ne, lt, le, gt and ge."""
    if (folded := _folded(name, a, b)) is not None:
        return folded
    a, b = as_scalar(f, a, float_will_do=True), as_scalar(f, b, float_will_do=True)
    s, t = scalar(a), scalar(b)
    type_ = BOOL if s.weak and t.weak else NUMPY_BOOL.blur(s.blurred or t.blurred)
    if s.is_float or t.is_float:
        common = promote(s, t)
        return f.emit(type_, f"{name} {cast(f, a, common)}, {cast(f, b, common)}")
    a, b = cast(f, a, INT), cast(f, b, INT)
    huge = [x.is_integer and limits(x)[1] >= 2**63 for x in (s, t)]
    if not any(huge):
        return f.emit(type_, f"{name} {a}, {b}")
    result = f.op(f"{name}{'' if name in ('eq', 'ne') else '.unsigned'} {a}, {b}")
    if not all(huge):  # A negative number is less than any uint64.
        signed, order = (b, (0, -1)) if huge[0] else (a, (-1, 0))
        verdict: Callable[[int, int], bool] = getattr(operator, name)
        result = f.op(f"select {f.op(f'lt {signed}, 0')}, {number(verdict(*order))}, {result}")
    return Value(type_, result)


def unary(f: Frame, name: str, value: Value) -> Value:
    """`name` is one of neg, pos, invert and abs."""
    known = _constant(value)
    if known is not None and not (name == "invert" and isinstance(known, float)):
        return number(getattr(operator, name)(known + 0 if isinstance(known, bool) else known))
    type_ = scalar(value)
    if type_.blurred and (name == "invert" or type_.kind == "b"):
        f.program.need_exact_numbers()
    if type_ is NUMPY_BOOL:
        if name in ("neg", "pos"):
            f.fail(TypeError, "the numpy boolean negative and positive are not supported")
        return f.emit(type_, f"not {value}") if name == "invert" else value
    if type_ in (BOOL, LITERAL):
        value, type_ = cast(f, value, INT), INT
    if name == "pos" or (name == "abs" and type_.kind == "u"):
        return value
    if name == "invert":
        if type_.is_float:
            f.fail(TypeError, "bad operand type for unary ~: 'float'")
        return f.emit(type_, f"not {value}")
    if type_.is_float:
        result = f.emit(type_, f"{name} {value}")
        return replace(result, bounds=NOT_NEGATIVE) if name == "abs" else result
    negated = f.emit(type_, f"neg.checked {value}{f.at}" if type_.weak else f"neg {value}")
    return negated if name == "neg" else f.emit(type_, f"max {value}, {negated}")


def as_index(f: Frame, value: Value, error: type[Exception], message: str) -> Value:
    """What `operator.index` gives."""
    if is_number(value):
        value = as_scalar(f, value, float_will_do=False)
        if scalar(value).is_integer or value.type is BOOL:
            return cast_exactly(f, value, INT)
        if scalar(value).blurred:
            f.program.need_exact_numbers()
    return f.fail(error, message.format(value.type.name))


def as_integer(f: Frame, value: Value) -> Value:
    return as_index(f, value, TypeError, "'{}' object cannot be interpreted as an integer")
