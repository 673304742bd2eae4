"""Comprehensions, and generator expressions that are used up where they are written."""

from collections.abc import Callable

from adjoin._compiler import dicts, lists, names, operators
from adjoin._compiler.control import Block, branch, cases
from adjoin._compiler.frame import Frame
from adjoin._compiler.syntax import Comprehension
from adjoin._compiler.values import Value, number


def _produce(f: Frame, node: Comprehension, each: Callable[[Value], object]) -> None:
    for name in sorted(node.variables & f.scope.cells):
        names.new_cell(f, name)
    f.producers.append(each)
    try:
        f.run([node.loop])
    finally:
        f.producers.pop()


def to_list(f: Frame, node: Comprehension) -> Value:
    items = lists.new_list(f, [])
    _produce(f, node, lambda value: lists.append(f, items, value))
    return items


def to_dict(f: Frame, node: Comprehension) -> Value:
    def add(pair: Value) -> None:
        key, value = f.parts(pair)
        cases(f, key, lambda one: dicts.set_item(f, table, one, value))

    table = dicts.new_dict(f, [])
    _produce(f, node, add)
    return table


def to_sum(f: Frame, node: Comprehension) -> Value:
    def add(value: Value) -> None:
        f.bind(total, operators.binary(f, "add", f.variables[total], value))

    total = node.accumulator
    f.bind(total, number(0))
    _produce(f, node, add)
    return f.variables.pop(total)


def first(f: Frame, node: Comprehension, otherwise: Callable[[], Value]) -> Value:
    done = Block(f)

    def exhaust() -> Value:
        _produce(f, node, done.jump)
        return otherwise()

    return done.around(exhaust)


def search(f: Frame, node: Comprehension, wanted: bool) -> Value:
    """`any` if `wanted` is true, and `all` if it is false."""
    done = Block(f)

    def test(value: Value) -> None:
        arms = [lambda: done.jump(number(wanted)), lambda: None]
        branch(f, operators.truth(f, value), *(arms if wanted else reversed(arms)))

    def exhaust() -> Value:
        _produce(f, node, test)
        return number(not wanted)

    return done.around(exhaust)
