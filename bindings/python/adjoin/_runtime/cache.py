"""Finds the program that was compiled for a call, or compiles it.

The key is the types of the function and its arguments, and a function's type is its code object.
Each program under a key then checks what it assumed about globals and about containers' contents.
"""

import inspect
import os
import threading
from collections.abc import Hashable, Sequence
from typing import Any, Final

import _adjoin
from adjoin._compiler.entry import compile_program
from adjoin._compiler.frame import GaveUp
from adjoin._compiler.module import Basis, Ending, Module, Use
from adjoin._compiler.scan import Scan
from adjoin._compiler.types import Array, Record, Scalar, Static, Type
from adjoin._errors import AdjoinError
from adjoin._runtime import failures

_MOST_PROGRAMS_PER_KEY: Final = 32

# Held while compiling, so that a fork never leaves the child a half-made thunk or a held mutex.
compiling: Final = threading.RLock()
os.register_at_fork(
    before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release
)


class Compiled:
    def __init__(self, module: Module, basis: Basis, inputs: Sequence[Type]) -> None:
        self.module, self.program = module, module.program
        program = module.program
        try:
            self.method = _adjoin.Method.create(module.text, failures.GENERATED)
        except _adjoin.Failure as failure:
            raise failures.translate(failure, program) from None
        places = program.places.items()
        # Of the function, its arguments, and the places that take memory.
        self.inputs = [*inputs, *(type_ for _, type_ in places if type_.size)]
        self.plans: dict[Hashable, Any] = {}
        self._places = [
            (place.read, origin, type_)
            for origin, (place, type_) in enumerate(places)
            if not isinstance(type_, Static)
        ]
        self._identities = [(p.read, t.value) for p, t in places if isinstance(t, Static)]
        self._identities += [
            (p.read, value) for use, p, value in basis.lookups if use is Use.PINNED
        ]
        self._facts = basis.facts
        self._differentiable = _differentiable_records(module)

    def outside_values(self, scan: Scan) -> list[Any] | None:
        """The hidden arguments, or None if the program does not suit this call."""
        values = []
        for read, origin, type_ in self._places:
            value = read(scan)
            if scan.type_of(value, origin) is not type_:
                return None
            if type_.size:
                values.append(value)
        for read, value in self._identities:
            if read(scan) is not value:
                return None
        if self.program.uses_outside_strings and not scan.strings <= self.program.strings.keys():
            return None
        return values if self._facts.issuperset(scan.facts) else None

    def is_differentiable(self, leaf: Type) -> bool:
        return leaf in self._differentiable or _is_floating(leaf)


def _is_floating(leaf: Type) -> bool:
    held = leaf.element if isinstance(leaf, Array) else leaf
    return isinstance(held, Scalar) and held.is_float


def _differentiable_records(module: Module) -> set[Type]:
    """Those from which a float can be reached."""
    holders: dict[Type, list[Record]] = {}
    for record, layout in module.program.layouts.items():
        for leaf in {leaf for field in layout.stored.values() for leaf, _ in field.leaves}:
            holders.setdefault(leaf, []).append(record)
    found: set[Type] = set()
    pending = list(filter(_is_floating, holders))
    while pending:
        new = set(holders.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


_programs: dict[Hashable, list[Compiled]] = {}


def find(
    inputs: list[Any], keywords: tuple[str, ...], ending: Ending, strided: bool
) -> tuple[Compiled, Scan, list[Any]]:
    """The program for a function and its arguments, their scan, and the hidden arguments."""
    scan = Scan(strided)
    types = scan.types_of(inputs)
    key = ending, keywords, strided, *types
    for compiled in _programs.get(key, ()):
        if (values := compiled.outside_values(scan)) is not None:
            return compiled, scan, values
        scan = Scan(strided)
        scan.types_of(inputs)

    with compiling:
        try:
            made = compile_program(inputs, _names(inputs, keywords), keywords, ending, strided)
        except GaveUp as gave_up:
            raise failures.gave_up(gave_up) from None
        compiled = Compiled(*made, types)
        _programs[key] = [compiled, *_programs.get(key, ())][:_MOST_PROGRAMS_PER_KEY]
    if (values := compiled.outside_values(scan)) is None:
        raise AdjoinError("what the function reads changed while it was being compiled")
    return compiled, scan, values


def parameter_names(function: Any, count: int) -> list[str]:
    """What the function calls its first `count` positional arguments."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind < inspect.Parameter.VAR_POSITIONAL]
    return [names[i] if i < len(names) else f"argument{i}" for i in range(count)]


def _names(inputs: list[Any], keywords: tuple[str, ...]) -> list[str]:
    return ["self", *parameter_names(inputs[0], len(inputs) - 1 - len(keywords)), *keywords]
