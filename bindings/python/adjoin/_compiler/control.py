"""Branches and merges.

Variables are SSA values until paths meet. There, each that differs gets an IR `var` of the joined
type, which every edge writes. Code is written for one alternative of a union at a time, by `cases`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Final, NoReturn

from adjoin._compiler.code import Diverged, Lines
from adjoin._compiler.conversions import convert, project
from adjoin._compiler.frame import Frame
from adjoin._compiler.lattice import join
from adjoin._compiler.types import BOOL, NONE, UNBOUND, Type, Union
from adjoin._compiler.values import Value, number, zero

NOTHING: Final = zero(NONE)
NO_VALUE: Final = zero(UNBOUND)
_MOST_ALTERNATIVES: Final = 255

Arm = Callable[[], Value | None]


@dataclass(frozen=True)
class Edge:
    variables: dict[str, Value]
    value: Value
    hole: Lines


def edge_from(f: Frame, value: Value | None = None) -> Edge:
    return Edge(f.variables.copy(), value or NOTHING, f.code.hole())


def join_types(f: Frame, types: Iterable[Type]) -> Type:
    return checked(f, join(types, f.program.variable_policy))


def checked(f: Frame, type_: Type) -> Type:
    if len(type_.alternatives) > _MOST_ALTERNATIVES:
        f.give_up(f"a value has over {_MOST_ALTERNATIVES} possible types", "Use fewer classes.")
    return type_


def write(f: Frame, hole: Lines, variable: Value, value: Value) -> None:
    with f.code.into(hole):
        f.line(f"write {variable}, {convert(f, value, variable.type)}")


class Merge:
    """A point that several edges reach. Make it before the construct that they come from.

    `live` names the variables that matter afterwards; None means all.
    """

    def __init__(self, f: Frame, live: frozenset[str] | None = None) -> None:
        self.f, self._live = f, live
        self._before = f.variables.copy()
        self._declarations = f.code.hole()
        self.edges: list[Edge] = []

    def arrive(self, value: Value | None = None) -> None:
        self.f.code.note(self.edges, edge_from(self.f, value))

    def arm(self, body: Arm) -> None:
        """Compiles `body` from the state before the construct, and arrives if it ends."""
        self.f.variables = self._before.copy()
        with contextlib.suppress(Diverged):
            self.arrive(body())

    def close(self) -> Value:
        """Goes on after the construct, and gives the value that the edges brought."""
        f, before = self.f, self._before
        if not self.edges:
            f.code.exit("unreachable")
        changed = {
            name for edge in self.edges for name, _ in edge.variables.items() ^ before.items()
        }
        f.variables = before.copy()
        for name in sorted(changed):
            if self._live is None or name in self._live:
                values = [edge.variables.get(name, NO_VALUE) for edge in self.edges]
                f.variables[name] = self._meet(values)
            else:
                f.variables.pop(name, None)
        return self._meet([edge.value for edge in self.edges])

    def _meet(self, values: list[Value]) -> Value:
        f, first = self.f, values[0]
        type_ = join_types(f, (value.type for value in values))
        if not type_.size:
            return zero(type_)
        same = all(value.type is type_ and value.text == first.text for value in values)
        if same and first.known is not None:
            return first
        with f.code.into(self._declarations):
            variable = f.emit(type_, f"var {zero(type_)}")
        for edge, value in zip(self.edges, values, strict=True):
            write(f, edge.hole, variable, value)
        return f.emit(type_, f"read {variable}")


class Block(Merge):
    """A merge that is reached from any depth. It is an IR `block` only if something jumps."""

    def __init__(self, f: Frame, live: frozenset[str] | None = None) -> None:
        super().__init__(f, live)
        self._label, self._header = f.code.fresh("^"), f.code.hole()
        self._jumps: list[None] = []

    def jump(self, value: Value | None = None) -> NoReturn:
        self.arrive(value)
        self.f.code.note(self._jumps, None)
        self.f.code.exit(f"break {self._label}")

    def around(self, body: Arm) -> Value:
        """Compiles `body` as the whole of the block."""
        try:
            value = body()
        except Diverged:
            if not self._jumps:
                raise
        else:
            if not self._jumps:
                return value or NOTHING
            self.arrive(value)
        self._header.append(f"block {self._label} {{")
        self.f.line("}")
        return self.close()


def branch(
    f: Frame, condition: Value, then: Arm, otherwise: Arm, live: frozenset[str] | None = None
) -> Value:
    if condition.known is not None:
        return (then() if condition.known else otherwise()) or NOTHING
    merge = Merge(f, live)
    f.line(f"if {condition} {{")
    merge.arm(then)
    f.line("} else {")
    merge.arm(otherwise)
    f.line("}")
    return merge.close()


def switch(f: Frame, selector: str, arms: Sequence[tuple[int, Arm]]) -> Value:
    """Runs the arm whose number the selector holds. The last arm takes every other number."""
    if len(arms) == 1:
        return arms[0][1]() or NOTHING
    # Halving keeps the regions shallow, however many arms there are.
    position = selector
    if any(key != i for i, (key, _) in enumerate(arms)):
        position = str(len(arms) - 1)
        for i, (key, _) in enumerate(arms[:-1]):
            position = f.op(f"select {f.op(f'eq {selector}, {key}')}, {i}, {position}")
    merge = Merge(f)

    def choose(low: int, high: int) -> None:
        if high - low == 1:
            merge.arm(arms[low][1])
            return
        middle = (low + high) // 2
        test = f"eq {position}, {low}" if middle == low + 1 else f"lt {position}, {middle}"
        f.line(f"if {f.op(test)} {{")
        choose(low, middle)
        f.line("} else {")
        choose(middle, high)
        f.line("}")

    choose(0, len(arms))
    return merge.close()


def cases(f: Frame, value: Value, body: Callable[[Value], Value | None]) -> Value:
    """Compiles `body` for each type that the value may have."""
    if not isinstance(value.type, Union):
        return body(value) or NOTHING
    if not value.type.members:
        f.code.exit("unreachable")

    def arm(tag: int) -> tuple[int, Arm]:
        return tag, lambda: body(project(f, value, tag))

    return switch(f, f.op(f"tag {value}"), [arm(tag) for tag in range(len(value.type.members))])


def all_cases(f: Frame, values: Sequence[Value], body: Callable[..., Value | None]) -> Value:
    """`cases`, for each combination of the values' types."""
    for i, value in enumerate(values):
        if isinstance(value.type, Union):
            before, after = values[:i], values[i + 1 :]
            return cases(f, value, lambda one: all_cases(f, [*before, one, *after], body))  # noqa: B023
    return body(*values) or NOTHING


def unless_unbound(f: Frame, value: Value, otherwise: Arm) -> Value:
    """The value of a variable or field, or what `otherwise` does if it has none."""
    if UNBOUND not in value.type.alternatives:
        return value
    return cases(f, value, lambda one: otherwise() if one.type is UNBOUND else one)


def negate(f: Frame, condition: Value) -> Value:
    if condition.known is not None:
        return number(not condition.known)
    return f.emit(BOOL, f"not {condition}")
