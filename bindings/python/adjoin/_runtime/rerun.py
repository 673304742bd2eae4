"""Lets a function run several times from one state, although it may write what it reaches."""

from collections.abc import Iterable
from typing import Any, Final

from numpy.typing import NDArray

from adjoin._compiler.places import Variable
from adjoin._objects import contents, is_container, replace_contents, view_of
from adjoin._runtime.structures import Copier

_SMALL: Final = 1 << 14  # bytes


class SavedState:
    def __init__(self, inputs: Iterable[Any], read_only_too: bool = False) -> None:
        """`inputs` are those of a Call. A read-only array may yet change through another."""
        given = list(inputs)
        self._variables = [(each, each.contents()) for each in given if type(each) is Variable]
        walk = Copier(lambda leaf: leaf)
        walk.of((*given, *(held.get("value") for _, held in self._variables)))
        reached = [original for original, _ in walk.copies.values()]
        self._containers = [(each, contents(each)) for each in reached if is_container(each)]
        self._arrays = [
            (each, each.copy())
            for each in map(view_of, reached)
            if each is not None and each.dtype.kind in "fciub"
            if each.flags.writeable or read_only_too
        ]

    def containers(self) -> list[Any]:
        return [each for each, _ in self._containers]

    def float_arrays(self) -> list[NDArray[Any]]:
        return [each for each, _ in self._arrays if each.dtype.kind == "f"]

    def is_current(self) -> bool:
        return (
            all(have_same_bits(*each) for each in self._arrays)
            and all(still_holds(contents(each), held) for each, held in self._containers)
            and all(still_holds(each.contents(), held) for each, held in self._variables)
        )

    def restore(self) -> None:
        """Every run writes what the first did, so an array that it left alone is forgotten."""
        self._arrays = [each for each in self._arrays if not have_same_bits(*each)]
        for array, old in self._arrays:
            array[...] = old
        for container, held in self._containers:
            replace_contents(container, held)
        for variable, held in self._variables:
            variable.replace_contents(held)


def have_same_bits(a: NDArray[Any], b: NDArray[Any]) -> bool:
    """They have one shape and dtype."""
    if a.nbytes <= _SMALL or a.itemsize > 8:
        return a.tobytes() == b.tobytes()
    return bool((a.view(f"u{a.itemsize}") == b.view(f"u{a.itemsize}")).all())


def still_holds(now: dict[Any, Any], before: dict[Any, Any]) -> bool:
    """Of a container's contents."""
    return now.keys() == before.keys() and all(now[key] is before[key] for key in now)
