"""`prange` and the atomics, as plain Python runs them. The compiler knows each by name."""

import _thread
import operator
from collections.abc import Callable
from typing import Any, Final, SupportsIndex

import numpy as np
from numpy.typing import NDArray

import _adjoin
from adjoin._objects import DTYPES

LOCK: Final = _thread.LockType
RLOCK: Final = _thread.RLock

NOT_AN_ARRAY: Final = "an atomic needs a NumPy array of integers, float32 or float64"
NOT_AN_ELEMENT: Final = "an atomic needs one integer index for each axis"
NOT_ITS_KIND: Final = "an atomic needs an integer, or for an array of floats any number"
READ_ONLY: Final = "assignment destination is read-only"

Index = SupportsIndex | tuple[SupportsIndex, ...]


def prange(*bounds: SupportsIndex) -> range:
    """`range`, whose iterations compiled code runs in parallel.

    A variable that the loop assigns belongs to one iteration, unless it is a reduction: a number
    that is only updated by `+`, `-`, `*`, `max` or `min`.
    """
    return range(*bounds)


def atomic_add(array: NDArray[Any], index: Index, value: Any) -> Any:
    """Adds `value` to `array[index]` in one step, and returns what that held before."""
    return _update(array, index, value, np.add)


def atomic_max(array: NDArray[Any], index: Index, value: Any) -> Any:
    """Stores `value` in `array[index]` if it is greater, and returns what that held before."""
    return _update(array, index, value, max)


def atomic_min(array: NDArray[Any], index: Index, value: Any) -> Any:
    """Stores `value` in `array[index]` if it is less, and returns what that held before."""
    return _update(array, index, value, min)


def _update(array: Any, index: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """It uses the processor's atomics, so that it can meet compiled code in another thread."""
    is_known = isinstance(array, np.ndarray) and array.dtype.str in DTYPES and array.flags.aligned
    if not is_known or array.dtype.kind == "b":
        raise TypeError(NOT_AN_ARRAY)
    if not array.flags.writeable:
        raise ValueError(READ_ONLY)
    indices = index if isinstance(index, tuple) else (index,)
    if len(indices) != array.ndim or not all(_kind(each) in ("i", "u") for each in indices):
        raise IndexError(NOT_AN_ELEMENT)
    is_float = array.dtype.kind == "f"
    if _kind(value) not in ("b", "i", "u", *"f" * is_float):
        raise TypeError(NOT_ITS_KIND)
    operand = array.dtype.type(value if is_float else int(value))
    cell = array[*map(operator.index, indices), ...]
    while True:
        old = cell[()]
        new = combine(old, operand)
        if _adjoin.compare_exchange(cell.ctypes.data, old.tobytes(), new.tobytes()):
            return old


def _kind(value: object) -> str:
    """NumPy's letter for a single number."""
    if isinstance(value, np.generic | np.ndarray):
        return "" if value.ndim else value.dtype.kind
    kinds = (bool, "b"), (int, "i"), (float, "f")
    return next((kind for cls, kind in kinds if isinstance(value, cls)), "")
