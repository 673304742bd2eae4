"""What a function reads from outside itself: globals, closure cells, defaults, class attributes.

Each is read again at every call. Its type is compared with the one that the code was compiled for,
and its value, if it takes memory, is passed as a hidden constant argument.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from types import CodeType, MemberDescriptorType
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from adjoin._compiler.frozen import frozen
from adjoin._objects import MISSING

if TYPE_CHECKING:
    from adjoin._compiler.scan import Scan
    from adjoin._compiler.types import Static


class Place(Protocol):
    @property
    def name(self) -> str: ...

    def read(self, scan: Scan) -> Any:
        """The value, or MISSING."""


@frozen
class Global:
    """A variable of a module."""

    name: str
    namespace: dict[str, Any] = field(compare=False)
    identity: int

    @classmethod
    def of(cls, namespace: dict[str, Any], name: str) -> Global:
        return cls(name, namespace, id(namespace))

    def read(self, scan: Scan) -> Any:
        return self.namespace.get(self.name, MISSING)

    def write(self, scan: Scan, value: object) -> None:
        self.namespace[self.name] = value


@frozen
class Cell:
    """A variable of a closure that existed before the call. Closures may share one."""

    name: str = field(compare=False)
    slot: int

    def read(self, scan: Scan) -> Any:
        try:
            return scan.cells[self.slot].cell_contents
        except (ValueError, IndexError):  # It is empty, or this call has fewer closures.
            return MISSING

    def write(self, scan: Scan, value: object) -> None:
        scan.cells[self.slot].cell_contents = value


@frozen
class Default:
    """The default of a parameter of the function in `slot`."""

    name: str
    slot: int
    from_end: int  # 1 for the last positional parameter, and 0 for one that is only a keyword

    @classmethod
    def of(cls, code: CodeType, slot: int, name: str) -> Default:
        return cls(name, slot, max(0, code.co_argcount - code.co_varnames.index(name)))

    def read(self, scan: Scan) -> Any:
        if self.slot >= len(scan.functions):
            return MISSING
        function = scan.functions[self.slot]
        if not self.from_end:
            return (function.__kwdefaults__ or {}).get(self.name, MISSING)
        defaults = function.__defaults__ or ()
        return defaults[-self.from_end] if self.from_end <= len(defaults) else MISSING


@frozen
class ClassAttribute:
    """The entry of the first of `classes` that has one, before any descriptor acts."""

    name: str
    classes: tuple[type, ...]

    def read(self, scan: Scan) -> Any:
        for cls in self.classes:
            if self.name in cls.__dict__:
                return cls.__dict__[self.name]
        return MISSING

    def write(self, scan: Scan, value: object) -> None:
        setattr(self.classes[0], self.name, value)


Assignable = Global | Cell | ClassAttribute


@dataclass(frozen=True, eq=False)
class Fixed:
    """An object that belongs to a definition, such as the factory of a dataclass's field."""

    name: str
    value: object

    def read(self, scan: Scan) -> Any:
        return self.value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


@frozen
class Attribute:
    """Of an object that takes no memory, such as a member of an enum."""

    name: str
    owner: Static

    def read(self, scan: Scan) -> Any:
        return getattr(self.owner.value, self.name, MISSING)


@frozen
class Role:
    """What kind of entry a class has or inherits under a name, whatever its value is."""

    ABSENT: ClassVar[int] = 0
    PLAIN: ClassVar[int] = 1  # An instance's own attribute comes first.
    PROPERTY: ClassVar[int] = 2
    SLOT: ClassVar[int] = 3
    DESCRIPTOR: ClassVar[int] = 4  # Any other that takes over assignment.

    name: str
    cls: type

    def read(self, scan: Scan) -> Any:
        for base in self.cls.__mro__:
            if (entry := base.__dict__.get(self.name, MISSING)) is not MISSING:
                if not hasattr(type(entry), "__set__"):
                    return self.PLAIN
                if type(entry) is MemberDescriptorType:
                    return self.SLOT
                return self.PROPERTY if type(entry) is property else self.DESCRIPTOR
        return self.ABSENT


@frozen
class HasAncestors:
    """Whether a class still has them, since its `__bases__` can be assigned."""

    name: ClassVar[str] = "__mro__"
    classes: tuple[type, ...]

    def read(self, scan: Scan) -> Any:
        return self.classes[0].__mro__ == self.classes


@frozen
class IsSubclass:
    """A question that an abstract base class may answer by its own rules."""

    name: ClassVar[str] = "isinstance"
    cls: type
    classes: tuple[type, ...]

    def read(self, scan: Scan) -> Any:
        return issubclass(self.cls, self.classes)


@frozen
class Imported:
    """What an `import` statement finds, once the module has been imported."""

    name: str

    def read(self, scan: Scan) -> Any:
        return sys.modules.get(self.name, MISSING)


@frozen
class IsParallel:
    """Whether Numba was given the function in `slot` with `parallel=True`."""

    name: ClassVar[str] = "parallel"
    slot: int

    def read(self, scan: Scan) -> Any:
        return self.slot < len(scan.functions) and id(scan.functions[self.slot]) in scan.parallel


class Quotes:
    """Words in which a `raise` leaves the numbers that its exception is to be made from."""

    name = "quotes"
    count = 0

    def read(self, scan: Scan) -> Any:
        return np.zeros(self.count, np.int64)


@frozen
class Iteration:
    """The first number that the outermost prange gave out, and this iteration's: see `claims`."""

    name: ClassVar[str] = "iteration"

    def read(self, scan: Scan) -> Any:
        return 0, 0


@frozen
class Tickets:
    """The next number for an iteration."""

    name: ClassVar[str] = "tickets"

    def read(self, scan: Scan) -> Any:
        return np.ones(1, np.int64)


class Variable:
    """A place that the program assigns, seen as an object with one attribute."""

    def __init__(self, place: Assignable, scan: Scan) -> None:
        self.place, self._scan = place, scan

    def contents(self) -> dict[Any, Any]:
        value = self.place.read(self._scan)
        return {} if value is MISSING else {"value": value}

    def replace_contents(self, new: dict[Any, Any]) -> None:
        if "value" in new:
            self.place.write(self._scan, new["value"])


@frozen
class Assigned:
    """The Variable for a place."""

    place: Assignable

    @property
    def name(self) -> str:
        return self.place.name

    def read(self, scan: Scan) -> Any:
        return Variable(self.place, scan)


Scratch = Quotes | Iteration | Tickets  # They are made anew for each call.
