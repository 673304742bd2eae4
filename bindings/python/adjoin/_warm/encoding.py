"""Turns modules, types and places into plain data, and back.

A compound value becomes a tuple that starts with a tag. An object with an identity is written once,
and after that by its number in a Table, which fills in the same order in every process.
"""

import dataclasses
from collections.abc import Callable
from types import CellType, CodeType
from typing import Any, Final

import numpy as np

from adjoin._compiler import deferred, kinds, module, places  # noqa: F401
from adjoin._compiler.types import (
    Array,
    Foreign,
    Function,
    Precision,
    Record,
    Scalar,
    Static,
    Struct,
    Text,
    Type,
    Union,
)
from adjoin._warm import fingerprints
from adjoin._warm.fingerprints import Indescribable

_ATOMS: Final = frozenset({type(None), bool, int, float, str, bytes})
_SEEN: Final = "#"

_DATACLASSES: Final[tuple[Any, ...]] = (
    *(module.Module, module.Manifest, module.Layout, module.Raise, kinds.Partial, kinds.Deferred),
    *(kinds.Custom, kinds.CFunction),
    kinds.Gradient,
    kinds.Sparse,
    *(places.Cell, places.Default, places.ClassAttribute, places.Assigned),
    *(places.Attribute, places.IsSubclass, places.Imported, places.Iteration, places.Tickets),
    *(places.Role, places.HasAncestors, places.IsParallel, module.Site, module.Outcome),
)
# The runtime cannot turn these structs into Python objects, so it needs only their classes.
_OPAQUE_KINDS: Final = frozenset(
    {kinds.Closure, kinds.BuiltinMethod, kinds.Keywords, kinds.DictView, kinds.Caught}
    | {kinds.ParallelRange, kinds.OwnLock, kinds.Checkpointed}
)


@dataclasses.dataclass(frozen=True, eq=False)
class _OpaqueKind:
    cls: type


def _record(cls: type, keys: tuple[str, ...]) -> Record:
    """One that the program makes. Those of the inputs have been met, and so have numbers."""
    return Record.of(cls, object(), keys) if cls in (list, dict, CellType) else Record.of(cls)


def _quotes(count: int) -> places.Quotes:
    made = places.Quotes()
    made.count = count
    return made


def _fields(value: Any) -> list[Any]:
    return [getattr(value, each.name) for each in dataclasses.fields(value)]


# For each class: its parts, and how to make it from them.
_FORMS: Final[dict[type, tuple[Callable[[Any], Any], Callable[..., Any]]]] = {
    tuple: (tuple, lambda *items: items),
    list: (tuple, lambda *items: list(items)),
    frozenset: (tuple, lambda *items: frozenset(items)),
    Scalar: (
        lambda t: (t.dtype.str, t.weak, t.precision.name),
        lambda dtype, weak, precision: Scalar.of(dtype, weak, Precision[precision]),
    ),
    Array: (lambda t: (t.element, t.rank, t.unit, t.writable), Array.of),
    Text: (lambda t: (t.options,), Text.of),
    Foreign: (lambda t: (t.cls, t.name), Foreign.of),
    Static: (lambda t: (t.value,), Static.of),
    Function: (lambda t: (t.code, _Namespace(t.namespace), t.slot, t.cells), Function.of),
    Struct: (lambda t: (t.kind, t.members), Struct.of),
    Union: (lambda t: (t.members,), Union.in_order),
    Record: (lambda t: (t.cls, t.keys), _record),
    places.Global: (lambda place: (_Namespace(place.namespace), place.name), places.Global.of),
    places.Quotes: (lambda place: (place.count,), _quotes),
    **{cls: (_fields, cls) for cls in _DATACLASSES},
    **{cls: (lambda kind: (kind.cls,), _OpaqueKind) for cls in _OPAQUE_KINDS},
}
_MAKERS: Final = {cls.__name__: make for cls, (_, make) in _FORMS.items()}
_NUMBERED: Final = (Type, places.Quotes)


@dataclasses.dataclass
class _Namespace:
    """Marks a dict that counts for its identity, not for its entries."""

    entries: dict[str, Any]


class Table:
    """The objects met so far, in the order of meeting."""

    def __init__(self) -> None:
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}
        # Apart from the rest, since one may be the very object that is a constant elsewhere.
        self._defaults: list[Any] = []
        self._default_numbers: dict[int, int] = {}
        self.codes: list[CodeType] = []

    def meet(self, value: Any) -> bytes:
        """A fingerprint of a value that was found in the process. Its objects get numbers."""
        return fingerprints.digest(self._write(value, self._describe))

    def encode(self, value: Any) -> Any:
        """The value may refer only to objects that have been met, and to those of libraries."""
        return self._write(value, self._name)

    def decode(self, data: Any) -> Any:
        if type(data) is not tuple:
            return data
        tag = data[0]
        if tag == _SEEN:
            return self._objects[data[1]]
        if tag == "Fixed":
            return places.Fixed(data[1], self._defaults[data[2]])
        if tag == "name":
            return self._number(fingerprints.look_up(data[1]))
        if tag == "dtype":
            return self._number(np.dtype(data[1]))
        parts = [self.decode(each) for each in data[1:]]
        if tag == "dict":
            return dict(zip(parts[::2], parts[1::2], strict=True))
        made = _MAKERS[tag](*parts)
        return self._number(made) if isinstance(made, _NUMBERED) else made

    def _write(self, value: Any, outside: Callable[[Any], Any]) -> Any:
        cls = type(value)
        if cls in _ATOMS:
            return value
        if cls is dict:
            return "dict", *(self._write(each, outside) for item in value.items() for each in item)
        if cls is places.Fixed:
            if id(value.value) not in self._default_numbers:
                raise Indescribable(f"the default of `{value.name}`")
            return "Fixed", value.name, self._default_numbers[id(value.value)]
        if cls is _Namespace:
            value = value.entries
        if (number := self._numbers.get(id(value))) is not None:
            return _SEEN, number
        if isinstance(value, np.dtype) and np.dtype(value.str) is value:
            return "dtype", self._number(value).str
        if cls not in _FORMS:
            return outside(value)
        parts = [self._write(each, outside) for each in _FORMS[cls][0](value)]
        if isinstance(value, _NUMBERED):
            self._number(value)
        return cls.__name__, *parts

    def _number(self, value: Any) -> Any:
        self._numbers[id(value)] = len(self._objects)
        self._objects.append(value)
        return value

    def _name(self, value: Any) -> Any:
        if (name := fingerprints.name_of(value)) is None:
            raise fingerprints.unknown(value)
        self._number(value)
        return "name", name

    def _describe(self, value: Any) -> Any:
        def refer(other: Any) -> Any:
            return self._write(_Namespace(other) if type(other) is dict else other, self._describe)

        self._number(value)
        shared = []
        if isinstance(value, CodeType):
            self.codes.append(value)
        elif isinstance(value, type):
            for default in fingerprints.field_defaults(value):  # Fields may share one place.
                shared.append(self._default_numbers.setdefault(id(default), len(self._defaults)))
                self._defaults.append(default)
        return "object", fingerprints.of_object(value, refer), shared
