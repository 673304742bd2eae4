"""Finds the program that was compiled for a call, or compiles it.

The key is the types of the function and its arguments, and a function's type is its code object.
Each program under a key then checks what it assumed about globals and about containers' contents.
"""

import contextlib
import inspect
import itertools
import os
import sys
import threading
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Final

import _adjoin
from adjoin._compiler.module import Basis, Ending, Lessons, Module, Use
from adjoin._compiler.scan import Scan
from adjoin._compiler.types import Array, Record, Scalar, Static, Type, release_types
from adjoin._errors import AdjoinError
from adjoin._objects import is_plain_class, slot_names
from adjoin._runtime import failures, memory
from adjoin._warm import store

_MOST_PROGRAMS_PER_KEY: Final = 32
_MOST_KEYS: Final = 512

# Those tools are to see the line of every operation.
_IS_WATCHED: Final = any(
    os.environ.get(name, "").lower() in ("1", "on") for name in ("ADJOIN_PERF", "ADJOIN_GDB")
)

_clock: Final = itertools.count()

# Held while compiling, so that a fork never leaves the child a half-made thunk or a held mutex.
compiling: Final = threading.RLock()
os.register_at_fork(
    before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release
)


class Compiled:
    def __init__(
        self, found: store.Found, inputs: Sequence[Type], key: Hashable, ending: Ending
    ) -> None:
        self.key, self.ending = key, ending
        module, basis, self.stored = found
        self.last_use = next(_clock)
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
        self.pinned = [(p, t.value) for p, t in places if isinstance(t, Static)]
        self.pinned += [(p, value) for use, p, value in basis.lookups if use is Use.PINNED]
        self._identities = [(place.read, value) for place, value in self.pinned]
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


Programs = dict[Hashable, list[Compiled]]
_process_programs: Final[Programs] = {}
_lessons: Final[dict[Hashable, Lessons]] = {}
_programs: Final = ContextVar("programs", default=_process_programs)


@contextlib.contextmanager
def collecting() -> Iterator[Programs]:
    """Gives this thread's calls a table of their own, which ends up with just what they need."""
    collected: Programs = {}
    token = _programs.set(collected)
    _adjoin.suspend_shortcuts(1)
    try:
        yield collected
    finally:
        _adjoin.suspend_shortcuts(-1)
        _programs.reset(token)
        with compiling:
            for key, programs in collected.items():
                _add(key, programs)


def _add(key: Hashable, newest: list[Compiled]) -> None:
    programs = _programs.get()
    programs[key] = [*newest, *programs.get(key, ())][:_MOST_PROGRAMS_PER_KEY]


def teach(compiled: Compiled, lessons: Lessons) -> None:
    """Forgets a program, and has the next one for its key made for these outcomes too."""
    with compiling:
        known = _lessons.setdefault(compiled.key, {})
        for site, outcomes in lessons.items():
            known[site] = tuple(dict.fromkeys((*known.get(site, ()), *outcomes)))
        programs = _programs.get()
        if others := [each for each in programs.pop(compiled.key, ()) if each is not compiled]:
            programs[compiled.key] = others


def find(
    inputs: list[Any], keywords: tuple[str, ...], ending: Ending, strided: bool
) -> tuple[Compiled, Scan, list[Any]]:
    """The program for a function and its arguments, their scan, and the hidden arguments."""
    if _IS_WATCHED:
        ending = ending._replace(lines=True)
    scan = Scan(strided)
    types = scan.types_of(inputs)
    key = ending, keywords, strided, *types
    for compiled in _programs.get().get(key, ()):
        if (values := compiled.outside_values(scan)) is not None:
            compiled.last_use = next(_clock)
            return compiled, scan, values
        scan = Scan(strided)
        scan.types_of(inputs)

    with compiling:
        if len(_process_programs) >= _MOST_KEYS:
            _forget_least_used()
        found = _module_for(inputs, keywords, ending, strided, _lessons.get(key, {}).copy())
        compiled = Compiled(found, types, key, ending)
        _add(key, [compiled])
        _adjoin.unload()
    if (values := compiled.outside_values(scan)) is None:
        raise AdjoinError("what the function reads changed while it was being compiled")
    return compiled, scan, values


def _module_for(
    inputs: list[Any], keywords: tuple[str, ...], ending: Ending, strided: bool, lessons: Lessons
) -> store.Found:
    names = _names(inputs, keywords)

    def lower() -> tuple[Module, Basis]:
        from adjoin import _front_end

        return _front_end.lower(inputs, names, keywords, ending, strided, lessons)

    return store.obtain(inputs, strided, (names, keywords, tuple(ending)), lessons, lower)


def _forget_least_used() -> None:
    """Half of the keys go. A program holds its function's globals, and so the function, so there is
    no telling which functions are gone; one that is called again is found on disk.
    """
    programs = _process_programs
    by_use = sorted(programs, key=lambda key: max(each.last_use for each in programs[key]))
    for key in by_use[: len(by_use) // 2]:
        del programs[key]
        _lessons.pop(key, None)
    for cached in (memory.packing, is_plain_class, slot_names):
        cached.cache_clear()
    if front_end := sys.modules.get("adjoin._front_end"):
        front_end.forget_syntax()
    release_types()


def pass_on_warning() -> None:
    """Issues what the session has warned of, at the line that called into Adjoin."""
    if (message := _adjoin.take_warning()) is not None:
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("adjoin."):
            level, frame = level + 1, frame.f_back
        warnings.warn(message, RuntimeWarning, stacklevel=level)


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
