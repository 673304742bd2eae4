"""The types of Python values, with how each is spelled in the IR and lies in memory.

Types are interned, so `is` compares them, and the key of a cached call hashes quickly.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Hashable, Iterable
from functools import cached_property
from types import CodeType
from typing import Any, Final, Self
from weakref import WeakValueDictionary

import numpy as np

from adjoin._objects import DTYPES, MISSING, is_tuple_class

_interned: dict[object, Any] = {}
_released: WeakValueDictionary[object, Any] = WeakValueDictionary()  # slower, so it is asked second
_serials = itertools.count()


def release_types() -> None:
    """Lets the types that nothing uses be freed, with the code and the classes that they hold."""
    for key, type_ in list(_interned.items()):
        _released[key] = type_
        del _interned[key]


class Type:
    ir = "()"
    size = 0
    alignment = 1
    depth = 0  # how deeply tuples and unions nest in it
    name: str  # as Python would call it in an error

    @classmethod
    def _intern(cls, key: Hashable, *fields: Any) -> Self:
        found: Self | None = _interned.get((cls, key))
        return found or _interned.setdefault((cls, key), _released.get((cls, key)) or cls(*fields))

    @cached_property
    def order(self) -> tuple[str, int]:
        """Sorts a union's alternatives, as far as possible in the same way in every process."""
        return f"{self.name} {self.size}", next(_serials)

    @cached_property
    def leaves(self) -> tuple[tuple[Type, int], ...]:
        """The numbers and references in a value, in memory order, each with its offset."""
        return ((self, 0),) if self.size else ()

    @property
    def alternatives(self) -> tuple[Type, ...]:
        return (self,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class Precision(enum.Enum):
    EXACT = enum.auto()
    LITERAL = enum.auto()  # a Python int so small that every float type holds it
    BLURRED = enum.auto()  # promoted where paths met, so Python may have held a narrower type


class Scalar(Type):
    """A number. Python's own are *weak*: they take the type of a NumPy scalar that they meet."""

    def __init__(self, dtype: np.dtype[Any], weak: bool, precision: Precision) -> None:
        self.dtype, self.weak, self.precision = dtype, weak, precision
        self.kind = dtype.kind
        self.is_float, self.is_integer = self.kind == "f", self.kind in "iu"
        self.blurred = precision is Precision.BLURRED
        self.size = self.alignment = dtype.itemsize
        self.ir = "bool" if self.kind == "b" else f"{'f' if self.is_float else 'i'}{8 * self.size}"
        self.cls: Any = {"b": bool, "i": int, "f": float}[self.kind] if weak else dtype.type
        self.name = self.cls.__name__ if weak else f"numpy.{dtype.name}"

    @classmethod
    def of(cls, dtype: Any, weak: bool = False, precision: Precision = Precision.EXACT) -> Scalar:
        code = np.dtype(dtype).str
        return cls._intern((code, weak, precision), DTYPES[code], weak, precision)

    def blur(self, blurred: bool = True) -> Scalar:
        return Scalar.of(self.dtype, self.weak, Precision.BLURRED if blurred else Precision.EXACT)


class Array(Type):
    """An ndarray. Along `unit`, if it is not None, the elements are adjacent."""

    alignment = 8

    def __init__(self, element: Scalar, rank: int, unit: int | None, writable: bool) -> None:
        self.element, self.rank, self.unit, self.writable = element, rank, unit, writable
        axes = ", ".join("::1" if axis == unit else ":" for axis in range(rank))
        self.ir = f"{element.ir}[{axes}]"
        self.size = 16 + 16 * rank
        self.name = "numpy.ndarray"

    @classmethod
    def of(cls, element: Scalar, rank: int, unit: int | None, writable: bool = True) -> Array:
        return cls._intern((element, rank, unit, writable), element, rank, unit, writable)


class Text(Type):
    """A string, held as its number in a table. `options` lists its values, if they are known."""

    ir, size, alignment, name = "i64", 8, 8, "str"

    def __init__(self, options: frozenset[str] | None) -> None:
        self.options = options
        self.only = next(iter(options)) if options and len(options) == 1 else None

    @classmethod
    def of(cls, options: frozenset[str] | None) -> Text:
        return cls._intern(options, options)


class Foreign(Type):
    """An object that can be passed around, as its number in a table, but not looked into."""

    ir, size, alignment = "i64", 8, 8

    def __init__(self, cls: type, name: str) -> None:
        self.cls, self.name = cls, name

    @classmethod
    def of(cls, of_class: type, name: str = "") -> Foreign:
        name = name or of_class.__qualname__
        return cls._intern((of_class, name), of_class, name)


class Static(Type):
    """The type of one object, such as None, a module or a class. It takes no memory."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.name = type(value).__name__

    @classmethod
    def of(cls, value: object) -> Static:
        return cls._intern(id(value), value)


class Function(Type):
    """A function that existed before the call. `slot` and `cells` say where a Scan holds it."""

    name = "function"

    def __init__(
        self, code: CodeType, namespace: dict[str, Any], slot: int, cells: tuple[int, ...]
    ) -> None:
        self.code, self.namespace, self.slot, self.cells = code, namespace, slot, cells

    @classmethod
    def of(
        cls, code: CodeType, namespace: dict[str, Any], slot: int, cells: tuple[int, ...]
    ) -> Function:
        return cls._intern((id(code), id(namespace), slot, cells), code, namespace, slot, cells)


def lay_out(members: Iterable[Type]) -> tuple[list[int], int, int]:
    """The offsets, size and alignment of a C struct."""
    offsets, end, alignment = [], 0, 1
    for member in members:
        end += -end % member.alignment
        offsets.append(end)
        end += member.size
        alignment = max(alignment, member.alignment)
    return offsets, end + -end % alignment, alignment


class _Aggregate(Type):
    def __init__(self, keyword: str, members: tuple[Type, ...], stored: tuple[Type, ...]) -> None:
        self.members, self._stored = members, stored
        self.ir = f"{keyword}({', '.join(member.ir for member in members)})"
        self._offsets, self.size, self.alignment = lay_out(stored)
        self.depth = 1 + max((member.depth for member in members), default=0)

    @cached_property
    def leaves(self) -> tuple[tuple[Type, int], ...]:
        parts = zip(self._stored, self._offsets, strict=True)
        return tuple((leaf, at + within) for part, at in parts for leaf, within in part.leaves)


class Struct(_Aggregate):
    """Members held by value. `kind` is a class, such as tuple, range or slice, or a `kinds` tag."""

    def __init__(self, kind: Any, members: tuple[Type, ...]) -> None:
        super().__init__("", members, members)
        self.kind = kind
        self.is_tuple = is_tuple_class(kind)
        self.cls: type = kind if isinstance(kind, type) else kind.cls
        self.name = self.cls.__name__

    @classmethod
    def of(cls, kind: Hashable, members: Iterable[Type]) -> Struct:
        members = tuple(members)
        return cls._intern((kind, members), kind, members)


class Union(_Aggregate):
    """One of several types, with a tag. Its first leaf is the tag."""

    def __init__(self, members: tuple[Type, ...]) -> None:
        super().__init__("union", members, (TAG, *members) if members else ())
        self.name = " | ".join(member.name for member in members)
        if not members:
            self.ir = "()"

    @classmethod
    def of(cls, members: Iterable[Type]) -> Type:
        """Unbound comes first, since zeroed memory holds a union's first alternative."""
        ordered = tuple(sorted(members, key=lambda member: (member is not UNBOUND, member.order)))
        return ordered[0] if len(ordered) == 1 else cls._intern(ordered, ordered)

    @classmethod
    def in_order(cls, members: tuple[Type, ...]) -> Union:
        """With the tags that another process chose."""
        return cls._intern(members, members)

    @property
    def alternatives(self) -> tuple[Type, ...]:
        return self.members

    def first_leaf(self, tag: int) -> int:
        return 1 + sum(len(member.leaves) for member in self.members[:tag])


class Record(Type):
    """A reference to a list, a dict, an instance or a closure's cell.

    All instances of a class share a record type. The others have one for each `origin`: where in
    the code they are made, or where in the data they are met. A Program knows the fields' types.
    """

    size = alignment = 8

    def __init__(self, cls: type, keys: tuple[str, ...], nesting: int) -> None:
        self.cls, self.nesting = cls, nesting
        self.keys = keys  # those that a dict starts with
        self.name = cls.__name__
        # A layout is named for its content, so this stands in until the program is complete.
        self.ir = f"@\0{next(_serials)}\0"

    @classmethod
    def of(
        cls, of_class: type, origin: Hashable = None, keys: tuple[str, ...] = (), nesting: int = 0
    ) -> Record:
        return cls._intern((of_class, origin, keys), of_class, keys, nesting)


BOOL: Final = Scalar.of(bool, weak=True)
INT: Final = Scalar.of(np.int64, weak=True)
LITERAL: Final = Scalar.of(np.int64, weak=True, precision=Precision.LITERAL)
FLOAT: Final = Scalar.of(np.float64, weak=True)
TAG: Final = Scalar.of(np.uint8)
STRING: Final = Text.of(None)
NONE: Final = Static.of(None)
UNBOUND: Final = Static.of(MISSING)
NEVER: Final = Union.of(())
