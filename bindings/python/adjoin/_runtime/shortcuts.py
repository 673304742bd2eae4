"""Turns a call that has been made into a shortcut, which native/dispatcher.h takes for its like.

Its steps test what `cache.find` would, but more narrowly: the very function in place of its code,
and one class in place of a type. It is for numbers, arrays and tuples of them.
"""

import enum
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import _adjoin
from adjoin._compiler.kinds import Gradient
from adjoin._compiler.places import Cell, Default, Global, Place
from adjoin._compiler.types import NEVER, Array, Function, Scalar, Static, Struct, Text, Type
from adjoin._objects import MISSING
from adjoin._runtime.call import Call
from adjoin._runtime.plans import Plan

Source = enum.IntEnum("Source", "ARGUMENT MEMBER ENTRY ATTRIBUTE CALL ZEROS", start=0)
Test = enum.IntEnum("Test", "IDENTITY ABSENCE INSTANCE ARRAY LENGTH NOTHING", start=0)
Made = enum.IntEnum("Made", "RESULT STEP CONSTANT TUPLE", start=0)

Where = tuple[Source, Any, Any]
Output = tuple[Made, int, Any]


class _Unsuited(Exception):
    pass


def add_shortcut(
    dispatcher: _adjoin.Dispatcher,
    call: Call,
    plan: Plan,
    positions: int | Sequence[int] | None,
    with_value: bool,
) -> None:
    """`positions` are the differentiated arguments, as in `argnums`. It may add none."""
    if call.compiled.program.sites or call.scan.stand_ins or plan.needs_heap:
        return
    try:
        builder = _Builder(call, plan)
        outputs = builder.outputs(positions, with_value)
    except _Unsuited:
        return
    numbered = tuple((int(made), index, maker) for made, index, maker in outputs)
    dispatcher._add_shortcut(plan.thunk, tuple(builder.steps), builder.arguments, numbered)


def _constant(value: Any) -> Where:
    return Source.ENTRY, {None: value}, None


class _Builder:
    def __init__(self, call: Call, plan: Plan) -> None:
        self._call, self._plan, self._scan = call, plan, call.scan
        self.steps: list[tuple[int, Any, Any, int, Any]] = []
        self.arguments: list[int] = []  # the step of each of the thunk's
        self._shadows: dict[int, list[int | None]] = {}  # for each leaf of each input

        compiled = call.compiled
        for function in self._scan.functions:
            self._same((Source.ATTRIBUTE, function, "__code__"), function.__code__)
        for place, value in compiled.pinned:
            self._same(self._source(place), value)
        count = len(call.inputs) - sum(bool(t.size) for t in compiled.program.places.values())
        sources = [_constant(call.inputs[0])]
        sources += [(Source.ARGUMENT, i, None) for i in range(count - 1)]
        for place, type_ in compiled.program.places.items():
            if type_.size:
                sources.append(self._source(place))
            elif not isinstance(type_, Static):
                self._leaves(self._source(place), type_, place.read(self._scan))
        if compiled.inputs[0].size:
            raise _Unsuited
        leaves = list(map(self._leaves, sources, compiled.inputs, call.inputs))
        for index, _, shadowed in plan.inputs:
            self._pass(index, leaves[index], shadowed or [False] * len(leaves[index]))
        if len(self.arguments) < len(plan.slots[0]):
            self.arguments.append(self._step(_constant(1.0)))  # the seed

    def _step(self, where: Where, test: Test = Test.NOTHING, expected: Any = None) -> int:
        self.steps.append((int(where[0]), where[1], where[2], int(test), expected))
        return len(self.steps) - 1

    def _same(self, where: Where, value: Any) -> None:
        is_absent = value is MISSING and where[0] is not Source.CALL
        self._step(where, Test.ABSENCE if is_absent else Test.IDENTITY, value)

    def _source(self, place: Place) -> Where:
        if isinstance(place, Global):
            return Source.ENTRY, place.namespace, sys.intern(place.name)
        if isinstance(place, Cell):
            return Source.ATTRIBUTE, self._scan.cells[place.slot], "cell_contents"
        if isinstance(place, Default) and (value := place.read(self._scan)) is not MISSING:
            function = self._scan.functions[place.slot]
            name = "__defaults__" if place.from_end else "__kwdefaults__"
            self._same((Source.ATTRIBUTE, function, name), defaults := getattr(function, name))
            return _constant(value) if place.from_end else (Source.ENTRY, defaults, place.name)
        return Source.CALL, functools.partial(place.read, self._scan), None

    def _leaves(self, where: Where, type_: Type, value: Any) -> list[int]:
        """Adds the steps that test a value, and gives the step of each of its leaves."""
        if isinstance(type_, Scalar):
            return [self._step(where, Test.INSTANCE, type(value))]
        if isinstance(type_, Array) and type(value) is np.ndarray:
            return [self._step(where, Test.ARRAY, _adjoin.classify(value))]
        if isinstance(type_, Struct) and type(value) is tuple:
            whole = self._step(where, Test.LENGTH, len(value))
            sources = [(Source.MEMBER, whole, i) for i in range(len(value))]
            return [s for steps in map(self._leaves, sources, type_.members, value) for s in steps]
        if not _is_fixed(type_):
            raise _Unsuited
        self._same(where, value)
        if isinstance(type_, Text):
            return [self._step(_constant(self._call.number_of(value)))]
        return []

    def _pass(self, index: int, leaves: list[int], shadowed: list[bool]) -> None:
        shadows = self._shadows[index] = []
        for leaf, follows in zip(leaves, shadowed, strict=True):
            shadows.append(shadow := self._step((Source.ZEROS, leaf, None)) if follows else None)
            self.arguments += [leaf] if shadow is None else [leaf, shadow]

    def outputs(self, positions: int | Sequence[int] | None, with_value: bool) -> list[Output]:
        result, aux = self._call.compiled.module.results
        value = _results(result, iter(range(len(result.leaves))))
        if positions is None:
            return value
        listed = [positions] if isinstance(positions, int) else positions
        gradient = [each for position in listed for each in self._gradient(position + 1)]
        gradient += [] if isinstance(positions, int) else [(Made.TUPLE, len(listed), None)]
        pair: list[Output] = [(Made.TUPLE, 2, None)]
        if aux is NEVER:
            return value + gradient + pair if with_value else gradient
        extra = _results(aux, iter(range(len(result.leaves), len(self._plan.outputs))))
        return value + extra + pair + gradient + pair if with_value else gradient + extra + pair

    def _gradient(self, index: int) -> list[Output]:
        numbered = enumerate(self._plan.gradients, len(self._plan.outputs))
        returned = (number for number, (owner, _) in numbered if owner == index)
        shadows = iter(self._shadows.get(index, ()))

        def of(type_: Type) -> list[Output]:
            if isinstance(type_, Struct) and type_.kind is tuple:
                parts = [each for member in type_.members for each in of(member)]
                return [*parts, (Made.TUPLE, len(type_.members), None)]
            if type_.size and (shadow := next(shadows)) is not None:
                return [(Made.STEP, shadow, None)]
            is_float = isinstance(type_, Scalar) and type_.is_float
            return _results(type_, returned) if is_float else [(Made.CONSTANT, 0, None)]

        return of(self._call.compiled.inputs[index])


def _is_fixed(type_: Type) -> bool:
    """Whether an object of this type has it for as long as its code stays the same."""
    if isinstance(type_, Struct):
        return isinstance(type_.kind, Gradient) and all(map(_is_fixed, type_.members))
    return isinstance(type_, Static | Function | Text)


def _results(type_: Type, numbers: Iterator[int]) -> list[Output]:
    if isinstance(type_, Scalar):
        return [(Made.RESULT, next(numbers), None if type_.weak else type_.cls)]
    if isinstance(type_, Static):
        return [(Made.CONSTANT, 0, type_.value)]
    if not isinstance(type_, Struct) or type_.kind is not tuple:
        raise _Unsuited
    parts = [each for member in type_.members for each in _results(member, numbers)]
    return [*parts, (Made.TUPLE, len(type_.members), None)]
