"""Finds and watches the arrays that an object holds, where compiled code cannot look into it."""

import gc
import sys
import weakref
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from adjoin._objects import is_library, module_of, nested_codes

_NOT_DATA: Final = (ModuleType, float, int, str)
_INSTALLED: Final = ("site-packages", "dist-packages")
# The cost of looking at arrays, in bytes: what each adds to its size, and what any call can afford.
_OVERHEAD: Final = 512
_ALLOWANCE: Final = 1 << 14


def arrays_in(start: object, searched: dict[int, object]) -> Iterator[NDArray[Any]]:
    pending = [start]
    while pending:
        each = pending.pop()
        if id(each) in searched or isinstance(each, _NOT_DATA):
            continue
        searched[id(each)] = each
        if isinstance(each, np.ndarray) and each.dtype != object:
            yield each
        else:
            pending += _reached_from(each)


def _reached_from(value: object) -> Iterable[object]:
    if isinstance(value, np.ndarray):
        return value.flat
    if isinstance(value, np.flatiter):
        return [value.base]
    if isinstance(value, FunctionType):
        held = value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)
        return *held, *_named_globals(value)
    if isinstance(value, type):
        return (*vars(value).values(), *value.__bases__) if _is_users(module_of(value)) else ()
    if type(value) is weakref.ref:
        return [value()]
    return gc.get_referents(value)


def _is_users(module: str) -> bool:
    """The globals of an installed package would be a long search, on every call."""
    file = str(getattr(sys.modules.get(module), "__file__", ""))
    return not is_library(module) and not any(each in file for each in _INSTALLED)


def _named_globals(function: FunctionType) -> Iterator[object]:
    """With the attributes that it may name of the user's modules."""
    if not _is_users(str(function.__globals__.get("__name__", ""))):
        return
    names = {name for _, code in nested_codes(function.__code__) for name in code.co_names}
    namespaces = [function.__globals__]
    for namespace in namespaces:  # It grows.
        for value in [namespace[name] for name in names if name in namespace]:
            if not isinstance(value, ModuleType):
                yield value
            elif _is_users(value.__name__) and all(vars(value) is not n for n in namespaces):
                namespaces.append(vars(value))


class HeldInputs:
    """The arrays of a call's inputs that opaque objects hold too."""

    def __init__(self, inputs: Sequence[NDArray[Any]]) -> None:
        self._inputs = inputs
        self._held: dict[int, tuple[object, dict[int, NDArray[Any]]]] = {}

    def of(self, objects: Sequence[object]) -> Iterable[NDArray[Any]]:
        """Objects that meet in a call may hold each other from then on."""
        if not objects or not (ours := [each for each in self._inputs if each.flags.writeable]):
            return ()
        held: dict[int, NDArray[Any]] = {}
        for each in objects:
            if id(each) in self._held:
                held |= self._held[id(each)][1]
            else:
                found = arrays_in(each, {})
                held |= {id(a): a for a in found if any(np.may_share_memory(a, b) for b in ours)}
        self._held |= {id(each): (each, held) for each in objects}
        return held.values()


class KeptCopies:
    """The copies of arrays that callees have kept, which must not be written.

    A few small ones are looked at after every call. Otherwise that waits until the calls since the
    last look have paid for it, so that a loop which keeps an array in each step takes linear time.
    """

    def __init__(self) -> None:
        self._kept: list[tuple[NDArray[Any], int]] = []  # with the hash of each
        self._cost = self._credit = 0

    def add(self, given: Iterable[weakref.ref[NDArray[Any]]]) -> None:
        for each in given:
            if (copy := each()) is not None and copy.flags.writeable:
                self._kept.append((copy, hash(copy.tobytes())))
                self._cost += copy.nbytes + _OVERHEAD
                self._credit += 2 * (copy.nbytes + _OVERHEAD)

    def is_due(self) -> bool:
        """To be asked once for each call."""
        self._credit += _ALLOWANCE
        return self._credit >= self._cost

    def are_unchanged(self) -> bool:
        if any(hash(copy.tobytes()) != before for copy, before in self._kept):
            return False
        weak = [(weakref.ref(copy), before) for copy, before in self._kept]
        self._kept.clear()  # This frees those that nothing else holds.
        self._kept += [(copy, before) for each, before in weak if (copy := each()) is not None]
        self._cost, self._credit = sum(copy.nbytes + _OVERHEAD for copy, _ in self._kept), 0
        return True
