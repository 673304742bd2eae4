"""Finds the arrays that an object holds, where compiled code cannot look into it."""

import gc
import weakref
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

_NOT_DATA: Final = (type, ModuleType, FunctionType, float, int, str)


def arrays_in(start: object, searched: dict[int, object]) -> Iterator[NDArray[Any]]:
    pending = [start]
    while pending:
        each = pending.pop()
        if id(each) in searched or isinstance(each, _NOT_DATA):
            continue
        searched[id(each)] = each
        if not isinstance(each, np.ndarray):
            pending += gc.get_referents(each)
        elif each.dtype == object:
            pending += each.flat
        else:
            yield each


class Lent:
    """The arrays of compiled code, and the copies of them, that opaque objects may hold."""

    def __init__(self, inputs: Sequence[NDArray[Any]]) -> None:
        self._inputs = inputs
        self._copies: list[weakref.ref[NDArray[Any]]] = []
        self._held: dict[int, tuple[object, list[NDArray[Any]]]] = {}

    def add(self, copies: Iterable[weakref.ref[NDArray[Any]]]) -> None:
        self._copies = [each for each in (*self._copies, *copies) if each() is not None]

    def held_by(self, objects: Sequence[object]) -> list[NDArray[Any]]:
        if not objects:
            return []
        kept = [array for each in self._copies if (array := each()) is not None]
        if kept:
            self._held.clear()
        ours = [each for each in (*self._inputs, *kept) if each.flags.writeable]
        for each in objects:
            if ours and id(each) not in self._held:
                found = arrays_in(each, {})
                shared = [a for a in found if any(np.may_share_memory(a, b) for b in ours)]
                self._held[id(each)] = each, shared
        return [a for each in objects if id(each) in self._held for a in self._held[id(each)][1]]
