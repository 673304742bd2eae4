"""What the compiler hands to the runtime: the IR's text, and all else that calling it needs.

Nothing here refers to syntax, so a module can be stored, and used without the compiler.
"""

import enum
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from adjoin._compiler.frozen import frozen
from adjoin._compiler.lattice import Policy, join
from adjoin._compiler.places import Place, Quotes
from adjoin._compiler.scan import Fact
from adjoin._compiler.types import NEVER, TAG, UNBOUND, Array, Foreign, Record, Scalar, Type

# The errors that the IR's own operations fail with.
CORE_ERRORS: Final = {1: IndexError, 2: OverflowError, 3: ZeroDivisionError, 4: ValueError}


class Ending(NamedTuple):
    """What the transform needs of the function's result, and of its IR."""

    scalar: bool = False
    has_aux: bool = False
    lines: bool = False  # every operation has its location, and not only those that can fail


@frozen
class Raise:
    """A way to fail. Without `recipe`, the exception is `cls` with the IR's message."""

    cls: type[BaseException]
    recipe: Type | None = None
    code: int = field(default=0, compare=False)
    first_quote: int = field(default=0, compare=False)


@frozen
class Outcome:
    """What a call in the interpreter did. A list of numbers comes as a struct around an array."""

    result: Type
    written: tuple[int, ...] = ()  # the arrays that it changed, among the leaves that it was given
    raises: bool = False  # `result`, rather than returning it

    @property
    def is_numeric(self) -> bool:
        """Whether floats may have come back."""
        may_hold = any(isinstance(t, Foreign) or may_hold_floats(t) for t, _ in self.result.leaves)
        return bool(self.written) or (may_hold and not self.raises)


def may_hold_floats(type_: Type) -> bool:
    """In compiled code's own memory."""
    held = [t.element if isinstance(t, Array) else t for t, _ in type_.leaves]
    return any(isinstance(t, Record) or (isinstance(t, Scalar) and t.is_float) for t in held)


Lessons = dict[Hashable, tuple[Outcome, ...]]
STEP: Final = "a step through"  # starts what a site is, if the user's code runs between its calls
Position = tuple[str, int, int]  # file, line and column


@frozen
class Site:
    """A call that is left to the interpreter."""

    call: Type  # a `functools.partial` of the callee and all its arguments
    outcomes: tuple[Outcome, ...]  # that it is compiled for
    lesson: Hashable  # under which those are kept
    is_certain: bool  # unless it raises, it has the first
    is_discarded: bool
    is_repeatable: bool  # it is known to have no effect
    refusal: str  # why it is not compiled,
    inner: tuple[Position, ...]  # and where, from there outward, if that is inside the callee
    position: tuple[Position, ...]  # its own, unless it has none
    named: tuple[Type, ...]  # the arrays and records that it may reach by name, after its leaves

    @property
    def what(self) -> str:
        return self.refusal.partition("\n")[0].removeprefix("cannot compile ")


@dataclass
class Layout:
    """What a record holds."""

    stored: dict[Hashable, Type] = field(default_factory=dict)
    # The fields that every such record has from the start, once one has been seen.
    certain: frozenset[Hashable] | None = None

    def type_of(self, name: Hashable) -> Type:
        """An unbound alternative stands for a field that may be absent."""
        stored = self.stored.get(name, NEVER)
        if self.certain is None or name in self.certain or isinstance(name, tuple):
            return stored
        return join((stored, UNBOUND), Policy.EXACT)

    def fields(self) -> dict[Hashable, Type]:
        return {name: self.type_of(name) for name in self.stored}


@dataclass
class Manifest:
    """What the runtime needs of a Program."""

    layouts: dict[Record, Layout]
    places: dict[Place, Type]  # the entry's hidden parameters are those that take memory
    strings: dict[str, int]
    raises: tuple[Raise, ...]
    quotes: Quotes
    function_names: dict[tuple[str, int], str]
    spans: dict[tuple[str, int, int], int]
    stores: bool
    uses_outside_strings: bool
    has_reverse_rules: bool  # which forward mode would pass over
    sites: tuple[Site, ...]
    lessons: Lessons
    has_try: bool
    is_parallel: bool
    # Filled by the runtime: each field with its type and offset, and the record's size.
    offsets: dict[Record, tuple[list[tuple[Any, Type, int]], int]] = field(default_factory=dict)


@frozen
class Module:
    text: str
    program: Manifest
    layout_names: dict[str, str]  # by each record's placeholder
    results: tuple[Type, Type]  # the result and the auxiliary data; NEVER for one that is absent


class Use(enum.IntEnum):
    """What the compiler made of a place."""

    READ = 0  # It assumed the type, which each call checks.
    PINNED = 1  # It assumed the very object, which each call checks.
    OBSERVED = 2  # It assumed the value, which is checked once in each process.


class Lookup(NamedTuple):
    use: Use
    place: Place
    found: Any  # the type of a place that was read, and otherwise the value


class Basis(NamedTuple):
    """All that a module was made from, besides the types of the inputs."""

    lookups: list[Lookup]  # in order, so each is reached from the inputs or from an earlier one
    facts: frozenset[Fact]
    caveat: str = ""  # anything else that it depends on, which another process cannot check


def storage_of_items(item: Type) -> str:
    return f"{item.ir if item.size else TAG.ir}[::1]"


def rename(text: str, names: dict[str, str]) -> str:
    return re.sub("@\0[0-9]+\0", lambda mark: names[mark[0]], text)


def position_of(key: str) -> tuple[str, str]:
    """The field that holds n if `key` is the nth key that a dict has gained, and otherwise 0."""
    return "position", key
