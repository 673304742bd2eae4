"""Whatever can be looped over is seen as a count, and a way to get the item at each position."""

import collections
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from adjoin._compiler import (
    arrays,
    dicts,
    exceptions,
    extents,
    fusion,
    lists,
    numbers,
    objects,
    operators,
    tuples,
)
from adjoin._compiler.checkpoints import is_checkpointed, marking
from adjoin._compiler.conversions import cast
from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import DictView, ParallelRange
from adjoin._compiler.module import STEP
from adjoin._compiler.ranges import position, span_of
from adjoin._compiler.types import INT, NONE, Array, Foreign, Scalar, Struct, Type
from adjoin._compiler.values import Value, number

_FINITE_ITERATORS: Final = (
    *(itertools.combinations, itertools.combinations_with_replacement),
    *(itertools.permutations, itertools.product),
)


@dataclass(frozen=True)
class Items:
    count: Callable[[], Value]
    at: Callable[[str], Value]
    # The lists being walked. If the loop resizes one, it must ask for the count at each step.
    lists: frozenset[Type] = frozenset()


def items_of(f: Frame, iterable: Value) -> Items:
    type_ = iterable.type
    if is_checkpointed(iterable):
        steps = items_of(f, f.parts(iterable)[0])
        return Items(steps.count, lambda i: marking(f, steps.at(i)), steps.lists)
    if iterator := objects.special_method(f, iterable, "__iter__"):
        return _through_method(f, f.call(iterator, []))
    if isinstance(type_, Array) and type_.rank:
        return Items(lambda: arrays.dimension(f, iterable, 0), lambda i: arrays.row(f, iterable, i))
    if lists.is_list(iterable):
        at = functools.partial(lists.item_at, f, iterable)
        return Items(lambda: lists.length(f, iterable), at, frozenset({type_}))
    if dicts.is_dict(iterable):
        return _dict_items(f, iterable, "keys")
    if isinstance(type_, Struct) and (found := _struct_items(f, type_, f.parts(iterable))):
        return found
    if isinstance(type_, Foreign):
        return _foreign_items(f, iterable, type_.cls)
    if isinstance(type_, Scalar | Array) or type_ is NONE:
        f.fail(TypeError, f"'{type_.name}' object is not iterable")
    return f.refuse(
        f"a loop over a {type_.name}", "Loop over a range, an array, a tuple, a list or a dict."
    )


def stepper(f: Frame, iterable: Value) -> Callable[[], Value] | None:
    """For an iterator that only the interpreter can advance. A step gives `(item,)`, or `()`."""
    if not _must_be_stepped(f, iterable):
        return None
    what = f"a loop over a {iterable.type.name}"
    iterator = f.interpret(what, iter, _as_recipe(f, iterable))

    def step() -> Value:
        one = exceptions.defer(f, itertools.islice, itertools.islice, [iterator, number(1)])
        return f.interpret(f"{STEP} a {iterable.type.name}" if f.root else what, tuple, one)

    return step


def _must_be_stepped(f: Frame, iterable: Value) -> bool:
    type_ = iterable.type
    if isinstance(type_, Struct) and type_.kind in (enumerate, zip):
        return any(_must_be_stepped(f, part) for part in f.parts(iterable))
    if not isinstance(type_, Foreign) or type_.cls in _FINITE_ITERATORS:
        return False
    return hasattr(type_.cls, "__iter__") and not hasattr(type_.cls, "__len__")


def _as_recipe(f: Frame, iterable: Value) -> Value:
    kind = iterable.type.kind if isinstance(iterable.type, Struct) else None
    if kind is not enumerate and kind is not zip:
        return iterable
    return exceptions.defer(f, kind, kind, [_as_recipe(f, part) for part in f.parts(iterable)])


def _foreign_items(f: Frame, iterable: Value, cls: type) -> Items:
    """An iterator may be endless, or have effects at each step, so it cannot be listed first."""
    if not hasattr(cls, "__len__") and cls not in _FINITE_ITERATORS:
        objects.refuse_foreign(f, iterable)
    what = f"a loop over a {iterable.type.name}"
    items = f.interpret(what, collections.UserList, iterable)
    return Items(
        lambda: operators.length(f, items), lambda i: operators.get_item(f, items, Value(INT, i))
    )


def _through_method(f: Frame, iterator: Value) -> Items:
    if objects.is_instance(iterator) or len(iterator.type.alternatives) > 1:
        f.refuse("a loop over an iterator", "Loop over the list or the array inside it.")
    return items_of(f, iterator)


def _struct_items(f: Frame, type_: Struct, parts: tuple[Value, ...]) -> Items | None:
    if type_.is_tuple:
        return Items(lambda: number(len(parts)), tuples.indexer(f, parts))
    if type_.kind is range:
        span = span_of(f, *parts)
        return Items(lambda: span.count, lambda i: span.at(f, i))
    if isinstance(type_.kind, ParallelRange):
        f.refuse("this use of a prange", "Loop over it directly, or use `range`.")
    if isinstance(type_.kind, DictView):
        return _dict_items(f, parts[0], type_.kind.method)
    if type_.kind is enumerate:
        return _enumerated(f, items_of(f, parts[0]), parts[1])
    if type_.kind is reversed:
        return _reversed(f, items_of(f, parts[0]))
    if type_.kind is zip:
        return _zipped(f, [items_of(f, part) for part in parts])
    if type_.kind is map:
        rows = _zipped(f, [items_of(f, part) for part in parts[1:]])
        return Items(rows.count, lambda i: f.call(parts[0], f.parts(rows.at(i))), rows.lists)
    if type_.kind is itertools.product:
        return _product(f, [items_of(f, part) for part in parts])
    if type_.kind is itertools.combinations:
        return items_of(f, parts[0])
    if type_.kind in (np.ndenumerate, np.flatiter):
        return _elements(f, type_.kind, parts[0])
    return None


def _elements(f: Frame, kind: type, array: Value) -> Items:
    shape = extents.shape(f, array)

    def at(position: str) -> Value:
        index = extents.unravel(f, position, shape)
        element = fusion.load(f, array, index)
        return (
            element if kind is np.flatiter else f.struct(tuple, [f.struct(tuple, index), element])
        )

    return Items(lambda: extents.size_of(f, shape), at)


def _dict_items(f: Frame, table: Value, view: str) -> Items:
    def at(index: str) -> Value:
        key = dicts.key_at(f, table, index)
        if view == "keys":
            return key
        value = dicts.get_item(f, table, key)
        return value if view == "values" else f.struct(tuple, [key, value])

    return Items(lambda: dicts.length(f, table), at)


def _enumerated(f: Frame, inner: Items, start: Value) -> Items:
    def at(index: str) -> Value:
        counter = Value(INT, index)
        if start.known != 0:
            counter = numbers.arithmetic(f, "add", counter, start)
        return f.struct(tuple, [counter, inner.at(index)])

    return Items(inner.count, at, inner.lists)


def _reversed(f: Frame, inner: Items) -> Items:
    count = inner.count()
    last = f.op(f"sub {count}, 1")

    def at(index: str) -> Value:
        mirrored = f.emit(INT, f"sub {last}, {index}")
        # The list may have shrunk since the loop began.
        return inner.at(
            position(f, mirrored, inner.count(), "list") if inner.lists else mirrored.text
        )

    return Items(lambda: count, at)


def _zipped(f: Frame, columns: list[Items]) -> Items:
    def count() -> Value:
        counts = [cast(f, column.count(), INT) for column in columns] or [number(0)]
        return functools.reduce(lambda a, b: f.emit(INT, f"min {a}, {b}"), counts)

    def at(index: str) -> Value:
        return f.struct(tuple, [column.at(index) for column in columns])

    return Items(count, at, frozenset().union(*(column.lists for column in columns)))


def _product(f: Frame, pools: list[Items]) -> Items:
    counts = [cast(f, pool.count(), INT) for pool in pools]
    total = functools.reduce(functools.partial(numbers.arithmetic, f, "mul"), counts, number(1))

    def at(index: str) -> Value:
        members = []
        for pool, count in zip(reversed(pools), reversed(counts), strict=True):
            members.append(pool.at(numbers.arithmetic(f, "mod", Value(INT, index), count).text))
            index = numbers.arithmetic(f, "floordiv", Value(INT, index), count).text
        return f.struct(tuple, reversed(members))

    return Items(lambda: total, at)


def unpack(f: Frame, iterable: Value, count: int) -> list[Value]:
    if tuples.is_tuple(iterable) and len(members := f.parts(iterable)) == count:
        return list(members)
    items = items_of(f, iterable)
    length = items.count()
    for comparison, what in (("le", "too many"), ("ge", "not enough")):
        fits = operators.compare(f, comparison, length, number(count))
        message = f"{what} values to unpack (expected {count})"
        if fits.known is False:
            f.fail(ValueError, message)
        f.check(fits, ValueError, message)
    return [items.at(str(i)) for i in range(count)]
