"""The functions of `math`, NumPy's elementary ufuncs, and conversions between numbers.

`math` works in Python floats and raises as Python does. NumPy keeps float32 and follows IEEE.
"""

import functools
import math
from dataclasses import dataclass
from typing import Final

import numpy as np

from adjoin._compiler import arrays, elementwise, numbers, objects, operators
from adjoin._compiler.control import branch, join_types
from adjoin._compiler.conversions import cast, cast_exactly
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.numbers import DOUBLE, NOT_NEGATIVE, NUMPY_BOOL, scalar
from adjoin._compiler.types import BOOL, FLOAT, INT, Array, Foreign, Scalar, Text
from adjoin._compiler.ufuncs import ufunc
from adjoin._compiler.values import UNBOUNDED, Value, literal, number, static
from adjoin._objects import DTYPES

_DOMAIN: Final = "math domain error"
_UNIT: Final = (-1.0, 1.0)


@dataclass(frozen=True)
class _Unary:
    name: str  # in `math` and in the IR
    numpy_name: str | None
    # Where `math` raises ValueError: a comparison of x, or of its magnitude, with a number.
    outside: tuple[str, str, float] | None = None
    overflows: bool = False
    bounds: tuple[float, float] = UNBOUNDED


_UNARY: Final = (
    _Unary("sqrt", "sqrt", ("x", "lt", 0.0), bounds=NOT_NEGATIVE),
    _Unary("cbrt", "cbrt"),
    _Unary("exp", "exp", overflows=True, bounds=NOT_NEGATIVE),
    _Unary("exp2", "exp2", overflows=True, bounds=NOT_NEGATIVE),
    _Unary("expm1", "expm1", overflows=True),
    _Unary("log", "log", ("x", "le", 0.0)),
    _Unary("log2", "log2", ("x", "le", 0.0)),
    _Unary("log10", "log10", ("x", "le", 0.0)),
    _Unary("log1p", "log1p", ("x", "le", -1.0)),
    _Unary("sin", "sin", ("magnitude", "eq", math.inf), bounds=_UNIT),
    _Unary("cos", "cos", ("magnitude", "eq", math.inf), bounds=_UNIT),
    _Unary("tan", "tan", ("magnitude", "eq", math.inf)),
    _Unary("asin", "arcsin", ("magnitude", "gt", 1.0)),
    _Unary("acos", "arccos", ("magnitude", "gt", 1.0)),
    _Unary("atan", "arctan"),
    _Unary("sinh", "sinh", overflows=True),
    _Unary("cosh", "cosh", overflows=True, bounds=(0.5, math.inf)),
    _Unary("tanh", "tanh", bounds=_UNIT),
    _Unary("asinh", "arcsinh"),
    _Unary("acosh", "arccosh", ("x", "lt", 1.0)),
    _Unary("atanh", "arctanh", ("magnitude", "ge", 1.0)),
    _Unary("erf", None, bounds=_UNIT),
    _Unary("erfc", None, bounds=NOT_NEGATIVE),
)


def as_number(f: Frame, value: Value, float_will_do: bool = True) -> Value:
    value = arrays.item_if_scalar(f, value)
    if numbers.is_number(value):
        return numbers.as_scalar(f, value, float_will_do)
    if isinstance(value.type, Array):
        f.fail(TypeError, "only 0-dimensional arrays can be converted to Python scalars")
    is_text = objects.class_of(value.type) is str
    if isinstance(value.type, Foreign) or is_text or objects.is_instance(value):
        f.refuse(f"the use of a {value.type.name} as a number", "Pass a float or an int instead.")
    return f.fail(TypeError, f"must be real number, not {value.type.name}")


def _as_float(f: Frame, value: Value) -> Value:
    return cast(f, as_number(f, value), FLOAT)


def as_numpy(f: Frame, *values: Value) -> list[Value]:
    """The arguments of a ufunc, in the type that they share."""
    given = [as_number(f, each) for each in values]
    common = functools.reduce(numbers.promote, map(scalar, given))
    common = Scalar.of(common.dtype).blur(common.blurred and not common.weak)
    return [cast_exactly(f, each, common) for each in given]


def as_numpy_floats(f: Frame, *values: Value) -> list[Value]:
    given = as_numpy(f, *values)
    common = scalar(given[0])
    if not common.is_float:
        common = Scalar.of(np.float32) if common.size <= 2 else DOUBLE
    return [cast(f, each, common) for each in given]


def _math_unary(row: _Unary, f: Frame, value: Value, /) -> Value:
    x = _as_float(f, value)
    if x.known is not None:
        try:
            return number(getattr(math, row.name)(x.known))
        except (ValueError, OverflowError) as error:
            f.fail(type(error), str(error))
    if row.outside is not None:
        what, comparison, limit = row.outside
        if what != "x" or x.bounds[0] < limit or (x.bounds[0] == limit and comparison == "le"):
            tested = x if what == "x" else f.op(f"abs {x}")
            f.check(f.op(f"not {f.op(f'{comparison} {tested}, {limit}')}"), ValueError, _DOMAIN)
    result = Value(FLOAT, f.op(f"{row.name} {x}"), bounds=row.bounds)
    if row.overflows:
        numbers.check_overflow(f, result, [x], "math range error")
    return result


def numpy_function(name: str, f: Frame, x: Value, /) -> Value:
    (x,) = as_numpy_floats(f, x)
    return f.emit(x.type, f"{name} {x}")


def _numpy_rounding(name: str, f: Frame, x: Value, /) -> Value:
    (x,) = as_numpy(f, x)
    return f.emit(x.type, f"{name} {x}") if scalar(x).is_float else x


def _numpy_binary(name: str, f: Frame, x: Value, y: Value, /) -> Value:
    x, y = as_numpy_floats(f, x, y)
    return f.emit(x.type, f"{name} {x}, {y}")


def _math_binary(name: str, f: Frame, x: Value, y: Value, /) -> Value:
    return f.emit(FLOAT, f"{name} {_as_float(f, x)}, {_as_float(f, y)}")


def _numpy_operator(name: str, f: Frame, x: Value, y: Value, /) -> Value:
    return numbers.arithmetic(f, name, *as_numpy(f, x, y))


def _numpy_comparison(name: str, f: Frame, x: Value, y: Value, /) -> Value:
    return cast(f, numbers.compare(f, name, as_number(f, x), as_number(f, y)), NUMPY_BOOL)


def _numpy_unary(name: str, f: Frame, x: Value, /) -> Value:
    return numbers.unary(f, name, *as_numpy(f, x))


def _to_integer(name: str, f: Frame, x: Value, /) -> Value:
    x = as_number(f, x, float_will_do=False)
    return cast_exactly(f, f.emit(x.type, f"{name} {x}") if scalar(x).is_float else x, INT)


def _classify(name: str, type_: Scalar, f: Frame, x: Value, /) -> Value:
    x = _as_float(f, x)
    if name == "isnan":
        return f.emit(type_, f"ne {x}, {x}")
    return f.emit(type_, f"{'eq' if name == 'isinf' else 'lt'} {f.op(f'abs {x}')}, inf")


def _numpy_scalar(type_: Scalar, f: Frame, x: Value | None = None, /) -> Value:
    if x is None:
        return literal(type_, 0)
    if elementwise.is_sequence(x) or (isinstance(x.type, Array) and x.type.rank):
        return f.call(static(np.array), [x, static(type_.dtype)])
    x = as_number(f, x, type_.is_float)
    return cast_exactly(f, x, type_) if scalar(x).weak else cast(f, x, type_)


def _register() -> None:
    partial = functools.partial
    for row in _UNARY:
        intrinsic(getattr(math, row.name))(partial(_math_unary, row))
        if row.numpy_name:
            ufunc(getattr(np, row.numpy_name))(partial(numpy_function, row.name))
    for name in ("floor", "ceil", "trunc"):
        intrinsic(getattr(math, name))(partial(_to_integer, name))
        ufunc(getattr(np, name))(partial(_numpy_rounding, name))
    for name in ("isnan", "isinf", "isfinite"):
        intrinsic(getattr(math, name))(partial(_classify, name, BOOL))
        ufunc(getattr(np, name))(partial(_classify, name, NUMPY_BOOL))
    for name in ("atan2", "copysign"):
        intrinsic(getattr(math, name))(partial(_math_binary, name))
    for name in ("atan2", "copysign", "hypot"):
        ufunc(getattr(np, name))(partial(_numpy_binary, name))
    ufuncs: dict[str, np.ufunc] = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "truediv": np.divide,
    }
    ufuncs |= {"pow": np.power, "mod": np.mod, "floordiv": np.floor_divide}
    ufuncs |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    ufuncs |= {"lshift": np.left_shift, "rshift": np.right_shift}
    for name, function in ufuncs.items():
        ufunc(function)(partial(_numpy_operator, name))
    ufuncs = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
    for name, function in (ufuncs | {"gt": np.greater, "ge": np.greater_equal}).items():
        ufunc(function)(partial(_numpy_comparison, name))
    ufuncs = {"abs": np.absolute, "neg": np.negative, "pos": np.positive, "invert": np.invert}
    for name, function in ufuncs.items():
        ufunc(function)(partial(_numpy_unary, name))
    for dtype in DTYPES.values():
        intrinsic(dtype.type)(partial(_numpy_scalar, Scalar.of(dtype)))
    ufunc(np.rint)(partial(numpy_function, "rint"))
    ufunc(np.fabs)(partial(numpy_function, "abs"))
    intrinsic(round)(partial(_to_integer, "rint"))


_register()


@intrinsic(math.log)
def _log(f: Frame, x: Value, base: Value | None = None, /) -> Value:
    row = next(row for row in _UNARY if row.name == "log")
    result = _math_unary(row, f, x)
    if base is None:
        return result
    return numbers.arithmetic(f, "truediv", result, _math_unary(row, f, base))


@intrinsic(math.fabs)
def _fabs(f: Frame, x: Value, /) -> Value:
    return numbers.unary(f, "abs", _as_float(f, x))


@intrinsic(math.hypot)
def _hypot(f: Frame, *coordinates: Value) -> Value:
    """The longest goes first, since a partial length of zero would lose second derivatives."""
    longest, *others = [_as_float(f, each) for each in coordinates] or [number(0.0)]
    if not others:
        return _fabs(f, longest)
    for i, other in enumerate(others if len(others) > 1 else ()):
        is_longer = f.op(f"gt {_fabs(f, other)}, {_fabs(f, longest)}")
        others[i] = f.emit(FLOAT, f"select {is_longer}, {longest}, {other}")
        longest = f.emit(FLOAT, f"select {is_longer}, {other}, {longest}")
    return functools.reduce(functools.partial(_math_binary, "hypot", f), others, longest)


def _remainder(name: str, f: Frame, x: Value, y: Value, /) -> Value:
    x, y = _as_float(f, x), _as_float(f, y)
    finite = f.op(f"ne {f.op(f'abs {x}')}, inf")
    has_nan = f.op(f"or {f.op(f'ne {x}, {x}')}, {f.op(f'ne {y}, {y}')}")
    inside = f.op(f"and {finite}, {f.op(f'ne {y}, 0.0')}")
    f.check(f.op(f"or {inside}, {has_nan}"), ValueError, _DOMAIN)
    return f.emit(FLOAT, f"{name} {x}, {y}")


intrinsic(math.fmod)(functools.partial(_remainder, "fmod"))
intrinsic(math.remainder)(functools.partial(_remainder, "remainder"))


def _gamma(name: str, f: Frame, x: Value, /) -> Value:
    x = _as_float(f, x)
    regular = f.op(f"or {f.op(f'gt {x}, 0.0')}, {f.op(f'ne {x}, ' + f.op(f'floor {x}'))}")
    if name == "lgamma":
        regular = f.op(f"or {regular}, {f.op(f'eq {x}, -inf')}")
    f.check(regular, ValueError, _DOMAIN)
    result = f.emit(FLOAT, f"{name} {x}")
    numbers.check_overflow(f, result, [x], "math range error")
    return result


intrinsic(math.gamma)(functools.partial(_gamma, "tgamma"))
intrinsic(math.lgamma)(functools.partial(_gamma, "lgamma"))


@intrinsic(math.ldexp)
def _ldexp(f: Frame, x: Value, i: Value, /) -> Value:
    x, i = _as_float(f, x), as_number(f, i, float_will_do=False)
    if scalar(i).is_float or not scalar(i).weak:
        f.fail(TypeError, "Expected an int as second argument to ldexp.")
    result = f.emit(FLOAT, f"ldexp {x}, {cast(f, i, FLOAT)}")
    numbers.check_overflow(f, result, [x], "math range error")
    return result


@intrinsic(math.frexp)
def _frexp(f: Frame, x: Value, /) -> Value:
    x = _as_float(f, x)
    power = f.op(f"add {f.op(f'logb {x}')}, 1.0")
    has_one = f.op(f"lt {f.op(f'abs {power}')}, inf")
    power = f.op(f"select {has_one}, {power}, 0.0")
    fraction = f.emit(FLOAT, f"ldexp {x}, {f.op(f'neg {power}')}")
    return f.struct(tuple, [fraction, f.emit(INT, f"convert {power} : i64")])


@intrinsic(math.pow)
def _pow(f: Frame, x: Value, y: Value, /) -> Value:
    x, y = _as_float(f, x), _as_float(f, y)
    if y.known is None or y.known < 0 or not y.known.is_integer():
        pole = f.op(f"and {f.op(f'eq {x}, 0.0')}, {f.op(f'lt {y}, 0.0')}")
        outside = f.op(f"or {pole}, {numbers.is_complex_power(f, x, y)}")
        f.check(f.op(f"not {outside}"), ValueError, _DOMAIN)
    result = cast(f, numbers.arithmetic(f, "pow", cast(f, x, DOUBLE), y), FLOAT)
    numbers.check_overflow(f, result, [x, y], "math range error")
    return result


@ufunc(np.fmod)
def _numpy_fmod(f: Frame, x: Value, y: Value, /) -> Value:
    x, y = as_numpy(f, x, y)
    if scalar(x).kind == "b":
        x, y = (cast(f, each, Scalar.of(np.int8)) for each in (x, y))
    name = {"f": "fmod", "i": "rem", "u": "rem.unsigned"}[scalar(x).kind]
    return f.emit(x.type, f"{name} {x}, {y}")


@ufunc(np.square)
def _square(f: Frame, x: Value, /) -> Value:
    (x,) = as_numpy(f, x)
    return numbers.arithmetic(f, "mul", x, x)


@ufunc(np.sign)
def _sign(f: Frame, x: Value, /) -> Value:
    (x,) = as_numpy(f, x)
    type_ = scalar(x)
    result = f.op(f"stop_gradient {x}") if type_.is_float else x.text
    for comparison, sign in (("gt", 1), ("lt", -1)):
        holds = numbers.compare(f, comparison, x, number(0))
        result = f.op(f"select {holds}, {literal(type_, sign)}, {result}")
    return Value(type_, result)


def _numpy_extreme(name: str, f: Frame, x: Value, y: Value, /) -> Value:
    x, y = as_numpy(f, x, y)
    result = extreme(f, name, x, y)
    if not scalar(x).is_float or (y.known is not None and not math.isnan(y.known)):
        return result
    return f.emit(x.type, f"select {f.op(f'ne {y}, {y}')}, {y}, {result}")


ufunc(np.maximum)(functools.partial(_numpy_extreme, "max"))
ufunc(np.minimum)(functools.partial(_numpy_extreme, "min"))


def _numpy_extreme_number(name: str, f: Frame, x: Value, y: Value, /) -> Value:
    x, y = as_numpy(f, x, y)
    return f.emit(x.type, f"f{name} {x}, {y}") if scalar(x).is_float else extreme(f, name, x, y)


ufunc(np.fmax)(functools.partial(_numpy_extreme_number, "max"))
ufunc(np.fmin)(functools.partial(_numpy_extreme_number, "min"))


def extreme(f: Frame, name: str, a: Value, b: Value) -> Value:
    """The builtin `max` or `min` of two values, which gives the first in a tie."""
    if isinstance(a.type, Scalar) and isinstance(b.type, Scalar):
        common = join_types(f, (a.type, b.type))
        both_known = a.known is not None and b.known is not None
        if isinstance(common, Scalar) and common.kind in "if" and not both_known:
            return f.emit(common, f"{name} {cast(f, a, common)}, {cast(f, b, common)}")
    better = operators.truth(f, operators.compare(f, "gt" if name == "max" else "lt", b, a))
    return branch(f, better, lambda: b, lambda: a)


@intrinsic(float)
def _float(f: Frame, x: Value | None = None, /) -> Value:
    if x is not None and isinstance(x.type, Text) and x.type.only is not None:
        try:
            return number(float(x.type.only))
        except ValueError as error:
            f.fail(ValueError, str(error))
    return number(0.0) if x is None else _as_float(f, x)


@intrinsic(int)
def _int(f: Frame, x: Value | None = None, /) -> Value:
    return number(0) if x is None else cast_exactly(f, as_number(f, x, float_will_do=False), INT)
