"""What adjoin.torch and adjoin.jax share: structures as lists of leaves, and a partial `vjp`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

import _adjoin
from adjoin._compiler.module import Ending
from adjoin._objects import (
    blank,
    contents,
    is_container,
    is_tuple_class,
    make_tuple,
    replace_contents,
)
from adjoin._runtime.call import Call
from adjoin._transforms import linearise


def map_leaves(value: Any, leaf: Callable[[Any], Any], seen: dict[int, Any] | None = None) -> Any:
    """A copy of the structure. An array is a leaf each time that it appears; a container, once."""
    seen = {} if seen is None else seen
    if is_tuple_class(type(value)):
        return make_tuple(type(value), [map_leaves(each, leaf, seen) for each in value])
    if not is_container(value):
        return leaf(value)
    if id(value) not in seen:
        seen[id(value)] = made = blank(type(value))
        replace_contents(made, {k: map_leaves(v, leaf, seen) for k, v in contents(value).items()})
    return seen[id(value)]


def flatten(value: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(value, found.append)
    return found


def refill(structure: Any, leaves: Iterable[Any]) -> Any:
    stream = iter(leaves)
    return map_leaves(structure, lambda _: next(stream))


def is_number(leaf: object) -> bool:
    return isinstance(leaf, int | float | np.generic | np.ndarray)


def as_array(leaf: Any, inputs: Sequence[Any]) -> Any:
    """A Python float is weak, so it takes the type of the floats among the inputs."""
    dtypes = [each.dtype for each in inputs if isinstance(each, np.generic | np.ndarray)]
    floats = [each for each in dtypes if each.kind == "f"]
    return np.asarray(leaf, np.result_type(*floats) if floats and type(leaf) is float else None)


class Linearisation:
    """One run of `function` on `refill(structure, leaves)`, which is `(args, kwargs)`."""

    def __init__(
        self,
        function: Callable[..., Any],
        structure: tuple[Sequence[Any], dict[str, Any]],
        leaves: list[Any],
        wanted: Sequence[int],
        flags: int,
    ) -> None:
        """`wanted` numbers the leaves that need a gradient."""
        wanted_set = set(wanted)
        marks = refill(structure, (i in wanted_set for i in range(len(leaves))))
        given = [*marks[0], *marks[1].values()]
        positions = [i for i, each in enumerate(given) if any(flatten(each))]
        self._wanted = [bool(mark) for mark in flatten([given[i] for i in positions])]
        # Arrays that overlap would share one total, which the caller would then count twice.
        if not _adjoin.are_apart([each for each in leaves if type(each) is np.ndarray]):
            leaves = [_copy(each) if i in wanted_set else each for i, each in enumerate(leaves)]
        args, kwargs = refill(structure, leaves)
        start = functools.partial(Call, function, args, kwargs, Ending())
        self.result, self._pullback, _ = linearise(start, positions, flags)

    def pull_back(self, cotangents: Iterable[Any], retain: bool) -> list[Any]:
        """Takes one for each leaf of the result, or None, and gives one for each wanted leaf."""
        gradients = flatten(self._pullback(refill(self.result, cotangents), retain=retain))
        return [each for each, is_wanted in zip(gradients, self._wanted, strict=True) if is_wanted]


def _copy(leaf: Any) -> Any:
    if type(leaf) is not np.ndarray:
        return leaf
    copy = leaf.copy("K")
    copy.flags.writeable = leaf.flags.writeable
    return copy
