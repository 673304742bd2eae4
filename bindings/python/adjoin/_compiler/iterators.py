"""The iterators of `itertools` and their kin that compile. `iteration` loops over them."""

import ast
import itertools
from typing import Final

import numpy as np

from adjoin._compiler import numbers, prelude
from adjoin._compiler.builtin_functions import new_range
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.scopes import walk
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import Scalar, Struct
from adjoin._compiler.values import Value, number

_MOST_MEMBERS: Final = 8  # of the tuples that a count asks for


@intrinsic(map)
def _map(f: Frame, function: Value, first: Value, /, *rest: Value) -> Value:
    return f.struct(map, [function, first, *rest])


def _pool(f: Frame, iterable: Value) -> Value:
    """The items as they are now."""
    is_range = isinstance(iterable.type, Struct) and iterable.type.kind is range
    return iterable if is_range or is_tuple(iterable) else f.inline(prelude.to_list, iterable)


def _members(f: Frame, count: Value, what: str) -> int:
    if type(count.known) is not int or not 0 <= count.known <= _MOST_MEMBERS:
        f.refuse(f"{what} that is not a small constant", "Write the number out, or nest loops.")
    return count.known


@intrinsic(itertools.product)
def _product(f: Frame, *iterables: Value, repeat: Value | None = None) -> Value:
    times = _members(f, repeat or number(1), "a product with a `repeat`")
    return f.struct(itertools.product, [_pool(f, each) for each in iterables] * times)


@intrinsic(np.ndindex)
def _ndindex(f: Frame, *shape: Value) -> Value:
    extents = f.parts(shape[0]) if len(shape) == 1 and is_tuple(shape[0]) else shape
    for extent in extents:
        is_valid = numbers.compare(f, "ge", numbers.as_integer(f, extent), number(0))
        f.check(is_valid, ValueError, "negative dimensions are not allowed")
    return f.struct(itertools.product, [new_range(f, each) for each in extents])


@intrinsic(itertools.combinations)
def _combinations(f: Frame, iterable: Value, r: Value) -> Value:
    _members(f, r, "combinations with an `r`")
    found = f.inline(prelude.combinations, _pool(f, iterable), r)
    return f.struct(itertools.combinations, [found])


@intrinsic(itertools.count)
def _count(f: Frame, start: Value | None = None, step: Value | None = None) -> Value:
    loops = (each for each in walk(f.scope.node.body) if isinstance(each, ast.For))
    if not any(each.iter is f.node for each in loops):
        f.refuse("this use of itertools.count", "Loop over it where it is made.")
    given = start or number(0), step or number(1)
    if not all(isinstance(each.type, Scalar) and each.type.is_integer for each in given):
        f.refuse(
            "itertools.count of other than integers", "Count in integers, and scale the count."
        )
    return f.struct(itertools.count, [numbers.as_integer(f, each) for each in given])
