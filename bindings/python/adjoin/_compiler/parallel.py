"""Compiles a `for` over a prange.

A variable that the body assigns is a reduction, or else is private: each iteration starts with it
*stale*, and reading a stale variable is refused. So a carried variable is refused at the line that
reads it, and one that only might be carried is let through.
"""

import ast
import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final, NoReturn

import numpy as np

from adjoin._compiler import claims, names
from adjoin._compiler.assignments import assign
from adjoin._compiler.builtin_functions import new_range
from adjoin._compiler.code import Diverged
from adjoin._compiler.control import NO_VALUE, Block, branch, join_types
from adjoin._compiler.expressions import evaluate
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import ParallelRange
from adjoin._compiler.liveness import liveness_of
from adjoin._compiler.ranges import span_of
from adjoin._compiler.reductions import Reduction, find_reduction
from adjoin._compiler.scopes import bound_names, walk
from adjoin._compiler.syntax import Produce
from adjoin._compiler.totals import Total, common_type
from adjoin._compiler.types import BOOL, INT, UNBOUND, Record, Scalar, Static, Struct, Type
from adjoin._compiler.values import Value, literal, zero
from adjoin._threads import prange

_EXTREMES: Final[dict[Type, str]] = {
    Static.of(each): each.__name__ for each in (max, min, np.maximum, np.minimum)
}
_MOST_ATTEMPTS: Final = 12


@intrinsic(prange)
def _prange(
    f: Frame, first: Value, stop: Value | None = None, step: Value | None = None, /
) -> Value:
    return f.struct(ParallelRange(), f.parts(new_range(f, first, stop, step)))


def is_prange(value: Value) -> bool:
    return isinstance(value.type, Struct) and isinstance(value.type.kind, ParallelRange)


def parallel_loop(f: Frame, node: ast.For, iterable: Value) -> None:
    inner: ast.stmt = node
    while isinstance(inner, ast.For | ast.If):
        inner = inner.body[0]
    is_collected = isinstance(inner, Produce) and inner.accumulator.id not in f.variables
    if is_collected or f.root is None:
        f.refuse(
            "this use of a prange",
            "Only a `for` statement and `sum(... for ...)` run one. Have a `for` fill an array.",
        )
    _Loop(f, node, iterable).compile()
    f.run(node.orelse)


@dataclass(frozen=True)
class _Refused:
    """Where `break` and `return` go."""

    f: Frame
    keyword: str

    def jump(self, value: Value | None = None) -> NoReturn:
        self.f.refuse(
            f"`{self.keyword}` in a prange",
            "The iterations run at once, so none can stop the rest. Use `continue`, or `range`.",
        )


class _Loop:
    def __init__(self, f: Frame, node: ast.For, iterable: Value) -> None:
        self.f, self._node = f, node
        start, stop, step = f.parts(iterable)
        self._span = None if step.known == 1 else span_of(f, start, stop, step)
        self._bounds = (literal(INT, 0), self._span.count) if self._span else (start, stop)
        self._assigned = bound_names([node.target, *node.body])
        self._live = liveness_of(f.scope).within[node]

        self._reductions: dict[str, Reduction] = {}
        self._entries: dict[str, Value] = {}
        self._types: dict[str, Scalar] = {}
        own = self._own_variables()
        for name in sorted(own & self._live):
            self._consider(name)
        self._private = sorted((own & f.scope.locals) - self._reductions.keys())

    def _own_variables(self) -> set[str]:
        """Those that the body assigns, apart from any that a closure from outside it can see."""
        f = self.f
        roots = [value for name, value in f.variables.items() if name in self._live]
        roots += [cell for name, cell in f.cells.items() if name not in self._assigned]
        cells = self._assigned & f.cells.keys()
        seen = _reachable(f, [*roots, *f.program.places.values()]) if cells else set()
        plain = (self._assigned & f.scope.locals) - cells
        return plain | {name for name in cells if f.cells[name].type not in seen}

    def _consider(self, name: str) -> None:
        f = self.f
        if (found := find_reduction(f.scope, self._node, name, self._operation_of)) is None:
            return
        held = names.peek(f, name).type.alternatives
        present = [each for each in held if each not in (UNBOUND, names.STALE)]
        if type_ := common_type(found.operation, present):
            self._reductions[name], self._types[name] = found, type_
            self._entries[name] = names.load(f, name)

    def _operation_of(self, function: ast.expr) -> str | None:
        root = function
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name) or root.id in self._assigned:
            return None
        f = self.f
        mark, variables = f.code.mark(), f.variables.copy()
        try:
            return _EXTREMES.get(evaluate(f, function).type)
        except Diverged:
            return None
        finally:
            f.code.retract(mark)
            f.variables = variables

    def compile(self) -> None:
        f = self.f
        for _ in range(len(self._types) + _MOST_ATTEMPTS):
            mark, types = f.code.mark(), self._types.copy()
            totals = {
                name: Total(f, self._reductions[name].operation, type_, self._entries[name])
                for name, type_ in types.items()
            }
            lasts = self._attempt(totals)
            if self._types == types:
                self._finish(totals, lasts)
                return
            f.code.retract(mark)
            for inner in walk(self._node.body):  # What they carry no longer starts as it did.
                f.program.loop_heads.pop((f.key, inner), None)
        f.give_up("the type of a reduction in this loop keeps changing", "Give it one type.")

    def _attempt(self, totals: dict[str, Total]) -> dict[str, Value]:
        """Writes the loop, and gives an IR variable for each last value that is needed after it."""
        f, node, (low, high) = self.f, self._node, self._bounds
        index, declarations = f.code.fresh(), f.code.hole()
        lasts: dict[str, Value] = {}

        def iterate() -> None:
            assign(f, node.target, self._span.at(f, index) if self._span else Value(INT, index))
            f.run(node.body)

        with claims.numbering(f, low, high) as begin, self._apart():
            f.line(f"for.parallel {index} in {low} to {high}{f.at} {{")
            begin(index)
            starts = dict.fromkeys(self._private, zero(names.STALE))
            for name, first in (starts | {n: t.identity() for n, t in totals.items()}).items():
                f.variables[name] = first
                if name in f.cells:
                    names.new_cell(f, name)
            with contextlib.suppress(Diverged):
                f.continues = end = Block(f, self._live)
                end.around(iterate)
                for name, total in totals.items():
                    self._include(name, total)
                for name, value in self._last_values():
                    lasts[name] = value
                    if value.type.size:
                        with f.code.into(declarations):
                            lasts[name] = f.emit(value.type, f"var {zero(value.type)}")
                        f.line(f"write {lasts[name]}, {value}")
            f.line("}")
        return lasts

    @contextlib.contextmanager
    def _apart(self) -> Iterator[None]:
        """Keeps the body from the variables, handlers and exits of the code around it."""
        f = self.f
        inner: dict[str, object] = {
            "variables": f.variables.copy(),
            "cells": f.cells.copy(),
            "watchers": [],
            "handling": None,
            "breaks": _Refused(f, "break"),
            "returns": _Refused(f, "return"),
            "continues": None,
            "strays": f.strays.union(*(each.strays for each in self._reductions.values())),
        }
        outer = {name: getattr(f, name) for name in inner}
        vars(f).update(inner)
        try:
            yield
        finally:
            vars(f).update(outer)

    def _include(self, name: str, total: Total) -> None:
        f, operation = self.f, self._reductions[name].operation
        share = names.load(f, name)
        if (type_ := common_type(operation, [total.type, share.type])) is None:
            f.refuse(
                f"a prange whose reduction `{name}` becomes a {share.type.name}",
                "Reduce numbers with arithmetic, and bools with `and` or `or`.",
            )
        self._types[name] = type_
        total.include(share)

    def _last_values(self) -> Iterator[tuple[str, Value]]:
        """Of the private variables that are read afterwards, those that every iteration assigns."""
        f = self.f
        needed = self._live if self._node.orelse else liveness_of(f.scope).after[self._node]
        for name in self._private:
            value = f.variables.get(name, zero(names.STALE))
            if name in needed and names.STALE not in value.type.alternatives:
                yield name, value

    def _finish(self, totals: dict[str, Total], lasts: dict[str, Value]) -> None:
        f, (low, high) = self.f, self._bounds

        def unless_empty(value: Value, entry: Value) -> Value:
            return branch(f, f.emit(BOOL, f"lt {low}, {high}"), lambda: value, lambda: entry)

        for name, total in totals.items():
            result, entry = total.result(), self._entries[name]
            joined = join_types(f, [result.type, entry.type])
            is_one = isinstance(joined, Scalar) and joined.ir == total.type.ir
            result = Value(joined, result.text) if is_one else unless_empty(result, entry)
            names.store(f, name, result)
        for name in self._private:
            if (last := lasts.get(name)) is None:
                names.store(f, name, zero(names.STALE))
            else:
                value = f.emit(last.type, f"read {last}") if last.type.size else last
                f.bind(name, unless_empty(value, f.variables.get(name, NO_VALUE)))


def _reachable(f: Frame, values: Iterable[Value]) -> set[Type]:
    """The types of the records that the values may lead to."""
    found: set[Type] = set()
    pending = [value.type for value in values]
    while pending:
        for leaf, _ in pending.pop().leaves:
            if isinstance(leaf, Record) and leaf not in found:
                found.add(leaf)
                pending += f.program.layout(leaf).stored.values()
    return found
