"""Lets a function run several times from one state, although it may write what it reaches."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from adjoin._compiler.places import Variable
from adjoin._objects import contents, is_container, replace_contents, view_of
from adjoin._runtime.structures import Copier


class SavedState:
    def __init__(self, inputs: Iterable[Any]) -> None:
        """`inputs` are those of a Call."""
        given = list(inputs)
        self._variables = [(each, each.contents()) for each in given if type(each) is Variable]
        walk = Copier(lambda leaf: leaf)
        walk.of((*given, *(held.get("value") for _, held in self._variables)))
        reached = [original for original, _ in walk.copies.values()]
        self._containers = [(each, contents(each)) for each in reached if is_container(each)]
        self._arrays = [
            (each, each.copy())
            for each in map(view_of, reached)
            if each is not None and each.flags.writeable and each.dtype.kind in "fciub"
        ]

    def restore(self) -> None:
        """Every run writes what the first did, so an array that it left alone is forgotten."""
        self._arrays = [
            (now, old) for now, old in self._arrays if not np.array_equal(now, old, equal_nan=True)
        ]
        for array, old in self._arrays:
            array[...] = old
        for container, held in self._containers:
            replace_contents(container, held)
        for variable, held in self._variables:
            variable.replace_contents(held)
