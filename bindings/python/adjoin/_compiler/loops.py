"""Compiles `for` and `while`.

The variables that a loop carries are IR variables. Their types are guessed from the values on entry
and from earlier visits to the loop, and the body is compiled again until its back edges fit them.
"""

import ast
import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Final, NoReturn

from adjoin._compiler import numbers
from adjoin._compiler.assignments import assign
from adjoin._compiler.checkpoints import is_checkpointed, marking
from adjoin._compiler.code import Diverged
from adjoin._compiler.control import (
    NO_VALUE,
    Block,
    Edge,
    Merge,
    branch,
    cases,
    edge_from,
    join_types,
    write,
)
from adjoin._compiler.conversions import convert
from adjoin._compiler.expressions import condition, evaluate
from adjoin._compiler.frame import Frame, Target
from adjoin._compiler.iteration import Items, items_of, stepper
from adjoin._compiler.liveness import liveness_of
from adjoin._compiler.parallel import is_prange, parallel_loop
from adjoin._compiler.scopes import bound_names
from adjoin._compiler.types import BOOL, INT, NEVER, Struct, Type
from adjoin._compiler.values import Value, number, zero

_SPARE_ATTEMPTS: Final = 12


class _Loop:
    """One loop's head, which is also where `continue` goes."""

    def __init__(self, f: Frame, node: ast.For | ast.While) -> None:
        self.f, self.label = f, f.code.fresh("^")
        self._assigned = (bound_names([node]) & f.scope.locals) - f.scope.cells
        self._carried = sorted(self._assigned & liveness_of(f.scope).within[node])
        self._types = f.program.loop_heads.setdefault((f.key, node), {})
        self._entry = f.variables.copy()
        self._variables: dict[str, Value] = {}
        self._edges: list[Edge] = []

    def jump(self, value: Value | None = None) -> NoReturn:
        self.f.code.note(self._edges, edge_from(self.f))
        self.f.code.exit(f"continue {self.label}")

    def compile(self, header: str, body: Callable[[], None], ending: str) -> None:
        f = self.f
        self._widen([self._entry])
        for _ in range(len(self._carried) + _SPARE_ATTEMPTS):
            mark = f.code.mark()
            self._attempt(header, body, ending)
            if not self._widen([edge.variables for edge in self._edges]):
                break
            f.code.retract(mark)
        else:
            f.give_up(
                "the type of a variable in this loop keeps growing",
                "A tuple's length is part of its type, and so is what a closure captures. "
                "Collect the values or the functions in a list instead.",
            )
        for edge in self._edges:
            for name, variable in self._variables.items():
                write(f, edge.hole, variable, edge.variables.get(name, NO_VALUE))

    def read_variables(self) -> None:
        f = self.f
        f.variables = {name: v for name, v in self._entry.items() if name not in self._assigned}
        for name in self._carried:
            type_, variable = self._types[name], self._variables.get(name)
            f.variables[name] = f.emit(type_, f"read {variable}") if variable else zero(type_)

    def _attempt(self, header: str, body: Callable[[], None], ending: str) -> None:
        f = self.f
        self._variables = {
            name: f.emit(type_, f"var {convert(f, self._entry.get(name, NO_VALUE), type_)}")
            for name in self._carried
            if (type_ := self._types[name]).size
        }
        f.line(f"{header}{f.at} {{")
        self.read_variables()
        with contextlib.suppress(Diverged):
            body()
            f.code.note(self._edges, edge_from(f))
            f.line(ending)
        f.line("}")

    def _widen(self, arrivals: list[dict[str, Value]]) -> bool:
        old = self._types.copy()
        for name in self._carried:
            types: list[Type] = [each.get(name, NO_VALUE).type for each in arrivals]
            self._types[name] = join_types(self.f, [old.get(name, NEVER), *types])
        return self._types != old


class _Exit(Merge):
    """The end of an IR `while`, which only `break` reaches."""

    def __init__(self, f: Frame, live: frozenset[str], label: str) -> None:
        super().__init__(f, live)
        self._label = label

    def jump(self, value: Value | None = None) -> NoReturn:
        self.arrive()
        self.f.code.exit(f"break {self._label}")


@contextlib.contextmanager
def redirected(f: Frame, breaks: Target | None, continues: Target | None) -> Iterator[None]:
    outer = f.breaks, f.continues
    f.breaks, f.continues = breaks, continues
    try:
        yield
    finally:
        f.breaks, f.continues = outer


def _repeat(
    f: Frame, node: ast.For | ast.While, test: Callable[[], Value], begin: Callable[[], None]
) -> None:
    loop = _Loop(f, node)
    done = _Exit(f, liveness_of(f.scope).after[node], loop.label)

    def finish() -> None:
        f.run(node.orelse)
        done.jump()

    def iterate() -> None:
        branch(f, test(), lambda: None, finish)
        begin()
        with redirected(f, done, loop):
            f.run(node.body)

    loop.compile(f"while {loop.label}", iterate, "yield true")
    done.close()


def while_loop(f: Frame, node: ast.While) -> None:
    _repeat(f, node, lambda: condition(f, node.test), lambda: None)


def _count(
    f: Frame, node: ast.For, keyword: str, bounds: str, item: Callable[[str], Value]
) -> None:
    done = Block(f, liveness_of(f.scope).after[node])
    loop, index = _Loop(f, node), f.code.fresh()

    def iterate() -> None:
        assign(f, node.target, item(index))
        with redirected(f, done, loop):
            f.run(node.body)

    def whole() -> None:
        loop.compile(f"{keyword} {loop.label} {index} in {bounds}", iterate, "yield")
        loop.read_variables()
        f.run(node.orelse)

    done.around(whole)


def _count_while_growing(f: Frame, node: ast.For, items: Items) -> None:
    counter = f.op("var 0")

    def more() -> Value:
        return f.emit(BOOL, f"lt {f.op(f'read {counter}')}, {items.count()}")

    def begin() -> None:
        index = f.op(f"read {counter}")
        f.line(f"write {counter}, {f.op(f'add {index}, 1')}")
        assign(f, node.target, items.at(index))

    _repeat(f, node, more, begin)


def _count_for_ever(f: Frame, node: ast.For, start: Value, step: Value) -> None:
    counter = f.op(f"var {start}")

    def begin() -> None:
        value = f.emit(INT, f"read {counter}")
        f.line(f"write {counter}, {numbers.arithmetic(f, 'add', value, step)}")
        assign(f, node.target, value)

    _repeat(f, node, lambda: number(True), begin)


def _step_through(f: Frame, node: ast.For, step: Callable[[], Value]) -> None:
    latest = NO_VALUE

    def more() -> Value:
        nonlocal latest
        latest = step()
        return cases(f, latest, lambda one: number(bool(f.parts(one))))

    def item(one: Value) -> Value:
        return parts[0] if (parts := f.parts(one)) else f.code.exit("unreachable")

    _repeat(f, node, more, lambda: assign(f, node.target, cases(f, latest, item)))


def _unit_range(f: Frame, iterable: Value) -> tuple[str, str] | None:
    """The keyword and the bounds of a `for` whose own index is the item, if there is one."""
    type_, backward = iterable.type, False
    if isinstance(type_, Struct) and type_.kind is reversed:
        iterable, backward = f.parts(iterable)[0], True
    if not isinstance(iterable.type, Struct) or iterable.type.kind is not range:
        return None
    start, stop, step = f.parts(iterable)
    if step.known == 1:
        return "for.down" if backward else "for", f"{start} to {stop}"
    if step.known != -1:
        return None
    low, high = f.op(f"add {stop}, 1"), f.op(f"add {start}, 1")
    return "for" if backward else "for.down", f"{low} to {high}"


def _for_each(f: Frame, node: ast.For, iterable: Value) -> None:
    if is_prange(iterable):
        parallel_loop(f, node, iterable)
        return
    if isinstance(iterable.type, Struct) and iterable.type.kind is itertools.count:
        _count_for_ever(f, node, *f.parts(iterable))
        return
    if counted := _unit_range(f, iterable):
        _count(f, node, *counted, lambda index: Value(INT, index))
        return
    if is_checkpointed(iterable) and (counted := _unit_range(f, f.parts(iterable)[0])):
        _count(f, node, *counted, lambda index: marking(f, Value(INT, index)))
        return
    if step := stepper(f, iterable):
        _step_through(f, node, step)
        return
    items, key = items_of(f, iterable), (f.key, node)
    if key not in f.program.growing_loops:
        mark, resizes, variables = f.code.mark(), len(f.code.resized), f.variables.copy()
        try:
            _count(f, node, "for", f"0 to {items.count()}", items.at)
        except Diverged:
            if items.lists.isdisjoint(f.code.resized[resizes:]):
                raise
        if items.lists.isdisjoint(f.code.resized[resizes:]):
            return
        f.program.growing_loops.add(key)
        f.code.retract(mark)
        f.variables = variables
    _count_while_growing(f, node, items)


def for_loop(f: Frame, node: ast.For) -> None:
    cases(f, evaluate(f, node.iter), lambda iterable: _for_each(f, node, iterable))
