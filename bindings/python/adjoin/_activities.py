"""The marks that say how an argument takes part in a derivative, and the modes of `autodiff`."""

from dataclasses import dataclass
from typing import Any, Final


@dataclass(frozen=True, eq=False)
class Activity:
    value: Any


class Const(Activity):
    """No derivative is wanted. Active data may still pass through it."""


class Active(Activity):
    """Floats held by value, whose derivative is returned."""


@dataclass(frozen=True, eq=False)
class Duplicated(Activity):
    """Memory with a shadow of the same structure, which is updated in place.

    In forward mode the shadow is the tangent. In reverse mode it holds on entry the cotangent of
    the final contents, and on exit that of the initial contents: for memory that is only read, the
    gradient is added to it.
    """

    shadow: Any


class DuplicatedNoNeed(Duplicated):
    """As Duplicated, but what the function writes to the primal arrays may be skipped."""


class MixedDuplicated(Duplicated):
    """A tuple of both floats and memory. Reverse mode returns its shadow, with the floats added."""


@dataclass(frozen=True, eq=False)
class BatchDuplicated(Activity):
    """As Duplicated, with a tuple of shadows: that many derivatives from one run of the function.

    Each tangent, seed and derivative of such a call is then a tuple too.
    """

    shadows: tuple[Any, ...]


@dataclass(frozen=True, repr=False)
class Mode:
    _name: str
    _reverse: bool = False
    _split: bool = False
    _with_primal: bool = False

    def __repr__(self) -> str:
        return f"adjoin.{self._name}"


Forward: Final = Mode("Forward")
ForwardWithPrimal: Final = Mode("ForwardWithPrimal", _with_primal=True)
Reverse: Final = Mode("Reverse", _reverse=True)
ReverseWithPrimal: Final = Mode("ReverseWithPrimal", _reverse=True, _with_primal=True)
ReverseSplitNoPrimal: Final = Mode("ReverseSplitNoPrimal", _reverse=True, _split=True)
ReverseSplitWithPrimal: Final = Mode(
    "ReverseSplitWithPrimal", _reverse=True, _split=True, _with_primal=True
)
