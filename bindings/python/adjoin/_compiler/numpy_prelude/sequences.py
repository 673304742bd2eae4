"""Helpers for the tuples and lists that NumPy's functions take. Over a tuple they unroll."""

from typing import Any

import numpy as np


def as_tuple(items: Any) -> Any:
    return items if isinstance(items, tuple) else (items,)


def replaced(items: Any, place: Any, item: Any) -> Any:
    return (*items[:place], item, *items[place + 1 :])


def along(axis: Any, index: Any) -> Any:
    """The subscript that applies `index` to that axis."""
    return (slice(None),) * axis + (index,)


def mapped(function: Any, items: Any, *extra: Any) -> Any:
    if len(items) == 0:
        return ()
    return (function(items[0], *extra), *mapped(function, items[1:], *extra))


def folded(function: Any, state: Any, items: Any, *extra: Any) -> Any:
    if isinstance(items, tuple):
        if len(items) == 0:
            return state
        return folded(function, function(state, items[0], *extra), items[1:], *extra)
    for item in items:
        state = function(state, item, *extra)
    return state


def flat_unless(a: Any, axis: Any) -> Any:
    """The array and its axis, for a function to which None means all the elements in order."""
    return (np.ravel(a), 0) if axis is None else (np.asarray(a), axis)


def multiplied(shape: Any, other: Any) -> Any:
    return (shape[0] * other[0], *multiplied(shape[1:], other[1:])) if shape else ()
