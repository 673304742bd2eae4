"""The running total of a prange's reduction.

In each iteration the variable starts from the operation's identity, and the body updates it as it
would any other. What it ends with goes into the total by one IR operation. So the chain that the
core must recognise is the same whatever checks, unions and handlers the body has.
"""

import functools
import math
from collections.abc import Iterable
from typing import Final

from adjoin._compiler import numbers
from adjoin._compiler.control import cases
from adjoin._compiler.conversions import cast, cast_exactly, convert, limits
from adjoin._compiler.frame import Frame
from adjoin._compiler.lattice import generalise
from adjoin._compiler.types import FLOAT, INT, Scalar, Type
from adjoin._compiler.values import Value, literal

_ON_NUMBERS: Final = {"maximum": "max", "minimum": "min"}
_ON_BOOLS: Final = {"add": "or", "max": "or", "any": "or", "mul": "and", "min": "and", "all": "and"}


def common_type(operation: str, types: Iterable[Type]) -> Scalar | None:
    """The one type that a reduction has throughout its loop, if it can have one."""
    alternatives = dict.fromkeys(generalise(one) for each in types for one in each.alternatives)
    scalars = [each for each in alternatives if isinstance(each, Scalar)]
    if not scalars or len(scalars) < len(alternatives):
        return None
    common = functools.reduce(numbers.promote, scalars)
    if operation in ("max", "min") and INT in scalars and common.is_integer and common.size < 8:
        return INT  # Python compares them without promotion, so the int need not fit.
    is_logical, is_bitwise = operation in ("any", "all"), operation in ("and", "or", "xor")
    suits = common.kind == "b" if is_logical else not (is_bitwise and common.is_float)
    return common if suits else None


class Total:
    """Make it just before the loop."""

    def __init__(self, f: Frame, operation: str, type_: Scalar, entry: Value) -> None:
        self._f, self.type = f, type_
        name = _ON_NUMBERS.get(operation, operation)
        self._operation = _ON_BOOLS.get(name, name) if type_.kind == "b" else name
        first = cases(f, entry, lambda one: cast_exactly(f, one, type_))
        self._variable = f.op(f"var {self._signed(first)}")
        # An int's total wraps, so the same total in floats tells whether it overflowed.
        self._estimate = self._nan = None
        if type_ is INT and name in ("add", "mul"):
            self._estimate = f.op(f"var {cast(f, first, FLOAT)}")
        if type_.is_float and operation in _ON_NUMBERS:  # NumPy's two pass a NaN on.
            self._nan = f.op("var false")

    def identity(self) -> Value:
        type_ = self.type
        if type_.kind == "b":
            return literal(type_, self._operation == "and")
        least, most = (-math.inf, math.inf) if type_.is_float else limits(type_)
        ones = most if type_.kind == "u" else -1
        identities = {"mul": 1, "max": least, "min": most, "and": ones}
        return literal(type_, identities.get(self._operation, -0.0 if type_.is_float else 0))

    def include(self, share: Value) -> None:
        """Takes in what one iteration made of the identity."""
        f = self._f
        share = convert(f, share, self.type)
        self._update(self._variable, self._operation, self._signed(share))
        if self._estimate:
            self._update(self._estimate, self._operation, cast(f, share, FLOAT).text)
        if self._nan:
            self._update(self._nan, "or", f.op(f"ne {share}, {share}"))

    def result(self) -> Value:
        f = self._f
        total = Value(self.type, self._signed(f.emit(self.type, f"read {self._variable}")))
        if self._estimate:
            gap = f.op(f"sub {f.op(f'read {self._estimate}')}, {cast(f, total, FLOAT)}")
            wrapped = f.op(f"ge {f.op(f'abs {gap}')}, {2.0**63!r}")
            f.check(f.op(f"not {wrapped}"), OverflowError, "integer does not fit in 64 bits")
        if self._nan:
            nan = literal(self.type, math.nan)
            return f.emit(self.type, f"select {f.op(f'read {self._nan}')}, {nan}, {total}")
        return total

    def _update(self, variable: str, operation: str, operand: str) -> None:
        f = self._f
        running = f.op(f"read {variable}")
        f.line(f"write {variable}, {f.op(f'{operation} {running}, {operand}{f.at}')}")

    def _signed(self, value: Value) -> str:
        """The IR's `max` and `min` are signed. Flipping the top bit, there and back, suits them."""
        if self.type.kind != "u" or self._operation not in ("max", "min"):
            return value.text
        return self._f.op(f"xor {value}, {literal(self.type, 1 << (8 * self.type.size - 1))}")
