"""Calls of ctypes functions, with the conversions and the checks that ctypes makes."""

from collections.abc import Sequence
from typing import Any, Final

from adjoin._compiler import arrays, numbers
from adjoin._compiler.code import quote
from adjoin._compiler.control import NOTHING, all_cases
from adjoin._compiler.conversions import cast, cast_exactly
from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import CFunction
from adjoin._compiler.types import BOOL, FLOAT, INT, Array, Scalar
from adjoin._compiler.values import Value

# Among the flags of an ndpointer.
_BY_ROWS: Final = 0x1
_BY_COLUMNS: Final = 0x2
_WRITABLE: Final = 0x400


def call(
    f: Frame, function: CFunction, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    if function.obstacle:
        f.refuse(f"the call to the C function {function.name}", function.obstacle)
    if keywords or len(arguments) != len(function.parameters):
        f.fail(TypeError, f"this function takes {len(function.parameters)} positional argument(s)")

    def emit(*values: Value) -> Value:
        operands = [
            _number(f, value, wanted, i) if isinstance(wanted, str) else _array(f, value, wanted, i)
            for i, (value, wanted) in enumerate(zip(values, function.parameters, strict=True), 1)
        ]
        text = f"foreign {quote(function.name)}({', '.join(map(str, operands))})"
        if function.result is None:
            f.line(f"{text}{f.at}")
            return NOTHING
        held = Scalar.of(function.result)
        python = {"b": BOOL, "f": FLOAT}.get(held.kind, INT)
        return cast_exactly(f, f.emit(held, f"{text} : {held.ir}{f.at}"), python)

    return all_cases(f, arguments, emit)


def _number(f: Frame, value: Value, dtype: str, position: int) -> Value:
    target = Scalar.of(dtype)
    value = arrays.item_if_scalar(f, value)
    if not numbers.is_number(value):
        f.fail(TypeError, f"argument {position} must be a number, not {value.type.name}")
    value = numbers.as_scalar(f, value, float_will_do=target.is_float)
    if target.is_integer and numbers.scalar(value).is_float:
        f.fail(TypeError, f"argument {position} must be an integer, not {value.type.name}")
    value = cast(f, value, target)
    # The IR's integers have no sign, so it would widen a small one as if it had.
    return cast(f, value, Scalar.of("i4")) if target.kind == "u" and target.size < 4 else value


def _array(f: Frame, value: Value, wanted: tuple[Any, ...], position: int) -> Value:
    dtype, rank, shape, flags = wanted
    type_ = value.type
    if not isinstance(type_, Array):
        f.fail(TypeError, f"argument {position} must be an ndarray, not {type_.name}")
    faults = {
        f"have the data type {dtype}": dtype not in (None, type_.element.dtype.str),
        f"have {rank} dimension(s)": rank not in (None, type_.rank),
        f"have the shape {shape}": shape is not None and len(shape) != type_.rank,
        "be writable": flags & _WRITABLE and not type_.writable,
    }
    for must, is_fault in faults.items():
        if is_fault:
            f.fail(TypeError, f"argument {position} must {must}")
    for size, due in zip(arrays.shape(f, value), shape or (), strict=False):
        message = f"argument {position} must have the shape {shape}"
        f.check(f.op(f"eq {size}, {due}"), TypeError, message)
    if not flags & (_BY_ROWS | _BY_COLUMNS) or type_.rank < 2:
        return value
    # Adjoin checks that an array with no unit axis lies by rows.
    value = f.emit(loose := Array.of(type_.element, type_.rank, None), f"cast {value} : {loose.ir}")
    for last in range(type_.rank - 1, 0, -1) if not flags & _BY_ROWS else ():
        for axis in range(last):
            value = f.emit(loose, f"transpose #{axis} {value}")
    return value
