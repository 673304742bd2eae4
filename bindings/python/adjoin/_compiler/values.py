"""What the compiler knows of a value: its type, the IR operand that holds it, and perhaps more."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from adjoin._compiler.types import BOOL, FLOAT, INT, LITERAL, Scalar, Static, Type

UNBOUNDED: Final = (-math.inf, math.inf)
_LARGEST_LITERAL: Final = 2**24


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    type: Type
    text: str
    known: Any = None  # the number, if it is a constant
    parts: tuple[Value, ...] | None = None  # of a struct that was built in sight
    bounds: tuple[float, float] = UNBOUNDED  # of a float, unless it is NaN

    def __str__(self) -> str:
        return self.text


def zero(type_: Type) -> Value:
    """The only value of a type that takes no memory."""
    return Value(type_, f"zero:{type_.ir}")


def static(value: object) -> Value:
    return zero(Static.of(value))


def literal(type_: Scalar, value: Any) -> Value:
    if type_.kind == "b":
        return Value(type_, "true" if value else "false", bool(value))
    if type_.is_float:
        with np.errstate(over="ignore"):
            number = float(type_.dtype.type(value))
        text = repr(number) if type_.size == 8 else f"{number!r}:f32"
        return Value(type_, text, number, bounds=UNBOUNDED if math.isnan(number) else (number,) * 2)
    half = 1 << (8 * type_.size - 1)
    signed = (int(value) + half) % (2 * half) - half
    return Value(type_, str(signed) if type_.size == 8 else f"{signed}:{type_.ir}", int(value))


def number(value: float) -> Value:
    """A Python number. An int of over 64 bits is static: only constants and floats can meet it."""
    if isinstance(value, bool):
        return literal(BOOL, value)
    if isinstance(value, float):
        return literal(FLOAT, value)
    if not -(2**63) <= value < 2**63:
        return static(value)
    return literal(LITERAL if abs(value) <= _LARGEST_LITERAL else INT, value)
