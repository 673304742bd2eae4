"""What is known about a whole program: its records' fields, its outside places, and its errors.

These facts only grow. A pass over the program that makes any of them grow is followed by another,
so the text of the last pass agrees with all of them.
"""

from __future__ import annotations

import ast
import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from types import CellType
from typing import Any, Final, NoReturn

from adjoin._compiler.code import Refused, identifier
from adjoin._compiler.lattice import Policy, generalise, join
from adjoin._compiler.module import (
    Layout,
    Lessons,
    Lookup,
    Manifest,
    Raise,
    Site,
    Use,
    rename,
    storage_of_items,
)
from adjoin._compiler.places import Assignable, Assigned, Place, Quotes
from adjoin._compiler.scan import ITEM, Scan
from adjoin._compiler.scopes import Scope
from adjoin._compiler.types import INT, NEVER, Record, Type
from adjoin._compiler.values import Value, zero

FIRST_CODE: Final = 256
SIZE: Final = ("size",)  # the field in which a dict counts the keys that it has gained
CLAIM: Final = ("claim",)  # the field that holds the last iteration to change a record: see claims


@dataclass(frozen=True)
class Options:
    """What an attempt to compile can find out too late, and so must start again with."""

    exact: bool = False  # join numbers without promoting them
    exception_objects: bool = False  # make a record for each exception, for handlers to look into
    assigned: frozenset[Assignable] = frozenset()
    claims: bool = False  # number the iterations of each prange
    lines: bool = False  # see Ending


class Restart(Exception):
    def __init__(self, options: Options) -> None:
        self.options = options


@dataclass
class Instance:
    """A function, for one list of argument types."""

    name: str
    returns: Type = NEVER
    places: dict[Place, None] = field(default_factory=dict)  # its hidden parameters
    resizes: set[Type] = field(default_factory=set)  # the lists whose lengths it may change
    text: str | None = None  # in the current pass; "" while it is being written
    recursive: bool = False
    returns_new: bool = False  # it always gives the whole of an array that it has allocated
    refused: Refused | None = None  # if it can end in no other way
    refusals: list[tuple[ast.AST, Refused]] = field(default_factory=list)  # on any path


class Program:
    def __init__(self, scan: Scan, options: Options, lessons: Lessons) -> None:
        self.scan, self.options, self.lessons = scan, options, lessons
        self.sites: list[Site] = []  # of the current pass
        self.variable_policy = Policy.EXACT if options.exact else Policy.VARIABLE
        self._storage_policy = Policy.EXACT if options.exact else Policy.STORAGE
        self.changed = False
        self.instances: dict[Hashable, Instance] = {}
        self.open_instances: Counter[Scope] = Counter()  # being written
        self.open_comparisons: set[type] = set()  # of dataclasses, which are written inline
        self.loop_heads: dict[Hashable, dict[str, Type]] = {}
        self.growing_loops: set[Hashable] = set()  # those that resize the list that they walk
        self.layouts: dict[Record, Layout] = {}
        self.places: dict[Place, Value] = {}
        self.lookups: dict[tuple[Use, Place], Lookup] = {}
        self.caveat = ""  # see Basis
        self.strings: dict[str, int] = {}
        self.raises: dict[Raise, Raise] = {}
        self.quotes = Quotes()
        self.function_names: dict[tuple[str, int], str] = {}  # by file and line
        self.spans: dict[tuple[str, int, int], int] = {}  # where refused code ends in its line
        self.stores = self.catches = self.uses_outside_strings = self.has_reverse_rules = False
        # Whether a blurred number is divided or raised to a power, and whether the error that
        # Python might have raised there could be caught.
        self.blurs_an_error = self.catches_arithmetic = False
        # Whether it has a `try`, and whether a `with` has been compiled as if it had none.
        self.has_try = self.assumes_no_try = False
        self.has_read_only_copies = False  # which NumPy would let it write
        self.watches_places = False  # Some operation takes them all.
        self._absorbed = 0  # how many of the scan's facts
        self._names: dict[str, int] = {}

    def need_exact_numbers(self) -> NoReturn:
        raise Restart(replace(self.options, exact=True))

    def need_exception_objects(self) -> None:
        if not self.options.exception_objects:
            raise Restart(replace(self.options, exception_objects=True))

    def layout(self, record: Record) -> Layout:
        if record not in self.layouts:
            self.layouts[record] = Layout()
        return self.layouts[record]

    def widen(self, record: Record, name: Hashable, type_: Type) -> Type:
        """Notes that a field may hold a value of `type_`, and gives the field's type."""
        layout = self.layout(record)
        old = layout.stored.get(name, NEVER)
        layout.stored[name] = generalise(join((old, generalise(type_)), self._storage_policy))
        self.changed |= layout.stored[name] is not old
        return layout.type_of(name)

    def starts_with(self, record: Record, names: Iterable[Hashable]) -> None:
        """Notes that some record of this type begins with only these fields."""
        layout = self.layout(record)
        old = layout.certain
        layout.certain = frozenset(names) if old is None else old.intersection(names)
        self.changed |= layout.certain != old

    def absorb_scan(self) -> None:
        """Takes in what the containers met so far hold."""
        facts = self.scan.facts_since(self._absorbed)
        self._absorbed += len(facts)
        self.changed |= self.uses_outside_strings and not self.scan.strings <= self.strings.keys()
        for record, name, held in sorted(facts, key=lambda fact: (fact[0].order, fact[1] or "")):
            if name is None:
                self.starts_with(record, held)
            else:
                self.widen(record, name, held)

    def parameter_name(self, name: str) -> str:
        """A name for a parameter of the entry. Adjoin's errors quote it, so it is Python's."""
        name = identifier(name)
        count = self._names[name] = self._names.get(name, 0) + 1
        return f"%{name}" if count == 1 else f"%{name}..{count}"

    def read(self, place: Place) -> Value:
        """The hidden parameter for a place, which the caller must add to its instance."""
        if place not in self.places:
            type_ = self.scan.type_of(place.read(self.scan), len(self.places))
            named = Value(type_, self.parameter_name(place.name)) if type_.size else zero(type_)
            self.places[place] = named
            self.changed |= self.watches_places and bool(type_.size)
            self.lookups[Use.READ, place] = Lookup(Use.READ, place, type_)
            self.absorb_scan()
        return self.places[place]

    def pin(self, place: Place) -> object:
        """The place's value, on the condition that it is the very same object at each call."""
        return self._look_up(Use.PINNED, place)

    def observe(self, place: Place) -> Any:
        """The value of a place that is not expected to change while the process lives."""
        return self._look_up(Use.OBSERVED, place)

    def _look_up(self, use: Use, place: Place) -> Any:
        return self.lookups.setdefault(
            (use, place), Lookup(use, place, place.read(self.scan))
        ).found

    def variable(self, place: Assignable) -> Assigned:
        """The stand-in through which a place that is assigned must be reached."""
        if place not in self.options.assigned:
            raise Restart(replace(self.options, assigned=self.options.assigned | {place}))
        return Assigned(place)

    def string_number(self, string: str) -> int:
        self.changed |= self.uses_outside_strings and string not in self.strings
        return self.strings.setdefault(string, len(self.strings))

    def register(self, how: Raise) -> Raise:
        """The same way to fail, with its code and its share of the quotes."""
        if how not in self.raises:
            code = FIRST_CODE + len(self.raises)
            self.raises[how] = replace(how, code=code, first_quote=self.quotes.count)
            self.quotes.count += len(how.recipe.leaves) if how.recipe else 0
            self.changed |= self.catches
        return self.raises[how]

    def field_name(self, record: Record, name: Hashable) -> str:
        return f"{identifier(str(name))}.{list(self.layout(record).stored).index(name)}"

    def manifest(self, text: str) -> Manifest:
        return Manifest(
            layouts=self.layouts,
            places={place: value.type for place, value in self.places.items()},
            strings=self.strings,
            raises=tuple(self.raises.values()),
            quotes=self.quotes,
            function_names=self.function_names,
            spans=self.spans,
            stores=self.stores,
            uses_outside_strings=self.uses_outside_strings,
            has_reverse_rules=self.has_reverse_rules,
            sites=tuple(self.sites),
            lessons=self.lessons,
            has_try=self.has_try,
            is_parallel="for.parallel" in text,
        )

    def declare_layouts(self, functions: str) -> tuple[str, dict[str, str]]:
        """The module's text, and the name that each record's placeholder was given."""
        texts = {record.ir: self._layout_text(record) for record in list(self.layouts)}
        labels = {record.ir: identifier(record.name) for record in self.layouts}
        names = {mark: f"@{labels[mark]}.{i}" for i, mark in enumerate(texts)}
        declarations = "".join(texts.values())
        digest = hashlib.sha256(rename(declarations, names).encode()).hexdigest()[:24]
        names = {mark: f"{name}.{digest}" for mark, name in names.items()}
        return rename(functions + declarations, names), names

    def _layout_text(self, record: Record) -> str:
        if record.cls is list:
            item = self.layout(record).type_of(ITEM)
            fields = [f"length: {INT.ir}", f"items: {storage_of_items(item)}"]
            if CLAIM in self.layout(record).stored:
                fields.append(f"{self.field_name(record, CLAIM)}: {INT.ir}")
        else:
            held = self.layout(record).fields().items()
            fields = [f"{self.field_name(record, name)}: {t.ir}" for name, t in held if t.size]
        return f"layout {record.ir} {{ {', '.join(fields or ['unused: i8'])} }}\n"


def is_cell(type_: Type) -> bool:
    return isinstance(type_, Record) and type_.cls is CellType
